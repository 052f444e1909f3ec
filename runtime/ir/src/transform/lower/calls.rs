//! Calls of operators, of TIR functions and of packed functions.

use super::function::{Lowering, Value};
use super::shapes::{global_shape, local_shape_call};
use super::survey::allreduce_op;
use super::{call, distributed, map_distributed, placed, reductions};
use crate::relax::{Argument, Call, Expr, ExprKind, Kind, Var};
use crate::sharding::PendingSum;
use crate::{DistType, Type};
use meshell_api::{AxisPlacement, DType, Mesh, Placement, ReduceOp, Result};

/// TVM's markers for a KV cache of shards, and the functions that they stand for.
const DISTRIBUTED_CACHE: &str = "vm.builtin.distributed.attention_kv_cache_";
const CACHE: &str = "vm.builtin.attention_kv_cache_";

/// Whether the call is of a function that is given shards, and whose types are taken on trust.
pub(super) fn takes_shards(call: &Call) -> bool {
    let name = call.operator().name;
    name == "dist.call_tir_local_view" || name.ends_with("_packed")
}

impl Lowering<'_> {
    /// The value of `old`, which has the type `ty` and is assigned to `var`.
    pub(super) fn call(&mut self, var: &Var, old: &Call, ty: &Type) -> Result<Value> {
        let tensors = old.tensors().into_iter().chain([ty]);
        let Some(dist) = tensors.flat_map(distributed).next() else {
            let arguments = arguments(old, &mut |operand| self.typed(operand))?;
            return Ok(Value::new(old.operator().call(arguments)?, ty.clone()));
        };
        let first = old.operands().next();
        match (old.operator().name, first, allreduce_op(old)) {
            (_, Some(input), Some(op)) => self.explicit_allreduce(old, input, dist, op),
            (
                "dist.redistribute"
                | "dist.redistribute_replica_to_shard"
                | "dist.annotate_sharding",
                Some(input),
                _,
            ) => {
                let input = self.operand(input)?;
                Ok(Value::new(self.moved(&input, ty)?, ty.clone()))
            }
            ("shape_of", ..)
                if *dist.placement() != Placement::replicated(dist.mesh())
                    && let Ok(shape) = global_shape(dist) =>
            {
                Ok(Value::new(shape, ty.clone()))
            }
            ("ccl.broadcast_from_worker0", Some(input), _) if !self.as_tvm => self.operand(input),
            _ if takes_shards(old) => self.on_shards(var, old, ty),
            _ => self.planned(var, old, ty, dist.mesh()),
        }
    }

    /// Brings the operands to where the call's rule lets it run, and runs it on the pieces.
    fn planned(&mut self, var: &Var, old: &Call, ty: &Type, mesh: &Mesh) -> Result<Value> {
        let mut rule = old.sharding_rule();
        let floats = || old.tensors().into_iter().chain([ty]).map(|it| it.tensor()?.dtype);
        if old.operator().name == "astype"
            && self.survey.allreduced.contains_key(var)
            && floats().all(|dtype| dtype.is_some_and(DType::is_float))
        {
            // Terms are cast before an allreduce to make it smaller, or more exact.
            rule.pending_sum = PendingSum::EveryOperand;
        }
        let mut given = Vec::new();
        for operand in old.operands() {
            let held =
                if let ExprKind::Var(read) = operand.kind() { self.values.get(read) } else { None };
            let waits =
                |it: &&Value| it.op == ReduceOp::Sum && self.survey.before_allreduce.contains(var);
            given.extend(held.filter(waits).map_or(operand.ty(), |it| &it.ty).tensors());
        }
        let whole = Placement::replicated(mesh);
        let here = |ty: &'_ Type| match ty {
            Type::DTensor(dist) if dist.mesh() == mesh => dist.placement().clone(),
            _ => whole.clone(),
        };
        let (results, places) = (ty.tensors(), given.iter().map(|it| here(it)).collect::<Vec<_>>());
        let wanted: Vec<_> = results.iter().map(|it| here(it)).collect();
        let inputs: Vec<_> = given.iter().filter_map(|it| it.shape()).zip(&places).collect();
        let outputs = results.iter().filter_map(|it| it.shape()).zip(wanted.iter().map(Some));
        let plan = rule.plan(mesh, &inputs, &outputs.collect::<Vec<_>>());

        let at = |ty: &Type, placements: &mut dyn Iterator<Item = &Placement>| {
            ty.map_tensors(&mut |tensor| {
                let placement = placements.next().unwrap_or(&whole).clone();
                DistType::new(tensor.clone(), mesh.clone(), placement).map(Type::DTensor)
            })
        };
        let (mut inputs, result) = (plan.inputs.iter(), at(ty, &mut plan.outputs.iter())?);
        let mut arguments = arguments(old, &mut |operand| {
            self.operand_as(operand, &at(operand.ty(), &mut inputs)?)
        })?;
        for (param, argument) in old.operator().params.iter().zip(&mut arguments) {
            match (param.name, &result) {
                ("shape", Type::DTensor(dist)) if is_cut(dist) => {
                    *argument = Argument::Expr(self.shape_operand(dist)?)
                }
                ("out_ty", _) => self.localize_types(argument, |dist| {
                    placed(dist, Placement::replicated(dist.mesh()))
                })?,
                _ => {}
            }
        }
        let axes: Vec<usize> =
            (0..mesh.ndim()).filter(|&axis| plan.pending[axis].is_some()).collect();
        let name =
            if old.operator().name == "dist.call_tir" { "call_tir" } else { old.operator().name };
        let (part, op) = match (plan.pending.iter().flatten().next(), old.tensors().first()) {
            (Some(&op), Some(Type::DTensor(input))) => {
                self.term(name, arguments, &placed(input, plan.inputs[0].clone())?, (&plan, op))?
            }
            (op, _) => (call(name, arguments)?, op.copied().unwrap_or(ReduceOp::Sum)),
        };
        let part = self.sized(part, &result)?;
        Ok(Value { op, ..Value::new(part, reductions::pending_along(&result, &axes)?) })
    }

    /// A function that is given each worker's parts as they are.
    fn on_shards(&mut self, var: &Var, old: &Call, ty: &Type) -> Result<Value> {
        let mut arguments = arguments(old, &mut |operand| self.typed(operand))?;
        for (param, argument) in old.operator().params.iter().zip(&mut arguments) {
            if matches!(param.kind, Kind::Types | Kind::Outputs) {
                self.localize_types(argument, |dist| Ok(dist.clone()))?;
            }
        }
        if let [Argument::Str(function), operands, ..] = &mut arguments[..]
            && let Some(action) = function.strip_prefix(DISTRIBUTED_CACHE)
        {
            if let ("view", Argument::Exprs(operands), Type::DTensor(dist)) = (action, operands, ty)
                && let [_, shape] = &mut operands[..]
            {
                // A worker outside the mesh has appended nothing, and skips a call with this shape.
                *shape =
                    if self.as_tvm { self.shape_operand(dist)? } else { local_shape_call(dist)? };
            }
            *function = format!("{CACHE}{action}");
        }
        let name = old.operator().name;
        let part = call(if name.ends_with("_packed") { name } else { "call_tir" }, arguments)?;
        Ok(match self.hidden_reduction(var, old, ty) {
            Some((axes, op)) => {
                Value { op, ..Value::new(part, reductions::pending_along(ty, &axes)?) }
            }
            None => Value::new(part, ty.clone()),
        })
    }

    fn localize_types(
        &mut self,
        argument: &mut Argument,
        place: impl Fn(&DistType) -> Result<DistType>,
    ) -> Result<()> {
        if let Argument::Types(types) = argument {
            for ty in types {
                *ty = self.allocated_type(&map_distributed(ty, &mut |dist| {
                    place(dist).map(Type::DTensor)
                })?)?;
            }
        }
        Ok(())
    }
}

fn is_cut(dist: &DistType) -> bool {
    dist.placement().axes().iter().any(|entry| matches!(entry, AxisPlacement::Shard(_)))
}

/// The arguments of `old`, with each operand replaced.
pub(super) fn arguments(
    old: &Call,
    map: &mut dyn FnMut(&Expr) -> Result<Expr>,
) -> Result<Vec<Argument>> {
    let mapped = old.arguments().map(|(_, argument)| match argument {
        Argument::Expr(operand) => map(operand).map(Argument::Expr),
        Argument::Exprs(operands) => {
            operands.iter().map(&mut *map).collect::<Result<_>>().map(Argument::Exprs)
        }
        other => Ok(other.clone()),
    });
    mapped.collect()
}
