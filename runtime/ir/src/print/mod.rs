//! TVMScript text, character for character as TVM 0.26 writes it.

mod literal;
mod relax;
mod script;
mod tir;
mod tir_expr;
mod types;

pub(crate) use relax::symbolic_sizes;
pub use script::ScriptOptions;
