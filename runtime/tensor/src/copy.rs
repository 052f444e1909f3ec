//! Copies and conversions: between tensors, and to and from plain data.

use crate::element::{self, bytes_of};
use crate::interrupt::pace;
use crate::memory::shortage;
use crate::shape::{byte_size, compact};
use crate::warnings::{Warning, warn};
use crate::{Element, Scalar, Storage, Stores, Tensor, new_buffer, stream};
use meshell_api::{Array, ArrayView, DType, Error, Result, text};
use std::sync::{Mutex, PoisonError};

/// Small enough for a prompt interrupt even when every page faults.
const COPY_CHUNK: usize = 1 << 20;
/// Starting a thread takes as long as copying a fraction of this.
const JOINTLY_FROM: usize = 16 << 20;
/// Whole huge pages, so that the two threads seldom fault on the same one.
const JOINT_PIECE: usize = 4 << 20;

/// `copy_from_slice` that can be interrupted.
pub fn copy_bytes(target: &mut [u8], source: &[u8]) -> Result<()> {
    copy_with(Stores::Cached, target, source)
}

/// [`copy_bytes`] with the help of a second thread, for a caller whose workers are idle. One core
/// cannot fill the memory's bandwidth, nor fault pages in quickly.
pub fn copy_bytes_jointly(stores: Stores, target: &mut [u8], source: &[u8]) -> Result<()> {
    assert_eq!(target.len(), source.len());
    if source.len() < JOINTLY_FROM {
        return copy_with(stores, target, source);
    }
    let pieces = Mutex::new(Some(target.chunks_mut(JOINT_PIECE).zip(source.chunks(JOINT_PIECE))));
    let pieces = || pieces.lock().unwrap_or_else(PoisonError::into_inner);
    let work = || {
        let mut taken = std::iter::from_fn(|| pieces().as_mut()?.next());
        taken.try_for_each(|(target, source)| copy_with(stores, target, source))
    };
    std::thread::scope(|scope| {
        // The helper has no interrupt and cannot fail. Without it, this thread does all.
        let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        work().inspect_err(|_| *pieces() = None)
    })
}

fn copy_with(stores: Stores, target: &mut [u8], source: &[u8]) -> Result<()> {
    assert_eq!(target.len(), source.len());
    for (target, source) in target.chunks_mut(COPY_CHUNK).zip(source.chunks(COPY_CHUNK)) {
        pace(source.len())?;
        // SAFETY: the slices are equally long, and one is borrowed exclusively.
        unsafe { stores.copy(source.as_ptr(), target.as_mut_ptr(), source.len()) };
    }
    Ok(())
}

impl Tensor {
    /// A copy of `view`.
    pub fn from_view(view: ArrayView) -> Result<Self> {
        let tensor = Self::empty(view.dtype(), view.shape())?;
        tensor.with_bytes_mut(|bytes| copy_bytes(bytes, view.bytes()))??;
        Ok(tensor)
    }

    /// Takes over the array's memory if it is unshared and aligned, and copies it if not.
    pub fn from_array(array: Array) -> Result<Self> {
        let (dtype, shape) = (array.dtype(), array.shape().to_vec());
        let size = byte_size(dtype, &shape)?;
        let storage = match array.into_buffer() {
            Ok(buffer) => Storage::adopt(buffer),
            Err(shared) => return Self::from_view(shared.view()),
        };
        if storage.size() == size && storage.as_ptr().addr().is_multiple_of(dtype.size()) {
            return Ok(Self::dense(storage, dtype, &shape));
        }
        let length = storage.size();
        Self::dense(storage, DType::UInt8, &[length])
            .with_bytes(|bytes| Self::from_view(ArrayView::from_bytes(dtype, &shape, bytes)?))?
    }

    /// A copy of `values`, which are in row-major order.
    pub fn from_slice<T: Element>(values: &[T], shape: &[usize]) -> Result<Self> {
        Self::from_view(ArrayView::from_bytes(T::DTYPE, shape, bytes_of(values))?)
    }

    /// Python numbers in row-major order. One that an integer dtype cannot hold is an error.
    pub fn from_scalars(dtype: DType, shape: &[usize], values: &[Scalar]) -> Result<Self> {
        let tensor = Self::empty(dtype, shape)?;
        if values.len() != tensor.size() {
            let (count, shape) = (text::count(values.len(), "value"), text::shape(shape));
            return Err(Error::value(format!("cannot make an array of shape {shape} of {count}")));
        }
        tensor.with_bytes_mut(|bytes| {
            bytes.chunks_exact_mut(dtype.size()).zip(values).try_for_each(|(place, &value)| {
                value.check_fits(dtype)?;
                element::encode(dtype, value, place);
                pace(1)
            })
        })??;
        Ok(tensor)
    }

    /// A tensor with no axes. A number that an integer dtype cannot hold is an error.
    pub fn scalar(dtype: DType, value: impl Into<Scalar>) -> Result<Self> {
        Self::from_scalars(dtype, &[], &[value.into()])
    }

    /// A copy in the system allocator's memory.
    pub fn to_array(&self) -> Result<Array> {
        let mut buffer = new_buffer(self.nbytes())?;
        self.copy_to_bytes(buffer.bytes_mut())?;
        Array::from_buffer(self.dtype, &self.shape, buffer)
    }

    /// Copies the elements in row-major order into `target`, which has [`Tensor::nbytes`] bytes.
    pub fn copy_to_bytes(&self, mut target: &mut [u8]) -> Result<()> {
        ArrayView::from_bytes(self.dtype, &self.shape, target)?;
        self.for_each_chunk(|chunk| {
            let (filled, rest) = std::mem::take(&mut target).split_at_mut(chunk.len());
            filled.copy_from_slice(chunk);
            target = rest;
            Ok(())
        })
    }

    /// Calls `visit` with the elements in row-major order, a piece at a time, with no full copy.
    pub fn for_each_chunk(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.accelerator().is_some() {
            return self.for_each_piece(&mut |piece| piece.host_chunks(&mut visit));
        }
        self.host_chunks(&mut visit)
    }

    fn host_chunks(&self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if !self.is_contiguous() {
            return stream::scan(self, self.dtype, visit);
        }
        self.with_bytes(|bytes| {
            bytes
                .chunks(COPY_CHUNK)
                .try_for_each(|chunk| pace(chunk.len()).and_then(|()| visit(chunk)))
        })?
    }

    /// Calls `read` with the tensor as an array, copying it first unless it is contiguous on the host.
    pub fn with_view<R>(&self, read: impl FnOnce(ArrayView) -> R) -> Result<R> {
        self.to_host()?
            .with_bytes(|bytes| ArrayView::from_bytes(self.dtype, &self.shape, bytes).map(read))?
    }

    /// The elements in row-major order, converted to `T` as by `astype`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let mut values = checked_vec(self.size())?;
        stream::scan(&self.to_host()?, T::DTYPE, &mut |block| {
            values.extend_from_slice(element::typed(block));
            Ok(())
        })?;
        Ok(values)
    }

    /// The elements in row-major order.
    pub fn to_scalars(&self) -> Result<Vec<Scalar>> {
        let mut values = checked_vec(self.size())?;
        stream::scan(&self.to_host()?, self.dtype, &mut |block| {
            let elements = block.chunks_exact(self.dtype.size());
            values.extend(elements.map(|bytes| element::decode(self.dtype, bytes)));
            Ok(())
        })?;
        Ok(values)
    }

    /// A contiguous copy.
    pub fn copy(&self) -> Result<Self> {
        self.astype(self.dtype)
    }

    /// This tensor if it is contiguous, or else a copy.
    pub fn contiguous(&self) -> Result<Self> {
        if self.is_contiguous() { Ok(self.clone()) } else { self.copy() }
    }

    /// A contiguous copy in `dtype`. Floats truncate and integers wrap, as asked.
    pub fn astype(&self, dtype: DType) -> Result<Self> {
        let converted = self.empty_beside(dtype, &self.shape)?;
        if converted.overwrite(self)? && self.dtype.is_float() {
            warn(Warning::InvalidCast(dtype));
        }
        Ok(converted)
    }

    /// This tensor if it has `dtype`, or else a converted copy.
    pub fn to_dtype(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype { Ok(self.clone()) } else { self.astype(dtype) }
    }

    /// `self[...] = source`: broadcasts and converts, and the two may overlap or be on
    /// different devices.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        if self.overwrite(&source.assignable_to(&self.shape)?)? {
            warn(if source.dtype.is_float() {
                Warning::InvalidCast(self.dtype)
            } else {
                Warning::Overflow("assignment", self.dtype)
            });
        }
        Ok(())
    }

    /// Sets every element to a Python number.
    pub fn fill(&self, value: impl Into<Scalar>) -> Result<()> {
        self.copy_from(&Self::scalar(self.dtype, value)?)
    }

    /// This tensor without the leading axes of extent 1 that assignment to `shape` ignores.
    pub(crate) fn assignable_to(&self, shape: &[usize]) -> Result<Self> {
        let mut source = self.clone();
        while source.ndim() > shape.len() && source.shape[0] == 1 {
            source = source.pick(0, 0);
        }
        if source.broadcast_to(shape).is_err() {
            return Err(Error::value(format!(
                "could not broadcast input array from shape {} into shape {}",
                compact(&self.shape),
                compact(shape)
            )));
        }
        Ok(source)
    }

    /// Says whether a value did not fit.
    pub(crate) fn overwrite(&self, source: &Self) -> Result<bool> {
        if let Some(accelerator) = self.accelerator().or(source.accelerator()) {
            return self.overwrite_through(accelerator, source);
        }
        let alike = self.dtype == source.dtype && self.shape == source.shape;
        if alike && self.is_contiguous() && !self.shares_storage(source) {
            return self.with_bytes_mut(|bytes| source.copy_to_bytes(bytes))?.map(|()| false);
        }
        if alike && self.same_places(source) {
            return self.as_mut_ptr().map(|_| false);
        }
        stream::map(&[(source, source.dtype)], (self, source.dtype), &mut |sources, target| {
            target.copy_from_slice(sources[0]);
            Ok(())
        })
    }
}

/// An empty vector with room for `capacity` values, or an error if the memory is not free.
pub(crate) fn checked_vec<T>(capacity: usize) -> Result<Vec<T>> {
    let bytes = capacity.saturating_mul(size_of::<T>());
    if bytes > 16 << 20 {
        crate::check_free_memory(bytes)?;
    }
    let mut values = Vec::new();
    values.try_reserve_exact(capacity).map_err(|_| shortage(bytes, crate::free_memory()))?;
    Ok(values)
}

#[test]
fn a_joint_copy_is_whole_unless_it_is_interrupted() {
    let source = (0..=250).collect::<Vec<u8>>().repeat(JOINTLY_FROM / 200);
    let mut target = vec![0; source.len()];
    copy_bytes_jointly(Stores::Cached, &mut target, &source).unwrap();
    assert!(target == source);

    crate::set_thread_interrupt(Box::new(|| true));
    target.fill(0);
    let outcome = copy_bytes_jointly(Stores::Cached, &mut target, &source);
    // The helper alone may have been quick enough.
    assert!(outcome.is_err() != (target == source));
}
