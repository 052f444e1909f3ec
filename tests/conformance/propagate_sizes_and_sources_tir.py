import tvm
from tvm import relax
from tvm.script.parser import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Shifted:
    I.module_global_infos({"mesh": [R.device_mesh((2,), I.Range(0, 2))]})

    @T.prim_func(private=True, s_tir=True)
    def offset(src: T.handle, table: T.Buffer((64,), "float32"), past: T.int64, dst: T.handle):
        n = T.int64()
        x = T.match_buffer(src, (n, 8), "float32")
        y = T.match_buffer(dst, (n, 8), "float32")
        for t, h in T.grid(n, 8):
            with T.sblock("y"):
                vt, vh = T.axis.remap("SS", [t, h])
                y[vt, vh] = x[vt, vh] * table[past + vt - n]

    @R.function
    def main(x: R.Tensor(("n", 8), "float32"), table: R.Tensor((64,), "float32"), seen: R.Shape(["m"])):
        n = T.int64()
        m = T.int64()
        cls = Shifted
        with R.dataflow():
            y = R.call_tir(cls.offset, (x, table, m), out_ty=R.Tensor((n, 8), "float32"))
            cut = R.dist.annotate_sharding(y, "mesh[0]", "S[1]")
            out = R.add(cut, R.ones((8,), "float32"))
            R.output(out)
        return out

    @R.function
    def halves(x: R.Tensor((8, 6), "float32")):
        pair = R.nn.softmax(x, axis=0)
        parts = R.split(pair, 2, axis=1)
        left = parts[0]
        cut = R.dist.annotate_sharding(left, "mesh[0]", "S[0]")
        right = parts[1]
        return R.add(cut, right)


mod = relax.distributed.transform.PropagateSharding()(relax.transform.LegalizeOps()(Shifted))
print(mod["main"].script())
print(mod["halves"].script())
