//! `LowerGlobalViewToLocalView`: each call of a TIR function on whole tensors becomes the call of
//! a shortened copy on shards.
//!
//! The declared placements are not trusted. Operands are moved to where the function can run,
//! and results to where they were declared.

mod kernels;
mod reductions;

use super::call;
use crate::relax::{Argument, Binding, Call, Expr, ExprKind, Rewriter};
use crate::sharding::Plan;
use crate::{DistType, Module, Type};
use kernels::Kernels;
use meshell_api::{AxisPlacement, Error, Mesh, Placement, ReduceOp, Result};
use reductions::Reductions;
use std::sync::Arc;

/// `LowerGlobalViewToLocalView`. It changes only `call_tir` on distributed tensors.
pub fn lower_global_view_to_local_view(module: &Module) -> Result<Module> {
    let mut kernels = Kernels::of(module);
    for (name, function) in module.functions_as_written() {
        let mut pass =
            Pass { kernels: &mut kernels, reductions: Reductions::of(function), changed: false };
        let rewriter = Rewriter::new(function, function.params.clone())?;
        let lowered =
            rewriter.run(&mut |rewriter, binding| pass.binding(rewriter, binding).map(Some))?;
        if pass.changed {
            kernels.added.module.functions.insert(name.clone(), Arc::new(lowered));
        }
    }
    Ok(kernels.added.module)
}

struct Pass<'a> {
    kernels: &'a mut Kernels,
    reductions: Reductions,
    changed: bool,
}

impl Pass<'_> {
    fn binding(&mut self, rewriter: &mut Rewriter, binding: &Binding) -> Result<Expr> {
        let value = rewriter.expr(&binding.value)?;
        if let Some(completed) = self.reductions.explicit(binding, &value)? {
            return Ok(completed);
        }
        match value.kind() {
            ExprKind::Call(call)
                if matches!(call.operator().name, "call_tir" | "dist.call_tir")
                    && (call.operands().chain([&value]))
                        .flat_map(|each| each.ty().tensors())
                        .any(|ty| matches!(ty, Type::DTensor(_))) =>
            {
                self.changed = true;
                self.kernel_call(rewriter, binding, call, value.ty())
            }
            _ => Ok(value),
        }
    }

    fn kernel_call(
        &mut self,
        rewriter: &mut Rewriter,
        binding: &Binding,
        global: &Call,
        ty: &Type,
    ) -> Result<Expr> {
        let callee = global.operands().next().map(Expr::kind);
        let (Some(ExprKind::Global(name)), Argument::Expr(args)) = (callee, global.get("args"))
        else {
            return Err(Error::value("R.call_tir takes a T.prim_func and a tuple of arguments"));
        };
        let declared = ty.tensors().into_iter().map(|output| match output {
            Type::DTensor(output) => Ok(output),
            plain => Err(Error::wrong_type(format!(
                "{} calls {name} on distributed tensors, so its out_ty must be an R.DTensor, not {plain}",
                binding.var.name()
            ))),
        });
        let declared = declared.collect::<Result<Vec<_>>>()?;
        let Some(mesh) = declared.first().map(|output| output.mesh()) else {
            return Err(Error::wrong_type(format!("the call of {name} has no output")));
        };
        let mut args = match args.ty() {
            Type::Tuple(tuple) => {
                (0..tuple.fields().len()).map(|at| args.item(at as i64)).collect::<Result<_>>()?
            }
            _ => vec![args.clone()],
        };
        let is_tensor = |arg: &Expr| arg.ty().tensor().is_some();
        let inputs: Vec<&Type> = args.iter().filter(|arg| is_tensor(arg)).map(Expr::ty).collect();
        let local = self.kernels.localize(name, &inputs, &declared)?;

        for (arg, placement) in args.iter_mut().filter(|arg| is_tensor(arg)).zip(&local.plan.inputs)
        {
            let moved = self.moved(rewriter, arg.clone(), mesh, placement)?;
            *arg = self.operand(rewriter, moved)?;
        }
        args.extend(local.sizes.into_iter().map(Expr::size));
        let (placements, pending) = left_pending(local.plan, &declared);
        let out_ty = declared.iter().zip(placements).map(|(output, placement)| {
            DistType::new(output.tensor().clone(), mesh.clone(), placement).map(Type::DTensor)
        });
        let result = call(
            "dist.call_tir_local_view",
            vec![
                Argument::Expr(Expr::global(&local.function, Type::Any)),
                Argument::Expr(Expr::tuple(args)?),
                Argument::Types(out_ty.collect::<Result<_>>()?),
                global.get("tir_vars").clone(),
            ],
        )?;

        let is_as_declared = result.ty() == ty;
        if is_as_declared && !self.reductions.is_due(&binding.var, &pending) {
            return Ok(result);
        }
        let result = self.operand(rewriter, result)?;
        let mut finish = |pass: &mut Self, mut output: Expr, wanted: &DistType| {
            if pending.iter().any(Option::is_some) {
                let terms = pass.operand(rewriter, output)?;
                output = pass.reductions.allreduce(&binding.var, terms, &pending)?;
            }
            let output = pass.moved(rewriter, output, wanted.mesh(), wanted.placement())?;
            if declared.len() == 1 { Ok(output) } else { pass.operand(rewriter, output) }
        };
        if let [only] = declared[..] {
            return finish(self, result, only);
        }
        let items = (0..).zip(&declared).map(|(at, wanted)| finish(self, result.item(at)?, wanted));
        Expr::tuple(items.collect::<Result<_>>()?)
    }

    /// `value`, assigned to a temporary if it is a step.
    fn operand(&mut self, rewriter: &mut Rewriter, value: Expr) -> Result<Expr> {
        if !value.is_step() {
            return Ok(value);
        }
        let name = self.kernels.added.fresh_name(rewriter.temporary_stem());
        rewriter.emit_named(&name, &value)
    }

    /// `value` at this placement. A tensor that is not distributed is the same everywhere.
    fn moved(
        &mut self,
        rewriter: &mut Rewriter,
        value: Expr,
        mesh: &Mesh,
        placement: &Placement,
    ) -> Result<Expr> {
        match value.ty() {
            Type::DTensor(ty) if (ty.mesh(), ty.placement()) != (mesh, placement) => {
                let value = Argument::Expr(self.operand(rewriter, value)?);
                let (mesh, placement) =
                    (Argument::Mesh(mesh.clone()), Argument::Placement(placement.clone()));
                call("dist.redistribute", vec![value, mesh, placement])
            }
            _ => Ok(value),
        }
    }
}

/// Where the outputs are after the local call, and the reductions to do then. A sum is left
/// pending along a mesh axis where every output is declared `P`.
fn left_pending(plan: Plan, declared: &[&DistType]) -> (Vec<Placement>, Vec<Option<ReduceOp>>) {
    let mut pending = plan.pending;
    let mut outputs: Vec<_> = plan.outputs.iter().map(|output| output.axes().to_vec()).collect();
    for (axis, op) in pending.iter_mut().enumerate() {
        let waits = |output: &&DistType| {
            output.mesh() == declared[0].mesh()
                && output.placement().axes()[axis] == AxisPlacement::Partial
        };
        if *op == Some(ReduceOp::Sum) && declared.iter().all(waits) {
            outputs.iter_mut().for_each(|output| output[axis] = AxisPlacement::Partial);
            *op = None;
        }
    }
    (outputs.into_iter().map(Placement::new).collect(), pending)
}
