//! The dialect for GPUs: CUDA C, with a kernel for each stage of a function.

mod packs;
mod reduce;
mod stages;

use super::types::{computed, stored};
use super::{Check, Dialect, Source, Writer, begin};
use crate::codegen::bounds::Bounds;
use crate::codegen::schedule::{self, FIRST_THREAD, Memory, Survey, THREAD_AXES, Work, axis_of};
use meshell_api::{DType, Error, Result, text};
use meshell_ir::tir::{Buffer, ExternalKernel, Loop, Param, PrimFunc};
use meshell_tensor::Grid;
use std::collections::HashMap;

/// Counts below this can take a whole grid's stride and still fit in 32 bits.
const NARROW_COUNT: i128 = 1 << 31;
/// A block has 65536 registers, so each of this many threads can have all that it can address.
const UNBOUNDED_THREADS: u32 = 256;

/// One function, for the sizes of one call.
pub struct Program {
    /// Each kernel takes the parameters, the sizes, the temporaries, three words for a failure
    /// and the numbers of its launch.
    pub source: Source,
    pub kernels: Vec<String>,
    /// The dtype and the number of elements of each buffer that the caller is to allocate.
    pub temporaries: Vec<(DType, usize)>,
    /// The place among those parameters of each buffer in global memory.
    pub places: HashMap<Buffer, usize>,
    pub steps: Vec<Step>,
}

pub enum Step {
    Launch {
        kernel: usize,
        grid: Grid,
        numbers: Vec<i64>,
    },
    /// With the values of the call and of the variables that are bound before it.
    External(Box<ExternalKernel>, Bounds),
}

/// The dialect, with what it knows of the stage that is being written.
#[derive(Default)]
struct Cuda {
    is_narrow: bool,
    /// Whether a product may be fused with a sum. It is worth it only in a loop that sums.
    fuses: bool,
    memory: HashMap<Buffer, Memory>,
    /// The extent of each bound axis, in a stage that has its own bindings.
    extents: [Option<i128>; 6],
    /// Whether a loop that is bound to each axis encloses this place.
    open: [bool; 6],
    temporaries: Vec<(String, DType, i128)>,
}

/// A kernel that lacks only its signature.
struct Text {
    body: String,
    /// The names of the numbers that each launch gives it.
    numbers: &'static [&'static str],
    launches: Vec<(Grid, Vec<i64>)>,
    /// Whether threads pass values to each other through the buffers.
    shares_buffers: bool,
}

/// One file that defines the kernels of `programs`.
pub fn file<'a>(programs: impl IntoIterator<Item = &'a Program>) -> String {
    let head = concat!(include_str!("cuda.h"), include_str!("../common.h"));
    programs.into_iter().fold(head.to_owned(), |file, program| file + &program.source.text)
}

/// [`file`], and then the source of each external kernel, which is compiled by itself.
pub fn listing(programs: &[Program]) -> String {
    let mut parts = vec![file(programs)];
    for step in programs.iter().flat_map(|program| &program.steps) {
        match step {
            Step::External(kernel, _) if !parts.contains(&kernel.source) => {
                parts.push(kernel.source.clone());
            }
            _ => {}
        }
    }
    parts.join("\n")
}

/// Writes `function` for calls in which its variables have the `known` values. `number` sets its
/// kernels' names apart from those of others, and `name` is for messages.
pub fn generate(name: &str, number: usize, function: &PrimFunc, known: Bounds) -> Result<Program> {
    let plan = schedule::plan(name, function, &known)?;
    let whole = Survey::of(&function.body, &known)?;
    let is_narrow = whole.accesses.iter().all(|it| whole.capacity(&it.buffer) < NARROW_COUNT);
    let (mut writer, params) = begin(function, Cuda { is_narrow, ..Cuda::default() }, known)?;
    let (mut texts, mut steps) = (vec![], vec![]);
    for stage in &plan {
        for buffer in &stage.declared {
            if !plan.iter().any(|stage| stage.memory.contains_key(*buffer)) {
                writer.temporary_for(name, buffer, &whole)?;
            }
        }
        // What is written so far starts every kernel.
        let start = writer.source.text.len();
        writer.dialect.memory.clone_from(&stage.memory);
        writer.dialect.fuses = !matches!(stage.work, Work::Map(..));
        for buffer in plan.iter().flat_map(|stage| &stage.declared) {
            if stage.memory.contains_key(*buffer) {
                let name = writer.name();
                let shape = writer.declare(buffer, &name)?;
                Cuda::allocate(&mut writer, buffer, &name, &shape);
            }
        }
        let mut text = match &stage.work {
            Work::Bind(statement) => {
                writer.statements(std::slice::from_ref(statement))?;
                continue;
            }
            Work::External(kernel) => {
                steps.push(Step::External(Box::new(kernel.clone()), writer.bounds.clone()));
                continue;
            }
            Work::Map(threads, body) => writer.map(threads, body)?,
            Work::Reduce(reduction) => writer.reduce(reduction)?,
            Work::Bound(extents, body) => writer.bound(name, *extents, body)?,
        };
        text.body = writer.source.text.clone();
        writer.source.text.truncate(start);
        let kernel = texts.len();
        let launches = text.launches.iter().cloned();
        steps.extend(launches.map(|(grid, numbers)| Step::Launch { kernel, grid, numbers }));
        texts.push(text);
    }
    let kernels: Vec<_> = (0..texts.len()).map(|stage| format!("kernel{number}_{stage}")).collect();
    let temporaries = writer.dialect.temporaries;
    let framed =
        kernels.iter().zip(&texts).map(|(it, text)| frame(it, &params, &temporaries, text));
    let names: Vec<_> =
        params.iter().map(|it| &it.1).chain(temporaries.iter().map(|it| &it.0)).collect();
    let place = |name: &String| names.iter().position(|it| *it == name);
    let buffers = writer.buffers.iter();
    let places =
        buffers.filter_map(|(it, array)| Some((it.clone(), place(&array.name)?))).collect();
    let source = Source { text: framed.collect(), ..writer.source };
    // Too many elements are refused when they are allocated.
    let counted = temporaries.iter().map(|it| (it.1, usize::try_from(it.2).unwrap_or(usize::MAX)));
    Ok(Program { source, kernels, temporaries: counted.collect(), places, steps })
}

fn frame(
    name: &str,
    params: &[(Param, String)],
    temporaries: &[(String, DType, i128)],
    text: &Text,
) -> String {
    let qualifier = if text.shares_buffers { "" } else { "__restrict__ " };
    let pointer = |dtype, name: &str| format!("{} *{qualifier}{name}", stored(dtype));
    let given = params.iter().map(|(param, name)| match param {
        Param::Buffer(buffer) => pointer(buffer.dtype(), name),
        Param::Scalar(var) => format!("{} {name}", computed(var.dtype())),
    });
    let declared: Vec<String> = given
        .chain(temporaries.iter().map(|(name, dtype, _)| pointer(*dtype, name)))
        .chain([pointer(DType::Int64, "failure")])
        .chain(text.numbers.iter().map(|name| format!("i64 {name}")))
        .collect();
    let (declared, body) = (declared.join(", "), &text.body);
    // Unless it is told, the compiler may use more registers than so many threads can have.
    let threads = text.launches.iter().map(|(grid, _)| grid.threads.iter().product::<u32>()).max();
    let bounds = match threads {
        Some(threads) if threads > UNBOUNDED_THREADS => {
            format!("__launch_bounds__({}) ", threads.next_power_of_two())
        }
        _ => String::new(),
    };
    format!("\nextern \"C\" __global__ void {bounds}{name}({declared}) {{\n{body}}}\n")
}

impl Writer<Cuda> {
    /// Brings one of the function's own buffers into scope, in global memory.
    fn temporary_for(&mut self, function: &str, buffer: &Buffer, whole: &Survey) -> Result<()> {
        let greatest: Vec<_> = buffer.shape().iter().map(|it| whole.bounds.of(it).high).collect();
        if greatest.iter().any(|extent| *extent < 0) {
            let (name, shape) = (buffer.name(), text::shape(&greatest));
            let message = format!("in {function}, {name} would have the negative shape {shape}");
            return Err(Error::value(message));
        }
        let name = self.name();
        self.dialect.temporaries.push((name.clone(), buffer.dtype(), whole.capacity(buffer)));
        self.declare(buffer, &name).map(drop)
    }
}

impl Dialect for Cuda {
    fn write_loop(writer: &mut Writer<Self>, it: &Loop, min: &str, extent: &str) -> Result<()> {
        let most = writer.bounds.of(&it.range.extent).high;
        match axis_of(it).filter(|axis| writer.dialect.extents[*axis].is_some()) {
            Some(axis) => {
                let count = format!("(i32){}", THREAD_AXES[axis]);
                let has_all = writer.dialect.extents[axis] == Some(most);
                writer.line(if has_all {
                    "{".into()
                } else {
                    format!("if ({count} < {extent}) {{")
                });
                let was_open = std::mem::replace(&mut writer.dialect.open[axis], true);
                writer.iteration(it, min, &count, 0)?;
                writer.dialect.open[axis] = was_open;
            }
            None => {
                let (count, ty) = (writer.name(), if most < NARROW_COUNT { "i32" } else { "i64" });
                writer.line(format!("for ({ty} {count} = 0; {count} < {extent}; {count}++) {{"));
                writer.iteration(it, min, &count, 0)?;
            }
        }
        writer.line("}");
        Ok(())
    }

    fn allocate(writer: &mut Writer<Self>, buffer: &Buffer, name: &str, shape: &[String]) {
        // Indices are checked as unsigned, so a negative extent would admit them all.
        for (axis, (extent, value)) in buffer.shape().iter().zip(shape).enumerate() {
            if writer.bounds.of(extent).low < 0 {
                let check = Check::Index(buffer.clone(), axis);
                writer.fail_if(&format!("{value} < 0"), check, "0", value);
            }
        }
        let memory = writer.dialect.memory[buffer].clone();
        let space = if memory.is_shared() { "__shared__ " } else { "" };
        let count = match memory {
            Memory::Global(count) => {
                return writer.dialect.temporaries.push((name.to_owned(), buffer.dtype(), count));
            }
            Memory::Shared(count) | Memory::Local(count) => count,
            Memory::Window { extents, .. } => {
                let count = extents.iter().product();
                writer.buffers.entry(buffer.clone()).and_modify(|it| it.window = Some(extents));
                count
            }
        };
        writer.line(format!("{space}{} {name}[{}];", stored(buffer.dtype()), count.max(1)));
    }

    fn barrier(writer: &mut Writer<Self>) {
        let is_bound = writer.dialect.extents.iter().any(Option::is_some);
        if is_bound && !writer.source.text.ends_with("__syncthreads();\n") {
            writer.line("__syncthreads();");
        }
    }

    fn offset_type(&self) -> &'static str {
        if self.is_narrow { "u32" } else { "i64" }
    }

    /// Outside the loops over an axis of threads, the first thread stores for all.
    fn store_guard(&self, buffer: &Buffer) -> String {
        let is_local = self.memory.get(buffer).is_some_and(|memory| !memory.is_shared());
        let axes = FIRST_THREAD..THREAD_AXES.len();
        let idle =
            axes.filter(|&axis| !is_local && self.extents[axis].is_some() && !self.open[axis]);
        idle.map(|axis| format!("if ({} == 0) ", THREAD_AXES[axis])).collect()
    }

    fn product(&self, a: &str, b: &str) -> String {
        if self.fuses { format!("{a} * {b}") } else { format!("product({a}, {b})") }
    }
}
