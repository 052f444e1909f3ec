//! A handle to one value on each worker.

use crate::{ArrayView, Callee, DType, Error, Register, Result, Session, Value};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Names one value on each worker of a session. Dropping the last clone frees the values.
#[derive(Clone)]
pub struct DRef(Arc<Handle>, Role);

/// What a [`DRef`]'s values are known to be, without asking the workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Anything.
    Value,
    /// Something to call.
    Function,
    /// Something with functions to look up.
    Module,
}

struct Handle {
    session: Session,
    place: Place,
    is_small: AtomicBool,
}

/// Where the workers find a [`DRef`]'s value.
#[derive(Debug)]
pub enum Place {
    /// In this register.
    Register(Register),
    /// It is the global function of this name, as last defined.
    Global(String),
}

impl Drop for Handle {
    fn drop(&mut self) {
        match (&self.place, *self.is_small.get_mut()) {
            (Place::Register(register), false) => self.session.transport().free(*register),
            (Place::Register(register), true) => self.session.transport().free_later(*register),
            (Place::Global(_), _) => {}
        }
    }
}

impl DRef {
    pub(crate) fn new(session: &Session, place: Place) -> Self {
        let role = if matches!(place, Place::Global(_)) { Role::Function } else { Role::Value };
        Self(Arc::new(Handle { session: session.clone(), place, is_small: false.into() }), role)
    }

    /// What its values are known to be.
    pub fn role(&self) -> Role {
        self.1
    }

    /// The same values, known to have `role`.
    pub fn with_role(self, role: Role) -> Self {
        Self(self.0, role)
    }

    /// The session whose workers hold the values.
    pub fn session(&self) -> &Session {
        &self.0.session
    }

    /// Where the workers find the value.
    pub fn place(&self) -> &Place {
        &self.0.place
    }

    /// Calls the function that this names on every worker, like [`Session::call`].
    pub fn call(&self, args: &[Value]) -> Result<DRef> {
        let callee = match self.place() {
            Place::Register(register) => Callee::Register(*register),
            Place::Global(name) => Callee::Global(name),
        };
        self.session().issue(callee, args)
    }

    /// The function `name` of the module that this names.
    pub fn get_function(&self, name: &str) -> Result<DRef> {
        let args = [self.into(), name.into(), false.into()];
        Ok(self.session().call_lasting("ffi.ModuleGetFunction", &args)?.with_role(Role::Function))
    }

    /// Waits, then returns a copy of one worker's value.
    pub fn debug_get_from_remote(&self, worker: usize) -> Result<Value> {
        self.session().query_one(worker, "meshell.identity", &[self.into()])
    }

    /// Waits, then copies `array` into one worker's tensor, whose dtype and shape must agree
    /// with it. A worker that holds `None` or an error gets a new tensor.
    pub fn debug_copy_from(&self, worker: usize, array: ArrayView) -> Result<()> {
        self.session().check_worker(worker)?;
        self.session().transport().write(self.register()?, worker, array)
    }

    /// Waits, then copies one worker's tensor into `bytes`, an array of `dtype` and `shape`.
    pub fn copy_into(
        &self,
        worker: usize,
        dtype: DType,
        shape: &[usize],
        bytes: &mut [u8],
    ) -> Result<()> {
        ArrayView::from_bytes(dtype, shape, bytes)?;
        self.session().check_worker(worker)?;
        self.session().transport().read(self.register()?, worker, dtype, shape, bytes)
    }

    /// States that the workers in each set hold equal tensors, so that
    /// [`Session::restart`] can give a replaced worker its tensor back.
    pub fn declare_replicas(&self, replicas: Vec<Vec<usize>>) -> Result<()> {
        replicas.iter().flatten().try_for_each(|&worker| self.session().check_worker(worker))?;
        self.session().transport().declare_replicas(self.register()?, replicas);
        Ok(())
    }

    /// Declares that the values take little memory. Once they are dropped, they may then wait to
    /// be freed together with others, until the next [`Session::sync`] at the latest.
    pub fn declare_small(&self) {
        self.0.is_small.store(true, Ordering::Relaxed);
    }

    fn register(&self) -> Result<Register> {
        match self.place() {
            Place::Register(register) => Ok(*register),
            Place::Global(name) => {
                Err(Error::wrong_type(format!("{name} is a function, not a tensor")))
            }
        }
    }
}

impl fmt::Debug for DRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DRef").field(self.place()).finish()
    }
}
