from tvm import relax
from tvm.script import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Before:
    @R.function
    def batched(a: R.Tensor((4, 1, "m", 3), "float16"), b: R.Tensor((2, 3, 5), "float16")):
        return R.matmul(a, b, out_dtype="float32")

    @R.function
    def vectors(v: R.Tensor((3,), "float32"), m: R.Tensor((2, 3, 3), "float32")):
        return R.matmul(v, v), R.matmul(v, m), R.matmul(m, v)


after = relax.transform.LegalizeOps()(Before)
print(after.script())
