// What is shown of a tensor of dtype SOURCE, whose values WIDE holds. Each block writes one part,
// and the host merges the parts in order, so a result is the same in every run.

typedef SOURCE::Stored Stored;
const int MOST_THREADS = 256;
const int SHARED_BINS = 1024;

FUNCTION bool is_finite(double value) { return value - value == 0; }

// A bijection in which each bit of the input changes each bit of the output half the time.
FUNCTION u64 mix(u64 x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ x >> 27) * 0x94d049bb133111ebull;
    return x ^ x >> 31;
}

template <class T> FUNCTION u64 bits_of(T stored) { return (u64)stored; }
FUNCTION u64 bits_of(float stored) { return bits_as<u32>(stored); }
FUNCTION u64 bits_of(double stored) { return bits_as<u64>(stored); }

// The sum of floats, and the sum of them over 2^64 in case the first overflows.
struct FloatSum {
    double plain, scaled;
    __device__ void add(double value) { merge({value, value * 5.421010862427522e-20}); }
    __device__ void merge(FloatSum other) { plain += other.plain, scaled += other.scaled; }
};

// The sum of integers, in 128 bits.
struct IntegerSum {
    u64 low, high;
    __device__ void add(i64 value) { merge({(u64)value, (u64)(value >> 63)}); }
    __device__ void add(u64 value) { merge({value, 0}); }
    __device__ void merge(IntegerSum other) {
        low += other.low;
        high += other.high + (low < other.low);
    }
};

template <class Wide, class Sum> struct Finite {
    u64 count;
    Wide least, greatest;
    Sum sum;

    __device__ void add(Wide value) {
        widen(1, value, value);
        sum.add(value);
    }
    __device__ void merge(const Finite& other) {
        if (other.count > 0) widen(other.count, other.least, other.greatest);
        sum.merge(other.sum);
    }
    __device__ void widen(u64 more, Wide low, Wide high) {
        if (count == 0 || low < least) least = low;
        if (count == 0 || high > greatest) greatest = high;
        count += more;
    }
};

struct Tally {
    Finite<WIDE, SUM> finite;
    u64 nans, positive_infinities, negative_infinities, hash[2];

    __device__ void merge(const Tally& other) {
        finite.merge(other.finite);
        nans += other.nans;
        positive_infinities += other.positive_infinities;
        negative_infinities += other.negative_infinities;
        hash[0] += other.hash[0], hash[1] += other.hash[1];
    }
};

// The hash is a sum over the elements, each mixed with its index: it does not depend on the grid,
// and a change of one element always changes it.
extern "C" __global__ void summarize(Tally* out, const Stored* source, u64 size, Layout layout) {
    __shared__ Tally parts[MOST_THREADS];
    Tally own = {};
    for (u64 i = FIRST_INDEX; i < size; i += ALL_THREADS) {
        const Stored stored = source[locate(layout, layout.axes, i).source];
        const WIDE value = SOURCE::read(stored);
        const u64 key = mix(i + 1), mixed = mix(key ^ (IS_BOOL ? (u64)value : bits_of(stored)));
        own.hash[0] += mixed, own.hash[1] += mix(mixed + key);
        if (value - value == 0) own.finite.add(value);
        else if (value != value) own.nans++;
        else if (value > 0) own.positive_infinities++;
        else own.negative_infinities++;
    }
    reduce_block(own, parts, out + blockIdx.x);
}

struct Patch {
    Finite<double, FloatSum> finite;
    // 0 if all are finite; all ones for a NaN; or else the last infinity's place, and then its sign.
    u64 other;

    __device__ void merge(const Patch& patch) {
        finite.merge(patch.finite);
        if (patch.other > other) other = patch.other;
    }
};

// The first of `size` indices that is in `part` of `parts`.
FUNCTION u64 start_of(u64 part, u64 parts, u64 size) { return (part * size + parts - 1) / parts; }

FUNCTION u32 bin_of(double value, double low, double high, u32 bins) {
    const double span = high - low;
    double fraction = span == 0 ? 0.5 : (value - low) / span;
    if (!is_finite(span)) fraction = (value / 2 - low / 2) / (high / 2 - low / 2);
    const double bin = fraction * bins;
    return bin >= bins ? bins - 1 : bin > 0 ? (u32)bin : 0;
}

// The blocks along x share the cell of the heat map in column y and row z.
extern "C" __global__ void sketch(
    Patch* out, u64* counts, const Stored* source, Layout layout,
    u64 height, u64 width, double low, double high, u64 bins
) {
    __shared__ Patch parts[MOST_THREADS];
    __shared__ u32 own_counts[SHARED_BINS];
    const u32 shared_bins = bins < SHARED_BINS ? bins : SHARED_BINS;
    for (u32 bin = threadIdx.x; bin < shared_bins; bin += blockDim.x) own_counts[bin] = 0;
    __syncthreads();
    const u64 top = start_of(blockIdx.z, gridDim.z, height);
    const u64 left = start_of(blockIdx.y, gridDim.y, width);
    const u64 rows = start_of(blockIdx.z + 1, gridDim.z, height) - top;
    const u64 columns = start_of(blockIdx.y + 1, gridDim.y, width) - left;
    Patch own = {};
    for (u64 i = FIRST_INDEX; i < rows * columns; i += ALL_THREADS) {
        const u64 index = (top + i / columns) * width + left + i % columns;
        const double value = SOURCE::read(source[locate(layout, layout.axes, index).source]);
        if (is_finite(value)) {
            own.finite.add(value);
            const u32 bin = bin_of(value, low, high, bins);
            if (bin < shared_bins) atomicAdd(&own_counts[bin], 1u);
            else atomicAdd(&counts[bin], 1ull);
        } else if (own.other != ~0ull) {
            own.other = value != value ? ~0ull : (i + 1) * 2 + (value < 0);
        }
    }
    __syncthreads();
    for (u32 bin = threadIdx.x; bin < shared_bins; bin += blockDim.x) {
        if (own_counts[bin] > 0) atomicAdd(&counts[bin], (u64)own_counts[bin]);
    }
    const u64 cell = blockIdx.z * gridDim.y + blockIdx.y;
    reduce_block(own, parts, out + cell * gridDim.x + blockIdx.x);
}
