# meshell's side of benches/mpi.py: `meshell run THIS RANKS NAME:BYTES:REPEATS...`, timed as in mpi.c.
import sys
import time


@tvm.register_global_func("measure")
def measure(name, count, repeats):
    ranks, collective = ms.world_size(), getattr(ms, name)
    part = count // ranks
    src = np.ones(part if name == "allgather" else part * ranks, "float32")
    dst = np.zeros(part if name == "reduce_scatter" else part * ranks, "float32")
    if name == "broadcast":
        src = dst = src if ms.rank() == 0 else dst
    samples = []
    for _ in range(2 + repeats):
        start = time.perf_counter()
        collective(src, dst)
        samples.append(time.perf_counter() - start)
    assert dst[0] == dst[-1] == (ranks if "reduce" in name else 1)
    return np.sort(ms.allreduce(np.array(samples[2:]), op="max"))[repeats // 2]


with di.SocketSession(int(sys.argv[1]), 1, host="127.0.0.1", launcher="mpirun") as sess:
    sess.init_ccl("mpi")
    for case in sys.argv[2:]:
        name, size, repeats = case.split(":")
        print(float(sess.get_global_func("measure")(name, int(size) // 4, int(repeats)).worker(0)))
