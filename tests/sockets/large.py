"""Copies, collectives and one-sided calls between nodes, in sizes that take several rounds."""

import meshell as ms
import numpy as np
import tvm
from tvm.runtime import disco as di

sess = di.SocketSession(2, 2, launcher="local")
length = 4 * 150_001
parts = [np.arange(length) * (rank + 1) for rank in range(4)]
x = sess.scatter(np.stack(parts))


def check(dref, due, workers=(0, 3)):
    for worker in workers:
        assert np.array_equal(dref.worker(worker).numpy().ravel(), due(worker)), worker


def on_workers(function, *args):
    tvm.register_global_func("demo.function", function, override=True)
    return sess.get_global_func("demo.function")(*args)


check(x, lambda rank: parts[rank])
check(sess.allreduce(x), lambda rank: parts[0] * 10)
check(sess.allgather(x), lambda rank: np.concatenate(parts), [2])
check(sess.broadcast(parts[1]), lambda rank: parts[1])
check(on_workers(lambda host: host + ms.rank(), parts[2]), lambda rank: parts[2] + rank)
check(on_workers(lambda: parts[3]), lambda rank: parts[3])

x.debug_copy_from(3, -parts[3])
check(x, lambda rank: -parts[3], [3])

flags, inbox = sess.symmetric((1,), "uint64"), sess.symmetric((length,), "int64")


def pass_on(x, inbox, flags):
    across = (ms.rank() + 2) % 4
    ms.put(inbox, x, pe=across)
    ms.signal(flags, 1, pe=across)
    ms.wait(flags, 1)
    return inbox.numpy().copy()


check(on_workers(pass_on, x, inbox, flags), lambda rank: parts[rank ^ 2], [0, 2, 3])

whole = parts[0].reshape(-1, 4)
columns = sess.distribute(whole, (2, 2), "S[0], R").redistribute("R, S[1]")
assert np.array_equal(columns.numpy(), whole)

text = "long " * 100_000
assert on_workers(lambda text: text.upper(), text).worker(3) == text.upper()
print("done")
