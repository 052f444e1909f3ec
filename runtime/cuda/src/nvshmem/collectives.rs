//! NVSHMEM's own barrier and collectives. Each is matched on the host before it is queued.

use super::abi::TEAM_WORLD;
use super::job::Job;
use super::streams::{Lane, enter};
use super::{blocking, heap};
use meshell_api::{Error, ReduceOp, Result, text};
use meshell_session::Worker;
use meshell_tensor::Tensor;
use std::ffi::c_int;

#[derive(Clone, Copy)]
pub(super) enum Collective {
    Reduce(ReduceOp),
    ReduceScatter(ReduceOp),
    Fcollect,
    AllToAll,
    Broadcast { root: usize },
}

impl Collective {
    fn name(self) -> String {
        match self {
            Self::Reduce(op) => format!("reduce({op})"),
            Self::ReduceScatter(op) => format!("reduce_scatter({op})"),
            Self::Fcollect => "fcollect".to_owned(),
            Self::AllToAll => "alltoall".to_owned(),
            Self::Broadcast { root } => format!("broadcast(root={root})"),
        }
    }

    fn check(self, src: &Tensor, dst: &Tensor, pes: usize) -> Result<()> {
        let (name, sent) = (self.name(), src.size());
        let received = match self {
            Self::Broadcast { root } if root >= pes => {
                return Err(Error::value(format!("there is no PE {root}: the job has {pes}")));
            }
            Self::ReduceScatter(_) | Self::AllToAll if !sent.is_multiple_of(pes) => {
                let message = format!("{name} cannot split {sent} elements among {pes} PEs");
                return Err(Error::value(message));
            }
            Self::ReduceScatter(_) => sent / pes,
            Self::Fcollect => sent * pes,
            _ => sent,
        };
        if (dst.dtype(), dst.size()) != (src.dtype(), received) {
            return Err(Error::value(format!(
                "{name} gives {received} elements of {}, but dst is {} {}",
                src.dtype(),
                dst.dtype(),
                text::shape(dst.shape())
            )));
        }
        match dst.may_overlap(src) {
            true => Err(Error::value(format!("{name} needs a dst that does not overlap src"))),
            false => Ok(()),
        }
    }
}

impl Job {
    /// Holds the lane's later work until every PE's earlier work and puts are done.
    pub fn barrier(&self, worker: &Worker, lane: &Lane) -> Result<()> {
        self.check_device(lane.device())?;
        let stream = enter(&lane.stream)?;
        worker.agree("nvshmem.barrier", &[])?;
        worker.note_device_work();
        if !self.shares_gpus {
            // SAFETY: the library is ready.
            unsafe { (self.library.nvshmemx_barrier_all_on_stream)(stream) };
            return Ok(());
        }
        // PEs that share a GPU wait for each other on the host.
        let stream = stream.expose_provenance();
        // SAFETY: as above, and a lane's stream is never destroyed while the library is ready.
        blocking::run(worker, &self.gpu, "barrier", move |library| unsafe {
            (library.nvshmemx_barrier_all_on_stream)(std::ptr::with_exposed_provenance_mut(stream));
        })?;
        worker.agree("the end of nvshmem.barrier", &[]).map(drop)
    }

    /// Queues a collective of all PEs on the worker's own stream.
    pub fn collective(
        &self,
        worker: &Worker,
        collective: Collective,
        src: &Tensor,
        dst: &Tensor,
    ) -> Result<()> {
        let (library, pes, name) = (self.library, self.span.pes, collective.name());
        if self.shares_gpus {
            return Err(Error::runtime(format!(
                "NVSHMEM has no {name} while PEs share a GPU without MPS; give each worker its own \
                 GPU, or use the session's collectives"
            )));
        }
        let (from, to) = (heap::describe(src, "src")?, heap::describe(dst, "dst")?);
        collective.check(src, dst, pes)?;
        let reduction = match collective {
            Collective::Reduce(op) => Some(library.reduction(src.dtype(), op, false)?),
            Collective::ReduceScatter(op) => Some(library.reduction(src.dtype(), op, true)?),
            _ => None,
        };
        let stream = enter(self.gpu.stream())?;
        worker.agree(&format!("nvshmem.{name} of {from} into {to}"), &[])?;
        let (target, source, bytes) =
            (dst.device_address_mut()?, src.device_address()?, src.nbytes());
        if bytes == 0 {
            return Ok(());
        }
        let team = TEAM_WORLD;
        // SAFETY: all PEs pass the same symmetric memory, of the sizes that the call takes.
        let status = unsafe {
            // A collective may write to a PE that has not come to it, and still uses its `dst`.
            (library.nvshmemx_barrier_all_on_stream)(stream);
            match (reduction, collective) {
                (Some(reduce), _) => reduce(team, target, source, dst.size(), stream),
                (_, Collective::Fcollect) => {
                    (library.nvshmemx_fcollectmem_on_stream)(team, target, source, bytes, stream)
                }
                (_, Collective::Broadcast { root }) => {
                    let broadcast = library.nvshmemx_broadcastmem_on_stream;
                    broadcast(team, target, source, bytes, root as c_int, stream)
                }
                _ => (library.nvshmemx_alltoallmem_on_stream)(
                    team,
                    target,
                    source,
                    bytes / pes,
                    stream,
                ),
            }
        };
        match status {
            0 => Ok(()),
            _ => Err(blocking::give_up(format!("NVSHMEM's {name} failed with error {status}"))),
        }
    }
}
