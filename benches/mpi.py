"""Measures "mpi" collectives beside the same MPI called from C.

    cargo build --release && python3 benches/mpi.py

It uses the `mpirun` and `mpicc` that come first on PATH. The two sides take turns, and each keeps
its best round. A size is that of the larger buffer. The target is a ratio of at most 1.1.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
MESHELL = os.environ.get("MESHELL", HERE.parent / "target/release/meshell")
COLLECTIVES = ["allreduce", "reduce_scatter", "allgather", "all_to_all", "broadcast"]


def seconds(command: list[str | Path]) -> list[float]:
    output = subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)
    return [float(line) for line in output.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--ranks", type=int, default=2, help="at most one for each core")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 8, 64], metavar="MIB")
    parser.add_argument("--traffic", type=int, default=1000, metavar="MIB", help="for each figure")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    cases = [(name, size) for name in COLLECTIVES for size in options.sizes]
    arguments = [f"{name}:{size << 20}:{max(5, options.traffic // size)}" for name, size in cases]
    ranks = str(options.ranks)

    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "collectives"
        # A wheel's `mpicc` names the compiler that built it.
        environment = {"OMPI_CC": "cc", "MPICH_CC": "cc", **os.environ}
        subprocess.check_call(["mpicc", "-O2", "-o", program, HERE / "mpi.c"], env=environment)
        for _ in range(options.rounds):
            ours.append(seconds([MESHELL, "run", HERE / "cells/mpi.py", ranks, *arguments]))
            theirs.append(seconds(["mpirun", "-n", ranks, program, *arguments]))

    print("collective\tMiB\tmeshell (us)\tC (us)\tratio")
    for index, (name, size) in enumerate(cases):
        own, other = (min(found[index] for found in side) for side in (ours, theirs))
        print(f"{name}\t{size}\t{own * 1e6:.0f}\t{other * 1e6:.0f}\t{own / other:.2f}")


if __name__ == "__main__":
    main()
