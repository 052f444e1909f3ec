//! The loop that runs steps. Calls between Relax functions use frames, not the thread's stack.

use super::check::describe;
use super::frame::Frame;
use super::prepare::Action;
use super::{Entry, Function, Host, VirtualMachine, missing};
use meshell_api::{Error, ErrorKind, Result};
use meshell_session::{Fault, Local};
use std::cell::Cell;
use std::rc::Rc;

/// How deep calls between Relax functions can nest.
pub const MAX_CALL_DEPTH: usize = 10_000;
/// How deep calls can nest through callbacks, each of which takes the thread's stack.
const MAX_REENTRIES: usize = 32;
/// A failure names this many of the innermost calls.
const FRAMES_SHOWN: usize = 4;

thread_local! {
    static REENTRIES: Cell<usize> = const { Cell::new(0) };
}

struct Reentry;

impl Reentry {
    fn begin() -> Result<Self> {
        if REENTRIES.get() == MAX_REENTRIES {
            let message = format!("calls can nest {MAX_REENTRIES} deep through callbacks");
            return Err(Error::runtime(message));
        }
        REENTRIES.set(REENTRIES.get() + 1);
        Ok(Self)
    }
}

impl Drop for Reentry {
    fn drop(&mut self) {
        REENTRIES.set(REENTRIES.get() - 1);
    }
}

pub(super) fn run(
    vm: &VirtualMachine,
    host: &dyn Host,
    index: usize,
    args: &[Local],
) -> Result<Local, Fault> {
    let _reentry = Reentry::begin()?;
    let (function, mut args) = (&vm.executable.functions[index], args.to_vec());
    for (arg, param) in args.iter_mut().zip(&function.params) {
        let subject = || format!("argument {} of {}", param.name(), function.name);
        vm.devices.check(arg, param.ty(), &subject)?;
        vm.devices.receive(arg)?;
        if vm.allows_missing {
            *arg = missing::from_none(std::mem::replace(arg, Local::None), param.ty());
        }
    }
    let (machine, mut frames) = (Machine { vm, host }, vec![Frame::enter(vm, index, args)?]);
    match machine.run(&mut frames) {
        Ok(result) => Ok(handed_over(result)?),
        Err(fault) => Err(located(fault, &frames)),
    }
}

/// `result` as its caller gets it. A constant is copied, so that the caller can write it.
fn handed_over(result: Local) -> Result<Local> {
    Ok(match result {
        Local::Tuple(items) => {
            Local::Tuple(items.into_iter().map(handed_over).collect::<Result<_>>()?)
        }
        Local::Tensor(tensor) if !tensor.is_writable() => {
            Local::Tensor(tensor.copy()?.with_device(tensor.device()))
        }
        other => missing::to_none(other),
    })
}

/// `fault` with the steps that were running.
fn located(mut fault: Fault, frames: &[Frame]) -> Fault {
    let facts = &mut *fault.0;
    if facts.exception == ErrorKind::Interrupted.exception_name() {
        return fault;
    }
    let hidden = frames.len().saturating_sub(FRAMES_SHOWN);
    let outer = (hidden > 0).then(|| format!("after {hidden} outer calls"));
    let inner = Some(std::mem::take(&mut facts.traceback)).filter(|lines| !lines.is_empty());
    let lines = outer.into_iter().chain(frames[hidden..].iter().map(Frame::location)).chain(inner);
    facts.traceback = lines.collect::<Vec<_>>().join("\n");
    if facts.locals.is_empty() {
        facts.locals = frames.last().map(Frame::locals).unwrap_or_default();
    }
    fault
}

pub(super) struct Machine<'a> {
    pub vm: &'a VirtualMachine,
    pub host: &'a dyn Host,
}

impl<'a> Machine<'a> {
    /// Runs until the first frame returns. A failure leaves the frames as they were.
    fn run(&self, frames: &mut Vec<Frame<'a>>) -> Result<Local, Fault> {
        loop {
            meshell_tensor::check_interrupt()?;
            let depth = frames.len();
            let frame = &mut frames[depth - 1];
            let mut operands = frame.operands()?;
            match &frame.step().action {
                Action::Return => {
                    let result = operands.swap_remove(0);
                    frames.pop();
                    match frames.last_mut() {
                        Some(caller) => caller.finish(result),
                        None => return Ok(result),
                    }
                }
                Action::Apply if let Some(index) = self.own_function(&operands[0]) => {
                    if depth == MAX_CALL_DEPTH {
                        let message = format!("calls can nest {MAX_CALL_DEPTH} deep");
                        return Err(Error::runtime(message).into());
                    }
                    frames.push(Frame::enter(self.vm, index, operands.split_off(1))?);
                }
                Action::Branch { end, .. } if missing::is(&operands[0]) => {
                    frame.store(missing::value());
                    frame.jump(*end);
                }
                Action::Branch { otherwise, .. } => {
                    frame.branches.push(frame.sizes.count());
                    if holds(&operands[0])? { frame.advance() } else { frame.jump(*otherwise) }
                }
                Action::Join { end } => {
                    let before = frame.branches.pop().unwrap_or_default();
                    frame.sizes.forget_after(before);
                    frame.store(operands.swap_remove(0));
                    frame.jump(*end);
                }
                _ => {
                    let value = self.value(frame, operands)?;
                    frame.finish(value);
                }
            }
        }
    }

    fn own_function(&self, callee: &Local) -> Option<usize> {
        match Function::of(callee)? {
            Function { vm, entry: Entry::Relax(index) }
                if Rc::ptr_eq(&vm.devices, &self.vm.devices) =>
            {
                Some(*index)
            }
            _ => None,
        }
    }
}

/// Whether the condition of an `if` is true.
pub(super) fn holds(condition: &Local) -> Result<bool> {
    match condition {
        Local::Bool(flag) => Ok(*flag),
        Local::Int(int) => Ok(*int != 0),
        Local::Tensor(tensor) if tensor.size() == 1 => Ok(tensor.item()?.is_true()),
        other => Err(Error::wrong_type(format!(
            "a condition must be a bool or have one element, unlike {}",
            describe(other)
        ))),
    }
}
