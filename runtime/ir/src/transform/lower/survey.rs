//! What is learnt from one look over a function before it is lowered.

use super::distributed;
use crate::relax::{Argument, Binding, Body, Call, Expr, ExprKind, Function, Var};
use crate::{PrimExpr, Type};
use meshell_api::{Mesh, ReduceOp};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Survey {
    /// The meshes of its values, each once.
    pub meshes: Vec<Mesh>,
    /// The functions that it calls.
    pub callees: Vec<Arc<str>>,
    /// The names of its symbolic sizes.
    pub sizes: HashSet<String>,
    /// The variables that it passes to an allreduce.
    pub allreduced: HashMap<Var, ReduceOp>,
    /// The variables that lead to an allreduce. A pending reduction waits in them.
    pub before_allreduce: HashSet<Var>,
    /// The variables that it redistributes, which can take a pending sum on the way.
    pub redistributed: HashSet<Var>,
}

/// How the call reduces, if it is an allreduce.
pub(crate) fn allreduce_op(call: &Call) -> Option<ReduceOp> {
    let Argument::Str(name) = call.get("op_type") else { return None };
    ReduceOp::ALL.into_iter().find(|op| op.name() == name)
}

/// The variables that `expr` reads, outside its branches.
pub(crate) fn variables(expr: &Expr) -> Vec<&Var> {
    match expr.kind() {
        ExprKind::Var(var) => vec![var],
        other => other.operands().into_iter().flat_map(variables).collect(),
    }
}

impl Survey {
    pub(super) fn of(function: &Function) -> Self {
        let mut survey = Self::default();
        for param in &function.params {
            survey.note(param.ty());
            survey.sizes.insert(param.name().to_owned());
        }
        survey.body(&function.body);
        survey
    }

    /// TVM's collectives take the workers for the devices of one 1-D mesh, in order.
    pub(super) fn suits_tvm(&self) -> bool {
        let in_order = |ids: &[usize]| ids.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        matches!(&self.meshes[..], [only] if only.ndim() == 1 && in_order(only.device_ids()))
    }

    fn note(&mut self, ty: &Type) {
        self.sizes.extend(ty.extents().into_iter().flat_map(PrimExpr::vars).map(str::to_owned));
        for dist in distributed(ty) {
            if !self.meshes.contains(dist.mesh()) {
                self.meshes.push(dist.mesh().clone());
            }
        }
    }

    /// Goes backwards, so that the uses of a variable are seen before its value.
    fn body(&mut self, body: &Body) {
        self.note(body.result.ty());
        for Binding { var, value } in body.blocks.iter().flat_map(|block| &block.bindings).rev() {
            self.note(var.ty());
            let read = || variables(value).into_iter().cloned();
            let mut leads_on = self.before_allreduce.contains(var);
            match value.kind() {
                ExprKind::If(_, branches) => branches.iter().for_each(|branch| self.body(branch)),
                ExprKind::Apply(callee, _) => {
                    if let ExprKind::Global(name) = callee.kind() {
                        self.callees.push(name.clone());
                    }
                }
                ExprKind::Call(call) => {
                    if let Some(op) = allreduce_op(call) {
                        self.allreduced.extend(read().map(|operand| (operand, op)));
                        leads_on = true;
                    } else if call.operator().name.starts_with("dist.redistribute") {
                        self.redistributed.extend(read());
                    }
                }
                ExprKind::Var(_) | ExprKind::TupleItem(..) => {
                    if let Some(&op) = self.allreduced.get(var) {
                        self.allreduced.extend(read().map(|source| (source, op)));
                    }
                }
                _ => {}
            }
            if leads_on {
                self.before_allreduce.extend(read());
            }
        }
    }
}
