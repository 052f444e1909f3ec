//! Timelines of what each worker does: compute, communication and waiting.
//!
//! ```
//! use meshell_api::{Among, DType, ReduceOp};
//! use meshell_session::SessionBuilder;
//! use meshell_session::trace::{Occupation, Tracer};
//!
//! let session = SessionBuilder::new(2).threads(|_| {})?;
//! let x = session.empty(&[4], DType::Float32)?;
//! let tracer = Tracer::start(&session)?;
//! session.allreduce(&x, None, ReduceOp::Sum, &Among::World)?;
//! let trace = tracer.finish()?;
//! assert!(trace.timelines[1].time_in(Occupation::Communication) > 0);
//! # Ok::<(), meshell_api::Error>(())
//! ```

pub(crate) mod recorder;
mod tracer;

pub use tracer::{Trace, Tracer};

use serde::{Deserialize, Serialize};

/// The most spans that a worker keeps. Its totals go on counting after that.
pub const MOST_SPANS: usize = 100_000;
/// The most labels that a worker tells apart.
pub const MOST_LABELS: usize = 4096;

/// What a worker spends time on. Of several at once, the last in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Occupation {
    /// Running a function, or waiting for its own GPU.
    Compute,
    /// Moving data, once all who take part have come.
    Communication,
    /// Waiting for other workers to come to a collective, or to send a signal.
    Waiting,
}

/// What a worker did.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Label {
    /// The kind of work.
    pub occupation: Occupation,
    /// A function's name, or a collective such as `allreduce(sum) float32 (4, 8)`.
    pub name: String,
    /// The source line, or 0 if it is not known.
    pub line: u32,
}

/// All the time that a worker spent under one label.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Total {
    /// What it did.
    pub label: Label,
    /// How often.
    pub times: u64,
    /// For how long.
    pub nanoseconds: i64,
}

/// One stretch of a timeline.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// An index into [`Timeline::totals`].
    pub label: u32,
    /// In nanoseconds since the trace began.
    pub start: i64,
    /// Likewise.
    pub end: i64,
}

/// What one worker did during a trace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timeline {
    /// In order of first appearance.
    pub totals: Vec<Total>,
    /// In order of time, and never overlapping. Between them the worker had nothing to do.
    pub spans: Vec<Span>,
    /// How many came after the first [`MOST_SPANS`].
    pub spans_left_out: u64,
    /// Whether the worker uses a GPU, whose work shows only where the worker waits for it.
    pub has_gpu: bool,
}

impl Timeline {
    /// In nanoseconds.
    pub fn time_in(&self, occupation: Occupation) -> i64 {
        let totals = self.totals.iter().filter(|total| total.label.occupation == occupation);
        totals.map(|total| total.nanoseconds).sum()
    }
}
