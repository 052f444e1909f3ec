//! The shell's open sessions, and what it does to all of them at once.

use super::registry::Registry;
use super::session::THREADED_SESSION;
use super::surroundings;
use crate::cluster::SOCKET_SESSION;
use crate::errors::raise;
use crate::{Console, Stream};
use meshell_api::{Interrupt, Origin, Session};
use meshell_lang::prelude::*;
use meshell_lang::{Source, Surroundings};
use meshell_session::{Observer, SessionBuilder, Waiting};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

struct Open {
    session: Session,
    /// The version of the registry that its workers have.
    functions_sent: Cell<u64>,
    /// How many changes of folder and environment they know of. A node starts in a folder of its own.
    surroundings_sent: Cell<Option<u64>>,
}

#[derive(Default)]
struct Sessions {
    /// These keep a session that no variable names until its calls have finished.
    open: RefCell<Vec<Rc<Open>>>,
    /// The source that issued the last command, and its name.
    source: RefCell<Option<(Rc<Source>, Arc<str>)>>,
    /// The global functions called in this cell, each with its number of calls from each line.
    called: RefCell<HashMap<String, HashMap<u32, u64>>>,
    /// The global functions of the first session, when it started.
    builtin_names: RefCell<Vec<String>>,
}

impl Observer for Console {
    fn output(&self, stream: meshell_session::Stream, text: &str) {
        let is_error = stream == meshell_session::Stream::Stderr;
        self.write(if is_error { Stream::Err } else { Stream::Out }, text);
    }

    fn describe(&self, origin: &Origin) -> String {
        format!("line {} of {}: {}", origin.line, origin.file, crate::cells::excerpt(origin))
    }

    fn waiting(&self, waiting: Option<&Waiting>) {
        match waiting {
            Some(waiting) => self.status(&waiting.label, waiting.progress),
            None => self.clear_status(),
        }
    }
}

/// Starts a session with `launch`, wired to this shell's console and interrupt.
pub fn start(
    interp: &Interp,
    builder: SessionBuilder,
    launch: impl FnOnce(SessionBuilder) -> meshell_api::Result<Session>,
) -> Result<Session> {
    let (Some(console), Some(interrupt)) = (Console::of(interp), interp.try_state::<Interrupt>())
    else {
        return Err(unsupported("starting a session on a worker"));
    };
    let state = interp.state::<Sessions>();
    state.close_unused()?;
    let builder = builder.environment(interp.state::<Surroundings>().variables());
    let session =
        launch(builder.interrupt(Interrupt::clone(&interrupt)).observer(Arc::new(console)))
            .map_err(raise)?;
    if state.builtin_names.borrow().is_empty() {
        state.builtin_names.replace(session.global_func_names().map_err(raise)?);
    }
    state.open.borrow_mut().push(Rc::new(Open {
        session: session.clone(),
        functions_sent: Cell::new(0),
        surroundings_sent: Cell::new((session.kind() != SOCKET_SESSION.name()).then_some(0)),
    }));
    Ok(session)
}

impl Open {
    fn update_surroundings(&self, interp: &Interp) -> Result<()> {
        let now = interp.state::<Surroundings>();
        if self.surroundings_sent.get() != Some(now.changes()) {
            let packed = surroundings::pack(&now, self.session.kind() != THREADED_SESSION.name());
            // Each has its own name, so that a restart repeats an import in the surroundings it had.
            let name = format!("change {} of folder or environment", now.changes());
            self.session.define(&name, &packed).map_err(raise)?;
            self.surroundings_sent.set(Some(now.changes()));
        }
        Ok(())
    }
}

impl Sessions {
    fn close_unused(&self) -> Result<()> {
        let is_unused = |open: &Rc<Open>| {
            open.session.is_closed() || Arc::strong_count(open.session.transport()) == 1
        };
        let unused: Vec<Rc<Open>> =
            self.open.borrow_mut().extract_if(.., |open| is_unused(open)).collect();
        unused.iter().try_for_each(|open| open.session.settle()).map_err(raise)
    }

    fn origin(&self, interp: &Interp) -> Option<Origin> {
        let location = interp.location()?;
        let mut source = self.source.borrow_mut();
        if !source.as_ref().is_some_and(|(last, _)| Rc::ptr_eq(last, &location.source)) {
            *source = Some((location.source.clone(), location.source.name().into()));
        }
        source.as_ref().map(|(_, file)| Origin { file: file.clone(), line: location.line })
    }
}

/// Tells `session` which line issues the next commands, and sends it what is new at the prompt.
pub fn prepare(interp: &Interp, session: &Session) -> Result<()> {
    crate::dtensor::check_computing(interp)?;
    let state = interp.state::<Sessions>();
    if let Some(origin) = state.origin(interp) {
        session.set_origin(origin);
    }
    let open = state
        .open
        .borrow()
        .iter()
        .find(|open| open.session == *session && !session.is_closed())
        .cloned();
    open.map_or(Ok(()), |open| {
        open.update_surroundings(interp)?;
        interp.state::<Registry>().update(interp, session, &open.functions_sent)
    })
}

/// Checks the cell function `name` before a call. To keep loops fast, a line's later calls are
/// compared with the snapshot ever more rarely, and the end of the cell makes up for that.
pub fn check_function(interp: &Interp, session: &Session, name: &str) -> Result<()> {
    let (state, registry) = (interp.state::<Sessions>(), interp.state::<Registry>());
    if !registry.has(name) {
        return Ok(());
    }
    registry.check_sent(interp, session, name)?;
    let line = interp.location().map_or(0, |location| location.line);
    let calls = {
        let mut called = state.called.borrow_mut();
        let calls = called.entry(name.to_owned()).or_default().entry(line).or_default();
        *calls += 1;
        *calls
    };
    if calls.is_power_of_two() { registry.warn_if_stale(interp, name) } else { Ok(()) }
}

/// The open sessions, oldest first.
pub fn sessions(interp: &Interp) -> Vec<Session> {
    let state = interp.state::<Sessions>();
    let open = state.open.borrow();
    open.iter().map(|open| open.session.clone()).filter(|session| !session.is_closed()).collect()
}

/// Waits for the outstanding commands of every session, and raises the first failure.
pub fn settle(interp: &Interp) -> Result<()> {
    crate::dtensor::forget_sums();
    let mut first = None;
    let of_sessions = sessions(interp).into_iter().map(|session| session.settle());
    for settled in std::iter::once_with(|| crate::gpu::settle(interp)).chain(of_sessions) {
        match (settled, Console::of(interp)) {
            (Ok(()), _) => {}
            (Err(error), _) if error.kind == meshell_api::ErrorKind::Interrupted => {
                first.inspect(|first| warn_of_earlier(interp, first));
                return Err(raise(error));
            }
            (Err(error), Some(console)) if first.is_some() => {
                console.warn(&format!("in another session, {error}"))
            }
            (Err(error), _) => first = Some(error),
        }
    }
    let state = interp.state::<Sessions>();
    if interp.location().is_none() {
        for (name, lines) in state.called.take() {
            if !lines.values().all(|calls| calls.is_power_of_two()) {
                interp.state::<Registry>().warn_if_stale(interp, &name)?;
            }
        }
    }
    first.map_or_else(|| state.close_unused(), |error| Err(raise(error)))
}

fn warn_of_earlier(interp: &Interp, error: &meshell_api::Error) {
    Console::of(interp).inspect(|console| console.warn(&format!("before the interrupt, {error}")));
}

/// After an interrupt, has every session drop its queued work, or end workers that will not stop.
pub fn interrupt(interp: &Interp) {
    crate::gpu::abandon(interp);
    crate::dtensor::forget_sums();
    for session in sessions(interp) {
        if let Err(error) = session.settle()
            && error.kind != meshell_api::ErrorKind::Interrupted
        {
            warn_of_earlier(interp, &error);
        }
    }
}

/// The names that `get_global_func` knows. Never waits.
pub fn global_function_names(interp: &Interp) -> Vec<String> {
    let mut names = interp.state::<Sessions>().builtin_names.borrow().clone();
    names.retain(|name| !name.starts_with("meshell."));
    names.extend(interp.state::<Registry>().names());
    names
}

pub fn shutdown(interp: &Interp) {
    crate::gpu::shutdown(interp);
    interp.state::<Sessions>().open.take().iter().for_each(|open| open.session.shutdown());
}
