"""Every computing operator against NumPy.

Under Python this evaluates each case's NumPy side and saves the results. Under meshell, in the
same folder, it evaluates the Relax side, and prints each case whose result differs.
"""

import math
import os

import ml_dtypes
import numpy as np

FLOATS = ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn"]
INTS = ["int64", "int32", "int8", "uint8", "uint64"]
NUMBERS = FLOATS + INTS
ALL = NUMBERS + ["bool"]
TOLERANCES = dict(zip(FLOATS, [1e-12, 3e-6, 2e-3, 2e-2, 0.15]))

# `x` and `y` have both signs, `p` is positive, `q` is never zero and `m` is a mask. NumPy gets
# floats as float64. A third item is the dtype of the result, where it is not the operands'.
ANY_SHAPE = [
    (ALL, "R.abs(x)", "abs(x)"),
    (NUMBERS, "R.ceil(x)", "np.ceil(x)"),
    (NUMBERS, "R.floor(x)", "np.floor(x)"),
    (NUMBERS, "R.negative(x)", "-x"),
    (NUMBERS, "R.round(x)", "np.round(x)"),
    (NUMBERS, "R.sign(x)", "np.sign(x)"),
    (ALL, "R.square(x)", "x * x"),
    (ALL, "R.logical_not(x)", "x == 0"),
    (INTS + ["bool"], "R.bitwise_not(x)", "~x"),
    (FLOATS, "R.cos(x)", "np.cos(x)"),
    (FLOATS, "R.sin(x)", "np.sin(x)"),
    (FLOATS, "R.tan(x)", "np.tan(x)"),
    (FLOATS, "R.tanh(x)", "np.tanh(x)"),
    (FLOATS, "R.erf(x)", "erf(x)"),
    (FLOATS, "R.exp(x)", "np.exp(x)"),
    (FLOATS, "R.log(p)", "np.log(p)"),
    (FLOATS, "R.sqrt(p)", "np.sqrt(p)"),
    (FLOATS, "R.rsqrt(p)", "1 / np.sqrt(p)"),
    (FLOATS, "R.sigmoid(x)", "1 / (1 + np.exp(-x))"),
    (FLOATS[:4], "R.isfinite(R.divide(x, y))", "np.isfinite(x / y)", "bool"),
    (FLOATS[:4], "R.isinf(R.divide(x, 0))", "x != 0", "bool"),
    (FLOATS, "R.isnan(R.sqrt(x))", "x < 0", "bool"),
    (ALL, "R.nn.relu(x)", "np.maximum(x, 0)"),
    (FLOATS, "R.nn.gelu(x)", "x * (1 + erf(x / 2**0.5)) / 2"),
    (FLOATS, "R.nn.gelu_tanh(x)", "x * (1 + np.tanh(ROOT * (x + 0.044715 * x**3))) / 2"),
    (FLOATS, "R.nn.silu(x)", "x / (1 + np.exp(-x))"),
    (FLOATS, "R.nn.leakyrelu(x, 0.25)", "np.where(x > 0, x, x / 4)"),
    (NUMBERS, "R.clip(x, -1000, 2)", "np.minimum(x, 2)"),
    (NUMBERS, "R.clip(x, 1, 3)", "np.clip(x, 1, 3)"),
    (ALL, "R.astype(x, 'int16')", "x", "int16"),
    (NUMBERS, "R.add(x, y)", "x + y"),
    (NUMBERS, "R.subtract(x, y)", "x - y"),
    (NUMBERS, "R.subtract(7, p)", "7 - p"),
    (ALL, "R.multiply(x, y)", "x * y"),
    (NUMBERS, "R.divide(x, q)", "x / q"),
    (NUMBERS, "R.floor_divide(x, q)", "x // q"),
    (NUMBERS, "R.floor_mod(x, q)", "x % q"),
    (NUMBERS, "R.mod(x, q)", "np.fmod(x, q)"),
    (NUMBERS, "R.power(p, 3)", "p**3"),
    (ALL, "R.maximum(x, y)", "np.maximum(x, y)"),
    (ALL, "R.minimum(x, y)", "np.minimum(x, y)"),
    (ALL, "R.logical_and(x, y)", "np.logical_and(x, y)"),
    (ALL, "R.logical_or(x, y)", "np.logical_or(x, y)"),
    (ALL, "R.logical_xor(x, y)", "np.logical_xor(x, y)"),
    (INTS + ["bool"], "R.bitwise_and(x, y)", "x & y"),
    (INTS + ["bool"], "R.bitwise_or(x, y)", "x | y"),
    (INTS + ["bool"], "R.bitwise_xor(x, y)", "x ^ y"),
    (INTS, "R.left_shift(x, p)", "x << p"),
    (INTS, "R.right_shift(x, p)", "x >> p"),
    (ALL, "R.equal(x, y)", "x == y", "bool"),
    (ALL, "R.not_equal(x, y)", "x != y", "bool"),
    (ALL, "R.less(x, y)", "x < y", "bool"),
    (ALL, "R.less_equal(x, y)", "x <= y", "bool"),
    (ALL, "R.greater(x, y)", "x > y", "bool"),
    (ALL, "R.greater_equal(x, y)", "x >= y", "bool"),
    (ALL, "R.where(m, x, y)", "np.where(m, x, y)"),
    (ALL, "R.sum(x)", "x.sum()"),
    (ALL, "R.cumsum(x)", "x.cumsum()"),
    (ALL, "R.zeros_like(x)", "np.zeros_like(x)"),
    (ALL, "R.ones_like(x, 'int8')", "np.ones_like(x)", "int8"),
    (ALL, "R.full_like(x, 3)", "np.full_like(x, 3)"),
    (ALL, "R.flatten(x)", "x.ravel()"),
    (ALL, "R.reshape(x, R.shape_of(x))", "x"),
    (ALL, "R.permute_dims(x)", "x.T"),
    (ALL, "R.expand_dims(x, [0, -1])", "x[None, ..., None]"),
    (ALL, "R.squeeze(R.expand_dims(x, 0), 0)", "x"),
    (ALL, "R.repeat(x, 2)", "x.repeat(2)"),
    (ALL, "R.tile(x, [2, 1, 1, 2])", "np.tile(x, [2, 1, 1, 2])"),
    (ALL, "R.stack([x, y], -1)", "np.stack([x, y], -1)"),
]
THREE_AXES = [
    (NUMBERS, "R.add(x, y[:1, :, :1])", "x + y[:1, :, :1]"),
    (ALL, "R.matmul(x, R.permute_dims(y, [0, 2, 1]))", "x @ y.swapaxes(1, 2)"),
    (ALL, "R.matmul(x, y[0].T, out_dtype='float32')", "wide(x) @ wide(y[0].T)", "float32"),
    (FLOATS[:2] + INTS, "R.linear(x, y[0], p[0, :, 0])", "x @ y[0].T + p[0, :, 0]"),
    (ALL, "R.sum(x, [0, 1], keepdims=True)", "x.sum((0, 1), keepdims=True)"),
    (ALL, "R.prod(x, 0)", "x.prod(0)"),
    (ALL, "R.max(x, -1)", "x.max(-1)"),
    (ALL, "R.min(x, [2, 0])", "x.min((2, 0))"),
    (NUMBERS, "R.mean(x, 2)", "x.mean(2)"),
    (FLOATS, "R.variance(x, 2)", "x.var(2)"),
    (INTS, "R.variance(x, 2)", "((wide(x) - np.trunc(x.mean(2, keepdims=True))) ** 2).mean(2)"),
    (FLOATS, "R.std(x, [0, 2])", "x.std((0, 2))"),
    (ALL, "R.argmax(x, 2)", "x.argmax(2)", "int64"),
    (ALL, "R.argmin(x, 0, keepdims=True)", "x.argmin(0, keepdims=True)", "int64"),
    (ALL, "R.cumsum(x, 1, 'float32', True)", "wide(x).cumsum(1) - x", "float32"),
    (FLOATS, "R.nn.softmax(x)", "softmax(x, -1)"),
    (FLOATS, "R.nn.softmax(x, 1)", "softmax(x, 1)"),
    (FLOATS, "R.nn.log_softmax(x, 0)", "np.log(softmax(x, 0))"),
    (FLOATS, "R.nn.layer_norm(x, y[0].T, p[0].T, [2, 1])", "norm(x, (1, 2)) * y[0] + p[0]"),
    (FLOATS, "R.nn.layer_norm(x, y[0], p[0], [1, 2], 0.5, False, False)", "norm(x, (1, 2), 0.5)"),
    (FLOATS, "R.nn.rms_norm(x, y[0].T, [2, 1])", "x / root_mean_square(x, (1, 2)) * y[0]"),
    (ALL, "R.tril(x, 1)", "np.tril(x, 1)"),
    (ALL, "R.triu(x)", "np.triu(x)"),
    (ALL, "R.reshape(x, [0, -1])", "x.reshape(len(x), -1)"),
    (ALL, "R.broadcast_to(x[:1], (3, *x.shape))", "np.broadcast_to(x[:1], (3, *x.shape))"),
    (ALL, "R.flip(x, 1)", "x[:, ::-1]"),
    (ALL, "R.repeat(x, 3, -1)", "x.repeat(3, -1)"),
    (ALL, "R.concat([x, y[..., :2]], 2)", "np.concatenate([x, y[..., :2]], 2)"),
    (ALL, "R.split(x, 2, 2)[1]", "x[..., (x.shape[2] + 1) // 2 :]"),
    (ALL, "R.split(x, [1, 4, 99], -1)[2]", "x[..., 4:]"),
    (ALL, "R.strided_slice(x, [2, 1], [-2, 1], [-99, 99], [-3, 1])", "x[:, 1:, -2::-3]"),
    (ALL, "R.take(x, [[3, 0], [1, 1]], 2)", "x.take([[3, 0], [1, 1]], 2)"),
    (ALL, "R.take(x, 1, 0)", "x[1]"),
    (ALL, "R.take(x, [-3, 50], 2, 'clip')", "x.take([-3, 50], 2, mode='clip')"),
    (ALL, "R.take(x, [-3, 50], 2, 'wrap')", "x.take([-3, 50], 2, mode='wrap')"),
    (FLOATS, "R.take(x, [1, -1], 0, 'nan')", "np.stack([x[1], x[1] * np.nan])"),
]
# Here `x` is (2, 5, 4, 3).
FOUR_AXES = [
    (FLOATS, "R.nn.attention(x, y, p)", "attention(x, y, p, 3**-0.5, 9)"),
    (
        FLOATS,
        "R.nn.attention(x[:, :3], y[:, :, :2], p[:, :, :2, :2], None, 0.5, 'BottomRight')",
        "attention(x[:, :3], y[:, :, [0, 0, 1, 1]], p[:, :, [0, 0, 1, 1], :2], 0.5, 2)",
    ),
    (FLOATS, "R.nn.attention(x, y, p, causal_mask='TopLeft')", "attention(x, y, p, 3**-0.5, 0)"),
    (ALL, "R.zeros((2, 0), dtype)", "np.zeros((2, 0))"),
    (ALL, "R.ones((), dtype)", "np.ones(())"),
    (ALL, "R.full((2, 3), 2.5, dtype)", "np.full((2, 3), 2.5)"),
    (NUMBERS, "R.arange(9, 1, -3, dtype)", "np.arange(9, 1, -3)"),
    (NUMBERS, "R.arange(0.5, 4, 0.75, dtype)", "np.arange(0.5, 4, 0.75)"),
    (["int64"], "R.arange(4)", "np.arange(4)"),
]
# Rows longer than a kernel's blocks, and sums that float16 alone could not keep.
LONG_ROWS = [
    (FLOATS[:4], "R.nn.log_softmax(x)", "np.log(softmax(x, -1))"),
    (FLOATS[:4], "R.nn.layer_norm(x, y[0], p[0], -1)", "norm(x, -1) * y[0] + p[0]"),
    (FLOATS[:4], "R.sum(p, 1)", "p.sum(1)"),
    (FLOATS[:4], "R.matmul(p, p[0])", "p @ p[0]"),
]
# A shape is that of the operands, which are transposed views.
GROUPS = [
    (ANY_SHAPE, [(2, 3, 19), (), (0, 3)]),
    (THREE_AXES, [(2, 3, 19)]),
    (FOUR_AXES, [(2, 5, 4, 3)]),
    (LONG_ROWS, [(2, 4100)]),
]
ROOT = math.sqrt(2 / math.pi)


def wide(x):
    return x.astype("float64")


def erf(x):
    return np.array([math.erf(each) for each in np.ravel(x)]).reshape(np.shape(x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def root_mean_square(x, axes, epsilon=1e-5):
    return np.sqrt((x * x).mean(axes, keepdims=True) + epsilon)


def norm(x, axes, epsilon=1e-5):
    centered = x - x.mean(axes, keepdims=True)
    return centered / root_mean_square(centered, axes, epsilon)


def attention(query, key, value, scale, lead):
    scores = np.einsum("brhf,bchf->bhrc", query, key) * scale
    scores = np.where(np.tri(*scores.shape[2:], lead, dtype=bool), scores, -np.inf)
    return np.einsum("bhrc,bchf->brhf", softmax(scores, -1), value)


def named(dtype):
    return getattr(ml_dtypes, dtype, dtype)


def operands(shape, dtype):
    """Multiples of a quarter below 4, which every float holds exactly, or small integers."""
    rng = np.random.default_rng(0)
    step, most = (0.25, 15) if dtype in FLOATS else (1, 1 if dtype == "bool" else 5)
    least = 0 if dtype[0] == "u" or dtype == "bool" else -most
    x, y, p = [np.array(rng.integers(low, most + 1, shape[::-1])).T for low in (least, least, 1)]
    steps = {"x": x, "y": y, "p": p, "q": np.where(y < 0, -p, p)}
    values = {name: np.array(each * step).astype(named(dtype)) for name, each in steps.items()}
    return {**values, "m": np.array(x > y), "dtype": dtype}


def cases(widen):
    for group, shapes in GROUPS:
        for shape in shapes:
            for dtype in ALL:
                values = operands(shape, dtype)
                if widen and dtype in FLOATS:
                    values.update({name: wide(values[name]) for name in "xypq"})
                scope = {**globals(), **values}
                for dtypes, relax, numpy, *result in group:
                    if dtype in dtypes:
                        label = f"{relax} on {dtype} {shape}"
                        yield label, relax, numpy, scope, (result or [dtype])[0]


def record():
    results = []
    for _, _, numpy, scope, dtype in cases(widen=True):
        result = wide(np.asarray(eval(numpy, scope)).astype(named(dtype)))
        results += [[result.ndim], result.shape, result.ravel()]
    np.save("expected.npy", np.concatenate(results))


def check():
    from tvm.script import relax as R

    rest, count = np.load("expected.npy"), 0
    for label, relax, _, scope, dtype in cases(widen=False):
        start = 1 + int(rest[0])
        shape = tuple(int(extent) for extent in rest[1:start])
        end = start + math.prod(shape)
        expected, rest, count = rest[start:end].reshape(shape), rest[end:], count + 1
        try:
            result, tolerance = eval(relax, {**scope, "R": R}), TOLERANCES.get(dtype, 0)
            assert (result.dtype.name, result.shape) == (dtype, shape), (result.dtype, result.shape)
            assert result.flags.c_contiguous and not np.shares_memory(result, scope["x"])
            np.testing.assert_allclose(wide(result), expected, tolerance, tolerance)
        except Exception as error:
            print(label, repr(error)[:300])
    print("checked" if count and not rest.size else "the cases differ")


with np.errstate(all="ignore"):
    check() if os.path.exists("expected.npy") else record()
