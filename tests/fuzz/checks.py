"""What tests/e2e/fuzz/texts.rs does with a case. Any error is fine, but a failed assertion."""

import fnmatch
import json
import re
import struct

import numpy as np
import tvm
from tvm import relax
from tvm.script import relax as R


def read(path):
    with open(path, "rb") as file:
        return file.read().decode(errors="replace")


def attempt(function, *args):
    try:
        return function(*args)
    except Exception:
        return None


def parse(text):
    return tvm.script.from_source(text, {"np": np, "relax": relax})


def program(text):
    parsed = attempt(parse, text)
    if not hasattr(parsed, "script"):
        return
    printed = parsed.script()
    again = attempt(parse, printed)
    if again is not None:
        tvm.ir.assert_structural_equal(again, parsed)
    if isinstance(parsed, tvm.IRModule):
        attempt(relax.distributed.transform.PropagateSharding(), parsed)
        attempt(relax.transform.LegalizeOps(), parsed)


def export(path, name):
    """Exports the modules that a program defines."""
    variables = {}
    exec(read(path), variables)
    for variable, value in variables.items():
        if isinstance(value, tvm.IRModule):
            tvm.compile(value).export_library(f"{name}-{variable}.bin")


SQUARE = np.ones((2, 2))
# For parsers that are written in Python, which a debug build runs slowly.
LONGEST = 2000
LANGUAGES = {
    "dtype": np.dtype,
    "einsum": lambda text: np.einsum(text, SQUARE, SQUARE),
    "fnmatch": lambda text: fnmatch.fnmatch("model.layers.0", text[:LONGEST]),
    "format": lambda text: [attempt(format, it, text) for it in (-1234567, 0.1, 1e300, "é", True)],
    "json": lambda text: json.dumps(json.loads(text)),
    "number": lambda text: [attempt(float, text), attempt(int, text, 0)],
    "percent": lambda text: text % (1, 2.5, "é"),
    "re": lambda text: re.sub(text, r"\g<0>", "ab 12, é\n"),
    "replacement": lambda text: re.sub("(?P<name>a)(b)?", text[:LONGEST], "ab a"),
    "struct": lambda text: struct.unpack(text, bytes(min(struct.calcsize(text), 999))),
    "target": lambda text: str(tvm.target.Target(text)),
    "template": lambda text: text.format(1, [2.5], name="é", width=5),
    "type": lambda text: str(R.DTensor((4, 6), "float32", R.device_mesh((2,), [0, 1]), text)),
}


def phrase(text):
    """A line of phrases.txt: the name of a small language, and a text in it."""
    language, _, text = text.partition(" ")
    if language in LANGUAGES:
        attempt(LANGUAGES[language], text)
