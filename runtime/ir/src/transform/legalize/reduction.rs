//! The lowerings of operators that reduce or scan along axes.

use super::scalar::{combine, isnan, math};
use super::stage::Stage;
use super::{Kernel, Lowered, Space, at, index, space};
use crate::relax::{Argument, Call};
use crate::tir::{AxisKind, Buffer, Expr, Op, Stmt, Var};
use meshell_api::{DType, Result};

/// Which axes of a shape are reduced.
#[derive(Clone)]
pub(super) struct Reduced {
    shape: Vec<Expr>,
    /// In the order that the call gives them.
    pub(super) axes: Vec<usize>,
    /// Whether they stay in the result, with the extent 1.
    keeps: bool,
}

impl Reduced {
    pub(super) fn of(call: &Call, x: &Buffer) -> Result<Self> {
        let shape = x.shape().to_vec();
        let axes = call.axes(shape.len())?.unwrap_or_else(|| (0..shape.len()).collect());
        Ok(Self { shape, axes, keeps: *call.get("keepdims") == Argument::Bool(true) })
    }

    /// The items of `all` that stand for the axes that are not reduced.
    pub(super) fn outer(&self, all: &[Expr]) -> Vec<Expr> {
        let others = (0..all.len()).filter(|axis| !self.axes.contains(axis));
        others.map(|axis| all[axis].clone()).collect()
    }

    fn result_shape(&self) -> Vec<Expr> {
        if !self.keeps {
            return self.outer(&self.shape);
        }
        let mut shape = self.shape.clone();
        self.axes.iter().for_each(|&axis| shape[axis] = index(1));
        shape
    }

    /// The loops over the result, and those over the reduced axes.
    pub(super) fn spaces(&self) -> [Space; 2] {
        let inner = space("k", &self.shape).into_iter().enumerate();
        let inner = inner.filter(|(axis, _)| self.axes.contains(axis)).map(|(_, each)| each);
        [space("ax", &self.result_shape()), inner.collect()]
    }

    /// The operand's indices, from the variables of [`Self::spaces`].
    pub(super) fn merged(&self, outer: &[Expr], inner: &[Expr]) -> Vec<Expr> {
        let outer = if self.keeps { self.outer(outer) } else { outer.to_vec() };
        let (mut outer, mut inner) = (outer.iter(), inner.iter());
        let next = |axis| if self.axes.contains(&axis) { inner.next() } else { outer.next() };
        (0..self.shape.len()).filter_map(next).cloned().collect()
    }

    /// The number of elements that go into each result, multiplied out in `dtype`.
    pub(super) fn count(&self, dtype: DType) -> Result<Expr> {
        self.axes.iter().try_fold(Expr::int(1, dtype)?, |count, &axis| {
            Expr::binary(Op::Mul, count, self.shape[axis].clone())
        })
    }
}

impl Kernel {
    /// The stage `x_red`.
    pub(super) fn fold(&mut self, op: Op, x: &Buffer, reduced: &Reduced) -> Result<Buffer> {
        let name = format!("{}_red", x.name());
        if x.shape().is_empty() {
            return self.compute(&name, &vec![], |_| at(x, &[]));
        }
        self.reduce(&name, op, reduced.spaces().each_ref(), |outer, inner| {
            at(x, &reduced.merged(outer, inner))
        })
    }

    fn mean(&mut self, x: &Buffer, reduced: &Reduced) -> Result<Buffer> {
        let count = reduced.count(DType::Int64)?.simplified()?;
        // A count past the range of float16 would be infinite.
        self.standalone |= x.dtype() == DType::Float16 && count.as_int() > Some(65504);
        let sum = self.fold(Op::Add, x, reduced)?;
        let count = match count.as_int() {
            _ if sum.dtype().is_float() => count.cast(sum.dtype())?,
            None if !self.standalone => count,
            // Integers have no NaN, so the mean of none is zero.
            _ => count.with(Op::Max, 1)?,
        };
        self.arithmetic(Op::Div, &sum, count)
    }

    fn variance(&mut self, call: &Call) -> Result<Buffer> {
        let [x] = self.inputs(call)?;
        let reduced = Reduced::of(call, &x)?;
        let mean = self.mean(&x, &Reduced { keeps: true, ..reduced.clone() })?;
        let deviation = self.arithmetic(Op::Sub, &x, &mean)?;
        let squared = self.arithmetic(Op::Mul, &deviation, &deviation)?;
        self.mean(&squared, &reduced)
    }
}

/// A sum, product, maximum or minimum.
pub(crate) fn fold(call: &Call, mut kernel: Kernel, op: Op) -> Result<Lowered> {
    let operand = call.operands().next().expect("there is one operand");
    let (shape, dtype) = kernel.layout(operand.ty())?;
    let reduced = Reduced::of(call, &Buffer::new("", shape, dtype, "global"))?;
    if matches!(op, Op::Add | Op::Mul) && reduced.count(DType::Int64)?.as_int() == Some(0) {
        let value = kernel.identity(op, dtype)?;
        let result = kernel.compute("T_full", &reduced.spaces()[0], |_| Ok(value))?;
        return kernel.finish("full", &[result]);
    }
    let x = kernel.input(operand)?;
    let result = kernel.fold(op, &x, &reduced)?;
    kernel.finish(call.operator().name, &[result])
}

pub(crate) fn mean(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [x] = kernel.inputs(call)?;
    let result = kernel.mean(&x, &Reduced::of(call, &x)?)?;
    kernel.finish("mean", &[result])
}

pub(crate) fn variance(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let result = kernel.variance(call)?;
    kernel.finish("variance", &[result])
}

pub(crate) fn deviation(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let variance = kernel.variance(call)?;
    let dtype = if variance.dtype().is_float() { variance.dtype() } else { DType::Float32 };
    let result = kernel.map(&variance, |x| math("sqrt", [x.cast(dtype)?]))?;
    kernel.finish("std", &[result])
}

/// The place of the first maximum or minimum, as `extreme` says.
pub(crate) fn position(call: &Call, mut kernel: Kernel, extreme: Op) -> Result<Lowered> {
    let [x] = kernel.inputs(call)?;
    let reduced = Reduced::of(call, &x)?;
    let ([spatial, inner], name) = (reduced.spaces(), format!("{}_red", x.name()));
    if kernel.standalone {
        // Two plain reductions can each be done in any order. As in NumPy, a NaN wins.
        let best = kernel.fold(extreme, &x, &reduced)?;
        let result = kernel.reduce("position", Op::Min, [&spatial, &inner], |outer, along| {
            let (value, [_, never]) =
                (at(&x, &reduced.merged(outer, along))?, Expr::limits(DType::Int64));
            let is_best = Expr::binary(Op::Eq, value.clone(), at(&best, outer)?)?;
            let wins = Expr::binary(Op::Or, is_best, isnan(value)?)?;
            Expr::select(wins, raveled(along, &inner)?, never)
        })?;
        return kernel.finish(call.operator().name, &[result]);
    }
    let (mut stage, vars) = Stage::new(&format!("{name}_temp"), &spatial, &inner)?;
    let (outer, along) = vars.split_at(spatial.len());
    let value = kernel.widened(at(&x, &reduced.merged(outer, along))?)?;
    let place = raveled(along, &inner)?;
    let places = stage.define(&format!("{name}_temp_v0"), DType::Int64);
    let values = stage.define(&format!("{name}_temp_v1"), value.dtype());

    let (best_place, best) = (at(&places, outer)?, at(&values, outer)?);
    let beats = if extreme == Op::Max { Op::Gt } else { Op::Lt };
    let better = Expr::binary(beats, best.clone(), value.clone())?;
    let tied = Expr::binary(Op::Eq, best.clone(), value.clone())?;
    let earlier = Expr::binary(Op::Lt, best_place.clone(), place.clone())?;
    let stays = Expr::binary(Op::Or, better.clone(), Expr::binary(Op::And, tied, earlier)?)?;
    // TVM starts from -1, which is its answer when every element equals the starting value.
    let first = index(-1);
    let updates = [
        (&places, first, Expr::select(stays, best_place, place)?),
        (&values, kernel.identity(extreme, value.dtype())?, Expr::select(better, best, value)?),
    ];
    let mut stores = Vec::new();
    for (tensor, start, next) in updates {
        let var = Var::new(&format!("v_{}", tensor.name()), tensor.dtype());
        stage.block.init.push(Stmt::store(tensor, outer.to_vec(), start)?);
        stage.block.body.push(Stmt::Bind(var.clone(), next));
        stores.push(Stmt::store(tensor, outer.to_vec(), var.into())?);
    }
    stage.block.body.extend(stores);
    kernel.stages.push(stage);
    let result = kernel.compute(&name, &spatial, |indices| at(&places, indices))?;
    kernel.finish(call.operator().name, &[result])
}

/// The place in row-major order of the element at `indices` of `space`.
fn raveled(indices: &[Expr], space: &Space) -> Result<Expr> {
    let place = indices.iter().zip(space).try_fold(index(0), |place, (var, (_, extent))| {
        Expr::binary(Op::Add, Expr::binary(Op::Mul, place, extent.clone())?, var.clone())
    });
    place?.simplified()
}

/// As in TVM, the pass leaves `R.cumsum` alone.
pub(crate) fn cumsum(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    if !kernel.standalone {
        return Ok(Lowered::Kept);
    }
    let [x] = kernel.inputs(call)?;
    let (shape, dtype) = kernel.result()?;
    let axis = call.axes(x.shape().len())?.map(|axes| axes[0]);
    let (mut stage, here) = Stage::new("cumsum", &space("ax", &shape), &vec![])?;
    let along = axis.unwrap_or(0);
    stage.block.axes[along].kind = AxisKind::Scan;
    let mut before = here.clone();
    before[along] = here[along].clone().with(Op::Sub, 1)?;
    let element = |indices: &[Expr]| {
        let indices =
            if axis.is_some() { indices.to_vec() } else { unraveled(&indices[0], x.shape())? };
        kernel.widened(at(&x, &indices)?.cast(dtype)?)
    };
    let (first, term) = match call.get("exclusive") {
        Argument::Bool(true) => (Expr::int(0, dtype)?, element(&before)?),
        _ => (element(&here)?, element(&here)?),
    };
    let sums = stage.define("cumsum", term.dtype());
    let plus = if dtype == DType::Bool { Op::Or } else { Op::Add };
    let later = combine(plus, at(&sums, &before)?, term)?;
    let value = Expr::if_then_else(here[along].clone().with(Op::Eq, 0)?, first, later)?;
    stage.block.body.push(Stmt::store(&sums, here, value)?);
    kernel.stages.push(stage);
    kernel.finish("cumsum", &[sums])
}

/// The indices of the element at `place` in row-major order.
fn unraveled(place: &Expr, shape: &[Expr]) -> Result<Vec<Expr>> {
    let (mut rest, mut indices) = (place.clone(), Vec::new());
    for extent in shape.iter().rev() {
        let extent = if extent.as_int() == Some(0) { index(1) } else { extent.clone() };
        indices.insert(0, Expr::binary(Op::FloorMod, rest.clone(), extent.clone())?);
        rest = Expr::binary(Op::FloorDiv, rest, extent)?;
    }
    Ok(indices)
}
