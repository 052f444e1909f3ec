//! What the tests share.

use meshell_api::{
    Array, ArrayView, DRef, Error, ErrorKind, Interrupt, Plain, Result, Session, Value,
};
use meshell_session::{ClusterPlan, Launch, Observer, SessionBuilder, Stream, Waiting};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Threads,
    Processes,
    /// A socket session on loopback.
    Nodes,
}

pub type OnBoth = &'static [(&'static str, fn(Kind))];
pub type Plainly = &'static [(&'static str, fn())];

/// Lists tests under their paths.
#[macro_export]
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        &[$((concat!(module_path!(), "::", stringify!($test)), $test)),*]
    };
}

/// Ends the whole run, with a name, if `test` seems to hang.
pub fn never_hangs(name: &str, test: impl FnOnce()) {
    let (_running, ended) = mpsc::channel::<()>();
    let name = name.to_owned();
    std::thread::spawn(move || {
        if ended.recv_timeout(Duration::from_secs(300)) == Err(mpsc::RecvTimeoutError::Timeout) {
            eprintln!("{name} hangs");
            std::process::exit(1);
        }
    });
    test();
}

#[derive(Default)]
pub struct Shown {
    pub text: Mutex<String>,
    pub waits: Mutex<Vec<String>>,
}

impl Observer for Shown {
    fn output(&self, _: Stream, text: &str) {
        self.text.lock().unwrap().push_str(text);
    }

    fn waiting(&self, waiting: Option<&Waiting>) {
        self.waits.lock().unwrap().extend(waiting.map(|waiting| waiting.label.clone()));
    }
}

/// A session, with its interrupt and what it has shown.
pub struct Rig {
    pub session: Session,
    pub interrupt: Interrupt,
    pub shown: Arc<Shown>,
}

impl std::ops::Deref for Rig {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl Rig {
    pub fn new(kind: Kind, workers: usize) -> Self {
        Self::in_groups(kind, workers, 1)
    }

    pub fn in_groups(kind: Kind, workers: usize, groups: usize) -> Self {
        let (interrupt, shown) = (Interrupt::new(), Arc::<Shown>::default());
        let builder = SessionBuilder::new(workers)
            .groups(groups)
            .interrupt(interrupt.clone())
            .observer(shown.clone());
        let session = match kind {
            Kind::Threads => builder.threads(crate::functions::setup),
            Kind::Processes => builder.processes(),
            Kind::Nodes => {
                let per_node = workers_per_node(workers);
                let token = ("MESHELL_TOKEN".to_owned(), Some("the tests' secret".to_owned()));
                let plan = ClusterPlan::new(workers / per_node, per_node).launcher(Launch::Local);
                builder.nodes(plan.environment(vec![token]).listen().unwrap())
            }
        };
        Self { session: session.unwrap(), interrupt, shown }
    }

    /// Gives worker i the flat tensor `parts[i]`.
    pub fn place<T: Plain>(&self, parts: &[Vec<T>]) -> DRef {
        let remote = self.nothing().unwrap();
        for (worker, part) in parts.iter().enumerate() {
            remote.debug_copy_from(worker, ArrayView::new(part, &[part.len()]).unwrap()).unwrap();
        }
        remote
    }

    /// Gives worker i the tensor `[i + 1]`.
    pub fn counting(&self) -> DRef {
        self.place(&(1..=self.num_workers() as i64).map(|value| vec![value]).collect::<Vec<_>>())
    }

    /// The line after a fault: a new collective gives the right sum.
    pub fn assert_works(&self) {
        let total = self.call("allreduce", &[(&self.counting()).into()]).unwrap();
        let expected = (1..=self.num_workers() as i64).sum::<i64>();
        for worker in 0..self.num_workers() {
            assert_eq!(fetch::<i64>(&total, worker).unwrap(), [expected]);
        }
    }

    /// Runs `wait` here, and `act` on another thread as soon as `when` is true of the session.
    pub fn meanwhile<T>(
        &self,
        when: impl Fn(&Rig) -> bool + Sync,
        act: impl FnOnce() + Send,
        wait: impl FnOnce() -> T,
    ) -> T {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                until(|| when(self));
                act();
            });
            wait()
        })
    }

    pub fn text(&self) -> String {
        self.shown.text.lock().unwrap().clone()
    }
}

/// In a session of [`Kind::Nodes`].
pub fn workers_per_node(workers: usize) -> usize {
    match workers {
        4 | 6 => 2,
        64 => 16,
        _ => 1,
    }
}

/// The node that has started the worker `pid`.
pub fn parent_of(pid: u32) -> u32 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ").unwrap().1.split(' ').nth(1).unwrap().parse().unwrap()
}

pub fn until(condition: impl Fn() -> bool) {
    while !condition() {
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn fetch<T: Plain>(remote: &DRef, worker: usize) -> Result<Vec<T>> {
    Array::try_from(remote.debug_get_from_remote(worker)?)?.to_vec()
}

pub fn int(value: usize) -> Value {
    Value::Int(value as i64)
}

pub fn signal(pid: u32, signal: libc::c_int) {
    // SAFETY: `kill` takes plain numbers. The process is a worker that this test started.
    unsafe { libc::kill(pid as _, signal) };
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(
    result: Result<T>,
    kind: ErrorKind,
    parts: &[&str],
) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind, kind, "{error}");
    for part in parts {
        assert!(error.message.contains(part), "{part:?} is not in:\n{error}");
    }
    error
}
