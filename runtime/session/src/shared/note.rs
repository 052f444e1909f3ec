//! A few bytes that one worker leaves for all the others, without waiting until they are read.
//!
//! The notes on one subject count for everyone or for nobody. A writer that tires of waiting says
//! so, and only then looks again for a missing note. So whoever has seen them all learns of it.

use super::atomics::{AtomicU64, Ordering, fence};

pub type Subject = [u64; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Missing,
    Offered,
    /// Its writer is about to withdraw it, or to offer it for good.
    InDoubt,
    Withdrawn,
}

const STANDING_BITS: u32 = 2;

/// The first bytes share the mark's cache line, so they cost a reader no second miss.
#[repr(C, align(64))]
pub struct Note<const WORDS: usize> {
    mark: AtomicU64,
    subject: [AtomicU64; 4],
    body: [AtomicU64; WORDS],
}

impl<const WORDS: usize> Default for Note<WORDS> {
    fn default() -> Self {
        let zero = |_| AtomicU64::new(0);
        Self { mark: zero(0), subject: std::array::from_fn(zero), body: std::array::from_fn(zero) }
    }
}

impl<const WORDS: usize> Note<WORDS> {
    /// Replaces the note with what `write` puts in the body.
    pub fn offer(&self, subject: &Subject, write: impl FnOnce(&[AtomicU64; WORDS])) {
        let next = ((self.mark.load(Ordering::Relaxed) >> STANDING_BITS) + 1) << STANDING_BITS;
        self.mark.store(next, Ordering::Relaxed);
        fence(Ordering::Release);
        for (word, value) in self.subject.iter().zip(subject) {
            word.store(*value, Ordering::Relaxed);
        }
        write(&self.body);
        self.mark.store(next | Standing::Offered as u64, Ordering::Release);
    }

    pub fn standing(&self, subject: &Subject) -> Standing {
        let mark = self.mark.load(Ordering::Acquire);
        let standing = match mark & ((1 << STANDING_BITS) - 1) {
            1 => Standing::Offered,
            2 => Standing::InDoubt,
            3 => Standing::Withdrawn,
            _ => return Standing::Missing,
        };
        let mut words = self.subject.iter().zip(subject);
        let is_on_subject = words.all(|(word, value)| word.load(Ordering::Relaxed) == *value);
        fence(Ordering::Acquire);
        let is_whole = self.mark.load(Ordering::Relaxed) >> STANDING_BITS == mark >> STANDING_BITS;
        if is_on_subject && is_whole { standing } else { Standing::Missing }
    }

    pub fn body(&self) -> &[AtomicU64; WORDS] {
        &self.body
    }

    /// Ends the writer's wait: the note is withdrawn unless `all_have_come`, which is returned.
    pub fn withdraw_unless(&self, all_have_come: impl FnOnce() -> bool) -> bool {
        self.set(Standing::InDoubt);
        fence(Ordering::SeqCst);
        let stays = all_have_come();
        self.set(if stays { Standing::Offered } else { Standing::Withdrawn });
        stays
    }

    fn set(&self, standing: Standing) {
        let ticket = self.mark.load(Ordering::Relaxed) >> STANDING_BITS;
        self.mark.store(ticket << STANDING_BITS | standing as u64, Ordering::Release);
    }
}

/// Whether the notes count, for someone who has seen them all. `None` while one is in doubt.
pub fn verdict(standings: impl Iterator<Item = Standing>) -> Option<bool> {
    fence(Ordering::SeqCst);
    let mut is_settled = true;
    for standing in standings {
        match standing {
            Standing::Offered => {}
            Standing::InDoubt => is_settled = false,
            Standing::Missing | Standing::Withdrawn => return Some(false),
        }
    }
    is_settled.then_some(true)
}
