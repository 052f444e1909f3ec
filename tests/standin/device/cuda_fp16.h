#pragma once

#include "float16.h"

typedef standin::Float16<standin::from_half, standin::to_half> __half, half;

inline __half __float2half(float x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline __half __double2half(double x) { return x; }
inline float __half2float(__half x) { return x; }
inline __half __hadd(__half a, __half b) { return a + b; }
inline __half __hmul(__half a, __half b) { return a * b; }
STANDIN_BITS(__half_as_ushort, __half, unsigned short)
STANDIN_BITS(__ushort_as_half, unsigned short, __half)
