//! What an implementation is given: a call's attributes, its operands' values and its result's type.

use meshell_api::{DType, Device, Error, Result};
use meshell_ir::relax::{self, Argument, Call, Expr, Var};
use meshell_ir::{PrimExpr, Shape, TensorType, Type};
use meshell_session::Local;
use meshell_tensor::{Scalar, Tensor};
use std::borrow::Cow;

pub(super) struct Inputs<'a> {
    pub call: &'a Call,
    pub values: &'a [Local],
    /// Every extent in it is a number.
    pub result: Cow<'a, Type>,
}

impl<'a> Inputs<'a> {
    pub fn checked(call: &'a Call, values: &'a [Local]) -> Result<Self> {
        let (name, count) = (call.operator().name, call.operands().count());
        if count != values.len() {
            let given = values.len();
            return Err(Error::wrong_type(format!("R.{name} has {count} operands, not {given}")));
        }
        let operands = values.iter().map(stand_in).collect::<Result<_>>()?;
        Ok(Self::typed(call, values, Cow::Owned(call.type_on(operands)?)))
    }

    /// `result` is the type of `call` on `values`.
    pub fn typed(call: &'a Call, values: &'a [Local], mut result: Cow<'a, Type>) -> Self {
        // Only `R.full` of a prim value leaves its dtype open.
        if matches!(*result, Type::Tensor(TensorType { dtype: None, .. }))
            && let Type::Tensor(TensorType { dtype: open, .. }) = result.to_mut()
        {
            *open = Some(match (call.operands().last().map(Expr::ty), values.last()) {
                (Some(Type::Prim(dtype)), _) => *dtype,
                (_, Some(Local::Int(_))) => DType::Int64,
                (_, Some(Local::Bool(_))) => DType::Bool,
                _ => DType::Float32,
            });
        }
        Self { call, values, result }
    }

    pub fn name(&self) -> &'static str {
        self.call.operator().name
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::value(format!("R.{}: {problem}", self.name()))
    }

    fn wrong(&self, place: usize, expected: &str) -> Error {
        let (name, param) = (self.name(), self.call.operator().params[place].name);
        let found = self.values[place].type_name();
        Error::wrong_type(format!("R.{name}: {param} must be {expected}, not {found}"))
    }

    pub fn tensor(&self, place: usize) -> Result<&'a Tensor> {
        match &self.values[place] {
            Local::Tensor(tensor) => Ok(tensor),
            _ => Err(self.wrong(place, "a tensor")),
        }
    }

    /// The tensor at `place` in a dtype that has arithmetic, which the 8-bit floats lack.
    pub fn computable(&self, place: usize) -> Result<Tensor> {
        let tensor = self.tensor(place)?;
        if tensor.dtype().is_float8() { tensor.astype(DType::Float32) } else { Ok(tensor.clone()) }
    }

    /// The tensors of the first operand.
    pub fn tensors(&self) -> Vec<Tensor> {
        let mut tensors = Vec::new();
        self.values[0].visit_tensors(&mut |tensor| tensors.push(tensor.clone()));
        tensors
    }

    /// A prim value, or the element of a tensor of the shape `()`.
    pub fn number(&self, place: usize) -> Result<Scalar> {
        match &self.values[place] {
            Local::Tensor(tensor) if tensor.ndim() == 0 => tensor.item(),
            // A value has no unsigned integers, so only the static type tells what its bits mean.
            Local::Int(bits)
                if let Some(Type::Prim(DType::UInt64)) =
                    self.call.operands().nth(place).map(Expr::ty) =>
            {
                Ok(Scalar::Int(bits.cast_unsigned().into()))
            }
            other => number(other).ok_or_else(|| self.wrong(place, "a number")),
        }
    }

    pub fn integer(&self, place: usize) -> Result<i128> {
        self.number(place)?.to_int().ok_or_else(|| self.wrong(place, "an integer"))
    }

    /// The integers in the tuple at `place`, or none if that operand was left out.
    pub fn integers(&self, place: usize) -> Vec<isize> {
        let Some(Local::Tuple(items)) = self.values.get(place) else { return vec![] };
        items.iter().filter_map(|item| Some(number(item)?.to_int()? as isize)).collect()
    }

    pub fn int(&self, name: &str) -> Option<isize> {
        if let Argument::Int(value) = self.call.get(name) { Some(*value as isize) } else { None }
    }

    pub fn ints(&self, name: &str) -> Option<Vec<isize>> {
        let Argument::Ints(values) = self.call.get(name) else { return None };
        Some(values.iter().map(|&value| value as isize).collect())
    }

    pub fn float(&self, name: &str) -> Option<f64> {
        if let Argument::Float(value) = self.call.get(name) { Some(*value) } else { None }
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        if let Argument::Str(value) = self.call.get(name) { Some(value) } else { None }
    }

    pub fn flag(&self, name: &str) -> bool {
        *self.call.get(name) == Argument::Bool(true)
    }

    /// The dtype of a result that is one tensor.
    pub fn dtype(&self) -> DType {
        self.result.tensor().and_then(|tensor| tensor.dtype).expect("it follows from the values")
    }

    /// The shape of a result that is one tensor.
    pub fn shape(&self) -> Result<Vec<usize>> {
        self.shape_of(&self.result)
    }

    pub fn shape_of(&self, ty: &Type) -> Result<Vec<usize>> {
        let extent = |extent: &PrimExpr| match extent {
            PrimExpr::Int(extent @ 0..) => Ok(*extent as usize),
            _ => Err(self.error(format!("a tensor cannot have the extent {extent}"))),
        };
        ty.extents().into_iter().map(extent).collect()
    }
}

pub(super) fn number(value: &Local) -> Option<Scalar> {
    match *value {
        Local::Bool(value) => Some(value.into()),
        Local::Int(value) => Some(value.into()),
        Local::Float(value) => Some(value.into()),
        _ => None,
    }
}

/// An expression that tells a type rule all it can ask about `value`.
pub(crate) fn stand_in(value: &Local) -> Result<Expr> {
    match value {
        Local::Tensor(it)
            if it.accelerator().is_none() && !matches!(it.device(), Device::Cpu(_)) =>
        {
            let device = it.device();
            Err(Error::value(format!("an operand is labelled {device}, but is in host memory")))
        }
        Local::Tensor(tensor) => {
            let extents = tensor.shape().iter().map(|&extent| PrimExpr::Int(extent as i64));
            let ty = TensorType::new(Shape::Known(extents.collect()), Some(tensor.dtype()));
            Ok(Var::new("", Type::Tensor(ty)).into())
        }
        Local::Int(value) => Ok(Expr::size(PrimExpr::Int(*value))),
        Local::Bool(value) => Expr::constant(relax::Scalar::Bool(*value), Type::Prim(DType::Bool)),
        Local::Float(value) => {
            Expr::constant(relax::Scalar::Float(*value), Type::Prim(DType::Float32))
        }
        Local::Shape(extents) => {
            Ok(Expr::shape(extents.iter().copied().map(PrimExpr::Int).collect()))
        }
        Local::Tuple(items) => Expr::tuple(items.iter().map(stand_in).collect::<Result<_>>()?),
        _ => Ok(Expr::null()),
    }
}
