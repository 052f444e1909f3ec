"""The rules that the stand-in enforces. Each runs in its own process: `rules.py NAME`."""

import ctypes
import math
import sys
from ctypes import c_float, c_int, c_size_t, c_void_p

from driver import allocate, call, launch, load, make, must, new_stream, read, use, write

STORE = 'extern "C" __global__ void kernel(float* x, int at) { x[at] = 1; }'


def a_stream_that_does_not_wait_reads_poison():
    x, other, event = allocate(1), new_stream(), make("cuEventCreate", 0)
    write(x, [7], stream)
    must("cuEventRecord", event, stream)
    assert math.isnan(read(x, 1, other)[0])
    must("cuStreamWaitEvent", other, event, 0)
    assert read(x, 1, other) == [7]


def pinned_memory_is_copied_late():
    x, host = allocate(1), make("cuMemHostAlloc", c_size_t(4), 0)
    value = c_float.from_address(host.value)
    value.value = 1
    must("cuMemcpyHtoDAsync_v2", x, host, c_size_t(4), stream)
    value.value = 2
    assert read(x, 1, stream) == [2]


def barriers_shuffles_and_atomics_work():
    kernel = load("""
        #include <cuda_fp16.h>
        extern "C" __global__ void __launch_bounds__(96) kernel(float* out, const float* x) {
            extern __shared__ float reversed[];
            __shared__ float sums[3];
            reversed[95 - threadIdx.x] = x[blockIdx.x * 96 + threadIdx.x];
            __syncthreads();
            float sum = reversed[threadIdx.x];
            for (int by = 16; by; by /= 2) sum += __shfl_down_sync(~0u, sum, by);
            if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
            __syncthreads();
            if (threadIdx.x < 3) atomicAdd(out + threadIdx.x, sums[threadIdx.x]);
            out[3] = __half2float(__float2half(sqrt(2.0f)));
        }""")
    out, x = allocate(4), allocate(192)
    write(out, [0] * 4, stream)
    write(x, range(192), stream)
    assert launch(kernel, stream, out, x, threads=97, shared=384) == "INVALID_VALUE"
    assert launch(kernel, stream, out, x, threads=96, shared=49 << 10) == "INVALID_VALUE"
    assert launch(kernel, stream, out, x, blocks=2, threads=96, shared=384) == "SUCCESS"
    sums = [sum(i for i in range(192) if i % 96 // 32 == warp) for warp in (2, 1, 0)]
    assert read(out, 4, stream) == [*sums, 1.4140625]


def a_compile_error_names_its_line():
    try:
        load("\n__global__ void kernel() { missing(); }")
    except SyntaxError as error:
        assert str(error).startswith('check.cu(2): error: identifier "missing"'), error
    else:
        raise AssertionError("it compiled")


def a_stray_access_leaves_a_sticky_error():
    assert launch(load(STORE), stream, allocate(3), c_int(3)) == "SUCCESS"
    assert call("cuStreamSynchronize", stream) == "ILLEGAL_ADDRESS"
    assert call("cuMemAlloc_v2", ctypes.byref(c_void_p()), c_size_t(4)) == "ILLEGAL_ADDRESS"


def a_kernel_cannot_use_the_hosts_memory():
    host = c_float()
    launch(load(STORE), stream, c_void_p(ctypes.addressof(host)), c_int(0))
    assert call("cuStreamSynchronize", stream) == "ILLEGAL_ADDRESS"


def a_spinning_kernel_does_not_block_a_query():
    launch(load('extern "C" __global__ void kernel() { for (;;) {} }'), stream)
    assert {call("cuStreamQuery", stream) for _ in range(20)} == {"NOT_READY"}


def memory_runs_out():
    assert call("cuMemAlloc_v2", ctypes.byref(c_void_p()), c_size_t(1 << 40)) == "OUT_OF_MEMORY"
    allocate(1)


# The rest must not return.


def the_host_reads_device_memory():
    ctypes.string_at(allocate(1), 4)


def a_copy_overruns():
    write(allocate(1), [1, 2], stream)


def a_kernel_gets_freed_memory():
    x = allocate(1)
    must("cuMemFree_v2", x)
    launch(load(STORE), stream, x, c_int(0))


def a_free_overtakes_a_kernel():
    x, other = allocate(1), new_stream()
    launch(load(STORE), stream, x, c_int(0))
    must("cuMemFreeAsync", x, other)
    must("cuStreamSynchronize", other)
    must("cuStreamSynchronize", stream)


def a_kernel_gets_another_devices_memory():
    x = allocate(1)
    use(1)
    launch(load(STORE), new_stream(), x, c_int(0))


def a_stream_is_used_under_another_context():
    x = allocate(1)
    use(1)
    write(x, [1], stream)


use(0)
stream = new_stream()
globals()[sys.argv[1]]()
