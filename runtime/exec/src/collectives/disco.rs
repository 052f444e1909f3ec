//! TVM's operators, which run on all workers or on each group, and need even shards.

use super::{held, pieces_first, reduction, refusal};
use meshell_api::{Among, Result, text};
use meshell_ir::relax::{Argument, Call};
use meshell_session::{Args, Collective, Local, Worker};
use meshell_tensor::Tensor;

fn among(call: &Call) -> Among {
    if *call.get("in_group") == Argument::Bool(true) { Among::Group } else { Among::World }
}

/// Fails unless the call was written for `count` workers.
fn check_workers(call: &Call, count: usize) -> Result<()> {
    match *call.get("num_workers") {
        Argument::Int(written) if written != count as i64 => {
            let problem = format!(
                "num_workers is {written}, but it runs on {}; use a session of that many",
                text::count(count, "worker")
            );
            Err(refusal(call, problem))
        }
        _ => Ok(()),
    }
}

/// `whole` as one piece for each worker, along a new first axis.
fn shared_out(worker: &Worker, call: &Call, whole: &Tensor) -> Result<Tensor> {
    let (count, ndim) = (worker.world_size(), whole.ndim() as i64);
    let written = if let Argument::Int(axis) = *call.get("axis") { axis } else { 0 };
    match usize::try_from(if written < 0 { written + ndim } else { written }) {
        Ok(axis) if whole.shape().get(axis).is_some_and(|extent| extent % count == 0) => {
            pieces_first(whole, axis, count)
        }
        _ => {
            let shape = text::shape(whole.shape());
            Err(refusal(call, format!("axis {written} of {shape} has no {count} equal parts")))
        }
    }
}

pub(super) fn allreduce(worker: &Worker, call: &Call, args: Args) -> Result<Local> {
    let collective = Collective::AllReduce(reduction(call)?);
    worker.collective(collective, &among(call), Some(args.tensor(0, "x")?), None).map(held)
}

pub(super) fn allgather(worker: &Worker, call: &Call, args: Args) -> Result<Local> {
    let among = among(call);
    check_workers(call, worker.members(&among)?.map_or(0, |members| members.len()))?;
    worker.collective(Collective::AllGather, &among, Some(args.tensor(0, "x")?), None).map(held)
}

pub(super) fn broadcast(worker: &Worker, _: &Call, args: Args) -> Result<Local> {
    let whole = (worker.rank() == 0).then(|| args.tensor(0, "x")).transpose()?;
    worker.collective(Collective::Broadcast { root: 0 }, &Among::World, whole, None).map(held)
}

pub(super) fn scatter(worker: &Worker, call: &Call, args: Args) -> Result<Local> {
    check_workers(call, worker.world_size())?;
    let pieces = (worker.rank() == 0).then(|| shared_out(worker, call, args.tensor(0, "x")?));
    let pieces = pieces.transpose()?;
    worker
        .collective(Collective::Scatter { root: 0 }, &Among::World, pieces.as_ref(), None)
        .map(held)
}

pub(super) fn replica_to_shard(worker: &Worker, call: &Call, args: Args) -> Result<Local> {
    check_workers(call, worker.world_size())?;
    let pieces = shared_out(worker, call, args.tensor(0, "input")?)?;
    let own = pieces.narrow(0, worker.rank()..worker.rank() + 1)?;
    own.squeeze(Some(&[0]))?.copy().map(Local::Tensor)
}
