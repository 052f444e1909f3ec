// Allocations: plain, pooled and pinned, with their owners and lifetimes.
#include <sys/mman.h>

#include "driver.h"
#include "hardware.h"

namespace standin {

// As a float of any width it is a NaN.
constexpr int poison = 0xff;
constexpr size_t page_bytes = 4096;

// Never the same address twice, and a gap after each allocation.
static char* fresh_addresses(size_t bytes) {
    static char *next, *end;
    size_t taken = (bytes + 256 + 255) / 256 * 256;
    if (taken > size_t(end - next)) {
        size_t reserved = taken + (64 << 20);
        void* region = mmap(nullptr, reserved, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (region == MAP_FAILED) throw CUDA_ERROR_OUT_OF_MEMORY;
        next = (char*)region;
        end = next + reserved;
    }
    next += taken;
    return next - taken;
}

static Block& add_block(Context& owner, char* host, size_t bytes, Block::Kind kind) {
    driver.blocks.erase(driver.blocks.lower_bound(host), driver.blocks.lower_bound(host + bytes));
    auto life = kind == Block::Pooled ? Block::Unborn : Block::Live;
    return *(driver.blocks[host] = new Block{host, bytes, kind, &owner, life});
}

static Block& allocate(Context& context, size_t bytes, Block::Kind kind) {
    if (!bytes) refuse(CUDA_ERROR_INVALID_VALUE, "an allocation of 0 bytes");
    Context* owner = &context;
    if (kind != Block::Pinned) {
        if (is_sabotaged("wrong-device")) owner = &context_at((context.ordinal + 1) % driver.contexts.size());
        if (bytes > device_bytes() - owner->used_bytes) throw CUDA_ERROR_OUT_OF_MEMORY;
        owner->used_bytes += bytes;
    }
    Block& block = add_block(*owner, fresh_addresses(bytes), bytes, kind);
    memset(block.host, poison, bytes);
    return block;
}

static void release(Block& block) {
    block.is_released = true;
    if (block.kind == Block::Plain || block.kind == Block::Pooled) block.owner->used_bytes -= block.bytes;
}

// Gives whole pages back to the system. The host faults if it touches freed pinned memory there.
static void discard(Block& block) {
    block.life = Block::Freed;
    if (block.kind == Block::Adopted) return;
    memset(block.host, poison, std::min(block.bytes, page_bytes));
    size_t first = (size_t(block.host) + page_bytes - 1) & -page_bytes;
    size_t end = size_t(block.host + block.bytes) & -page_bytes;
    if (first >= end) return;
    madvise((void*)first, end - first, MADV_DONTNEED);
    if (block.kind == Block::Pinned) mprotect((void*)first, end - first, PROT_NONE);
}

// Pooled memory belongs to the device, and outlives the context.
void free_all(Context& context) {
    for (auto [host, block] : driver.blocks) {
        if (block->owner != &context || block->is_released || block->kind == Block::Pooled) continue;
        release(*block);
        discard(*block);
    }
}

// The allocation that holds this address, or that ends at it.
Block* block_at(const char* host) {
    auto after = driver.blocks.upper_bound(host);
    if (after == driver.blocks.begin()) return nullptr;
    Block* block = std::prev(after)->second;
    return block->holds(host, 0) ? block : nullptr;
}

// Enabling peer access does not open a pool; only the pool's own access list does.
static bool is_reachable(const Block& block, const Context& user) {
    if (block.owner == &user || block.kind == Block::Pinned) return true;
    if (block.kind == Block::Pooled) return block.pool->guests.contains(const_cast<Context*>(&user));
    return user.peers.contains(block.owner);
}

static const char* why_dead(const Block& block) {
    if (block.life == Block::Freed) return "use after free";
    return block.life == Block::Unborn ? "use before the allocating stream has come to the allocation" : nullptr;
}

const char* why_unusable(const Block& block, const Context& user) {
    return is_reachable(block, user) ? why_dead(block) : "wrong device: the memory is another device's";
}

// With no `user`, the memory may be any device's.
static Block& bounded_block(const char* what, const Context* user, CUdeviceptr address, size_t bytes) {
    Block* block = block_at(host_address(address));
    if (!block || is_device_address(address) == (block->kind == Block::Pinned)) {
        violation("%s: %#llx is neither device memory nor pinned", what, address);
    }
    if (!block->holds(host_address(address), bytes)) {
        violation("%s: out of bounds: %zu bytes at offset %td of an allocation of %zu", what, bytes,
                  host_address(address) - block->host, block->bytes);
    }
    if (user && !is_reachable(*block, *user)) {
        violation("%s: wrong device: device %d uses memory of device %d with no peer access", what,
                  user->ordinal, block->owner->ordinal);
    }
    return *block;
}

Block& checked_block(const char* what, const Context* user, CUdeviceptr address, size_t bytes) {
    Block& block = bounded_block(what, user, address, bytes);
    if (block.is_released) violation("%s: use after free of an allocation of %zu bytes", what, block.bytes);
    return block;
}

void check_range(const char* what, int device, CUdeviceptr address, size_t bytes) {
    Lock lock(driver.mutex);
    if (bytes) checked_block(what, &physical_context(device), address, bytes);
}

void check_live(const char* what, const Block& block) {
    if (const char* why = why_dead(block)) violation("%s: %s, of %zu bytes", what, why, block.bytes);
}

void* resolve(const char* what, int device, CUdeviceptr address, size_t bytes) {
    if (!bytes) return nullptr;
    Lock lock(driver.mutex);
    check_live(what, bounded_block(what, &physical_context(device), address, bytes));
    return host_address(address);
}

CUdeviceptr adopt(int device, void* host, size_t bytes) {
    Lock lock(driver.mutex);
    return device_address(add_block(physical_context(device), (char*)host, bytes, Block::Adopted).host);
}

// The allocation that starts at `address`, which the caller may free.
static Block& freeable(CUdeviceptr address, std::initializer_list<Block::Kind> kinds) {
    Block& block = checked_block(entry_point, nullptr, address, 0);
    if (block.host != host_address(address)) violation("%s: not the start of an allocation", entry_point);
    for (Block::Kind kind : kinds) {
        if (block.kind == kind) return block;
    }
    violation("%s: the memory is of a kind that another call frees", entry_point);
}

void disown(CUdeviceptr address) {
    Lock lock(driver.mutex);
    entry_point = __func__;
    Block* block = block_at(host_address(address));
    // The release of its context has freed it.
    if (block && block->is_released && !block->owner->references) return;
    release(freeable(address, {Block::Adopted}));
    discard(*block);
}

// The driver waits for the whole device first, unless the memory is a pool's.
static void free_now(Lock& lock, Block& block) {
    release(block);
    if (block.kind != Block::Pooled) drain(lock, *block.owner);
    discard(block);
}

static void free_in_order(Stream& stream, Block& block) {
    release(block);
    if (is_sabotaged("early-free")) return discard(block);
    push(stream, [&block] { return check_live("cuMemFreeAsync", block), discard(block), true; });
}

static CUdeviceptr allocate_in_order(Stream& stream, size_t bytes) {
    if (!setting("STANDIN_MEMORY_POOLS", 1)) throw CUDA_ERROR_NOT_SUPPORTED;
    if (!bytes) return 0;
    Block& block = allocate(*stream.context, bytes, Block::Pooled);
    block.pool = &block.owner->pool;
    push(stream, [&block] {
        Block::Life unborn = Block::Unborn;
        return block.life.compare_exchange_strong(unborn, Block::Live), true;
    });
    return device_address(block.host);
}

static void set_access(CUmemPoolHandle_st& pool, const CUmemAccessDesc& access) {
    if (access.location.type != CU_MEM_LOCATION_TYPE_DEVICE) throw CUDA_ERROR_INVALID_VALUE;
    Context* guest = &context_at(access.location.id);
    if (guest != pool.owner && !has_peer_access()) throw CUDA_ERROR_INVALID_DEVICE;
    if (access.flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) {
        pool.guests.erase(guest);
    } else {
        pool.guests.insert(guest);
    }
}

}  // namespace standin

using namespace standin;

CUresult cuMemGetInfo(size_t* free, size_t* total) {
    SERVE(*total = device_bytes(); *free = *total - current().used_bytes);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
    SERVE(*address = device_address(allocate(current(), bytes, Block::Plain).host));
}

CUresult cuMemFree(CUdeviceptr address) {
    SERVE(current(); if (address) free_now(lock, freeable(address, {Block::Plain, Block::Pooled})));
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
    SERVE(*address = allocate_in_order(current_stream(stream), bytes));
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
    SERVE(Stream& stream = current_stream(handle);
          if (address) free_in_order(stream, freeable(address, {Block::Plain, Block::Pooled})));
}

CUresult cuMemHostAlloc(void** host, size_t bytes, unsigned flags) {
    SERVE(*host = allocate(current(), bytes, Block::Pinned).host);
}

CUresult cuMemAllocHost(void** host, size_t bytes) { return cuMemHostAlloc(host, bytes, 0); }

CUresult cuMemFreeHost(void* host) {
    SERVE(current(); free_now(lock, freeable(CUdeviceptr(host), {Block::Pinned})));
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned flags) {
    SERVE(checked_block(entry_point, &current(), CUdeviceptr(host), 1); *address = CUdeviceptr(host));
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
    if (!setting("STANDIN_MEMORY_POOLS", 1)) return CUDA_ERROR_NOT_SUPPORTED;
    SERVE(*pool = &context_at(device).pool);
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
    return cuDeviceGetDefaultMemPool(pool, device);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void* value) {
    SERVE(if (!pool || !value) throw CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t kept_bytes) {
    SERVE(if (!pool) throw CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc* list, size_t count) {
    SERVE(for (size_t at = 0; at < count; at++) set_access(*pool, list[at]));
}
