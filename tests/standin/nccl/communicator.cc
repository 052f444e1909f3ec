// Making, asking and aborting communicators.
#include "communicator.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

namespace nccl {
namespace {

struct Id {
  uint64_t magic;
  int pid, file;
};
constexpr uint64_t id_magic = 0x6e63636c2d696421;

// Never destroyed, because workers may outlive `main`.
struct Globals {
  std::mutex lock;
  std::map<ncclComm_t, Handle> live;
  uintptr_t last_handle = 0;
  std::string last_error;
}& globals = *new Globals;

int version() { return int(standin::setting("STANDIN_NCCL_VERSION", NCCL_VERSION_CODE)); }

// NCCL reads this once in a process.
size_t host() {
  static const char* name = getenv("NCCL_HOSTID");
  return name ? std::hash<std::string>()(name) : 0;
}

void close_file(Communicator& comm) {
  if (comm.file >= 0) close(std::exchange(comm.file, -1));
}

ncclResult_t join(Communicator& comm) {
  const Seat* seats = comm.room->seats;
  for (int rank = 0; rank < comm.ranks; rank++) {
    if (!seats[rank].is_ready) return ncclInProgress;
  }
  close_file(comm);
  bool may_share = version() >= 23000 && standin::setting("NCCL_MULTI_RANK_GPU_ENABLE", 0);
  for (int rank = 0; rank < comm.ranks; rank++) {
    if (seats[rank].ranks != comm.ranks) return fail(ncclInvalidUsage, "mismatch in rank count");
    for (int other = 0; other < rank && !may_share; other++) {
      if (seats[rank].host == seats[other].host && seats[rank].device == seats[other].device) {
        return fail(ncclInvalidUsage, "Duplicate GPU detected");
      }
    }
  }
  comm.has_joined = true;
  return ncclSuccess;
}

void pause() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

}  // namespace

Communicator::~Communicator() {
  close_file(*this);
  if (room) munmap(room, sizeof(Room));
}

ncclResult_t fail(ncclResult_t status, const char* why) {
  std::lock_guard guard(globals.lock);
  globals.last_error = why;
  return status;
}

Use::Use(ncclComm_t comm) {
  std::lock_guard guard(globals.lock);
  auto found = globals.live.find(comm);
  if (found == globals.live.end()) standin::violation("NCCL: use of an aborted communicator");
  handle = found->second;
  if (handle->is_in_call.exchange(true)) {
    standin::violation("NCCL: two threads use one communicator at once");
  }
}

ncclResult_t advance(const Handle& comm) {
  // The first answer is always "in progress", so a caller that does not poll is found out.
  if (comm->state != ncclInProgress || comm->polls++ == 0) return comm->state;
  ncclResult_t expected = ncclInProgress;
  ncclResult_t next = !comm->has_joined ? join(*comm) : launch(comm) ? ncclSuccess : ncclInProgress;
  comm->state.compare_exchange_strong(expected, next);
  return comm->state;
}

ncclResult_t outcome(const Handle& comm) {
  comm->polls = 0;
  comm->state = ncclInProgress;
  while (comm->is_blocking && advance(comm) == ncclInProgress) pause();
  return comm->state;
}

}  // namespace nccl

ncclResult_t ncclGetVersion(int* version) {
  *version = nccl::version();
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t status) {
  static const char* names[] = {"no error",         "unhandled cuda error", "unhandled system error",
                                "internal error",   "invalid argument",     "invalid usage",
                                "remote process exited or there was a network error",
                                "NCCL operation in progress"};
  return size_t(status) < std::size(names) ? names[status] : "unknown result code";
}

const char* ncclGetLastError(ncclComm_t) {
  thread_local std::string copy;
  std::lock_guard guard(nccl::globals.lock);
  return (copy = nccl::globals.last_error).c_str();
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* out) {
  nccl::host();
  nccl::Id id{nccl::id_magic, getpid(), memfd_create("standin-nccl", MFD_CLOEXEC)};
  if (id.file < 0 || ftruncate(id.file, sizeof(nccl::Room)) != 0) {
    return nccl::fail(ncclSystemError, strerror(errno));
  }
  *out = {};
  memcpy(out->internal, &id, sizeof id);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* out, int ranks, ncclUniqueId unique_id, int rank,
                                    ncclConfig_t* given) {
  using namespace nccl;
  *out = nullptr;
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  if (given) memcpy(&config, given, std::min(given->size, sizeof config));
  if (config.magic != 0xcafebeef) return fail(ncclInvalidArgument, "the config is not initialized");
  for (int field : {config.cgaClusterSize, config.minCTAs, config.maxCTAs}) {
    if (field != NCCL_CONFIG_UNDEF_INT && field <= 0) return fail(ncclInvalidArgument, "bad config");
  }
  Id id;
  memcpy(&id, unique_id.internal, sizeof id);
  if (id.magic != id_magic) standin::violation("NCCL: the unique id is not one that NCCL made");
  if (rank < 0 || rank >= ranks || ranks > most_ranks) return fail(ncclInvalidArgument, "bad rank");

  auto comm = std::make_shared<Communicator>();
  comm->rank = rank;
  comm->ranks = ranks;
  comm->device = standin::current_device();
  comm->is_blocking = config.blocking != 0;
  if (comm->device < 0) standin::violation("NCCL: a communicator is made with no current context");
  if (standin::sticky_error(comm->device)) return fail(ncclUnhandledCudaError, "Cuda failure");
  if (rank == 0 && id.pid == getpid()) comm->file = id.file;
  auto path = "/proc/" + std::to_string(id.pid) + "/fd/" + std::to_string(id.file);
  int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  bool is_room = file >= 0 && lseek(file, 0, SEEK_END) == sizeof(Room);
  void* room = is_room ? mmap(nullptr, sizeof(Room), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
  if (file >= 0) close(file);
  if (room == MAP_FAILED) return fail(ncclRemoteError, "the maker of the unique id has gone");
  comm->room = static_cast<Room*>(room);
  Seat& seat = comm->room->seats[rank];
  if (seat.is_taken.exchange(true)) standin::violation("NCCL: rank %d joins one id twice", rank);
  seat.ranks = ranks;
  seat.device = comm->device;
  seat.host = host();
  seat.is_ready = true;
  {
    std::lock_guard guard(globals.lock);
    *out = reinterpret_cast<ncclComm_t>(globals.last_handle += 8);
    globals.live[*out] = comm;
  }
  return outcome(comm);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  *state = nccl::advance(nccl::Use(comm).handle);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
  nccl::Use comm(handle);
  {
    std::lock_guard guard(nccl::globals.lock);
    nccl::globals.live.erase(handle);
  }
  comm->is_aborted = true;
  if (comm->queued > 0) comm->room->seats[comm->rank].has_aborted = true;
  // Like NCCL, it waits for its own kernels, and so for whatever is queued before them.
  while (comm->queued > 0 && !standin::sticky_error(comm->device)) nccl::pause();
  return ncclSuccess;
}
