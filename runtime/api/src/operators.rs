//! Relax's operators on DTensors and DRefs. The [host](crate::host) plans them, and the workers
//! compute.

use crate::host::Request;
use crate::{DRef, DTensor, FromValue, IntoValue, Result, Session, Value};
use std::ops::{Add, Div, Mul, Neg, Sub};

impl Session {
    /// The operator `R.name` on `args`, which are in the order that a script gives them, with
    /// `None` for a default. `T` is a [`DTensor`] if an operand is, or else a [`DRef`]. An operator
    /// that gives several DTensors, such as `split`, gives a `Vec` of them.
    pub fn apply<T: FromValue>(&self, name: &str, args: impl IntoValue) -> Result<T> {
        T::from_value(self.operate(name, None, args.into_args()?)?)
    }

    fn operate(&self, name: &str, first: Option<Value>, rest: Vec<Value>) -> Result<Value> {
        let args: Vec<Value> = first.into_iter().chain(rest).collect();
        self.check_values(&args)?;
        Request::new("apply", (self, name, args).into_args()?).perform(Some(self))
    }
}

macro_rules! operators {
    ($($handle:ident),*) => {$(
        impl $handle {
            /// [`Session::apply`] with this as the first operand: `x.apply("nn.softmax", -1)`.
            pub fn apply(&self, name: &str, rest: impl IntoValue) -> Result<Self> {
                let (first, rest) = (Some(self.into_value()?), rest.into_args()?);
                Self::from_value(self.session().operate(name, first, rest)?)
            }

            /// The matrix product with another of its kind, or with a host array.
            pub fn matmul(&self, other: impl IntoValue) -> Result<Self> {
                self.apply("matmul", (other,))
            }
        }

        impl Neg for &$handle {
            type Output = Result<$handle>;

            fn neg(self) -> Self::Output {
                self.apply("negative", ())
            }
        }

        operators!(@binary $handle: Add add "add", Sub sub "subtract", Mul mul "multiply", Div div "divide");
    )*};
    (@binary $handle:ident: $($trait:ident $method:ident $name:literal),*) => {$(
        impl<Other: IntoValue> $trait<Other> for &$handle {
            type Output = Result<$handle>;

            fn $method(self, other: Other) -> Self::Output {
                self.apply($name, (other,))
            }
        }

        impl<Other: IntoValue> $trait<Other> for $handle {
            type Output = Result<$handle>;

            fn $method(self, other: Other) -> Self::Output {
                self.apply($name, (other,))
            }
        }
    )*};
}
operators!(DTensor, DRef);
