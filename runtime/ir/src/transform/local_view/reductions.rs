//! Completes the reductions that calls on shards leave pending, each exactly once.
//!
//! A pending result is typed `R`, so a program may already follow it with an allreduce. That is
//! the completion, not a second reduction. As in `LowerDistIR`, it is left out if the terms had to
//! be combined earlier.

use crate::Type;
use crate::relax::{Argument, Binding, Expr, ExprKind, Function, Var};
use crate::transform::call;
use crate::transform::lower::{allreduce_op, may_hide_reduction, variables};
use meshell_api::{Error, Mesh, ReduceOp, Result};
use std::collections::{HashMap, HashSet};

/// For each mesh axis, the reduction that is still to be done along it.
type Pending = [Option<ReduceOp>];

/// Variables are those of the function before it is rewritten.
pub(super) struct Reductions {
    has_one_mesh: bool,
    /// Variables whose only use is an allreduce, and its kind.
    awaited: HashMap<Var, ReduceOp>,
    /// What is left to those allreduces.
    deferred: HashMap<Var, Vec<Option<ReduceOp>>>,
    /// Variables that come of an inserted allreduce, which none of the program's has yet answered.
    completed: HashSet<Var>,
}

/// The variable that `value` reduces, and how.
fn written_allreduce(value: &Expr) -> Option<(&Var, ReduceOp)> {
    let ExprKind::Call(call) = value.kind() else { return None };
    let op = allreduce_op(call)?;
    if let ExprKind::Var(var) = call.operands().next()?.kind() { Some((var, op)) } else { None }
}

impl Reductions {
    pub fn of(function: &Function) -> Self {
        let mut awaited = HashMap::new();
        let (mut used, mut reused) = (HashSet::new(), HashSet::new());
        let mut types: Vec<&Type> = function.params.iter().map(Var::ty).collect();
        function.body.visit(&mut |expr| match expr.kind() {
            ExprKind::Var(var) => reused.extend((!used.insert(var)).then_some(var)),
            _ => {
                types.push(expr.ty());
                awaited.extend(written_allreduce(expr).map(|(var, op)| (var.clone(), op)));
            }
        });
        awaited.retain(|var, _| !reused.contains(var));
        let mut meshes = types.into_iter().flat_map(Type::tensors).filter_map(mesh_of);
        let first = meshes.next();
        let has_one_mesh = meshes.all(|mesh| Some(mesh) == first);
        Self { has_one_mesh, awaited, deferred: HashMap::new(), completed: HashSet::new() }
    }

    /// Whether `var` needs an [`allreduce`](Self::allreduce) now. It does not if nothing is
    /// pending, or if the program's own will do.
    pub fn is_due(&mut self, var: &Var, pending: &Pending) -> bool {
        let Some(op) = pending.iter().flatten().next() else { return false };
        let is_awaited = self.awaited.get(var) == Some(op);
        if is_awaited {
            self.deferred.insert(var.clone(), pending.to_vec());
        }
        !is_awaited
    }

    /// The call that combines `terms` into the value of `var`, or of an item of it.
    pub fn allreduce(&mut self, var: &Var, terms: Expr, pending: &Pending) -> Result<Expr> {
        let (Some(mesh), Some(&op)) = (mesh_of(terms.ty()), pending.iter().flatten().next()) else {
            return Err(Error::value(format!("no reduction of {} is pending", var.name())));
        };
        self.completed.insert(var.clone());
        let (value, op) = (Argument::Expr(terms.clone()), Argument::Str(op.name().to_owned()));
        let (name, arguments) = if self.spans_all_workers(mesh, pending) {
            ("ccl.allreduce", vec![value, op, Argument::Bool(false)])
        } else {
            let axes = (0..).zip(pending).filter_map(|(axis, op)| op.map(|_| axis)).collect();
            ("dist.allreduce", vec![value, Argument::Mesh(mesh.clone()), Argument::Ints(axes), op])
        };
        call(name, arguments)
    }

    /// The new value of `binding`, if it is the program's allreduce of a pending reduction.
    /// `value` is its value in the new function. Every binding must pass through here.
    pub fn explicit(&mut self, binding: &Binding, value: &Expr) -> Result<Option<Expr>> {
        let (Some((var, _)), ExprKind::Call(call)) =
            (written_allreduce(&binding.value), value.kind())
        else {
            let mut read = variables(&binding.value).into_iter();
            if read.any(|var| self.completed.contains(var)) && !may_hide_reduction(&binding.value) {
                self.completed.insert(binding.var.clone());
            }
            return Ok(None);
        };
        let Some(terms) = call.operands().next() else { return Ok(None) };
        match self.deferred.remove(var) {
            Some(pending)
                if call.operator().name == "ccl.allreduce"
                    && mesh_of(terms.ty())
                        .is_some_and(|mesh| self.spans_all_workers(mesh, &pending)) =>
            {
                Ok(Some(value.clone()))
            }
            Some(pending) => self.allreduce(var, terms.clone(), &pending).map(Some),
            None => Ok(self.completed.contains(var).then(|| terms.clone())),
        }
    }

    fn spans_all_workers(&self, mesh: &Mesh, pending: &Pending) -> bool {
        let mut axes = mesh.shape().iter().zip(pending);
        self.has_one_mesh && axes.all(|(&workers, op)| workers == 1 || op.is_some())
    }
}

fn mesh_of(ty: &Type) -> Option<&Mesh> {
    if let Type::DTensor(ty) = ty { Some(ty.mesh()) } else { None }
}
