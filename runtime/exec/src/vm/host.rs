//! What a running function needs from its surroundings.

use super::{Function, builtin};
use meshell_api::{Error, Result};
use meshell_session::{Args, Fault, Local, Worker};

/// The surroundings of a running function: a [`Worker`], or a program without a session.
pub trait Host {
    /// Calls a callback, or the global function that a [`Local::Function`] names.
    fn call(&self, function: &Local, args: &[Local]) -> Result<Local, Fault>;

    /// The worker whose collectives the function uses.
    fn worker(&self) -> Option<&Worker> {
        None
    }
}

impl Host for Worker {
    fn call(&self, function: &Local, args: &[Local]) -> Result<Local, Fault> {
        match function {
            Local::Function(name) => self.function(name)?.call(self, args),
            Local::Object(object) => object.call(self, args),
            other => Err(not_callable(other).into()),
        }
    }

    fn worker(&self) -> Option<&Worker> {
        Some(self)
    }
}

/// No session, and no global functions but the `vm.builtin` ones.
pub struct Standalone;

impl Host for Standalone {
    fn call(&self, function: &Local, args: &[Local]) -> Result<Local, Fault> {
        let Local::Function(name) = function else {
            return Function::of(function).ok_or_else(|| not_callable(function))?.run(self, args);
        };
        match builtin(name) {
            Some(run) => Ok(run(Args(args))?),
            None if name.starts_with("runtime.disco.") => Err(needs_workers(name).into()),
            None => Err(Error::value(format!("there is no global function {name:?}")).into()),
        }
    }
}

fn not_callable(value: &Local) -> Error {
    Error::wrong_type(format!("'{}' object is not callable", value.type_name()))
}

pub(super) fn needs_workers(what: &str) -> Error {
    Error::runtime(format!("{what} only runs on workers: load the module by sess.load_vm_module"))
}
