// The 16-bit float formats.
#include "standin.h"

namespace standin {

static float widen(unsigned short bits, int fraction_bits) {
    int top = (1 << (15 - fraction_bits)) - 1, bias = top / 2;
    int exponent = bits >> fraction_bits & top, fraction = bits & ((1 << fraction_bits) - 1);
    float magnitude = fraction ? __builtin_nanf("") : __builtin_inff();
    if (exponent != top) {
        int significand = exponent ? fraction | 1 << fraction_bits : fraction;
        magnitude = __builtin_ldexp(significand, (exponent ? exponent : 1) - bias - fraction_bits);
    }
    return bits >> 15 ? -magnitude : magnitude;
}

static unsigned short narrow(double value, int fraction_bits) {
    if (value != value) return 0x7fff;
    int top = (1 << (15 - fraction_bits)) - 1, bias = top / 2;
    int sign = __builtin_signbit(value) ? 0x8000 : 0;
    if (value == 0) return sign;
    int exponent = __builtin_ilogb(value);
    if (exponent > bias) return sign | top << fraction_bits;
    if (exponent < 1 - bias) exponent = 1 - bias;
    // The leading 1 and any carry add to the exponent's field.
    int significand = __builtin_rint(__builtin_ldexp(__builtin_fabs(value), fraction_bits - exponent));
    return sign | (((exponent + bias - 1) << fraction_bits) + significand);
}

float from_half(unsigned short bits) { return widen(bits, 10); }
float from_bfloat(unsigned short bits) { return widen(bits, 7); }
unsigned short to_half(double value) { return narrow(value, 10); }
unsigned short to_bfloat(double value) { return narrow(value, 7); }

}  // namespace standin
