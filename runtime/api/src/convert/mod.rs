//! Rust's values to and from the [`Value`]s that calls and the shell's variables exchange.

mod collections;
mod handles;
mod numbers;
mod views;

pub use handles::kinds;
pub use views::AsArray;

use crate::{Array, DRef, DType, Device, Error, Result, Value, text};

/// What can be an argument of a call, or be given to a variable of the shell.
pub trait IntoValue: Sized {
    /// This as one value.
    fn into_value(self) -> Result<Value>;

    /// This as the arguments of a call: a tuple's items, or else this alone.
    fn into_args(self) -> Result<Vec<Value>> {
        Ok(vec![self.into_value()?])
    }

    /// A sequence of these as one value: an array if they are numbers, or else a tuple.
    fn sequence(items: Vec<Self>) -> Result<Value> {
        items.into_iter().map(Self::into_value).collect::<Result<_>>().map(Value::Tuple)
    }
}

/// What a worker's value or a variable of the shell can be read as.
pub trait FromValue: Sized {
    /// Fails unless `value` is one of these.
    fn from_value(value: Value) -> Result<Self>;

    /// An array as a sequence of these: its elements if they are numbers, or else its rows.
    fn from_array(array: Array) -> Result<Vec<Self>> {
        array.rows()?.into_iter().map(|row| Self::from_value(Value::Tensor(row))).collect()
    }
}

fn mismatch(expected: &str, found: &Value) -> Error {
    let found = match found {
        Value::Tensor(array) => {
            format!("an array of {} {}", array.dtype(), text::shape(array.shape()))
        }
        Value::Ref(_) => "a DRef; .worker(i) copies one worker's value".to_owned(),
        other => other.type_name().to_owned(),
    };
    Error::wrong_type(format!("expected {expected}, found {found}"))
}

macro_rules! variants {
    ($($variant:ident($rust:ty) $name:literal),*) => {$(
        impl IntoValue for $rust {
            fn into_value(self) -> Result<Value> {
                Ok(Value::$variant(self))
            }
        }

        impl FromValue for $rust {
            fn from_value(value: Value) -> Result<Self> {
                match value {
                    Value::$variant(value) => Ok(value),
                    other => Err(mismatch($name, &other)),
                }
            }
        }
    )*};
}
variants!(
    Str(String) "a str", DType(DType) "a dtype", Device(Device) "a device",
    Tensor(Array) "an array", Ref(DRef) "a DRef"
);

impl IntoValue for Value {
    fn into_value(self) -> Result<Value> {
        Ok(self)
    }
}

impl FromValue for Value {
    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }
}

impl IntoValue for &str {
    fn into_value(self) -> Result<Value> {
        Ok(self.into())
    }
}

impl<T: IntoValue + Clone> IntoValue for &T {
    fn into_value(self) -> Result<Value> {
        T::into_value(self.clone())
    }

    fn into_args(self) -> Result<Vec<Value>> {
        T::into_args(self.clone())
    }

    fn sequence(items: Vec<Self>) -> Result<Value> {
        T::sequence(items.into_iter().cloned().collect())
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self) -> Result<Value> {
        self.map_or(Ok(Value::None), T::into_value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Result<Self> {
        if matches!(value, Value::None) { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

/// As the arguments of a call, it is none at all.
impl IntoValue for () {
    fn into_value(self) -> Result<Value> {
        Ok(Value::None)
    }

    fn into_args(self) -> Result<Vec<Value>> {
        Ok(vec![])
    }
}

impl FromValue for () {
    fn from_value(value: Value) -> Result<Self> {
        if matches!(value, Value::None) { Ok(()) } else { Err(mismatch("None", &value)) }
    }
}
