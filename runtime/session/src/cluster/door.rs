//! Accepts connections, and lets through those that prove the secret.

use super::messages::version;
use crate::controller::lock;
use crate::os;
use meshell_link::{Link, LinkError, Secret};
use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

/// Past this many handshakes at once the oldest is dropped, so strangers cannot keep a node out.
const MOST_WAITING: usize = 128;

type Visit = dyn Fn(IpAddr, Result<Link, LinkError>) + Send + Sync;

/// Listens until it is dropped.
pub struct Door(Arc<TcpListener>);

struct Porch {
    secret: Secret,
    visit: Box<Visit>,
    waiting: Mutex<BTreeMap<u64, TcpStream>>,
}

impl Door {
    /// Calls `visit` with the outcome of each handshake, on a thread of that connection's own.
    pub fn open(
        listener: TcpListener,
        secret: Secret,
        visit: impl Fn(IpAddr, Result<Link, LinkError>) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        listener.set_nonblocking(false)?;
        let listener = Arc::new(listener);
        let porch = Arc::new(Porch { secret, visit: Box::new(visit), waiting: Mutex::default() });
        let watched = Arc::downgrade(&listener);
        super::spawn("door", move || porch.attend(&watched))?;
        Ok(Self(listener))
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        os::stop_listening(&self.0);
    }
}

impl Porch {
    fn attend(self: Arc<Self>, listener: &Weak<TcpListener>) {
        for number in 0.. {
            let Some(accepted) = listener.upgrade().map(|listener| listener.accept()) else {
                return;
            };
            let received = accepted
                .and_then(|(stream, from)| self.receive(number, stream, from.ip().to_canonical()));
            if received.is_err() {
                // Out of descriptors or threads, perhaps. A node tries again.
                lock(&self.waiting).remove(&number);
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }

    fn receive(self: &Arc<Self>, number: u64, stream: TcpStream, from: IpAddr) -> io::Result<()> {
        let mut waiting = lock(&self.waiting);
        waiting.insert(number, stream.try_clone()?);
        if waiting.len() > MOST_WAITING
            && let Some((_, oldest)) = waiting.pop_first()
        {
            let _ = oldest.shutdown(Shutdown::Both);
        }
        let porch = self.clone();
        super::spawn("handshake", move || {
            let link = Link::accept(stream, &porch.secret, &version());
            lock(&porch.waiting).remove(&number);
            (porch.visit)(from, link);
        })
    }
}
