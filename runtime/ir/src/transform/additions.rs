//! Adds TIR functions to a module, and names them and new variables as TVM's passes do.

use crate::Module;
use crate::tir::PrimFunc;
use crate::tir::agreements::AGREEMENTS;
use std::collections::HashMap;
use std::sync::Arc;

pub(super) struct Additions {
    pub module: Module,
    /// The name of each TIR function by its canonical text, so that equal ones are shared.
    kernels: HashMap<Vec<String>, String>,
    name_counts: HashMap<String, usize>,
}

/// The checks of sizes are not in a function's text, yet a call without them cannot share it.
fn essence(function: &PrimFunc) -> Vec<String> {
    let mut lines = function.canonical_lines();
    lines.extend(function.attrs.get(AGREEMENTS).map(|checks| format!("{checks:?}")));
    lines
}

impl Additions {
    pub fn to(module: &Module) -> Self {
        let known = module.prim_funcs.iter().rev().map(|(name, f)| (essence(f), name.clone()));
        Self { module: module.clone(), kernels: known.collect(), name_counts: HashMap::new() }
    }

    /// `stem`, then `stem1`, and so on through the whole module.
    pub fn fresh_name(&mut self, stem: &str) -> String {
        let count = self.name_counts.entry(stem.to_owned()).or_default();
        *count += 1;
        if *count == 1 { stem.to_owned() } else { format!("{stem}{}", *count - 1) }
    }

    /// The name of `function`, which is added unless the module has an equal one.
    pub fn add(&mut self, stem: &str, function: PrimFunc) -> String {
        let text = essence(&function);
        if let Some(name) = self.kernels.get(&text) {
            return name.clone();
        }
        let mut name = self.fresh_name(stem);
        while self.module.prim_funcs.contains_key(&name)
            || self.module.functions.contains_key(&name)
        {
            name = self.fresh_name(stem);
        }
        self.module.prim_funcs.insert(name.clone(), Arc::new(function));
        self.kernels.insert(text, name.clone());
        name
    }
}
