//! A worker's communicators, one for each list of ranks that it has met, and their jobs.

use super::communicator::Communicator;
use super::library::Nccl;
use super::{parts, reduce, sharing};
use crate::device::{Event, Gpu, Watcher};
use meshell_api::{Error, Result};
use meshell_session::{Collective, Engine, Job, Members, Worker};
use meshell_tensor::{Accelerator, Tensor};
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

pub struct NcclEngine {
    nccl: &'static Nccl,
    gpu: Rc<Gpu>,
    links: RefCell<BTreeMap<Vec<usize>, Rc<Communicator>>>,
    /// The end of each unfinished job, oldest first.
    ends: RefCell<VecDeque<Event>>,
    spare_events: RefCell<Vec<Event>>,
}

impl NcclEngine {
    pub fn new(nccl: &'static Nccl, gpu: Rc<Gpu>) -> Rc<Self> {
        let (links, ends, spare_events) = Default::default();
        let engine = Rc::new(Self { nccl, gpu, links, ends, spare_events });
        engine.gpu.stream().watch(Rc::<Self>::downgrade(&engine));
        engine
    }

    fn queue(&self, link: &Communicator, members: &Members, job: Job) -> Result<()> {
        let count = members.ranks().len();
        let (collective, src, dst) = match job {
            Job::Send(tensor) => return link.exchange(members, &[(1, tensor.clone())], &[]),
            Job::Recv(tensor) => return link.exchange(members, &[], &[(0, tensor.clone())]),
            Job::Collective { collective, src, dst } => (collective, src, dst),
        };
        let split = |tensor: Option<&Tensor>| tensor.map_or(Ok(vec![]), |it| parts(it, count));
        match (collective, src, dst) {
            (Collective::AllReduce(op) | Collective::ReduceScatter(op), Some(src), Some(dst)) => {
                reduce::reduce(self.gpu.as_ref(), link, members, op, src, dst)
            }
            (Collective::AllGather, Some(src), Some(dst)) => link.allgather(members, src, dst),
            (Collective::Broadcast { root }, _, Some(dst)) => {
                link.broadcast(members, root, src.unwrap_or(dst), dst)
            }
            // NCCL has these three by name only since 2.28, and makes them of sends itself.
            (Collective::AllToAll, ..) => link.exchange(members, &split(src)?, &split(dst)?),
            (Collective::Scatter { root }, _, Some(dst)) => {
                link.exchange(members, &split(src)?, &[(root, dst.clone())])
            }
            (Collective::Gather { root }, Some(src), _) => {
                link.exchange(members, &[(root, src.clone())], &split(dst)?)
            }
            _ => Err(Error::runtime(format!("{collective:?} reached NCCL without its tensors"))),
        }
    }
}

impl Engine for NcclEngine {
    fn accelerator(&self) -> Rc<dyn Accelerator> {
        self.gpu.clone()
    }

    fn connect(&self, members: &Members) -> Result<()> {
        sharing::note_use();
        let mut id = if members.position() == 0 { self.nccl.unique_id()? } else { [0; 128] };
        members.share(&mut id)?;
        // Every member's device is idle by now, so nobody still needs the former communicator.
        self.links.borrow_mut().remove(members.ranks());
        let link = Rc::new(Communicator::join(self.nccl, self.gpu.stream(), members, id)?);
        // It is listed first, so that a failure is announced before it is aborted.
        self.links.borrow_mut().insert(members.ranks().to_vec(), link.clone());
        link.settle(members, "ncclCommInitRankConfig")
    }

    fn launch(&self, members: &Members, job: Job) -> Result<()> {
        let link = self.links.borrow().get(members.ranks()).cloned();
        let link = link.ok_or_else(|| Error::runtime("the workers are not connected"))?;
        let spare = self.spare_events.borrow_mut().pop();
        let end = spare.map_or_else(|| self.gpu.stream().event(), Ok)?;
        self.queue(&link, members, job)?;
        self.gpu.stream().record(&end)?;
        self.ends.borrow_mut().push_back(end);
        Ok(())
    }

    fn unfinished(&self) -> Result<usize> {
        let mut ends = self.ends.borrow_mut();
        while ends.front().map_or(Ok(false), Event::is_reached)? {
            self.spare_events.borrow_mut().extend(ends.pop_front());
        }
        // This comes second, since a job that has failed may look finished.
        self.links.borrow().values().try_for_each(|link| link.is_ready("NCCL").map(drop))?;
        Ok(ends.len())
    }

    fn abort(&self) {
        self.spare_events.borrow_mut().extend(self.ends.take());
        Communicator::abort_all(self.links.take().into_values().collect());
    }
}

impl Watcher for NcclEngine {
    fn check(&self) -> Result<()> {
        Worker::current().map_or(Ok(()), |worker| worker.watch_collectives())
    }
}
