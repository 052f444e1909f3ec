//! The types of a worker function's parameters. The worker checks the arguments against them.

use super::abi::{Datum, Kind};
use super::{View, ViewMut, Worker};
use crate::{DType, Plain};
use std::slice;

/// A type that a worker function can take.
///
/// | parameter | argument |
/// |---|---|
/// | `&Worker` | none |
/// | [`View<T>`], `&[T]` | a tensor of `T` |
/// | [`ViewMut<T>`], `&mut [T]` | a tensor of `T` that shares no memory with another argument |
/// | a [`Number`], `bool`, `&str`, `String` | such a value |
/// | a `Vec` of [`Number`]s | a list, a tuple or a `Shape` |
/// | an `Option` of these | `None` too, and at the end, nothing |
#[diagnostic::on_unimplemented(
    message = "a worker function cannot take `{Self}`",
    note = "it takes &Worker, View<T>, ViewMut<T>, &[T], &mut [T], numbers, Vecs of numbers, bool, \
            &str, String, and Options of these"
)]
pub trait Argument<'a>: Sized {
    #[doc(hidden)]
    const KIND: Kind;
    #[doc(hidden)]
    const DTYPE: DType = DType::Bool;
    #[doc(hidden)]
    const IS_OPTIONAL: bool = false;

    /// # Safety
    /// The worker has bound `datum` to a parameter of this type, and it is taken only once.
    #[doc(hidden)]
    unsafe fn take(worker: &'a Worker<'a>, datum: &Datum) -> Self;
}

/// A primitive integer of up to 64 bits, or a float. An integer argument must fit its type.
pub trait Number: for<'a> Argument<'a> {}

macro_rules! numbers {
    ($kind:ident $field:ident: $($rust:ty => $dtype:ident),*) => {$(
        impl Number for $rust {}

        impl Argument<'_> for $rust {
            const KIND: Kind = Kind::$kind;
            const DTYPE: DType = DType::$dtype;

            unsafe fn take(_: &Worker, datum: &Datum) -> Self {
                datum.$field as Self
            }
        }
    )*};
}
numbers!(Int int: i8 => Int8, i16 => Int16, i32 => Int32, i64 => Int64, isize => Int64);
numbers!(Int int: u8 => UInt8, u16 => UInt16, u32 => UInt32, u64 => UInt64, usize => UInt64);
numbers!(Float float: f32 => Float32, f64 => Float64);

impl Argument<'_> for bool {
    const KIND: Kind = Kind::Bool;

    unsafe fn take(_: &Worker, datum: &Datum) -> Self {
        datum.int != 0
    }
}

impl<'a> Argument<'a> for &'a Worker<'a> {
    const KIND: Kind = Kind::Worker;

    unsafe fn take(worker: &'a Worker<'a>, _: &Datum) -> Self {
        worker
    }
}

impl<'a> Argument<'a> for &'a str {
    const KIND: Kind = Kind::Str;

    unsafe fn take(_: &'a Worker<'a>, datum: &Datum) -> Self {
        // SAFETY: the bytes of a string that lasts as long as the call.
        unsafe { std::str::from_utf8_unchecked(slice::from_raw_parts(datum.data, datum.len)) }
    }
}

impl<'a> Argument<'a> for String {
    const KIND: Kind = Kind::Str;

    unsafe fn take(worker: &'a Worker<'a>, datum: &Datum) -> Self {
        // SAFETY: both types have the same parameter.
        unsafe { <&str>::take(worker, datum) }.to_owned()
    }
}

impl<'a, T: Number> Argument<'a> for Vec<T> {
    const KIND: Kind = Kind::Tuple;
    const DTYPE: DType = <T as Argument<'a>>::DTYPE;

    unsafe fn take(worker: &'a Worker<'a>, datum: &Datum) -> Self {
        // SAFETY: the datum points at items that were each bound to a `T`.
        unsafe {
            let items = slice::from_raw_parts(datum.data.cast::<Datum>(), datum.len);
            items.iter().map(|item| T::take(worker, item)).collect()
        }
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    const KIND: Kind = T::KIND;
    const DTYPE: DType = T::DTYPE;
    const IS_OPTIONAL: bool = true;

    unsafe fn take(worker: &'a Worker<'a>, datum: &Datum) -> Self {
        // SAFETY: unless it is `None`, it was bound as for a `T`.
        (datum.kind != Kind::None).then(|| unsafe { T::take(worker, datum) })
    }
}

macro_rules! tensors {
    ($($kind:ident $view:ident: $parameter:ty $(, $finish:ident)?;)*) => {$(
        impl<'a, T: Plain> Argument<'a> for $parameter {
            const KIND: Kind = Kind::$kind;
            const DTYPE: DType = T::DTYPE;

            unsafe fn take(_: &'a Worker<'a>, datum: &Datum) -> Self {
                // SAFETY: the worker has checked the dtype, and that no mutable view has an alias.
                let view = unsafe { $view::<T>::new(datum) };
                view $(.$finish())?
            }
        }
    )*};
}
tensors! {
    Tensor View: View<'a, T>;
    Tensor View: &'a [T], into_slice;
    TensorMut ViewMut: ViewMut<'a, T>;
    TensorMut ViewMut: &'a mut [T], into_slice;
}
