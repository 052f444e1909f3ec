//! NVSHMEM's host library, in the part of its ABI that 3.4 and later share.

use crate::driver::{CUmodule, CUstream};
use crate::library::{Origin, Package, functions};
use meshell_api::{DType, Error, ReduceOp, Result};
use std::ffi::{c_int, c_uint, c_void};

/// `libnvshmem_host`, with its headers and its device library.
pub const NVSHMEM: Package = Package {
    name: "NVSHMEM",
    file: "libnvshmem_host.so.3",
    variables: &["NVSHMEM_HOME", "NVSHMEM_PREFIX"],
    origin: Origin::Toolkit {
        folder: "nvshmem",
        pip: ["nvidia-nvshmem-cu13", "nvidia-nvshmem-cu12"],
        conda: "libnvshmem-static",
    },
};

/// `NVSHMEMX_INIT_WITH_UNIQUEID`.
pub const INIT_WITH_UNIQUEID: c_uint = 8;
/// `NVSHMEM_TEAM_WORLD`.
pub const TEAM_WORLD: c_int = 0;
/// `NVSHMEM_SIGNAL_SET`.
pub const SIGNAL_SET: c_int = 9;
/// `NVSHMEM_STATUS_IS_INITIALIZED`. Below it, any call that needs a GPU ends the process.
pub const STATUS_IS_INITIALIZED: c_int = 2;
/// `NVSHMEM_STATUS_LIMITED_MPG`: PEs share a GPU without MPS, and a collective ends the process.
pub const STATUS_LIMITED_MPG: c_int = 3;

/// A pointer into a GPU's memory, which C passes as it does this integer.
type Address = u64;

functions! {
    /// The functions of `libnvshmem_host` that have no type in their names.
    pub struct Nvshmem in NVSHMEM {
        fn nvshmemx_vendor_get_version_info(*mut c_int, *mut c_int, *mut c_int);
        fn nvshmemx_get_uniqueid(*mut UniqueId) -> c_int;
        fn nvshmemx_hostlib_init_attr(c_uint, *mut InitAttributes) -> c_int;
        fn nvshmemx_hostlib_finalize();
        fn nvshmemx_init_status() -> c_int;
        fn nvshmemx_cumodule_init(CUmodule) -> c_int;
        fn nvshmemx_cumodule_finalize(CUmodule) -> c_int;
        fn nvshmem_my_pe() -> c_int;
        fn nvshmem_n_pes() -> c_int;
        fn nvshmem_malloc(usize) -> Address;
        fn nvshmem_free(Address);
        fn nvshmem_ptr(Address, c_int) -> Address;
        fn nvshmemx_putmem_on_stream(Address, Address, usize, c_int, CUstream);
        fn nvshmemx_getmem_on_stream(Address, Address, usize, c_int, CUstream);
        fn nvshmemx_signal_op_on_stream(Address, u64, c_int, c_int, CUstream);
        fn nvshmemx_quiet_on_stream(CUstream);
        fn nvshmemx_barrier_all_on_stream(CUstream);
        fn nvshmemx_fcollectmem_on_stream(c_int, Address, Address, usize, CUstream) -> c_int;
        fn nvshmemx_alltoallmem_on_stream(c_int, Address, Address, usize, CUstream) -> c_int;
        fn nvshmemx_broadcastmem_on_stream(c_int, Address, Address, usize, c_int, CUstream) -> c_int;
    }
}

/// Takes a team, the destination, the source, the destination's elements and a stream.
pub type Reduction = unsafe extern "C" fn(c_int, Address, Address, usize, CUstream) -> c_int;

/// A struct's version is its generation and its size.
const fn version_of<T>() -> c_int {
    (1 << 16) + size_of::<T>() as c_int
}

/// `nvshmemx_uniqueid_t`: where the process that made it listens for the PEs of one job.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct UniqueId {
    pub version: c_int,
    pub internal: [u8; 124],
}

/// `nvshmemx_init_attr_t`, with the structs in it written out.
#[repr(C)]
#[allow(missing_docs)]
pub struct InitAttributes {
    pub version: c_int,
    pub mpi_comm: *mut c_void,
    pub args_version: c_int,
    pub padding: c_int,
    pub uid_args_version: c_int,
    pub id: *const UniqueId,
    pub myrank: c_int,
    pub nranks: c_int,
    pub content: [u8; 96],
}

impl InitAttributes {
    /// `id` must stay in place until the initialisation returns.
    pub fn new(id: &UniqueId, myrank: c_int, nranks: c_int) -> Self {
        Self {
            version: version_of::<Self>(),
            mpi_comm: std::ptr::null_mut(),
            args_version: version_of::<[u8; 128]>(),
            padding: 0,
            uid_args_version: version_of::<[u8; 24]>(),
            id,
            myrank,
            nranks,
            content: [0; 96],
        }
    }
}

impl UniqueId {
    const BLANK: Self = Self { version: version_of::<Self>(), internal: [0; 124] };

    /// A new id, which is good for one job while this process lives. It needs no GPU.
    pub fn new() -> Result<Self> {
        let mut id = Self::BLANK;
        super::settings::note_read();
        // SAFETY: it fills an id of the stated version.
        match unsafe { (Nvshmem::get()?.nvshmemx_get_uniqueid)(&mut id) } {
            0 => Ok(id),
            status => Err(Error::runtime(format!(
                "NVSHMEM could not listen for its PEs (error {status}); name a network interface \
                 in NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME, such as lo for one machine"
            ))),
        }
    }

    /// Disco's form: the version, and then each byte as a signed number.
    pub fn to_numbers(&self) -> Vec<i64> {
        let bytes = self.internal.iter().map(|&byte| i64::from(byte as i8));
        [self.version.into()].into_iter().chain(bytes).collect()
    }

    /// The inverse of [`to_numbers`](Self::to_numbers).
    pub fn from_numbers(numbers: &[i64]) -> Result<Self> {
        let (mut id, length) = (Self::BLANK, 1 + Self::BLANK.internal.len());
        let why = match numbers {
            _ if numbers.len() != length => {
                format!("it has {length} numbers, not {}", numbers.len())
            }
            [version, bytes @ ..]
                if *version == i64::from(id.version)
                    && bytes.iter().all(|byte| (-128..256).contains(byte))
                    && bytes.iter().any(|&byte| byte != 0) =>
            {
                id.internal.iter_mut().zip(bytes).for_each(|(to, &byte)| *to = byte as u8);
                return Ok(id);
            }
            _ => "these numbers are not one".to_owned(),
        };
        Err(Error::value(format!("uid must be what init_nvshmem_uid returned: {why}")))
    }
}

impl Nvshmem {
    /// The release, as major, minor and patch.
    pub fn version(&self) -> [c_int; 3] {
        let mut version = [0; 3];
        let [major, minor, patch] = &mut version;
        // SAFETY: it writes three integers, and needs no initialisation.
        unsafe { (self.nvshmemx_vendor_get_version_info)(major, minor, patch) };
        version
    }

    /// The function that reduces, or with `scatters` reduces and scatters.
    pub fn reduction(&self, dtype: DType, op: ReduceOp, scatters: bool) -> Result<Reduction> {
        let element = match dtype {
            DType::Float16 => "half",
            DType::Float32 => "float",
            DType::Float64 => "double",
            _ if dtype == DType::Bool || dtype.is_float8() => {
                let message = format!("NVSHMEM cannot reduce {dtype}; convert the tensor first");
                return Err(Error::wrong_type(message));
            }
            _ => dtype.name(),
        };
        if op == ReduceOp::Avg {
            return Err(Error::value("NVSHMEM reduces by sum, prod, min or max, not by avg"));
        }
        let kind = if scatters { "reducescatter" } else { "reduce" };
        let name = format!("nvshmemx_{element}_{op}_{kind}_on_stream");
        // SAFETY: all of these have the one signature, and the library stays open.
        unsafe { self.library.optional(&name) }.ok_or_else(|| self.library.lacking(&[&name]))
    }
}
