//! The values of constants.

use meshell_api::Result;
use meshell_ir::relax::{self, Expr, ExprKind};
use meshell_ir::{PrimExpr, TensorType, Type};
use meshell_session::Local;
use meshell_tensor::{Scalar, Tensor};

/// The value of `expr`, if it is a constant tensor, number or shape. A tensor is read-only.
pub fn constant(expr: &Expr) -> Result<Option<Local>> {
    let number = |size: &PrimExpr| if let PrimExpr::Int(size) = size { Some(*size) } else { None };
    let extents = || expr.ty().extents().into_iter().map(number).collect::<Option<Vec<_>>>();
    let elements = match (expr.kind(), expr.ty()) {
        (ExprKind::Size(size), _) => return Ok(number(size).map(Local::Int)),
        (ExprKind::Shape, _) => return Ok(extents().map(Local::Shape)),
        (ExprKind::Constant(only), Type::Prim(_)) => {
            return Ok(Some(match *only {
                relax::Scalar::Bool(value) => Local::Bool(value),
                // As in a register, a uint64 past the largest int64 keeps its bits.
                relax::Scalar::Int(value) => Local::Int(value as i64),
                relax::Scalar::Float(value) => Local::Float(value),
            }));
        }
        (ExprKind::Constant(only), _) => std::slice::from_ref(only),
        _ if let Some(all) = expr.elements() => all,
        _ => return Ok(None),
    };
    let (Type::Tensor(TensorType { dtype: Some(dtype), .. }), Some(shape)) = (expr.ty(), extents())
    else {
        return Ok(None);
    };
    let elements = elements.iter().map(|element| match *element {
        relax::Scalar::Bool(value) => Scalar::Bool(value),
        relax::Scalar::Int(value) => Scalar::Int(value),
        relax::Scalar::Float(value) => Scalar::Float(value),
    });
    let shape: Vec<usize> = shape.into_iter().map(|extent| extent as usize).collect();
    let tensor = Tensor::from_scalars(*dtype, &shape, &elements.collect::<Vec<_>>())?;
    Ok(Some(Local::Tensor(tensor.read_only())))
}
