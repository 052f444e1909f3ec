//! Expressions, as one C definition for each operation.

use super::types::{self, computed, rounded, wrapping};
use super::{Check, Dialect, Writer, undefined};
use meshell_api::{DType, Error, Result};
use meshell_ir::tir::{Buffer, Expr, ExprKind, Op};

impl<D: Dialect> Writer<D> {
    /// Writes what computes `expr`, and returns a name or a constant.
    pub(super) fn value(&mut self, expr: &Expr) -> Result<String> {
        let dtype = expr.dtype();
        let mut ty = computed(dtype);
        let value = match expr.kind() {
            ExprKind::Int(value) => return Ok(types::int(dtype, *value)),
            ExprKind::Float(value) => types::cast(DType::Float64, dtype, &types::float(*value)),
            ExprKind::Var(var) => {
                return self.vars.get(var).cloned().ok_or_else(|| undefined(var.name()));
            }
            ExprKind::Load(buffer, indices) => {
                types::unpack(dtype, &self.element(buffer, indices)?)
            }
            ExprKind::Cast(operand) => types::cast(operand.dtype(), dtype, &self.value(operand)?),
            ExprKind::Not(operand) => format!("!{}", self.value(operand)?),
            ExprKind::Binary(Op::And, [left, right]) => {
                return self.choice(left, [right, &Expr::bool(false)]);
            }
            ExprKind::Binary(Op::Or, [left, right]) => {
                return self.choice(left, [&Expr::bool(true), right]);
            }
            ExprKind::Select([condition, then, otherwise])
            | ExprKind::IfThenElse([condition, then, otherwise]) => {
                return self.choice(condition, [then, otherwise]);
            }
            ExprKind::Binary(op, operands) => {
                let (a, b) = (self.value(&operands[0])?, self.value(&operands[1])?);
                // Indices stay as wide as pointers, or compilers lose track of their strides.
                if dtype == DType::Int32 && self.bounds.unwrapped(expr).fits(dtype) {
                    ty = "idx";
                }
                self.binary(expr, *op, [&a, &b])
            }
            ExprKind::Call(function, args) => {
                let values: Vec<_> =
                    args.iter().map(|arg| self.value(arg)).collect::<Result<_>>()?;
                self.call(expr, function.name(), &values)?
            }
        };
        Ok(self.define(ty, &value))
    }

    /// Checks `indices`, and returns the element as something to read or assign.
    pub(super) fn element(&mut self, buffer: &Buffer, indices: &[Expr]) -> Result<String> {
        let array = self.buffers.get(buffer).cloned().ok_or_else(|| undefined(buffer.name()))?;
        if let Some(held) = array.held {
            return Ok(held);
        }
        let (mut offset, ty) = (String::from("0"), self.dialect.offset_type());
        for (axis, (index, (extent, least))) in indices.iter().zip(&array.shape).enumerate() {
            let value = self.value(index)?;
            if !self.bounds.of(index).is_within(0, least - 1) {
                let outside = format!("(u64){value} >= (u64){extent}");
                self.fail_if(&outside, Check::Index(buffer.clone(), axis), &value, extent);
            }
            offset = match array.window.as_ref().map(|window| window[axis]) {
                Some(kept) => format!("({offset}) * {kept} + (u32){value} % {kept}"),
                None => format!("({offset}) * ({ty}){extent} + ({ty}){value}"),
            };
        }
        Ok(format!("{}[{offset}]", array.name))
    }

    /// Computes only the value that `condition` picks.
    fn choice(&mut self, condition: &Expr, values: [&Expr; 2]) -> Result<String> {
        let result = self.name();
        self.line(format!("{} {result};", computed(values[0].dtype())));
        self.branch(condition, &mut |writer, holds| {
            let value = writer.value(values[usize::from(!holds)])?;
            writer.line(format!("{result} = {value};"));
            Ok(())
        })?;
        Ok(result)
    }

    fn binary(&mut self, expr: &Expr, op: Op, [a, b]: [&str; 2]) -> String {
        let dtype = expr.kind().operands()[0].dtype();
        self.source.calls_math |=
            dtype.is_float() && matches!(op, Op::Mod | Op::FloorDiv | Op::FloorMod);
        let infix = |sign: &str| format!("{a} {sign} {b}");
        let sign = match op {
            Op::Eq => return infix("=="),
            Op::Ne => return infix("!="),
            Op::Lt => return infix("<"),
            Op::Le => return infix("<="),
            Op::Gt => return infix(">"),
            Op::Ge => return infix(">="),
            Op::And => return infix("&"),
            Op::Or => return infix("|"),
            // Against a number, as in a ReLU, one comparison also passes a NaN on.
            Op::Min | Op::Max if is_real_constant(&expr.kind().operands()[1]) => {
                let sign = if op == Op::Min { ">=" } else { "<=" };
                return format!("{a} {sign} {b} ? {b} : {a}");
            }
            Op::Min | Op::Max => {
                let sign = if op == Op::Min { "<" } else { ">" };
                let nan = if dtype.is_float() { format!(" || {a} != {a}") } else { String::new() };
                return format!("{a} {sign} {b}{nan} ? {a} : {b}");
            }
            Op::Add => "+",
            Op::Sub => "-",
            Op::Mul if dtype.is_float() => return rounded(dtype, &self.dialect.product(a, b)),
            Op::Mul => "*",
            Op::Div if dtype.is_float() => "/",
            Op::Mod if dtype.is_float() => return math("fmod", dtype, &format!("{a}, {b}")),
            Op::FloorDiv | Op::FloorMod if dtype.is_float() => {
                let function = if op == Op::FloorDiv { "floor_div" } else { "floor_mod" };
                let result = format!("{function}({a}, {b})");
                return types::cast(DType::Float64, dtype, &result);
            }
            Op::Div | Op::Mod | Op::FloorDiv | Op::FloorMod => {
                return rounded(dtype, &self.division(expr, op, [a, b]));
            }
        };
        if dtype.is_float() || (dtype.is_signed_int() && self.bounds.unwrapped(expr).fits(dtype)) {
            rounded(dtype, &infix(sign))
        } else {
            rounded(dtype, &format!("({0}){a} {sign} ({0}){b}", wrapping(dtype)))
        }
    }

    /// An integer quotient or remainder.
    fn division(&mut self, expr: &Expr, op: Op, [a, b]: [&str; 2]) -> String {
        let dtype = expr.dtype();
        let [left, right] = [0, 1].map(|side| self.bounds.of(&expr.kind().operands()[side]));
        if right.contains(0) {
            self.fail_if(&format!("{b} == 0"), Check::Division(expr.clone()), "0", "0");
        }
        let is_quotient = matches!(op, Op::Div | Op::FloorDiv);
        let sign = if is_quotient { "/" } else { "%" };
        if left.is_within(0, i128::MAX) && right.is_within(0, i128::MAX) {
            let is_narrow = self.dialect.offset_type() == "u32"
                && [left, right].iter().all(|side| side.fits(DType::UInt32));
            let ty = if is_narrow { "u32" } else { wrapping(dtype) };
            return format!("({ty}){a} {sign} ({ty}){b}");
        }
        // The least integer divided by -1 traps.
        let by_minus_one = if is_quotient { format!("(i64)(0 - (u64){a})") } else { "0".into() };
        let rounds_up = format!("({a} % {b} != 0 && ({a} < 0) != ({b} < 0))");
        let correction = match op {
            Op::FloorDiv => format!(" - {rounds_up}"),
            Op::FloorMod => format!(" + ({rounds_up} ? {b} : 0)"),
            _ => String::new(),
        };
        format!("{b} == -1 ? {by_minus_one} : {a} {sign} {b}{correction}")
    }

    fn call(&mut self, expr: &Expr, name: &str, args: &[String]) -> Result<String> {
        let dtype = expr.kind().operands()[0].dtype();
        let (a, b) = (&args[0], &args[args.len() - 1]);
        let (bits, unsigned) = (8 * dtype.size(), wrapping(dtype));
        self.source.calls_math = true;
        let result = match name {
            "isnan" => return Ok(format!("{a} != {a}")),
            "bitwise_not" if dtype == DType::Bool => format!("!{a}"),
            "bitwise_not" => format!("~{a}"),
            "bitwise_and" => format!("{a} & {b}"),
            "bitwise_or" => format!("{a} | {b}"),
            "bitwise_xor" => format!("{a} ^ {b}"),
            "shift_left" => format!("(u64){b} < {bits} ? ({unsigned}){a} << {b} : 0"),
            "shift_right" => format!("(u64){b} < {bits} ? {a} >> {b} : {a} >> {} >> 1", bits - 1),
            "popcount" => format!("count_ones((u{bits}){a})"),
            _ if dtype.is_float() => math(name, dtype, &args.join(", ")),
            "fmod" => self.division(expr, Op::Mod, [a, b]),
            "fabs" => format!("{a} < 0 ? 0 - ({unsigned}){a} : ({unsigned}){a}"),
            "pow" => {
                let exponent = &expr.kind().operands()[1];
                if !self.bounds.of(exponent).is_within(0, i128::MAX) {
                    self.fail_if(&format!("{b} < 0"), Check::Exponent(expr.clone()), b, "0");
                }
                format!("power({a}, {b})")
            }
            _ if dtype == DType::Bool => {
                return Err(Error::wrong_type(format!("T.{name} takes numbers, not bool")));
            }
            _ => {
                let args: Vec<String> = args.iter().map(|arg| format!("(f64){arg}")).collect();
                let result = self.define("f64", &math(name, DType::Float64, &args.join(", ")));
                types::cast(DType::Float64, dtype, &result)
            }
        };
        Ok(rounded(dtype, &result))
    }
}

fn is_real_constant(expr: &Expr) -> bool {
    matches!(expr.kind(), ExprKind::Float(value) if !value.is_nan())
}

/// A call of the math library.
fn math(name: &str, dtype: DType, args: &str) -> String {
    let suffix = if dtype == DType::Float64 { "" } else { "f" };
    match name {
        "sigmoid" => format!("1 / (1 + {})", math("exp", dtype, &format!("-{args}"))),
        "rsqrt" => format!("1 / {}", math("sqrt", dtype, args)),
        "exp10" => math("pow", dtype, &format!("10.0, {args}")),
        "round" | "nearbyint" => math("rint", dtype, args),
        _ => format!("MATH({name}{suffix})({args})"),
    }
}
