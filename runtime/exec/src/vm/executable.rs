//! A module, made ready to run.

use super::prepare::{Prepared, prepare};
use crate::codegen::Kernels;
use meshell_api::{Error, Result};
use meshell_ir::relax::{Argument, Call, ExprKind};
use meshell_ir::{Module, transform};

/// A module whose Relax functions are prepared and whose TIR functions are compiled.
pub struct Executable {
    module: Module,
    /// In the order of the module's.
    pub(super) functions: Vec<Prepared>,
    pub(super) kernels: Kernels,
}

#[derive(Clone)]
pub(super) enum Entry {
    Relax(usize),
    Kernel(String),
}

impl Executable {
    /// Realizes the virtual devices of `module`, and compiles it.
    pub fn new(module: &Module) -> Result<Self> {
        Self::for_target(module, crate::modules::DEFAULT_TARGET)
    }

    /// [`new`](Self::new) for a target, which starts with its kind. It says what is compiled
    /// ahead: a TIR function that is called on another kind of device is compiled then.
    pub fn for_target(module: &Module, target: &str) -> Result<Self> {
        let has_hints = any_call(module, |call| call.operator().name == "hint_on_device");
        let module = match has_hints || !module.vdevices.is_empty() {
            true => transform::realize_vdevice(module)?,
            false => module.clone(),
        };
        let functions = module.functions.iter().map(|(name, body)| prepare(&module, name, body));
        let functions = functions.collect::<Result<_>>()?;
        let kernels = match crate::modules::is_for_gpus(target) {
            true => Kernels::build_for_gpus(&module.prim_funcs)?,
            false => Kernels::build(&module.prim_funcs)?,
        };
        Ok(Self { kernels, functions, module })
    }

    /// What was compiled.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Its TIR functions.
    pub fn kernels(&self) -> &Kernels {
        &self.kernels
    }

    /// The names of its Relax functions, then of its TIR functions.
    pub fn function_names(&self) -> Vec<&str> {
        let names = self.module.functions.keys().chain(self.module.prim_funcs.keys());
        names.map(String::as_str).collect()
    }

    pub(super) fn entry(&self, name: &str) -> Result<Entry> {
        let functions = &self.module.functions;
        let by_symbol =
            || functions.values().position(|found| found.global_symbol.as_deref() == Some(name));
        match functions.keys().position(|key| key == name).or_else(by_symbol) {
            Some(index) => Ok(Entry::Relax(index)),
            None if self.module.prim_funcs.contains_key(name) => Ok(Entry::Kernel(name.into())),
            None => {
                let known = self.function_names().join(", ");
                let known = if known.is_empty() { "none" } else { &known };
                let message = format!("the module has no function {name:?}; it has {known}");
                Err(Error::value(message))
            }
        }
    }

    pub(super) fn uses_meshes(&self) -> bool {
        let takes_mesh =
            |call: &Call| call.arguments().any(|(_, given)| matches!(given, Argument::Mesh(_)));
        !self.module.global_infos.is_empty() || any_call(&self.module, takes_mesh)
    }
}

fn any_call(module: &Module, test: impl Fn(&Call) -> bool) -> bool {
    let mut found = false;
    for function in module.functions.values() {
        function.body.visit(&mut |expr| {
            found |= matches!(expr.kind(), ExprKind::Call(call) if test(call));
        });
    }
    found
}
