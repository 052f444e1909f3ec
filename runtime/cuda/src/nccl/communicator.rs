//! One non-blocking communicator. Each method returns once its work is on the stream, since the
//! next call on the communicator, and the next work on the stream, must not come before that.

use super::library::{Config, IN_PROGRESS, Nccl, Status};
use crate::device::Stream;
use crate::driver::CUstream;
use cudarc::nccl::sys::{ncclComm_t, ncclDataType_t, ncclRedOp_t, ncclUniqueId};
use meshell_api::Result;
use meshell_session::Members;
use meshell_tensor::Tensor;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

/// Whatever is only moved travels as bytes.
const BYTES: ncclDataType_t = ncclDataType_t::ncclUint8;

pub struct Communicator {
    nccl: &'static Nccl,
    handle: ncclComm_t,
    stream: Rc<Stream>,
}

fn input(tensor: &Tensor) -> Result<*const c_void> {
    tensor.device_address().map(|address| address as *const c_void)
}

fn output(tensor: &Tensor) -> Result<*mut c_void> {
    tensor.device_address_mut().map(|address| address as *mut c_void)
}

impl Communicator {
    /// Begins to join the communicator `id`. It is usable after [`settle`](Self::settle).
    pub fn join(
        nccl: &'static Nccl,
        stream: &Rc<Stream>,
        members: &Members,
        id: [u8; 128],
    ) -> Result<Self> {
        let id = ncclUniqueId { internal: id.map(|byte| c_char::from_ne_bytes([byte])) };
        let (count, rank) = (members.ranks().len() as c_int, members.position() as c_int);
        let mut config = Config::NON_BLOCKING;
        // NCCL takes the device from the thread's context.
        stream.bind()?;
        let mut joining = Self { nccl, handle: null_mut(), stream: stream.clone() };
        // SAFETY: it reads the config and writes the handle before it returns.
        let status = unsafe {
            (nccl.ncclCommInitRankConfig)(&mut joining.handle, count, id, rank, &mut config)
        };
        nccl.check("ncclCommInitRankConfig", status).map(|()| joining)
    }

    /// Whether no call is in progress. It fails if one, or the work that one has queued, has.
    pub fn is_ready(&self, call: &str) -> Result<bool> {
        let mut state = 0;
        // SAFETY: the handle is live, and it writes one status.
        let status = unsafe { (self.nccl.ncclCommGetAsyncError)(self.handle, &mut state) };
        self.nccl.check("ncclCommGetAsyncError", status)?;
        self.nccl.check(call, state).map(|()| state != IN_PROGRESS)
    }

    pub fn settle(&self, members: &Members, call: &str) -> Result<()> {
        members.wait(|| self.is_ready(call))
    }

    fn queue(
        &self,
        members: &Members,
        call: &str,
        issue: impl FnOnce(CUstream) -> Status,
    ) -> Result<()> {
        self.nccl.check(call, issue(self.stream.enter()?))?;
        self.settle(members, call)
    }

    /// An allreduce if `dst` is as large as `src`, and a reduce-scatter if it is one part of it.
    pub fn reduce(
        &self,
        members: &Members,
        (dtype, op): (ncclDataType_t, ncclRedOp_t),
        src: &Tensor,
        dst: &Tensor,
    ) -> Result<()> {
        let (call, function) = match src.size() == dst.size() {
            true => ("ncclAllReduce", self.nccl.ncclAllReduce),
            false => ("ncclReduceScatter", self.nccl.ncclReduceScatter),
        };
        let (from, to) = (input(src)?, output(dst)?);
        // SAFETY: both are contiguous tensors of this device and dtype, sized for the call.
        self.queue(members, call, |stream| unsafe {
            function(from, to, dst.size(), dtype, op, self.handle, stream)
        })
    }

    pub fn allgather(&self, members: &Members, src: &Tensor, dst: &Tensor) -> Result<()> {
        let (from, to) = (input(src)?, output(dst)?);
        // SAFETY: both are contiguous on this device, and `dst` holds one `src` for each member.
        self.queue(members, "ncclAllGather", |stream| unsafe {
            (self.nccl.ncclAllGather)(from, to, src.nbytes(), BYTES, self.handle, stream)
        })
    }

    /// Only the root's `src` is read.
    pub fn broadcast(
        &self,
        members: &Members,
        root: usize,
        src: &Tensor,
        dst: &Tensor,
    ) -> Result<()> {
        let (from, to, root) = (input(src)?, output(dst)?, root as c_int);
        // SAFETY: both are contiguous on this device, and of one size.
        self.queue(members, "ncclBroadcast", |stream| unsafe {
            (self.nccl.ncclBroadcast)(from, to, dst.nbytes(), BYTES, root, self.handle, stream)
        })
    }

    /// Sends and receives all at once. Each tensor comes with its peer's position, which may be
    /// this rank's own. Empty ones are left out, as they are at the other end.
    pub fn exchange(
        &self,
        members: &Members,
        sends: &[(usize, Tensor)],
        recvs: &[(usize, Tensor)],
    ) -> Result<()> {
        // Whatever can fail comes before the group, which must be closed once it is open.
        let list = |ends: &[(usize, Tensor)], address: fn(&Tensor) -> Result<*mut c_void>| {
            (ends.iter().filter(|(_, tensor)| tensor.size() > 0))
                .map(|(peer, tensor)| Ok((address(tensor)?, tensor.nbytes(), *peer as c_int)))
                .collect::<Result<Vec<_>>>()
        };
        let sends = list(sends, |tensor| input(tensor).map(<*const c_void>::cast_mut))?;
        let recvs = list(recvs, output)?;
        let (nccl, stream) = (self.nccl, self.stream.enter()?);
        // SAFETY: each range is a contiguous tensor of this device, and the group is closed.
        unsafe {
            nccl.check("ncclGroupStart", (nccl.ncclGroupStart)())?;
            let sent = sends.iter().try_for_each(|&(from, bytes, peer)| {
                nccl.check(
                    "ncclSend",
                    (nccl.ncclSend)(from, bytes, BYTES, peer, self.handle, stream),
                )
            });
            let received = recvs.iter().try_for_each(|&(to, bytes, peer)| {
                nccl.check("ncclRecv", (nccl.ncclRecv)(to, bytes, BYTES, peer, self.handle, stream))
            });
            sent.and(received).and(nccl.check("ncclGroupEnd", (nccl.ncclGroupEnd)()))?;
        }
        self.settle(members, "ncclGroupEnd")
    }

    /// Aborts them all at once: each abort waits for the communicator's own kernels, which may be
    /// queued behind a stuck one of another's.
    pub fn abort_all(links: Vec<Rc<Self>>) {
        let mut links: Vec<Self> = links.into_iter().filter_map(Rc::into_inner).collect();
        std::thread::scope(|scope| {
            for link in links.iter_mut().skip(1) {
                let (nccl, handle) = (link.nccl, link.handle.expose_provenance());
                let abort = move || {
                    // SAFETY: no other thread uses the handle any more. NCCL sets its own device.
                    unsafe { (nccl.ncclCommAbort)(std::ptr::with_exposed_provenance_mut(handle)) };
                };
                if std::thread::Builder::new().spawn_scoped(scope, abort).is_ok() {
                    link.handle = null_mut();
                }
            }
            links.clear();
        });
    }
}

impl Drop for Communicator {
    /// An abort is also the one ending that needs no help from the other ranks.
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // With a broken context this fails, and the abort still stops NCCL's threads.
            let _ = self.stream.bind();
            // SAFETY: no other thread uses the handle, and it is not used again.
            unsafe { (self.nccl.ncclCommAbort)(self.handle) };
        }
    }
}
