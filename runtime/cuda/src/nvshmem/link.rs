//! Kernels that include NVSHMEM's headers are compiled apart and linked with its device library.

use super::abi::{NVSHMEM, Nvshmem};
use crate::compile::{Architecture, Binary, Compiler, Program, included};
use crate::library::{Origin, Package, functions};
use meshell_api::{Error, ErrorKind, Result};
use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, ptr};

/// NVRTC has no standard library, and its `uint64_t` is `unsigned long long` where the device
/// library's is `unsigned long`, so that the names of their functions would differ.
const PRELUDE: &str = "\
#define uint64_t nvrtc_u64
#define int64_t nvrtc_i64
#include <cuda/std/cstdint>
#include <cuda_awbarrier_primitives.h>
#undef uint64_t
#undef int64_t
typedef unsigned long uint64_t;
typedef long int64_t;
namespace cuda { namespace std { using ::uint64_t; using ::int64_t; } }
#include <cuda/std/type_traits>
namespace std { using namespace cuda::std; }
";

/// A module that called nothing of NVSHMEM's would lack the state that registering it sets.
const ANCHOR: &str = "
#include <nvshmem.h>
__global__ void meshell_nvshmem_anchor(int* pe) { *pe = nvshmem_my_pe(); }
";

/// `libnvJitLink`.
pub const NVJITLINK: Package = Package {
    name: "nvJitLink",
    file: "libnvJitLink.so.{}",
    variables: &[],
    origin: Origin::Toolkit {
        folder: "nvjitlink",
        pip: ["nvidia-nvjitlink", "nvidia-nvjitlink-cu12"],
        conda: "libnvjitlink",
    },
};

/// `NVJITLINK_INPUT_CUBIN`.
pub const INPUT_CUBIN: c_int = 1;
/// `NVJITLINK_INPUT_LIBRARY`.
pub const INPUT_LIBRARY: c_int = 6;

type Handle = *mut c_void;

functions! {
    /// The functions of `libnvJitLink`.
    pub struct JitLink in NVJITLINK {
        fn nvJitLinkCreate(*mut Handle, u32, *const *const c_char) -> c_int;
        fn nvJitLinkVersion(*mut u32, *mut u32) -> c_int;
        fn nvJitLinkDestroy(*mut Handle) -> c_int;
        fn nvJitLinkAddData(Handle, c_int, *const c_void, usize, *const c_char) -> c_int;
        fn nvJitLinkAddFile(Handle, c_int, *const c_char) -> c_int;
        fn nvJitLinkComplete(Handle) -> c_int;
        fn nvJitLinkGetLinkedCubinSize(Handle, *mut usize) -> c_int;
        fn nvJitLinkGetLinkedCubin(Handle, *mut c_void) -> c_int;
        fn nvJitLinkGetErrorLogSize(Handle, *mut usize) -> c_int;
        fn nvJitLinkGetErrorLog(Handle, *mut c_void) -> c_int;
    }
}

/// Whether `source` includes NVSHMEM's headers.
pub(crate) fn is_used_by(source: &str) -> bool {
    included(source).any(|header| matches!(header, "nvshmem.h" | "nvshmemx.h"))
}

/// Only the compilation is cached: it takes seconds, and the link a hundredth of that.
pub(crate) fn build(
    compiler: &Compiler,
    program: &Program,
    architecture: Architecture,
) -> Result<Binary> {
    let (header, archive) = (part("include", "nvshmem.h")?, part("lib", "libnvshmem_device.a")?);
    let mut program = program.clone();
    program.relocatable = true;
    program.includes.extend(header.parent().map(Path::to_owned));
    program.nvrtc_prelude.insert_str(0, PRELUDE);
    program.nvrtc_options.push("-default-device".to_owned());
    program.source += ANCHOR;
    let mut binary = compiler.compile(&program, architecture)?;
    binary.image = match compiler.is_nvcc() {
        true => nvlink(compiler.path(), &binary.image, &archive, architecture)?,
        false => JitLink::get()?.link(&binary.image, &archive, architecture)?,
    };
    binary.uses_nvshmem = true;
    Ok(binary)
}

/// A file of the installation that the host library is from, since their releases must match.
fn part(kind: &str, file: &str) -> Result<PathBuf> {
    let host = Nvshmem::get()?.library.path();
    let host = host.canonicalize().unwrap_or_else(|_| host.to_owned());
    let folder = host.parent().unwrap_or(&host);
    // Debian's and Red Hat's packages have lib/nvshmem/13 and include/nvshmem_13.
    let major = folder.file_name().unwrap_or_default().to_string_lossy();
    let packaged = PathBuf::from(format!("/usr/{kind}/nvshmem_{major}/{file}"));
    (NVSHMEM.find_from(folder, kind, &[file]))
        .or_else(|| packaged.is_file().then_some(packaged))
        .or_else(|| NVSHMEM.find(kind, &[file]))
        .ok_or_else(|| NVSHMEM.unusable(&format!("{} came without {file}", host.display())))
}

fn refused(log: &str) -> Error {
    Error::runtime(format!("the CUDA code does not link with NVSHMEM:\n{}", log.trim_end()))
}

impl JitLink {
    /// Its major and minor release.
    pub fn version(&self) -> (u32, u32) {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it writes two integers.
        unsafe { (self.nvJitLinkVersion)(&mut major, &mut minor) };
        (major, minor)
    }

    fn link(&self, cubin: &[u8], archive: &Path, architecture: Architecture) -> Result<Vec<u8>> {
        let text = |bytes: &[u8]| CString::new(bytes).map_err(|it| Error::value(it.to_string()));
        let option = text(format!("-arch={architecture}").as_bytes())?;
        let (archive, mut handle) = (text(archive.as_os_str().as_bytes())?, ptr::null_mut());
        // SAFETY: each text ends in a zero, each buffer has the size that the library gives or is
        // given, and the handle is used only between its making and its end.
        unsafe {
            if (self.nvJitLinkCreate)(&mut handle, 1, &option.as_ptr()) != 0 {
                (self.nvJitLinkDestroy)(&mut handle);
                let path = self.library.path().display();
                return Err(NVJITLINK.unusable(&format!("{path} does not know {architecture}")));
            }
            let (data, name) = (cubin.as_ptr().cast(), c"kernels".as_ptr());
            let is_linked = (self.nvJitLinkAddData)(handle, INPUT_CUBIN, data, cubin.len(), name)
                == 0
                && (self.nvJitLinkAddFile)(handle, INPUT_LIBRARY, archive.as_ptr()) == 0
                && (self.nvJitLinkComplete)(handle) == 0;
            let (measure, read) = match is_linked {
                true => (self.nvJitLinkGetLinkedCubinSize, self.nvJitLinkGetLinkedCubin),
                false => (self.nvJitLinkGetErrorLogSize, self.nvJitLinkGetErrorLog),
            };
            let mut size = 0;
            measure(handle, &mut size);
            // A log's size may not count its zero.
            let mut output = vec![0u8; size + 1];
            let is_read = read(handle, output.as_mut_ptr().cast()) == 0;
            (self.nvJitLinkDestroy)(&mut handle);
            output.truncate(size);
            match is_linked && is_read {
                true => Ok(output),
                false => Err(refused(String::from_utf8_lossy(&output).trim_end_matches('\0'))),
            }
        }
    }
}

fn nvlink(
    nvcc: &Path,
    cubin: &[u8],
    archive: &Path,
    architecture: Architecture,
) -> Result<Vec<u8>> {
    let beside = nvcc.with_file_name("nvlink");
    let program = if beside.is_file() { beside } else { "nvlink".into() };
    let run = || {
        let folder = tempfile::tempdir()?;
        let [input, linked] = ["kernels.cubin", "linked.cubin"].map(|it| folder.path().join(it));
        fs::write(&input, cubin)?;
        let mut command = Command::new(&program);
        command.arg(format!("-arch={architecture}")).arg(&input).arg(archive);
        let output = command.arg("-o").arg(&linked).stdin(Stdio::null()).output()?;
        Ok(match output.status.success() {
            true => Ok(fs::read(linked)?),
            false => Err(refused(&String::from_utf8_lossy(&output.stderr))),
        })
    };
    run().unwrap_or_else(|error: std::io::Error| {
        Err(Error::new(ErrorKind::Os, format!("cannot run {}: {error}", program.display())))
    })
}
