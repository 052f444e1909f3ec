//! A rank's place in the order of its collectives, however it then finds the others.

use super::record::{Call, Channel, Key, Operation};
use crate::shared::HISTORY_LENGTH;
use crate::shared::note::Subject;
use crate::trace::Occupation;
use crate::trace::recorder::Recording;
use crate::worker::Worker;
use meshell_api::{Error, Result};

pub struct Turn<'a> {
    pub key: Key,
    pub call: Call,
    recording: Option<Recording<'a>>,
}

impl<'a> Turn<'a> {
    /// Takes the next turn of `members`: for a send or a recv the sender, then the receiver.
    pub fn take(worker: &'a Worker, members: &[usize], call: Call) -> Result<Self> {
        let running = worker.running.get();
        if !running.everywhere {
            return Err(Error::runtime(
                "a collective only works in a function that the session calls on every worker",
            ));
        }
        let is_on_host = !call.operand.is_some_and(|operand| operand.is_on_device);
        worker.one_sided.before_meeting(worker, is_on_host)?;
        let pair = !matches!(call.operation, Operation::Collective(_));
        let channel = Channel::new(members, pair.then(|| members[0]));
        let key =
            Key { seq: running.seq, channel, position: worker.matcher.next_position(channel) };
        let post = worker.post();
        let history = &post.history[post.collectives_entered.get() as usize % HISTORY_LENGTH];
        let words = call.to_history().into_iter().chain([running.line.pack()]);
        history.iter().zip(words).for_each(|(word, value)| word.set(value));
        post.collectives_entered.add(1);
        Ok(Self { key, call, recording: worker.record(Occupation::Waiting, || call.to_string()) })
    }

    /// Ranks that list the same members need no meeting if this is equal on all of them.
    pub fn subject(&self) -> Subject {
        let [form, count] = self.call.essence();
        [self.key.seq, self.key.position, form, count]
    }

    /// Tells a trace that all members have come.
    pub fn end_wait(&self) {
        if let Some(recording) = &self.recording {
            recording.end_wait();
        }
    }
}
