//! The types that a worker function can return.

use super::abi::{Datum, Kind};
use super::elements::lend;
use super::{Tensor, View, Worker};
use crate::{Error, ErrorKind, Plain, Result};

/// A type that a worker function can return: `()`, a number, `bool`, a string, a [`Tensor`], a
/// [`View`] (which is copied), a `Vec` (as a tensor with one axis), or a tuple, `Option` or
/// `Result` of these. An `Err` fails the call.
#[diagnostic::on_unimplemented(
    message = "a worker function cannot return `{Self}`",
    note = "it returns (), numbers, bool, strings, Tensor<T>, Vec<T>, and tuples, Options and \
            Results of these"
)]
pub trait Output {
    #[doc(hidden)]
    fn give(self, worker: &Worker) -> Result<()>;
}

macro_rules! outputs {
    ($($($rust:ty),* => |$value:pat_param| $datum:expr;)*) => {$($(
        impl Output for $rust {
            fn give(self, worker: &Worker) -> Result<()> {
                let $value = &self;
                worker.give($datum)
            }
        }
    )*)*};
}
outputs! {
    () => |_| Datum::NONE;
    bool => |&flag| Datum { int: flag.into(), ..Datum::of(Kind::Bool) };
    i8, i16, i32, i64, isize, u8, u16, u32, u64, usize => |&int| integer(int as i128)?;
    f32 => |&float| Datum { float: float.into(), ..Datum::of(Kind::Float) };
    f64 => |&float| Datum { float, ..Datum::of(Kind::Float) };
    &str, String => |text| Datum::text(text);
}

fn integer(value: i128) -> Result<Datum> {
    let int = value.try_into().map_err(|_| {
        let message = format!("the result {value} does not fit int64; return it in a tensor");
        Error::new(ErrorKind::Overflow, message)
    })?;
    Ok(Datum { int, ..Datum::of(Kind::Int) })
}

macro_rules! tensors {
    ($($tensor:ty),*) => {$(
        impl<T: Plain> Output for $tensor {
            fn give(self, worker: &Worker) -> Result<()> {
                lend(&self, |datum| worker.give(datum))
            }
        }
    )*};
}
tensors!(Tensor<T>, View<'_, T>, Vec<T>);

impl<T: Output> Output for Option<T> {
    fn give(self, worker: &Worker) -> Result<()> {
        self.map_or_else(|| ().give(worker), |value| value.give(worker))
    }
}

impl<T: Output, E: Into<Box<dyn std::error::Error>>> Output for Result<T, E> {
    fn give(self, worker: &Worker) -> Result<()> {
        // The runtime's own error keeps its kind, by which a cause is told from a consequence.
        let convert = |error: E| match error.into().downcast::<Error>() {
            Ok(own) => *own,
            Err(other) => Error::runtime(other.to_string()),
        };
        self.map_err(convert)?.give(worker)
    }
}

macro_rules! tuples {
    ($($len:literal: $($item:ident $index:tt),*;)*) => {$(
        impl<$($item: Output),*> Output for ($($item,)*) {
            fn give(self, worker: &Worker) -> Result<()> {
                $(self.$index.give(worker)?;)*
                worker.give(Datum { len: $len, ..Datum::of(Kind::Tuple) })
            }
        }
    )*};
}
tuples! {
    1: A 0;
    2: A 0, B 1;
    3: A 0, B 1, C 2;
    4: A 0, B 1, C 2, D 3;
    5: A 0, B 1, C 2, D 3, E 4;
    6: A 0, B 1, C 2, D 3, E 4, F 5;
    7: A 0, B 1, C 2, D 3, E 4, F 5, G 6;
    8: A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7;
}
