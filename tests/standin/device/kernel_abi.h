// What a compiled kernel and the stand-in driver ask of each other.
#pragma once

struct uint3 {
    unsigned x, y, z;
};

namespace standin {

using Index = uint3;
using Size = decltype(sizeof 0);

constexpr Size max_shared_bytes = 227 << 10;

struct KernelInfo {
    void (*function)();
    void (*call)(void (*function)(), void** parameters);
    // Ends with a 0.
    const Size* parameter_sizes;
    const Size* parameter_alignments;
    const char* name;
    unsigned max_threads;
};

struct Place {
    Index thread, block, threads, blocks;
};

struct Exchange {
    unsigned long long value;
    unsigned ballot, lanes;
};

extern "C" {
extern __thread Place standin_place;
extern __thread char standin_dynamic_shared[max_shared_bytes];

// Called for each kernel while its module loads.
void standin_register(const KernelInfo* kernel);

// Waits for the block's other threads, and counts those whose `vote` is set.
int standin_barrier(int vote);

// Waits for the lanes in `mask`. Returns the value of lane `source`, the lanes whose value is not
// 0, and the lanes that took part.
Exchange standin_exchange(unsigned mask, unsigned long long value, unsigned source);

// Lets the block's other threads, and other processes, run. For loops that wait.
void standin_pause();

[[noreturn]] void standin_trap();
[[noreturn]] void standin_assert(const char* condition, const char* file, int line);

// Faults unless the kernel may touch these bytes.
void standin_touch(const void* address, Size bytes);
}

float from_half(unsigned short bits);
float from_bfloat(unsigned short bits);
unsigned short to_half(double value);
unsigned short to_bfloat(double value);

}  // namespace standin
