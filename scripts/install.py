"""Install one lock file into a virtual environment. environment.sh calls this when it is due."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Compiled now, since with PYTHONDONTWRITEBYTECODE set each command would compile them again.
SOURCES = ("echo_node", "protocol", "storage", "tui")


def run(*command: str | Path, failure: str) -> None:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr + failure)


def contents(path: Path) -> str | None:
    return path.read_text() if path.exists() else None


def create(folder: Path) -> None:
    """Start afresh if the checkout has moved or the environment's Python is gone."""
    origin = folder / "origin.stamp"
    if contents(origin) != str(ROOT) or not (folder / "bin/python").exists():
        failure = "Python could not make an environment. On Debian or Ubuntu, install python3-venv."
        run(sys.executable, "-m", "venv", "--clear", folder, failure=failure)
        origin.write_text(str(ROOT))


def install(folder: Path, lock: str) -> None:
    pip = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    failure = "Installing failed; pip's reason is above. Mend that and run the command again."
    if lock not in ("sentence-transformers", "twin"):
        pip.append("--no-deps")  # The lock leaves out what libp2p requires and we never call.
    if lock == "synapse":
        pip.append("--no-compile")  # It starts once a run, and uses little of what it installs.
    run(*pip, "--requirement", f"scripts/requirements/{lock}.txt", failure=failure)
    if lock == "run":
        run(*pip, "--no-build-isolation", "--editable", ".", failure=failure)
        run(folder / "bin/python", "-m", "compileall", "-q", *SOURCES, failure=failure)
        # libp2p brings in trio-typing, whose old stubs would hide trio's own types from mypy.
        for stubs in folder.glob("lib/*/site-packages/trio-stubs"):
            shutil.rmtree(stubs)


def main(name: str, lock: str, stamp: str) -> None:
    fcntl.flock(os.open(ROOT / "scripts", os.O_RDONLY), fcntl.LOCK_EX)  # Held until we exit.
    folder = ROOT / name
    create(folder)
    done = folder / f"{lock}.stamp"
    if contents(done) != stamp:
        print(f"Setting up {name} from {lock}.txt. This can take a few minutes.", flush=True)
        install(folder, lock)
        done.write_text(stamp)


if __name__ == "__main__":
    main(*sys.argv[1:])
