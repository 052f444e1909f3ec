//! Numbers, strings and size expressions.

use super::script::{dict, list};
use crate::relax::Scalar;
use crate::{Attr, BinaryOp, PrimExpr, Spelling};
use serde_json::Value;
use std::fmt;

/// The alternate form, `{:#}`, writes numbers as `T.int64(2)`, as TVM does outside Relax.
impl fmt::Display for PrimExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (op, [left, right]) = match self {
            Self::Int(value) if f.alternate() => return write!(f, "T.int64({value})"),
            Self::Int(value) => return write!(f, "{value}"),
            Self::Var(name) => return f.write_str(name),
            Self::Binary(op, operands, _) => (op, &**operands),
        };
        let text = |operand: &Self| {
            if f.alternate() { format!("{operand:#}") } else { operand.to_string() }
        };
        let (left_text, right_text) = (text(left), text(right));
        let symbol = match op {
            _ if matches!(self, Self::Binary(.., Spelling::Div)) => {
                return write!(f, "T.Div({left_text}, {right_text})");
            }
            BinaryOp::Add => "+",
            BinaryOp::Sub => "-",
            BinaryOp::Mul => "*",
            BinaryOp::FloorDiv => "//",
            BinaryOp::FloorMod => "%",
            BinaryOp::Min => return write!(f, "T.min({left_text}, {right_text})"),
            BinaryOp::Max => return write!(f, "T.max({left_text}, {right_text})"),
        };
        let grouped = |text: String, needed: bool| if needed { format!("({text})") } else { text };
        let left = grouped(left_text, precedence(left) < precedence(self));
        let right = grouped(right_text, precedence(right) <= precedence(self));
        write!(f, "{left} {symbol} {right}")
    }
}

fn precedence(expr: &PrimExpr) -> u8 {
    match expr {
        PrimExpr::Binary(BinaryOp::Add | BinaryOp::Sub, ..) => 0,
        PrimExpr::Binary(
            BinaryOp::Mul | BinaryOp::FloorDiv | BinaryOp::FloorMod,
            _,
            Spelling::Plain,
        ) => 1,
        _ => 2,
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool(value) => f.write_str(boolean(value)),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => f.write_str(&float(value)),
        }
    }
}

impl fmt::Display for Attr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&json(&self.to_json()))
    }
}

/// As a Python literal.
pub(super) fn json(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(value) => boolean(*value).to_owned(),
        Value::Number(number) => match number.as_f64() {
            Some(value) if number.is_f64() => float(value),
            _ => number.to_string(),
        },
        Value::String(text) => string(text),
        Value::Array(items) => list(items.iter().map(json)),
        Value::Object(entries) => dict(entries.iter().map(|(key, item)| (&**key, json(item)))),
    }
}

fn boolean(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

/// Whole numbers in full, and others as C's `%.17g`.
pub(super) fn float(value: f64) -> String {
    if !value.is_finite() {
        return string(&value.to_string().to_lowercase());
    }
    if value.fract() == 0.0 {
        return format!("{value:.1}");
    }
    let scientific = format!("{value:.16e}");
    let (digits, exponent) = scientific.split_once('e').expect("`e` formatting has an exponent");
    let exponent: i32 = exponent.parse().expect("an exponent is a number");
    if exponent < -4 {
        format!("{}e-{:02}", digits.trim_end_matches('0').trim_end_matches('.'), -exponent)
    } else {
        format!("{value:.*}", (16 - exponent) as usize).trim_end_matches('0').to_owned()
    }
}

/// A Python string literal in double quotes.
pub(super) fn string(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if c.is_control() => format!("\\x{:02x}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected texts are TVM's.
    #[test]
    fn floats_have_seventeen_digits() {
        assert_eq!(float(0.1), "0.10000000000000001");
        assert_eq!(float(1e-4), "0.0001");
        assert_eq!(float(f64::from(1e-7f32)), "1.0000000116860974e-07");
        assert_eq!(float(123456.5), "123456.5");
        assert_eq!(float(1e20), "100000000000000000000.0");
        assert_eq!(float(-0.0), "-0.0");
        assert_eq!(float(f64::NEG_INFINITY), "\"-inf\"");
    }
}
