"""Run by Python. Makes the files that awkward.txt reads: unusual ones, damaged ones, impostors."""

import gzip
import json
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors.numpy import save, save_file

X = np.arange(6, dtype="float32").reshape(2, 3)


def edited(source, target, old, new):
    contents = Path(source).read_bytes()
    assert old in contents, target
    Path(target).write_bytes(contents.replace(old, new, 1))


def by_hand(name, header, data):
    text = json.dumps(header).encode()
    Path(name).write_bytes(len(text).to_bytes(8, "little") + text + data)


def info(dtype, shape, start, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


np.save("x.npy", X)
np.save("mes poids é.npy", X)
np.save("objects.npy", np.array([{}, None]))
np.save("bfloat16.npy", X.astype(ml_dtypes.bfloat16))
np.save("e5m2.npy", X.astype(ml_dtypes.float8_e5m2))
np.save("e4m3.npy", X.astype(ml_dtypes.float8_e4m3fn))
np.savez(
    "mixed.npz",
    x=X,
    names=np.array(["ab", "c"]),
    z=np.ones(2, "complex64"),
    day=np.array(["2020-01-01"], "datetime64[D]"),
    rows=np.zeros(2, [("größe", "f4"), ("n", "i2", (2,))]),
    config=np.array({"a": 1}),
)
with zipfile.ZipFile("finder.npz", "w") as archive:
    archive.write("x.npy")
    archive.writestr("__MACOSX/._x.npy", b"\0\5\26\7")
with zipfile.ZipFile("pytorch_model.bin", "w") as archive:
    archive.writestr("pytorch_model/data.pkl", b"\x80\x02}.")
Path("pytorch_model.bin.index.json").write_text('{"weight_map": {"x": "pytorch_model.bin"}}')

edited("x.npy", "short_header.npy", b"\x01\x00\x76\x00", b"\x01\x00\x72\x00")
edited("x.npy", "small_shape.npy", b"(2, 3)", b"(2, 2)")
edited("x.npy", "large_shape.npy", b"(2, 3)", b"(2, 9)")
edited("x.npy", "text_mode.npy", b"\n", b"\r\n")
with zipfile.ZipFile("small_shape.npz", "w") as archive:
    archive.write("small_shape.npy")
np.savez("x.npz", x=X)
edited("x.npz", "flipped.npz", X.tobytes(), X[::-1].tobytes())
Path("cut.npz").write_bytes(Path("x.npz").read_bytes()[:-30])
Path("x.npy.gz").write_bytes(gzip.compress(Path("x.npy").read_bytes()))
Path("allocated.safetensors").write_bytes(bytes(4096))
Path("missing.safetensors").write_text("Entry not found")

by_hand(
    "quantized.safetensors",
    {
        "x": info("F32", [2, 3], 0, 24),
        "nibbles": info("F4", [2, 2], 24, 26),
        "later": info("F3_E1M1", [8], 26, 29),
        "__metadata__": {"format": "pt"},
    },
    X.tobytes() + bytes(5),
)
by_hand("overlap.safetensors", {"a": info("U8", [2], 0, 2), "b": info("U8", [2], 1, 3)}, bytes(3))
by_hand("our_name.safetensors", {"x": info("float32", [9], 0, 4)}, bytes(4))
Path("long.safetensors").write_bytes(save({"x": X}) + bytes(8))

# As Notepad saves an index.
Path("edited").mkdir()
save_file({"x": X}, "edited/a.safetensors")
index = json.dumps({"weight_map": {"x": "a.safetensors"}}, indent=2)
Path("edited/model.safetensors.index.json").write_text(index, "utf-8-sig", newline="\r\n")
