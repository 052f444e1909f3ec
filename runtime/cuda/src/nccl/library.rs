//! `libnccl`: its functions, and the one struct whose layout changes between its versions.

use crate::driver::CUstream;
use crate::library::{Origin, Package, functions};
use cudarc::nccl::sys::{ncclComm_t, ncclDataType_t, ncclRedOp_t, ncclUniqueId};
use meshell_api::{Error, Result};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

/// An `ncclResult_t`. Newer versions have more of them.
pub type Status = c_uint;
pub(super) const SUCCESS: Status = 0;
const SYSTEM_ERROR: Status = 2;
pub(super) const IN_PROGRESS: Status = 7;
/// The first version that has all of [`Config`], and whose non-blocking mode can be aborted.
const OLDEST: c_int = 21800;

/// NCCL.
pub const NCCL: Package = Package {
    name: "NCCL",
    file: "libnccl.so.2",
    variables: &["NCCL_HOME"],
    origin: Origin::Toolkit {
        folder: "nccl",
        pip: ["nvidia-nccl-cu13", "nvidia-nccl-cu12"],
        conda: "nccl",
    },
};

functions! {
    /// The functions of `libnccl`.
    pub struct Nccl in NCCL {
        fn ncclGetVersion(*mut c_int) -> Status;
        fn ncclGetErrorString(Status) -> *const c_char;
        fn ncclGetLastError(ncclComm_t) -> *const c_char;
        fn ncclGetUniqueId(*mut ncclUniqueId) -> Status;
        fn ncclCommInitRankConfig(*mut ncclComm_t, c_int, ncclUniqueId, c_int, *mut Config) -> Status;
        fn ncclCommGetAsyncError(ncclComm_t, *mut Status) -> Status;
        fn ncclCommAbort(ncclComm_t) -> Status;
        fn ncclGroupStart() -> Status;
        fn ncclGroupEnd() -> Status;
        fn ncclAllReduce(
            *const c_void, *mut c_void, usize, ncclDataType_t, ncclRedOp_t, ncclComm_t, CUstream,
        ) -> Status;
        fn ncclReduceScatter(
            *const c_void, *mut c_void, usize, ncclDataType_t, ncclRedOp_t, ncclComm_t, CUstream,
        ) -> Status;
        fn ncclAllGather(
            *const c_void, *mut c_void, usize, ncclDataType_t, ncclComm_t, CUstream,
        ) -> Status;
        fn ncclBroadcast(
            *const c_void, *mut c_void, usize, ncclDataType_t, c_int, ncclComm_t, CUstream,
        ) -> Status;
        fn ncclSend(*const c_void, usize, ncclDataType_t, c_int, ncclComm_t, CUstream) -> Status;
        fn ncclRecv(*mut c_void, usize, ncclDataType_t, c_int, ncclComm_t, CUstream) -> Status;
    }
}

/// `ncclConfig_t` as version 2.17 had it. It states its own size and version, so every later NCCL
/// reads just this much and gives its newer fields their defaults.
#[repr(C)]
#[allow(missing_docs)]
pub struct Config {
    pub size: usize,
    pub magic: c_uint,
    pub version: c_uint,
    pub blocking: c_int,
    pub cga_cluster_size: c_int,
    pub min_ctas: c_int,
    pub max_ctas: c_int,
    pub net_name: *const c_char,
}

impl Config {
    /// No call on such a communicator waits for another rank.
    pub const NON_BLOCKING: Self = Self {
        size: size_of::<Self>(),
        magic: 0xcafe_beef,
        version: 21700,
        blocking: 0,
        cga_cluster_size: c_int::MIN,
        min_ctas: c_int::MIN,
        max_ctas: c_int::MIN,
        net_name: std::ptr::null(),
    };
}

impl Nccl {
    /// The library, if it is recent enough.
    pub fn usable() -> Result<&'static Self> {
        let nccl = Self::get()?;
        if nccl.version_code()? < OLDEST {
            let (path, version) = (nccl.library.path().display(), nccl.version()?);
            return Err(
                NCCL.unusable(&format!("{path} is version {version}, and 2.18 is the least"))
            );
        }
        Ok(nccl)
    }

    /// Such as 22809.
    pub fn version_code(&self) -> Result<c_int> {
        let mut code = 0;
        // SAFETY: it writes one integer.
        self.check("ncclGetVersion", unsafe { (self.ncclGetVersion)(&mut code) }).map(|()| code)
    }

    /// Such as `2.28.9`.
    pub fn version(&self) -> Result<String> {
        let code = self.version_code()?;
        Ok(format!("{}.{}.{}", code / 10000, code / 100 % 100, code % 100))
    }

    /// The name of a new communicator. It holds the address of a listener in this process.
    pub fn unique_id(&self) -> Result<[u8; 128]> {
        let mut id = ncclUniqueId { internal: [0; 128] };
        // SAFETY: it writes one id.
        self.check("ncclGetUniqueId", unsafe { (self.ncclGetUniqueId)(&mut id) })?;
        Ok(id.internal.map(|byte| byte.to_ne_bytes()[0]))
    }

    /// The status of `call` as a result. A call that is still in progress has not failed.
    pub(super) fn check(&self, call: &str, status: Status) -> Result<()> {
        if matches!(status, SUCCESS | IN_PROGRESS) {
            return Ok(());
        }
        // SAFETY: both return a string that lasts, and the last error needs no communicator.
        let (kind, detail) = unsafe {
            let read = |text: *const c_char| match text.is_null() {
                true => String::new(),
                false => CStr::from_ptr(text).to_string_lossy().trim().to_owned(),
            };
            let last_error = (self.ncclGetLastError)(std::ptr::null_mut());
            (read((self.ncclGetErrorString)(status)), read(last_error))
        };
        let detail = if detail.is_empty() { detail } else { format!(": {detail}") };
        // NCCL keeps only its last complaint, which is seldom the cause.
        let advice = match status {
            SYSTEM_ERROR => {
                "\n  NCCL_DEBUG=WARN shows the cause; in a container it is often a full /dev/shm, \
                 which `docker run --shm-size=1g` enlarges"
            }
            _ => "",
        };
        Err(Error::runtime(format!("{call} failed with {kind}{detail}{advice}")))
    }
}
