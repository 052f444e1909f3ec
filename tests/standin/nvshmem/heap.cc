// The symmetric heap. Each block is a device allocation once for each PE, so bounds are checked.
#include <sys/mman.h>

#include <cstring>

#include "job.h"

namespace shmem {

constexpr size_t page = 4096;

static size_t offset_of(const void* address) { return CUdeviceptr(address) - standin::device_address(job.heap(job.pe)); }

static bool is_symmetric(size_t offset, size_t bytes) {
    auto block = job.blocks.upper_bound(offset);
    if (block == job.blocks.begin()) return false;
    --block;
    return offset < heap_bytes && offset + bytes <= block->first + block->second;
}

char* part_of(const char* call, const void* address, size_t bytes, int owner) {
    if (owner < 0 || owner >= job.pes) standin::violation("%s: there is no PE %d", call, owner);
    if (!is_symmetric(offset_of(address), bytes)) {
        standin::violation("%s: %zu bytes at %p are not symmetric", call, bytes, address);
    }
    return job.heap(owner) + offset_of(address);
}

// PEs that disagree here have different heaps from then on, and NVSHMEM does not notice.
static void agree(const char* call, size_t request) {
    require_ready(call);
    job.board->requests[job.pe] = request;
    host_barrier();
    for (int peer = 0; peer < job.pes; peer++) {
        if (job.board->requests[peer] != request) standin::violation("%s differs from PE %d's call", call, peer);
    }
    host_barrier();
}

static void release(size_t offset) {
    for (int owner = 0; owner < job.pes; owner++) standin::disown(standin::device_address(job.heap(owner) + offset));
    madvise(job.heap(job.pe) + offset, job.blocks[offset], MADV_REMOVE);
    job.blocks.erase(offset);
}

void release_heap() {
    while (!job.blocks.empty()) release(job.blocks.begin()->first);
}

}  // namespace shmem

using namespace shmem;

void* nvshmem_malloc(size_t bytes) {
    agree(__func__, bytes);
    size_t offset = 0;
    for (auto [start, size] : job.blocks) {
        if (offset + bytes + page <= start) break;
        offset = (start + size) / page * page + 2 * page;
    }
    if (bytes == 0 || bytes > heap_bytes || offset + bytes > heap_bytes) return nullptr;
    job.blocks[offset] = bytes;
    for (int owner = 0; owner < job.pes; owner++) standin::adopt(job.device, job.heap(owner) + offset, bytes);
    std::memset(job.heap(job.pe) + offset, 0xff, bytes);
    host_barrier();
    return reinterpret_cast<void*>(standin::device_address(job.heap(job.pe) + offset));
}

void nvshmem_free(void* address) {
    require_ready(__func__);
    if (!job.blocks.contains(offset_of(address))) standin::violation("nvshmem_free of %p, which is no block", address);
    agree(__func__, ~offset_of(address));
    release(offset_of(address));
}

void* nvshmem_ptr(const void* address, int pe) {
    const bool is_mapped = pe == job.pe || !standin::setting("NVSHMEM_DISABLE_P2P", 0);
    if (!is_mapped || pe < 0 || pe >= job.pes || !is_symmetric(offset_of(address), 1)) return nullptr;
    return reinterpret_cast<void*>(standin::device_address(job.heap(pe) + offset_of(address)));
}
