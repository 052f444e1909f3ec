// The driver's state. One lock guards it all; nothing holds that lock while queued work runs.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "../device/kernel_abi.h"
#include "standin.h"

namespace standin {

using Lock = std::unique_lock<std::mutex>;
using Clock = std::chrono::steady_clock;
using Context = CUctx_st;
using Stream = CUstream_st;

// The moment at which a stream has finished its first `count` pieces of work.
struct Point {
    Stream* stream;
    size_t count;
};

struct Work {
    std::function<bool()> step;
    std::vector<Point> after;
    Clock::time_point queued_at;
};

// An allocation. Its record outlives it and its address is not reused, so a late use is seen.
struct Block {
    enum Kind { Plain, Pooled, Adopted, Pinned };
    // How far the streams have come. `is_released` says how far the host has.
    enum Life { Unborn, Live, Freed };

    char* host;
    size_t bytes;
    Kind kind;
    Context* owner;
    std::atomic<Life> life;
    bool is_released = false;
    CUmemPoolHandle_st* pool = nullptr;

    bool holds(const char* first, size_t count) const {
        return first >= host && count <= bytes && size_t(first - host) <= bytes - count;
    }
};

constexpr unsigned max_threads = 1024;
constexpr size_t default_shared_bytes = 48 << 10;

}  // namespace standin

struct CUmemPoolHandle_st {
    CUctx_st* owner;
    std::set<CUctx_st*> guests;
};

// A device and its primary context, which is the only kind.
struct CUctx_st {
    int ordinal;
    int physical;
    int references = 0;
    // Counts the destructions, after which the streams, events and modules are gone.
    int generation = 0;
    std::atomic<CUresult> sticky = CUDA_SUCCESS;
    size_t used_bytes = 0;
    std::set<CUctx_st*> peers;
    CUmemPoolHandle_st pool{this, {}};
    CUstream_st* legacy_stream = nullptr;
    std::vector<CUstream_st*> streams;
};

// What a context owns and a handle names. It is never deleted, so a stale handle is seen.
struct Resource {
    CUctx_st* context;
    int generation = context->generation;
    bool is_destroyed = false;

    explicit Resource(CUctx_st* context) : context(context) {}
    bool is_gone() const { return is_destroyed || generation != context->generation; }
};

struct CUstream_st : Resource {
    using Resource::Resource;
    bool is_blocking = true;
    bool has_thread = false;
    std::deque<standin::Work> queue;
    size_t queued = 0, wanted = 0, finished = 0;
    std::condition_variable stirred;
};

struct CUfunc_st {
    CUmod_st* module;
    const standin::KernelInfo* info;
    size_t dynamic_shared_limit = standin::default_shared_bytes;
};

struct CUmod_st : Resource {
    using Resource::Resource;
    void* library = nullptr;
    std::deque<CUfunc_st> functions;
};

namespace standin {

struct Driver {
    std::mutex mutex;
    std::condition_variable progress;
    bool is_initialized = false;
    std::vector<Context*> contexts;
    std::map<const char*, Block*> blocks;
};

// Never destroyed, because the streams' threads may run while the process exits.
inline Driver& driver = *new Driver;

// The entry point that this thread is in, for messages.
inline thread_local const char* entry_point = "";

// Leaves the entry point with an error code, and notes why.
[[noreturn]] void refuse(CUresult code, const char* format, ...) __attribute__((format(printf, 2, 3)));

// Runs the body of an entry point under the lock.
CUresult serve(const char* name, const std::function<void(Lock&)>& body);
#define SERVE(...) \
    return standin::serve(__func__, [&]([[maybe_unused]] standin::Lock& lock) { __VA_ARGS__; })

// Whether STANDIN_SABOTAGE asks the driver to act as if its caller had made this mistake.
bool is_sabotaged(const char* mistake);

// These are called under the lock.
Context& context_at(CUdevice ordinal);
Context& physical_context(int device);
Context& current();
void check_healthy(const Context& context);
Stream& stream_of(CUstream handle);
Stream& current_stream(CUstream handle);
Point push(Stream& stream, std::function<bool()> step, std::vector<Point> after = {});
void wait_for(Lock& lock, Point point);
void poll(Lock& lock, Point point);
void drain(Lock& lock, Context& context);
Block* block_at(const char* host);
const char* why_unusable(const Block& block, const Context& user);
Block& checked_block(const char* what, const Context* user, CUdeviceptr address, size_t bytes);
void check_live(const char* what, const Block& block);
void free_all(Context& context);

inline char* host_address(CUdeviceptr address) { return (char*)(address & ~device_bit); }
inline bool is_device_address(CUdeviceptr address) { return address >> 48 == device_bit >> 48; }

struct Launch {
    CUfunc_st* function;
    Index blocks, threads;
    size_t shared_bytes;
    std::vector<std::string> parameters;
};

// Runs a kernel to its end or to its first fault, with no lock held.
CUresult run_kernel(Launch& launch);

}  // namespace standin
