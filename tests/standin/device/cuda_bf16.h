#pragma once

#include "float16.h"

typedef standin::Float16<standin::from_bfloat, standin::to_bfloat> __nv_bfloat16, nv_bfloat16;

inline __nv_bfloat16 __float2bfloat16(float x) { return x; }
inline __nv_bfloat16 __float2bfloat16_rn(float x) { return x; }
inline __nv_bfloat16 __double2bfloat16(double x) { return x; }
inline float __bfloat162float(__nv_bfloat16 x) { return x; }
STANDIN_BITS(__bfloat16_as_ushort, __nv_bfloat16, unsigned short)
STANDIN_BITS(__ushort_as_bfloat16, unsigned short, __nv_bfloat16)
