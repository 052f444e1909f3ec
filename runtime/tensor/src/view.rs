//! Other arrangements of the same elements. Only `reshape` and its kin ever copy.

use crate::shape::{Dims, byte_size, compact, index_error, row_major_strides};
use crate::{Tensor, resolve_axes, resolve_axis};
use meshell_api::{DType, Error, Result, text};
use smallvec::smallvec;
use std::ops::Range;

impl Tensor {
    /// Whether each element of the two is in the same place.
    pub(crate) fn same_places(&self, other: &Self) -> bool {
        let mut axes = self.shape.iter().zip(self.strides.iter().zip(&other.strides));
        self.shares_storage(other)
            && (self.size() == 0
                || self.offset * self.dtype.size() as isize
                    == other.offset * other.dtype.size() as isize)
            && self.dtype.size() == other.dtype.size()
            && self.shape == other.shape
            && axes.all(|(&extent, (ours, theirs))| extent == 1 || ours == theirs)
    }

    /// The view at `position` along `axis`, without that axis.
    pub(crate) fn pick(&self, axis: usize, position: usize) -> Self {
        let mut view = self.clone();
        assert!(position < view.shape.remove(axis));
        view.offset += position as isize * view.strides.remove(axis);
        view
    }

    /// The view whose axes are those of `order`, which lists each once.
    pub(crate) fn permuted(&self, order: &[usize]) -> Self {
        let shape = order.iter().map(|&axis| self.shape[axis]).collect();
        let strides = order.iter().map(|&axis| self.strides[axis]).collect();
        Self { shape, strides, ..self.clone() }
    }

    /// The view of `range` along `axis`.
    pub fn narrow(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        if self.shape.get(axis).is_none_or(|&extent| range.start > range.end || range.end > extent)
        {
            let (Range { start, end }, shape) = (range, text::shape(&self.shape));
            return Err(index_error(format!("{start}:{end} is outside axis {axis} of {shape}")));
        }
        let mut view = self.clone();
        if !range.is_empty() {
            view.offset += range.start as isize * view.strides[axis];
        }
        view.shape[axis] = range.len();
        Ok(view)
    }

    /// The view of one range along each of the first axes.
    pub fn region(&self, ranges: &[Range<usize>]) -> Result<Self> {
        let mut axes = ranges.iter().cloned().enumerate();
        axes.try_fold(self.clone(), |view, (axis, range)| view.narrow(axis, range))
    }

    /// A read-only view that repeats the elements to fill `shape`.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        byte_size(self.dtype, shape)?;
        let refusal = || {
            let (from, to) = (compact(&self.shape), compact(shape));
            Error::value(format!("could not broadcast an array of shape {from} to shape {to}"))
        };
        let added = shape.len().checked_sub(self.ndim()).ok_or_else(refusal)?;
        let mut strides: Dims<isize> = smallvec![0; shape.len()];
        for (axis, &extent) in self.shape.iter().enumerate() {
            if extent == shape[added + axis] {
                strides[added + axis] = self.strides[axis];
            } else if extent != 1 {
                return Err(refusal());
            }
        }
        Ok(Self { shape: shape.into(), strides, writable: false, ..self.clone() })
    }

    /// The same elements in row-major order under `shape`: a view if strides can express that.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        if byte_size(self.dtype, shape)? != self.nbytes() {
            return Err(self.reshape_error(shape));
        }
        Ok(match self.strides_for(shape) {
            Some(strides) => Self { shape: shape.into(), strides, ..self.clone() },
            None => Self { shape: shape.into(), strides: row_major_strides(shape), ..self.copy()? },
        })
    }

    /// [`Tensor::reshape`] where one negative extent stands for whatever is left.
    pub fn reshape_inferred(&self, shape: &[isize]) -> Result<Self> {
        let mut extents: Dims = shape.iter().map(|&n| usize::try_from(n).unwrap_or(1)).collect();
        let mut unknown = (0..shape.len()).filter(|&axis| shape[axis] < 0);
        if let Some(axis) = unknown.next() {
            if unknown.next().is_some() {
                return Err(Error::value("can only specify one unknown dimension"));
            }
            let known = byte_size(DType::UInt8, &extents)?;
            if known == 0 || !self.size().is_multiple_of(known) {
                return Err(self.reshape_error(shape));
            }
            extents[axis] = self.size() / known;
        }
        self.reshape(&extents)
    }

    fn reshape_error(&self, shape: &[impl std::fmt::Display]) -> Error {
        let (size, shape) = (self.size(), compact(shape));
        Error::value(format!("cannot reshape array of size {size} into shape {shape}"))
    }

    /// Each new axis, from the innermost, must be cut out of a run of evenly spaced elements.
    fn strides_for(&self, shape: &[usize]) -> Option<Dims<isize>> {
        let mut strides = row_major_strides(shape);
        if self.is_contiguous() {
            return Some(strides);
        }
        let mut old = self.shape.iter().zip(&self.strides).rev().filter(|axis| *axis.0 != 1);
        let (mut left, mut step) = (1usize, 1);
        for (&extent, stride) in shape.iter().zip(&mut strides).rev() {
            while !left.is_multiple_of(extent) {
                let (&old_extent, &old_stride) = old.next()?;
                if left == 1 {
                    step = old_stride;
                } else if old_stride != step * left as isize {
                    return None;
                }
                left *= old_extent;
            }
            *stride = step;
            step *= extent as isize;
            left /= extent;
        }
        Some(strides)
    }

    /// The elements along one contiguous axis: a view if they already lie so.
    pub fn ravel(&self) -> Result<Self> {
        self.contiguous()?.reshape(&[self.size()])
    }

    /// The view with the axes in reverse order.
    pub fn t(&self) -> Self {
        self.permuted(&(0..self.ndim()).rev().collect::<Dims>())
    }

    /// The view whose axis `i` is this tensor's axis `axes[i]`.
    pub fn transpose(&self, axes: &[isize]) -> Result<Self> {
        if axes.len() != self.ndim() {
            return Err(Error::value("axes don't match array"));
        }
        Ok(self.permuted(&resolve_axes(axes, self.ndim())?))
    }

    /// The view with two axes exchanged.
    pub fn swapaxes(&self, first: isize, second: isize) -> Result<Self> {
        let mut order: Dims = (0..self.ndim()).collect();
        order.swap(resolve_axis(first, self.ndim())?, resolve_axis(second, self.ndim())?);
        Ok(self.permuted(&order))
    }

    /// The view with each axis of `from` moved to its place in `to`.
    pub fn moveaxis(&self, from: &[isize], to: &[isize]) -> Result<Self> {
        if from.len() != to.len() {
            return Err(Error::value(
                "`source` and `destination` arguments must have the same number of elements",
            ));
        }
        let (from, to) = (resolve_axes(from, self.ndim())?, resolve_axes(to, self.ndim())?);
        let mut order: Dims = (0..self.ndim()).filter(|axis| !from.contains(axis)).collect();
        let mut moves: Vec<_> = to.into_iter().zip(from).collect();
        moves.sort_unstable();
        moves.into_iter().for_each(|(to, from)| order.insert(to, from));
        Ok(self.permuted(&order))
    }

    /// The view without `axes`, or without every axis of extent 1.
    pub fn squeeze(&self, axes: Option<&[isize]>) -> Result<Self> {
        let dropped = match axes {
            Some(axes) => resolve_axes(axes, self.ndim())?,
            None => (0..self.ndim()).filter(|&axis| self.shape[axis] == 1).collect(),
        };
        if dropped.iter().any(|&axis| self.shape[axis] != 1) {
            return Err(Error::value(
                "cannot select an axis to squeeze out which has size not equal to one",
            ));
        }
        let kept: Dims = (0..self.ndim()).filter(|axis| !dropped.contains(axis)).collect();
        Ok(self.permuted(&kept))
    }

    /// The view with new axes of extent 1 at these places in the result.
    pub fn expand_dims(&self, axes: &[isize]) -> Result<Self> {
        let mut axes = resolve_axes(axes, self.ndim() + axes.len())?;
        axes.sort_unstable();
        let mut shape = self.shape.clone();
        axes.into_iter().for_each(|axis| shape.insert(axis, 1));
        self.reshape(&shape)
    }

    /// The view that runs backwards along `axes`, or along all.
    pub fn flip(&self, axes: Option<&[isize]>) -> Result<Self> {
        let mut view = self.clone();
        for axis in self.axes_or_all(axes)? {
            view.offset += view.shape[axis].saturating_sub(1) as isize * view.strides[axis];
            view.strides[axis] *= -1;
        }
        Ok(view)
    }

    pub(crate) fn axes_or_all(&self, axes: Option<&[isize]>) -> Result<Vec<usize>> {
        axes.map_or_else(|| Ok((0..self.ndim()).collect()), |axes| resolve_axes(axes, self.ndim()))
    }

    /// The view of the diagonal `offset` above the main one of two axes, as a new last axis.
    pub fn diagonal(&self, offset: isize, rows: isize, columns: isize) -> Result<Self> {
        if self.ndim() < 2 {
            return Err(Error::value("diag requires an array of at least two dimensions"));
        }
        let matrices = self.moveaxis(&[rows, columns], &[-2, -1])?;
        let (rows, columns) = (self.ndim() - 2, self.ndim() - 1);
        let shifted = if offset < 0 { rows } else { columns };
        let extent = matrices.shape[shifted];
        let mut view = matrices.narrow(shifted, offset.unsigned_abs().min(extent)..extent)?;
        view.shape[rows] = view.shape[rows].min(view.shape.remove(columns));
        let step = view.strides.remove(columns);
        view.strides[rows] += step;
        Ok(view)
    }

    /// The same bytes as elements of `dtype`. If the size differs, the last axis takes it up.
    pub fn view_as(&self, dtype: DType) -> Result<Self> {
        let (old, new) = (self.dtype.size() as isize, dtype.size() as isize);
        let mut view = Self { dtype, ..self.clone() };
        if old == new {
            return Ok(view);
        }
        let refusal = |why| Error::value(format!("cannot view {} as {dtype}: {why}", self.dtype));
        let last = self.ndim().checked_sub(1).ok_or_else(|| refusal("the array has no axes"))?;
        if self.strides[last] != 1 && self.shape[last] > 1 {
            return Err(refusal("the last axis must be contiguous"));
        }
        let rescale = |count: isize| (count * old % new == 0).then_some(count * old / new);
        let extent = rescale(self.shape[last] as isize);
        view.shape[last] =
            extent.ok_or_else(|| refusal("the last axis is not a whole number of them"))? as usize;
        let misaligned = || refusal("the elements would not be aligned; copy the array first");
        view.strides[last] = 1;
        for axis in (0..last).filter(|&axis| self.shape[axis] > 1) {
            view.strides[axis] = rescale(self.strides[axis]).ok_or_else(misaligned)?;
        }
        let aligned = self
            .storage
            .device_address()
            .unwrap_or(self.storage.as_ptr().addr() as u64)
            .is_multiple_of(dtype.size() as u64);
        view.offset = rescale(self.offset).filter(|_| aligned).ok_or_else(misaligned)?;
        byte_size(dtype, &view.shape)?;
        Ok(view)
    }
}
