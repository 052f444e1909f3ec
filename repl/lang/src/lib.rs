//! An evaluator for Python syntax, which a host program extends with its own functions, modules
//! and types. It knows nothing of tensors.
//!
//! Source is parsed by ruff, compiled to a small stack code and run by an [`Interp`], which lives
//! on one thread and is passed everywhere by shared reference. Values are reference counted, so a
//! host object is dropped as soon as nothing refers to it.
//!
//! A host declares [`Native`] functions in tables, reads their arguments through [`Args`], and
//! implements [`Object`] for its own types:
//!
//! ```
//! use meshell_lang::prelude::*;
//! use meshell_lang::{CapturingHost, Source};
//!
//! struct Point {
//!     x: f64,
//! }
//!
//! static POINT: NativeType = NativeType::new("geometry.Point")
//!     .constructor(|_, args| {
//!         let [x] = args.bind(["x?"])?;
//!         Ok(Value::object(Point { x: x.or(0.0)? }))
//!     })
//!     .getters(&[Getter::new("x", |_, this| Ok(this.cast::<Point>()?.x.into()))])
//!     .methods(&[Method::new("moved", moved)]);
//!
//! impl Object for Point {
//!     fn native_type(&self) -> &'static NativeType {
//!         &POINT
//!     }
//! }
//!
//! fn moved(_: &Interp, this: &Value, args: Args) -> Result<Value> {
//!     let [by, times] = args.bind(["by", "*times?"])?;
//!     let x = this.cast::<Point>()?.x + by.get::<f64>()? * times.or(1.0)?;
//!     Ok(Value::object(Point { x }))
//! }
//!
//! static FUNCTIONS: &[Native] = &[Native::new("norm", |_, args| {
//!     let [point] = args.bind(["point"])?;
//!     Ok(point.get::<&Point>()?.x.abs().into())
//! })];
//!
//! let interp = Interp::new(Rc::new(CapturingHost::default()));
//! interp.define_module("geometry", |_, module| {
//!     module.add_functions(FUNCTIONS);
//!     module.add_type(&POINT);
//!     Ok(())
//! });
//! let cell = "import geometry as g\ng.norm(g.Point(1).moved(-2, times=3))";
//! let norm = interp.run_cell(&Source::new("<cell>", cell)).unwrap();
//! assert_eq!(interp.repr(&norm).unwrap(), "5.0");
//! ```

mod api;
mod builtins;
mod compile;
pub mod format;
mod interp;
pub mod limits;
mod memory;
mod methods;
mod object;
mod ops;
mod pack;
mod source;
mod stdlib;
mod syntax;
#[cfg(test)]
mod testing;
pub mod types;
mod value;
mod vm;

pub use num_bigint::BigInt;
pub use ruff_python_ast as ast;
pub use ruff_python_parser::parse_expression;
pub use ruff_text_size::{Ranged, TextRange};

pub use api::*;
pub use compile::Echo;
pub use interp::Interp;
pub use limits::STACK_SIZE;
pub use memory::{CountingAllocator, set_free_memory_check};
pub use object::Signature;
pub use ops::{BinaryOp, CompareOp, DictPart, Items, UnaryOp};
pub use pack::Packed;
pub use source::{Location, Source};
pub use syntax::{Completeness, KEYWORDS, TokenClass, is_complete, token_classes};
pub use value::*;
pub use vm::{Reach, Step, StepKind, Watcher};

/// What a file of bindings needs.
pub mod prelude {
    pub use std::rc::Rc;

    pub use crate::api::errors::*;
    pub use crate::{
        Arg, Args, BinaryOp, CompareOp, Dict, Exception, FromValue, Getter, Interp, Method, Module,
        Native, NativeType, Object, Result, Str, UnaryOp, Value, exc, types,
    };
}
