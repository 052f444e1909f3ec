//! Which variables hold the same KV cache. Its appends and views must agree on one placement.

use super::form::Form;
use crate::relax::{Binding, Call, Expr, ExprKind, Var};
use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Caches {
    /// The first variable that held the same value.
    origins: HashMap<Var, Var>,
    items: HashMap<(Var, usize), Var>,
}

impl Caches {
    pub(super) fn note(&mut self, Binding { var, value }: &Binding) {
        let origin = match value.kind() {
            _ if var.ty().tensor().is_some() => None,
            ExprKind::Call(call) if Form::of(call) == Form::CacheAppend => self.of(call),
            ExprKind::TupleItem(tuple, index) => self.origin(tuple).map(|tuple| {
                self.items.entry((tuple, *index)).or_insert_with(|| var.clone()).clone()
            }),
            _ => self.origin(value),
        };
        self.origins.extend(origin.map(|origin| (var.clone(), origin)));
    }

    /// The cache that an append or a view is about.
    pub(super) fn of(&self, call: &Call) -> Option<Var> {
        self.origin(call.operands().next()?)
    }

    fn origin(&self, expr: &Expr) -> Option<Var> {
        let ExprKind::Var(var) = expr.kind() else { return None };
        Some(self.origins.get(var).unwrap_or(var).clone())
    }
}
