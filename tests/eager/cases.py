"""Random calls on DTensors, each of which must give what the same call gives on whole arrays.

Elements are small integers, so every order of summation is exact even in bfloat16.
"""

import math
import random

import numpy as np
from tvm.script import relax as R

FLOATS = ["float32", "float32", "float32", "float64", "float16", "bfloat16"]
INTEGERS = ["int32", "int64", "int8", "uint8"]
NUMBERS = FLOATS + INTEGERS
ANY = NUMBERS + ["bool"]
pick = random.choice
CASES = []


def extent(least=0):
    return pick([n for n in [0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 8, 8] if n >= least])


def shape(least_rank=0, least=0):
    return tuple(extent(least) for _ in range(random.randint(least_rank, 3)))


def array(shape, dtype, low=-3, high=3):
    low = max(low, 0) if dtype in ("uint8", "bool") else low
    high = 1 if dtype == "bool" else high
    return np.random.randint(low, high + 1, shape).astype(dtype)


def with_specials(a):
    """Now and then, an infinity or a NaN."""
    if a.size and str(a.dtype) in FLOATS and random.random() < 0.3:
        a.reshape(-1)[random.randrange(a.size)] = pick([np.inf, -np.inf, np.nan])
    return a


def broadcastable(full):
    return tuple(pick([n, n, n, 1]) for n in full[pick([0, 0, 0, 1, 2]) :])


def axis_of(a):
    return random.randrange(-a.ndim, a.ndim)


def axes_of(a):
    return pick([None, tuple(random.sample(range(a.ndim), random.randint(0, a.ndim)))])


def operator(name):
    return getattr(R.nn, name[3:]) if name.startswith("nn.") else getattr(R, name)


def case(*names):
    """Registers `make(name)`, which gives a function and its arrays, under each name."""
    return lambda make: CASES.extend((name, make) for name in " ".join(names).split())


@case(
    "abs ceil floor negative round sign square nn.relu",
    "isfinite isinf isnan zeros_like ones_like flatten shape_of",
)
def unary(name):
    return operator(name), [with_specials(array(shape(), pick(NUMBERS)))]


@case("cos erf exp log rsqrt sigmoid sin sqrt tan tanh nn.gelu nn.gelu_tanh nn.silu nn.leakyrelu")
def of_floats(name):
    return operator(name), [array(shape(), pick(FLOATS))]


@case("logical_not bitwise_not")
def of_bits(name):
    return operator(name), [array(shape(), "bool" if "logical" in name else pick(INTEGERS))]


@case(
    "add subtract multiply divide floor_divide floor_mod mod power maximum minimum",
    "add subtract multiply divide equal not_equal less less_equal greater greater_equal",
    "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor left_shift right_shift",
)
def binary(name):
    dtype = pick(INTEGERS if "bitwise" in name or "shift" in name else NUMBERS)
    dtype, full = "bool" if "logical" in name else dtype, shape()
    is_positive = dtype in INTEGERS and any(it in name for it in ["div", "mod", "pow", "shift"])
    a, b = array(broadcastable(full), dtype), array(full, dtype, 1 if is_positive else -3)
    if dtype != "bool" and random.random() < 0.3:
        number = pick([2, 3] if dtype in INTEGERS else [2, 0.5, 0.0, np.inf])
        return lambda a: operator(name)(a, number), [a]
    return operator(name), [a, with_specials(b)]


@case("where")
def select(name):
    full, dtype = shape(), pick(ANY)
    return R.where, [array(broadcastable(full), kind) for kind in ["bool", dtype, dtype]]


@case("matmul matmul matmul")
def product(name):
    batch, m, k, n, dtype = shape()[:2], extent(), extent(), extent(), pick(NUMBERS)
    left = pick([(k,), (m, k), broadcastable(batch) + (m, k)])
    right = pick([(k,), (k, n), broadcastable(batch) + (k, n)])
    wide = pick([None, None, "float32"])
    return lambda a, b: R.matmul(a, b, wide), [array(left, dtype), array(right, dtype)]


@case("sum sum mean mean prod max max min variance std")
def reduction(name):
    a = array(shape(), pick(NUMBERS), *([-1, 1] if name == "prod" else []))
    a, axes, keepdims = with_specials(a), axes_of(a), pick([False, True])
    return lambda a: operator(name)(a, axes, keepdims), [a]


@case("argmax argmin cumsum nn.softmax nn.log_softmax flip")
def along(name):
    a = array(shape(1, 1), pick(FLOATS if "nn" in name else NUMBERS))
    axis = pick([None] * (name[0] in "ac") + [axis_of(a)] * 3)
    return lambda a: operator(name)(a, axis), [with_specials(a) if "arg" in name else a]


@case("nn.layer_norm nn.rms_norm")
def norm(name):
    a = array(shape(1, 1), pick(FLOATS))
    weights = [array(a.shape[-1:], str(a.dtype)) for _ in range(1 + ("layer" in name))]
    return lambda *operands: operator(name)(*operands, axes=[-1]), [a, *weights]


@case("nn.attention nn.attention nn.attention")
def attention(name):
    batch, rows, columns, depth = pick([1, 2]), extent(1), extent(1), pick([2, 4])
    shared, dtype = pick([1, 2, 3, 4]), pick(FLOATS)
    shapes = [(rows, shared * pick([1, 2, 3])), (columns, shared), (columns, shared)]
    mask = pick([None, "TopLeft", "BottomRight"])
    operands = [array((batch, *middle, depth), dtype, -1, 1) for middle in shapes]
    return lambda q, k, v: R.nn.attention(q, k, v, causal_mask=mask), operands


@case("astype clip tril triu full_like full expand_dims squeeze repeat tile permute_dims")
def with_attributes(name):
    a = array(shape(2) if name != "full" else (), pick(NUMBERS))
    if name == "full":
        return lambda a: R.full((2, 3), a), [a]
    arguments = {
        "astype": [pick(["float32", "bfloat16", "int32", "bool"])],
        "clip": [1, 2],
        "full_like": [2],
        "expand_dims": [axis_of(a)],
        "squeeze": [pick([None, [axis for axis in range(a.ndim) if a.shape[axis] == 1]])],
        "repeat": [pick([0, 1, 2, 3]), pick([None, axis_of(a), axis_of(a)])],
        "tile": [[pick([1, 1, 2]) for _ in range(pick([1, 2, 4]))]],
        "permute_dims": [pick([None, random.sample(range(a.ndim), a.ndim)])],
    }.get(name, [pick([-1, 0, 2])])
    return lambda a: operator(name)(a, *arguments), [a]


def regrouped(size):
    extents = []
    for _ in range(pick([0, 1, 1, 2, 3])):
        extents.append(pick([n for n in range(1, max(size, 3) + 1) if size % n == 0]))
        size //= extents[-1]
    return (*extents, size)


@case("reshape reshape reshape")
def reshape(name):
    a = array(shape(0, 1), pick(ANY))
    wanted = regrouped(a.size)
    return lambda a: R.reshape(a, pick([wanted, wanted[:-1] + (-1,)])), [a]


@case("broadcast_to")
def broadcast(name):
    full = shape()
    return lambda a: R.broadcast_to(a, full), [array(broadcastable(full), pick(ANY))]


@case("concat concat stack")
def join(name):
    first, dtype = shape(1), pick(ANY)
    axis = random.randrange(len(first))
    other = first if name == "stack" else first[:axis] + (extent(),) + first[axis + 1 :]
    parts = [array(pick([first, other]), dtype) for _ in range(pick([1, 2, 3]))]
    return lambda *parts: operator(name)(parts, axis), parts


@case("split strided_slice")
def parts(name):
    a = array(shape(1, 2), pick(ANY))
    axis, cuts, step = axis_of(a), pick([2, [1], [1, 3]]), pick([1, 2, -1])
    if name == "split":
        return lambda a: R.split(a, cuts, axis), [a]
    return lambda a: R.strided_slice(a, [axis], [1], [5 * step], [step]), [a]


@case("take take take")
def take(name):
    mode = pick(["fast", "fast", "clip", "wrap", "nan"])
    table = with_specials(array(shape(1, 1), pick(FLOATS if mode == "nan" else ANY)))
    axis = axis_of(table)
    bounds = (0, table.shape[axis] - 1) if mode == "fast" else (-9, 9)
    return lambda a, b: R.take(a, b, axis, mode), [table, array(shape()[:2], "int32", *bounds)]


def expression(text, arrays):
    """The function of `a`, `b` and `c` that `text` writes."""
    code = f"lambda {', '.join('abc'[: len(arrays)])}: {text}"
    return eval(code, {"np": np, "R": R}), arrays


@case("+ - * / // % ** == != < <= > >= & | ^ << >> + * /")
def python_operator(symbol):
    kinds = INTEGERS + ["bool"] if symbol in "& | ^ << >>".split() else ANY
    kinds, full = [kind for kind in kinds if kind != "bool" or symbol != "-"], shape()
    low = 0 if symbol in ["**", "<<", ">>"] else -3
    a, b = array(full, pick(kinds), low), array(broadcastable(full), pick(kinds), low)
    number = pick([2, 0, True, 2.5] if "float32" in kinds else [2, 0])
    if random.random() < 0.4:
        return expression(pick([f"a {symbol} {number}", f"{number} {symbol} a"]), [a])
    return expression(pick([f"a {symbol} b", f"b {symbol} a"]), [a, b])


@case("+= -= *= /=")
def in_place(symbol):
    full, dtype = shape(1), pick(FLOATS if symbol == "/=" else NUMBERS)

    def update(a, b):
        alias = a
        exec(f"alias {symbol} b", {"alias": alias, "b": b})
        return a, a + 1

    return update, [array(full, dtype), array(broadcastable(full), dtype)]


@case("sum prod mean var std max min any all argmax argmin cumsum")
def method(name):
    a = array(shape(1, 1), pick(ANY), *([-1, 1] if name == "prod" else []))
    axis = pick([None, axis_of(a)]) if "arg" in name or "cum" in name else axes_of(a)
    keepdims = "" if "cum" in name else pick(["", ", keepdims=True"])
    return expression(pick([f"a.{name}(", f"np.{name}(a, "]) + f"axis={axis}{keepdims})", [a])


@case(
    "a.T a.mT -a abs(a) +a a.copy() a.ravel() a.squeeze() a.swapaxes(0,-1) a.reshape(-1,1)",
    "a.astype('float64') a.clip(1,2) a.clip(max=1) (a/3).round(1) a.repeat(2,1) a.var(0,ddof=1)",
    "np.moveaxis(a,0,-1) np.expand_dims(a,(0,2)) np.flip(a) np.tile(a,2) np.triu(a,1)",
    "np.array_split(a,3,axis=1) np.split(a,[1,-1]) np.stack([a,a*0.5],-1) np.concatenate([a,a],1)",
    "np.where(a>0,a,0.5) np.where(a,1,0) np.exp(a) np.sign(a) np.isnan(a) np.maximum(a,0)",
    "np.full_like(a,7) np.zeros_like(a,bool) np.take(a,[0,-1],axis=1) np.logical_and(a,a-1)",
    "np.hstack([a,a]) np.vstack([a,a[0]*1]) np.outer(a[0],a[1]) np.linalg.norm(a,axis=-1)",
    "R.linear(a,a.reshape(-1,a.shape[-1])) a.T.reshape(-1) a.T.sum(0) a.T[1:]+1",
    "a@a.mT divmod(a,2) list(a) len(a) a.sum().item() float(a.max()) int(a.argmax()) 2in(a)",
)
def everyday(text):
    return expression(text.replace("2in", "2 in "), [array(shape(2, 2), pick(NUMBERS))])


@case(
    "np.sort(a) np.sort(a,0) np.argsort(a,None) (-a).argsort(0) a.cumprod(1) np.ptp(a,0)",
    "np.log2(a) np.log1p(a) np.trunc(a/2) np.signbit(a) np.arctan2(a,a[0]) np.fmax(a,1)",
    "np.pad(a,1) np.pad(a,(0,2),constant_values=(1,2)) np.pad(a,(3,1),'reflect') np.diff(a,2,0)",
    "np.roll(a,3) np.roll(a,(1,-1),(0,1)) np.take_along_axis(a,a.argsort(1),1)",
    "np.count_nonzero(a,0) np.nan_to_num(a) np.divmod(a,2)",
)
def beyond_relax(text):
    return expression(text, [with_specials(array(shape(2, 2), pick(NUMBERS)))])


@case("einsum einsum einsum")
def einsum(name):
    sizes, dtype = {letter: pick([1, 2, 2, 3, 4]) for letter in "ijkl"}, pick(ANY)
    inputs = [random.sample("ijkl", random.randint(0, 3)) for _ in range(pick([1, 2, 2, 3]))]
    used = sorted({letter for letters in inputs for letter in letters})
    output = "".join(random.sample(used, random.randint(0, len(used))))
    text = ",".join("".join(letters) for letters in inputs) + pick(["", "->" + output])
    shapes = [tuple(pick([sizes[it]] * 5 + [1]) for it in letters) for letters in inputs]
    return lambda *all: np.einsum(text, *all), [array(it, dtype, -1, 1) for it in shapes]


@case("transposed=")
def through_a_view(name):
    def assign(a):
        flipped = a.copy().T
        flipped[0] = 7
        return flipped, flipped + 1

    return assign, [array(shape(1, 1), pick(NUMBERS))]


def item(size):
    bounds = [None, None] + list(range(-size - 1, size + 2))
    part = slice(pick(bounds), pick(bounds), pick([None, None, 1, 2, -1, -2]))
    return pick([slice(None), part, part] + [random.randrange(-size, size or 1)] * (size > 0))


def subscript(items):
    items = list(items)
    if random.random() < 0.3:
        start = random.randint(0, len(items))
        items[start : start + pick([0, 1])] = [...]
    if random.random() < 0.3:
        items.insert(random.randint(0, len(items)), None)
    return tuple(items)


@case("[] [] [] []")
def basic_index(name):
    a = array(shape(), pick(ANY))
    index = subscript(map(item, a.shape))
    return lambda a: a[index], [a]


@case("[ids] [ids] [ids] [ids]")
def array_index(name):
    a, picked = array(shape(1, 1), pick(ANY)), shape(1)[:2]
    axes = random.sample(range(a.ndim), pick([1, 1, min(2, a.ndim)]))
    ids = [array(broadcastable(picked), "int64", -a.shape[it], a.shape[it] - 1) for it in axes]
    index = subscript(
        str(axes.index(at)) if at in axes else item(n) for at, n in enumerate(a.shape)
    )
    return lambda a, *ids: a[tuple(ids[int(it)] if type(it) is str else it for it in index)], [
        a,
        *ids,
    ]


@case("[]= []= []= []=")
def assignment(name):
    a = array(shape(1), pick(ANY))
    index = subscript(map(item, a.shape))

    def assign(a, b):
        a[index] = b
        return a

    return assign, [a, array(broadcastable(np.shape(a[index])), str(a.dtype))]


@case("[list]= [list]=")
def assignment_at_positions(name):
    a = array(shape(1, 1), pick(ANY))
    axis, items = random.randrange(a.ndim), [item(size) for size in a.shape]
    items[axis] = array((extent(),), "int64", -a.shape[axis], a.shape[axis] - 1)
    index = subscript(items)

    def assign(a, b):
        a[index] = b
        return a

    return assign, [a, array(broadcastable(np.shape(a[index])), str(a.dtype))]


@case("table[ids]")
def host_table(name):
    table = array(shape(2, 2), pick(ANY))
    return lambda ids: table[ids, 1:], [array(shape(), "int32", -2, 1)]


def placement(mesh, ndim):
    return ", ".join(pick(["R", "P"] + [f"S[{axis}]" for axis in range(ndim)] * 2) for _ in mesh)


def spread(sess, a, mesh):
    """`a` under some placement. A pending sum has terms of both signs."""
    where = placement(mesh, a.ndim)
    if "P" not in where or a.dtype == bool:
        return sess.distribute(a, mesh, where)
    x, noise = sess.distribute(a, mesh, where), array(a.shape, str(a.dtype))
    first, last = 0, math.prod(mesh[where.split(", ").index("P") + 1 :])
    if mesh[where.split(", ").index("P")] > 1 and "R" not in where:
        part, local = noise[x.slices(first)], x.local
        local.debug_copy_from(first, np.asarray(a[x.slices(first)] - part))
        local.debug_copy_from(last, np.array(part))
    return x


def check_equal(found, expected):
    if isinstance(expected, (tuple, list)):
        assert len(found) == len(expected)
        for ours, theirs in zip(found, expected, strict=True):
            check_equal(ours, theirs)
        return
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), (found, expected)
    tolerance = {"float64": 1e-12, "float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}
    tolerance = tolerance.get(str(found.dtype), 0)
    wide = [it.astype("float64") for it in (found, expected)]
    np.testing.assert_allclose(*wide, rtol=tolerance, atol=tolerance / 10)


def run(sess, meshes, seeds):
    """One case for each seed, going round the kinds. Returns how many could be compared."""
    compared, failures = 0, []
    for seed in seeds:
        random.seed(seed)
        np.random.seed(seed)
        (name, make), mesh, operands = CASES[seed % len(CASES)], pick(meshes), []
        try:
            function, arrays = make(name)
            expected = function(*[a.copy() for a in arrays])
        except (IndexError, TypeError, ValueError, OverflowError):
            continue
        try:
            operands = [spread(sess, a, mesh) for a in arrays]
            if len(arrays) > 1 and random.random() < 0.2:
                operands[-1] = arrays[-1]
            check_equal(function(*operands), expected)
            compared += 1
        except Exception as error:
            types = [getattr(x, "ty", None) or (x.shape, x.dtype) for x in operands]
            failures.append(f"seed {seed}, {name} on {types}: {error!r}"[:900])
    assert not failures, "\n".join([f"{len(failures)} cases failed", *failures[:25]])
    return compared
