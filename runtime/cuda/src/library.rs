//! Finding and opening NVIDIA's libraries, for CUDA 12 and 13.
//!
//! Each has a [`Package`], which says where it may be and how to get it, and a table made by
//! `functions!`. The whole table is resolved at opening, so no later call can miss its symbol.

use crate::driver::Driver;
use meshell_api::{Error, Result};
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The CUDA releases that are supported, newest first.
const MAJORS: [u32; 2] = [13, 12];
const VARIABLES: [&str; 3] = ["LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH"];
const SYSTEM_TOOLKITS: [&str; 4] =
    ["/usr/local/cuda", "/usr/local/cuda-13", "/usr/local/cuda-12", "/opt/cuda"];
const TARGETS: [&str; 2] = ["targets/x86_64-linux", "targets/sbsa-linux"];

/// A library, and how it is installed.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    /// What people call it, such as `cuBLAS`.
    pub name: &'static str,
    /// Its file, with `{}` for CUDA's major version if that is in it: `libcublas.so.{}`.
    pub file: &'static str,
    /// Variables that name its own installation, such as `NCCL_HOME`.
    pub variables: &'static [&'static str],
    /// Where it is installed from.
    pub origin: Origin,
}

/// Who ships a [`Package`].
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    /// It comes with the GPU's driver, so only the system's loader is asked.
    Driver,
    /// It is in toolkits, wheels and conda packages.
    Toolkit {
        /// Its wheel's own folder under `nvidia`, such as `nccl` or `cuda_nvrtc`.
        folder: &'static str,
        /// Its wheels for CUDA 13 and for CUDA 12, or `""` where there is none.
        pip: [&'static str; 2],
        /// Its package on conda-forge.
        conda: &'static str,
    },
}

/// A library that stays open until the process ends.
#[derive(Debug)]
pub struct Library {
    package: Package,
    handle: libloading::Library,
    path: PathBuf,
}

impl Package {
    /// Opens the first copy that the driver can run. `symbol` is any that it has.
    pub fn open(&self, symbol: &str) -> Result<Library> {
        if let Origin::Driver = self.origin {
            return self.open_at(self.file.as_ref(), symbol).map_err(|why| self.unusable(&why));
        }
        let (usable, too_new): (Vec<_>, Vec<_>) =
            MAJORS.into_iter().partition(|&major| major <= newest_major());
        let files = |majors: &[u32]| -> Vec<String> {
            majors.iter().map(|major| self.file.replace("{}", &major.to_string())).collect()
        };
        let (usable, too_new) = (files(&usable), files(&too_new));
        if let Some(path) = self.find("lib", &usable) {
            return self.open_at(&path, symbol).map_err(|why| self.unusable(&why));
        }
        let by_loader = usable.iter().find_map(|file| self.open_at(file.as_ref(), symbol).ok());
        by_loader.ok_or_else(|| match self.find("lib", &too_new) {
            Some(path) => self.unusable(&format!(
                "{} is for CUDA 13, and the driver runs CUDA 12 at most",
                path.display()
            )),
            None => self.unusable(&format!(
                "there is no {} on the system, under CUDA_HOME, in conda or in Python's packages",
                if self.file.contains("{}") { usable.join(" or ") } else { self.file.to_owned() }
            )),
        })
    }

    /// The first of `files` in a `lib`, `include` or `bin` folder of any installation.
    pub fn find(&self, kind: &str, files: &[impl AsRef<Path>]) -> Option<PathBuf> {
        let variables = [self.variables, &VARIABLES].concat();
        let mut roots = meshell_locate::roots(&variables).chain(SYSTEM_TOOLKITS.map(PathBuf::from));
        roots.find_map(|root| self.find_from(&root, kind, files))
    }

    /// [`find`](Self::find) in one prefix, `site-packages` or folder of libraries.
    pub fn find_from(
        &self,
        root: &Path,
        kind: &str,
        files: &[impl AsRef<Path>],
    ) -> Option<PathBuf> {
        let Origin::Toolkit { folder, .. } = self.origin else { return None };
        let wheels = ["nvidia/cu13".to_owned(), format!("nvidia/{folder}")];
        let mut prefixes = vec![root.to_owned()];
        prefixes.extend(wheels.iter().map(|wheel| root.join(wheel)));
        if root.ends_with("lib") || root.ends_with("lib64") {
            prefixes.extend(root.parent().map(Path::to_owned));
            // Each wheel for CUDA 12 has a folder beside the others.
            let wheels = root.ancestors().nth(2).filter(|it| it.ends_with("nvidia"));
            prefixes.extend(wheels.map(|wheels| wheels.join(folder)));
        }
        let below = prefixes.iter().flat_map(|prefix| {
            let targets = TARGETS.map(|target| prefix.join(target).join(kind));
            [prefix.join(kind), prefix.join(format!("{kind}64"))].into_iter().chain(targets)
        });
        let folders = [root.to_owned()].into_iter().chain(below);
        (folders.flat_map(|folder| files.iter().map(move |file| folder.join(file))))
            .find(|path| path.is_file())
    }

    /// What to do to get it, for the driver that is present.
    pub fn how_to_install(&self) -> String {
        match self.origin {
            Origin::Driver => "install NVIDIA's driver, version 525 or later (`nvidia-smi` then \
                               lists the GPUs); start a container with `--gpus all`"
                .to_owned(),
            Origin::Toolkit { pip, conda, .. } => {
                let major = newest_major();
                let pip = match pip[usize::from(major < 13)] {
                    "" => String::new(),
                    wheel => format!("`pip install {wheel}` or "),
                };
                format!(
                    "install it with {pip}`conda install -c conda-forge {conda} \
                     cuda-version={major}`, or set CUDA_HOME to a CUDA toolkit that has it"
                )
            }
        }
    }

    /// The error for a library that cannot be used, with the cure.
    pub fn unusable(&self, why: &str) -> Error {
        Error::runtime(format!("{} is not available: {why}; {}", self.name, self.how_to_install()))
    }

    fn open_at(&self, path: &Path, symbol: &str) -> Result<Library, String> {
        // SAFETY: NVIDIA's libraries may be loaded at any time, on any thread.
        let handle = unsafe { libloading::Library::new(path) }.map_err(|error| {
            std::error::Error::source(&error).map_or_else(|| error.to_string(), |it| it.to_string())
        })?;
        let mut library = Library { package: *self, handle, path: path.to_owned() };
        // SAFETY: any symbol has an address.
        let address = unsafe { library.optional::<*const c_void>(symbol) };
        library.path = address.and_then(file_of).unwrap_or(library.path);
        Ok(library)
    }
}

impl Library {
    /// The file that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A function that only some versions have.
    ///
    /// # Safety
    /// `F` is its type, and it is not called after this library is dropped.
    pub unsafe fn optional<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type.
        unsafe { self.handle.get::<F>(name.as_bytes()) }.ok().map(|symbol| *symbol)
    }

    /// The error for a library that lacks some of `symbols`.
    pub fn lacking(&self, symbols: &[&str]) -> Error {
        // SAFETY: any symbol has an address.
        let lacks = |name: &&str| unsafe { self.optional::<*const c_void>(name) }.is_none();
        let lacked: Vec<_> = symbols.iter().copied().filter(lacks).collect();
        let path = self.path.display();
        self.package.unusable(&format!("{path} is too old: it lacks {}", lacked.join(", ")))
    }
}

/// The newest CUDA whose code the driver runs. With no driver, code is only compiled.
fn newest_major() -> u32 {
    let version = Driver::get().ok().and_then(|driver| driver.version().ok());
    version.map_or(MAJORS[0], |(major, _)| major.clamp(MAJORS[1], MAJORS[0]))
}

fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: zeros are valid for the struct, and the name lives as long as its library is open.
    unsafe {
        let mut about: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(address, &mut about) != 0 && !about.dli_fname.is_null();
        is_known.then(|| OsStr::from_bytes(CStr::from_ptr(about.dli_fname).to_bytes()).into())
    }
}

/// Declares the table of the functions that are used of one library.
///
/// With `like MODULE`, the compiler checks the parameters against that module of cudarc. Statuses
/// are plain integers, since a newer library may return one that an enum lacks.
macro_rules! functions {
    ($(#[$doc:meta])* $visible:vis struct $table:ident in $package:ident like $bindings:ident {
        $(fn $name:ident($($parameter:ty),* $(,)?) $(-> $result:ty)?;)*
    }) => {
        $crate::library::functions! {
            $(#[$doc])* $visible struct $table in $package {
                $(fn $name($($parameter),*) $(-> $result)?;)*
            }
        }
        const _: fn() = || { $(let _: unsafe fn($($parameter),*) -> _ = $bindings::$name;)* };
    };
    ($(#[$doc:meta])* $visible:vis struct $table:ident in $package:ident {
        $(fn $name:ident($($parameter:ty),* $(,)?) $(-> $result:ty)?;)*
    }) => {
        $(#[$doc])*
        #[allow(non_snake_case, missing_docs)]
        $visible struct $table {
            pub library: $crate::library::Library,
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl $table {
            /// Every symbol that is used.
            pub const SYMBOLS: &'static [&'static str] = &[$(stringify!($name)),*];

            /// Opens the library at first use. After a failure it looks again, so that the library
            /// can be installed meanwhile.
            pub fn get() -> meshell_api::Result<&'static Self> {
                static OPEN: std::sync::OnceLock<$table> = std::sync::OnceLock::new();
                if let Some(table) = OPEN.get() {
                    return Ok(table);
                }
                let library = $package.open(Self::SYMBOLS[0])?;
                let table = Self {
                    // SAFETY: the types are the header's, and the table keeps the library open.
                    $($name: unsafe { library.optional(stringify!($name)) }
                        .ok_or_else(|| library.lacking(Self::SYMBOLS))?,)*
                    library,
                };
                Ok(OPEN.get_or_init(|| table))
            }
        }
    };
}
pub(crate) use functions;
