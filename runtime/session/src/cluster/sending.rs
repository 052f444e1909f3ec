//! The sending thread of a link.
//!
//! Each round sends a bounded piece of bulk data, then the words that have changed, then whatever
//! vouches for both. So an interrupt or a reply never queues behind a whole tensor.

use super::errands::Errand;
use super::messages::{Message, Receipt, queue};
use super::relay::{HEARTBEAT, Peer, Relay};
use crate::controller::lock;
use crate::shared::event::linger;
use crate::shared::mirror::Shadow;
use crate::shared::slot::Phase;
use crate::shared::{Address, Owner, Post};
use crate::wire::Seq;
use crate::worker::POLL;
use meshell_link::{LinkError, Sender};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

/// The bulk data of one round, and so of one frame.
const PIECE: usize = 128 << 10;
/// After its last traffic, a link keeps looking for unannounced changes for this long.
const LIVELY_FOR: Duration = Duration::from_millis(200);

pub enum Job {
    Say(Message),
    /// The other site's errand. `done` counts the bytes sent of the last part.
    Serve {
        receipt: Receipt,
        length: usize,
        parts: Vec<(Address, usize)>,
        done: usize,
    },
    /// An errand of this site that writes.
    Put {
        receipt: Receipt,
        length: usize,
        address: Address,
        life: u64,
        done: usize,
    },
}

struct Outlet<'a> {
    relay: &'a Relay,
    peer: &'a Peer,
    sender: Sender,
    has_queued: bool,
    bulk: VecDeque<Job>,
    /// What follows this round's words.
    closers: Vec<Message>,
    /// For each desk, the first ticket that has not been looked at.
    next_tickets: Vec<u64>,
    board: Shadow,
    /// For each worker of this site, the life that the shadow is of.
    posts: Vec<(u64, Shadow)>,
    cancelled_through: Seq,
}

/// A failure needs no report, since the receiving thread meets it too.
pub fn run(relay: &Relay, peer: &Peer, sender: Sender) {
    let socket = sender.socket();
    let outlet = Outlet {
        relay,
        peer,
        sender,
        has_queued: false,
        bulk: VecDeque::new(),
        closers: vec![],
        next_tickets: vec![0; relay.spread.num_desks()],
        board: Shadow::default(),
        posts: relay.shared.ranks_at(relay.spread.here).map(|_| Default::default()).collect(),
        cancelled_through: 0,
    };
    if outlet.run().is_err() {
        socket.close();
    }
}

impl Outlet<'_> {
    fn run(mut self) -> Result<(), LinkError> {
        let (peer, bell) = (self.peer, self.relay.bell(self.peer.site));
        // It tells a node that has dialled this one that the link is in use.
        self.send(&Message::Heartbeat, &[])?;
        let (mut last_sent, mut last_traffic) = (Instant::now(), Instant::now());
        while !peer.has_ended.load(SeqCst) {
            let rings = bell.rings();
            let is_stirred = peer.is_stirred.swap(false, SeqCst);
            let is_last = self.round()?;
            let (now, has_spoken) = (Instant::now(), self.has_queued);
            if has_spoken || is_stirred {
                last_traffic = now;
            }
            if !has_spoken && now - last_sent >= HEARTBEAT {
                last_sent = now;
                // They would in time fill the buffers of a controller that is suspended.
                if !(peer.site == self.relay.spread.controller && peer.is_quiet.load(SeqCst)) {
                    self.send(&Message::Heartbeat, &[])?;
                }
            }
            if std::mem::take(&mut self.has_queued) {
                self.sender.flush()?;
                last_sent = now;
            }
            if is_last {
                break;
            }
            let was_rung = || bell.rings() != rings;
            if !self.bulk.is_empty() || has_spoken && linger(0, was_rung) {
                continue;
            }
            if now - last_traffic < LIVELY_FOR || self.is_busy() {
                bell.sleep(POLL, was_rung);
            } else {
                peer.is_dozing.store(true, SeqCst);
                let until_heartbeat = HEARTBEAT.saturating_sub(now - last_sent);
                bell.sleep(until_heartbeat, || was_rung() || peer.is_stirred.load(SeqCst));
                peer.is_dozing.store(false, SeqCst);
            }
        }
        Ok(())
    }

    /// Whether a worker at either end is doing something that the other end may be waiting on.
    fn is_busy(&self) -> bool {
        let Relay { shared, spread, .. } = self.relay;
        let has_commands = |post: &Post| post.commands_read.get() < shared.board().commands.head();
        let is_busy = |post: &Post| {
            post.slots.iter().any(|slot| slot.mark().phase() != Phase::Vacant)
                || self.relay.carries_commands(self.peer.site) && has_commands(post)
        };
        let ranks = shared.ranks_at(spread.here).chain(shared.ranks_at(self.peer.site));
        ranks.map(|rank| shared.post(rank)).any(|post| !post.is_lost() && is_busy(post))
    }

    fn send(&mut self, message: &Message, bytes: &[u8]) -> Result<(), LinkError> {
        self.has_queued = true;
        queue(&mut self.sender, message, bytes)
    }

    /// Returns whether it has said farewell.
    fn round(&mut self) -> Result<bool, LinkError> {
        for job in std::mem::take(&mut *lock(&self.peer.jobs)) {
            match job {
                Job::Say(message) => self.closers.push(message),
                bulk => self.bulk.push_back(bulk),
            }
        }
        (0..self.next_tickets.len()).for_each(|desk| self.take_errand(desk));
        let mut budget = PIECE;
        while budget > 0
            && let Some(job) = self.bulk.pop_front()
        {
            budget = budget.saturating_sub(self.advance(job)?);
        }
        self.send_words()?;
        let closers = std::mem::take(&mut self.closers);
        closers.iter().try_for_each(|message| self.send(message, &[]))?;
        Ok(closers.iter().any(|message| matches!(message, Message::Farewell(_))))
    }

    /// Takes on the part of a new errand that concerns the other end.
    fn take_errand(&mut self, desk: usize) {
        let Relay { shared, spread, .. } = self.relay;
        let slot = &shared.hatch(desk).desk.errand;
        if slot.mark().ticket() < self.next_tickets[desk] {
            return;
        }
        let Some((mark, words)) = slot.read() else { return };
        self.next_tickets[desk] = mark.ticket() + 1;
        let (errand, receipt) =
            (Errand::from_words(&words), Receipt { desk, ticket: mark.ticket() });
        let parts: Vec<(Address, usize)> = (errand.addresses.iter().enumerate())
            .filter(|&(_, &address)| spread.site_of(shared.owner_of(address)) == self.peer.site)
            .map(|(index, &address)| (address, errand.offset(index)))
            .collect();
        let (length, Some(&(address, _))) = (errand.length, parts.first()) else { return };
        match shared.owner_of(address) {
            Owner::Worker(rank) if errand.writes => {
                let life = shared.post(rank).life.get();
                self.bulk.push_back(Job::Put { receipt, length, address, life, done: 0 });
            }
            _ => self.closers.push(Message::Ask { receipt, length, parts }),
        }
    }

    /// Sends a piece of `job`, keeps the rest for later, and returns the size of the piece.
    fn advance(&mut self, mut job: Job) -> Result<usize, LinkError> {
        let shared = &self.relay.shared;
        let size = match &mut job {
            Job::Serve { receipt, length, parts, done } => {
                let Some(&(address, offset)) = parts.last().filter(|_| *length > 0) else {
                    self.closers.push(Message::Answer(*receipt));
                    return Ok(0);
                };
                let size = PIECE.min(*length - *done);
                // SAFETY: the owner has lent them. If it has withdrawn and writes them meanwhile,
                // the words that precede the answer say so, and nobody uses what was read.
                let bytes = unsafe { shared.bytes(address + *done as u64, size) };
                self.send(&Message::Data { receipt: *receipt, offset: offset + *done }, bytes)?;
                *done = (*done + size) % *length;
                if *done == 0 {
                    parts.pop();
                }
                size
            }
            Job::Put { receipt, length, address, life, done } => {
                if done == length {
                    self.closers.push(Message::Ask { receipt: *receipt, length: 0, parts: vec![] });
                    return Ok(0);
                }
                let (hatch, size) = (shared.hatch(receipt.desk), PIECE.min(*length - *done));
                let start = hatch.outgoing.as_ptr().wrapping_add(*done);
                // SAFETY: within the window. The copy counts only if the errand outlasted it.
                let bytes = unsafe { std::slice::from_raw_parts(start, size) }.to_vec();
                if !hatch.desk.errand.still_holds(receipt.ticket) {
                    return Ok(0);
                }
                let address = *address + *done as u64;
                self.send(&Message::Write { address, life: *life }, &bytes)?;
                *done += size;
                size
            }
            Job::Say(_) => return Ok(0),
        };
        self.bulk.push_front(job);
        Ok(size)
    }

    fn send_words(&mut self) -> Result<(), LinkError> {
        let (Relay { shared, spread, .. }, site) = (self.relay, self.peer.site);
        let mut messages = vec![];
        for (rank, (known, shadow)) in shared.ranks_at(spread.here).zip(&mut self.posts) {
            let (post, life) = (shared.post(rank), shared.post(rank).life.get());
            if life == 0 {
                continue;
            }
            if std::mem::replace(known, life) != life {
                *shadow = Shadow::default();
            }
            let patch = shared.post_patch(post, site == spread.controller, shadow);
            messages.extend((!patch.is_empty()).then_some(Message::Post { rank, life, patch }));
        }
        if spread.here == spread.controller {
            let patch = shared.board_patch(shared.ranks_at(site), &mut self.board);
            messages.extend((!patch.is_empty()).then_some(Message::Board(patch)));
        }
        // Read last and sent first, since it explains what the workers have done.
        let cancelled = shared.board().cancelled_through.get();
        if std::mem::replace(&mut self.cancelled_through, cancelled) != cancelled {
            self.send(&Message::CancelledThrough(cancelled), &[])?;
        }
        messages.iter().try_for_each(|message| self.send(message, &[]))
    }
}
