//! How distributed parameters reach the workers, from outside and from other functions.

use super::function::{Lowering, Value};
use super::shapes::LocalSizes;
use super::survey::Survey;
use super::{Arrival, call, distributed, layout, map_distributed};
use crate::relax::{Argument, Expr, ExprKind, Function, Var, match_sizes};
use crate::{CallableType, DistType, PrimExpr, Shape, Type};
use meshell_api::{AxisPlacement, DType, Error, Result, TensorAxis};
use std::collections::{BTreeSet, HashMap, HashSet};

/// The sizes that a worker could not read off its shards, if only because it has none.
pub(super) fn passed_sizes(function: &Function) -> Vec<String> {
    let mut names = BTreeSet::new();
    for dist in function.params.iter().flat_map(|param| distributed(param.ty())) {
        if let Shape::Known(extents) = &dist.tensor().shape {
            names.extend(extents.iter().flat_map(PrimExpr::vars));
        }
    }
    for param in function.params.iter().filter(|param| *param.ty() == Type::Prim(DType::Int64)) {
        names.remove(param.name());
    }
    names.into_iter().map(str::to_owned).collect()
}

pub(super) fn new_params(
    function: &Function,
    arrival: Arrival,
    sizes: &mut LocalSizes,
) -> Result<Vec<Var>> {
    let mut params = Vec::new();
    for param in &function.params {
        let ty = match arrival {
            Arrival::Sharded => sizes.local_type(param.ty())?,
            Arrival::OnWorker0 => {
                map_distributed(param.ty(), &mut |dist| Ok(Type::Tensor(dist.tensor().clone())))?
            }
        };
        params.push(Var::new(param.name(), ty));
    }
    let passed: Vec<_> = passed_sizes(function).iter().map(|name| PrimExpr::var(name)).collect();
    if arrival == Arrival::Sharded && !passed.is_empty() {
        params.push(Var::new("sizes", Type::Shape(Shape::Known(passed))));
    }
    Ok(params)
}

/// The type that `function` has once it takes shards.
pub(super) fn sharded_type(function: &Function, survey: &Survey) -> Result<Type> {
    let mut sizes = LocalSizes::new(survey);
    let params = new_params(function, Arrival::Sharded, &mut sizes)?;
    let types: Vec<Type> = params.iter().map(|param| param.ty().clone()).collect();
    let mut known: HashSet<&str> =
        types.iter().flat_map(Type::extents).flat_map(PrimExpr::vars).collect();
    known.extend(function.ret_ty.extents().into_iter().flat_map(PrimExpr::vars));
    let result = sizes.local_type(&function.ret_ty)?;
    let result = result.substituted(&|name| known.contains(name).then(|| PrimExpr::var(name)));
    CallableType::new(types.clone(), result, function.pure).map(Type::Callable)
}

impl Lowering<'_> {
    /// Gives each distributed parameter its value: this worker's part of what worker 0 was passed.
    pub(super) fn deal_params(&mut self) -> Result<()> {
        for (old, new) in self.dealt.clone() {
            let part = self.deal(new.into(), old.ty())?;
            self.values.insert(old.clone(), Value::new(part, old.ty().clone()));
        }
        Ok(())
    }

    fn deal(&mut self, whole: Expr, ty: &Type) -> Result<Expr> {
        match ty {
            Type::DTensor(dist) => {
                let part = self.part_of_worker0(whole, dist)?;
                let part = self.sized(part, ty)?;
                self.emit(&part)
            }
            Type::Tuple(tuple) if distributed(ty).next().is_some() => {
                let fields = (0..).zip(tuple.fields());
                let items = fields.map(|(index, field)| self.deal(whole.item(index)?, field));
                Expr::tuple(items.collect::<Result<_>>()?)
            }
            _ => Ok(whole),
        }
    }

    fn part_of_worker0(&mut self, whole: Expr, dist: &DistType) -> Result<Expr> {
        let whole = Argument::Expr(whole);
        match (dist.placement().axes(), self.even_cut(dist)) {
            ([AxisPlacement::Replicate], _) if self.as_tvm => {
                call("ccl.broadcast_from_worker0", [whole])
            }
            (_, Some([workers, axis])) => call("ccl.scatter_from_worker0", [whole, workers, axis]),
            _ => {
                self.went_past_tvm = true;
                call("dist.shard_from_worker0", [whole].into_iter().chain(layout(dist)))
            }
        }
    }

    /// The number of workers and the axis, if TVM's operators can make the shards of `dist`.
    pub(super) fn even_cut(&self, dist: &DistType) -> Option<[Argument; 2]> {
        let (&[AxisPlacement::Shard(TensorAxis(axis))], Shape::Known(extents)) =
            (dist.placement().axes(), &dist.tensor().shape)
        else {
            return None;
        };
        let workers = dist.mesh().shape()[0] as i64;
        let is_even = matches!(extents[axis], PrimExpr::Int(extent) if extent % workers == 0);
        (self.as_tvm && is_even).then_some([Argument::Int(workers), Argument::Int(axis as i64)])
    }

    /// The call of a function, whose result has the type `ty`.
    pub(super) fn apply(&mut self, callee: &Expr, given: &[Expr], ty: &Type) -> Result<Expr> {
        let sharded = match callee.kind() {
            ExprKind::Global(name) => {
                self.program.callees.get(&**name).zip(self.program.module.functions.get(&**name))
            }
            _ => None,
        };
        let Some((callee, function)) = sharded else {
            let Type::Callable(callable) = callee.ty() else { return callee.apply(given.to_vec()) };
            let pairs = given.iter().zip(callable.params());
            let arguments = pairs.map(|(given, param)| self.operand_as(given, param));
            let arguments = arguments.collect::<Result<_>>()?;
            return self.typed(callee)?.apply(arguments);
        };
        self.went_past_tvm = true;
        let (mut arguments, mut values) = (Vec::new(), HashMap::new());
        for (given, param) in given.iter().zip(&function.params) {
            arguments.push(self.operand_as(given, param.ty())?);
            match_sizes(param.ty(), given.ty(), &mut values);
        }
        let sizes = passed_sizes(function).into_iter().map(|name| {
            values.remove(&*name).cloned().ok_or_else(|| {
                Error::value(format!(
                    "the arguments of {callee} do not give its size {name}; name their extents by R.match_cast"
                ))
            })
        });
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        arguments.extend((!sizes.is_empty()).then(|| Expr::shape(sizes)));
        self.sized(callee.apply(arguments)?, ty)
    }
}
