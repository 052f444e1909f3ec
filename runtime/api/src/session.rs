//! The handle to a set of workers.

use crate::{ArrayView, Buffer, Callee, DRef, DType, Error, Origin, Packed, Place};
use crate::{Plain, Result, Transport, Value, WorkerStatus};
use std::fmt;
use std::sync::Arc;

/// A set of workers that all run the same commands, each on its own registers.
///
/// Calls return at once and run in order. A call that fails leaves an error in its result, and
/// the next method that waits returns that error, once. The workers stop at
/// [`shutdown`](Self::shutdown), or when the last clone and the last [`DRef`] are gone.
#[derive(Clone)]
pub struct Session(Arc<dyn Transport>);

impl Session {
    /// The session that `transport` carries.
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self(transport)
    }

    /// The controller behind this handle.
    pub fn transport(&self) -> &Arc<dyn Transport> {
        &self.0
    }

    /// `ThreadedSession` or `ProcessSession`.
    pub fn kind(&self) -> &str {
        &self.0.info().kind
    }

    /// How many workers there are.
    pub fn num_workers(&self) -> usize {
        self.0.info().num_workers
    }

    /// How many groups the workers form. Worker `w` is in group `w / group_size`.
    pub fn num_groups(&self) -> usize {
        self.0.info().num_groups
    }

    /// How many workers each group has.
    pub fn group_size(&self) -> usize {
        self.num_workers() / self.num_groups()
    }

    /// Names the line that issues the commands from now on, for errors and [`status`](Self::status).
    pub fn set_origin(&self, origin: Origin) {
        self.0.set_origin(origin);
    }

    /// Calls a global function on every worker. Host tensors in `args` are read before this
    /// returns, and each worker gets its own copy.
    pub fn call(&self, function: &str, args: &[Value]) -> Result<DRef> {
        self.issue(Callee::Global(function), args)
    }

    /// Like [`call`](Self::call), for a function that makes a value from its arguments alone, with
    /// no collective. While the result is in use, [`restart`](Self::restart) repeats the call on
    /// the workers that it replaces.
    pub fn call_lasting(&self, function: &str, args: &[Value]) -> Result<DRef> {
        self.check_values(args)?;
        Ok(DRef::new(self, Place::Register(self.0.call_lasting(function, args)?)))
    }

    /// A handle to a global function, or `None` if the workers have none of that name.
    pub fn find_global_func(&self, name: &str) -> Result<Option<DRef>> {
        Ok(self.0.has_function(name)?.then(|| DRef::new(self, Place::Global(name.to_owned()))))
    }

    /// A handle to a global function.
    pub fn get_global_func(&self, name: &str) -> Result<DRef> {
        self.find_global_func(name)?
            .ok_or_else(|| Error::value(format!("the workers have no global function {name:?}")))
    }

    /// Waits, then lists the workers' global functions.
    pub fn global_func_names(&self) -> Result<Vec<String>> {
        self.0.function_names()
    }

    /// Has every worker run the loader for `definition.kind`. If that gives a function, it becomes
    /// the global function `name`. An interrupt does not drop a definition, and
    /// [`restart`](Self::restart) repeats the latest one of each name.
    pub fn define(&self, name: &str, definition: &Packed) -> Result<()> {
        self.check_values(&definition.parts)?;
        self.0.define(name, definition)
    }

    /// Waits, calls a global function on `workers` alone, and returns copies of their results
    /// in the same order. A worker that is lost or fails gives an error in its own place, so this
    /// is how values are read. The function cannot use collectives.
    pub fn query(
        &self,
        workers: &[usize],
        function: &str,
        args: &[Value],
    ) -> Result<Vec<Result<Value>>> {
        workers.iter().try_for_each(|&worker| self.check_worker(worker))?;
        self.check_values(args)?;
        self.0.query(workers, function, args)
    }

    /// [`query`](Self::query) on one worker.
    pub fn query_one(&self, worker: usize, function: &str, args: &[Value]) -> Result<Value> {
        self.query(&[worker], function, args)?.swap_remove(0)
    }

    /// [`query`](Self::query) on every worker.
    pub fn query_all(&self, function: &str, args: &[Value]) -> Result<Vec<Result<Value>>> {
        self.query(&(0..self.num_workers()).collect::<Vec<_>>(), function, args)
    }

    /// A tensor on every worker, whose elements are yet to be written.
    pub fn empty(&self, shape: &[usize], dtype: DType) -> Result<DRef> {
        self.call("runtime.disco.empty", &[Value::shape(shape), dtype.into()])
    }

    /// A tensor of zeros on every worker, which the others can reach with put, get and signal.
    pub fn symmetric(&self, shape: &[usize], dtype: DType) -> Result<DRef> {
        self.call("meshell.symmetric", &[Value::shape(shape), dtype.into()])
    }

    /// A register that holds `None` on every worker, for [`DRef::debug_copy_from`] to fill.
    pub fn nothing(&self) -> Result<DRef> {
        self.call("meshell.identity", &[Value::None])
    }

    /// Copies a host array into worker 0's part of `remote`, or into a new DRef in which the
    /// other workers hold `None`.
    pub fn copy_to_worker_0(&self, host: ArrayView, remote: Option<&DRef>) -> Result<DRef> {
        let remote = match remote {
            Some(remote) => self.check_owns(remote).map(|()| remote.clone())?,
            None => self.nothing()?,
        };
        remote.debug_copy_from(0, host)?;
        Ok(remote)
    }

    /// Waits, then returns the elements of worker 0's tensor, which must have `shape`.
    pub fn copy_from_worker_0<T: Plain>(&self, remote: &DRef, shape: &[usize]) -> Result<Vec<T>> {
        self.check_owns(remote)?;
        let mut host = vec![T::default(); shape.iter().product()];
        remote.copy_into(0, T::DTYPE, shape, host.bytes_mut())?;
        Ok(host)
    }

    /// Chooses the engine for collectives. `devices` is empty, or gives each worker's device.
    /// If it fails on any worker, all keep the engine that they had.
    pub fn init_ccl(&self, engine: &str, devices: &[usize]) -> Result<()> {
        self.0.init_ccl(engine, devices)
    }

    /// Waits until every worker has run all commands so far, on its GPUs too. Fails while a worker
    /// is lost.
    pub fn sync(&self) -> Result<()> {
        self.0.sync()
    }

    /// Waits for the commands issued since the last wait, if there are any, and returns a
    /// failure or loss that has not been reported yet. Does nothing on a closed session.
    pub fn settle(&self) -> Result<()> {
        self.0.settle()
    }

    /// What each worker is doing. Never waits, even for a stopped worker.
    pub fn status(&self) -> Vec<WorkerStatus> {
        self.0.status()
    }

    /// Each worker's process id.
    pub fn pids(&self) -> Vec<u32> {
        self.status().iter().map(|status| status.pid).collect()
    }

    /// Replaces the workers that are lost or whose GPU is unusable, and returns their ids. They get
    /// the engine and the definitions again, and the tensors of which a replica survives; their
    /// other values read as errors.
    pub fn restart(&self) -> Result<Vec<usize>> {
        self.0.restart()
    }

    /// Stops the workers, without waiting for queued commands, and frees their memory.
    pub fn shutdown(&self) {
        self.0.shutdown();
    }

    /// Whether the session has been shut down.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Fails unless `worker` is one of this session's ids.
    pub fn check_worker(&self, worker: usize) -> Result<()> {
        if worker < self.num_workers() { Ok(()) } else { Err(self.no_such_worker(worker)) }
    }

    /// The error for an id that is not one of this session's.
    pub fn no_such_worker(&self, worker: impl fmt::Display) -> Error {
        Error::no_such_worker(worker, self.num_workers())
    }

    /// Fails unless `value` lives on this session's workers.
    pub fn check_owns(&self, value: &DRef) -> Result<()> {
        match value.session() {
            owner if owner == self => Ok(()),
            owner if owner.is_closed() => {
                Err(Error::value("this DRef belongs to another session, which is shut down"))
            }
            _ => Err(Error::value(
                "this DRef belongs to another session; fetch it with .worker(i) and send the copy",
            )),
        }
    }

    pub(crate) fn issue(&self, callee: Callee, args: &[Value]) -> Result<DRef> {
        self.check_values(args)?;
        Ok(DRef::new(self, Place::Register(self.0.call(callee, args)?)))
    }

    /// Fails unless every DRef in `values` lives on this session's workers.
    pub fn check_values(&self, values: &[Value]) -> Result<()> {
        values.iter().try_for_each(|value| match value {
            Value::Ref(register) => self.check_owns(register),
            Value::Tuple(items) => self.check_values(items),
            Value::Packed(packed) => self.check_values(&packed.parts),
            _ => Ok(()),
        })
    }
}

impl PartialEq for Session {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || self.0.identity().is_some_and(|identity| other.0.identity() == Some(identity))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}(num_workers={}", self.kind(), self.num_workers())?;
        if self.num_groups() > 1 {
            write!(f, ", num_groups={}", self.num_groups())?;
        }
        f.write_str(if self.is_closed() { "), shut down" } else { ")" })
    }
}
