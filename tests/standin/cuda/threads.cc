// Runs a kernel: one block at a time, its threads as fibers. A thread that never waits hands its
// fiber to the next, so a kernel with no barrier needs only one. g++ calls the `__asan` functions
// below before each access that a kernel makes.
#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "driver.h"

namespace standin {

__thread Place standin_place;
__attribute__((aligned(1024))) __thread char standin_dynamic_shared[max_shared_bytes];

constexpr size_t stack_bytes = 256 << 10;
constexpr unsigned warp_size = 32;
// After this many accesses the block's other threads get a turn, in case this one spins on them.
constexpr unsigned accesses_per_turn = 1 << 16;

struct Span {
    const char* first = nullptr;
    size_t bytes = 0;

    bool holds(const char* address, size_t count) const {
        size_t offset = size_t(address) - size_t(first);
        return offset <= bytes && count <= bytes - offset;
    }
};

struct Fiber {
    jmp_buf resume;
    char* stack;
};

struct Thread {
    enum State { Ready, AtBarrier, InExchange, Done };
    State state = Ready;
    Fiber* fiber = nullptr;
    Index index;
    unsigned mask, source;
    unsigned long long offered;
    Exchange received;
};

struct Run {
    Launch& launch;
    std::vector<void*> parameters = {};
    std::vector<Thread> threads = {};
    Thread* thread = nullptr;
    jmp_buf scheduler = {};
    CUresult fault = CUDA_SUCCESS;
    int votes = 0;
    unsigned accesses = 0;
    bool has_paused = false;
    // The module's code and variables, and its `__shared__` variables, which are thread-local.
    Span image = {}, static_shared = {};
    std::vector<Block*> known_blocks = {};
};

struct FiberPool {
    std::vector<Fiber*> idle;

    ~FiberPool() {
        for (Fiber* fiber : idle) munmap(fiber->stack, stack_bytes), delete fiber;
    }
};

static __thread Run* run;
static thread_local FiberPool fibers;

// Unlike swapcontext, this makes no system call.
__attribute__((noinline)) static void jump(jmp_buf from, jmp_buf to) {
    if (!_setjmp(from)) _longjmp(to, 1);
}

static void suspend(Thread::State state) {
    run->thread->state = state;
    jump(run->thread->fiber->resume, run->scheduler);
}

static void fiber_main() {
    for (;;) {
        const KernelInfo& kernel = *run->launch.function->info;
        kernel.call(kernel.function, run->parameters.data());
        suspend(Thread::Done);
    }
}

__attribute__((noinline)) static void start_fiber(Thread& thread) {
    void* stack = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED) violation("no memory for a kernel's stack");
    thread.fiber = new Fiber{{}, (char*)stack};
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = {stack, 0, stack_bytes};
    makecontext(&start, fiber_main, 0);
    if (!_setjmp(run->scheduler)) setcontext(&start);
}

static void give_turn(Thread& thread) {
    run->thread = &thread;
    run->accesses = 0;
    standin_place.thread = thread.index;
    if (!thread.fiber && !fibers.idle.empty()) {
        thread.fiber = fibers.idle.back();
        fibers.idle.pop_back();
    }
    if (thread.fiber) {
        jump(run->scheduler, thread.fiber->resume);
    } else {
        start_fiber(thread);
    }
    if (thread.state == Thread::Done) fibers.idle.push_back(thread.fiber);
}

[[noreturn]] static void fault(CUresult code, const char* why) {
    auto [thread, block, threads, blocks] = standin_place;
    note("%s, block (%u, %u, %u), thread (%u, %u, %u): %s", run->launch.function->info->name, block.x, block.y,
         block.z, thread.x, thread.y, thread.z, why);
    run->fault = code;
    _longjmp(run->scheduler, 1);
}

// Completes the exchange that thread `at` waits in, if every live lane of its mask has come.
static bool complete_exchange(size_t at) {
    Thread* warp = &run->threads[at / warp_size * warp_size];
    unsigned width = std::min<size_t>(warp_size, &*run->threads.end() - warp);
    unsigned mask = run->threads[at].mask, lanes = 0, ballot = 0;
    for (unsigned lane = 0; lane < width; lane++) {
        if (!(mask >> lane & 1) || warp[lane].state == Thread::Done) continue;
        if (warp[lane].state != Thread::InExchange || warp[lane].mask != mask) return false;
        lanes |= 1u << lane;
        ballot |= unsigned(warp[lane].offered != 0) << lane;
    }
    for (unsigned lane = 0; lane < width; lane++) {
        if (!(lanes >> lane & 1)) continue;
        unsigned source = warp[lane].source;
        warp[lane].received = {lanes >> source & 1 ? warp[source].offered : ~0ull, ballot, lanes};
        warp[lane].state = Thread::Ready;
    }
    return true;
}

// Wakes the threads whose wait is over. Returns false when all are done.
static bool wake_threads() {
    size_t counts[4] = {};
    int votes = 0;
    for (size_t at = 0; at < run->threads.size(); at++) {
        Thread& thread = run->threads[at];
        if (thread.state == Thread::InExchange) complete_exchange(at);
        counts[thread.state]++;
        votes += thread.state == Thread::AtBarrier && thread.offered;
    }
    if (counts[Thread::Ready]) return true;
    if (counts[Thread::InExchange]) {
        violation("%s: a warp operation waits for lanes that never come", run->launch.function->info->name);
    }
    run->votes = votes;
    for (Thread& thread : run->threads) {
        if (thread.state == Thread::AtBarrier) thread.state = Thread::Ready;
    }
    return counts[Thread::AtBarrier];
}

static Index index_at(size_t at, Index extent) {
    return {unsigned(at % extent.x), unsigned(at / extent.x % extent.y), unsigned(at / extent.x / extent.y)};
}

static size_t volume(Index extent) { return size_t(extent.x) * extent.y * extent.z; }

static void run_block() {
    if (run->static_shared.bytes) memset((void*)run->static_shared.first, 0xff, run->static_shared.bytes);
    memset(standin_dynamic_shared, 0xff, run->launch.shared_bytes);
    for (Thread& thread : run->threads) thread.state = Thread::Ready, thread.fiber = nullptr;
    do {
        for (Thread& thread : run->threads) {
            if (thread.state == Thread::Ready) give_turn(thread);
            if (run->fault) return;
        }
        if (std::exchange(run->has_paused, false)) usleep(100);
    } while (wake_threads());
}

static int find_module_memory(dl_phdr_info* library, size_t, void*) {
    Span image{(const char*)library->dlpi_addr}, shared{(const char*)library->dlpi_tls_data};
    for (int at = 0; at < library->dlpi_phnum; at++) {
        const auto& segment = library->dlpi_phdr[at];
        if (segment.p_type == PT_LOAD) image.bytes = segment.p_vaddr + segment.p_memsz;
        if (segment.p_type == PT_TLS) shared.bytes = segment.p_memsz;
    }
    if (!image.holds((const char*)run->launch.function->info->call, 1)) return 0;
    run->image = image;
    run->static_shared = shared;
    return 1;
}

CUresult run_kernel(Launch& launch) {
    Run state{launch};
    run = &state;
    // Looking up a thread-local variable makes the loader allocate them for this thread.
    dlsym(launch.function->module->library, "standin_first_shared");
    dl_iterate_phdr(find_module_memory, nullptr);
    for (std::string& parameter : launch.parameters) state.parameters.push_back(parameter.data());
    state.threads.resize(volume(launch.threads));
    for (size_t at = 0; at < state.threads.size(); at++) state.threads[at].index = index_at(at, launch.threads);
    for (size_t at = 0; at < volume(launch.blocks) && !state.fault; at++) {
        standin_place = {{}, index_at(at, launch.blocks), launch.threads, launch.blocks};
        run_block();
    }
    run = nullptr;
    return state.fault;
}

int standin_barrier(int vote) {
    run->thread->offered = vote;
    suspend(Thread::AtBarrier);
    return run->votes;
}

Exchange standin_exchange(unsigned mask, unsigned long long value, unsigned source) {
    Thread& thread = *run->thread;
    if (!(mask >> (&thread - run->threads.data()) % warp_size & 1)) {
        violation("%s: a warp operation's mask lacks the calling lane", run->launch.function->info->name);
    }
    thread.mask = mask;
    thread.offered = value;
    thread.source = source % warp_size;
    suspend(Thread::InExchange);
    return thread.received;
}

void standin_pause() {
    run->has_paused = true;
    suspend(Thread::Ready);
}

void standin_trap() { fault(CUDA_ERROR_LAUNCH_FAILED, "trap"); }

void standin_assert(const char* condition, const char* file, int line) {
    fprintf(stderr, "%s:%d: Assertion `%s` failed.\n", file, line, condition);
    fault(CUDA_ERROR_ASSERT, "a failed assertion");
}

static const char* why_untouchable(const char* address, size_t bytes) {
    Lock lock(driver.mutex);
    Block* block = block_at(address);
    if (!block || !block->holds(address, bytes)) return "an access outside any allocation";
    const char* why = why_unusable(*block, *run->launch.function->module->context);
    if (why) violation("%s: %s", run->launch.function->info->name, why);
    run->known_blocks.push_back(block);
    return nullptr;
}

void standin_touch(const void* pointer, Size bytes) {
    // A module's constructors run outside any kernel.
    if (!run) return;
    if (++run->accesses == accesses_per_turn) suspend(Thread::Ready);
    auto address = (const char*)pointer;
    if (Span{run->thread->fiber->stack, stack_bytes}.holds(address, bytes)) return;
    for (Block* block : run->known_blocks) {
        if (block->holds(address, bytes) && block->life == Block::Live) return;
    }
    Span dynamic_shared{standin_dynamic_shared, run->launch.shared_bytes};
    Span place{(const char*)&standin_place, sizeof standin_place};
    for (Span span : {place, run->static_shared, dynamic_shared, run->image}) {
        if (span.holds(address, bytes)) return;
    }
    if (const char* why = why_untouchable(address, bytes)) fault(CUDA_ERROR_ILLEGAL_ADDRESS, why);
}

static void touch_aligned(const void* address, size_t bytes) {
    // g++ also calls the 16-byte check for structs that are aligned to only 8.
    if (run && size_t(address) % std::min<size_t>(bytes, 8)) {
        fault(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access");
    }
    standin_touch(address, bytes);
}

extern "C" {
#define ACCESS_CHECKS(bytes)                                                          \
    void __asan_load##bytes##_noabort(void* address) { touch_aligned(address, bytes); } \
    void __asan_store##bytes##_noabort(void* address) { touch_aligned(address, bytes); }
ACCESS_CHECKS(1)
ACCESS_CHECKS(2)
ACCESS_CHECKS(4)
ACCESS_CHECKS(8)
ACCESS_CHECKS(16)
void __asan_loadN_noabort(void* address, size_t bytes) { standin_touch(address, bytes); }
void __asan_storeN_noabort(void* address, size_t bytes) { standin_touch(address, bytes); }
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const void*) {}
void __asan_after_dynamic_init() {}

// A GPU would go on with an unspecified value, and the host would end the process.
void __ubsan_handle_divrem_overflow(void*, void*, void*) {
    fault(CUDA_ERROR_LAUNCH_FAILED, "an integer division by zero");
}
}

}  // namespace standin
