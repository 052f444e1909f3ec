"""Measures calls, copies, collectives and a model beside the peers, or how costs grow.

    cargo build --release && python3 benches/speed.py --peers FOLDER --python PYTHON
    python3 benches/speed.py --growth

PYTHON has NumPy, PyTorch and transformers. Times drift, so compare only figures from one run.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
MESHELL = os.environ.get("MESHELL", ROOT / "target/release/meshell")


class Target(NamedTuple):
    metric: str
    peer: str
    times: float
    peer_metric: str = ""


TARGETS = [
    Target("call_roundtrip_us", "tvm-process", 10),
    Target("calls_per_s", "tvm-threaded", 5),
    Target("copy_to_worker_0_64MiB", "memcpy", 1, "copy_64MiB"),
    Target("read_worker_1_64MiB", "numpy", 1, "copy_64MiB"),
    *(
        Target(f"{work}_{ranks}r_us", "openmpi", times)
        for work, times in [
            ("allreduce_4B", 1),
            ("allreduce_4KiB", 1),
            ("allreduce_1MiB", 2.5),
            ("allgather_1MiB", 1.5),
            ("allreduce_64MiB", 6),
        ]
        for ranks in (2, 4)
    ),
    Target("tp_mlp_ms", "torch-gloo", 1),
    Target("token_ms", "transformers", 1),
]


def script(name: str, preamble: str = "") -> str:
    cells = ROOT / "benches/cells"
    return (cells / "timing.py").read_text() + preamble + (cells / f"{name}.py").read_text()


def rows(command: list[str | Path], source: str = "") -> list[list[str]]:
    output = subprocess.check_output(command, input=source, text=True)
    return [line.split("\t") for line in output.splitlines()]


def notebook_model() -> str:
    """The cells that define distilgpt2, on as many workers as transformers gets threads."""
    cells = json.loads((ROOT / "notebooks/09-distilgpt2.ipynb").read_text())["cells"]
    sources = ["".join(cell["source"]) + "\n" for cell in cells if cell["cell_type"] == "code"]
    return "".join(sources[:3]).replace("num_workers=4", "num_workers=2")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peers", type=Path, metavar="FOLDER", help="the peers' benchmarks")
    parser.add_argument("--python", type=Path, help="runs NumPy's copy and transformers")
    parser.add_argument("--growth", action="store_true", help="vary workers, sizes and DRefs")
    options = parser.parse_args()
    if options.growth:
        for metric, value in rows([MESHELL], script("growth")):
            print(f"{metric}\t{float(value):.3g}")
        return

    ours: dict[str, float] = {}
    theirs: dict[tuple[str, str], float] = {}
    for source, peer in [
        (script("calls"), "tvm"),
        (script("collectives"), "mpi"),
        (script("mlp"), "torch"),
        (script("token", notebook_model()), None),
    ]:
        ours |= {metric: float(value) for metric, value in rows([MESHELL], source)}
        found = []
        if peer and options.peers:
            found = rows(["bash", options.peers / "run", peer])
        elif not peer and options.python:
            found = rows([options.python, "-"], script("references"))
        theirs |= {(row[0], row[1]): float(row[2]) for row in found}

    print("metric\tmeshell\tpeer\tits figure\ttimes as fast\ttarget")
    for metric, peer, target, peer_metric in TARGETS:
        own, other = ours[metric], theirs.get((peer_metric or metric, peer), float("nan"))
        ratio = other / own if metric.endswith(("_us", "_ms")) else own / other
        print(f"{metric}\t{own:.4g}\t{peer}\t{other:.4g}\t{ratio:.2f}\t{target}")


if __name__ == "__main__":
    main()
