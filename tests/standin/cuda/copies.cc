// Copies and fills, which wait only where "API synchronization behavior" promises that they do.
#include "driver.h"

namespace standin {

// One end of a copy. Pageable memory has no block.
struct End {
    char* host;
    Block* block;
};

static End device_end(const Context* user, CUdeviceptr address, size_t bytes) {
    return {host_address(address), &checked_block(entry_point, user, address, bytes)};
}

static End host_end(const void* host, size_t bytes) {
    if (is_device_address(CUdeviceptr(host))) violation("%s: a device address for the host's", entry_point);
    Block* block = block_at((const char*)host);
    if (!block || block->kind != Block::Pinned) return {(char*)host, nullptr};
    return device_end(nullptr, CUdeviceptr(host), bytes);
}

static End any_end(CUdeviceptr address, size_t bytes) {
    return is_device_address(address) ? device_end(nullptr, address, bytes) : host_end((void*)address, bytes);
}

static End peer_end(CUcontext owner, CUdeviceptr address, size_t bytes) {
    End end = device_end(nullptr, address, bytes);
    if (end.block->owner != owner) {
        violation("%s: wrong device: the memory is not of the context given with it", entry_point);
    }
    return end;
}

static bool is_pinned(End end) { return end.block && end.block->kind == Block::Pinned; }

enum class Call { Async, Blocking };

static void copy(Lock& lock, Stream& stream, End to, End from, size_t bytes, Call call) {
    if (to.host < from.host + bytes && from.host < to.host + bytes) {
        violation("%s: the source and the destination overlap", entry_point);
    }
    // Pageable memory is read at once, and pinned memory only when the stream comes to the copy.
    std::string staged = from.block ? "" : std::string(from.host, bytes);
    Point done = push(stream, [=, what = entry_point, staged = std::move(staged)] {
        for (Block* block : {to.block, from.block}) {
            if (block) check_live(what, *block);
        }
        return memcpy(to.host, from.block ? from.host : staged.data(), bytes), true;
    });
    if (!to.block || (call == Call::Blocking && (is_pinned(to) || is_pinned(from)))) {
        wait_for(lock, done);
        check_healthy(*stream.context);
    }
}

template <class Element>
static void fill(Stream& stream, CUdeviceptr address, Element value, size_t count) {
    if (!count) return;
    if (address % sizeof value) refuse(CUDA_ERROR_INVALID_VALUE, "a misaligned address");
    End to = device_end(stream.context, address, count * sizeof value);
    push(stream, [=, what = entry_point] {
        check_live(what, *to.block);
        return std::fill_n((Element*)to.host, count, value), true;
    });
}

}  // namespace standin

using namespace standin;

#define COPY(handle, call, to, from)                \
    SERVE(Stream& queue = current_stream(handle);   \
          [[maybe_unused]] Context* user = queue.context; \
          if (bytes) copy(lock, queue, to, from, bytes, Call::call))

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    COPY(stream, Async, device_end(user, to, bytes), host_end(from, bytes));
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
    COPY(nullptr, Blocking, device_end(user, to, bytes), host_end(from, bytes));
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    COPY(stream, Async, host_end(to, bytes), device_end(user, from, bytes));
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
    COPY(nullptr, Blocking, host_end(to, bytes), device_end(user, from, bytes));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    COPY(stream, Async, device_end(user, to, bytes), device_end(user, from, bytes));
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    COPY(nullptr, Blocking, device_end(user, to, bytes), device_end(user, from, bytes));
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    COPY(stream, Async, any_end(to, bytes), any_end(from, bytes));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                           size_t bytes, CUstream stream) {
    COPY(stream, Async, peer_end(to_context, to, bytes), peer_end(from_context, from, bytes));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    SERVE(fill(current_stream(stream), to, value, count));
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
    SERVE(fill(current_stream(stream), to, value, count));
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    SERVE(fill(current_stream(stream), to, value, count));
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
    return cuMemsetD8Async(to, value, count, nullptr);
}
