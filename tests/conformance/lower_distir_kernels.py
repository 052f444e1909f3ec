from tvm import relax
from tvm.script import ir as I, tirx as T
from tvm.script.parser import relax as R


@I.ir_module(s_tir=True)
class Kernels:
    I.module_global_infos({"mesh": [R.device_mesh((2,), I.Range(0, 2))]})

    @T.prim_func(private=True, s_tir=True)
    def halves(whole: T.Buffer((4, 3), "float32"), low: T.Buffer((2, 3), "float32"), high: T.Buffer((2, 3), "float32")):
        for i, j in T.grid(2, 3):
            with T.sblock("halves"):
                vi, vj = T.axis.remap("SS", [i, j])
                low[vi, vj] = whole[vi, vj]
                high[vi, vj] = whole[vi + 2, vj]

    @T.prim_func(private=True, s_tir=True)
    def row_sums(rows: T.Buffer((2, 3), "float32"), sums: T.Buffer((2,), "float32")):
        for i, k in T.grid(2, 3):
            with T.sblock("sums"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    sums[vi] = T.float32(0)
                sums[vi] = sums[vi] + rows[vi, vk]

    @R.function(pure=False)
    def step(x: R.DTensor((4, 6), "float32", "mesh[0]", "S[1]"), cache: R.Any):
        cls = Kernels
        pair = R.dist.call_tir_local_view(cls.halves, (x,), out_ty=[R.DTensor((2, 6), "float32", "mesh[0]", "S[1]"), R.DTensor((2, 6), "float32", "mesh[0]", "S[1]")])
        high = pair[1]
        term = R.dist.call_tir_local_view(cls.row_sums, (high,), out_ty=R.DTensor((2,), "float32", "mesh[0]", "R"))
        sums = R.ccl.allreduce(term, "sum")
        grown = R.call_packed("vm.builtin.distributed.attention_kv_cache_append", cache, high, ty_args=(R.Any,))
        return (sums, grown)


mod = relax.distributed.transform.LowerDistIR()(Kernels)
print(mod.script())
