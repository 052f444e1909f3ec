//! What passes between the controller and its workers.

use crate::{Array, DRef, DType, Device, Error, Result, Session};

/// An argument of a call, or a copy of what one worker's register holds.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    Bytes(Vec<u8>),
    Shape(Vec<i64>),
    DType(DType),
    Device(Device),
    Tensor(Array),
    Tuple(Vec<Value>),
    /// A register. As an argument it reaches each worker as that worker's own value.
    Ref(DRef),
    /// The global function of this name.
    Function(String),
    Packed(Box<Packed>),
}

/// A value that the runtime carries without understanding it, such as a cell's function.
#[derive(Clone, Debug)]
pub struct Packed {
    /// Names the loader that rebuilds the value on a worker.
    pub kind: String,
    /// Read by that loader alone.
    pub bytes: Vec<u8>,
    /// The tensors, registers and other values that `bytes` refers to.
    pub parts: Vec<Value>,
}

impl Value {
    /// A `Shape` of these extents.
    pub fn shape(extents: &[usize]) -> Self {
        Self::Shape(extents.iter().map(|&extent| extent.try_into().unwrap_or(i64::MAX)).collect())
    }

    /// The session of the first handle in this value.
    pub fn session(&self) -> Option<&Session> {
        match self {
            Self::Ref(remote) => Some(remote.session()),
            Self::Tuple(items) => items.iter().find_map(Self::session),
            Self::Packed(packed) => packed.parts.iter().find_map(Self::session),
            _ => None,
        }
    }

    /// The name of this value's type, for messages.
    pub fn type_name(&self) -> &str {
        match self {
            Self::None => "None",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::Shape(_) => "Shape",
            Self::DType(_) => "dtype",
            Self::Device(_) => "Device",
            Self::Tensor(_) => "Tensor",
            Self::Tuple(_) => "tuple",
            Self::Ref(_) => "DRef",
            Self::Function(_) => "function",
            Self::Packed(packed) => &packed.kind,
        }
    }
}

macro_rules! conversions {
    ($($variant:ident($rust:ty) $name:literal),*) => {$(
        impl From<$rust> for Value {
            fn from(value: $rust) -> Self {
                Self::$variant(value)
            }
        }

        impl TryFrom<Value> for $rust {
            type Error = Error;

            fn try_from(value: Value) -> Result<Self> {
                match value {
                    Value::$variant(value) => Ok(value),
                    other => Err(Error::wrong_type(format!(
                        "expected {}, found {}", $name, other.type_name()
                    ))),
                }
            }
        }
    )*};
}
conversions!(
    Bool(bool) "a bool", Int(i64) "an int", Float(f64) "a float", Str(String) "a str",
    DType(DType) "a dtype", Device(Device) "a device", Tensor(Array) "a tensor",
    Tuple(Vec<Value>) "a tuple"
);

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(text.to_owned())
    }
}

impl From<&DRef> for Value {
    fn from(register: &DRef) -> Self {
        Self::Ref(register.clone())
    }
}
