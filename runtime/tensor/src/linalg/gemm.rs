//! The loops of a batched matrix product, in tiles short enough to interrupt.

use crate::element::{bytes_of, bytes_of_mut, cast_between, match_dtype, typed_mut};
use crate::interrupt::pace;
use crate::stream::Cursor;
use crate::{Element, Tensor};
use half::{bf16, f16};
use meshell_api::{DType, Result};
use std::ops::Range;

/// The rows, depth and columns of a float tile: a few milliseconds, and nearly no repacking.
const FLOAT_TILE: [usize; 3] = [512, 512, 1024];
const INT_TILE: [usize; 3] = [8, 32, 512];
/// Up to this many rows or columns, memory limits a product and not arithmetic.
const THIN: usize = 4;
/// The elements that a thin product widens at once. They stay in a core's own cache.
const WIDENED: usize = 1 << 15;

/// The corner of a matrix, and the steps to the next row and column.
#[derive(Clone, Copy)]
struct Matrix<T>(*const T, isize, isize);

impl<T: Copy> Matrix<T> {
    fn from(self, row: usize, column: usize) -> Self {
        Self(
            self.0.wrapping_offset(row as isize * self.1 + column as isize * self.2),
            self.1,
            self.2,
        )
    }

    /// # Safety
    /// The element is in the matrix, which may be read.
    unsafe fn at(self, row: usize, column: usize) -> T {
        // SAFETY: by the caller's promise.
        unsafe { *self.from(row, column).0 }
    }
}

impl<T: Element> Matrix<T> {
    /// The first rows and columns as float32 in `room`, in the order in which they are stored.
    ///
    /// # Safety
    /// They are in the matrix, which may be read.
    unsafe fn widened(self, [rows, columns]: [usize; 2], room: &mut Vec<f32>) -> Matrix<f32> {
        let by_column = self.1 == 1 && (self.2 != 1 || columns == 1);
        let (lines, length) =
            if by_column { (Self(self.0, self.2, self.1), rows) } else { (self, columns) };
        let cast = cast_between(T::DTYPE, DType::Float32);
        room.resize(room.len().max(rows * columns), 0.0);
        for (line, wide) in room[..rows * columns].chunks_mut(length).enumerate() {
            if lines.2 == 1 {
                // SAFETY: the line is in the matrix, and its elements are adjacent.
                let narrow = unsafe { std::slice::from_raw_parts(lines.from(line, 0).0, length) };
                cast(bytes_of(narrow), bytes_of_mut(wide));
                continue;
            }
            for (place, wide) in wide.iter_mut().enumerate() {
                // SAFETY: the position is in the matrix.
                *wide = f32::convert(unsafe { lines.at(line, place) }.to_scalar()).0;
            }
        }
        let (first, pitch) = (room.as_ptr(), length as isize);
        if by_column { Matrix(first, 1, pitch) } else { Matrix(first, pitch, 1) }
    }
}

/// Adds the product of two matrices of `extents` to `out`, whose rows are `pitch` apart.
struct Tile<'a, T, S = T> {
    extents: [usize; 3],
    a: Matrix<S>,
    b: Matrix<S>,
    out: &'a mut [T],
    pitch: usize,
}

/// Adds `a @ b` to the contiguous `out`. All have one dtype, float32 or of 64 bits, except that
/// both operands may be one 16-bit float. The shapes agree. Says whether an integer wrapped.
pub(super) fn multiply(a: &Tensor, b: &Tensor, out: &Tensor) -> Result<bool> {
    match_dtype!(out.dtype, [Int64: i64, UInt64: u64], T => {
        let run = |tile: Tile<T>| exact_products(tile, T::overflowing_mul, T::overflowing_add);
        for_each_tile(a, b, out, INT_TILE, run)
    }, else match out.dtype {
        DType::Float32 if a.dtype == DType::BFloat16 => narrow_floats::<bf16>(a, b, out),
        DType::Float32 if a.dtype == DType::Float16 => narrow_floats::<f16>(a, b, out),
        DType::Float32 => floats::<f32>(a, b, out),
        _ => floats::<f64>(a, b, out),
    })
}

/// Says whether an integer wrapped.
fn exact_products<T: Copy>(
    tile: Tile<T>,
    multiply: impl Fn(T, T) -> (T, bool),
    add: impl Fn(T, T) -> (T, bool),
) -> bool {
    let ([rows, depth, columns], mut wrapped) = (tile.extents, false);
    for (row, step) in (0..rows).flat_map(|row| (0..depth).map(move |step| (row, step))) {
        for (column, sum) in tile.out[row * tile.pitch..][..columns].iter_mut().enumerate() {
            // SAFETY: the positions are within the tile.
            let (term, first) = unsafe { multiply(tile.a.at(row, step), tile.b.at(step, column)) };
            let (total, second) = add(*sum, term);
            *sum = total;
            wrapped |= first | second;
        }
    }
    wrapped
}

fn floats<T: Element + From<f32>>(a: &Tensor, b: &Tensor, out: &Tensor) -> Result<bool> {
    let most = float_tile(a, b, out, FLOAT_TILE.iter().product::<usize>() / 16);
    for_each_tile::<T, T>(a, b, out, most, float_products)
}

/// Widens one tile at a time, so that a model's weights are read once and never copied whole.
fn narrow_floats<S: Element>(a: &Tensor, b: &Tensor, out: &Tensor) -> Result<bool> {
    let (mut left, mut right) = (Vec::new(), Vec::new());
    let most = float_tile(a, b, out, THIN * WIDENED);
    for_each_tile::<f32, S>(a, b, out, most, |Tile { extents, a, b, out, pitch }| {
        let [m, k, n] = extents;
        // SAFETY: a tile lies within its matrices.
        let (a, b) = unsafe { (a.widened([m, k], &mut left), b.widened([k, n], &mut right)) };
        float_products(Tile { extents, a, b, out, pitch })
    })
}

/// The largest tile. That of a thin product has about `tile_work` multiplications.
fn float_tile(a: &Tensor, b: &Tensor, out: &Tensor, tile_work: usize) -> [usize; 3] {
    let [rows, columns] = [2, 1].map(|back| out.shape[out.ndim() - back]);
    let depth = a.shape[a.ndim() - 1].max(1);
    // A thin product reads its large operand once, which is quickest in the order of storage.
    let is_row_major = |matrix: &Tensor| matrix.strides.last() == Some(&1);
    let whole_and_some = |whole: usize| {
        let whole = whole.min(tile_work / 64);
        (whole, tile_work / whole / THIN)
    };
    match (rows <= THIN, columns <= THIN) {
        (true, _) if is_row_major(b) => {
            let (columns, depth) = whole_and_some(columns.max(1));
            [THIN, depth, columns]
        }
        (true, _) => {
            let (depth, columns) = whole_and_some(depth);
            [THIN, depth, columns]
        }
        (_, true) if is_row_major(a) => {
            let (depth, rows) = whole_and_some(depth);
            [rows, depth, THIN]
        }
        _ => FLOAT_TILE,
    }
}

/// `T` is `f32` or `f64`, so nothing wraps.
fn float_products<T: Element + From<f32>>(tile: Tile<T>) -> bool {
    let Tile { extents: [m, k, n], a, b, out, pitch } = tile;
    let (c, pitch, one) = (out.as_mut_ptr(), pitch as isize, T::from(1.0));
    let alone = gemm::Parallelism::None;
    // SAFETY: a tile lies within its three matrices, and `out` overlaps neither of the others.
    unsafe {
        gemm::gemm(
            m, n, k, c, 1, pitch, true, a.0, a.2, a.1, b.0, b.2, b.1, one, one, false, false,
            false, alone,
        );
    }
    false
}

fn for_each_tile<T: Element, S: Element>(
    a: &Tensor,
    b: &Tensor,
    out: &Tensor,
    most: [usize; 3],
    mut run: impl FnMut(Tile<T, S>) -> bool,
) -> Result<bool> {
    let (batch, depth) = (out.ndim() - 2, a.shape[a.ndim() - 1]);
    let (rows, columns) = (out.shape[batch], out.shape[batch + 1]);
    if out.size() == 0 {
        return Ok(false);
    }
    let _loans = (a.storage.lend()?, b.storage.lend()?);
    let stack = |operand: &Tensor, matrix: [usize; 2]| -> Result<_> {
        assert_eq!(operand.dtype, S::DTYPE);
        let spread = operand.broadcast_to(&[&out.shape[..batch], &matrix].concat())?;
        let mut cursor = Cursor::new(&spread.shape[..batch], &spread.strides[..batch]);
        let (first, steps) =
            (spread.as_ptr().cast::<S>(), (spread.strides[batch], spread.strides[batch + 1]));
        Ok(move || Matrix(first.wrapping_offset(cursor.run(1).0), steps.0, steps.1))
    };
    let (mut next_a, mut next_b) = (stack(a, [rows, depth])?, stack(b, [depth, columns])?);
    let cut = |extent: usize, most: usize| {
        (0..extent).step_by(most).map(move |at| at..extent.min(at + most))
    };
    out.with_bytes_mut(|out| {
        let mut wrapped = false;
        for out in typed_mut::<T>(out).chunks_mut(rows * columns) {
            let (a, b) = (next_a(), next_b());
            pace(16)?;
            for i in cut(rows, most[0]) {
                for (j, k) in cut(columns, most[2])
                    .flat_map(|j| cut(depth, most[1]).map(move |k| (j.clone(), k)))
                {
                    let extents = [&i, &k, &j].map(Range::len);
                    pace(extents.iter().product())?;
                    let (a, b) = (a.from(i.start, k.start), b.from(k.start, j.start));
                    let out = &mut out[i.start * columns + j.start..];
                    wrapped |= run(Tile { extents, a, b, out, pitch: columns });
                }
            }
        }
        Ok(wrapped)
    })?
}
