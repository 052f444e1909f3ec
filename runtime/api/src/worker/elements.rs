//! What a function can lend to its worker: tensors, views, and its own slices.

use super::abi::{Datum, Kind, Slice};
use super::{Tensor, View, ViewMut};
use crate::Plain;
use std::ffi::c_void;
use std::slice;

mod sealed {
    use std::ffi::c_void;

    pub trait Layout {
        /// `None` for one axis.
        fn axes(&self) -> Option<&[usize]> {
            None
        }

        fn owner(&self) -> *mut c_void {
            std::ptr::null_mut()
        }
    }
}

/// What a collective can send: a tensor, a view, or as one axis, a slice, an array or a `Vec`.
pub trait Elements: sealed::Layout {
    /// The type of each.
    type Element: Plain;

    /// All of them, in row-major order.
    fn elements(&self) -> &[Self::Element];
}

/// What a collective can write into.
pub trait ElementsMut: Elements {
    /// All of them, in row-major order.
    fn elements_mut(&mut self) -> &mut [Self::Element];
}

impl<T> sealed::Layout for [T] {}
impl<T> sealed::Layout for &[T] {}
impl<T> sealed::Layout for &mut [T] {}
impl<T> sealed::Layout for Vec<T> {}
impl<T, const N: usize> sealed::Layout for [T; N] {}

impl<T> sealed::Layout for View<'_, T> {
    fn axes(&self) -> Option<&[usize]> {
        Some(self.shape)
    }
}

impl<T> sealed::Layout for ViewMut<'_, T> {
    fn axes(&self) -> Option<&[usize]> {
        Some(self.shape)
    }
}

impl<T> sealed::Layout for Tensor<T> {
    fn axes(&self) -> Option<&[usize]> {
        Some(&self.shape)
    }

    fn owner(&self) -> *mut c_void {
        self.owner
    }
}

macro_rules! elements {
    ($holder:ty $(, $length:ident)?) => {
        impl<T: Plain $(, const $length: usize)?> Elements for $holder {
            type Element = T;

            fn elements(&self) -> &[T] {
                self
            }
        }
    };
}

macro_rules! elements_mut {
    ($holder:ty $(, $length:ident)?) => {
        elements!($holder $(, $length)?);

        impl<T: Plain $(, const $length: usize)?> ElementsMut for $holder {
            fn elements_mut(&mut self) -> &mut [T] {
                self
            }
        }
    };
}
elements!(&[T]);
elements!(View<'_, T>);
elements_mut!([T]);
elements_mut!(&mut [T]);
elements_mut!([T; N], N);
elements_mut!(Vec<T>);
elements_mut!(ViewMut<'_, T>);
elements_mut!(Tensor<T>);

/// Describes `source` to the worker for the length of `read`.
pub(super) fn lend<E: Elements + ?Sized, R>(source: &E, read: impl FnOnce(Datum) -> R) -> R {
    let values = source.elements();
    let len = values.len();
    read(Datum {
        dtype: E::Element::DTYPE.code(),
        data: values.as_ptr().cast_mut().cast(),
        len,
        shape: Slice::new(source.axes().unwrap_or(slice::from_ref(&len))),
        owner: source.owner(),
        ..Datum::of(Kind::Tensor)
    })
}

/// [`lend`], for the worker to write.
pub(super) fn lend_mut<E: ElementsMut + ?Sized, R>(
    target: &mut E,
    write: impl FnOnce(Datum) -> R,
) -> R {
    let shape = target.axes().map_or_else(|| vec![target.elements().len()], <[usize]>::to_vec);
    let described = lend(target, |datum| datum);
    let data = target.elements_mut().as_mut_ptr().cast();
    write(Datum { kind: Kind::TensorMut, data, shape: Slice::new(&shape), ..described })
}
