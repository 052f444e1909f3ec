//! Runs a module with sharding annotations on a session, as if on whole tensors.

mod arguments;
mod results;

use crate::vm::VirtualMachine;
use meshell_api::{DRef, DTensor, Error, Mesh, Result, Session, Value};
use meshell_ir::relax::{Argument, ExprKind};
use meshell_ir::transform::{Signature, WorkerProgram, lower_for_workers};
use meshell_ir::{Module, Type};
use meshell_session::Worker;
use meshell_tensor::Tensor;
use std::sync::Arc;

const FUNCTION: &str = "meshell.sharded.function";

/// An argument or a result of a [`ShardedFunction`]: one value for the whole session.
#[derive(Clone)]
#[non_exhaustive]
pub enum GlobalValue {
    /// A whole tensor, which a call distributes. No result is one.
    Host(Tensor),
    /// A tensor on the workers, which a call redistributes if it needs another layout.
    Distributed(DTensor),
    /// A tuple.
    Tuple(Vec<GlobalValue>),
    /// A number, a shape, a function or a register, which all workers get alike.
    Other(Value),
}

/// A module that has been through the distributed passes and is loaded on a session's workers.
///
/// A function without annotations runs on every worker, on replicas.
#[derive(Clone)]
pub struct ShardedModule {
    program: Arc<WorkerProgram>,
    loaded: DRef,
    /// Whether every mesh has every worker.
    is_everywhere: bool,
}

impl ShardedModule {
    /// Lowers `module`, and waits until the workers have loaded it.
    pub fn compile(session: &Session, module: &Module) -> Result<Self> {
        let program = lower_for_workers(module)?;
        let (meshes, workers) = (meshes(&program), session.num_workers());
        let widest = meshes.iter().max_by_key(|mesh| mesh.device_ids().iter().max());
        widest.map_or(Ok(()), |mesh| mesh.check_fits(workers))?;
        let is_everywhere = meshes.iter().all(|mesh| mesh.device_ids().len() == workers);
        let loaded = crate::modules::load(session, &program.module, Value::None)?;
        Ok(Self { program: Arc::new(program), loaded, is_everywhere })
    }

    /// The session that it runs on.
    pub fn session(&self) -> &Session {
        self.loaded.session()
    }

    /// The program that each worker runs.
    pub fn lowered(&self) -> &Module {
        &self.program.module
    }

    /// The Relax functions that are not private.
    pub fn function_names(&self) -> Vec<&str> {
        let functions = self.lowered().functions.iter();
        functions.filter(|(_, it)| it.global_symbol.is_some()).map(|(name, _)| &**name).collect()
    }

    /// The function of this name.
    pub fn function(&self, name: &str) -> Result<ShardedFunction> {
        let names = self.function_names();
        if names.contains(&name) {
            return Ok(ShardedFunction { module: self.clone(), name: name.to_owned() });
        }
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Err(Error::value(format!(
            "the module has no public Relax function {name:?}; it has {known}"
        )))
    }
}

/// A function of a [`ShardedModule`].
#[derive(Clone)]
pub struct ShardedFunction {
    module: ShardedModule,
    name: String,
}

impl ShardedFunction {
    /// Its name in the module.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The module that it belongs to.
    pub fn module(&self) -> &ShardedModule {
        &self.module
    }

    /// The types of its parameters and its result, with the layouts that propagation chose.
    pub fn signature(&self) -> &Signature {
        &self.module.program.signatures[&self.name]
    }

    /// The name of each of the signature's parameters.
    pub fn parameter_names(&self) -> Vec<&str> {
        let params = self.module.lowered().functions[&self.name].params.iter();
        params.take(self.signature().params.len()).map(|param| param.name()).collect()
    }

    /// Checks `args` against the signature, brings each to its layout, and runs the function.
    ///
    /// This waits only to copy a host tensor, and for a result that is no tensor or whose shape
    /// does not follow from the arguments. Otherwise a failure is reported at the next wait.
    pub fn call(&self, args: &[GlobalValue]) -> Result<GlobalValue> {
        let (session, signature) = (self.module.session(), self.signature());
        let sizes = arguments::check(self, args)?;
        let placed = args.iter().zip(&signature.params);
        let placed = placed.map(|(given, ty)| arguments::place(session, given, ty));
        let mut placed = placed.collect::<Result<Vec<_>>>()?;
        if !signature.sizes.is_empty() {
            let values = signature.sizes.iter().map(|name| sizes.value(name));
            placed.push(Value::Shape(values.collect::<Result<_>>()?));
        }
        let function =
            session.call(FUNCTION, &[(&self.module.loaded).into(), self.name().into()])?;
        let is_everywhere = self.module.is_everywhere;
        let result = results::Returned { whole: function.call(&placed)?, is_everywhere };
        result.value(&mut Vec::new(), &sizes.filled_in(&signature.result))
    }
}

/// The meshes that the program uses.
fn meshes(program: &WorkerProgram) -> Vec<&Mesh> {
    let mut meshes = Vec::new();
    for Signature { params, result, .. } in program.signatures.values() {
        for tensor in params.iter().chain([result]).flat_map(Type::tensors) {
            if let Type::DTensor(dist) = tensor {
                meshes.push(dist.mesh());
            }
        }
    }
    for function in program.module.functions.values() {
        function.body.visit(&mut |expr| {
            let ExprKind::Call(call) = expr.kind() else { return };
            meshes.extend(call.arguments().filter_map(|(_, argument)| match argument {
                Argument::Mesh(mesh) => Some(mesh),
                _ => None,
            }));
        });
    }
    meshes
}

pub(crate) fn register(worker: &Worker) {
    results::register(worker);
    worker.register(FUNCTION, 2, |_, args| {
        let machine = args.get(0).downcast::<VirtualMachine>();
        let machine = machine.ok_or_else(|| Error::wrong_type("expected a compiled module"))?;
        Ok(machine.clone().allowing_missing().function(args.str(1, "name")?)?.into())
    });
}
