"""The wait for a socket session's nodes, as a notebook shows it."""

import re
import subprocess

import pytest
from support import PROGRAM, TIMEOUT

START = "sess = di.SocketSession(2, 1, 1, '127.0.0.1', 0)"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("MESHELL_TOKEN", "known to this kernel and its nodes")


def wait_for(client, request, pattern):
    while True:
        message = client.next_about(request, "iopub")
        assert message["msg_type"] != "error", message
        content = message["content"]
        text = content.get("text") or content.get("data", {}).get("text/plain", "")
        if found := re.search(pattern, text):
            return found


def test_the_command_is_shown_while_the_cell_runs(client):
    request = client.execute(START)
    address = wait_for(client, request, r"meshell node (\S+)")[1]
    wait_for(client, request, "waiting for node 1; node 0 joined")
    node = subprocess.Popen([PROGRAM, "node", address])
    try:
        wait_for(client, request, "node 1 has joined")
        assert client.answer(request).reply["status"] == "ok"
        assert client.value("sess.num_workers") == "2"
        client.run("sess.shutdown()")
        assert node.wait(TIMEOUT) == 0
    finally:
        node.kill()


def test_the_wait_can_be_interrupted(kernel, client):
    request = client.start(START)
    kernel.manager.interrupt_kernel()
    assert client.answer(request).reply["ename"] == "KeyboardInterrupt"
    assert client.value("6 * 7") == "42"
