//! Tensors in an accelerator's memory: making them, and moving elements to, from and within it.

use crate::shape::byte_size;
use crate::{Accelerator, DeviceMemory, Storage, Tensor, accelerator};
use meshell_api::{DType, Device, Error, Result};
use std::rc::Rc;

/// The most that is held on the host while a device's tensor is read piece by piece.
const PIECE_BYTES: usize = 64 << 20;

impl Tensor {
    /// A new tensor on `accelerator`, whose elements are unspecified.
    pub fn empty_on(
        accelerator: &Rc<dyn Accelerator>,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        Self::allocate_on(accelerator, dtype, shape, false)
    }

    /// A new tensor of zeros on `accelerator`.
    pub fn zeros_on(
        accelerator: &Rc<dyn Accelerator>,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        Self::allocate_on(accelerator, dtype, shape, true)
    }

    fn allocate_on(
        accelerator: &Rc<dyn Accelerator>,
        dtype: DType,
        shape: &[usize],
        zeroed: bool,
    ) -> Result<Self> {
        let memory = accelerator.allocate(byte_size(dtype, shape)?, zeroed)?;
        // SAFETY: the accelerator has just given that many bytes.
        unsafe { Self::from_device_memory(accelerator, memory, dtype, shape) }
    }

    /// A contiguous tensor that owns `memory`, which may come from another allocator.
    ///
    /// # Safety
    /// `memory` holds the tensor's bytes, aligned for `dtype`, where `accelerator` can reach them.
    pub unsafe fn from_device_memory(
        accelerator: &Rc<dyn Accelerator>,
        memory: Box<dyn DeviceMemory>,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        let storage = Storage::on_device(accelerator.clone(), memory, byte_size(dtype, shape)?);
        Ok(Self { device: accelerator.device(), ..Self::dense(storage, dtype, shape) })
    }

    /// A new tensor on `device`, which is opened if need be. Its elements are unspecified.
    pub fn empty_at(device: Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        match device {
            Device::Cpu(_) => Ok(Self::empty(dtype, shape)?.with_device(device)),
            Device::Cuda(_) => Self::empty_on(&accelerator(device)?, dtype, shape),
        }
    }

    /// A new tensor of zeros on `device`, which is opened if need be.
    pub fn zeros_at(device: Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        match device {
            Device::Cpu(_) => Ok(Self::zeros(dtype, shape)?.with_device(device)),
            Device::Cuda(_) => Self::zeros_on(&accelerator(device)?, dtype, shape),
        }
    }

    /// A new tensor where this one is, whose elements are unspecified.
    pub fn empty_beside(&self, dtype: DType, shape: &[usize]) -> Result<Self> {
        match self.accelerator() {
            Some(accelerator) => Self::empty_on(accelerator, dtype, shape),
            None => Ok(Self::empty(dtype, shape)?.with_device(self.device)),
        }
    }

    /// A new tensor of zeros where this one is.
    pub fn zeros_beside(&self, dtype: DType, shape: &[usize]) -> Result<Self> {
        match self.accelerator() {
            Some(accelerator) => Self::zeros_on(accelerator, dtype, shape),
            None => Ok(Self::zeros(dtype, shape)?.with_device(self.device)),
        }
    }

    /// The accelerator that holds the elements, unless the host does.
    pub fn accelerator(&self) -> Option<&Rc<dyn Accelerator>> {
        self.storage.accelerator()
    }

    /// Whether both are in the host's memory, or both in one device's.
    pub fn is_beside(&self, other: &Self) -> bool {
        let place = |tensor: &Self| tensor.accelerator().map(|_| tensor.device);
        place(self) == place(other)
    }

    /// Where the device's kernels find the first element. A host tensor has no such address.
    pub fn device_address(&self) -> Result<u64> {
        self.storage.check_not_lost()?;
        let start = self.storage.device_address().ok_or_else(|| {
            Error::value(
                "a tensor in host memory cannot be used on a GPU; move it with .copyto(device)",
            )
        })?;
        let offset = if self.shape.contains(&0) { 0 } else { self.offset };
        Ok(start.wrapping_add_signed((offset * self.dtype.size() as isize) as i64))
    }

    /// Another view of this tensor's storage. `offset` and `strides` count elements of `dtype`.
    ///
    /// # Safety
    /// Every element lies inside the storage, and if the view is written, in a place of its own.
    pub unsafe fn with_layout(
        &self,
        dtype: DType,
        offset: isize,
        shape: &[usize],
        strides: &[isize],
    ) -> Self {
        Self { dtype, offset, shape: shape.into(), strides: strides.into(), ..self.clone() }
    }

    /// [`Tensor::device_address`] for writing, which it counts as begun.
    pub fn device_address_mut(&self) -> Result<u64> {
        let address = self.device_address()?;
        self.begin_write().map(|()| address)
    }

    /// Checks that the tensor can be written, wherever it is, and counts a write as begun.
    pub fn begin_write(&self) -> Result<()> {
        self.check_writable()?;
        self.storage.begin_write()
    }

    /// Fails, saying how to move the tensor, unless the host holds it.
    pub fn check_on_host(&self) -> Result<()> {
        self.storage.check_on_host()
    }

    /// This tensor if the host holds it, or else a contiguous copy there.
    pub fn to_host(&self) -> Result<Self> {
        if self.accelerator().is_none() {
            return Ok(self.clone());
        }
        let copy = Self::empty(self.dtype, &self.shape)?;
        copy.copy_from(self).map(|()| copy)
    }

    /// This tensor if it is on the device of `accelerator`, or else a contiguous copy there.
    pub fn to_accelerator(&self, accelerator: &Rc<dyn Accelerator>) -> Result<Self> {
        if self.accelerator().is_some() && self.device == accelerator.device() {
            return Ok(self.clone());
        }
        let copy = Self::empty_on(accelerator, self.dtype, &self.shape)?;
        copy.copy_from(self).map(|()| copy)
    }

    /// This tensor on `device`. It is copied only if it is in other memory.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        match device {
            Device::Cpu(_) => Ok(self.to_host()?.with_device(device)),
            Device::Cuda(_) => self.to_accelerator(&accelerator(device)?),
        }
    }

    /// This tensor in the memory that `other` is in. It is copied only if it is elsewhere.
    pub fn to_beside(&self, other: &Self) -> Result<Self> {
        match other.accelerator() {
            Some(accelerator) => self.to_accelerator(accelerator),
            None => self.to_host(),
        }
    }

    /// Assignment where a device holds either tensor. Says whether a value did not fit, which
    /// only a conversion on the host can tell.
    pub(crate) fn overwrite_through(
        &self,
        accelerator: &Rc<dyn Accelerator>,
        source: &Self,
    ) -> Result<bool> {
        self.check_writable()?;
        let spread = source.broadcast_to(&self.shape)?;
        if self.size() == 0 {
            return Ok(false);
        }
        if spread.may_overlap(self) {
            if self.dtype == source.dtype && spread.same_places(self) {
                return self.begin_write().map(|()| false);
            }
            return self.overwrite(&source.copy()?);
        }
        if self.dtype == source.dtype && self.is_contiguous() && spread.is_contiguous() {
            self.begin_write()?;
            return accelerator.transfer(self, &spread).map(|()| false);
        }
        if self.is_beside(source) {
            self.begin_write()?;
            return accelerator.rearrange(self, &spread).map(|()| false);
        }
        // Only the distinct elements cross, and the host converts if it has a part in this.
        let distinct = source.without_repeats();
        let dtype = if source.accelerator().is_none() { self.dtype } else { source.dtype };
        if distinct.dtype != dtype || !distinct.is_contiguous() {
            let dense = source.empty_beside(dtype, &distinct.shape)?;
            let misfit = dense.overwrite(&distinct)?;
            return self.overwrite(&dense).map(|_| misfit);
        }
        if distinct.size() < source.size() {
            return self.overwrite(&distinct);
        }
        self.overwrite(&distinct.to_beside(self)?)
    }

    /// The view in which each broadcast axis has extent 1.
    fn without_repeats(&self) -> Self {
        let extent = |(&extent, &stride): (&usize, &isize)| if stride == 0 { 1 } else { extent };
        Self { shape: self.shape.iter().zip(&self.strides).map(extent).collect(), ..self.clone() }
    }

    /// Calls `visit` with host copies of consecutive pieces, in row-major order.
    pub(crate) fn for_each_piece(&self, visit: &mut dyn FnMut(&Self) -> Result<()>) -> Result<()> {
        if self.nbytes() <= PIECE_BYTES {
            return visit(&self.to_host()?);
        }
        let rows = self.shape[0];
        match PIECE_BYTES / (self.nbytes() / rows) {
            0 => (0..rows).try_for_each(|row| self.pick(0, row).for_each_piece(visit)),
            step => (0..rows)
                .step_by(step)
                .try_for_each(|row| visit(&self.narrow(0, row..rows.min(row + step))?.to_host()?)),
        }
    }
}
