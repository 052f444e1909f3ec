"""Runs what build.py made, on the kind of session, or the nodes' program, in the argument."""

import os
import pathlib
import signal
import sys
import time

import numpy as np
import tvm
from tvm.runtime import disco as di

if hasattr(di, sys.argv[1]):
    sess = getattr(di, sys.argv[1])(2)
else:
    sess = di.SocketSession(2, 1, launcher="local", program=sys.argv[1])
model, kernels = sess.load_vm_module("model.so"), sess.load_vm_module("kernels.so")
data = np.load("mlp.npz")
prompt = os.getpid()


def on_workers(function, *args):
    tvm.register_global_func("demo.function", function, override=True)
    return sess.get_global_func("demo.function")(*args)


def failure(call):
    try:
        call()
        sess.sync_worker_0()
    except BaseException as error:
        return f"{type(error).__name__}: {error}"
    raise AssertionError("the call succeeded")


def assert_fails(call, *parts):
    text = failure(call)
    assert all(part in text for part in parts), text


def check_mlp():
    w2 = sess.scatter(data["w2"].reshape(2, 3, 8))
    result = model["mlp"](sess.broadcast(data["x"]), sess.broadcast(data["w1"]), w2)
    for worker in range(2):
        y, hidden = result.worker(worker)
        assert np.array_equal(y, data["y"]) and np.array_equal(hidden, data["hidden"])


check_mlp()

# Values go in and come out, and a function that comes out can be called.
for value in [None, True, -3, 2.5, "short", "a longer text", (1, ("a", None), ())]:
    assert repr(model["same"](value).worker(1)) == repr(value), value
for dtype in ["bool", "uint8", "int64", "float16"]:
    grid = np.arange(6).reshape(2, 3).astype(dtype)
    back = model["same"](sess.broadcast(grid)).worker(1)
    assert back.dtype == grid.dtype and np.array_equal(back, grid)
assert model["same"](model["same"])(7).worker(1) == 7


# A callback, and a global function that is registered after the library is loaded.
def fetch(function):
    get = lambda name, rank: np.array([len(name), rank], "float32")  # noqa: E731
    return function(tvm.get_global_func("runtime.disco.worker_rank")(), get)


weight, (rank, shape) = on_workers(fetch, model["fetch"]).worker(1)
assert (weight.tolist(), rank, list(shape)) == ([30, 2], 1, [2, 3])
pair = sess.broadcast(np.array([1, 2], "float32"))
assert_fails(lambda: model["named"](pair), "no global function", "demo.shift")
tvm.register_global_func("demo.shift", lambda x: x + 10)
assert model["named"](pair).worker(1).tolist() == [11, 12]


# A kernel's writes reach an aligned output, a strided one and one that starts anywhere.
def scale(kernel):
    a, b = np.arange(64, dtype="float32"), np.zeros((3, 128), "float32")
    kernel(a, 2.0, b[0, :64])
    kernel(a, 3.0, b[1, ::2])
    kernel(a[::-1], 4.0, b[2, 1:65])
    return b


a, due = np.arange(64), np.zeros((3, 128))
due[0, :64], due[1, ::2], due[2, 1:65] = 2 * a, 3 * a, 4 * a[::-1]
assert np.array_equal(on_workers(scale, kernels["scale"]).worker(1), due)

# Each failure keeps its kind, and the library's inputs stay usable.
assert_fails(lambda: model["mlp"](pair, pair, pair), "ValueError", "ndim")
assert_fails(lambda: model["absent"](pair), "no function", "mlp")
uneven = on_workers(lambda: np.ones(2 + tvm.get_global_func("runtime.disco.worker_rank")(), "f4"))
assert_fails(lambda: model["total"](uneven), "CollectiveError", "(2,)", "(3,)")
tvm.register_global_func("demo.shift", lambda x: {}["missing"], override=True)
assert_fails(lambda: model["named"](pair), "KeyError", "missing")


def interrupt(x):
    if tvm.get_global_func("runtime.disco.worker_rank")() == 0:
        os.kill(prompt, signal.SIGINT)
    time.sleep(1000)


tvm.register_global_func("demo.shift", interrupt, override=True)
assert_fails(lambda: model["named"](pair), "KeyboardInterrupt")
assert model["total"](pair).worker(1).tolist() == [2, 4]

# The prompt runs them too, but has no collectives.
vm = tvm.relax.VirtualMachine(tvm.runtime.load_module("model.so"), tvm.cpu())
assert vm["fetch"](1, lambda name, rank: np.ones(2, "float32"))[0].tolist() == [2, 2]
assert np.array_equal(scale(tvm.runtime.load_module("kernels.so")["scale"]), due)
assert_fails(lambda: vm["total"](np.ones(2, "float32")), "only runs on workers")

# A file that changes gives a new module, and leaves the old one as it was.
changing = pathlib.Path(f"changing-{prompt}.so")
changing.write_bytes(pathlib.Path("model.so").read_bytes())
old = sess.load_vm_module(str(changing))
changing.write_bytes(pathlib.Path("other.so").read_bytes())
new = sess.load_vm_module(str(changing))
assert old["same"](pair).worker(1).tolist() == [1, 2]
assert new["same"](pair).worker(1).tolist() == [-1, -2]
whole = changing.read_bytes()
for length in [5, 100, len(whole) // 2, len(whole) - 1]:
    changing.write_bytes(whole[:length])
    assert_fails(lambda: sess.load_vm_module(str(changing)), "truncated")
changing.unlink()
assert_fails(lambda: sess.load_vm_module("/bin/sh"), "not a library from export_library")

if sys.argv[1] != "ThreadedSession":
    os.kill(sess.pids[1], signal.SIGKILL)
    assert_fails(lambda: model["total"](pair), "WorkerLost")
    sess.restart()
check_mlp()
print("done")
