//! How much memory is free. The kernel grants more than it has and kills the process when the
//! pages are touched, so bytes that were granted and not yet touched count as taken.

use meshell_api::{Error, ErrorKind, Result, text};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, RwLock};

/// Asking the kernel takes tens of microseconds, so it is asked once per this much growth.
const GROWTH_BETWEEN_CHECKS: usize = 32 << 20;

/// Left for unchecked growth, page tables and the rest of the program.
const HEADROOM: u64 = 128 << 20;

type Hook = Box<dyn Fn() -> u64 + Send + Sync>;

static HOOKS: RwLock<Vec<Hook>> = RwLock::new(Vec::new());
static GRANTED: AtomicUsize = AtomicUsize::new(0);
static UNCHECKED_GROWTH: AtomicUsize = AtomicUsize::new(0);

/// Adds a count of bytes that are promised elsewhere (to other processes, or in shared memory)
/// and not yet touched. The hook must not allocate tensors.
pub fn add_promised_bytes_hook(hook: Box<dyn Fn() -> u64 + Send + Sync>) {
    HOOKS.write().unwrap_or_else(PoisonError::into_inner).push(hook);
}

/// The bytes that can still be allocated and touched, within the machine and the cgroup.
pub fn free_memory() -> u64 {
    let untouched =
        (GRANTED.load(Relaxed) as u64).saturating_sub(meshell_os::resident_private_bytes());
    let hooks = HOOKS.read().unwrap_or_else(PoisonError::into_inner);
    let promised = hooks.iter().fold(untouched, |sum, hook| sum.saturating_add(hook()));
    meshell_os::available_bytes().saturating_sub(promised).saturating_sub(HEADROOM)
}

/// A `Memory` error with both sizes, unless `bytes` are free.
pub fn check_free_memory(bytes: usize) -> Result<()> {
    let free = free_memory();
    if bytes as u64 > free { Err(shortage(bytes, free)) } else { Ok(()) }
}

/// The `Memory` error for asking for `bytes` when `free` are left.
pub fn shortage(bytes: usize, free: u64) -> Error {
    let (asked, free) = (text::bytes(bytes as u64), text::bytes(free));
    Error::new(ErrorKind::Memory, format!("cannot allocate {asked}: {free} of memory is free"))
}

/// Bytes that count against the free memory until this is dropped.
pub(super) struct Grant(usize);

impl Grant {
    pub fn new(bytes: usize) -> Result<Self> {
        // Threads that ask together must not each be granted the same free bytes.
        static CHECKING: Mutex<()> = Mutex::new(());
        let growth = UNCHECKED_GROWTH.fetch_add(bytes.min(GROWTH_BETWEEN_CHECKS), Relaxed);
        let due = growth.saturating_add(bytes) >= GROWTH_BETWEEN_CHECKS;
        let _turn = due.then(|| CHECKING.lock());
        if due {
            UNCHECKED_GROWTH.store(0, Relaxed);
            check_free_memory(bytes)?;
        }
        GRANTED.fetch_add(bytes, Relaxed);
        Ok(Self(bytes))
    }

    pub fn bytes(&self) -> usize {
        self.0
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        GRANTED.fetch_sub(self.0, Relaxed);
    }
}
