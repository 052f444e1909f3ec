//! Choosing and launching the kernel of rearrange.cu that suits a copy.

use super::layout::{self, Axis, MOST_AXES};
use super::{Builtin, THREADS, grid, kernel, launch};
use crate::Gpu;
use meshell_api::{Error, Result};
use meshell_tensor::Tensor;
use std::cmp::Reverse;

/// The widest load and store.
const VECTOR_BYTES: usize = 16;
const TILE: usize = 32;
/// So many that a thread seldom loops, and the last blocks leave the GPU idle only briefly.
const MOST_BLOCKS: usize = 1 << 20;

/// One side of a copy.
#[derive(Clone, Copy)]
struct Side {
    address: u64,
    element_bytes: usize,
}

impl Side {
    fn is_aligned(self, elements: usize) -> bool {
        self.address.is_multiple_of((self.element_bytes * elements) as u64)
    }

    fn moved(self, elements: isize) -> Self {
        let bytes = elements * self.element_bytes as isize;
        Self { address: self.address.wrapping_add_signed(bytes as i64), ..self }
    }
}

pub(crate) fn rearrange(gpu: &Gpu, dst: &Tensor, src: &Tensor) -> Result<()> {
    if dst.shape() != src.shape() || !dst.is_beside(src) {
        return Err(Error::value("a copy on a GPU is between its own tensors of one shape"));
    }
    if dst.size() == 0 {
        return Ok(());
    }
    let side = |it: &Tensor| -> Result<_> {
        Ok(Side { address: it.device_address()?, element_bytes: it.dtype().size() })
    };
    let (mut target, mut source, mut axes) = (side(dst)?, side(src)?, layout::axes(dst, src));
    // In the order of the target's memory, so that writes are coalesced.
    axes.sort_by_key(|axis| Reverse(axis.target.abs()));
    let mut axes = layout::merged(axes);
    if dst.dtype() != src.dtype() {
        return copy(gpu, Builtin::Convert(src.dtype(), dst.dtype()), target, source, &axes);
    }
    while target.element_bytes < VECTOR_BYTES && pair_up(target, source, &mut axes) {
        target.element_bytes *= 2;
        source.element_bytes *= 2;
    }
    copy(gpu, Builtin::Move(target.element_bytes), target, source, &axes)
}

/// Makes one element of each two, if they are neighbours on both sides and aligned.
fn pair_up(target: Side, source: Side, axes: &mut [Axis]) -> bool {
    let Some((last, outer)) = axes.split_last_mut() else { return false };
    let can = (last.source, last.target, last.extent % 2) == (1, 1, 0)
        && outer.iter().all(|axis| axis.source % 2 == 0 && axis.target % 2 == 0)
        && target.is_aligned(2)
        && source.is_aligned(2);
    if can {
        last.extent /= 2;
        outer.iter_mut().for_each(|it| (it.source, it.target) = (it.source / 2, it.target / 2));
    }
    can
}

fn copy(gpu: &Gpu, file: Builtin, target: Side, source: Side, axes: &[Axis]) -> Result<()> {
    if axes.len() > MOST_AXES {
        let (mut rest, shortest) = (axes.to_vec(), (0..axes.len()).min_by_key(|&i| axes[i].extent));
        let axis = rest.remove(shortest.unwrap_or(0));
        return (0..axis.extent as isize).try_for_each(|i| {
            copy(gpu, file, target.moved(i * axis.target), source.moved(i * axis.source), &rest)
        });
    }
    let (size, to, from) = (layout::size(axes), &[target.address][..], &[source.address][..]);
    let lanes = VECTOR_BYTES / target.element_bytes.max(source.element_bytes);
    let is_dense = matches!(axes, [Axis { source: 1, target: 1, .. }]);
    // SAFETY: the parameters are each kernel's, and the axes are those of the two tensors.
    unsafe {
        if is_dense && target.is_aligned(lanes) && source.is_aligned(lanes) {
            let grid = grid(size / lanes, MOST_BLOCKS);
            launch(gpu, kernel(gpu, file, 0)?, grid, &[to, from, &[size as u64]])
        } else if let Some((stack, down, along)) = as_transposed(axes) {
            let matrices = layout::size(&stack);
            let tiles = matrices * down.extent.div_ceil(TILE) * along.extent.div_ceil(TILE);
            let parameters: [&[u64]; 8] = [
                to,
                from,
                &[matrices as u64],
                &layout::words(&stack),
                &[down.extent as u64],
                &[down.target as u64],
                &[along.extent as u64],
                &[along.source as u64],
            ];
            launch(gpu, kernel(gpu, file, 2)?, grid(tiles * THREADS, MOST_BLOCKS), &parameters)
        } else {
            let parameters: [&[u64]; 4] = [to, from, &[size as u64], &layout::words(axes)];
            launch(gpu, kernel(gpu, file, 1)?, grid(size.div_ceil(4), MOST_BLOCKS), &parameters)
        }
    }
}

/// The other axes, the source's dense one and the target's, if these differ and fill tiles well.
fn as_transposed(axes: &[Axis]) -> Option<(Vec<Axis>, Axis, Axis)> {
    let is_long = |axis: &Axis| axis.extent >= TILE / 2;
    let (along, outer) = axes.split_last().filter(|(it, _)| it.target == 1 && is_long(it))?;
    let down = outer.iter().position(|axis| axis.source == 1 && is_long(axis))?;
    let mut stack = outer.to_vec();
    let down = stack.remove(down);
    (along.source.abs() > 1).then_some((stack, down, *along))
}
