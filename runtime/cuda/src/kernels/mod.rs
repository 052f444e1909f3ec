//! The kernels that every GPU needs: copies and conversions, and the statistics that are shown.
//! Each is compiled for one choice of dtypes, when that is first used.

mod layout;
mod rearrange;
mod statistics;

pub(crate) use rearrange::rearrange;
pub(crate) use statistics::{sketch, summary};

use crate::Gpu;
use crate::compile::Program;
use meshell_api::{DType, Result};
use meshell_tensor::{Accelerator, Grid, KernelId};
use std::cell::RefCell;
use std::collections::HashMap;

const ELEMENTS: &str = include_str!("elements.cuh");
const THREADS: usize = 256;
const WARP: usize = 32;

/// One source file, for one choice of dtypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Builtin {
    /// Copies in units of this many bytes.
    Move(usize),
    /// Copies from the first dtype to the second.
    Convert(DType, DType),
    /// The summary and the sketch.
    Statistics(DType),
}

impl Builtin {
    /// Every one that can be needed.
    pub fn all() -> Vec<Self> {
        let pairs = DType::ALL.into_iter().flat_map(|from| DType::ALL.map(|to| (from, to)));
        let conversions = pairs.filter(|(from, to)| from != to).map(|(a, b)| Self::Convert(a, b));
        let moves = [1, 2, 4, 8, 16].map(Self::Move);
        moves.into_iter().chain(conversions).chain(DType::ALL.map(Self::Statistics)).collect()
    }

    /// Its whole source, and the names of its kernels.
    pub fn program(self) -> Program {
        const COPIES: (&str, &[&str]) =
            (include_str!("rearrange.cu"), &["copy_dense", "copy_strided", "copy_transposed"]);
        let (definitions, (text, names)) = match self {
            Self::Move(bytes) => {
                let word = format!("UInt{}::Stored", 8 * bytes.min(8));
                (vec![format!("BYTES {bytes}"), format!("WORD {word}")], COPIES)
            }
            Self::Convert(from, to) => {
                (vec![format!("SOURCE {from:?}"), format!("TARGET {to:?}")], COPIES)
            }
            Self::Statistics(dtype) => {
                let (wide, sum) = match dtype {
                    _ if dtype.is_float() => ("double", "FloatSum"),
                    DType::UInt64 => ("u64", "IntegerSum"),
                    _ => ("i64", "IntegerSum"),
                };
                let definitions = vec![
                    format!("SOURCE {dtype:?}"),
                    format!("IS_BOOL {}", dtype == DType::Bool),
                    format!("WIDE {wide}"),
                    format!("SUM {sum}"),
                ];
                (definitions, (include_str!("statistics.cu"), &["summarize", "sketch"][..]))
            }
        };
        let definitions: String = definitions.iter().map(|it| format!("#define {it}\n")).collect();
        Program::new(&[ELEMENTS, &definitions, text].concat(), names)
    }
}

/// Those that one GPU has loaded.
#[derive(Default)]
pub(crate) struct Builtins(RefCell<HashMap<Builtin, Vec<KernelId>>>);

/// The kernel at `position` in the file.
fn kernel(gpu: &Gpu, builtin: Builtin, position: usize) -> Result<KernelId> {
    if let Some(kernels) = gpu.builtins.0.borrow().get(&builtin) {
        return Ok(kernels[position]);
    }
    let binary = builtin.program().compile(gpu.properties().architecture)?;
    let kernels = gpu.load_binary(&binary)?.kernels;
    Ok(gpu.builtins.0.borrow_mut().entry(builtin).or_insert(kernels)[position])
}

/// A thread for each of `items`, or if that takes more than `most_blocks`, for each few.
fn grid(items: usize, most_blocks: usize) -> Grid {
    let threads = items.clamp(WARP, THREADS).next_power_of_two();
    let blocks = items.div_ceil(threads).clamp(1, most_blocks.max(1));
    Grid { blocks: [blocks as u32, 1, 1], threads: [threads as u32, 1, 1], shared_bytes: 0 }
}

/// # Safety
/// As for [`Accelerator::launch`]. Every parameter is made of 64-bit words.
unsafe fn launch(gpu: &Gpu, kernel: KernelId, grid: Grid, parameters: &[&[u64]]) -> Result<()> {
    let mut bytes: [&[u8]; 9] = Default::default();
    for (bytes, words) in bytes.iter_mut().zip(parameters) {
        // SAFETY: words have no padding.
        *bytes = unsafe { words.align_to().1 };
    }
    // SAFETY: the caller's promise is passed on.
    unsafe { gpu.launch(kernel, grid, &bytes[..parameters.len()]) }
}
