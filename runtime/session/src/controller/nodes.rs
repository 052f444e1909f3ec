//! Waiting for the nodes of a session over several machines.

use super::driver::Driver;
use super::lock;
use crate::cluster::{Hub, Note};
use crate::observer::Waiting;
use crate::worker::POLL;
use meshell_api::{Result, text};
use std::collections::HashSet;
use std::time::{Duration, Instant};

const STATUS_AFTER: Duration = Duration::from_millis(300);
const STATUS_EVERY: Duration = Duration::from_millis(100);

/// `node 1` or `nodes 1-3, 5`.
fn nodes(indices: &[usize]) -> String {
    format!("node{} {}", if indices.len() == 1 { "" } else { "s" }, text::ranges(indices))
}

impl Driver {
    /// Has the missing nodes started, and waits until they have joined, however long that takes.
    pub fn gather_nodes(&mut self) -> Result<()> {
        let Some(hub) = self.crew.hub.clone() else { return Ok(()) };
        let missing = hub.missing();
        if !missing.is_empty() {
            let launched = lock(&hub.launcher).as_mut().map(|launcher| launcher.start(&missing));
            let is_launched = launched.transpose()?.is_some();
            if !is_launched {
                let place = if missing.len() == 1 { "there" } else { "on each" };
                let (missing, command) = (nodes(&missing), &hub.command);
                self.watch.say(format!("waiting for {missing}; run this {place}: {command}"));
            }
            let joined = self.await_nodes(&hub, is_launched);
            self.watch.observer.waiting(None);
            match (lock(&hub.launcher).as_mut(), &joined) {
                (Some(launcher), Ok(())) => launcher.joined(),
                (Some(launcher), Err(_)) => launcher.give_up(),
                (None, _) => {}
            }
            joined?;
        }
        hub.take_notes();
        hub.introduce();
        Ok(())
    }

    fn await_nodes(&mut self, hub: &Hub, is_launched: bool) -> Result<()> {
        let (start, mut next_status) = (Instant::now(), STATUS_AFTER);
        // A node that keeps trying would otherwise fill the screen.
        let mut told = HashSet::new();
        // What came before this wait is stale, unless the session is only now starting.
        if self.last_seq > 0 {
            hub.take_notes();
        }
        loop {
            let missing = hub.missing();
            for note in hub.take_notes() {
                match note {
                    Note::Joined(node) if !is_launched => {
                        self.watch.say(format!("node {node} has joined"))
                    }
                    Note::Trouble(trouble) if told.insert(trouble.clone()) => {
                        self.watch.say(trouble)
                    }
                    _ => {}
                }
            }
            let news = lock(&hub.launcher).as_mut().map(|launcher| launcher.take_news());
            news.into_iter().flatten().for_each(|line| self.watch.say(line));
            if missing.is_empty() {
                return Ok(());
            }
            self.check_wanted()?;
            let remark = lock(&hub.launcher).as_mut().map(|launcher| launcher.poll());
            let remark = remark.transpose()?.flatten();
            if start.elapsed() > next_status {
                next_status = start.elapsed() + STATUS_EVERY;
                self.show_nodes(start.elapsed(), &missing, remark);
            }
            self.shared.board().controller_needed.sleep(Some(POLL), || hub.missing() != missing);
        }
    }

    fn show_nodes(&self, waited: Duration, missing: &[usize], remark: Option<String>) {
        let all = 0..self.shared.num_nodes();
        let joined: Vec<usize> = all.filter(|node| !missing.contains(node)).collect();
        let mut parts = vec![format!("{} s: waiting for {}", waited.as_secs(), nodes(missing))];
        parts.extend((!joined.is_empty()).then(|| format!("{} joined", nodes(&joined))));
        parts.extend(remark);
        self.watch.observer.waiting(Some(&Waiting { label: parts.join("; "), progress: None }));
    }
}
