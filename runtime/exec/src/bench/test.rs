//! The things that can be measured.

use meshell_api::{Error, ReduceOp, Result};
use meshell_session::Collective;
use std::str::FromStr;

/// One operation to time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Test {
    /// A function that does nothing, on every worker.
    Call,
    /// From the host into an existing tensor on worker 0.
    CopyTo,
    /// From the last worker into a new array on the host.
    CopyFrom,
    AllReduce,
    AllGather,
    ReduceScatter,
    AllToAll,
    Broadcast,
}

impl Test {
    /// Every test, with the name that users give it.
    pub const ALL: &[(Self, &str)] = &[
        (Self::Call, "call"),
        (Self::CopyTo, "copy_to"),
        (Self::CopyFrom, "copy_from"),
        (Self::AllReduce, "allreduce"),
        (Self::AllGather, "allgather"),
        (Self::ReduceScatter, "reduce_scatter"),
        (Self::AllToAll, "all_to_all"),
        (Self::Broadcast, "broadcast"),
    ];

    /// The name that users give it.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// The elements for about `bytes`: at least one, and one for each worker if they are split.
    pub fn count(self, bytes: usize, workers: usize) -> usize {
        let count = (bytes / size_of::<f32>()).max(1);
        match self {
            Self::Call => 0,
            Self::AllGather | Self::ReduceScatter | Self::AllToAll => {
                (count / workers).max(1) * workers
            }
            _ => count,
        }
    }

    /// The share of the size that the best algorithm sends over each worker's link.
    pub(super) fn bus_factor(self, workers: usize) -> f64 {
        let from_others = (workers - 1) as f64 / workers as f64;
        match self {
            Self::AllReduce => 2.0 * from_others,
            Self::AllGather | Self::ReduceScatter | Self::AllToAll => from_others,
            _ => 1.0,
        }
    }

    pub(super) fn collective(self) -> Option<Collective> {
        Some(match self {
            Self::AllReduce => Collective::AllReduce(ReduceOp::Sum),
            Self::AllGather => Collective::AllGather,
            Self::ReduceScatter => Collective::ReduceScatter(ReduceOp::Sum),
            Self::AllToAll => Collective::AllToAll,
            Self::Broadcast => Collective::Broadcast { root: 0 },
            Self::Call | Self::CopyTo | Self::CopyFrom => return None,
        })
    }
}

impl FromStr for Test {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|(_, known)| *known == name);
        found.map(|(test, _)| *test).ok_or_else(|| {
            let names: Vec<&str> = Self::ALL.iter().map(|(_, name)| *name).collect();
            Error::value(format!("there is no test {name:?}; there are {}", names.join(", ")))
        })
    }
}
