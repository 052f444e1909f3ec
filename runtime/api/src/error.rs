//! The runtime's one error type.

use crate::{Value, text};
use std::fmt;
use std::sync::Arc;

/// The result of a runtime call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in the terms a caller would handle it in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument has the right type and a wrong value, such as a shape.
    Value,
    /// An argument has the wrong type or dtype.
    Type,
    /// An index or a worker id is out of range.
    Index,
    /// A tensor has no such axis.
    Axis,
    /// A number does not fit its type.
    Overflow,
    /// A name is not there.
    Key,
    /// A file does not exist.
    FileNotFound,
    /// Any other failure of the operating system.
    Os,
    /// An allocation is larger than the free memory.
    Memory,
    /// The session cannot do this, for instance because it is shut down.
    Runtime,
    /// The user interrupted a wait.
    Interrupted,
    /// A call failed on some workers.
    Worker,
    /// The workers disagreed about a collective.
    Collective,
    /// A worker's process ended.
    WorkerLost,
}

impl ErrorKind {
    /// The exception that a cell sees for this kind.
    pub const fn exception_name(self) -> &'static str {
        match self {
            Self::Value => "ValueError",
            Self::Type => "TypeError",
            Self::Index => "IndexError",
            Self::Axis => "AxisError",
            Self::Overflow => "OverflowError",
            Self::Key => "KeyError",
            Self::FileNotFound => "FileNotFoundError",
            Self::Os => "OSError",
            Self::Memory => "MemoryError",
            Self::Runtime => "RuntimeError",
            Self::Interrupted => "KeyboardInterrupt",
            Self::Worker => "WorkerError",
            Self::Collective => "CollectiveError",
            Self::WorkerLost => "WorkerLost",
        }
    }

    /// The inverse of [`ErrorKind::exception_name`].
    pub fn from_exception_name(name: &str) -> Option<Self> {
        use ErrorKind::*;
        [
            Value,
            Type,
            Index,
            Key,
            FileNotFound,
            Os,
            Memory,
            Overflow,
            Runtime,
            Interrupted,
            Worker,
            Collective,
            WorkerLost,
        ]
        .into_iter()
        .find(|kind| kind.exception_name() == name)
    }
}

/// The line of source that issued a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// A path, or the name of a cell.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u32,
}

/// An error with the facts behind it. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Error(Arc<Facts>);

/// Everything that is known about an [`Error`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Facts {
    /// What went wrong.
    pub kind: ErrorKind,
    /// The whole explanation, on one or more lines.
    pub message: String,
    /// The workers at fault.
    pub workers: Vec<usize>,
    /// The call that failed, which is often earlier than the wait that reports it.
    pub origin: Option<Origin>,
    /// For each failed worker, the variables of the frame that failed.
    pub locals: Vec<(usize, Vec<(String, Value)>)>,
}

impl Error {
    /// An error that concerns no worker in particular.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Arc::new(Facts { kind, message, workers: vec![], origin: None, locals: vec![] }))
    }

    /// An [`ErrorKind::Value`] error.
    pub fn value(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Value, message)
    }

    /// An [`ErrorKind::Type`] error.
    pub fn wrong_type(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Type, message)
    }

    /// An [`ErrorKind::Runtime`] error.
    pub fn runtime(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Runtime, message)
    }

    /// An [`ErrorKind::Interrupted`] error with nothing more to say.
    pub fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "")
    }

    /// The error for naming `worker` in a session of `num_workers`, which does not have it.
    pub fn no_such_worker(worker: impl fmt::Display, num_workers: usize) -> Self {
        let known = text::workers(&(0..num_workers).collect::<Vec<_>>());
        Self::new(
            ErrorKind::Index,
            format!("there is no worker {worker}: this session has {known}"),
        )
    }

    /// This error with more facts filled in.
    pub fn with(mut self, fill: impl FnOnce(&mut Facts)) -> Self {
        fill(Arc::make_mut(&mut self.0));
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.message.is_empty() {
            self.kind.exception_name()
        } else {
            &self.message
        })
    }
}

impl std::error::Error for Error {}
