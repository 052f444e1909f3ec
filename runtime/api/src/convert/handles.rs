//! Sessions, DTensors and layouts, which travel as [`Packed`] values.

use super::{FromValue, IntoValue, mismatch};
use crate::{DRef, DTensor, DTensorType, DType, Mesh, Packed, Place, Placement, Result};
use crate::{Session, Value};

/// The [kinds](Packed::kind) of the packed values that this crate reads and writes.
#[allow(missing_docs)]
pub mod kinds {
    pub const SESSION: &str = "Session";
    pub const DTENSOR: &str = "DTensor";
    pub const DTENSOR_TYPE: &str = "DTensor type";
    pub const MESH: &str = "mesh";
    pub const PLACEMENT: &str = "placement";
    /// Each part is a tuple of a key and its value.
    pub const DICT: &str = "dict";
}

pub(super) fn pack(kind: &str, parts: Result<Vec<Value>>) -> Result<Value> {
    Ok(Value::Packed(Box::new(Packed { kind: kind.to_owned(), bytes: vec![], parts: parts? })))
}

pub(super) fn unpack<T: FromValue>(kind: &str, value: Value) -> Result<T> {
    match value {
        Value::Packed(packed) if packed.kind == kind => T::from_value(Value::Tuple(packed.parts)),
        other => Err(mismatch(&format!("a {kind}"), &other)),
    }
}

/// A handle to a global function names the session, and takes no register.
impl IntoValue for Session {
    fn into_value(self) -> Result<Value> {
        let function = DRef::new(&self, Place::Global("meshell.identity".to_owned()));
        pack(kinds::SESSION, function.into_args())
    }
}

impl FromValue for Session {
    fn from_value(value: Value) -> Result<Self> {
        let (function,): (DRef,) = unpack(kinds::SESSION, value)?;
        Ok(function.session().clone())
    }
}

impl IntoValue for DTensor {
    fn into_value(self) -> Result<Value> {
        pack(kinds::DTENSOR, (self.ty, self.local).into_args())
    }
}

impl FromValue for DTensor {
    fn from_value(value: Value) -> Result<Self> {
        let (ty, local): (DTensorType, DRef) = unpack(kinds::DTENSOR, value)?;
        ty.mesh().check_fits(local.session().num_workers())?;
        Ok(Self { ty, local })
    }
}

impl IntoValue for DTensorType {
    fn into_value(self) -> Result<Value> {
        let parts = (self.shape(), self.dtype(), self.mesh(), self.placement());
        pack(kinds::DTENSOR_TYPE, parts.into_args())
    }
}

impl FromValue for DTensorType {
    fn from_value(value: Value) -> Result<Self> {
        let (shape, dtype, mesh, placement): (Vec<usize>, DType, Mesh, Placement) =
            unpack(kinds::DTENSOR_TYPE, value)?;
        Self::new(&shape, dtype, mesh, placement)
    }
}

/// A mesh prints its ids as they were given, so one that was given a range says so.
impl IntoValue for Mesh {
    fn into_value(self) -> Result<Value> {
        let parts = (self.shape(), self.device_ids()).into_args()?;
        let bytes = self.device_range().map_or(vec![], |_| vec![1]);
        Ok(Value::Packed(Box::new(Packed { kind: kinds::MESH.to_owned(), bytes, parts })))
    }
}

impl FromValue for Mesh {
    fn from_value(value: Value) -> Result<Self> {
        let is_range = matches!(&value, Value::Packed(packed) if !packed.bytes.is_empty());
        let (shape, ids): (Vec<usize>, Vec<usize>) = unpack(kinds::MESH, value)?;
        match ids.first() {
            Some(&first) if is_range => Self::with_range(&shape, first..first + ids.len()),
            _ => Self::with_ids(&shape, &ids),
        }
    }
}

impl IntoValue for Placement {
    fn into_value(self) -> Result<Value> {
        pack(kinds::PLACEMENT, self.to_string().into_args())
    }
}

impl FromValue for Placement {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Str(text) => text.parse(),
            other => unpack::<(String,)>(kinds::PLACEMENT, other)?.0.parse(),
        }
    }
}
