//! Keeps another site's copy of this site's words up to date.
//!
//! A reader of shared memory only ever samples it, so a copy that skips some values will do. What
//! matters is order: a word that vouches for others, such as `finished` for the replies, is read
//! first and written last. So a patch is applied in the reverse of the order in which it was taken.

use super::atomics::{AtomicU64, Ordering};
use super::ring::Ring;
use super::slot::{Mark, Phase, Slot};
use super::{Post, Shared, Word, control_bytes};
use std::ops::Range;

/// Words to store, in order, each with its index in the mapping.
pub type Patch = Vec<(u32, u64)>;

/// What the other site has been sent, in the order in which it is looked at.
#[derive(Default)]
pub struct Shadow(Vec<Option<u64>>);

struct Survey<'a> {
    shared: &'a Shared,
    shadow: &'a mut Vec<Option<u64>>,
    looked_at: usize,
    changes: Patch,
}

impl<'a> Survey<'a> {
    fn new(shared: &'a Shared, shadow: &'a mut Shadow) -> Self {
        Self { shared, shadow: &mut shadow.0, looked_at: 0, changes: vec![] }
    }

    /// Remembers `value` as sent, and returns what was sent before it.
    fn swap(&mut self, value: u64) -> Option<u64> {
        if self.looked_at == self.shadow.len() {
            self.shadow.push(None);
        }
        self.looked_at += 1;
        self.shadow[self.looked_at - 1].replace(value)
    }

    /// Sends `value` for the first word of `place`, if it is new.
    fn see<T>(&mut self, place: &T, value: u64) -> bool {
        let is_new = self.swap(value) != Some(value);
        if is_new {
            self.changes.push((self.shared.index_of(place), value));
        }
        is_new
    }

    fn word(&mut self, word: &Word) -> bool {
        self.see(word, word.get())
    }

    fn send(&mut self, words: &[Word]) {
        self.changes.extend(words.iter().map(|word| (self.shared.index_of(word), word.get())));
    }

    fn slot<const WORDS: usize>(&mut self, slot: &Slot<WORDS>) {
        let index = self.shared.index_of(slot);
        let sent = self.shadow.get(self.looked_at).copied().flatten().map(Mark::from_word);
        let (mark, record) = loop {
            let mark = slot.mark();
            let has_record =
                sent.is_some_and(|it| it.ticket() == mark.ticket() && it.phase() != Phase::Vacant);
            if has_record || mark.phase() == Phase::Vacant {
                break (mark, None);
            }
            if let Some((mark, record)) = slot.read() {
                break (mark, Some(record));
            }
        };
        self.see(slot, mark.to_word());
        if let Some(record) = record {
            self.changes.extend((index + 1..).zip(record));
            self.changes.push((index, mark.vacant().to_word()));
        }
    }

    /// Without an earlier look, the copy begins at `start`.
    fn ring<const WORDS: usize>(&mut self, ring: &Ring<WORDS>, start: u64) {
        let head = ring.head();
        let sent = self.swap(head);
        if sent != Some(head) {
            self.changes.push((self.shared.index_of(ring), head));
            // The writer waits for live readers only, so it may have lapped a site that has none.
            let unsent = sent.unwrap_or(start).max(head.saturating_sub(WORDS as u64))..head;
            self.changes.extend(unsent.map(|position| {
                let word = ring.word(position);
                (self.shared.index_of(word), word.load(Ordering::Relaxed))
            }));
        }
    }

    fn finish(mut self) -> Patch {
        self.changes.reverse();
        self.changes
    }
}

impl Shared {
    fn index_of<T>(&self, place: &T) -> u32 {
        ((std::ptr::from_ref(place).addr() - self.mapping.base().addr().get()) / 8) as u32
    }

    /// What the controller has written that concerns the workers `ranks`.
    pub fn board_patch(&self, ranks: Range<usize>, shadow: &mut Shadow) -> Patch {
        let (board, mut survey) = (self.board(), Survey::new(self, shadow));
        survey.ring(&board.commands, u64::MAX);
        survey.slot(&board.verdict);
        survey.word(&board.roll_call);
        survey.word(&board.reported_through);
        for post in &self.posts()[ranks] {
            survey.see(&post.replies_read, post.replies_read.get());
        }
        survey.finish()
    }

    /// What a worker has written: all of it, or only what other workers read.
    pub fn post_patch(&self, post: &Post, for_controller: bool, shadow: &mut Shadow) -> Patch {
        let mut survey = Survey::new(self, shadow);
        if survey.word(&post.lost) && for_controller && post.is_lost() {
            survey.send(&post.end);
        }
        survey.see(&post.finished, post.finished.get());
        if for_controller {
            survey.word(&post.pid);
            survey.see(&post.commands_read, post.commands_read.get());
            survey.word(&post.answered);
            survey.slot(&post.wait);
        } else {
            survey.word(&post.life);
        }
        post.slots.iter().for_each(|slot| survey.slot(slot));
        if survey.word(&post.epoch) && post.epoch.get() != 0 {
            survey.send(&post.abort_reason);
        }
        survey.word(&post.tied);
        if for_controller {
            let Post { running, stopped, gpu, device_bytes, device_work, account, .. } = post;
            let gauges = [device_bytes, device_work, &account.in_use, &account.releasing];
            for word in [running, stopped, gpu].into_iter().chain(gauges) {
                survey.word(word);
            }
            if survey.word(&post.collectives_entered) {
                survey.send(post.history.as_flattened());
            }
            survey.ring(&post.replies, post.replies_read.get());
        }
        // Last, since their number grows.
        for word in post.symmetric.words() {
            survey.word(word);
        }
        survey.finish()
    }

    /// Whether `patch` changes the symmetric tensors of `post`.
    pub fn touches_listings(&self, post: &Post, patch: &Patch) -> bool {
        let start = self.index_of(&post.symmetric);
        let listings = start..start + (size_of_val(&post.symmetric) / 8) as u32;
        patch.first().is_some_and(|(index, _)| listings.contains(index))
    }

    pub fn apply(&self, patch: &Patch) {
        let count = control_bytes(self.num_workers) / 8;
        // SAFETY: the board and the posts are all atomics, and the mapping begins with them.
        let words: &[AtomicU64] =
            unsafe { std::slice::from_raw_parts(self.mapping.base().as_ptr().cast(), count) };
        for &(index, value) in patch {
            if let Some(word) = words.get(index as usize) {
                word.store(value, Ordering::Release);
            }
        }
    }

    /// Readies a post on a node as the controller has readied its copy.
    pub fn resume(&self, rank: usize, commands_read: u64, replies_head: u64) {
        let post = self.post(rank);
        post.commands_read.set(commands_read);
        self.apply(&vec![(self.index_of(&post.replies), replies_head)]);
        post.replies_read.set(replies_head);
    }
}
