//! `LegalizeRedistribute`.

use crate::relax::{Argument, Expr, ExprKind, Rewriter};
use crate::{Module, Type};
use meshell_api::{AxisPlacement, Result, TensorAxis};

/// `LegalizeRedistribute`: drops each `R.dist.redistribute` that changes nothing, and on a 1-D mesh
/// turns `R` to `S[k]` into `R.dist.redistribute_replica_to_shard`. The others, which TVM refuses,
/// are left to [`lower_dist_ir`](super::lower_dist_ir).
pub fn legalize_redistribute(module: &Module) -> Result<Module> {
    let mut legalized = module.clone();
    for function in legalized.functions.values_mut() {
        let rewriter = Rewriter::new(function, function.params.clone())?;
        let step = &mut |rewriter: &mut Rewriter, binding: &crate::relax::Binding| {
            simplified(rewriter.expr(&binding.value)?).map(Some)
        };
        *function = rewriter.run(step)?.into();
    }
    Ok(legalized)
}

fn simplified(value: Expr) -> Result<Expr> {
    let ExprKind::Call(call) = value.kind() else { return Ok(value) };
    let ("dist.redistribute", Argument::Expr(input)) = (call.operator().name, call.get("input"))
    else {
        return Ok(value);
    };
    let (Type::DTensor(from), Type::DTensor(to)) = (input.ty(), value.ty()) else {
        return Ok(value);
    };
    match (from.placement().axes(), to.placement().axes()) {
        _ if from == to => Ok(input.clone()),
        ([AxisPlacement::Replicate], &[AxisPlacement::Shard(TensorAxis(axis))])
            if from.mesh() == to.mesh() && to.tensor().shape.ndim().is_some() =>
        {
            let numbers = [to.mesh().shape()[0], axis].map(|number| Argument::Int(number as i64));
            let arguments = [Argument::Expr(input.clone())].into_iter().chain(numbers);
            super::call("dist.redistribute_replica_to_shard", arguments)
        }
        _ => Ok(value),
    }
}
