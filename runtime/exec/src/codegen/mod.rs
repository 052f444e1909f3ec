//! TIR functions as machine code, through the system's C compiler or a GPU's.
//!
//! A call first learns the function's sizes from its arguments, and `source` then leaves out
//! every check that cannot fail at those sizes. Nearly always, that is the text which was compiled
//! ahead for typical sizes. If it is not, the call compiles its own.

mod arguments;
mod bounds;
mod call;
mod compiler;
mod gpu;
pub(crate) mod library;
mod schedule;
mod source;
#[cfg(test)]
mod tests;

use arguments::Arguments;
use bounds::{Bounds, Interval};
use call::Kernel;
use compiler::Compiler;
pub use compiler::c_compiler;
pub(crate) use gpu::GpuFunction;
use meshell_api::{Error, Result};
use meshell_cache::Cache;
use meshell_ir::tir::PrimFunc;
use meshell_session::Local;
use source::{Cpu, Source, cuda};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What each symbolic size is taken to be before any call.
const TYPICAL_SIZE: i128 = 16;
/// The most sets of sizes for which a function remembers its kernel.
const REMEMBERED_CALLS: usize = 1024;

/// The compiled TIR functions of a module.
pub struct Kernels {
    functions: BTreeMap<String, Function>,
}

impl Kernels {
    /// Compiles `functions`, or finds them in the disk cache. With none, it needs no compiler.
    pub fn build(functions: &BTreeMap<String, Arc<PrimFunc>>) -> Result<Self> {
        let built = Self::uncompiled(functions);
        let for_cpus = || built.functions.values().filter(|it| !it.needs_gpu);
        let sources = for_cpus().map(|it| Cpu::generate(&it.definition, typical(&it.definition)));
        let kernels = compile(sources.collect::<Result<_>>()?)?;
        for_cpus().zip(kernels).for_each(|(function, kernel)| function.variants().all.push(kernel));
        Ok(built)
    }

    /// Checks that `functions` can be written for a GPU. Each is compiled when it is first called,
    /// for the device that its tensors are on, so this needs no GPU and no compiler.
    pub fn build_for_gpus(functions: &BTreeMap<String, Arc<PrimFunc>>) -> Result<Self> {
        let built = Self::uncompiled(functions);
        built.cuda_source().map(|_| built)
    }

    fn uncompiled(functions: &BTreeMap<String, Arc<PrimFunc>>) -> Self {
        let functions = functions.iter().map(|(name, definition)| {
            let function = Function {
                definition: definition.clone(),
                needs_gpu: schedule::needs_gpu(definition),
                variants: Mutex::default(),
                on_gpus: GpuFunction::new(definition.clone()),
            };
            (name.clone(), function)
        });
        Self { functions: functions.collect() }
    }

    /// The CUDA C for typical sizes, and then the source of each `T.call_kernel`.
    pub fn cuda_source(&self) -> Result<String> {
        let programs = self.functions.iter().enumerate().map(|(number, (name, function))| {
            cuda::generate(name, number, &function.definition, typical(&function.definition))
        });
        Ok(cuda::listing(&programs.collect::<Result<Vec<_>>>()?))
    }

    /// The C that was compiled ahead of any call.
    pub fn source(&self) -> String {
        let first = self.functions.values().filter_map(|it| it.variants().all.first().cloned());
        let kernels: Vec<_> = first.collect();
        Cpu::file(&kernels.iter().map(|kernel| kernel.source.text.as_str()).collect::<Vec<_>>())
    }

    /// Checks `args` against the function's parameters, outputs included, and runs it on the
    /// device that its tensors are on.
    ///
    /// An input that overlaps an output is read as it was before the call.
    pub fn run(&self, name: &str, args: &[Local]) -> Result<()> {
        let function = (self.functions.get(name))
            .ok_or_else(|| Error::value(format!("the module has no TIR function called {name}")))?;
        let arguments = Arguments::check(name, &function.definition, args)?;
        if let Some(accelerator) = arguments.tensors().find_map(|(_, it)| it.accelerator()) {
            return function.on_gpus.launch(name, accelerator, &arguments);
        }
        if function.needs_gpu {
            return Err(Error::value(format!(
                "{name} has T.call_kernel or T.tvm_storage_sync, which only a GPU can run; give \
                 it tensors on tvm.cuda()"
            )));
        }
        function.kernel(&arguments)?.run(name, &arguments)
    }
}

struct Function {
    definition: Arc<PrimFunc>,
    needs_gpu: bool,
    variants: Mutex<Variants>,
    on_gpus: GpuFunction,
}

/// The kernels of one function, which differ in the checks that they make.
#[derive(Default)]
struct Variants {
    all: Vec<Arc<Kernel>>,
    by_sizes: HashMap<Vec<Option<i128>>, Arc<Kernel>>,
}

impl Function {
    /// The kernel that makes the checks which a call with `arguments` needs.
    fn kernel(&self, arguments: &Arguments) -> Result<Arc<Kernel>> {
        let sizes = arguments.sizes(&self.definition);
        if let Some(kernel) = self.variants().by_sizes.get(&sizes) {
            return Ok(kernel.clone());
        }
        let source = Cpu::generate(&self.definition, arguments.known.clone())?;
        let same = self.variants().all.iter().find(|it| it.source.text == source.text).cloned();
        let is_new = same.is_none();
        let kernel = match same {
            Some(kernel) => kernel,
            None => compile(vec![source])?.remove(0),
        };
        let mut variants = self.variants();
        variants.all.extend(is_new.then(|| kernel.clone()));
        if variants.by_sizes.len() == REMEMBERED_CALLS {
            variants.by_sizes.clear();
        }
        variants.by_sizes.insert(sizes, kernel.clone());
        Ok(kernel)
    }

    fn variants(&self) -> MutexGuard<'_, Variants> {
        self.variants.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Values at which a function is likely to need the same checks as in its calls.
fn typical(function: &PrimFunc) -> Bounds {
    let scalars = function.scalars().filter(|var| !var.dtype().is_float()).map(|var| (var, 1));
    let values = scalars.chain(function.sizes.iter().map(|var| (var, TYPICAL_SIZE)));
    let vars = values.map(|(var, value)| (var.clone(), Interval::point(value))).collect();
    Bounds { vars, facts: vec![] }
}

/// Compiles and loads `sources` as one library.
fn compile(sources: Vec<Source>) -> Result<Vec<Arc<Kernel>>> {
    if sources.is_empty() {
        return Ok(vec![]);
    }
    let texts: Vec<&str> = sources.iter().map(|source| source.text.as_str()).collect();
    let job = Compiler::find()?.job(Cpu::file(&texts), sources.iter().any(|it| it.calls_math));
    let library = Arc::new(Cache::of_user("kernels").get(&job)?);
    let kernels = sources.into_iter().enumerate();
    kernels.map(|(number, source)| Kernel::new(source, &library, number).map(Arc::new)).collect()
}
