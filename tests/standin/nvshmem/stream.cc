// Transfers, barriers and collectives, all of them queued work.
#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "job.h"

namespace shmem {

using Bytes = std::vector<char>;
// Makes this PE's result of all PEs' sources.
using Combine = std::function<Bytes(const std::vector<const char*>&)>;

static void queue(cudaStream_t stream, std::function<void()> work) {
    standin::enqueue(stream, [work] { return work(), true; });
}

static void queue_barrier(cudaStream_t stream) {
    standin::enqueue(stream, [round = uint64_t(0)]() mutable {
        Arrivals& arrivals = job.board->on_device;
        if (round == 0) round = ++arrivals[job.pe];
        return std::all_of(arrivals, arrivals + job.pes, [&](auto& theirs) { return theirs >= round; });
    });
    standin::hasten(stream);
}

// A network transport reaches only registered memory, so the local end must be symmetric too.
static void check_local_end(const char* call, const void* address, size_t bytes, int pe) {
    if (pe != job.pe && standin::setting("NVSHMEM_DISABLE_P2P", 0)) {
        part_of(call, address, bytes, job.pe);
    }
    standin::check_range(call, job.device, CUdeviceptr(address), bytes);
}

static int collective(const char* call, nvshmem_team_t team, void* dst, size_t dst_bytes, const void* src,
                      size_t src_bytes, cudaStream_t stream, Combine combine) {
    require_own_gpu(call);
    if (team != NVSHMEM_TEAM_WORLD) standin::violation("%s: the stand-in has only the world's team", call);
    std::vector<const char*> sources;
    for (int owner = 0; owner < job.pes; owner++) sources.push_back(part_of(call, src, src_bytes, owner));
    char* landing = part_of(call, dst, dst_bytes, job.pe);
    const bool overlap = landing < sources[job.pe] + src_bytes && sources[job.pe] < landing + dst_bytes;
    if (overlap) standin::violation("%s: the source overlaps the destination", call);
    queue_barrier(stream);
    queue(stream, [=] { std::memcpy(landing, combine(sources).data(), dst_bytes); });
    queue_barrier(stream);
    return 0;
}

// Joins the bytes from `start` on of each PE.
static Combine joining(size_t start, size_t bytes) {
    return [=](const std::vector<const char*>& sources) {
        Bytes joined;
        for (const char* source : sources) joined.insert(joined.end(), source + start, source + start + bytes);
        return joined;
    };
}

template <class T> static T apply(char op, T a, T b) {
    return op == '+' ? T(a + b) : op == '*' ? T(a * b) : op == '<' ? (b < a ? b : a) : (b > a ? b : a);
}

template <class T>
static int reduce(const char* call, char op, bool scatters, nvshmem_team_t team, T* dst, const T* src, size_t count,
                  cudaStream_t stream) {
    const size_t bytes = count * sizeof(T), first = scatters ? job.pe * count : 0;
    return collective(call, team, dst, bytes, src, scatters ? job.pes * bytes : bytes, stream, [=](auto& sources) {
        Bytes result(sources[0] + first * sizeof(T), sources[0] + first * sizeof(T) + bytes);
        T* totals = reinterpret_cast<T*>(result.data());
        for (size_t owner = 1; owner < sources.size(); owner++) {
            const T* theirs = reinterpret_cast<const T*>(sources[owner]) + first;
            for (size_t i = 0; i < count; i++) totals[i] = apply(op, totals[i], theirs[i]);
        }
        return result;
    });
}

}  // namespace shmem

using namespace shmem;

void nvshmemx_putmem_on_stream(void* dst, const void* src, size_t bytes, int pe, cudaStream_t stream) {
    require_ready(__func__);
    check_local_end(__func__, src, bytes, pe);
    queue(stream, [=, there = part_of(__func__, dst, bytes, pe)] {
        std::memcpy(there, standin::resolve("a put", job.device, CUdeviceptr(src), bytes), bytes);
    });
}

void nvshmemx_getmem_on_stream(void* dst, const void* src, size_t bytes, int pe, cudaStream_t stream) {
    require_ready(__func__);
    check_local_end(__func__, dst, bytes, pe);
    queue(stream, [=, there = part_of(__func__, src, bytes, pe)] {
        std::memcpy(standin::resolve("a get", job.device, CUdeviceptr(dst), bytes), there, bytes);
    });
}

void nvshmemx_signal_op_on_stream(uint64_t* flag, uint64_t value, int op, int pe, cudaStream_t stream) {
    require_ready(__func__);
    if (op != NVSHMEM_SIGNAL_SET) standin::violation("the stand-in's host only sets signals");
    auto* there = reinterpret_cast<uint64_t*>(part_of(__func__, flag, sizeof *flag, pe));
    queue(stream, [=] { __atomic_store_n(there, value, __ATOMIC_SEQ_CST); });
}

void nvshmemx_quiet_on_stream(cudaStream_t stream) { require_ready(__func__); }

void nvshmemx_barrier_all_on_stream(cudaStream_t stream) {
    require_ready(__func__);
    // PEs that share a GPU meet on the host.
    if (job.status == NVSHMEM_STATUS_LIMITED_MPG) host_barrier();
    queue_barrier(stream);
}

int nvshmemx_fcollectmem_on_stream(nvshmem_team_t team, void* dst, const void* src, size_t bytes, cudaStream_t stream) {
    return collective(__func__, team, dst, bytes * job.pes, src, bytes, stream, joining(0, bytes));
}

int nvshmemx_alltoallmem_on_stream(nvshmem_team_t team, void* dst, const void* src, size_t bytes, cudaStream_t stream) {
    return collective(__func__, team, dst, bytes * job.pes, src, bytes * job.pes, stream, joining(job.pe * bytes, bytes));
}

int nvshmemx_broadcastmem_on_stream(nvshmem_team_t team, void* dst, const void* src, size_t bytes, int root,
                                    cudaStream_t stream) {
    return collective(__func__, team, dst, bytes, src, bytes, stream,
                      [=](auto& sources) { return Bytes(sources.at(root), sources.at(root) + bytes); });
}

#define REDUCTION(NAME, T, OP, SCATTERS)                                                                         \
    int nvshmemx_##NAME##_on_stream(nvshmem_team_t team, T* dst, const T* src, size_t count, cudaStream_t stream) { \
        return reduce(__func__, OP, SCATTERS, team, dst, src, count, stream);                                    \
    }
#define BOTH(NAME, T, OP) REDUCTION(NAME##_reduce, T, OP, false) REDUCTION(NAME##_reducescatter, T, OP, true)
#define REDUCTIONS(NAME, T) \
    BOTH(NAME##_sum, T, '+') BOTH(NAME##_prod, T, '*') BOTH(NAME##_min, T, '<') BOTH(NAME##_max, T, '>')

REDUCTIONS(int8, int8_t)
REDUCTIONS(int16, int16_t)
REDUCTIONS(int32, int32_t)
REDUCTIONS(int64, int64_t)
REDUCTIONS(uint8, uint8_t)
REDUCTIONS(uint16, uint16_t)
REDUCTIONS(uint32, uint32_t)
REDUCTIONS(uint64, uint64_t)
REDUCTIONS(half, half)
REDUCTIONS(bfloat16, __nv_bfloat16)
REDUCTIONS(float, float)
REDUCTIONS(double, double)
