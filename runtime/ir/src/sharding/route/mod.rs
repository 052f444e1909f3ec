//! Plans how a tensor gets from one layout to another.
//!
//! Pending sums are taken first, on as little data as the target allows. Then no worker receives
//! an element that it holds or does not need: collectives along mesh axes are used where they
//! achieve that, and messages between pairs of workers elsewhere.

mod step;
#[cfg(test)]
mod tests;
mod transfers;

pub use step::{Move, Step};
pub use transfers::Transfer;

use AxisPlacement::{Partial, Replicate, Shard};
use meshell_api::{AxisPlacement, DTensorType, Mesh, MeshAxis, Placement, Result, TensorAxis};

/// The steps that bring a tensor of the type `from` to `placement` on `mesh`. There are none if
/// every worker already holds what it should. In the steps' types a mesh axis of one device is `R`.
pub fn route(from: &DTensorType, mesh: &Mesh, placement: &Placement) -> Result<Vec<Step>> {
    let target =
        plain(&DTensorType::new(from.shape(), from.dtype(), mesh.clone(), placement.clone())?)?;
    let mut route = Route { steps: Vec::new(), at: plain(from)? };
    let stays = from.mesh() == mesh;
    if stays {
        route.advance(&target, &[Kind::Local])?;
    }
    route.take_sums(&target)?;
    if stays {
        let mut collective = Route { steps: Vec::new(), at: route.at.clone() };
        collective
            .advance(&target, &[Kind::Local, Kind::AllToAll, Kind::AllGather, Kind::Spread])?;
        let sent: u128 = collective.steps.iter().map(Step::total_bytes).sum();
        if collective.at == target && sent <= transfers::missing_bytes(&route.at, &target) {
            route.steps.append(&mut collective.steps);
            return Ok(route.steps);
        }
    }
    // A shard is a term of a sum as it stands, so it need not leave its worker to become one.
    let mut midway = target.clone();
    for (axis, &entry) in route.at.placement().axes().iter().enumerate() {
        if stays && entry_of(&target, axis) == Partial && matches!(entry, Shard(_)) {
            let sharded = with_entries(&midway, &[axis], entry)?;
            if is_innermost(&sharded, axis, entry) {
                midway = sharded;
            }
        }
    }
    route.push(Move::PointToPoint, midway);
    route.advance(&target, &[Kind::Spread])?;
    Ok(route.steps)
}

/// The changes of one mesh axis's entry that need no sum, from the cheapest.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Local,
    AllToAll,
    AllGather,
    /// Into a pending sum. It comes last, since it can make the shards larger.
    Spread,
}

struct Route {
    steps: Vec<Step>,
    at: DTensorType,
}

impl Route {
    fn push(&mut self, action: Move, to: DTensorType) {
        let from = std::mem::replace(&mut self.at, to.clone());
        self.steps.push(Step { action, from, to });
    }

    /// Gives mesh axes their entries in `target` while one of `kinds` can, preferring the first.
    fn advance(&mut self, target: &DTensorType, kinds: &[Kind]) -> Result<()> {
        loop {
            let moves = (0..target.mesh().ndim()).filter_map(|axis| {
                let (kind, action) = self.direct_move(target, axis)?;
                Some((kinds.iter().position(|&allowed| allowed == kind)?, axis, action))
            });
            let Some((_, axis, action)) = moves.min_by_key(|&(rank, axis, _)| (rank, axis)) else {
                return Ok(());
            };
            self.push(action, with_entries(&self.at, &[axis], entry_of(target, axis))?);
        }
    }

    fn direct_move(&self, target: &DTensorType, axis: usize) -> Option<(Kind, Move)> {
        let (now, wanted) = (entry_of(&self.at, axis), entry_of(target, axis));
        if now == wanted || !is_innermost(&self.at, axis, now) || !self.can_cut(target, axis) {
            return None;
        }
        let along = MeshAxis(axis);
        match (now, wanted) {
            (Partial, _) => None,
            (_, Partial) => Some((Kind::Spread, Move::ZeroFill(along))),
            (Replicate, _) => Some((Kind::Local, Move::Slice(along))),
            (_, Replicate) => Some((Kind::AllGather, Move::AllGather(along))),
            _ => Some((Kind::AllToAll, Move::AllToAll(along))),
        }
    }

    /// Whether the cut that `target` makes along `axis` can be made now, and will stay.
    fn can_cut(&self, target: &DTensorType, axis: usize) -> bool {
        let wanted = entry_of(target, axis);
        let agrees =
            |outer| (entry_of(&self.at, outer) == wanted) == (entry_of(target, outer) == wanted);
        !matches!(wanted, Shard(_)) || is_innermost(&self.at, axis, wanted) && (0..axis).all(agrees)
    }

    /// Takes each pending sum that `target` does not keep. A reduce-scatter sends half as much as
    /// an allreduce, so only a sum that must end up replicated on its mesh takes the latter.
    fn take_sums(&mut self, target: &DTensorType) -> Result<()> {
        let stays = self.at.mesh() == target.mesh();
        let mut replicated = Vec::new();
        for MeshAxis(axis) in self.at.placement().mesh_axes(Partial) {
            let wanted = stays.then(|| entry_of(target, axis));
            let mut longest: Vec<usize> = (0..self.at.shape().len()).collect();
            longest.sort_by_key(|&cut| std::cmp::Reverse(self.at.shape()[cut]));
            let mut cuts =
                wanted.into_iter().chain(longest.into_iter().map(|cut| Shard(TensorAxis(cut))));
            match (wanted, cuts.find(|&cut| is_innermost(&self.at, axis, cut))) {
                (Some(Partial), _) => {}
                (_, Some(cut @ Shard(_))) => {
                    let scattered = with_entries(&self.at, &[axis], cut)?;
                    self.push(Move::ReduceScatter(MeshAxis(axis)), scattered);
                    if stays {
                        self.advance(target, &[Kind::Local])?;
                    }
                }
                _ => replicated.push(axis),
            }
        }
        if !replicated.is_empty() {
            let summed = with_entries(&self.at, &replicated, Replicate)?;
            self.push(Move::AllReduce(replicated.into_iter().map(MeshAxis).collect()), summed);
        }
        Ok(())
    }
}

fn entry_of(ty: &DTensorType, axis: usize) -> AxisPlacement {
    ty.placement().axes()[axis]
}

/// Cuts of one tensor axis nest in mesh order, so only the last can be made or undone by itself.
fn is_innermost(ty: &DTensorType, axis: usize, entry: AxisPlacement) -> bool {
    !matches!(entry, Shard(_)) || !ty.placement().axes()[axis + 1..].contains(&entry)
}

fn with_entries(ty: &DTensorType, axes: &[usize], entry: AxisPlacement) -> Result<DTensorType> {
    let mut entries = ty.placement().axes().to_vec();
    axes.iter().for_each(|&axis| entries[axis] = entry);
    DTensorType::new(ty.shape(), ty.dtype(), ty.mesh().clone(), Placement::new(entries))
}

/// Along a mesh axis of one device, all entries mean the same.
fn plain(ty: &DTensorType) -> Result<DTensorType> {
    let lone = (0..ty.mesh().ndim()).filter(|&axis| ty.mesh().shape()[axis] == 1);
    with_entries(ty, &lone.collect::<Vec<_>>(), Replicate)
}
