//! Raises `MemoryError` before values fill the machine, where the kernel would end the process.
//!
//! The allocator counts what each thread adds, and the interpreter asks how much is free whenever
//! that has grown by a step.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::OnceLock;

use crate::Result;

/// Asking the kernel takes tens of microseconds, so it is asked once per this many bytes.
const STEP: usize = 32 << 20;

static CHECK: OnceLock<fn(usize) -> Result<()>> = OnceLock::new();

thread_local! {
    /// The bytes allocated, less those freed, since the last check.
    static GROWTH: Cell<usize> = const { Cell::new(0) };
    /// The latest large extension of a block, which is yet to be filled.
    static UNFILLED: Cell<usize> = const { Cell::new(0) };
}

/// Sets the function that fails unless so many bytes are free. The first call decides.
pub fn set_free_memory_check(check: fn(usize) -> Result<()>) {
    CHECK.get_or_init(|| check);
}

/// Refuses a value of this size, about to be made in one go, unless there is room for it.
pub(crate) fn reserve(bytes: usize) -> Result<()> {
    CHECK.get().filter(|_| bytes >= STEP).map_or(Ok(()), |check| check(bytes))
}

/// Refuses to go on if this thread keeps growing and there is no room for more.
#[inline]
pub(crate) fn check_growth() -> Result<()> {
    if GROWTH.get() < STEP {
        return Ok(());
    }
    GROWTH.set(0);
    reserve(UNFILLED.take().max(STEP))
}

/// The system's allocator, counted. A program makes it its `#[global_allocator]`.
pub struct CountingAllocator;

#[inline]
fn count(added: usize, freed: usize) {
    GROWTH.set(GROWTH.get().saturating_add(added).saturating_sub(freed));
}

// SAFETY: each call goes unchanged to the system's allocator, and counting does not allocate.
unsafe impl GlobalAlloc for CountingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size());
        if layout.size() >= STEP {
            UNFILLED.set(0);
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        if size >= STEP {
            UNFILLED.set(size.saturating_sub(layout.size()));
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(block, layout, size) }
    }
}
