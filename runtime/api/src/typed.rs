//! The short, typed forms of what sessions and DRefs do.

use crate::convert::kinds;
use crate::host::Request;
use crate::{Among, AsArray, DRef, Error, FromValue, IntoValue, Plain, ReduceOp};
use crate::{Result, Session, Value};

impl Session {
    /// Starts a `ThreadedSession`. In a cell, it lives in the shell.
    pub fn threads(num_workers: usize) -> Result<Self> {
        Self::start("ThreadedSession", num_workers, 1)
    }

    /// Starts a `ProcessSession`. In a cell, it lives in the shell.
    pub fn processes(num_workers: usize) -> Result<Self> {
        Self::start("ProcessSession", num_workers, 1)
    }

    /// Starts a session of this [`kind`](Self::kind), whose workers form equal groups.
    pub fn start(kind: &str, num_workers: usize, num_groups: usize) -> Result<Self> {
        let args = (kind, num_workers, num_groups).into_args()?;
        Self::from_value(Request::new("start", args).perform(None)?)
    }

    /// [`call`](Self::call) with Rust's values: one argument, or a tuple such as `(&x, 0.5)`.
    pub fn invoke(&self, function: &str, args: impl IntoValue) -> Result<DRef> {
        self.call(function, &for_workers(args.into_args()?)?)
    }

    /// Gives worker i row i of a host array.
    pub fn scatter_rows(&self, host: impl AsArray) -> Result<DRef> {
        host.with_view(|view| self.scatter(view, None, true))
    }

    /// Gives every worker a copy of a host array.
    pub fn replicate(&self, host: impl AsArray) -> Result<DRef> {
        host.with_view(|view| self.broadcast(view, None))
    }

    /// Gives worker 0 a copy of a host array. The others hold `None`.
    pub fn to_worker_0(&self, host: impl AsArray) -> Result<DRef> {
        host.with_view(|view| self.copy_to_worker_0(view, None))
    }
}

/// The collectives here run within each group, and allocate their result. [`Session`] has the
/// forms that take a destination and other sets of workers.
impl DRef {
    /// [`call`](Self::call) with Rust's values, as in [`Session::invoke`].
    pub fn invoke(&self, args: impl IntoValue) -> Result<DRef> {
        self.call(&for_workers(args.into_args()?)?)
    }

    /// Waits, then returns a copy of one worker's value as a `T`, such as `Vec<f32>` or `i64`.
    pub fn worker<T: FromValue>(&self, worker: usize) -> Result<T> {
        T::from_value(self.debug_get_from_remote(worker)?)
    }

    /// [`worker`](Self::worker) for every worker, in order.
    pub fn workers<T: FromValue>(&self) -> Result<Vec<T>> {
        let values = self.session().query_all("meshell.identity", &[self.into()])?;
        values.into_iter().map(|value| T::from_value(value?)).collect()
    }

    /// Waits, then copies a host array into one worker's tensor, which has its dtype and shape.
    pub fn write(&self, worker: usize, host: impl AsArray) -> Result<()> {
        host.with_view(|view| self.debug_copy_from(worker, view))
    }

    /// Waits, then copies one worker's tensor, which has `shape`, into `host`.
    pub fn read<T: Plain>(&self, worker: usize, shape: &[usize], host: &mut [T]) -> Result<()> {
        self.copy_into(worker, T::DTYPE, shape, crate::array::bytes_of_mut(host))
    }

    /// See [`Session::allreduce`].
    pub fn allreduce(&self, op: ReduceOp) -> Result<DRef> {
        self.session().allreduce(self, None, op, &Among::Group)
    }

    /// See [`Session::allgather`].
    pub fn allgather(&self) -> Result<DRef> {
        self.session().allgather(self, None, &Among::Group)
    }

    /// See [`Session::reduce_scatter`].
    pub fn reduce_scatter(&self, op: ReduceOp) -> Result<DRef> {
        self.session().reduce_scatter(self, None, op, &Among::Group)
    }

    /// See [`Session::all_to_all`].
    pub fn all_to_all(&self) -> Result<DRef> {
        self.session().all_to_all(self, None, &Among::Group)
    }
}

/// Refuses the values that exist on the controller alone.
fn for_workers(args: Vec<Value>) -> Result<Vec<Value>> {
    fn check(value: &Value) -> Result<()> {
        let remedy = match value {
            Value::Tuple(items) => return items.iter().try_for_each(check),
            Value::Packed(packed) => match packed.kind.as_str() {
                kinds::DTENSOR => "; its .local gives each worker its own part",
                kinds::DICT => "; pass its values, or a tuple of pairs",
                kinds::SESSION | kinds::DTENSOR_TYPE => "",
                _ => return Ok(()),
            },
            _ => return Ok(()),
        };
        Err(Error::wrong_type(format!("a {} cannot go to the workers{remedy}", value.type_name())))
    }
    args.iter().try_for_each(check).map(|()| args)
}
