//! The controller's side: it admits nodes, has them start and end workers, and expels them.

use super::door::Door;
use super::messages::{Admission, Application, Badge, Greeting, Order, Purpose, hear, say};
use super::relay::{Happening, News, Relay, SILENT};
use super::{Cluster, NodeLauncher};
use crate::controller::lock;
use crate::shared::Shared;
use crate::shared::spread::Spread;
use crate::wire::Seq;
use meshell_api::{Error, ErrorKind, Result, text};
use meshell_link::{Link, LinkError};
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};

/// Notes are only read while nodes are awaited. Past this many, further refusals are dropped.
const MOST_NOTES: usize = 64;

/// How the end of a worker begins if its whole node is gone.
pub const LOST_WITH_NODE: &str = "was lost with node";

/// Something to tell a user who is waiting for nodes.
pub enum Note {
    Joined(usize),
    Trouble(String),
}

struct Seat {
    badge: Badge,
    /// Where it listens for other nodes.
    address: SocketAddr,
    is_in_process: bool,
}

struct Seating {
    /// For each node. That of the controller's own node stays empty.
    seats: Vec<Option<Seat>>,
    admitted: u64,
    notes: Vec<Note>,
}

pub struct Hub {
    relay: Arc<Relay>,
    session: u64,
    seating: Mutex<Seating>,
    door: Mutex<Option<Door>>,
    /// What the user runs on a node.
    pub command: String,
    pub launcher: Mutex<Option<Box<dyn NodeLauncher>>>,
}

impl Hub {
    pub fn open(shared: &Arc<Shared>, spread: Spread, cluster: Cluster) -> Result<Arc<Self>> {
        let failed = |error| Error::new(ErrorKind::Os, format!("cannot listen for nodes: {error}"));
        let Cluster { num_nodes, listener, secret, command, launcher, .. } = cluster;
        let address = listener.local_addr().map_err(failed)?;
        let (relay, news) = Relay::new(shared, spread);
        let seats = (0..num_nodes).map(|_| None).collect();
        let hub = Arc::new(Self {
            relay,
            session: RandomState::new().hash_one(address),
            seating: Mutex::new(Seating { seats, admitted: 0, notes: vec![] }),
            door: Mutex::default(),
            command: command.unwrap_or_else(|| format!("meshell node {address}")),
            launcher: Mutex::new(launcher),
        });
        let weak = Arc::downgrade(&hub);
        let follow = move || {
            for news in news {
                weak.upgrade().inspect(|hub| hub.hear(news));
            }
        };
        super::spawn("hub", follow).map_err(failed)?;
        let (weak, listens_everywhere) = (Arc::downgrade(&hub), address.ip().is_unspecified());
        let visit = move |from, link: Result<Link, LinkError>| {
            let receive = |mut link| {
                say(&mut link, &Greeting { listens_everywhere })?;
                match hear(&mut link)? {
                    Purpose::Join(application) => {
                        weak.upgrade().map_or(Ok(()), |hub| hub.admit(from, link, &application))
                    }
                    Purpose::Files => {
                        crate::files::serve(link);
                        Ok(())
                    }
                }
            };
            if let (Err(why), Some(hub)) = (link.and_then(receive), weak.upgrade()) {
                lock(&hub.seating).complain(format!("refused a connection from {from}: {why}"));
            }
        };
        *lock(&hub.door) = Some(Door::open(listener, secret, visit).map_err(failed)?);
        Ok(hub)
    }

    fn admit(
        &self,
        from: IpAddr,
        mut link: Link,
        application: &Application,
    ) -> Result<(), LinkError> {
        let Relay { shared, spread, .. } = &*self.relay;
        let mut seating = lock(&self.seating);
        let node = match self.seat_for(&seating, application) {
            Ok(node) => node,
            Err(why) => {
                link.refuse(&why);
                return Err(LinkError::Refused(why));
            }
        };
        seating.admitted += 1;
        let badge = Badge { session: self.session, node, serial: seating.admitted };
        let admission = Admission {
            num_workers: shared.num_workers(),
            num_groups: shared.num_groups(),
            arena_bytes: shared.arena_bytes(),
            spread: Spread { here: node, ..*spread },
            badge,
        };
        say(&mut link, &admission)?;
        self.relay.attach(link, node, badge.serial);
        let (address, is_in_process) = ((from, application.port).into(), application.is_in_process);
        seating.seats[node] = Some(Seat { badge, address, is_in_process });
        seating.notes.push(Note::Joined(node));
        shared.board().controller_needed.notify();
        Ok(())
    }

    fn seat_for(&self, seating: &Seating, application: &Application) -> Result<usize, String> {
        let (per_node, num_nodes) = (self.relay.spread.per_node, seating.seats.len());
        let vacant = self.vacancies(seating);
        match application.index {
            _ if self.relay.shared.board().closing.get() != 0 => {
                Err("the session is shut down".to_owned())
            }
            _ if application.is_in_process && per_node != 1 => Err(format!(
                "this node can run one worker, and the session wants {per_node} on each node"
            )),
            Some(node) if node >= num_nodes => Err(format!(
                "there is no node {node}: the session has {}",
                text::count(num_nodes, "node")
            )),
            Some(node) if vacant.contains(&node) => Ok(node),
            Some(node) => Err(format!("the session has its node {node} already")),
            None => vacant.first().copied().ok_or("the session has all its nodes already".into()),
        }
    }

    fn vacancies(&self, seating: &Seating) -> Vec<usize> {
        let is_vacant = |&node: &usize| seating.seats[node].is_none();
        let others = (0..seating.seats.len()).filter(|&node| node != self.relay.spread.here);
        others.filter(is_vacant).collect()
    }

    /// The nodes that have yet to join.
    pub fn missing(&self) -> Vec<usize> {
        self.vacancies(&lock(&self.seating))
    }

    pub fn take_notes(&self) -> Vec<Note> {
        std::mem::take(&mut lock(&self.seating).notes)
    }

    fn hear(&self, News { site, serial, what }: News) {
        let mut seating = lock(&self.seating);
        // Both ends of a cut report it, and the word of the one that was expelled does not count.
        if !seating.holds(site, serial) {
            return;
        }
        let (node, why) = match what {
            Happening::Broken(why) => (site, why),
            Happening::Farewell(None) => (site, "left".to_owned()),
            Happening::Farewell(Some(why)) => (site, format!("left: {why}")),
            Happening::Order(Order::Unreachable { node, serial, why })
                if seating.holds(node, serial) =>
            {
                (node, if self.relay.is_quiet(node) { SILENT.to_owned() } else { why })
            }
            Happening::Order(_) => return,
        };
        seating.complain(format!("node {node} {why}"));
        self.expel(&mut seating, node, &format!("{LOST_WITH_NODE} {node}, which {why}"));
    }

    /// `end` continues the words "worker 3".
    fn expel(&self, seating: &mut Seating, node: usize, end: &str) {
        let Some(Seat { badge, .. }) = seating.seats[node].take() else { return };
        self.relay.detach(node, Some(format!("each of its workers {end}")));
        for other in 0..seating.seats.len() {
            self.relay.order(other, Order::Down { node, serial: badge.serial });
        }
        self.relay.shared.lose(self.relay.spread.ranks_of(node), end);
    }

    /// Whether a restart replaces every node if it replaces any worker.
    pub fn restarts_all(&self) -> bool {
        lock(&self.launcher).as_ref().is_some_and(|launcher| launcher.restarts_all())
    }

    pub fn expel_all(&self, end: &str) {
        let mut seating = lock(&self.seating);
        (0..seating.seats.len()).for_each(|node| self.expel(&mut seating, node, end));
    }

    /// Has the nodes connect to each other, which each does before it starts a worker.
    pub fn introduce(&self) {
        let seating = lock(&self.seating);
        let seats = || seating.seats.iter().flatten();
        let roster = Order::Roster(seats().map(|seat| (seat.badge, seat.address)).collect());
        for seat in seats() {
            self.relay.order(seat.badge.node, roster.clone());
        }
    }

    /// Has its node start worker `rank`, whose first command is the one after `finished`.
    pub fn spawn(&self, rank: usize, finished: Seq) -> std::io::Result<()> {
        let (shared, node) = (&self.relay.shared, rank / self.relay.spread.per_node);
        let (post, _seating) = (shared.post(rank), lock(&self.seating));
        post.life.add(1);
        self.relay.settle(node);
        shared.reset(rank, finished)?;
        let (life, commands_read) = (post.life.get(), post.commands_read.get());
        let replies_head = post.replies.head();
        let order = Order::Spawn { rank, life, finished, commands_read, replies_head };
        if !self.relay.order(node, order) {
            shared.lose(rank..rank + 1, &format!("{LOST_WITH_NODE} {node}, which had left"));
        }
        Ok(())
    }

    pub fn kill(&self, rank: usize, why: &str) {
        let (mut seating, node) = (lock(&self.seating), rank / self.relay.spread.per_node);
        if self.relay.shared.post(rank).is_lost() {
            return;
        }
        if seating.seats[node].as_ref().is_some_and(|seat| seat.is_in_process) {
            self.expel(&mut seating, node, why);
        } else {
            self.relay.order(node, Order::Kill { rank, why: why.to_owned() });
        }
    }

    /// Tells the nodes to leave. The board says already that the session is closing.
    pub fn close(&self) {
        lock(&self.door).take();
        lock(&self.seating).seats.fill_with(|| None);
        self.relay.close();
        lock(&self.launcher).take();
    }
}

impl Seating {
    fn holds(&self, node: usize, serial: u64) -> bool {
        matches!(self.seats.get(node), Some(Some(seat)) if seat.badge.serial == serial)
    }

    fn complain(&mut self, trouble: String) {
        if self.notes.len() < MOST_NOTES {
            self.notes.push(Note::Trouble(trouble));
        }
    }
}
