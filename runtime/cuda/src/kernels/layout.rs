//! The strides of two tensors of one shape, in as few axes as possible.

use meshell_tensor::Tensor;

/// How many axes `Layout` in elements.cuh holds.
pub(super) const MOST_AXES: usize = 8;

/// Strides count elements.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub extent: usize,
    pub source: isize,
    pub target: isize,
}

/// The axes that have more than one element.
pub(super) fn axes(target: &Tensor, source: &Tensor) -> Vec<Axis> {
    let strides = source.strides().iter().zip(target.strides());
    let all = source.shape().iter().zip(strides);
    let all = all.map(|(&extent, (&source, &target))| Axis { extent, source, target });
    all.filter(|axis| axis.extent != 1).collect()
}

/// Joins neighbours that both tensors step through as one axis. The order of elements stays.
pub(super) fn merged(mut axes: Vec<Axis>) -> Vec<Axis> {
    axes.dedup_by(|inner, outer| {
        let span = inner.extent as isize;
        let joins = (outer.source, outer.target) == (inner.source * span, inner.target * span);
        if joins {
            *outer = Axis { extent: outer.extent * inner.extent, ..*inner };
        }
        joins
    });
    axes
}

pub(super) fn size(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.extent).product()
}

/// The `Layout` of at most [`MOST_AXES`] axes.
pub(super) fn words(axes: &[Axis]) -> [u64; 1 + 3 * MOST_AXES] {
    let mut words = [axes.len() as u64; 1 + 3 * MOST_AXES];
    for (words, axis) in words[1..].as_chunks_mut().0.iter_mut().zip(axes) {
        *words = [axis.extent as u64, axis.source as u64, axis.target as u64];
    }
    words
}
