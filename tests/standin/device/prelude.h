// What NVRTC gives every program. It includes no system header, so that a compilation is cheap.
#pragma once

#include "kernel_abi.h"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define NULL nullptr
#define assert(condition) ((condition) ? (void)0 : standin::standin_assert(#condition, __FILE__, __LINE__))
// `__global__`, `__launch_bounds__` and `__shared__` are rewritten after preprocessing.

typedef standin::Size size_t;
typedef long ptrdiff_t;

#define threadIdx (::standin::standin_place.thread)
#define blockIdx (::standin::standin_place.block)
#define blockDim (::standin::standin_place.threads)
#define gridDim (::standin::standin_place.blocks)
constexpr int warpSize = 32;

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 other) : x(other.x), y(other.y), z(other.z) {}
};

#define STANDIN_VECTORS(name, T)                                                     \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                             \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };  \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                       \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
STANDIN_VECTORS(char, signed char)
STANDIN_VECTORS(uchar, unsigned char)
STANDIN_VECTORS(short, short)
STANDIN_VECTORS(ushort, unsigned short)
STANDIN_VECTORS(int, int)
STANDIN_VECTORS(uint, unsigned)
STANDIN_VECTORS(longlong, long long)
STANDIN_VECTORS(ulonglong, unsigned long long)
STANDIN_VECTORS(float, float)
STANDIN_VECTORS(double, double)

extern "C" {
int printf(const char* format, ...);
// The driver finds the module's `__shared__` variables through this one.
__thread char standin_first_shared;
}

inline void* memcpy(void* to, const void* from, size_t bytes) {
    standin::standin_touch(to, bytes);
    standin::standin_touch(from, bytes);
    return __builtin_memmove(to, from, bytes);
}

namespace standin {

template <class T> struct Same { typedef T Type; };
template <int... I> struct Indices {};

template <class To, class From> __attribute__((no_sanitize_address)) To bits_as(From from) {
    union { From from; To to; } both = {from};
    return both.to;
}

template <class... Parameters, int... I>
__attribute__((no_sanitize_address)) void unpack(void (*kernel)(Parameters...), void** values, Indices<I...>) {
    kernel(*(Parameters*)values[I]...);
}

template <class... Parameters> void call(void (*kernel)(), void** values) {
    unpack((void (*)(Parameters...))kernel, values, Indices<__integer_pack(sizeof...(Parameters))...>{});
}

// One of these follows each kernel's definition, and one is added for each name expression.
struct Registration : KernelInfo {
    template <class... Parameters> __attribute__((no_sanitize_address))
    Registration(void (*kernel)(Parameters...), const char* name, unsigned max_threads = 1024, int = 0, int = 0) {
        static const Size sizes[] = {sizeof(Parameters)..., 0}, alignments[] = {alignof(Parameters)..., 0};
        *(KernelInfo*)this = {(void (*)())kernel, standin::call<Parameters...>, sizes, alignments, name, max_threads};
        standin_register(this);
    }
};

struct DynamicShared {
    template <class T> operator T*() const { return (T*)standin_dynamic_shared; }
};

// The inline PTX that is known.
namespace ptx {
[[noreturn]] inline void trap() { standin_trap(); }
inline unsigned short cvt_rn_f16_f32(float x) { return to_half(x); }
inline unsigned short cvt_rn_f16_f64(double x) { return to_half(x); }
inline unsigned short cvt_rn_bf16_f32(float x) { return to_bfloat(x); }
inline float cvt_f32_f16(unsigned short bits) { return from_half(bits); }
}  // namespace ptx

}  // namespace standin

#include "prelude_math.h"
#include "prelude_threads.h"
