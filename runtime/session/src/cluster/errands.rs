//! Reading and writing the arenas of other machines.
//!
//! The bytes pass through the owner's windows, so an owner may abandon an errand at any moment
//! without the relay touching memory that has since been freed. A site answers an errand only after
//! it has sent its words afresh, so whoever has read a peer's bytes also sees if it had withdrawn.

use crate::collective::stalled;
use crate::shared::event::linger;
use crate::shared::spread::{ERRAND_WORDS, Hatch, Spread, WINDOW};
use crate::shared::{Address, Owner, Shared};
use crate::wire::Stall;
use crate::worker::{POLL, Worker};
use meshell_api::{Error, ErrorKind, Result};

/// Parts lie in a window this far apart at least, so they are aligned for any dtype.
const ALIGNMENT: usize = 64;

/// Moves `length` bytes for each address. With none, it only brings both sites' words up to date.
pub struct Errand {
    pub writes: bool,
    pub length: usize,
    pub addresses: Vec<Address>,
}

impl Errand {
    fn to_words(&self) -> [u64; ERRAND_WORDS] {
        let (mut words, count) = ([0; ERRAND_WORDS], self.addresses.len());
        words[..3].copy_from_slice(&[self.writes.into(), self.length as u64, count as u64]);
        words[3..3 + count].copy_from_slice(&self.addresses);
        words
    }

    pub fn from_words([writes, length, count, addresses @ ..]: &[u64; ERRAND_WORDS]) -> Self {
        let addresses = addresses[..*count as usize].to_vec();
        Self { writes: *writes != 0, length: *length as usize, addresses }
    }

    /// Where the bytes for the address at `index` lie in the window.
    pub fn offset(&self, index: usize) -> usize {
        index * self.length.next_multiple_of(ALIGNMENT)
    }
}

/// The most bytes that one errand reads from each of `count` addresses.
pub fn most_of_each(count: usize) -> usize {
    WINDOW / count.max(1) / ALIGNMENT * ALIGNMENT
}

/// Runs one owner's errands, in a session over several machines.
#[derive(Clone, Copy)]
pub struct Courier<'a> {
    shared: &'a Shared,
    owner: Owner,
    /// The worker that is the owner, if its errands are part of a command.
    worker: Option<&'a Worker>,
    is_interruptible: bool,
}

impl<'a> Courier<'a> {
    /// One that only a lost node or the end of the session stops.
    pub fn new(shared: &'a Shared, owner: Owner) -> Self {
        Self { shared, owner, worker: None, is_interruptible: false }
    }

    pub fn of_controller(shared: &'a Shared) -> Self {
        Self { is_interruptible: true, ..Self::new(shared, Owner::Controller) }
    }

    fn check_wanted(&self) -> Result<()> {
        match self.worker {
            Some(worker) => worker.check_interrupt(),
            None if self.shared.board().closing.get() != 0 => {
                Err(Error::runtime("the session was shut down"))
            }
            None if self.is_interruptible => meshell_tensor::check_interrupt(),
            None => Ok(()),
        }
    }

    fn spread(&self) -> Spread {
        self.shared.spread().expect("only a session over several machines has far addresses")
    }

    fn hatch(&self) -> Hatch<'a> {
        self.shared.hatch(self.spread().desk_of(self.owner))
    }

    fn is_linked(&self, owner: Owner) -> bool {
        self.shared.exchange().linked[self.spread().site_of(owner)].get() != 0
    }

    /// Waits until each site has answered or `is_hopeless`, and returns an owner that has not.
    fn run(&self, errand: &Errand, is_hopeless: impl Fn(Owner) -> bool) -> Result<Option<Owner>> {
        let (desk, spread) = (self.hatch().desk, self.spread());
        self.check_wanted()?;
        desk.errand.publish(&errand.to_words());
        self.shared.hasten_all();
        let ticket = desk.errand.mark().ticket();
        let unanswered = || {
            let owners = errand.addresses.iter().map(|&address| self.shared.owner_of(address));
            owners.filter(|&owner| desk.answered[spread.site_of(owner)].get() <= ticket)
        };
        let is_over = || unanswered().all(&is_hopeless);
        let mut wanted = Ok(());
        if !linger(0, is_over) {
            while wanted.is_ok() && !is_over() {
                desk.answer_came.sleep(Some(POLL), is_over);
                wanted = self.check_wanted();
            }
        }
        let silent = unanswered().next();
        desk.errand.vacate();
        wanted.map(|()| silent)
    }

    /// A broken link alone is no answer: the controller soon says which node it has cost.
    fn transfer(&self, errand: &Errand) -> Result<()> {
        let is_gone = |owner| match owner {
            Owner::Worker(rank) => self.shared.post(rank).is_lost() && !self.is_linked(owner),
            Owner::Controller => false,
        };
        match (self.run(errand, is_gone)?, self.worker) {
            (Some(Owner::Worker(rank)), Some(worker)) => {
                Err(stalled(worker, Stall::PeerLost(rank)))
            }
            (Some(Owner::Worker(rank)), None) => {
                let message = format!("worker {rank} was lost during a copy");
                Err(Error::new(ErrorKind::WorkerLost, message).with(|it| it.workers = vec![rank]))
            }
            _ => Ok(()),
        }
    }

    /// Fetches up to [`most_of_each`] bytes from each address, and returns where they lie until
    /// the next errand.
    pub fn read_each(&self, addresses: Vec<Address>, length: usize) -> Result<Vec<*const u8>> {
        assert!(length <= most_of_each(addresses.len()), "more than a window holds");
        let errand = Errand { writes: false, length, addresses };
        self.transfer(&errand)?;
        let window = self.hatch().incoming.as_ptr().cast_const();
        let place = |index| window.wrapping_add(errand.offset(index));
        Ok((0..errand.addresses.len()).map(place).collect())
    }

    pub fn read(&self, address: Address, into: &mut [u8]) -> Result<()> {
        for (start, into) in (address..).step_by(WINDOW).zip(into.chunks_mut(WINDOW)) {
            let fetched = self.read_each(vec![start], into.len())?[0];
            // SAFETY: the window holds this many bytes, and stays as it is until our next errand.
            into.copy_from_slice(unsafe { std::slice::from_raw_parts(fetched, into.len()) });
        }
        Ok(())
    }

    /// Returns once the bytes have arrived. One aligned integer arrives in one piece.
    pub fn write(&self, address: Address, bytes: &[u8]) -> Result<()> {
        let window = self.hatch().outgoing.as_ptr();
        for (start, bytes) in (address..).step_by(WINDOW).zip(bytes.chunks(WINDOW)) {
            // SAFETY: the window is large enough and ours to write. If the relay is still reading
            // it for an abandoned errand, it notices and drops what it read.
            unsafe { window.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            self.transfer(&Errand { writes: true, length: bytes.len(), addresses: vec![start] })?;
        }
        Ok(())
    }

    /// Exchanges the latest words with the nodes of these workers. False if one has no link.
    pub fn compare_words(&self, ranks: impl IntoIterator<Item = usize>) -> Result<bool> {
        let far = ranks.into_iter().map(Owner::Worker).filter(|&owner| self.shared.is_far(owner));
        let addresses: Vec<_> =
            far.map(|owner| self.shared.arena_start(owner) as Address).collect();
        if addresses.is_empty() {
            return Ok(true);
        }
        let errand = Errand { writes: false, length: 0, addresses };
        Ok(self.run(&errand, |owner| !self.is_linked(owner))?.is_none())
    }
}

impl Worker {
    pub(crate) fn courier(&self) -> Courier<'_> {
        Courier { worker: Some(self), ..Courier::new(&self.shared, Owner::Worker(self.rank())) }
    }

    /// Waits until every node has seen what this one has written, and the other way round.
    pub(crate) fn catch_up_with_nodes(&self) -> Result<()> {
        self.courier().compare_words(0..self.world_size()).map(drop)
    }

    /// The index of this worker's node: 0 in a session on one machine.
    pub fn node(&self) -> usize {
        self.shared.spread().map_or(0, |spread| spread.here)
    }

    /// How many nodes the session has. Each has the same number of consecutive workers.
    pub fn num_nodes(&self) -> usize {
        self.shared.num_nodes()
    }

    /// This worker's place among those of its machine, which may run several nodes.
    pub fn local_rank(&self) -> usize {
        let first = self.shared.board().first_local_rank.get() as usize;
        first + self.rank() - self.shared.ranks_at(self.node()).start
    }

    /// Whether worker `rank` is on this worker's node.
    pub fn is_beside(&self, rank: usize) -> bool {
        !self.shared.is_far(Owner::Worker(rank))
    }
}
