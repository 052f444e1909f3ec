# dtensor.py puts PATH, a file with one large matrix, in front of this.
def peak_mib(process):
    with open(f"/proc/{process}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


for placement, dtype in [("S[0]", None), ("S[1]", None), ("S[1]", "bfloat16")]:
    with di.ProcessSession(4) as sess:
        sess.sync()
        processes = ["self", *sess.pids]
        before = [peak_mib(process) for process in processes]
        w = sess.load(PATH, placement=placement, dtype=dtype)
        sess.sync()
        prompt, *workers = (peak_mib(process) - old for process, old in zip(processes, before))
        figures = (f"{mib:.1f}" for mib in (w.nbytes / 4 / MIB, max(workers), prompt))
        print(f"{placement} as {w.dtype}", *figures, sep="\t")
