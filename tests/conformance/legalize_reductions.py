from tvm import relax
from tvm.script import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Before:
    @R.function
    def main(x: R.Tensor((2, "n", 4), "float32"), empty: R.Tensor((0, 3), "int64")):
        spread = R.std(x, axis=[2, 1])
        least = R.min(x, axis=-1, keepdims=True)
        place = R.argmax(x)
        return spread, least, place, R.prod(empty, axis=0), R.mean(spread), R.cumsum(x, axis=1)


after = relax.transform.LegalizeOps()(Before)
print(after.script())
