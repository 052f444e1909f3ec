//! What a rank publishes about the collective that it is in.

use crate::shared::{Address, MAX_WORKERS, RECORD_WORDS};
use crate::wire::Seq;
use meshell_api::{DType, ReduceOp, text};
use std::fmt;

/// A collective operation. A root is a position in the set of workers that takes part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Collective {
    AllReduce(ReduceOp),
    AllGather,
    ReduceScatter(ReduceOp),
    AllToAll,
    Broadcast { root: usize },
    Scatter { root: usize },
    Gather { root: usize },
    Barrier,
}

impl Collective {
    /// Fails if it is a reduction that `dtype` does not have.
    pub(super) fn check_dtype(self, dtype: DType) -> meshell_api::Result<()> {
        match self {
            Self::AllReduce(op) | Self::ReduceScatter(op) => {
                meshell_tensor::check_reducible(op, dtype)
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Collective(Collective),
    Send { to: usize },
    Recv { from: usize },
}

impl Operation {
    fn code(self) -> (u8, usize) {
        match self {
            Self::Collective(Collective::AllReduce(op)) => (0, op.code().into()),
            Self::Collective(Collective::AllGather) => (1, 0),
            Self::Collective(Collective::ReduceScatter(op)) => (2, op.code().into()),
            Self::Collective(Collective::AllToAll) => (3, 0),
            Self::Collective(Collective::Broadcast { root }) => (4, root),
            Self::Collective(Collective::Scatter { root }) => (5, root),
            Self::Collective(Collective::Gather { root }) => (6, root),
            Self::Collective(Collective::Barrier) => (7, 0),
            Self::Send { to } => (8, to),
            Self::Recv { from } => (9, from),
        }
    }

    fn from_code(code: u8, detail: usize) -> Self {
        let op = ReduceOp::from_code(detail as u8).unwrap_or(ReduceOp::Sum);
        Self::Collective(match code {
            0 => Collective::AllReduce(op),
            1 => Collective::AllGather,
            2 => Collective::ReduceScatter(op),
            3 => Collective::AllToAll,
            4 => Collective::Broadcast { root: detail },
            5 => Collective::Scatter { root: detail },
            6 => Collective::Gather { root: detail },
            7 => Collective::Barrier,
            8 => return Self::Send { to: detail },
            _ => return Self::Recv { from: detail },
        })
    }

    pub fn name(self) -> &'static str {
        const NAMES: [&str; 10] = [
            "allreduce",
            "allgather",
            "reduce_scatter",
            "all_to_all",
            "broadcast",
            "scatter",
            "gather",
            "barrier",
            "send",
            "recv",
        ];
        NAMES[usize::from(self.code().0)]
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Collective::{AllReduce, Broadcast, Gather, ReduceScatter, Scatter};
        f.write_str(self.name())?;
        match self {
            Self::Collective(AllReduce(op) | ReduceScatter(op)) => write!(f, "({op})"),
            Self::Collective(Broadcast { root } | Scatter { root } | Gather { root }) => {
                write!(f, "(root={root})")
            }
            Self::Send { to } => write!(f, "(to={to})"),
            Self::Recv { from } => write!(f, "(src={from})"),
            Self::Collective(_) => Ok(()),
        }
    }
}

/// The workers whose calls are matched with each other, in order of calling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    members: [u64; MAX_WORKERS / 64],
    /// 0 for collectives. Otherwise 1 plus the sender, so each direction of a pair is a channel.
    direction: u64,
}

impl Channel {
    pub fn new(members: &[usize], sender: Option<usize>) -> Self {
        let mut bits = [0; MAX_WORKERS / 64];
        members.iter().for_each(|member| bits[member / 64] |= 1 << (member % 64));
        Self { members: bits, direction: sender.map_or(0, |sender| sender as u64 + 1) }
    }

    pub fn members(&self) -> impl Iterator<Item = usize> {
        (0..MAX_WORKERS).filter(|member| self.members[member / 64] >> (member % 64) & 1 == 1)
    }
}

/// Names one meeting: the `position`-th on its channel within command `seq`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub seq: Seq,
    pub channel: Channel,
    pub position: u64,
}

/// The most axes that a record can show.
pub const MOST_AXES: usize = RECORD_WORDS - 12;

/// The tensor that a rank passed; for a scatter, one rank's part.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub dtype: DType,
    pub count: usize,
    /// An engine moves it, not shared memory.
    pub is_on_device: bool,
    ndim: usize,
    extents: [usize; MOST_AXES],
}

impl Operand {
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        let extents = std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(0));
        Self {
            dtype,
            count: shape.iter().product(),
            is_on_device: false,
            ndim: shape.len(),
            extents,
        }
    }

    pub fn on_device(self, is_on_device: bool) -> Self {
        Self { is_on_device, ..self }
    }

    /// `None` past [`MOST_AXES`].
    pub fn shape(&self) -> Option<&[usize]> {
        self.extents.get(..self.ndim)
    }
}

/// What a rank asks for.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub operation: Operation,
    /// `None` in a barrier, and for a rank that takes whatever the root sends.
    pub operand: Option<Operand>,
    pub line: u32,
}

/// The bit of an operation's code that says that its operand is on a device.
const ON_DEVICE: u8 = 0x80;

impl Call {
    /// The operation, dtype, axis count and line in one word.
    fn head(&self) -> u64 {
        let (code, detail) = self.operation.code();
        let is_on_device = self.operand.is_some_and(|operand| operand.is_on_device);
        let code = if is_on_device { code | ON_DEVICE } else { code };
        let (dtype, ndim) =
            self.operand.map_or((u8::MAX, 0), |operand| (operand.dtype.code(), operand.ndim as u8));
        u64::from(u32::from_le_bytes([code, detail as u8, dtype, ndim]))
            | u64::from(self.line) << 32
    }

    fn from_words(head: u64, count: u64, extents: &[u64]) -> Self {
        let [code, detail, dtype, ndim] = (head as u32).to_le_bytes();
        let extents =
            std::array::from_fn(|axis| extents.get(axis).map_or(0, |&extent| extent as usize));
        let operand = DType::from_code(dtype).map(|dtype| Operand {
            dtype,
            count: count as usize,
            is_on_device: code & ON_DEVICE != 0,
            ndim: ndim.into(),
            extents,
        });
        Self {
            operation: Operation::from_code(code & !ON_DEVICE, detail.into()),
            operand,
            line: (head >> 32) as u32,
        }
    }

    /// The short form that a worker's history keeps.
    pub fn to_history(self) -> [u64; 2] {
        [self.head(), self.operand.map_or(0, |operand| operand.count as u64)]
    }

    /// What the members must agree on: not the line, nor the shape.
    pub fn essence(self) -> [u64; 2] {
        let [head, count] = self.to_history();
        [head & 0xff_ffff, count]
    }

    pub fn from_history([head, count]: [u64; 2]) -> Self {
        let mut call = Self::from_words(head, count, &[]);
        call.operand.iter_mut().for_each(|operand| operand.ndim = usize::MAX);
        call
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.operation)?;
        let Some(operand) = self.operand else { return Ok(()) };
        match operand.shape() {
            Some(shape) => write!(f, " {} {}", operand.dtype, text::shape(shape)),
            None => write!(f, " of {} {}", operand.count, operand.dtype),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub key: Key,
    pub call: Call,
    /// A hash of the order in which this rank lists the members.
    pub order: u32,
    /// This rank found its own arguments wrong, and only joins to compare them.
    pub refused: bool,
    /// Its buffers in shared memory, or for an engine its token, then its mailbox or its votes.
    pub src: Address,
    pub dst: Address,
}

impl Record {
    pub fn to_words(self) -> [u64; RECORD_WORDS] {
        let Key { seq, channel, position } = self.key;
        let [head, count] = self.call.to_history();
        let flags = u64::from(self.order) << 1 | u64::from(self.refused);
        let mut words = [0; RECORD_WORDS];
        words[..8].copy_from_slice(&[
            seq,
            position,
            channel.direction,
            head,
            count,
            flags,
            self.src,
            self.dst,
        ]);
        words[8..12].copy_from_slice(&channel.members);
        if let Some(operand) = self.call.operand {
            words[12..].copy_from_slice(&operand.extents.map(|extent| extent as u64));
        }
        words
    }

    pub fn from_words(words: &[u64; RECORD_WORDS]) -> Self {
        let [seq, position, direction, head, count, flags, src, dst, a, b, c, d, extents @ ..] =
            *words;
        Self {
            key: Key { seq, channel: Channel { members: [a, b, c, d], direction }, position },
            call: Call::from_words(head, count, &extents),
            order: (flags >> 1) as u32,
            refused: flags & 1 == 1,
            src,
            dst,
        }
    }
}
