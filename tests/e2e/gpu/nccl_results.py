"""Every collective on GPU tensors against NumPy: `meshell run THIS KIND WORKERS`."""

import sys

import meshell as ms
import numpy as np
import tvm
from tvm.runtime import disco as di

INTS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]


def on_gpu(array):
    return tvm.runtime.tensor(array, device=tvm.cuda(ms.rank()))


def same(got, expected, what):
    assert got.device == tvm.cuda(ms.rank()), what
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), (what, got, expected)
    got = got.numpy()
    if str(got.dtype) == "bfloat16":
        got, expected = got.astype("float32"), expected.astype("float32")
    assert ((got == expected) | ((got != got) & (expected != expected))).all(), (
        what,
        got,
        expected,
    )


def rows(dtype, op, count):
    """Each worker's elements, with the extremes that a careless reduction gets wrong."""
    n = ms.world_size()
    values = (np.arange(n * count).reshape(n, count) * 7 % 11 - 4).astype("int64")
    if dtype == "bool":
        return values % 3 > 0
    values = (abs(values) if dtype.startswith("u") else values).astype(dtype)
    if dtype in FLOATS:
        values[n - 1, 0] = values[0, count - 1] = np.nan
    else:
        values[:, 0], values[:, count - 1] = np.iinfo(dtype).max, np.iinfo(dtype).min
        values[0, count - 1] += 1
    return values


def reduced(values, op):
    dtype = str(values.dtype)
    if dtype == "bool":
        return values.any(axis=0) if op in ("sum", "max") else values.all(axis=0)
    if dtype in FLOATS:
        wide = values.astype("float64" if dtype == "float64" else "float32")
        return getattr(np, "mean" if op == "avg" else op)(wide, axis=0).astype(dtype)
    if op != "avg":
        return getattr(np, op)(values, axis=0).astype(dtype)
    totals = [sum(column) for column in values.T.tolist()]
    return np.array([abs(it) // len(values) * (1 if it > 0 else -1) for it in totals], dtype)


@tvm.register_global_func("reductions")
def reductions():
    n, rank = ms.world_size(), ms.rank()
    for dtype in ["bool", *INTS, *FLOATS]:
        for op in ["sum", "prod", "min", "max"] + ["avg"] * (dtype != "bool"):
            # Two elements leave some workers with no part to combine.
            for count in [2, 2 * n + 1]:
                values = rows(dtype, op, count)
                x = on_gpu(values[rank])
                same(ms.allreduce(x, op=op), reduced(values, op), (dtype, op))
                same(x, values[rank], "the source is kept")
                same(ms.allreduce(x, x, op=op), reduced(values, op), (dtype, op, "in place"))
            values = rows(dtype, op, 2 * n)
            own = reduced(values, op)[2 * rank : 2 * rank + 2]
            same(ms.reduce_scatter(on_gpu(values[rank]), op=op), own, (dtype, op, "scattered"))


@tvm.register_global_func("moves")
def moves():
    n, rank = ms.world_size(), ms.rank()
    root, right, left = n - 1, (rank + 1) % n, (rank - 1) % n
    # The last is larger than any buffer on the way.
    for dtype, width in [("bool", 3), ("int16", 3), ("float64", 0), ("float32", 70_000)]:
        values = (np.arange(n * n * width).reshape(n, n, width) % 251).astype(dtype)
        x = on_gpu(values[rank])
        from_root = x if rank == root else None
        same(ms.allgather(x), values.reshape(n * n, width), "allgather")
        same(ms.all_to_all(x), values[:, rank], "all_to_all")
        same(ms.broadcast(from_root, root=root), values[root], "broadcast")
        same(ms.scatter(from_root, root=root), values[root, rank], "scatter")
        gathered = ms.gather(x, root=root)
        if rank == root:
            same(gathered, values, "gather")
        same(ms.sendrecv(x, to=right, src=left), values[left], "a ring")
        same(ms.sendrecv(x, to=left, src=right), values[right], "a ring the other way")
        same(ms.all_to_all(x, x), values[:, rank], "all_to_all in place")


@tvm.register_global_func("views")
def views():
    n, rank = ms.world_size(), ms.rank()
    values = np.arange(n * 12, dtype="float32").reshape(n, 3, 4)
    x = on_gpu(values[rank])
    same(ms.allreduce(x.T), values.sum(axis=0).T, "a strided source")
    out = on_gpu(np.zeros((3, 8), "float32"))
    ms.allreduce(x, out[:, ::2])
    same(out[:, ::2], values.sum(axis=0), "a strided dst")
    same(out[:, 1::2], np.zeros((3, 4), "float32"), "its gaps")
    ms.allreduce(x[:2], x[1:])
    same(x[1:], values.sum(axis=0)[:2], "an overlap")
    whole = on_gpu(values)
    same(ms.allgather(whole[rank], whole), values, "allgather into its source")
    assert (ms.allreduce(values[rank], np.zeros((3, 4), "float32")) == values.sum(axis=0)).all()
    assert (ms.allreduce(whole[rank], np.zeros((3, 4), "float32")) == values.sum(axis=0)).all()


@tvm.register_global_func("chain")
def chain():
    """Worker 0's recv has no partner until its send has come round to the last worker."""
    n, rank = ms.world_size(), ms.rank()
    x = on_gpu(np.zeros(2, "int32"))
    if rank == 0:
        same(ms.sendrecv(x, to=1 % n, src=n - 1), np.full(2, n - 1, "int32"), "a chain")
    else:
        ms.recv(x, src=rank - 1)
        ms.send(on_gpu(x.numpy() + 1), to=(rank + 1) % n)


workers = int(sys.argv[2])
sess = getattr(di, sys.argv[1])(workers)
sess.init_ccl("nccl")
for name in sys.argv[3:] or ["reductions", "moves", "views", "chain"]:
    sess.get_global_func(name)()
    sess.sync()
print("all agree")
