sess = di.ProcessSession(2)
rank = sess.get_global_func("runtime.disco.worker_rank")


def call_and_wait():
    assert rank().worker(1) == 1


def pipelined():
    for _ in range(5000):
        last = rank()
    assert last.worker(1) == 1


emit("call_roundtrip_us", 1e6 * median_seconds(call_and_wait))
emit("calls_per_s", 5000 / median_seconds(pipelined))

host = np.ones(16 * MIB, "float32")
remote = sess.broadcast(2 * host)


def copy_in():
    sess.copy_to_worker_0(host, remote)
    sess.sync_worker_0()


emit("copy_to_worker_0_64MiB", 64 * MIB / median_seconds(copy_in) / 1e9)
emit("read_worker_1_64MiB", 64 * MIB / median_seconds(lambda: remote.worker(1)) / 1e9)
assert remote.worker(0).max() == 1 and remote.worker(1).min() == 2
