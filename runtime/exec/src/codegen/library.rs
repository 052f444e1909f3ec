//! A shared library in this process.

use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
use meshell_api::{Error, Result};
use std::ffi::c_void;
use std::path::Path;

/// Stays loaded until it is dropped, even if its file is removed.
pub struct Library(unix::Library);

impl Library {
    /// Loads a library that the compiler made from generated code.
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: generated code runs nothing when it is loaded.
        let opened = unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) };
        opened.map(Self).map_err(cannot_load)
    }

    pub fn symbol(&self, name: &str) -> Result<*mut c_void> {
        // SAFETY: any symbol's address is a pointer.
        let symbol = unsafe { self.0.get::<*mut c_void>(name) };
        symbol.map(|address| *address).map_err(cannot_load)
    }
}

fn cannot_load(error: libloading::Error) -> Error {
    // The loader's own words are the cause.
    let why = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
    Error::runtime(format!("cannot load compiled code: {why}"))
}
