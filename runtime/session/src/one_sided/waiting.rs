//! Waiting for a flag, and the worker's side of the roll call that finds a wait with no end.
//!
//! Any worker may send the signal, even in a command that has yet to be issued. So only the
//! controller can tell that none will come: see `controller/roll_call.rs`.

use super::OneSided;
use crate::collective::stalled;
use crate::shared::event::linger;
use crate::shared::slot::Slot;
use crate::shared::{Post, Shared, VERDICT_WORDS, WAIT_WORDS};
use crate::wire::{Seq, Stall, at_line};
use crate::worker::{POLL, Worker};
use meshell_api::{Error, Result};
use meshell_tensor::{Tensor, int_range};
use std::fmt;
use std::time::{Duration, Instant};

/// Nobody wakes a sleeper when a GPU's flag changes. It sleeps for this share of the time waited.
const NAP_SHARE: u32 = 8;
const SHORTEST_NAP: Duration = Duration::from_micros(10);

/// What a waiting worker shows.
#[derive(Clone, Copy, PartialEq)]
pub struct Wait {
    pub seq: Seq,
    line: u32,
    element: Option<u64>,
    wanted: i64,
    seen: i64,
}

impl Wait {
    pub fn shown_by(post: &Post) -> Option<Self> {
        let (_, [seq, line, element, wanted, seen]) = post.wait.read()?;
        let (line, element) = (line as u32, element.checked_sub(1));
        Some(Self { seq, line, element, wanted: wanted as i64, seen: seen as i64 })
    }

    fn to_words(self) -> [u64; WAIT_WORDS] {
        let element = self.element.map_or(0, |element| element + 1);
        [self.seq, self.line.into(), element, self.wanted as u64, self.seen as u64]
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let index = self.element.map(|element| format!("[{element}]")).unwrap_or_default();
        let (wanted, at, seen) = (self.wanted, at_line(self.line), self.seen);
        write!(f, "wait(flag{index} >= {wanted}){at}, with the flag at {seen}")
    }
}

/// The controller's word that the waits of command `seq` which answered `roll_call` must end.
pub struct Verdict {
    pub roll_call: u64,
    pub seq: Seq,
    pub report: String,
}

impl Verdict {
    const HEAD_WORDS: usize = 3;

    pub fn publish(&self, shared: &Shared) {
        let mut words = [0; VERDICT_WORDS];
        let (head, body) = words.split_at_mut(Self::HEAD_WORDS);
        let length = self.report.floor_char_boundary(size_of_val(body));
        head.copy_from_slice(&[self.roll_call, self.seq, length as u64]);
        for (at, byte) in self.report.bytes().take(length).enumerate() {
            body[at / 8] |= u64::from(byte) << (at % 8 * 8);
        }
        let board = shared.board();
        board.verdict.vacate();
        board.verdict.publish(&words);
        board.peer_moved.notify();
    }

    fn read(shared: &Shared) -> Option<Self> {
        let (_, [roll_call, seq, length, body @ ..]) = shared.board().verdict.read()?;
        let bytes: Vec<u8> =
            body.into_iter().flat_map(u64::to_le_bytes).take(length as usize).collect();
        Some(Self { roll_call, seq, report: String::from_utf8_lossy(&bytes).into_owned() })
    }
}

impl Worker {
    /// Says that this worker, having seen `roll_call`, has found that it still cannot go on, and
    /// that nothing it sent is under way. Returns whether that roll call was new.
    pub(crate) fn answer_roll_call(&self, roll_call: u64) -> Result<bool> {
        let is_new = self.post().answered.get() != roll_call;
        if is_new {
            // A kernel may send signals too.
            self.one_sided.quiet(self)?;
            self.wait_for_devices()?;
            self.catch_up_with_nodes()?;
            self.give_answer(roll_call);
        }
        Ok(is_new)
    }

    /// What a worker with no command does before each sleep.
    pub(crate) fn attend_while_idle(&self) {
        self.one_sided.tidy(self);
        let roll_call = self.shared.board().roll_call.get();
        // A GPU that has failed sends nothing more, and the controller's wait reports it.
        if self.answer_roll_call(roll_call).is_err() {
            self.give_answer(roll_call);
        }
    }

    fn give_answer(&self, roll_call: u64) {
        self.post().answered.set(roll_call);
        self.shared.board().controller_needed.notify();
        self.shared.hasten_commands();
    }
}

/// Shows a wait for as long as it lives.
struct Notice<'a> {
    slot: &'a Slot<WAIT_WORDS>,
    shown: Option<Wait>,
}

impl Notice<'_> {
    fn show(&mut self, wait: Wait) {
        if self.shown.replace(wait) != Some(wait) {
            self.slot.vacate();
            self.slot.publish(&wait.to_words());
        }
    }
}

impl Drop for Notice<'_> {
    fn drop(&mut self) {
        self.slot.vacate();
    }
}

pub fn wait(worker: &Worker, engine: &dyn OneSided, flag: &Tensor, wanted: i64) -> Result<()> {
    let size = flag.dtype().size();
    let is_signed = int_range(flag.dtype()).is_some_and(|range| *range.start() < 0);
    let spare_bits = 64 - 8 * size;
    // The flag's value while it is too small, and then it fits.
    let shortfall = || -> Result<Option<i64>> {
        let bits = engine.read_flag(worker, flag)?;
        let signed = (bits << spare_bits) as i64 >> spare_bits;
        let value = if is_signed { i128::from(signed) } else { i128::from(bits) };
        Ok((value < i128::from(wanted)).then_some(value as i64))
    };
    let mut last_look = Ok(None);
    let is_over = || {
        last_look = shortfall();
        !matches!(last_look, Ok(Some(_)))
    };
    if linger(worker.matcher.spins, is_over) {
        return last_look.map(drop);
    }
    let (board, seq) = (worker.shared.board(), worker.running.get().seq);
    let element = element_of(flag);
    let mut notice = Notice { slot: &worker.post().wait, shown: None };
    let (start, mut answered) = (Instant::now(), None);
    loop {
        let roll_call = board.roll_call.get();
        let seen = shortfall()?;
        // Read after the flag, so that a signal which the verdict brought about does not count.
        let verdict = answered.and_then(|answered| {
            Verdict::read(&worker.shared).filter(|it| (it.roll_call, it.seq) == (answered, seq))
        });
        if let (Some(verdict), Some(wait)) = (verdict, notice.shown) {
            return Err(give_up(worker, wait, verdict.report));
        }
        let Some(seen) = seen else { return Ok(()) };
        worker.check_interrupt()?;
        let cut_short = |post: &Post| post.is_lost() && post.finished.get() < seq;
        if let Some(lost) = worker.shared.posts().iter().position(cut_short) {
            return Err(stalled(worker, Stall::PeerLost(lost)));
        }
        notice.show(Wait { seq, line: worker.matcher.line(), element, wanted, seen });
        if worker.answer_roll_call(roll_call)? {
            answered = Some(roll_call);
        }
        let nap = match flag.accelerator() {
            None => POLL,
            Some(_) => (start.elapsed() / NAP_SHARE).clamp(SHORTEST_NAP, POLL),
        };
        board.peer_moved.sleep(Some(nap), || {
            board.roll_call.get() != roll_call || !shortfall().is_ok_and(|now| now == Some(seen))
        });
    }
}

/// The place of `flag` in its symmetric tensor, unless it is all of it.
fn element_of(flag: &Tensor) -> Option<u64> {
    let (storage, size) = (flag.storage(), flag.dtype().size());
    let offset = match storage.device_address() {
        Some(start) => flag.device_address().ok()? - start,
        None => (flag.as_ptr().addr() - storage.as_ptr().addr()) as u64,
    };
    (storage.size() > size).then_some(offset / size as u64)
}

fn give_up(worker: &Worker, wait: Wait, report: String) -> Error {
    let stall = match worker.shared.posts().iter().position(Post::is_lost) {
        Some(lost) => Stall::PeerLost(lost),
        None => Stall::Unsignalled { wait: wait.to_string(), report },
    };
    let error = stalled(worker, stall);
    if !worker.running.get().everywhere {
        // A query's caller gets the error itself.
        worker.matcher.take_stall();
    }
    error
}
