//! Collectives, as a worker's functions call them.
//!
//! Arguments are checked once ([`plan`]) and matched between ranks ([`meeting`]). Below that,
//! shared memory ([`cpu`]), an [`Engine`] or a [`HostEngine`] only computes and moves bytes.
//! Ranks that come together with equal calls may skip the meeting: by a [`shortcut`] through
//! shared memory, or by a host engine's own vote.

mod aborts;
mod agreement;
mod cpu;
pub(crate) mod diagnosis;
mod engine;
mod flights;
mod host_engine;
mod landing;
mod meeting;
mod pairs;
mod plan;
mod record;
mod shortcut;
mod turn;

pub(crate) use agreement::{TIED_BY_MPI, Tie};
pub(crate) use cpu::pull;
pub use engine::{Engine, Job, Members};
pub(crate) use flights::Flights;
pub use host_engine::{HostEngine, Party};
pub(crate) use meeting::{Matcher, stalled};
pub use record::Collective;

use crate::worker::Worker;
use landing::{Landing, Side};
use meeting::{Entry, Meeting};
use meshell_api::{Among, DType, Error, ErrorKind, Result};
use meshell_tensor::Tensor;
use plan::Receives;
use record::{Call, MOST_AXES, Operand, Operation};
use shortcut::Shortcut;
use turn::Turn;

impl Worker {
    /// Names the source line of the collectives that follow, for messages.
    pub fn set_line(&self, line: u32) {
        self.matcher.set_line(line);
    }

    /// The workers that run a collective with this one, root first; `None` if it is in no set.
    pub fn members(&self, among: &Among) -> Result<Option<Vec<usize>>> {
        let sets = match among {
            Among::World => return Ok(Some((0..self.world_size()).collect())),
            Among::Group => {
                let first = self.rank() / self.group_size() * self.group_size();
                return Ok(Some((first..first + self.group_size()).collect()));
            }
            Among::Sets(sets) => sets,
        };
        let mut listed = vec![false; self.world_size()];
        for &member in sets.iter().flatten() {
            if std::mem::replace(
                listed.get_mut(member).ok_or_else(|| self.no_such_worker(member))?,
                true,
            ) {
                return Err(Error::value(format!("worker {member} is listed twice")));
            }
        }
        Ok(sets.iter().find(|set| set.contains(&self.rank())).cloned())
    }

    fn position_among(&self, members: &[usize]) -> usize {
        members.iter().take_while(|&&member| member != self.rank()).count()
    }

    /// The error for an id that is not one of this session's.
    pub fn no_such_worker(&self, id: impl std::fmt::Display) -> Error {
        Error::no_such_worker(id, self.world_size())
    }

    /// Runs a collective with the other workers, which make the same call. It returns `dst`, or
    /// without one a new tensor, or `None` if this worker receives nothing.
    pub fn collective(
        &self,
        collective: Collective,
        among: &Among,
        src: Option<&Tensor>,
        dst: Option<&Tensor>,
    ) -> Result<Option<Tensor>> {
        let turn = match (collective, src) {
            (Collective::AllReduce(op), Some(src)) => match self.shortcut(op, among, src, dst)? {
                Shortcut::Done(result) => return Ok(Some(result)),
                Shortcut::Missed(turn) => turn,
            },
            _ => None,
        };
        self.meet_for(collective, among, src, dst, turn)
    }

    /// The general way of a collective, for a rank that may have taken its `turn` already.
    fn meet_for(
        &self,
        collective: Collective,
        among: &Among,
        src: Option<&Tensor>,
        dst: Option<&Tensor>,
        turn: Option<Turn>,
    ) -> Result<Option<Tensor>> {
        let Some(members) = self.members(among)? else { return Ok(None) };
        let position = self.position_among(&members);
        let plan = plan::plan(collective, position, members.len(), src, dst)?;
        let deciding = match collective {
            Collective::Barrier => None,
            Collective::Broadcast { .. } | Collective::Scatter { .. } => dst.or(plan.src),
            _ => plan.src,
        };
        let side = deciding.and_then(|tensor| self.side_of(tensor));
        let own = plan.operand.map(|operand| operand.on_device(side.is_some()));
        let operation = Operation::Collective(collective);
        let call = Call { operation, operand: own, line: self.matcher.line() };
        let receives = match plan.result {
            Ok(receives) => receives,
            Err(refusal) => return Err(self.refuse(&members, call, refusal)),
        };
        let mut landing = match (&receives, own) {
            (Receives::Into(dst), _) => Some(Landing::into(self, &side, dst)?),
            (Receives::New(shape), Some(operand)) => {
                Some(Landing::new(self, &side, operand.dtype, shape)?)
            }
            _ => None,
        };
        let in_place =
            matches!(collective, Collective::AllReduce(_) | Collective::Broadcast { .. });
        let source =
            plan.src.map(|src| self.source(&side, src, landing.as_ref(), in_place)).transpose()?;
        let host_engine = self.host_engine();
        let is_for_engine = side.is_some() || host_engine.is_some();
        let (src, mut dst) = match is_for_engine || matches!(receives, Receives::FromRoot(_)) {
            true => self.credentials(&members)?,
            false => (
                source.as_ref().map_or(0, |(_, address)| *address),
                landing.as_ref().map_or(0, |landing| landing.address),
            ),
        };

        let turn = turn.map_or_else(|| Turn::take(self, &members, call), Ok)?;
        let sent = source.as_ref().map(|(tensor, _)| tensor);
        // Symmetric memory relies on a barrier's meeting to bring other nodes' words up to date.
        if let Some(engine) = host_engine.as_deref().filter(|_| collective != Collective::Barrier) {
            let job = Job::Collective {
                collective,
                src: sent,
                dst: landing.as_ref().map(|it| &it.buffer),
            };
            if self.carry_if_unanimous(engine, &turn, &members, job)? {
                return landing.map(Landing::deliver).transpose();
            }
            dst = engine.votes_cast(&members);
        }

        let mut meeting = Meeting::open(self, &members, turn, Entry { refused: false, src, dst })?;
        meeting.arrive()?;
        let operand = match receives {
            Receives::FromRoot(root) => {
                meeting.records().nth(root).and_then(|(_, record)| record.call.operand)
            }
            _ => own,
        };
        let (dtype, count) =
            operand.map_or((DType::UInt8, 0), |operand| (operand.dtype, operand.count));
        let on_device = operand.is_some_and(|operand| operand.is_on_device);
        let mut land = || -> Result<Option<Tensor>> {
            if let Receives::FromRoot(_) = receives {
                let side = self.engine_device().filter(|_| on_device);
                landing = Some(self.landing_like(&side, operand)?);
            }
            Ok(landing.as_ref().map(|landing| landing.buffer.clone()))
        };
        if (on_device || host_engine.is_some()) && count > 0 {
            if let Err(refusal) = collective.check_dtype(dtype) {
                return meeting.finish().and(Err(refusal));
            }
            self.launch(&meeting, &members, |launch| {
                launch(Job::Collective { collective, src: sent, dst: land()?.as_ref() })
            })?;
        } else if on_device || host_engine.is_some() {
            land()?.iter().try_for_each(Tensor::begin_write)?;
            meeting.finish()?;
        } else {
            let dst = land()?.map_or(Ok(std::ptr::null_mut()), |buffer| buffer.as_mut_ptr())?;
            let (members, bytes) = (members.len(), count * dtype.size());
            let job = cpu::Job { collective, position, members, dtype, bytes, dst };
            // SAFETY: the landing has the planned size, and `source` keeps it apart as required.
            unsafe { cpu::run(self, &meeting, &job)? };
        }
        drop(meeting);
        landing.map(Landing::deliver).transpose()
    }

    /// A new tensor for what the root sends.
    fn landing_like<'a>(&self, side: &Side, operand: Option<Operand>) -> Result<Landing<'a>> {
        let form = operand.as_ref().and_then(|operand| Some((operand.dtype, operand.shape()?)));
        let (dtype, shape) = form.ok_or_else(|| {
            Error::value(format!("pass dst to receive a tensor of more than {MOST_AXES} axes"))
        })?;
        Landing::new(self, side, dtype, shape)
    }

    /// Joins the meeting only to compare calls: a difference between the ranks explains more
    /// than this rank's own complaint, which is often its consequence.
    fn refuse(&self, members: &[usize], call: Call, refusal: Error) -> Error {
        let entry = Entry { refused: true, src: 0, dst: 0 };
        let compared = Turn::take(self, members, call)
            .and_then(|turn| Meeting::open(self, members, turn, entry)?.arrive());
        match compared {
            Err(error) if error.kind == ErrorKind::Interrupted || self.matcher.found_mismatch() => {
                error
            }
            _ => refusal,
        }
    }
}
