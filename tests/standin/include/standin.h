// What the stand-in driver offers to the other stand-in libraries. All of it is thread-safe.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <functional>

namespace standin {

// Reports a call that is undefined on real hardware, and aborts the process.
[[noreturn]] void violation(const char* format, ...) __attribute__((format(printf, 1, 2)));

// Explains an error code that is about to be returned.
void note(const char* format, ...) __attribute__((format(printf, 1, 2)));

// The value of an environment variable that holds an integer.
long setting(const char* name, long otherwise);

// Devices are numbered here as NVML numbers them, whatever CUDA_VISIBLE_DEVICES says.
int device_count();

// The device of the calling thread's context, or -1 if it has none.
int current_device();

// The device of a stream. The default streams are those of the current context.
int device_of(CUstream stream);

// The error that a kernel's fault has left on `device`, or CUDA_SUCCESS.
CUresult sticky_error(int device);

// Queues `step` behind the work on `stream`. The stream's own thread calls it, with no lock held,
// again and again until it returns true; false means "not ready yet". After a fault on the device
// it is dropped uncalled, and the fault's error is returned.
CUresult enqueue(CUstream stream, std::function<bool()> step);

// Starts what is queued on `stream` now, without waiting for it. Otherwise work starts only when
// this process waits for it, or after STANDIN_DEFER_MS. For work that another process waits for.
void hasten(CUstream stream);

// A violation, blamed on `what`, unless these bytes lie in one allocation that `device` may use
// and that has not been given to a free call. Call it when work is queued.
void check_range(const char* what, int device, CUdeviceptr address, size_t bytes);

// Where the host finds these bytes, for work that is running: the same check, but of whether the
// streams have reached the allocation and not yet its free. Null if `bytes` is 0.
void* resolve(const char* what, int device, CUdeviceptr address, size_t bytes);

// Makes host memory, such as a shared mapping, an allocation of `device`, and returns its address
// there, which is `device_address(host)`. `disown` frees it; the range may then be adopted again.
CUdeviceptr adopt(int device, void* host, size_t bytes);
void disown(CUdeviceptr address);

// A device address is the host's with a bit set that makes the host fault on it. Kernels run on
// the host, so a launch clears the bit in their parameters.
constexpr CUdeviceptr device_bit = 1ull << 53;
inline CUdeviceptr device_address(const void* host) { return CUdeviceptr(host) | device_bit; }

// The address of a global variable or function in a loaded module, or null.
void* module_symbol(CUmodule module, const char* name);

// Conversions for float16 and bfloat16, rounding to the nearest even.
float from_half(unsigned short bits);
float from_bfloat(unsigned short bits);
unsigned short to_half(double value);
unsigned short to_bfloat(double value);

}  // namespace standin
