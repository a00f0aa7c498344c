"""Exit with the reason if echo-node's libraries have no wheels for this Python and this machine."""

from __future__ import annotations  # So that an older Python gets as far as the reason.

import platform
import sys

OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
NEWEST_PYTHON_ON_INTEL_MACS = (3, 13)  # ONNX Runtime is built for no later one.
OLDEST_MACOS = 14  # FAISS and ONNX Runtime are built for no earlier one.


def objection(python: tuple[int, int], macos: str, processor: str) -> str | None:
    """`macos` is the release, and is empty on other systems."""
    if not OLDEST_PYTHON <= python <= NEWEST_PYTHON:
        return "echo-node needs Python 3.11 to 3.14, and this is {}.{}.".format(*python)
    # A Python that was built for an old macOS reports 10.16 for every later one.
    if macos and macos != "10.16" and int(macos.partition(".")[0]) < OLDEST_MACOS:
        return f"echo-node needs macOS {OLDEST_MACOS} or later, and this is {macos}."
    if macos and processor == "x86_64" and python > NEWEST_PYTHON_ON_INTEL_MACS:
        return (
            "On an Intel Mac, or with a Python that was built for one, echo-node needs Python 3.11 "
            "to 3.13. With uv or pipx, add `--python 3.13`. Or run `brew install python@3.13`."
        )
    return None


if __name__ == "__main__":
    if reason := objection(sys.version_info[:2], platform.mac_ver()[0], platform.machine()):
        sys.exit(reason)
