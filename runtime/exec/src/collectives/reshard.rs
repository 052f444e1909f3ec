//! Carries out the steps of a [`route`].
//!
//! Even shards go through one collective for each line of the mesh. Uneven ones go as messages
//! between pairs, which need no padding.

use super::pieces_first;
use meshell_api::{
    Among, AxisPlacement, DTensorType, Error, Mesh, MeshAxis, Placement, ReduceOp, Region, Result,
    TensorAxis, text,
};
use meshell_ir::sharding::{Move, Step, Transfer, route};
use meshell_session::{Collective, Worker};
use meshell_tensor::Tensor;

/// This worker's shard, under `placement` on `mesh`, of the tensor of which it holds `shard` now.
/// Every worker of either mesh must call this. The result shares no memory with `shard`.
pub(crate) fn reshard(
    worker: &Worker,
    shard: Option<&Tensor>,
    from: &DTensorType,
    mesh: &Mesh,
    placement: &Placement,
) -> Result<Option<Tensor>> {
    let mut held = checked(worker, shard, from)?.cloned();
    for step in route(from, mesh, placement)? {
        held = match (&step.action, held) {
            (Move::PointToPoint, held) => exchange(worker, &step, held.as_ref(), step.transfers())?,
            (_, Some(held)) => along_lines(worker, &step, &held)?,
            (_, None) => None,
        };
    }
    let detach = |held: Tensor| match shard {
        Some(shard) if held.shares_storage(shard) => held.copy(),
        _ => held.contiguous(),
    };
    held.map(detach).transpose()
}

fn checked<'a>(
    worker: &Worker,
    shard: Option<&'a Tensor>,
    ty: &DTensorType,
) -> Result<Option<&'a Tensor>> {
    let Some(due) = ty.region(worker.rank()).map(|region| region.shape()) else { return Ok(None) };
    let found = match shard {
        Some(shard) if shard.shape() == due && shard.dtype() == ty.dtype() => {
            return Ok(Some(shard));
        }
        Some(shard) => format!("{} {}", shard.dtype(), text::shape(shard.shape())),
        None => "no tensor".to_owned(),
    };
    Err(Error::value(format!(
        "this worker's part of {ty} is {} {}, but it holds {found}",
        ty.dtype(),
        text::shape(&due)
    )))
}

/// A step within one mesh, on a worker of that mesh.
fn along_lines(worker: &Worker, step: &Step, held: &Tensor) -> Result<Option<Tensor>> {
    let (rank, mesh) = (worker.rank(), step.from.mesh());
    let (Some(before), Some(after)) = (step.from.region(rank), step.to.region(rank)) else {
        return Ok(None);
    };
    let axis = match &step.action {
        Move::Slice(_) => return part(held, &before, &after).map(Some),
        Move::ZeroFill(axis) => {
            let is_first = mesh.coordinates(rank).is_some_and(|place| place[axis.0] == 0);
            let keeps = is_first || cut(&step.from, *axis).is_some();
            if keeps && before == after {
                return Ok(Some(held.clone()));
            }
            let term = held.zeros_beside(held.dtype(), &after.shape())?;
            if keeps {
                part(&term, &after, &before)?.copy_from(held)?;
            }
            return Ok(Some(term));
        }
        Move::AllReduce(axes) => {
            let among = Among::Sets(mesh.groups_spanning(axes));
            return worker.collective(
                Collective::AllReduce(ReduceOp::Sum),
                &among,
                Some(held),
                None,
            );
        }
        Move::AllGather(axis) | Move::AllToAll(axis) | Move::ReduceScatter(axis) => *axis,
        Move::PointToPoint => unreachable!("it is not along a mesh axis"),
    };
    let line = worker.members(&Among::Sets(mesh.groups_along(axis)))?.unwrap_or_default();
    let is_even = |ty: &DTensorType, own: &Region| {
        line.iter().all(|&peer| ty.region(peer).is_some_and(|theirs| theirs.shape() == own.shape()))
    };
    let (count, among) = (line.len(), Among::Sets(vec![line.clone()]));
    let collective =
        |collective, sent: &Tensor| worker.collective(collective, &among, Some(sent), None);
    // Both an allgather and an all-to-all give the pieces of the joined axis, one after another.
    let join = |joined: usize, pieces: Option<Tensor>| {
        let rejoin =
            |pieces: Tensor| pieces.moveaxis(&[0], &[joined as isize])?.reshape(&after.shape());
        pieces.map(rejoin).transpose()
    };
    match (cut(&step.from, axis), cut(&step.to, axis)) {
        (None, Some(split)) => {
            let pieces = pieces_first(&padded(held, split, count)?, split, count)?;
            let sum = collective(Collective::ReduceScatter(ReduceOp::Sum), &pieces)?;
            sum.map(|sum| sum.squeeze(Some(&[0]))?.narrow(split, 0..after.0[split].len()))
                .transpose()
        }
        (Some(joined), None) if is_even(&step.from, &before) => {
            join(joined, collective(Collective::AllGather, &held.expand_dims(&[0])?)?)
        }
        (Some(joined), Some(split))
            if is_even(&step.from, &before) && is_even(&step.to, &after) =>
        {
            join(joined, collective(Collective::AllToAll, &pieces_first(held, split, count)?)?)
        }
        _ => exchange(worker, step, Some(held), transfers_within(&line, step)),
    }
}

/// The tensor axis that mesh axis `along` cuts.
fn cut(ty: &DTensorType, along: MeshAxis) -> Option<usize> {
    match ty.placement().axes()[along.0] {
        AxisPlacement::Shard(TensorAxis(axis)) => Some(axis),
        _ => None,
    }
}

/// `tensor`, lengthened by zeros until `axis` divides into `count` pieces.
fn padded(tensor: &Tensor, axis: usize, count: usize) -> Result<Tensor> {
    let mut shape = tensor.shape().to_vec();
    shape[axis] = shape[axis].next_multiple_of(count);
    if shape == tensor.shape() {
        return Ok(tensor.clone());
    }
    let longer = tensor.zeros_beside(tensor.dtype(), &shape)?;
    longer.narrow(axis, 0..tensor.shape()[axis])?.copy_from(tensor).map(|()| longer)
}

/// A view of the elements `wanted` in `tensor`, which holds the elements `held`.
fn part(tensor: &Tensor, held: &Region, wanted: &Region) -> Result<Tensor> {
    let ranges = held.0.iter().zip(&wanted.0);
    let ranges = ranges.map(|(held, wanted)| wanted.start - held.start..wanted.end - held.start);
    tensor.region(&ranges.collect::<Vec<_>>())
}

/// What each worker of `line` has of what each will hold.
fn transfers_within(line: &[usize], step: &Step) -> Vec<Transfer> {
    let transfer = |from: usize, to: usize| {
        let ranges = step.from.region(from)?.0.into_iter().zip(step.to.region(to)?.0);
        let region = Region(ranges.map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect());
        (!region.is_empty()).then_some(Transfer { from, to, region })
    };
    line.iter().flat_map(|&from| line.iter().filter_map(move |&to| transfer(from, to))).collect()
}

/// Makes this worker's `transfers`. A send waits for its receiver, which is safe because all
/// workers go through them in one order.
fn exchange(
    worker: &Worker,
    step: &Step,
    held: Option<&Tensor>,
    mut transfers: Vec<Transfer>,
) -> Result<Option<Tensor>> {
    let rank = worker.rank();
    transfers.retain(|transfer| transfer.from == rank || transfer.to == rank);
    // The pairs with one value of this key are disjoint, so they proceed side by side.
    transfers.sort_by_key(|transfer| transfer.from ^ transfer.to);
    let old = held.zip(step.from.region(rank));
    let is_filled = transfers.iter().any(|transfer| transfer.to == rank);
    let allocate = if is_filled { Tensor::empty_at } else { Tensor::zeros_at };
    let device = held.map_or(worker.device(), Tensor::device);
    let new = match step.to.region(rank) {
        Some(region) => Some((allocate(device, step.to.dtype(), &region.shape())?, region)),
        None => None,
    };
    for Transfer { from, to, region } in transfers {
        let source = old.as_ref().filter(|_| from == rank).map(|(old, at)| part(old, at, &region));
        let target = new.as_ref().filter(|_| to == rank).map(|(new, at)| part(new, at, &region));
        match (source.transpose()?, target.transpose()?) {
            (Some(source), Some(target)) => target.copy_from(&source)?,
            (Some(source), None) => worker.send(&source, to)?,
            (None, Some(target)) => worker.recv(&target, from)?,
            (None, None) => {}
        }
    }
    Ok(new.map(|(tensor, _)| tensor))
}
