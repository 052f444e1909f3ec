//! A bounded queue of messages with one writer, in which every reader sees every message.
//!
//! Positions count words and only grow. Each reader publishes how far it has read, and the
//! writer stays within one lap of the slowest. A message appears whole or not at all, so the
//! writer may die at any point.

use super::atomics::{AtomicU64, Ordering};

/// A counter on a cache line of its own.
#[repr(C, align(64))]
#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Release);
    }
}

#[repr(C)]
pub struct Ring<const WORDS: usize> {
    head: Counter,
    words: [AtomicU64; WORDS],
}

impl<const WORDS: usize> Default for Ring<WORDS> {
    fn default() -> Self {
        Self { head: Counter::default(), words: std::array::from_fn(|_| AtomicU64::new(0)) }
    }
}

/// A length word, then the bytes.
fn words_for(bytes: usize) -> u64 {
    1 + bytes.div_ceil(8) as u64
}

impl<const WORDS: usize> Ring<WORDS> {
    /// The position after the last message.
    pub fn head(&self) -> u64 {
        self.head.get()
    }

    /// Whether `bytes` more fit while the slowest reader is at `slowest`.
    pub fn has_room(&self, bytes: usize, slowest: u64) -> bool {
        self.head() + words_for(bytes) - slowest <= WORDS as u64
    }

    /// Appends a message for which there is room, and returns the position after it.
    pub fn push(&self, message: &[u8]) -> u64 {
        let start = self.head();
        self.word(start).store(message.len() as u64, Ordering::Relaxed);
        let (whole, rest) = message.as_chunks();
        let last =
            (!rest.is_empty()).then(|| std::array::from_fn(|at| *rest.get(at).unwrap_or(&0)));
        for (position, word) in (start + 1..).zip(whole.iter().copied().chain(last)) {
            self.word(position).store(u64::from_ne_bytes(word), Ordering::Relaxed);
        }
        let end = start + words_for(message.len());
        self.head.set(end);
        end
    }

    /// Copies the message at `position`, which is before the head, and returns the next position.
    pub fn read(&self, position: u64, message: &mut Vec<u8>) -> u64 {
        let length = (self.word(position).load(Ordering::Relaxed) as usize).min(WORDS * 8);
        let end = position + words_for(length);
        message.resize(length.next_multiple_of(8), 0);
        for (position, word) in (position + 1..).zip(message.as_chunks_mut().0) {
            *word = self.word(position).load(Ordering::Relaxed).to_ne_bytes();
        }
        message.truncate(length);
        end
    }

    pub fn word(&self, position: u64) -> &AtomicU64 {
        &self.words[(position % WORDS as u64) as usize]
    }
}
