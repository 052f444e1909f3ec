import tvm
from tvm import relax
from tvm.script.parser import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Stages:
    I.module_global_infos({"mesh": [R.device_mesh((2,), I.Range(0, 2)), R.device_mesh((3,), I.Range(2, 5))]})

    @R.function
    def main(x: R.Tensor((4, 6), "float32"), a: R.Tensor((6, 8), "float32"), b: R.Tensor((8, 6), "float32"), c: R.Tensor((6, 9), "float32"), d: R.Tensor((9, 6), "float32")):
        first = R.dist.annotate_sharding(R.nn.relu(R.matmul(x, a)), "mesh[0]", "S[1]")
        handed = R.dist.annotate_sharding(R.matmul(first, b), "mesh[1]", "R")
        second = R.dist.annotate_sharding(R.nn.relu(R.matmul(handed, c)), "mesh[1]", "S[1]")
        return R.matmul(second, d)


mod = relax.distributed.transform.PropagateSharding()(relax.transform.LegalizeOps()(Stages))
print(mod["main"].script())
