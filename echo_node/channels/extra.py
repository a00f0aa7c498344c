"""Getting Apprise, which is installed only once a channel needs it."""

import importlib
import importlib.util
import logging
import os
import subprocess
from pathlib import Path

import trio

from echo_node.base import extras
from echo_node.channels.transport import Trouble
from echo_node.embedding.causes import presentable

logger = logging.getLogger(__name__)

RETRY_S = 600


async def require_apprise() -> None:
    """Under scripts/echo-node, have the checkout install it. Its script takes a lock."""
    if _is_installed():
        return
    if not (script := os.environ.get("ECHO_NODE_SCRIPT")):
        cure = f"Run `{extras.install_command('channels')}`, and restart the node."
        raise Trouble(f"It needs Apprise. {cure}")
    logger.info("Installing Apprise, which a channel needs.")
    installer = Path(script).with_name("extra")
    try:
        done = await trio.run_process(
            [installer, "channels"], capture_stdout=True, stderr=subprocess.STDOUT, check=False
        )
        said = done.stdout.decode(errors="replace").strip().splitlines()[-2:-1]
    except OSError as error:
        said = [str(error)]
    if not _is_installed():
        cause = f"Installing Apprise failed: {presentable(''.join(said))}."
        raise Trouble(f"{cause} Run `{installer} channels`, and restart the node.", wait_s=RETRY_S)


def _is_installed() -> bool:
    importlib.invalidate_caches()
    return importlib.util.find_spec("apprise") is not None
