// What `__half` and `__nv_bfloat16` share.
#pragma once

namespace standin {

template <float (*widen)(unsigned short), unsigned short (*narrow)(double)> struct Float16 {
    unsigned short bits;

    Float16() = default;
    template <class T, class = decltype(double(T()))> Float16(T value) : bits(narrow(double(value))) {}
    operator float() const { return widen(bits); }

    // As with NVIDIA's types, mixing one with a float is ambiguous.
#define STANDIN_OPERATOR(sign)                                                               \
    friend Float16 operator sign(Float16 a, Float16 b) { return double(a) sign double(b); } \
    friend Float16& operator sign##=(Float16& a, Float16 b) { return a = a sign b; }
    STANDIN_OPERATOR(+) STANDIN_OPERATOR(-) STANDIN_OPERATOR(*) STANDIN_OPERATOR(/)
    friend Float16 operator-(Float16 a) { return -float(a); }
};

}  // namespace standin
