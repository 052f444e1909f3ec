"""`llama.py [nccl]`: a small Llama, sharded as people write it, against the same code unsharded."""

import sys

import meshell as ms
import numpy as np
from tvm.runtime import disco as di
from tvm.script import relax as R

WIDTH, HEADS, KV_HEADS, SIZE, HIDDEN, WORDS, LAYERS = 24, 6, 2, 4, 20, 31, 2
SHAPES = {
    "qkv": ((HEADS + 2 * KV_HEADS) * SIZE, WIDTH),
    "o": (WIDTH, HEADS * SIZE),
    "gate_up": (2 * HIDDEN, WIDTH),
    "down": (WIDTH, HIDDEN),
    "norm": (WIDTH,),
}
PLACEMENTS = {
    "embed": "S[0]",
    "*.qkv": "S[0]",
    "*.gate_up": "S[0]",
    "*.o": "S[1]",
    "*.down": "S[1]",
}
SEGMENTS = {"*.qkv": [HEADS * SIZE, KV_HEADS * SIZE, KV_HEADS * SIZE], "*.gate_up": [HIDDEN] * 2}


def rms_norm(x, weight):
    wide = x.astype("float32")
    return weight * (wide / np.sqrt((wide**2).mean(-1, keepdims=True) + 1e-5)).astype(x.dtype)


def rotate(x, start):
    angles = np.outer(np.arange(start, start + len(x)), 1e4 ** -(np.arange(0, SIZE, 2) / SIZE))
    cos, sin = (np.tile(f(angles), 2)[:, None].astype(x.dtype) for f in (np.cos, np.sin))
    return x * cos + np.concatenate([-x[..., SIZE // 2 :], x[..., : SIZE // 2]], axis=-1) * sin


def fused_attention(q, k, v):
    return R.nn.attention(q[None], k[None], v[None], causal_mask="BottomRight")[0]


def spelled_attention(q, k, v):
    k, v = (np.repeat(it, HEADS // KV_HEADS, axis=1) for it in (k, v))
    scores = np.einsum("qhd,khd->hqk", q, k).astype("float32") / SIZE**0.5
    scores = np.where(np.tri(len(q), len(k), len(k) - len(q), dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    return (weights.astype(v.dtype) @ v.swapaxes(0, 1)).transpose(1, 0, 2)


def logits(w, attend, ids, start, cache):
    x = w["embed"][ids]
    for layer in range(LAYERS):
        h = rms_norm(x, w[f"{layer}.norm"])
        q, k, v = ((h @ part.T).reshape(len(ids), -1, SIZE) for part in w[f"{layer}.qkv"])
        q, k = rotate(q, start), rotate(k, start)
        if layer in cache:
            k, v = (np.concatenate(pair) for pair in zip(cache[layer], (k, v), strict=True))
        cache[layer] = k, v
        x = x + R.linear(attend(q, k, v).reshape(len(ids), -1), w[f"{layer}.o"])
        h = R.nn.rms_norm(x, w[f"{layer}.norm"], axes=[-1])
        gate, up = (R.linear(h, part) for part in w[f"{layer}.gate_up"])
        x += (R.nn.silu(gate) * up) @ w[f"{layer}.down"].T
    return x[-1] @ w["embed"].T


def run(w, attend):
    cache, steps = {}, [([3, 30, 0, 17], 0), ([5], 4), ([22], 5)]
    return [np.asarray(logits(w, attend, ids, start, cache)) for ids, start in steps]


rng = np.random.default_rng(0)
shapes = {f"{layer}.{name}": shape for layer in range(LAYERS) for name, shape in SHAPES.items()}
shapes["embed"] = WORDS, WIDTH
stored = {name: rng.normal(0, 0.3, shape).astype("bfloat16") for name, shape in shapes.items()}
ms.save(stored, "llama")
whole = {name: tensor.astype("float64").astype("float32") for name, tensor in stored.items()}
for layer in range(LAYERS):
    for pattern, sizes in SEGMENTS.items():
        name = pattern.replace("*", str(layer))
        whole[name] = np.split(whole[name], np.cumsum(sizes)[:-1])
expected = run(whole, spelled_attention)

on_gpus = "nccl" in sys.argv
for workers in [2] if on_gpus else [1, 2, 3, 4]:
    with di.ProcessSession(workers) as sess:
        if on_gpus:
            sess.init_ccl("nccl", *range(workers))
        for dtype, tolerance in [("bfloat16", 0.06), ("float32", 1e-4)][: 1 if on_gpus else 2]:
            w = sess.load("llama", placement=PLACEMENTS, segments=SEGMENTS, dtype=dtype)
            for attend in (fused_attention, spelled_attention):
                for found, due in zip(run(w, attend), expected, strict=True):
                    assert found.dtype == dtype
                    np.testing.assert_allclose(found.astype("float32"), due, atol=tolerance)
                if workers == 2:
                    report = ms.explain(logits, w, attend, [1, 2], 0, {})
                    names = [collective.name for collective in report.collectives]
                    assert names == ["allreduce"] * (1 + 2 * LAYERS), report
print("all agree")
