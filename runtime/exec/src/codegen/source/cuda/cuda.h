// What code for a GPU starts with. It includes nothing, so it needs no CUDA toolkit.
#pragma nv_diag_suppress 177  // Unused variables and helpers.
typedef int idx;
#define HELPER static __device__ inline
#define MATH(name) name

// The first thread to fail leaves the check's number, plus one, and its values.
#define FAIL(number, found, most) \
  do { \
    if (atomicCAS((unsigned long long *)failure, 0ull, number + 1ull) == 0) \
      failure[1] = (long long)(found), failure[2] = (long long)(most); \
    return; \
  } while (0)

// Neighbouring elements that one instruction loads or stores.
template <class T, int N> struct alignas(sizeof(T) * N) Pack { T lanes[N]; };

// A product that is rounded before anything is added to it, as on a CPU.
HELPER float product(float a, float b) { return __fmul_rn(a, b); }
HELPER double product(double a, double b) { return __dmul_rn(a, b); }

// Only NVIDIA's compilers know PTX.
#if defined(__NVCC__) || !defined(__GNUC__)
#define HAS_FLOAT16
HELPER unsigned short pack_float16(float x) {
  unsigned short code;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(x));
  return code;
}
HELPER float unpack_float16(unsigned short code) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(code));
  return x;
}
#endif

