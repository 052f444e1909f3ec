"""Every collective on MPI against NumPy's operators: `meshell run THIS WORKERS CHECK...`."""

import sys
import time

import meshell as ms
import numpy as np
import tvm
from tvm.runtime import disco as di

INTS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]


def same(got, expected, what):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), (what, got, expected)
    if str(got.dtype) == "bfloat16":
        got, expected = got.astype("float32"), expected.astype("float32")
    assert np.array_equal(got, expected, equal_nan=True), (what, got, expected)


def rows(dtype, count):
    """Each worker's elements, with a NaN that MPI's own min and max would lose."""
    n = ms.world_size()
    values = np.arange(n * count).reshape(n, count) * 7 % 5 - 1
    if dtype == "bool":
        return values > 0
    values = (abs(values) if dtype.startswith("u") else values).astype(dtype)
    if dtype in FLOATS:
        values[n - 1, 0] = values[0, count - 1] = np.nan
    return values


def reduced(values, op):
    dtype = str(values.dtype)
    if dtype == "bool":
        return values.any(axis=0) if op in ("sum", "max") else values.all(axis=0)
    wide = values.astype("float32" if dtype in FLOATS[:3] else "float64")
    return getattr(np, "mean" if op == "avg" else op)(wide, axis=0).astype(dtype)


@tvm.register_global_func("reductions")
def reductions():
    n, rank = ms.world_size(), ms.rank()
    for dtype in ["bool", *INTS, *FLOATS]:
        for op in ["sum", "prod", "min", "max"] + ["avg"] * (dtype != "bool"):
            values = rows(dtype, 2 * n)
            x, expected = values[rank].copy(), reduced(values, op)
            same(ms.reduce_scatter(x, op=op), expected[2 * rank : 2 * rank + 2], (dtype, op))
            same(ms.allreduce(x, op=op), expected, (dtype, op))


@tvm.register_global_func("rounds")
def rounds():
    """Sizes that take several rounds, and that the workers cannot share equally."""
    n, rank = ms.world_size(), ms.rank()
    for dtype, op, count in [("float64", "sum", 140_003), ("bfloat16", "max", 20_011)]:
        values = (np.arange(n * count).reshape(n, count) % 251).astype(dtype)
        x, expected = values[rank].copy(), reduced(values, op)
        same(ms.allreduce(x, op=op), expected, (dtype, op))
        same(x, values[rank], "the source is kept")
        part = count // n
        scattered = ms.reduce_scatter(x[: part * n], op=op)
        same(scattered, expected[part * rank : part * (rank + 1)], (dtype, op, "scattered"))
        same(ms.allreduce(x, x, op=op), expected, (dtype, op, "in place"))


@tvm.register_global_func("moves")
def moves():
    n, rank = ms.world_size(), ms.rank()
    root, right, left = n - 1, (rank + 1) % n, (rank - 1) % n
    for dtype, width in [("bool", 3), ("float16", 3), ("float64", 0), ("float32", 20_000)]:
        values = (np.arange(n * n * width).reshape(n, n, width) % 251).astype(dtype)
        x = values[rank].copy()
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
        ms.barrier()


@tvm.register_global_func("views")
def views():
    n, rank = ms.world_size(), ms.rank()
    values = np.arange(n * 12, dtype="float32").reshape(n, 3, 4)
    x, out, whole = values[rank].copy(), np.zeros((3, 8), "float32"), values.copy()
    same(ms.allreduce(x.T), values.sum(axis=0).T, "a strided source")
    ms.allreduce(x, out[:, ::2])
    same(out[:, ::2], values.sum(axis=0), "a strided dst")
    same(out[:, 1::2], np.zeros((3, 4), "float32"), "its gaps")
    ms.allreduce(x[:2], x[1:])
    same(x[1:], values.sum(axis=0)[:2], "an overlap")
    same(ms.allgather(whole[rank], whole), values, "allgather into its source")


@tvm.register_global_func("uneven")
def uneven():
    """Ranks come late by about as long as the others wait for MPI, or with a wrong call."""
    n, rank = ms.world_size(), ms.rank()
    odd = [lambda x: ms.barrier(), ms.allgather, lambda x: ms.allreduce(x, np.zeros(2))]
    for step in range(60):
        x, culprit = np.array([step + rank]), step % n
        if rank == culprit:
            time.sleep(step % 7 * 0.0004)
        if step % 10 == 9:
            try:
                odd[step // 20](x) if rank == culprit else ms.allreduce(x)
            except Exception:
                pass
            else:
                raise AssertionError(f"step {step} went unnoticed")
        same(ms.allgather(x), step + np.arange(n), step)
        same(ms.broadcast(x if rank == 0 else None), np.array([step]), step)
        same(ms.allreduce(x, op="max"), np.array([step + n - 1]), step)


@tvm.register_global_func("subsets")
def subsets():
    """Four workers, in two groups."""
    rank = ms.rank()
    x, ids = np.array([rank]), np.arange(4).reshape(2, 2)
    same(ms.allgather(x, in_group=True), ids[rank // 2], "a group")
    same(ms.allgather(x, in_group=False), ids.ravel(), "all")
    same(ms.allgather(x, mesh=(2, 2), mesh_axis=0), ids[:, rank % 2], "a column")
    same(ms.allreduce(x, mesh=(2, 2), mesh_axis=1), ids[rank // 2].sum(keepdims=True), "a row")
    if rank < 2:
        ms.send_to_next_group(x)
    else:
        same(ms.recv_from_prev_group(x.copy()), x - 2, "the next group")


def long(count):
    """Two workers, and pieces of `count` bytes that are zero but for some marks."""
    rank, places = ms.rank(), [0, count // 2, count - 1]

    def marked(*owners):
        pieces = np.zeros((len(owners), count), "uint8")
        for piece, owner in zip(pieces, owners, strict=True):
            piece[places] = [owner + 1, owner + 11, owner + 21]
        return pieces

    def check(got, *owners):
        expected = [[owner + 1, owner + 11, owner + 21] for owner in owners]
        assert got.reshape(-1, count)[:, places].tolist() == expected, (owners, got)

    check(ms.allgather(marked(rank)), 0, 1)
    check(ms.all_to_all(marked(2 * rank, 2 * rank + 1)), rank, rank + 2)
    check(ms.scatter(marked(5, 6) if rank == 1 else None, root=1), 5 + rank)
    check(ms.broadcast(marked(rank), root=1), 1)
    check(ms.sendrecv(marked(rank), to=1 - rank, src=1 - rank), 1 - rank)
    gathered = ms.gather(marked(rank), root=1)
    if rank == 1:
        check(gathered, 0, 1)


@tvm.register_global_func("pieces")
def pieces():
    """Longer than one MPI call moves."""
    long((128 << 20) + 5)


@tvm.register_global_func("huge")
def huge():
    """Counts and strides that no `int` holds."""
    x = np.zeros((2, (1 << 28) + 1), "int64")
    x[:, -1] = [ms.rank() + 1, 10]
    assert ms.reduce_scatter(x)[0, -1] == [3, 20][ms.rank()]
    del x
    x = np.zeros((1 << 31) + 9, "uint8")
    x[-1] = ms.rank() + 1
    assert ms.broadcast(x, x, root=1)[-1] == 2
    assert ms.allreduce(x, x)[-1] == 4


workers = int(sys.argv[1])
groups = 2 if "subsets" in sys.argv else 1
sess = di.SocketSession(workers, 1, groups, "127.0.0.1", launcher="mpirun")
sess.init_ccl("mpi")
for name in sys.argv[2:]:
    sess.get_global_func(name)()
    sess.sync()
print("all agree")
