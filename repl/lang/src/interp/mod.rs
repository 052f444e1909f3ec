//! The interpreter: its state, and the ways to run source in it.

mod import;
mod reflection;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::rc::Rc;

use import::Modules;

use crate::compile::{Code, compile, compile_eval};
use crate::value::Suspects;
use crate::vm::Machine;
use crate::{Dict, Echo, Host, Module, Result, Source, Value, keyboard_interrupt};

/// One evaluator, with its globals and modules. It stays on the thread that made it, which should
/// have a stack of [`crate::STACK_SIZE`].
pub struct Interp {
    host: Rc<dyn Host>,
    globals: Rc<Dict>,
    builtins: Rc<Module>,
    modules: Modules,
    states: RefCell<IndexMap<TypeId, Rc<dyn Any>, FxBuildHasher>>,
    pub(crate) machine: Machine,
    pub(crate) suspects: Suspects,
    /// The containers whose `repr` is being made, outermost first.
    pub(crate) printing: RefCell<Vec<Value>>,
}

impl Interp {
    pub fn new(host: Rc<dyn Host>) -> Self {
        let (modules, main) = (Modules::default(), Module::new("__main__", false, None));
        modules.loaded.set_str("__main__", main.clone());
        let interp = Self {
            host,
            globals: main.members.clone(),
            builtins: modules.define("builtins"),
            modules,
            states: RefCell::default(),
            machine: Machine::default(),
            suspects: Suspects::default(),
            printing: RefCell::default(),
        };
        reflection::install(&interp.builtins);
        crate::builtins::install(&interp, &interp.builtins).expect("the builtins are only tables");
        interp.builtins.set("__builtins__", interp.builtins.clone());
        crate::stdlib::register(&interp);
        interp
    }

    pub fn host(&self) -> &dyn Host {
        &*self.host
    }

    /// The host's state of type `T`, made on first use.
    pub fn state<T: Default + 'static>(&self) -> Rc<T> {
        self.try_state().unwrap_or_else(|| {
            let state = Rc::<T>::default();
            self.set_state(state.clone());
            state
        })
    }

    pub fn set_state<T: 'static>(&self, state: Rc<T>) {
        // Dropped after the borrow ends, since its destructor may look for another.
        let _replaced = self.states.borrow_mut().insert(TypeId::of::<T>(), state);
    }

    pub fn try_state<T: 'static>(&self) -> Option<Rc<T>> {
        self.states.borrow().get(&TypeId::of::<T>())?.clone().downcast().ok()
    }

    /// Raises `KeyboardInterrupt` if the host asks for it, or `MemoryError` if values are about to
    /// fill the machine. Long native loops call this.
    #[inline]
    pub fn check_interrupt(&self) -> Result<()> {
        if self.host.interrupted() {
            Err(keyboard_interrupt())
        } else {
            crate::memory::check_growth()
        }
    }

    /// The persistent globals; see [`Dict::get_str`], [`Dict::set_str`] and [`Dict::named_items`].
    pub fn globals(&self) -> &Rc<Dict> {
        &self.globals
    }

    pub(crate) fn builtins(&self) -> &Rc<Dict> {
        self.builtins.members(self).unwrap_or(&self.builtins.members)
    }

    /// A global or a builtin.
    pub fn lookup(&self, name: &str) -> Option<Value> {
        self.globals.get_str(name).or_else(|| self.builtins().get_str(name))
    }

    /// Makes a name visible everywhere, without making it a global.
    pub fn set_builtin(&self, name: &str, value: impl Into<Value>) {
        self.builtins.set(name, value);
    }

    pub fn builtin_names(&self) -> Vec<String> {
        self.dir(&self.builtins.clone().into())
    }

    pub(crate) fn run_code(
        &self,
        code: &Rc<Code>,
        globals: &Rc<Dict>,
        locals: Option<Rc<Dict>>,
    ) -> Result<Value> {
        let mut frame = self.new_frame(code, globals);
        frame.namespace = locals;
        let result = self.run_frame(frame);
        self.close_abandoned().and(result)
    }

    /// Runs a cell or file in the persistent globals.
    pub fn run(&self, source: &Rc<Source>, echo: Echo) -> Result<Value> {
        let value = self.run_code(&compile(source, echo)?, &self.globals, None)?;
        self.collect_cycles_if_quick().map(|()| value)
    }

    /// [`Interp::run`] with [`Echo::Last`].
    pub fn run_cell(&self, source: &Rc<Source>) -> Result<Value> {
        self.run(source, Echo::Last)
    }

    /// [`Interp::run_cell`] with the variables of the frame that is running a `%magic`. Inside a
    /// function, what it assigns is not kept.
    pub fn run_here(&self, source: &Rc<Source>) -> Result<Value> {
        self.call(&self.compile_here(source)?, &[])
    }

    /// Runs `source` with `globals` in place of the cell's variables.
    pub fn run_in(&self, source: &Rc<Source>, globals: &Rc<Dict>) -> Result<Value> {
        self.run_code(&compile(source, Echo::Last)?, globals, None)
    }

    /// Compiles once: each call of the result is a [`Interp::run_here`].
    pub fn compile_here(&self, source: &Rc<Source>) -> Result<Value> {
        let code = compile(source, Echo::Last)?;
        let (mut globals, locals) = self.caller_scope();
        if let Some(locals) = locals {
            globals = Rc::new(globals.copy());
            self.update_dict(&globals, &locals.into())?;
        }
        Ok(Value::closure(source.name(), move |interp, _| interp.run_code(&code, &globals, None)))
    }

    /// Evaluates an expression in the globals.
    pub fn eval(&self, expression: &str) -> Result<Value> {
        self.run_code(
            &compile_eval(&Source::new("<string>", expression.trim()))?,
            &self.globals,
            None,
        )
    }
}

impl Drop for Interp {
    /// Functions and their globals hold each other, so the globals are emptied by hand.
    fn drop(&mut self) {
        self.globals.clear();
        self.builtins.members.clear();
        self.modules.clear();
    }
}
