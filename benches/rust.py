"""Times Rust cells beside the same cells in plain evcxr.

    cargo build --release && python3 benches/rust.py

The peer is the evcxr that meshell links, with its defaults and without meshell's API, so there is
nothing else to build. Both read the standard library's source if the toolchain or RUST_SRC_PATH
has it. A first cell's time includes starting the program. Compare only figures from one run.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MESHELL = os.path.abspath(os.environ.get("MESHELL", ROOT / "target/release/meshell"))

# A cell's value is N, which is a new number each time, so that no compiler's cache knows the cell.
FIRST = "let first: Vec<u64> = (0..N).collect(); first.len()"
LATER = {
    "expression": "(0..N).count()",
    "variable": "let values: Vec<u64> = (0..N).collect(); values.len()",
    "function": "fn size() -> usize { N } size()",
    "question_mark": '"N".parse::<usize>()?',
}


def sources() -> str:
    """The folder of the standard library's source, or "" if there is none."""
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    folder = os.environ.get("RUST_SRC_PATH", f"{sysroot}/lib/rustlib/src/rust/library")
    return os.path.abspath(folder) if folder and Path(folder, "core").is_dir() else ""


@contextmanager
def sitting(subject: str, environment: dict[str, str]) -> Iterator[Callable[[str, int], float]]:
    """Gives a function that runs a cell, checks its value, and returns the seconds that it took."""
    with tempfile.TemporaryDirectory() as folder:
        arguments, form = {
            "meshell": (["run", "-i", os.devnull], "%%rust\n{}\n\n"),
            "evcxr": (["--plain-evcxr", folder], "{}\n"),
        }[subject]
        started: float | None = time.perf_counter()
        with subprocess.Popen(
            [MESHELL, *arguments],
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as child:

            def run(code: str, number: int) -> float:
                nonlocal started
                assert child.stdin is not None and child.stdout is not None
                start, started = started or time.perf_counter(), None
                child.stdin.write(form.format(code.replace("N", str(number))))
                child.stdin.flush()
                said = ""
                for line in child.stdout:
                    if line.split()[-1:] == [str(number)]:
                        return time.perf_counter() - start
                    said += line
                    if "Error" in line:
                        break
                raise SystemExit(f"{subject} did not give {number} for `{code}`:\n{said}")

            yield run


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--starts", type=int, default=3, help="samples of each first cell")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each later cell in one")
    options = parser.parse_args()

    library = sources()
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(options.starts):
        with tempfile.TemporaryDirectory() as cache:
            environment = {"RUST_SRC_PATH": library, "XDG_CACHE_HOME": cache}
            for subject in ("meshell", "evcxr"):
                with sitting(subject, environment) as run:
                    seconds["first_with_empty_cache", subject].append(run(FIRST, 100))
                with sitting(subject, environment) as run:
                    seconds["first", subject].append(run(FIRST, 100))
                    for name, code in LATER.items():
                        for number in range(101, 101 + options.repeats):
                            seconds[name, subject].append(run(code, number))

    print(f"with{'' if library else 'out'} rust-src; medians")
    print("cell\tmeshell, s\tevcxr, s\ttimes as long\ttarget")
    for name in ["first_with_empty_cache", "first", *LATER]:
        ours, theirs = (statistics.median(seconds[name, it]) for it in ("meshell", "evcxr"))
        print(
            f"{name}\t{ours:.3f}\t{theirs:.3f}\t{ours / theirs:.2f}\t{1.2 if name in LATER else 5}"
        )


if __name__ == "__main__":
    main()
