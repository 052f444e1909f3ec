"""Measures operators on DTensors beside PyTorch's, and the memory that loading takes.

    cargo build --release && python3 benches/dtensor.py --peers FOLDER

Times drift, so compare only figures from one run.
"""

import argparse
import tempfile
from pathlib import Path

from speed import MESHELL, rows, script

# Our metric, PyTorch's, and how many times as fast ours is to be.
TARGETS = [
    ("add_us", "dtensor_op_us", "5"),
    ("add_and_wait_us", "dtensor_op_us", ""),
    ("mlp_ms", "tp_mlp_ms", ""),
]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peers", type=Path, metavar="FOLDER", help="the peers' benchmarks")
    parser.add_argument("--mib", type=int, default=512, help="the size of the tensor to load")
    options = parser.parse_args()

    ours = {metric: float(value) for metric, value in rows([MESHELL], script("dtensor"))}
    found = rows(["bash", options.peers / "run", "torch"]) if options.peers else []
    theirs = {row[0]: float(row[2]) for row in found if row[1] == "torch-dtensor"}
    print("metric\tmeshell\tPyTorch\ttimes as fast\ttarget")
    for metric, peer_metric, target in TARGETS:
        own, other = ours[metric], theirs.get(peer_metric, float("nan"))
        print(f"{metric}\t{own:.4g}\t{other:.4g}\t{other / own:.2f}\t{target}")

    print("\nloaded on 4 workers\tslice MiB\tworker's peak growth MiB\tprompt's peak growth MiB")
    with tempfile.TemporaryDirectory() as folder:
        path = repr(f"{folder}/w.safetensors")
        rows([MESHELL], f"ms.save({{'w': np.ones(({options.mib} * 64, 4096), 'float32')}}, {path})")
        for row in rows([MESHELL], script("loading", f"PATH = {path}\n")):
            print(*row, sep="\t")


if __name__ == "__main__":
    main()
