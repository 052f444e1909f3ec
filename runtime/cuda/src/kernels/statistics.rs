//! Launching the kernels of statistics.cu, and merging the parts that their blocks write.

use super::layout::{self, MOST_AXES};
use super::{Builtin, grid, kernel, launch};
use crate::Gpu;
use meshell_api::{DType, Result};
use meshell_tensor::{Accelerator, Scalar, Sketch, Summary, Tensor};

/// The 64-bit words of a `Finite`, which starts a `Tally` and a `Patch`, and of those.
const FINITE_WORDS: usize = 5;
const TALLY_WORDS: usize = FINITE_WORDS + 5;
const PATCH_WORDS: usize = FINITE_WORDS + 1;
const BLOCKS_PER_MULTIPROCESSOR: usize = 8;
/// The least that is worth a thread, which then takes part in a reduction.
const ELEMENTS_PER_THREAD: usize = 8;

pub(crate) fn summary(gpu: &Gpu, tensor: &Tensor) -> Result<Summary> {
    if tensor.size() == 0 {
        return Ok(Summary::default());
    }
    let (dtype, (tensor, layout)) = (tensor.dtype(), with_layout(tensor)?);
    let kernel = kernel(gpu, Builtin::Statistics(dtype), 0)?;
    let grid = grid(tensor.size().div_ceil(ELEMENTS_PER_THREAD), most_blocks(gpu));
    let words = collect(gpu, grid.blocks[0] as usize * TALLY_WORDS, |out| {
        let (source, size) = (tensor.device_address()?, tensor.size() as u64);
        // SAFETY: there is room for each block's tally, and the layout is the tensor's.
        unsafe { launch(gpu, kernel, grid, &[&[out], &[source], &[size], &layout]) }
    })?;
    let tallies = words.as_chunks::<TALLY_WORDS>().0;
    let total = |field: usize| {
        tallies.iter().fold(0u64, |sum, tally| sum.wrapping_add(tally[FINITE_WORDS + field]))
    };
    let finite = if dtype.is_float() {
        floats(tallies).map(|(min, max, mean)| (min.into(), max.into(), mean))
    } else {
        integers(dtype, tallies)
    };
    Ok(Summary {
        min: finite.map(|it| it.0),
        max: finite.map(|it| it.1),
        mean: finite.map(|it| it.2),
        nans: total(0),
        positive_infinities: total(1),
        negative_infinities: total(2),
        hash: u128::from(total(3)) << 64 | u128::from(total(4)),
    })
}

pub(crate) fn sketch(gpu: &Gpu, tensor: &Tensor, range: [f64; 2], bins: usize) -> Result<Sketch> {
    let bins = bins.max(1);
    if tensor.size() == 0 {
        return Ok(Sketch { counts: vec![0; bins], ..Sketch::default() });
    }
    let (tensor, layout) = with_layout(tensor)?;
    let kernel = kernel(gpu, Builtin::Statistics(tensor.dtype()), 1)?;
    let width = tensor.shape().last().copied().unwrap_or(1);
    let height = tensor.size() / width;
    let (rows, columns) = Sketch::grid(height, width);
    let cells = rows * columns;
    let mut grid =
        grid(tensor.size() / cells / ELEMENTS_PER_THREAD, most_blocks(gpu).div_ceil(cells));
    let patches = grid.blocks[0] as usize;
    grid.blocks = [patches as u32, columns as u32, rows as u32];
    let mut counts = collect(gpu, bins + cells * patches * PATCH_WORDS, |counts| {
        let parameters: [&[u64]; 9] = [
            &[counts + 8 * bins as u64],
            &[counts],
            &[tensor.device_address()?],
            &layout,
            &[height as u64],
            &[width as u64],
            &[range[0].to_bits()],
            &[range[1].to_bits()],
            &[bins as u64],
        ];
        // SAFETY: there is room for the bins and each block's patch; the layout is the tensor's.
        unsafe { launch(gpu, kernel, grid, &parameters) }
    })?;
    let words = counts.split_off(bins);
    let cells = words.as_chunks::<PATCH_WORDS>().0.chunks(patches).map(|cell| {
        match cell.iter().map(|patch| patch[FINITE_WORDS]).max().unwrap_or(0) {
            0 => floats(cell).map_or(f64::NAN, |(_, _, mean)| mean),
            u64::MAX => f64::NAN,
            place if place % 2 == 0 => f64::INFINITY,
            _ => f64::NEG_INFINITY,
        }
    });
    Ok(Sketch { columns, cells: cells.collect(), counts })
}

fn most_blocks(gpu: &Gpu) -> usize {
    gpu.properties().multiprocessors as usize * BLOCKS_PER_MULTIPROCESSOR
}

/// The tensor, or a copy if it has more axes than a layout holds.
fn with_layout(tensor: &Tensor) -> Result<(Tensor, [u64; 1 + 3 * MOST_AXES])> {
    match layout::merged(layout::axes(tensor, tensor)) {
        axes if axes.len() <= MOST_AXES => Ok((tensor.clone(), layout::words(&axes))),
        _ => with_layout(&tensor.copy()?),
    }
}

/// What `fill` has a kernel write over `count` zeroed words at the given address.
fn collect(gpu: &Gpu, count: usize, fill: impl FnOnce(u64) -> Result<()>) -> Result<Vec<u64>> {
    let (memory, mut bytes) = (gpu.allocate(8 * count, true)?, vec![0; 8 * count]);
    fill(memory.address())?;
    // SAFETY: the memory has that many bytes.
    unsafe { gpu.download(&mut bytes, memory.address()) }?;
    Ok(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
}

/// The least, the greatest and the mean of the finite floats, if there are any.
fn floats<const N: usize>(parts: &[[u64; N]]) -> Option<(f64, f64, f64)> {
    let field = |i: usize| parts.iter().filter(|it| it[0] > 0).map(move |it| f64::from_bits(it[i]));
    let (least, greatest) = (field(1).reduce(f64::min)?, field(2).reduce(f64::max)?);
    let count = parts.iter().map(|part| part[0]).sum::<u64>() as f64;
    let mean = match field(3).sum::<f64>() {
        sum if sum.is_finite() => sum / count,
        _ => field(4).sum::<f64>() / count * 2f64.powi(64),
    };
    Some((least, greatest, mean.clamp(least, greatest)))
}

fn integers(dtype: DType, parts: &[[u64; TALLY_WORDS]]) -> Option<(Scalar, Scalar, f64)> {
    let wide =
        |word: u64| if dtype == DType::UInt64 { word.into() } else { i128::from(word as i64) };
    let scalar = |it: i128| if dtype == DType::Bool { Scalar::Bool(it != 0) } else { it.into() };
    let field = |i: usize| parts.iter().filter(|it| it[0] > 0).map(move |it| wide(it[i]));
    let sum: i128 = parts.iter().map(|it| i128::from(it[4] as i64) << 64 | i128::from(it[3])).sum();
    let count = parts.iter().map(|part| part[0]).sum::<u64>() as f64;
    Some((scalar(field(1).min()?), scalar(field(2).max()?), sum as f64 / count))
}
