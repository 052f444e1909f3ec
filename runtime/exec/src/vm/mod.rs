//! Runs Relax functions.
//!
//! An [`Executable`] is a module made ready to run, and a [`VirtualMachine`] is one with its
//! devices. Both belong to one thread. What a function needs from outside comes from a [`Host`].

mod builtins;
mod check;
mod devices;
mod executable;
mod frame;
mod host;
mod kv_cache;
mod missing;
mod prepare;
mod run;
mod steps;

pub use builtins::{builtin, builtin_names};
pub use executable::Executable;
pub use host::{Host, Standalone};
pub use run::MAX_CALL_DEPTH;

pub(crate) use builtins::register;

use devices::{Constants, Devices};
use executable::Entry;
use meshell_api::{Device, Result};
use meshell_session::{Fault, Local, Object, Worker};
use std::rc::Rc;

/// An executable with the devices that it runs on. On a worker it is a module, whose functions
/// [`Object::get_function`] finds.
#[derive(Clone)]
pub struct VirtualMachine {
    executable: Rc<Executable>,
    devices: Rc<Devices>,
    constants: Rc<Constants>,
    allows_missing: bool,
}

impl VirtualMachine {
    /// The module's `i`th virtual device is `devices[i]`; a tensor without one is on the first.
    pub fn new(executable: Rc<Executable>, devices: &[Device]) -> Result<Self> {
        let devices = Rc::new(Devices::listed(&executable.module().vdevices, devices)?);
        Ok(Self { executable, devices, constants: Rc::default(), allows_missing: false })
    }

    /// With every tensor on the worker's device.
    pub fn on_worker(executable: Rc<Executable>, worker: &Worker) -> Self {
        let allows_missing = executable.uses_meshes();
        Self {
            executable,
            devices: Rc::new(Devices::Only(worker.device())),
            constants: Rc::default(),
            allows_missing,
        }
    }

    /// Takes `None` for a tensor, shape or number as the lack of a value outside a mesh, and
    /// skips what reads it. On a worker, a module that names a mesh does so anyway.
    pub fn allowing_missing(self) -> Self {
        Self { allows_missing: true, ..self }
    }

    /// What it runs.
    pub fn executable(&self) -> &Rc<Executable> {
        &self.executable
    }

    /// The Relax or TIR function of this name.
    pub fn function(&self, name: &str) -> Result<Function> {
        Ok(Function { vm: self.clone(), entry: self.executable.entry(name)? })
    }
}

impl Object for VirtualMachine {
    fn type_name(&self) -> String {
        "module".to_owned()
    }

    fn describe(&self) -> String {
        format!("module of {}", self.executable.function_names().join(", "))
    }

    fn get_function(&self, name: &str) -> Result<Local, Fault> {
        Ok(self.function(name)?.into())
    }
}

/// A function of a [`VirtualMachine`].
#[derive(Clone)]
pub struct Function {
    vm: VirtualMachine,
    entry: Entry,
}

impl Function {
    /// The function that `value` is, if it is one of a virtual machine.
    pub fn of(value: &Local) -> Option<&Self> {
        value.downcast()
    }

    /// Its name in the module.
    pub fn name(&self) -> &str {
        match &self.entry {
            Entry::Relax(index) => &self.vm.executable.functions[*index].name,
            Entry::Kernel(name) => name,
        }
    }

    /// The names of a Relax function's parameters.
    pub fn parameter_names(&self) -> Vec<&str> {
        let Entry::Relax(index) = self.entry else { return vec![] };
        self.vm.executable.functions[index].params.iter().map(|param| param.name()).collect()
    }

    /// Checks `args` against the signature and runs the function. A TIR function takes its
    /// outputs as arguments, and returns `None`.
    pub fn run(&self, host: &dyn Host, args: &[Local]) -> Result<Local, Fault> {
        match &self.entry {
            Entry::Relax(index) => run::run(&self.vm, host, *index, args),
            Entry::Kernel(name) => {
                self.vm.executable.kernels.run(name, args)?;
                Ok(Local::None)
            }
        }
    }
}

impl From<Function> for Local {
    fn from(function: Function) -> Self {
        Self::Object(Rc::new(function))
    }
}

impl Object for Function {
    fn type_name(&self) -> String {
        "function".to_owned()
    }

    fn describe(&self) -> String {
        self.name().to_owned()
    }

    fn call(&self, worker: &Worker, args: &[Local]) -> Result<Local, Fault> {
        self.run(worker, args)
    }
}
