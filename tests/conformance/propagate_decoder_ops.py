import tvm
from tvm import relax
from tvm.script.parser import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Decoder:
    I.module_global_infos({"mesh": [R.device_mesh((2,), I.Range(0, 2))]})

    @T.prim_func(private=True, s_tir=True)
    def rms(src: T.handle, gain: T.Buffer((32,), "float32"), dst: T.handle):
        x = T.match_buffer(src, (1, 6, 32), "float32")
        y = T.match_buffer(dst, (1, 6, 32), "float32")
        energy = T.sblock_alloc_buffer((1, 6), "float32")
        for b, t, c in T.grid(1, 6, 32):
            with T.sblock("energy"):
                vb, vt, vc = T.axis.remap("SSR", [b, t, c])
                with T.init():
                    energy[vb, vt] = T.float32(0)
                energy[vb, vt] = energy[vb, vt] + x[vb, vt, vc] * x[vb, vt, vc]
        for b, t, c in T.grid(1, 6, 32):
            with T.sblock("scaled"):
                vb, vt, vc = T.axis.remap("SSS", [b, t, c])
                y[vb, vt, vc] = gain[vc] * x[vb, vt, vc] * T.rsqrt(energy[vb, vt] / T.float32(32))

    @T.prim_func(private=True, s_tir=True)
    def rope(src: T.handle, cos: T.Buffer((64, 8), "float32"), sin: T.Buffer((64, 8), "float32"), dst: T.handle):
        x = T.match_buffer(src, (1, 6, 4, 8), "float32")
        y = T.match_buffer(dst, (1, 6, 4, 8), "float32")
        for b, t, h, d in T.grid(1, 6, 4, 8):
            with T.sblock("turned"):
                vb, vt, vh, vd = T.axis.remap("SSSS", [b, t, h, d])
                y[vb, vt, vh, vd] = cos[vt, vd] * x[vb, vt, vh, vd] + sin[vt, vd] * T.if_then_else(vd < 4, x[vb, vt, vh, vd + 4] * T.float32(-1), x[vb, vt, vh, vd - 4])

    @R.function(pure=False)
    def layer(
        x: R.Tensor((1, 6, 32), "float32"),
        mask: R.Tensor((1, 1, 6, 10), "float32"),
        cache: R.Tuple(R.Any, R.Any),
        attention: R.Tuple(R.Tensor((32, 32), "float32"), R.Tensor((32, 32), "float32"), R.Tensor((32, 32), "float32"), R.Tensor((32, 32), "float32")),
        w_gate: R.Tensor((48, 32), "float32"),
        w_up: R.Tensor((48, 32), "float32"),
        w_down: R.Tensor((32, 48), "float32"),
        gain: R.Tensor((32,), "float32"),
        cos: R.Tensor((64, 8), "float32"),
        sin: R.Tensor((64, 8), "float32"),
    ):
        cls = Decoder
        normed = R.call_tir(cls.rms, (x, gain), out_ty=R.Tensor((1, 6, 32), "float32"))
        wq = R.dist.annotate_sharding(attention[0], "mesh[0]", "S[0]")
        wv = R.dist.annotate_sharding(attention[2], "mesh[0]", "S[0]")
        wk = R.dist.annotate_sharding(attention[1], "mesh[0]", "S[0]")
        q = R.reshape(R.matmul(normed, R.permute_dims(wq)), (1, 6, 4, 8))
        k = R.reshape(R.matmul(normed, R.permute_dims(wk)), (1, 6, 4, 8))
        v = R.reshape(R.matmul(normed, R.permute_dims(wv)), (6, 4, 8))
        q_at = R.call_tir(cls.rope, (q, cos, sin), out_ty=R.Tensor((1, 6, 4, 8), "float32"))
        k_at = R.call_tir(cls.rope, (k, cos, sin), out_ty=R.Tensor((1, 6, 4, 8), "float32"))
        k_cache = R.call_packed("vm.builtin.attention_kv_cache_append", cache[0], R.reshape(k_at, (6, 4, 8)), ty_args=(R.Any,))
        v_cache = R.call_packed("vm.builtin.attention_kv_cache_append", cache[1], v, ty_args=(R.Any,))
        keys = R.call_packed("vm.builtin.attention_kv_cache_view", k_cache, R.shape([10, 4, 8]), ty_args=(R.Tensor((10, 4, 8), "float32"),))
        values = R.call_packed("vm.builtin.attention_kv_cache_view", v_cache, R.shape([10, 4, 8]), ty_args=(R.Tensor((10, 4, 8), "float32"),))
        keys_t = R.permute_dims(R.reshape(keys, (1, 10, 4, 8)), [0, 2, 3, 1])
        scores = R.matmul(R.permute_dims(q_at, [0, 2, 1, 3]), keys_t)
        weights = R.nn.softmax(R.add(R.multiply(scores, R.const(0.25, "float32")), mask))
        heads = R.matmul(weights, R.permute_dims(R.reshape(values, (1, 10, 4, 8)), [0, 2, 1, 3]))
        merged = R.reshape(R.permute_dims(heads, [0, 2, 1, 3]), (1, 6, 32))
        mixed = R.add(x, R.matmul(merged, R.permute_dims(attention[3])))
        again = R.call_tir(cls.rms, (mixed, gain), out_ty=R.Tensor((1, 6, 32), "float32"))
        gate = R.dist.annotate_sharding(R.matmul(again, R.permute_dims(w_gate)), "mesh[0]", "S[2]")
        hidden = R.multiply(R.multiply(gate, R.sigmoid(gate)), R.matmul(again, R.permute_dims(w_up)))
        out = R.add(mixed, R.matmul(hidden, R.permute_dims(w_down)))
        return out, (k_cache, v_cache)


mod = relax.distributed.transform.PropagateSharding()(Decoder)
print(mod["layer"].script())
