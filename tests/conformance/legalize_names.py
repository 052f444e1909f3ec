from tvm import relax
from tvm.script import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Before:
    @R.function
    def add(x: R.Tensor(("n",), "float32"), twice: R.Tensor(("n * 2",), "float32")):
        first = R.add(x, x)
        same = R.add(first, x)
        return same, R.add(twice, twice)

    @R.function
    def branch(
        c: R.Tensor((), "bool"),
        y: R.Tensor(("m",), "float32"),
        unknown: R.Tensor(dtype="float32", ndim=1),
    ):
        if c:
            z = R.add(y, y)
        else:
            z = R.exp(y)
        k = T.int64()
        kept = R.exp(unknown)
        known = R.match_cast(kept, R.Tensor((k,), "float32"))
        return z, R.exp(known)


after = relax.transform.LegalizeOps()(Before)
print(after.script())
