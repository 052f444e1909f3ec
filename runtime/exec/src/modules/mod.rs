//! Modules in files and on workers.
//!
//! The controller sends a module as bytes, and each worker compiles it for itself, so workers
//! need no shared file system. [`Session::restart`] loads it again on the workers that it replaces.
//!
//! ```
//! use meshell_api::{DType, Value};
//! use meshell_exec::modules;
//! use meshell_ir::relax::{FunctionBuilder, Var};
//! use meshell_ir::{Module, Type};
//!
//! let x = Var::new("x", Type::Prim(DType::Int64));
//! let same = FunctionBuilder::new(vec![x.clone()], true)?.finish("same", &x.into(), None)?;
//! let mut module = Module::default();
//! module.functions.insert("same".to_owned(), same.into());
//!
//! let session = meshell_session::SessionBuilder::new(2).threads(meshell_exec::setup)?;
//! let loaded = modules::load(&session, &module, Value::None)?;
//! let result = loaded.get_function("same")?.call(&[Value::Int(7)])?;
//! assert!(matches!(result.debug_get_from_remote(1)?, Value::Int(7)));
//! # Ok::<(), meshell_api::Error>(())
//! ```

mod file;

pub use file::{Exported, FORMAT_VERSION, read_file};

use crate::tvm_ffi;
use crate::vm::{Executable, VirtualMachine};
use meshell_api::{DRef, Device, Error, Result, Role, Session, Value};
use meshell_ir::Module;
use meshell_session::{Args, Local, Worker};
use std::path::Path;
use std::rc::Rc;

/// The target of a module for which none is named.
pub const DEFAULT_TARGET: &str = "llvm";

/// Takes a path, or a file's contents; a device or `None`; and a name for messages.
const LOAD: &str = "runtime.disco.load_vm_module";

/// Fails unless this release can compile for `target`, which starts with its kind.
pub fn check_target(target: &str) -> Result<()> {
    match target.split(' ').next().unwrap_or_default() {
        "llvm" | "c" | "cuda" => Ok(()),
        kind => Err(Error::value(format!(
            "meshell cannot compile for the target {kind:?}; \"llvm\" and \"c\" run on the CPU, \
             and \"cuda\" on NVIDIA's GPUs"
        ))),
    }
}

/// Whether `target`, which starts with its kind, is a GPU.
pub fn is_for_gpus(target: &str) -> bool {
    target.split(' ').next() == Some("cuda")
}

/// Has every worker compile `module`, and waits for that. [`DRef::get_function`] then finds its
/// functions. `device` is [`Value::None`] for each worker's own.
pub fn load(session: &Session, module: &Module, device: Value) -> Result<DRef> {
    load_exported(session, &Exported::new(module.clone(), DEFAULT_TARGET)?, device)
}

/// [`load`] for a module that has a target.
pub fn load_exported(session: &Session, exported: &Exported, device: Value) -> Result<DRef> {
    send(session, "the module", exported.to_bytes()?, device)
}

/// [`load`] for a file on the controller's machine, as it is now.
pub fn load_file(session: &Session, path: &Path, device: Value) -> Result<DRef> {
    let (name, bytes) = (path.to_string_lossy(), read_file(path)?);
    // A bad file is one error here, and not one on each worker.
    if tvm_ffi::is_library(&bytes) {
        tvm_ffi::Library::check(&name, &bytes)?;
    } else {
        Exported::from_bytes(&name, &bytes)?;
    }
    send(session, &name, bytes, device)
}

fn send(session: &Session, name: &str, bytes: Vec<u8>, device: Value) -> Result<DRef> {
    let module = session.call_lasting(LOAD, &[Value::Bytes(bytes), device, name.into()])?;
    session.settle().map(|()| module.with_role(Role::Module))
}

pub(crate) fn register(worker: &Worker) {
    worker.register(LOAD, 3, |worker, args| match args.get(0) {
        Local::Bytes(bytes) => {
            load_here(worker, args.str(2, "name").unwrap_or("the module"), bytes, args)
        }
        _ => {
            let path = args.str(0, "path")?;
            load_here(worker, path, &file::read_for(worker, Path::new(path))?, args)
        }
    });
}

fn load_here(worker: &Worker, name: &str, bytes: &[u8], args: Args) -> Result<Local> {
    if tvm_ffi::is_library(bytes) {
        if let Local::Device(device) = args.get(1) {
            tvm_ffi::Library::check_devices(&[*device])?;
        }
        return Ok(Local::Object(Rc::new(tvm_ffi::Library::load(name, bytes)?)));
    }
    let device = if let Local::Device(device) = args.get(1) { *device } else { worker.device() };
    let target = if let Device::Cuda(_) = device { "cuda" } else { DEFAULT_TARGET };
    let module = Exported::from_bytes(name, bytes)?.module;
    let executable = Rc::new(Executable::for_target(&module, target)?);
    let machine = match args.get(1) {
        Local::None => VirtualMachine::on_worker(executable, worker),
        Local::Device(device) => {
            let devices = vec![*device; executable.module().vdevices.len().max(1)];
            VirtualMachine::new(executable, &devices)?
        }
        other => {
            let found = other.type_name();
            return Err(Error::wrong_type(format!("device must be a device or None, not {found}")));
        }
    };
    Ok(Local::Object(Rc::new(machine)))
}
