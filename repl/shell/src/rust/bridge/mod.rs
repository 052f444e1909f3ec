//! Serves the sessions and variables of the shell to Rust cells.
//!
//! A cell holds leases on the shell's own handles, so nothing that a variable holds depends on the
//! cell's process. All is served on the shell's thread, and only while it waits for a cell.

mod embedded;
mod leases;
mod requests;
mod sessions;
mod socket;
#[cfg(debug_assertions)]
mod trial;
mod values;

pub use embedded::api_folder;
#[cfg(debug_assertions)]
pub use trial::install;

use crate::disco::SessionObject;
use crate::errors::raise;
use crate::{Console, Output, Stream};
use leases::Leases;
use meshell_api::shell::wire::{DISPLAY_MARK, Message, Reader, SOCKET_VARIABLE, Writer};
use meshell_api::{Error, ErrorKind, Interrupt, Origin, Session};
use meshell_exec::host::Answer;
use meshell_lang::prelude::*;
use socket::{Listener, Peer};
use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::Duration;

/// What every cell starts with.
pub const PRELUDE: &str = "use meshell_api::prelude::*;";
/// The variable that gets a session whose only holder has died.
const RESCUED: &str = "rust_session";
/// How many of a cell's latest errors [`Bridge::raised`] knows.
const ERRORS_KEPT: usize = 16;
/// One look in this many serves requests even while output waits, as a thread may print for ever.
const MOST_DEFERRED: usize = 64;

/// The shell's end of the channel to Rust cells.
pub struct Bridge {
    listener: Listener,
    peers: Vec<Peer>,
    leases: Leases,
    cell: Cell,
    /// What to say about the sessions that were given a variable.
    notes: Vec<String>,
    /// How many looks in a row have left the requests for later.
    deferred: usize,
}

/// What belongs to the running cell.
#[derive(Default)]
struct Cell {
    origin: Option<Origin>,
    /// Each waits for its mark in the cell's output.
    displays: VecDeque<Output>,
    /// The cell's value was an error, or could not be shown.
    failure: Option<Exception>,
    /// The latest errors that it was given, each with its text.
    errors: VecDeque<(String, Exception)>,
}

/// What one look at the sockets found.
#[derive(Default)]
struct Round {
    woken: bool,
    busy: bool,
    asked: bool,
}

impl Bridge {
    /// Listens in `folder`, which only this user may enter.
    pub fn open(folder: &Path) -> Result<Self> {
        let listener = Listener::bind(folder).map_err(|error| os_error(&error, Some(folder)))?;
        let (leases, cell) = Default::default();
        Ok(Self { listener, peers: vec![], leases, cell, notes: vec![], deferred: 0 })
    }

    /// What the process that runs cells needs in its environment.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        vec![(SOCKET_VARIABLE, self.listener.path().into())]
    }

    /// Starts a cell, whose calls are said to come from `origin`.
    pub fn begin(&mut self, origin: Origin) {
        self.cell = Cell { origin: Some(origin), ..Cell::default() };
    }

    /// Waits up to `timeout` for the cell or for `wake`, and says whether `wake` can be read. If not,
    /// it serves what the cell asks. The only error is `KeyboardInterrupt`.
    pub fn serve(
        &mut self,
        interp: &Interp,
        wake: Option<BorrowedFd>,
        timeout: Duration,
    ) -> Result<bool> {
        let round = self.round(interp, wake, timeout)?;
        if interp.host().interrupted() { Err(keyboard_interrupt()) } else { Ok(round.woken) }
    }

    /// Shows the cell's standard output, with its displays in their places.
    pub fn stdout(&mut self, interp: &Interp, mut text: &str) {
        let Some(console) = Console::of(interp) else { return };
        while let Some((before, after)) = text.split_once(DISPLAY_MARK) {
            if !before.is_empty() {
                let ending = if before.ends_with('\n') { "" } else { "\n" };
                console.write(Stream::Out, format!("{before}{ending}"));
            }
            self.cell.displays.pop_front().into_iter().for_each(|it| console.output(it));
            text = after.strip_prefix('\n').unwrap_or(after);
        }
        if !text.is_empty() {
            console.write(Stream::Out, text);
        }
    }

    /// Ends a cell: frees what it dropped, and fails if its value was an error or was not shown.
    pub fn finish(&mut self, interp: &Interp) -> Result<()> {
        // A thread that the cell left running may never stop asking.
        while let Round { busy: true, asked: false, .. } =
            self.round(interp, None, Duration::ZERO)?
        {}
        self.tell(interp);
        self.cell.failure.take().map_or(Ok(()), Err)
    }

    /// The exception behind an error that the cell was given and has ended with, printing `text`.
    pub fn raised(&self, text: &str) -> Option<Exception> {
        let mut errors = self.cell.errors.iter().rev();
        errors.find(|(known, _)| known.trim() == text.trim()).map(|(_, error)| error.clone())
    }

    /// Frees all that the cells' process held, now that it is gone.
    pub fn reset(&mut self, interp: &Interp) {
        for peer in std::mem::take(&mut self.peers) {
            self.hang_up(interp, peer);
        }
        self.tell(interp);
    }

    fn tell(&mut self, interp: &Interp) {
        let Some(console) = Console::of(interp) else { return };
        self.cell.displays.drain(..).for_each(|display| console.output(display));
        self.notes.drain(..).for_each(|note| console.warn(&note));
    }

    fn round(
        &mut self,
        interp: &Interp,
        wake: Option<BorrowedFd>,
        timeout: Duration,
    ) -> Result<Round> {
        let others = [self.listener.as_fd()].into_iter().chain(wake);
        let all: Vec<BorrowedFd> = self.peers.iter().map(AsFd::as_fd).chain(others).collect();
        let has_unread = self.peers.iter().any(Peer::has_unread);
        let ready = socket::readable(&all, if has_unread { Duration::ZERO } else { timeout });
        let (of_peers, others) = ready.split_at(self.peers.len());
        let mut round =
            Round { woken: others.get(1) == Some(&true), busy: others[0], asked: false };

        // What a cell printed comes before what its next request makes the workers print.
        self.deferred = if round.woken { (self.deferred + 1) % MOST_DEFERRED } else { 0 };
        if self.deferred > 0 {
            return Ok(round);
        }

        // Oldest first, so that what earlier cells' handles free is gone before a newer one asks.
        let mut index = 0;
        for &is_ready in of_peers {
            if !(is_ready || self.peers[index].has_unread()) {
                index += 1;
                continue;
            }
            round.busy = true;
            let mut peer = self.peers.remove(index);
            match self.attend(interp, &mut peer, &mut round) {
                Ok(served) => {
                    self.peers.insert(index, peer);
                    index += 1;
                    served?;
                }
                Err(_) => self.hang_up(interp, peer),
            }
        }
        if others[0] {
            let interrupt = Interrupt::clone(&interp.state());
            self.peers.extend(std::iter::from_fn(|| self.listener.accept(&interrupt)));
        }
        Ok(round)
    }

    /// Takes in the peer's releases, and answers one request at most. An outer error ends the
    /// connection, and an inner one is an interrupt.
    fn attend(
        &mut self,
        interp: &Interp,
        peer: &mut Peer,
        round: &mut Round,
    ) -> io::Result<Result<()>> {
        let request = loop {
            match Reader::new(&mut peer.input, &mut self.leases.of(peer.id)).message()? {
                Message::Release(leases) => leases.into_iter().for_each(|it| self.leases.end(it)),
                Message::Request(request) => break request,
            }
            if !peer.has_unread() {
                return Ok(Ok(()));
            }
        };
        round.asked = true;
        let answer = request.map_err(raise).and_then(|(operation, args)| {
            let leases = self.leases.of(peer.id);
            let mut context = requests::Context { interp, leases, cell: &mut self.cell };
            crate::panics::contain(|| context.perform(&operation, args))
        });

        let mut leases = self.leases.of(peer.id);
        let mut writer = Writer::new(&mut peer.output, &mut leases);
        let written = answer.and_then(|answer| match Answer::into_tensor(answer) {
            Ok(tensor) => tensor.with_view(|view| writer.array(view)).map_err(raise),
            Err(value) => Ok(writer.value(&value)),
        });
        let (written, served) = match written {
            Ok(written) => (written, Ok(())),
            Err(exception) => {
                let error = self.cell.note(interp, &exception);
                let is_interrupt = error.kind == ErrorKind::Interrupted;
                (writer.error(&error), if is_interrupt { Err(exception) } else { Ok(()) })
            }
        };
        // A peer that is gone is noticed when it is next read, and an interrupt must not be lost.
        if written.and_then(|()| peer.output.flush()).is_err() {
            peer.close();
        }
        Ok(served)
    }

    /// A handle that was dropped has ended its lease, so any that remain were lost with a process.
    fn hang_up(&mut self, interp: &Interp, peer: Peer) {
        peer.close();
        for session in self.leases.end_all(peer.id) {
            if !session.is_closed() && !has_variable(interp, &session) {
                let names = (2..).map(|number| format!("{RESCUED}_{number}"));
                let mut names = [RESCUED.to_owned()].into_iter().chain(names);
                let name = names.find(|name| interp.lookup(name).is_none()).unwrap_or_default();
                self.notes.push(format!(
                    "{session:?} is still running, and is now the shell's variable {name}"
                ));
                interp.globals().set_str(name, Value::object(SessionObject(session)));
            }
        }
    }
}

fn has_variable(interp: &Interp, session: &Session) -> bool {
    let values = interp.globals().values();
    values.iter().filter_map(Value::downcast).any(|SessionObject(known)| known == session)
}

impl Cell {
    /// The error that the cell gets for `exception`.
    fn note(&mut self, interp: &Interp, exception: &Exception) -> Error {
        let error = values::error_of(interp, exception);
        if self.errors.len() == ERRORS_KEPT {
            self.errors.pop_front();
        }
        self.errors.push_back((error.to_string(), exception.clone()));
        error
    }
}

/// The names of the Rust cells' variables. This starts no helper.
pub fn variables(interp: &Interp) -> Vec<String> {
    let Some(state) = interp.try_state::<super::Slot>() else { return vec![] };
    let Ok(slot) = state.0.try_borrow() else { return vec![] };
    slot.as_ref().map(|evaluator| evaluator.variables.clone()).unwrap_or_default()
}
