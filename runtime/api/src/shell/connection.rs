//! A cell's socket to the shell.
//!
//! Each cell is a shared object with statics of its own, and its handles outlive it. So a handle
//! keeps the connection that it came by, the connection closes with its last handle, and the shell
//! takes any handle on any connection.

use super::remote::Leases;
use super::wire::{self, Reader, Writer};
use crate::host::Request;
use crate::{Error, Result, Value};
use std::io::{self, BufReader, BufWriter, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

pub(super) struct Connection {
    /// `None` once a message has broken off.
    streams: Mutex<Option<Streams>>,
    /// Leases whose handles are gone. A handle may drop while the streams are in use.
    released: Mutex<Vec<u64>>,
}

struct Streams {
    input: BufReader<UnixStream>,
    output: BufWriter<UnixStream>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unreachable_shell(error: io::Error) -> Error {
    Error::runtime(format!("the shell cannot be reached: {error}"))
}

/// Has the shell perform `request`.
pub(crate) fn perform(request: Request) -> Result<Value> {
    static CURRENT: Mutex<Weak<Connection>> = Mutex::new(Weak::new());
    let mut current = lock(&CURRENT);
    let connection = current.upgrade().map_or_else(Connection::open, Ok)?;
    *current = Arc::downgrade(&connection);
    drop(current);
    connection.perform(request)
}

impl Connection {
    fn open() -> Result<Arc<Self>> {
        let path = std::env::var_os(wire::SOCKET_VARIABLE).ok_or_else(|| {
            Error::runtime("there is no shell here: only a Rust cell has its variables")
        })?;
        let output = UnixStream::connect(path).map_err(unreachable_shell)?;
        let input = BufReader::new(output.try_clone().map_err(unreachable_shell)?);
        let streams = Mutex::new(Some(Streams { input, output: BufWriter::new(output) }));
        Ok(Arc::new(Self { streams, released: Mutex::default() }))
    }

    pub(super) fn perform(self: &Arc<Self>, request: Request) -> Result<Value> {
        let mut streams = lock(&self.streams);
        let exchanged = match streams.as_mut() {
            Some(streams) => self.exchange(streams, request),
            None => Err(io::ErrorKind::NotConnected.into()),
        };
        if exchanged.is_err() {
            *streams = None;
        }
        drop(streams);
        self.send_releases();
        exchanged.map_err(unreachable_shell)?
    }

    fn exchange(
        self: &Arc<Self>,
        Streams { input, output }: &mut Streams,
        request: Request,
    ) -> io::Result<Result<Value>> {
        Writer::new(output, &mut Leases(self)).request(&request)?;
        output.flush()?;
        Reader::new(input, &mut Leases(self)).reply(request.output)
    }

    /// Never waits for another thread's request: that thread sends this when it is done.
    pub(super) fn release(&self, lease: u64) {
        lock(&self.released).push(lease);
        self.send_releases();
    }

    fn send_releases(&self) {
        while !lock(&self.released).is_empty() {
            let Ok(mut streams) = self.streams.try_lock() else { return };
            let leases = std::mem::take(&mut *lock(&self.released));
            if let Some(Streams { output, .. }) = streams.as_mut()
                && wire::release(output, &leases).is_err()
            {
                *streams = None;
            }
        }
    }
}
