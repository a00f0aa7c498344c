"""A stand-in for `systemctl` and `launchctl`. It runs the definitions that it finds under HOME.

It knows only the calls that their manuals describe and we need, and never restarts anything.
"""

import os
import plistlib
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

HOME = Path.home()
PID, LOADED, RELEASING, ENABLED = (HOME / n for n in ("pid", "loaded", "releasing", "enabled"))


def install_as(program):
    program.parent.mkdir(parents=True)
    command = shlex.join([sys.executable, __file__, program.name])
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    program.chmod(0o700)


def pid():
    try:
        process = psutil.Process(int(PID.read_text()))
        return 0 if process.status() == psutil.STATUS_ZOMBIE else process.pid
    except (FileNotFoundError, psutil.NoSuchProcess):
        return 0


def launch(command, environment, stderr):
    assert environment["ECHO_NODE_LOOPBACK"] == "1"
    if not pid():
        with Path(stderr).open("ab") as errors:
            process = subprocess.Popen(
                command,
                env={"HOME": str(HOME), **environment},
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            )
        PID.write_text(str(process.pid))


def terminate():
    if running := pid():
        os.kill(running, signal.SIGTERM)
    while pid():
        time.sleep(0.02)


def _expanded(found):
    return "$" if found[1] == "$" else ""


def systemctl(*words):
    units = HOME / ".config/systemd/user"
    match words:
        case "--user", "show", "--property=Version":
            print("Version=252")
        case "--user", "daemon-reload":
            LOADED.write_text("".join(unit.read_text() for unit in units.glob("*.service")))
        case "--user", "enable", unit if (units / unit).exists():
            ENABLED.touch()
        case "--user", "disable", unit if (units / unit).exists():
            ENABLED.unlink()
        case "--user", "start", unit if (units / unit).exists():
            text = re.sub("%(.)", lambda found: {"%": "%"}[found[1]], LOADED.read_text())
            command, variables = (
                shlex.split(" ".join(re.findall(f"(?m)^{key}=(.*)", text)))
                for key in ("ExecStart", "Environment")
            )
            if re.search(r"[\"'\\]", command[0]):
                sys.exit("Executable name contains special characters")
            command = [re.sub(r"\$(\$|\{\w+\})", _expanded, word) for word in command]
            stderr = re.search("StandardError=append:(.*)", text)[1]
            launch(command, dict(pair.split("=", 1) for pair in variables), stderr)
        case "--user", "stop", _:
            terminate()
        case "--user", "show", _:
            print(f"Type=exec\nMainPID={pid()}\nExecMainPID=1")
        case _:
            sys.exit(f"Unknown command {words}")


def launchctl(*words):
    domain = f"gui/{os.getuid()}"
    job = plistlib.loads(LOADED.read_bytes()) if LOADED.exists() else None
    loaded = job and f"{domain}/{job['Label']}"
    match words:
        case "print", target if target in (domain, loaded):
            print(f"{target} = {{" + (f"\n\tpid = {pid()}" if pid() else "") + "\n}")
        case "enable", target if target.startswith(f"{domain}/"):
            ENABLED.touch()
        case "bootstrap", target, file if target == domain:
            if job or RELEASING.exists():
                RELEASING.unlink(missing_ok=True)
                sys.exit("Bootstrap failed: 5: Input/output error")
            LOADED.write_bytes(Path(file).read_bytes())
            launchctl("kickstart", f"{domain}/{Path(file).stem}")
        case "kickstart", target if target == loaded:
            launch(job["ProgramArguments"], job["EnvironmentVariables"], job["StandardErrorPath"])
        case "bootout", target if target == loaded:
            terminate()
            LOADED.rename(RELEASING)
        case _:
            sys.exit("Could not find service")


if __name__ == "__main__":
    if (HOME / "no-session").exists():
        sys.exit("Failed to connect to bus: No medium found")
    {"systemctl": systemctl, "launchctl": launchctl}[sys.argv[1]](*sys.argv[2:])
