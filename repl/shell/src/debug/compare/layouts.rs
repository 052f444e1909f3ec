//! The layouts that the shapes of a DRef's parts leave possible.

use crate::debug::held::Held;
use crate::numpy::unravel;
use meshell_api::{AxisPlacement, DTensorType, DType, Mesh, Placement, Region, TensorAxis, text};
use meshell_tensor::Tensor;

/// Meshes of more axes are not tried.
const MOST_AXES: usize = 4;

/// Workers whose parts should add up to one region of the reference.
#[derive(Clone, PartialEq)]
pub struct Share {
    pub region: Region,
    pub workers: Vec<usize>,
}

#[derive(Clone)]
pub struct Layout {
    pub ty: DTensorType,
    /// Replicas are shares with the same region.
    pub shares: Vec<Share>,
    /// How the parts differ from those of a DTensor of this type.
    pub remark: Option<String>,
}

impl Layout {
    pub fn of(ty: DTensorType) -> Self {
        let sums = ty.mesh().groups_spanning(&ty.placement().mesh_axes(AxisPlacement::Partial));
        let share = |mut workers: Vec<usize>| {
            workers.sort_unstable();
            Some(Share { region: ty.region(workers[0])?, workers })
        };
        let mut shares: Vec<Share> = sums.into_iter().filter_map(share).collect();
        shares.sort_by_key(|share| share.workers[0]);
        Self { ty, shares, remark: None }
    }

    pub fn is_pending_sum(&self) -> bool {
        self.shares.iter().any(|share| share.workers.len() > 1)
    }

    /// Such as `S[0]`, or `S[0], R on a (2, 2) mesh`.
    pub fn name(&self) -> String {
        match self.ty.mesh().shape() {
            [_] => self.ty.placement().to_string(),
            shape => format!("{} on a {} mesh", self.ty.placement(), text::shape(shape)),
        }
    }
}

/// The layouts of a tensor of `shape` whose parts have the shapes of `held`'s, the simplest first.
pub fn possible(held: &Held, shape: &[usize]) -> Vec<Layout> {
    let parts = held.parts();
    let Some(dtype) = parts.first().map(|(_, part)| part.dtype()) else { return vec![] };
    let workers: Vec<usize> = parts.iter().map(|(worker, _)| *worker).collect();
    let mut entries = vec![AxisPlacement::Replicate];
    if workers.len() > 1 {
        entries.extend((0..shape.len()).map(|axis| AxisPlacement::Shard(TensorAxis(axis))));
        entries.extend((dtype != DType::Bool).then_some(AxisPlacement::Partial));
    }
    // An axis that no part shortens is not sharded, unless it is empty.
    entries.retain(|entry| match *entry {
        AxisPlacement::Shard(TensorAxis(axis)) => parts
            .iter()
            .any(|(_, part)| part.ndim() != shape.len() || part.shape()[axis] < shape[axis]),
        _ => true,
    });
    let mut all: Vec<Layout> = vec![];
    for mesh in meshes(&workers) {
        let choices = vec![entries.len(); mesh.ndim()];
        for choice in 0..choices.iter().product() {
            let placement = unravel(choice, &choices).into_iter().map(|at| entries[at]).collect();
            let Ok(ty) = DTensorType::new(shape, dtype, mesh.clone(), Placement::new(placement))
            else {
                continue;
            };
            let suits = |(at, (_, part)): (usize, &(usize, &Tensor))| {
                part.shape() == ty.region_at(&mesh.coordinates_at(at)).shape()
            };
            let layout = match parts.iter().enumerate().all(suits) {
                true => Some(Layout::of(ty)),
                false => irregular(ty, &parts),
            };
            all.extend(layout);
        }
    }
    // Empty pieces in odd places are more likely those of a mesh of several axes than a user's.
    let has_empty_part = parts.iter().any(|(_, part)| part.size() == 0);
    all.sort_by_key(|layout| has_empty_part && layout.remark.is_some());
    let mut found: Vec<Layout> = vec![];
    for layout in all {
        if found.iter().all(|old| old.shares != layout.shares) {
            found.push(layout);
        }
    }
    found
}

/// Consecutive pieces that are not those of a DTensor: of other sizes, or without the axis.
fn irregular(ty: DTensorType, parts: &[(usize, &Tensor)]) -> Option<Layout> {
    let &[AxisPlacement::Shard(TensorAxis(axis))] = ty.placement().axes() else { return None };
    let but_axis = |shape: &[usize]| [&shape[..axis], &shape[axis + 1..]].concat();
    let (rest, ndim) = (but_axis(ty.shape()), ty.shape().len());
    let is_stacked = parts.iter().all(|(_, part)| part.shape() == rest);
    let length = |(_, part): &(usize, &Tensor)| match is_stacked {
        true => Some(1),
        false => {
            (part.ndim() == ndim && but_axis(part.shape()) == rest).then(|| part.shape()[axis])
        }
    };
    let lengths: Vec<usize> = parts.iter().map(length).collect::<Option<_>>()?;
    if lengths.iter().sum::<usize>() != ty.shape()[axis] {
        return None;
    }
    let (mut layout, mut start) = (Layout::of(ty), 0);
    let usual: Vec<usize> = layout.shares.iter().map(|share| share.region.0[axis].len()).collect();
    for (share, length) in layout.shares.iter_mut().zip(&lengths) {
        (share.region.0[axis], start) = (start..start + length, start + length);
    }
    layout.remark = Some(match is_stacked {
        true => format!("each worker holds one index of axis {axis}, without that axis"),
        false => {
            format!("the pieces have the lengths {lengths:?}; a DTensor's would have {usual:?}")
        }
    });
    Some(layout)
}

/// Each way to arrange `workers` in a grid, those of fewer axes first.
fn meshes(workers: &[usize]) -> Vec<Mesh> {
    let mut shapes = vec![vec![workers.len()]];
    let mut next = 0;
    while let Some(shape) = shapes.get(next).filter(|shape| shape.len() < MOST_AXES).cloned() {
        let (last, rest) = (shape[shape.len() - 1], &shape[..shape.len() - 1]);
        let divisors = (2..last).filter(|&divisor| last.is_multiple_of(divisor));
        shapes.extend(divisors.map(|divisor| [rest, &[divisor, last / divisor]].concat()));
        next += 1;
    }
    let are_first = workers.last() == Some(&(workers.len() - 1));
    let mesh = |shape: &Vec<usize>| match are_first {
        true => Mesh::new(shape).ok(),
        false => Mesh::with_ids(shape, workers).ok(),
    };
    shapes.iter().filter_map(mesh).collect()
}
