//! Constant bounds that an expression keeps to whatever its variables are.

use crate::tir::{Expr, ExprKind, Op};

/// Past every 64-bit value, so it stands for no bound.
const FAR: i128 = 1 << 64;

/// From `low` to `high`, both included.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    const ANY: Self = Self { low: -FAR, high: FAR };

    pub fn of(expr: &Expr) -> Self {
        let (op, left, right) = match expr.kind() {
            ExprKind::Int(value) => return Self { low: *value, high: *value },
            ExprKind::Binary(op, [left, right]) => (op, Self::of(left), right),
            _ => return Self::ANY,
        };
        let other = || Self::of(right);
        match (op, right.as_int()) {
            (Op::FloorMod, Some(divisor @ 1..)) => Self { low: 0, high: divisor - 1 },
            (Op::FloorDiv, Some(divisor @ 1..)) => left.map(|end| end.div_euclid(divisor)),
            (Op::Mul, Some(factor @ 1..)) => left.map(|end| end.saturating_mul(factor)),
            (Op::Add, _) => left.plus(other()),
            (Op::Sub, _) => {
                let Self { low, high } = other();
                left.plus(Self { low: -high, high: -low })
            }
            (Op::Min, _) => left.each(other(), i128::min),
            (Op::Max, _) => left.each(other(), i128::max),
            _ => Self::ANY,
        }
    }

    /// Whether it lies from 0 up to, but not including, `limit`.
    pub fn is_below(self, limit: i128) -> bool {
        self.low >= 0 && self.high < limit
    }

    /// The image under a function that never falls.
    fn map(self, rising: impl Fn(i128) -> i128) -> Self {
        let image = |end: i128| if end.abs() == FAR { end } else { rising(end).clamp(-FAR, FAR) };
        Self { low: image(self.low), high: image(self.high) }
    }

    fn each(self, other: Self, pick: fn(i128, i128) -> i128) -> Self {
        Self { low: pick(self.low, other.low), high: pick(self.high, other.high) }
    }

    fn plus(self, other: Self) -> Self {
        let end = |ours: i128, theirs: i128, far: i128| {
            if ours == far || theirs == far { far } else { (ours + theirs).clamp(-FAR, FAR) }
        };
        Self { low: end(self.low, other.low, -FAR), high: end(self.high, other.high, FAR) }
    }
}
