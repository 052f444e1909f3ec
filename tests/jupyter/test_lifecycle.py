"""Installing, interrupting and ending the kernel."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from jupyter_client import write_connection_file
from support import PROGRAM, SPIN, SPIN_ON_WORKERS, TIMEOUT, assert_all_end, connect, start_workers

STUBBORN = """
print("spinning")
while True:
    try:
        while True: pass
    except KeyboardInterrupt: pass
"""
# Starts its arguments from a thread that ends at once, as Jupyter's server may.
SERVER = """
import os, subprocess, sys, threading
os.environ["JPY_PARENT_PID"] = str(os.getpid())
threading.Thread(target=lambda: print(subprocess.Popen(sys.argv[1:]).pid, flush=True)).start()
sys.stdin.read()
"""


def sockets_in(folder):
    return [path for path in folder.iterdir() if path.is_socket()]


def interrupt(kernel, how):
    if how == "signal":
        kernel.manager.signal_kernel(signal.SIGINT)
    else:
        assert kernel.client.ask("interrupt_request", {}, "control").reply == {"status": "ok"}


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        (["HOME"], "HOME/.local/share/jupyter"),
        (["HOME", "XDG_DATA_HOME"], "XDG_DATA_HOME/jupyter"),
        (["HOME", "XDG_DATA_HOME", "JUPYTER_DATA_DIR"], "JUPYTER_DATA_DIR"),
    ],
)
def test_install_finds_the_users_folder(tmp_path, variables, folder):
    environment = {name: str(tmp_path / name) for name in variables}
    command = [f"./{PROGRAM.name}", "kernel", "install"]
    subprocess.run(command, cwd=PROGRAM.parent, env=environment, check=True)
    description = json.loads((tmp_path / folder / "kernels/meshell/kernel.json").read_text())
    assert Path(description["argv"][0]) == PROGRAM.resolve()


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"transport": "udp"}, "is not a Jupyter connection file"),
        ({"signature_scheme": "hmac-md5"}, "hmac-md5 is not supported"),
        ({}, "cannot listen at ipc://"),
    ],
)
def test_a_bad_start_is_explained_and_harms_no_other(ipc_kernel, tmp_path, change, problem):
    file = tmp_path / "connection.json"
    file.write_text(
        json.dumps(json.loads(Path(ipc_kernel.manager.connection_file).read_text()) | change)
    )
    command = [PROGRAM, "kernel", "start", file]
    failed = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert failed.returncode == 1
    assert problem in failed.stderr
    assert ipc_kernel.connect().value("1 + 1") == "2"


@pytest.mark.parametrize("how", ["message", "signal"])
def test_an_interrupt_keeps_the_session(kernel, client, how):
    workers = start_workers(client)
    for cell, until in [
        (SPIN, "execute_input"),
        (SPIN, "stream"),
        (SPIN_ON_WORKERS, "stream"),
        ("print('asking'); input()", "stream"),
        ("import time; print('sleeping'); time.sleep(1000)", "stream"),
    ]:
        request = client.start(cell, until)
        interrupt(kernel, how)
        assert client.answer(request).reply["ename"] == "KeyboardInterrupt"
        assert client.value("sess.allreduce(x).worker(1)") == "array([2, 4])"
    assert client.value("list(sess.pids)") == str(workers)


def test_an_interrupt_while_idle_spares_the_next_cell(kernel, client):
    interrupt(kernel, "message")
    start_workers(client)
    interrupt(kernel, "message")
    assert client.value("sess.allreduce(x).worker(1)") == "array([2, 4])"


def test_a_second_interrupt_ends_a_worker_that_will_not_stop(kernel, client):
    stuck, _ = start_workers(client)
    os.kill(stuck, signal.SIGSTOP)
    request = client.start("y = sess.allreduce(x); print('waiting')")
    interrupt(kernel, "message")
    assert client.answer(request).reply["ename"] == "KeyboardInterrupt"
    interrupt(kernel, "message")
    assert_all_end([stuck])
    assert client.value("x.worker(1)") == "array([2, 3])"


@pytest.mark.parametrize("cell", ["print()", SPIN_ON_WORKERS, STUBBORN, "print(); input()"])
@pytest.mark.parametrize("how", ["control", "SIGTERM"])
def test_ending_leaves_nothing(ipc_kernel, tmp_path, cell, how):
    client = ipc_kernel.client
    workers = start_workers(client)
    client.start(cell)
    assert len(sockets_in(tmp_path)) == 5
    if how == "control":
        reply = client.ask("shutdown_request", {"restart": True}, how).reply
        assert reply == {"status": "ok", "restart": True}
    else:
        ipc_kernel.process.terminate()
    assert ipc_kernel.process.wait(TIMEOUT) == 0
    assert_all_end(workers)
    assert sockets_in(tmp_path) == []


def test_shutdown_on_the_shell_channel(kernel, client):
    assert client.ask("shutdown_request", {}).reply == {"status": "ok", "restart": False}
    assert kernel.process.wait(TIMEOUT) == 0


def test_restart_starts_afresh(kernel, client):
    workers = start_workers(client)
    client.start(SPIN)
    kernel.manager.restart_kernel()
    assert_all_end(workers)
    client.wait_for_ready(TIMEOUT)
    reply = client.run("x").reply
    assert (reply["ename"], reply["execution_count"]) == ("NameError", 1)


def test_the_files_of_a_killed_kernel_are_replaced(ipc_kernel, tmp_path):
    workers = start_workers(ipc_kernel.client)
    ipc_kernel.process.kill()
    # It shows as a zombie while its other threads still hold the sockets.
    ipc_kernel.process.wait(TIMEOUT)
    assert_all_end(workers)
    assert len(sockets_in(tmp_path)) == 5
    ipc_kernel.manager.start_kernel()
    assert ipc_kernel.connect().value("1 + 1") == "2"


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]])
def test_a_dead_server_leaves_nothing(tmp_path, wrapper):
    file = str(tmp_path / "connection.json")
    write_connection_file(file, transport="ipc", ip=str(tmp_path / "ipc"), key=b"key")
    command = [sys.executable, "-c", SERVER, *wrapper, PROGRAM, "kernel", "start", file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        started = int(server.stdout.readline())
        client = connect(file)
        workers = start_workers(client)
        client.start(SPIN_ON_WORKERS)
        client.stop_channels()
        server.kill()
    assert_all_end([started, *workers])
    assert sockets_in(tmp_path) == []
