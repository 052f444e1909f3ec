//! A machine that joins a session, runs some of its workers, and leaves with the controller.

use super::door::Door;
use super::messages::{Admission, Application, Badge, Greeting, Message, Order, Purpose};
use super::messages::{hear, say, version};
use super::relay::{Happening, News, Relay, SILENT};
use crate::controller::{Crew, Launcher};
use crate::launch::this_program;
use crate::os;
use crate::shared::{Shared, read_text, write_text};
use crate::worker::{POLL, Setup, Worker};
use meshell_api::{Error, ErrorKind, Result, text};
use meshell_link::{Link, LinkError, Secret};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

const LONGEST_CONNECT: Duration = Duration::from_secs(3);
const LONGEST_RETRY: Duration = Duration::from_millis(250);
const MOST_DIALS: usize = 10;
/// How often a node looks whether a signal has stopped one of its workers.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// How long a worker in the node's process gets to close its libraries at a shutdown.
const LONGEST_CLOSING: Duration = Duration::from_secs(2);

/// The other end of a [`Cluster`](super::Cluster). Its workers are processes of this program, which
/// calls [`worker_hook`](crate::worker_hook).
pub struct Node {
    address: String,
    secret: Secret,
    index: Option<usize>,
    local_rank: usize,
    in_process: Option<Setup>,
    patience: Option<Duration>,
    report: Box<dyn Fn(&str)>,
    on_joining: fn(),
}

impl Node {
    /// A node for the controller at `address`, which is `HOST:PORT`.
    pub fn new(address: impl Into<String>, secret: Secret) -> Self {
        let (address, report) = (address.into(), Box::new(|_: &str| {}));
        Self {
            address,
            secret,
            index: None,
            local_rank: 0,
            in_process: None,
            patience: None,
            report,
            on_joining: || {},
        }
    }

    /// Asks to be this node, and not the first that is missing.
    pub fn index(self, index: usize) -> Self {
        Self { index: Some(index), ..self }
    }

    /// The local rank of its first worker, for a machine that runs several nodes.
    pub fn local_rank(self, local_rank: usize) -> Self {
        Self { local_rank, ..self }
    }

    /// Runs its one worker on a thread of this process, with `setup`'s functions added.
    pub fn in_process(self, setup: Setup) -> Self {
        Self { in_process: Some(setup), ..self }
    }

    /// How long to keep trying to reach the controller. The default is for ever.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self }
    }

    /// Receives a line when the node has to wait for the controller, and when it has joined.
    pub fn report(self, report: impl Fn(&str) + 'static) -> Self {
        Self { report: Box::new(report), ..self }
    }

    /// Is called once the node has joined.
    pub(crate) fn on_joining(self, on_joining: fn()) -> Self {
        Self { on_joining, ..self }
    }

    /// Joins, and serves until the session is shut down. It fails if the node is refused or
    /// dismissed, or the controller is gone. The process should then exit: that alone ends a
    /// worker that is stuck inside it.
    pub fn run(self) -> Result<()> {
        let launcher = match self.in_process {
            Some(setup) => {
                // A panic reaches the user as the failure of its call.
                std::panic::set_hook(Box::new(|_| {}));
                Launcher::Threads(setup)
            }
            None => Launcher::Processes(this_program(vec![])?),
        };
        let (link, listener, admission) = self.join()?;
        let Admission { num_workers, num_groups, arena_bytes, spread, badge } = admission;
        let shared = Shared::lay_out(num_workers, num_groups, arena_bytes, Some(spread))?;
        shared.board().first_local_rank.set(self.local_rank as u64);
        let failed = |error| Error::new(ErrorKind::Os, format!("cannot serve as a node: {error}"));
        let controller = link.socket().peer_addr().map_err(failed)?;
        write_text(&shared.exchange().controller_address, &controller.to_string());
        write_text(&shared.exchange().secret, self.secret.reveal());
        let controller = controller.ip().to_canonical();
        let (relay, news) = Relay::new(&shared, spread);
        let receiving = relay.clone();
        let visit = move |_, link: Result<Link, LinkError>| {
            // Whoever is refused here has been told why, and there is no user to tell.
            let _ = link.and_then(|link| receive_peer(&receiving, badge, link));
        };
        let _door = Door::open(listener, self.secret.clone(), visit).map_err(failed)?;
        relay.attach(link, spread.controller, 0);
        let workers = text::workers(&spread.ranks_of(badge.node).collect::<Vec<_>>());
        let (node, num_nodes) = (badge.node, shared.num_nodes());
        (self.on_joining)();
        (self.report)(&format!("joined as node {node} of {num_nodes}, with {workers}"));
        let crew = Crew::new(shared.clone(), launcher, None);
        let member = Member { relay, crew, badge, controller, secret: self.secret };
        let outcome = member.serve(&news);
        member.leave(outcome.is_ok());
        outcome
    }

    fn join(&self) -> Result<(Link, TcpListener, Admission)> {
        let (address, start) = (&self.address, Instant::now());
        if address.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_err()) {
            return Err(Error::value(format!("the address must be HOST:PORT, not {address:?}")));
        }
        let mut has_reported = false;
        loop {
            let why = match self.apply() {
                Ok(joined) => return Ok(joined),
                Err(why @ (LinkError::Io(_) | LinkError::Closed | LinkError::Silent)) => why,
                Err(why) => return Err(Error::runtime(format!("cannot join {address}: {why}"))),
            };
            if self.patience.is_some_and(|patience| start.elapsed() >= patience) {
                let message = format!("cannot reach a controller at {address}: {why}");
                return Err(Error::new(ErrorKind::Os, message));
            }
            if !std::mem::replace(&mut has_reported, true) {
                (self.report)(&format!("waiting for a controller at {address}: {why}"));
            }
            std::thread::sleep((start.elapsed() / 4).clamp(POLL, LONGEST_RETRY));
        }
    }

    fn apply(&self) -> Result<(Link, TcpListener, Admission), LinkError> {
        let mut link = dial(self.address.as_str(), &self.secret)?;
        let greeting: Greeting = hear(&mut link)?;
        let own = link.socket().local_addr()?.ip();
        // On the controller's machine, other nodes come by whichever address they know it by.
        let ip = match own {
            _ if !(own.is_loopback() && greeting.listens_everywhere) => own,
            IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        let listener = TcpListener::bind((ip, 0))?;
        let (port, is_in_process) = (listener.local_addr()?.port(), self.in_process.is_some());
        say(&mut link, &Purpose::Join(Application { index: self.index, port, is_in_process }))?;
        let admission = hear(&mut link)?;
        Ok((link, listener, admission))
    }
}

fn dial(address: impl ToSocketAddrs, secret: &Secret) -> Result<Link, LinkError> {
    let mut failure = io::Error::other("the name has no address");
    for address in address.to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, LONGEST_CONNECT) {
            // Dialling a free port of one's own machine now and then connects a socket to itself.
            Ok(stream) if stream.local_addr()? == address => {
                failure = io::ErrorKind::ConnectionRefused.into();
            }
            Ok(stream) => return Link::connect(stream, secret, &version()),
            Err(error) => failure = error,
        }
    }
    Err(LinkError::Io(failure))
}

/// [`dial`] for a door that is known to be open. It hangs up on some if very many call at once.
fn dial_through_crowd(address: impl ToSocketAddrs, secret: &Secret) -> Result<Link, LinkError> {
    for _ in 1..MOST_DIALS {
        match dial(&address, secret) {
            Err(LinkError::Closed) => std::thread::sleep(POLL),
            outcome => return outcome,
        }
    }
    dial(address, secret)
}

impl Worker {
    /// A link of its own on which a worker on another node asks the controller for files.
    pub(crate) fn call_for_files(&self) -> Result<Link, LinkError> {
        let exchange = self.shared.exchange();
        let secret = Secret::from_token(&read_text(&exchange.secret));
        let mut link = dial_through_crowd(read_text(&exchange.controller_address), &secret)?;
        hear::<Greeting>(&mut link)?;
        say(&mut link, &Purpose::Files).map(|()| link)
    }
}

fn receive_peer(relay: &Arc<Relay>, own: Badge, mut link: Link) -> Result<(), LinkError> {
    let Badge { session, node, serial } = hear(&mut link)?;
    let is_node = node < relay.shared.num_nodes() && node != relay.spread.controller;
    if session == own.session && is_node && relay.serial_of(node) < Some(serial) {
        relay.attach(link, node, serial);
    } else {
        link.refuse("this is a node of another session");
    }
    Ok(())
}

/// A node that has joined.
struct Member {
    relay: Arc<Relay>,
    crew: Crew,
    badge: Badge,
    controller: IpAddr,
    secret: Secret,
}

impl Member {
    fn serve(&self, news: &mpsc::Receiver<News>) -> Result<()> {
        loop {
            let Ok(News { site, serial, what }) = news.recv_timeout(LOOK_EVERY) else {
                self.look_at_workers();
                continue;
            };
            let is_controller = site == self.relay.spread.controller;
            let why = match what {
                Happening::Order(order) => {
                    self.obey(order)?;
                    continue;
                }
                Happening::Farewell(None) if is_controller => return Ok(()),
                Happening::Farewell(Some(why)) if is_controller => {
                    return Err(Error::runtime(format!(
                        "the controller dismissed this node: {why}"
                    )));
                }
                Happening::Broken(why) if is_controller => {
                    return Err(Error::runtime(format!("the controller is gone: it {why}")));
                }
                // The controller sees a node's end too, and either report may reach it first.
                Happening::Broken(why) if why != SILENT => why,
                _ => format!("was cut off from node {}", self.badge.node),
            };
            if self.relay.serial_of(site) == Some(serial) {
                self.relay.detach(site, None);
                self.complain(site, serial, why);
            }
        }
    }

    fn complain(&self, node: usize, serial: u64, why: String) {
        self.relay.order(self.relay.spread.controller, Order::Unreachable { node, serial, why });
    }

    fn look_at_workers(&self) {
        let shared = &self.relay.shared;
        for post in &shared.posts()[shared.ranks_at(self.badge.node)] {
            let pid = post.pid.get() as u32;
            let stopped = u64::from(self.crew.has_processes() && os::is_stopped(pid));
            if post.stopped.get() != stopped {
                post.stopped.set(stopped);
                shared.hasten_commands();
            }
        }
    }

    fn obey(&self, order: Order) -> Result<()> {
        let shared = &self.relay.shared;
        match order {
            Order::Roster(nodes) => std::thread::scope(|scope| {
                for (badge, address) in nodes {
                    let is_linked = self.relay.serial_of(badge.node) == Some(badge.serial);
                    if badge.serial < self.badge.serial && !is_linked {
                        scope.spawn(move || self.call_on(badge, address));
                    }
                }
            }),
            Order::Spawn { rank, life, finished, commands_read, replies_head } => {
                shared.reset(rank, finished).map_err(|error| {
                    Error::new(ErrorKind::Os, format!("cannot clear worker {rank}: {error}"))
                })?;
                shared.resume(rank, commands_read, replies_head);
                shared.post(rank).life.set(life);
                // The controller learns of a failure as of any loss.
                let _ = self.crew.spawn(rank);
            }
            Order::Kill { rank, why } => self.crew.kill(rank, &why),
            Order::Down { node, serial } if self.relay.serial_of(node) <= Some(serial) => {
                self.relay.detach(node, None);
                shared.lose(shared.ranks_at(node), "was lost");
            }
            Order::Down { .. } | Order::Unreachable { .. } => {}
        }
        Ok(())
    }

    fn call_on(&self, Badge { node, serial, .. }: Badge, mut address: SocketAddr) {
        if address.ip().is_loopback() && !self.controller.is_loopback() {
            address.set_ip(self.controller);
        }
        let linked = dial_through_crowd(address, &self.secret).and_then(|mut link| {
            say(&mut link, &self.badge)?;
            hear::<Message>(&mut link).map(|_| link)
        });
        match linked {
            Ok(link) => self.relay.attach(link, node, serial),
            Err(why) => {
                let own = self.badge.node;
                self.complain(node, serial, format!("node {own} cannot reach at {address}: {why}"));
            }
        }
    }

    fn leave(&self, is_orderly: bool) {
        let (shared, start) = (&self.relay.shared, Instant::now());
        shared.close();
        self.relay.close();
        let posts = &shared.posts()[shared.ranks_at(self.badge.node)];
        let is_closing = || posts.iter().any(|post| post.pid.get() != 0 && !post.is_lost());
        let is_patient = is_orderly && !self.crew.has_processes();
        while is_patient && is_closing() && start.elapsed() < LONGEST_CLOSING {
            shared.board().controller_needed.sleep(Some(POLL), || !is_closing());
        }
        self.crew.dismiss();
    }
}
