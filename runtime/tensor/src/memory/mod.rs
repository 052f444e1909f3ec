//! Where tensors' bytes come from: a per-thread allocator, and the default one behind it.

mod budget;
mod system;

pub use budget::{add_promised_bytes_hook, check_free_memory, free_memory, shortage};
pub use system::{SystemAllocator, new_buffer};

use meshell_api::Result;
use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

/// The alignment of every allocation: a cache line.
pub const ALIGNMENT: usize = 64;

/// A block of bytes that is freed on drop.
///
/// # Safety
/// The pointer is not null, never changes, is aligned to [`ALIGNMENT`], and is valid for reads
/// and writes of `size()` initialised bytes until the value is dropped.
pub unsafe trait Memory: Any {
    /// The first byte.
    fn as_ptr(&self) -> *mut u8;
    /// The number of bytes.
    fn size(&self) -> usize;
}

/// A source of memory for tensors.
pub trait Allocator {
    /// At least `bytes` bytes, which may be 0. They hold zeros if `zeroed`, and anything if not.
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Box<dyn Memory>>;
}

thread_local! {
    static ALLOCATOR: RefCell<Option<Rc<dyn Allocator>>> = const { RefCell::new(None) };
}

/// Makes this thread's new tensors come from `allocator`.
pub fn set_thread_allocator(allocator: Box<dyn Allocator>) {
    ALLOCATOR.set(Some(Rc::from(allocator)));
}

pub(crate) fn allocate(bytes: usize, zeroed: bool) -> Result<Box<dyn Memory>> {
    match ALLOCATOR.with_borrow(Clone::clone) {
        Some(allocator) => allocator.allocate(bytes, zeroed),
        None => SystemAllocator.allocate(bytes, zeroed),
    }
}
