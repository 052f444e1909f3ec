//! NVRTC, the compiler that is a library.

use super::{Architecture, Binary, FILE_NAME, Program, Target, os_error, refused};
use crate::library::{Origin, Package, functions};
use cudarc::nvrtc::sys::{self, nvrtcProgram};
use meshell_api::{Error, Result};
use meshell_tensor::check_interrupt;
use std::ffi::{CStr, CString, c_char, c_int, c_uint};
use std::ptr::{null, null_mut};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

type Status = c_uint;
const INVALID_OPTION: Status = 5;
const COMPILATION: Status = 6;
const BUILTIN_OPERATION_FAILURE: Status = 7;
/// Templates nest deeply in the compiler's own stack.
const STACK_BYTES: usize = 64 << 20;

/// `libnvrtc`.
pub const NVRTC: Package = Package {
    name: "NVRTC",
    file: "libnvrtc.so.{}",
    variables: &[],
    origin: Origin::Toolkit {
        folder: "cuda_nvrtc",
        pip: ["nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12"],
        conda: "cuda-nvrtc",
    },
};

functions! {
    /// The functions of `libnvrtc`.
    pub struct Nvrtc in NVRTC like sys {
        fn nvrtcVersion(*mut c_int, *mut c_int) -> Status;
        fn nvrtcGetNumSupportedArchs(*mut c_int) -> Status;
        fn nvrtcGetSupportedArchs(*mut c_int) -> Status;
        fn nvrtcCreateProgram(
            *mut nvrtcProgram, *const c_char, *const c_char, c_int, *const *const c_char,
            *const *const c_char,
        ) -> Status;
        fn nvrtcDestroyProgram(*mut nvrtcProgram) -> Status;
        fn nvrtcAddNameExpression(nvrtcProgram, *const c_char) -> Status;
        fn nvrtcCompileProgram(nvrtcProgram, c_int, *const *const c_char) -> Status;
        fn nvrtcGetLoweredName(nvrtcProgram, *const c_char, *mut *const c_char) -> Status;
        fn nvrtcGetProgramLogSize(nvrtcProgram, *mut usize) -> Status;
        fn nvrtcGetProgramLog(nvrtcProgram, *mut c_char) -> Status;
        fn nvrtcGetCUBINSize(nvrtcProgram, *mut usize) -> Status;
        fn nvrtcGetCUBIN(nvrtcProgram, *mut c_char) -> Status;
        fn nvrtcGetPTXSize(nvrtcProgram, *mut usize) -> Status;
        fn nvrtcGetPTX(nvrtcProgram, *mut c_char) -> Status;
    }
}

impl Nvrtc {
    /// NVRTC with its builtins. It looks for those by name alone, which fails in a wheel's folder
    /// unless they are open already.
    pub(super) fn ready() -> Result<&'static Self> {
        static BUILTINS: OnceLock<Option<libloading::Library>> = OnceLock::new();
        let nvrtc = Self::get()?;
        let (major, minor) = nvrtc.version()?;
        let path =
            nvrtc.library.path().with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
        // SAFETY: the library holds only data.
        BUILTINS.get_or_init(|| unsafe { libloading::Library::new(&path) }.ok());
        Ok(nvrtc)
    }

    /// Its major and minor version.
    pub fn version(&self) -> Result<(u32, u32)> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it writes two integers.
        check(unsafe { (self.nvrtcVersion)(&mut major, &mut minor) })?;
        Ok((major as u32, minor as u32))
    }

    pub(super) fn architectures(&self) -> Result<Vec<Architecture>> {
        let mut count = 0;
        // SAFETY: it writes one integer.
        check(unsafe { (self.nvrtcGetNumSupportedArchs)(&mut count) })?;
        let mut numbers = vec![0; count as usize];
        // SAFETY: it writes that many.
        check(unsafe { (self.nvrtcGetSupportedArchs)(numbers.as_mut_ptr()) })?;
        Ok(numbers.into_iter().map(|number| Architecture(number as u32)).collect())
    }

    /// NVRTC cannot be stopped, so it gets a thread, which an interrupt leaves to finish alone.
    pub(super) fn compile(&'static self, program: &Program, target: Target) -> Result<Binary> {
        let ((sender, receiver), program) = (mpsc::channel(), program.clone());
        let thread = std::thread::Builder::new().name("nvrtc".to_owned()).stack_size(STACK_BYTES);
        thread.spawn(move || sender.send(self.run(&program, target)).is_ok()).map_err(os_error)?;
        loop {
            match receiver.recv_timeout(Duration::from_millis(5)) {
                Ok(result) => return result,
                Err(mpsc::RecvTimeoutError::Timeout) => check_interrupt()?,
                Err(_) => return Err(Error::runtime("NVRTC's thread ended with no result")),
            }
        }
    }

    fn run(&self, program: &Program, target: Target) -> Result<Binary> {
        let source = match program.nvrtc_prelude.as_str() {
            "" => c_string(&program.source)?,
            prelude => c_string(&format!("{prelude}\n#line 1\n{}", program.source))?,
        };
        let names = program.kernels.iter().map(|it| c_string(it)).collect::<Result<Vec<_>>>()?;
        let options = options(program, target).into_iter().map(|it| c_string(&it));
        let options = options.collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (file, mut unit) = (c_string(FILE_NAME)?, Unit { nvrtc: self, handle: null_mut() });
        // SAFETY: every string ends in a zero and outlives the unit.
        let status = unsafe {
            let (source, file) = (source.as_ptr(), file.as_ptr());
            check((self.nvrtcCreateProgram)(&mut unit.handle, source, file, 0, null(), null()))?;
            for name in &names {
                check((self.nvrtcAddNameExpression)(unit.handle, name.as_ptr()))?;
            }
            (self.nvrtcCompileProgram)(unit.handle, options.len() as c_int, options.as_ptr())
        };
        let log = unit.output(self.nvrtcGetProgramLogSize, self.nvrtcGetProgramLog)?;
        let log = String::from_utf8_lossy(&log).replace('\0', "");
        match status {
            COMPILATION | INVALID_OPTION => return Err(refused(&log)),
            BUILTIN_OPERATION_FAILURE => {
                let path = self.library.path().display();
                return Err(NVRTC.unusable(&format!("{path} has no libnvrtc-builtins beside it")));
            }
            _ => check(status).map_err(|error| Error::runtime(format!("{error}\n{log}")))?,
        }
        let image = match target {
            Target::Cubin(_) => unit.output(self.nvrtcGetCUBINSize, self.nvrtcGetCUBIN)?,
            Target::Ptx(_) => unit.output(self.nvrtcGetPTXSize, self.nvrtcGetPTX)?,
        };
        let symbols = names.iter().map(|name| unit.symbol(name)).collect::<Result<_>>()?;
        Ok(Binary { image, symbols, log, uses_nvshmem: false })
    }
}

fn options(program: &Program, target: Target) -> Vec<String> {
    let mut options = vec![format!("--gpu-architecture={}", target.name(program))];
    options.extend(program.relocatable.then(|| "-rdc=true".to_owned()));
    options.extend(program.includes.iter().map(|folder| format!("-I{}", folder.display())));
    options.extend_from_slice(&program.nvrtc_options);
    options
}

/// One compilation.
struct Unit<'a> {
    nvrtc: &'a Nvrtc,
    handle: nvrtcProgram,
}

impl Unit<'_> {
    fn output(
        &self,
        size_of: unsafe extern "C" fn(nvrtcProgram, *mut usize) -> Status,
        copy: unsafe extern "C" fn(nvrtcProgram, *mut c_char) -> Status,
    ) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: it writes one size.
        check(unsafe { size_of(self.handle, &mut size) })?;
        let mut bytes = vec![0u8; size.max(1)];
        // SAFETY: it writes that many bytes.
        check(unsafe { copy(self.handle, bytes.as_mut_ptr().cast()) }).map(|()| bytes)
    }

    fn symbol(&self, name: &CStr) -> Result<String> {
        let mut symbol = null();
        // SAFETY: the name was added, and the symbol lives as long as the unit.
        unsafe {
            check((self.nvrtc.nvrtcGetLoweredName)(self.handle, name.as_ptr(), &mut symbol))?;
            Ok(CStr::from_ptr(symbol).to_string_lossy().into_owned())
        }
    }
}

impl Drop for Unit<'_> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is not used again.
            unsafe { (self.nvrtc.nvrtcDestroyProgram)(&mut self.handle) };
        }
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::value("CUDA code cannot hold a zero byte"))
}

fn check(status: Status) -> Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(Error::runtime(format!("NVRTC failed with status {status}")))
    }
}
