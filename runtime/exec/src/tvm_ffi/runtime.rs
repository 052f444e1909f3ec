//! Finds TVM's runtime and opens it, once in a process.

use super::{abi, parallel};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use meshell_api::{Error, Result};
use meshell_session::Fault;
use std::error::Error as _;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

const VARIABLES: &[&str] = &["TVM_LIBRARY_PATH", "TVM_HOME"];

const RUNTIME: meshell_locate::Library = meshell_locate::Library {
    file: "libtvm_runtime.so",
    variables: VARIABLES,
    folders: &["tvm/lib", "lib", "build/lib", "build"],
};

const FFI: meshell_locate::Library = meshell_locate::Library {
    file: "libtvm_ffi.so",
    variables: VARIABLES,
    folders: &["tvm_ffi/lib", "lib", "build/lib"],
};

/// Other threads wait here until the guard is dropped.
/// A failure is not remembered, so installing TVM takes effect at once.
pub fn open() -> Result<MutexGuard<'static, bool>, Fault> {
    static IS_OPEN: Mutex<bool> = Mutex::new(false);
    let mut is_open = IS_OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if !*is_open {
        let runtime = RUNTIME.find();
        // The two must match, so the one that was installed with the runtime comes first.
        let mut nearby = runtime.iter().flat_map(|path| path.ancestors().skip(1).take(3));
        let ffi = nearby.find_map(|folder| FFI.find_in(folder)).or_else(|| FFI.find());
        let (ffi, runtime) = (open_library(ffi, FFI.file)?, open_library(runtime, RUNTIME.file)?);
        abi::install(ffi, runtime).map_err(|error| unavailable(&error))?;
        parallel::install()?;
        *is_open = true;
    }
    Ok(is_open)
}

/// Opens TVM's runtime, and returns its file: only the name, if the system's loader found it.
pub fn runtime_path() -> Result<PathBuf> {
    open().map(drop).map_err(|Fault(fault)| Error::runtime(fault.message))?;
    Ok(RUNTIME.find().unwrap_or_else(|| RUNTIME.file.into()))
}

fn open_library(found: Option<PathBuf>, file: &str) -> Result<Library> {
    let path = found.unwrap_or_else(|| file.into());
    // SAFETY: TVM's initializers only fill its own tables. Its symbols are global because a
    // compiled library uses them without naming a dependency.
    let library = unsafe { Library::open(Some(&path), RTLD_NOW | RTLD_GLOBAL) };
    library.map_err(|error| unavailable(&error))
}

fn unavailable(error: &libloading::Error) -> Error {
    let why = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    Error::runtime(format!(
        "a library that TVM compiled needs TVM's runtime, which did not load: {why}\n\
         run `pip install apache-tvm`, or set TVM_LIBRARY_PATH to the folders of {} and {}",
        RUNTIME.file, FFI.file
    ))
}
