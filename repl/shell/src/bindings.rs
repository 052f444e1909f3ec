//! Everything that an interpreter gets on top of the language, at the prompt or on a worker.

use crate::{disco, dtensor, errors, numpy, plot, script};
use meshell_lang::Interp;

/// The modules that need no import, by the names that cells know them by.
pub const PRELOADED: [(&str, &str); 8] = [
    ("np", "numpy"),
    ("ms", "meshell"),
    ("di", "tvm.runtime.disco"),
    ("tvm", "tvm"),
    ("relax", "tvm.relax"),
    ("I", "tvm.script.ir"),
    ("R", "tvm.script.relax"),
    ("T", "tvm.script.tirx"),
];

/// Installs every binding. A module's members are made only when it is first used.
pub fn install(interp: &Interp) {
    meshell_lang::set_free_memory_check(|bytes| {
        meshell_tensor::check_free_memory(bytes).map_err(errors::raise)
    });
    errors::install(interp);
    numpy::install(interp);
    script::install(interp);
    dtensor::install(interp);
    plot::install(interp);
    disco::install(interp);
    crate::bench::install(interp);
    crate::compile::install(interp);
    crate::debug::install(interp);
    crate::models::install(interp);
    #[cfg(debug_assertions)]
    crate::panics::install(interp);
    #[cfg(debug_assertions)]
    crate::rust::bridge::install(interp);
    for (alias, name) in PRELOADED {
        if let Ok(module) = interp.import(name) {
            interp.set_builtin(alias, module);
        }
    }
}
