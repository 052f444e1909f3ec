// The PEs of one job share a file: their counters, and then each one's heap.
#pragma once

#include <cuda_runtime.h>
#include <nvshmem_host.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <set>

#include "standin.h"

namespace shmem {

constexpr int most_pes = 64;
constexpr size_t heap_bytes = size_t(256) << 20;
constexpr size_t board_bytes = size_t(64) << 10;

// How many barriers each PE has entered.
using Arrivals = std::atomic<uint64_t>[most_pes];

struct Board {
    Arrivals on_device;  // First, because kernels reach it too.
    Arrivals on_host;
    std::atomic<int> joined;
    int devices[most_pes];
    size_t requests[most_pes];
};

struct Job {
    int status = NVSHMEM_STATUS_NOT_INITIALIZED;
    int inits = 0, pe = -1, pes = -1, device = -1;
    Board* board = nullptr;
    // Sizes by offset in the heap.
    std::map<size_t, size_t> blocks;
    std::set<CUmodule> modules;

    char* heap(int owner) const { return reinterpret_cast<char*>(board) + board_bytes + owner * heap_bytes; }
};

inline Job job;

// NVSHMEM's way to report most mistakes.
[[noreturn]] void leave(const char* call, const char* why);

void require_ready(const char* call);
void require_own_gpu(const char* call);

// Waits for all PEs, however long that takes.
void host_barrier();

// Where the host finds PE `owner`'s part of these symmetric bytes. Other bytes are a violation.
char* part_of(const char* call, const void* address, size_t bytes, int owner);

void release_heap();

}  // namespace shmem
