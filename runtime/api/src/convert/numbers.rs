//! Numbers, and sequences of them, which are arrays.

use super::{FromValue, IntoValue, mismatch};
use crate::{Array, DType, Error, ErrorKind, Plain, Result, Value};
use std::fmt::Display;

fn narrowed<From: Copy + Display, To: TryFrom<From>>(number: From, name: &str) -> Result<To> {
    To::try_from(number)
        .map_err(|_| Error::new(ErrorKind::Overflow, format!("{number} does not fit in {name}")))
}

fn vector<T: Plain>(values: Vec<T>) -> Result<Value> {
    let length = values.len();
    Array::new(values, &[length]).map(Value::Tensor)
}

/// The number in an array of no axes.
fn scalar<T: FromValue>(value: Value, expected: &str) -> Result<T> {
    match value {
        Value::Tensor(array) if array.shape().is_empty() => Ok(T::from_array(array)?.remove(0)),
        other => Err(mismatch(expected, &other)),
    }
}

macro_rules! integers {
    ($($rust:ty),*) => {$(
        impl IntoValue for $rust {
            fn into_value(self) -> Result<Value> {
                narrowed(self, "i64").map(Value::Int)
            }

            fn sequence(items: Vec<Self>) -> Result<Value> {
                vector(items)
            }
        }

        impl FromValue for $rust {
            fn from_value(value: Value) -> Result<Self> {
                match value {
                    Value::Int(int) => narrowed(int, stringify!($rust)),
                    other => scalar(other, "an int"),
                }
            }

            fn from_array(array: Array) -> Result<Vec<Self>> {
                array.into_vec()
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! floats {
    ($($rust:ty),*) => {$(
        impl IntoValue for $rust {
            fn into_value(self) -> Result<Value> {
                Ok(Value::Float(self.into()))
            }

            fn sequence(items: Vec<Self>) -> Result<Value> {
                vector(items)
            }
        }

        impl FromValue for $rust {
            fn from_value(value: Value) -> Result<Self> {
                match value {
                    Value::Float(float) => Ok(float as Self),
                    Value::Int(int) => Ok(int as Self),
                    other => scalar(other, "a float"),
                }
            }

            fn from_array(array: Array) -> Result<Vec<Self>> {
                array.into_vec()
            }
        }
    )*};
}
floats!(f32, f64);

/// A sequence of these is a `Shape`.
impl IntoValue for usize {
    fn into_value(self) -> Result<Value> {
        narrowed(self, "i64").map(Value::Int)
    }

    fn sequence(items: Vec<Self>) -> Result<Value> {
        items.into_iter().map(|size| narrowed(size, "i64")).collect::<Result<_>>().map(Value::Shape)
    }
}

impl FromValue for usize {
    fn from_value(value: Value) -> Result<Self> {
        narrowed(i64::from_value(value)?, "usize")
    }

    fn from_array(array: Array) -> Result<Vec<Self>> {
        array.into_vec::<i64>()?.into_iter().map(|int| narrowed(int, "usize")).collect()
    }
}

impl IntoValue for bool {
    fn into_value(self) -> Result<Value> {
        Ok(Value::Bool(self))
    }

    fn sequence(items: Vec<Self>) -> Result<Value> {
        let bytes: Vec<u8> = items.into_iter().map(u8::from).collect();
        Array::from_buffer(DType::Bool, &[bytes.len()], Box::new(bytes)).map(Value::Tensor)
    }
}

impl FromValue for bool {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Bool(flag) => Ok(flag),
            other => scalar(other, "a bool"),
        }
    }

    fn from_array(array: Array) -> Result<Vec<Self>> {
        match array.dtype() {
            DType::Bool => Ok(array.view().bytes().iter().map(|&byte| byte != 0).collect()),
            dtype => Err(Error::wrong_type(format!("the array holds {dtype}, not bool"))),
        }
    }
}
