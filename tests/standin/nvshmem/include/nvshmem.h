// The simplest of NVSHMEM's calls for kernels. Every PE is mapped, and a put arrives at once.
#pragma once

#include "nvshmem_state.h"

extern "C" {
StandinNvshmemState nvshmemi_device_state_d;
}

enum { NVSHMEM_CMP_EQ, NVSHMEM_CMP_NE, NVSHMEM_CMP_GT, NVSHMEM_CMP_LE, NVSHMEM_CMP_LT, NVSHMEM_CMP_GE };
enum { NVSHMEM_SIGNAL_SET = 9, NVSHMEM_SIGNAL_ADD = 10 };

namespace standin {

// A module that was never registered follows null pointers.
inline const StandinNvshmemState& shmem() {
    if (!nvshmemi_device_state_d.pes) __trap();
    return nvshmemi_device_state_d;
}

inline bool compares(uint64_t value, int comparison, uint64_t other) {
    const bool outcomes[] = {value == other, value != other, value > other, value <= other, value < other, value >= other};
    return outcomes[comparison];
}

// Runs `work` once for the whole block.
template <class Work> void as_block(Work work) {
    __syncthreads();
    if (threadIdx.x + threadIdx.y + threadIdx.z == 0) work();
    __syncthreads();
}

}  // namespace standin

inline int nvshmem_my_pe() { return standin::shmem().pe; }
inline int nvshmem_n_pes() { return standin::shmem().pes; }
inline void nvshmem_quiet() { __threadfence_system(); }
inline void nvshmem_fence() { __threadfence_system(); }

inline void* nvshmem_ptr(const void* address, int pe) {
    return (char*)address + (pe - nvshmem_my_pe()) * standin::shmem().heap_bytes;
}

inline void nvshmem_putmem(void* dst, const void* src, size_t bytes, int pe) { memcpy(nvshmem_ptr(dst, pe), src, bytes); }
inline void nvshmem_getmem(void* dst, const void* src, size_t bytes, int pe) { memcpy(dst, nvshmem_ptr(src, pe), bytes); }

#define STANDIN_TRANSFERS(name, T)                                                                                     \
    inline void nvshmem_##name##_p(T* dst, T value, int pe) { *(T*)nvshmem_ptr(dst, pe) = value; }                     \
    inline T nvshmem_##name##_g(const T* src, int pe) { return *(T*)nvshmem_ptr(src, pe); }                            \
    inline void nvshmem_##name##_put(T* dst, const T* src, size_t n, int pe) { nvshmem_putmem(dst, src, n * sizeof(T), pe); } \
    inline void nvshmem_##name##_get(T* dst, const T* src, size_t n, int pe) { nvshmem_getmem(dst, src, n * sizeof(T), pe); }
STANDIN_TRANSFERS(int, int)
STANDIN_TRANSFERS(int32, int)
STANDIN_TRANSFERS(int64, int64_t)
STANDIN_TRANSFERS(uint64, uint64_t)
STANDIN_TRANSFERS(float, float)
STANDIN_TRANSFERS(double, double)

inline void nvshmemx_signal_op(uint64_t* flag, uint64_t value, int op, int pe) {
    uint64_t* there = (uint64_t*)nvshmem_ptr(flag, pe);
    op == NVSHMEM_SIGNAL_ADD ? atomicAdd(there, value) : atomicExch(there, value);
}

inline uint64_t nvshmem_signal_wait_until(uint64_t* flag, int comparison, uint64_t value) {
    for (;; standin::standin_pause()) {
        const uint64_t seen = __atomic_load_n(flag, __ATOMIC_SEQ_CST);
        if (standin::compares(seen, comparison, value)) return seen;
    }
}

inline void nvshmem_putmem_signal(void* dst, const void* src, size_t bytes, uint64_t* flag, uint64_t value, int op, int pe) {
    nvshmem_putmem(dst, src, bytes, pe);
    nvshmemx_signal_op(flag, value, op, pe);
}

inline void nvshmemx_putmem_block(void* dst, const void* src, size_t bytes, int pe) {
    standin::as_block([&] { nvshmem_putmem(dst, src, bytes, pe); });
}

inline void nvshmemx_putmem_signal_block(void* dst, const void* src, size_t bytes, uint64_t* flag, uint64_t value,
                                         int op, int pe) {
    standin::as_block([&] { nvshmem_putmem_signal(dst, src, bytes, flag, value, op, pe); });
}

inline void nvshmem_barrier_all() {
    uint64_t* arrivals = standin::shmem().arrivals;
    const uint64_t round = atomicAdd(arrivals + nvshmem_my_pe(), 1) + 1;
    for (int pe = 0; pe < nvshmem_n_pes(); pe++) nvshmem_signal_wait_until(arrivals + pe, NVSHMEM_CMP_GE, round);
}

inline void nvshmemx_barrier_all_block() { standin::as_block(nvshmem_barrier_all); }
