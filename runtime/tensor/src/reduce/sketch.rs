//! A tensor's heat map and histogram, found in one pass and without a copy.

use crate::element::typed;
use crate::{Tensor, stream};
use meshell_api::{DType, Result};
use serde::{Deserialize, Serialize};

const MOST_CELLS: usize = 192;
const MOST_COLUMNS: usize = 48;
/// The most rows of a wide grid, and of a narrow one.
const MOST_ROWS: (usize, usize) = (8, 16);

/// A tensor in a few hundred numbers. It is seen as a matrix whose rows run along the last axis.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sketch {
    /// The width of the grid.
    pub columns: usize,
    /// The mean of each block of the matrix, row by row. One NaN makes its block NaN, and
    /// otherwise one infinity makes it infinite.
    pub cells: Vec<f64>,
    /// How many finite elements are in each bin.
    pub counts: Vec<u64>,
}

impl Sketch {
    /// The rows and columns of the grid for a matrix that is not empty. Element `i` of `n` along
    /// an axis is in block `i * blocks / n`.
    pub fn grid(height: usize, width: usize) -> (usize, usize) {
        let rows = height.min((MOST_CELLS / width).clamp(MOST_ROWS.0, MOST_ROWS.1));
        (rows, width.min(MOST_CELLS / rows).min(MOST_COLUMNS))
    }
}

/// Where `value` lies from `low`, which is 0, to `high`, which is 1. If they are equal, it is 0.5.
#[inline]
pub fn fraction(value: f64, [low, high]: [f64; 2]) -> f64 {
    match high - low {
        0.0 => 0.5,
        f64::INFINITY => (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0),
        span => (value - low) / span,
    }
}

impl Tensor {
    /// The sketch, with `bins` equal bins over `range`, which is to hold every finite element.
    pub fn sketch(&self, range: [f64; 2], bins: usize) -> Result<Sketch> {
        let mut counts = vec![0; bins.max(1)];
        if self.size() == 0 {
            return Ok(Sketch { counts, ..Sketch::default() });
        }
        if let Some(accelerator) = self.accelerator() {
            return accelerator.sketch(self, range, counts.len());
        }
        let width = self.shape().last().copied().unwrap_or(1);
        let height = self.size() / width;
        let (rows, columns) = Sketch::grid(height, width);
        // A power of two that keeps sums finite.
        let scale = if range[0].abs().max(range[1].abs()) > 1e200 { 0.5f64.powi(64) } else { 1.0 };
        let mut blocks = vec![Block::EMPTY; rows * columns];
        let (mut row, mut column) = (0, 0);
        stream::scan(self, DType::Float64, &mut |bytes| {
            let mut values = typed::<f64>(bytes);
            while !values.is_empty() {
                let across = column * columns / width;
                let end = ((across + 1) * width).div_ceil(columns);
                let (run, rest) = values.split_at((end - column).min(values.len()));
                blocks[row * rows / height * columns + across].add(run, scale, range, &mut counts);
                (values, column) = (rest, column + run.len());
                if column == width {
                    (row, column) = (row + 1, 0);
                }
            }
            Ok(())
        })?;
        let cells = blocks.iter().map(|block| block.mean(scale)).collect();
        Ok(Sketch { columns, cells, counts })
    }
}

#[derive(Clone, Copy)]
struct Block {
    size: usize,
    sum: f64,
    least: f64,
    greatest: f64,
    non_finite: Option<f64>,
}

impl Block {
    const EMPTY: Self =
        Self { size: 0, sum: 0.0, least: f64::MAX, greatest: f64::MIN, non_finite: None };

    fn add(&mut self, run: &[f64], scale: f64, range: [f64; 2], counts: &mut [u64]) {
        let (mut block, bins) = (*self, counts.len());
        for &value in run {
            if value.is_finite() {
                block.sum += value * scale;
                block.least = if value < block.least { value } else { block.least };
                block.greatest = if value > block.greatest { value } else { block.greatest };
                counts[((fraction(value, range) * bins as f64) as u32 as usize).min(bins - 1)] += 1;
            } else if !block.non_finite.is_some_and(f64::is_nan) {
                block.non_finite = Some(value);
            }
        }
        *self = Self { size: block.size + run.len(), ..block };
    }

    /// Rounding never takes it outside the elements, so equal elements give exactly their value.
    fn mean(&self, scale: f64) -> f64 {
        let mean = || (self.sum / self.size as f64 / scale).clamp(self.least, self.greatest);
        self.non_finite.unwrap_or_else(mean)
    }
}
