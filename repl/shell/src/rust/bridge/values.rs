//! The shell's values to and from a Rust cell's.

use crate::disco::{self, SessionObject};
use crate::dtensor::DTensorObject;
use crate::errors::{self, raise};
use crate::script::{MeshObject, PlacementObject, TypeObject};
use meshell_api::shell::wire::{self, DEEPEST};
use meshell_api::{DTensorType, Error, ErrorKind, FromValue, IntoValue, Packed};
use meshell_api::{Value as Remote, kinds};
use meshell_ir::Type;
use meshell_lang::prelude::*;

/// Lists become tuples. What Rust has no type for is packed, and can be passed on as a `Value`.
pub fn from_shell(interp: &Interp, value: &Value) -> Result<Remote> {
    within(interp, value, 0)
}

fn within(interp: &Interp, value: &Value, depth: usize) -> Result<Remote> {
    interp.check_interrupt()?;
    if depth > DEEPEST {
        return Err(value_error(format!(
            "a value that holds itself, or nests more than {DEEPEST} deep, cannot go to a Rust cell"
        )));
    }
    let all = |items: Vec<Value>| -> Result<Vec<Remote>> {
        items.iter().map(|item| within(interp, item, depth + 1)).collect()
    };
    if let Some(items) = value.sequence_items() {
        return all(items).map(Remote::Tuple);
    }
    if let Value::Dict(dict) = value {
        let pairs = dict.items().into_iter().map(|(key, value)| Value::tuple([key, value]));
        let (kind, parts) = (kinds::DICT.to_owned(), all(pairs.collect())?);
        return Ok(Remote::Packed(Box::new(Packed { kind, bytes: vec![], parts })));
    }
    let handle = (value.downcast().map(|SessionObject(session)| session.into_value()))
        .or_else(|| value.downcast().map(|DTensorObject(tensor)| tensor.into_value()))
        .or_else(|| value.downcast().map(|MeshObject(mesh)| mesh.into_value()))
        .or_else(|| value.downcast().map(|PlacementObject(placement)| placement.into_value()))
        .or_else(|| value.downcast().and_then(definite).map(IntoValue::into_value));
    handle.map_or_else(|| disco::to_remote(interp, value), |handle| handle.map_err(raise))
}

/// The type as a tensor that exists can have it, if it leaves nothing open.
fn definite(TypeObject(ty): &TypeObject) -> Option<DTensorType> {
    let Type::DTensor(ty) = ty else { return None };
    let shape = ty.tensor().shape.sizes()?;
    DTensorType::new(&shape, ty.tensor().dtype?, ty.mesh().clone(), ty.placement().clone()).ok()
}

/// A worker's value, with its lists and dicts in the form that Rust can read.
pub fn opened(interp: &Interp, value: Remote) -> Result<Remote> {
    match value {
        Remote::Packed(ref packed) if packed.kind == disco::CELL_VALUE => {
            let unpacked = disco::to_cell(interp, value.clone());
            match unpacked.and_then(|unpacked| from_shell(interp, &unpacked)) {
                Err(error) if error.is(&exc::KEYBOARD_INTERRUPT) => Err(error),
                opened => Ok(opened.unwrap_or(value)),
            }
        }
        Remote::Tuple(items) => {
            let items = items.into_iter().map(|item| opened(interp, item));
            items.collect::<Result<_>>().map(Remote::Tuple)
        }
        _ => Ok(value),
    }
}

pub fn to_shell(interp: &Interp, value: Remote) -> Result<Value> {
    fn read<T: FromValue>(packed: Box<Packed>) -> Result<T> {
        T::from_value(Remote::Packed(packed)).map_err(raise)
    }
    let packed = match value {
        Remote::Packed(packed) => packed,
        Remote::Tuple(items) => {
            let items = items.into_iter().map(|item| to_shell(interp, item));
            return items.collect::<Result<Vec<_>>>().map(Value::tuple);
        }
        _ => return disco::to_cell(interp, value),
    };
    Ok(match packed.kind.as_str() {
        kinds::SESSION => Value::object(SessionObject(read(packed)?)),
        kinds::DTENSOR => Value::object(DTensorObject(read(packed)?)),
        kinds::MESH => Value::object(MeshObject(read(packed)?)),
        kinds::DTENSOR_TYPE => {
            Value::object(TypeObject(Type::DTensor((&read::<DTensorType>(packed)?).into())))
        }
        kinds::DICT => {
            let dict = Dict::new();
            for pair in packed.parts {
                let (key, value): (Remote, Remote) = FromValue::from_value(pair).map_err(raise)?;
                dict.set(interp, to_shell(interp, key)?, to_shell(interp, value)?)?;
            }
            dict.into()
        }
        _ => disco::to_cell(interp, Remote::Packed(packed))?,
    })
}

/// The error that a Rust cell gets for `exception`.
pub fn error_of(interp: &Interp, exception: &Exception) -> Error {
    errors::facts(exception).unwrap_or_else(|| {
        let (name, message) = (exception.type_name(), exception.message(interp));
        match wire::error_kind(name) {
            Some(kind) => Error::new(kind, message),
            None => Error::new(ErrorKind::Runtime, format!("{name}: {message}")),
        }
    })
}
