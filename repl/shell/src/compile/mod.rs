//! Compiling modules, and running them at the prompt and on workers.

mod build;
mod calls;
mod executable;
mod library;
mod machine;
mod remote;
mod timing;

pub use calls::{by_parameters, call, exception, to_cell};
pub use executable::{ExecutableObject, executable_of};
pub use remote::load_vm_module;

use meshell_lang::prelude::*;

/// Adds its names to `tvm`, `tvm.relax`, `tvm.tirx` and `tvm.runtime`.
pub fn install(interp: &Interp) {
    interp.define_module("tvm", |_, module| {
        module.set("compile", Value::Native(&build::COMPILE));
        module.set("build", Value::Native(&build::BUILD_TIR));
        Ok(())
    });
    interp.define_module("tvm.tirx", |_, module| {
        module.set("build", Value::Native(&build::BUILD_TIR));
        Ok(())
    });
    interp.define_module("tvm.relax", |_, module| {
        module.set("build", Value::Native(&build::BUILD_RELAX));
        module.set("VMExecutable", &executable::EXECUTABLE);
        Ok(())
    });
    interp.define_module("tvm.runtime", |_, module| {
        module.set("load_module", Value::Native(&executable::LOAD_MODULE));
        module.add_type(&executable::EXECUTABLE);
        module.add_type(&executable::MODULE);
        Ok(())
    });
    machine::install(interp);
}
