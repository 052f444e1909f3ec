from tvm import relax
from tvm.script import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Before:
    @R.function
    def main(x: R.Tensor(("seq", 8), "float16"), w: R.Tensor((8,), "float16")):
        with R.dataflow():
            a = R.nn.rms_norm(x, w, epsilon=1e-6)
            b = R.nn.layer_norm(R.nn.silu(a), w, w, axes=-1)
            c = R.nn.log_softmax(R.nn.gelu_tanh(b), axis=0)
            R.output(c)
        return c


after = relax.transform.LegalizeOps()(Before)
print(after.script())
