"""What this machine can run."""

import tvm


def has_llvm() -> bool:
    return True


def has_multi_gpu(count: int = 2) -> bool:
    return bool(tvm.cuda(count - 1).exist)


def has_gpu() -> bool:
    return has_multi_gpu(1)


def has_cuda() -> bool:
    return has_gpu()


def has_nccl() -> bool:
    return bool(tvm.get_global_func("runtime.disco.compiled_ccl")() == "nccl")
