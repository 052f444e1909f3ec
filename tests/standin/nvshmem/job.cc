// Joining and leaving a job, as NVSHMEM 3.4.5 does it.
#include "job.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <string>

#include "include/nvshmem_state.h"

namespace shmem {

constexpr size_t file_bytes = board_bytes + most_pes * heap_bytes;

// As with the real one, an id is of use only while its maker lives.
struct Id {
    pid_t maker;
    int file;
};

void leave(const char* call, const char* why) {
    std::fprintf(stderr, "%s: %s, exiting\n", call, why);
    _exit(255);
}

void require_ready(const char* call) {
    if (job.status < NVSHMEM_STATUS_IS_INITIALIZED) leave(call, "NVSHMEM is not initialized");
    if (standin::current_device() != job.device) standin::violation("%s in the context of another device", call);
    if (standin::sticky_error(job.device)) leave(call, "the device has failed");
}

void require_own_gpu(const char* call) {
    require_ready(call);
    if (job.status == NVSHMEM_STATUS_LIMITED_MPG) leave(call, "not supported with several PEs on a GPU");
}

void host_barrier() {
    const uint64_t round = ++job.board->on_host[job.pe];
    for (int peer = 0; peer < job.pes; peer++) {
        while (job.board->on_host[peer] < round) usleep(100);
    }
}

static Board* map_board(const nvshmemx_uniqueid_t& unique) {
    Id id;
    std::memcpy(&id, unique.internal, sizeof id);
    const std::string path = "/proc/" + std::to_string(id.maker) + "/fd/" + std::to_string(id.file);
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0) return nullptr;
    void* start = mmap(nullptr, file_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    close(file);
    return start == MAP_FAILED ? nullptr : static_cast<Board*>(start);
}

// Variables are read once, by the first call that makes an id or joins a job.
static bool has_multicast() {
    static const bool is_on = !standin::setting("NVSHMEM_DISABLE_NVLS", 0);
    return is_on;
}

static int status_after_setup() {
    const std::multiset<int> devices(job.board->devices, job.board->devices + job.pes);
    if (devices.contains(-1)) return NVSHMEM_STATUS_IS_BOOTSTRAPPED;
    for (int device : devices) {
        if (devices.count(device) == 1) continue;
        // As behind an NVSwitch, where a multicast group cannot hold a GPU twice.
        return has_multicast() ? NVSHMEM_STATUS_IS_BOOTSTRAPPED : NVSHMEM_STATUS_LIMITED_MPG;
    }
    return NVSHMEM_STATUS_IS_INITIALIZED;
}

static StandinNvshmemState* state_of(CUmodule module) {
    return static_cast<StandinNvshmemState*>(standin::module_symbol(module, "nvshmemi_device_state_d"));
}

}  // namespace shmem

using namespace shmem;

int nvshmemx_init_status() { return job.status; }
int nvshmem_my_pe() { return job.pe; }
int nvshmem_n_pes() { return job.pes; }

void nvshmemx_vendor_get_version_info(int* major, int* minor, int* patch) {
    *major = NVSHMEM_VENDOR_MAJOR_VERSION;
    *minor = NVSHMEM_VENDOR_MINOR_VERSION;
    *patch = NVSHMEM_VENDOR_PATCH_VERSION;
}

int nvshmemx_get_uniqueid(nvshmemx_uniqueid_t* unique) {
    const nvshmemx_uniqueid_t blank = NVSHMEMX_UNIQUEID_INITIALIZER;
    if (unique->version != blank.version) standin::violation("a unique id without its version");
    has_multicast();
    const Id id{getpid(), memfd_create("nvshmem", MFD_CLOEXEC)};
    if (id.file < 0 || ftruncate(id.file, file_bytes) != 0) return NVSHMEMX_ERROR_INTERNAL;
    std::memcpy(unique->internal, &id, sizeof id);
    return 0;
}

int nvshmemx_hostlib_init_attr(unsigned flags, nvshmemx_init_attr_t* attributes) {
    const nvshmemx_init_attr_t blank = NVSHMEMX_INIT_ATTR_INITIALIZER;
    const nvshmemx_uniqueid_args_t& given = attributes->args.uid_args;
    if (flags != NVSHMEMX_INIT_WITH_UNIQUEID || attributes->version != blank.version ||
        attributes->args.version != blank.args.version || given.version != blank.args.uid_args.version ||
        given.myrank < 0 || given.myrank >= given.nranks || given.nranks > most_pes) {
        standin::violation("nvshmemx_hostlib_init_attr with malformed attributes");
    }
    has_multicast();
    if (job.inits++ > 0) return 0;
    job.board = map_board(*given.id);
    // The listener behind an id serves one job.
    if (!job.board || job.board->joined++ >= given.nranks) return NVSHMEMX_ERROR_INTERNAL;
    job.pe = given.myrank;
    job.pes = given.nranks;
    job.board->devices[job.pe] = job.device = standin::current_device();
    host_barrier();
    job.status = status_after_setup();
    if (job.status != NVSHMEM_STATUS_IS_BOOTSTRAPPED) standin::adopt(job.device, job.board, sizeof(Arrivals));
    return 0;
}

void nvshmemx_hostlib_finalize() {
    if (--job.inits > 0) return;
    require_ready(__func__);
    if (!job.modules.empty()) standin::violation("NVSHMEM was finalized before a module that it knows");
    if (cuCtxSynchronize() != CUDA_SUCCESS) leave(__func__, "the device has failed");
    host_barrier();
    release_heap();
    standin::disown(standin::device_address(job.board));
    munmap(job.board, file_bytes);
    job = {};
}

int nvshmemx_cumodule_init(CUmodule module) {
    if (job.status < NVSHMEM_STATUS_IS_INITIALIZED) standin::violation("nvshmemx_cumodule_init before init");
    StandinNvshmemState* state = state_of(module);
    if (!state || cuCtxSynchronize() != CUDA_SUCCESS) return NVSHMEMX_ERROR_INTERNAL;
    *state = {job.pe, job.pes, heap_bytes, reinterpret_cast<uint64_t*>(job.board->on_device)};
    job.modules.insert(module);
    return 0;
}

int nvshmemx_cumodule_finalize(CUmodule module) {
    if (!job.modules.erase(module)) return NVSHMEMX_ERROR_INVALID_VALUE;
    *state_of(module) = {};
    return 0;
}
