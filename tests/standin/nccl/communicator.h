// A communicator of the stand-in NCCL. Its ranks meet in a memory file that has no name.
#pragma once

#include <nccl.h>
#include <standin.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace nccl {

constexpr int most_ranks = 64;
constexpr size_t pipe_bytes = 256 << 10;

// Bytes on their way from one rank to another.
struct Pipe {
  std::atomic<bool> has_sender, has_receiver;
  std::atomic<size_t> written, read;
  char ring[pipe_bytes];
};

struct Seat {
  std::atomic<bool> is_taken, is_ready, has_aborted;
  int ranks, device;
  size_t host;
};

struct Room {
  Seat seats[most_ranks];
  Pipe pipes[most_ranks][most_ranks];
};

// What the two ends of a message must agree on.
struct Signature {
  char call[24];
  size_t count;
  int dtype, op, root, unused;
};

// One call. A send has no `dst`, and a recv no `src`.
struct Operation {
  struct Piece {
    int peer;
    size_t offset, bytes;
  };
  Signature signature;
  CUdeviceptr src, dst;
  size_t src_bytes, dst_bytes;
  std::vector<Piece> sends, recvs;
  bool reduces;
};

struct Communicator {
  ~Communicator();

  Room* room = nullptr;
  // Open while other ranks may still need it, if this process made the id.
  int file = -1;
  int rank, ranks, device;
  bool is_blocking, has_joined = false;
  std::atomic<ncclResult_t> state = ncclInProgress;
  std::atomic<bool> is_aborted = false, is_in_call = false;
  // The call that is in progress, and how often it has been asked about.
  std::vector<Operation> pending;
  CUstream stream = nullptr;
  int polls = 0;
  std::atomic<int> queued = 0;
};

using Handle = std::shared_ptr<Communicator>;

// Returns `status`, and keeps `why` for ncclGetLastError.
ncclResult_t fail(ncclResult_t status, const char* why);

// The communicator of one call. It is a violation if that is gone, or another thread is using it.
struct Use {
  explicit Use(ncclComm_t comm);
  ~Use() { handle->is_in_call = false; }
  Communicator* operator->() const { return handle.get(); }
  Handle handle;
};

// Takes the call in progress a step further, and returns the communicator's state.
ncclResult_t advance(const Handle& comm);

// What a call returns: at once for a non-blocking communicator, and at its end for another.
ncclResult_t outcome(const Handle& comm);

// Puts the pending operations on the stream, once the ranks that they need have called too.
bool launch(const Handle& comm);

// Whether the variable `name` asks for a fault in a call that takes this many bytes.
bool is_faulty(const char* name, const Operation& operation);

size_t size_of(ncclDataType_t dtype);

// Combines `term` into `total`, rounding at every step and dropping NaNs as NCCL does.
void reduce(const Signature& signature, void* total, const void* term, size_t bytes);

}  // namespace nccl
