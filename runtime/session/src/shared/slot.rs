//! Where one worker shows the others which collective it is in, and how far it has come.
//!
//! A sequence lock: the owner never waits, and a reader either gets a whole record or none.

use super::atomics::{AtomicU64, Ordering, fence};

/// How far the owner has come. The order is that of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Vacant,
    Arrived,
    /// It has waited for the others long enough to look for a deadlock.
    Parked,
    /// It will launch this send or recv on its device before any other.
    Chosen,
    /// It has written its share of a result that the others then copy.
    Shared,
    /// It will not read the others' memory again.
    Done,
}

/// A slot's state at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(u64);

const PHASE_BITS: u32 = 3;

impl Mark {
    pub fn to_word(self) -> u64 {
        self.0
    }

    pub fn from_word(word: u64) -> Self {
        Self(word)
    }

    /// The mark of this use before its record was published.
    pub fn vacant(self) -> Self {
        Self(self.ticket() << PHASE_BITS)
    }

    /// Differs for each use of the slot.
    pub fn ticket(self) -> u64 {
        self.0 >> PHASE_BITS
    }

    pub fn phase(self) -> Phase {
        match self.0 & ((1 << PHASE_BITS) - 1) {
            0 => Phase::Vacant,
            1 => Phase::Arrived,
            2 => Phase::Parked,
            3 => Phase::Chosen,
            4 => Phase::Shared,
            _ => Phase::Done,
        }
    }
}

#[repr(C, align(64))]
pub struct Slot<const WORDS: usize> {
    mark: AtomicU64,
    record: [AtomicU64; WORDS],
}

impl<const WORDS: usize> Default for Slot<WORDS> {
    fn default() -> Self {
        Self { mark: AtomicU64::new(0), record: std::array::from_fn(|_| AtomicU64::new(0)) }
    }
}

impl<const WORDS: usize> Slot<WORDS> {
    pub fn mark(&self) -> Mark {
        Mark(self.mark.load(Ordering::Acquire))
    }

    /// Fills the vacant slot.
    pub fn publish(&self, record: &[u64; WORDS]) {
        for (word, value) in self.record.iter().zip(record) {
            word.store(*value, Ordering::Relaxed);
        }
        self.advance(Phase::Arrived);
    }

    pub fn advance(&self, phase: Phase) {
        self.mark.store(self.mark().ticket() << PHASE_BITS | phase as u64, Ordering::Release);
        // Of two workers that advance at once, at least one must see the other.
        fence(Ordering::SeqCst);
    }

    /// Takes back the record, and with it the promise that the owner's buffers stay as they are.
    pub fn vacate(&self) {
        self.mark.store((self.mark().ticket() + 1) << PHASE_BITS, Ordering::Release);
        // Whoever sees a later write, to the record or to a buffer, also sees the new ticket.
        fence(Ordering::Release);
    }

    /// Whether the use with this ticket has lasted through everything the caller has read.
    pub fn still_holds(&self, ticket: u64) -> bool {
        fence(Ordering::Acquire);
        self.mark().ticket() == ticket
    }

    pub fn read(&self) -> Option<(Mark, [u64; WORDS])> {
        let mark = self.mark();
        if mark.phase() == Phase::Vacant {
            return None;
        }
        let record = std::array::from_fn(|index| self.record[index].load(Ordering::Relaxed));
        self.still_holds(mark.ticket()).then_some((mark, record))
    }
}
