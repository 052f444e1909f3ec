//! Running one check's cells in a process of their own, with a time limit for each step.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(20);
/// How long a process gets to be gone once it has closed its output, or been killed.
const LEAVING: Duration = Duration::from_secs(10);
/// A crash is shown with this many of the last lines that were printed.
const LAST_WORDS: usize = 20;

/// How long to wait for something.
pub struct Patience<'a> {
    pub limit: Duration,
    pub interrupted: &'a dyn Fn() -> bool,
}

impl Patience<'_> {
    /// The next message, unless the limit has passed `since` or the user interrupts.
    pub fn receive<T>(&self, from: &Receiver<T>, since: Instant) -> Result<T, RecvTimeoutError> {
        while since.elapsed() < self.limit && !(self.interrupted)() {
            match from.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return received,
            }
        }
        Err(RecvTimeoutError::Timeout)
    }
}

#[derive(Default)]
pub struct Verdict {
    pub steps: usize,
    pub failures: Vec<String>,
}

/// `announce` is told of each step as it begins.
pub fn run(cells: &[&str], patience: &Patience, announce: &dyn Fn(&str)) -> Verdict {
    match start(cells) {
        Ok((child, lines)) => follow(child, &lines, patience, announce),
        Err(error) => Verdict { steps: 0, failures: vec![format!("it did not start: {error}")] },
    }
}

fn start(cells: &[&str]) -> io::Result<(Child, Receiver<String>)> {
    // With prompts, one argument holds several cells.
    let prompted = |cell: &&str| format!(">>> {}\n", cell.trim_end().replace('\n', "\n... "));
    let (reader, writer) = io::pipe()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("-c").arg(cells.iter().map(prompted).collect::<String>());
    let child = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
    });
    Ok((child, receiver))
}

fn follow(
    mut child: Child,
    lines: &Receiver<String>,
    patience: &Patience,
    announce: &dyn Fn(&str),
) -> Verdict {
    let (mut verdict, mut said) = (Verdict::default(), vec![]);
    let (mut step, mut since) = ("starting".to_owned(), Instant::now());
    let ending = loop {
        let line = match patience.receive(lines, since) {
            Ok(line) => line,
            Err(ending) => break ending,
        };
        if let Some(name) = line.strip_prefix("step ") {
            (step, since) = (name.to_owned(), Instant::now());
            verdict.steps += 1;
            announce(name);
        } else if let Some(failure) = line.strip_prefix("wrong ") {
            verdict.failures.push(failure.to_owned());
        } else {
            said.push(line);
        }
    };
    let trouble = match ending {
        RecvTimeoutError::Timeout => Some(format!("no answer in {} s", patience.limit.as_secs())),
        RecvTimeoutError::Disconnected => wait(&mut child),
    };
    if let Some(trouble) = trouble {
        // Its workers leave with it.
        let _ = child.kill();
        wait(&mut child);
        said.drain(..said.len().saturating_sub(LAST_WORDS));
        verdict.failures.insert(0, format!("{step}: {trouble}\n{}", said.join("\n")));
    }
    verdict
}

/// Waits for the process, and says what is wrong with its end. One that is stuck in a driver
/// survives even being killed.
fn wait(child: &mut Child) -> Option<String> {
    let start = Instant::now();
    while start.elapsed() < LEAVING {
        match child.try_wait() {
            Ok(None) => std::thread::sleep(Duration::from_millis(1)),
            Ok(Some(status)) => return (!status.success()).then(|| format!("ended with {status}")),
            Err(error) => return Some(error.to_string()),
        }
    }
    Some("its process does not end".to_owned())
}
