//! A worker's life: read a command, run it, say that it is finished.

use super::calls::{Calls, Undefined, guarded};
use super::registers::{Registers, Trouble, mend, spoil, spoil_storage};
use super::{CURRENT, DIAGNOSE, INIT_CCL, Local, Running, Setup, Worker};
use crate::shared::arena::{Arena, TensorAllocator};
use crate::shared::event::linger;
use crate::shared::{Owner, Shared};
use crate::trace::{self, Occupation};
use crate::wire::{Action, Cause, Command, Form, Line, RegisterId, Reply, Seq, Wire};
use crate::{builtins, mailbox};
use meshell_api::{Error, ErrorKind, Result};
use meshell_tensor::Tensor;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// After this many calls with no question between them, a worker lets the next ones gather for a
/// moment. On the controller's heels, it would take each cache line from it as it is being written.
const STEADY_STREAK: u32 = 64;
const GATHER_FOR: Duration = Duration::from_micros(10);

/// Makes this thread worker `rank` until the session closes.
pub fn serve(shared: Arc<Shared>, rank: usize, setup: Setup) -> Result<()> {
    let arena = Arena::new(&shared, Owner::Worker(rank));
    let worker = Rc::new(Worker::new(shared, rank, &arena));
    CURRENT.set(Some(worker.clone()));
    meshell_tensor::set_thread_allocator(Box::new(TensorAllocator(arena)));
    meshell_tensor::set_thread_device(worker.host());
    let weak = Rc::downgrade(&worker);
    meshell_tensor::set_thread_interrupt(Box::new(move || {
        weak.upgrade().is_some_and(|worker| worker.is_interrupted() || worker.queued.is_overdue())
    }));
    worker.running.set(Running { stops_at: Seq::MAX, ..Running::default() });
    builtins::register(&worker);
    trace::recorder::register(&worker);
    setup(&worker);
    let served = Server {
        worker: &worker,
        registers: Registers::default(),
        calls: Calls::default(),
        loan: None,
    }
    .run();
    // Freeing memory may wait for the device, so no collective may be left on it.
    worker.close_engine();
    // Functions may hold the worker, so they go first.
    worker.functions.take();
    worker.loaders.take();
    worker.one_sided.close();
    worker.back_ends.clear();
    meshell_tensor::close_accelerators();
    CURRENT.take();
    served
}

/// A tensor that the controller is filling.
struct Loan {
    register: RegisterId,
    lent: Tensor,
    /// What the register holds, which is usually `lent` itself; `None` if `lent` is to replace it.
    target: Option<Tensor>,
}

struct Server<'a> {
    worker: &'a Worker,
    registers: Registers,
    calls: Calls,
    loan: Option<Loan>,
}

impl Server<'_> {
    fn run(mut self) -> Result<()> {
        let worker = self.worker;
        let (board, post) = (worker.shared.board(), worker.post());
        post.running.set(Line::TIDYING.pack());
        post.pid.set(std::process::id().into());
        board.controller_needed.notify();
        worker.shared.hasten_all();
        let is_far = worker.shared.is_far(Owner::Controller);
        let (mut frame, mut head, mut streak) = (vec![], 0, 0);
        loop {
            let position = post.commands_read.get();
            if position >= head {
                head = self.await_command(position, streak >= STEADY_STREAK);
            }
            if board.closing.get() != 0 {
                return Ok(());
            }
            let next = board.commands.read(position, &mut frame);
            let command: Command =
                mailbox::open(&worker.shared, Owner::Worker(worker.rank), &frame)?;
            let seq = command.seq;
            let is_one_way = matches!(command.action, Action::Call { .. } | Action::Free(_));
            streak = if is_one_way { STEADY_STREAK.min(streak + 1) } else { 0 };
            post.running.set(command.line.pack());
            self.execute(command);
            worker.one_sided.tidy(worker);
            post.running.set(Line::TIDYING.pack());
            post.commands_read.set(next);
            post.finished.set(seq);
            // Orders the store above with the load below, against the controller's opposite pair.
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
            if seq >= board.awaited.get() {
                board.controller_needed.notify();
            }
            if is_far && board.commands.head() == next {
                worker.shared.hasten_commands();
            }
        }
    }

    /// Returns the ring's head, once it is past `position` or the session is closing.
    fn await_command(&self, position: u64, is_streaming: bool) -> u64 {
        let board = self.worker.shared.board();
        if is_streaming {
            let start = Instant::now();
            while start.elapsed() < GATHER_FOR {
                std::thread::yield_now();
            }
        }
        let ready = || board.commands.head() > position || board.closing.get() != 0;
        if !linger(0, ready) {
            while !ready() {
                board.command_posted.sleep(None, || {
                    self.worker.attend_while_idle();
                    ready()
                });
            }
        }
        board.commands.head()
    }

    fn execute(&mut self, Command { seq, line, action }: Command) {
        let worker = self.worker;
        let everywhere = match &action {
            Action::Query { function, .. } => function == INIT_CCL,
            action => matches!(action, Action::Call { .. }),
        };
        let answered = matches!(action, Action::Query { .. });
        worker.running.set(Running { seq, line, stops_at: seq, everywhere });
        worker.matcher.begin_command(line.number);
        worker.replies.borrow_mut().forget_read(worker);
        let loan = self.loan.take();
        self.land_flights(false);
        self.await_devices(&action);
        if worker.is_wrecked() {
            self.land_flights(true);
        }
        match action {
            Action::Call { callee, args, result, spent } => {
                spent.into_iter().for_each(|register| self.registers.free(register));
                let held = self.calls.run(worker, &self.registers, &callee, &args);
                self.registers.set(result, held);
            }
            Action::Repeat { workers, callee, args, result } if workers.contains(&worker.rank) => {
                let held = self.calls.run(worker, &self.registers, &callee, &args);
                self.registers.set(result, held);
            }
            Action::Free(registers) => {
                registers.into_iter().for_each(|register| self.registers.free(register))
            }
            Action::Define { workers, name, definition } if workers.contains(&worker.rank) => {
                self.define(&name, &definition);
            }
            Action::Query { workers, function, args } if workers.contains(&worker.rank) => {
                let _recording = worker.record(Occupation::Compute, || function.clone());
                let value = guarded(|| {
                    worker.check_interrupt()?;
                    let args = self.registers.decode_all(worker, &args)?;
                    args.iter().try_for_each(|arg| worker.check_sound(arg))?;
                    Ok(worker.function(&function)?.call(worker, &args)?)
                });
                self.answer(&function, value);
            }
            Action::Lend { worker: rank, register, form } if rank == worker.rank => {
                let lent = self.lend(register, &form);
                self.answer("a copy", lent.map(Local::Tensor).map_err(Trouble::from));
            }
            Action::Written { complete } => {
                loan.into_iter().for_each(|loan| self.end_loan(loan, complete))
            }
            Action::Regroup => {
                // This fails only at an interrupt, which fails the restart too.
                let _ = worker.catch_up_with_nodes();
            }
            Action::Define { .. }
            | Action::Repeat { .. }
            | Action::Query { .. }
            | Action::Lend { .. }
            | Action::Wait
            | Action::Nothing => {}
        }
        if worker.is_wrecked() || worker.is_interrupted() {
            self.land_flights(worker.is_wrecked());
        }
        worker.account_for_devices(answered);
        worker.replies.borrow_mut().end_command(worker);
    }

    /// Leaves the failure of an aborted collective in all that was written behind it.
    /// It reports the failure too, unless that `was_raised` in a wait.
    fn land_flights(&self, was_raised: bool) {
        let worker = self.worker;
        let Some(wreckage) = worker.land_flights() else { return };
        if !was_raised && !matches!(wreckage.failure.cause, Cause::Interrupted { .. }) {
            let failed = Reply::Failed { failure: wreckage.failure.clone(), locals: vec![] };
            // This fails only if the session is closing or has no memory left.
            let _ = worker.replies.borrow_mut().send(worker, &failed, vec![]);
        }
        let failure = Rc::new(wreckage.failure);
        wreckage.spoiled.iter().for_each(|storage| spoil_storage(storage, &failure, false));
    }

    /// Finishes the GPUs' work if the controller is waiting, and reports its failure.
    fn await_devices(&self, action: &Action) {
        let worker = self.worker;
        // A kernel that never ends must not keep the other workers' values from being read.
        let waits = match action {
            Action::Wait => true,
            Action::Query { function, .. } if function == DIAGNOSE => false,
            Action::Query { workers, .. } => {
                workers.contains(&worker.rank) || !worker.has_abandoned_work()
            }
            Action::Lend { worker: rank, .. } => {
                *rank == worker.rank || !worker.has_abandoned_work()
            }
            _ => false,
        };
        if let Some(failure) = waits.then(|| worker.finish_device_work()).flatten() {
            let failed = Reply::Failed { failure, locals: vec![] };
            // This fails only if the session is closing or has no memory left.
            let _ = worker.replies.borrow_mut().send(worker, &failed, vec![]);
        }
    }

    /// Lets the running command ignore the interrupts that came before it began.
    fn outlive_earlier_interrupts(&self) {
        let running = self.worker.running.get();
        let stops_at = running.seq.max(self.worker.shared.board().cancelled_through.get() + 1);
        self.worker.running.set(Running { stops_at, ..running });
    }

    fn define(&mut self, name: &str, definition: &Wire) {
        let worker = self.worker;
        let _recording = worker.record(Occupation::Compute, || format!("loading {name}"));
        self.outlive_earlier_interrupts();
        match guarded(|| self.registers.decode(worker, definition)) {
            Ok(Local::Object(function)) => worker.define(name, function),
            Ok(_) => {}
            Err(trouble) => {
                worker.define(name, Rc::new(Undefined(self.calls.report(worker, name, trouble))))
            }
        }
    }

    fn answer(&self, function: &str, value: Result<Local, Trouble>) {
        let worker = self.worker;
        let seq = worker.running.get().seq;
        worker.replies.borrow_mut().end_command(worker);
        let sent = guarded(|| {
            let mut lent = vec![];
            let result = Ok(worker.encode(&value?, &mut lent)?);
            Ok(worker.replies.borrow_mut().send(worker, &Reply::Answer { seq, result }, lent)?)
        });
        let failure = match sent {
            Ok(()) => return,
            Err(Trouble::Inherited(failure)) => (*failure).clone(),
            Err(Trouble::Own(fault)) => {
                let mut failure = worker.failure_from(function, &fault);
                worker.blame_device(&mut failure);
                failure
            }
        };
        // If even this cannot be sent, the controller reports that no answer came.
        let _ = worker.replies.borrow_mut().send(
            worker,
            &Reply::Answer { seq, result: Err(failure) },
            vec![],
        );
    }

    fn lend(&mut self, register: RegisterId, form: &Form) -> Result<Tensor> {
        let rank = self.worker.rank;
        let target = match self.registers.get(register) {
            Ok(Local::None) | Err(_) => None,
            Ok(Local::Tensor(tensor)) => Some(tensor),
            Ok(other) => {
                let found = other.type_name();
                return Err(Error::wrong_type(format!(
                    "cannot copy an array into the {found} on worker {rank}"
                )));
            }
        };
        if let Some(target) = &target {
            let held = Form::new(target.dtype(), target.shape());
            if !form.can_copy_to(&held) {
                return Err(Error::value(format!(
                    "cannot copy {form} into the {held} tensor on worker {rank}; nothing was written"
                )));
            }
            target.begin_write()?;
        }
        let lent = match &target {
            Some(target) if self.worker.is_shared(target) => target.clone(),
            _ => Tensor::empty(form.dtype, &form.shape)?,
        };
        self.loan = Some(Loan { register, lent: lent.clone(), target });
        Ok(lent)
    }

    fn end_loan(&mut self, Loan { register, lent, target }: Loan, complete: bool) {
        let worker = self.worker;
        self.outlive_earlier_interrupts();
        let Some(target) = target else {
            if complete {
                let moved = lent.to_device(worker.device()).map(Local::Tensor);
                let held = moved.map_err(|error| self.calls.report(worker, "a copy", error.into()));
                self.registers.set(register, held);
            }
            return;
        };
        let written = match (complete, lent.shares_storage(&target)) {
            (true, true) => Ok(()),
            (true, false) => lent.reshape(target.shape()).and_then(|lent| target.copy_from(&lent)),
            (false, true) => Err(Error::interrupted()),
            (false, false) => return,
        };
        match written {
            Ok(()) => mend(&target),
            Err(error) if error.kind != ErrorKind::Interrupted => {
                spoil(&target, &self.calls.report(worker, "a copy", error.into()), false);
            }
            Err(error) => {
                let mut failure = worker.failure_from("a copy", &error.into());
                failure.cause = Cause::Interrupted { half_written: true };
                spoil(&target, &Rc::new(failure), false);
            }
        }
    }
}
