//! The CUDA driver: its functions, all of which CUDA 12.0 has, and what its statuses mean.

use crate::library::{Origin, Package, functions};
use cudarc::driver::sys;
pub use cudarc::driver::sys::{
    CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction, CUmodule, CUstream,
};
use meshell_api::{Error, ErrorKind, Result};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

/// A `CUresult`.
pub type Status = c_uint;
pub(crate) const SUCCESS: Status = 0;
pub(crate) const OUT_OF_MEMORY: Status = 2;
pub(crate) const NOT_READY: Status = 600;
const STUB_LIBRARY: Status = 34;
const NO_DEVICE: Status = 100;

/// `libcuda`.
pub const DRIVER: Package = Package {
    name: "the CUDA driver",
    file: "libcuda.so.1",
    variables: &[],
    origin: Origin::Driver,
};

functions! {
    /// The functions of `libcuda`.
    pub struct Driver in DRIVER like sys {
        fn cuInit(c_uint) -> Status;
        fn cuDriverGetVersion(*mut c_int) -> Status;
        fn cuGetErrorName(sys::CUresult, *mut *const c_char) -> Status;
        fn cuDeviceGetCount(*mut c_int) -> Status;
        fn cuDeviceGet(*mut CUdevice, c_int) -> Status;
        fn cuDeviceGetName(*mut c_char, c_int, CUdevice) -> Status;
        fn cuDeviceGetPCIBusId(*mut c_char, c_int, CUdevice) -> Status;
        fn cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice) -> Status;
        fn cuDeviceTotalMem_v2(*mut usize, CUdevice) -> Status;
        fn cuDeviceCanAccessPeer(*mut c_int, CUdevice, CUdevice) -> Status;
        fn cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice) -> Status;
        fn cuCtxSetCurrent(CUcontext) -> Status;
        fn cuStreamCreate(*mut CUstream, c_uint) -> Status;
        fn cuStreamDestroy_v2(CUstream) -> Status;
        fn cuStreamQuery(CUstream) -> Status;
        fn cuStreamSynchronize(CUstream) -> Status;
        fn cuStreamWaitEvent(CUstream, CUevent, c_uint) -> Status;
        fn cuEventCreate(*mut CUevent, c_uint) -> Status;
        fn cuEventDestroy_v2(CUevent) -> Status;
        fn cuEventRecord(CUevent, CUstream) -> Status;
        fn cuEventQuery(CUevent) -> Status;
        fn cuDeviceGetDefaultMemPool(*mut sys::CUmemoryPool, CUdevice) -> Status;
        fn cuMemPoolSetAttribute(sys::CUmemoryPool, sys::CUmemPool_attribute, *mut c_void) -> Status;
        fn cuMemPoolSetAccess(sys::CUmemoryPool, *const sys::CUmemAccessDesc, usize) -> Status;
        fn cuMemPoolTrimTo(sys::CUmemoryPool, usize) -> Status;
        fn cuMemGetInfo_v2(*mut usize, *mut usize) -> Status;
        fn cuMemAllocAsync(*mut CUdeviceptr, usize, CUstream) -> Status;
        fn cuMemFreeAsync(CUdeviceptr, CUstream) -> Status;
        fn cuMemAlloc_v2(*mut CUdeviceptr, usize) -> Status;
        fn cuMemFree_v2(CUdeviceptr) -> Status;
        fn cuMemHostAlloc(*mut *mut c_void, usize, c_uint) -> Status;
        fn cuMemFreeHost(*mut c_void) -> Status;
        fn cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream) -> Status;
        fn cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream) -> Status;
        fn cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream) -> Status;
        fn cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream) -> Status;
        fn cuMemcpyPeerAsync(CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, usize, CUstream) -> Status;
        fn cuModuleLoadData(*mut CUmodule, *const c_void) -> Status;
        fn cuModuleUnload(CUmodule) -> Status;
        fn cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char) -> Status;
        fn cuFuncSetAttribute(CUfunction, sys::CUfunction_attribute, c_int) -> Status;
        fn cuLaunchKernel(
            CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream,
            *mut *mut c_void, *mut *mut c_void,
        ) -> Status;
    }
}

/// What the driver says of one GPU. Asking makes no context.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Properties {
    /// The model.
    pub name: String,
    /// Such as `0000:3B:00.0`, by which NVML knows it whatever `CUDA_VISIBLE_DEVICES` says.
    pub bus_id: String,
    /// The compute capability.
    pub architecture: crate::compile::Architecture,
    /// Bytes of memory.
    pub memory: usize,
    /// Streaming multiprocessors.
    pub multiprocessors: u32,
}

impl Driver {
    /// The driver, started. It is an error if there is no GPU.
    pub fn started() -> Result<&'static Self> {
        let driver = Self::get()?;
        // SAFETY: it may be called any number of times.
        let why = match unsafe { (driver.cuInit)(0) } {
            SUCCESS => match driver.version()? {
                (12.., _) => return Ok(driver),
                (major, minor) => {
                    let why = format!("it runs CUDA {major}.{minor}, and 12.0 is the least");
                    return Err(DRIVER.unusable(&why));
                }
            },
            STUB_LIBRARY => format!(
                "{} is the CUDA toolkit's stub, which only serves for linking; take its folder \
                 out of LD_LIBRARY_PATH, or {}",
                driver.library.path().display(),
                DRIVER.how_to_install()
            ),
            NO_DEVICE => match std::env::var("CUDA_VISIBLE_DEVICES") {
                Ok(list) => format!("the driver finds none with CUDA_VISIBLE_DEVICES={list:?}"),
                Err(_) => "the driver finds none; see whether `nvidia-smi` lists one".to_owned(),
            },
            803 | 804 => "libcuda and the kernel's module are of different versions; reboot after \
                          an update, and take any `compat` folder out of LD_LIBRARY_PATH"
                .to_owned(),
            status => {
                format!("the driver did not start ({}); try `nvidia-smi`", driver.name(status))
            }
        };
        Err(Error::runtime(format!("no GPU can be used: {why}")))
    }

    /// The newest CUDA that it runs, as major and minor.
    pub fn version(&self) -> Result<(u32, u32)> {
        let mut version = 0;
        // SAFETY: it writes one integer, and works before `cuInit`.
        self.check("cuDriverGetVersion", unsafe { (self.cuDriverGetVersion)(&mut version) })?;
        Ok((version as u32 / 1000, version as u32 % 1000 / 10))
    }

    /// How many GPUs this process sees.
    pub fn device_count(&self) -> Result<u32> {
        let mut count = 0;
        // SAFETY: it writes one integer.
        self.check("cuDeviceGetCount", unsafe { (self.cuDeviceGetCount)(&mut count) })?;
        Ok(count as u32)
    }

    /// The handle of `cuda:index`.
    pub fn device(&self, index: u32) -> Result<CUdevice> {
        let (count, mut device) = (self.device_count()?, 0);
        if index >= count {
            let seen = meshell_api::text::count(count as usize, "GPU");
            let limit = std::env::var("CUDA_VISIBLE_DEVICES");
            let limit = limit.map(|list| format!(" with CUDA_VISIBLE_DEVICES={list:?}"));
            return Err(Error::value(format!(
                "there is no cuda:{index}: this machine shows {seen}{}, numbered from 0",
                limit.unwrap_or_default()
            )));
        }
        // SAFETY: it writes one handle.
        self.check("cuDeviceGet", unsafe { (self.cuDeviceGet)(&mut device, index as c_int) })?;
        Ok(device)
    }

    /// One number about a GPU.
    pub fn attribute(&self, device: CUdevice, attribute: CUdevice_attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: it writes one integer.
        let status = unsafe { (self.cuDeviceGetAttribute)(&mut value, attribute, device) };
        self.check("cuDeviceGetAttribute", status).map(|()| value as u32)
    }

    /// What `cuda:index` is.
    pub fn properties(&self, index: u32) -> Result<Properties> {
        use CUdevice_attribute::*;
        let (device, mut memory) = (self.device(index)?, 0);
        let text = |call, get: unsafe extern "C" fn(*mut c_char, c_int, CUdevice) -> Status| {
            let mut bytes = [0u8; 256];
            // SAFETY: it writes no more than the given length.
            self.check(call, unsafe { get(bytes.as_mut_ptr().cast(), 255, device) })?;
            let text = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
            Ok::<_, Error>(text.to_string_lossy().into_owned())
        };
        // SAFETY: it writes one size.
        self.check("cuDeviceTotalMem", unsafe { (self.cuDeviceTotalMem_v2)(&mut memory, device) })?;
        let major = self.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = self.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok(Properties {
            name: text("cuDeviceGetName", self.cuDeviceGetName)?,
            bus_id: text("cuDeviceGetPCIBusId", self.cuDeviceGetPCIBusId)?,
            architecture: crate::compile::Architecture(major * 10 + minor),
            memory,
            multiprocessors: self.attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        })
    }

    /// The status of `call` as a result.
    #[inline]
    pub fn check(&self, call: &str, status: Status) -> Result<()> {
        if status == SUCCESS { Ok(()) } else { Err(self.error(call, status)) }
    }

    #[cold]
    fn error(&self, call: &str, status: Status) -> Error {
        let name = self.name(status);
        if let Some(cause) = fatal(status) {
            return Error::runtime(format!(
                "{cause} ({name}). CUDA refuses all further work in this process"
            ));
        }
        let advice = match status {
            OUT_OF_MEMORY => ": the GPU is out of memory; `%gpus` shows who uses it",
            46 => ": the GPU is in exclusive mode and in use; choose another",
            200 | 209 | 218 | 222 => {
                ": the driver cannot run this compiler's code; update the driver, or install the \
                 NVRTC of the CUDA version that `nvidia-smi` shows"
            }
            701 => ": the block needs too many registers; launch fewer threads in each",
            _ => "",
        };
        let kind = if status == OUT_OF_MEMORY { ErrorKind::Memory } else { ErrorKind::Runtime };
        Error::new(kind, format!("{call} failed with {name}{advice}"))
    }

    fn name(&self, status: Status) -> String {
        type Lookup = unsafe extern "C" fn(Status, *mut *const c_char) -> Status;
        let mut name = std::ptr::null();
        // SAFETY: the enum is passed as this integer, and a name is a static string.
        unsafe {
            let lookup: Lookup = std::mem::transmute(self.cuGetErrorName as *const c_void);
            if lookup(status, &mut name) != SUCCESS || name.is_null() {
                return format!("CUDA error {status}");
            }
            CStr::from_ptr(name).to_string_lossy().into_owned()
        }
    }
}

/// What happened, if this status is one that every later call in the process returns too.
pub fn fatal(status: Status) -> Option<&'static str> {
    Some(match status {
        700 | 717 => "a kernel read or wrote outside its memory",
        716 => "a kernel used an address that is not aligned for its type",
        710 => "an assertion failed in a kernel",
        702 => "a kernel ran longer than a GPU that drives a display allows",
        714 => "a kernel overran its stack",
        715 | 718 | 719 | 721 => "a kernel crashed",
        214 | 220 | 226 => "the GPU reported a hardware fault",
        _ => return None,
    })
}
