// Collectives, sends and groups: each is checked, and described as messages between ranks.
#include <cstring>
#include <utility>

#include "communicator.h"

namespace nccl {
namespace {

struct Group {
  int depth = 0;
  ncclComm_t comm = nullptr;
  CUstream stream = nullptr;
  std::vector<Operation> operations;
  ncclResult_t status = ncclSuccess;
};
thread_local Group group;

Operation describe(const char* call, size_t count, ncclDataType_t dtype, int op = 0, int root = 0) {
  Operation operation{};
  operation.signature = {{}, count, dtype, op, root, 0};
  strncpy(operation.signature.call, call, sizeof operation.signature.call - 1);
  return operation;
}

// Buffers are apart, or in place in the one way that NCCL documents for the call.
void check_overlap(const Operation& it, CUdeviceptr src_in_place) {
  if (it.src < it.dst + it.dst_bytes && it.dst < it.src + it.src_bytes && it.src != src_in_place) {
    standin::violation("%s: the buffers overlap, but not in place", it.signature.call);
  }
}

ncclResult_t check(const Communicator& comm, const Operation& it, CUstream stream) {
  const char* call = it.signature.call;
  if (comm.state == ncclInProgress) {
    return fail(ncclInvalidArgument, "the communicator's previous operation is in progress");
  }
  if (comm.state != ncclSuccess) return comm.state;
  if (standin::device_of(stream) != comm.device) {
    standin::violation("%s: the stream is not on the communicator's device", call);
  }
  if (it.signature.root < 0 || it.signature.root >= comm.ranks || it.signature.op >= ncclAvg ||
      size_of(ncclDataType_t(it.signature.dtype)) == 0) {
    return fail(ncclInvalidArgument, "a root, operation or type that the stand-in does not know");
  }
  for (const auto* pieces : {&it.sends, &it.recvs}) {
    for (const auto& piece : *pieces) {
      if (piece.peer < 0 || piece.peer >= comm.ranks) return fail(ncclInvalidArgument, "bad peer");
    }
  }
  if (it.src_bytes) standin::check_range(call, comm.device, it.src, it.src_bytes);
  if (it.dst_bytes) standin::check_range(call, comm.device, it.dst, it.dst_bytes);
  if (comm.rank == comm.ranks - 1 && is_faulty("STANDIN_NCCL_CALL_ERROR", it)) {
    return fail(ncclSystemError, "an injected failure");
  }
  return ncclSuccess;
}

// `complete` gives the operation its buffers and messages, for this rank of that many.
template <class Complete>
ncclResult_t issue(ncclComm_t handle, CUstream stream, Operation operation, Complete complete) {
  ncclGroupStart();
  {
    Use comm(handle);
    complete(operation, comm->rank, comm->ranks);
    if (group.comm && (group.comm != handle || group.stream != stream)) {
      standin::violation("NCCL: the stand-in has no groups of several communicators or streams");
    }
    if (group.status == ncclSuccess) group.status = check(*comm.handle, operation, stream);
  }
  group.comm = handle;
  group.stream = stream;
  group.operations.push_back(std::move(operation));
  ncclResult_t status = group.status, ended = ncclGroupEnd();
  return status == ncclSuccess ? ended : status;
}

void set_buffers(Operation& it, const void* src, size_t src_bytes, void* dst, size_t dst_bytes) {
  it.src = CUdeviceptr(src);
  it.dst = CUdeviceptr(dst);
  it.src_bytes = src_bytes;
  it.dst_bytes = dst_bytes;
}

}  // namespace

bool is_faulty(const char* name, const Operation& operation) {
  return standin::setting(name, -1) == long(std::max(operation.src_bytes, operation.dst_bytes));
}

}  // namespace nccl

using nccl::Operation;

ncclResult_t ncclGroupStart() {
  nccl::group.depth++;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (nccl::group.depth == 0) return nccl::fail(ncclInvalidUsage, "not in a group call");
  if (--nccl::group.depth > 0) return ncclSuccess;
  nccl::Group group = std::exchange(nccl::group, {});
  if (group.status != ncclSuccess || !group.comm) return group.status;
  nccl::Use comm(group.comm);
  comm->pending = std::move(group.operations);
  comm->stream = group.stream;
  return nccl::outcome(comm.handle);
}

ncclResult_t ncclAllReduce(const void* src, void* dst, size_t count, ncclDataType_t dtype,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  size_t bytes = count * nccl::size_of(dtype);
  auto complete = [&](Operation& it, int, int ranks) {
    nccl::set_buffers(it, src, bytes, dst, bytes);
    nccl::check_overlap(it, it.dst);
    it.reduces = true;
    for (int peer = 0; peer < ranks; peer++) it.sends.push_back({peer, 0, bytes});
    it.recvs = it.sends;
  };
  return nccl::issue(comm, stream, nccl::describe(__func__, count, dtype, op), complete);
}

ncclResult_t ncclReduceScatter(const void* src, void* dst, size_t count, ncclDataType_t dtype,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  size_t bytes = count * nccl::size_of(dtype);
  auto complete = [&](Operation& it, int rank, int ranks) {
    nccl::set_buffers(it, src, ranks * bytes, dst, bytes);
    nccl::check_overlap(it, it.dst - rank * bytes);
    it.reduces = true;
    for (int peer = 0; peer < ranks; peer++) {
      it.sends.push_back({peer, peer * bytes, bytes});
      it.recvs.push_back({peer, 0, bytes});
    }
  };
  return nccl::issue(comm, stream, nccl::describe(__func__, count, dtype, op), complete);
}

ncclResult_t ncclAllGather(const void* src, void* dst, size_t count, ncclDataType_t dtype,
                           ncclComm_t comm, cudaStream_t stream) {
  size_t bytes = count * nccl::size_of(dtype);
  auto complete = [&](Operation& it, int rank, int ranks) {
    nccl::set_buffers(it, src, bytes, dst, ranks * bytes);
    nccl::check_overlap(it, it.dst + rank * bytes);
    for (int peer = 0; peer < ranks; peer++) {
      it.sends.push_back({peer, 0, bytes});
      it.recvs.push_back({peer, peer * bytes, bytes});
    }
  };
  return nccl::issue(comm, stream, nccl::describe(__func__, count, dtype), complete);
}

ncclResult_t ncclBroadcast(const void* src, void* dst, size_t count, ncclDataType_t dtype, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  size_t bytes = count * nccl::size_of(dtype);
  auto complete = [&](Operation& it, int rank, int ranks) {
    nccl::set_buffers(it, src, rank == root ? bytes : 0, dst, bytes);
    if (rank == root) nccl::check_overlap(it, it.dst);
    // The empty messages let every rank compare its call with every other's.
    for (int peer = 0; peer < ranks; peer++) {
      it.sends.push_back({peer, 0, it.src_bytes});
      it.recvs.push_back({peer, 0, peer == root ? bytes : 0});
    }
  };
  return nccl::issue(comm, stream, nccl::describe(__func__, count, dtype, 0, root), complete);
}

ncclResult_t ncclSend(const void* src, size_t count, ncclDataType_t dtype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  auto complete = [&](Operation& it, int, int) {
    nccl::set_buffers(it, src, count * nccl::size_of(dtype), nullptr, 0);
    it.sends.push_back({peer, 0, it.src_bytes});
  };
  return nccl::issue(comm, stream, nccl::describe("ncclSend/Recv", count, dtype), complete);
}

ncclResult_t ncclRecv(void* dst, size_t count, ncclDataType_t dtype, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  auto complete = [&](Operation& it, int, int) {
    nccl::set_buffers(it, nullptr, 0, dst, count * nccl::size_of(dtype));
    it.recvs.push_back({peer, 0, it.dst_bytes});
  };
  return nccl::issue(comm, stream, nccl::describe("ncclSend/Recv", count, dtype), complete);
}
