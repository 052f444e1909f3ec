//! Plans one call of a TIR function on a mesh, and makes the function that each worker runs.

use crate::sharding::{Analysis, Factor, Plan};
use crate::tir::{PrimFunc, Var};
use crate::transform::additions::Additions;
use crate::{DistType, Module, PrimExpr, Shape, Type};
use meshell_api::{Error, Placement, Result, text};
use std::collections::HashMap;

/// How a call runs.
pub(super) struct LocalCall {
    pub plan: Plan,
    /// The name of the function that each worker runs.
    pub function: String,
    /// The whole extents that it takes after the call's own arguments.
    pub sizes: Vec<PrimExpr>,
}

/// A function's name, and how many of its buffers are outputs.
type Callee = (String, usize);

pub(super) struct Kernels {
    pub added: Additions,
    analyses: HashMap<Callee, Analysis>,
    /// For the number of pieces of each factor: the local function, and the sizes passed to it.
    shortened: HashMap<(Callee, Vec<usize>), (String, Vec<Var>)>,
}

impl Kernels {
    pub fn of(module: &Module) -> Self {
        Self { added: Additions::to(module), analyses: HashMap::new(), shortened: HashMap::new() }
    }

    /// The call runs on the mesh of its first output.
    pub fn localize(
        &mut self,
        name: &str,
        inputs: &[&Type],
        outputs: &[&DistType],
    ) -> Result<LocalCall> {
        let Some(function) = self.added.module.prim_funcs.get(name).cloned() else {
            return Err(Error::value(format!("the module has no T.prim_func called {name}")));
        };
        let mesh = outputs[0].mesh();
        let shapes = inputs.iter().filter_map(|input| input.shape());
        let shapes: Vec<&Shape> =
            shapes.chain(outputs.iter().map(|out| &out.tensor().shape)).collect();
        check_shapes(name, &function, &shapes)?;

        let callee = (name.to_owned(), outputs.len());
        let analysis = (self.analyses.entry(callee.clone()))
            .or_insert_with(|| Analysis::of(&function, outputs.len()));
        let mut rule = analysis.rule.clone();
        for (place, axes) in analysis.rule.inputs.iter().chain(&analysis.rule.outputs).enumerate() {
            let is_plain = matches!(inputs.get(place), Some(Type::Tensor(_)));
            if is_plain || !matches!(shapes[place], Shape::Known(_)) {
                axes.iter().flatten().for_each(|&factor| rule.factors[factor] = Factor::Whole);
            }
        }

        let replicated = Placement::replicated(mesh);
        let given = inputs.iter().zip(&shapes).map(|(input, &shape)| match input {
            Type::DTensor(ty) if ty.mesh() == mesh => (shape, ty.placement()),
            _ => (shape, &replicated),
        });
        let wanted = (outputs.iter())
            .map(|out| (&out.tensor().shape, (out.mesh() == mesh).then(|| out.placement())));
        let plan = rule.plan(mesh, &given.collect::<Vec<_>>(), &wanted.collect::<Vec<_>>());

        let mut pieces = vec![1; rule.factors.len()];
        for (factor, workers) in plan.factors.iter().zip(mesh.shape()) {
            factor.iter().for_each(|&factor| pieces[factor] *= workers);
        }
        let key = (callee, pieces);
        if !self.shortened.contains_key(&key) {
            let (local, hidden) = analysis.shorten(&function, &key.1)?;
            self.shortened.insert(key.clone(), (self.added.add(name, local), hidden));
        }
        let (local, hidden) = &self.shortened[&key];
        let sizes = hidden.iter().filter_map(|size| value_of(size, &function, &shapes)).collect();
        Ok(LocalCall { plan, function: local.clone(), sizes })
    }
}

/// The caller's extent where a buffer's extent is `size`.
fn value_of(size: &Var, function: &PrimFunc, shapes: &[&Shape]) -> Option<PrimExpr> {
    function.buffers().zip(shapes).find_map(|(buffer, shape)| {
        let axis = buffer.shape().iter().position(|extent| extent.as_var() == Some(size))?;
        if let Shape::Known(extents) = shape { Some(extents[axis].clone()) } else { None }
    })
}

/// Checks that the function's buffers are the whole tensors, as far as numbers show.
fn check_shapes(name: &str, function: &PrimFunc, shapes: &[&Shape]) -> Result<()> {
    let buffers = function.buffers().count();
    if buffers != shapes.len() {
        return Err(Error::wrong_type(format!(
            "{name} has {}, but the call gives it {} as inputs and outputs",
            text::count(buffers, "buffer"),
            text::count(shapes.len(), "tensor")
        )));
    }
    for (buffer, shape) in function.buffers().zip(shapes) {
        let mut given = match shape.ndim() {
            Some(ndim) if ndim != buffer.shape().len() => Some(text::count(ndim, "dimension")),
            _ => None,
        };
        if let Shape::Known(extents) = shape {
            let differ = buffer.shape().iter().zip(extents).any(|pair| {
                matches!((pair.0.as_int(), pair.1), (Some(own), &PrimExpr::Int(other)) if own != other.into())
            });
            given = given.or_else(|| differ.then(|| format!("the shape {}", text::shape(extents))));
        }
        if let Some(given) = given {
            let own: Vec<String> = (buffer.shape().iter())
                .map(|extent| {
                    extent.to_size().map_or_else(|| extent.to_string(), |size| size.to_string())
                })
                .collect();
            return Err(Error::wrong_type(format!(
                "the buffer {} of {name} has the shape {}, but its tensor has {given}; a function \
                 of shards is called by R.dist.call_tir_local_view",
                buffer.name(),
                text::shape(&own)
            )));
        }
    }
    Ok(())
}
