"""The checks of `meshell doctor`. Each runs in a process of its own.

A line `step NAME` restarts the time limit, and `wrong TEXT` is a failure.
"""

from collections.abc import Callable
from typing import Any

import meshell as ms
import numpy as np
import tvm
from tvm import relax
from tvm.runtime import disco as di
from tvm.script import ir as I
from tvm.script import relax as R
from tvm.script import tirx as T

TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}

# x and y are (4, 33, 70) floats, and p is positive. i and n are such integers, and m is a mask.
OF_FLOATS = """abs ceil floor negative round sign square cos sin tan tanh erf exp sigmoid isfinite
    isinf isnan nn.relu nn.gelu nn.gelu_tanh nn.silu nn.softmax nn.log_softmax sum mean max min
    variance std argmax argmin zeros_like ones_like flatten permute_dims tril triu"""
OF_PAIRS = """add subtract multiply divide floor_divide floor_mod mod maximum minimum equal
    not_equal less less_equal greater greater_equal"""
OF_INTEGERS = "floor_divide floor_mod bitwise_and bitwise_or bitwise_xor left_shift right_shift"
OTHERS = """R.log(p); R.sqrt(p); R.rsqrt(p); R.power(p, x); R.nn.leakyrelu(x, 0.25)
    R.clip(x, -1, 2); R.astype(x, "int16"); R.bitwise_not(i); R.where(m, x, y); R.logical_not(m)
    R.logical_and(m, R.less(x, p)); R.logical_or(m, R.less(x, p)); R.logical_xor(m, R.less(x, p))
    R.add(x, row); R.sum(x, 2); R.sum(i, [0, 1]); R.prod(x, 0); R.max(x, 1); R.argmax(x, 2)
    R.cumsum(x, 2); R.cumsum(i, 1); R.nn.softmax(x, 1); R.full_like(x, 3)
    R.nn.layer_norm(x, row, row, -1); R.nn.rms_norm(x, row, -1); R.reshape(x, [33, -1])
    R.squeeze(R.expand_dims(x, 1), 1); R.broadcast_to(row, (3, 70)); R.flip(x, 1)
    R.repeat(x, 2, 1); R.tile(x, [1, 2, 1]); R.stack([x, y], 1); R.concat([x, y], 2)
    R.split(x, 2, 2); R.strided_slice(x, [2], [60], [3], [-3]); R.take(x, picks, 1)
    R.matmul(i, R.permute_dims(n, [0, 2, 1]))"""
OF_EACH_DTYPE = """R.add(x, y); R.exp(x); R.sum(x, 2); R.nn.softmax(x); R.astype(x, "float32")"""
PRODUCTS = """R.matmul(x, R.permute_dims(y, [0, 2, 1])); R.matmul(x, row); R.linear(x, weight, row)
    R.nn.attention(R.expand_dims(x, 0), R.expand_dims(y, 0), R.expand_dims(p, 0))"""
CREATIONS = """R.zeros((2, 3), "float32"); R.ones((5,), "int32"); R.full((2, 3), 2.5, "float16")
    R.arange(9, 1, -3, "int64")"""
# Enough for many blocks, and for reductions in two launches. No vector width divides it.
LONG = 70_001
OF_LONG = """R.add(x, x); R.add(x[1:], x[:-1]); R.sum(x); R.max(x); R.argmin(x); R.cumsum(x, 0)
    R.sum(R.reshape(x[1:], [-1, 7]), 0); R.sum(R.reshape(x[1:], [-1, 200]), 1)"""


def expect(name: str, compute: Callable[[], Any], reference: Any, tolerance: float = 0) -> None:
    print("step", name, flush=True)
    try:
        found = compute()
        several = isinstance(reference, (list, tuple))
        for ours, theirs in zip(found, reference, strict=True) if several else [(found, reference)]:
            ours, theirs = ours.numpy(), np.asarray(theirs)
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), (
                "another dtype or shape"
            )
            wide = [each.astype("float64") for each in (ours, theirs)]
            np.testing.assert_allclose(wide[0], wide[1], tolerance, tolerance)
    except Exception as error:
        print("wrong", f"{name}: {type(error).__name__}:", *str(error).split()[:60], flush=True)


def listed(text: str) -> list[str]:
    return [each.strip() for each in text.replace("\n", ";").split(";")]


def numbers(shape: tuple[int, ...], dtype: str, seed: int = 0, least: int = -8) -> Any:
    """Small integers, or quarters, which every float holds exactly."""
    values = np.random.default_rng(seed).integers(least, 9, shape)
    return (values / 4 if dtype in TOLERANCES else values).astype(dtype)


def compare(calls: list[str], dtype: str, place: Any, fetch: Any = lambda result: result) -> None:
    shape = (4, 33, 70)
    host = {
        "x": numbers(shape, dtype),
        "y": numbers(shape, dtype, 1),
        "p": numbers(shape, dtype, 2, 1),
        "i": numbers(shape, "int32", 3),
        "n": numbers(shape, "int32", 4, 1),
        "m": numbers(shape, "int32", 5) > 0,
        "row": numbers((70,), dtype, 6),
        "weight": numbers((70, 70), dtype, 7),
        "picks": np.array([32, 0, 5, 5]),
    }
    placed = {name: place(value) for name, value in host.items()}

    def check(call: str) -> None:
        reference = eval(call, {"R": R, **host})
        run = lambda: fetch(eval(call, {"R": R, **placed}))  # noqa: E731
        expect(f"{call} on {dtype}", run, reference, TOLERANCES[dtype])

    for call in calls:
        check(call)


def every_operator() -> list[str]:
    return (
        [f"R.{name}(x)" for name in OF_FLOATS.split()]
        + [f"R.{name}(x, p)" for name in OF_PAIRS.split()]
        + [f"R.{name}(i, n)" for name in OF_INTEGERS.split()]
        + listed(OTHERS)
    )


def on_gpu(array: Any) -> Any:
    return tvm.runtime.tensor(array, tvm.cuda(0))


def exactly(call: str, x: Any) -> None:
    run = lambda: eval(call, {"R": R, "x": on_gpu(x)})  # noqa: E731
    expect(f"{call} on {x.size} of {x.dtype}", run, eval(call, {"R": R, "x": x}))


def gpus() -> list[int]:
    return [index for index in range(8) if tvm.cuda(index).exist]


def start(devices: list[int]) -> Any:
    print("step starting the workers", flush=True)
    sess = di.ProcessSession(len(devices) or 4)
    sess.init_ccl("nccl" if devices else "cpu", *devices)
    return sess


def parts(value: Any) -> list[Any]:
    return [value.worker(worker) for worker in range(value.session.num_workers)]


def first_row(value: Any) -> list[str]:
    return repr(value).splitlines()[2].split()


def cpu_operators() -> None:
    sess = start([])
    compare(every_operator() + listed(PRODUCTS), "float32", sess.broadcast, lambda it: it.worker(3))


def gpu_operators() -> None:
    compare(every_operator(), "float32", on_gpu)
    for dtype in ["float64", "float16", "bfloat16"]:
        compare(listed(OF_EACH_DTYPE), dtype, on_gpu)
    for call in listed(OF_LONG):
        exactly(call, numbers((LONG,), "float32"))
    # Subnormals, ties, overflow and NaN, through the GPU's own conversions.
    edges = np.array([2**-25, 3 * 2**-25, 1 + 2**-11, 1 + 3 * 2**-8, 65519, -65520, np.nan])
    for dtype in ["float16", "bfloat16"]:
        exactly(f"R.astype(x, {dtype!r})", edges.astype("float32"))
        exactly(
            "R.multiply(x, x)",
            R.astype(np.array([2**-12, 3 * 2**-13, 1.5 + 2**-7, -300, np.nan] * 3), dtype),
        )


def gpu_products() -> None:
    compare(listed(PRODUCTS), "float32", on_gpu)
    for dtype in ["float64", "float16", "bfloat16"]:
        compare(listed(PRODUCTS)[:1], dtype, on_gpu)
        # Only aligned rows get the tensor cores' fastest kernels.
        exactly("R.matmul(x, x)", numbers((64, 64), dtype))


def gpu_copies() -> None:
    host = numbers((1025, 1031), "float32")

    def check(index: int) -> None:
        there = tvm.cuda(index)
        expect(f"to and from {there}", lambda: tvm.runtime.tensor(host, there), host)
        expect(f"from cuda:0 to {there}", lambda: on_gpu(host).copyto(there), host)

    for index in gpus():
        check(index)
    expect("a strided view", lambda: on_gpu(host[:9]).T[::-2], host[:9].T[::-2])


@tvm.register_global_func("doctor.ring")
def ring(x: Any) -> Any:
    return ms.sendrecv(x, (ms.rank() + 1) % ms.world_size(), (ms.rank() - 1) % ms.world_size())


@tvm.register_global_func("doctor.evaluate")
def evaluate(call: str) -> Any:
    return eval(call, {"R": R})


def collectives(devices: list[int]) -> None:
    sess = start(devices)
    size = sess.num_workers

    def check(dtype: str) -> None:
        whole = numbers((size, 2 * size, 129), dtype, least=1)
        x, total = sess.scatter(whole), whole.astype("float64").sum(0).astype(dtype)
        mine = [slice(2 * rank, 2 * rank + 2) for rank in range(size)]
        cases = [
            ("scatter", lambda: x, list(whole)),
            ("broadcast", lambda: sess.broadcast(total), [total] * size),
            ("allreduce sum", lambda: sess.allreduce(x), [total] * size),
            ("allreduce min", lambda: sess.allreduce(x, op="min"), [whole.min(0)] * size),
            ("allreduce max", lambda: sess.allreduce(x, op="max"), [whole.max(0)] * size),
            ("allgather", lambda: sess.allgather(x), [whole.reshape(-1, 129)] * size),
            ("reduce_scatter", lambda: sess.reduce_scatter(x), [total[rows] for rows in mine]),
            (
                "all_to_all",
                lambda: sess.all_to_all(x),
                [whole[:, r].reshape(-1, 129) for r in mine],
            ),
            ("sendrecv", lambda: sess.get_global_func("doctor.ring")(x), [whole[-1], *whole[:-1]]),
        ]
        if dtype == "float32":
            cases.append(
                ("allreduce prod", lambda: sess.allreduce(x, op="prod"), [whole.prod(0)] * size)
            )
            cases.append(
                ("allreduce avg", lambda: sess.allreduce(x, op="avg"), [total / size] * size)
            )
        for name, run, reference in cases:
            tolerance = TOLERANCES.get(dtype, 0)
            expect(f"{name} of {dtype}", lambda: parts(run()), reference, tolerance)  # noqa: B023
        gathered = lambda: sess.gather_to_worker0(x).worker(0).ravel()  # noqa: E731
        expect(f"gather of {dtype}", gathered, whole.ravel())
        sess.barrier()

    def create(call: str) -> None:
        run = sess.get_global_func("doctor.evaluate")
        expect(call, lambda: run(call).worker(0), evaluate(call))

    for dtype in ["float32", "float16", "bfloat16", "int64"]:
        check(dtype)
    for call in listed(CREATIONS):
        create(call)
    long = numbers((size, LONG), "float32", least=-3)
    shown = lambda: np.array([float(it) for it in first_row(sess.scatter(long))[-3:]])  # noqa: E731
    statistics = np.array([long[0].min(), long[0].max(), long[0].mean()], "float64")
    expect("a table's statistics", shown, statistics, 1e-2)


def gpu_collectives() -> None:
    collectives(gpus() if len(gpus()) > 1 else [0, 0])


def compiled(target: str, device: Any) -> None:
    print("step compiling", flush=True)

    @I.ir_module
    class Module:
        @T.prim_func(s_tir=True)
        def squares(a: T.Buffer((33, 70), "float32"), out: T.Buffer((33,), "float32")):  # type: ignore
            for i, j in T.grid(33, 70):
                with T.sblock("sum"):
                    row, column = T.axis.remap("SR", [i, j])
                    with T.init():
                        out[row] = T.float32(0)
                    out[row] = out[row] + a[row, column] * a[row, column]

        @R.function
        def main(x: R.Tensor((33, 70), "float32")):  # type: ignore
            return R.sqrt(R.call_tir(Module.squares, (x,), R.Tensor((33,), "float32")))

    main = relax.VirtualMachine(tvm.compile(Module, target), device)["main"]
    x = numbers((33, 70), "float32")
    expect("a PrimFunc", lambda: main(tvm.runtime.tensor(x, device)), np.sqrt((x * x).sum(1)), 1e-4)


def cuda_cell(kernel: Any) -> None:
    x = numbers((33, 70), "float32")

    def run() -> Any:
        out = tvm.runtime.empty((33,), "float32", tvm.cuda(0))
        kernel[33, 32, 32 * 4](out, on_gpu(x), 70, 0.5)
        return out

    expect("a launch", run, x.sum(1) * 0.5)


@tvm.register_global_func("doctor.pass_on")
def pass_on(x: Any, inbox: Any, fetched: Any, flag: Any) -> None:
    after = (ms.rank() + 1) % ms.world_size()
    ms.put(inbox, x, after)
    ms.signal(flag, 1, after)
    ms.wait(flag, 1)
    ms.barrier()
    ms.get(fetched, inbox, after)


def one_sided(devices: list[int]) -> None:
    sess = start(devices)
    whole = numbers((sess.num_workers, 257), "float32")
    inbox, flag = sess.symmetric((257,), "float32"), sess.symmetric((1,), "uint64")
    fetched = sess.empty((257,), "float32")
    sess.get_global_func("doctor.pass_on")(sess.scatter(whole), inbox, fetched, flag)
    expect("put, signal and wait", lambda: parts(inbox), [whole[-1], *whole[:-1]])
    expect("get", lambda: parts(fetched), list(whole))
