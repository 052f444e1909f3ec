//! Settings that NCCL and NVSHMEM take only from the environment. For worker processes alone.

use std::ffi::{CString, c_char};
use std::sync::atomic::{AtomicPtr, Ordering};

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

/// Sets the variables that the user has not.
pub(crate) fn set_defaults(variables: &[(&str, &str)]) {
    for (name, value) in variables.iter().filter(|(name, _)| std::env::var_os(name).is_none()) {
        set(name, value);
    }
}

/// `setenv` frees the list that other threads, such as the driver's, may be reading. This swaps in
/// a new list and frees nothing. Of two entries with one name, `getenv` finds the first.
pub(crate) fn set(name: &str, value: &str) {
    let Ok(entry) = CString::new(format!("{name}={value}")) else { return };
    let mut list = vec![entry.into_raw()];
    // SAFETY: `environ` is an aligned pointer to a list that ends in a null. In a worker process
    // only this thread changes it, and readers get either the old list or the whole new one.
    unsafe {
        let current = AtomicPtr::from_ptr(&raw mut environ);
        let old = current.load(Ordering::Acquire);
        if !old.is_null() {
            list.extend((0..).map(|index| *old.add(index)).take_while(|entry| !entry.is_null()));
        }
        list.push(std::ptr::null_mut());
        current.store(list.leak().as_mut_ptr(), Ordering::Release);
    }
}
