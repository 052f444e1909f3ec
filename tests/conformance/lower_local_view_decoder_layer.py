import tvm
from tvm import relax
from tvm.script import ir as I, tirx as T
from tvm.script.parser import relax as R


@I.ir_module(s_tir=True)
class Decoder:
    I.module_global_infos({"mesh": [R.device_mesh((2,), I.Range(0, 2)), R.device_mesh((1,), I.Range(2, 3))]})

    @T.prim_func(s_tir=True)
    def rope(heads: T.Buffer((1, 5, 4, 6), "float32"), cos: T.Buffer((16, 6), "float32"), sin: T.Buffer((16, 6), "float32"), turned: T.Buffer((1, 5, 4, 6), "float32")):
        for b, s, h, d in T.grid(1, 5, 4, 6):
            with T.sblock("turn"):
                vb, vs, vh, vd = T.axis.remap("SSSS", [b, s, h, d])
                turned[vb, vs, vh, vd] = cos[vs + 2, vd] * heads[vb, vs, vh, vd] + sin[vs + 2, vd] * T.if_then_else(vd < 3, heads[vb, vs, vh, vd + 3] * T.float32(-1), heads[vb, vs, vh, vd - 3])

    @R.function(pure=False)
    def layer(
        x: R.Tensor((1, 5, 24), "float32"),
        gain: R.Tensor((24,), "float32"),
        wq: R.Tensor((24, 24), "float32"),
        wk: R.Tensor((24, 24), "float32"),
        wv: R.Tensor((24, 24), "float32"),
        wo: R.Tensor((24, 24), "float32"),
        gate: R.Tensor((40, 24), "float32"),
        up: R.Tensor((40, 24), "float32"),
        down: R.Tensor((24, 40), "float32"),
        cos: R.Tensor((16, 6), "float32"),
        sin: R.Tensor((16, 6), "float32"),
        mask: R.Tensor((1, 1, 5, 5), "float32"),
        cache: R.Any,
    ):
        cls = Decoder
        normed = R.nn.rms_norm(x, gain, axes=[-1])
        q = R.dist.annotate_sharding(R.linear(normed, wq), device_mesh="mesh[0]", placement="S[2]")
        q_turned = R.call_tir(cls.rope, (R.reshape(q, (1, 5, 4, 6)), cos, sin), out_ty=R.Tensor((1, 5, 4, 6), "float32"))
        k = R.dist.annotate_sharding(R.linear(normed, wk), device_mesh="mesh[0]", placement="S[2]")
        k_turned = R.call_tir(cls.rope, (R.reshape(k, (1, 5, 4, 6)), cos, sin), out_ty=R.Tensor((1, 5, 4, 6), "float32"))
        v = R.dist.annotate_sharding(R.linear(normed, wv), device_mesh="mesh[0]", placement="S[2]")
        v_new = R.reshape(v, (5, 4, 6))
        filled = R.call_packed("vm.builtin.attention_kv_cache_append", cache, v_new, ty_args=R.Any)
        v_all = R.call_packed("vm.builtin.attention_kv_cache_view", filled, R.shape([5, 4, 6]), ty_args=R.Tensor((5, 4, 6), "float32"))
        v_heads = R.permute_dims(R.reshape(v_all, (1, 5, 4, 6)), [0, 2, 1, 3])
        scores = R.matmul(R.permute_dims(q_turned, [0, 2, 1, 3]), R.permute_dims(k_turned, [0, 2, 3, 1]))
        mixed = R.matmul(R.nn.softmax(R.minimum(scores, mask)), v_heads)
        attended = R.add(x, R.linear(R.reshape(R.permute_dims(mixed, [0, 2, 1, 3]), (1, 5, 24)), wo))
        again = R.nn.rms_norm(attended, gain, axes=[-1])
        wide = R.dist.annotate_sharding(R.linear(again, gate), device_mesh="mesh[0]", placement="S[2]")
        out = R.add(attended, R.linear(R.multiply(R.nn.silu(wide), R.linear(again, up)), down))
        return out


passes = relax.distributed.transform
mod = passes.PropagateSharding()(relax.transform.LegalizeOps()(Decoder))
print(relax.transform.DeadCodeElimination()(passes.LowerGlobalViewToLocalView()(mod)).script())
