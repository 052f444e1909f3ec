//! Running a compiled function on tensors.

use super::arguments::{Argument, Arguments};
use super::library::Library;
use super::source::{Check, Source};
use meshell_api::{Error, ErrorKind, Result, text};
use meshell_ir::tir::Buffer;
use meshell_tensor::{Tensor, check_interrupt};
use std::ffi::{c_int, c_void};
use std::sync::Arc;

/// What a kernel returns when all went well. This and the next three mirror `cpu.h`.
const DONE: i64 = -1;

type Entry = unsafe extern "C" fn(*mut Host, *const Word) -> i64;

#[repr(C)]
union Word {
    data: *const u8,
    whole: i64,
    real: f64,
}

/// What a running kernel calls back, and where it leaves the numbers of a check that failed.
#[repr(C)]
struct Host<'a> {
    is_interrupted: extern "C" fn(&mut Host) -> c_int,
    allocate: unsafe extern "C" fn(&mut Host, i64, *const i64) -> *mut u8,
    value: i64,
    limit: i64,
    // The kernel knows nothing of the rest.
    name: &'a str,
    scratch: Vec<(&'a Buffer, Option<Tensor>)>,
    /// Why it was told to stop.
    error: Option<Error>,
}

/// One text of a function, loaded.
pub struct Kernel {
    pub source: Source,
    entry: Entry,
    _library: Arc<Library>,
}

impl Kernel {
    /// The function at `number` in `library`, which was compiled from `source`.
    pub fn new(source: Source, library: &Arc<Library>, number: usize) -> Result<Self> {
        let address = library.symbol(&format!("kernel{number}"))?;
        // SAFETY: the CPU dialect gives every kernel this type, and the library is kept with it.
        let entry = unsafe { std::mem::transmute::<*mut c_void, Entry>(address) };
        Ok(Self { source, entry, _library: library.clone() })
    }

    /// Runs it. Its text must be the one for the values that `arguments` know.
    pub fn run(&self, name: &str, arguments: &Arguments) -> Result<()> {
        let is_written = |buffer: &Buffer| self.source.written.contains(buffer);
        let outputs: Vec<_> = arguments.tensors().filter(|(it, _)| is_written(it)).collect();
        check_outputs(name, &outputs)?;
        let (mut copies, mut words) = (vec![], Vec::with_capacity(arguments.values.len()));
        for argument in &arguments.values {
            words.push(match *argument {
                Argument::Whole(whole) => Word { whole },
                Argument::Real(real) => Word { real },
                Argument::Tensor(buffer, given) => {
                    let is_output = is_written(buffer);
                    let is_usable = given.is_contiguous()
                        && given.as_ptr().addr().is_multiple_of(given.dtype().size())
                        && (is_output || !outputs.iter().any(|(_, it)| it.may_overlap(given)));
                    let copy = if is_usable { None } else { Some(given.copy()?) };
                    let used = copy.as_ref().unwrap_or(given);
                    let data = if is_output { used.as_mut_ptr()? } else { used.as_ptr() };
                    copies.extend(copy.map(|copy| (copy, is_output.then_some(given))));
                    Word { data }
                }
            });
        }
        let scratch = self.source.scratch.iter().map(|buffer| (buffer, None)).collect();
        let mut host =
            Host { is_interrupted, allocate, value: 0, limit: 0, name, scratch, error: None };
        // SAFETY: each buffer is dense, aligned and of the declared shape, and one that is written
        // overlaps no other. Every index is checked, or was proved in range for these sizes.
        let outcome = unsafe { (self.entry)(&mut host, words.as_ptr()) };
        if outcome != DONE {
            let Host { value, limit, error, .. } = host;
            let failure = || self.source.checks[outcome as usize].failure(name, value, limit);
            return Err(error.unwrap_or_else(failure));
        }
        copies.iter().try_for_each(|(copy, output)| output.map_or(Ok(()), |it| it.copy_from(copy)))
    }
}

impl Check {
    /// What the failure of this check in the function `name` is reported as.
    pub fn failure(&self, name: &str, value: i64, limit: i64) -> Error {
        match self {
            Self::Index(buffer, axis) => Error::new(
                ErrorKind::Index,
                format!(
                    "in {name}, index {value} is out of bounds for axis {axis} of {} with size \
                     {limit}",
                    buffer.name()
                ),
            ),
            Self::Division(expr) => Error::value(format!("in {name}, {expr} divides by zero")),
            Self::Exponent(expr) => Error::value(format!(
                "in {name}, {expr} raises an integer to the power {value}; cast it to a float first"
            )),
        }
    }
}

pub fn check_outputs(name: &str, outputs: &[(&Buffer, &Tensor)]) -> Result<()> {
    for (place, (buffer, tensor)) in outputs.iter().enumerate() {
        if !tensor.is_writable() {
            return Err(Error::value(format!(
                "{name} writes to {}, which is read-only; pass a copy",
                buffer.name()
            )));
        }
        if let Some((other, _)) = outputs[..place].iter().find(|(_, it)| it.may_overlap(tensor)) {
            return Err(Error::value(format!(
                "{name} writes to both {} and {}, which lie in the same memory; pass separate \
                 tensors",
                other.name(),
                buffer.name()
            )));
        }
    }
    Ok(())
}

extern "C" fn is_interrupted(host: &mut Host) -> c_int {
    host.error = check_interrupt().err();
    host.error.is_some().into()
}

/// The memory for scratch buffer `number`, or null.
///
/// # Safety
/// `shape` must point to an extent for each axis of that buffer.
unsafe extern "C" fn allocate(host: &mut Host, number: i64, shape: *const i64) -> *mut u8 {
    let (buffer, kept) = &mut host.scratch[number as usize];
    // SAFETY: the caller promises this.
    let shape = unsafe { std::slice::from_raw_parts(shape, buffer.shape().len()) };
    scratch(host.name, buffer, shape, kept).unwrap_or_else(|error| {
        host.error = Some(error);
        std::ptr::null_mut()
    })
}

/// A block that runs again gets the memory that it had, if that has the right shape.
fn scratch(
    name: &str,
    buffer: &Buffer,
    shape: &[i64],
    kept: &mut Option<Tensor>,
) -> Result<*mut u8> {
    let extents = shape.iter().map(|extent| usize::try_from(*extent).ok());
    let extents: Vec<usize> = extents.collect::<Option<_>>().ok_or_else(|| {
        let shape = text::shape(shape);
        Error::value(format!("in {name}, {} would have the negative shape {shape}", buffer.name()))
    })?;
    let same = kept.take().filter(|tensor| tensor.shape() == extents);
    let tensor = same.map_or_else(|| Tensor::empty(buffer.dtype(), &extents), Ok)?;
    kept.insert(tensor).as_mut_ptr()
}
