// Barriers, warp operations and atomics.
#pragma once

#define __syncthreads() ((void)standin::standin_barrier(0))
inline int __syncthreads_count(int vote) { return standin::standin_barrier(vote != 0); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return !__syncthreads_or(!vote); }
inline void __threadfence_system() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __threadfence_system(); }
inline void __threadfence_block() {}
inline void __nanosleep(unsigned) { standin::standin_pause(); }
[[noreturn]] inline void __trap() { standin::standin_trap(); }

namespace standin {

inline unsigned lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

// A lane whose source lies beyond its group of `width` lanes keeps its own value.
template <class T> __attribute__((no_sanitize_address)) T shuffle(unsigned mask, T value, int offset, int width) {
    union { unsigned long long bits; T value; } both = {0};
    both.value = value;
    unsigned source = offset >= 0 && offset < width ? lane() / width * width + offset : lane();
    both.bits = standin_exchange(mask, both.bits, source).value;
    return both.value;
}

template <class T, class Update> T update(T* address, Update next) {
    T seen = *address;
    for (T wanted = next(seen); !__atomic_compare_exchange(address, &seen, &wanted, false, 5, 5);) {
        wanted = next(seen);
    }
    return seen;
}

}  // namespace standin

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    return standin::shuffle(mask, value, source & (width - 1), width);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    return standin::shuffle(mask, value, standin::lane() % width - delta, width);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    return standin::shuffle(mask, value, standin::lane() % width + delta, width);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int flips, int width = 32) {
    return standin::shuffle(mask, value, standin::lane() % width ^ flips, width);
}
inline void __syncwarp(unsigned mask = ~0u) { standin::standin_exchange(mask, 0, 0); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return standin::standin_exchange(mask, vote != 0, 0).ballot; }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return !__any_sync(mask, !vote); }

#define STANDIN_ATOMIC(name, next)                                                 \
    template <class T> T name(T* address, typename standin::Same<T>::Type value) { \
        return standin::update(address, [=](T old) -> T { return next; });         \
    }
STANDIN_ATOMIC(atomicAdd, old + value)
STANDIN_ATOMIC(atomicSub, old - value)
STANDIN_ATOMIC(atomicExch, value)
STANDIN_ATOMIC(atomicMin, value < old ? value : old)
STANDIN_ATOMIC(atomicMax, value > old ? value : old)
STANDIN_ATOMIC(atomicAnd, old & value)
STANDIN_ATOMIC(atomicOr, old | value)
STANDIN_ATOMIC(atomicXor, old ^ value)
STANDIN_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
#define atomicAdd_system atomicAdd
#define atomicExch_system atomicExch

template <class T>
T atomicCAS(T* address, typename standin::Same<T>::Type expected, typename standin::Same<T>::Type value) {
    return standin::update(address, [=](T old) { return old == expected ? value : old; });
}

template <class T> T __ldg(const T* address) { return *address; }
