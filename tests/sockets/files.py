"""Uses files from a node that cannot see them. The argument is the program that runs that node."""

import os
import pathlib
import signal
import sys

import meshell as ms
import numpy as np
import tvm
from tvm.runtime import disco as di

os.makedirs("data/helpers")
sess = di.SocketSession(2, 1, launcher="local", program=sys.argv[1])


def on_workers(function, *args):
    tvm.register_global_func("demo.function", function, override=True)
    return sess.get_global_func("demo.function")(*args)


def failure(call):
    try:
        call()
        sess.sync()
    except Exception as error:
        return str(error)
    raise AssertionError("the call succeeded")


assert on_workers(lambda: os.listdir(".")).worker(1) == []
os.chdir("data")

# One row is more than the controller reads at once.
wide = np.arange(2 * 2_200_000).reshape(2, -1)
np.save("wide.npy", wide)
assert np.array_equal(sess.load("wide.npy", mesh=(2,), placement="S[0]").local.worker(1), wide[1:])

small = np.arange(24, dtype="float32").reshape(4, 6)
np.save("transposed.npy", small.T)
np.savez_compressed("packed.npz", small=small)
loaded = sess.load("transposed.npy", mesh=(2,), placement="S[1]")
assert np.array_equal(loaded.numpy(), small.T)
assert np.array_equal(sess.load("packed.npz", "small", placement="S[1]").numpy(), small)

# What is saved lands on the controller's machine.
loaded.save("saved.safetensors")
assert np.array_equal(sess.load("saved.safetensors", placement="R").local.worker(1), small.T)

# A worker function reads its own machine's file, or else the controller's.
assert np.array_equal(on_workers(lambda: np.load("packed.npz")["small"]).worker(1), small)
assert "absent.npy: no such file" in failure(lambda: on_workers(lambda: np.load("absent.npy")))


def read_back():
    np.save("own.npy", np.array(ms.rank()))
    return np.load("own.npy")


assert on_workers(read_back).worker(1) == 1

pathlib.Path("helpers/__init__.py").write_text("from .scale import FACTOR\n")
pathlib.Path("helpers/scale.py").write_text("FACTOR = 7\n")
pathlib.Path("plugin.py").write_text(
    "import helpers, tvm\ntvm.register_global_func('plugin.f', lambda x: x * helpers.FACTOR)\n"
)
sys.path.insert(0, "")
sess.import_python_module("plugin")
assert sess.get_global_func("plugin.f")(6).worker(1) == 42
assert "No module named 'absent'" in failure(lambda: sess.import_python_module("absent"))

os.kill(sess.pids[1], signal.SIGKILL)
sess.restart()
assert sess.get_global_func("plugin.f")(2).worker(1) == 14
print("done")
