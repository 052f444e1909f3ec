//! Algebra on symbolic sizes: substituting, simplifying and comparing them.

use crate::{BinaryOp, MAX_NESTING, PrimExpr, Spelling};
use meshell_api::Result;

/// A sum of products, in order of first appearance. A factor is anything but `+`, `-` and `*`.
#[derive(Default)]
struct Polynomial(Vec<(Vec<PrimExpr>, i64)>);

impl Polynomial {
    /// `None` if a coefficient overflows or there are too many terms.
    fn of(size: &PrimExpr) -> Option<Self> {
        let mut sum = Self::default();
        match size {
            PrimExpr::Int(value) => sum.add(vec![], *value)?,
            PrimExpr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), operands, _) => {
                sum = Self::of(&operands[0])?;
                let sign = if *op == BinaryOp::Add { 1 } else { -1 };
                for (factors, scale) in Self::of(&operands[1])?.0 {
                    sum.add(factors, scale.checked_mul(sign)?)?;
                }
            }
            PrimExpr::Binary(BinaryOp::Mul, operands, _) => {
                let right = Self::of(&operands[1])?;
                for (factors, scale) in Self::of(&operands[0])?.0 {
                    for (more, by) in &right.0 {
                        sum.add([&factors[..], more].concat(), scale.checked_mul(*by)?)?;
                    }
                }
            }
            factor => sum.add(vec![factor.clone()], 1)?,
        }
        sum.0.retain(|(_, scale)| *scale != 0);
        Some(sum)
    }

    fn add(&mut self, factors: Vec<PrimExpr>, scale: i64) -> Option<()> {
        let alike = |known: &[PrimExpr]| without(known, &factors).is_some_and(|r| r.is_empty());
        match self.0.iter_mut().find(|(known, _)| alike(known)) {
            Some((_, total)) => *total = total.checked_add(scale)?,
            None => self.0.push((factors, scale)),
        }
        (self.0.len() < MAX_NESTING).then_some(())
    }

    /// The quotient, if `divisor` is one product that divides every term.
    fn divided(self, divisor: &Self) -> Option<Self> {
        let [(common, by)] = &divisor.0[..] else { return None };
        let terms = self.0.into_iter().map(|(factors, scale)| {
            let exact = scale.checked_rem(*by)? == 0;
            Some((without(&factors, common).filter(|_| exact)?, scale / by))
        });
        terms.collect::<Option<_>>().map(Self)
    }

    fn expr(mut self) -> Option<PrimExpr> {
        self.0.sort_by_key(|(factors, scale)| (*scale < 0, factors.is_empty()));
        self.0.into_iter().try_fold(PrimExpr::Int(0), |sum, (mut factors, scale)| {
            let subtracts = scale < 0 && sum != PrimExpr::Int(0);
            factors.push(PrimExpr::Int(if subtracts { scale.checked_neg()? } else { scale }));
            let op = if subtracts { BinaryOp::Sub } else { BinaryOp::Add };
            PrimExpr::binary(op, sum, product(&factors).ok()?).ok()
        })
    }
}

/// `factors` less one of each of `removed`, if it has them all.
fn without(factors: &[PrimExpr], removed: &[PrimExpr]) -> Option<Vec<PrimExpr>> {
    let mut rest = factors.to_vec();
    for factor in removed {
        rest.remove(rest.iter().position(|other| other == factor)?);
    }
    Some(rest)
}

pub(crate) fn product(sizes: &[PrimExpr]) -> Result<PrimExpr> {
    let times = |product, size: &PrimExpr| PrimExpr::binary(BinaryOp::Mul, product, size.clone());
    sizes.iter().try_fold(PrimExpr::Int(1), times)
}

/// With like terms collected.
pub(crate) fn simplified(size: PrimExpr) -> PrimExpr {
    Polynomial::of(&size).and_then(Polynomial::expr).unwrap_or(size)
}

/// `left / right`, if that is a whole number whatever the variables are.
pub(crate) fn exact_quotient(left: &PrimExpr, right: &PrimExpr) -> Option<PrimExpr> {
    Polynomial::of(left)?.divided(&Polynomial::of(right)?)?.expr()
}

/// `left // right`, cancelling what divides exactly.
pub(crate) fn quotient(left: PrimExpr, right: PrimExpr) -> Result<PrimExpr> {
    exact_quotient(&left, &right)
        .map_or_else(|| PrimExpr::binary(BinaryOp::FloorDiv, simplified(left), right), Ok)
}

/// Whether two sizes are equal, or `None` if that depends on their variables.
pub(crate) fn equal(left: &PrimExpr, right: &PrimExpr) -> Option<bool> {
    if left == right {
        return Some(true);
    }
    let [left, right] = [left, right].map(|size| match size {
        PrimExpr::Binary(op, sides, _) => PrimExpr::Binary(*op, sides.clone(), Spelling::Plain),
        other => other.clone(),
    });
    let difference = PrimExpr::binary(BinaryOp::Sub, left, right).ok()?;
    match simplified(difference) {
        PrimExpr::Int(difference) => Some(difference == 0),
        _ => None,
    }
}

/// `size` with each variable replaced, or `None` if one has no replacement.
pub(crate) fn substituted(
    size: &PrimExpr,
    value_of: &dyn Fn(&str) -> Option<PrimExpr>,
) -> Option<PrimExpr> {
    match size {
        PrimExpr::Var(name) => value_of(name),
        PrimExpr::Binary(op, operands, spelling) => {
            let [left, right] = operands.each_ref().map(|side| substituted(side, value_of));
            PrimExpr::spelled(*op, left?, right?, *spelling).ok()
        }
        other => Some(other.clone()),
    }
}
