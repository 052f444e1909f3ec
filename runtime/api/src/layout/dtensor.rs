//! Distributed tensors, and which elements of one each worker owns.

use super::{AxisPlacement, Mesh, Placement, Region, TensorAxis};
use crate::{DRef, DType, Result, text};
use std::fmt;

/// The global shape and dtype of a distributed tensor, and its layout.
///
/// It prints as TVMScript: `R.DTensor((8, 6), "float32", R.device_mesh((2,), R.Range(0, 2)), "S[1]")`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DTensorType {
    shape: Vec<usize>,
    dtype: DType,
    mesh: Mesh,
    placement: Placement,
}

impl DTensorType {
    /// Fails unless `placement` suits both `mesh` and `shape`.
    pub fn new(shape: &[usize], dtype: DType, mesh: Mesh, placement: Placement) -> Result<Self> {
        placement.check(&mesh, Some(shape.len()))?;
        Ok(Self { shape: shape.to_vec(), dtype, mesh, placement })
    }

    /// The shape of the whole tensor.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The workers that hold the tensor.
    pub fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// What each mesh axis does to the tensor.
    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// The elements that `worker` holds, or `None` if it is not in the mesh.
    ///
    /// As in PyTorch, each sharding mesh axis in turn cuts what the earlier ones left into pieces
    /// of the length rounded up, so that the last pieces are short or empty.
    pub fn region(&self, worker: usize) -> Option<Region> {
        self.mesh.coordinates(worker).map(|coordinates| self.region_at(&coordinates))
    }

    /// The [region](Self::region) of the worker at `coordinates`, one for each mesh axis.
    pub fn region_at(&self, coordinates: &[usize]) -> Region {
        let mut region = Region::whole(&self.shape);
        for (mesh_axis, entry) in self.placement.axes().iter().enumerate() {
            if let AxisPlacement::Shard(TensorAxis(axis)) = *entry {
                let range = &mut region.0[axis];
                let piece = range.len().div_ceil(self.mesh.shape()[mesh_axis]);
                let edge =
                    |index: usize| range.start + piece.saturating_mul(index).min(range.len());
                *range = edge(coordinates[mesh_axis])..edge(coordinates[mesh_axis] + 1);
            }
        }
        region
    }

    /// The workers of the mesh in sets that hold the same values, all in mesh order.
    pub fn replica_groups(&self) -> Vec<Vec<usize>> {
        self.mesh.groups_spanning(&self.placement.mesh_axes(AxisPlacement::Replicate))
    }

    /// Which term of its region's pending sum `worker` holds: always 0 without a `P`.
    pub fn term(&self, worker: usize) -> Option<usize> {
        let coordinates = self.mesh.coordinates(worker)?;
        let axes = self.placement.mesh_axes(AxisPlacement::Partial);
        Some(
            axes.iter()
                .fold(0, |term, axis| term * self.mesh.shape()[axis.0] + coordinates[axis.0]),
        )
    }
}

impl fmt::Display for DTensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape, dtype, mesh, placement } = self;
        write!(f, "R.DTensor({}, \"{dtype}\", {mesh}, \"{placement}\")", text::shape(shape))
    }
}

/// One tensor spread over a session's workers.
#[derive(Clone, Debug)]
pub struct DTensor {
    /// The whole tensor's shape and dtype, and its layout.
    pub ty: DTensorType,
    /// Each worker's [region](DTensorType::region). Workers outside the mesh hold `None`.
    pub local: DRef,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ty(shape: &[usize], mesh: &[usize], placement: &str) -> DTensorType {
        let (mesh, placement) = (Mesh::new(mesh).unwrap(), placement.parse().unwrap());
        DTensorType::new(shape, DType::Float32, mesh, placement).unwrap()
    }

    fn regions(ty: &DTensorType) -> String {
        ty.mesh().device_ids().iter().map(|&id| ty.region(id).unwrap().to_string()).collect()
    }

    #[test]
    fn short_and_empty_shards_come_last() {
        assert_eq!(regions(&ty(&[5], &[4], "S[0]")), "[0:2][2:4][4:5][5:5]");
    }

    #[test]
    fn a_second_cut_of_one_axis_is_nested() {
        assert_eq!(regions(&ty(&[5], &[2, 2], "S[0], S[0]")), "[0:2][2:3][3:4][4:5]");
    }

    #[test]
    fn terms_of_a_sum_are_not_replicas() {
        let ty = ty(&[4], &[2, 2], "P, R");
        assert_eq!(ty.replica_groups(), [[0, 1], [2, 3]]);
        assert_eq!([0, 1, 2, 3].map(|worker| ty.term(worker).unwrap()), [0, 0, 1, 1]);
    }
}
