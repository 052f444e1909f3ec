//! TIR expressions, and the names of the variables and buffers in them.

use super::literal::{float, string};
use super::tir::is_zero;
use crate::tir::{Attr, Attrs, Buffer, Expr, ExprKind, Op, Range, Region, Var};
use meshell_api::DType;
use std::collections::{HashMap, HashSet};
use std::fmt;

/// Gives everything that is in scope at once a name of its own.
#[derive(Default)]
pub(super) struct Names {
    vars: HashMap<Var, String>,
    buffers: HashMap<Buffer, String>,
    taken: HashSet<String>,
    in_order: Vec<String>,
    numbered: bool,
}

impl Names {
    /// Names that depend only on the order of definition.
    pub fn numbered() -> Self {
        Self { numbered: true, ..Self::default() }
    }

    pub fn is_numbered(&self) -> bool {
        self.numbered
    }

    fn define(&mut self, hint: &str) -> String {
        let mut name = if self.numbered { format!("v{}", self.mark()) } else { hint.to_owned() };
        let mut suffix = 0;
        while name == "T" || name == "range" || !self.taken.insert(name.clone()) {
            suffix += 1;
            name = format!("{hint}_{suffix}");
        }
        self.in_order.push(name.clone());
        name
    }

    pub fn define_var(&mut self, var: &Var) -> String {
        let name = self.define(var.name());
        self.vars.insert(var.clone(), name.clone());
        name
    }

    pub fn define_buffer(&mut self, buffer: &Buffer) -> String {
        let name = self.define(buffer.name());
        self.buffers.insert(buffer.clone(), name.clone());
        name
    }

    /// The present moment, for [`Names::release`].
    pub fn mark(&self) -> usize {
        self.in_order.len()
    }

    /// Frees the names that were defined since `mark`.
    pub fn release(&mut self, mark: usize) {
        for name in self.in_order.drain(mark..) {
            self.taken.remove(&name);
        }
    }

    pub fn knows(&self, var: &Var) -> bool {
        self.vars.contains_key(var)
    }

    pub fn var<'a>(&'a self, var: &'a Var) -> &'a str {
        self.vars.get(var).map_or(var.name(), String::as_str)
    }

    pub fn list<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> String {
        exprs.into_iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(", ")
    }

    pub fn buffer<'a>(&'a self, buffer: &'a Buffer) -> &'a str {
        self.buffers.get(buffer).map_or(buffer.name(), String::as_str)
    }

    fn subscript(&self, buffer: &Buffer, indices: &str) -> String {
        format!("{}[{}]", self.buffer(buffer), if indices.is_empty() { "()" } else { indices })
    }

    pub fn element(&self, buffer: &Buffer, indices: &[Expr]) -> String {
        self.subscript(buffer, &self.list(indices))
    }

    fn stop(&self, range: &Range) -> String {
        let too_deep = |_| format!("{} + ({})", self.expr(&range.min), self.expr(&range.extent));
        range.stop().map_or_else(too_deep, |stop| self.expr(&stop))
    }

    /// The arguments of `range`.
    pub fn bounds(&self, range: &Range) -> String {
        match is_zero(&range.min) {
            true => self.expr(&range.extent),
            false => format!("{}, {}", self.expr(&range.min), self.stop(range)),
        }
    }

    pub fn region(&self, region: &Region) -> String {
        let slices = region.ranges.iter().map(|range| match range.extent.as_int() {
            Some(1) => self.expr(&range.min),
            _ => format!("{}:{}", self.expr(&range.min), self.stop(range)),
        });
        self.subscript(&region.buffer, &slices.collect::<Vec<_>>().join(", "))
    }

    pub fn attrs(&self, attrs: &Attrs) -> String {
        let entries =
            attrs.iter().map(|(key, value)| format!("{}: {}", string(key), self.attr(value)));
        format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
    }

    fn attr(&self, attr: &Attr) -> String {
        match attr {
            Attr::Plain(target) if target.to_json().is_object() => format!("T.target({target})"),
            Attr::Plain(value) => value.to_string(),
            Attr::Float(value) => float(*value),
            // Older versions of TVM wrote `True` as `T.bool(True)`.
            Attr::Expr(expr)
                if self.is_numbered()
                    && expr.dtype() == DType::Bool
                    && let ExprKind::Int(value) = expr.kind() =>
            {
                crate::Attr::Bool(*value != 0).to_string()
            }
            Attr::Expr(expr) => self.expr(expr),
            Attr::List(items) => {
                format!(
                    "[{}]",
                    items.iter().map(|item| self.attr(item)).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }

    pub fn expr(&self, expr: &Expr) -> String {
        let dtype = expr.dtype();
        let call = |name: &str| format!("T.{name}({})", self.list(expr.kind().operands()));
        let operand = |operand: &Expr, least: u8| match self.expr(operand) {
            text if precedence(operand) < least => format!("({text})"),
            text => text,
        };
        match expr.kind() {
            ExprKind::Int(value) if dtype == DType::Int32 => value.to_string(),
            ExprKind::Int(0) if dtype == DType::Bool => "T.bool(False)".to_owned(),
            ExprKind::Int(_) if dtype == DType::Bool => "T.bool(True)".to_owned(),
            ExprKind::Int(value) => format!("T.{dtype}({value})"),
            ExprKind::Float(value) => format!("T.{dtype}({})", float(*value)),
            ExprKind::Var(var) => self.var(var).to_owned(),
            ExprKind::Load(buffer, indices) => self.element(buffer, indices),
            ExprKind::Cast(value) => format!("T.Cast(\"{dtype}\", {})", self.expr(value)),
            ExprKind::Not(value) => format!("not {}", operand(value, NOT)),
            ExprKind::Select(_) => call("Select"),
            ExprKind::IfThenElse(_) => call("if_then_else"),
            ExprKind::Call(function, _) => call(function.name()),
            ExprKind::Binary(op, [left, right]) => match spelling(*op, dtype) {
                (name, ATOM) => call(name),
                (symbol, level) => {
                    // Python would chain a comparison with one on its left.
                    let left = operand(left, level + u8::from(op.is_comparison()));
                    format!("{left} {symbol} {}", operand(right, level + 1))
                }
            },
        }
    }
}

const NOT: u8 = 2;
const ATOM: u8 = 6;

/// An operator and its precedence, or the name of a function and [`ATOM`].
fn spelling(op: Op, dtype: DType) -> (&'static str, u8) {
    match op {
        Op::Or => ("or", 0),
        Op::And => ("and", 1),
        Op::Eq => ("==", 3),
        Op::Ne => ("!=", 3),
        Op::Lt => ("<", 3),
        Op::Le => ("<=", 3),
        Op::Gt => (">", 3),
        Op::Ge => (">=", 3),
        Op::Add => ("+", 4),
        Op::Sub => ("-", 4),
        Op::Mul => ("*", 5),
        Op::Div if dtype.is_float() => ("/", 5),
        Op::FloorDiv => ("//", 5),
        Op::FloorMod => ("%", 5),
        Op::Div => ("Div", ATOM),
        Op::Mod => ("truncmod", ATOM),
        Op::Min => ("min", ATOM),
        Op::Max => ("max", ATOM),
    }
}

fn precedence(expr: &Expr) -> u8 {
    match expr.kind() {
        ExprKind::Binary(op, _) => spelling(*op, expr.dtype()).1,
        ExprKind::Not(_) => NOT,
        _ => ATOM,
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Names::default().expr(self))
    }
}
