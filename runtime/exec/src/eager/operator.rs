//! Plans a call of an operator.

use super::recipe::{Attribute, Computation, Form, Reading, Recipe, Slot, Work};
use super::rules::{self, Outline};
use super::{Input, Motion, Plan, Routine, Source};
use crate::collectives::settled_form;
use crate::compute::{Operation, stand_in};
use meshell_api::AxisPlacement::{Partial, Shard};
use meshell_api::{DTensorType, DType, Error, Mesh, Placement, ReduceOp, Result, TensorAxis};
use meshell_ir::relax::{Argument, Call, Expr, ExprKind, Kind, Var};
use meshell_ir::sharding::{self, PendingSum, Rule};
use meshell_ir::{PrimExpr, Shape, TensorType, Type};
use meshell_session::Local;
use meshell_tensor::{Scalar, Tensor};

/// A tensor among the operands. Host arrays and numbers count as replicated.
pub(super) struct Leaf {
    pub ty: DTensorType,
    pub number: Option<Scalar>,
    param: &'static str,
    input: usize,
    item: Option<usize>,
}

/// One way to run the call.
struct Way {
    cuts: sharding::Plan,
    motions: Vec<Motion>,
}

/// With a `routine`, the workers run that in the place of `operation`.
pub(super) fn plan(
    operation: &Operation,
    inputs: &[Input],
    routine: Option<&Routine>,
) -> Result<Plan> {
    let name = operation.operator().name;
    let title = routine.map_or_else(|| format!("R.{name}"), |it| format!("np.{}", it.name()));
    let missing = || Error::wrong_type(format!("{title} was given no DTensor"));
    let mesh = inputs.iter().find_map(mesh_of).ok_or_else(missing)?;
    let mut reader = Reader { operation, mesh, leaves: Vec::new() };
    let (typed, operands) = reader.read(inputs)?;
    let (ExprKind::Call(call), leaves) = (typed.kind(), reader.leaves) else {
        unreachable!("it was made as a call")
    };
    let outlines = outlines(call, typed.ty(), inputs)?;
    let mut rule = rules::rule(call, &leaves, &outlines);
    if routine.is_some() {
        rule.pending_sum = PendingSum::Never;
    }
    let Way { cuts, motions } = cheapest(&rule, mesh, &leaves, &outlines)?;

    // A sum is left pending, unless rounding its terms would cost more than sending them wide.
    let reduction = cuts.pending.iter().flatten().next().copied();
    let widens = reduction.is_some()
        && outlines[0].0.is_narrow_float()
        && !matches!(name, "matmul" | "take");
    let combines = reduction.filter(|op| widens || *op != ReduceOp::Sum);
    let result = |((dtype, shape), placement): (&Outline, &Placement)| {
        let placement =
            if combines.is_some() { placement.clone() } else { in_terms(placement, &cuts) };
        meshell_tensor::byte_size(*dtype, shape)?;
        DTensorType::new(shape, *dtype, mesh.clone(), placement)
    };
    let results = outlines.iter().zip(&cuts.outputs).map(result).collect::<Result<Vec<_>>>()?;
    let combination =
        combines.map(|_| combination(name, &results[0], &cuts, widens)).transpose()?;

    let is_mean = name == "mean" && reduction.is_some();
    let reduced = leaves[0]
        .ty
        .shape()
        .iter()
        .enumerate()
        .filter(|(axis, _)| is_mean && !rule.outputs[0].contains(&rule.inputs[0][*axis]));
    let count: f64 = reduced.map(|(_, &extent)| extent as f64).product();
    let along = (0..mesh.ndim()).filter(|&axis| cuts.pending[axis].is_some());
    let gives_tuple = matches!(typed.ty(), Type::Tuple(_));
    let work = Work::Compute(Computation {
        operator: if is_mean { "sum" } else { name }.to_owned(),
        attributes: operation.attributes().iter().map(Attribute::of).collect(),
        routine: routine.cloned(),
        operands,
        results: results.iter().map(Form::of).collect(),
        gives_tuple,
        is_lookup: name == "take" && reduction.is_some(),
        widens,
        divisor: is_mean.then_some(count),
        combination: combines.map(|op| (op.code(), along.collect())),
    });

    let source = |(place, (leaf, motion)): (usize, (&Leaf, Motion))| {
        let (reading, motion) = match leaf.number {
            Some(_) => (Reading::Number(leaf.ty.dtype().code()), None),
            None => motion.settled(&leaf.ty),
        };
        let motion = motion.map(|it| it.because(reason(&title, leaf, place, &rule, &cuts)));
        (reading, Source { input: leaf.input, item: leaf.item, motion, dtype: leaf.ty.dtype() })
    };
    let (readings, sources) = leaves.iter().zip(motions).enumerate().map(source).unzip();
    let replicas = Some(results[0].replica_groups()).filter(|groups| groups[0].len() > 1);
    Ok(Plan {
        mesh: mesh.clone(),
        sources,
        combination,
        results,
        gives_tuple,
        is_view: false,
        recipe: Recipe::encode(mesh, readings, work),
        replicas: replicas.unwrap_or_default(),
    })
}

/// The plan of `R.permute_dims`, without its copy.
pub(super) fn transpose(tensor: &DTensorType, order: &[usize]) -> Result<Plan> {
    let axes = Argument::Ints(order.iter().map(|&axis| axis as i64).collect());
    let operation = Operation::named("permute_dims")?.with("axes", axes)?;
    let copying = plan(&operation, &[Input::Distributed(tensor)], None)?;
    if copying.sources[0].motion.is_some() {
        return Ok(copying);
    }
    let (readings, work) =
        (vec![Reading::Whole(Form::of(tensor))], Work::Transpose(order.to_vec()));
    Ok(Plan { is_view: true, recipe: Recipe::encode(tensor.mesh(), readings, work), ..copying })
}

fn mesh_of<'a>(input: &Input<'a>) -> Option<&'a Mesh> {
    match input {
        Input::Distributed(ty) => Some((*ty).mesh()),
        Input::List(items) => items.iter().find_map(mesh_of),
        _ => None,
    }
}

/// The type on `mesh` of an input that is a DTensor or a host array.
pub(super) fn tensor_type(input: &Input, mesh: &Mesh) -> Result<Option<DTensorType>> {
    match *input {
        Input::Distributed(ty) if ty.mesh() != mesh => Err(Error::value(format!(
            "the operands are on different meshes, {mesh} and {}; \
             move one with x.redistribute(placement, mesh=y.mesh)",
            ty.mesh()
        ))),
        Input::Distributed(ty) => Ok(Some(ty.clone())),
        Input::Host(dtype, shape) => {
            DTensorType::new(shape, dtype, mesh.clone(), Placement::replicated(mesh)).map(Some)
        }
        _ => Ok(None),
    }
}

fn known(shape: &[usize]) -> Shape {
    Shape::Known(shape.iter().map(|&extent| PrimExpr::Int(extent as i64)).collect())
}

/// Makes the call on whole tensors, and notes what the workers are to put in their places.
struct Reader<'a> {
    operation: &'a Operation,
    mesh: &'a Mesh,
    leaves: Vec<Leaf>,
}

impl Reader<'_> {
    fn read(&mut self, inputs: &[Input]) -> Result<(Expr, Vec<Slot>)> {
        let (mut exprs, mut slots) = (Vec::new(), Vec::new());
        for (place, (param, input)) in self.operation.operand_params().zip(inputs).enumerate() {
            let (expr, slot) = match input {
                Input::None => (None, Slot::None),
                _ if param.kind == Kind::Shape => (Some(shape(input)?), Slot::ResultShape),
                Input::Number(number) if Operation::takes_tensor(param) => {
                    let peers = inputs.iter().map(peer).collect::<Result<Vec<_>>>()?;
                    let dtype = self.operation.tensor_of(*number, param, &peers)?.dtype();
                    let (expr, slot) =
                        self.single(&Input::Host(dtype, &[]), param.name, place, None)?;
                    self.leaves.last_mut().expect("it was just added").number = Some(*number);
                    (Some(expr), slot)
                }
                Input::List(items) => {
                    let items = items.iter().enumerate();
                    let items =
                        items.map(|(at, item)| self.single(item, param.name, place, Some(at)));
                    let (exprs, slots) = items.collect::<Result<Vec<_>>>()?.into_iter().unzip();
                    (Some(Expr::tuple(exprs)?), Slot::List(slots))
                }
                _ => self
                    .single(input, param.name, place, None)
                    .map(|(expr, slot)| (Some(expr), slot))?,
            };
            exprs.push(expr);
            slots.push(slot);
        }
        Ok((self.operation.call(exprs)?, slots))
    }

    fn single(
        &mut self,
        value: &Input,
        param: &'static str,
        input: usize,
        item: Option<usize>,
    ) -> Result<(Expr, Slot)> {
        if let Some(ty) = tensor_type(value, self.mesh)? {
            let whole = TensorType::new(known(ty.shape()), Some(ty.dtype()));
            self.leaves.push(Leaf { ty, number: None, param, input, item });
            return Ok((Var::new("", Type::Tensor(whole)).into(), Slot::Source));
        }
        let constant = peer(value)?;
        let slot = match constant {
            Local::Bool(value) => Slot::Bool(value),
            Local::Int(value) => Slot::Int(value),
            Local::Float(value) => Slot::Float(value),
            _ => Slot::None,
        };
        Ok((stand_in(&constant)?, slot))
    }
}

/// A value that gives a number beside it the same dtype as `input` does.
fn peer(input: &Input) -> Result<Local> {
    Ok(match *input {
        Input::Number(Scalar::Bool(value)) => Local::Bool(value),
        Input::Number(Scalar::Float(value)) => Local::Float(value),
        Input::Number(Scalar::Int(value)) => {
            Scalar::Int(value).check_fits(DType::Int64).map(|()| Local::Int(value as i64))?
        }
        Input::Distributed(ty) => Local::Tensor(Tensor::zeros(ty.dtype(), &[])?),
        Input::Host(dtype, _) => Local::Tensor(Tensor::zeros(dtype, &[])?),
        _ => Local::None,
    })
}

fn shape(input: &Input) -> Result<Expr> {
    let extent = |item: &Input| match item {
        Input::Number(Scalar::Int(extent)) => i64::try_from(*extent).ok().map(PrimExpr::Int),
        _ => None,
    };
    let extents = match input {
        // A call would read 0 as the operand's extent.
        Input::Shape(extents) if extents.contains(&0) => {
            return Ok(Var::new("", Type::Shape(Shape::Rank(extents.len()))).into());
        }
        Input::Shape(extents) => Some(extents.iter().copied().map(PrimExpr::Int).collect()),
        Input::List(items) => items.iter().map(extent).collect(),
        _ => None,
    };
    extents.map(Expr::shape).ok_or_else(|| Error::wrong_type("a shape is a list of integers"))
}

fn outlines(call: &Call, result: &Type, inputs: &[Input]) -> Result<Vec<Outline>> {
    let exact = call.operands().zip(inputs).map(|(operand, input)| match input {
        Input::Shape(extents) => Expr::shape(extents.iter().copied().map(PrimExpr::Int).collect()),
        _ => operand.clone(),
    });
    let result = match inputs.iter().any(|input| matches!(input, Input::Shape(_))) {
        true => call.type_on(exact.collect())?,
        false => result.clone(),
    };
    let tensors = result.tensors().into_iter().filter_map(Type::tensor);
    let outlines: Option<Vec<_>> = tensors.map(|it| settled_form(it.dtype, &it.shape)).collect();
    outlines.filter(|outlines| !outlines.is_empty()).ok_or_else(|| {
        let name = call.operator().name;
        Error::value(format!("R.{name}: these operands give no tensor of a known shape: {result}"))
    })
}

/// `placement` with `P` wherever a reduction is left to be done.
fn in_terms(placement: &Placement, cuts: &sharding::Plan) -> Placement {
    let entries = placement.axes().iter().zip(&cuts.pending);
    Placement::new(entries.map(|(&entry, op)| if op.is_some() { Partial } else { entry }).collect())
}

/// The rule's own choice, unless operands conflict and it sends less to let another one give way.
fn cheapest(rule: &Rule, mesh: &Mesh, leaves: &[Leaf], outlines: &[Outline]) -> Result<Way> {
    let shapes: Vec<Shape> = leaves.iter().map(|leaf| known(leaf.ty.shape())).collect();
    let results: Vec<Shape> = outlines.iter().map(|(_, shape)| known(shape)).collect();
    let results: Vec<_> = results.iter().map(|shape| (shape, None)).collect();
    let way = |yielding: Option<usize>| -> Result<Way> {
        let replicated = Placement::replicated(mesh);
        let inputs = shapes.iter().zip(leaves).enumerate().map(|(place, (shape, leaf))| {
            (shape, if Some(place) == yielding { &replicated } else { leaf.ty.placement() })
        });
        let cuts = rule.plan(mesh, &inputs.collect::<Vec<_>>(), &results);
        let motions = leaves.iter().zip(&cuts.inputs).map(|(it, to)| Motion::new(&it.ty, mesh, to));
        Ok(Way { motions: motions.collect::<Result<_>>()?, cuts })
    };
    let cost = |Way { cuts, motions }: &Way| -> Result<u128> {
        let ((dtype, shape), summed) = (&outlines[0], &cuts.outputs[0]);
        let terms = DTensorType::new(shape, *dtype, mesh.clone(), in_terms(summed, cuts))?;
        let later = Motion::new(&terms, mesh, summed)?;
        Ok(motions.iter().chain([&later]).map(Motion::total_bytes).sum())
    };
    let mut best = way(None)?;
    let is_cut = |&place: &usize| {
        leaves[place].ty.placement().axes().iter().any(|it| matches!(it, Shard(_)))
    };
    let cut: Vec<usize> = (0..leaves.len()).filter(is_cut).collect();
    if (2..=3).contains(&cut.len()) && !best.motions.iter().all(Motion::is_free) {
        for place in cut {
            let other = way(Some(place))?;
            if cost(&other)? < cost(&best)? {
                best = other;
            }
        }
    }
    Ok(best)
}

/// Any reduction sends what an allreduce of terms does.
fn combination(
    name: &str,
    result: &DTensorType,
    cuts: &sharding::Plan,
    widens: bool,
) -> Result<Motion> {
    let (mesh, placement) = (result.mesh(), result.placement());
    let dtype = if widens { DType::Float32 } else { result.dtype() };
    let terms = DTensorType::new(result.shape(), dtype, mesh.clone(), in_terms(placement, cuts))?;
    Ok(Motion::new(&terms, mesh, placement)?.because(match name {
        "sum" | "mean" => format!("R.{name} adds up a cut axis in float32, and rounds once"),
        _ => format!("R.{name} runs along an axis that is cut"),
    }))
}

fn reason(title: &str, leaf: &Leaf, place: usize, rule: &Rule, cuts: &sharding::Plan) -> String {
    let operand = match leaf.item {
        Some(item) => format!("{}[{item}]", leaf.param),
        None => leaf.param.to_owned(),
    };
    let changes =
        leaf.ty.placement().axes().iter().zip(cuts.inputs[place].axes()).zip(&cuts.factors);
    let reasons = changes.filter(|((old, new), _)| old != new).filter_map(|((old, _), chosen)| {
        Some(match *old {
            Partial => format!("{title} needs the value of {operand}, which is a pending sum"),
            Shard(TensorAxis(axis)) => match (rule.inputs[place][axis], chosen) {
                (None, _) => format!("{title} needs all of axis {axis} of {operand}"),
                (_, Some(_)) => {
                    format!("the cut of axis {axis} of {operand} does not match another operand's")
                }
                (_, None) => {
                    format!("{title} cannot keep the pieces of axis {axis} of {operand} apart")
                }
            },
            _ => return None,
        })
    });
    let mut reasons: Vec<String> = reasons.collect();
    reasons.dedup();
    if reasons.is_empty() {
        return format!("{operand} has to be cut as the other operands are");
    }
    reasons.join("; ")
}
