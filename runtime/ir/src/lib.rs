//! Relax and TIR: their types, operators and passes, their TVMScript text and their bytes.
//! Nothing here does IO.
//!
//! Every value prints, through `Display`, as TVM 0.26 prints it.
//!
//! ```
//! use meshell_api::{DType, Mesh};
//! use meshell_ir::{BinaryOp, DistType, PrimExpr, Shape, TensorType, Type};
//!
//! let rows = PrimExpr::binary(BinaryOp::Mul, PrimExpr::var("n"), PrimExpr::Int(2))?;
//! let tensor = TensorType::new(Shape::Known(vec![rows]), Some(DType::Int8));
//! let ty = Type::DTensor(DistType::new(tensor, Mesh::new(&[2])?, "S[0]".parse()?)?);
//! assert_eq!(
//!     ty.to_string(),
//!     r#"R.DTensor((n * 2,), "int8", R.device_mesh((2,), R.Range(0, 2)), "S[0]")"#
//! );
//! # Ok::<(), meshell_api::Error>(())
//! ```
#![warn(missing_docs)]

mod attr;
mod encoding;
mod module;
mod prim;
mod print;
pub mod relax;
pub mod sharding;
mod sizes;
pub mod tir;
pub mod transform;
mod types;
mod vdevice;

pub use attr::Attr;
pub use module::Module;
pub use prim::{BinaryOp, PrimExpr, Spelling};
pub use print::ScriptOptions;
pub use types::{CallableType, DistType, Shape, TensorType, TupleType, Type};
pub use vdevice::VDevice;

/// The most nodes in one size expression, and the deepest nesting of tuples. Within it, every
/// walk over the IR can recurse.
pub const MAX_NESTING: usize = 200;
/// The most axes that a type can state. Type rules make lists of that length.
pub const MAX_RANK: usize = 1024;
