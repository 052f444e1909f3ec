//! A small allreduce of all workers on one machine, in one exchange where a meeting takes two.
//!
//! Each rank copies its tensor into a [note](crate::shared::note), so it need not stay until the
//! others have read it. It has two notes, and overwrites one only after it has seen every rank's
//! next. If a rank is late or its call differs, they hold a meeting, which alone diagnoses faults.

use super::meeting::wait;
use super::record::{Call, Operand, Operation};
use super::turn::Turn;
use super::{Collective, cpu};
use crate::shared::NOTE_WORDS;
use crate::shared::event::linger;
use crate::shared::note::{Standing, verdict};
use crate::worker::Worker;
use meshell_api::{Among, ReduceOp, Result};
use meshell_tensor::Tensor;

/// Every rank reads every note, so with more workers it pays to split the work.
const MOST_WORKERS: usize = 16;

pub enum Shortcut<'a> {
    Done(Tensor),
    /// It holds the rank's turn if the rank has tried.
    Missed(Option<Turn<'a>>),
}

impl Worker {
    pub(super) fn shortcut(
        &self,
        op: ReduceOp,
        among: &Among,
        src: &Tensor,
        dst: Option<&Tensor>,
    ) -> Result<Shortcut<'_>> {
        if !(is_whole_machine(self, among) && suits(src, dst)) || self.host_engine().is_some() {
            return Ok(Shortcut::Missed(None));
        }
        self.check_interrupt()?;
        let result = dst.cloned().map_or_else(|| Tensor::empty(src.dtype(), src.shape()), Ok)?;
        let call = Call {
            operation: Operation::Collective(Collective::AllReduce(op)),
            operand: Some(Operand::new(src.dtype(), src.shape())),
            line: self.matcher.line(),
        };
        let members: [usize; MOST_WORKERS] = std::array::from_fn(|rank| rank);
        let turn = Turn::take(self, &members[..self.world_size()], call)?;
        // SAFETY: both tensors suit.
        Ok(match unsafe { exchange(self, &turn, op, src, &result)? } {
            true => Shortcut::Done(result),
            false => Shortcut::Missed(Some(turn)),
        })
    }
}

fn is_whole_machine(worker: &Worker, among: &Among) -> bool {
    let count = worker.world_size();
    let is_everyone = || match among {
        Among::World => true,
        Among::Group => worker.group_size() == count,
        Among::Sets(sets) => matches!(&sets[..], [set] if set.iter().copied().eq(0..count)),
    };
    worker.shared.spread().is_none() && count <= MOST_WORKERS && is_everyone()
}

/// Anything that is wrong or takes a copy is left to the meeting.
fn suits(src: &Tensor, dst: Option<&Tensor>) -> bool {
    let is_plain = |tensor: &Tensor| tensor.accelerator().is_none() && tensor.is_contiguous();
    let fits = |dst: &Tensor| dst.dtype() == src.dtype() && dst.size() == src.size();
    (1..=NOTE_WORDS * 8).contains(&src.nbytes())
        && is_plain(src)
        && !src.dtype().is_float8()
        && dst.is_none_or(|dst| is_plain(dst) && fits(dst) && dst.is_writable())
}

/// Returns whether it is done, which is the same on every rank.
///
/// # Safety
/// The tensors [suit](suits).
unsafe fn exchange(
    worker: &Worker,
    turn: &Turn,
    op: ReduceOp,
    src: &Tensor,
    dst: &Tensor,
) -> Result<bool> {
    let (posts, subject) = (worker.shared.posts(), turn.subject());
    // After a failure the ranks may differ in which note is their current one.
    let standings = || {
        posts.iter().map(|post| match post.notes[0].standing(&subject) {
            Standing::Missing => post.notes[1].standing(&subject),
            standing => standing,
        })
    };
    let obstacle = || standings().find(|it| matches!(it, Standing::Missing | Standing::Withdrawn));

    let own = &worker.post().notes[worker.matcher.current_note.get()];
    own.offer(&subject, |body| {
        let body = body.as_ptr().cast::<u8>().cast_mut();
        // SAFETY: the body is large enough, and nobody relies on what it held.
        unsafe { body.copy_from_nonoverlapping(src.as_ptr(), src.nbytes()) }
    });
    let mut found = None;
    linger(worker.matcher.spins, || {
        found = obstacle();
        found != Some(Standing::Missing)
    });
    if found.is_some() {
        let stays = own.withdraw_unless(|| obstacle().is_none());
        worker.shared.board().peer_moved.notify();
        if !stays {
            return Ok(false);
        }
    }
    worker.matcher.current_note.update(|index| 1 - index);

    let mut counts = None;
    wait(worker, || {
        counts = verdict(standings());
        Ok(counts.is_some() || worker.lost_peer().is_some())
    })?;
    if counts != Some(true) {
        return Ok(false);
    }
    turn.end_wait();
    let mut sources = [std::ptr::null(); MOST_WORKERS];
    for (source, post) in sources.iter_mut().zip(posts) {
        let index = usize::from(post.notes[0].standing(&subject) == Standing::Missing);
        *source = post.notes[index].body().as_ptr().cast::<u8>();
    }
    let (sources, target) = (&sources[..posts.len()], dst.as_mut_ptr()?);
    // SAFETY: each body holds a tensor like `src`, and stays until its writer sees our next note.
    let wrapped =
        unsafe { meshell_tensor::reduce_into(op, src.dtype(), sources, target, src.size()) }?;
    if wrapped {
        cpu::warn_of_wrapping(worker, op, src.dtype());
    }
    Ok(true)
}
