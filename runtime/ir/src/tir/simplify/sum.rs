//! Integers as sums of scaled digits. Each operation gives `None` if a constant overflows.

use super::interval::Interval;
use super::sum_of;
use crate::tir::{Expr, Op};
use meshell_api::DType;
use std::cmp::Reverse;

/// `base % modulus // divisor * scale`, where `divisor` divides `modulus`.
#[derive(Clone)]
struct Digit {
    base: Expr,
    modulus: Option<i128>,
    divisor: i128,
    scale: i128,
}

impl Digit {
    fn whole(base: Expr) -> Self {
        Self { base, modulus: None, divisor: 1, scale: 1 }
    }

    fn expr(&self, scale: i128) -> Option<Expr> {
        let steps = self.modulus.map(|modulus| (Op::FloorMod, modulus)).into_iter();
        let mut steps = steps.chain([(Op::FloorDiv, self.divisor), (Op::Mul, scale)]);
        steps.try_fold(self.base.clone(), |value, (op, number)| {
            let number = Expr::int(number, value.dtype()).ok()?;
            Expr::binary(op, value, number).ok()
        })
    }

    /// The place that a digit of `by` values, starting at this one, would end at.
    fn place_after(&self, by: i128) -> Option<i128> {
        if self.scale > 0 && by % self.scale == 0 {
            self.divisor.checked_mul(by / self.scale)
        } else {
            None
        }
    }

    fn floor_div(self, by: i128) -> Option<Sum> {
        let digit = match (self.place_after(by), self.modulus) {
            (Some(divisor), Some(modulus)) if modulus % divisor != 0 => {
                let base = Self { divisor: 1, ..self }.expr(1)?;
                Self { divisor, ..Self::whole(base) }
            }
            (Some(divisor), _) => Self { divisor, scale: 1, ..self },
            (None, _) => Self { divisor: by, ..Self::whole(self.expr(self.scale)?) },
        };
        Some(digit.into())
    }

    fn floor_mod(self, by: i128) -> Option<Sum> {
        match (self.place_after(by), self.modulus) {
            (Some(end), None) => Some(Self { modulus: Some(end), ..self }.into()),
            (Some(end), Some(modulus)) if end % modulus == 0 => Some(self.into()),
            (Some(end), Some(modulus)) if modulus % end == 0 => {
                // More of the base may be a multiple of the smaller modulus.
                sum_of(&self.base)?.floor_mod(end)?.floor_div(self.divisor)?.times(self.scale)
            }
            _ => Some(Self { modulus: Some(by), ..Self::whole(self.expr(self.scale)?) }.into()),
        }
    }

    /// Whether `self` continues `lower`, as `x // 4 * 4` continues `x % 4`.
    fn continues(&self, lower: &Self) -> bool {
        self.base == lower.base
            && lower.modulus == Some(self.divisor)
            && lower.scale.checked_mul(self.divisor / lower.divisor) == Some(self.scale)
    }
}

/// `digit + ... + constant`
#[derive(Clone)]
pub(super) struct Sum {
    digits: Vec<Digit>,
    constant: i128,
    dtype: DType,
}

impl From<Digit> for Sum {
    fn from(digit: Digit) -> Self {
        Self { dtype: digit.base.dtype(), digits: vec![digit], constant: 0 }
    }
}

impl Sum {
    /// `expr` as one term, without looking inside it.
    pub fn whole(expr: Expr) -> Self {
        match expr.as_int() {
            Some(constant) => Self { digits: vec![], constant, dtype: expr.dtype() },
            None => Digit::whole(expr).into(),
        }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.digits.is_empty().then_some(self.constant)
    }

    pub fn is_multiple_of(&self, by: i128) -> bool {
        self.constant % by == 0 && self.digits.iter().all(|digit| digit.scale % by == 0)
    }

    pub fn plus(mut self, other: Self) -> Option<Self> {
        self.constant = self.constant.checked_add(other.constant)?;
        for digit in other.digits {
            let alike = |known: &&mut Digit| {
                (known.modulus, known.divisor) == (digit.modulus, digit.divisor)
                    && known.base == digit.base
            };
            match self.digits.iter_mut().find(alike) {
                Some(known) => known.scale = known.scale.checked_add(digit.scale)?,
                None => self.digits.push(digit),
            }
        }
        self.digits.retain(|digit| digit.scale != 0);
        Some(self)
    }

    pub fn times(mut self, factor: i128) -> Option<Self> {
        self.constant = self.constant.checked_mul(factor)?;
        for digit in &mut self.digits {
            digit.scale = digit.scale.checked_mul(factor)?;
        }
        self.digits.retain(|digit| digit.scale != 0);
        Some(self)
    }

    /// The sum as `quotient * by + rest`, moving each term whole to one side.
    fn parted(self, by: i128) -> [Self; 2] {
        let (mut exact, rest): (Vec<_>, _) =
            self.digits.into_iter().partition(|digit| digit.scale % by == 0);
        exact.iter_mut().for_each(|digit| digit.scale /= by);
        let left_over = if self.constant % by == 0 { 0 } else { self.constant };
        [(exact, (self.constant - left_over) / by), (rest, left_over)]
            .map(|(digits, constant)| Self { digits, constant, dtype: self.dtype })
    }

    fn into_digit(mut self) -> Option<Digit> {
        match (self.digits.len(), self.constant) {
            (1, 0) => self.digits.pop(),
            _ => self.expr().map(Digit::whole),
        }
    }

    /// `by` is positive.
    pub fn floor_div(self, by: i128) -> Option<Self> {
        let [quotient, mut rest] = self.parted(by);
        if rest.digits.is_empty() {
            rest.constant = rest.constant.div_euclid(by);
            return quotient.plus(rest);
        }
        if Interval::of(&rest.expr()?).is_below(by) {
            return Some(quotient);
        }
        let digit = rest.into_digit()?;
        // `x % (a * b) // a` is `x // a % b`, which is simpler if part of `x` is a multiple of `a`.
        if let Digit { modulus: Some(modulus), divisor: 1, scale: 1, base } = &digit
            && modulus % by == 0
            && let base = sum_of(base)?
            && base.clone().parted(by)[0].as_constant() != Some(0)
        {
            return quotient.plus(base.floor_div(by)?.floor_mod(modulus / by)?);
        }
        quotient.plus(digit.floor_div(by)?)
    }

    /// `by` is positive.
    pub fn floor_mod(self, by: i128) -> Option<Self> {
        let [_, mut rest] = self.parted(by);
        if Interval::of(&rest.expr()?).is_below(by) {
            return Some(rest);
        }
        rest.constant = rest.constant.rem_euclid(by);
        if rest.digits.is_empty() { Some(rest) } else { rest.into_digit()?.floor_mod(by) }
    }

    /// What is added, largest scale first, and then what is subtracted.
    pub fn expr(&self) -> Option<Expr> {
        let mut digits = self.digits.clone();
        while let Some((upper, lower)) = (0..digits.len()).find_map(|upper| {
            let continued =
                |&lower: &usize| lower != upper && digits[upper].continues(&digits[lower]);
            Some((upper, (0..digits.len()).find(continued)?))
        }) {
            digits[lower].modulus = digits[upper].modulus;
            digits.remove(upper);
        }
        digits.sort_by_key(|digit| {
            Reverse((digit.scale, digit.divisor, digit.modulus.unwrap_or(i128::MAX)))
        });
        let constant = Expr::int(self.constant.checked_abs()?, self.dtype).ok()?;
        let mut total = Expr::int(0, self.dtype).ok()?;
        for (op, sign) in [(Op::Add, 1), (Op::Sub, -1)] {
            for digit in digits.iter().filter(|digit| digit.scale.signum() == sign) {
                total = Expr::binary(op, total, digit.expr(digit.scale.checked_abs()?)?).ok()?;
            }
            if self.constant.signum() == sign {
                total = Expr::binary(op, total, constant.clone()).ok()?;
            }
        }
        Some(total)
    }
}
