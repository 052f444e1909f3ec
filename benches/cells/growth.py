for workers in (2, 4, 8, 16, 32, 64):
    seconds = median_seconds(lambda: di.ProcessSession(workers).shutdown(), 0.2)
    emit(f"start_and_stop_{workers}_workers_us_each", 1e6 * seconds / workers)
    with di.ProcessSession(workers) as sess:
        report = ms.bench(sess, ["call", "allreduce"], [4096, MIB], seconds=0.5)
        assert report.ok
        for row in report.rows:
            name = f"{row['test']}_{row['bytes']}_bytes_{workers}_workers_us_each"
            emit(name, row["round_trip_us"] / workers)

with di.ProcessSession(2) as sess:
    sizes = [1 << 10, 1 << 15, 1 << 20, 1 << 25, 1 << 30]
    report = ms.bench(sess, ["copy_to", "copy_from", "allreduce"], sizes, seconds=0.3)
    assert report.ok
    for row in report.rows:
        emit(f"{row['test']}_{row['bytes']}_bytes_gbps", row["algbw_gbps"])

for count in (1_000, 10_000, 100_000):
    with di.ProcessSession(2) as sess:
        start = time.perf_counter()
        live = [sess.empty((4,), "float32") for _ in range(count)]
        sess.sync()
        emit(f"make_{count}_drefs_us_each", 1e6 * (time.perf_counter() - start) / count)
        rank = sess.get_global_func("runtime.disco.worker_rank")
        emit(f"call_beside_{count}_drefs_us", 1e6 * median_seconds(lambda: rank().worker(1), 0.3))
        start = time.perf_counter()
        del live
        sess.sync()
        emit(f"free_{count}_drefs_us_each", 1e6 * (time.perf_counter() - start) / count)
