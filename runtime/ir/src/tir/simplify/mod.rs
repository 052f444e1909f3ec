//! Simplifying integer arithmetic, into the form that TVM prints.
//!
//! Nothing is assumed of a variable, so the result has the same value wherever the original
//! neither overflows nor divides by zero. Floats are left as they are.

mod interval;
mod sum;
#[cfg(test)]
mod tests;

use super::{Expr, ExprKind, Op};
use interval::Interval;
use meshell_api::{DType, Result};
use sum::Sum;

impl Expr {
    /// The same value, with like terms collected and what divides exactly taken out of `//` and
    /// `%`, in every `int32` or `int64` part.
    pub fn simplified(&self) -> Result<Self> {
        let mut simplest = self.clone();
        // One round can uncover work for the next; TVM too stops after three.
        for _ in 0..3 {
            let simpler = round(&simplest)?;
            if simpler == simplest {
                break;
            }
            simplest = simpler;
        }
        Ok(simplest)
    }
}

fn is_arithmetic(expr: &Expr) -> bool {
    matches!(expr.kind(), ExprKind::Binary(..))
        && matches!(expr.dtype(), DType::Int32 | DType::Int64)
}

fn round(expr: &Expr) -> Result<Expr> {
    expr.rewrite(&mut |part| {
        // Arithmetic whose constants would overflow stays as it is.
        is_arithmetic(part).then(|| sum_of(part).and_then(|sum| sum.expr()).unwrap_or(part.clone()))
    })
}

fn sum_of(expr: &Expr) -> Option<Sum> {
    let ExprKind::Binary(op, [left, right]) = expr.kind() else {
        return Some(Sum::whole(round(expr).ok()?));
    };
    let (left, right) = (sum_of(left)?, sum_of(right)?);
    match (op, left.as_constant(), right.as_constant()) {
        (Op::Add, ..) => left.plus(right),
        (Op::Sub, ..) => left.plus(right.times(-1)?),
        (Op::Mul, _, Some(factor)) => left.times(factor),
        (Op::Mul, Some(factor), _) => right.times(factor),
        (Op::FloorDiv, _, Some(divisor @ 1..)) => left.floor_div(divisor),
        (Op::FloorMod, _, Some(divisor @ 1..)) => left.floor_mod(divisor),
        (Op::Div, _, Some(divisor @ 1..)) if left.is_multiple_of(divisor) => {
            left.floor_div(divisor)
        }
        (Op::Min | Op::Max, ..) => {
            let gap = Interval::of(&left.clone().plus(right.clone().times(-1)?)?.expr()?);
            match (gap.high <= 0, gap.low >= 0, *op == Op::Min) {
                (true, _, true) | (_, true, false) => Some(left),
                (true, _, false) | (_, true, true) => Some(right),
                _ => Expr::binary(*op, left.expr()?, right.expr()?).ok().map(Sum::whole),
            }
        }
        (Op::Mul, ..) => {
            let product = Product::of(&[&left.expr()?, &right.expr()?])?;
            let scale = product.scale;
            Sum::whole(Product { scale: 1, ..product }.expr(expr.dtype())?).times(scale)
        }
        _ => cancelled(*op, &left.expr()?, &right.expr()?).map(Sum::whole),
    }
}

/// `scale * factor * ...`
struct Product {
    factors: Vec<Expr>,
    scale: i128,
}

impl Product {
    fn of(parts: &[&Expr]) -> Option<Self> {
        let mut product = Self { factors: vec![], scale: 1 };
        parts.iter().try_for_each(|part| product.include(part))?;
        Some(product)
    }

    fn include(&mut self, part: &Expr) -> Option<()> {
        match part.kind() {
            ExprKind::Int(value) => self.scale = self.scale.checked_mul(*value)?,
            ExprKind::Binary(Op::Mul, sides) => {
                sides.iter().try_for_each(|side| self.include(side))?;
            }
            _ => self.factors.push(part.clone()),
        }
        Some(())
    }

    fn expr(self, dtype: DType) -> Option<Expr> {
        let mut factors = self.factors.into_iter().chain([Expr::int(self.scale, dtype).ok()?]);
        let first = factors.next()?;
        factors.try_fold(first, |product, factor| Expr::binary(Op::Mul, product, factor).ok())
    }
}

/// A division with the common factors cancelled.
fn cancelled(op: Op, left: &Expr, right: &Expr) -> Option<Expr> {
    let dtype = left.dtype();
    let unchanged = || Expr::binary(op, left.clone(), right.clone()).ok();
    if right.as_int().is_some() {
        return unchanged();
    }
    let (mut above, mut below) = (Product::of(&[left])?, Product::of(&[right])?);
    let mut common = Product { factors: vec![], scale: gcd(above.scale, below.scale) };
    below.factors.retain(|factor| {
        let place = above.factors.iter().position(|other| other == factor);
        common.factors.extend(place.map(|place| above.factors.remove(place)));
        place.is_none()
    });
    if common.factors.is_empty() && common.scale == 1 {
        return unchanged();
    }
    above.scale = above.scale.checked_div(common.scale)?;
    below.scale = below.scale.checked_div(common.scale)?;
    let reduced = Expr::binary(op, above.expr(dtype)?, below.expr(dtype)?).ok()?;
    match op {
        Op::Mod | Op::FloorMod => Expr::binary(Op::Mul, reduced, common.expr(dtype)?).ok(),
        _ => Some(reduced),
    }
}

fn gcd(left: i128, right: i128) -> i128 {
    if right == 0 { left.saturating_abs() } else { gcd(right, left.wrapping_rem(right)) }
}
