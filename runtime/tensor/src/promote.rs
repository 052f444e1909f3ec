//! Which dtype an operation on several has: NumPy 2's rules, in which Python's numbers are weak.

use crate::{Scalar, Tensor, int_range};
use meshell_api::{DType, Error, Result};

/// An argument of an elementwise operation.
#[derive(Clone, Debug)]
pub enum Operand {
    /// An array, or a NumPy scalar as a tensor with no axes.
    Tensor(Tensor),
    /// A Python number, which takes the dtype of the tensors beside it.
    Weak(Scalar),
}

impl From<Tensor> for Operand {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<&Tensor> for Operand {
    fn from(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl From<&Operand> for Operand {
    fn from(operand: &Operand) -> Self {
        operand.clone()
    }
}

impl<T: Into<Scalar>> From<T> for Operand {
    fn from(value: T) -> Self {
        Self::Weak(value.into())
    }
}

impl Operand {
    /// The tensor as it is, or the Python number as a tensor of `dtype`.
    pub fn to_tensor(&self, dtype: DType) -> Result<Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor.clone()),
            Self::Weak(value) => Tensor::scalar(dtype, *value),
        }
    }

    /// The dtype that it has on its own.
    pub fn dtype(&self) -> DType {
        match self {
            Self::Tensor(tensor) => tensor.dtype,
            Self::Weak(value) => value.default_dtype(),
        }
    }
}

/// Each kind can be cast to the later ones under NumPy's `same_kind` rule.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
}

pub(crate) fn kind(dtype: DType) -> Kind {
    match dtype {
        DType::Bool => Kind::Bool,
        _ if dtype.is_unsigned_int() => Kind::Unsigned,
        _ if dtype.is_signed_int() => Kind::Signed,
        _ => Kind::Float,
    }
}

/// `np.can_cast(from, to, "same_kind")`.
pub fn can_cast_same_kind(from: DType, to: DType) -> bool {
    kind(from) <= kind(to)
}

/// `np.can_cast(from, to, "safe")`.
pub fn can_cast_safely(from: DType, to: DType) -> bool {
    match (int_range(from), int_range(to)) {
        _ if from == to || from == DType::Bool => true,
        (Some(from), Some(to)) => to.contains(from.start()) && to.contains(from.end()),
        _ => to.is_float() && (to.size() > from.size() || to == DType::Float64),
    }
}

/// The smallest dtype that holds the values of both.
pub fn promote_types(first: DType, second: DType) -> DType {
    common_dtype(&[first, second])
}

/// The smallest dtype that holds the values of all.
pub(crate) fn common_dtype(dtypes: &[DType]) -> DType {
    use DType::*;
    let by_size =
        [Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float16, Float32];
    let holds_all = |&to: &DType| dtypes.iter().all(|&from| can_cast_safely(from, to));
    dtypes.iter().copied().chain(by_size).find(holds_all).unwrap_or(Float64)
}

/// `np.result_type`.
pub fn result_type<'a>(operands: impl IntoIterator<Item = &'a Operand>) -> DType {
    let mut strong = smallvec::SmallVec::<[DType; 4]>::new();
    let mut weak = Kind::Bool;
    for operand in operands {
        match operand {
            Operand::Tensor(tensor) => strong.push(tensor.dtype),
            Operand::Weak(value) => weak = weak.max(kind(value.default_dtype())),
        }
    }
    match (common_dtype(&strong), weak) {
        (dtype, Kind::Float) if !dtype.is_float() => DType::Float64,
        (DType::Bool, Kind::Signed | Kind::Unsigned) => DType::Int64,
        (dtype, _) => dtype,
    }
}

/// The dtype of `np.exp` of `dtype`.
pub(crate) fn float_for(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { promote_types(dtype, DType::Float16) }
}

/// The dtype that kernels compute `dtype` in: bools as 0 and 1, narrow floats as float32.
pub(crate) fn working(dtype: DType) -> DType {
    match dtype {
        DType::Bool => DType::UInt8,
        _ => dtype.widened(),
    }
}

/// The 64-bit dtype that holds every value of `dtype`.
pub(crate) fn widest(dtype: DType) -> DType {
    match kind(dtype) {
        Kind::Bool | Kind::Signed => DType::Int64,
        Kind::Unsigned => DType::UInt64,
        Kind::Float => DType::Float64,
    }
}

pub(crate) fn refuse_float8(operation: &str, dtype: DType) -> Result<()> {
    if dtype.is_float8() {
        return Err(Error::wrong_type(format!(
            "{operation} is not supported for {dtype}, which can only be stored and converted; \
             use .astype(\"float32\") first"
        )));
    }
    Ok(())
}
