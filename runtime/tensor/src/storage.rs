//! The bytes that a tensor and its views share.
//!
//! Writes go through `&self`, so slices of the bytes are lent as a `RefCell` lends its value:
//! while a slice is out, an access that would conflict with it is an error. A device's bytes
//! are never lent, and have no host address, which is what keeps host kernels off them.

use crate::devices::{BYTES, HAS_USED, USES};
use crate::memory::{self, Memory};
use crate::{Accelerator, DeviceMemory};
use meshell_api::{Buffer, Error, Result};
use std::any::Any;
use std::cell::{Cell, Ref, RefCell, RefMut};
use std::rc::Rc;

/// A block of memory, with a record of what has happened to it.
pub struct Storage {
    owner: Owner,
    start: Cell<*mut u8>,
    /// The blocks that it has moved to. Whoever still has an earlier address may go on using it.
    later_homes: RefCell<Vec<Box<dyn Memory>>>,
    size: usize,
    loans: RefCell<()>,
    writes: Cell<u64>,
    spoiled: RefCell<Option<Rc<dyn Any>>>,
}

enum Owner {
    Allocated(Box<dyn Memory>),
    Adopted { _buffer: Box<dyn Buffer> },
    Device(OnDevice),
}

struct OnDevice {
    // Dropped first, while the accelerator is still open.
    memory: Box<dyn DeviceMemory>,
    accelerator: Rc<dyn Accelerator>,
    size: usize,
}

impl Drop for OnDevice {
    fn drop(&mut self) {
        BYTES.set(BYTES.get() - self.size);
    }
}

impl Storage {
    pub(crate) fn allocate(size: usize, zeroed: bool) -> Result<Self> {
        let memory = memory::allocate(size, zeroed)?;
        if memory.size() < size {
            return Err(Error::runtime("the allocator gave fewer bytes than were asked for"));
        }
        Ok(Self::new(memory.as_ptr(), size, Owner::Allocated(memory)))
    }

    pub(crate) fn adopt(mut buffer: Box<dyn Buffer>) -> Self {
        let bytes = buffer.bytes_mut();
        Self::new(bytes.as_mut_ptr(), bytes.len(), Owner::Adopted { _buffer: buffer })
    }

    pub(crate) fn on_device(
        accelerator: Rc<dyn Accelerator>,
        memory: Box<dyn DeviceMemory>,
        size: usize,
    ) -> Self {
        BYTES.set(BYTES.get() + size);
        HAS_USED.set(true);
        Self::new(std::ptr::null_mut(), size, Owner::Device(OnDevice { memory, accelerator, size }))
    }

    fn new(start: *mut u8, size: usize, owner: Owner) -> Self {
        let (later_homes, loans, writes, spoiled) = Default::default();
        Self { owner, start: Cell::new(start), later_homes, size, loans, writes, spoiled }
    }

    /// The number of bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The first byte, or null if a device holds it.
    pub fn as_ptr(&self) -> *const u8 {
        self.start.get()
    }

    /// Moves the host's bytes to a new block, out of the reach of foreign code that may yet write
    /// the old one. If they cannot move, nothing can read or write them any more.
    pub fn move_away(&self) {
        let Ok(loan) = self.lend_mut() else { return };
        match memory::allocate(self.size, false) {
            Ok(home) if home.size() >= self.size => {
                // SAFETY: both blocks hold `size` bytes, and the new one is apart from all others.
                unsafe { home.as_ptr().copy_from_nonoverlapping(self.start.get(), self.size) };
                self.start.set(home.as_ptr());
                self.later_homes.borrow_mut().push(home);
            }
            _ => std::mem::forget(loan),
        }
    }

    /// The allocator's block, if it is an `M`.
    pub fn memory<M: Memory>(&self) -> Option<&M> {
        match &self.owner {
            Owner::Allocated(memory) => (memory.as_ref() as &dyn Any).downcast_ref(),
            Owner::Adopted { .. } | Owner::Device(_) => None,
        }
    }

    fn device_part(&self) -> Option<&OnDevice> {
        if let Owner::Device(part) = &self.owner { Some(part) } else { None }
    }

    /// The device's block, if it is an `M`.
    pub fn device_memory<M: DeviceMemory>(&self) -> Option<&M> {
        (self.device_part()?.memory.as_ref() as &dyn Any).downcast_ref()
    }

    /// The accelerator that holds the bytes, unless the host does.
    pub fn accelerator(&self) -> Option<&Rc<dyn Accelerator>> {
        self.device_part().map(|part| &part.accelerator)
    }

    /// The first byte as a device's kernels see it, unless the host holds it.
    pub fn device_address(&self) -> Option<u64> {
        let address = self.device_part()?.memory.address();
        USES.set(USES.get() + 1);
        Some(address)
    }

    pub(crate) fn check_not_lost(&self) -> Result<()> {
        self.device_part().map_or(Ok(()), |part| part.memory.check())
    }

    pub(crate) fn check_on_host(&self) -> Result<()> {
        let Some(accelerator) = self.accelerator() else { return Ok(()) };
        Err(Error::wrong_type(format!(
            "this runs on the host, but the tensor is on {}; .numpy() copies it to the host",
            accelerator.device()
        )))
    }

    /// A number that grows whenever a write begins.
    pub fn write_count(&self) -> u64 {
        self.writes.get()
    }

    /// The mark left by [`Storage::set_spoiled`].
    pub fn spoiled(&self) -> Option<Rc<dyn Any>> {
        self.spoiled.borrow().clone()
    }

    /// Records why the contents cannot be trusted, or clears that. Kernels ignore the mark.
    pub fn set_spoiled(&self, cause: Option<Rc<dyn Any>>) {
        self.spoiled.replace(cause);
    }

    pub(crate) fn lend(&self) -> Result<Ref<'_, ()>> {
        self.check_on_host()?;
        self.loans.try_borrow().map_err(|_| Error::runtime("the tensor is being written"))
    }

    pub(crate) fn lend_mut(&self) -> Result<RefMut<'_, ()>> {
        self.check_on_host()?;
        self.claim()
    }

    pub(crate) fn begin_write(&self) -> Result<()> {
        self.claim().map(drop)
    }

    fn claim(&self) -> Result<RefMut<'_, ()>> {
        let loan = self.loans.try_borrow_mut();
        let loan = loan.map_err(|_| Error::runtime("the tensor cannot be written while in use"))?;
        self.writes.set(self.writes.get() + 1);
        Ok(loan)
    }
}
