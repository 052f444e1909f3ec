import tvm
from tvm import relax
from tvm.script import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Attic:
    @T.prim_func(private=True, s_tir=True)
    def dropped(x: T.Buffer((2,), "float32"), y: T.Buffer((2,), "float32")):
        y[0] = x[0]

    @T.prim_func(private=True, s_tir=True)
    def called(x: T.Buffer((2,), "float32"), y: T.Buffer((2,), "float32")):
        y[1] = x[1]

    @T.prim_func(s_tir=True)
    def public(x: T.Buffer((2,), "float32")):
        x[0] = T.float32(0)

    @R.function(private=True)
    def helper(x: R.Tensor((2,), "float32")) -> R.Tensor((2,), "float32"):
        y = R.call_tir(Attic.called, (x,), R.Tensor((2,), "float32"))
        return y

    @R.function(private=True)
    def spare(x: R.Tensor((2,), "float32")) -> R.Tensor((2,), "float32"):
        unused = R.exp(x)
        return x

    @R.function(pure=False)
    def main(x: R.Tensor((2,), "float32"), flag: R.Tensor((), "bool")):
        n = T.int64()
        with R.dataflow():
            a = R.exp(x)
            b = R.call_tir(Attic.dropped, (a,), R.Tensor((2,), "float32"))
            c = Attic.helper(x)
            R.output(b, c)
        between = R.sin(c)
        with R.dataflow():
            d = R.cos(c)
            e = R.abs(d)
            R.output(d, e)
        logged = R.call_packed("log", e, ty_args=R.Any)
        quiet = R.call_pure_packed("peek", e, ty_args=R.Any)
        source = R.negative(x)
        checked = R.match_cast(source, R.Tensor((n,), "float32"))
        with R.dataflow():
            f = R.tanh(c)
            R.output(f)
        if flag:
            idle = R.exp(f)
            g = R.add(c, c)
        else:
            g = c
        if flag:
            h = R.exp(c)
        else:
            h = c
        if flag:
            noisy = R.call_packed("log", c, ty_args=R.Any)
        else:
            noisy = R.call_pure_packed("peek", c, ty_args=R.Any)
        return g


print(relax.transform.DeadCodeElimination()(Attic).script())
with tvm.transform.PassContext(opt_level=3):
    kept = tvm.transform.Sequential([relax.transform.DeadCodeElimination(["spare"])])(Attic)
print(kept["spare"].script())
