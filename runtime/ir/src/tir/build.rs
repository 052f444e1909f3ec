//! Making expressions, with TVM's promotion of types and folding of constants.

use super::{Buffer, Expr, ExprKind, Intrinsic, Op, Stmt};
use meshell_api::{DType, Error, Result, text};

const UNARY: &[&str] = &[
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "bitwise_not",
    "ceil",
    "cos",
    "cosh",
    "erf",
    "exp",
    "exp10",
    "exp2",
    "fabs",
    "floor",
    "isnan",
    "log",
    "log10",
    "log1p",
    "log2",
    "nearbyint",
    "popcount",
    "round",
    "rsqrt",
    "sigmoid",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
];
const BINARY: &[&str] = &[
    "atan2",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "copysign",
    "fmod",
    "hypot",
    "pow",
    "shift_left",
    "shift_right",
];

impl Intrinsic {
    /// Every one of them.
    pub fn all() -> impl Iterator<Item = Self> {
        UNARY.iter().chain(BINARY).map(|name| Self(name))
    }

    /// The one called `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|intrinsic| intrinsic.0 == name)
    }

    fn is_bitwise(self) -> bool {
        self.0.starts_with("bitwise_") || self.0.starts_with("shift_") || self.0 == "popcount"
    }
}

impl Op {
    /// Whether it compares its operands.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    fn compare<T: PartialOrd>(self, left: T, right: T) -> Option<bool> {
        Some(match self {
            Self::Eq => left == right,
            Self::Ne => left != right,
            Self::Lt => left < right,
            Self::Le => left <= right,
            Self::Gt => left > right,
            Self::Ge => left >= right,
            _ => return None,
        })
    }

    /// The operands fit in 64 bits, and a divisor is not zero.
    fn on_ints(self, left: i128, right: i128) -> Option<i128> {
        let floor_div =
            || left / right - i128::from(left % right != 0 && (left < 0) != (right < 0));
        Some(match self {
            Self::Add => left + right,
            Self::Sub => left - right,
            Self::Mul => left.wrapping_mul(right),
            Self::Div => left / right,
            Self::Mod => left % right,
            Self::FloorDiv => floor_div(),
            Self::FloorMod => left - floor_div() * right,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            _ => return None,
        })
    }

    fn on_floats(self, left: f64, right: f64, dtype: DType) -> Option<f64> {
        let round =
            |value: f64| if dtype == DType::Float32 { f64::from(value as f32) } else { value };
        Some(match self {
            Self::Min | Self::Max if left.is_nan() || right.is_nan() => f64::NAN,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            _ if dtype.size() < 4 => return None,
            Self::Add => round(round(left) + round(right)),
            Self::Sub => round(round(left) - round(right)),
            Self::Mul => round(round(left) * round(right)),
            Self::Div => round(round(left) / round(right)),
            _ => return None,
        })
    }
}

/// The least and the greatest value of an integer type, or of bool.
fn int_limits(dtype: DType) -> (i128, i128) {
    let count = if dtype == DType::Bool { 2 } else { 1 << (8 * dtype.size()) };
    if dtype.is_signed_int() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

/// The type in which TVM combines values of two types.
pub(super) fn promoted(left: DType, right: DType) -> DType {
    let rank = |dtype: DType| {
        (dtype.is_float(), dtype != DType::Bool, dtype.size(), dtype.is_unsigned_int())
    };
    if rank(left) < rank(right) { right } else { left }
}

fn matched(left: Expr, right: Expr) -> Result<[Expr; 2]> {
    let dtype = promoted(left.dtype(), right.dtype());
    Ok([left.cast(dtype)?, right.cast(dtype)?])
}

impl Expr {
    /// A constant, which `dtype` must be able to hold.
    pub fn int(value: i128, dtype: DType) -> Result<Self> {
        if dtype.is_float() {
            return Self::float(value as f64, dtype);
        }
        let (least, greatest) = int_limits(dtype);
        if !(least..=greatest).contains(&value) {
            return Err(Error::value(format!("{value} does not fit in {dtype}")));
        }
        Ok(Self::leaf(dtype, ExprKind::Int(value)))
    }

    /// A constant. An integer type drops the fraction.
    pub fn float(value: f64, dtype: DType) -> Result<Self> {
        match dtype {
            _ if dtype.is_float() => Ok(Self::leaf(dtype, ExprKind::Float(value))),
            DType::Bool => Ok(Self::bool(value != 0.0)),
            _ if value.is_finite() => Self::int(value as i128, dtype),
            _ => Err(Error::value(format!("{value} does not fit in {dtype}"))),
        }
    }

    /// `True` or `False`.
    pub fn bool(value: bool) -> Self {
        Self::leaf(DType::Bool, ExprKind::Int(value.into()))
    }

    /// An integer that was written without a type: `int32` if it fits.
    pub fn literal(value: i128) -> Result<Self> {
        Self::int(value, DType::Int32).or_else(|_| Self::int(value, DType::Int64))
    }

    /// The least and the greatest finite value of `dtype`.
    pub fn limits(dtype: DType) -> [Self; 2] {
        let greatest = match dtype {
            DType::Float64 => f64::MAX,
            DType::Float32 | DType::BFloat16 => f32::MAX.into(),
            DType::Float16 => 65504.0,
            DType::Float8E5M2 => 57344.0,
            DType::Float8E4M3Fn => 448.0,
            _ => {
                return <[i128; 2]>::from(int_limits(dtype))
                    .map(|limit| Self::leaf(dtype, ExprKind::Int(limit)));
            }
        };
        [-greatest, greatest].map(|limit| Self::leaf(dtype, ExprKind::Float(limit)))
    }

    /// Converts to `dtype`; a constant stays a constant.
    pub fn cast(self, dtype: DType) -> Result<Self> {
        let folded = match *self.kind() {
            _ if self.dtype() == dtype => return Ok(self),
            ExprKind::Int(value) => Self::int(value, dtype).ok(),
            ExprKind::Float(value) => Self::float(value, dtype).ok(),
            _ => None,
        };
        folded.map_or_else(|| self.cast_node(dtype), Ok)
    }

    /// `T.Cast`, which is kept even where it does nothing.
    pub fn cast_node(self, dtype: DType) -> Result<Self> {
        Self::node(dtype, ExprKind::Cast(self))
    }

    /// Itself, if it is an integer. `role` begins the error's sentence.
    pub fn integer(self, role: &str) -> Result<Self> {
        match self.dtype() {
            dtype if dtype.is_signed_int() || dtype.is_unsigned_int() => Ok(self),
            dtype => {
                Err(Error::wrong_type(format!("{role} must be an integer, but {self} is {dtype}")))
            }
        }
    }

    /// Itself, if it is a bool.
    pub fn condition(self) -> Result<Self> {
        match self.dtype() {
            DType::Bool => Ok(self),
            dtype => {
                Err(Error::wrong_type(format!("a condition must be bool, but {self} is {dtype}")))
            }
        }
    }

    fn is(&self, number: i8) -> bool {
        *self.kind() == ExprKind::Int(number.into())
            || *self.kind() == ExprKind::Float(number.into())
    }

    /// `left op right`.
    pub fn binary(op: Op, left: Self, right: Self) -> Result<Self> {
        use Op::{Add, And, Div, FloorDiv, FloorMod, Max, Min, Mod, Mul, Or, Sub};
        let [left, right] = match op {
            And | Or => [left.condition()?, right.condition()?],
            _ => matched(left, right)?,
        };
        let dtype = left.dtype();
        if matches!(op, Div | Mod | FloorDiv | FloorMod) && right.is(0) {
            return Err(Error::value(format!("{left} is divided by zero")));
        }
        let constant = match (left.kind(), right.kind()) {
            (&ExprKind::Int(a), &ExprKind::Int(b)) => {
                op.compare(a, b).map(Self::bool).or_else(|| {
                    let (least, greatest) = int_limits(dtype);
                    let wrapped =
                        op.on_ints(a, b)?.wrapping_sub(least).rem_euclid(greatest - least + 1);
                    Some(Self::leaf(dtype, ExprKind::Int(least + wrapped)))
                })
            }
            (&ExprKind::Float(a), &ExprKind::Float(b)) => (op.compare(a, b).map(Self::bool))
                .or_else(|| Some(Self::leaf(dtype, ExprKind::Float(op.on_floats(a, b, dtype)?)))),
            _ => None,
        };
        if let Some(constant) = constant {
            return Ok(constant);
        }
        let whole = !dtype.is_float();
        Ok(match op {
            Add | Sub | Or if right.is(0) => left,
            Mul | Div | And if right.is(1) => left,
            Add | Or if left.is(0) => right,
            Mul | And if left.is(1) => right,
            Mul | Div | And if left.is(0) => left,
            Mul | And if right.is(0) => right,
            Or if left.is(1) => left,
            Or if right.is(1) => right,
            FloorDiv | FloorMod | Mod if whole && left.is(0) => left,
            FloorDiv if whole && right.is(1) => left,
            FloorMod | Mod if whole && right.is(1) => Self::int(0, dtype)?,
            Min | Max if left.as_var().is_some() && left == right => left,
            _ => {
                let dtype = if op.is_comparison() { DType::Bool } else { dtype };
                Self::node(dtype, ExprKind::Binary(op, [left, right]))?
            }
        })
    }

    /// `self op number`, in the type of `self` if that can hold the number.
    pub fn with(self, op: Op, number: i128) -> Result<Self> {
        let number = Self::int(number, self.dtype()).or_else(|_| Self::literal(number))?;
        Self::binary(op, self, number)
    }

    /// `not self`.
    pub fn negation(self) -> Result<Self> {
        let condition = self.condition()?;
        match condition.as_int() {
            Some(value) => Ok(Self::bool(value == 0)),
            None => Self::node(DType::Bool, ExprKind::Not(condition)),
        }
    }

    /// `T.Select`.
    pub fn select(condition: Self, then: Self, otherwise: Self) -> Result<Self> {
        let [then, otherwise] = matched(then, otherwise)?;
        Self::node(then.dtype(), ExprKind::Select([condition.condition()?, then, otherwise]))
    }

    /// `T.if_then_else`.
    pub fn if_then_else(condition: Self, then: Self, otherwise: Self) -> Result<Self> {
        let (condition, [then, otherwise]) = (condition.condition()?, matched(then, otherwise)?);
        match condition.as_int() {
            Some(value) => Ok(if value == 0 { otherwise } else { then }),
            None => Self::node(then.dtype(), ExprKind::IfThenElse([condition, then, otherwise])),
        }
    }

    /// The absolute value.
    pub fn abs(self) -> Result<Self> {
        let dtype = self.dtype();
        match *self.kind() {
            ExprKind::Int(value) => Self::int(value.abs(), dtype),
            ExprKind::Float(value) => Self::float(value.abs(), dtype),
            _ if dtype.is_float() => Self::call(Intrinsic("fabs"), vec![self]),
            _ if !dtype.is_signed_int() => Ok(self),
            _ => {
                let negated = Self::binary(Op::Sub, Self::int(0, dtype)?, self.clone())?;
                Self::select(self.clone().with(Op::Ge, 0)?, self, negated)
            }
        }
    }

    /// `function(*args)`.
    pub fn call(function: Intrinsic, args: Vec<Self>) -> Result<Self> {
        let (name, arity) = (function.0, if UNARY.contains(&function.0) { 1 } else { 2 });
        if args.len() != arity {
            let (wanted, given) = (text::count(arity, "argument"), args.len());
            return Err(Error::wrong_type(format!("T.{name} takes {wanted}, not {given}")));
        }
        let dtype = promoted(args[0].dtype(), args[arity - 1].dtype());
        if function.is_bitwise() && dtype.is_float() {
            return Err(Error::wrong_type(format!("T.{name} takes integers, not {dtype}")));
        }
        let args: Vec<Self> = args.into_iter().map(|arg| arg.cast(dtype)).collect::<Result<_>>()?;
        let rounding: Option<fn(f64) -> f64> = match name {
            "floor" => Some(f64::floor),
            "ceil" => Some(f64::ceil),
            "trunc" => Some(f64::trunc),
            "round" | "nearbyint" => Some(f64::round_ties_even),
            _ => None,
        };
        match (rounding, args[0].kind()) {
            (Some(round), &ExprKind::Float(value)) => Self::float(round(value), dtype),
            (Some(_), _) if !dtype.is_float() => Ok(args[0].clone()),
            _ if name == "isnan" => Self::node(DType::Bool, ExprKind::Call(function, args)),
            _ => Self::node(dtype, ExprKind::Call(function, args)),
        }
    }

    /// `buffer[indices]`.
    pub fn load(buffer: &Buffer, indices: Vec<Self>) -> Result<Self> {
        Self::node(buffer.dtype(), ExprKind::Load(buffer.clone(), buffer.element(indices)?))
    }

    /// This expression with other expressions in place of those for which `replace` gives one.
    pub fn rewrite(&self, replace: &mut dyn FnMut(&Self) -> Option<Self>) -> Result<Self> {
        if let Some(replacement) = replace(self) {
            return Ok(replacement);
        }
        let operands = self.kind().operands().iter().map(|operand| operand.rewrite(replace));
        let new: Vec<Self> = operands.collect::<Result<_>>()?;
        let at = |index: usize| new[index].clone();
        match self.kind() {
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Var(_) => Ok(self.clone()),
            ExprKind::Load(buffer, _) => Self::load(buffer, new),
            ExprKind::Cast(_) => at(0).cast(self.dtype()),
            ExprKind::Binary(op, _) => Self::binary(*op, at(0), at(1)),
            ExprKind::Not(_) => at(0).negation(),
            ExprKind::Select(_) => Self::select(at(0), at(1), at(2)),
            ExprKind::IfThenElse(_) => Self::if_then_else(at(0), at(1), at(2)),
            ExprKind::Call(function, _) => Self::call(*function, new),
        }
    }
}

impl Buffer {
    /// Checks that `count` indices are one for each axis.
    pub fn check_rank(&self, count: usize) -> Result<()> {
        match self.shape().len() {
            rank if rank == count => Ok(()),
            rank => Err(Error::value(format!(
                "{} has {}, but is indexed with {count}",
                self.name(),
                text::count(rank, "dimension")
            ))),
        }
    }

    fn element(&self, indices: Vec<Expr>) -> Result<Vec<Expr>> {
        self.check_rank(indices.len())?;
        indices.into_iter().map(|index| index.integer("an index")).collect()
    }
}

impl Stmt {
    /// `buffer[indices] = value`, converting the value.
    pub fn store(buffer: &Buffer, indices: Vec<Expr>, value: Expr) -> Result<Self> {
        Ok(Self::Store(buffer.clone(), buffer.element(indices)?, value.cast(buffer.dtype())?))
    }
}
