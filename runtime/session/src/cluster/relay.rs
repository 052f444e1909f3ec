//! One site's links to the others, each with a thread that sends and one that receives.
//!
//! The receiving thread never waits for anything but its socket, so no link can hold up another,
//! and any bytes at all count as a sign of life.

use super::messages::{Message, Order, Receipt};
use super::sending::{self, Job};
use crate::controller::lock;
use crate::os;
use crate::shared::spread::{Bell, Spread, WINDOW};
use crate::shared::{Address, Owner, Shared};
use meshell_link::{Link, LinkError, Receiver, Socket};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

/// A link with nothing to say sends a heartbeat this often.
pub const HEARTBEAT: Duration = Duration::from_millis(500);
/// A node that is silent for this long is gone.
const LONGEST_SILENCE: Duration = Duration::from_millis(3500);
/// A controller may be suspended by Ctrl-Z, so it is gone only when its machine stops answering.
const LONGEST_UNACKNOWLEDGED: Duration = Duration::from_secs(5);
/// How long the other sites get to read a farewell.
const LONGEST_FAREWELL: Duration = Duration::from_secs(1);

pub const SILENT: &str = "fell silent";

/// What a link reports to the controller or the node that it belongs to.
pub struct News {
    pub site: usize,
    pub serial: u64,
    pub what: Happening,
}

pub enum Happening {
    Order(Order),
    Farewell(Option<String>),
    /// The text continues the words "node 2".
    Broken(String),
}

/// The other end of one link.
pub struct Peer {
    pub site: usize,
    pub serial: u64,
    socket: Socket,
    /// Whether its messages still count. It is held while one takes effect.
    is_heeded: Mutex<bool>,
    pub has_ended: AtomicBool,
    /// It has missed several heartbeats.
    pub is_quiet: AtomicBool,
    pub jobs: Mutex<Vec<Job>>,
    /// Something has come since the sending thread last looked.
    pub is_stirred: AtomicBool,
    /// The sending thread looks only as often as it sends heartbeats.
    pub is_dozing: AtomicBool,
}

pub struct Relay {
    pub shared: Arc<Shared>,
    pub spread: Spread,
    peers: Mutex<Vec<Option<Arc<Peer>>>>,
    /// For each desk, held while its incoming window is written.
    windows: Vec<Mutex<()>>,
    news: mpsc::Sender<News>,
}

impl Relay {
    pub fn new(shared: &Arc<Shared>, spread: Spread) -> (Arc<Self>, mpsc::Receiver<News>) {
        let (news, listener) = mpsc::channel();
        let peers = Mutex::new(vec![None; shared.num_nodes() + 1]);
        let windows = (0..spread.num_desks()).map(|_| Mutex::default()).collect();
        (Arc::new(Self { shared: shared.clone(), spread, peers, windows, news }), listener)
    }

    /// Whether the controller is at one end of the link to `site`.
    pub fn carries_commands(&self, site: usize) -> bool {
        [site, self.spread.here].contains(&self.spread.controller)
    }

    pub fn bell(&self, site: usize) -> &Bell {
        let exchange = self.shared.exchange();
        if self.carries_commands(site) { &exchange.controller_bell } else { &exchange.peer_bell }
    }

    fn peer(&self, site: usize) -> Option<Arc<Peer>> {
        lock(&self.peers).get(site)?.clone()
    }

    /// The serial number of the node at `site`, if there is a link to it.
    pub fn serial_of(&self, site: usize) -> Option<u64> {
        self.peer(site).map(|peer| peer.serial)
    }

    pub fn is_quiet(&self, site: usize) -> bool {
        self.peer(site).is_some_and(|peer| peer.is_quiet.load(SeqCst))
    }

    /// Starts to mirror over `link`, in place of any earlier link to that site.
    pub fn attach(self: &Arc<Self>, link: Link, site: usize, serial: u64) {
        self.detach(site, Some("it was replaced".to_owned()));
        let peer = Arc::new(Peer {
            site,
            serial,
            socket: link.socket(),
            is_heeded: Mutex::new(true),
            has_ended: false.into(),
            is_quiet: false.into(),
            jobs: Mutex::default(),
            is_stirred: false.into(),
            is_dozing: false.into(),
        });
        lock(&self.peers)[site] = Some(peer.clone());
        self.shared.exchange().linked[site].set(1);
        let (sender, receiver) = link.split();
        let (relay, to) = (self.clone(), peer.clone());
        let sending = super::spawn("relay out", move || sending::run(&relay, &to, sender));
        let (relay, from) = (self.clone(), peer.clone());
        let receive = move || relay.end(&from, relay.receive(&from, receiver));
        if let Err(error) = sending.and_then(|()| super::spawn("relay in", receive)) {
            self.end(&peer, Happening::Broken(format!("could not be served: {error}")));
        }
    }

    fn end(&self, peer: &Peer, what: Happening) {
        peer.socket.close();
        peer.has_ended.store(true, SeqCst);
        self.bell(peer.site).ring();
        self.report(peer, what);
    }

    fn report(&self, peer: &Peer, what: Happening) {
        // Nobody listens once the session is over.
        let _ = self.news.send(News { site: peer.site, serial: peer.serial, what });
    }

    /// Bids a site farewell. Nothing that it says has any effect once this returns.
    pub fn detach(&self, site: usize, reason: Option<String>) -> Option<Arc<Peer>> {
        let peer = lock(&self.peers).get_mut(site)?.take()?;
        *lock(&peer.is_heeded) = false;
        self.shared.exchange().linked[site].set(0);
        self.assign(&peer, Job::Say(Message::Farewell(reason)));
        Some(peer)
    }

    /// Ends every link.
    pub fn close(&self) {
        let sites = 0..=self.shared.num_nodes();
        let peers: Vec<_> = sites.filter_map(|site| self.detach(site, None)).collect();
        let start = Instant::now();
        for peer in peers {
            while !peer.has_ended.load(SeqCst) && start.elapsed() < LONGEST_FAREWELL {
                std::thread::sleep(Duration::from_millis(1));
            }
            peer.socket.close();
        }
    }

    /// Sends an order after the words as they are now. False if there is no link.
    pub fn order(&self, site: usize, order: Order) -> bool {
        let job = Job::Say(Message::Order(order));
        self.peer(site).map(|peer| self.assign(&peer, job)).is_some()
    }

    fn assign(&self, peer: &Peer, job: Job) {
        lock(&peer.jobs).push(job);
        self.bell(peer.site).ring();
    }

    /// Waits for the message from `site` that is taking effect, if one is.
    pub fn settle(&self, site: usize) {
        if let Some(peer) = self.peer(site) {
            drop(lock(&peer.is_heeded));
        }
    }

    fn receive(&self, peer: &Peer, mut receiver: Receiver) -> Happening {
        let is_controller = peer.site == self.spread.controller;
        if is_controller {
            os::limit_unacknowledged(&peer.socket, LONGEST_UNACKNOWLEDGED);
        }
        loop {
            let received = receiver.receive_within(HEARTBEAT);
            let silence = receiver.last_heard().elapsed();
            peer.is_quiet.store(silence > LONGEST_SILENCE / 2, SeqCst);
            let frame = match received {
                Ok(Some(frame)) => frame,
                Ok(None) if is_controller || silence < LONGEST_SILENCE => continue,
                Ok(None) => return Happening::Broken(SILENT.to_owned()),
                Err(LinkError::Closed) => {
                    return Happening::Broken("closed its connection".to_owned());
                }
                Err(error) => return Happening::Broken(format!("lost its connection: {error}")),
            };
            match postcard::take_from_bytes(&frame) {
                Ok((Message::Heartbeat, _)) => {}
                Ok((Message::Farewell(reason), _)) => return Happening::Farewell(reason),
                Ok((message, bytes)) => {
                    let is_heeded = lock(&peer.is_heeded);
                    if *is_heeded && self.heed(peer, message, bytes).is_none() {
                        return Happening::Broken("sent a message that is out of range".to_owned());
                    }
                    peer.is_stirred.store(true, SeqCst);
                    if peer.is_dozing.swap(false, SeqCst) {
                        self.bell(peer.site).ring();
                    }
                }
                Err(_) => return Happening::Broken("sent a garbled message".to_owned()),
            }
        }
    }

    fn heed(&self, peer: &Peer, message: Message, bytes: &[u8]) -> Option<()> {
        let (shared, board) = (&self.shared, self.shared.board());
        match message {
            Message::Heartbeat | Message::Farewell(_) => {}
            Message::CancelledThrough(seq) => {
                board.cancelled_through.raise(seq);
                board.peer_moved.notify();
            }
            Message::Board(patch) => {
                shared.apply(&patch);
                board.command_posted.notify();
                board.peer_moved.notify();
            }
            Message::Post { rank, life, patch } => {
                let post = shared.posts().get(rank)?;
                // The controller has cleared its copy for a successor, and this is late.
                if self.spread.here == self.spread.controller && life != post.life.get() {
                    return Some(());
                }
                shared.apply(&patch);
                board.controller_needed.notify();
                board.peer_moved.notify();
                if shared.touches_listings(post, &patch) {
                    board.command_posted.notify();
                }
            }
            Message::Ask { receipt, length, parts } => {
                parts.iter().try_for_each(|&(address, _)| self.check_own(address, length))?;
                self.assign(peer, Job::Serve { receipt, length, parts, done: 0 });
            }
            Message::Data { receipt, offset } => self.fill_window(receipt, offset, bytes)?,
            Message::Answer(Receipt { desk, ticket }) => {
                self.windows.get(desk)?;
                let desk = shared.hatch(desk).desk;
                desk.answered[peer.site].set(ticket + 1);
                desk.answer_came.notify();
            }
            Message::Write { address, life } => {
                self.check_own(address, bytes.len())?;
                let Owner::Worker(rank) = shared.owner_of(address) else { return None };
                if shared.post(rank).life.get() == life {
                    // SAFETY: the worker has lent these bytes, or listed them as symmetric.
                    unsafe { shared.store(address, bytes) };
                    board.peer_moved.notify();
                }
            }
            Message::Order(order) => self.report(peer, Happening::Order(order)),
        }
        Some(())
    }

    /// `None` unless the bytes lie in one arena of this site.
    fn check_own(&self, address: Address, length: usize) -> Option<()> {
        let owner = self.shared.owner_of(address);
        let offset = (address as usize).checked_sub(self.shared.arena_start(owner))?;
        let fits = offset.checked_add(length)? <= self.shared.arena_bytes();
        (fits && !self.shared.is_far(owner)).then_some(())
    }

    fn fill_window(&self, receipt: Receipt, offset: usize, bytes: &[u8]) -> Option<()> {
        // Without the lock, late bytes for an abandoned errand could land on those of the next.
        let _writing = lock(self.windows.get(receipt.desk)?);
        WINDOW.checked_sub(offset)?.checked_sub(bytes.len())?;
        let hatch = self.shared.hatch(receipt.desk);
        if hatch.desk.errand.still_holds(receipt.ticket) {
            let target = hatch.incoming.as_ptr().wrapping_add(offset);
            // SAFETY: within the window, which its owner reads only after the answer.
            unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        Some(())
    }
}
