//! The tensors of a worker function. Each is a shape, and a slice in row-major order.

use super::abi::Datum;
use crate::{Plain, text};
use std::ffi::c_void;
use std::ops::{Deref, DerefMut};
use std::{fmt, ptr, slice};

/// A tensor to read.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    values: &'a [T],
    pub(super) shape: &'a [usize],
}

/// A tensor to read and write. No other argument of the call shares its memory.
pub struct ViewMut<'a, T> {
    values: &'a mut [T],
    pub(super) shape: &'a [usize],
}

/// A new tensor in the worker's own memory, which a function returns without a copy.
pub struct Tensor<T> {
    values: *mut [T],
    pub(super) shape: Vec<usize>,
    pub(super) owner: *mut c_void,
    release: unsafe extern "C" fn(*mut c_void),
}

fn elements<T: Plain>(datum: &Datum) -> *mut [T] {
    let start = if datum.len == 0 { ptr::dangling_mut() } else { datum.data.cast() };
    ptr::slice_from_raw_parts_mut(start, datum.len)
}

impl<T: Plain> View<'_, T> {
    /// # Safety
    /// `datum` is a tensor of `T` that nothing writes while the view lives.
    pub(super) unsafe fn new(datum: &Datum) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self { values: &*elements(datum), shape: datum.shape.get() } }
    }
}

impl<'a, T> View<'a, T> {
    /// The elements, for as long as the tensor is lent.
    pub fn into_slice(self) -> &'a [T] {
        self.values
    }
}

impl<T: Plain> ViewMut<'_, T> {
    /// # Safety
    /// `datum` is a tensor of `T` that nothing else uses while the view lives.
    pub(super) unsafe fn new(datum: &Datum) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self { values: &mut *elements(datum), shape: datum.shape.get() } }
    }
}

impl<'a, T> ViewMut<'a, T> {
    /// The elements, for as long as the tensor is lent.
    pub fn into_slice(self) -> &'a mut [T] {
        self.values
    }
}

impl<T: Plain> Tensor<T> {
    /// # Safety
    /// `datum` is a new tensor of `T`, whose owner `release` frees.
    pub(super) unsafe fn new(datum: &Datum, release: unsafe extern "C" fn(*mut c_void)) -> Self {
        // SAFETY: the owner keeps the shape.
        let shape = unsafe { datum.shape.get() }.to_vec();
        Self { values: elements(datum), shape, owner: datum.owner, release }
    }
}

impl<T> Drop for Tensor<T> {
    fn drop(&mut self) {
        // SAFETY: this is the owner's only holder, and its pointers keep it on its thread.
        unsafe { (self.release)(self.owner) }
    }
}

impl<T> Deref for View<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.values
    }
}

impl<T> Deref for ViewMut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.values
    }
}

impl<T> DerefMut for ViewMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.values
    }
}

impl<T> Deref for Tensor<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the owner keeps the elements, and only this value reaches them.
        unsafe { &*self.values }
    }
}

impl<T> DerefMut for Tensor<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.values }
    }
}

macro_rules! shaped {
    ($($tensor:ty),*) => {$(
        impl<T: Plain> $tensor {
            /// The extent of each axis.
            pub fn shape(&self) -> &[usize] {
                &self.shape[..]
            }
        }

        impl<'v, T> IntoIterator for &'v $tensor {
            type Item = &'v T;
            type IntoIter = slice::Iter<'v, T>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }

        impl<T: Plain + fmt::Debug> fmt::Debug for $tensor {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{} {} ", T::DTYPE, text::shape(self.shape()))?;
                fmt::Debug::fmt(&**self, f)
            }
        }
    )*};
}
shaped!(View<'_, T>, ViewMut<'_, T>, Tensor<T>);

impl<'a, T> IntoIterator for View<'a, T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.values.iter()
    }
}

impl<'v, T> IntoIterator for &'v mut ViewMut<'_, T> {
    type Item = &'v mut T;
    type IntoIter = slice::IterMut<'v, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl<'v, T> IntoIterator for &'v mut Tensor<T> {
    type Item = &'v mut T;
    type IntoIter = slice::IterMut<'v, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
