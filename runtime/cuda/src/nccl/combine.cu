// Combines `rows` rows of `count` elements of type T, in order, as the CPU's collectives do.
// `out` may be the first row. Wide is T for floats, and 64 bits of T's signedness for integers.

typedef unsigned long long Size;

#if IS_FLOAT
typedef T Wrapping;
#else
typedef unsigned long long Wrapping;
#endif

struct Sum {
  __device__ static T of(T a, T b) { return T(Wrapping(a) + Wrapping(b)); }
};
struct Prod {
  __device__ static T of(T a, T b) { return T(Wrapping(a) * Wrapping(b)); }
};
// A NaN on either side wins.
struct Min {
  __device__ static T of(T a, T b) { return a <= b || a != a ? a : b; }
};
struct Max {
  __device__ static T of(T a, T b) { return a >= b || a != a ? a : b; }
};

template <class Op>
__device__ T fold(const T* column, Size count, Size rows) {
  T total = column[0];
  for (Size row = 1; row < rows; row++) total = Op::of(total, column[row * count]);
  return total;
}

__device__ T average(const T* column, Size count, Size rows, Size members) {
#if IS_FLOAT
  return fold<Sum>(column, count, rows) / T(members);
#else
  // Quotients and remainders are added apart, so nothing overflows. It truncates toward zero.
  Wide divisor = Wide(members), whole = 0, rest = 0;
  for (Size row = 0; row < rows; row++) {
    whole += Wide(column[row * count]) / divisor;
    rest += Wide(column[row * count]) % divisor;
  }
  whole += rest / divisor;
  long long left = (long long)(rest % divisor);
  if (left < 0 && whole > 0) return T(whole - 1);
  if (left > 0 && Wide(-1) < Wide(1) && (long long)whole < 0) return T(whole + 1);
  return T(whole);
#endif
}

#define COMBINE(name, value)                                                                \
  extern "C" __global__ void name(T* out, const T* in, Size count, Size rows, Size members) { \
    Size stride = Size(gridDim.x) * blockDim.x;                                             \
    for (Size i = Size(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += stride) {    \
      out[i] = value;                                                                       \
    }                                                                                       \
  }

COMBINE(combine_sum, fold<Sum>(in + i, count, rows))
COMBINE(combine_prod, fold<Prod>(in + i, count, rows))
COMBINE(combine_min, fold<Min>(in + i, count, rows))
COMBINE(combine_max, fold<Max>(in + i, count, rows))
COMBINE(combine_avg, average(in + i, count, rows, members))
