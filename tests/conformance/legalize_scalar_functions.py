from tvm import relax
from tvm.script import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Before:
    @R.function
    def floats(x: R.Tensor((5,), "float16"), y: R.Tensor((), "float16")):
        finite = R.isfinite(x)
        chosen = R.where(finite, R.erf(x), R.negative(y))
        return R.clip(R.floor_mod(chosen, R.sign(y)), 0, 6.0), R.nn.leakyrelu(R.round(x))

    @R.function
    def integers(i: R.Tensor((2, 1), "int32"), j: R.Tensor((3,), "int32")):
        moved = R.add(R.const(-3, "int32"), R.abs(i))
        bits = R.bitwise_not(R.left_shift(moved, j))
        above = R.greater_equal(R.floor_divide(bits, j), R.const(2, "int32"))
        return R.logical_not(above), R.astype(R.const(1.1, "float32"), "float16")


after = relax.transform.LegalizeOps()(Before)
print(after.script())
