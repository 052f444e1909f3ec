//! Who sends what to whom, when each worker fetches exactly the elements that it lacks.

use meshell_api::{AxisPlacement, DTensorType, Region};
use std::collections::HashMap;
use std::ops::Range;

/// A copy of some elements from one worker's old shard to a worker's new one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The sender.
    pub from: usize,
    /// The receiver, which may be the sender.
    pub to: usize,
    /// The elements, as indices of the whole tensor. It is never empty.
    pub region: Region,
}

/// Saturates where no machine could hold the tensor, leaving room to sum bytes over a mesh.
fn volume(lengths: impl Iterator<Item = usize>) -> u128 {
    lengths.fold(1, |product: u128, length| product.saturating_mul(length as u128)).min(1 << 80)
}

pub(super) fn elements(region: &Region) -> u128 {
    volume(region.0.iter().map(Range::len))
}

fn common(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

pub(super) fn overlap(a: &Region, b: &Region) -> u128 {
    volume(a.0.iter().zip(&b.0).map(|(a, b)| common(a, b).len()))
}

fn is_pending(ty: &DTensorType, axis: usize) -> bool {
    ty.placement().axes().get(axis) == Some(&AxisPlacement::Partial)
}

/// The bytes that a move within one mesh cannot avoid sending.
pub(super) fn missing_bytes(from: &DTensorType, to: &DTensorType) -> u128 {
    let missing = receivers(from, to).map(|(_, position)| {
        let needed = to.region_at(&position);
        elements(&needed) - overlap(&needed, &from.region_at(&position))
    });
    missing.sum::<u128>() * from.dtype().size() as u128
}

fn workers(ty: &DTensorType) -> impl Iterator<Item = (usize, Vec<usize>)> {
    let ids = ty.mesh().device_ids().iter().enumerate();
    ids.map(|(index, &worker)| (worker, ty.mesh().coordinates_at(index)))
}

/// Of a new pending sum, only the first term is not zero.
fn receivers(from: &DTensorType, to: &DTensorType) -> impl Iterator<Item = (usize, Vec<usize>)> {
    workers(to).filter(|(_, position)| {
        let is_new = |axis| is_pending(to, axis) && !is_pending(from, axis);
        position.iter().enumerate().all(|(axis, &place)| place == 0 || !is_new(axis))
    })
}

/// The workers that hold one shard, in order of id, and how often it has been sent.
#[derive(Default)]
struct Holders(Vec<usize>, usize);

impl Holders {
    /// Replicas take turns.
    fn sender_to(&mut self, receiver: usize) -> usize {
        if self.0.binary_search(&receiver).is_ok() {
            return receiver;
        }
        self.1 += 1;
        self.0[(self.1 - 1) % self.0.len()]
    }
}

/// Calls `copy` with each sender, receiver and region. A sum that is pending in `from` must be
/// pending in `to`, on the same mesh; each of its terms moves by itself.
pub(super) fn visit(
    from: &DTensorType,
    to: &DTensorType,
    copy: &mut dyn FnMut(usize, usize, &Region),
) {
    let term = |position: &[usize]| -> Vec<usize> {
        (0..position.len())
            .filter(|&axis| is_pending(from, axis))
            .map(|axis| position[axis])
            .collect()
    };
    // The old shards form a grid. One is named by its term and its first index.
    let mut pieces: Vec<Vec<Range<usize>>> = vec![Vec::new(); from.shape().len()];
    let mut holders: HashMap<Vec<usize>, Holders> = HashMap::new();
    for (worker, position) in workers(from) {
        let region = from.region_at(&position);
        if !region.is_empty() {
            let name = term(&position).into_iter().chain(region.0.iter().map(|range| range.start));
            holders.entry(name.collect()).or_default().0.push(worker);
            pieces.iter_mut().zip(region.0).for_each(|(all, range)| all.push(range));
        }
    }
    holders.values_mut().for_each(|holders| holders.0.sort_unstable());
    for all in &mut pieces {
        all.sort_unstable_by_key(|range| range.start);
        all.dedup();
    }
    for (receiver, position) in receivers(from, to) {
        let needed = to.region_at(&position);
        if needed.is_empty() {
            continue;
        }
        let touched = pieces.iter().zip(&needed.0).map(|(all, range)| {
            &all[all.partition_point(|piece| piece.end <= range.start)
                ..all.partition_point(|piece| piece.start < range.end)]
        });
        let touched: Vec<&[Range<usize>]> = touched.collect();
        let (mut name, mut part) = (term(&position), needed.clone());
        let terms = name.len();
        for mut cell in 0..touched.iter().map(|pieces| pieces.len()).product() {
            name.truncate(terms);
            for (axis, pieces) in touched.iter().enumerate() {
                let piece = &pieces[cell % pieces.len()];
                cell /= pieces.len();
                name.push(piece.start);
                part.0[axis] = common(piece, &needed.0[axis]);
            }
            let holders = holders.get_mut(&name).expect("the shards cover the tensor");
            copy(holders.sender_to(receiver), receiver, &part);
        }
    }
}
