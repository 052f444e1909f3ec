//! Runs the libraries that Apache TVM compiled, on TVM's own runtime, through its C ABI.
//!
//! Every global function that a library names and TVM's runtime lacks goes to the host of
//! the call. So do Disco's, which makes the library's collectives ours.

mod abi;
mod callbacks;
mod function;
mod image;
mod parallel;
mod runtime;
mod tensors;
mod values;

pub use function::Function;
pub use image::is_library;
pub use runtime::runtime_path;

use abi::{Any, kind};
use meshell_api::{Device, Error, ErrorKind, Result};
use meshell_session::{Fault, Local, Object, Worker};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

/// TVM's allocator that frees at once. Its pooled one keeps a block of every size for ever.
const NAIVE_ALLOCATOR: i64 = 1;

/// A library from TVM's `export_library`, with Relax functions or with PrimFuncs alone.
#[derive(Clone)]
pub struct Library(Rc<Loaded>);

struct Loaded {
    name: String,
    function_names: Vec<String>,
    /// TVM's virtual machine, if there are Relax functions.
    vm: Option<Any>,
    module: Any,
}

impl Library {
    /// Fails unless the contents of the file `name` are a whole library of TVM's. It runs nothing.
    pub fn check(name: &str, bytes: &[u8]) -> Result<()> {
        image::kernels(name, bytes).map(drop)
    }

    /// Fails unless a library can run on `devices`.
    pub fn check_devices(devices: &[Device]) -> Result<()> {
        match devices {
            [Device::Cpu(_)] => Ok(()),
            _ => Err(Error::value("a library that TVM compiled runs on one device, the CPU")),
        }
    }

    /// Loads the contents of a file that messages call `name`. This runs the file's code.
    pub fn load(name: &str, bytes: &[u8]) -> Result<Self> {
        Self::open(name, bytes).map_err(plain_error)
    }

    fn open(name: &str, bytes: &[u8]) -> Result<Self, Fault> {
        let kernels = image::kernels(name, bytes)?;
        // Loading reads and writes TVM's tables, which have no locks.
        let _alone = runtime::open()?;
        // The loader maps a file, and knows it by its path. With a copy of its own, a library
        // that is exported again neither breaks the old module nor is mistaken for it.
        let copy =
            tempfile::Builder::new().prefix("meshell-").suffix(".so").rand_bytes(16).tempfile();
        let copy =
            copy.and_then(|mut copy| copy.write_all(bytes).map(|()| copy)).map_err(|why| {
                Error::new(
                    ErrorKind::Os,
                    format!("cannot copy {name}: {why}; set TMPDIR to a folder"),
                )
            })?;
        let path = Any::str(copy.path().as_os_str().as_bytes())?;
        let module = call_global("ffi.ModuleLoadFromFile", &[path]).map_err(|Fault(why)| {
            let why = why.message.replace(&*copy.path().to_string_lossy(), name);
            Error::runtime(format!("TVM's runtime cannot load {name}: {why}"))
        })?;
        // A PrimFunc looks a global up when it runs, and the file does not list those names.
        for name in Worker::current().iter().flat_map(|worker| worker.function_names()) {
            route(&name)?;
        }
        let (vm, function_names) = match find(&module, "vm_load_executable")? {
            Some(new_vm) => {
                start_vm(&module, new_vm.call(&[])?).map(|(vm, names)| (Some(vm), names))?
            }
            None => (None, kernels),
        };
        Ok(Self(Rc::new(Loaded { name: name.to_owned(), function_names, vm, module })))
    }

    /// Its Relax functions, or else its PrimFuncs.
    pub fn function_names(&self) -> &[String] {
        &self.0.function_names
    }

    /// The Relax function or PrimFunc of this name.
    pub fn function(&self, name: &str) -> Result<Function> {
        let Loaded { name: file, function_names, vm, module } = &*self.0;
        let vm = vm.as_ref().filter(|_| function_names.iter().any(|known| known == name));
        let callee = find(vm.unwrap_or(module), name).map_err(plain_error)?.ok_or_else(|| {
            let known = function_names.join(", ");
            Error::value(format!("{file} has no function {name:?}; it has {known}"))
        })?;
        Ok(Function::new(name, callee, &self.0))
    }
}

/// Binds the executable's globals, and returns the machine with its functions' names.
fn start_vm(executable: &Any, vm: Any) -> Result<(Any, Vec<String>), Fault> {
    // Only this summary lists the globals.
    let stats = call_method(executable, "stats", &[])?;
    let stats = String::from_utf8_lossy(stats.as_bytes().unwrap_or_default());
    let globals = stats.rsplit_once("Globals (#").and_then(|(_, rest)| rest.split_once('['));
    let globals = globals.map_or("", |(_, list)| list.trim_end().trim_end_matches(']'));
    let mut function_names = vec![];
    for name in globals.split(", ").filter(|name| !name.is_empty()) {
        // The machine gives its own functions, and fails for those that it only calls.
        if matches!(find(&vm, name), Ok(Some(_))) {
            function_names.push(name.to_owned());
        } else if find(executable, name)?.is_none() {
            route(name)?;
        }
    }
    let cpu = [tensors::CPU.into(), 0, NAIVE_ALLOCATOR].map(Any::int);
    call_method(&vm, "vm_initialization", &cpu)?;
    call_method(&vm, "set_instrument", &[callbacks::interrupter()?])?;
    Ok((vm, function_names))
}

/// Sends TVM's calls of the global `name` to the caller's host, unless TVM has its own.
fn route(name: &str) -> Result<(), Fault> {
    if name.starts_with("runtime.disco.") || Any::global(name)?.kind() == kind::NONE {
        callbacks::wrap(Local::Function(name.to_owned()))?.set_global(name)?;
    }
    Ok(())
}

fn plain_error(Fault(fault): Fault) -> Error {
    let kind = ErrorKind::from_exception_name(&fault.exception);
    Error::new(kind.unwrap_or(ErrorKind::Runtime), fault.message)
}

fn call_global(name: &str, args: &[Any]) -> Result<Any, Fault> {
    Any::global(name)?.call(args)
}

fn find(module: &Any, name: &str) -> Result<Option<Any>, Fault> {
    let args = [module.share()?, Any::str(name)?, Any::plain(kind::BOOL, 1)];
    let function = call_global("ffi.ModuleGetFunction", &args)?;
    Ok((function.kind() != kind::NONE).then_some(function))
}

fn call_method(module: &Any, name: &str, args: &[Any]) -> Result<Any, Fault> {
    let missing = || Error::runtime(format!("this version of TVM's runtime has no {name}"));
    find(module, name)?.ok_or_else(missing)?.call(args)
}

impl Object for Library {
    fn type_name(&self) -> String {
        "module".to_owned()
    }

    fn describe(&self) -> String {
        format!("module of {}", self.function_names().join(", "))
    }

    fn get_function(&self, name: &str) -> Result<Local, Fault> {
        Ok(self.function(name)?.into())
    }
}
