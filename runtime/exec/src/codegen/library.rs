//! A shared library in this process.

use meshell_api::{Error, Result};
use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Stays loaded until it is dropped, even if its file is removed.
pub struct Library(*mut c_void);

// SAFETY: the loader's handles belong to the process, and its functions take a lock.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Loads a library that the compiler made from generated code.
    pub fn open(path: &Path) -> Result<Self> {
        let path = c_string(path.as_os_str().as_bytes())?;
        // SAFETY: the path ends in a zero, and generated code runs nothing when it is loaded.
        found(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) }).map(Self)
    }

    pub fn symbol(&self, name: &str) -> Result<*mut c_void> {
        let name = c_string(name.as_bytes())?;
        // SAFETY: the handle is open, and the name ends in a zero.
        found(unsafe { libc::dlsym(self.0, name.as_ptr()) })
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and each kernel in it keeps it so.
        unsafe { libc::dlclose(self.0) };
    }
}

fn c_string(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|error| Error::value(error.to_string()))
}

fn found(address: *mut c_void) -> Result<*mut c_void> {
    if !address.is_null() {
        return Ok(address);
    }
    // SAFETY: the message is this thread's own, and is copied before the loader's next call.
    let reason = unsafe { libc::dlerror().as_ref().map(|it| CStr::from_ptr(it).to_string_lossy()) };
    Err(Error::runtime(format!("cannot load compiled code: {}", reason.unwrap_or_default())))
}
