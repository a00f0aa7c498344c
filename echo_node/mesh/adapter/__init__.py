"""The only package that imports py-libp2p.

We use its protocols (multistream-select, Noise, yamux and GossipSub) over TCP sockets of our own,
and leave out its host and swarm. Those share a port between two nodes, refuse every connection
after the 250th, leak a task for each, die of any error in a handler, block a peer after one failed
address, gate only by IP, and tell strangers our addresses. Without them each connection is one
trio task, which owns all that it starts.

The workarounds for the parts that we do use stand beside the code that needs them.
"""

import importlib
import importlib.util
import logging
import sys
from pathlib import Path
from types import ModuleType

from echo_node.base.errors import EchoError

# Where a wheel of ours has libp2p. In a checkout, libp2p is in .venv.
_BUNDLED = Path(__file__).with_name("_bundled")
# libp2p imports these for UPnP and for key types that we refuse. Installing them takes a compiler.
_NEVER_CALLED = (
    "coincurve",
    "fastecdsa",
    "fastecdsa.encoding",
    "fastecdsa.encoding.sec1",
    "miniupnpc",
)


class _Absent(ModuleType):
    """Imports like a module, and has every attribute. Calling one is a TypeError."""

    def __getattr__(self, name: str) -> type | ModuleType:
        if name.startswith("__"):
            raise AttributeError(name)
        if name[0].isupper():
            return type(name, (), {})  # Class names appear in annotations.
        return _Absent(f"{self.__name__}.{name}")


def _import_libp2p() -> None:
    for name in _NEVER_CALLED:
        sys.modules.setdefault(name, _Absent(name))
    if _BUNDLED.is_dir():
        sys.path.insert(0, str(_BUNDLED))  # First, since the workarounds fit no other release.
    if not importlib.util.find_spec("libp2p"):
        raise EchoError(
            "An editable installation has no libp2p. Run the clone's `scripts/echo-node` instead, "
            "or `pip install --no-deps -r scripts/requirements/libp2p.txt` there."
        )
    importlib.import_module("libp2p")
    # Importing it cuts its logger off from ours, which sends its warnings to stderr.
    logger = logging.getLogger("libp2p")
    logger.setLevel(logging.NOTSET)
    logger.propagate = True


_import_libp2p()
