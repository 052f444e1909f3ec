"""Usage: meshell run cases.py [legalized]

Checks the programs of cases.jsonl by both routes, against NumPy's operations on whole arrays."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import tvm
from judge import check_classic, check_compiled
from tvm import relax


def normalized(x, axes, center=True):
    x = x - center * x.mean(tuple(axes), keepdims=True)
    return x / np.sqrt((x * x).mean(tuple(axes), keepdims=True) + 1e-5)


class Eager:
    """Stands for `R`, `R.nn` and `R.dist`."""

    def __getattr__(self, name):
        special = {
            "nn": self,
            "dist": self,
            "annotate_sharding": lambda x, mesh, placement: x,
            "astype": lambda x, dtype: x.astype(dtype),
            "sum": lambda x, axis: x.sum(tuple(axis)),
            "mean": lambda x, axis: x.mean(tuple(axis)),
            "silu": lambda x: x / (1 + np.exp(-x)),
            "softmax": lambda x, axis: np.exp(x) / np.exp(x).sum(axis, keepdims=True),
            "layer_norm": lambda x, g, b, axes: normalized(x, axes) * g + b,
            "rms_norm": lambda x, g, axes: normalized(x, axes, center=False) * g,
            "const": np.array,
        }
        return special[name] if name in special else getattr(np, name)


rng = np.random.default_rng(0)
cases = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text().splitlines()]
for case in cases:
    shapes, mesh = case["float32_params"], tuple(case["mesh"])
    workers = math.prod(mesh)
    params = ", ".join(f'{name}: R.Tensor({tuple(it)}, "float32")' for name, it in shapes.items())
    lines = ["@I.ir_module", "class Module:"]
    lines += [f'    I.module_global_infos({{"mesh": [R.device_mesh({mesh}, I.Range(0, {workers}))]}})']
    lines += ["    @R.function", f"    def main({params}):"]
    module = tvm.script.from_source("\n".join(lines + [" " * 8 + line for line in case["body"]]))
    if "legalized" in sys.argv:
        module = relax.transform.LegalizeOps()(module)
    for n in [1, 4, 7] if '"n"' in json.dumps(shapes) else [None]:
        sizes = [[n if extent == "n" else extent for extent in it] for it in shapes.values()]
        arguments = [rng.standard_normal(shape).astype("float32") for shape in sizes]
        variables = {"R": Eager(), **dict(zip(shapes, arguments, strict=True))}
        exec("\n".join(case["body"][:-1]), variables)
        try:
            check_compiled(module, workers, arguments, [variables["y"]])
            check_classic(module, workers, arguments, [variables["y"]])
        except Exception:
            print("in", case["name"], file=sys.stderr)
            raise
print(f"{len(cases)} agree")
