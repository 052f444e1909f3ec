//! The messages between a controller and its workers.

use crate::shared::Address;
use meshell_api::{DType, Device, Register};
use serde::{Deserialize, Serialize};

/// Counts a session's commands from 1.
pub type Seq = u64;

/// A source line: an index into the controller's table of files, and a line from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub file: u32,
    pub number: u32,
}

impl Line {
    /// Shown by a worker that is between commands or only freeing registers.
    pub const TIDYING: Line = Line { file: u32::MAX, number: 0 };

    pub fn pack(self) -> u64 {
        u64::from(self.file) << 32 | u64::from(self.number)
    }

    pub fn unpack(word: u64) -> Self {
        Self { file: (word >> 32) as u32, number: word as u32 }
    }
}

/// ` at line 7`, or nothing for line 0, which stands for an unknown one.
pub fn at_line(number: u32) -> String {
    if number == 0 { String::new() } else { format!(" at line {number}") }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Register")]
struct RegisterFields {
    index: u32,
    generation: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RegisterId(#[serde(with = "RegisterFields")] pub Register);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Device")]
pub enum DeviceVariants {
    Cpu(u32),
    Cuda(u32),
}

pub mod dtype_code {
    use meshell_api::DType;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(dtype: &DType, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(dtype.code())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DType, D::Error> {
        DType::from_code(u8::deserialize(deserializer)?)
            .ok_or_else(|| Error::custom("unknown dtype"))
    }
}

/// The dtype and shape of a tensor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Form {
    #[serde(with = "dtype_code")]
    pub dtype: DType,
    pub shape: Vec<usize>,
}

impl Form {
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        Self { dtype, shape: shape.to_vec() }
    }

    pub fn nbytes(&self) -> usize {
        self.shape.iter().fold(self.dtype.size(), |bytes, &extent| bytes.saturating_mul(extent))
    }

    /// Whether a copy between the two keeps each element's meaning: they may differ in axes of
    /// extent 1, or one may be flat.
    pub fn can_copy_to(&self, other: &Form) -> bool {
        let axes = |form: &Form| {
            form.shape.iter().copied().filter(|&extent| extent != 1).collect::<Vec<_>>()
        };
        let flat = self.shape.len() == 1 || other.shape.len() == 1;
        self.dtype == other.dtype
            && self.nbytes() == other.nbytes()
            && (flat || axes(self) == axes(other))
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.dtype, meshell_api::text::shape(&self.shape))
    }
}

/// A value in a message. A tensor's elements stay in the sender's arena.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Wire {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Shape(Vec<i64>),
    DType(#[serde(with = "dtype_code")] DType),
    Device(#[serde(with = "DeviceVariants")] Device),
    Tensor(Form, Address),
    Tuple(Vec<Wire>),
    Register(RegisterId),
    Function(String),
    Packed { kind: String, bytes: Vec<u8>, parts: Vec<Wire> },
}

/// Every worker reads every command, in order.
#[derive(Serialize, Deserialize)]
pub struct Command {
    pub seq: Seq,
    pub line: Line,
    pub action: Action,
}

#[derive(Serialize, Deserialize)]
pub enum Action {
    Call {
        callee: Wire,
        args: Vec<Wire>,
        result: RegisterId,
        /// A register to free first, which saves a loop a command for each call.
        spent: Option<RegisterId>,
    },
    /// A call that only these workers make, to get back what they lost.
    Repeat {
        workers: Vec<usize>,
        callee: Wire,
        args: Vec<Wire>,
        result: RegisterId,
    },
    Free(Vec<RegisterId>),
    Define {
        workers: Vec<usize>,
        name: String,
        definition: Wire,
    },
    /// Answered with the function's result.
    Query {
        workers: Vec<usize>,
        function: String,
        args: Vec<Wire>,
    },
    /// Answered with a tensor of this form for the controller to fill.
    Lend {
        worker: usize,
        register: RegisterId,
        form: Form,
    },
    /// Ends a loan. An incomplete write spoils the tensor.
    Written {
        complete: bool,
    },
    /// Finished once the work queued on the worker's GPUs is.
    Wait,
    /// Finished once the worker's node has seen the replacements on the other nodes.
    Regroup,
    Nothing,
}

/// Which of a worker's text streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Answer {
        seq: Seq,
        result: Result<Wire, Failure>,
    },
    Failed {
        failure: Failure,
        locals: Vec<(String, Wire)>,
    },
    /// The command did not run, because an input holds an earlier failure.
    Skipped {
        seq: Seq,
        line: Line,
        function: String,
        because: Failure,
    },
    /// Whole lines.
    Output {
        seq: Seq,
        stream: Stream,
        text: String,
    },
    Progress {
        seq: Seq,
        label: String,
        done: u64,
        total: u64,
    },
}

/// Why one worker has no value from one command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub seq: Seq,
    pub line: Line,
    pub function: String,
    pub cause: Cause,
    /// See [`FaultFacts::handling`](crate::FaultFacts::handling).
    pub handling: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cause {
    Raised {
        exception: String,
        message: String,
        traceback: String,
    },
    Stalled(Stall),
    Interrupted {
        half_written: bool,
    },
    /// The value was in the process that this worker replaced.
    Lost,
}

/// Why a collective did not happen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stall {
    Mismatch(String),
    Deadlock(String),
    /// `absent` left the command, or `refused` their own arguments.
    Abandoned {
        collective: String,
        line: u32,
        absent: Vec<usize>,
        refused: bool,
    },
    PeerLost(usize),
    /// Another rank's engine failed.
    Aborted(String),
    /// Nobody could send the signal for `wait`.
    Unsignalled {
        wait: String,
        report: String,
    },
}
