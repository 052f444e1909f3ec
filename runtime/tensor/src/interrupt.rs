//! The per-thread hook through which long work learns that it should stop.

use meshell_api::{Error, Result};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Elements between two calls of the hook: a few milliseconds of the slowest unoptimised kernel.
const WORK_BETWEEN_CHECKS: usize = 1 << 15;

thread_local! {
    static HOOK: RefCell<Option<Rc<dyn Fn() -> bool>>> = const { RefCell::new(None) };
    static WORK: Cell<usize> = const { Cell::new(0) };
}

/// Makes this thread's kernels stop whenever `hook` returns true. It is called often, and must
/// not use tensors.
pub fn set_thread_interrupt(hook: Box<dyn Fn() -> bool>) {
    HOOK.set(Some(Rc::from(hook)));
}

/// An `Interrupted` error if this thread's hook asks to stop.
pub fn check_interrupt() -> Result<()> {
    match HOOK.with_borrow(Clone::clone) {
        Some(hook) if hook() => Err(Error::interrupted()),
        _ => Ok(()),
    }
}

/// Runs short `work` to its end, whatever this thread's hook says.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Rc<dyn Fn() -> bool>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            HOOK.set(self.0.take());
        }
    }
    let _restore = Restore(HOOK.take());
    work()
}

/// Counts `elements` of work, and checks for an interrupt once enough has added up.
#[inline]
pub(crate) fn pace(elements: usize) -> Result<()> {
    let work = WORK.get().saturating_add(elements);
    let due = work >= WORK_BETWEEN_CHECKS;
    WORK.set(if due { 0 } else { work });
    if due { check_interrupt() } else { Ok(()) }
}
