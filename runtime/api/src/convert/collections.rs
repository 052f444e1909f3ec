//! Vectors, tuples and maps.

use super::handles::{pack, unpack};
use super::{FromValue, IntoValue, kinds, mismatch};
use crate::{Array, ArrayView, Error, Result, Value};
use std::collections::{BTreeMap, HashMap};

fn items(value: Value, expected: &str) -> Result<Vec<Value>> {
    match value {
        Value::Tuple(items) => Ok(items),
        Value::Shape(extents) => Ok(extents.into_iter().map(Value::Int).collect()),
        Value::Bytes(bytes) => Ok(bytes.into_iter().map(|byte| Value::Int(byte.into())).collect()),
        other => Err(mismatch(expected, &other)),
    }
}

/// Rows of one dtype and shape make an array, and any others a tuple.
fn rows(rows: Result<Vec<Value>>) -> Result<Value> {
    let rows = rows?;
    let views = rows.iter().map(|row| match row {
        Value::Tensor(array) => Some(array.view()),
        _ => None,
    });
    let stacked = views.collect::<Option<Vec<ArrayView>>>().and_then(|views| Array::stack(&views));
    stacked.map_or_else(|| Ok(Value::Tuple(rows)), |array| array.map(Value::Tensor))
}

impl<T: IntoValue> IntoValue for Vec<T> {
    fn into_value(self) -> Result<Value> {
        T::sequence(self)
    }

    fn sequence(items: Vec<Self>) -> Result<Value> {
        rows(items.into_iter().map(Self::into_value).collect())
    }
}

impl<T: IntoValue, const N: usize> IntoValue for [T; N] {
    fn into_value(self) -> Result<Value> {
        T::sequence(self.into())
    }

    fn sequence(items: Vec<Self>) -> Result<Value> {
        rows(items.into_iter().map(Self::into_value).collect())
    }
}

impl<T: IntoValue + Clone> IntoValue for &[T] {
    fn into_value(self) -> Result<Value> {
        T::sequence(self.to_vec())
    }
}

impl IntoValue for ArrayView<'_> {
    fn into_value(self) -> Result<Value> {
        Array::from_parts(self.dtype(), self.shape(), &[self]).map(Value::Tensor)
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Tensor(array) => T::from_array(array),
            other => items(other, "an array, a list or a tuple")?
                .into_iter()
                .map(T::from_value)
                .collect(),
        }
    }
}

fn exactly(count: usize, value: Value) -> Result<std::vec::IntoIter<Value>> {
    let items = items(value, "a tuple")?;
    if items.len() != count {
        return Err(Error::value(format!("expected {count} items, found {}", items.len())));
    }
    Ok(items.into_iter())
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($item:ident)*) => {
        impl<$($item: IntoValue),*> IntoValue for ($($item,)*) {
            fn into_value(self) -> Result<Value> {
                self.into_args().map(Value::Tuple)
            }

            #[allow(non_snake_case)]
            fn into_args(self) -> Result<Vec<Value>> {
                let ($($item,)*) = self;
                Ok(vec![$($item.into_value()?),*])
            }
        }

        impl<$($item: FromValue),*> FromValue for ($($item,)*) {
            fn from_value(value: Value) -> Result<Self> {
                let mut items = exactly([$(stringify!($item)),*].len(), value)?;
                Ok(($($item::from_value(items.next().unwrap_or(Value::None))?,)*))
            }
        }
    };
}
tuples!(A B C D E F G H I J K L);

macro_rules! maps {
    ($($map:ident),*) => {$(
        impl<T: IntoValue> IntoValue for $map<String, T> {
            fn into_value(self) -> Result<Value> {
                pack(kinds::DICT, self.into_iter().map(IntoValue::into_value).collect())
            }
        }

        impl<T: FromValue> FromValue for $map<String, T> {
            fn from_value(value: Value) -> Result<Self> {
                Ok(unpack::<Vec<(String, T)>>(kinds::DICT, value)?.into_iter().collect())
            }
        }
    )*};
}
maps!(BTreeMap, HashMap);
