//! The public handles of meshell's runtime and the plain data they exchange.
//!
//! Rust cells compile against this crate and start with its [`prelude`], so it depends on nothing.
#![warn(missing_docs)]

mod array;
mod collective;
mod convert;
mod display;
mod dref;
mod dtype;
mod error;
pub mod host;
mod interrupt;
mod layout;
mod operators;
pub mod prelude;
mod session;
mod sharding;
pub mod shell;
pub mod text;
mod transport;
mod typed;
mod value;
pub mod worker;

pub use array::{Array, ArrayView, Buffer, Plain};
pub use collective::{Among, ReduceOp};
pub use convert::{AsArray, FromValue, IntoValue, kinds};
pub use display::{Show, show};
pub use dref::{DRef, Place, Role};
pub use dtype::{DType, Device};
pub use error::{Error, ErrorKind, Facts, Origin, Result};
pub use interrupt::Interrupt;
pub use layout::{
    AxisPlacement, DTensor, DTensorType, Mesh, MeshAxis, Placement, Region, TensorAxis,
};
pub use session::Session;
pub use sharding::{IntoMesh, IntoPlacement, Sharding};
pub use transport::{Activity, Callee, Register, SessionInfo, Transport, WorkerStatus};
pub use value::{Packed, Value};
