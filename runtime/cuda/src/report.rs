//! What is installed: each library's file and version, or why it cannot be used.

use crate::compile::{Compiler, HEADERS, NVCC, NVRTC, Nvrtc};
use crate::cublas::{CUBLAS, Cublas};
use crate::driver::{DRIVER, Driver};
use crate::library::Package;
use crate::nccl::{NCCL, Nccl};
use crate::nvshmem::abi::{NVSHMEM, Nvshmem};
use crate::nvshmem::link::{JitLink, NVJITLINK};
use meshell_api::Result;
use std::path::{Path, PathBuf};

/// One piece of an installation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Such as `cuBLAS`.
    pub name: &'static str,
    /// What cannot be done without it.
    pub purpose: &'static str,
    /// The symbols that are used. If it was found, it has them all.
    pub symbols: &'static [&'static str],
    /// An error says how to install or mend it.
    pub found: Result<Found>,
}

/// A piece that can be used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found {
    /// Its file, or for headers, their folder.
    pub path: PathBuf,
    /// None for what cannot be asked.
    pub version: Option<String>,
}

/// Opens every library, which takes a while. It makes no context on any GPU.
pub fn findings() -> Vec<Finding> {
    let finding = |package: Package, purpose, symbols, found| Finding {
        name: package.name,
        purpose,
        symbols,
        found,
    };
    let driver = Driver::started().and_then(|it| found(it.library.path(), it.version()));
    let nvrtc = Nvrtc::get().and_then(|it| found(it.library.path(), it.version()));
    let cublas = Cublas::get().and_then(|it| found(it.library.path(), it.version()));
    let nccl = Nccl::get().and_then(|it| {
        Ok(Found { path: it.library.path().to_owned(), version: Some(it.version()?) })
    });
    let nvcc = Compiler::nvcc().map(|it| Found { path: it.path().to_owned(), version: None });
    let nvshmem = Nvshmem::get().map(|it| {
        let version = it.version().map(|number| number.to_string()).join(".");
        Found { path: it.library.path().into(), version: Some(version) }
    });
    let linker = JitLink::get().and_then(|it| found(it.library.path(), Ok(it.version())));
    let mut findings = vec![
        finding(DRIVER, "any use of a GPU", Driver::SYMBOLS, driver),
        finding(NVRTC, "operators and kernels", Nvrtc::SYMBOLS, nvrtc),
        finding(CUBLAS, "matmul", Cublas::SYMBOLS, cublas),
        finding(NCCL, "sessions on GPUs", Nccl::SYMBOLS, nccl),
        finding(NVCC, "TVM_CUDA_COMPILE_MODE=nvcc", &[], nvcc),
        finding(NVSHMEM, "one-sided memory", Nvshmem::SYMBOLS, nvshmem),
        finding(NVJITLINK, "kernels that include nvshmem.h", JitLink::SYMBOLS, linker),
    ];
    let compiler = Compiler::chosen().ok();
    findings.extend(HEADERS.map(|header| {
        let folder = compiler.as_ref().and_then(|compiler| compiler.folder_of(&header));
        let found = folder.map(|path| Found { path, version: None });
        let found = found.ok_or_else(|| header.unusable("no installation with a compiler has it"));
        finding(header, "kernels that include it", &[], found)
    }));
    findings
}

fn found(path: &Path, version: Result<(u32, u32)>) -> Result<Found> {
    let (major, minor) = version?;
    Ok(Found { path: path.to_owned(), version: Some(format!("{major}.{minor}")) })
}
