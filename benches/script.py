"""Measures parsing and printing TVMScript beside TVM, and how they and the passes grow with size.

    cargo build --release && python3 benches/script.py [--peers FOLDER]

Prints metric<TAB>subject<TAB>value<TAB>unit. Times drift, so compare only figures from one run.
"""

import argparse
import subprocess
from pathlib import Path

MESHELL = Path(__file__).resolve().parent.parent / "target/release/meshell"

# Ten of these make the 201-line module that the peers' benchmark uses.
LAYER = """
    @T.prim_func(s_tir=True)
    def scale{n}(A: T.Buffer((8, 16), "float32"), B: T.Buffer((8, 16), "float32")):
        for i, j in T.grid(8, 16):
            with T.sblock("scale"):
                vi, vj = T.axis.remap("SS", [i, j])
                B[vi, vj] = A[vi, vj] * T.float32({n}) + T.float32(1)

    @R.function
    def layer{n}(x: R.Tensor((8, 16), "float32"), w: R.Tensor((16, 16), "float32")):
        cls = Module
        with R.dataflow():
            a = R.matmul(x, w)
            b = R.nn.gelu(a)
            c = R.add(b, x)
            d = R.call_tir(cls.scale{n}, (c,), out_ty=R.Tensor((8, 16), "float32"))
            e = R.multiply(d, d)
            f = R.permute_dims(e)
            R.output(f)
        return f
"""
TIMER = """
import statistics, time
samples = []
while len(samples) < 5 or sum(samples) < 1:
    start = time.perf_counter()
    {step}
    samples.append(time.perf_counter() - start)
print(1e3 * statistics.median(samples))
"""
# Each is given the result of the one before.
PASSES = [
    "relax.transform.DeadCodeElimination",
    "relax.transform.RealizeVDevice",
    "relax.transform.LegalizeOps",
    "relax.distributed.transform.PropagateSharding",
    "relax.distributed.transform.LowerGlobalViewToLocalView",
    "relax.distributed.transform.LegalizeRedistribute",
    "relax.distributed.transform.LowerDistIR",
]
SIZES = (100, 1000, 10000)


def printed_numbers(cell: str) -> list[float]:
    output = subprocess.check_output([MESHELL], input=cell, text=True)
    return [float(line) for line in output.split()]


def parse_and_print_ms(source: str) -> float:
    timer = TIMER.format(step="tvm.script.from_source(source).script()")
    return printed_numbers(f"source = {source!r}\n{timer}")[0]


def passes_ms(source: str) -> list[float]:
    cell = f"after = tvm.IRModule.from_expr(tvm.script.from_source({source!r}))\n"
    for name in PASSES:
        cell += "before = after\n" + TIMER.format(step=f"after = {name}()(before)")
    return printed_numbers(cell)


def perceptrons(bindings: int) -> str:
    """Layers of five bindings, each with an annotation and a reduction over its sharded axis."""
    layer = """
    a = R.matmul(x, up)
    b = R.dist.annotate_sharding(a, (2,), "S[1]")
    c = R.nn.relu(b)
    d = R.matmul(c, down)
    x = R.add(x, d)"""
    params = ", ".join(f'{name}: R.Tensor((8, 8), "float32")' for name in ("x", "up", "down"))
    return f"@R.function\ndef f({params}):{layer * (bindings // 5)}\n    return x\n"


def chain(bindings: int) -> str:
    body = "".join(f"    x{n + 1} = R.add(x{n}, x0)\n" for n in range(bindings))
    return f'@R.function\ndef f(x0: R.Tensor((8,), "float32")):\n{body}    return x{bindings}\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, metavar="FOLDER", help="the peers' benchmarks")
    peers = parser.parse_args().peers

    layers = "".join(LAYER.format(n=n) for n in range(10))
    ours = parse_and_print_ms("@I.ir_module(s_tir=True)\nclass Module:" + layers)
    print(f"script_parse_print_ms\tmeshell\t{ours:.2f}\tms")
    for bindings in SIZES:
        each = 1e3 * parse_and_print_ms(chain(bindings)) / bindings
        print(f"per_binding_of_{bindings}\tmeshell\t{each:.2f}\tus")
    for bindings in SIZES:
        for name, total in zip(PASSES, passes_ms(perceptrons(bindings)), strict=True):
            metric = f"{name.rpartition('.')[2]}_per_binding_of_{bindings}"
            print(f"{metric}\tmeshell\t{1e3 * total / bindings:.2f}\tus")
    if peers:
        output = subprocess.check_output(["bash", peers / "run", "script"], text=True)
        rows = (line.split("\t") for line in output.splitlines())
        theirs = next(float(row[2]) for row in rows if row[0] == "script_parse_print_ms")
        print(f"script_parse_print_ms\ttvm\t{theirs:.2f}\tms")
        print(f"script_parse_print_ratio\ttvm/meshell\t{theirs / ours:.0f}\ttimes")


if __name__ == "__main__":
    main()
