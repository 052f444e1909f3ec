"""Runs a sharded module by either route, and compares what it gives with the expected arrays."""

import numpy as np
import tvm
from tvm import relax
from tvm.runtime import disco as di

SESSIONS = {}


def session(workers):
    if workers not in SESSIONS:
        SESSIONS[workers] = di.ThreadedSession(workers)
    return SESSIONS[workers]


def listed(results):
    return [results] if hasattr(results, "shape") else list(results)


def assert_close(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), (actual, expected)
    scale = np.abs(expected).max() if expected.size else 0
    tolerance = 1e-6 if expected.dtype == np.float64 else 2e-3
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * (1 + scale))


def unsharded(module, arguments):
    results = session(1).compile(module)["main"](*arguments)
    return [result.numpy() for result in listed(results)]


def check_compiled(module, workers, arguments, expected):
    results = listed(session(workers).compile(module)["main"](*arguments))
    for result, whole in zip(results, expected, strict=True):
        assert_close(result.numpy(), whole)
        # Gathering would pass over the shapes of empty shards.
        assert session(workers).from_local(result.local, result.mesh, result.placement).ty == result.ty


def check_classic(module, workers, arguments, expected):
    """TVM's way: the passes one by one, whole arguments on worker 0, and shards as results."""
    passes, sess = relax.distributed.transform, session(workers)
    module = passes.LowerGlobalViewToLocalView()(passes.PropagateSharding()(module))
    types = module["main"].ret_ty
    module = passes.LowerDistIR()(passes.LegalizeRedistribute()(module))
    main = sess.load_vm_module(tvm.compile(module, "llvm"))["main"]
    on_worker0 = [[array] + [np.zeros_like(array)] * (workers - 1) for array in arguments]
    shards = main(*[sess.scatter(np.stack(copies)) for copies in on_worker0])
    held = [shards.debug_get_from_remote(worker) for worker in range(workers)]
    fields = getattr(types, "fields", None)
    for index, (ty, whole) in enumerate(zip(fields or [types], expected, strict=True)):
        layout = sess.distribute(whole, ty.device_mesh, ty.placement)
        for worker in range(workers):
            if (slices := layout.slices(worker)) is not None:
                shard = held[worker][index] if fields else held[worker]
                assert_close(shard.numpy(), np.asarray(whole[slices]))
