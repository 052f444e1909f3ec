//! `tvm.compile`, and the two builders that it stands for.

use super::executable::{ExecutableObject, Facade};
use crate::errors::raise;
use crate::script::{Target, apply_pipeline, module_arg, target_arg};
use meshell_exec::modules::{DEFAULT_TARGET, Exported, check_target};
use meshell_lang::prelude::*;

/// TVM's ways to lower TIR. There is one code generator here, whichever is named.
const TIR_PIPELINES: [&str; 3] = ["default", "s_tir", "tirx"];

pub static COMPILE: Native = Native::new("compile", |interp, args| {
    let [module, target, relax_pipeline, tir_pipeline] =
        args.bind(["mod", "target?", "*relax_pipeline?", "*tir_pipeline?"])?;
    build(interp, module, target, Some(relax_pipeline), tir_pipeline, Facade::Executable)
});

pub static BUILD_RELAX: Native = Native::new("build", |interp, args| {
    let [module, target, params, relax_pipeline, tir_pipeline, mode, system_lib] = args.bind([
        "mod",
        "target?",
        "params?",
        "relax_pipeline?",
        "tir_pipeline?",
        "exec_mode?",
        "*system_lib?",
    ])?;
    for option in [params, system_lib] {
        if option.some().map_or(Ok(false), |given| interp.truth(given))? {
            return Err(unsupported(format!("the option {} of relax.build", option.name())));
        }
    }
    match mode.or("bytecode")? {
        "bytecode" | "compiled" => {
            build(interp, module, target, Some(relax_pipeline), tir_pipeline, Facade::Executable)
        }
        other => {
            Err(value_error(format!("exec_mode is \"bytecode\" or \"compiled\", not {other:?}")))
        }
    }
});

pub static BUILD_TIR: Native = Native::new("build", |interp, args| {
    let [module, target, pipeline] = args.bind(["mod", "target?", "pipeline?"])?;
    build(interp, module, target, None, pipeline, Facade::Module)
});

fn build(
    interp: &Interp,
    module: Arg,
    target: Arg,
    relax_pipeline: Option<Arg>,
    tir_pipeline: Arg,
    facade: Facade,
) -> Result<Value> {
    let mut module = module_arg(interp, module)?;
    let target = match target.some() {
        Some(_) => target_arg(interp, target)?,
        None => Target::current(interp).unwrap_or_else(|| Target::of_kind(DEFAULT_TARGET)),
    };
    check_target(&target.to_text()).map_err(raise)?;
    let relax_pipeline = relax_pipeline.and_then(|pipeline| pipeline.some());
    let relax_pipeline = relax_pipeline.filter(|_| !module.functions.is_empty());
    let tir_pipeline = match tir_pipeline.value().as_str() {
        Some(name) if TIR_PIPELINES.contains(&name) => None,
        Some(name) => {
            let known = TIR_PIPELINES.join(", ");
            return Err(value_error(format!(
                "there is no TIR pipeline {name:?}; there are {known}"
            )));
        }
        None => tir_pipeline.some(),
    };
    for pipeline in [relax_pipeline, tir_pipeline].into_iter().flatten() {
        module = target.within(interp, || apply_pipeline(interp, pipeline, module))?;
    }
    ExecutableObject::compile(Exported::new(module, &target.to_text()).map_err(raise)?, facade)
}
