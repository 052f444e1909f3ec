//! What a session over several machines adds to the shared memory.
//!
//! Each *site* (a node, or a controller without workers) has a file of its own with the same
//! layout, so an address means the same everywhere. Only the arenas of a site's own owners hold
//! anything. The rest is reached by an errand, which an owner leaves on its [`Desk`] for the relay.

use super::atomics::{AtomicU64, Ordering};
use super::event::Event;
use super::slot::Slot;
use super::{Address, MAX_WORKERS, Owner, PAGE, Shared, Text, Word, control_bytes};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::ptr::NonNull;
use std::time::Duration;

/// The most bytes that one errand moves.
pub const WINDOW: usize = 4 << 20;
pub const ERRAND_WORDS: usize = 3 + MAX_WORKERS;
const MAX_SITES: usize = MAX_WORKERS + 1;
/// A desk, then its incoming window, then its outgoing one.
const DESK_BYTES: usize = PAGE + 2 * WINDOW;
const _: () = assert!(size_of::<Desk>() <= PAGE && size_of::<Exchange>() <= PAGE);

/// Where the workers and the controller are, as one site sees it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Spread {
    pub per_node: usize,
    /// 0 if the controller's machine is node 0, and otherwise the number of nodes.
    pub controller: usize,
    pub here: usize,
}

impl Spread {
    pub fn ranks_of(self, node: usize) -> Range<usize> {
        node * self.per_node..(node + 1) * self.per_node
    }

    /// One for each worker of a node, and the last for the controller.
    pub fn num_desks(self) -> usize {
        self.per_node + 1
    }

    pub fn desk_of(self, owner: Owner) -> usize {
        match owner {
            Owner::Worker(rank) => rank % self.per_node,
            Owner::Controller => self.per_node,
        }
    }

    pub fn site_of(self, owner: Owner) -> usize {
        match owner {
            Owner::Worker(rank) => rank / self.per_node,
            Owner::Controller => self.controller,
        }
    }

    pub(super) fn extra_bytes(self) -> usize {
        PAGE + self.num_desks() * DESK_BYTES
    }
}

/// Tells the relay that there is something to send. Anyone may ring it.
#[repr(C)]
pub struct Bell {
    rings: AtomicU64,
    event: Event,
}

impl Bell {
    pub fn ring(&self) {
        self.rings.fetch_add(1, Ordering::SeqCst);
        self.event.notify();
    }

    pub fn rings(&self) -> u64 {
        self.rings.load(Ordering::SeqCst)
    }

    pub fn sleep(&self, timeout: Duration, ready: impl FnOnce() -> bool) {
        self.event.sleep(Some(timeout), ready);
    }
}

#[repr(C)]
pub struct Exchange {
    /// For the links that the controller is one end of.
    pub controller_bell: Bell,
    pub peer_bell: Bell,
    /// Not zero while there is a link to that site.
    pub linked: [Word; MAX_SITES],
    /// On a node, the text of the controller's address and of the secret, for workers that call it.
    pub controller_address: Text,
    pub secret: [Word; 4096],
}

#[repr(C)]
pub struct Desk {
    pub errand: Slot<ERRAND_WORDS>,
    /// For each site, one more than the ticket of the last errand that it has done.
    pub answered: [Word; MAX_SITES],
    pub answer_came: Event,
}

/// A desk and its windows. The relay writes `incoming`, and the owner `outgoing`.
pub struct Hatch<'a> {
    pub desk: &'a Desk,
    pub incoming: NonNull<u8>,
    pub outgoing: NonNull<u8>,
}

impl Shared {
    /// `None` for a session on one machine.
    pub fn spread(&self) -> Option<Spread> {
        self.spread
    }

    pub fn num_nodes(&self) -> usize {
        self.spread.map_or(1, |spread| self.num_workers / spread.per_node)
    }

    /// The workers of a site: none, for a controller that has none.
    pub fn ranks_at(&self, site: usize) -> Range<usize> {
        match self.spread {
            Some(spread) if site < self.num_nodes() => spread.ranks_of(site),
            Some(_) => 0..0,
            None => 0..self.num_workers,
        }
    }

    /// Whether `owner` is on another machine.
    pub fn is_far(&self, owner: Owner) -> bool {
        self.spread.is_some_and(|spread| spread.site_of(owner) != spread.here)
    }

    /// Whether the bytes at `address` are on another machine.
    pub fn lies_far(&self, address: Address) -> bool {
        self.spread.is_some() && self.is_far(self.owner_of(address))
    }

    pub fn owner_of(&self, address: Address) -> Owner {
        let offset = (address as usize).saturating_sub(control_bytes(self.num_workers));
        match offset / self.arena_bytes {
            rank if rank < self.num_workers => Owner::Worker(rank),
            _ => Owner::Controller,
        }
    }

    fn after_arenas(&self, offset: usize, bytes: usize) -> NonNull<u8> {
        let end = self.arena_start(Owner::Controller) + self.arena_bytes;
        self.pointer((end + offset) as Address, bytes)
    }

    /// Only a session with a [`Spread`] has one.
    pub fn exchange(&self) -> &Exchange {
        // SAFETY: a page of the mapping that nothing else uses, and all atomics.
        unsafe { self.after_arenas(0, PAGE).cast().as_ref() }
    }

    pub fn hatch(&self, desk: usize) -> Hatch<'_> {
        let start = self.after_arenas(PAGE + desk * DESK_BYTES, DESK_BYTES);
        // SAFETY: all within those bytes, which nothing else uses. A desk is all atomics.
        unsafe {
            let incoming = start.add(PAGE);
            Hatch { desk: start.cast().as_ref(), incoming, outgoing: incoming.add(WINDOW) }
        }
    }

    /// Has what changed here sent at once, between the controller and the nodes. Otherwise it
    /// goes with the relay's next look.
    pub fn hasten_commands(&self) {
        if self.spread.is_some() {
            self.exchange().controller_bell.ring();
        }
    }

    /// As [`Self::hasten_commands`], but on every link that has workers at both ends.
    pub fn hasten_workers(&self) {
        let Some(spread) = self.spread else { return };
        if !self.ranks_at(spread.controller).is_empty() {
            self.exchange().controller_bell.ring();
        }
        self.exchange().peer_bell.ring();
    }

    /// As [`Self::hasten_commands`], but on every link.
    pub fn hasten_all(&self) {
        if self.spread.is_some() {
            self.exchange().controller_bell.ring();
            self.exchange().peer_bell.ring();
        }
    }
}
