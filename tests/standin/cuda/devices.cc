// Devices, their primary contexts, and peer access.
#include "driver.h"
#include "hardware.h"

namespace standin {

// The top is the current context.
static thread_local Context* context_stack[16];
static thread_local int context_depth = 0;

static Context* top_context() { return context_depth ? context_stack[context_depth - 1] : nullptr; }

int device_count() { return setting("STANDIN_GPUS", 8); }

// The list ends before its first entry that names no device; a repeated one empties it.
static std::vector<int> visible_devices() {
    std::vector<int> visible;
    const char* list = getenv("CUDA_VISIBLE_DEVICES");
    for (int device = 0; !list && device < device_count(); device++) visible.push_back(device);
    while (list && *list) {
        std::string entry(list, strcspn(list, ","));
        list += entry.size() + (list[entry.size()] == ',');
        int named = -1;
        for (int device = 0; device < device_count(); device++) {
            bool is_uuid = entry.size() > 5 && std::string(UuidText(device).text).starts_with(entry);
            if (is_uuid || entry == std::to_string(device)) named = device;
        }
        if (named < 0) break;
        for (int device : visible) {
            if (device == named) return {};
        }
        visible.push_back(named);
    }
    return visible;
}

Context& context_at(CUdevice ordinal) {
    if (size_t(ordinal) >= driver.contexts.size()) throw CUDA_ERROR_INVALID_DEVICE;
    return *driver.contexts[ordinal];
}

Context& physical_context(int device) {
    for (Context* context : driver.contexts) {
        if (context->physical == device) return *context;
    }
    violation("device %d is not visible to this process", device);
}

void check_healthy(const Context& context) {
    if (CUresult error = context.sticky) throw error;
}

static Context& alive(Context* context) {
    if (!context) violation("%s: the thread has no current context", entry_point);
    if (!context->references) {
        violation("%s: the context of device %d has been released", entry_point, context->ordinal);
    }
    return *context;
}

Context& current() {
    check_healthy(alive(top_context()));
    return *top_context();
}

int current_device() { return top_context() ? top_context()->physical : -1; }

CUresult sticky_error(int device) {
    Lock lock(driver.mutex);
    return physical_context(device).sticky;
}

// A sticky error stays: NVIDIA promises recovery only in a new process.
static void destroy(Lock& lock, Context& context) {
    drain(lock, context);
    free_all(context);
    context.generation++;
    for (Stream* stream : context.streams) stream->stirred.notify_one();
    context.streams.clear();
    context.legacy_stream = nullptr;
    context.peers.clear();
    for (Context* other : driver.contexts) other->peers.erase(&context);
}

// The values are an H100's, but for the few multiprocessors, which keep grids small.
static int attribute(const Context& context, CUdevice_attribute which) {
#define ATTRIBUTE(name, value) \
    case CU_DEVICE_ATTRIBUTE_##name: return value
    switch (which) {
        ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR, 9);
        ATTRIBUTE(COMPUTE_CAPABILITY_MINOR, 0);
        ATTRIBUTE(COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT);
        ATTRIBUTE(MULTIPROCESSOR_COUNT, 2);
        ATTRIBUTE(WARP_SIZE, 32);
        ATTRIBUTE(L2_CACHE_SIZE, 50 << 20);
        ATTRIBUTE(CLOCK_RATE, 1980000);
        ATTRIBUTE(MAX_THREADS_PER_BLOCK, max_threads);
        ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR, 2048);
        ATTRIBUTE(MAX_REGISTERS_PER_BLOCK, 65536);
        ATTRIBUTE(MAX_BLOCK_DIM_X, 1024);
        ATTRIBUTE(MAX_BLOCK_DIM_Y, 1024);
        ATTRIBUTE(MAX_BLOCK_DIM_Z, 64);
        ATTRIBUTE(MAX_GRID_DIM_X, 0x7fffffff);
        ATTRIBUTE(MAX_GRID_DIM_Y, 65535);
        ATTRIBUTE(MAX_GRID_DIM_Z, 65535);
        ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK, default_shared_bytes);
        ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, max_shared_bytes);
        ATTRIBUTE(MAX_ACCESS_POLICY_WINDOW_SIZE, 128 << 20);
        ATTRIBUTE(UNIFIED_ADDRESSING, 1);
        ATTRIBUTE(MEMORY_POOLS_SUPPORTED, setting("STANDIN_MEMORY_POOLS", 1));
        ATTRIBUTE(PCI_DOMAIN_ID, 0);
        ATTRIBUTE(PCI_BUS_ID, pci_bus(context.physical));
        ATTRIBUTE(PCI_DEVICE_ID, 0);
        default: violation("the stand-in lacks device attribute %d", which);
    }
}

static void enable_peer(Context& peer, unsigned flags) {
    Context& context = current();
    if (flags) throw CUDA_ERROR_INVALID_VALUE;
    if (&peer == &context || !has_peer_access()) throw CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (!context.peers.insert(&peer).second) throw CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

}  // namespace standin

using namespace standin;

CUresult cuInit(unsigned flags) {
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    Lock lock(driver.mutex);
    if (driver.is_initialized) return CUDA_SUCCESS;
    for (int device : visible_devices()) {
        Context* context = new Context;
        context->ordinal = driver.contexts.size();
        context->physical = device;
        driver.contexts.push_back(context);
    }
    driver.is_initialized = !driver.contexts.empty();
    return driver.is_initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
    *version = driver_version();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) { SERVE(*count = driver.contexts.size()); }

CUresult cuDeviceGet(CUdevice* device, int ordinal) { SERVE(*device = context_at(ordinal).ordinal); }

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
    SERVE(context_at(device); snprintf(name, length, "%s", device_name));
}

CUresult cuDeviceGetUuid(CUuuid* id, CUdevice device) { SERVE(*id = uuid(context_at(device).physical)); }

CUresult cuDeviceGetPCIBusId(char* id, int length, CUdevice device) {
    SERVE(snprintf(id, length, "0000:%02X:00.0", pci_bus(context_at(device).physical)));
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
    SERVE(context_at(device); *bytes = device_bytes());
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
    SERVE(*value = attribute(context_at(device), which));
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
    SERVE(*can = &context_at(device) != &context_at(peer) && has_peer_access());
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    SERVE(check_healthy(context_at(device)); *context = &context_at(device); ++(*context)->references);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    SERVE(Context& context = alive(&context_at(device)); if (!--context.references) destroy(lock, context));
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) { SERVE(destroy(lock, context_at(device))); }

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) { SERVE(context_at(device)); }

CUresult cuCtxGetCurrent(CUcontext* context) { SERVE(*context = top_context()); }

CUresult cuCtxSetCurrent(CUcontext context) {
    SERVE(if (context_depth) context_depth--; if (context) context_stack[context_depth++] = &alive(context));
}

CUresult cuCtxPushCurrent(CUcontext context) {
    if (context_depth == std::ssize(context_stack)) violation("contexts are pushed and never popped");
    SERVE(context_stack[context_depth++] = &alive(context));
}

CUresult cuCtxPopCurrent(CUcontext* context) {
    if (!context_depth) return CUDA_ERROR_INVALID_CONTEXT;
    SERVE(if (context) *context = top_context(); context_depth--);
}

CUresult cuCtxGetDevice(CUdevice* device) {
    SERVE(if (!top_context()) throw CUDA_ERROR_INVALID_CONTEXT; *device = top_context()->ordinal);
}

CUresult cuCtxSynchronize() { SERVE(drain(lock, current()); current()); }

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) { SERVE(enable_peer(alive(peer), flags)); }
