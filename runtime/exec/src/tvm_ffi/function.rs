//! The functions of a library, and the other objects that stay TVM's.

use super::abi::{Any, kind};
use super::values::Crossing;
use super::{Loaded, callbacks, find};
use crate::vm::Host;
use meshell_api::Result;
use meshell_session::{Fault, Local, Object, Worker};
use std::rc::Rc;

/// The type of a Relax function that is passed around as a value.
const CLOSURE: &str = "relax.vm.Closure";

/// A function of a [`Library`](super::Library). An object that we have no value for, such as a
/// KV cache, is held in the same way: it cannot be called, but it can be passed back.
#[derive(Clone)]
pub struct Function {
    name: String,
    /// Declared before the library, whose code its destructor may need.
    value: Rc<Any>,
    library: Rc<Loaded>,
}

impl Function {
    pub(super) fn new(name: &str, value: Any, library: &Rc<Loaded>) -> Self {
        Self { name: name.to_owned(), value: Rc::new(value), library: library.clone() }
    }

    /// The function that `value` is, if it is one of TVM's.
    pub fn of(value: &Local) -> Option<&Self> {
        let Local::Object(object) = value else { return None };
        (object.as_ref() as &dyn std::any::Any).downcast_ref()
    }

    pub(super) fn as_any(&self) -> &Any {
        &self.value
    }

    /// A closure is an index into its own machine, which another would take for one of its own.
    pub(super) fn works_in(&self, library: &Rc<Loaded>) -> bool {
        Rc::ptr_eq(&self.library, library) || !self.is_closure()
    }

    /// False for TVM's other objects.
    pub fn is_callable(&self) -> bool {
        self.value.kind() == kind::FUNCTION || self.is_closure()
    }

    fn is_closure(&self) -> bool {
        self.value.kind() != kind::FUNCTION && self.value.type_key() == CLOSURE
    }

    /// Runs it. The library checks `args`, and `host` answers the calls that it makes.
    pub fn run(&self, host: &dyn Host, args: &[Local]) -> Result<Local, Fault> {
        let mut crossing = Crossing::new(&self.library);
        let mut args = crossing.send_all(args)?;
        let mut invoke = None;
        if let Some(vm) = self.library.vm.as_ref().filter(|_| self.is_closure()) {
            invoke = find(vm, "invoke_closure")?;
            args.insert(0, self.value.share()?);
        }
        let callee = invoke.as_ref().unwrap_or(&self.value);
        let result = callbacks::call(host, &self.library, callee, &args)?;
        crossing.write_back()?;
        Crossing::new(&self.library).receive(&result)
    }
}

impl From<Function> for Local {
    fn from(function: Function) -> Self {
        Self::Object(Rc::new(function))
    }
}

impl Object for Function {
    fn type_name(&self) -> String {
        if self.is_callable() { "function".to_owned() } else { self.value.type_key() }
    }

    fn describe(&self) -> String {
        self.name.clone()
    }

    fn call(&self, worker: &Worker, args: &[Local]) -> Result<Local, Fault> {
        self.run(worker, args)
    }
}
