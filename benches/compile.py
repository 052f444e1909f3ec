"""Measures compiling TIR, and the loops that come of it, beside TVM's unscheduled llvm build.

    cargo build --release && source tests/setup.sh && python3 benches/compile.py

MESHELL names another binary, and MESHELL_TEST_PYTHON a Python with TVM. Both run the same
programs, in turns. Prints metric<TAB>subject<TAB>value<TAB>unit. Times drift, so compare only
figures from one run.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

MESHELL = os.environ.get(
    "MESHELL", str(Path(__file__).resolve().parents[1] / "target/release/meshell")
)
PYTHON = os.environ.get("MESHELL_TEST_PYTHON", sys.executable)
ROUNDS = 7

SMALL = """
@T.prim_func(s_tir=True)
def main(A: T.Buffer((8, 16), "float32"), B: T.Buffer((8, 16), "float32")):
    for i, j in T.grid(8, 16):
        with T.sblock("scale"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = A[vi, vj] * T.float32(FACTOR) + T.float32(1)
"""

MATMUL = """
    for i, j, k in T.grid(n, n, n):
        with T.sblock("matmul"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = T.float32(0)
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
"""
ELEMENTWISE = """
    for i, j in T.grid(n, n):
        with T.sblock("relu"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = T.max(A[vi, vj] * T.float32(2) - B[vi, vj], T.float32(0))
"""
REDUCTION = """
    for i, k in T.grid(n, n):
        with T.sblock("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                C[0, vi] = T.float32(0)
            C[0, vi] = C[0, vi] + A[vi, vk]
"""
SOFTMAX = """
    top = T.sblock_alloc_buffer((n,))
    power = T.sblock_alloc_buffer((n, n))
    total = T.sblock_alloc_buffer((n,))
    for i, k in T.grid(n, n):
        with T.sblock("top"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                top[vi] = T.min_value("float32")
            top[vi] = T.max(top[vi], A[vi, vk])
    for i, j in T.grid(n, n):
        with T.sblock("power"):
            vi, vj = T.axis.remap("SS", [i, j])
            power[vi, vj] = T.exp(A[vi, vj] - top[vi])
    for i, k in T.grid(n, n):
        with T.sblock("total"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                total[vi] = T.float32(0)
            total[vi] = total[vi] + power[vi, vk]
    for i, j in T.grid(n, n):
        with T.sblock("share"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = power[vi, vj] / total[vi]
"""
# Its index comes from data, so this is the one whose check stays in the loop.
GATHER = """
    for i, j in T.grid(n, n):
        with T.sblock("gather"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = A[vi, picks[vj]]
"""
# The body, the size, and the result in NumPy.
LOOPS = {
    "matmul": (MATMUL, 200, "a @ b"),
    "elementwise": (ELEMENTWISE, 1000, "np.maximum(a * 2 - b, 0)"),
    "reduction": (REDUCTION, 1000, "np.eye(n)[:, :1] * a.sum(1)"),
    "softmax": (SOFTMAX, 1000, "np.exp(a) / np.exp(a).sum(1, keepdims=True)"),
    "gather": (GATHER, 1000, "a[:, picks]"),
}
SIGNATURE = """
@T.prim_func(s_tir=True)
def main(a: T.handle, b: T.handle, p: T.handle, c: T.handle):
    n = T.int64()
    A = T.match_buffer(a, (n, n))
    B = T.match_buffer(b, (n, n))
    picks = T.match_buffer(p, (n,), "int32")
    C = T.match_buffer(c, (n, n))"""

PROGRAM = """
import statistics, time
import numpy as np
import tvm

def report(metric, action):
    samples = []
    while len(samples) < 9 or sum(samples) < 0.3:
        start = time.perf_counter()
        action(len(samples))
        samples.append(time.perf_counter() - start)
    print(metric, 1e3 * statistics.median(samples))

def compiled(source):
    return tvm.compile(tvm.script.from_source(source), target="llvm")["main"]

def compile_and_run(factor):
    a, b = [tvm.runtime.tensor(np.ones((8, 16), "float32")) for _ in range(2)]
    compiled(small.replace("FACTOR", str(factor)))(a, b)
    assert b.numpy()[0, 0] == factor + 1

compile_and_run(2)
report("compile_and_run", lambda sample: compile_and_run(3 + sample))
report("compile_and_run_again", lambda sample: compile_and_run(2))

rng = np.random.default_rng(0)
for metric, source, n, expected in loops:
    a, b = [rng.random((n, n)).astype("float32") for _ in range(2)]
    picks = rng.permutation(n).astype("int32")
    args = [tvm.runtime.tensor(x) for x in (a, b, picks, np.zeros((n, n), "float32"))]
    function = compiled(source)
    function(*args)
    assert np.allclose(args[3].numpy(), eval(expected), rtol=1e-4), metric
    report(metric, lambda sample: function(*args))
"""


def fixed(source: str, size: int) -> str:
    return re.sub(r"\bn\b", str(size), source.replace("    n = T.int64()\n", ""))


def measure(command: list[str]) -> dict[str, float]:
    """The median milliseconds of each metric, starting from an empty cache."""
    loops = [
        (name + suffix, source, size, expected)
        for name, (body, size, expected) in LOOPS.items()
        for suffix, source in (("", fixed(SIGNATURE + body, size)), ("_symbolic", SIGNATURE + body))
    ]
    program = f"small = {SMALL!r}\nloops = {loops!r}\n{PROGRAM}"
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "XDG_CACHE_HOME": cache, "OPENBLAS_NUM_THREADS": "1"}
        output = subprocess.check_output(command, input=program, text=True, env=environment)
    return {metric: float(value) for metric, value in map(str.split, output.splitlines())}


def main() -> None:
    rounds = [(measure([MESHELL]), measure([PYTHON, "-"])) for _ in range(ROUNDS)]
    for metric in rounds[0][0]:
        ours, theirs = (min(pair[side][metric] for pair in rounds) for side in (0, 1))
        print(f"{metric}_ms\tmeshell\t{ours:.3f}\tms")
        print(f"{metric}_ms\ttvm\t{theirs:.3f}\tms")
        print(f"{metric}_ratio\tmeshell/tvm\t{ours / theirs:.3f}\ttimes")


if __name__ == "__main__":
    main()
