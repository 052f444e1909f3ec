from tvm import relax
from tvm.script import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Heads:
    @R.function
    def fixed(x: R.Tensor((1, 256, 4096), "float16")):
        heads = R.reshape(x, (1, 256, 32, 128))
        return R.reshape(heads, (1, 256, 4096))

    @R.function
    def rotate(x: R.Tensor((1, "n", 4096), "float16"), past: R.Tensor(("m", 32, 128), "float16")):
        n = T.int64()
        with R.dataflow():
            heads = R.reshape(x, (1, n, 32, 128))
            halves = R.split(heads, 2, axis=-1)
            turned = R.concat(halves, axis=3)
            rows = R.squeeze(turned, [0])
            cache = R.concat((past, rows))
            first = R.strided_slice(R.expand_dims(cache, 0), [3], [0], [64])
            R.output(first)
        return first

    @R.function
    def regroup(x: R.Tensor((2, 3, 4), "int8"), y: R.Tensor(("b", "n", 6), "bool")):
        b, n = T.int64(), T.int64()
        return R.reshape(x, (3, 1, 8)), R.repeat(x, 2), R.reshape(y, (3, n * 2, b)), R.flatten(y)


print(relax.transform.LegalizeOps()(Heads).script())
