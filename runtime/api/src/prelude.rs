//! What a Rust cell starts with. A program gets the same by `use meshell_api::prelude::*;`.

pub use crate::worker::{Tensor, View, ViewMut, Worker};
pub use crate::{Among, Array, ArrayView, DRef, DType, Device, Mesh, Placement, ReduceOp};
pub use crate::{AsArray, FromValue, IntoValue, Sharding, Show, shell, show};
pub use crate::{DTensor, DTensorType, Error, ErrorKind, Result, Session, Value};
