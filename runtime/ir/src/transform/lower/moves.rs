//! Brings a value from where it is to where it is needed.

use super::function::{Lowering, Value};
use super::shapes::global_shape;
use super::{call, layout, placed};
use crate::relax::{Argument, Expr, ExprKind};
use crate::{DistType, Type};
use meshell_api::AxisPlacement::{Partial, Replicate, Shard};
use meshell_api::{Placement, ReduceOp, Result, TensorAxis};

impl Lowering<'_> {
    /// [`Self::moved`] as an operand. A move that is still in scope is not made again.
    pub(super) fn brought(&mut self, value: &Value, target: &Type) -> Result<Expr> {
        let key = match value.expr.kind() {
            _ if value.ty == *target => return Ok(value.expr.clone()),
            ExprKind::Var(var) => Some((var.clone(), target.clone())),
            _ => None,
        };
        if let Some(earlier) = key.as_ref().and_then(|key| self.moves.get(key)) {
            return Ok(earlier.clone());
        }
        let moved = self.moved(value, target)?;
        let moved = self.simple(&moved)?;
        self.moves.extend(key.map(|key| (key, moved.clone())));
        Ok(moved)
    }

    /// This worker's part of `value` on the meshes and in the placements of `target`. Where that
    /// names none, a tensor is made whole.
    pub(super) fn moved(&mut self, value: &Value, target: &Type) -> Result<Expr> {
        let part = value.expr.clone();
        match (&value.ty, target) {
            (actual, _) if actual == target => Ok(part),
            (Type::Tuple(actual), _) => {
                let (tuple, mut has_moved) = (self.simple(&part)?, false);
                let mut items = Vec::new();
                for (index, field) in actual.fields().iter().enumerate() {
                    let wanted = match target {
                        Type::Tuple(wanted) => wanted.fields().get(index),
                        _ => None,
                    };
                    let item =
                        Value { expr: tuple.item(index as i64)?, ty: field.clone(), ..*value };
                    items.push(self.moved(&item, wanted.unwrap_or(&Type::Any))?);
                    has_moved |= items[index] != item.expr;
                }
                if has_moved { Expr::tuple(items) } else { Ok(tuple) }
            }
            (Type::DTensor(from), Type::DTensor(to)) => self.resharded(part, from, value.op, to),
            (Type::DTensor(from), _) => self.resharded(
                part,
                from,
                value.op,
                &placed(from, Placement::replicated(from.mesh()))?,
            ),
            (Type::Tensor(whole), Type::DTensor(to)) => {
                let everywhere = Placement::replicated(to.mesh());
                let from = DistType::new(whole.clone(), to.mesh().clone(), everywhere)?;
                self.resharded(part, &from, value.op, to)
            }
            _ => Ok(part),
        }
    }

    fn resharded(
        &mut self,
        mut part: Expr,
        from: &DistType,
        op: ReduceOp,
        to: &DistType,
    ) -> Result<Expr> {
        let to = DistType::new(from.tensor().clone(), to.mesh().clone(), to.placement().clone())?;
        let (mut from, stays) = (from.clone(), from.mesh() == to.mesh());
        // Only a sum can be taken on the way.
        let pending = from.placement().mesh_axes(Partial).into_iter().map(|axis| axis.0);
        let pending: Vec<usize> = pending
            .filter(|&axis| {
                op != ReduceOp::Sum || stays && to.placement().axes()[axis] == Replicate
            })
            .collect();
        let reduced = super::reductions::with_entry(&from, &pending, Replicate)?;
        if !pending.is_empty() && (op != ReduceOp::Sum || reduced == to) {
            (part, from) = (self.allreduce(part, &from, &pending, op)?, reduced);
        }
        if from == to {
            return Ok(part);
        }
        let entries = (from.placement().axes(), to.placement().axes());
        match (entries, self.even_cut(&from), self.even_cut(&to)) {
            (([Replicate], _), _, Some([workers, axis])) => {
                return call(
                    "dist.redistribute_replica_to_shard",
                    [Argument::Expr(part), workers, axis],
                );
            }
            (([Shard(TensorAxis(0))], [Replicate]), Some([workers, _]), _) => {
                return call(
                    "ccl.allgather",
                    [Argument::Expr(part), workers, Argument::Bool(false)],
                );
            }
            _ => self.went_past_tvm = true,
        }
        let part = self.simple(&part)?;
        let is_whole =
            stays && !from.placement().axes().iter().any(|entry| matches!(entry, Shard(_)));
        let shape = match global_shape(&from) {
            Err(_) if is_whole => call("shape_of", [Argument::Expr(part.clone())])?,
            shape => shape?,
        };
        let operands = [part, shape].map(Argument::Expr).into_iter();
        let moved = call("dist.reshard", operands.chain(layout(&from)).chain(layout(&to)))?;
        self.sized(moved, &Type::DTensor(to))
    }
}
