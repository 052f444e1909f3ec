//! `LowerDistIR`: from functions on distributed tensors to the one program that every worker runs.
//!
//! Types say where a value should be, not what computing it takes. Each call is planned again from
//! its sharding rule, and whatever communication that needs is added.

mod calls;
mod function;
mod moves;
mod params;
mod reductions;
mod shapes;
mod survey;

use super::call;
use crate::relax::{Argument, Expr, Function};
use crate::{DistType, Module, Type};
use function::Lowering;
use meshell_api::{Mesh, Placement, Result};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use survey::Survey;

pub(super) use reductions::may_hide_reduction;
pub(super) use survey::{allreduce_op, variables};

/// How a function receives its distributed parameters.
#[derive(Clone, Copy, PartialEq)]
enum Arrival {
    /// Whole, and valid on worker 0 alone.
    OnWorker0,
    /// As each worker's shards, followed by the [`Signature::sizes`].
    Sharded,
}

/// What a function looked like before [`lower_for_workers`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Signature {
    /// For an `R.DTensor`, also inside a tuple, each worker passes its shard, or no value if it is
    /// outside the mesh. Anything else is passed to all workers alike.
    pub params: Vec<Type>,
    /// The symbolic sizes of the distributed parameters. Unless there are none, the lowered
    /// function has one more parameter, an `R.Shape` of their values in this order.
    pub sizes: Vec<String>,
    /// For an `R.DTensor`, each worker of its mesh returns its shard.
    pub result: Type,
}

/// A module that runs on every worker of a session, however many it has beyond the meshes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerProgram {
    /// It holds no `R.DTensor`.
    pub module: Module,
    /// The signature of each of its Relax functions.
    pub signatures: BTreeMap<String, Signature>,
}

/// `LowerDistIR`. Parameters keep their whole shapes and are read on worker 0; results are shards.
pub fn lower_dist_ir(module: &Module) -> Result<Module> {
    lower(module, Arrival::OnWorker0)
}

/// Takes a module with sharding annotations or `R.DTensor`s through all the distributed passes.
/// Unlike with [`lower_dist_ir`], parameters arrive as shards.
pub fn lower_for_workers(module: &Module) -> Result<WorkerProgram> {
    let placed = super::lower_global_view_to_local_view(&super::propagate_sharding(module)?)?;
    let signatures = placed.functions.iter().map(|(name, function)| {
        let params = function.params.iter().map(|param| param.ty().clone()).collect();
        let sizes = params::passed_sizes(function);
        (name.clone(), Signature { params, sizes, result: function.ret_ty.clone() })
    });
    Ok(WorkerProgram {
        signatures: signatures.collect(),
        module: lower(&placed, Arrival::Sharded)?,
    })
}

/// What the lowering of each function knows of the module.
struct Program<'a> {
    module: &'a Module,
    /// For each distributed function that is called, the one that takes shards.
    callees: HashMap<&'a str, Expr>,
    /// The devices of every mesh, in order.
    devices: Vec<usize>,
    /// Temporaries so far, outside and inside dataflow blocks. TVM counts through the module.
    temporaries: RefCell<[usize; 2]>,
}

fn lower(module: &Module, arrival: Arrival) -> Result<Module> {
    let surveys = module.functions.iter().map(|(name, function)| (&**name, Survey::of(function)));
    let surveys: BTreeMap<&str, Survey> = surveys.filter(|(_, it)| !it.meshes.is_empty()).collect();
    let meshes = surveys.values().flat_map(|survey| &survey.meshes);
    let mut devices: Vec<usize> = meshes.flat_map(Mesh::device_ids).copied().collect();
    devices.sort_unstable();
    devices.dedup();
    let mut program =
        Program { module, callees: HashMap::new(), devices, temporaries: RefCell::default() };
    let mut lowered = module.clone();
    let mut copies = Vec::new();
    for callee in surveys.values().flat_map(|survey| &survey.callees) {
        let Some((&name, survey)) = surveys.get_key_value(&**callee) else { continue };
        if program.callees.contains_key(name) {
            continue;
        }
        let (function, mut local) = (&module.functions[name], name.to_owned());
        if arrival == Arrival::OnWorker0 {
            while lowered.functions.contains_key(&local) || module.prim_funcs.contains_key(&local) {
                local += "_local";
            }
            lowered.functions.insert(local.clone(), function.clone());
            copies.push((name, local.clone()));
        }
        program.callees.insert(name, Expr::global(&local, params::sharded_type(function, survey)?));
    }
    let lower_one = |name: &str, arrival| -> Result<Function> {
        let (function, survey) = (&module.functions[name], &surveys[name]);
        let counts = *program.temporaries.borrow();
        let attempt = |as_tvm| {
            program.temporaries.replace(counts);
            Lowering::run(&program, function, survey, arrival, as_tvm)
        };
        let in_tvm_terms = arrival == Arrival::OnWorker0 && survey.suits_tvm();
        let outcome = attempt(in_tvm_terms).and_then(|(function, went_past_tvm)| {
            if in_tvm_terms && went_past_tvm { Ok(attempt(false)?.0) } else { Ok(function) }
        });
        outcome.map_err(|error| {
            error.with(|facts| facts.message.insert_str(0, &format!("cannot lower {name}: ")))
        })
    };
    for (name, _) in module
        .functions_as_written()
        .into_iter()
        .filter(|(name, _)| surveys.contains_key(name.as_str()))
    {
        lowered.functions.insert(name.to_owned(), lower_one(name, arrival)?.into());
    }
    for (name, local) in copies {
        let private = Function { global_symbol: None, ..lower_one(name, Arrival::Sharded)? };
        lowered.functions.insert(local, private.into());
    }
    Ok(lowered)
}

/// The arguments that name the layout of `dist`.
fn layout(dist: &DistType) -> [Argument; 2] {
    [Argument::Mesh(dist.mesh().clone()), Argument::Placement(dist.placement().clone())]
}

fn placed(dist: &DistType, placement: Placement) -> Result<DistType> {
    DistType::new(dist.tensor().clone(), dist.mesh().clone(), placement)
}

/// The distributed tensors in a value of the type `ty`.
fn distributed(ty: &Type) -> impl Iterator<Item = &DistType> {
    ty.tensors().into_iter().filter_map(|tensor| match tensor {
        Type::DTensor(dist) => Some(dist),
        _ => None,
    })
}

/// `ty` with each distributed tensor replaced.
fn map_distributed(ty: &Type, map: &mut dyn FnMut(&DistType) -> Result<Type>) -> Result<Type> {
    let mut tensors = ty.tensors().into_iter();
    ty.map_tensors(&mut |tensor| match tensors.next() {
        Some(Type::DTensor(dist)) => map(dist),
        _ => Ok(Type::Tensor(tensor.clone())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relax::{FunctionBuilder, Var};
    use crate::{PrimExpr, Shape, TensorType};
    use meshell_api::DType;

    #[test]
    fn workers_take_shards_and_then_the_whole_sizes() -> Result<()> {
        let shape = Shape::Known(vec![PrimExpr::var("n"), PrimExpr::Int(6)]);
        let whole = TensorType::new(shape, Some(DType::Float32));
        let dist = DistType::new(whole.clone(), Mesh::new(&[2, 3])?, "S[0], S[1]".parse()?)?;
        let x = Var::new("x", Type::Tensor(whole));
        let builder = FunctionBuilder::new(vec![x.clone()], true)?;
        let annotation = [Argument::Expr(x.into())].into_iter().chain(layout(&dist));
        let result = call("abs", [Argument::Expr(call("dist.annotate_sharding", annotation)?)])?;
        let mut module = Module::default();
        module.functions.insert("main".into(), builder.finish("main", &result, None)?.into());

        let program = lower_for_workers(&module)?;
        let result = Type::DTensor(dist);
        let expected = Signature { params: vec![result.clone()], sizes: vec!["n".into()], result };
        assert_eq!(program.signatures["main"], expected);
        let params = program.module.functions["main"].params.iter();
        assert_eq!(
            params.map(|param| param.ty().to_string()).collect::<Vec<_>>(),
            [r#"R.Tensor((local0, 2), dtype="float32")"#, "R.Shape([n])"]
        );
        Ok(())
    }
}
