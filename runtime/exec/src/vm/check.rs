//! Symbolic sizes, and the checks of values against types that teach them.

use super::missing;
use meshell_api::{DType, Error, Result, text};
use meshell_ir::{PrimExpr, Shape, Type};
use meshell_session::Local;
use meshell_tensor::Scalar;
use std::sync::Arc;

/// The symbolic sizes that a call has learnt, oldest first.
#[derive(Default)]
pub(super) struct Sizes(Vec<(Arc<str>, i64)>);

/// How a value differs from its type.
pub(super) enum Difference {
    /// In what kind of value it is, or in its dtype.
    Kind,
    Extents,
}

impl Sizes {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Keeps only the first `count`.
    pub fn forget_after(&mut self, count: usize) {
        self.0.truncate(count);
    }

    fn get(&self, name: &str) -> Option<i64> {
        self.0.iter().rev().find(|(known, _)| **known == *name).map(|(_, value)| *value)
    }

    /// Gives `name` a value, unless it has one.
    pub fn learn(&mut self, name: &Arc<str>, value: i64) {
        if self.get(name).is_none() {
            self.0.push((name.clone(), value));
        }
    }

    /// `None` if it has a size that is missing.
    pub fn value(&self, size: &PrimExpr) -> Result<Option<i64>> {
        size.evaluate(&|name| self.get(name))
    }

    pub fn values(&self, sizes: &[PrimExpr]) -> Result<Option<Vec<i64>>> {
        sizes.iter().map(|size| self.value(size)).collect()
    }

    /// The shape of a tensor of the type `ty`.
    pub fn shape(&self, ty: &Type) -> Result<Option<Vec<usize>>> {
        let Some(Shape::Known(extents)) = ty.shape() else {
            return Err(Error::wrong_type(format!("an output needs a shape, which {ty} lacks")));
        };
        let Some(extents) = self.values(extents)? else { return Ok(None) };
        let shape = extents.iter().map(|&extent| usize::try_from(extent).ok());
        shape.collect::<Option<_>>().map(Some).ok_or_else(|| {
            Error::value(format!("{ty} has a negative extent: {}", text::shape(&extents)))
        })
    }

    /// Learns each size that stands alone as an extent of `ty`.
    pub fn learn_from(&mut self, value: &Local, ty: &Type) {
        match (value, ty, ty.shape()) {
            (Local::Tuple(items), Type::Tuple(ty), _) => {
                items.iter().zip(ty.fields()).for_each(|(item, ty)| self.learn_from(item, ty));
            }
            (_, _, Some(Shape::Known(wanted))) if ndim(value) == Some(wanted.len()) => {
                for (axis, size) in wanted.iter().enumerate() {
                    if let PrimExpr::Var(name) = size {
                        self.learn(name, extent(value, axis));
                    }
                }
            }
            _ => {}
        }
    }

    /// A missing value has every type, and a missing size fits every extent.
    pub fn difference(&self, value: &Local, ty: &Type) -> Result<Option<Difference>> {
        let is_of_kind = match (value, ty) {
            // A packed function's result is a shard, whatever its type says of the whole.
            (_, Type::Any) | (Local::Tensor(_), Type::DTensor(_)) => return Ok(None),
            _ if missing::is(value) => return Ok(None),
            (Local::Tuple(items), Type::Tuple(ty)) if items.len() == ty.fields().len() => {
                let mut fields = items.iter().zip(ty.fields());
                return fields.find_map(|(a, b)| self.difference(a, b).transpose()).transpose();
            }
            (Local::Tensor(tensor), Type::Tensor(ty)) => {
                ty.dtype.is_none_or(|dtype| dtype == tensor.dtype())
            }
            (Local::Int(int), Type::Prim(dtype)) => {
                (*dtype != DType::Bool || matches!(int, 0 | 1))
                    && Scalar::from(*int).check_fits(*dtype).is_ok()
            }
            (Local::Float(_), Type::Prim(dtype)) => dtype.is_float(),
            (Local::Bool(_), Type::Prim(_))
            | (Local::Shape(_), Type::Shape(_))
            | (Local::Function(_) | Local::Object(_), Type::Callable(_)) => true,
            _ => false,
        };
        let fits = match ty.shape() {
            _ if !is_of_kind => return Ok(Some(Difference::Kind)),
            None | Some(Shape::Unknown) => true,
            Some(shape) if shape.ndim() != ndim(value) => false,
            Some(Shape::Rank(_)) => true,
            Some(Shape::Known(wanted)) => {
                let mut fits = true;
                for (axis, size) in wanted.iter().enumerate() {
                    fits &= self.value(size)?.is_none_or(|size| size == extent(value, axis));
                }
                fits
            }
        };
        Ok((!fits).then_some(Difference::Extents))
    }

    /// Fails unless `value` has the type `ty`. `subject` says what the value is.
    pub fn check(&self, value: &Local, ty: &Type, subject: impl Fn() -> String) -> Result<()> {
        let Some(difference) = self.difference(value, ty)? else { return Ok(()) };
        let mut sizes: Vec<String> = vec![];
        for name in ty.extents().into_iter().flat_map(PrimExpr::vars) {
            let known = self.get(name).map(|value| format!("{name} = {value}"));
            sizes.extend(known.filter(|known| !sizes.contains(known)));
        }
        let message = |problem: &str, sizes: &[String]| {
            let sizes: String = sizes.iter().map(|size| format!(", {size}")).collect();
            let (subject, found) = (subject(), describe(value));
            format!(
                "{subject} has the wrong {problem}\n  declared  {ty}{sizes}\n  found     {found}"
            )
        };
        Err(match difference {
            Difference::Kind => Error::wrong_type(message("type", &[])),
            Difference::Extents => Error::value(message("shape", &sizes)),
        })
    }
}

/// `value` as the kind of value that `ty` stands for, where TVM converts it: a number of another
/// kind, a list for a tuple, or a tuple of integers for a shape.
pub(super) fn converted(value: Local, ty: &Type) -> Local {
    let int = |item: &Local| if let Local::Int(int) = item { Some(*int) } else { None };
    match (value, ty) {
        (Local::Bool(flag), Type::Prim(dtype)) if *dtype != DType::Bool => {
            converted(Local::Int(flag.into()), ty)
        }
        (Local::Int(int @ (0 | 1)), Type::Prim(DType::Bool)) => Local::Bool(int == 1),
        (Local::Int(int), Type::Prim(dtype)) if dtype.is_float() => Local::Float(int as f64),
        (Local::Object(list), Type::Tuple(_) | Type::Shape(_))
            if let Some(items) = list.items() =>
        {
            converted(Local::Tuple(items), ty)
        }
        (Local::Tuple(items), Type::Shape(_)) => {
            items.iter().map(int).collect::<Option<_>>().map_or(Local::Tuple(items), Local::Shape)
        }
        (Local::Tuple(items), Type::Tuple(ty)) if items.len() == ty.fields().len() => {
            Local::Tuple(items.into_iter().zip(ty.fields()).map(|(a, b)| converted(a, b)).collect())
        }
        (value, _) => value,
    }
}

fn ndim(value: &Local) -> Option<usize> {
    match value {
        Local::Tensor(tensor) => Some(tensor.ndim()),
        Local::Shape(extents) => Some(extents.len()),
        _ => None,
    }
}

/// `axis` is less than the value's [`ndim`].
fn extent(value: &Local, axis: usize) -> i64 {
    match value {
        Local::Tensor(tensor) => tensor.shape()[axis] as i64,
        Local::Shape(extents) => extents[axis],
        _ => 0,
    }
}

/// The type of `value`, as a script would write it.
pub(super) fn describe(value: &Local) -> String {
    match value {
        Local::Tensor(tensor) => {
            format!("R.Tensor({}, dtype=\"{}\")", text::shape(tensor.shape()), tensor.dtype())
        }
        Local::Shape(extents) => format!("R.Shape({extents:?})"),
        Local::Tuple(items) => {
            format!("R.Tuple({})", items.iter().map(describe).collect::<Vec<_>>().join(", "))
        }
        Local::Int(int) => format!("the int {int}"),
        Local::Float(float) => format!("the float {float:?}"),
        other => other.type_name(),
    }
}
