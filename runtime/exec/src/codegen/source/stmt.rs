//! Statements and blocks.

use super::types::{self, computed};
use super::{Dialect, Writer};
use meshell_api::Result;
use meshell_ir::tir::{AxisKind, Block, Expr, Loop, Op, Stmt, Var};

impl<D: Dialect> Writer<D> {
    pub(super) fn statements(&mut self, statements: &[Stmt]) -> Result<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Stmt) -> Result<()> {
        match statement {
            Stmt::Store(buffer, indices, value) => {
                let value = types::pack(buffer.dtype(), &self.value(value)?);
                self.source.written.insert(buffer.clone());
                let element = self.element(buffer, indices)?;
                self.line(format!("{}{element} = {value};", self.dialect.store_guard(buffer)));
                Ok(())
            }
            Stmt::Bind(var, value) => self.assign(var, value),
            Stmt::If(condition, then, otherwise) => self.branch(condition, &mut |writer, holds| {
                writer.statements(if holds { then } else { otherwise })
            }),
            Stmt::For(it) => {
                let (min, extent) = (self.value(&it.range.min)?, self.value(&it.range.extent)?);
                let extent = self.define("i64", &extent);
                D::write_loop(self, it, &min, &extent)
            }
            Stmt::Block(block) if block.is_barrier() => {
                D::barrier(self);
                Ok(())
            }
            Stmt::Block(block) => {
                let always = Expr::bool(true);
                self.branch(block.predicate.as_ref().unwrap_or(&always), &mut |writer, holds| {
                    if holds { writer.block(block) } else { Ok(()) }
                })
            }
            Stmt::Evaluate(value) => self.value(value).map(drop),
        }
    }

    pub(super) fn assign(&mut self, var: &Var, value: &Expr) -> Result<()> {
        let value = value.clone().cast(var.dtype())?;
        let name = self.value(&value)?;
        self.bind(var, name, self.bounds.of(&value));
        Ok(())
    }

    /// Has `side` write what is done if `condition` holds, and then what is done if not.
    pub(super) fn branch(
        &mut self,
        condition: &Expr,
        side: &mut dyn FnMut(&mut Self, bool) -> Result<()>,
    ) -> Result<()> {
        let value = self.value(condition)?;
        for (holds, opening) in [(true, format!("if ({value}) {{")), (false, "} else {".into())] {
            self.line(opening);
            let outer_facts = self.bounds.facts.len();
            self.bounds.assume(condition, holds);
            side(self, holds)?;
            self.bounds.facts.truncate(outer_facts);
        }
        self.line("}");
        Ok(())
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        block.axes.iter().try_for_each(|axis| self.assign(&axis.var, &axis.value))?;
        for buffer in &block.allocations {
            let name = self.name();
            let shape = self.declare(buffer, &name)?;
            D::allocate(self, buffer, &name, &shape);
        }
        if !block.init.is_empty() {
            self.init(block)?;
        }
        self.statements(&block.body)
    }

    fn init(&mut self, block: &Block) -> Result<()> {
        let mut is_first = Expr::bool(true);
        for axis in block.axes.iter().filter(|axis| axis.kind == AxisKind::Reduce) {
            let (var, start) = (Expr::from(axis.var.clone()), axis.domain.min.clone());
            if !self.bounds.of(&var).apply(Op::Sub, self.bounds.of(&start)).contains(0) {
                return Ok(());
            }
            is_first = Expr::binary(Op::And, is_first, Expr::binary(Op::Eq, var, start)?)?;
        }
        self.branch(&is_first, &mut |writer, holds| {
            if holds { writer.statements(&block.init) } else { Ok(()) }
        })
    }

    /// Writes the body of a loop for the iteration numbered `count`, which is at least `skipped`.
    pub(super) fn iteration(
        &mut self,
        it: &Loop,
        min: &str,
        count: &str,
        skipped: i128,
    ) -> Result<()> {
        self.bind_counter(it, min, count, skipped);
        self.statements(&it.body)
    }

    /// Gives the variable of a loop its value in the iteration numbered `count`.
    pub(super) fn bind_counter(&mut self, it: &Loop, min: &str, count: &str, skipped: i128) {
        let (dtype, values) = (it.var.dtype(), self.bounds.of_range(&it.range, skipped));
        let value = if dtype.is_signed_int() && values.fits(dtype) {
            let ty = if dtype.size() == 8 { "i64" } else { "idx" };
            self.define(ty, &format!("{min} + {count}"))
        } else {
            self.define(computed(dtype), &format!("(u64){min} + (u64){count}"))
        };
        self.bind(&it.var, value, values.wrapped(dtype));
    }
}
