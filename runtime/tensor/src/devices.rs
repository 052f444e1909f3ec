//! The accelerators that this thread has open.

use crate::Accelerator;
use meshell_api::{Device, Error, Result};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

type Opener = dyn Fn(Device) -> Result<Rc<dyn Accelerator>>;

thread_local! {
    static OPENER: RefCell<Option<Rc<Opener>>> = const { RefCell::new(None) };
    static OPEN: RefCell<Vec<Rc<dyn Accelerator>>> = const { RefCell::new(Vec::new()) };
    pub(crate) static USES: Cell<u64> = const { Cell::new(0) };
    pub(crate) static HAS_USED: Cell<bool> = const { Cell::new(false) };
    pub(crate) static BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Says how this thread opens a device that it has not used yet.
pub fn set_accelerator_opener(open: impl Fn(Device) -> Result<Rc<dyn Accelerator>> + 'static) {
    OPENER.set(Some(Rc::new(open)));
}

/// This thread's accelerator for `device`, opened on first use.
pub fn accelerator(device: Device) -> Result<Rc<dyn Accelerator>> {
    if let Some(known) =
        OPEN.with_borrow(|open| open.iter().find(|known| known.device() == device).cloned())
    {
        return Ok(known);
    }
    if let Device::Cpu(_) = device {
        return Err(Error::value(format!("{device} is not a GPU")));
    }
    let open = OPENER.with_borrow(Clone::clone).ok_or_else(|| {
        Error::runtime(format!("there is no device {device}: this program has no GPU back end"))
    })?;
    let opened = open(device)?;
    OPEN.with_borrow_mut(|open| open.push(opened.clone()));
    Ok(opened)
}

/// The accelerators that this thread has open, oldest first.
pub fn open_accelerators() -> Vec<Rc<dyn Accelerator>> {
    OPEN.with_borrow(Clone::clone)
}

/// Forgets the open accelerators, so that each is opened anew. One closes with its last tensor.
pub fn close_accelerators() {
    OPEN.take();
}

/// A number that grows whenever this thread takes a tensor's device address, as all work on a
/// device begins by doing.
pub fn device_uses() -> u64 {
    USES.get()
}

/// Whether this thread has ever had a tensor on a device.
pub fn has_used_devices() -> bool {
    HAS_USED.get()
}

/// The bytes that this thread's tensors hold on devices.
pub fn device_bytes() -> usize {
    BYTES.get()
}
