"""Operators, methods and subscripts give on a GPU what they give on the host."""

import operator as op

import numpy as np
import tvm

GPU = tvm.cuda(0)


def attempt(function, args):
    try:
        with np.errstate(all="ignore"):
            return function(*args)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        return type(error).__name__


def same(function, *args):
    expected = attempt(function, [a.copy() if isinstance(a, np.ndarray) else a for a in args])
    found = attempt(function, [a.copyto(GPU) if isinstance(a, np.ndarray) else a for a in args])
    label = f"{function} of {args}: expected {expected!r}, found {found!r}"
    if isinstance(expected, str) or isinstance(found, str):
        assert isinstance(found, str) and isinstance(expected, str) and found == expected, label
        return
    assert type(found) is type(expected), label
    if isinstance(found, np.ndarray):
        assert found.device == GPU, label
        found = found.numpy()
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), label
    tolerance = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}.get(str(found.dtype))
    if tolerance:
        np.testing.assert_allclose(found, expected, rtol=tolerance, err_msg=label)
    else:
        np.testing.assert_array_equal(found, expected, err_msg=label)


def added(x, y):
    x += y
    return x


def divided(x, y):
    x /= y
    return x


def assigned(x, index, value):
    x[index] = value
    return x


floats = np.array([[1.0, -2.5, 0.0], [7.25, 0.1, -3.0]], dtype="float32")
row = np.array([0.1, 0.0, -2.0], dtype="float32")
ints = np.array([[5, -7, 0], [9, 2, -1]], dtype="int32")
divisors = np.array([2, 0, -3], dtype="int32")
flags = ints > 0

same(op.add, floats, row)
same(op.truediv, ints, divisors)
same(op.sub, 2, floats)
for function in [op.floordiv, op.mod]:
    same(function, floats, row)
    same(function, ints, divisors)

same(op.add, flags, flags[0])
same(op.sub, flags, flags[0])
same(op.add, ints.astype("int8"), 300)
same(op.add, floats, row[:2])
same(op.pow, ints, 3)
same(op.pow, ints, -1)
same(op.neg, floats)
same(op.invert, flags)
same(op.lt, ints.astype("uint8"), -1)
same(op.lt, np.array([-1, 2**62 + 1, 2**62]), np.array([2**63, 2**62, 2**62 + 1], dtype="uint64"))
same(added, floats, row)
same(added, row, floats)
same(divided, ints, 2)

same(lambda a, b: a @ b.T, ints, floats)
same(op.matmul, floats, floats)
same(lambda x: x.sum(axis=0), ints)
same(lambda x: x.sum(axis=2), ints)
same(lambda x: x.max(), floats)
same(lambda x: x.max(axis=0), floats[:0])
same(lambda x: x.all(axis=0), ints)
same(lambda x: x.mean(), ints)
same(lambda x: x.std(axis=-1, ddof=1, keepdims=True), floats)
same(lambda x: x.argmin(keepdims=True), floats)

for index in [(1, 2), np.s_[::-1, ::2], np.s_[:, [2, 0]], ([0, 1], [2, 2]), [2]]:
    same(op.getitem, ints, index)
    same(assigned, ints, index, 42)
same(lambda x: assigned(x, x < 0, 0), floats)
same(assigned, ints, [1, 0, 1], [[1], [2], [3]])
same(lambda x: assigned(x, np.s_[1:], x[:-1]), np.arange(5))
same(lambda x: x.cumsum(), ints)
same(lambda x: x.clip(0, 5), ints)
same(lambda x: x.round(1), floats)
print("all agree")
