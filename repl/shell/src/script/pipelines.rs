//! The pipelines, and the scheduling and fusing passes, that TVM's programs run before they build.
//!
//! Each prepares a module for TVM's own back end, and keeps what it computes. Compiling here takes
//! a module as it is, so each returns its module unchanged. In particular no pipeline lowers
//! operators to TIR, which would make them slower and need a C compiler.

use super::passes::unchanging;
use super::program::ModuleObject;
use super::target::target_arg;
use meshell_lang::prelude::*;

const PIPELINES: [&str; 3] = ["zero", "default", "default_build"];

/// Passes by name, each with its level in TVM and its parameters.
macro_rules! unchanging_passes {
    ($($name:literal $level:literal ($($param:literal),*)),* $(,)?) => {
        &[$(Native::new($name, |_, args| {
            args.bind([$($param),*]).map(|_| unchanging($name, $level))
        })),*]
    };
}

static RELAX_PASSES: &[Native] = unchanging_passes![
    "AnnotateTIROpPattern" 0 (),
    "AttachGlobalSymbol" 0 (),
    "CallTIRRewrite" 0 (),
    "CanonicalizeBindings" 0 (),
    "ComputePrimValue" 0 (),
    "ConvertToDataflow" 0 ("min_size?"),
    "DecomposeOpsForInference" 0 ("func_name?"),
    "EliminateCommonSubexpr" 1 ("call_only?"),
    "FoldConstant" 0 (),
    "FuseOps" 0 ("fuse_opt_level?"),
    "FuseTIR" 0 (),
    "FuseTransposeMatmul" 0 (),
    "KillAfterLastUse" 0 (),
    "LowerAllocTensor" 0 (),
    "LowerRuntimeBuiltin" 0 (),
    "Normalize" 1 (),
    "RemovePurityChecking" 0 (),
    "RewriteCUDAGraph" 0 (),
    "RewriteDataflowReshape" 0 (),
    "StaticPlanBlockMemory" 0 (),
    "ToNonDataflow" 0 (),
    "VMShapeLower" 0 ("*emit_err_ctx?"),
];

static TIR_PASSES: &[Native] = unchanging_passes!["DefaultGPUSchedule" 0 ()];

static GET_PIPELINE: &[Native] = &[
    Native::new("get_pipeline", |_, args| {
        named(args.bind(["name?", "*enable_warning?"])?[0].or("zero")?)
    }),
    Native::new("get_default_pipeline", |interp, args| {
        target_arg(interp, args.bind(["target"])?[0]).and_then(|_| named("default"))
    }),
];

static STAGES: &[Native] = &[
    Native::new("zero_pipeline", |_, args| {
        args.bind(["*enable_warning?"]).and_then(|_| named("zero"))
    }),
    Native::new("default_build_pipeline", |_, args| {
        args.bind([]).and_then(|[]| named("default_build"))
    }),
    Native::new("library_dispatch_passes", no_passes),
    Native::new("legalize_passes", no_passes),
    Native::new("dataflow_lower_passes", no_passes),
    Native::new("finalize_passes", no_passes),
];

fn no_passes(interp: &Interp, args: Args) -> Result<Value> {
    target_arg(interp, args.bind(["target"])?[0]).map(|_| Value::list(Vec::<Value>::new()))
}

fn named(name: &str) -> Result<Value> {
    match name {
        _ if PIPELINES.contains(&name) => Ok(unchanging(name, 0)),
        "static_shape_tuning" => Err(unsupported("tuning")),
        _ => Err(value_error(format!(
            "there is no pipeline {name:?}; there are {}",
            PIPELINES.join(", ")
        ))),
    }
}

/// `module` after a pass, a function of a module, or the pipeline of a name.
pub fn apply_pipeline(
    interp: &Interp,
    pipeline: &Value,
    module: meshell_ir::Module,
) -> Result<meshell_ir::Module> {
    let pipeline = pipeline.as_str().map_or_else(|| Ok(pipeline.clone()), named)?;
    let result = interp.call(&pipeline, &[Value::object(ModuleObject(module.into()))])?;
    let found = result.downcast::<ModuleObject>().ok_or_else(|| {
        type_error(format!("a pipeline must return an IRModule, not {}", result.type_name()))
    })?;
    Ok(found.0.borrow().clone())
}

/// One of dlight's rules, by name.
struct Rule(&'static str);

impl Object for Rule {
    fn native_type(&self) -> &'static NativeType {
        static RULE: NativeType = NativeType::new("tvm.s_tir.dlight.ScheduleRule");
        &RULE
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("{}()", self.0))
    }
}

macro_rules! rules {
    ($($name:literal ($($param:literal),*)),*) => {
        &[$(Native::new($name, |_, args| {
            args.bind([$($param),*]).map(|_| Value::object(Rule($name)))
        })),*]
    };
}

static COMMON_RULES: &[Native] = rules!["GEMV"(), "Reduction"()];
static GPU_RULES: &[Native] = rules![
    "Fallback"(),
    "GeneralReduction"(),
    "LowBatchGEMV"("bucket?"),
    "Matmul"(),
    "RMSNorm"(),
    "Transpose"()
];

static DLIGHT: &[Native] = &[Native::new("ApplyDefaultSchedule", |_, args| {
    args.bind_keywords([])?;
    match args.positional.iter().find(|rule| rule.downcast::<Rule>().is_none()) {
        Some(other) => {
            Err(args.arg("rules", other).mismatch("rules such as dlight.gpu.Fallback()"))
        }
        None => Ok(unchanging("ApplyDefaultSchedule", 0)),
    }
})];

pub(super) fn install(interp: &Interp) {
    macro_rules! extend {
        ($name:literal, $($table:ident),+ $(; $prefix:literal)?) => {
            interp.define_module($name, |_, module| {
                $(module.add_functions($table);)+
                $(super::refuse_the_rest(module, $prefix);)?
                Ok(())
            })
        };
    }
    extend!("tvm.relax", GET_PIPELINE);
    extend!("tvm.relax.transform", RELAX_PASSES);
    extend!("tvm.relax.pipeline", GET_PIPELINE, STAGES; "relax.pipeline");
    extend!("tvm.s_tir.transform", TIR_PASSES; "tvm.s_tir.transform");
    extend!("tvm.tirx.transform", TIR_PASSES; "tvm.tirx.transform");
    extend!("tvm.s_tir.dlight", DLIGHT; "dlight");
    extend!("tvm.s_tir.dlight.cpu", COMMON_RULES; "dlight.cpu");
    extend!("tvm.s_tir.dlight.gpu", COMMON_RULES, GPU_RULES; "dlight.gpu");
    interp.alias_module("tvm.dlight", "tvm.s_tir.dlight");
}
