//! The state of one running call, and of the machine as a whole.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use super::Watcher;
use crate::compile::Code;
use crate::value::Variable;
use crate::{
    Dict, Exception, Function, Interp, Location, Result, Str, Value, limits, recursion_error,
};

/// The stack that must be free to go one level deeper.
const STACK_RESERVE: usize = 256 << 10;
/// How many finished frames' vectors are kept for later calls.
const SPARE_FRAMES: usize = 64;

pub(crate) struct Frame {
    pub code: Rc<Code>,
    pub globals: Rc<Dict>,
    /// Where a class body, or `exec` with its own locals, keeps its variables.
    pub namespace: Option<Rc<Dict>>,
    /// The next instruction.
    pub pc: usize,
    pub slots: Box<Slots>,
}

#[derive(Default)]
pub(crate) struct Slots {
    pub locals: Vec<Option<Value>>,
    pub cells: Vec<Variable>,
    pub stack: Vec<Value>,
    pub handlers: Vec<Handler>,
    /// The exceptions of this frame's running `except` blocks, while it is a paused generator.
    pub paused_handling: Vec<Exception>,
}

pub(crate) struct Handler {
    pub target: usize,
    pub stack_len: usize,
    /// How many exceptions this frame was handling.
    pub handling_len: usize,
}

/// What native code can learn of a running frame.
pub(super) struct Activation {
    pub code: Rc<Code>,
    pub globals: Rc<Dict>,
    /// Set around the calls that may ask for it.
    pub locals: Option<Rc<Dict>>,
    pub caller_pc: usize,
    /// How many exceptions the callers are handling.
    pub handling_base: usize,
}

pub(crate) struct Machine {
    pub(super) activations: RefCell<Vec<Activation>>,
    /// The instruction that the innermost frame is running.
    pub(super) pc: Cell<usize>,
    /// The exceptions whose `except` or `finally` blocks are running, innermost last.
    pub(super) handling: RefCell<Vec<Exception>>,
    /// Generators that were dropped inside a `try` or `with`, whose cleanup has yet to run.
    pub(super) abandoned: Rc<RefCell<Vec<Frame>>>,
    pub(super) keeps_failing_locals: Cell<bool>,
    pub(super) watcher: Cell<Option<Weak<dyn Watcher>>>,
    /// Whether there is a `watcher`.
    pub(super) is_watched: Cell<bool>,
    depth: Cell<usize>,
    recursion_limit: Cell<usize>,
    #[expect(clippy::vec_box, reason = "the boxes move in and out of frames")]
    spare: RefCell<Vec<Box<Slots>>>,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            activations: RefCell::default(),
            pc: Cell::new(0),
            handling: RefCell::default(),
            abandoned: Rc::default(),
            keeps_failing_locals: Cell::new(false),
            watcher: Cell::new(None),
            is_watched: Cell::new(false),
            depth: Cell::new(0),
            recursion_limit: Cell::new(limits::DEFAULT_RECURSION_LIMIT),
            spare: RefCell::default(),
        }
    }
}

impl Slots {
    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        self.stack.push(value);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Value {
        self.stack.pop().expect("compiled code pops only what it has pushed")
    }

    /// The item this far below the top.
    #[inline(always)]
    pub fn peek(&self, depth: u32) -> &Value {
        &self.stack[self.stack.len() - 1 - depth as usize]
    }

    /// Replaces the top `count` items with one.
    #[inline(always)]
    pub fn replace(&mut self, count: usize, value: Value) {
        self.stack.truncate(self.stack.len() - count);
        self.stack.push(value);
    }

    pub fn pop_many(&mut self, count: u32) -> std::vec::Drain<'_, Value> {
        self.stack.drain(self.stack.len() - count as usize..)
    }
}

impl Frame {
    /// Makes the cells, once the parameters are in their slots.
    pub fn open_cells(&mut self, function: &Function) {
        let Slots { locals, cells, .. } = &mut *self.slots;
        for parameter in &function.code.tables.own_cells {
            cells.push(Rc::new(RefCell::new(parameter.and_then(|slot| locals[slot].take()))));
        }
        cells.extend_from_slice(&function.closure);
    }

    /// The bound variables, those of enclosing functions included.
    pub fn variables(&self) -> Vec<(Str, Value)> {
        let tables = &self.code.tables;
        let locals = tables.locals.iter().zip(self.slots.locals.iter().cloned());
        let cells =
            tables.cells.iter().zip(self.slots.cells.iter().map(|cell| cell.borrow().clone()));
        let visible = locals.chain(cells).filter(|(name, _)| !name.starts_with('.'));
        visible.filter_map(|(name, value)| Some((name.clone(), value?))).collect()
    }
}

/// Counts one level of recursion for as long as it lives.
pub(super) struct Level<'a>(&'a Cell<usize>);

impl Drop for Level<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

impl Interp {
    pub(crate) fn new_frame(&self, code: &Rc<Code>, globals: &Rc<Dict>) -> Frame {
        let mut slots = self.machine.spare.borrow_mut().pop().unwrap_or_default();
        slots.locals.resize_with(code.tables.locals.len(), || None);
        Frame { code: code.clone(), globals: globals.clone(), namespace: None, pc: 0, slots }
    }

    pub(super) fn recycle(&self, mut slots: Box<Slots>) {
        slots.stack.clear();
        slots.locals.clear();
        slots.cells.clear();
        slots.handlers.clear();
        slots.paused_handling.clear();
        let mut spare = self.machine.spare.borrow_mut();
        if spare.len() < SPARE_FRAMES {
            spare.push(slots);
        }
    }

    /// Checks that the thread's stack has room for a recursion that does not count as a call.
    #[inline]
    pub(crate) fn check_stack(&self) -> Result<()> {
        if stacker::remaining_stack().is_some_and(|left| left < STACK_RESERVE) {
            return Err(too_deep());
        }
        self.check_interrupt()
    }

    #[inline]
    pub(super) fn descend(&self) -> Result<Level<'_>> {
        let Machine { depth, recursion_limit, .. } = &self.machine;
        if depth.get() >= recursion_limit.get() {
            return Err(too_deep());
        }
        self.check_stack()?;
        depth.set(depth.get() + 1);
        Ok(Level(depth))
    }

    /// Runs one level of a native recursion, or raises `RecursionError` or `KeyboardInterrupt`.
    #[inline]
    pub fn nested<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let _level = self.descend()?;
        body()
    }

    pub fn recursion_limit(&self) -> usize {
        self.machine.recursion_limit.get()
    }

    /// A limit too low to run the next cell is raised to one that is enough.
    pub fn set_recursion_limit(&self, limit: usize) {
        const LOWEST: usize = 10;
        self.machine.recursion_limit.set(limit.max(LOWEST));
    }

    /// Whether exceptions keep [`Exception::locals`], and with that keep those values alive.
    pub fn keep_failing_locals(&self, keep: bool) {
        self.machine.keeps_failing_locals.set(keep);
    }

    /// What the innermost frame is running. It does not allocate.
    pub fn location(&self) -> Option<Location> {
        Some(self.machine.activations.borrow().last()?.code.location(self.machine.pc.get()))
    }

    /// What each frame is running, outermost first.
    pub fn call_stack(&self) -> Vec<Location> {
        let activations = self.machine.activations.borrow();
        let callers = activations.iter().skip(1).map(|callee| callee.caller_pc);
        let pcs = callers.chain([self.machine.pc.get()]);
        activations.iter().zip(pcs).map(|(activation, pc)| activation.code.location(pc)).collect()
    }

    /// The exception that an `except` block is handling.
    pub fn handled_exception(&self) -> Option<Exception> {
        self.machine.handling.borrow().last().cloned()
    }

    /// The innermost frame's globals, and its other variables if it has published any.
    pub(crate) fn caller_scope(&self) -> (Rc<Dict>, Option<Rc<Dict>>) {
        match self.machine.activations.borrow().last() {
            Some(caller) => (caller.globals.clone(), caller.locals.clone()),
            None => (self.globals().clone(), None),
        }
    }
}

#[cold]
fn too_deep() -> Exception {
    recursion_error("maximum recursion depth exceeded")
}
