import tvm
from tvm import relax
from tvm.script import ir as I, relax as R, tirx as T


@I.ir_module
class Route:
    I.module_global_infos(
        {"vdevice": [I.vdevice("cuda", 3), I.vdevice("llvm", 0), I.vdevice("cuda", 1)]}
    )

    @R.function
    def hop(a: R.Tensor(("n", 4), "float32"), b: R.Tensor((4,), "float32")):
        with R.dataflow():
            here = R.hint_on_device(a, tvm.cpu())
            there = R.hint_on_device(here, tvm.cuda(1))
            ones = R.ones((4,), "float32")
            total = R.add(R.add(there, ones), b)
            back = R.to_vdevice(total, "cuda:0")
            R.output(back)
        return back

    @R.function
    def pair(
        a: R.Tensor((2,), "int8"), b: R.Tensor((2,), "int8")
    ) -> R.Tuple(R.Tensor((2,), "int8", "llvm"), R.Tensor((2,), "int8", "cuda:1")):
        left = R.abs(a)
        right = R.negative(b)
        return (left, right)

    @R.function
    def choose(flag: R.Tensor((), "bool"), a: R.Tensor((2,), "float32")):
        if flag:
            picked = R.exp(a)
        else:
            picked = a
        placed = R.hint_on_device(picked, tvm.cuda(3))
        return placed

    @R.function
    def packed(a: R.Tensor((2,), "float32", "cuda:0"), b: R.Tensor(ndim=1, dtype="float32")):
        m = T.int64()
        sized = R.match_cast(b, R.Tensor((m,), "float32"))
        made = R.call_dps_packed("mix", (a, sized), R.Tensor((4,), "float32"))
        both = (made, a)
        first = both[0]
        return first


text = relax.transform.RealizeVDevice()(Route).script()
print(text[text.index("    @R.function") :])
