// Each dtype, and conversions that agree with the host's. No header is needed.
//
// A dtype has `Stored`, its bits in memory; `read`, which gives a number that holds them exactly;
// and `from`, which converts any such number.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned int u32;
#define FUNCTION [[maybe_unused]] static __device__ inline

template <class To, class From> FUNCTION To bits_as(From value) {
    union { From from; To to; } both;
    both.from = value;
    return both.to;
}

struct Bool {
    typedef unsigned char Stored;
    FUNCTION u32 read(Stored bits) { return bits != 0; }
    template <class Number> FUNCTION Stored from(Number value) { return value != 0; }
};

// A float that does not fit wraps as it would through `Wide` on x86.
template <class T, class Wide> struct Integer {
    typedef T Stored;
    FUNCTION T read(T value) { return value; }
    template <class Number> FUNCTION T from(Number value) { return (T)value; }
    FUNCTION T from(float value) { return truncate(value); }
    FUNCTION T from(double value) { return truncate(value); }
    template <class Real> FUNCTION T truncate(Real value) {
        const u64 top = 1ull << (8 * sizeof(Wide) - 1);
        const Real limit = (Real)top;
        if (value > -limit && value < limit) return (T)(Wide)value;
        if (sizeof(T) == 8 && (T)-1 > 0 && value > 0 && value < 2 * limit) return (T)value;
        return (T)top;
    }
};
typedef Integer<signed char, int> Int8;
typedef Integer<short, int> Int16;
typedef Integer<int, int> Int32;
typedef Integer<i64, i64> Int64;
typedef Integer<unsigned char, int> UInt8;
typedef Integer<unsigned short, int> UInt16;
typedef Integer<u32, i64> UInt32;
typedef Integer<u64, i64> UInt64;

template <class T> struct Floating {
    typedef T Stored;
    FUNCTION T read(T value) { return value; }
    template <class Number> FUNCTION T from(Number value) { return (T)value; }
};
typedef Floating<float> Float32;
typedef Floating<double> Float64;

struct BFloat16 {
    typedef unsigned short Stored;
    FUNCTION float read(Stored code) { return bits_as<float>((u32)code << 16); }
    template <class Number> FUNCTION Stored from(Number number) {
        const float value = (float)number;
        const u32 bits = bits_as<u32>(value);
        return value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
};

// A float with fewer exponent bits than float32. `PAST` is the code after the largest finite one:
// infinity, unless it is `NOT_A_NUMBER`. It rounds to nearest even and does not saturate.
template <class T, int FRACTION, u32 PAST, u32 NOT_A_NUMBER> struct Small {
    typedef T Stored;
    static const int SIGN = 8 * sizeof(T) - 1, DROPPED = 23 - FRACTION;
    static const u32 BIAS = (1 << (SIGN - FRACTION - 1)) - 1, REBIAS = (127 - BIAS) << FRACTION;
    static const u32 SUBNORMALS_IN_ONE = 1u << (BIAS - 1 + FRACTION);

    FUNCTION float read(T stored) {
        const u32 code = stored & ((1u << SIGN) - 1);
        u32 bits = (code + REBIAS) << DROPPED;
        if (code < 1u << FRACTION) bits = bits_as<u32>((float)code / (float)SUBNORMALS_IN_ONE);
        if (code >= PAST) bits = code == PAST && PAST != NOT_A_NUMBER ? 0x7f800000 : 0x7fc00000;
        return bits_as<float>(bits | (u32)(stored >> SIGN) << 31);
    }

    template <class Number> FUNCTION T from(Number number) {
        const u32 all = bits_as<u32>((float)number), bits = all & 0x7fffffff;
        const float steps = bits_as<float>(bits) * (float)SUBNORMALS_IN_ONE;
        u32 code = ((bits + (1u << (DROPPED - 1)) - 1 + (bits >> DROPPED & 1)) >> DROPPED) - REBIAS;
        if (code > PAST) code = PAST;
        // Adding 2^23 rounds to a whole number, and leaves it in the low bits.
        if (steps < (float)(1 << FRACTION)) code = bits_as<u32>(steps + 8388608.0f) & 0xffff;
        if (bits > 0x7f800000) code = NOT_A_NUMBER;
        return (T)(code | all >> 31 << SIGN);
    }
};
typedef Small<unsigned char, 3, 0x7f, 0x7f> Float8E4M3Fn;
typedef Small<unsigned char, 2, 0x7c, 0x7e> Float8E5M2;

struct Float16 {
    typedef unsigned short Stored;
// A host compiler, which can check this file, has no such instructions.
#if defined(__NVCC__) || !defined(__GNUC__)
    FUNCTION float read(Stored code) {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
        return value;
    }
    FUNCTION Stored from(float value) {
        Stored code;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
        return code;
    }
#else
    typedef Small<Stored, 10, 0x7c00, 0x7e00> Portable;
    FUNCTION float read(Stored code) { return Portable::read(code); }
    FUNCTION Stored from(float value) { return Portable::from(value); }
#endif
    template <class Number> FUNCTION Stored from(Number value) { return from((float)value); }
    // Through the neighbouring float32 whose last bit is odd, so that rounding twice is still right.
    FUNCTION Stored from(double exact) {
        const float nearest = (float)exact;
        u32 bits = bits_as<u32>(nearest);
        if (nearest - nearest == 0 && nearest != exact && bits % 2 == 0) {
            bits += (nearest < exact) == (exact > 0) ? 1 : -1;
        }
        return from(bits_as<float>(bits));
    }
};

// The elements of two tensors of one shape. The last axis is the fastest. `layout.rs` fills it in.
struct Layout {
    i64 axes;
    struct { i64 extent, source_stride, target_stride; } axis[8];
};

struct Offsets { i64 source, target; };

// Where element `index` of the first `axes` axes is. Division is far quicker in 32 bits.
FUNCTION Offsets locate(const Layout& layout, int axes, u64 index) {
    Offsets offsets = {0, 0};
#pragma unroll
    for (int i = 7; i >= 0; i--) {
        if (i >= axes) continue;
        const u64 extent = layout.axis[i].extent;
        u64 outer = 0;
        if (i > 0) outer = (index | extent) >> 32 ? index / extent : (u32)index / (u32)extent;
        const i64 position = index - outer * extent;
        offsets.source += position * layout.axis[i].source_stride;
        offsets.target += position * layout.axis[i].target_stride;
        index = outer;
    }
    return offsets;
}

#define FIRST_INDEX ((u64)blockIdx.x * blockDim.x + threadIdx.x)
#define ALL_THREADS ((u64)gridDim.x * blockDim.x)

// Merges each thread's part into thread 0's, which it writes out. A block has 2^n threads.
template <class Part> FUNCTION void reduce_block(const Part& own, Part* parts, Part* out) {
    parts[threadIdx.x] = own;
    for (u32 half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) parts[threadIdx.x].merge(parts[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) *out = parts[0];
}
