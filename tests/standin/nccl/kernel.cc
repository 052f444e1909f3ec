// What runs on the stream. A send ends only when its bytes have been received, so work that is
// queued in an order which could hang on a GPU hangs here too.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <utility>

#include "communicator.h"

namespace nccl {
namespace {

// All that one kernel sends to one peer, or receives from it.
struct Traffic {
  std::vector<char> bytes;
  size_t done = 0;
};

class Kernel {
 public:
  Kernel(Handle comm, std::vector<Operation> operations)
      : comm_(std::move(comm)), operations_(std::move(operations)) {
    comm_->queued++;
  }
  ~Kernel() { retire(); }

  bool step() {
    if (!run()) return false;
    retire();
    return true;
  }

 private:
  bool run() {
    // After an abort NCCL's kernels stop waiting, so a neighbour may finish too, with garbage.
    const Seat& before = comm_->room->seats[(comm_->rank + comm_->ranks - 1) % comm_->ranks];
    if (comm_->is_aborted || before.has_aborted) return true;
    if (!std::exchange(has_begun_, true)) begin();
    if (is_stuck_) return false;
    bool is_over = true;
    for (auto& [peer, traffic] : outgoing_) is_over &= send(pipe(comm_->rank, peer), traffic);
    for (auto& [peer, traffic] : incoming_) is_over &= receive(peer, traffic);
    if (is_over) deliver();
    return is_over;
  }

  void retire() {
    if (!std::exchange(is_retired_, true)) comm_->queued--;
  }

  Pipe& pipe(int from, int to) { return comm_->room->pipes[from][to]; }

  char* memory(const Operation& it, CUdeviceptr address, size_t bytes) {
    return static_cast<char*>(standin::resolve(it.signature.call, comm_->device, address, bytes));
  }

  void begin() {
    for (const Operation& it : operations_) {
      if (comm_->rank == comm_->ranks - 1) {
        bool fails = is_faulty("STANDIN_NCCL_ASYNC_ERROR", it);
        if (fails) comm_->state = fail(ncclRemoteError, "an injected failure");
        is_stuck_ |= fails || is_faulty("STANDIN_NCCL_STALL", it);
      }
      const char* src = memory(it, it.src, it.src_bytes);
      auto signature = reinterpret_cast<const char*>(&it.signature);
      for (auto [peer, offset, length] : it.sends) {
        auto& bytes = outgoing_[peer].bytes;
        bytes.insert(bytes.end(), signature, signature + sizeof(Signature));
        bytes.insert(bytes.end(), src + offset, src + offset + length);
      }
      for (const auto& piece : it.recvs) {
        auto& bytes = incoming_[piece.peer].bytes;
        expected_[piece.peer].emplace_back(bytes.size(), &it.signature);
        bytes.resize(bytes.size() + sizeof(Signature) + piece.bytes);
      }
    }
  }

  static bool send(Pipe& pipe, Traffic& traffic) {
    size_t at = pipe.written % pipe_bytes, room = pipe_bytes - (pipe.written - pipe.read);
    size_t length = std::min({traffic.bytes.size() - traffic.done, room, pipe_bytes - at});
    memcpy(pipe.ring + at, traffic.bytes.data() + traffic.done, length);
    pipe.written += length;
    traffic.done += length;
    return traffic.done == traffic.bytes.size() && pipe.read == pipe.written;
  }

  bool receive(int peer, Traffic& traffic) {
    Pipe& from = pipe(peer, comm_->rank);
    size_t at = from.read % pipe_bytes, waiting = from.written - from.read;
    size_t length = std::min({traffic.bytes.size() - traffic.done, waiting, pipe_bytes - at});
    memcpy(traffic.bytes.data() + traffic.done, from.ring + at, length);
    from.read += length;
    traffic.done += length;
    for (auto [offset, own] : expected_[peer]) {
      const char* theirs = traffic.bytes.data() + offset;
      if (offset + sizeof *own <= traffic.done && memcmp(theirs, own, sizeof *own) != 0) {
        standin::violation("%s of %zu on rank %d does not match the %.23s of rank %d", own->call,
                           own->count, comm_->rank, theirs, peer);
      }
    }
    return traffic.done == traffic.bytes.size();
  }

  void deliver() {
    std::map<int, size_t> taken;
    for (const Operation& it : operations_) {
      char* dst = memory(it, it.dst, it.dst_bytes);
      for (auto [peer, offset, bytes] : it.recvs) {
        const char* message = incoming_[peer].bytes.data() + taken[peer] + sizeof(Signature);
        taken[peer] += sizeof(Signature) + bytes;
        if (it.reduces && peer > 0) {
          reduce(it.signature, dst, message, bytes);
        } else if (bytes > 0) {
          memcpy(dst + offset, message, bytes);
        }
      }
    }
  }

  Handle comm_;
  std::vector<Operation> operations_;
  std::map<int, Traffic> outgoing_, incoming_;
  std::map<int, std::vector<std::pair<size_t, const Signature*>>> expected_;
  bool has_begun_ = false, is_stuck_ = false, is_retired_ = false;
};

template <class T>
T combine(int op, T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (op == ncclMin || op == ncclMax) return op == ncclMin ? std::fmin(a, b) : std::fmax(a, b);
    return op == ncclSum ? a + b : a * b;
  } else {
    if (op == ncclMin || op == ncclMax) return op == ncclMin ? std::min(a, b) : std::max(a, b);
    return T(op == ncclSum ? uint64_t(a) + uint64_t(b) : uint64_t(a) * uint64_t(b));
  }
}

template <class T, T (*step)(int, T, T) = combine<T>>
void reduce_as(int op, void* total, const void* term, size_t bytes) {
  auto totals = static_cast<T*>(total);
  auto terms = static_cast<const T*>(term);
  for (size_t i = 0; i < bytes / sizeof(T); i++) totals[i] = step(op, totals[i], terms[i]);
}

template <float (*widen)(uint16_t), uint16_t (*narrow)(double)>
uint16_t combine_narrow(int op, uint16_t a, uint16_t b) {
  return narrow(combine(op, widen(a), widen(b)));
}

}  // namespace

bool launch(const Handle& comm) {
  // Connections are made at first use, and both ends have to take part.
  bool is_connected = true;
  for (const Operation& it : comm->pending) {
    for (const auto& piece : it.sends) {
      Pipe& pipe = comm->room->pipes[comm->rank][piece.peer];
      pipe.has_sender = true;
      is_connected &= pipe.has_receiver;
    }
    for (const auto& piece : it.recvs) {
      Pipe& pipe = comm->room->pipes[piece.peer][comm->rank];
      pipe.has_receiver = true;
      is_connected &= pipe.has_sender;
    }
  }
  if (!is_connected) return false;
  auto kernel = std::make_shared<Kernel>(comm, std::exchange(comm->pending, {}));
  if (standin::enqueue(comm->stream, [kernel] { return kernel->step(); }) != CUDA_SUCCESS) {
    comm->state = fail(ncclUnhandledCudaError, "Cuda failure");
  }
  standin::hasten(comm->stream);
  return true;
}

size_t size_of(ncclDataType_t dtype) {
  constexpr size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
  return size_t(dtype) < std::size(sizes) ? sizes[dtype] : 0;
}

void reduce(const Signature& signature, void* total, const void* term, size_t bytes) {
  using namespace standin;
  // In the order of ncclDataType_t.
  constexpr void (*reducers[])(int, void*, const void*, size_t) = {
      reduce_as<int8_t>,  reduce_as<uint8_t>,
      reduce_as<int32_t>, reduce_as<uint32_t>,
      reduce_as<int64_t>, reduce_as<uint64_t>,
      reduce_as<uint16_t, combine_narrow<from_half, to_half>>,
      reduce_as<float>,   reduce_as<double>,
      reduce_as<uint16_t, combine_narrow<from_bfloat, to_bfloat>>};
  reducers[signature.dtype](signature.op, total, term, bytes);
}

}  // namespace nccl
