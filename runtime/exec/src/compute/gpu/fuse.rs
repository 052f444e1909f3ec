//! Fewer stages for an operator's TIR function, as memory is what limits a GPU's kernels.

use meshell_api::Result;
use meshell_ir::tir::{AxisKind, Block, Buffer, Expr, ExprKind, Loop, Param, PrimFunc, Stmt, Var};
use std::collections::HashMap;

/// Each buffer that is no longer stored, as the variables of its axes and its element there.
#[derive(Default)]
struct Formulas(HashMap<Buffer, (Vec<Expr>, Expr)>);

/// An operator's `function`, where the elements of intermediate tensors that reduce nothing are
/// computed as they are read. Parameters of the shape `()` that go `by_value` become numbers.
pub fn fused(function: &PrimFunc, by_value: &[bool]) -> Result<PrimFunc> {
    let (mut function, mut formulas) = (function.clone(), Formulas::default());
    for (param, _) in function.params.iter_mut().zip(by_value).filter(|(_, by_value)| **by_value) {
        if let Param::Buffer(buffer) = param {
            let var = Var::new(buffer.name(), buffer.dtype());
            formulas.0.insert(buffer.clone(), (vec![], var.clone().into()));
            *param = Param::Scalar(var);
        }
    }
    let [Stmt::Block(root)] = &mut function.body[..] else { return Ok(function) };
    for stage in std::mem::take(&mut root.body) {
        let stage = formulas.statement(&stage)?;
        match definition(&stage) {
            Some((buffer, indices, value)) if root.allocations.contains(buffer) => {
                root.allocations.retain(|other| other != buffer);
                formulas.0.insert(buffer.clone(), (indices.to_vec(), value.clone()));
            }
            _ => root.body.push(stage),
        }
    }
    Ok(function)
}

/// The one store of a stage whose elements do not depend on each other.
fn definition(stage: &Stmt) -> Option<(&Buffer, &[Expr], &Expr)> {
    match stage {
        Stmt::For(it) => definition(it.body.first()?),
        Stmt::Block(block) if block.axes.iter().all(|axis| axis.kind == AxisKind::Spatial) => {
            let [Stmt::Store(buffer, indices, value)] = &block.body[..] else { return None };
            block.init.is_empty().then_some((buffer, indices, value))
        }
        _ => None,
    }
}

impl Formulas {
    fn statements(&self, statements: &[Stmt]) -> Result<Vec<Stmt>> {
        statements.iter().map(|statement| self.statement(statement)).collect()
    }

    fn statement(&self, statement: &Stmt) -> Result<Stmt> {
        Ok(match statement {
            Stmt::Store(buffer, indices, value) => {
                Stmt::Store(buffer.clone(), indices.clone(), self.expr(value)?)
            }
            Stmt::Bind(var, value) => Stmt::Bind(var.clone(), self.expr(value)?),
            Stmt::For(it) => {
                Stmt::For(Box::new(Loop { body: self.statements(&it.body)?, ..(**it).clone() }))
            }
            Stmt::Block(block) => {
                let (init, body) = (self.statements(&block.init)?, self.statements(&block.body)?);
                Stmt::Block(Box::new(Block { init, body, ..(**block).clone() }))
            }
            other => other.clone(),
        })
    }

    fn expr(&self, expr: &Expr) -> Result<Expr> {
        let mut failure = None;
        let rewritten = expr.rewrite(&mut |part| {
            let ExprKind::Load(buffer, indices) = part.kind() else { return None };
            let (vars, element) = self.0.get(buffer)?;
            let mut index =
                |part: &Expr| Some(indices[vars.iter().position(|it| it == part)?].clone());
            element.rewrite(&mut index).map_err(|error| failure = Some(error)).ok()
        });
        failure.map_or(rewritten, Err)
    }
}
