//! Running a TIR function on an accelerator.

use super::REMEMBERED_CALLS;
use super::arguments::{Argument, Arguments};
use super::bounds::Bounds;
use super::call::check_outputs;
use super::source::cuda::{self, Program, Step};
use meshell_api::{DType, Error, Result};
use meshell_ir::tir::{Buffer, Expr, ExprKind, ExternalKernel, KernelArgument, Param, PrimFunc};
use meshell_session::Local;
use meshell_tensor::{Accelerator, Grid, KernelId, Scalar, Tensor};
use sha2::{Digest, Sha256};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Hash = [u8; 32];
/// The kernels that one accelerator has loaded, by the hash of their source.
type Loaded = (Weak<dyn Accelerator>, HashMap<Hash, Rc<[KernelId]>>);
type Programs = HashMap<Vec<Option<i128>>, Arc<(Program, Hash)>>;

thread_local! {
    static LOADED: RefCell<Vec<Loaded>> = const { RefCell::new(Vec::new()) };
}

/// A kernel's parameter: its first bytes, and how many they are.
#[derive(Clone, Copy)]
struct Word([u8; 8], usize);

impl Word {
    fn wide(bits: u64) -> Self {
        Self(bits.to_le_bytes(), 8)
    }

    fn whole(value: i64, dtype: DType) -> Self {
        Self(value.to_le_bytes(), dtype.size())
    }

    /// A narrow float is passed as the `float` that it is computed in.
    fn real(value: f64, dtype: DType) -> Self {
        match dtype {
            DType::Float64 => Self::wide(value.to_bits()),
            _ => Self(u64::from((value as f32).to_bits()).to_le_bytes(), 4),
        }
    }
}

/// A TIR function that is compiled for a GPU when it is first called there.
pub struct GpuFunction {
    definition: Arc<PrimFunc>,
    by_sizes: Mutex<Programs>,
}

impl GpuFunction {
    pub fn new(definition: Arc<PrimFunc>) -> Self {
        Self { definition, by_sizes: Mutex::default() }
    }

    /// Checks `args`, whose tensors are on `accelerator`, and queues the function's kernels.
    pub fn run(&self, name: &str, accelerator: &Rc<dyn Accelerator>, args: &[Local]) -> Result<()> {
        self.launch(name, accelerator, &Arguments::check(name, &self.definition, args)?)
    }

    /// It waits for the kernels only if a check is left in them.
    pub(super) fn launch(
        &self,
        name: &str,
        accelerator: &Rc<dyn Accelerator>,
        arguments: &Arguments,
    ) -> Result<()> {
        let (program, hash) = &*self.program(name, arguments)?;
        let stores = |buffer: &Buffer| program.source.written.contains(buffer);
        let outputs: Vec<_> = arguments.tensors().filter(|(it, _)| stores(it)).collect();
        check_outputs(name, &outputs)?;
        let (mut kept, mut words) = (vec![], Vec::with_capacity(arguments.values.len() + 8));
        let scalars = self.definition.params.iter().map(|param| match param {
            Param::Scalar(var) => var.dtype(),
            Param::Buffer(buffer) => buffer.dtype(),
        });
        let dtypes = scalars.chain(self.definition.sizes.iter().map(|size| size.dtype()));
        for (argument, dtype) in arguments.values.iter().zip(dtypes) {
            words.push(match *argument {
                Argument::Whole(value) => Word::whole(value, dtype),
                Argument::Real(value) => Word::real(value, dtype),
                Argument::Tensor(buffer, given) => {
                    let is_output =
                        stores(buffer) || (given.is_writable() && hands_out(program, buffer));
                    let is_usable = given.is_contiguous()
                        && (is_output || !outputs.iter().any(|(_, it)| it.may_overlap(given)));
                    let copy = if is_usable { None } else { Some(given.copy()?) };
                    let used = copy.as_ref().unwrap_or(given);
                    let address =
                        if is_output { used.device_address_mut() } else { used.device_address() };
                    kept.extend(copy.map(|copy| (copy, is_output.then_some(given))));
                    Word::wide(address?)
                }
            });
        }
        for &(dtype, count) in &program.temporaries {
            let memory = (count > 0).then(|| Tensor::empty_on(accelerator, dtype, &[count]));
            let memory = memory.transpose()?;
            words.push(Word::wide(memory.as_ref().map_or(Ok(0), Tensor::device_address_mut)?));
            kept.extend(memory.map(|memory| (memory, None)));
        }
        let has_checks = !program.source.checks.is_empty();
        let failure = has_checks.then(|| Tensor::zeros_on(accelerator, DType::Int64, &[3]));
        let failure = failure.transpose()?;
        words.push(Word::wide(failure.as_ref().map_or(Ok(0), Tensor::device_address_mut)?));
        for step in &program.steps {
            match step {
                Step::Launch { kernel, grid, numbers } => {
                    let names = || program.kernels.iter().map(String::as_str).collect();
                    let kernels = loaded(accelerator, hash, || (cuda::file([program]), names()))?;
                    let numbers = numbers.iter().map(|number| Word::whole(*number, DType::Int64));
                    let words: Vec<Word> = words.iter().copied().chain(numbers).collect();
                    // SAFETY: these are the kernel's parameters, and each buffer is dense and of
                    // its declared size. Every index is checked, or was proved in range.
                    unsafe { launch(accelerator, kernels[*kernel], *grid, &words) }?;
                }
                Step::External(kernel, known) => {
                    let call = Outside { name, function: &self.definition, program, known };
                    call.launch(accelerator, kernel, arguments, &words)?;
                }
            }
        }
        if let Some(&[check @ (1..), value, limit]) =
            failure.map(|it| it.to_vec::<i64>()).transpose()?.as_deref()
        {
            return Err(program.source.checks[check as usize - 1].failure(name, value, limit));
        }
        kept.iter().try_for_each(|(copy, output)| output.map_or(Ok(()), |it| it.copy_from(copy)))
    }

    fn program(&self, name: &str, arguments: &Arguments) -> Result<Arc<(Program, Hash)>> {
        let sizes = arguments.sizes(&self.definition);
        if let Some(program) = self.programs().get(&sizes) {
            return Ok(program.clone());
        }
        let program = cuda::generate(name, 0, &self.definition, arguments.known.clone())?;
        let hash = Sha256::digest(&program.source.text).into();
        let (program, mut programs) = (Arc::new((program, hash)), self.programs());
        if programs.len() == REMEMBERED_CALLS {
            programs.clear();
        }
        programs.insert(sizes, program.clone());
        Ok(program)
    }

    fn programs(&self) -> MutexGuard<'_, Programs> {
        self.by_sizes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether an external kernel gets `buffer`, and so may write it.
fn hands_out(program: &Program, buffer: &Buffer) -> bool {
    let is_it = |it: &KernelArgument| matches!(it, KernelArgument::Data(it) if it == buffer);
    let mut steps = program.steps.iter();
    steps.any(|step| matches!(step, Step::External(it, _) if it.arguments.iter().any(is_it)))
}

/// The kernels with the source and the names that `define` gives, which `hash` stands for.
fn loaded<'a>(
    accelerator: &Rc<dyn Accelerator>,
    hash: &Hash,
    define: impl FnOnce() -> (String, Vec<&'a str>),
) -> Result<Rc<[KernelId]>> {
    let is_own = |it: &Loaded| std::ptr::addr_eq(it.0.as_ptr(), Rc::as_ptr(accelerator));
    let known = LOADED.with_borrow(|all| all.iter().find(|it| is_own(it))?.1.get(hash).cloned());
    if let Some(kernels) = known {
        return Ok(kernels);
    }
    let (source, names) = define();
    let kernels: Rc<[KernelId]> = accelerator.load(&source, &names)?.into();
    LOADED.with_borrow_mut(|all| {
        all.retain(|(accelerator, _)| accelerator.strong_count() > 0);
        match all.iter_mut().find(|it| is_own(it)) {
            Some((_, by_hash)) => by_hash.extend([(*hash, kernels.clone())]),
            None => all.push((Rc::downgrade(accelerator), [(*hash, kernels.clone())].into())),
        }
    });
    Ok(kernels)
}

/// # Safety
/// As for [`Accelerator::launch`].
unsafe fn launch(on: &Rc<dyn Accelerator>, id: KernelId, grid: Grid, words: &[Word]) -> Result<()> {
    let parameters: Vec<&[u8]> = words.iter().map(|Word(bytes, size)| &bytes[..*size]).collect();
    // SAFETY: the caller promises this.
    unsafe { on.launch(id, grid, &parameters) }
}

/// Where a `T.call_kernel` stands.
struct Outside<'a> {
    name: &'a str,
    function: &'a PrimFunc,
    program: &'a Program,
    known: &'a Bounds,
}

impl Outside<'_> {
    /// `words` are the parameters of the function's own kernels.
    fn launch(
        &self,
        accelerator: &Rc<dyn Accelerator>,
        kernel: &ExternalKernel,
        arguments: &Arguments,
        words: &[Word],
    ) -> Result<()> {
        let extents = |extents: &[Expr; 3]| -> Result<[u32; 3]> {
            let [x, y, z] = extents.each_ref().map(|extent| {
                let count = self.whole(extent)?;
                u32::try_from(count).map_err(|_| self.error(format!("has the extent {count}")))
            });
            Ok([x?, y?, z?])
        };
        let (blocks, threads) = (extents(&kernel.blocks)?, extents(&kernel.threads)?);
        let given = kernel.arguments.iter().map(|argument| match argument {
            KernelArgument::Data(buffer) => {
                let place = self.program.places.get(buffer);
                place.map(|place| words[*place]).ok_or_else(|| {
                    self.error(format!(
                        "cannot reach {}, which is not in global memory",
                        buffer.name()
                    ))
                })
            }
            KernelArgument::Value(value) if value.dtype().is_float() => self.real(value, arguments),
            KernelArgument::Value(value) => {
                Ok(Word::whole(self.whole(value)? as i64, value.dtype()))
            }
        });
        let given = given.collect::<Result<Vec<_>>>()?;
        let hash = Sha256::new().chain_update(&kernel.name).chain_update([0]);
        let hash = hash.chain_update(&kernel.source).finalize().into();
        let kernels = loaded(accelerator, &hash, || (kernel.source.clone(), vec![&kernel.name]))?;
        if blocks.contains(&0) {
            return Ok(());
        }
        // SAFETY: the kernel is the user's own code, which answers for what it touches.
        unsafe {
            launch(accelerator, kernels[0], Grid { blocks, threads, shared_bytes: 0 }, &given)
        }
    }

    fn whole(&self, value: &Expr) -> Result<i128> {
        self.known.of(value).as_point().ok_or_else(|| self.unknown(value))
    }

    /// A float in the bytes of its own dtype.
    fn real(&self, value: &Expr, arguments: &Arguments) -> Result<Word> {
        let mut given = self.function.params.iter().zip(&arguments.values);
        let number = match value.kind() {
            ExprKind::Float(number) => Some(*number),
            _ => given.find_map(|pair| match pair {
                (Param::Scalar(var), Argument::Real(it)) if value.as_var() == Some(var) => {
                    Some(*it)
                }
                _ => None,
            }),
        };
        let number = Scalar::Float(number.ok_or_else(|| self.unknown(value))?);
        let mut word = Word([0; 8], value.dtype().size());
        Tensor::scalar(value.dtype(), number)?.copy_to_bytes(&mut word.0[..word.1])?;
        Ok(word)
    }

    fn unknown(&self, value: &Expr) -> Error {
        self.error(format!(
            "is given {value}; it takes buffers' data, parameters, constants and arithmetic on sizes"
        ))
    }

    fn error(&self, problem: String) -> Error {
        Error::value(format!("in {}, T.call_kernel {problem}", self.name))
    }
}
