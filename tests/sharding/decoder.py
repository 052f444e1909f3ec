"""Usage: meshell run decoder.py [legalized]

Runs a Llama decoder layer for a prompt and then a token, with its KV cache sharded by heads."""

import re
import sys
from pathlib import Path

import numpy as np
import tvm
from judge import assert_close, session
from tvm import relax

text = (Path(__file__).parent.parent / "conformance/propagate_decoder_dynamic.py").read_text()
source = text[text.index("@I.ir_module") : text.index("\nmod = ")]
rng = np.random.default_rng(0)


def random(*shape):
    return rng.uniform(-0.5, 0.5, shape).astype("float32")


attention = tuple(random(32, 32) for _ in range(4))
weights = [random(48, 32), random(48, 32), random(32, 48), random(32), random(64, 8), random(64, 8)]
steps = [(random(1, n, 32), random(1, 1, n, m)) for n, m in [(5, 5), (1, 6)]]


def outputs(module, workers):
    sess, shape = session(workers), (8, 4 // workers, 8)
    create = sess.get_global_func("vm.builtin.attention_kv_cache_create")
    cache = [create(np.zeros(shape, "float32"), tvm.runtime.ShapeTuple(shape), 0) for _ in "kv"]
    layer = sess.compile(module)["layer"]
    for x, mask in steps:
        out, cache = layer(x, mask, cache, attention, *weights)
        yield out.numpy()


plain = re.sub(r'R\.dist\.annotate_sharding\((.*), "mesh\[0\]", "S\[\d\]"\)', r"\1", source)
assert "annotate_sharding" not in plain
expected = list(outputs(tvm.script.from_source(plain), 1))
sizes = [1, 2, 4]
for workers in sizes:
    mesh = f"({workers},), I.Range(0, {workers})"
    module = tvm.script.from_source(source.replace("(2,), I.Range(0, 2)", mesh))
    if "legalized" in sys.argv:
        module = relax.transform.LegalizeOps()(module)
    for actual, whole in zip(outputs(module, workers), expected, strict=True):
        assert_close(actual, whole)
print(f"{len(sizes)} agree")
