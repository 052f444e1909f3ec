//! Runs one call, and turns its failure into a value.
//!
//! A call that fails leaves the failure in its result, in the tensors that it had begun to
//! write, and in the output that it was to write. A call whose input holds a failure does not
//! run and passes that failure on.

use super::local::not_callable;
use super::registers::{Held, Registers, Trouble, mend, spoil};
use super::{Fault, FaultFacts, Local, Object, Worker};
use crate::trace::Occupation;
use crate::wire::{Cause, Failure, Reply, Seq, Stall, Stream, Wire};
use meshell_api::{Error, ErrorKind, text};
use meshell_tensor::Tensor;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

/// The tensors of failing frames are copied to the controller, up to this much a session.
const MOST_LOCALS_BYTES: usize = 256 << 20;
/// A message or traceback is cut after this many bytes.
const LONGEST_TEXT: usize = 16 << 10;

/// Stands for a function whose definition failed, so that calling it says why.
pub struct Undefined(pub Rc<Failure>);

impl Object for Undefined {
    fn type_name(&self) -> String {
        "function".to_owned()
    }

    fn describe(&self) -> String {
        self.0.function.clone()
    }
}

/// Runs `work`, turning a panic into a fault.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, Trouble>) -> Result<T, Trouble> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let literal = panic.downcast_ref::<&str>().map(|text| (*text).to_owned());
        let message =
            literal.or_else(|| panic.downcast_ref::<String>().cloned()).unwrap_or_default();
        Err(Fault(Box::new(FaultFacts {
            exception: "panic".to_owned(),
            message,
            ..FaultFacts::default()
        }))
        .into())
    })
}

/// The tensors that a call could reach, with their write counts beforehand.
#[derive(Default)]
struct Reach(Vec<(Tensor, u64)>);

impl Reach {
    fn add(&mut self, value: &Local) {
        value.visit_tensors(&mut |tensor| {
            self.0.push((tensor.clone(), tensor.storage().write_count()))
        });
    }

    fn written(&self) -> impl Iterator<Item = &Tensor> {
        self.0
            .iter()
            .filter(|(tensor, before)| tensor.storage().write_count() != *before)
            .map(|(tensor, _)| tensor)
    }

    fn uses_of(&self, output: &Tensor) -> usize {
        self.0.iter().filter(|(tensor, _)| tensor.shares_storage(output)).count()
    }
}

#[derive(Default)]
pub struct Calls {
    /// The last failure that was sent with its frame's variables.
    last_with_locals: Seq,
}

impl Calls {
    pub fn run(
        &mut self,
        worker: &Worker,
        registers: &Registers,
        callee: &Wire,
        args: &[Wire],
    ) -> Held {
        let function = resolve(worker, registers, callee);
        let output_index = function.as_ref().ok().and_then(|function| function.output());
        let output = match output_index.and_then(|index| args.get(index)) {
            Some(Wire::Register(register)) => match registers.get(*register) {
                Ok(Local::Tensor(tensor)) => Some(tensor),
                _ => None,
            },
            _ => None,
        };
        let resolved = function.as_ref().ok().cloned();
        let mut reach = Reach::default();
        let outcome = guarded(|| {
            worker.check_interrupt()?;
            let function = function?;
            let _recording = worker.record(Occupation::Compute, || match callee {
                Wire::Function(name) => name.clone(),
                _ => function.describe(),
            });
            let args = registers.decode_all(worker, args)?;
            let captured = Local::Object(function.clone());
            for (index, value) in args.iter().chain([&captured]).enumerate() {
                if Some(index) != output_index {
                    worker.check_sound(value)?;
                }
                reach.add(value);
            }
            let value = function.call(worker, &args);
            // Even after a failure: a worker that has finished has no signal under way.
            let arrived = worker.one_sided.quiet(worker);
            let value = value?;
            arrived?;
            // A function that caught an aborted collective's error may have gone on with garbage.
            worker.check_wreck()?;
            Ok(value)
        });
        for warning in meshell_tensor::take_warnings() {
            worker.write(Stream::Stderr, &format!("RuntimeWarning: {warning}\n"));
        }
        let was_written =
            |output: &Tensor| reach.written().any(|tensor| tensor.shares_storage(output));
        let trouble = match outcome {
            Ok(value) => {
                output.iter().filter(|output| was_written(output)).for_each(mend);
                if worker.has_flights() {
                    reach.written().for_each(|tensor| worker.follow_flights(tensor));
                    value.visit_tensors(&mut |tensor| {
                        if reach.uses_of(tensor) == 0 {
                            worker.follow_flights(tensor);
                        }
                    });
                }
                return Ok(value);
            }
            Err(trouble) => trouble,
        };
        let name = match callee {
            Wire::Function(name) => name.clone(),
            _ => resolved.map_or_else(|| "a call".to_owned(), |function| function.describe()),
        };
        let failure = self.report(worker, &name, trouble);
        if let Some(output) = output.filter(|output| worker.failure_in(output).is_none()) {
            let only_refused = failure.seq == worker.running.get().seq
                && match failure.cause {
                    Cause::Raised { .. }
                    | Cause::Stalled(Stall::Abandoned { refused: true, .. }) => true,
                    // An input must not be lost to a call that moved nothing.
                    Cause::Stalled(Stall::Mismatch(_)) => reach.uses_of(&output) > 1,
                    _ => false,
                };
            spoil(&output, &failure, only_refused);
        }
        let mut half_written = failure.clone();
        if let Cause::Interrupted { .. } = failure.cause {
            Rc::make_mut(&mut half_written).cause = Cause::Interrupted { half_written: true };
        }
        reach.written().for_each(|tensor| spoil(tensor, &half_written, false));
        Err(failure)
    }

    /// Tells the controller why the running command failed, unless the controller stopped it.
    pub fn report(&mut self, worker: &Worker, function: &str, trouble: Trouble) -> Rc<Failure> {
        let running = worker.running.get();
        let mut lent = vec![];
        let (failure, reply) = match trouble {
            Trouble::Inherited(failure) => {
                let (function, because) = (function.to_owned(), (*failure).clone());
                (
                    failure,
                    Reply::Skipped { seq: running.seq, line: running.line, function, because },
                )
            }
            Trouble::Own(fault) => {
                let mut failure = worker.failure_from(function, &fault);
                if let Cause::Interrupted { .. } = failure.cause {
                    return Rc::new(failure);
                }
                worker.blame_device(&mut failure);
                // Only the first failure since the last wait is raised, so only it needs them.
                let mut locals = vec![];
                if self.last_with_locals <= worker.shared.board().reported_through.get() {
                    self.last_with_locals = running.seq;
                    locals = encode_locals(worker, &fault.0.locals, &mut lent);
                }
                (Rc::new(failure.clone()), Reply::Failed { failure, locals })
            }
        };
        let mut replies = worker.replies.borrow_mut();
        if let Err(error) = replies.send(worker, &reply, lent) {
            // A short reply needs no memory.
            let failure = worker.failure_from(&clip(function, 256), &error.into());
            let _ = replies.send(worker, &Reply::Failed { failure, locals: vec![] }, vec![]);
        }
        failure
    }
}

fn resolve(
    worker: &Worker,
    registers: &Registers,
    callee: &Wire,
) -> Result<Rc<dyn Object>, Trouble> {
    let function = match callee {
        Wire::Function(name) => worker.function(name)?,
        _ => match registers.decode(worker, callee)? {
            Local::Function(name) => worker.function(&name)?,
            Local::Object(object) => object,
            other => return Err(not_callable(&other.type_name()).into()),
        },
    };
    match (function.as_ref() as &dyn Any).downcast_ref::<Undefined>() {
        Some(Undefined(failure)) => Err(Trouble::Inherited(failure.clone())),
        None => Ok(function),
    }
}

fn clip(text: &str, most: usize) -> String {
    match text.split_at(text.floor_char_boundary(most)) {
        (whole, "") => whole.to_owned(),
        (start, _) => format!("{start} ..."),
    }
}

fn encode_locals(
    worker: &Worker,
    locals: &[(String, Local)],
    lent: &mut Vec<Tensor>,
) -> Vec<(String, Wire)> {
    let mut budget = MOST_LOCALS_BYTES / worker.world_size();
    let encode = |(name, value): &(String, Local)| {
        let mut bytes = 0usize;
        value.visit_tensors(&mut |tensor| bytes = bytes.saturating_add(tensor.nbytes()));
        let encoded = budget.checked_sub(bytes).ok_or_else(|| {
            Error::value(format!("{}, too large to keep", text::bytes(bytes as u64)))
        });
        let encoded = encoded.and_then(|left| {
            budget = left;
            worker.encode(value, lent)
        });
        (
            name.clone(),
            encoded.unwrap_or_else(|why| Wire::Str(format!("<{}: {why}>", value.type_name()))),
        )
    };
    locals.iter().map(encode).collect()
}

impl Worker {
    pub(super) fn failure_from(&self, function: &str, Fault(fault): &Fault) -> Failure {
        let is = |kind: ErrorKind| fault.exception == kind.exception_name();
        let stall = self.matcher.take_stall().filter(|_| is(ErrorKind::Collective));
        let cause = match stall {
            _ if is(ErrorKind::Interrupted) && self.is_interrupted() => {
                Cause::Interrupted { half_written: false }
            }
            Some(stall) => Cause::Stalled(stall),
            None => Cause::Raised {
                exception: fault.exception.clone(),
                message: clip(&fault.message, LONGEST_TEXT),
                traceback: clip(&fault.traceback, LONGEST_TEXT),
            },
        };
        let running = self.running.get();
        Failure {
            seq: running.seq,
            line: running.line,
            function: function.to_owned(),
            cause,
            handling: clip(&fault.handling, LONGEST_TEXT),
        }
    }
}
