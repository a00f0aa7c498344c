"""The slow tests train and serve a real model, in the environment of `scripts/extra twin`."""

import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from echo_node.base.errors import EchoError
from echo_node.learning.runs import id_of
from echo_node.twin.mirror import training
from echo_node.twin.mirror.adapters import Result, Scores, adapters_in
from echo_node.twin.mirror.recipe import Recipe
from tests.support.lab import COMMAND, eventually, files_holding, free_port, make_repository
from tests.twin.chats import answered, asked, chat, exported

ROOT = Path(__file__).parents[2]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RECIPE = Recipe(MODEL, "user", 8, 5e-5, 500)

# It trains a tiny model for a step on each exported folder, as TRL's manual does.
PLAIN_TRL = """
import sys, datasets, transformers, trl
name, scratch = sys.argv[1:]
config = transformers.AutoConfig.from_pretrained(name, num_hidden_layers=1, dtype="float32")
transformers.AutoModelForCausalLM.from_config(config).save_pretrained(f"{scratch}/tiny")
transformers.AutoTokenizer.from_pretrained(name).save_pretrained(f"{scratch}/tiny")
for form in ("SFT", "DPO"):
    data = datasets.load_dataset(f"{scratch}/{form.lower()}", cache_dir=scratch)
    options = {"max_steps": 1, "per_device_train_batch_size": 1, "bf16": False}
    trainer = getattr(trl, f"{form}Trainer")(
        f"{scratch}/tiny",
        args=getattr(trl, f"{form}Config")(scratch, save_strategy="no", **options),
        train_dataset=data["train"],
        eval_dataset=data["validation"],
    )
    assert trainer.train().training_loss > 0
"""


def examples(count):
    return [
        {"conversation": id_of(str(n)), "runs": [], "prompt": "?", "chosen": str(n), "rejected": ""}
        for n in range(count)
    ]


def test_without_the_extra_it_says_how_to_install_it(lab, tmp_path):
    ada = lab.machine("ada")
    ada.env.pop("ECHO_NODE_SCRIPT", None)
    assert "pip install 'peft>=" in ada.refusal("twin", "train")
    ada.env["ECHO_NODE_SCRIPT"] = str(tmp_path / "scripts/echo-node")
    assert f"{tmp_path}/scripts/extra twin" in ada.refusal("twin", "train")
    assert "no finished adapter" in ada.refusal("twin", "serve")


def test_too_little_data_is_refused(tmp_path):
    with pytest.raises(EchoError, match="too little data"):
        training.train(Path("python"), tmp_path / "mirror", RECIPE, examples(20), print)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("recipe", "now", "told"),
    [
        (RECIPE, examples(40), "Going on"),
        (RECIPE, examples(30)[1:], "no longer has all"),
        (Recipe(MODEL, "user", 16, 5e-5, 500), examples(30), "other options"),
    ],
)
def test_a_training_goes_on_only_with_what_it_began_with(tmp_path, recipe, now, told):
    def stopped(recipe, examples):
        with pytest.raises(EchoError, match="process ended"):
            training.train(Path("false"), tmp_path / "mirror", recipe, examples, said.append)

    said = []
    stopped(RECIPE, examples(30))
    (checkpoints := tmp_path / "mirror.unfinished/checkpoints").mkdir()
    stopped(recipe, now)
    assert told in said[1]
    assert checkpoints.exists() == (told == "Going on")


def test_a_gain_is_a_hundredth_of_the_loss():
    gains = [Result("cpu", Scores(3, None), Scores(x, None)).has_gained for x in (2.9, 2.99, 4)]
    assert gains == [True, False, False]


@pytest.fixture
def owner(lab, tmp_path):
    """A node whose journal has 24 conversations, three of them with a dropped answer."""
    (ada,) = lab.start("ada")
    ada.env |= {"ECHO_NODE_SCRIPT": str(ROOT / "scripts/echo-node"), "OMP_NUM_THREADS": "1"}
    ada.env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "TMPDIR": str(tmp_path)}
    first, *_, but_last, last = names = sorted(map(str, range(24)), key=id_of)
    chats = (
        chat(
            name,
            asked(f"What is in parcel {name}?"),
            answered(
                f"Parcel {name} holds books.", *["No idea."] * (name in (first, but_last, last))
            ),
            asked(f"Right ho, send parcel {name} off."),
        )
        for name in names
    )
    ada.says("journal", "import", exported(tmp_path, *chats))
    return ada


@contextmanager
def running(machine, *arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, env=machine.env, text=True, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_model_is_trained_and_served_and_answers(owner, tmp_path):
    train = "twin", "train", "--model", MODEL, "--steps", 4, "--learning-rate", 3e-4
    with running(owner, *train, stderr=subprocess.PIPE) as first:
        assert any(line.startswith("Saved step 1 of 4") for line in first.stderr)
        assert "Another `twin train`" in owner.refusal(*train)
    done = owner.run(*train)
    assert "from step 1 of 4" not in done.stderr
    assert "Learning the preferences" in done.stderr, done.stderr
    assert "Preference accuracy on 1 pair" in done.stdout
    (adapter,) = adapters_in(owner.home)
    assert adapter.view()["gained"]
    assert not files_holding(adapter.folder, "Right ho")

    def is_up():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    port = free_port()
    source = 'def total(cart):\n    """The total is the sum of the prices in the cart."""\n'
    shop = make_repository(tmp_path / "shop", {"cart.py": source})
    with running(owner, "twin", "serve", "--port", port, stdout=subprocess.PIPE) as server:
        owner.configure("".join(server.stdout.readline() for _ in range(3)))
        owner.says("genesis", cwd=shop)
        eventually(is_up)
        assert "another --port" in owner.refusal("twin", "serve", "--port", port)
        found = owner.json("ask", "What is the total?", "--max-seconds=600", cwd=shop)
    assert (found["model"], found["inferred"]) == ("mirror", True)
    assert "prices" in found["answer"]
    assert not list(tmp_path.glob("echo-node-twin-*"))

    seen = adapter.manifest.runs
    unseen = next(run["id"] for run in owner.json("journal", "list") if run["id"] not in seen)
    assert "adapter" not in owner.run("journal", "forget", unseen).stderr
    assert "The adapter mirror was trained on 1" in owner.run("journal", "forget", seen[0]).stderr


@pytest.mark.slow
def test_trl_trains_on_the_exported_files_as_they_are(owner, tmp_path):
    for form in ("sft", "dpo"):
        owner.says("journal", "export", "--format", form, "-o", tmp_path / form)
    command = [ROOT / ".venv-torch/bin/python", "-c", PLAIN_TRL, MODEL, tmp_path]
    done = subprocess.run(command, env=owner.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
