//! Arithmetic on shapes and axes.

use meshell_api::{DType, Error, ErrorKind, Result, text};
use smallvec::{SmallVec, smallvec};

/// The most axes that a tensor can have, as in NumPy.
pub const MAX_DIMS: usize = 64;

/// One value for each axis.
pub(crate) type Dims<T = usize> = SmallVec<[T; 4]>;

/// `Dims::from_slice` without its call of `memcpy`, which costs more than the usual few axes.
#[inline]
pub(crate) fn dims_of<T: Copy + Default>(values: &[T]) -> Dims<T> {
    match values.len() {
        ndim @ ..=4 => {
            let padded = std::array::from_fn(|axis| values.get(axis).copied().unwrap_or_default());
            Dims::from_buf_and_len(padded, ndim)
        }
        _ => Dims::from_slice(values),
    }
}

/// The bytes in a dense tensor, or an error if no such tensor can exist.
pub fn byte_size(dtype: DType, shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_DIMS {
        return Err(Error::value(format!(
            "maximum supported dimension for an ndarray is currently {MAX_DIMS}, found {}",
            shape.len()
        )));
    }
    // Zero extents are left out, so that the strides of an empty tensor cannot overflow either.
    let span = shape.iter().try_fold(dtype.size(), |size, &extent| size.checked_mul(extent.max(1)));
    match span.filter(|&bytes| isize::try_from(bytes).is_ok()) {
        Some(_) if shape.contains(&0) => Ok(0),
        Some(bytes) => Ok(bytes),
        None => Err(Error::value(format!(
            "array is too big: {dtype} {} is beyond the largest possible size, 8 EiB",
            text::shape(shape)
        ))),
    }
}

pub(crate) fn row_major_strides(shape: &[usize]) -> Dims<isize> {
    let mut strides: Dims<isize> = smallvec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
    }
    strides
}

/// An axis counted from the front, given one that may count from the back.
pub fn resolve_axis(axis: isize, ndim: usize) -> Result<usize> {
    position(axis, ndim).ok_or_else(|| {
        let message = format!("axis {axis} is out of bounds for array of dimension {ndim}");
        Error::new(meshell_api::ErrorKind::Axis, message)
    })
}

/// [`resolve_axis`] for several axes, which must differ.
pub fn resolve_axes(axes: &[isize], ndim: usize) -> Result<Vec<usize>> {
    let mut resolved = Vec::new();
    for &axis in axes {
        let axis = resolve_axis(axis, ndim)?;
        if resolved.contains(&axis) {
            return Err(Error::value(format!("repeated axis {axis} in {}", text::shape(axes))));
        }
        resolved.push(axis);
    }
    Ok(resolved)
}

fn position(index: isize, extent: usize) -> Option<usize> {
    let from_front = if index < 0 { extent.checked_add_signed(index)? } else { index as usize };
    (from_front < extent).then_some(from_front)
}

/// A position along `axis`, given one that may count from the back.
#[inline]
pub(crate) fn resolve_index(index: isize, axis: usize, extent: usize) -> Result<usize> {
    position(index, extent).ok_or_else(|| {
        index_error(format!("index {index} is out of bounds for axis {axis} with size {extent}"))
    })
}

pub(crate) fn index_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Index, message)
}

/// `(2,3)`, as NumPy writes shapes in errors.
pub(crate) fn compact(shape: &[impl std::fmt::Display]) -> String {
    text::shape(shape).replace(' ', "")
}

/// The shape that all of `shapes` broadcast to.
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    let mut result = vec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (common, &extent) in result.iter_mut().rev().zip(shape.iter().rev()) {
            if *common == 1 {
                *common = extent;
            } else if extent != 1 && extent != *common {
                let all: Vec<String> = shapes.iter().map(|shape| compact(shape)).collect();
                return Err(Error::value(format!(
                    "operands could not be broadcast together with shapes {}",
                    all.join(" ")
                )));
            }
        }
    }
    Ok(result)
}
