//! Turns off what a job cannot use, since a failure to set that up fails the whole job.
//!
//! The library reads its variables as soon as it makes an id, and all PEs must read the same.

use crate::environment::set_defaults;
use meshell_api::{Device, Result};
use meshell_session::Worker;
use std::cell::Cell;
use std::collections::BTreeSet;

thread_local! {
    static ARE_READ: Cell<bool> = const { Cell::new(false) };
}

/// Notes that the library has read its variables.
pub(super) fn note_read() {
    ARE_READ.set(true);
}

/// Meets for `call`, which leads to a job of `pes` PEs, and counts the workers on this `device`.
pub(super) fn choose(worker: &Worker, call: &str, device: Device, pes: usize) -> Result<usize> {
    let gpu = device.index().to_le_bytes();
    let notes = worker.agree(call, &[&[u8::from(ARE_READ.get())], &gpu[..]].concat())?;
    let tenants = notes.iter().filter(|note| note[1..] == gpu).count();
    // Another session's PEs would not do the same.
    if pes != notes.len() || notes.iter().any(|note| note[0] != 0) {
        return Ok(tenants);
    }
    if BTreeSet::from_iter(notes).len() < pes {
        // A multicast group cannot hold a GPU twice, and only later releases check for that.
        set_defaults(&[("NVSHMEM_DISABLE_NVLS", "1")]);
    }
    if tenants == pes && std::env::var_os("NVSHMEM_DISABLE_P2P").is_none() {
        set_defaults(&[("NVSHMEM_REMOTE_TRANSPORT", "none")]);
    }
    Ok(tenants)
}
