//! The attributes of modules, functions and targets, to and from Python's values.

use super::size::SizeObject;
use super::tir::ScalarObject;
use crate::errors::raise;
use meshell_api::DType;
use meshell_ir::{Attr, PrimExpr, tir};
use meshell_lang::prelude::*;
use serde_json::Value as Json;
use std::collections::BTreeMap;

/// A dict of attributes.
pub(super) fn attr_map(interp: &Interp, dict: Arg) -> Result<BTreeMap<String, Attr>> {
    let entry = |(key, item): &(Value, Value)| Ok((interp.extract(key)?, to_attr(interp, item)?));
    dict.get::<&Dict>()?.items().iter().map(entry).collect()
}

pub(super) fn to_attr(interp: &Interp, value: &Value) -> Result<Attr> {
    Attr::from_json(to_json(interp, value)?).map_err(raise)
}

fn to_json(interp: &Interp, value: &Value) -> Result<Json> {
    let nested = |item: &Value| interp.nested(|| to_json(interp, item));
    interp.check_interrupt()?;
    Ok(match value {
        Value::Bool(value) => (*value).into(),
        Value::Int(value) => (*value).into(),
        Value::Float(value) if value.is_finite() => (*value).into(),
        Value::Str(text) => text.to_string().into(),
        Value::Dict(dict) => {
            let entry = |(key, item): &(Value, Value)| Ok((interp.extract(key)?, nested(item)?));
            Json::Object(dict.items().iter().map(entry).collect::<Result<_>>()?)
        }
        _ if let Some(SizeObject(PrimExpr::Int(value))) = value.downcast() => (*value).into(),
        _ if let Some(ScalarObject(scalar)) = value.downcast() => match *scalar.kind() {
            tir::ExprKind::Int(number) if scalar.dtype() == DType::Bool => (number != 0).into(),
            tir::ExprKind::Int(number) if let Ok(number) = i64::try_from(number) => number.into(),
            tir::ExprKind::Float(number) if number.is_finite() => number.into(),
            _ => return Err(refusal(interp, value)),
        },
        _ if let Some(items) = value.sequence_items() => {
            Json::Array(items.iter().map(nested).collect::<Result<_>>()?)
        }
        _ => return Err(refusal(interp, value)),
    })
}

fn refusal(interp: &Interp, value: &Value) -> Exception {
    unsupported(format!("the attribute value {}", interp.brief_repr(value)))
}

pub(super) fn attrs_value(attrs: &BTreeMap<String, Attr>) -> Value {
    Value::dict(attrs.iter().map(|(key, attr)| (key, json_value(&attr.to_json()))))
}

pub(super) fn json_value(json: &Json) -> Value {
    match json {
        Json::Null => Value::None,
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::from),
        Json::String(text) => text.into(),
        Json::Array(items) => Value::list(items.iter().map(json_value)),
        Json::Object(entries) => {
            Value::dict(entries.iter().map(|(key, item)| (key, json_value(item))))
        }
    }
}
