//! Subscripts. Integers, slices, new axes and the ellipsis give views; arrays give copies.

use crate::device_index::pick;
use crate::element::{Bool, match_size, typed, typed_mut};
use crate::shape::{Dims, byte_size, compact, index_error, resolve_index};
use crate::stream::{self, Cursor, Port};
use crate::{Tensor, broadcast_shapes, resolve_axis};
use meshell_api::{DType, Error, Result};

/// `start:stop:step`, as in Python. The default is `:`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Slice {
    pub start: Option<isize>,
    pub stop: Option<isize>,
    pub step: Option<isize>,
}

impl Slice {
    /// The first position, the step and the count that this selects from `extent` elements.
    pub fn resolve(self, extent: usize) -> Result<(usize, isize, usize)> {
        let (extent, step) = (extent as isize, self.step.unwrap_or(1));
        if step == 0 {
            return Err(Error::value("slice step cannot be zero"));
        }
        let (low, high) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
        let clamp = |at: isize| (if at < 0 { at + extent } else { at }).clamp(low, high);
        let (first, end) = if step > 0 { (low, high) } else { (high, low) };
        let (start, stop) = (self.start.map_or(first, clamp), self.stop.map_or(end, clamp));
        let distance = ((stop - start) * step.signum()).max(0) as usize;
        Ok(match distance.div_ceil(step.unsigned_abs()) {
            0 => (0, 1, 0),
            1 => (start as usize, 1, 1),
            count => (start as usize, step, count),
        })
    }
}

/// One item of a subscript.
#[derive(Clone, Debug)]
pub enum Index {
    /// One position; the axis goes away.
    Int(isize),
    /// Evenly spaced positions.
    Slice(Slice),
    /// `None`: a new axis of extent 1.
    NewAxis,
    /// `...`: all the axes that the other items leave.
    Ellipsis,
    /// Integer positions or a bool mask.
    Array(Tensor),
}

impl Index {
    fn axes_used(&self) -> usize {
        match self {
            Self::NewAxis | Self::Ellipsis => 0,
            Self::Array(mask) if mask.dtype == DType::Bool => mask.ndim(),
            _ => 1,
        }
    }
}

/// What a subscript selects: `view`, shifted by each of `offsets` if it has arrays.
struct Selection {
    view: Tensor,
    /// In elements, as int64.
    offsets: Option<Tensor>,
    /// Where the axes of `offsets` go among those of `view`.
    at: usize,
}

impl Tensor {
    /// `self[indices]`. A single element comes as a tensor with no axes.
    pub fn index(&self, indices: &[Index]) -> Result<Self> {
        let Selection { view, offsets, at } = self.select(indices)?;
        let Some(offsets) = offsets else { return Ok(view) };
        let shape = [&view.shape[..at], &offsets.shape, &view.shape[at..]].concat();
        let result = self.empty_beside(self.dtype, &shape)?;
        if let Some(accelerator) = self.accelerator() {
            return pick(accelerator, (&view, at), &offsets, &result, false).map(|()| result);
        }
        let mut places = Places::new(&view, &offsets, at, &shape)?;
        let _loan = self.storage.lend()?;
        let origin = self.storage.as_ptr();
        stream::map(&[], (&result, self.dtype), &mut |_, block| {
            match_size!(self.dtype.size(), T => places.visit(block.len() / size_of::<T>(), {
                let block = typed_mut::<T>(block);
                // SAFETY: every position was checked against its axis, and the storage is lent.
                move |i, place| block[i] = unsafe { *origin.cast::<T>().offset(place) }
            }))
        })?;
        Ok(result)
    }

    /// `self[indices] = source`. Where a position repeats, the last value stays.
    pub fn assign(&self, indices: &[Index], source: &Self) -> Result<()> {
        self.check_writable()?;
        let Selection { view, offsets, at } = self.select(indices)?;
        let Some(offsets) = offsets else { return view.copy_from(source) };
        let shape = [&view.shape[..at], &offsets.shape, &view.shape[at..]].concat();
        let mut source = source.assignable_to(&shape)?;
        if source.dtype != self.dtype || source.shares_storage(self) || !source.is_beside(self) {
            let private = self.empty_beside(self.dtype, &source.shape)?;
            private.copy_from(&source)?;
            source = private;
        }
        if let Some(accelerator) = self.accelerator() {
            return pick(accelerator, (&view, at), &offsets, &source.broadcast_to(&shape)?, true);
        }
        let mut places = Places::new(&view, &offsets, at, &shape)?;
        let _loan = self.storage.lend_mut()?;
        let origin = self.storage.as_ptr().cast_mut();
        stream::scan(&source.broadcast_to(&shape)?, self.dtype, &mut |block| {
            match_size!(self.dtype.size(), T => places.visit(block.len() / size_of::<T>(), {
                let block = typed::<T>(block);
                // SAFETY: every position was checked against its axis, and the loan is exclusive.
                move |i, place| unsafe { *origin.cast::<T>().offset(place) = block[i] }
            }))
        })
    }

    fn select(&self, indices: &[Index]) -> Result<Selection> {
        let used: usize = indices.iter().map(Index::axes_used).sum();
        let spare = self.ndim().checked_sub(used).ok_or_else(|| {
            index_error(format!(
                "too many indices for array: array is {}-dimensional, but {used} were indexed",
                self.ndim()
            ))
        })?;
        if indices.iter().filter(|index| matches!(index, Index::Ellipsis)).count() > 1 {
            return Err(index_error("an index can only have a single ellipsis ('...')"));
        }
        let mut view = Self { shape: Dims::new(), strides: Dims::new(), ..self.clone() };
        let keep = |view: &mut Self, axes: std::ops::Range<usize>| {
            view.shape.extend_from_slice(&self.shape[axes.clone()]);
            view.strides.extend_from_slice(&self.strides[axes]);
        };
        let picks = |index: &Index| matches!(index, Index::Int(_) | Index::Array(_));
        let (mut axis, mut at, mut terms) = (0, 0, Vec::new());
        for index in indices {
            if picks(index) {
                at = view.ndim();
            }
            match index {
                Index::Int(position) => {
                    let position = resolve_index(*position, axis, self.shape[axis])?;
                    view.offset += position as isize * self.strides[axis];
                }
                Index::Slice(slice) => {
                    let (start, step, count) = slice.resolve(self.shape[axis])?;
                    view.offset += start as isize * self.strides[axis];
                    view.shape.push(count);
                    view.strides.push(step * self.strides[axis]);
                }
                Index::NewAxis => {
                    view.shape.push(1);
                    view.strides.push(0);
                }
                Index::Ellipsis => {
                    keep(&mut view, axis..axis + spare);
                    axis += spare;
                }
                Index::Array(mask) if mask.dtype == DType::Bool => {
                    terms.push(self.mask_offsets(axis, &mask.to_host()?)?);
                }
                Index::Array(positions) => {
                    terms.push(self.position_offsets(axis, &positions.to_host()?)?)
                }
            }
            axis += index.axes_used();
        }
        keep(&mut view, axis..self.ndim());
        byte_size(self.dtype, &view.shape)?;
        // The arrays' axes go first unless the arrays and integers are all side by side.
        let groups = indices.chunk_by(|a, b| picks(a) == picks(b)).filter(|run| picks(&run[0]));
        let at = if groups.count() > 1 { 0 } else { at };
        Ok(Selection { view, offsets: sum_offsets(terms)?, at })
    }

    fn position_offsets(&self, axis: usize, positions: &Self) -> Result<Self> {
        if positions.dtype.is_float() && positions.size() > 0 {
            return Err(index_error("arrays used as indices must be of integer (or boolean) type"));
        }
        let offsets = Self::empty(DType::Int64, &positions.shape)?;
        let unsigned = positions.dtype == DType::UInt64;
        stream::map(&[(positions, DType::Int64)], (&offsets, DType::Int64), &mut |given, out| {
            for (offset, &position) in typed_mut::<i64>(out).iter_mut().zip(typed::<i64>(given[0]))
            {
                let position =
                    if unsigned && position < 0 { isize::MAX } else { position as isize };
                let position = resolve_index(position, axis, self.shape[axis])?;
                *offset = position as i64 * self.strides[axis] as i64;
            }
            Ok(())
        })?;
        Ok(offsets)
    }

    fn mask_offsets(&self, first_axis: usize, mask: &Self) -> Result<Self> {
        for (axis, &given) in (first_axis..).zip(&mask.shape) {
            if given != self.shape[axis] {
                return Err(index_error(format!(
                    "boolean index did not match indexed array along axis {axis}; size of axis is \
                     {} but size of corresponding boolean axis is {given}",
                    self.shape[axis]
                )));
            }
        }
        mask.true_offsets(&self.strides[first_axis..first_axis + mask.ndim()])
    }

    /// The offsets, under `strides`, of the elements that are not zero.
    fn true_offsets(&self, strides: &[isize]) -> Result<Self> {
        let mut count = 0;
        stream::scan(self, DType::Bool, &mut |block| {
            count += typed::<Bool>(block).iter().filter(|flag| flag.get()).count();
            Ok(())
        })?;
        let mut cursor = Cursor::new(&self.shape, strides);
        Self::build::<i64>(&[count], |offsets| {
            let mut slots = offsets.iter_mut();
            stream::scan(self, DType::Bool, &mut |block| {
                for flag in typed::<Bool>(block) {
                    let (offset, _) = cursor.run(1);
                    if flag.get()
                        && let Some(slot) = slots.next()
                    {
                        *slot = offset as i64;
                    }
                }
                Ok(())
            })
        })
    }

    /// For each axis, the positions of the elements that are not zero.
    pub fn nonzero(&self) -> Result<Vec<Self>> {
        if self.ndim() == 0 {
            return Err(Error::value("Calling nonzero on 0d arrays is not allowed"));
        }
        let unit = |axis| (0..self.ndim()).map(|other| isize::from(other == axis)).collect();
        (0..self.ndim()).map(unit).map(|strides: Dims<isize>| self.true_offsets(&strides)).collect()
    }

    /// The elements at `positions` along `axis`, or in row-major order.
    pub fn take(&self, positions: &Self, axis: Option<isize>) -> Result<Self> {
        let (source, axis) = self.along(axis)?;
        let is_bool = positions.dtype == DType::Bool;
        let mut indices = vec![Index::Slice(Slice::default()); axis];
        indices.push(Index::Array(if is_bool {
            positions.astype(DType::Int64)?
        } else {
            positions.clone()
        }));
        source.index(&indices)
    }

    /// This tensor and the resolved `axis`; without an axis, the flattened tensor and its only one.
    pub(crate) fn along(&self, axis: Option<isize>) -> Result<(Self, usize)> {
        match axis {
            Some(axis) if self.ndim() > 0 => Ok((self.clone(), resolve_axis(axis, self.ndim())?)),
            _ => Ok((self.reshape(&[self.size()])?, resolve_axis(axis.unwrap_or(0), 1)?)),
        }
    }
}

fn sum_offsets(mut terms: Vec<Tensor>) -> Result<Option<Tensor>> {
    if terms.len() < 2 {
        return Ok(terms.pop());
    }
    let shapes: Vec<_> = terms.iter().map(Tensor::shape).collect();
    let shape = broadcast_shapes(&shapes).map_err(|_| {
        let shapes: Vec<_> = shapes.iter().map(|shape| compact(shape)).collect();
        index_error(format!(
            "shape mismatch: indexing arrays could not be broadcast together with shapes {}",
            shapes.join(" ")
        ))
    })?;
    let total = Tensor::empty(DType::Int64, &shape)?;
    let inputs: Vec<_> = terms.iter().map(|term| (term, DType::Int64)).collect();
    stream::map(&inputs, (&total, DType::Int64), &mut |terms, out| {
        for (i, sum) in typed_mut::<i64>(out).iter_mut().enumerate() {
            *sum = terms.iter().map(|term| typed::<i64>(term)[i]).sum();
        }
        Ok(())
    })?;
    Ok(Some(total))
}

/// The places in the storage that a subscript with arrays selects, in the order of the result.
struct Places {
    base: isize,
    regular: Cursor,
    irregular: Port,
}

impl Places {
    fn new(view: &Tensor, offsets: &Tensor, at: usize, shape: &[usize]) -> Result<Self> {
        let mut strides = view.strides.clone();
        strides.insert_many(at, offsets.shape.iter().map(|_| 0));
        let mut padded = offsets.shape.clone();
        padded.resize(shape.len() - at, 1);
        let irregular =
            Port::reader(&offsets.reshape(&padded)?.broadcast_to(shape)?, DType::Int64)?;
        Ok(Self { base: view.offset, regular: Cursor::new(shape, &strides), irregular })
    }

    /// Calls `visit` with the number and the place of each of the next `count` elements.
    fn visit(&mut self, count: usize, mut visit: impl FnMut(usize, isize)) -> Result<()> {
        let shifts = self.irregular.read::<i64>(count)?;
        let mut done = 0;
        while done < count {
            let (first, length) = self.regular.run(count - done);
            let (first, stride) = (self.base + first, self.regular.stride);
            for (step, &shift) in shifts[done..done + length].iter().enumerate() {
                visit(done + step, first + step as isize * stride + shift as isize);
            }
            done += length;
        }
        Ok(())
    }
}
