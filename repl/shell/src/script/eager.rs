//! Operators outside a script, where they run at once on tensors, DRefs and DTensors.

use super::expr::{ExprObject, to_expr};
use super::size::{ShapeObject, SizeObject};
use super::tir::ScalarObject;
use crate::disco::{DRefObject, dref_value, plain, prepare, to_remote, unboxed};
use crate::dtensor::{self, Handle, has_dtensor};
use crate::errors::raise;
use crate::numpy::{as_scalar, as_tensor, report_warnings, tensor_value, to_tensor};
use meshell_api::{Session, Value as Remote};
use meshell_exec::compute::{Operation, computes, constant};
use meshell_ir::PrimExpr;
use meshell_ir::relax::{Kind, Operator, Param};
use meshell_lang::prelude::*;
use meshell_session::Local;
use std::cell::Cell;

/// The operands that are lists. For any other, a list stands for a tensor.
const LISTS: [&str; 6] = ["tensors", "shape", "axes", "begin", "end", "strides"];

#[derive(Default)]
struct InScript(Cell<bool>);

/// Runs `read`, during which operators build expressions.
pub(super) fn in_script<T>(interp: &Interp, read: impl FnOnce() -> T) -> T {
    let state = interp.state::<InScript>();
    let outer = state.0.replace(true);
    let outcome = read();
    state.0.set(outer);
    outcome
}

/// Whether a call with the arguments `given` runs at once. Expressions alone make an expression.
pub(super) fn runs(interp: &Interp, operator: &Operator, given: &[Option<Value>]) -> bool {
    let is_data = |value: &Value| {
        as_tensor(value).is_some()
            || value.downcast::<DRefObject>().is_some()
            || Handle::of(value).is_some()
    };
    let is_symbolic = |value: &Value| {
        let is_open = |size: &PrimExpr| !matches!(size, PrimExpr::Int(_));
        value.downcast::<ExprObject>().is_some()
            || value.as_str().is_some()
            || value.downcast().is_some_and(|SizeObject(size)| is_open(size))
            || value.downcast().is_some_and(|ShapeObject(sizes)| sizes.iter().any(is_open))
    };
    let any = |test: &dyn Fn(&Value) -> bool| {
        let operands =
            operator.params.iter().zip(given).filter(|(it, _)| Operation::is_operand(it));
        operands.filter_map(|(_, value)| value.as_ref()).any(|value| {
            test(value) || value.sequence_items().is_some_and(|items| items.iter().any(test))
        })
    };
    !interp.state::<InScript>().0.get()
        && (any(&is_data) || (computes(operator) && !any(&is_symbolic)))
}

/// Runs on the workers if an operand is a DTensor or a DRef, and otherwise here.
pub(super) fn run(
    interp: &Interp,
    operation: &Operation,
    operands: &[(&Param, Value)],
) -> Result<Value> {
    let operands = operands.iter().map(|(param, value)| operand(interp, param, value));
    let operands: Vec<Value> = operands.collect::<Result<_>>()?;
    let session = operands.iter().find_map(session_of);
    if operands.iter().any(has_dtensor) {
        return match session {
            None => dtensor::operate(interp, operation, operands),
            Some(_) => Err(type_error(
                "a DTensor is one tensor and a DRef is one for each worker, so they cannot be \
                 combined; use the DTensor's .local, or give the DRef a layout with sess.from_local",
            )),
        };
    }
    if let Some(session) = session {
        prepare(interp, &session)?;
        let remote = operands.iter().map(|operand| to_remote(interp, operand));
        let remote: Vec<Remote> = remote.collect::<Result<_>>()?;
        return operation.send(&session, &remote).map(dref_value).map_err(raise);
    }
    let result = operation.run(&operands.iter().map(to_local).collect::<Vec<_>>());
    let reported = report_warnings(interp);
    let result = result.map_err(raise)?;
    reported.map(|()| to_value(result))
}

/// `value` as a number, a tensor of any kind, `None` or a tuple of those.
fn operand(interp: &Interp, param: &Param, value: &Value) -> Result<Value> {
    if param.kind == Kind::Shape && !value.is_none() && value.downcast::<DRefObject>().is_none() {
        return match value.downcast::<ShapeObject>() {
            Some(ShapeObject(sizes)) => sizes.iter().map(known).collect::<Result<Vec<_>>>(),
            None => interp.extract::<Vec<i64>>(value),
        }
        .map(Value::tuple);
    }
    match value.sequence_items() {
        Some(items) if LISTS.contains(&param.name) => {
            let items = items.iter().map(|item| single(interp, param, item));
            items.collect::<Result<Vec<_>>>().map(Value::tuple)
        }
        _ => single(interp, param, value),
    }
}

fn single(interp: &Interp, param: &Param, value: &Value) -> Result<Value> {
    let takes_numbers = ["start", "end", "step", "axes", "begin", "strides"].contains(&param.name);
    match value {
        Value::None | Value::Bool(_) | Value::Int(_) | Value::Float(_) => Ok(value.clone()),
        _ if as_tensor(value).is_some() || value.downcast::<DRefObject>().is_some() => {
            Ok(value.clone())
        }
        _ if Handle::of(value).is_some() => Ok(value.clone()),
        _ if has_dtensor(value) => {
            Err(type_error(format!("{} is one tensor, not a list of DTensors", param.name)))
        }
        _ if takes_numbers && as_scalar(value).is_some() => Ok(unboxed(value)),
        _ if let Some(SizeObject(size)) = value.downcast() => known(size).map(Value::from),
        _ if value.downcast::<ExprObject>().is_some()
            || value.downcast::<ScalarObject>().is_some() =>
        {
            let problem = "is an expression, which cannot be combined with data";
            let known = constant(&to_expr(interp, value)?).map_err(raise)?;
            known.map(to_value).ok_or_else(|| type_error(format!("{} {problem}", param.name)))
        }
        _ => to_tensor(interp, value, None).map(tensor_value),
    }
}

fn known(size: &PrimExpr) -> Result<i64> {
    match size {
        PrimExpr::Int(size) => Ok(*size),
        _ => Err(type_error(format!("the size {size} has a value only inside a function"))),
    }
}

fn session_of(value: &Value) -> Option<Session> {
    match value {
        Value::Tuple(items) => items.iter().find_map(session_of),
        _ => value.downcast().map(|DRefObject(remote)| remote.session().clone()),
    }
}

/// A number, a tensor or a tuple of those, as an operator takes it.
pub fn to_local(value: &Value) -> Local {
    match value {
        Value::Tuple(items) => Local::Tuple(items.iter().map(to_local).collect()),
        _ => plain(value).unwrap_or(Local::None),
    }
}

fn to_value(result: Local) -> Value {
    match result {
        Local::Tensor(tensor) => tensor_value(tensor),
        Local::Tuple(parts) => Value::tuple(parts.into_iter().map(to_value)),
        Local::Shape(extents) => Value::object(crate::disco::ShapeObject(extents)),
        Local::Bool(flag) => flag.into(),
        Local::Int(int) => int.into(),
        Local::Float(float) => float.into(),
        _ => Value::None,
    }
}
