"""Seeded random Relax programs with sharding annotations, each beside its unsharded twin."""

import math
import random

import numpy as np

SMOOTH = "abs negative cos sin erf sigmoid tanh nn.relu nn.gelu nn.gelu_tanh nn.silu nn.leakyrelu"
MESHES = [(1,), (2,), (2,), (3,), (4,), (5,), (6,), (2, 2), (2, 2), (2, 3), (3, 2), (1, 2), (3, 1)]
MESHES += [(2, 1, 2), (1, 2, 3), (2, 2, 1)]


class Tensor:
    """An extent is a number, or the text of a symbolic size. A value is `exact` if no order of
    summing affects it, so that it can be compared, rounded or sorted."""

    def __init__(self, name, shape, exact=True):
        self.name, self.shape, self.exact = name, list(shape), exact

    def __str__(self):
        return self.name


def written(shape):
    return "(" + "".join(f"{extent}, " for extent in shape) + ")"


class Program:
    def __init__(self, seed, most_workers=6):
        self.rng = rng = random.Random(seed)
        self.seed, self.params, self.pool, self.lines = seed, [], [], []
        self.dtype = rng.choice(["float64", "float64", "float32"])
        self.sizes = {"n": rng.choice([0, 1, 2, 3, 4, 5, 7]), "m": rng.randint(1, 6)}
        self.extents = rng.choice([[2, 4, 6, 12], [1, 2, 3, 4, 5, 6, 7], [2, 3, 4, 6, "n", "m"]])
        self.extents += [0] * (rng.random() < 0.08)
        fitting = [shape for shape in MESHES if math.prod(shape) <= most_workers]
        shapes = [rng.choice(fitting) for _ in range(rng.choice([1, 1, 2]))]
        self.workers = max(math.prod(shape) for shape in shapes)
        if rng.random() < 0.3:
            self.workers = rng.randint(self.workers, most_workers)
        self.meshes = [(shape, self.devices(math.prod(shape))) for shape in shapes]
        self.in_dataflow = rng.random() < 0.3
        self.annotate(self.param(self.shape(1)))
        for _ in range(rng.randint(2, 9)):
            rng.choice(STEPS)(self, rng.choice(self.pool[-3:] if rng.random() < 0.8 else self.pool))
        self.results = [self.pool[-1]] + rng.sample(self.pool, rng.randint(0, 2))

    def devices(self, count):
        if self.rng.random() < 0.7:
            return list(range(count))
        return self.rng.sample(range(self.workers), count)

    def shape(self, least=0):
        return [self.rng.choice(self.extents) for _ in range(self.rng.randint(least, 3))]

    def length(self, extent):
        return eval(str(extent), dict(self.sizes))

    def size(self, shape):
        return math.prod(self.length(extent) for extent in shape)

    def param(self, shape, dtype=None, limit=None, may_annotate=False):
        tensor = Tensor(f"p{len(self.params)}", shape)
        self.params.append((tensor, dtype or self.dtype, limit))
        if dtype is None:
            self.pool.append(tensor)
        if may_annotate and self.rng.random() < 0.4:
            return self.annotate(tensor, keep=dtype is None)
        return tensor

    def like(self, shape):
        """A value of this shape, which is new or has a history."""
        known = [tensor for tensor in self.pool if tensor.shape == list(shape)]
        if known and self.rng.random() < 0.5:
            return self.rng.choice(known)
        return self.param(shape, may_annotate=True)

    def emit(self, text, shape, exact, plain=None, keep=True):
        tensor = Tensor(f"v{len(self.lines)}", shape, exact)
        self.lines.append((f"{tensor} = {text}", f"{tensor} = {plain or text}"))
        if keep and self.size(shape) <= 3000 and len(shape) <= 5:
            self.pool.append(tensor)
        return tensor

    def annotate(self, x, mesh=None, entries=None, keep=True):
        mesh = self.rng.randrange(len(self.meshes)) if mesh is None else mesh
        choices = ["R"] + [f"S[{axis}]" for axis in range(len(x.shape))] * 2
        entries = entries or [self.rng.choice(choices) for _ in self.meshes[mesh][0]]
        text = f'R.dist.annotate_sharding({x}, "mesh[{mesh}]", "{", ".join(entries)}")'
        return self.emit(text, x.shape, x.exact, plain=x.name, keep=keep)

    def axis(self, x, static=False, filled=False):
        axes = [
            axis
            for axis, extent in enumerate(x.shape)
            if (isinstance(extent, int) or not static) and (self.length(extent) or not filled)
        ]
        return self.rng.choice(axes) if axes else None

    def signed(self, x, axis):
        return axis - len(x.shape) * (self.rng.random() < 0.3)

    def const(self, value, dtype=None):
        return f'R.const({value}, "{dtype or self.dtype}")'

    def source(self, sharded=True):
        meshes = ", ".join(f"R.device_mesh({shape}, {ids})" for shape, ids in self.meshes)
        types = [(x, tuple(x.shape), dtype) for x, dtype, _ in self.params]
        params = ", ".join(f'{x}: R.Tensor({shape}, "{dtype}")' for x, shape, dtype in types)
        body = [line for lines in self.lines for line in lines[not sharded].split("\n")]
        results = [x.name for x in self.results]
        if self.in_dataflow:
            outputs = sorted({name for name in results if name.startswith("v")} | {"v0"})
            body = [*body, f"R.output({', '.join(outputs)})"]
            body = ["with R.dataflow():", *["    " + line for line in body]]
        used = [size for size in self.sizes if f"'{size}'" in params]
        body = [f"{size} = T.int64()" for size in used] + body + [f"return {written(results)}"]
        return "\n".join(
            ["@I.ir_module", "class Module:"]
            + [f'    I.module_global_infos({{"mesh": [{meshes}]}})'] * sharded
            + self.helper(sharded)
            + ["    @R.function", f"    def main({params}):"]
            + ["        " + line for line in body]
        )

    def helper(self, sharded):
        if not any("Module.helper" in lines[0] for lines in self.lines):
            return []
        entries = ", ".join(f"S[{axis % 2}]" for axis in range(len(self.meshes[-1][0])))
        mesh = f"mesh[{len(self.meshes) - 1}]"
        placed = f'R.dist.annotate_sharding(a, "{mesh}", "{entries}")'
        return [
            "    @R.function",
            f'    def helper(a: R.Tensor(("r", "c"), "{self.dtype}")):',
            f"        b = {placed if sharded and self.seed % 2 else 'a'}",
            "        d = R.add(b, R.sum(b, axis=[0], keepdims=True))",
            "        return d",
        ]

    def arguments(self):
        rng = np.random.default_rng(self.seed)
        arrays = []
        for x, dtype, limit in self.params:
            shape = [self.length(extent) for extent in x.shape]
            values = rng.integers(0, limit, shape) if limit else rng.uniform(-2, 2, shape)
            arrays.append(np.array(values).astype(dtype))
        return arrays


def reannotate(p, x):
    p.annotate(x)


def unary(p, x):
    positive = f"R.add(R.abs({x}), {p.const(0.5)})"
    forms = [f"R.{name}({x})" for name in SMOOTH.split()]
    forms += [f"R.{name}({positive})" for name in ["log", "sqrt", "rsqrt"]]
    forms += [f"R.{name}(R.tanh({x}))" for name in ["exp", "tan", "square"]]
    forms += [f"R.power({positive}, {p.const(0.7)})", f"R.clip({x}, -0.5, 1.0)"]
    forms += [f'R.astype(R.astype({x}, "float64"), "{p.dtype}")']
    forms += [f"R.zeros_like({x})", f"R.ones_like({x})", f"R.full_like({x}, {p.const(3)})"]
    forms += [f"R.{name}({x}, {p.const(1.5)})" for name in ["add", "multiply", "divide"]]
    forms += [f"R.{name}({p.const(1.5)}, {positive})" for name in ["subtract", "divide"]]
    p.emit(p.rng.choice(forms), x.shape, False)


def partner(p, x):
    shape = x.shape[p.rng.randint(0, len(x.shape)) * (p.rng.random() < 0.5) :]
    return p.like([1 if p.rng.random() < 0.15 else extent for extent in shape])


def binary(p, x):
    a, b = p.rng.sample([x, partner(p, x)], 2)
    name = p.rng.choice("add add subtract multiply divide maximum minimum".split())
    b = f"R.add(R.abs({b}), {p.const(1)})" if name == "divide" else b
    p.emit(f"R.{name}({a}, {b})", x.shape, False)


def discrete(p, x):
    y = partner(p, x)
    if not (x.exact and y.exact):
        return
    rng, i, j = p.rng, f'R.astype({x}, "int32")', f'R.astype(R.abs({y}), "int32")'
    tests = "equal not_equal less less_equal greater greater_equal".split()
    test, other = (f"R.{rng.choice(tests)}({x}, {y})" for _ in range(2))
    check = rng.choice(["isfinite", "isinf", "isnan"])
    forms = [f"R.{name}({x})" for name in ["ceil", "floor", "round", "sign"]]
    forms += [f"R.where({test}, {x}, {y})"] * 4
    forms += [f"R.logical_{name}({test}, {other})" for name in ["and", "or", "xor"]]
    forms += [f"R.logical_not(R.{check}({x}))", f"R.bitwise_not({i})"]
    bits = "bitwise_and bitwise_or bitwise_xor left_shift right_shift floor_divide floor_mod mod"
    small = f"R.add(R.minimum({j}, {p.const(3, 'int32')}), {p.const(1, 'int32')})"
    forms += [f"R.{name}({i}, {small})" for name in bits.split()]
    p.emit(f'R.astype({rng.choice(forms)}, "{p.dtype}")', x.shape, True)


def matmul(p, x):
    if not x.shape:
        return
    *outer, inner = x.shape
    batch, new = outer[:-1], p.rng.choice(p.extents)
    shared = batch[p.rng.randint(0, len(batch)) :]
    form = p.rng.randrange(6)
    if form == 0:
        p.emit(f"R.matmul({x}, {p.like([inner])})", outer, False)
    elif form == 1 and outer:
        left = p.like([*shared, new, outer[-1]])
        p.emit(f"R.matmul({left}, {x})", [*batch, new, inner], False)
    elif form == 2 and len(outer) == 1:
        p.emit(f"R.matmul({x}, R.permute_dims({x}))", outer * 2, False)
    else:
        p.emit(f"R.matmul({x}, {p.like([*shared, inner, new])})", [*outer, new], False)


def reduce(p, x):
    name = p.rng.choice("sum sum mean mean prod max min variance std argmax argmin".split())
    axes = sorted({p.axis(x, filled=name not in ["sum", "prod"]) for _ in range(2)} - {None})
    if not axes or name.startswith("arg") and not x.exact:
        return
    axes, keep = axes[:1] if name.startswith("arg") else axes, p.rng.random() < 0.4
    text = [p.signed(x, axis) for axis in axes]
    text = text[0] if name.startswith("arg") else text
    if p.rng.random() < 0.15 and p.size(x.shape):
        axes, text = range(len(x.shape)), None
    shape = [1 if at in axes else it for at, it in enumerate(x.shape) if keep or at not in axes]
    whole = x.exact and name in ["sum", "mean", "max", "min"] and p.rng.random() < 0.3
    operand = f'R.astype({x}, "int32")' if whole else f"R.cos({x})" if name == "prod" else x
    text = f"R.{name}({operand}, axis={text}, keepdims={keep})"
    text = f'R.astype({text}, "{p.dtype}")' if whole or name.startswith("arg") else text
    p.emit(text, shape, whole or x.exact and name in ["max", "min", "argmax", "argmin"])


def along_axis(p, x):
    if (axis := p.axis(x)) is None:
        return
    at, last = p.signed(x, axis), x.shape[-1:]
    name = p.rng.choice("softmax log_softmax cumsum flip layer_norm rms_norm tril triu".split())
    if name.endswith("norm"):
        weights = ", ".join(p.like(last).name for _ in range(1 + (name == "layer_norm")))
        p.emit(f"R.nn.{name}({x}, {weights}, axes=[-1], epsilon=0.1)", x.shape, False)
    elif name.startswith("tri"):
        if len(x.shape) > 1:
            p.emit(f"R.{name}({x}, {p.rng.randint(-1, 1)})", x.shape, x.exact)
    else:
        prefix = "nn." * name.endswith("softmax")
        p.emit(f"R.{prefix}{name}({x}, axis={at})", x.shape, x.exact and name == "flip")


def times(a, b):
    return a * b if isinstance(a, int) and isinstance(b, int) else f"({a}) * ({b})"


def reshape(p, x):
    shape, form = list(x.shape), p.rng.randrange(7)
    at = p.rng.randint(0, len(shape))
    if form == 0:
        p.emit(f"R.expand_dims({x}, [{at}])", [*shape[:at], 1, *shape[at:]], x.exact)
    elif form == 1 and 1 in shape:
        shape.pop(at := shape.index(1))
        p.emit(f"R.squeeze({x}, [{at}])", shape, x.exact)
    elif form == 2 and all(isinstance(extent, int) for extent in shape):
        p.emit(f"R.flatten({x})", [p.size(shape)], x.exact)
    elif 0 not in shape:
        if form % 2 and at + 1 < len(shape):
            shape[at : at + 2] = [times(*shape[at : at + 2])]
        if form > 3 and (at := p.axis(Tensor("", shape), static=True)) is not None:
            part = p.rng.choice([it for it in range(1, shape[at] + 1) if shape[at] % it == 0])
            shape[at : at + 1] = [part, shape[at] // part]
        p.emit(f"R.reshape({x}, R.shape({written(shape)}))", shape, x.exact)


def permute(p, x):
    order = p.rng.sample(range(len(x.shape)), len(x.shape))
    p.emit(f"R.permute_dims({x}, {order})", [x.shape[axis] for axis in order], x.exact)


def cut(p, x):
    if (axis := p.axis(x, static=True, filled=True)) is None:
        return
    rng, extent, at = p.rng, x.shape[axis], p.signed(x, axis)
    start, form = rng.randrange(extent), rng.randrange(3)

    def shape(*new):
        return [*x.shape[:axis], *new, *x.shape[axis + 1 :]]

    if form == 0 and start:
        parts = p.emit(f"R.split({x}, [{start}], axis={at})", [], True, keep=False)
        p.emit(f"{parts}[0]", shape(start), x.exact)
        p.emit(f"{parts}[1]", shape(extent - start), x.exact)
    elif form == 1:
        stop, step = rng.randint(start, extent), rng.randint(1, 2)
        text = f"R.strided_slice({x}, [{axis}], [{start}], [{stop}], [{step}])"
        p.emit(text, shape(len(range(start, stop, step))), x.exact)
    else:
        indices = p.param(p.shape()[:2], "int64", extent, may_annotate=True)
        p.emit(f"R.take({x}, {indices}, axis={at})", shape(*indices.shape), x.exact)


def grow(p, x):
    shape, form, axis = list(x.shape), p.rng.randrange(5), p.axis(x, static=True)
    if form == 0 or axis is None:
        y, at = p.like(shape), p.rng.randint(0, len(shape))
        shape.insert(at, 2)
        p.emit(f"R.stack(({x}, {y}), axis={at})", shape, x.exact and y.exact)
    elif form == 1:
        shape = [2] + [3 if extent == 1 else extent for extent in shape]
        p.emit(f"R.broadcast_to({x}, R.shape({written(shape)}))", shape, x.exact)
    elif form == 2:
        y = p.like(shape)
        shape[axis] *= 2
        p.emit(f"R.concat(({x}, {y}), axis={p.signed(x, axis)})", shape, x.exact and y.exact)
    else:
        shape[axis] *= 3
        repeats = [3 if at == axis else 1 for at in range(len(shape))]
        text = f"R.tile({x}, {repeats})" if form == 3 else f"R.repeat({x}, 3, axis={axis})"
        p.emit(text, shape, x.exact)


def create(p, x):
    shape = f"R.shape({written(x.shape)})"
    forms = [f'R.{name}({shape}, "{p.dtype}")' for name in ["zeros", "ones"]]
    forms += [f'R.full({shape}, {p.const(2)}, "{p.dtype}")']
    forms += [f'R.arange(0, {extent}, 1, "{p.dtype}")' for extent in x.shape[-1:]] * 2
    p.emit(f"R.add({x}, {p.rng.choice(forms)})", x.shape, x.exact)


def attention(p, x):
    if len(x.shape) != 3 or not p.size(x.shape):
        return
    x = p.emit(f"R.expand_dims({x}, [0])", [1, *x.shape], x.exact)
    mask = p.rng.choice([None, "TopLeft"])
    key, value = p.like(x.shape), p.like(x.shape)
    p.emit(f"R.nn.attention({x}, {key}, {value}, causal_mask={mask!r})", x.shape, False)


def explicit_allreduce(p, x):
    """A contraction that is surely sharded, completed by the program itself."""
    mesh = p.rng.randrange(len(p.meshes))
    axes, inner = len(p.meshes[mesh][0]), p.rng.choice([6, 7, 12])
    rows, columns = p.rng.choice(p.extents), p.rng.choice(p.extents)
    a = p.annotate(p.param([rows, inner], p.dtype), mesh, ["S[1]"] * axes, keep=False)
    b = p.annotate(p.param([inner, columns], p.dtype), mesh, ["S[0]"] * axes, keep=False)
    y = p.emit(f"R.matmul({a}, {b})", [rows, columns], False, keep=False)
    steps = [f"R.negative({y})", f"R.nn.relu({y})", f"R.add({y}, {p.const(1)})", f"R.add({y}, {y})"]
    if p.rng.random() < 0.5:
        y = p.emit(p.rng.choice(steps), y.shape, False, keep=False)
    p.emit(f'R.ccl.allreduce({y}, "sum")', y.shape, False, plain=y.name)


def branch(p, x):
    if p.in_dataflow:
        return
    flag, y, name = p.param([], "bool", 2), p.like(x.shape), f"v{len(p.lines)}"
    text = f"if {flag}:\n    {name} = R.add({x}, {y})\nelse:\n    {name} = R.tanh({y})"
    p.lines.append((text, text))
    p.pool.append(Tensor(name, x.shape, False))


def call(p, x):
    if len(x.shape) == 2:
        p.emit(f"Module.helper({x})", x.shape, False)


STEPS = [reannotate, reannotate, reannotate, unary, unary, binary, binary, discrete, matmul, matmul]
STEPS += [reduce, reduce, along_axis, along_axis, reshape, reshape, permute, cut, grow, create]
STEPS += [attention, explicit_allreduce, branch, call]
