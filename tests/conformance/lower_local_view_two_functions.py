import tvm
from tvm import relax
from tvm.script import ir as I, tirx as T
from tvm.script.parser import relax as R


@I.ir_module(s_tir=True)
class Rows:
    I.module_global_infos({"mesh": [R.device_mesh((2,), I.Range(0, 2))]})

    @T.prim_func(s_tir=True)
    def peak(a: T.handle, floor: T.int64, b: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n, T.int64(8)), "float32")
        B = T.match_buffer(b, (n,), "float32")
        for i, k in T.grid(n, T.int64(8)):
            with T.sblock("peak"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    B[vi] = T.Cast("float32", floor)
                B[vi] = T.max(B[vi], A[vi, vk])

    @T.prim_func(private=True, s_tir=True)
    def both(A: T.Buffer((4, 8), "float32"), B: T.Buffer((4, 8), "float32"), C: T.Buffer((8, 4), "float32")):
        for i, j in T.grid(4, 8):
            with T.sblock("both"):
                vi, vj = T.axis.remap("SS", [i, j])
                B[vi, vj] = A[vi, vj] * T.float32(2)
                C[vj, vi] = A[vi, vj]

    @R.function
    def second(x: R.DTensor(("n", 8), "float32", "mesh[0]", "S[1]")):
        n = T.int64()
        cls = Rows
        top = R.dist.call_tir(cls.peak, (x, R.prim_value(3)), out_ty=R.DTensor((n,), "float32", "mesh[0]", "R"))
        return top

    @R.function
    def first(x: R.DTensor((4, 8), "float32", "mesh[0]", "S[1]"), y: R.DTensor((4, 8), "float32", "mesh[0]", "R")):
        cls = Rows
        pair = R.dist.call_tir(cls.both, (x,), out_ty=[R.DTensor((4, 8), "float32", "mesh[0]", "S[1]"), R.DTensor((8, 4), "float32", "mesh[0]", "S[0]")])
        doubled = pair[0]
        top = R.dist.call_tir(cls.peak, (doubled, R.prim_value(0)), out_ty=R.DTensor((4,), "float32", "mesh[0]", "R"))
        with R.dataflow():
            same = R.dist.call_tir(cls.peak, (y, R.prim_value(1)), out_ty=R.DTensor((4,), "float32", "mesh[0]", "R"))
            inner = R.dist.call_tir(cls.peak, (x, R.prim_value(2)), out_ty=R.DTensor((4,), "float32", "mesh[0]", "R"))
            R.output(same, inner)
        return top, same, inner


print(relax.distributed.transform.LowerGlobalViewToLocalView()(Rows).script())
