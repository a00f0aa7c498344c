import os
from pathlib import Path

import pytest
from hypothesis import settings

from echo_node.daemon import foreground
from tests.support.cluster import Cluster
from tests.support.lab import Lab
from tests.support.maps import Map

LIVE = Path(__file__).with_name("live")

os.environ["ECHO_NODE_LOOPBACK"] = "1"
foreground._allow_open_files()  # Nodes run inside the tests' process too.
settings.register_profile("untimed", deadline=None, database=None)
settings.load_profile("untimed")


def pytest_addoption(parser):
    parser.addoption("--live", action="store_true", help="Run only the stories with real agents.")
    parser.addoption("--slow", action="store_true", help="Run the slow tests too.")
    parser.addoption("--record", action="store_true", help="With --live, renew the recordings.")


def pytest_collection_modifyitems(config, items):
    """The live stories and the other tests never run together."""
    stories = {item for item in items if item.path.parent == LIVE and "world" in item.fixturenames}
    is_wanted = {item: (item in stories) == config.option.live for item in items}
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted[item]])
    items[:] = filter(is_wanted.get, items)
    for item in items:
        if item.get_closest_marker("slow") and not config.option.slow:
            item.add_marker(pytest.mark.skip("`scripts/test --all` runs this"))


@pytest.fixture(autouse=True)
def _scratch_home(tmp_path, monkeypatch):
    monkeypatch.setenv("ECHO_NODE_HOME", str(tmp_path / "default-home"))
    for variable in (
        "XDG_CONFIG_HOME",
        "OPENCODE_CONFIG_DIR",
    ):  # They would outrank a scratch HOME.
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def lab(tmp_path):
    """Nodes as separate processes, driven through the command line."""
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
async def cluster(tmp_path, nursery):
    """Nodes inside the test's own event loop, talking real libp2p over loopback."""
    return Cluster(tmp_path, nursery)


@pytest.fixture
def mapped(tmp_path):
    """Makes a pool of the given files, and checks at the end that it verifies."""
    made = []

    def make(files=None, root=None):
        made.append(Map(root or tmp_path / f"repo{len(made)}", files))
        return made[-1]

    yield make
    for each in made:
        each.pool.close()
        assert each.problems() == []
