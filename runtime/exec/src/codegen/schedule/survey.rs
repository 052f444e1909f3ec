//! What one stage reads and writes, in terms of its loops.

use crate::codegen::bounds::{Bounds, Interval};
use meshell_api::Result;
use meshell_ir::tir::{Block, Buffer, Expr, ExprKind, Loop, Op, Stmt, Var};
use std::collections::HashMap;

/// One load or store.
pub struct Access<'a> {
    pub buffer: Buffer,
    /// With their values in place of the variables of blocks and bindings.
    pub indices: Vec<Expr>,
    pub is_write: bool,
    /// The loops around it, outermost first.
    pub loops: Vec<&'a Loop>,
}

#[derive(Default)]
pub struct Survey<'a> {
    pub accesses: Vec<Access<'a>>,
    /// Each with the loops around it.
    pub blocks: Vec<(&'a Block, Vec<&'a Loop>)>,
    pub loops: Vec<&'a Loop>,
    /// The call's values, and the range of each variable of the stage.
    pub bounds: Bounds,
    /// The call's values alone.
    pub known: Bounds,
    values: HashMap<Var, Expr>,
    open: Vec<&'a Loop>,
}

impl<'a> Survey<'a> {
    pub fn of(statements: &'a [Stmt], known: &Bounds) -> Result<Self> {
        let mut survey = Self { bounds: known.clone(), known: known.clone(), ..Self::default() };
        survey.statements(statements).map(|()| survey)
    }

    pub fn uses(&self, buffer: &Buffer) -> impl Iterator<Item = &Access<'a>> {
        self.accesses.iter().filter(move |access| access.buffer == *buffer)
    }

    pub fn writes(&self) -> impl Iterator<Item = &Access<'a>> {
        self.accesses.iter().filter(|access| access.is_write)
    }

    /// The value of `expr`, if it is the same throughout the call.
    pub fn fixed(&self, expr: &Expr) -> Option<i128> {
        self.known.of(expr).as_point()
    }

    /// The number of iterations of a loop whose range is the same throughout the call.
    pub fn count(&self, it: &Loop) -> Option<i128> {
        self.fixed(&it.range.min).and(self.fixed(&it.range.extent)).map(|count| count.max(0))
    }

    /// The most elements that `buffer` can have.
    pub fn capacity(&self, buffer: &Buffer) -> i128 {
        let extents = buffer.shape().iter().map(|extent| self.bounds.of(extent).high.max(0));
        extents.fold(1, i128::saturating_mul)
    }

    pub fn linear(&self, expr: &Expr) -> Linear {
        let mut sum = Linear::default();
        self.add(&mut sum, expr, 1);
        sum
    }

    fn add(&self, sum: &mut Linear, expr: &Expr, factor: i128) {
        let scaled = |by: i128| factor.saturating_mul(by);
        match expr.kind() {
            _ if let Some(value) = self.fixed(expr) => {
                sum.constant = sum.constant.saturating_add(scaled(value));
            }
            _ if !self.bounds.unwrapped(expr).fits(expr.dtype()) => sum.push(expr, factor),
            ExprKind::Cast(operand) if !operand.dtype().is_float() => {
                self.add(sum, operand, factor)
            }
            ExprKind::Binary(op @ (Op::Add | Op::Sub), [left, right]) => {
                self.add(sum, left, factor);
                self.add(sum, right, scaled(if *op == Op::Add { 1 } else { -1 }));
            }
            ExprKind::Binary(Op::Mul, [term, by]) if let Some(by) = self.fixed(by) => {
                self.add(sum, term, scaled(by));
            }
            ExprKind::Binary(Op::Mul, [by, term]) if let Some(by) = self.fixed(by) => {
                self.add(sum, term, scaled(by));
            }
            _ => sum.push(expr, factor),
        }
    }

    /// How far apart the values of `sums` can lie.
    pub fn spread(&self, sums: &[Linear]) -> i128 {
        let ranges = sums.iter().map(|sum| {
            sum.terms.iter().fold(Interval::point(sum.constant), |total, (term, factor)| {
                total.apply(Op::Add, self.bounds.of(term).apply(Op::Mul, Interval::point(*factor)))
            })
        });
        let all = ranges.fold(Interval::EMPTY, Interval::hull);
        all.high.saturating_sub(all.low).max(0)
    }

    fn statements(&mut self, statements: &'a [Stmt]) -> Result<()> {
        for statement in statements {
            match statement {
                Stmt::Store(buffer, indices, value) => {
                    indices.iter().chain([value]).for_each(|part| self.read(part));
                    self.access(buffer, indices, true);
                }
                Stmt::Bind(var, value) => self.bind(var, value)?,
                Stmt::Evaluate(value) => self.read(value),
                Stmt::If(condition, then, otherwise) => {
                    self.read(condition);
                    self.statements(then)?;
                    self.statements(otherwise)?;
                }
                Stmt::For(it) => {
                    self.read(&it.range.min);
                    self.read(&it.range.extent);
                    let values = self.bounds.of_range(&it.range, 0).wrapped(it.var.dtype());
                    self.bounds.vars.insert(it.var.clone(), values);
                    self.loops.push(it);
                    self.open.push(it);
                    self.statements(&it.body)?;
                    self.open.pop();
                }
                Stmt::Block(block) => {
                    self.blocks.push((block, self.open.clone()));
                    block.predicate.iter().for_each(|predicate| self.read(predicate));
                    block.axes.iter().try_for_each(|axis| self.bind(&axis.var, &axis.value))?;
                    self.statements(&block.init)?;
                    self.statements(&block.body)?;
                }
            }
        }
        Ok(())
    }

    fn bind(&mut self, var: &Var, value: &Expr) -> Result<()> {
        self.read(value);
        let value = value.clone().cast(var.dtype())?;
        self.bounds.vars.insert(var.clone(), self.bounds.of(&value));
        // A variable that is left in an index only makes the index harder to see through.
        if !var.dtype().is_float() {
            self.values.insert(var.clone(), self.resolved(&value));
        }
        Ok(())
    }

    /// `expr` in terms of loops.
    pub fn resolved(&self, expr: &Expr) -> Expr {
        let rewritten = expr.rewrite(&mut |part| self.values.get(part.as_var()?).cloned());
        rewritten.unwrap_or_else(|_| expr.clone())
    }

    fn read(&mut self, expr: &Expr) {
        if let ExprKind::Load(buffer, indices) = expr.kind() {
            self.access(buffer, indices, false);
        }
        expr.kind().operands().iter().for_each(|operand| self.read(operand));
    }

    fn access(&mut self, buffer: &Buffer, indices: &[Expr], is_write: bool) {
        let indices = indices.iter().map(|index| self.resolved(index)).collect();
        let (buffer, loops) = (buffer.clone(), self.open.clone());
        self.accesses.push(Access { buffer, indices, is_write, loops });
    }
}

/// `constant + term * factor + ...`, where the call's sizes count as numbers.
#[derive(Default)]
pub struct Linear {
    pub terms: Vec<(Expr, i128)>,
    constant: i128,
}

impl Linear {
    fn push(&mut self, expr: &Expr, factor: i128) {
        match self.terms.iter_mut().find(|(term, _)| term == expr) {
            Some((_, total)) => *total = total.saturating_add(factor),
            None => self.terms.push((expr.clone(), factor)),
        }
    }

    /// Removes a term from each of `sums`, if all have it with this factor.
    pub fn remove_common(sums: &mut [Self], common: &(Expr, i128)) -> bool {
        let is_common = sums.iter().all(|sum| sum.terms.contains(common));
        if is_common {
            sums.iter_mut().for_each(|sum| sum.terms.retain(|term| term != common));
        }
        is_common
    }
}

/// Whether any part of `expr` passes `test`.
pub fn contains(expr: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    test(expr) || expr.kind().operands().iter().any(|operand| contains(operand, test))
}

pub fn mentions(expr: &Expr, var: &Var) -> bool {
    contains(expr, &|part| part.as_var() == Some(var))
}

pub fn loads(expr: &Expr) -> bool {
    contains(expr, &|part| matches!(part.kind(), ExprKind::Load(..)))
}

/// Whether the variables of `loops` and the call's sizes decide the value of `expr`.
pub fn follows_from(expr: &Expr, loops: &[&Loop], survey: &Survey) -> bool {
    let is_other = |part: &Expr| {
        let is_counter = |var: &Var| loops.iter().any(|it| it.var == *var);
        part.as_var().is_some_and(|var| !is_counter(var) && survey.fixed(part).is_none())
    };
    !loads(expr) && !contains(expr, &is_other)
}
