//! What is known of a shard's extents before the program runs.

use crate::{PrimExpr, sizes};
use meshell_api::{AxisPlacement, Mesh, Placement, TensorAxis};

/// Into how many pieces each mesh axis in turn cuts the tensor axis `axis`, with that mesh axis.
/// Mesh axes of one device cut nothing, and are left out.
pub fn cuts(axis: usize, mesh: &Mesh, placement: &Placement) -> Vec<(usize, usize)> {
    let cutting = placement.mesh_axes(AxisPlacement::Shard(TensorAxis(axis))).into_iter();
    cutting.map(|along| (along.0, mesh.shape()[along.0])).filter(|&(_, count)| count > 1).collect()
}

/// Each extent of a shard, or `None` where it may differ between workers: on a sharded axis that
/// is not known to divide evenly.
pub fn local_extents(
    global: &[PrimExpr],
    mesh: &Mesh,
    placement: &Placement,
) -> Vec<Option<PrimExpr>> {
    let local = |(axis, extent): (usize, &PrimExpr)| {
        let pieces: usize = cuts(axis, mesh, placement).iter().map(|&(_, count)| count).product();
        match (extent, pieces as i64) {
            (_, 1) => Some(extent.clone()),
            (PrimExpr::Int(whole), pieces) if whole % pieces == 0 => {
                Some(PrimExpr::Int(whole / pieces))
            }
            (PrimExpr::Int(_), _) => None,
            (_, pieces) => sizes::exact_quotient(extent, &PrimExpr::Int(pieces)),
        }
    };
    global.iter().enumerate().map(local).collect()
}
