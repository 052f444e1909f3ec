//! Indices as digits of loop variables, which sees through the `//` and `%` of a reshape.

use crate::tir::{Expr, ExprKind, Op};
use meshell_api::{DType, Result};

/// A positive number times symbolic sizes.
#[derive(Clone, Debug)]
pub(super) struct Size {
    number: i128,
    symbols: Vec<Expr>,
}

/// `expr` without the casts that only widen an integer.
pub(super) fn uncast(expr: &Expr) -> &Expr {
    match expr.kind() {
        ExprKind::Cast(inner) if expr.dtype() == DType::Int64 && inner.dtype().is_signed_int() => {
            uncast(inner)
        }
        _ => expr,
    }
}

impl Size {
    pub const ONE: Self = Self { number: 1, symbols: Vec::new() };

    pub fn of(expr: &Expr) -> Option<Self> {
        let expr = uncast(expr);
        match expr.kind() {
            &ExprKind::Int(number) => (number > 0).then_some(Self { number, symbols: vec![] }),
            ExprKind::Binary(Op::Mul, [left, right]) => Self::of(left)?.times(&Self::of(right)?),
            _ => Some(Self { number: 1, symbols: vec![expr.clone()] }),
        }
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let symbols = [&self.symbols[..], &other.symbols].concat();
        Some(Self { number: self.number.checked_mul(other.number)?, symbols })
    }

    /// The quotient, if it is exact.
    pub fn over(&self, divisor: &Self) -> Option<Self> {
        let mut symbols = self.symbols.clone();
        for symbol in &divisor.symbols {
            symbols.remove(symbols.iter().position(|other| other == symbol)?);
        }
        let number = self.number / divisor.number;
        (self.number % divisor.number == 0).then_some(Self { number, symbols })
    }

    pub fn is_one(&self) -> bool {
        self.number == 1 && self.symbols.is_empty()
    }

    pub fn is_multiple_of(&self, count: usize) -> bool {
        self.number % count as i128 == 0
    }

    fn at_most(&self, other: &Self) -> bool {
        let symbols = Self { number: 1, symbols: self.symbols.clone() };
        self.number <= other.number && other.over(&symbols).is_some()
    }

    /// `unit` times this size.
    pub fn scale(&self, unit: Expr) -> Result<Expr> {
        let times = |product, symbol: &Expr| Expr::binary(Op::Mul, product, symbol.clone());
        self.symbols.iter().try_fold(unit, times)?.with(Op::Mul, self.number)
    }
}

impl PartialEq for Size {
    fn eq(&self, other: &Self) -> bool {
        self.over(other).is_some_and(|ratio| ratio.is_one())
    }
}

/// `variable // unit % count * weight`
#[derive(Clone, Debug)]
pub(super) struct Digit {
    pub variable: usize,
    unit: Size,
    pub count: Size,
    weight: Size,
}

impl Digit {
    /// The step of the variable after which the digit repeats.
    pub fn period(&self) -> Option<Size> {
        self.unit.times(&self.count)
    }

    fn span(&self) -> Option<Size> {
        self.weight.times(&self.count)
    }
}

/// A constant plus digits.
#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    constant: i128,
    pub digits: Vec<Digit>,
}

impl Index {
    pub fn constant(constant: i128) -> Self {
        Self { constant, digits: vec![] }
    }

    /// A variable that counts from zero up to `extent`.
    pub fn variable(variable: usize, extent: Size) -> Self {
        let digit = Digit { variable, unit: Size::ONE, count: extent, weight: Size::ONE };
        Self { constant: 0, digits: if digit.count.is_one() { vec![] } else { vec![digit] } }
    }

    pub fn plus(mut self, other: Self) -> Option<Self> {
        self.constant = self.constant.checked_add(other.constant)?;
        self.digits.extend(other.digits);
        Some(self)
    }

    pub fn times(mut self, size: &Size) -> Option<Self> {
        if self.constant != 0 && !size.symbols.is_empty() {
            return None;
        }
        self.constant = self.constant.checked_mul(size.number)?;
        for digit in &mut self.digits {
            digit.weight = digit.weight.times(size)?;
        }
        Some(self)
    }

    /// The quotient and the remainder, if no digit carries from one into the other.
    pub fn divided(self, divisor: &Size) -> Option<[Self; 2]> {
        if self.constant != 0 {
            return None;
        }
        let (mut high, mut low) = (vec![], vec![]);
        for digit in self.digits {
            if let Some(weight) = digit.weight.over(divisor) {
                high.push(Digit { weight, ..digit });
            } else if let Some(below) = divisor.over(&digit.weight)
                && let Some(count) = digit.count.over(&below).filter(|count| !count.is_one())
            {
                let unit = digit.unit.times(&below)?;
                high.push(Digit { variable: digit.variable, unit, count, weight: Size::ONE });
                low.push(Digit { count: below, ..digit });
            } else {
                low.push(digit);
            }
        }
        stay_below(low.clone(), divisor.clone())
            .then(|| [high, low].map(|digits| Self { constant: 0, digits }))
    }

    /// The position of the most significant digit, if the index spans all of `extent`.
    pub fn leading(&self, extent: &Size) -> Option<usize> {
        let at = self.digits.iter().position(|digit| digit.span().as_ref() == Some(extent))?;
        let mut rest = self.digits.clone();
        let weight = rest.remove(at).weight;
        (self.constant == 0 && stay_below(rest, weight)).then_some(at)
    }
}

/// Whether the digits provably add up to less than `limit`.
fn stay_below(mut digits: Vec<Digit>, mut limit: Size) -> bool {
    digits.sort_by_key(|digit| (digit.weight.symbols.len(), digit.weight.number));
    while let Some(digit) = digits.pop() {
        if !digit.span().is_some_and(|span| span.at_most(&limit)) {
            return false;
        }
        limit = digit.weight;
    }
    true
}
