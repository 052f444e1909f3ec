// The types and helpers of every dialect, which first defines idx, HELPER and MATH.
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

HELPER u32 bits_of(f32 x) { union { f32 x; u32 bits; } both = {x}; return both.bits; }
HELPER f32 f32_of(u32 bits) { union { u32 bits; f32 x; } both = {bits}; return both.x; }
HELPER f64 f64_of(u64 bits) { union { u64 bits; f64 x; } both = {bits}; return both.x; }

// C leaves a float that does not fit undefined. These give what NumPy does on x86.
#define TO_I32(x) (MATH(fabs)(x) < 0x1p31 ? (i32)(x) : -0x7fffffff - 1)
#define TO_I64(x) (MATH(fabs)(x) < 0x1p63 ? (i64)(x) : -0x7fffffffffffffffll - 1)
#define TO_U64(x) ((x) >= 0x1p63 && (x) < 0x1p64 ? (u64)(x) : (u64)TO_I64(x))

// An f32 that rounds to any narrower float as x itself would.
HELPER f32 round_to_odd(f64 x) {
  f32 near = (f32)x;
  if (near == x || x != x) return near;
  return f32_of((bits_of(near) - (MATH(fabs)(near) > MATH(fabs)(x))) | 1);
}

// A float of `width` bits, `fraction` of them after the point, whose finite codes end at `over`.
HELPER u32 pack(f32 x, int width, int fraction, u32 over, u32 nan) {
  u32 bias = (1 << (width - fraction - 2)) - 1, dropped = 23 - fraction;
  u32 size = bits_of(x) & 0x7fffffff;
  u32 half = (1 << (dropped - 1)) - 1 + (size >> dropped & 1);
  u32 normal = ((size + half) >> dropped) - ((127 - bias) << fraction);
  // Adding a number whose last place is the subnormals' spacing rounds to that spacing.
  u32 anchor = (128 - bias + dropped) << 23;
  u32 subnormal = bits_of(f32_of(size) + f32_of(anchor)) - anchor;
  u32 code = size < (128 - bias) << 23 ? subnormal : normal < over ? normal : over;
  return (size > 0x7f800000 ? nan : code) | bits_of(x) >> 31 << (width - 1);
}

HELPER f32 unpack(u32 code, int width, int fraction, u32 over, u32 nan) {
  u32 bias = (1 << (width - fraction - 2)) - 1, size = code & ((1 << (width - 1)) - 1);
  u32 normal = (size + ((127 - bias) << fraction)) << (23 - fraction);
  u32 subnormal = bits_of((f32)(i32)size * f32_of((128 - bias - fraction) << 23));
  u32 special = size == over && over != nan ? 0x7f800000 : 0x7fc00000;
  u32 bits = size >= over ? special : size >> fraction ? normal : subnormal;
  return f32_of(bits | code >> (width - 1) << 31);
}

#ifndef HAS_FLOAT16
HELPER u16 pack_float16(f32 x) { return pack(x, 16, 10, 0x7c00, 0x7e00); }
HELPER f32 unpack_float16(u16 code) { return unpack(code, 16, 10, 0x7c00, 0x7e00); }
#endif
HELPER u8 pack_float8_e5m2(f32 x) { return pack(x, 8, 2, 0x7c, 0x7e); }
HELPER f32 unpack_float8_e5m2(u8 code) { return unpack(code, 8, 2, 0x7c, 0x7e); }
HELPER u8 pack_float8_e4m3fn(f32 x) { return pack(x, 8, 3, 0x7f, 0x7f); }
HELPER f32 unpack_float8_e4m3fn(u8 code) { return unpack(code, 8, 3, 0x7f, 0x7f); }
HELPER f32 unpack_bfloat16(u16 code) { return f32_of((u32)code << 16); }
HELPER u16 pack_bfloat16(f32 x) {
  u32 bits = bits_of(x);
  return (x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Python's % and // on floats.
HELPER f64 floor_mod(f64 a, f64 b) {
  f64 rest = MATH(fmod)(a, b);
  return rest == 0 ? MATH(copysign)(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

HELPER f64 floor_div(f64 a, f64 b) {
  if (b == 0) return a / b;
  f64 rest = MATH(fmod)(a, b), whole = MATH(rint)((a - rest) / b);
  return MATH(copysign)(whole - (rest != 0 && (rest < 0) != (b < 0)), a / b);
}

HELPER u64 power(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
  return result;
}

HELPER u32 count_ones(u64 bits) {
  u32 count = 0;
  for (; bits; bits &= bits - 1) count++;
  return count;
}

