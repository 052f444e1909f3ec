//! Passes. Each takes a module and gives a new one.
//!
//! The distributed ones work in this order, with or without [`legalize_ops`] first:
//! [`propagate_sharding`], [`lower_global_view_to_local_view`], [`legalize_redistribute`],
//! [`lower_dist_ir`].

mod additions;
mod dead_code;
pub(crate) mod legalize;
mod local_view;
mod lower;
mod propagate;
mod redistribute;
mod vdevice;

pub use dead_code::dead_code_elimination;
pub use legalize::{KernelCall, legalize_ops, operator_kernel};
pub use local_view::lower_global_view_to_local_view;
pub use lower::{Signature, WorkerProgram, lower_dist_ir, lower_for_workers};
pub use propagate::propagate_sharding;
pub use redistribute::legalize_redistribute;
pub use vdevice::realize_vdevice;

use crate::relax::{Argument, Expr, Operator};
use meshell_api::Result;

/// A call of one of the table's operators.
fn call(operator: &str, arguments: impl IntoIterator<Item = Argument>) -> Result<Expr> {
    Operator::named(operator).expect("it is in the table").call(arguments.into_iter().collect())
}
