//! Encodes a Relax function. A variable is its number, in the order of definition.

use super::arguments::write_call;
use super::constants::{write_array, write_scalar};
use super::item::{Item, form};
use super::types::{Plain, write_map};
use crate::relax::{Binding, Body, Expr, ExprKind, Function, Var};
use meshell_api::{Error, Result};
use std::collections::HashMap;

pub fn function(function: &Function) -> Result<Item<'_>> {
    let mut writer = Writer::default();
    let params: Vec<_> = function.params.iter().map(|param| writer.define(param)).collect();
    Ok(form!(
        "function",
        function.global_symbol.write(),
        function.pure,
        write_map(&function.attrs, Plain::write),
        params,
        writer.body(&function.body)?,
        function.ret_ty.write()
    ))
}

#[derive(Default)]
struct Writer<'a> {
    numbers: HashMap<&'a Var, usize>,
    defined: usize,
}

impl<'a> Writer<'a> {
    fn define(&mut self, var: &'a Var) -> Item<'a> {
        self.numbers.insert(var, self.defined);
        self.defined += 1;
        form!(var.name(), var.ty().write())
    }

    fn var(&self, var: &Var) -> Result<Item<'a>> {
        let number = self.numbers.get(var).map(|&number| number.into());
        number.ok_or_else(|| Error::value(format!("{} is never assigned", var.name())))
    }

    fn body(&mut self, body: &'a Body) -> Result<Item<'a>> {
        let mut blocks = vec![];
        for block in &body.blocks {
            let bindings = block.bindings.iter().map(|binding| self.binding(binding));
            let bindings = bindings.collect::<Result<Vec<_>>>()?;
            blocks.push(match &block.outputs {
                None => form!("block", bindings),
                Some(outputs) => {
                    let outputs = outputs.iter().map(|var| self.var(var));
                    form!("dataflow", bindings, outputs.collect::<Result<Vec<_>>>()?)
                }
            });
        }
        Ok(form!("body", self.expr(&body.result)?; blocks))
    }

    fn binding(&mut self, Binding { var, value }: &'a Binding) -> Result<Item<'a>> {
        if let ExprKind::If(condition, branches) = value.kind() {
            let (then, otherwise) = (self.body(&branches[0])?, self.body(&branches[1])?);
            return Ok(form!("if", self.define(var), self.expr(condition)?, then, otherwise));
        }
        let value = self.expr(value)?;
        Ok(form!("bind", self.define(var), value))
    }

    fn exprs(&self, exprs: &'a [Expr]) -> Result<Vec<Item<'a>>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr(&self, expr: &'a Expr) -> Result<Item<'a>> {
        match expr.kind() {
            ExprKind::Var(var) => self.var(var),
            ExprKind::Tuple(items) => Ok(form!("tuple"; self.exprs(items)?)),
            _ => self.operation(expr),
        }
    }

    fn operation(&self, expr: &'a Expr) -> Result<Item<'a>> {
        let ty = || expr.ty().write();
        Ok(match expr.kind() {
            ExprKind::Global(name) => form!("global", &**name, ty()),
            ExprKind::Constant(value) => write_scalar(*value, expr.ty()),
            ExprKind::Size(size) => form!("size", size.write()),
            ExprKind::Shape => form!("shape"; expr.ty().extents().into_iter().map(Plain::write)),
            ExprKind::Str(text) => form!("str", &**text),
            _ if let Some(elements) = expr.elements() => write_array(elements, expr.ty())?,
            _ if let Some(dtype) = expr.as_dtype() => form!("dtype", dtype),
            _ if expr.is_null() => form!("null"),
            ExprKind::TupleItem(tuple, index) => form!("item", self.expr(tuple)?, *index),
            ExprKind::Call(call) => write_call(call, &|operand| self.expr(operand))?,
            ExprKind::Apply(callee, arguments) => {
                form!("apply", self.expr(callee)?; self.exprs(arguments)?)
            }
            ExprKind::MatchCast(value) => form!("match_cast", self.expr(value)?, ty()),
            ExprKind::Var(_) | ExprKind::Tuple(_) | ExprKind::If(..) => {
                return Err(Error::value("an if is not assigned to a variable"));
            }
        })
    }
}
