import tvm
from tvm import relax
from tvm.script.parser import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Late:
    I.module_global_infos({"mesh": [R.device_mesh((4,), I.Range(0, 4)), R.device_mesh((2, 2), I.Range(4, 8))]})

    @R.function
    def after_softmax(x: R.Tensor((8, 12), "float32")):
        with R.dataflow():
            p = R.nn.softmax(x)
            cut = R.dist.annotate_sharding(p, "mesh[0]", "S[1]")
            out = R.exp(cut)
            R.output(out)
        return out

    @R.function
    def after_reshape(x: R.Tensor((8, 12), "float32")):
        flat = R.reshape(x, (96,))
        cut = R.dist.annotate_sharding(flat, "mesh[0]", "S[0]")
        return cut

    @R.function
    def short_axis(x: R.Tensor((2, 12), "float32")):
        cut = R.dist.annotate_sharding(x, "mesh[0]", "S[0]")
        return R.abs(cut)

    @R.function
    def open_entries(x: R.Tensor((8, 12), "float32"), w: R.Tensor((12, 6), "float32")):
        rows = R.dist.annotate_sharding(x, "mesh[1]", "S[0], R")
        inner = R.dist.annotate_sharding(w, "mesh[1]", "R, S[0]")
        return R.matmul(rows, inner)


print(relax.distributed.transform.PropagateSharding()(Late).script())
