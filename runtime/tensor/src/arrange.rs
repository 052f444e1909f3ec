//! Joining, cutting, repeating and padding.

use crate::copy::checked_vec;
use crate::interrupt::pace;
use crate::promote::common_dtype;
use crate::shape::Dims;
use crate::{Index, Scalar, Slice, Tensor, resolve_axis};
use meshell_api::{DType, Error, Result, text};

/// Making a view costs about as much as this many elements of a kernel.
const VIEW_COST: usize = 64;

/// `np.concatenate`. Without an axis, the tensors are flattened first.
pub fn concatenate(tensors: &[Tensor], axis: Option<isize>) -> Result<Tensor> {
    let Some(axis) = axis else {
        let flat: Result<Vec<_>> = tensors.iter().map(Tensor::ravel).collect();
        return concatenate(&flat?, Some(0));
    };
    let first =
        tensors.first().ok_or_else(|| Error::value("need at least one array to concatenate"))?;
    if first.ndim() == 0 {
        return Err(Error::value("zero-dimensional arrays cannot be concatenated"));
    }
    let axis = resolve_axis(axis, first.ndim())?;
    let (mut shape, mut dtypes) = (first.shape.clone(), vec![first.dtype]);
    for (index, tensor) in tensors.iter().enumerate().skip(1) {
        check_joinable(first, tensor, index, axis)?;
        shape[axis] = shape[axis].saturating_add(tensor.shape[axis]);
        if !dtypes.contains(&tensor.dtype) {
            dtypes.push(tensor.dtype);
        }
    }
    let joined = first.empty_beside(common_dtype(&dtypes), &shape)?;
    let mut start = 0;
    for tensor in tensors {
        pace(VIEW_COST)?;
        joined.narrow(axis, start..start + tensor.shape[axis])?.copy_from(tensor)?;
        start += tensor.shape[axis];
    }
    Ok(joined)
}

fn check_joinable(first: &Tensor, other: &Tensor, index: usize, axis: usize) -> Result<()> {
    if first.ndim() != other.ndim() {
        return Err(Error::value(format!(
            "all the input arrays must have same number of dimensions, but the array at index 0 \
             has {} dimension(s) and the array at index {index} has {} dimension(s)",
            first.ndim(),
            other.ndim()
        )));
    }
    match (0..first.ndim()).find(|&at| at != axis && first.shape[at] != other.shape[at]) {
        None => Ok(()),
        Some(at) => Err(Error::value(format!(
            "all the input array dimensions except for the concatenation axis must match exactly, \
             but along dimension {at}, the array at index 0 has size {} and the array at index \
             {index} has size {}",
            first.shape[at], other.shape[at]
        ))),
    }
}

/// `np.stack`: joins tensors of one shape along a new axis.
pub fn stack(tensors: &[Tensor], axis: isize) -> Result<Tensor> {
    let first = tensors.first().ok_or_else(|| Error::value("need at least one array to stack"))?;
    if tensors.iter().any(|tensor| tensor.shape != first.shape) {
        return Err(Error::value("all input arrays must have the same shape"));
    }
    let expand = |tensor: &Tensor| pace(VIEW_COST).and_then(|()| tensor.expand_dims(&[axis]));
    concatenate(&tensors.iter().map(expand).collect::<Result<Vec<_>>>()?, Some(axis))
}

/// What `np.pad` puts in the margins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PadMode {
    /// One value before the elements of each axis, and one after.
    Constant(Scalar, Scalar),
    /// The nearest element.
    Edge,
    /// The mirror image, without the edge.
    Reflect,
    /// The mirror image, with the edge.
    Symmetric,
    /// The elements from the other end.
    Wrap,
}

impl Tensor {
    /// `np.split` into a number of equal views.
    pub fn split(&self, sections: usize, axis: isize) -> Result<Vec<Self>> {
        if sections > 0 && !self.shape[resolve_axis(axis, self.ndim())?].is_multiple_of(sections) {
            return Err(Error::value("array split does not result in an equal division"));
        }
        self.array_split(sections, axis)
    }

    /// `np.array_split`: a number of views, of which the first are one longer if need be.
    pub fn array_split(&self, sections: usize, axis: isize) -> Result<Vec<Self>> {
        if sections == 0 {
            return Err(Error::value("number sections must be larger than 0."));
        }
        let axis = resolve_axis(axis, self.ndim())?;
        let (length, longer) = (self.shape[axis] / sections, self.shape[axis] % sections);
        let start = |section: usize| section * length + section.min(longer);
        let mut views = checked_vec(sections)?;
        for section in 0..sections {
            pace(VIEW_COST)?;
            views.push(self.narrow(axis, start(section)..start(section + 1))?);
        }
        Ok(views)
    }

    /// `np.split` at these positions.
    pub fn split_at(&self, cuts: &[isize], axis: isize) -> Result<Vec<Self>> {
        let mut indices =
            vec![Index::Slice(Slice::default()); resolve_axis(axis, self.ndim())? + 1];
        let cuts = || cuts.iter().copied().map(Some);
        let view = |(start, stop)| {
            pace(VIEW_COST)?;
            indices.pop();
            indices.push(Index::Slice(Slice { start, stop, step: None }));
            self.index(&indices)
        };
        [None].into_iter().chain(cuts()).zip(cuts().chain([None])).map(view).collect()
    }

    /// `np.tile`.
    pub fn tile(&self, repeats: &[usize]) -> Result<Self> {
        let ndim = self.ndim().max(repeats.len());
        let padded = |extents: &[usize]| [&vec![1; ndim - extents.len()], extents].concat();
        let axes = || padded(repeats).into_iter().zip(padded(&self.shape));
        let shape: Dims = axes().map(|(repeat, extent)| repeat.saturating_mul(extent)).collect();
        let gapped: Dims = axes().flat_map(|(_, extent)| [1, extent]).collect();
        let spread: Dims = axes().flat_map(|(repeat, extent)| [repeat, extent]).collect();
        self.reshape(&gapped)?.broadcast_to(&spread)?.copy()?.reshape(&shape)
    }

    /// `np.repeat`, with one count for all elements along the axis or one for each.
    pub fn repeat(&self, counts: &[usize], axis: Option<isize>) -> Result<Self> {
        let (source, axis) = self.along(axis)?;
        if let [count] = *counts {
            let (mut spread, mut shape) = (source.shape.clone(), source.shape.clone());
            spread.insert(axis + 1, count);
            shape[axis] = shape[axis].saturating_mul(count);
            return source
                .expand_dims(&[axis as isize + 1])?
                .broadcast_to(&spread)?
                .copy()?
                .reshape(&shape);
        }
        if counts.len() != source.shape[axis] {
            return Err(Error::value(format!(
                "operands could not be broadcast together with shape ({},) ({},)",
                source.shape[axis],
                counts.len()
            )));
        }
        let total = counts.iter().fold(0usize, |total, &count| total.saturating_add(count));
        let mut positions =
            (0..).zip(counts).flat_map(|(at, &count)| std::iter::repeat_n(at, count));
        let positions =
            Self::generate::<i64>(DType::Int64, &[total], || positions.next().unwrap_or(0))?;
        source.take(&positions, Some(axis as isize))
    }

    /// `np.roll` along one axis, or through the flattened tensor.
    pub fn roll(&self, shift: isize, axis: Option<isize>) -> Result<Self> {
        let (source, axis) = self.along(axis)?;
        let extent = source.shape[axis];
        let cut = extent - shift.checked_rem_euclid(extent as isize).unwrap_or(0) as usize;
        let parts = [source.narrow(axis, cut..extent)?, source.narrow(axis, 0..cut)?];
        concatenate(&parts, Some(axis as isize))?.reshape(&self.shape)
    }

    /// `np.pad`, with the margins before and after each axis.
    pub fn pad(&self, margins: &[(usize, usize)], mode: PadMode) -> Result<Self> {
        if margins.len() != self.ndim() {
            let (given, shape) = (text::count(margins.len(), "pair"), text::shape(&self.shape));
            return Err(Error::value(format!(
                "{given} of widths cannot pad an array of shape {shape}"
            )));
        }
        let mut padded = self.clone();
        for (axis, &margins) in
            margins.iter().enumerate().filter(|(_, margins)| **margins != (0, 0))
        {
            padded = padded.pad_axis(axis, margins, mode)?;
        }
        if padded.shares_storage(self) { self.copy() } else { Ok(padded) }
    }

    fn pad_axis(
        &self,
        axis: usize,
        (before, after): (usize, usize),
        mode: PadMode,
    ) -> Result<Self> {
        let extent = self.shape[axis] as i64;
        if let PadMode::Constant(first, last) = mode {
            let margin = |width, value| {
                let mut shape = self.shape.clone();
                shape[axis] = width;
                Self::scalar(self.dtype, value)?.with_device(self.device).broadcast_to(&shape)
            };
            let parts = [margin(before, first)?, self.clone(), margin(after, last)?];
            return concatenate(&parts, Some(axis as isize));
        }
        if extent == 0 {
            return Err(Error::value(format!(
                "can't extend empty axis {axis} using modes other than 'constant'"
            )));
        }
        let length = self.shape[axis].saturating_add(before).saturating_add(after);
        let mirrored = |at: i64, period: i64, fold: i64| {
            at.rem_euclid(period).min(fold - at.rem_euclid(period))
        };
        let positions =
            Self::tabulate(DType::Int64, length, |at| match (mode, at - before as i64) {
                (PadMode::Reflect, at) if extent > 1 => {
                    mirrored(at, 2 * extent - 2, 2 * extent - 2)
                }
                (PadMode::Symmetric, at) => mirrored(at, 2 * extent, 2 * extent - 1),
                (PadMode::Wrap, at) => at.rem_euclid(extent),
                (_, at) => at.clamp(0, extent - 1),
            })?;
        self.take(&positions, Some(axis as isize))
    }

    /// `np.take_along_axis`.
    pub fn take_along_axis(&self, positions: &Self, axis: isize) -> Result<Self> {
        let axis = resolve_axis(axis, self.ndim())?;
        if positions.ndim() != self.ndim() {
            return Err(Error::value(
                "`indices` and `arr` must have the same number of dimensions",
            ));
        }
        if crate::int_range(positions.dtype).is_none() {
            return Err(crate::shape::index_error("`indices` must be an integer array"));
        }
        let index = |other: usize| {
            let mut shape = vec![1; self.ndim() - other];
            shape[0] = self.shape[other];
            let every = || Self::tabulate(DType::Int64, shape[0], |at| at)?.reshape(&shape);
            Ok(Index::Array(if other == axis { positions.clone() } else { every()? }))
        };
        self.index(&(0..self.ndim()).map(index).collect::<Result<Vec<_>>>()?)
    }
}
