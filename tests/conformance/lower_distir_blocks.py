from tvm import relax
from tvm.script import ir as I, tirx as T
from tvm.script.parser import relax as R


@I.ir_module(s_tir=True)
class Blocks:
    I.module_global_infos({"mesh": [R.device_mesh((2,), I.Range(0, 2)), R.device_mesh((3,), I.Range(2, 5))]})

    @R.function
    def packed(x: R.DTensor((5, 4), "float32", "mesh[0]", "R"), weights: R.Tuple(R.DTensor((4, 8), "float32", "mesh[0]", "S[1]"), R.Shape([3]), R.DTensor((8, 2), "float32", "mesh[0]", "S[0]"))):
        R.func_attr({"num_input": 1})
        with R.dataflow():
            up = weights[0]
            hid = R.matmul(x, up)
            R.output(hid)
        down = weights[2]
        other = weights[1]
        term = R.matmul(hid, down)
        twice = R.add(term, term)
        turned = R.permute_dims(twice)
        res = R.ccl.allreduce(turned, "sum", in_group=False)
        return (res, other)

    @R.function
    def offset(x: R.DTensor((6, 9), "float32", "mesh[1]", "R"), y: R.DTensor((6, 9), "float32", "mesh[1]", "S[1]")):
        cut = R.dist.redistribute(x, "mesh[1]", "S[1]")
        same = R.dist.redistribute(y, "mesh[1]", "S[1]")
        both = R.multiply(cut, same)
        split = R.reshape(both, (2, 3, 9))
        top = R.max(both, axis=[1])
        middle = R.mean(both, axis=[1])
        return (split, R.ccl.allreduce(top, "max"), R.ccl.allreduce(middle, "avg"))

    @R.function
    def plain(x: R.Tensor((2,), "float32")):
        return R.abs(x)


passes = relax.distributed.transform
mod = passes.LowerDistIR()(passes.LegalizeRedistribute()(Blocks))
print(mod.script())
