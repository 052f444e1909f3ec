//! Types, attributes and the other values that refer to no variable.

use super::item::{Item, Names, each, form, unknown};
use crate::{
    Attr, BinaryOp, CallableType, DistType, MAX_RANK, PrimExpr, Shape, Spelling, TensorType,
    TupleType, Type, VDevice,
};
use meshell_api::{DType, Error, Mesh, Placement, Result};
use std::collections::BTreeMap;

/// A value whose encoding needs no context.
pub trait Plain: Sized {
    fn write(&self) -> Item<'_>;
    fn read(item: &Item) -> Result<Self>;
}

pub fn write_list<T: Plain>(values: &[T]) -> Item<'_> {
    Item::List(values.iter().map(T::write).collect())
}

pub fn read_list<T: Plain>(item: &Item) -> Result<Vec<T>> {
    each(item.list()?, T::read)
}

pub fn write_map<'a, T>(
    entries: &'a BTreeMap<String, T>,
    write: impl Fn(&'a T) -> Item<'a>,
) -> Item<'a> {
    Item::Map(entries.iter().map(|(key, value)| (key.as_str(), write(value))).collect())
}

pub fn read_map<T>(item: &Item, read: impl Fn(&Item) -> Result<T>) -> Result<BTreeMap<String, T>> {
    let mut entries = BTreeMap::new();
    for (key, value) in item.map()? {
        entries.insert((*key).to_owned(), read(value)?);
    }
    Ok(entries)
}

impl<T: Plain> Plain for Option<T> {
    fn write(&self) -> Item<'_> {
        self.as_ref().map(T::write).into()
    }

    fn read(item: &Item) -> Result<Self> {
        item.optional().map(T::read).transpose()
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Plain for $type {
            fn write(&self) -> Item<'_> {
                (*self).into()
            }

            fn read(item: &Item) -> Result<Self> {
                item.int()
            }
        }
    )*};
}
integers!(i64, usize);

impl Plain for String {
    fn write(&self) -> Item<'_> {
        self.as_str().into()
    }

    fn read(item: &Item) -> Result<Self> {
        item.text().map(str::to_owned)
    }
}

impl From<DType> for Item<'_> {
    fn from(dtype: DType) -> Self {
        dtype.name().into()
    }
}

impl Plain for DType {
    fn write(&self) -> Item<'_> {
        (*self).into()
    }

    fn read(item: &Item) -> Result<Self> {
        let name = item.text()?;
        name.parse().map_err(|_| unknown("dtype", name))
    }
}

fn read_json<T: std::str::FromStr<Err = serde_json::Error>>(item: &Item) -> Result<T> {
    item.text()?.parse().map_err(|error| Error::value(format!("an attribute is not JSON: {error}")))
}

impl Plain for Attr {
    fn write(&self) -> Item<'_> {
        self.to_json().to_string().into()
    }

    fn read(item: &Item) -> Result<Self> {
        Self::from_json(read_json(item)?)
    }
}

/// Even a range lists its devices, so that a few bytes cannot ask for a large mesh.
impl Plain for Mesh {
    fn write(&self) -> Item<'_> {
        let name = if self.device_range().is_some() { "range" } else { "listed" };
        form!(name, write_list(self.shape()), write_list(self.device_ids()))
    }

    fn read(item: &Item) -> Result<Self> {
        let (name @ ("range" | "listed"), [shape, ids]) = item.form()? else {
            return Err(item.unknown("mesh"));
        };
        let (shape, ids): (Vec<usize>, Vec<usize>) = (read_list(shape)?, read_list(ids)?);
        let listed = Self::with_ids(&shape, &ids)?;
        match ids.first() {
            Some(&first) if name == "range" => {
                Self::with_range(&shape, first..first.saturating_add(ids.len()))
            }
            _ => Ok(listed),
        }
    }
}

impl Plain for Placement {
    fn write(&self) -> Item<'_> {
        self.to_string().into()
    }

    fn read(item: &Item) -> Result<Self> {
        item.text()?.parse()
    }
}

impl Plain for VDevice {
    fn write(&self) -> Item<'_> {
        let options = serde_json::Value::from(self.options()).to_string();
        form!("vdevice", self.kind(), options, self.id, &*self.scope)
    }

    fn read(item: &Item) -> Result<Self> {
        let ("vdevice", [target, options, id, scope]) = item.form()? else {
            return Err(item.unknown("virtual device"));
        };
        Ok(Self::new(target.text()?, read_json(options)?, id.int()?, scope.text()?))
    }
}

const SIZE_OPS: Names<BinaryOp> = Names(&[
    (BinaryOp::Add, "add"),
    (BinaryOp::Sub, "sub"),
    (BinaryOp::Mul, "mul"),
    (BinaryOp::FloorDiv, "floordiv"),
    (BinaryOp::FloorMod, "floormod"),
    (BinaryOp::Min, "min"),
    (BinaryOp::Max, "max"),
]);

impl Plain for PrimExpr {
    fn write(&self) -> Item<'_> {
        match self {
            Self::Int(value) => value.write(),
            Self::Var(name) => (&**name).into(),
            Self::Binary(_, operands, Spelling::Div) => {
                form!("div"; operands.iter().map(Self::write))
            }
            Self::Binary(op, operands, _) => {
                form!(SIZE_OPS.name(op); operands.iter().map(Self::write))
            }
        }
    }

    fn read(item: &Item) -> Result<Self> {
        match item {
            Item::Int(_) => item.int().map(Self::Int),
            Item::Text(name) => Ok(Self::var(name)),
            _ => {
                let (op, [left, right]) = item.form()? else { return Err(item.unknown("size")) };
                let (left, right) = (Self::read(left)?, Self::read(right)?);
                match op {
                    "div" => Self::truncating_div(left, right),
                    _ => Self::binary(SIZE_OPS.value("size", op)?, left, right),
                }
            }
        }
    }
}

impl Plain for Shape {
    fn write(&self) -> Item<'_> {
        match self {
            Self::Unknown => Item::Null,
            Self::Rank(ndim) => ndim.write(),
            Self::Known(extents) => write_list(extents),
        }
    }

    fn read(item: &Item) -> Result<Self> {
        let shape = match item {
            Item::Null => Self::Unknown,
            Item::Int(_) => Self::Rank(item.int()?),
            _ => Self::Known(read_list(item)?),
        };
        match shape.ndim() {
            Some(ndim) if ndim > MAX_RANK => Err(Error::value(format!("a shape has {ndim} axes"))),
            _ => Ok(shape),
        }
    }
}

impl Plain for TensorType {
    fn write(&self) -> Item<'_> {
        form!("tensor", self.shape.write(), self.dtype, self.vdevice.write())
    }

    fn read(item: &Item) -> Result<Self> {
        let ("tensor", [shape, dtype, vdevice]) = item.form()? else {
            return Err(item.unknown("type"));
        };
        let (shape, dtype) = (Shape::read(shape)?, Plain::read(dtype)?);
        Ok(Self { shape, dtype, vdevice: Plain::read(vdevice)? })
    }
}

impl Plain for Type {
    fn write(&self) -> Item<'_> {
        match self {
            Self::Any => form!("any"),
            Self::Tensor(tensor) => tensor.write(),
            Self::DTensor(ty) => {
                form!("dtensor", ty.tensor().write(), ty.mesh().write(), ty.placement().write())
            }
            Self::Tuple(tuple) => form!("tuple"; tuple.fields().iter().map(Self::write)),
            Self::Shape(shape) => form!("shape", shape.write()),
            Self::Prim(dtype) => form!("prim", *dtype),
            Self::Callable(ty) => {
                form!("callable", ty.pure, ty.result().write(); ty.params().iter().map(Self::write))
            }
        }
    }

    fn read(item: &Item) -> Result<Self> {
        match item.form()? {
            ("tuple", fields) => TupleType::new(each(fields, Self::read)?).map(Self::Tuple),
            ("callable", [pure, result, params @ ..]) => read_callable(pure, result, params),
            _ => read_flat_type(item),
        }
    }
}

fn read_callable(pure: &Item, result: &Item, params: &[Item]) -> Result<Type> {
    CallableType::new(each(params, Type::read)?, Type::read(result)?, pure.bool()?)
        .map(Type::Callable)
}

fn read_flat_type(item: &Item) -> Result<Type> {
    match item.form()? {
        ("any", []) => Ok(Type::Any),
        ("dtensor", [tensor, mesh, placement]) => {
            DistType::new(Plain::read(tensor)?, Mesh::read(mesh)?, Placement::read(placement)?)
                .map(Type::DTensor)
        }
        ("shape", [shape]) => Shape::read(shape).map(Type::Shape),
        ("prim", [dtype]) => DType::read(dtype).map(Type::Prim),
        _ => TensorType::read(item).map(Type::Tensor),
    }
}
