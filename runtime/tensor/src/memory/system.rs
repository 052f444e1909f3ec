//! The default allocator: the heap for small blocks, fresh pages for large ones.

use super::budget::{Grant, free_memory, shortage};
use super::{ALIGNMENT, Allocator, Memory};
use meshell_api::{Buffer, Result};
use std::alloc::{self, Layout};
use std::{ptr, slice};

/// Below this, the heap reuses freed blocks, which is faster than touching fresh pages.
const MAP_FROM: usize = 32 << 20;

/// From here on, zeros are cheaper to get from the kernel than to write.
const MAP_ZEROED_FROM: usize = 2 << 20;

/// The allocator of threads that have set no other. It refuses more than the free memory.
pub struct SystemAllocator;

impl Allocator for SystemAllocator {
    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Block::new(bytes, zeroed)?))
    }
}

/// `bytes` bytes of unspecified content from the [`SystemAllocator`], for building an `Array`.
pub fn new_buffer(bytes: usize) -> Result<Box<dyn Buffer>> {
    Ok(Box::new(Block::new(bytes, false)?))
}

struct Block {
    start: *mut u8,
    /// `None` for a mapping.
    heap: Option<Layout>,
    grant: Grant,
}

impl Block {
    fn new(bytes: usize, zeroed: bool) -> Result<Self> {
        let grant = Grant::new(bytes)?;
        let small = bytes < if zeroed { MAP_ZEROED_FROM } else { MAP_FROM };
        let heap = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok().filter(|_| small);
        let start = heap.map_or_else(|| map(bytes), |layout| from_heap(layout, zeroed));
        if start.is_null() {
            drop(grant);
            return Err(shortage(bytes, free_memory()));
        }
        Ok(Self { start, heap, grant })
    }
}

fn from_heap(layout: Layout, zeroed: bool) -> *mut u8 {
    // SAFETY: the layout is not empty. The empty assembly might have written the block for all
    // the compiler knows, so its bytes are arbitrary but no longer undefined.
    unsafe {
        let start = if zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) };
        std::arch::asm!("/* {0} */", in(reg) start, options(nostack, preserves_flags));
        start
    }
}

fn map(bytes: usize) -> *mut u8 {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping, at an address of the kernel's choice.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        return ptr::null_mut();
    }
    meshell_os::advise_huge_pages(start.cast(), bytes);
    start.cast()
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block is given back once, the way it was obtained.
        unsafe {
            match self.heap {
                Some(layout) => alloc::dealloc(self.start, layout),
                None => _ = libc::munmap(self.start.cast(), self.size()),
            }
        }
    }
}

// SAFETY: a block owns its bytes, like a `Box<[u8]>`.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

// SAFETY: both sources give aligned, initialised memory that stays until the drop.
unsafe impl Memory for Block {
    fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    fn size(&self) -> usize {
        self.grant.bytes()
    }
}

impl Buffer for Block {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the block owns this many initialised bytes.
        unsafe { slice::from_raw_parts(self.start, self.size()) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.start, self.size()) }
    }
}
