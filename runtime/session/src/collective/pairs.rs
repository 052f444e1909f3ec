//! Send and receive between two workers. A send waits for its recv.

use super::landing::{Landing, Side};
use super::meeting::{Entry, Meeting, wait};
use super::record::{Call, Operand, Operation};
use super::turn::Turn;
use super::{Job, cpu, plan};
use crate::shared::slot::Phase;
use crate::worker::Worker;
use meshell_api::{Error, Result};
use meshell_tensor::Tensor;

/// One direction of an exchange. Each goes on by itself, since its partner may be a plain
/// send or recv that comes before or after the other.
struct Leg<'a> {
    meeting: Meeting<'a>,
    /// The sender and the receiver.
    members: [usize; 2],
    job: Job<'a>,
    by_engine: bool,
    stage: Stage,
}

enum Stage {
    Unmatched,
    /// The ends agree, and the engine is to move the data.
    Matched,
    /// This rank will launch it before its other leg.
    Chosen,
    Moved(Result<()>),
}

impl Leg<'_> {
    /// Goes as far as it can without waiting or launching, and says whether it is over.
    fn step(&mut self, worker: &Worker) -> Result<bool> {
        if matches!(self.stage, Stage::Unmatched) && self.meeting.poll_arrivals()? {
            let disagreement = self.meeting.disagreement();
            match (&disagreement, self.job, self.meeting.records().next()) {
                (None, Job::Send(tensor) | Job::Recv(tensor), _)
                    if self.by_engine && tensor.size() > 0 =>
                {
                    self.stage = Stage::Matched;
                    return Ok(false);
                }
                (None, Job::Recv(buffer), _) if self.by_engine => buffer.begin_write()?,
                // SAFETY: the two ends agree on the size, and the buffer is apart from any source.
                (None, Job::Recv(buffer), Some((_, sender))) => unsafe {
                    cpu::pull(worker, sender.src, buffer.as_mut_ptr()?, buffer.nbytes())?
                },
                _ => {}
            }
            self.meeting.advance(Phase::Done)?;
            self.stage = Stage::Moved(disagreement.map_or(Ok(()), Err));
        }
        match &self.stage {
            Stage::Moved(outcome) if self.meeting.all_done() => outcome.clone().map(|()| true),
            _ => Ok(false),
        }
    }
}

/// The leg that both of its ends have chosen to launch now, if there is one.
///
/// A device runs its jobs one after another, so a ring in which each rank launched its send first
/// would never end. A rank follows a partner that has chosen. Otherwise it chooses once all its
/// legs are matched, in an order that every rank shares, so the choices cannot form a cycle.
fn next_launch(worker: &Worker, legs: &mut [Leg]) -> Result<Option<usize>> {
    let partner_chose = |leg: &Leg| leg.meeting.others_reached(Phase::Chosen);
    if let Some(index) = legs.iter().position(|leg| matches!(leg.stage, Stage::Chosen)) {
        return Ok(partner_chose(&legs[index])?.then_some(index));
    }
    let is_early = legs.iter().any(|leg| leg.by_engine && matches!(leg.stage, Stage::Unmatched));
    let mut choices = vec![];
    for (index, leg) in legs.iter().enumerate().filter(|(_, it)| matches!(it.stage, Stage::Matched))
    {
        // Even senders first, so that a ring takes two or three steps, whatever its length.
        choices.push((!partner_chose(leg)?, leg.members[0] % 2, leg.members, index));
    }
    let first = choices.into_iter().min().filter(|&(leads, ..)| !(leads && is_early));
    let Some((.., index)) = first else { return Ok(None) };
    legs[index].stage = Stage::Chosen;
    legs[index].meeting.advance(Phase::Chosen)?;
    worker.shared.board().peer_moved.notify();
    Ok(partner_chose(&legs[index])?.then_some(index))
}

fn run(worker: &Worker, mut legs: Vec<Leg>) -> Result<()> {
    loop {
        let mut next = None;
        wait(worker, || {
            let over = legs
                .iter_mut()
                .try_fold(true, |over, leg| leg.step(worker).map(|it| it && over))?;
            next = next_launch(worker, &mut legs)?;
            Ok(over || next.is_some())
        })?;
        let Some(leg) = next.map(|index| &mut legs[index]) else { return Ok(()) };
        // This fails if the partner has not chosen but withdrawn.
        leg.meeting.advance(Phase::Chosen)?;
        worker.launch(&leg.meeting, &leg.members, |launch| launch(leg.job))?;
        leg.stage = Stage::Moved(Ok(()));
    }
}

impl Worker {
    /// Sends a tensor to worker `to`, and returns when that worker has received it.
    pub fn send(&self, tensor: &Tensor, to: usize) -> Result<()> {
        self.exchange(Some((tensor, to)), None)
    }

    /// Fills `out` with what worker `from` sends.
    pub fn recv(&self, out: &Tensor, from: usize) -> Result<()> {
        self.exchange(None, Some((out, from)))
    }

    /// Sends and receives at once, so that a ring of workers cannot deadlock.
    pub fn sendrecv(&self, tensor: &Tensor, to: usize, out: &Tensor, from: usize) -> Result<()> {
        self.exchange(Some((tensor, to)), Some((out, from)))
    }

    fn exchange(
        &self,
        send: Option<(&Tensor, usize)>,
        recv: Option<(&Tensor, usize)>,
    ) -> Result<()> {
        let rank = self.rank();
        let peers = [send, recv].map(|end| end.map(|(_, peer)| peer));
        if let Some(unknown) = peers.into_iter().flatten().find(|&peer| peer >= self.world_size()) {
            return Err(self.no_such_worker(unknown));
        }
        if peers.contains(&Some(rank)) && peers[0] != peers[1] {
            return Err(Error::value(format!(
                "worker {rank} cannot send to or receive from itself"
            )));
        }
        let [send_side, recv_side] =
            [send, recv].map(|end| end.and_then(|(tensor, _)| self.side_of(tensor)));
        let landing = recv
            .map(|(out, _)| plan::writable(out).and_then(|_| Landing::into(self, &recv_side, out)))
            .transpose()?;
        let source = send
            .map(|(tensor, _)| self.source(&send_side, tensor, landing.as_ref(), false))
            .transpose()?;
        let open = |members: [usize; 2], side: &Side, tensor: &Tensor, address, job| {
            let on_device = side.is_some();
            let operation = match job {
                Job::Send(_) => Operation::Send { to: members[1] },
                _ => Operation::Recv { from: members[0] },
            };
            let operand = Some(Operand::new(tensor.dtype(), tensor.shape()).on_device(on_device));
            let call = Call { operation, operand, line: self.matcher.line() };
            let by_engine = on_device || self.host_engine().is_some();
            let (src, dst) = if by_engine { self.credentials(&members)? } else { (address, 0) };
            let turn = Turn::take(self, &members, call)?;
            let meeting = Meeting::open(self, &members, turn, Entry { refused: false, src, dst })?;
            Ok::<_, Error>(Leg { meeting, members, job, by_engine, stage: Stage::Unmatched })
        };
        let mut legs = vec![];
        if let (Some((tensor, address)), Some(to)) = (&source, peers[0]) {
            if to == rank {
                return copy_to_self(tensor, landing);
            }
            legs.push(open([rank, to], &send_side, tensor, *address, Job::Send(tensor))?);
        }
        if let (Some(Landing { buffer, .. }), Some(from)) = (&landing, peers[1]) {
            legs.push(open([from, rank], &recv_side, buffer, 0, Job::Recv(buffer))?);
        }
        run(self, legs)?;
        landing.map_or(Ok(()), |landing| landing.deliver().map(drop))
    }
}

/// A ring of one.
fn copy_to_self(tensor: &Tensor, landing: Option<Landing>) -> Result<()> {
    landing.map_or(Ok(()), |landing| {
        if landing.buffer.dtype() != tensor.dtype() {
            return Err(Error::value(format!(
                "cannot receive {} into {}",
                tensor.dtype(),
                landing.buffer.dtype()
            )));
        }
        landing.buffer.copy_from(&tensor.reshape(landing.buffer.shape())?)?;
        landing.deliver().map(drop)
    })
}
