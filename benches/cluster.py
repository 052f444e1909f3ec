"""Measures a call and wait on a socket session over loopback, beside TVM's socket session.

    cargo build --release && python3 benches/cluster.py --python PYTHON

PYTHON has apache-tvm. Both run the same lines, on two nodes of one worker each.
Times drift, so compare only figures from one run.
"""

import argparse
import os
import secrets
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MESHELL = os.environ.get("MESHELL", ROOT / "target/release/meshell")
TARGET = 100
LONGEST_RUN = 300

CONTROLLER = """
sess = di.SocketSession(2, 1, 1, "127.0.0.1", {port})
worker_id = sess.get_global_func("runtime.disco.worker_id")

def call_and_wait():
    assert worker_id().debug_get_from_remote(1)[0] == 1

print(1e6 * median_seconds(call_and_wait, {seconds}))
sess.shutdown()
"""
# The wheels' own import of this module fails, because it comes before its functions are bound.
TVM_IMPORTS = """
import importlib, time, tvm, tvm_ffi
tvm_ffi.init_ffi_api("runtime.disco", "tvm.runtime.disco._ffi_api")
di = importlib.import_module("tvm.runtime.disco")
"""
# TVM's node does not wait for its controller.
TVM_NODE = """
while True:
    try:
        tvm.get_global_func("runtime.disco.RemoteSocketSession")("127.0.0.1", {port}, 1)
        break
    except RuntimeError:
        time.sleep(0.1)
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def controller_source(port: int, seconds: float) -> str:
    timing = (ROOT / "benches/cells/timing.py").read_text()
    return timing + CONTROLLER.format(port=port, seconds=seconds)


def microseconds(controller: Sequence[str | Path], node: Sequence[str | Path]) -> float:
    environment = os.environ | {"MESHELL_TOKEN": secrets.token_hex()}
    with subprocess.Popen(node, env=environment, stderr=subprocess.DEVNULL) as joined:
        try:
            output = subprocess.check_output(controller, env=environment, timeout=LONGEST_RUN)
        finally:
            joined.kill()
    return float(output.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--python", type=Path, help="runs TVM; without it, only meshell runs")
    parser.add_argument("--seconds", type=float, default=3, help="how long to measure each")
    options = parser.parse_args()

    port = free_port()
    ours = microseconds(
        [MESHELL, "-c", controller_source(port, options.seconds)],
        [MESHELL, "node", f"127.0.0.1:{port}"],
    )
    theirs = float("nan")
    if options.python:
        port = free_port()
        theirs = microseconds(
            [options.python, "-c", TVM_IMPORTS + controller_source(port, options.seconds)],
            [options.python, "-c", TVM_IMPORTS + TVM_NODE.format(port=port)],
        )
    print("metric\tmeshell\tpeer\tits figure\ttimes as fast\ttarget")
    print(f"call_roundtrip_us\t{ours:.4g}\ttvm-socket\t{theirs:.5g}\t{theirs / ours:.1f}\t{TARGET}")


if __name__ == "__main__":
    main()
