//! Integer expressions over symbolic sizes.

use crate::MAX_NESTING;
use meshell_api::{Error, Result};
use std::sync::Arc;

/// An `int64` expression, such as the extent `seq * 2`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PrimExpr {
    /// A number.
    Int(i64),
    /// A symbolic size. Within one function or type, equal names are the same size.
    Var(Arc<str>),
    /// An operation, made by [`PrimExpr::binary`].
    #[non_exhaustive]
    Binary(BinaryOp, Arc<[PrimExpr; 2]>, Spelling),
}

/// How an operation prints. It never changes the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Spelling {
    /// As in Python.
    Plain,
    /// A division as `T.Div(left, right)`.
    Div,
}

/// An operation on two integers. Division rounds down, as in Python.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    FloorDiv,
    FloorMod,
    Min,
    Max,
}

impl BinaryOp {
    fn apply(self, left: i64, right: i64) -> Option<i64> {
        let floor_div = || {
            let rounded_up = left.checked_rem(right)? != 0 && (left < 0) != (right < 0);
            Some(left / right - i64::from(rounded_up))
        };
        match self {
            Self::Add => left.checked_add(right),
            Self::Sub => left.checked_sub(right),
            Self::Mul => left.checked_mul(right),
            Self::FloorDiv => floor_div(),
            Self::FloorMod => left.checked_sub(floor_div()?.checked_mul(right)?),
            Self::Min => Some(left.min(right)),
            Self::Max => Some(left.max(right)),
        }
    }
}

impl PrimExpr {
    /// The symbolic size called `name`.
    pub fn var(name: &str) -> Self {
        Self::Var(name.into())
    }

    /// `left op right`, folding the constants that TVM folds and no others.
    pub fn binary(op: BinaryOp, left: Self, right: Self) -> Result<Self> {
        use BinaryOp::{Add, FloorDiv, FloorMod, Max, Min, Mul, Sub};
        use PrimExpr::Int;
        Ok(match (op, left, right) {
            (FloorDiv | FloorMod, _, Int(0)) => {
                return Err(Error::value("a size divides by zero"));
            }
            (_, Int(left), Int(right)) => Int(op
                .apply(left, right)
                .ok_or_else(|| Error::value("a size does not fit in int64"))?),
            (Add | Sub, same, Int(0)) | (Add, Int(0), same) => same,
            (Mul | FloorDiv, same, Int(1)) | (Mul, Int(1), same) => same,
            (Mul, _, Int(0)) | (Mul | FloorDiv | FloorMod, Int(0), _) | (FloorMod, _, Int(1)) => {
                Int(0)
            }
            (Min | Max, left, right) if left == right => left,
            (_, left, right) if left.node_count() + right.node_count() >= MAX_NESTING => {
                return Err(Error::value(format!("a size has more than {MAX_NESTING} terms")));
            }
            (_, left, right) => Self::Binary(op, Arc::new([left, right]), Spelling::Plain),
        })
    }

    /// `T.Div(left, right)`, which rounds towards zero. Fails unless that is `left // right`
    /// for all sizes.
    pub fn truncating_div(left: Self, right: Self) -> Result<Self> {
        if let (&Self::Int(left), &Self::Int(right)) = (&left, &right)
            && let Some(quotient) = left.checked_div(right)
        {
            return Ok(Self::Int(quotient));
        }
        if left.may_be_negative() || right.may_be_negative() {
            return Err(Error::value(format!(
                "T.Div({left}, {right}) may divide a negative size; write //, which rounds down"
            )));
        }
        let is_kept = right != Self::Int(1);
        Ok(match Self::binary(BinaryOp::FloorDiv, left, right)? {
            Self::Binary(op, operands, _) if is_kept => Self::Binary(op, operands, Spelling::Div),
            folded => folded,
        })
    }

    /// As [`binary`](Self::binary), with `spelling` if that keeps the value.
    pub(crate) fn spelled(
        op: BinaryOp,
        left: Self,
        right: Self,
        spelling: Spelling,
    ) -> Result<Self> {
        match (op, spelling) {
            (BinaryOp::FloorDiv, Spelling::Div)
                if !left.may_be_negative() && !right.may_be_negative() =>
            {
                Self::truncating_div(left, right)
            }
            _ => Self::binary(op, left, right),
        }
    }

    fn may_be_negative(&self) -> bool {
        match self {
            Self::Int(value) => *value < 0,
            Self::Var(_) => false,
            Self::Binary(op, operands, _) => {
                *op == BinaryOp::Sub || operands.iter().any(Self::may_be_negative)
            }
        }
    }

    /// Its value, or `None` if `value_of` lacks one of its symbolic sizes.
    pub fn evaluate(&self, value_of: &dyn Fn(&str) -> Option<i64>) -> Result<Option<i64>> {
        Ok(match self {
            Self::Int(value) => Some(*value),
            Self::Var(name) => value_of(name),
            Self::Binary(op, sides, _) => {
                match (sides[0].evaluate(value_of)?, sides[1].evaluate(value_of)?) {
                    (Some(left), Some(right)) => {
                        Self::binary(*op, Self::Int(left), Self::Int(right))?.evaluate(value_of)?
                    }
                    _ => None,
                }
            }
        })
    }

    fn node_count(&self) -> usize {
        match self {
            Self::Binary(_, operands, _) => {
                1 + operands.iter().map(Self::node_count).sum::<usize>()
            }
            _ => 1,
        }
    }

    /// The symbolic sizes in this expression, from left to right.
    pub fn vars(&self) -> Vec<&str> {
        match self {
            Self::Int(_) => vec![],
            Self::Var(name) => vec![name],
            Self::Binary(_, operands, _) => operands.iter().flat_map(Self::vars).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_fold_as_in_python() {
        let fold = |op, a, b| PrimExpr::binary(op, PrimExpr::Int(a), PrimExpr::Int(b)).ok();
        assert_eq!(fold(BinaryOp::FloorDiv, -7, 2), Some(PrimExpr::Int(-4)));
        assert_eq!(fold(BinaryOp::FloorMod, 7, -2), Some(PrimExpr::Int(-1)));
        assert_eq!(fold(BinaryOp::FloorDiv, i64::MIN, -1), None);
        assert_eq!(fold(BinaryOp::FloorMod, 1, 0), None);
    }
}
