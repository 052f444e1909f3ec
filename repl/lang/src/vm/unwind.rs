//! Running a frame to its end: entering and leaving it, raising, catching and `with`.

use super::frame::{Activation, Frame, Handler};
use crate::compile::{CodeKind, Op};
use crate::{Exception, Interp, Result, Type, Value, exc, runtime_error, type_error};

/// How a frame stopped.
pub(super) enum Exit {
    Returned(Value),
    Yielded(Value),
}

/// Takes a frame off the call stack, after a panic too.
struct Entered<'a>(&'a Interp);

impl Drop for Entered<'_> {
    #[inline]
    fn drop(&mut self) {
        let machine = &self.0.machine;
        let activation = machine.activations.borrow_mut().pop();
        if let Some(activation) = activation {
            machine.pc.set(activation.caller_pc);
            machine.handling.borrow_mut().truncate(activation.handling_base);
        }
    }
}

impl Interp {
    /// Runs a frame that is not a generator's.
    pub(crate) fn run_frame(&self, mut frame: Frame) -> Result<Value> {
        let exit = self.resume(&mut frame, None);
        self.recycle(frame.slots);
        exit.map(|(Exit::Returned(value) | Exit::Yielded(value))| value)
    }

    /// Runs until the frame returns or yields. `thrown` is raised where it paused.
    pub(super) fn resume(&self, frame: &mut Frame, mut thrown: Option<Exception>) -> Result<Exit> {
        let _level = match self.descend() {
            Ok(level) => Some(level),
            // A paused generator gets the error at its `yield`, so that its cleanup runs.
            Err(error) if frame.pc > 0 && error.is(&exc::KEYBOARD_INTERRUPT) => {
                thrown = Some(error);
                None
            }
            Err(error) => return Err(error),
        };
        let machine = &self.machine;
        let handling_base = machine.handling.borrow().len();
        machine.activations.borrow_mut().push(Activation {
            code: frame.code.clone(),
            globals: frame.globals.clone(),
            locals: None,
            caller_pc: machine.pc.replace(frame.pc.saturating_sub(1)),
            handling_base,
        });
        let _entered = Entered(self);
        if !frame.slots.paused_handling.is_empty() {
            machine.handling.borrow_mut().append(&mut frame.slots.paused_handling);
        }
        if let Some(error) = thrown {
            self.catch(frame, error, handling_base)?;
        }
        loop {
            let outcome = match machine.is_watched.get() {
                false => self.dispatch::<false>(frame, handling_base),
                true => self.dispatch_watched(frame, handling_base),
            };
            match outcome {
                Ok(exit) => {
                    let mut handling = machine.handling.borrow_mut();
                    if handling.len() > handling_base {
                        frame.slots.paused_handling.extend(handling.drain(handling_base..));
                    }
                    return Ok(exit);
                }
                Err(error) => self.catch(frame, error, handling_base)?,
            }
        }
    }

    /// Kept apart, so that it adds nothing to the stack of an ordinary call.
    #[cold]
    #[inline(never)]
    fn dispatch_watched(&self, frame: &mut Frame, handling_base: usize) -> Result<Exit> {
        self.dispatch::<true>(frame, handling_base)
    }

    /// Records where the exception is, and moves to the frame's handler if it has one.
    #[cold]
    fn catch(&self, frame: &mut Frame, error: Exception, handling_base: usize) -> Result<()> {
        let pc = self.machine.pc.get();
        let is_new = error.state().borrow().traceback.is_empty();
        if is_new {
            self.set_context(&error);
        }
        if is_new || !matches!(frame.code.tables.ops[pc], Op::Reraise) {
            error.state().borrow_mut().traceback.push(frame.code.location(pc));
        }
        if self.machine.keeps_failing_locals.get() {
            keep_locals(frame, &error);
        }
        self.publish_locals(None);
        let Some(Handler { target, stack_len, handling_len }) = frame.slots.handlers.pop() else {
            return Err(error);
        };
        frame.slots.stack.truncate(stack_len);
        frame.pc = target;
        let mut handling = self.machine.handling.borrow_mut();
        handling.truncate(handling_base + handling_len);
        handling.push(error);
        Ok(())
    }

    /// Links a new exception to the one being handled, without making a cycle.
    fn set_context(&self, error: &Exception) {
        let Some(handled) = self.handled_exception().filter(|handled| !handled.is_same(error))
        else {
            return;
        };
        let context_of = |link: &Exception| link.state().borrow().context.clone();
        // Assigning `__context__` can close a loop, so the walk is bounded.
        let chain = std::iter::successors(Some(handled.clone()), context_of);
        for link in chain.take(self.recursion_limit()) {
            if context_of(&link).is_some_and(|context| context.is_same(error)) {
                link.state().borrow_mut().context = None;
            }
        }
        error.state().borrow_mut().context = Some(handled);
    }

    /// The exception that `raise value` raises.
    pub(super) fn to_exception(&self, value: &Value) -> Result<Exception> {
        let instance = match exception_class(value) {
            Some(_) => self.call(value, &[])?,
            None => value.clone(),
        };
        Exception::from_value(&instance)
            .ok_or_else(|| type_error("exceptions must derive from BaseException"))
    }

    pub(super) fn raise(&self, value: &Value, cause: Option<Value>) -> Result<Exception> {
        let error = self.to_exception(value)?;
        if let Some(cause) = cause {
            let cause = (!cause.is_none()).then(|| self.to_exception(&cause)).transpose()?;
            let mut state = error.state().borrow_mut();
            (state.cause, state.suppress_context) = (cause, true);
        }
        self.set_context(&error);
        Ok(error)
    }

    pub(super) fn active_exception(&self) -> Result<Exception> {
        self.handled_exception().ok_or_else(|| runtime_error("No active exception to reraise"))
    }

    pub(super) fn exception_matches(&self, classes: &Value) -> Result<bool> {
        let error = self.active_exception()?;
        let classes = match classes {
            Value::Tuple(classes) => &classes[..],
            class => std::slice::from_ref(class),
        };
        classes.iter().try_fold(false, |matched, class| match exception_class(class) {
            Some(class) => Ok(matched || error.class().is_subtype(&class)),
            None => Err(type_error(
                "catching classes that do not inherit from BaseException is not allowed",
            )),
        })
    }

    /// Enters a context manager, giving the value for `as`.
    pub fn enter(&self, manager: &Value) -> Result<Value> {
        match manager {
            Value::Object(object) => return object.enter(self, manager),
            Value::Instance(instance) if instance.class_attr("__exit__").is_some() => {
                if let Some(entered) = self.call_overload(manager, "__enter__", &[])? {
                    return Ok(entered);
                }
            }
            _ => {}
        }
        let name = manager.type_name();
        Err(type_error(format!("'{name}' object does not support the context manager protocol")))
    }

    /// Leaves a context manager, and says whether it swallows `error`.
    pub fn exit(&self, manager: &Value, error: Option<&Exception>) -> Result<bool> {
        if let Value::Object(object) = manager {
            return object.exit(self, error);
        }
        let class = error.map(|error| error.class().clone());
        let verdict = self.call_method(
            manager,
            "__exit__",
            &[class.into(), error.cloned().into(), Value::None],
        )?;
        Ok(error.is_some() && self.truth(&verdict)?)
    }
}

fn exception_class(value: &Value) -> Option<Type> {
    Type::from_value(value).filter(|class| class.is_subtype(&Type::Native(&exc::BASE_EXCEPTION)))
}

/// A comprehension's variables are kept together with those of the function around it.
fn keep_locals(frame: &Frame, error: &Exception) {
    let mut state = error.state().borrow_mut();
    if !state.has_locals {
        let mut variables = frame.variables();
        variables.retain(|(name, _)| state.locals.iter().all(|(inner, _)| inner != name));
        state.locals.splice(..0, variables);
        state.has_locals = frame.code.kind != CodeKind::Comprehension;
    }
}
