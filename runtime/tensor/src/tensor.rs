//! The tensor itself: its description, and the few ways to its bytes.

use crate::element::{self, typed, typed_mut};
use crate::shape::{Dims, byte_size, dims_of, row_major_strides};
use crate::{Element, Scalar, Storage};
use meshell_api::{DType, Device, Error, Result, text};
use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::{fmt, slice};

thread_local! {
    static DEVICE: Cell<Device> = const { Cell::new(Device::Cpu(0)) };
}

/// Sets the device label of the tensors that this thread makes. It starts as `cpu:0`.
pub fn set_thread_device(device: Device) {
    DEVICE.set(device);
}

/// A strided view of a [`Storage`]. A clone is another view of the same elements.
///
/// Every element lies inside the storage and is aligned, and no two elements of a writable
/// tensor are in the same place.
pub struct Tensor {
    pub(crate) storage: Rc<Storage>,
    pub(crate) device: Device,
    pub(crate) dtype: DType,
    pub(crate) writable: bool,
    pub(crate) shape: Dims,
    /// In elements.
    pub(crate) strides: Dims<isize>,
    /// In elements. Meaningless when the tensor is empty.
    pub(crate) offset: isize,
}

// The derived one would copy the extents one by one, and a small call makes a dozen clones.
impl Clone for Tensor {
    #[inline]
    fn clone(&self) -> Self {
        let (shape, strides) = (dims_of(&self.shape), dims_of(&self.strides));
        Self { storage: self.storage.clone(), shape, strides, ..*self }
    }
}

impl Tensor {
    /// A new tensor whose elements are unspecified.
    pub fn empty(dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self::dense(Storage::allocate(byte_size(dtype, shape)?, false)?, dtype, shape))
    }

    /// A new tensor of zeros.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self::dense(Storage::allocate(byte_size(dtype, shape)?, true)?, dtype, shape))
    }

    pub(crate) fn dense(storage: Storage, dtype: DType, shape: &[usize]) -> Self {
        let (storage, strides) = (Rc::new(storage), row_major_strides(shape));
        let (device, shape) = (DEVICE.get(), dims_of(shape));
        Self { storage, device, dtype, writable: true, shape, strides, offset: 0 }
    }

    /// The same view under another device label. It moves nothing, so a tensor that an
    /// accelerator holds keeps its device: see [`Tensor::to_device`].
    pub fn with_device(self, device: Device) -> Self {
        if self.accelerator().is_some() { self } else { Self { device, ..self } }
    }

    /// The same view, refusing writes.
    pub fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    /// The device label.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step along each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The bytes that the elements would take if they were contiguous.
    #[inline]
    pub fn nbytes(&self) -> usize {
        self.size() * self.dtype.size()
    }

    /// The memory behind this view.
    pub fn storage(&self) -> &Rc<Storage> {
        &self.storage
    }

    /// False for broadcast views.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Whether the elements lie in row-major order with no gaps.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let mut dense = 1;
        let mut axes = self.shape.iter().zip(&self.strides).rev();
        self.shape.contains(&0)
            || axes.all(|(&extent, &stride)| {
                let fits = extent == 1 || stride == dense;
                dense *= extent as isize;
                fits
            })
    }

    /// Whether writing every element would write every byte of the storage.
    pub fn covers_storage(&self) -> bool {
        self.writable && self.nbytes() == self.storage.size()
    }

    /// Whether both are views of one storage.
    pub fn shares_storage(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.storage, &other.storage)
    }

    /// Whether the stretches of memory that the two views span have a byte in common.
    pub fn may_overlap(&self, other: &Self) -> bool {
        self.shares_storage(other) && {
            let (ours, theirs) = (self.byte_span(), other.byte_span());
            ours.start.max(theirs.start) < ours.end.min(theirs.end)
        }
    }

    fn byte_span(&self) -> Range<isize> {
        if self.size() == 0 {
            return 0..0;
        }
        let (mut first, mut last) = (self.offset, self.offset);
        for (&extent, &stride) in self.shape.iter().zip(&self.strides) {
            *(if stride < 0 { &mut first } else { &mut last }) += (extent as isize - 1) * stride;
        }
        let size = self.dtype.size() as isize;
        first * size..(last + 1) * size
    }

    /// The address of the first element, valid while the storage lives. It is null if a device
    /// holds the tensor.
    #[inline]
    pub fn as_ptr(&self) -> *const u8 {
        if self.accelerator().is_some() {
            return std::ptr::null();
        }
        let offset = if self.shape.contains(&0) { 0 } else { self.offset };
        self.storage.as_ptr().wrapping_offset(offset * self.dtype.size() as isize)
    }

    /// [`Tensor::as_ptr`] for writing, which it counts as begun.
    pub fn as_mut_ptr(&self) -> Result<*mut u8> {
        self.check_writable()?;
        self.storage.lend_mut()?;
        Ok(self.as_ptr().cast_mut())
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.writable {
            Ok(())
        } else {
            Err(Error::value("assignment destination is read-only"))
        }
    }

    /// Calls `read` with the elements in row-major order, copying them first if they are not.
    pub fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        self.check_on_host()?;
        let dense = self.contiguous()?;
        let _loan = dense.storage.lend()?;
        // SAFETY: contiguous elements are inside the storage, and the loan keeps writers away.
        Ok(read(unsafe { slice::from_raw_parts(dense.as_ptr(), dense.nbytes()) }))
    }

    /// Calls `write` with the elements in row-major order. If they do not lie so, it gets a
    /// copy, which is then written back.
    pub fn with_bytes_mut<R>(&self, write: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        self.check_writable()?;
        self.check_on_host()?;
        let dense = self.contiguous()?;
        let loan = dense.storage.lend_mut()?;
        // SAFETY: contiguous elements are inside the storage, and the loan is exclusive.
        let bytes = unsafe { slice::from_raw_parts_mut(dense.as_ptr().cast_mut(), dense.nbytes()) };
        let result = write(bytes);
        drop(loan);
        if !dense.shares_storage(self) {
            self.copy_from(&dense)?;
        }
        Ok(result)
    }

    /// [`Tensor::with_bytes`] as elements of type `T`, converted if the dtype is another.
    pub fn with_slice<T: Element, R>(&self, read: impl FnOnce(&[T]) -> R) -> Result<R> {
        self.to_dtype(T::DTYPE)?.with_bytes(|bytes| read(typed(bytes)))
    }

    /// A new tensor whose elements `write` sets, all of them.
    pub fn build<T: Element>(
        shape: &[usize],
        write: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Self> {
        let tensor = Self::empty(T::DTYPE, shape)?;
        tensor.with_bytes_mut(|bytes| write(typed_mut(bytes)))??;
        Ok(tensor)
    }

    /// The only element.
    pub fn item(&self) -> Result<Scalar> {
        if self.size() != 1 {
            return Err(Error::value("can only convert an array of size 1 to a Python scalar"));
        }
        self.to_host()?.with_bytes(|bytes| element::decode(self.dtype, bytes))
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({} {} on {})", self.dtype, text::shape(&self.shape), self.device)
    }
}
