//! How computations can be split between workers.
//!
//! An operator states a [`Rule`], and a TIR function's buffer accesses imply one. Propagation,
//! lowering and eager DTensors read nothing else about what they split.

mod extents;
mod plan;
mod prim_func;
mod route;
mod rule;

pub use extents::{cuts, local_extents};
pub use plan::Plan;
pub(crate) use prim_func::Analysis;
pub use prim_func::of_prim_func;
pub use route::{Move, Step, Transfer, route};
pub use rule::{Factor, PendingSum, Rule};
