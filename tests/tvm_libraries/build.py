"""Compiles the test libraries with Apache TVM, into the working directory."""

import numpy as np
import tvm
from tvm.script import ir as I
from tvm.script import tirx as T
from tvm.script.parser import relax as R


@I.ir_module
class Model:
    @R.function
    def mlp(
        x: R.Tensor((4, 8), "float32"),
        w1: R.Tensor((8, 6), "float32"),
        w2: R.Tensor((3, 8), "float32"),
    ):
        everywhere = R.ccl.broadcast_from_worker0(x)
        columns = R.ccl.scatter_from_worker0(w1, 2, axis=1)
        hidden = R.nn.relu(R.matmul(everywhere, columns))
        total = R.ccl.allreduce(R.matmul(hidden, w2), "sum")
        return total, R.ccl.allgather(hidden, 2)

    @R.function
    def total(x: R.Tensor(("n",), "float32")):
        return R.ccl.allreduce(x, "sum")

    @R.function
    def fetch(rank: R.Prim("int64"), get: R.Callable([R.Any, R.Any], R.Any)):
        item = get(R.str("a weight's name"), rank)
        weight = R.match_cast(item, R.Tensor((2,), "float32"))
        return (R.add(weight, weight), (rank, R.shape([2, 3])))

    @R.function
    def named(x: R.Tensor((2,), "float32")):
        return R.call_pure_packed("demo.shift", x, ty_args=R.Tensor((2,), "float32"))

    @R.function
    def same(x: R.Any):
        return x


@I.ir_module
class Kernels:
    @T.prim_func(s_tir=True)
    def scale(a: T.Buffer((64,), "float32"), factor: T.float32, b: T.Buffer((64,), "float32")):
        for i in T.parallel(64):
            b[i] = a[i] * factor


@I.ir_module
class Other:
    @R.function
    def same(x: R.Tensor((2,), "float32")):
        return R.negative(x)


for name, module in [("model", Model), ("kernels", Kernels), ("other", Other)]:
    build = tvm.tirx.build if module is Kernels else tvm.compile
    build(module, target="llvm").export_library(f"{name}.so")

x = np.arange(32, dtype="float32").reshape(4, 8) % 5 - 2
w1 = np.arange(48, dtype="float32").reshape(8, 6) % 7 - 3
w2 = np.arange(48, dtype="float32").reshape(6, 8) % 3 - 1
hidden = np.maximum(x @ w1, 0)
np.savez("mlp.npz", x=x, w1=w1, w2=w2, hidden=np.vstack(np.hsplit(hidden, 2)), y=hidden @ w2)
