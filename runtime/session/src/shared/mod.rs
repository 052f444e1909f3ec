//! The memory that a controller and its workers share.
//!
//! One sparse file holds a [`Board`], a [`Post`] for each worker, and an arena of tensors for
//! each worker and for the controller. Every process maps it once, so an [`Address`] means the
//! same everywhere. Each field has one writer and there is no lock, so any process may die or
//! stop at any moment without blocking the others.

pub mod arena;
mod atomics;
pub mod event;
mod layout;
pub mod mirror;
pub mod note;
pub mod ring;
pub mod slot;
pub mod spread;
pub mod symmetric;

pub use layout::*;

use crate::os::{self, Mapping};
use atomics::{AtomicU32, AtomicU64, Ordering};
use meshell_api::{Error, ErrorKind, Result};
use slot::Slot;
use spread::Spread;
use std::fs::File;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, AtomicU16};
use std::sync::{Arc, Mutex, Once, PoisonError, Weak};
use symmetric::Listing;

/// The most workers that one session can have.
pub const MAX_WORKERS: usize = 256;
/// A multiple of every page size in use.
pub const PAGE: usize = 64 << 10;

/// An eighth of the usual address space, so that several large sessions fit.
const MOST_MAPPED: usize = 1 << 44;

/// An arena's size if the nodes' memory is unknown: more than one worker is likely to have.
const FAR_ARENA_BYTES: usize = 1 << 40;

/// An offset into the shared file.
pub type Address = u64;

/// Whose arena.
#[derive(Clone, Copy)]
pub enum Owner {
    Controller,
    Worker(usize),
}

pub struct Shared {
    mapping: Mapping,
    num_workers: usize,
    arena_bytes: usize,
    spread: Option<Spread>,
}

fn control_bytes(num_workers: usize) -> usize {
    (size_of::<Board>() + num_workers * size_of::<Post>()).next_multiple_of(PAGE)
}

impl Shared {
    pub fn create(
        num_workers: usize,
        num_groups: usize,
        spread: Option<Spread>,
    ) -> Result<Arc<Self>> {
        let arenas = num_workers + 1;
        // Twice the machine's memory leaves room for holes. Where address space is limited,
        // smaller arenas are better than no session.
        let wanted = (2 * os::physical_memory()).max(spread.map_or(0, |_| FAR_ARENA_BYTES));
        let mut arena_bytes = wanted.min(MOST_MAPPED / arenas).next_power_of_two();
        loop {
            match Self::lay_out(num_workers, num_groups, arena_bytes, spread) {
                Err(_) if arena_bytes > 16 << 20 => arena_bytes /= 2,
                outcome => return outcome,
            }
        }
    }

    /// A node passes the size that its controller chose.
    pub fn lay_out(
        num_workers: usize,
        num_groups: usize,
        arena_bytes: usize,
        spread: Option<Spread>,
    ) -> Result<Arc<Self>> {
        let rest = (num_workers + 1) * arena_bytes + spread.map_or(0, Spread::extra_bytes);
        let mapping = Mapping::create(control_bytes(num_workers) + rest).map_err(|error| {
            Error::new(ErrorKind::Os, format!("cannot set up the session's shared memory: {error}"))
        })?;
        let shared = Self { mapping, num_workers, arena_bytes, spread };
        let board = shared.board();
        if let Some(Spread { per_node, controller, here }) = spread {
            let values = [per_node, controller, here];
            board.spread.iter().zip(values).for_each(|(word, value)| word.set(value as u64));
        }
        board.num_workers.set(num_workers as u64);
        board.num_groups.set(num_groups as u64);
        board.arena_bytes.set(arena_bytes as u64);
        board.controller_pid.set(std::process::id().into());
        board.version.set(LAYOUT_VERSION);
        Ok(shared.enrol())
    }

    /// Maps what a controller created.
    pub fn open(file: File) -> Result<Arc<Self>> {
        let foreign =
            || Error::runtime("a worker can only be started by a session of the same version");
        let mapping =
            Mapping::open(file).ok().filter(|mapping| mapping.len() >= size_of::<Board>());
        let mut shared = Self {
            mapping: mapping.ok_or_else(foreign)?,
            num_workers: 0,
            arena_bytes: 0,
            spread: None,
        };
        if shared.board().version.get() != LAYOUT_VERSION {
            return Err(foreign());
        }
        shared.num_workers = shared.board().num_workers.get() as usize;
        shared.arena_bytes = shared.board().arena_bytes.get() as usize;
        let [per_node, controller, here] =
            shared.board().spread.each_ref().map(|it| it.get() as usize);
        shared.spread = (per_node > 0).then_some(Spread { per_node, controller, here });
        Ok(shared.enrol())
    }

    pub fn arena_bytes(&self) -> usize {
        self.arena_bytes
    }

    pub fn file(&self) -> &File {
        self.mapping.file()
    }

    pub fn num_workers(&self) -> usize {
        self.num_workers
    }

    pub fn num_groups(&self) -> usize {
        self.board().num_groups.get() as usize
    }

    pub fn board(&self) -> &Board {
        // SAFETY: the page-aligned mapping starts with a `Board`, which is all atomics: any
        // contents are valid, and others may write them at any time.
        unsafe { self.mapping.base().cast().as_ref() }
    }

    pub fn posts(&self) -> &[Post] {
        // SAFETY: one `Post` for each worker follows the `Board`, whose size keeps them aligned.
        // They are all atomics too.
        unsafe {
            let first = self.mapping.base().add(size_of::<Board>()).cast();
            NonNull::slice_from_raw_parts(first, self.num_workers).as_ref()
        }
    }

    pub fn post(&self, worker: usize) -> &Post {
        &self.posts()[worker]
    }

    /// The workers that are not lost.
    pub fn live(&self) -> impl Iterator<Item = (usize, &Post)> {
        self.posts().iter().enumerate().filter(|(_, post)| !post.is_lost())
    }

    /// Where `bytes` at `address` lie in this process.
    pub fn pointer(&self, address: Address, bytes: usize) -> NonNull<u8> {
        let offset = address as usize;
        assert!(
            offset.checked_add(bytes).is_some_and(|end| end <= self.mapping.len()),
            "address out of range"
        );
        // SAFETY: just checked to be inside the mapping.
        unsafe { self.mapping.base().add(offset) }
    }

    /// The `length` bytes at `address`.
    ///
    /// # Safety
    /// Their owner has lent them: it neither writes nor frees them while the slice lives.
    pub unsafe fn bytes(&self, address: Address, length: usize) -> &[u8] {
        // SAFETY: in bounds by `pointer`, and unchanging by the caller's promise.
        unsafe { std::slice::from_raw_parts(self.pointer(address, length).as_ptr(), length) }
    }

    /// Copies `bytes` to `address`. One aligned integer is stored in one piece, as a flag must be.
    ///
    /// # Safety
    /// Their owner has lent the bytes at `address` for writing, and `bytes` lie elsewhere.
    pub unsafe fn store(&self, address: Address, bytes: &[u8]) {
        let target = self.pointer(address, bytes.len()).as_ptr();
        let is_aligned = target.addr().is_multiple_of(bytes.len());
        // SAFETY: in bounds by `pointer`, ours by the caller's promise, and aligned where it matters.
        unsafe {
            match *bytes {
                [a] => AtomicU8::from_ptr(target).store(a, Ordering::Release),
                [a, b] if is_aligned => AtomicU16::from_ptr(target.cast())
                    .store(u16::from_ne_bytes([a, b]), Ordering::Release),
                [a, b, c, d] if is_aligned => AtomicU32::from_ptr(target.cast())
                    .store(u32::from_ne_bytes([a, b, c, d]), Ordering::Release),
                [a, b, c, d, e, f, g, h] if is_aligned => AtomicU64::from_ptr(target.cast())
                    .store(u64::from_ne_bytes([a, b, c, d, e, f, g, h]), Ordering::Release),
                _ => target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
            }
        }
    }

    /// The inverse of [`Self::pointer`]; `None` for private memory.
    pub fn address(&self, pointer: *const u8) -> Option<Address> {
        let offset = pointer.addr().checked_sub(self.mapping.base().addr().get())?;
        (offset < self.mapping.len()).then_some(offset as Address)
    }

    pub fn arena_start(&self, owner: Owner) -> usize {
        let index = match owner {
            Owner::Worker(worker) => worker,
            Owner::Controller => self.num_workers,
        };
        control_bytes(self.num_workers) + index * self.arena_bytes
    }

    fn account(&self, owner: Owner) -> &Account {
        match owner {
            Owner::Worker(worker) => &self.post(worker).account,
            Owner::Controller => &self.board().account,
        }
    }

    /// Bytes claimed but not yet touched, which the system still counts as free.
    fn untouched(&self) -> u64 {
        let accounts = self.posts().iter().map(|post| &post.account).chain([&self.board().account]);
        let claimed: u64 = accounts.map(|account| account.claimed.get()).sum();
        claimed.saturating_sub(self.mapping.resident())
    }

    /// Makes every check of free memory in this process allow for [`Self::untouched`].
    fn enrol(self) -> Arc<Self> {
        static OPEN: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());
        static HOOK: Once = Once::new();
        let open = || OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        HOOK.call_once(|| {
            meshell_tensor::add_promised_bytes_hook(Box::new(move || {
                open().iter().filter_map(Weak::upgrade).map(|shared| shared.untouched()).sum()
            }));
        });
        let shared = Arc::new(self);
        let mut open = open();
        open.retain(|shared| shared.strong_count() > 0);
        open.push(Arc::downgrade(&shared));
        shared
    }

    /// In a worker process, maps the controller's other sessions, so that checks of free memory
    /// allow for them too while the result lives.
    fn siblings(&self) -> Vec<Arc<Self>> {
        let controller = self.board().controller_pid.get() as u32;
        if controller == std::process::id() {
            return vec![];
        }
        self.mapping
            .others_of(controller)
            .into_iter()
            .filter_map(|file| Self::open(file).ok())
            .collect()
    }

    /// Marks workers as lost, unless they are already. `end` continues the words "worker 3".
    pub fn lose(&self, ranks: Range<usize>, end: &str) {
        for post in self.posts()[ranks].iter().filter(|post| !post.is_lost()) {
            write_text(&post.end, end);
            post.lost.set(1);
        }
        self.board().controller_needed.notify();
        self.board().peer_moved.notify();
        self.hasten_all();
    }

    /// Tells this machine's workers to leave.
    pub fn close(&self) {
        self.board().closing.set(1);
        self.board().command_posted.notify();
        self.board().peer_moved.notify();
    }

    /// Gives a worker's memory back to the system. Nothing may use it any more.
    pub fn release(&self, worker: usize) -> std::io::Result<()> {
        let account = &self.post(worker).account;
        account.in_use.set(0);
        account.claimed.set(0);
        account.releasing.set(0);
        self.mapping.release(self.arena_start(Owner::Worker(worker)), self.arena_bytes)
    }

    /// Clears what a lost worker left, for a successor that starts after command `finished`.
    /// No other worker may be running a command.
    pub fn reset(&self, worker: usize, finished: u64) -> std::io::Result<()> {
        self.release(worker)?;
        let post = self.post(worker);
        post.slots.iter().for_each(Slot::vacate);
        post.wait.vacate();
        if let Some(spread) = self.spread.filter(|_| !self.is_far(Owner::Worker(worker))) {
            self.hatch(spread.desk_of(Owner::Worker(worker))).desk.errand.vacate();
        }
        post.symmetric.listings().iter().for_each(Listing::vacate);
        post.finished.set(finished);
        post.commands_read.set(self.board().commands.head());
        post.tied.set(0);
        post.replies_read.set(post.replies.head());
        // Its GPU stays, since no `init_ccl` is repeated if NVSHMEM chose it.
        [&post.device_bytes, &post.device_work].iter().for_each(|word| word.set(0));
        for word in [&post.pid, &post.stopped, &post.running, &post.collectives_entered, &post.lost]
        {
            word.set(0);
        }
        Ok(())
    }
}
