for ranks in (2, 4):
    with di.ProcessSession(ranks) as sess:
        report = ms.bench(sess, "allreduce", [4, 4096], seconds=1)
        assert report.ok
        for label, row in zip(["4B", "4KiB"], report.rows):
            emit(f"allreduce_{label}_{ranks}r_us", row["time_us"])

        for name, mebibytes in [("allreduce", 1), ("allgather", 1), ("allreduce", 64)]:
            collective = getattr(sess, name)
            src = sess.broadcast(np.ones(mebibytes * MIB // 4, "float32"))
            dst = collective(src)

            def once():
                collective(src, dst)
                sess.sync()

            emit(f"{name}_{mebibytes}MiB_{ranks}r_us", 1e6 * median_seconds(once))
            assert dst.worker(ranks - 1).sum(dtype="float64") == ranks * mebibytes * MIB // 4
