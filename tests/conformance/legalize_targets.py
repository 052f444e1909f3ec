from tvm import relax
from tvm.script import ir as I, relax as R

TARGET = {"keys": ["cpu"], "kind": "c", "tag": ""}


@I.ir_module(s_tir=True)
class Before:
    I.module_global_infos({"vdevice": [I.vdevice(TARGET)]})

    @R.function
    def main(placed: R.Tensor((2,), "float32", "c"), free: R.Tensor((2,), "float32")):
        twice = R.exp(R.exp(placed))
        return R.add(twice, placed), R.exp(free)


after = relax.transform.LegalizeOps()(Before)
print(after.script())
