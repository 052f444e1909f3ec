//! The requests that a controller makes of its workers.

use super::crew::Crew;
use super::devices::Choice;
use super::incidents::Incidents;
use super::lock;
use super::registers::Registers;
use super::restart::Definition;
use super::values::{Staged, copy_out, decode};
use super::waiting::Watch;
use crate::cluster::Courier;
use crate::mailbox::Outbox;
use crate::observer::Observer;
use crate::shared::arena::{Arena, Block};
use crate::shared::{Owner, Shared};
use crate::wire::{Action, Cause, Command, Failure, Form, Line, RegisterId, Seq, Wire};
use meshell_api::{
    ArrayView, Callee, Error, ErrorKind, Interrupt, Origin, Register, Result, Value,
};
use meshell_tensor::{Stores, copy_bytes_jointly};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

/// Host tensors that wait in the queue. One call may bring more; the next then waits.
const MOST_STAGED_BYTES: u64 = 256 << 20;
const FREES_PER_COMMAND: usize = 256;

pub struct Driver {
    pub crew: Arc<Crew>,
    pub shared: Arc<Shared>,
    pub arena: Arc<Arena>,
    pub outbox: Outbox<Block>,
    pub last_seq: Seq,
    /// Commands have been issued that no wait has covered.
    pub unsettled: bool,
    /// Workers may write each other's tensors, so one that is ahead must not be read early.
    has_symmetric: bool,
    /// The slowest worker's place in the ring when we last looked.
    slowest: u64,
    origin: Option<Origin>,
    line: Line,
    pub registers: Registers,
    dropped: Arc<Mutex<Vec<Register>>>,
    pub definitions: Vec<Definition>,
    /// The last `init_ccl` that succeeded.
    pub choice: Option<Choice>,
    pub known_names: BTreeSet<String>,
    pub incidents: Incidents,
    pub watch: Watch,
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.crew.dismiss();
    }
}

impl Driver {
    pub fn new(
        crew: Arc<Crew>,
        interrupt: Interrupt,
        observer: Arc<dyn Observer>,
        dropped: Arc<Mutex<Vec<Register>>>,
    ) -> Self {
        let shared = crew.shared.clone();
        let arena = Arena::new(&shared, Owner::Controller);
        Self {
            outbox: Outbox::new(&arena),
            incidents: Incidents::new(shared.num_workers()),
            watch: Watch::new(shared.num_workers(), interrupt, observer),
            last_seq: 0,
            unsettled: false,
            has_symmetric: false,
            slowest: 0,
            origin: None,
            line: Line::default(),
            registers: Registers::default(),
            definitions: vec![],
            choice: None,
            known_names: BTreeSet::new(),
            crew,
            shared,
            arena,
            dropped,
        }
    }

    pub fn set_origin(&mut self, origin: Origin) {
        if self.origin.as_ref().is_some_and(|last| Arc::ptr_eq(&last.file, &origin.file)) {
            self.line.number = origin.line;
        } else {
            self.line = self.crew.line_of(&origin);
            self.origin = Some(origin);
        }
    }

    /// Looks again at how far the workers have read, and lets go of what they are done with.
    pub fn catch_up(&mut self) {
        let positions = self.shared.live().map(|(_, post)| post.commands_read.get());
        self.slowest = positions.min().unwrap_or_else(|| self.shared.board().commands.head());
        self.outbox.forget_through(self.slowest);
    }

    fn has_room(&mut self, bytes: usize) -> bool {
        if !self.shared.board().commands.has_room(bytes, self.slowest) {
            self.catch_up();
        }
        self.shared.board().commands.has_room(bytes, self.slowest)
    }

    /// Posts a command, waiting for room in the queue if need be.
    pub fn submit(&mut self, action: Action, blocks: Vec<Block>) -> Result<()> {
        let letter =
            self.outbox.seal(&Command { seq: self.last_seq + 1, line: self.line, action })?;
        if self.outbox.holds_anything() {
            self.catch_up();
        }
        let may_stage = |driver: &Self| {
            !driver.outbox.holds_anything()
                || driver.shared.board().account.in_use.get() <= MOST_STAGED_BYTES
        };
        if !(self.has_room(letter.len()) && may_stage(self)) {
            self.wait_until(|driver| driver.has_room(letter.len()) && may_stage(driver))?;
        }
        self.last_seq += 1;
        self.unsettled = true;
        self.outbox.post(&self.shared.board().commands, letter, blocks);
        self.shared.board().command_posted.notify();
        self.shared.hasten_commands();
        Ok(())
    }

    fn release_dropped(&mut self) {
        lock(&self.dropped).drain(..).for_each(|register| self.registers.release(register));
    }

    /// Frees the registers whose handles are gone, as far as that needs no waiting.
    pub fn post_frees(&mut self) {
        self.release_dropped();
        while !self.registers.unwanted.is_empty() {
            let start = self.registers.unwanted.len().saturating_sub(FREES_PER_COMMAND);
            let action = Action::Free(
                self.registers.unwanted[start..].iter().copied().map(RegisterId).collect(),
            );
            let letter =
                self.outbox.seal(&Command { seq: self.last_seq + 1, line: Line::TIDYING, action });
            let Some(letter) = letter.ok().filter(|letter| self.has_room(letter.len())) else {
                return;
            };
            self.last_seq += 1;
            self.outbox.post(&self.shared.board().commands, letter, vec![]);
            self.shared.board().command_posted.notify();
            self.shared.hasten_commands();
            self.registers.recycle_from(start);
        }
    }

    pub fn call(&mut self, callee: Callee, args: &[Value]) -> Result<Register> {
        self.registers.rhythm.note_call();
        self.release_dropped();
        if self.registers.unwanted.len() > 1 {
            self.post_frees();
        }
        self.require_all_workers()?;
        self.has_symmetric |= matches!(callee, Callee::Global(crate::one_sided::FUNCTION));
        let mut staged = Staged::default();
        let args = staged.encode_all(&self.arena, args)?;
        let callee = match callee {
            Callee::Global(name) => Wire::Function(name.to_owned()),
            Callee::Register(register) => Wire::Register(RegisterId(register)),
        };
        let (result, spent) = (self.registers.allocate(), self.registers.unwanted.pop());
        let call =
            Action::Call { callee, args, result: RegisterId(result), spent: spent.map(RegisterId) };
        self.submit(call, staged.blocks).inspect_err(|_| {
            self.registers.unwanted.extend(spent);
            self.registers.release(result);
        })?;
        spent.into_iter().for_each(|register| self.registers.recycle(register));
        Ok(result)
    }

    pub fn sync(&mut self) -> Result<()> {
        // A worker that has only just been killed is noticed by its not finishing this.
        // It may have finished every earlier command, whether or not those were waited for.
        self.submit(Action::Wait, vec![])?;
        self.wait_for_all()?;
        self.require_all_workers()
    }

    pub fn settle(&mut self) -> Result<()> {
        if self.unsettled {
            self.drain()?;
            if self.has_device_work() {
                self.submit(Action::Wait, vec![])?;
            }
            self.wait_for_all()
        } else {
            self.incidents.take_unreported().map_or(Ok(()), Err)
        }
    }

    /// Posts a command that `workers` answer, and waits. Tensors in the answers stay readable
    /// until the next command.
    pub fn ask(
        &mut self,
        workers: &[usize],
        action: Action,
        blocks: Vec<Block>,
    ) -> Result<Vec<Result<Wire>>> {
        if self.has_symmetric && self.unsettled {
            self.drain()?;
        }
        self.submit(action, blocks)?;
        let seq = self.last_seq;
        self.wait_for_all()?;
        let answer = |&rank: &usize| match self.watch.take_answer(rank, seq) {
            Some(Ok(value)) => Ok(value),
            Some(Err(failure))
                if failure.seq == seq && !matches!(failure.cause, Cause::Stalled(_)) =>
            {
                Err(direct_error(rank, failure))
            }
            Some(Err(failure)) => Err(self.incidents.explain(rank, &failure, &self.crew)),
            None if self.shared.post(rank).is_lost() => Err(self.loss_error(&[rank])),
            None => Err(Error::runtime(format!("worker {rank} gave no answer"))),
        };
        Ok(workers.iter().map(answer).collect())
    }

    pub fn query(
        &mut self,
        workers: &[usize],
        function: &str,
        args: &[Value],
    ) -> Result<Vec<Result<Value>>> {
        let mut staged = Staged::default();
        let args = staged.encode_all(&self.arena, args)?;
        let action =
            Action::Query { workers: workers.to_vec(), function: function.to_owned(), args };
        let mut values = vec![];
        for answer in self.ask(workers, action, staged.blocks)? {
            // What goes wrong on our side, such as an interrupt, is no worker's own error.
            values.push(match answer {
                Ok(value) => Ok(decode(&self.shared, value).map_err(|it| self.failed_copy(it))?),
                Err(error) => Err(error),
            });
        }
        Ok(values)
    }

    pub fn refresh_names(&mut self) -> Result<&BTreeSet<String>> {
        let rank = self.shared.live().next().map_or(0, |(rank, _)| rank);
        let names: Vec<Value> =
            self.query(&[rank], "meshell.function_names", &[])?.swap_remove(0)?.try_into()?;
        self.known_names = names.into_iter().map(String::try_from).collect::<Result<_>>()?;
        Ok(&self.known_names)
    }

    /// One worker's value of a register, not yet copied.
    pub fn peek(&mut self, register: Register, worker: usize) -> Result<Wire> {
        let args = vec![Wire::Register(RegisterId(register))];
        let action =
            Action::Query { workers: vec![worker], function: "meshell.identity".to_owned(), args };
        self.ask(&[worker], action, vec![])?.swap_remove(0)
    }

    pub fn read(
        &mut self,
        register: Register,
        worker: usize,
        form: &Form,
        into: &mut [u8],
    ) -> Result<()> {
        match self.peek(register, worker)? {
            Wire::Tensor(held, address) if held.can_copy_to(form) => {
                copy_out(&self.shared, address, into).map_err(|error| self.failed_copy(error))
            }
            Wire::Tensor(held, _) => Err(Error::value(format!(
                "cannot copy the {held} tensor on worker {worker} into {form}; nothing was written"
            ))),
            other => {
                let found = decode(&self.shared, other)?;
                Err(Error::wrong_type(format!(
                    "worker {worker} holds {}, not a tensor",
                    found.type_name()
                )))
            }
        }
    }

    pub fn write(&mut self, register: Register, worker: usize, array: ArrayView) -> Result<()> {
        let form = Form::new(array.dtype(), array.shape());
        let action = Action::Lend { worker, register: RegisterId(register), form };
        let Wire::Tensor(_, address) = self.ask(&[worker], action, vec![])?.swap_remove(0)? else {
            return Err(Error::runtime(format!("worker {worker} lent no tensor")));
        };
        let bytes = array.bytes();
        let copied = if self.shared.lies_far(address) {
            Courier::of_controller(&self.shared).write(address, bytes)
        } else {
            let target = self.shared.pointer(address, bytes.len()).as_ptr();
            // SAFETY: the worker lent this many bytes, and no worker runs until our next command.
            let target = unsafe { std::slice::from_raw_parts_mut(target, bytes.len()) };
            copy_bytes_jointly(Stores::for_size(bytes.len()), target, bytes)
        };
        // The queue is empty after a wait, so this neither waits nor can be interrupted.
        self.submit(Action::Written { complete: copied.is_ok() }, vec![])?;
        copied.map_err(|error| self.failed_copy(error))
    }

    /// A node that is lost during a copy is reported like any other loss.
    fn failed_copy(&mut self, error: Error) -> Error {
        let loss = (error.kind == ErrorKind::WorkerLost).then(|| self.report_new_losses());
        loss.and_then(Result::err).unwrap_or(error)
    }
}

/// The error of a query's own function, which the caller gets as if it had run the function.
fn direct_error(rank: usize, failure: Failure) -> Error {
    let Cause::Raised { exception, message, .. } = failure.cause else {
        return Error::interrupted();
    };
    let error = match ErrorKind::from_exception_name(&exception) {
        Some(kind) => Error::new(kind, message),
        None => Error::new(
            ErrorKind::Worker,
            format!("{} failed on worker {rank}: {exception}: {message}", failure.function),
        ),
    };
    error.with(|facts| facts.workers = vec![rank])
}
