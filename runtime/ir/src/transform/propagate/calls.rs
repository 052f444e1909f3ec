//! Makes a call of an operator, a TIR function or a packed function on DTensors.

use super::distribute::Distributor;
use super::form::{Form, distributed_cache_function};
use super::moves::{Home, homes_or_replicas, typed};
use crate::relax::{Argument, Call, Expr, Rewriter, Scalar};
use crate::sharding::{Factor, Plan, Rule};
use crate::transform;
use crate::{Shape, TensorType, Type};
use meshell_api::AxisPlacement::Shard;
use meshell_api::{DType, Mesh, Placement, Result, TensorAxis};

/// TVM prints these on an operand that they need whole, so the gather is left to the lowering.
const GATHERED_LATER: [&str; 5] = ["call_tir", "dist.call_tir", "nn.softmax", "std", "variance"];

/// What `LegalizeOps` makes of the collectives that have no meaning for a DTensor.
const PER_WORKER: [&str; 2] = ["runtime.disco.allgather", "runtime.disco.scatter_from_worker0"];

impl Distributor<'_, '_> {
    /// The new call, after the steps that bring its operands where it needs them.
    pub(super) fn call(
        &mut self,
        rewriter: &mut Rewriter,
        value: &Expr,
        call: &Call,
        wanted: &[Home],
    ) -> Result<Expr> {
        let operands = call.operands().map(|operand| rewriter.expr(operand));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let inputs: Vec<&Type> = operands.iter().flat_map(|input| input.ty().tensors()).collect();
        let mesh = &mesh_of_call(&inputs, wanted).unwrap_or_else(|| self.mesh.clone());
        let given = inputs.iter().map(|ty| Home::of(ty).filter(|home| home.mesh == *mesh));
        let given: Vec<_> =
            given.map(|home| home.unwrap_or_else(|| Home::replicated(mesh))).collect();
        let results = homes_or_replicas(value.ty(), mesh);
        let form = Form::of(call);
        let (needed, results) = match form {
            Form::Operator => {
                let rule = call.sharding_rule();
                let plan = plan(&rule, mesh, &inputs, &given, value.ty());
                (needs(call, &rule, &plan, given), results)
            }
            Form::Kernel => {
                let rule = related(&*self.context.kernel_rule(call)?);
                let plan = plan(&rule, mesh, &inputs, &given, value.ty());
                let outputs = value.ty().tensors().into_iter().zip(&plan.outputs);
                let outputs = outputs.filter_map(|(ty, placement)| {
                    let home = Home { mesh: mesh.clone(), placement: placement.clone() };
                    Some(home.without_short_cuts(ty.shape()?))
                });
                let results = if inputs.is_empty() { wanted.to_vec() } else { outputs.collect() };
                (needs(call, &rule, &plan, given), results)
            }
            Form::CacheAppend => {
                (given.into_iter().map(|home| self.cache_home(call, home)).collect(), results)
            }
            Form::CacheView => match wanted {
                [home] if value.ty().tensor().is_some() => {
                    (given, vec![self.cache_home(call, home.clone())])
                }
                _ => return Err(call.error("give a KV cache's view its tensor type, in ty_args")),
            },
            Form::Packed
                if let Argument::Str(name) = call.get("func")
                    && PER_WORKER.contains(&name.as_str()) =>
            {
                return Err(call.error(format!(
                    "{name} takes each worker's own tensor, not an R.DTensor; \
                     state the placement with R.dist.annotate_sharding"
                )));
            }
            Form::Packed => (vec![Home::replicated(mesh); inputs.len()], results),
            Form::Unplaced | Form::Annotation(_) => (given, results),
        };
        let mut rest = &needed[..];
        let moved = operands.iter().map(|operand| {
            let own = rest.split_off(..operand.ty().tensors().len()).unwrap_or_default();
            self.moves.operand(rewriter, operand.clone(), own)
        });
        let new = rebuilt(call, moved.collect::<Result<_>>()?, &results, mesh)?;
        if !(matches!(call.operator().name, "arange" | "full") && call.tensors().is_empty()) {
            return Ok(new);
        }
        // It has no operand to take a mesh from, and every worker computes the same.
        let layout =
            [Argument::Mesh(mesh.clone()), Argument::Placement(Placement::replicated(mesh))];
        let range = Argument::Expr(rewriter.emit(&new)?);
        transform::call("dist.redistribute", [range].into_iter().chain(layout))
    }

    /// Where the rows of the cache that `call` uses are: at `home`, if this is its first use.
    fn cache_home(&mut self, call: &Call, home: Home) -> Home {
        // A cache grows along its first axis, so pieces of that axis would interleave.
        let home = home.uncut(&|axis, _| axis == 0);
        match self.layout.caches.of(call) {
            Some(cache) => self.caches.entry(cache).or_insert(home).clone(),
            None => home,
        }
    }
}

/// That of the operands, or if they disagree that of the result.
fn mesh_of_call(inputs: &[&Type], wanted: &[Home]) -> Option<Mesh> {
    let mut meshes = inputs.iter().filter_map(|ty| Home::of(ty)).map(|home| home.mesh);
    let (first, result) = (meshes.next(), wanted.first().map(|home| home.mesh.clone()));
    if meshes.all(|mesh| Some(mesh) == first) { first.or(result) } else { result.or(first) }
}

fn plan(rule: &Rule, mesh: &Mesh, inputs: &[&Type], given: &[Home], result: &Type) -> Plan {
    let shapes = inputs.iter().filter_map(|ty| ty.shape());
    let inputs: Vec<_> = shapes.zip(given.iter().map(|home| &home.placement)).collect();
    let outputs = result.tensors().into_iter().filter_map(|ty| Some((ty.shape()?, None)));
    rule.plan(mesh, &inputs, &outputs.collect::<Vec<_>>())
}

/// As in TVM, a TIR function's results are sharded like the inputs that they are related to, even
/// where the lowering has to gather to compute them.
fn related(rule: &Rule) -> Rule {
    let cut = |&factor| if factor == Factor::Whole { Factor::Parallel } else { factor };
    Rule { factors: rule.factors.iter().map(cut).collect(), ..rule.clone() }
}

/// Where the text of the call must have its inputs.
fn needs(call: &Call, rule: &Rule, plan: &Plan, given: Vec<Home>) -> Vec<Home> {
    let gathers_later = GATHERED_LATER.contains(&call.operator().name);
    let inputs = given.into_iter().zip(&plan.inputs).zip(&rule.inputs);
    let homes = inputs.map(|((Home { mesh, placement }, planned), factors)| {
        let entries = placement.axes().iter().zip(planned.axes()).zip(&plan.factors);
        let entries = entries.map(|((&own, &planned), cut)| match own {
            Shard(TensorAxis(axis))
                if gathers_later && (cut.is_none() || factors.get(axis) == Some(&None)) =>
            {
                own
            }
            _ => planned,
        });
        Home { placement: Placement::new(entries.collect()), mesh }
    });
    homes.collect()
}

/// `call` on other operands. The types that it states get the homes `results`.
fn rebuilt(call: &Call, operands: Vec<Expr>, results: &[Home], mesh: &Mesh) -> Result<Expr> {
    let (mut operands, mut results) = (operands.into_iter(), results);
    let arguments = call.arguments().map(|(_, argument)| {
        Ok(match argument {
            Argument::Expr(_) => operands.next().map_or(Argument::None, Argument::Expr),
            Argument::Exprs(old) => Argument::Exprs(operands.by_ref().take(old.len()).collect()),
            Argument::Str(name) if let Some(name) = distributed_cache_function(name) => {
                Argument::Str(name)
            }
            Argument::Types(types) => {
                let types = types.iter().map(|ty| {
                    typed(ty, results.split_off(..ty.tensors().len()).unwrap_or_default())
                });
                Argument::Types(types.collect::<Result<_>>()?)
            }
            other => other.clone(),
        })
    });
    let mut arguments = arguments.collect::<Result<Vec<_>>>()?;
    match (call.operator().name, call.dtype("dtype")) {
        ("call_tir", _) => transform::call("dist.call_tir", arguments),
        // They have no operand to take a mesh from.
        (name @ ("zeros" | "ones"), Some(dtype)) => {
            arguments.insert(1, Argument::Expr(constant(name == "ones", dtype, mesh)?));
            transform::call("full", arguments)
        }
        _ => call.operator().call(arguments),
    }
}

fn constant(is_one: bool, dtype: DType, mesh: &Mesh) -> Result<Expr> {
    let value = match dtype {
        DType::Bool => Scalar::Bool(is_one),
        _ if dtype.is_float() => Scalar::Float(is_one.into()),
        _ => Scalar::Int(is_one.into()),
    };
    let scalar = TensorType::new(Shape::Known(vec![]), Some(dtype));
    Expr::constant(value, Home::replicated(mesh).ty(&scalar)?)
}
