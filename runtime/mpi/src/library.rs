//! The functions and constants of an MPI library, in any of the three ABIs.

use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_NOW};
use meshell_api::{Error, Result};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

/// Room for a version or an error, which is 8192 bytes at most in every ABI.
const TEXT_BYTES: usize = 8193;

/// A communicator, group, datatype or request: a pointer, or in MPICH's ABI an `int`.
///
/// One type serves for both on 64-bit little-endian Linux, where each argument has a register or
/// a stack slot of its own, and an `int` is its low half. A handle to be filled in starts as zero.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Handle(usize);

/// Larger than any ABI's `MPI_Status`.
pub type Status = [u64; 8];

#[derive(Clone, Copy, PartialEq)]
pub enum Abi {
    Mpich,
    OpenMpi,
    Standard,
}

impl Abi {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mpich => "MPICH",
            Self::OpenMpi => "Open MPI",
            Self::Standard => "standard",
        }
    }
}

pub struct Constants {
    pub world: Handle,
    pub byte: Handle,
    pub errors_return: Handle,
    pub in_place: usize,
    pub thread_serialized: c_int,
}

type In = *const c_void;
type Out = *mut c_void;
type Ints = *const c_int;
type Made = *mut Handle;

macro_rules! functions {
    ($($field:ident = $name:literal ($($argument:ty),*);)*) => {
        pub struct Functions {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl Functions {
            fn of(library: &unix::Library) -> Result<Self> {
                // SAFETY: these are the signatures that the MPI standard gives.
                unsafe { Ok(Self { $($field: symbol(library, $name)?,)* }) }
            }
        }
    };
}

functions! {
    get_library_version = "MPI_Get_library_version" (*mut c_char, *mut c_int);
    error_string = "MPI_Error_string" (c_int, *mut c_char, *mut c_int);
    initialized = "MPI_Initialized" (*mut c_int);
    init_thread = "MPI_Init_thread" (Out, Out, c_int, *mut c_int);
    finalize = "MPI_Finalize" ();
    comm_rank = "MPI_Comm_rank" (Handle, *mut c_int);
    comm_size = "MPI_Comm_size" (Handle, *mut c_int);
    comm_set_errhandler = "MPI_Comm_set_errhandler" (Handle, Handle);
    comm_group = "MPI_Comm_group" (Handle, Made);
    comm_create_group = "MPI_Comm_create_group" (Handle, Handle, c_int, Made);
    group_incl = "MPI_Group_incl" (Handle, c_int, Ints, Made);
    group_free = "MPI_Group_free" (Made);
    type_contiguous = "MPI_Type_contiguous" (c_int, Handle, Made);
    type_create_resized = "MPI_Type_create_resized" (Handle, isize, isize, Made);
    type_commit = "MPI_Type_commit" (Made);
    type_free = "MPI_Type_free" (Made);
    test = "MPI_Test" (Made, *mut c_int, *mut Status);
    iprobe = "MPI_Iprobe" (c_int, c_int, Handle, *mut c_int, *mut Status);
    isend = "MPI_Isend" (In, c_int, Handle, c_int, c_int, Handle, Made);
    irecv = "MPI_Irecv" (Out, c_int, Handle, c_int, c_int, Handle, Made);
    ibcast = "MPI_Ibcast" (Out, c_int, Handle, c_int, Handle, Made);
    iscatter = "MPI_Iscatter" (In, c_int, Handle, Out, c_int, Handle, c_int, Handle, Made);
    igather = "MPI_Igather" (In, c_int, Handle, Out, c_int, Handle, c_int, Handle, Made);
    iallgather = "MPI_Iallgather" (In, c_int, Handle, Out, c_int, Handle, Handle, Made);
    ialltoall = "MPI_Ialltoall" (In, c_int, Handle, Out, c_int, Handle, Handle, Made);
    ialltoallv = "MPI_Ialltoallv" (In, Ints, Ints, Handle, Out, Ints, Ints, Handle, Handle, Made);
}

/// # Safety
/// `T` is the pointer type of the symbol.
unsafe fn symbol<T: Copy>(library: &unix::Library, name: &str) -> Result<T> {
    // SAFETY: the caller vouches for the type, and the library is never closed.
    let found = unsafe { library.get::<T>(name.as_bytes()) };
    found.map(|found| *found).map_err(|_| Error::runtime(format!("it has no {name}")))
}

pub struct Library {
    pub path: PathBuf,
    /// Such as `MPICH 4.2.1`.
    pub version: String,
    pub abi: Abi,
    pub constants: Constants,
    pub functions: Functions,
}

impl Library {
    pub fn open(path: &Path) -> Result<Self> {
        Self::load(path).map_err(|error| {
            Error::runtime(format!("cannot use {}: {}", path.display(), error.message))
        })
    }

    fn load(path: &Path) -> Result<Self> {
        if cfg!(any(target_endian = "big", not(target_pointer_width = "64"))) {
            return Err(Error::runtime("meshell calls MPI only on 64-bit little-endian machines"));
        }
        // SAFETY: opening an MPI library runs only its own initialisers. Its plug-ins need its
        // symbols to be global.
        let opened = unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) };
        let library = std::mem::ManuallyDrop::new(opened.map_err(|error| {
            let cause = std::error::Error::source(&error).map(ToString::to_string);
            let why = cause.unwrap_or_else(|| error.to_string());
            Error::runtime(why.trim_start_matches(&format!("{}: ", path.display())))
        })?);
        let functions = Functions::of(&library)?;
        // SAFETY: this may be called before MPI starts, and the buffer is large enough.
        let about = text(|text, length| unsafe { (functions.get_library_version)(text, length) });
        let version = short_version(&about);
        let abi = abi_of(&library, &about).ok_or_else(|| {
            Error::runtime(format!(
                "{version} has none of the ABIs that meshell knows: MPICH's, Open MPI's and the \
                 standard one"
            ))
        })?;
        let constants = constants(&library, abi)?;
        Ok(Self { path: path.to_owned(), version, abi, constants, functions })
    }

    pub fn is_open_mpi(&self) -> bool {
        self.abi == Abi::OpenMpi || self.version.contains("Open MPI")
    }

    /// The error for a `code` that the function `name` returned, unless that is success.
    pub fn check(&self, name: &str, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: the buffer is large enough.
        let why = text(|text, length| unsafe { (self.functions.error_string)(code, text, length) });
        Err(Error::runtime(format!("{name} failed: {}", why.trim())))
    }
}

fn text(fill: impl FnOnce(*mut c_char, *mut c_int) -> c_int) -> String {
    let (mut bytes, mut length) = (vec![0u8; TEXT_BYTES], 0);
    fill(bytes.as_mut_ptr().cast(), &raw mut length);
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
}

fn short_version(about: &str) -> String {
    let start = about.split(['\n', ',']).next().unwrap_or_default();
    Vec::from_iter(start.split_whitespace().filter(|word| *word != "Version:")).join(" ")
}

fn abi_of(library: &unix::Library, about: &str) -> Option<Abi> {
    type AbiVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: this is its signature, and it may be called before MPI starts. A library with an
    // ABI of its own answers -1.
    unsafe {
        if let Ok(abi_version) = symbol::<AbiVersion>(library, "MPI_Abi_get_version") {
            abi_version(&raw mut major, &raw mut minor);
        }
    }
    if major == 1 {
        Some(Abi::Standard)
    } else if address(library, "ompi_mpi_comm_world").is_ok() {
        Some(Abi::OpenMpi)
    } else {
        let relatives = ["MPICH", "Intel(R) MPI", "MVAPICH", "ParaStation"];
        relatives.iter().any(|name| about.contains(name)).then_some(Abi::Mpich)
    }
}

fn address(library: &unix::Library, name: &str) -> Result<Handle> {
    // SAFETY: only the symbol's address is taken.
    unsafe { symbol::<*mut c_void>(library, name) }.map(|address| Handle(address as usize))
}

fn constants(library: &unix::Library, abi: Abi) -> Result<Constants> {
    Ok(match abi {
        Abi::Mpich => Constants {
            world: Handle(0x4400_0000),
            byte: Handle(0x4c00_010d),
            errors_return: Handle(0x5400_0001),
            in_place: usize::MAX,
            thread_serialized: 2,
        },
        Abi::OpenMpi => Constants {
            world: address(library, "ompi_mpi_comm_world")?,
            byte: address(library, "ompi_mpi_byte")?,
            errors_return: address(library, "ompi_mpi_errors_return")?,
            in_place: 1,
            thread_serialized: 2,
        },
        Abi::Standard => Constants {
            world: Handle(0x101),
            byte: Handle(0x247),
            errors_return: Handle(0x143),
            in_place: 1,
            thread_serialized: 2048,
        },
    })
}
