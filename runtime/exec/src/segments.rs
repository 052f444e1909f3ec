//! Splits a stored tensor that is several fused into one, such as the weights of Q, K and V.

use crate::Layout;
use meshell_api::{AxisPlacement, Error, Region, Result, TensorAxis, text};
use meshell_tensor::files::Entry;

/// One entry for each of `sizes`, which add up to the extent of `axis`.
///
/// By default that is the one axis of this extent, or of several the one that `layout` shards.
pub fn segments(
    entry: &Entry,
    sizes: &[usize],
    axis: Option<isize>,
    layout: &Layout,
) -> Result<Vec<Entry>> {
    let axis = fused_axis(entry, sizes, axis, layout)?;
    let mut region = Region::whole(entry.shape());
    region.0[axis] = 0..0;
    let next = |size: &usize| {
        region.0[axis] = region.0[axis].end..region.0[axis].end + size;
        entry.part(&region)
    };
    sizes.iter().map(next).collect()
}

fn fused_axis(
    entry: &Entry,
    sizes: &[usize],
    axis: Option<isize>,
    layout: &Layout,
) -> Result<usize> {
    let shape = entry.shape();
    let total = sizes.iter().fold(0, |total: usize, &size| total.saturating_add(size));
    let refuse = |problem: String| {
        let subject = format!("{:?} has the shape {}", entry.name(), text::shape(shape));
        Err(Error::value(format!("segments {sizes:?} add up to {total}, {problem}\n  {subject}")))
    };
    if sizes.is_empty() {
        return Err(Error::value("segments needs at least one size"));
    }
    if let Some(axis) = axis {
        let axis = meshell_tensor::resolve_axis(axis, shape.len())?;
        return if shape[axis] == total { Ok(axis) } else { refuse(format!("unlike axis {axis}")) };
    }
    let fitting: Vec<usize> = (0..shape.len()).filter(|&axis| shape[axis] == total).collect();
    let is_sharded = |axis: &usize| {
        let shard = AxisPlacement::Shard(TensorAxis(*axis));
        layout.placement.as_ref().is_some_and(|placement| placement.axes().contains(&shard))
    };
    let sharded: Vec<usize> = fitting.iter().copied().filter(is_sharded).collect();
    match (&fitting[..], &sharded[..]) {
        ([], _) => refuse("unlike any axis".to_owned()),
        (&[axis], _) | (_, &[axis]) => Ok(axis),
        _ => refuse("like several axes; say which to split with axis=".to_owned()),
    }
}
