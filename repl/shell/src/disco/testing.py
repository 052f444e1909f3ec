"""Running a file of tests without pytest."""

import functools
import typing

from tvm.testing import env

_Test = typing.Callable[..., object]


def _requires(is_present: typing.Callable[[], bool], what: str, test: _Test) -> _Test:
    @functools.wraps(test)
    def guarded(*args: object, **kwargs: object) -> object:
        if is_present():
            return test(*args, **kwargs)
        print(f"skipped {test.__name__}: it needs {what}")
        return None

    return guarded


def requires_llvm(test: _Test) -> _Test:
    return test


def requires_gpu(test: _Test) -> _Test:
    return _requires(env.has_gpu, "a GPU", test)


def requires_cuda(test: _Test) -> _Test:
    return requires_gpu(test)


def requires_multi_gpu(test: _Test) -> _Test:
    return _requires(env.has_multi_gpu, "two GPUs", test)


def requires_nccl(test: _Test) -> _Test:
    return _requires(env.has_nccl, "NCCL", test)


def run_with_gpu_lock(func: _Test, /, *args: object, **kwargs: object) -> object:
    return func(*args, **kwargs)
