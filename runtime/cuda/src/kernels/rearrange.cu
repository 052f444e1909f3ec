// Copies with any strides, from dtype SOURCE to dtype TARGET; or else, of BYTES bytes at a time.

template <class T, int N> struct alignas(sizeof(T) * N) Pack { T lanes[N]; };

#ifdef BYTES
typedef Pack<WORD, BYTES / sizeof(WORD)> In;
typedef In Out;
FUNCTION Out convert(In bits) { return bits; }
#else
typedef SOURCE::Stored In;
typedef TARGET::Stored Out;
FUNCTION Out convert(In stored) { return TARGET::from(SOURCE::read(stored)); }
#endif

const int LANES = 16 / (sizeof(In) > sizeof(Out) ? sizeof(In) : sizeof(Out));
const int TILE = 32;

// Both are contiguous, and aligned for LANES elements.
extern "C" __global__ void copy_dense(Out* target, const In* source, u64 size) {
    const u64 packs = size / LANES;
    for (u64 i = FIRST_INDEX; i < packs; i += ALL_THREADS) {
        const Pack<In, LANES> in = ((const Pack<In, LANES>*)source)[i];
        Pack<Out, LANES> out;
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) out.lanes[lane] = convert(in.lanes[lane]);
        ((Pack<Out, LANES>*)target)[i] = out;
    }
    const u64 rest = packs * LANES + FIRST_INDEX;
    if (rest < size) target[rest] = convert(source[rest]);
}

extern "C" __global__ void copy_strided(Out* target, const In* source, u64 size, Layout layout) {
    for (u64 i = FIRST_INDEX; i < size; i += ALL_THREADS) {
        const Offsets at = locate(layout, layout.axes, i);
        target[at.target] = convert(source[at.source]);
    }
}

// Matrices whose source runs down the columns and whose target runs along the rows. Tiles pass
// through shared memory, so that reads and writes are both coalesced. `stack` places the matrices.
extern "C" __global__ void copy_transposed(
    Out* target, const In* source, u64 matrices, Layout stack,
    i64 rows, i64 row_stride, i64 columns, i64 column_stride
) {
    __shared__ Out tile[TILE][TILE + 1];
    const u64 down = (rows + TILE - 1) / TILE, across = (columns + TILE - 1) / TILE;
    const int x = threadIdx.x % TILE, first = threadIdx.x / TILE, step = blockDim.x / TILE;
    for (u64 i = blockIdx.x; i < matrices * down * across; i += gridDim.x) {
        const Offsets at = locate(stack, stack.axes, i / across / down);
        const i64 row = i / across % down * TILE, column = i % across * TILE;
        for (int y = first; y < TILE && row + x < rows && column + y < columns; y += step) {
            tile[y][x] = convert(source[at.source + row + x + (column + y) * column_stride]);
        }
        __syncthreads();
        for (int y = first; y < TILE && row + y < rows && column + x < columns; y += step) {
            target[at.target + (row + y) * row_stride + column + x] = tile[x][y];
        }
        __syncthreads();
    }
}
