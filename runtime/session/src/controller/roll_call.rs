//! Finds the waits for a signal that nobody can send.
//!
//! While the controller waits, it issues nothing. If every worker then looks idle or blocked, it
//! calls the roll twice. A worker answers once all that it sent has arrived, and only if it has
//! just found that it still cannot go on. So after the first round nothing is under way, and in the
//! second each sees the final flags. If nobody has moved throughout, nobody ever will. No timeout
//! is involved: a slow or stopped worker does not answer, and is waited for.

use super::driver::Driver;
use crate::collective::diagnosis::{self, rows_by_worker};
use crate::one_sided::waiting::{Verdict, Wait};
use crate::shared::Post;
use crate::shared::slot::{Mark, Phase};
use crate::wire::Seq;
use meshell_api::text;

const ROUNDS: u8 = 2;

/// Changes whenever a worker finishes a command, is lost, or enters or leaves a wait.
#[derive(PartialEq)]
struct Position {
    finished: Seq,
    lost: bool,
    marks: [Mark; 3],
}

impl Position {
    fn of(post: &Post) -> Self {
        let marks = [post.slots[0].mark(), post.slots[1].mark(), post.wait.mark()];
        Self { finished: post.finished.get(), lost: post.is_lost(), marks }
    }
}

/// A state in which no worker seems able to move.
pub struct Standstill {
    last_seq: Seq,
    positions: Vec<Position>,
    rounds_called: u8,
}

impl Driver {
    /// Takes the roll call one step further. Only a wait that is not over may call this.
    pub fn call_the_roll(&mut self) {
        let shared = self.shared.clone();
        let (board, posts) = (shared.board(), shared.posts());
        if shared.live().all(|(_, post)| post.wait.mark().phase() == Phase::Vacant) {
            return;
        }
        // Read before the positions, which then vouch for the whole time up to the answers.
        let all_answered =
            shared.live().all(|(_, post)| post.answered.get() == board.roll_call.get());
        let positions: Vec<Position> = posts.iter().map(Position::of).collect();
        let known = self.watch.standstill.take();
        let known = known.filter(|it| it.last_seq == self.last_seq && it.positions == positions);
        let rounds_called = match known.map(|known| known.rounds_called) {
            None if (0..posts.len()).all(|rank| self.doing(rank).is_some()) => 1,
            None => return,
            Some(rounds) if all_answered && rounds <= ROUNDS => rounds + 1,
            Some(rounds_called) => {
                let last_seq = self.last_seq;
                self.watch.standstill = Some(Standstill { last_seq, positions, rounds_called });
                return;
            }
        };
        self.watch.standstill =
            Some(Standstill { last_seq: self.last_seq, positions, rounds_called });
        if rounds_called <= ROUNDS {
            board.roll_call.add(1);
            board.peer_moved.notify();
            board.command_posted.notify();
            shared.hasten_commands();
        } else {
            self.end_earliest_waits();
        }
    }

    /// What holds `rank` up; `None` if nothing does.
    fn doing(&self, rank: usize) -> Option<String> {
        let post = self.shared.post(rank);
        if post.is_lost() {
            Some("was lost".to_owned())
        } else if post.finished.get() == self.last_seq {
            Some("had finished every call".to_owned())
        } else if let Some(wait) = Wait::shown_by(post) {
            Some(format!("waited in {wait}"))
        } else {
            let (collective, absent) = diagnosis::waiting(&self.shared, rank)?;
            Some(format!("waited for {} in {collective}", text::workers(&absent)))
        }
    }

    /// Waits in later commands are spared: those who are let go may yet signal them.
    fn end_earliest_waits(&self) {
        let waits = || {
            self.shared.live().filter_map(|(rank, post)| Some((rank, Wait::shown_by(post)?.seq)))
        };
        let Some(seq) = waits().map(|(_, seq)| seq).min() else { return };
        let waiters: Vec<usize> =
            waits().filter(|wait| wait.1 == seq).map(|(rank, _)| rank).collect();
        let others = (0..self.shared.num_workers()).filter(|rank| !waiters.contains(rank));
        let ranks = waiters.iter().copied().chain(others);
        let rows = rows_by_worker(ranks.filter_map(|rank| Some((rank, self.doing(rank)?))));
        let cause = self.incidents.raised_after(seq).map(|cause| cause + "\n  and so a ");
        let report = format!(
            "{}deadlock: {} waited for a signal that nobody could send{rows}\n  \
             each wait needs a signal to that worker's flag, with at least that value",
            cause.unwrap_or_default(),
            text::workers(&waiters)
        );
        Verdict { roll_call: self.shared.board().roll_call.get(), seq, report }
            .publish(&self.shared);
    }
}
