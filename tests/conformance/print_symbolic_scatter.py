from tvm.script import relax as R, tirx as T


@R.function
def deal(x: R.Tensor(("n", 4), "float32")):
    return R.ccl.scatter_from_worker0(x, 2)


print(deal.script())
