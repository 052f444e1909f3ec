//! `R.const` and `R.dist.const`.

use super::expr::expr_value;
use super::types;
use crate::errors::raise;
use crate::numpy::{to_dtype, to_tensor};
use meshell_api::DType;
use meshell_ir::relax::{self, Expr};
use meshell_ir::{PrimExpr, Shape, TensorType, Type};
use meshell_lang::prelude::*;
use meshell_tensor::{Scalar, Tensor};

/// A constant prints in full, so weights belong in parameters.
const MAX_ELEMENTS: usize = 1 << 20;

pub(super) static FUNCTIONS: &[Native] = &[Native::new("const", |interp, args| {
    let [value, dtype] = args.bind(["value", "dtype?"])?;
    let dtype = match dtype.some() {
        Some(dtype) => to_dtype(interp, dtype)?,
        None => default_dtype(interp, value.value())?,
    };
    let (elements, shape) = elements(interp, value.value(), dtype)?;
    constant(elements, &shape, Type::Tensor(TensorType::new(shape.clone(), Some(dtype))))
})];

pub(super) static DIST_FUNCTIONS: &[Native] = &[Native::new("const", |interp, args| {
    let [value, ty, older] = args.bind(["value", "ty?", "*struct_info?"])?;
    let ty = types::dist(older.given().unwrap_or(ty.value()))?;
    let dtype = ty.tensor().dtype.ok_or_else(|| value_error("a constant's type needs a dtype"))?;
    let (elements, shape) = elements(interp, value.value(), dtype)?;
    let (is_fit, ty) = (shape == ty.tensor().shape, Type::DTensor(ty.clone()));
    if !is_fit && shape.ndim() != Some(0) {
        let found = Type::Shape(shape);
        return Err(value_error(format!("a constant of {found} cannot have the type {ty}")));
    }
    constant(elements, &shape, ty)
})];

fn constant(elements: Vec<relax::Scalar>, shape: &Shape, ty: Type) -> Result<Value> {
    let expr = match shape.ndim() {
        Some(0) => Expr::constant(elements[0], ty),
        _ => Expr::array(elements.into(), ty),
    };
    expr.map(expr_value).map_err(raise)
}

/// As in TVM, Python's numbers have 32 bits, and an array keeps its dtype.
fn default_dtype(interp: &Interp, value: &Value) -> Result<DType> {
    let is_plain =
        matches!(value, Value::Int(_) | Value::Float(_)) || value.sequence_items().is_some();
    Ok(match to_tensor(interp, value, None)?.dtype() {
        DType::Int64 if is_plain => DType::Int32,
        DType::Float64 if is_plain => DType::Float32,
        dtype => dtype,
    })
}

/// The numbers in `value` as `dtype` holds them, and their shape.
fn elements(interp: &Interp, value: &Value, dtype: DType) -> Result<(Vec<relax::Scalar>, Shape)> {
    let tensor = match value {
        Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Str(_) => {
            Tensor::scalar(dtype, exact(interp, value)?).map_err(raise)?
        }
        _ => to_tensor(interp, &with_floats_for_names(interp, value)?, Some(dtype))?,
    };
    if tensor.size() > MAX_ELEMENTS {
        return Err(value_error(format!(
            "a constant can have {MAX_ELEMENTS} elements, not {}; pass it as a parameter",
            tensor.size()
        )));
    }
    let elements = tensor.to_scalars().map_err(raise)?.into_iter().map(|element| match element {
        Scalar::Bool(value) => relax::Scalar::Bool(value),
        Scalar::Int(value) => relax::Scalar::Int(value),
        Scalar::Float(value) => relax::Scalar::Float(value),
    });
    let extents = tensor.shape().iter().map(|&extent| PrimExpr::Int(extent as i64));
    Ok((elements.collect(), Shape::Known(extents.collect())))
}

fn exact(interp: &Interp, number: &Value) -> Result<Scalar> {
    Ok(match interp.try_index(number)? {
        Some(int) if let Some(Ok(int)) = int.to_bigint().map(i128::try_from) => Scalar::Int(int),
        _ => Scalar::Float(interp.extract(&with_floats_for_names(interp, number)?)?),
    })
}

/// Infinities and NaN print as texts.
fn with_floats_for_names(interp: &Interp, value: &Value) -> Result<Value> {
    Ok(match (value.as_str(), value.sequence_items()) {
        (Some("inf"), _) => f64::INFINITY.into(),
        (Some("-inf"), _) => f64::NEG_INFINITY.into(),
        (Some("nan"), _) => f64::NAN.into(),
        (None, Some(items)) => {
            let items = items.iter().map(|item| with_floats_for_names(interp, item));
            Value::list(interp.nested(|| items.collect::<Result<Vec<_>>>())?)
        }
        _ => value.clone(),
    })
}
