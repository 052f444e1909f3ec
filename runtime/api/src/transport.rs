//! What a [`Session`](crate::Session) needs from the controller behind it.

use crate::{ArrayView, DType, Device, Origin, Packed, Result, Value};

/// Names the same register on every worker. A freed index comes back with a new generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Register {
    pub index: u32,
    pub generation: u32,
}

/// What a call runs.
#[derive(Clone, Copy, Debug)]
pub enum Callee<'a> {
    /// The global function of this name.
    Global(&'a str),
    /// The function that each worker holds in this register.
    Register(Register),
}

/// The facts about a session that never change.
#[derive(Clone, Debug)]
pub struct SessionInfo {
    /// `ThreadedSession` or `ProcessSession`.
    pub kind: String,
    /// At least 1.
    pub num_workers: usize,
    /// Divides `num_workers`.
    pub num_groups: usize,
}

/// What one worker is doing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Activity {
    /// It has no command to run.
    Idle,
    /// It is computing.
    Busy,
    /// It is in a collective that these workers have not reached, or waits for a signal.
    Waiting {
        /// Such as `allreduce(sum) float32 (4, 8)`.
        collective: String,
        /// Ascending worker ids. None for a signal, which any worker may send.
        absent: Vec<usize>,
    },
    /// Its process is stopped by a signal or a debugger.
    Stopped,
    /// Its process has ended, for this reason.
    Lost(String),
}

/// One worker's line of [`Session::status`](crate::Session::status).
#[derive(Clone, Debug)]
pub struct WorkerStatus {
    /// The worker's id.
    pub worker: usize,
    /// The group it belongs to.
    pub group: usize,
    /// Where it keeps its tensors.
    pub device: Device,
    /// The process it runs in.
    pub pid: u32,
    /// What it is doing.
    pub activity: Activity,
    /// The line that issued the command it is running, if any.
    pub origin: Option<Origin>,
    /// Bytes held by its tensors.
    pub memory: u64,
    /// The last few collectives that it entered, oldest first, each with the line of its command.
    pub collectives: Vec<(String, Option<Origin>)>,
}

/// Carries a session's commands to its workers. The methods of [`Session`](crate::Session) and
/// [`DRef`](crate::DRef) document what each of these does, and check worker ids and that every
/// register belongs to this session before they call it.
#[allow(missing_docs)]
pub trait Transport: Send + Sync {
    fn info(&self) -> &SessionInfo;
    /// For a session that lives in another process, a number that all transports to it share.
    fn identity(&self) -> Option<u64> {
        None
    }
    fn set_origin(&self, origin: Origin);

    fn call(&self, callee: Callee, args: &[Value]) -> Result<Register>;
    fn call_lasting(&self, function: &str, args: &[Value]) -> Result<Register> {
        self.call(Callee::Global(function), args)
    }
    /// Never waits and never fails: handles call it as they drop.
    fn free(&self, register: Register);
    /// [`free`](Self::free), which may be put off until the next `sync` or `settle`.
    fn free_later(&self, register: Register) {
        self.free(register);
    }
    fn define(&self, name: &str, definition: &Packed) -> Result<()>;
    fn function_names(&self) -> Result<Vec<String>>;
    fn has_function(&self, name: &str) -> Result<bool>;

    fn query(
        &self,
        workers: &[usize],
        function: &str,
        args: &[Value],
    ) -> Result<Vec<Result<Value>>>;
    fn write(&self, register: Register, worker: usize, array: ArrayView) -> Result<()>;
    fn read(
        &self,
        register: Register,
        worker: usize,
        dtype: DType,
        shape: &[usize],
        into: &mut [u8],
    ) -> Result<()>;
    fn declare_replicas(&self, register: Register, replicas: Vec<Vec<usize>>);

    fn init_ccl(&self, engine: &str, devices: &[usize]) -> Result<()> {
        let workers: Vec<usize> = (0..self.info().num_workers).collect();
        let args = [engine.into(), Value::shape(devices)];
        let answers = self.query(&workers, "meshell.init_ccl", &args)?;
        answers.into_iter().try_for_each(|done| done.map(drop))
    }

    fn sync(&self) -> Result<()>;
    fn settle(&self) -> Result<()>;
    fn status(&self) -> Vec<WorkerStatus>;
    fn restart(&self) -> Result<Vec<usize>>;
    fn shutdown(&self);
    fn is_closed(&self) -> bool;
}
