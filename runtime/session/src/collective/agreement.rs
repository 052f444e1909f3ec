//! For libraries that all workers must enter together, and that would wait for ever otherwise.

use super::meeting::{Entry, Meeting, stalled};
use super::record::{Call, Collective, Operand, Operation};
use super::turn::Turn;
use super::{cpu, diagnosis};
use crate::wire::{Stall, at_line};
use crate::worker::Worker;
use meshell_api::{DType, Result};
use meshell_tensor::Tensor;
use std::cell::Cell;

/// Says why only new processes can use a library again, if that is so.
type Diagnosis = fn() -> Option<String>;

/// What a worker's `tied` word holds if MPI ties it. NVSHMEM is 1.
pub(crate) const TIED_BY_MPI: u64 = 2;

/// How the library that ties this worker to the others is doing.
#[derive(Default)]
pub(crate) struct Tie(Cell<Option<Diagnosis>>);

impl Tie {
    pub fn diagnose(&self) -> Option<String> {
        self.0.get().and_then(|diagnose| diagnose())
    }
}

impl Worker {
    /// Waits until all workers have come to `call`, which is the text that they must have in
    /// common, and returns each one's `contribution`. It fails as a collective does.
    pub fn agree(&self, call: &str, contribution: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.compare_notes(call, contribution).map_err(|error| match self.matcher.take_stall() {
            Some(Stall::Abandoned { line, absent, refused, .. }) => {
                let collective = call.to_owned();
                stalled(self, Stall::Abandoned { collective, line, absent, refused })
            }
            Some(stall) => stalled(self, stall),
            None => error,
        })
    }

    fn compare_notes(&self, call: &str, contribution: &[u8]) -> Result<Vec<Vec<u8>>> {
        let own = [call.as_bytes(), &[0], contribution].concat();
        let (note, src) = self.share(&Tensor::empty(DType::UInt8, &[own.len()])?)?;
        note.with_bytes_mut(|bytes| bytes.copy_from_slice(&own))?;
        let line = self.matcher.line();
        // The operand tells this from a plain barrier, which has no note and waits for the GPU.
        let operand = Some(Operand::new(DType::UInt8, &[]).on_device(true));
        let barrier = Call { operation: Operation::Collective(Collective::Barrier), operand, line };
        let members: Vec<usize> = (0..self.world_size()).collect();
        let entry = Entry { refused: false, src, dst: own.len() as u64 };
        let turn = Turn::take(self, &members, barrier)?;
        let mut meeting = Meeting::open(self, &members, turn, entry)?;
        meeting.arrive()?;
        let (mut calls, mut contributions) = (vec![], vec![]);
        for (_, record) in meeting.records() {
            let mut theirs = b"barrier\0".to_vec();
            if record.call.operand.is_some() {
                theirs.resize(record.dst as usize, 0);
                // SAFETY: the vector has that length, and is not in shared memory.
                unsafe { cpu::pull(self, record.src, theirs.as_mut_ptr(), theirs.len())? };
            }
            let mut parts = theirs.splitn(2, |&byte| byte == 0);
            calls.push(String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned());
            contributions.push(parts.next().unwrap_or_default().to_vec());
        }
        meeting.finish()?;
        if calls.iter().all(|theirs| theirs == call) {
            return Ok(contributions);
        }
        let (at, rows) = (at_line(line), diagnosis::rows_by_worker(calls.into_iter().enumerate()));
        let advice = "nothing was done; every worker must make the same call";
        let report = format!("the call{at} differs between workers{rows}\n  {advice}");
        Err(stalled(self, Stall::Mismatch(report)))
    }

    /// Says that a library ties this worker to the others, or with `None` that it no longer does.
    /// A restart then replaces them all if it replaces one, or if `diagnose` gives a reason.
    pub fn tie_to_peers(&self, diagnose: Option<fn() -> Option<String>>) {
        self.post().tied.set(diagnose.is_some().into());
        self.tie.0.set(diagnose);
    }

    /// [`tie_to_peers`](Self::tie_to_peers), for a rank of an MPI job.
    pub fn tie_to_mpi_job(&self, diagnose: fn() -> Option<String>) {
        self.tie_to_peers(Some(diagnose));
        self.post().tied.set(TIED_BY_MPI);
    }

    /// Fails if a worker is lost or has left the running command. For a wait inside a library that
    /// all have entered, and after which they [`agree`](Self::agree) again.
    pub fn require_peers(&self, call: &str) -> Result<()> {
        let (posts, seq) = (self.shared.posts(), self.running.get().seq);
        if let Some(lost) = posts.iter().position(|post| post.is_lost()) {
            return Err(stalled(self, Stall::PeerLost(lost)));
        }
        let absent = Vec::from_iter((0..posts.len()).filter(|&it| posts[it].finished.get() >= seq));
        if absent.is_empty() {
            return Ok(());
        }
        let (collective, line) = (call.to_owned(), self.matcher.line());
        Err(stalled(self, Stall::Abandoned { collective, line, absent, refused: false }))
    }
}
