"""Runs unchanged under TVM and meshell: `OWN OTHER STEP...` writes OWN, or checks OTHER."""

import json
import sys

import numpy as np
import tvm
from tvm.contrib import tvmjs

DTYPES = ["bool", "int8", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64"]
DTYPES += ["bfloat16", "float8_e4m3fn", "float8_e5m2"]
METADATA = {"ParamSize": 3, "name": "tiny \u00e9", "bits": [4.5, None]}
LARGEST = float(np.finfo("float32").max)

params = {dtype: (np.arange(150).reshape(10, 15) % 13).astype(dtype) for dtype in DTYPES}
params["large"] = np.arange(3000).astype("float32") / np.float32(7)
params["edges"] = np.array([LARGEST, -LARGEST, np.inf, -0.0, 1e-40, 257, 259], "float32")
params["transposed"] = np.arange(6).astype("float32").reshape(2, 3).T
params["empty"] = np.zeros((0, 3), "float32")
params["scalar"] = np.array(7, "int32")
changes = {"int32": params["int32"] + 1, "extra": np.ones(5, "float32")}


def write(folder):
    for encoding in ["raw", "f32-to-bf16"]:
        pairs = (pair for pair in params.items())
        path = f"{folder}/{encoding}"
        tvmjs.dump_tensor_cache(pairs, path, encoding, lambda: METADATA, shard_cap_mb=1 / 512)
        tvmjs.dump_tensor_cache(changes, path, encoding, update_if_exists=True)


def read(folder):
    for encoding in ["raw", "f32-to-bf16"]:
        loaded, metadata = tvmjs.load_tensor_cache(f"{folder}/{encoding}", tvm.cpu())
        assert metadata == METADATA
        assert sorted(loaded) == sorted({**params, **changes})
        for name, due in {**params, **changes}.items():
            found = loaded[name].numpy()
            assert (found.dtype, found.shape) == (due.dtype, due.shape), name
            rounding = 0 if encoding == "raw" else 2**-8
            found, due = found.astype("float64"), due.astype("float64")
            np.testing.assert_allclose(found, due, rounding, rounding * 1e-37, err_msg=name)


def compare(ours, theirs):
    """The indexes hold md5sums, so equal indexes mean equal data."""
    for index in ["raw/tensor-cache", "f32-to-bf16/tensor-cache", "f32-to-bf16/tensor-cache-b16"]:
        with open(f"{ours}/{index}.json") as first, open(f"{theirs}/{index}.json") as second:
            assert json.load(first) == json.load(second), index


own, other = sys.argv[1:3]
for step in sys.argv[3:]:
    if step == "write":
        write(own)
    else:
        read(other)
        compare(own, other)
