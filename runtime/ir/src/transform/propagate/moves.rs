//! Where a tensor lives, and the steps that take a value somewhere else.

use crate::relax::{Argument, Expr, ExprKind, Rewriter, Var};
use crate::transform::call;
use crate::{DistType, PrimExpr, Shape, TensorType, Type};
use meshell_api::AxisPlacement::{Replicate, Shard};
use meshell_api::{Error, Mesh, Placement, Result, TensorAxis};
use std::collections::HashMap;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Home {
    pub mesh: Mesh,
    pub placement: Placement,
}

impl Home {
    /// `None` unless `ty` is that of a DTensor.
    pub(super) fn of(ty: &Type) -> Option<Self> {
        let Type::DTensor(dist) = ty else { return None };
        Some(Self { mesh: dist.mesh().clone(), placement: dist.placement().clone() })
    }

    pub(super) fn replicated(mesh: &Mesh) -> Self {
        Self { mesh: mesh.clone(), placement: Placement::replicated(mesh) }
    }

    /// Without the cuts that `is_whole` picks, given the tensor axis and the number of workers.
    pub(super) fn uncut(self, is_whole: &dyn Fn(usize, usize) -> bool) -> Self {
        let entries = self.placement.axes().iter().zip(self.mesh.shape());
        let entries = entries.map(|(&entry, &workers)| match entry {
            Shard(TensorAxis(axis)) if is_whole(axis, workers) => Replicate,
            _ => entry,
        });
        Self { placement: Placement::new(entries.collect()), mesh: self.mesh }
    }

    pub(super) fn without_short_cuts(self, shape: &Shape) -> Self {
        self.uncut(&|axis, workers| is_short(shape, axis, workers))
    }

    pub(super) fn ty(&self, tensor: &TensorType) -> Result<Type> {
        DistType::new(tensor.clone(), self.mesh.clone(), self.placement.clone()).map(Type::DTensor)
    }
}

/// Whether some of `workers` would get nothing of `axis`, however it were cut.
pub(super) fn is_short(shape: &Shape, axis: usize, workers: usize) -> bool {
    let Shape::Known(extents) = shape else { return false };
    matches!(extents[axis], PrimExpr::Int(extent) if extent < workers as i64)
}

/// Where each tensor of `ty` is, taking plain ones to be replicated on `mesh`.
pub(super) fn homes_or_replicas(ty: &Type, mesh: &Mesh) -> Vec<Home> {
    let home = |ty| Home::of(ty).unwrap_or_else(|| Home::replicated(mesh));
    ty.tensors().into_iter().map(home).collect()
}

/// `ty` with its tensors at `homes`.
pub(super) fn typed(ty: &Type, homes: &[Home]) -> Result<Type> {
    let mut homes = homes.iter();
    ty.map_tensors(&mut |tensor| match homes.next() {
        Some(home) => home.ty(tensor),
        None => Ok(Type::Tensor(tensor.clone())),
    })
}

/// The redistributions that a run of steps has made, so that none is made twice.
#[derive(Default)]
pub(super) struct Moves(HashMap<(Var, Home), Expr>);

impl Moves {
    /// `value` with its tensors at `homes`. It may be a call that is still to be bound.
    pub(super) fn to(
        &mut self,
        rewriter: &mut Rewriter,
        value: Expr,
        homes: &[Home],
    ) -> Result<Expr> {
        let mut places = value.ty().tensors().into_iter().zip(homes);
        if places.all(|(ty, home)| Home::of(ty).as_ref() == Some(home)) {
            return Ok(value);
        }
        match (value.kind(), value.ty()) {
            (kind, Type::Tuple(tuple)) => {
                let is_bound = matches!(kind, ExprKind::Var(_) | ExprKind::Tuple(_));
                let whole = if is_bound { value.clone() } else { rewriter.emit(&value)? };
                let mut rest = homes;
                let items = (0..).zip(tuple.fields()).map(|(index, field)| {
                    let own = rest.split_off(..field.tensors().len()).unwrap_or_default();
                    self.operand(rewriter, whole.item(index)?, own)
                });
                Expr::tuple(items.collect::<Result<_>>()?)
            }
            (_, Type::Tensor(tensor)) if value.is_constant() => {
                let replica = Home::replicated(&homes[0].mesh).ty(tensor)?;
                self.to(rewriter, value.retyped_constant(replica), homes)
            }
            (_, Type::DTensor(_)) => {
                let Home { mesh, placement } = homes[0].clone();
                let (mesh, placement) = (Argument::Mesh(mesh), Argument::Placement(placement));
                call("dist.redistribute", vec![Argument::Expr(value), mesh, placement])
            }
            (_, ty) => Err(Error::wrong_type(format!(
                "PropagateSharding cannot make an R.DTensor of {value}, which is {ty}"
            ))),
        }
    }

    /// The same, as something that a call can take.
    pub(super) fn operand(
        &mut self,
        rewriter: &mut Rewriter,
        value: Expr,
        homes: &[Home],
    ) -> Result<Expr> {
        let key = match (value.kind(), homes) {
            (ExprKind::Var(var), [home]) => Some((var.clone(), home.clone())),
            _ => None,
        };
        if let Some(moved) = key.as_ref().and_then(|key| self.0.get(key)) {
            return Ok(moved.clone());
        }
        let moved = self.to(rewriter, value, homes)?;
        if !moved.is_step() {
            return Ok(moved);
        }
        let moved = rewriter.emit(&moved)?;
        self.0.extend(key.map(|key| (key, moved.clone())));
        Ok(moved)
    }
}
