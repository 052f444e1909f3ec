//! Lets a host see the assignments and operations of running code.
//!
//! A frame that starts while there is a watcher runs in a second copy of the instruction loop, so
//! the ordinary loop has no test for one.

use std::rc::{Rc, Weak};

use super::frame::Frame;
use crate::compile::{CodeKind, Op};
use crate::value::Callee;
use crate::{Interp, Result, Str, Value};

/// Is told what code does. [`Interp::location`] says where, and what a watcher runs is not watched.
#[allow(unused_variables)]
pub trait Watcher {
    /// A function assigns to a variable, or to an attribute, whose name then starts with a dot.
    fn assigning(&self, interp: &Interp, name: &str, value: &Value) -> Result<()> {
        Ok(())
    }

    /// A function returns `value`, by `return variable` if there is a variable.
    fn returning(&self, interp: &Interp, variable: Option<&str>, value: &Value) -> Result<()> {
        Ok(())
    }

    /// `step` is about to run. The values go to [`Watcher::finished`], or are dropped if it fails.
    fn starting(&self, interp: &Interp, step: &Step) -> Result<Vec<Value>> {
        Ok(vec![])
    }

    /// `step` gave `result`.
    fn finished(&self, interp: &Interp, step: &Step, kept: &[Value], result: &Value) -> Result<()> {
        Ok(())
    }
}

/// An operator, or a call of something that is not written in Python.
#[non_exhaustive]
pub struct Step {
    pub kind: StepKind,
    /// The operator's symbol, or the name of what is called, if it has one.
    pub name: Str,
    /// In the order of the source, with the values of keywords last.
    pub operands: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StepKind {
    Operator,
    /// An operator such as `+=`.
    InPlace,
    /// The first operand is the callee.
    Call,
    /// The first operand is the receiver.
    Method,
    /// The operands are the container, the index and the value. The result is the container.
    StoreItem,
}

/// A step that has started, with what its watcher keeps.
pub(super) struct Started(Op, Step, Vec<Value>);

impl Step {
    fn call(callee: &Value, name: Option<&Str>, arguments: &[Value]) -> Option<Self> {
        let (kind, first, name) = match callee {
            Value::Function(_) | Value::Class(_) | Value::Instance(_) => return None,
            Value::Method(method) => match &method.callee {
                Callee::Native(native) => (StepKind::Method, &method.receiver, native.name.into()),
                Callee::Value(_) => return None,
            },
            Value::Native(native) => (StepKind::Call, callee, native.name.into()),
            Value::Type(native) => (StepKind::Call, callee, native.name().into()),
            _ => (StepKind::Call, callee, name.cloned().unwrap_or_else(|| "".into())),
        };
        Some(Self { kind, name, operands: [std::slice::from_ref(first), arguments].concat() })
    }

    /// What `op` is about to do with the top of the frame's stack.
    fn of(frame: &Frame, pc: usize) -> Option<Self> {
        let (tables, slots) = (&frame.code.tables, &frame.slots);
        let top = |count: usize| &slots.stack[slots.stack.len() - count..];
        let step = |kind, name: &str, operands| Some(Self { kind, name: name.into(), operands });
        match tables.ops[pc] {
            Op::Binary(operator) => step(StepKind::Operator, operator.symbol(), top(2).to_vec()),
            Op::InPlace(operator) => step(StepKind::InPlace, operator.symbol(), top(2).to_vec()),
            Op::StoreItem => {
                let operands = [1, 0, 2].map(|depth| slots.peek(depth).clone());
                step(StepKind::StoreItem, "=", operands.to_vec())
            }
            Op::Call(site) => {
                let count = tables.calls[site as usize].count;
                Self::call(slots.peek(count as u32), None, top(count))
            }
            Op::CallMethod(site) | Op::BeginIndexedCall(site) => {
                let site = &tables.calls[site as usize];
                let (count, name) = (site.count, &tables.names[site.name as usize].text);
                match slots.peek(count as u32 + 1) {
                    Value::Function(_) => None,
                    Value::Ellipsis => step(StepKind::Method, name, top(count + 1).to_vec()),
                    _ => Self::call(slots.peek(count as u32), Some(name), top(count)),
                }
            }
            Op::CallSpread => {
                let mut arguments = slots.peek(1).sequence_items().unwrap_or_default();
                if let Value::Dict(keywords) = slots.peek(0) {
                    arguments.extend(keywords.values());
                }
                Self::call(slots.peek(2), None, &arguments)
            }
            _ => None,
        }
    }
}

impl Interp {
    /// Has `watcher` see the frames that start from now on, for as long as it lives.
    pub fn watch(&self, watcher: &Rc<dyn Watcher>) {
        self.set_watcher(Some(Rc::downgrade(watcher)));
    }

    /// A call that `watcher` sees, with all that it runs. An earlier watcher sees none of it.
    pub fn call_watched(
        &self,
        watcher: &Rc<dyn Watcher>,
        callee: &Value,
        arguments: &[Value],
    ) -> Result<Value> {
        let _restore = Restore(self, self.set_watcher(Some(Rc::downgrade(watcher))));
        let Some(step) = Step::call(callee, None, arguments) else {
            return self.call(callee, arguments);
        };
        let kept = self.tell(|watcher| watcher.starting(self, &step))?;
        let result = self.call(callee, arguments)?;
        self.tell(|watcher| watcher.finished(self, &step, &kept, &result))?;
        Ok(result)
    }

    fn set_watcher(&self, watcher: Option<Weak<dyn Watcher>>) -> Option<Weak<dyn Watcher>> {
        let watcher = watcher.filter(|watcher| watcher.strong_count() > 0);
        self.machine.is_watched.set(watcher.is_some());
        self.machine.watcher.replace(watcher)
    }

    fn tell<T: Default>(&self, news: impl FnOnce(&dyn Watcher) -> Result<T>) -> Result<T> {
        let paused = Restore(self, self.set_watcher(None));
        let watcher = paused.1.as_ref().and_then(Weak::upgrade);
        watcher.map_or_else(|| Ok(T::default()), |watcher| news(&*watcher))
    }

    /// Tells the watcher of the instruction at `pc`, which is about to run.
    pub(super) fn before_op(&self, frame: &Frame, pc: usize) -> Result<Option<Started>> {
        if let Some(step) = Step::of(frame, pc) {
            let kept = self.tell(|watcher| watcher.starting(self, &step))?;
            return Ok(Some(Started(frame.code.tables.ops[pc], step, kept)));
        }
        let tables = &frame.code.tables;
        let assign = |name: &str, depth| {
            self.tell(|watcher| watcher.assigning(self, name, frame.slots.peek(depth)))
        };
        match tables.ops[pc] {
            _ if frame.code.kind != CodeKind::Function => {}
            Op::StoreLocal(slot) if !tables.locals[slot as usize].starts_with('.') => {
                assign(&tables.locals[slot as usize], 0)?
            }
            Op::StoreCell(index) => assign(&tables.cells[index as usize], 0)?,
            Op::StoreGlobal(name) => assign(&tables.names[name as usize].text, 0)?,
            Op::StoreAttr(name) => assign(&format!(".{}", tables.names[name as usize].text), 1)?,
            Op::Return => {
                let variable = match pc.checked_sub(1).map(|before| tables.ops[before]) {
                    Some(Op::LoadLocal(slot)) => Some(tables.locals[slot as usize].as_str()),
                    Some(Op::LoadCell(index)) => Some(tables.cells[index as usize].as_str()),
                    _ => None,
                };
                self.tell(|watcher| watcher.returning(self, variable, frame.slots.peek(0)))?
            }
            _ => {}
        }
        Ok(None)
    }

    /// Tells the watcher what the instruction that has just run gave.
    pub(super) fn after_op(&self, frame: &Frame, Started(op, step, kept): Started) -> Result<()> {
        let result = match op {
            Op::StoreItem => &step.operands[0],
            // The call was put off until its index is known.
            Op::BeginIndexedCall(_) if matches!(frame.slots.peek(0), Value::Bool(true)) => {
                return Ok(());
            }
            Op::BeginIndexedCall(_) => frame.slots.peek(1),
            _ => frame.slots.peek(0),
        };
        self.tell(|watcher| watcher.finished(self, &step, &kept, result))
    }
}

/// Puts a watcher back, after a panic too.
struct Restore<'a>(&'a Interp, Option<Weak<dyn Watcher>>);

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        self.0.set_watcher(self.1.take());
    }
}
