//! Reductions over a sharded axis: each worker's term, and the allreduce that combines them.

use super::calls::{arguments, takes_shards};
use super::function::{Lowering, Value};
use super::{call, distributed, map_distributed, placed};
use crate::relax::{Argument, Call, Expr, ExprKind, Scalar, Var};
use crate::sharding::{Factor, Plan, local_extents, of_prim_func};
use crate::{DistType, PrimExpr, Shape, TensorType, Type, sizes};
use meshell_api::AxisPlacement::{self, Partial, Replicate, Shard};
use meshell_api::{DType, Placement, ReduceOp, Result, TensorAxis};

pub(super) fn with_entry(
    dist: &DistType,
    axes: &[usize],
    entry: AxisPlacement,
) -> Result<DistType> {
    let mut entries = dist.placement().axes().to_vec();
    axes.iter().for_each(|&axis| entries[axis] = entry);
    placed(dist, Placement::new(entries))
}

pub(super) fn pending_along(ty: &Type, axes: &[usize]) -> Result<Type> {
    map_distributed(ty, &mut |dist| with_entry(dist, axes, Partial).map(Type::DTensor))
}

/// Whether `actual` has a reduction pending that `declared` does not show.
pub(super) fn is_pending(actual: &Type, declared: &Type) -> bool {
    actual != declared
        && distributed(actual).zip(distributed(declared)).any(|(actual, declared)| {
            let mut entries = actual.placement().axes().iter().zip(declared.placement().axes());
            entries.any(|(actual, declared)| *actual == Partial && *declared != Partial)
        })
}

/// The mesh axes along which a call takes shards and claims to give replicas.
fn vanishing_axes(call: &Call, ty: &Type) -> Vec<usize> {
    let Some(mesh) = distributed(ty).next().map(DistType::mesh) else { return vec![] };
    let vanishes = |&axis: &usize| {
        let entry = |dist: &DistType| (dist.mesh() == mesh).then(|| dist.placement().axes()[axis]);
        let mut inputs = call.tensors().into_iter().flat_map(distributed);
        inputs.any(|input| matches!(entry(input), Some(Shard(_))))
            && distributed(ty).all(|output| entry(output) == Some(Replicate))
    };
    (0..mesh.ndim()).filter(vanishes).collect()
}

/// Whether `value` might be a term although nothing shows it, so that an allreduce after it
/// must be believed.
pub(crate) fn may_hide_reduction(value: &Expr) -> bool {
    matches!(value.kind(), ExprKind::Call(call) if takes_shards(call) && !vanishing_axes(call, value.ty()).is_empty())
}

impl Lowering<'_> {
    pub(super) fn allreduce(
        &mut self,
        terms: Expr,
        dist: &DistType,
        axes: &[usize],
        op: ReduceOp,
    ) -> Result<Expr> {
        let (terms, op) = (Argument::Expr(terms), Argument::Str(op.name().to_owned()));
        if self.as_tvm {
            return call("ccl.allreduce", [terms, op, Argument::Bool(false)]);
        }
        let axes = Argument::Ints(axes.iter().map(|&axis| axis as i64).collect());
        call("dist.allreduce", [terms, Argument::Mesh(dist.mesh().clone()), axes, op])
    }

    /// An allreduce of the program's own takes the reduction that is pending. If that had to be
    /// taken earlier, or is of another kind, this one is left out: it would count terms twice.
    pub(super) fn explicit_allreduce(
        &mut self,
        old: &Call,
        input: &Expr,
        declared: &DistType,
        op: ReduceOp,
    ) -> Result<Value> {
        let (mut value, mesh) = (self.operand(input)?, declared.mesh());
        let mut axes: Vec<usize> = match old.get("mesh_axes") {
            Argument::Ints(named) => {
                named.iter().map(|&axis| Ok(mesh.axis(axis)?.0)).collect::<Result<_>>()?
            }
            _ => (0..mesh.ndim()).collect(),
        };
        let actual = distributed(&value.ty).next().unwrap_or(declared).clone();
        if value.awaits_allreduce || actual.placement().is_partial() {
            axes.retain(|&axis| actual.placement().axes()[axis] == Partial && value.op == op);
        }
        value.awaits_allreduce = false;
        if axes.is_empty() {
            return Ok(value);
        }
        let pending: Vec<_> = axes
            .iter()
            .copied()
            .filter(|&axis| actual.placement().axes()[axis] == Partial)
            .collect();
        value.ty = Type::DTensor(with_entry(&actual, &pending, Replicate)?);
        value.expr = match old.operator().name {
            "ccl.allreduce" if self.as_tvm => {
                old.operator().call(arguments(old, &mut |_| Ok(value.expr.clone()))?)?
            }
            _ => self.allreduce(value.expr, declared, &axes, op)?,
        };
        Ok(value)
    }

    /// The reduction that a function of shards leaves pending, as its body shows, or else the
    /// allreduce that follows it.
    pub(super) fn hidden_reduction(
        &self,
        var: &Var,
        call: &Call,
        ty: &Type,
    ) -> Option<(Vec<usize>, ReduceOp)> {
        let axes = vanishing_axes(call, ty);
        let first = *axes.first()?;
        let analysed = || {
            let ExprKind::Global(name) = call.operands().next()?.kind() else { return None };
            let rule =
                of_prim_func(self.program.module.prim_funcs.get(&**name)?, ty.tensors().len());
            call.tensors().into_iter().zip(&rule.inputs).find_map(|(input, factors)| {
                let entry = distributed(input).next()?.placement().axes().get(first)?;
                let Shard(TensorAxis(axis)) = *entry else { return None };
                let Factor::Reduced(op) = rule.factors[(*factors.get(axis)?)?] else { return None };
                Some(op)
            })
        };
        // The mean of a shard looks like any other sum.
        let op = match self.survey.allreduced.get(var) {
            Some(ReduceOp::Avg) => ReduceOp::Avg,
            stated => analysed().or(stated.copied())?,
        };
        Some((axes, op))
    }

    /// This worker's term of the operator `name`, and how the terms combine. `input` is where the
    /// first operand is.
    pub(super) fn term(
        &mut self,
        name: &str,
        mut arguments: Vec<Argument>,
        input: &DistType,
        (plan, op): (&Plan, ReduceOp),
    ) -> Result<(Expr, ReduceOp)> {
        let TensorType { shape: Shape::Known(whole), dtype: Some(dtype), .. } = input.tensor()
        else {
            if matches!(name, "mean" | "max" | "min") {
                super::shapes::global_shape(input)?;
                return Err(meshell_api::Error::value(format!(
                    "R.{name} over a sharded axis needs a tensor whose dtype is known"
                )));
            }
            return Ok((call(name, arguments)?, op));
        };
        let local = local_extents(whole, input.mesh(), input.placement());
        let cut = input.placement().axes().iter().zip(&plan.pending);
        let mut uneven: Vec<usize> = cut
            .filter_map(|pair| match pair {
                (&Shard(TensorAxis(axis)), Some(_))
                    if !matches!(local[axis], Some(PrimExpr::Int(_))) =>
                {
                    Some(axis)
                }
                _ => None,
            })
            .collect();
        uneven.dedup();
        match (name, &mut arguments[..]) {
            ("mean", _) if uneven.is_empty() && !input.placement().is_partial() => {
                return Ok((call(name, arguments)?, ReduceOp::Avg));
            }
            ("mean", [_, axes, ..]) => {
                let reduced = match axes {
                    Argument::Ints(axes) => axes
                        .iter()
                        .map(|axis| whole[axis.rem_euclid(whole.len() as i64) as usize].clone())
                        .collect(),
                    _ => whole.clone(),
                };
                return Ok((share_of_mean(arguments, sizes::product(&reduced)?, *dtype)?, op));
            }
            ("max" | "min", [Argument::Expr(shard), ..]) => {
                for axis in uneven {
                    *shard = padded(self.simple(shard)?, axis, identity(op, *dtype), *dtype)?;
                }
            }
            _ => {}
        }
        Ok((call(name, arguments)?, op))
    }
}

fn scalar(value: Scalar, dtype: DType) -> Result<Expr> {
    Expr::constant(value, Type::Tensor(TensorType::new(Shape::Known(vec![]), Some(dtype))))
}

/// The sum of a shard over the `count` of the whole. A narrow float could hold neither.
fn share_of_mean(mut arguments: Vec<Argument>, count: PrimExpr, dtype: DType) -> Result<Expr> {
    let wide = if dtype == DType::Float64 { dtype } else { DType::Float32 };
    let cast = |value: Argument, to| call("astype", [value, Argument::DType(to)]);
    if wide != dtype {
        arguments[0] = Argument::Expr(cast(arguments[0].clone(), wide)?);
    }
    let count = match count {
        PrimExpr::Int(count) if wide == DType::Float32 => {
            scalar(Scalar::Float(f64::from(count as f32)), wide)?
        }
        PrimExpr::Int(count) => scalar(Scalar::Float(count as f64), wide)?,
        count => {
            let operands = [Expr::shape(vec![]), Expr::size(count)].map(Argument::Expr);
            call("full", operands.into_iter().chain([Argument::DType(wide)]))?
        }
    };
    let share = call("divide", [call("sum", arguments)?, count].map(Argument::Expr))?;
    if wide == dtype { Ok(share) } else { cast(Argument::Expr(share), dtype) }
}

/// The value that changes no maximum, or no minimum.
fn identity(op: ReduceOp, dtype: DType) -> Scalar {
    let (is_max, bits) = (op == ReduceOp::Max, dtype.size() * 8);
    match dtype {
        DType::Bool => Scalar::Bool(!is_max),
        _ if dtype.is_float() => {
            Scalar::Float(if is_max { f64::NEG_INFINITY } else { f64::INFINITY })
        }
        _ if dtype.is_signed_int() => {
            Scalar::Int(if is_max { -1 << (bits - 1) } else { (1 << (bits - 1)) - 1 })
        }
        _ => Scalar::Int(if is_max { 0 } else { (1 << bits) - 1 }),
    }
}

/// `shard` with one more index along `axis`, so that it is not empty there.
fn padded(shard: Expr, axis: usize, fill: Scalar, dtype: DType) -> Result<Expr> {
    let Some(Shape::Known(extents)) = shard.ty().shape() else { return Ok(shard) };
    let mut extents = extents.clone();
    extents[axis] = PrimExpr::Int(1);
    let operands = [Expr::shape(extents), scalar(fill, dtype)?].map(Argument::Expr);
    let padding = call("full", operands.into_iter().chain([Argument::DType(dtype)]))?;
    call("concat", [Argument::Expr(Expr::tuple(vec![shard, padding])?), Argument::Int(axis as i64)])
}
