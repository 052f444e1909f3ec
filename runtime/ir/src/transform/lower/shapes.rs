//! The shapes of shards. An extent that differs between workers is a symbolic size of its own.

use super::function::Lowering;
use super::survey::Survey;
use super::{call, distributed, layout, map_distributed};
use crate::relax::{Argument, Expr};
use crate::sharding::{cuts, local_extents};
use crate::{DistType, PrimExpr, Shape, TensorType, Type, sizes};
use meshell_api::{Error, Mesh, Result};
use std::collections::HashMap;

/// An extent of a whole tensor, and how it is cut.
type Cut = (PrimExpr, Mesh, Vec<(usize, usize)>);

/// Names the extents of shards, so that those that are equal on every worker have one name.
pub(super) struct LocalSizes<'a> {
    survey: &'a Survey,
    names: HashMap<Cut, PrimExpr>,
    /// The keys of `names` in order, so that those of a branch can be forgotten.
    order: Vec<Cut>,
    tried: usize,
}

impl<'a> LocalSizes<'a> {
    pub(super) fn new(survey: &'a Survey) -> Self {
        Self { survey, names: HashMap::new(), order: Vec::new(), tried: 0 }
    }

    pub(super) fn count(&self) -> usize {
        self.order.len()
    }

    pub(super) fn truncate(&mut self, count: usize) {
        for cut in self.order.drain(count..) {
            self.names.remove(&cut);
        }
    }

    /// The type of one worker's part of a value. The caller gives any new size its value.
    pub(super) fn local_type(&mut self, ty: &Type) -> Result<Type> {
        map_distributed(ty, &mut |dist| {
            Ok(Type::Tensor(TensorType { shape: self.local_shape(dist), ..dist.tensor().clone() }))
        })
    }

    fn local_shape(&mut self, dist: &DistType) -> Shape {
        let Shape::Known(global) = &dist.tensor().shape else { return dist.tensor().shape.clone() };
        let (mesh, placement) = (dist.mesh(), dist.placement());
        let extents = local_extents(global, mesh, placement).into_iter().enumerate();
        let extents = extents.map(|(axis, extent)| {
            let whole = || sizes::simplified(global[axis].clone());
            extent
                .unwrap_or_else(|| self.name((whole(), mesh.clone(), cuts(axis, mesh, placement))))
        });
        Shape::Known(extents.collect())
    }

    fn name(&mut self, cut: Cut) -> PrimExpr {
        while !self.names.contains_key(&cut) {
            let name = format!("local{}", self.tried);
            self.tried += 1;
            if !self.survey.sizes.contains(&name) {
                self.names.insert(cut.clone(), PrimExpr::var(&name));
                self.order.push(cut.clone());
            }
        }
        self.names[&cut].clone()
    }
}

/// The shape of the whole tensor, as an operand.
pub(super) fn global_shape(dist: &DistType) -> Result<Expr> {
    match &dist.tensor().shape {
        Shape::Known(extents) => Ok(Expr::shape(extents.clone())),
        _ => Err(Error::value(format!(
            "the shape of {} is needed here; give its type extents, which may be symbolic",
            Type::DTensor(dist.clone())
        ))),
    }
}

/// This worker's extents, found when the program runs. Outside the mesh it has no value.
pub(super) fn local_shape_call(dist: &DistType) -> Result<Expr> {
    call("dist.local_shape", [Argument::Expr(global_shape(dist)?)].into_iter().chain(layout(dist)))
}

impl Lowering<'_> {
    /// The type of this worker's part of a value that is yet to be computed.
    pub(super) fn allocated_type(&mut self, ty: &Type) -> Result<Type> {
        for dist in distributed(ty) {
            let known = self.sizes.count();
            let shape = self.sizes.local_shape(dist);
            if self.sizes.count() > known {
                self.went_past_tvm = true;
                self.emit(&local_shape_call(dist)?.match_cast(Type::Shape(shape))?)?;
            }
        }
        self.sizes.local_type(ty)
    }

    /// The shape of this worker's part of a tensor of the type `dist`, as an operand.
    pub(super) fn shape_operand(&mut self, dist: &DistType) -> Result<Expr> {
        match self.allocated_type(&Type::DTensor(dist.clone()))?.shape() {
            Some(Shape::Known(extents)) => Ok(Expr::shape(extents.clone())),
            _ => global_shape(dist),
        }
    }

    /// `part`, a worker's part of a value of the type `ty`, with its extents named.
    pub(super) fn sized(&mut self, part: Expr, ty: &Type) -> Result<Expr> {
        let local = self.sizes.local_type(ty)?;
        if local.includes(part.ty()) { Ok(part) } else { part.match_cast(local) }
    }
}
