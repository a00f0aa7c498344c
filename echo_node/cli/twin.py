"""The twin, which learns how its owner writes and decides."""

import re
import signal
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import click

from echo_node.base.errors import EchoError
from echo_node.base.home import SPACE_NAME, Home
from echo_node.base.permissions import GREEN, ORANGE_CONTENT
from echo_node.base.printable import counted
from echo_node.cli import ranges
from echo_node.cli.command import Json, Section, command, group
from echo_node.cli.connection import connect
from echo_node.cli.journal_export import TARGETS, gathered
from echo_node.cli.judges import show_judges
from echo_node.cli.output import note, say, table, warn

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

twin = group(
    "twin",
    Section.LEARNING,
    "Train models on how you write and decide. They never leave this machine.",
)


def _adapter_name(text: str) -> str:
    if not re.fullmatch(SPACE_NAME, text):
        raise click.BadParameter("write up to 32 lower-case letters, digits, - and _.")
    return text


name_option = click.option(
    "--name",
    type=_adapter_name,
    default="mirror",
    metavar="NAME",
    help="The adapter's name. Default: mirror.",
)


def _show_trained(found: Json) -> None:
    learnt = f"{counted(found['turns'], 'turn')} and {counted(found['pairs'], 'pair')}"
    say(f"Trained {found['name']} on {learnt}. It is in {found['folder']}.\n")
    turns, pairs = (counted(found[f"held_out_{kind}s"], kind) for kind in ("turn", "pair"))
    measures = (
        (f"Loss on {turns}", "loss", ".3f"),
        (f"Preference accuracy on {pairs}", "preference_accuracy", ".0%"),
    )
    rows = (
        (label, *(format(found[model][field], shape) for model in ("base", "adapter")))
        for label, field, shape in measures
        if found["base"][field] is not None
    )
    table(("Held out", "Base model", "Adapter"), rows, "")
    if not found["held_out_pairs"]:
        note("No preference pair was held out, so there is no accuracy to report.")
    if not found["gained"]:
        warn("No gain: its loss is not 1% below the base model's. Import more, or change --steps.")


@command(twin, ORANGE_CONTENT, _show_trained)
@name_option
@click.option(
    "--model",
    default=DEFAULT_MODEL,
    metavar="MODEL",
    help=f"A folder, or a name on Hugging Face. Default: {DEFAULT_MODEL}.",
)
@click.option(
    "--target", type=TARGETS, default="user", help="Whose turns it learns. Default: user."
)
@ranges.option("--rank", default=8, most=256, help="The adapter's LoRA rank.")
@click.option(
    "--learning-rate",
    type=ranges.fraction(),
    default=5e-5,
    metavar="X",
    help="The size of a step. Default: 5e-5.",
)
@ranges.option("--steps", default=500, most=10**6, help="Steps of training.")
def train(name: str, model: str, target: str, rank: int, learning_rate: float, steps: int) -> Json:
    """Train an adapter that writes as you do. If it is stopped, the same command goes on."""
    from echo_node.twin.mirror import extra, training
    from echo_node.twin.mirror.recipe import Recipe

    python, client = extra.find_python(), connect()
    examples = gathered(client, target) + gathered(client, "pairs")
    model = str(Path(model).resolve()) if Path(model).is_dir() else model
    recipe = Recipe(model, target, rank, learning_rate, steps)
    return training.train(python, Home().adapters / name, recipe, examples, note).view()


@command(twin, ORANGE_CONTENT, json=False)
@name_option
@ranges.option("--port", default=8642, most=65535, help="Where to listen.")
def serve(name: str, port: int) -> None:
    """Serve an adapter on loopback as an OpenAI-compatible endpoint, until Ctrl-C."""
    from echo_node.twin.mirror import adapters, extra, jobs

    if not (found := adapters.adapter_at(Home().adapters / name)):
        raise EchoError(f"There is no finished adapter {name}. `echo-node twin train` makes one.")
    python = extra.find_python()
    try:
        socket.create_server((jobs.HOST, port)).close()
    except OSError as error:
        raise EchoError(f"Cannot use port {port}: {error.strerror}. Give another --port.") from None
    note("Loading the model. To use it, put this in config.toml:\n")
    say(f'[model]\nurl = "http://{jobs.HOST}:{port}/v1"\nname = "{name}"\n')
    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, lambda *_: sys.exit())  # So that the copy below is deleted.
    with (
        tempfile.TemporaryDirectory(prefix="echo-node-twin-") as scratch,
        suppress(KeyboardInterrupt),
    ):
        model = found.manifest.recipe.model
        extra.call(python, jobs.serve, model, found.folder, Path(scratch), port)


def _show_status(found: Json) -> None:
    def outcome(adapter: Json) -> str:
        if not adapter["finished"]:
            return "unfinished"
        losses = f"{adapter['base']['loss']:.3f} to {adapter['adapter']['loss']:.3f}"
        return losses if adapter["gained"] else f"{losses}, no gain"

    show_judges(found["judges"])
    say()
    rows = (
        (each["name"], each["model"], each["turns"], outcome(each)) for each in found["adapters"]
    )
    none = "There is no adapter yet. `echo-node twin train` makes one."
    table(("Adapter", "Base model", "Turns", "Held-out loss"), rows, none)


@command(twin, GREEN, _show_status)
def status() -> Json:
    """Show how well your reviews are predicted, and list the adapters."""
    from echo_node.twin.mirror.adapters import adapters_in

    return {"judges": connect().judges(), "adapters": [each.view() for each in adapters_in(Home())]}
