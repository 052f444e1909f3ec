// CUDA's mathematical functions, on the host's libm.
#pragma once

#define STANDIN_UNARY(name)                              \
    extern "C" double name(double);                      \
    extern "C" float name##f(float);                     \
    float name(float) __asm__(#name "f");
#define STANDIN_BINARY(name)                             \
    extern "C" double name(double, double);              \
    extern "C" float name##f(float, float);              \
    float name(float, float) __asm__(#name "f");         \
    template <class A, class B> double name(A a, B b) { return name(double(a), double(b)); }
STANDIN_UNARY(acos) STANDIN_UNARY(acosh) STANDIN_UNARY(asin) STANDIN_UNARY(asinh) STANDIN_UNARY(atan)
STANDIN_UNARY(atanh) STANDIN_UNARY(cbrt) STANDIN_UNARY(ceil) STANDIN_UNARY(cos) STANDIN_UNARY(cosh)
STANDIN_UNARY(erf) STANDIN_UNARY(erfc) STANDIN_UNARY(exp) STANDIN_UNARY(exp10) STANDIN_UNARY(exp2)
STANDIN_UNARY(expm1) STANDIN_UNARY(fabs) STANDIN_UNARY(floor) STANDIN_UNARY(lgamma) STANDIN_UNARY(log)
STANDIN_UNARY(log10) STANDIN_UNARY(log1p) STANDIN_UNARY(log2) STANDIN_UNARY(nearbyint) STANDIN_UNARY(rint)
STANDIN_UNARY(round) STANDIN_UNARY(sin) STANDIN_UNARY(sinh) STANDIN_UNARY(sqrt) STANDIN_UNARY(tan)
STANDIN_UNARY(tanh) STANDIN_UNARY(tgamma) STANDIN_UNARY(trunc)
STANDIN_BINARY(atan2) STANDIN_BINARY(copysign) STANDIN_BINARY(fmax) STANDIN_BINARY(fmin) STANDIN_BINARY(fmod)
STANDIN_BINARY(hypot) STANDIN_BINARY(nextafter) STANDIN_BINARY(pow) STANDIN_BINARY(remainder)

extern "C" {
double fma(double, double, double);
float fmaf(float, float, float);
double ldexp(double, int);
float ldexpf(float, int);
double scalbn(double, int);
double frexp(double, int*);
int ilogb(double);
long long llrint(double);
long long llabs(long long);
}

template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> bool signbit(T x) { return __builtin_signbit(x); }
template <class T> T abs(T x) { return x <= 0 ? 0 - x : x; }
template <class A, class B> auto min(A a, B b) -> decltype(a + b) { return b < a || a != a ? b : a; }
template <class A, class B> auto max(A a, B b) -> decltype(a + b) { return b > a || a != a ? b : a; }

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (__uint128_t)a * b >> 64; }

#define STANDIN_BITS(name, From, To) \
    inline To name(From x) { return standin::bits_as<To>(x); }
STANDIN_BITS(__float_as_int, float, int)
STANDIN_BITS(__float_as_uint, float, unsigned)
STANDIN_BITS(__int_as_float, int, float)
STANDIN_BITS(__uint_as_float, unsigned, float)
STANDIN_BITS(__double_as_longlong, double, long long)
STANDIN_BITS(__longlong_as_double, long long, double)
