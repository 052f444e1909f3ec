"""Just enough of the driver's and NVRTC's C interfaces to misuse the stand-in on purpose."""

import ctypes
import struct
from ctypes import byref, c_char_p, c_size_t, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
nvrtc = ctypes.CDLL("libnvrtc.so.13")


def call(name, *arguments):
    """The name of the status that the driver returns."""
    text = c_char_p()
    cuda.cuGetErrorName(getattr(cuda, name)(*arguments), byref(text))
    return text.value.decode().removeprefix("CUDA_").removeprefix("ERROR_")


def must(name, *arguments):
    status = call(name, *arguments)
    assert status == "SUCCESS", f"{name}: {status}"


def make(name, *arguments):
    handle = c_void_p()
    must(name, byref(handle), *arguments)
    return handle


def use(device):
    must("cuInit", 0)
    context = make("cuDevicePrimaryCtxRetain", device)
    must("cuCtxSetCurrent", context)
    return context


def new_stream():
    return make("cuStreamCreate", 1)


def allocate(count):
    return make("cuMemAlloc_v2", c_size_t(4 * count))


def write(address, values, stream):
    data = struct.pack(f"{len(values)}f", *values)
    must("cuMemcpyHtoDAsync_v2", address, data, c_size_t(len(data)), stream)


def read(address, count, stream):
    data = (ctypes.c_float * count)()
    must("cuMemcpyDtoHAsync_v2", data, address, c_size_t(4 * count), stream)
    return list(data)


def load(source):
    """The kernel of `source` that is called `kernel`."""
    program, size = c_void_p(), c_size_t()
    nvrtc.nvrtcCreateProgram(byref(program), source.encode(), b"check.cu", 0, None, None)
    failed = nvrtc.nvrtcCompileProgram(program, 1, (c_char_p * 1)(b"-arch=sm_90"))
    output = "ProgramLog" if failed else "CUBIN"
    getattr(nvrtc, f"nvrtcGet{output}Size")(program, byref(size))
    data = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{output}")(program, data)
    if failed:
        raise SyntaxError(data.value.decode())
    return make("cuModuleGetFunction", make("cuModuleLoadData", data), b"kernel")


def launch(kernel, stream, *arguments, blocks=1, threads=1, shared=0):
    pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    grid = (blocks, 1, 1, threads, 1, 1, shared)
    return call("cuLaunchKernel", kernel, *grid, stream, pointers, None)
