"""The walls around the live stories. This needs no agent, so it runs with the ordinary tests."""

import os
import subprocess
import sys

import pytest

from tests.live.rig.sandbox import Sandbox, obstacle

LOOK_AROUND = """import os, socket, sys
socket.create_connection(("127.0.0.1", int(sys.argv[1]))).sendall(b"hello")
print(len(open("/proc/net/route").readlines()[1:]), *os.environ)"""


def test_a_sandbox_reaches_only_the_test_and_leaves_no_process(tmp_path):
    if reason := obstacle():
        is_required = os.environ.get("CI") and sys.platform == "linux"
        (pytest.fail if is_required else pytest.skip)(f"No live stories here. {reason}")
    with Sandbox() as box:
        words = sys.executable, "-c", LOOK_AROUND, box.listener.getsockname()[1]
        seen = subprocess.check_output(box.command(words, tmp_path, {"LANG": "C.UTF-8"}), text=True)
        with box.listener.accept()[0] as connection:
            assert (seen.split(), connection.recv(5)) == (["0", "LANG"], b"hello")
        command = box.command(["/bin/sh", "-c", "echo; exec /bin/sleep 600"], tmp_path, {})
        stray = subprocess.Popen(command, stdout=subprocess.PIPE)
        stray.stdout.readline()
    stray.communicate(timeout=60)
    assert stray.returncode
