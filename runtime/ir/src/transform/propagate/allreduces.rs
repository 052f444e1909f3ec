//! Finds the program's own allreduces again after `LegalizeOps` has made packed calls of them.
//!
//! A packed call gets whole tensors, so such an allreduce would count a finished sum once for each
//! worker of the session.

use crate::relax::{Argument, Binding, Expr, ExprKind, Function, Rewriter};
use crate::transform;
use crate::{PrimExpr, Shape, Type};
use meshell_api::{ReduceOp, Result};
use std::sync::Arc;

/// `function` with `R.ccl.allreduce` for each call of Disco's allreduce.
pub(super) fn restored(function: &Arc<Function>) -> Result<Arc<Function>> {
    let mut has_any = false;
    function.body.visit(&mut |expr| has_any |= operator_arguments(expr).is_some());
    if !has_any {
        return Ok(function.clone());
    }
    let step = &mut |rewriter: &mut Rewriter, binding: &Binding| {
        let value = rewriter.expr(&binding.value)?;
        let restored = operator_arguments(&value).map(|it| transform::call("ccl.allreduce", it));
        restored.unwrap_or(Ok(value)).map(Some)
    };
    Rewriter::new(function, function.params.clone())?.run(step).map(Arc::new)
}

fn operator_arguments(value: &Expr) -> Option<Vec<Argument>> {
    let ExprKind::Call(call) = value.kind() else { return None };
    let is_allreduce = call.operator().name == "call_dps_packed"
        && matches!(call.get("func"), Argument::Str(name) if name == "runtime.disco.allreduce");
    let ExprKind::Tuple(given) = call.operands().next().filter(|_| is_allreduce)?.kind() else {
        return None;
    };
    let [terms, kind, in_group] = &given[..] else { return None };
    let (Type::Shape(Shape::Known(kind)), ExprKind::Size(PrimExpr::Int(in_group))) =
        (kind.ty(), in_group.kind())
    else {
        return None;
    };
    let [PrimExpr::Int(code)] = kind[..] else { return None };
    let op = Argument::Str(ReduceOp::from_code(code.try_into().ok()?)?.name().to_owned());
    (terms.ty() == value.ty())
        .then(|| vec![Argument::Expr(terms.clone()), op, Argument::Bool(*in_group != 0)])
}
