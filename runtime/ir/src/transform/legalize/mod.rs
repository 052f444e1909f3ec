//! `LegalizeOps`: each operator becomes the call of a TIR function, named and shaped as in TVM.
//!
//! An operator's [`Lowering`] is in its row of the table of operators.

mod agreements;
pub(crate) mod attention;
pub(crate) mod ccl;
pub(crate) mod create;
pub(crate) mod elementwise;
mod kernel;
pub(crate) mod matmul;
pub(crate) mod nn;
pub(crate) mod parts;
mod pass;
pub(crate) mod rearrange;
pub(crate) mod reduction;
pub(crate) mod scalar;
mod stage;
#[cfg(test)]
mod tests;

pub use kernel::KernelCall;
pub(crate) use kernel::{Kernel, Lowered, constant};
pub use pass::legalize_ops;
pub(crate) use stage::{Space, at, index, space};

use crate::relax::{Call, Expr, ExprKind};
use crate::{Shape, Type};
use meshell_api::Result;

/// Lowers a call whose shapes and dtypes are all known, given an empty kernel to fill.
pub(crate) type Lowering = fn(&Call, Kernel) -> Result<Lowered>;

/// The TIR function for one call of an operator. `None` if a shape or dtype is unknown, or if the
/// operator is not computed by one function, as a collective is not.
///
/// Unlike what [`legalize_ops`] makes, it accumulates narrow floats in `float32`, starts a maximum
/// from minus infinity, and takes scalar constants as arguments.
pub fn operator_kernel(call: &Expr) -> Result<Option<KernelCall>> {
    Ok(if let Lowered::Kernel(kernel) = lower(call, true)? { Some(*kernel) } else { None })
}

fn lower(expr: &Expr, standalone: bool) -> Result<Lowered> {
    match (lowering(expr), expr.kind()) {
        (Some(lowering), ExprKind::Call(call)) => {
            lowering(call, Kernel::new(expr.ty(), standalone))
        }
        _ => Ok(Lowered::Kept),
    }
}

fn lowering(expr: &Expr) -> Option<Lowering> {
    let ExprKind::Call(call) = expr.kind() else { return None };
    let is_ready = || call.operands().chain([expr]).all(|each| is_known(each.ty()));
    call.operator().lowering.filter(|_| is_ready())
}

fn is_known(ty: &Type) -> bool {
    match ty {
        Type::Tensor(tensor) => matches!(tensor.shape, Shape::Known(_)) && tensor.dtype.is_some(),
        Type::Tuple(tuple) => tuple.fields().iter().all(is_known),
        Type::Shape(Shape::Known(_)) | Type::Prim(_) => true,
        _ => false,
    }
}
