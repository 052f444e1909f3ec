//! NumPy's functions that Relax has no operator for. Each is planned as an operator of the same
//! form, and the workers run the host's kernel in its place.

use super::recipe::malformed;
use crate::compute::Operation;
use meshell_api::{DType, Result};
use meshell_ir::relax::Argument;
use meshell_session::Local;
use meshell_tensor::{BinaryOp, Tensor, UnaryOp, binary, unary};
use serde::{Deserialize, Serialize};

/// A host kernel. Its operands have the dtype that it computes in.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Routine {
    /// The ufunc of this name.
    Unary(String),
    /// The ufunc of this name, on two operands of its result's dtype.
    Binary(String),
    /// `np.sort` along this axis.
    Sort(usize),
    /// `np.argsort` along this axis.
    Argsort(usize),
    /// `np.cumprod` along this axis.
    Cumprod(usize),
}

impl Routine {
    /// Its name in NumPy.
    pub fn name(&self) -> &str {
        match self {
            Self::Unary(name) | Self::Binary(name) => name,
            Self::Sort(_) => "sort",
            Self::Argsort(_) => "argsort",
            Self::Cumprod(_) => "cumprod",
        }
    }

    /// An operator with the same result type, whose elements depend on the same axes.
    pub(super) fn model(&self) -> Result<Operation> {
        let scan =
            |axis: usize| Operation::named("cumsum")?.with("axis", Argument::Int(axis as i64));
        match self {
            Self::Unary(name) if name == UnaryOp::Signbit.name() => Operation::named("isnan"),
            Self::Unary(_) => Operation::named("sign"),
            Self::Binary(_) => Operation::named("maximum"),
            Self::Sort(axis) | Self::Cumprod(axis) => scan(*axis),
            Self::Argsort(axis) => scan(*axis)?.with("dtype", Argument::DType(DType::Int64)),
        }
    }

    /// The result is on the host, wherever the operands are.
    pub(super) fn run(&self, operands: &[Local]) -> Result<Tensor> {
        let operand = |place: usize| match operands.get(place) {
            Some(Local::Tensor(tensor)) => tensor.to_host(),
            _ => Err(malformed()),
        };
        let x = operand(0)?;
        match self {
            Self::Unary(name) => {
                let op = UnaryOp::ALL.iter().find(|op| op.name() == name);
                unary(*op.ok_or_else(malformed)?, &x)
            }
            Self::Binary(name) => {
                let op = BinaryOp::ALL.iter().find(|op| op.name() == name);
                binary(*op.ok_or_else(malformed)?, x, operand(1)?)
            }
            Self::Sort(axis) => x.sort(Some(*axis as isize)),
            Self::Argsort(axis) => x.argsort(Some(*axis as isize)),
            Self::Cumprod(axis) => x.cumprod(Some(*axis as isize), Some(x.dtype())),
        }
    }
}
