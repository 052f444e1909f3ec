//! The public handles of meshell's runtime and the plain data they exchange.
#![warn(missing_docs)]

mod array;
mod collective;
mod dref;
mod dtype;
mod error;
mod interrupt;
mod layout;
mod session;
pub mod text;
mod transport;
mod value;

pub use array::{Array, ArrayView, Buffer, Plain};
pub use collective::{Among, ReduceOp};
pub use dref::{DRef, Place, Role};
pub use dtype::{DType, Device};
pub use error::{Error, ErrorKind, Facts, Origin, Result};
pub use interrupt::Interrupt;
pub use layout::{
    AxisPlacement, DTensor, DTensorType, Mesh, MeshAxis, Placement, Region, TensorAxis,
};
pub use session::Session;
pub use transport::{Activity, Callee, Register, SessionInfo, Transport, WorkerStatus};
pub use value::{Packed, Value};
