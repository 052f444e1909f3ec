//! The values that integer expressions can take, which is what proves a check needless.

use meshell_api::DType;
use meshell_ir::tir::{Expr, ExprKind, Op, Range, Var};
use std::collections::HashMap;

/// From `low` to `high`, both included. In code that cannot be reached, `low` may be the greater.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub const EMPTY: Self = Self { low: 1, high: 0 };
    const ANY: Self = Self { low: i128::MIN, high: i128::MAX };

    pub fn point(value: i128) -> Self {
        Self { low: value, high: value }
    }

    /// Every value of `dtype`.
    pub fn all(dtype: DType) -> Self {
        match meshell_tensor::int_range(dtype) {
            Some(range) => Self { low: *range.start(), high: *range.end() },
            None if dtype == DType::Bool => Self { low: 0, high: 1 },
            None => Self::ANY,
        }
    }

    pub fn as_point(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn is_within(self, low: i128, high: i128) -> bool {
        self.is_empty() || (low <= self.low && self.high <= high)
    }

    pub fn fits(self, dtype: DType) -> bool {
        let all = Self::all(dtype);
        self.is_within(all.low, all.high)
    }

    /// What is left after a conversion to `dtype`, which wraps around.
    pub fn wrapped(self, dtype: DType) -> Self {
        if self.fits(dtype) { self } else { Self::all(dtype) }
    }

    pub fn contains(self, value: i128) -> bool {
        (self.low..=self.high).contains(&value)
    }

    fn is_empty(self) -> bool {
        self.low > self.high
    }

    fn meet(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn hull(self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Self { low: self.low.min(other.low), high: self.high.max(other.high) },
        }
    }

    /// The image under a function that is monotonic in each operand.
    fn corners(self, other: Self, function: impl Fn(i128, i128) -> i128) -> Self {
        let ends = [self.low, self.high].map(|a| [other.low, other.high].map(|b| function(a, b)));
        ends.into_iter().flatten().map(Self::point).fold(Self::EMPTY, Self::hull)
    }

    /// `self op other` on integers, before any wrapping.
    pub fn apply(self, op: Op, other: Self) -> Self {
        let floor_div = |a: i128, b: i128| a / b - i128::from(a % b != 0 && (a < 0) != (b < 0));
        match op {
            _ if self.is_empty() || other.is_empty() => Self::EMPTY,
            Op::Add => self.corners(other, i128::saturating_add),
            Op::Sub => self.corners(other, i128::saturating_sub),
            Op::Mul => self.corners(other, i128::saturating_mul),
            Op::Min => self.corners(other, i128::min),
            Op::Max => self.corners(other, i128::max),
            _ if other.contains(0) => Self::ANY,
            Op::Div => self.corners(other, |a, b| a / b),
            Op::FloorDiv => self.corners(other, floor_div),
            Op::Mod | Op::FloorMod => {
                let quotient =
                    self.apply(if op == Op::Mod { Op::Div } else { Op::FloorDiv }, other);
                let greatest = other.low.abs().max(other.high.abs()) - 1;
                let is_natural = other.low > 0 && (op == Op::FloorMod || self.low >= 0);
                let any = Self { low: if is_natural { 0 } else { -greatest }, high: greatest };
                any.meet(self.apply(Op::Sub, quotient.apply(Op::Mul, other)))
            }
            _ => Self::ANY,
        }
    }
}

/// What is known at one place in a function.
#[derive(Clone, Default)]
pub struct Bounds {
    pub vars: HashMap<Var, Interval>,
    /// From the enclosing conditions, innermost last.
    pub facts: Vec<(Expr, Interval)>,
}

impl Bounds {
    /// The values that `expr` can take.
    pub fn of(&self, expr: &Expr) -> Interval {
        let facts = self.facts.iter().filter(|(about, _)| about == expr);
        facts.fold(self.unwrapped(expr).wrapped(expr.dtype()), |all, (_, fact)| all.meet(*fact))
    }

    /// The same, were the last operation done without wrapping around.
    pub fn unwrapped(&self, expr: &Expr) -> Interval {
        let any = Interval::all(expr.dtype());
        match expr.kind() {
            ExprKind::Int(value) => Interval::point(*value),
            ExprKind::Var(var) => self.vars.get(var).copied().unwrap_or(any),
            _ if expr.dtype().is_float() || expr.dtype() == DType::Bool => any,
            ExprKind::Cast(operand) => self.of(operand),
            ExprKind::Binary(op, [left, right]) => self.of(left).apply(*op, self.of(right)),
            ExprKind::Select([_, then, otherwise]) | ExprKind::IfThenElse([_, then, otherwise]) => {
                self.of(then).hull(self.of(otherwise))
            }
            ExprKind::Call(function, args) => {
                let (left, right) = (self.of(&args[0]), args.get(1).map(|arg| self.of(arg)));
                match (function.name(), right) {
                    ("bitwise_and", Some(mask)) if mask.low >= 0 => Interval { low: 0, ..mask },
                    ("shift_right", Some(by)) if by.is_within(0, 63) && !by.is_empty() => {
                        left.apply(Op::FloorDiv, Interval { low: 1 << by.low, high: 1 << by.high })
                    }
                    _ => any,
                }
            }
            _ => any,
        }
    }

    /// The values in `range` after the first `skipped`, before any wrapping.
    pub fn of_range(&self, range: &Range, skipped: i128) -> Interval {
        let (min, extent) = (self.of(&range.min), self.of(&range.extent));
        if extent.high <= skipped {
            return Interval::EMPTY;
        }
        let mut high = min.high + extent.high - 1;
        // In `range(i, n)` the two parts vary, but their sum does not.
        if range.min.as_int().is_none()
            && let Ok(stop) = range.stop()
            && let Ok(simpler) = stop.simplified()
            && [&range.min, &range.extent, &simpler].iter().all(|part| self.never_wraps(part))
        {
            high = high.min(self.of(&simpler).high - 1);
        }
        Interval { low: min.low + skipped, high }
    }

    fn never_wraps(&self, expr: &Expr) -> bool {
        let mut fits = true;
        expr.walk(&mut |part| fits &= self.unwrapped(part).fits(part.dtype()));
        fits
    }

    /// Adds the facts that follow from `condition` being `holds`.
    pub fn assume(&mut self, condition: &Expr, holds: bool) {
        let (op, left, right) = match condition.kind() {
            ExprKind::Not(opposite) => return self.assume(opposite, !holds),
            ExprKind::Binary(op, [left, right]) => (*op, left, right),
            _ => return,
        };
        match (op, holds) {
            (Op::And, true) | (Op::Or, false) => {
                self.assume(left, holds);
                self.assume(right, holds);
            }
            _ if left.dtype().is_float() => {}
            (Op::Lt, true) | (Op::Ge, false) => self.order(left, 1, right),
            (Op::Le, true) | (Op::Gt, false) => self.order(left, 0, right),
            (Op::Gt, true) | (Op::Le, false) => self.order(right, 1, left),
            (Op::Ge, true) | (Op::Lt, false) => self.order(right, 0, left),
            (Op::Eq, true) | (Op::Ne, false) => {
                self.order(left, 0, right);
                self.order(right, 0, left);
            }
            _ => {}
        }
    }

    /// Records that `lesser + gap <= greater`.
    fn order(&mut self, lesser: &Expr, gap: i128, greater: &Expr) {
        let (low, high) = (self.of(lesser).low + gap, self.of(greater).high - gap);
        for (expr, fact) in [
            (lesser, Interval { high, ..Interval::ANY }),
            (greater, Interval { low, ..Interval::ANY }),
        ] {
            // What is in memory can change while the condition still encloses the code.
            let mut is_fixed = expr.as_int().is_none();
            expr.walk(&mut |part| is_fixed &= !matches!(part.kind(), ExprKind::Load(..)));
            if is_fixed {
                self.facts.push((expr.clone(), fact));
            }
        }
    }
}
