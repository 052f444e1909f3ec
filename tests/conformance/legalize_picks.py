from tvm import relax
from tvm.script import ir as I, relax as R, tirx as T


@I.ir_module(s_tir=True)
class Picks:
    @R.function
    def lookup(table: R.Tensor((8, "n"), "float32"), ids: R.Tensor((2,), "int32")):
        fast = R.take(table, ids, axis=0)
        clipped = R.take(table, ids, axis=1, mode="clip")
        wrapped = R.take(table, ids, axis=0, mode="wrap")
        checked = R.take(table, ids, axis=0, mode="nan")
        return fast, clipped, wrapped, checked

    @R.function
    def masks(row: R.Tensor((1, "n"), "float16")):
        n = T.int64()
        future = R.triu(R.full((n, n), R.const(-65504, "float16")), 1)
        past = R.tril(R.broadcast_to(row, (n, n)), -2)
        return R.stack((future, past)), R.tile(R.flip(row, 1), (2, 1, 3)), R.arange(1, n, 2)

    @R.function
    def shards(weight: R.Tensor((8, 10), "float32"), rank: R.Prim("int64")):
        mine = R.strided_slice(weight, [0], [rank * 2], [(rank + 1) * 2], assume_inbound=True)
        backwards = R.strided_slice(weight, [0, 1], [-3, 9], [100, 0], [1, -2])
        kept = R.dist.redistribute_replica_to_shard(weight, 2, 1)
        dealt = R.ccl.scatter_from_worker0(weight, 2, axis=1)
        return mine, backwards, kept, dealt


print(relax.transform.LegalizeOps()(Picks).script())
