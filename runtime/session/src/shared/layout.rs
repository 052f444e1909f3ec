//! The words at the start of the shared file: one [`Board`], then a [`Post`] for each worker.

use super::atomics::{AtomicU64, Ordering};
use super::event::Event;
use super::note::Note;
use super::ring::{Counter, Ring};
use super::slot::Slot;
use super::symmetric::Directory;
use meshell_api::Device;

pub const COMMAND_WORDS: usize = 32 << 10;
pub const REPLY_WORDS: usize = 8 << 10;
pub const RECORD_WORDS: usize = 23;
pub const NOTE_WORDS: usize = 1024;
pub const WAIT_WORDS: usize = 5;
pub const VERDICT_WORDS: usize = 511;
pub const HISTORY_LENGTH: usize = 4;

/// Changes with anything that two builds must agree on to share this memory.
pub(super) const LAYOUT_VERSION: u64 = u64::from_be_bytes(*b"meshell4");

/// A word with one writer that needs no cache line of its own.
#[repr(transparent)]
pub struct Word(AtomicU64);

impl Word {
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Release);
    }

    pub fn add(&self, change: i64) {
        self.set(self.get().wrapping_add_signed(change));
    }

    /// For a word that only grows, and so may have several writers.
    pub fn raise(&self, value: u64) {
        self.0.fetch_max(value, Ordering::AcqRel);
    }
}

/// Room for a short text.
pub type Text = [Word; 64];

/// The text is cut where the room ends.
pub fn write_text(words: &[Word], text: &str) {
    let mut bytes = text.bytes();
    for word in words {
        word.set(u64::from_le_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0))));
    }
}

pub fn read_text(words: &[Word]) -> String {
    let bytes = words.iter().flat_map(|word| word.get().to_le_bytes());
    String::from_utf8_lossy(&Vec::from_iter(bytes.take_while(|&byte| byte != 0))).into_owned()
}

/// The bytes of one arena.
#[repr(C, align(64))]
pub struct Account {
    /// In live blocks.
    pub in_use: Word,
    /// In live blocks and in those kept for reuse.
    pub(super) claimed: Word,
    /// Not zero while pages go back to the system, which takes a while and cannot be stopped.
    pub releasing: Word,
}

/// What concerns all workers. The controller writes it.
#[repr(C)]
pub struct Board {
    pub(super) version: Word,
    pub(super) num_workers: Word,
    pub(super) num_groups: Word,
    pub(super) arena_bytes: Word,
    /// The fields of the [`Spread`](super::spread::Spread), or zeros.
    pub(super) spread: [Word; 3],
    pub first_local_rank: Word,
    /// The process that made this file: on a node, the node's.
    pub controller_pid: Word,
    /// Not zero once the workers are to leave.
    pub closing: Word,
    /// Commands up to this sequence number were interrupted.
    pub cancelled_through: Word,
    /// The user has been told of every failure up to this sequence number.
    pub reported_through: Word,
    /// The controller wants to be woken when a worker finishes this command.
    pub awaited: Counter,
    /// Grows when the controller asks the blocked workers whether they still are.
    pub roll_call: Word,
    pub verdict: Slot<VERDICT_WORDS>,
    pub account: Account,
    pub command_posted: Event,
    pub controller_needed: Event,
    pub peer_moved: Event,
    pub commands: Ring<COMMAND_WORDS>,
}

/// What one worker shows the others. It writes all but `lost`, `end`, `life`, `stopped` and
/// `replies_read`.
#[repr(C)]
pub struct Post {
    /// Not zero once the worker is ready.
    pub pid: Word,
    /// Not zero once its process has ended.
    pub lost: Word,
    /// Counts the workers that have had this post, in a session over several machines.
    pub life: Word,
    /// Not zero while its node sees that a signal has stopped it.
    pub stopped: Word,
    /// Why it is lost, for a controller on another machine.
    pub end: Text,
    /// The last command that it has finished.
    pub finished: Counter,
    pub commands_read: Counter,
    pub replies_read: Counter,
    pub account: Account,
    /// The packed source line of the command that it is running.
    pub running: Word,
    /// The number of its GPU plus one, or zero if it keeps its tensors on the host.
    pub(super) gpu: Word,
    /// Held by its tensors on GPUs.
    pub device_bytes: Word,
    /// Not zero while its GPUs have work that no wait has covered.
    pub device_work: Word,
    /// How often the session's engines have been aborted, as far as this worker has joined in.
    pub epoch: Word,
    /// Not zero while a library ties it to the others, so that it cannot be replaced alone.
    pub tied: Word,
    /// The text that says why it last began an abort.
    pub abort_reason: Text,
    pub collectives_entered: Word,
    pub history: [[Word; 3]; HISTORY_LENGTH],
    /// Two, because a worker can send and receive at once.
    pub slots: [Slot<RECORD_WORDS>; 2],
    /// Not mirrored to other machines.
    pub notes: [Note<NOTE_WORDS>; 2],
    /// The signal that it waits for.
    pub wait: Slot<WAIT_WORDS>,
    /// The last roll call that it has answered.
    pub answered: Word,
    pub symmetric: Directory,
    pub replies: Ring<REPLY_WORDS>,
}

impl Post {
    pub fn is_lost(&self) -> bool {
        self.lost.get() != 0
    }

    pub fn device(&self, rank: usize) -> Device {
        self.gpu
            .get()
            .checked_sub(1)
            .map_or(Device::Cpu(rank as u32), |gpu| Device::Cuda(gpu as u32))
    }

    pub fn set_device(&self, device: Device) {
        self.gpu.set(if let Device::Cuda(gpu) = device { u64::from(gpu) + 1 } else { 0 });
    }
}
