//! `tvm.register_global_func`: the cell functions that every session's workers get.
//! The worker functions of Rust cells share their names, and travel in the same way.
//!
//! A function is sent with the values that its globals had when it was registered. If some did
//! not exist yet, it is taken again once they do.

use super::common;
use super::convert::{Package, pack};
use super::evaluator::Evaluator;
use super::shape::ShapeObject;
use crate::Console;
use crate::errors::raise;
use crate::gpu::COMPILED_CCL;

use indexmap::IndexMap;
use meshell_api::{ErrorKind, Packed, Session};
use meshell_cuda::nvshmem;
use meshell_lang::prelude::*;
use meshell_session::{Local, Worker};
use rustc_hash::FxBuildHasher;
use std::cell::{Cell, RefCell};

/// Replacing a function with one of these prefixes would change what sessions do.
const RESERVED: [&str; 3] = ["runtime.disco.", "meshell.", "ffi."];

pub static FUNCTIONS: &[Native] = &[
    Native::new("register_global_func", register_global_func),
    Native::new("get_global_func", get_global_func),
];

/// A function as it was at one moment.
struct Snapshot {
    /// `None` for compiled code.
    package: Option<Package>,
    packed: Packed,
}

struct Entry {
    function: Value,
    /// An error here only matters to a session that asks for the function.
    snapshot: Result<Snapshot>,
    version: u64,
    /// The user has been told that the snapshot is out of date.
    warned: Cell<bool>,
}

#[derive(Default)]
pub struct Registry {
    entries: RefCell<IndexMap<String, Rc<Entry>, FxBuildHasher>>,
    version: Cell<u64>,
    /// Some snapshot lacks a global.
    incomplete: Cell<bool>,
}

impl Snapshot {
    fn take(interp: &Interp, function: &Value) -> Result<Self> {
        let package = pack(interp, function)?;
        Ok(Self { packed: common::definition(interp, &package)?, package: Some(package) })
    }

    /// The globals that did not exist when it was taken.
    fn undefined(&self) -> impl Iterator<Item = &str> {
        self.package.iter().flat_map(|package| &package.undefined).map(String::as_str)
    }
}

impl Registry {
    fn insert(&self, interp: &Interp, name: &str, function: &Value) -> Result<()> {
        let snapshot = match Snapshot::take(interp, function) {
            Err(error) if error.is(&exc::KEYBOARD_INTERRUPT) => return Err(error),
            snapshot => snapshot,
        };
        if snapshot.as_ref().is_ok_and(|snapshot| snapshot.undefined().next().is_some()) {
            self.incomplete.set(true);
        }
        self.replace(name, function, snapshot);
        Ok(())
    }

    fn replace(&self, name: &str, function: &Value, snapshot: Result<Snapshot>) -> Replaced {
        self.version.set(self.version.get() + 1);
        let entry = Entry {
            function: function.clone(),
            snapshot,
            version: self.version.get(),
            warned: Cell::new(false),
        };
        let entry = self.entries.borrow_mut().insert(name.to_owned(), Rc::new(entry));
        Replaced { name: name.to_owned(), entry }
    }

    fn all(&self) -> Vec<(String, Rc<Entry>)> {
        self.entries.borrow().iter().map(|(name, entry)| (name.clone(), entry.clone())).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.borrow().contains_key(name)
    }

    pub fn names(&self) -> Vec<String> {
        self.entries.borrow().keys().cloned().collect()
    }

    /// Takes the functions again whose missing globals have since been defined.
    fn complete(&self, interp: &Interp) -> Result<()> {
        self.incomplete.set(false);
        for (name, entry) in self.all() {
            let Ok(snapshot) = &entry.snapshot else { continue };
            if snapshot.undefined().any(|global| interp.globals().get_str(global).is_some()) {
                self.insert(interp, &name, &entry.function)?;
            } else if snapshot.undefined().next().is_some() {
                self.incomplete.set(true);
            }
        }
        Ok(())
    }

    /// Sends `session` what was registered after version `sent`, and moves that on.
    pub fn update(&self, interp: &Interp, session: &Session, sent: &Cell<u64>) -> Result<()> {
        if self.incomplete.get() {
            self.complete(interp)?;
        }
        if sent.get() != self.version.get() {
            for (name, entry) in
                self.all().into_iter().filter(|(_, entry)| entry.version > sent.get())
            {
                if let Ok(packed) = entry.packed_for(session) {
                    session.define(&name, packed).map_err(raise)?;
                }
            }
            sent.set(self.version.get());
        }
        Ok(())
    }

    /// Fails if `name` is a cell function that `session`'s workers could not get.
    pub fn check_sent(&self, interp: &Interp, session: &Session, name: &str) -> Result<()> {
        let Some(entry) = self.entries.borrow().get(name).cloned() else { return Ok(()) };
        entry.packed_for(session).map(drop).map_err(|why| {
            type_error(format!(
                "the function {name:?} cannot run on this session's workers: {}",
                why.message(interp)
            ))
        })
    }

    /// Says so, once, if the workers run `name` with values that the prompt has since changed.
    pub fn warn_if_stale(&self, interp: &Interp, name: &str) -> Result<()> {
        let Some(entry) =
            self.entries.borrow().get(name).filter(|entry| !entry.warned.get()).cloned()
        else {
            return Ok(());
        };
        let (Ok(Snapshot { package: Some(package), .. }), Some(console)) =
            (&entry.snapshot, Console::of(interp))
        else {
            return Ok(());
        };
        match pack(interp, &entry.function) {
            Err(error) if error.is(&exc::KEYBOARD_INTERRUPT) => return Err(error),
            Ok(now) if package.is_same(&now) => {}
            _ => {
                entry.warned.set(true);
                console.warn(&format!(
                    "{name} keeps the values that its globals had when it was registered, and some have changed; \
                     register it again, or pass them as arguments"
                ));
            }
        }
        Ok(())
    }
}

impl Entry {
    fn packed_for(&self, session: &Session) -> Result<&Packed> {
        let packed = &self.snapshot.as_ref().map_err(Clone::clone)?.packed;
        session.check_values(&packed.parts).map_err(raise)?;
        Ok(packed)
    }
}

/// What a name meant before [`register_compiled`] took it.
pub struct Replaced {
    name: String,
    entry: Option<Rc<Entry>>,
}

impl Replaced {
    /// Gives the name back. No session may have been sent the new function.
    pub fn restore(self, interp: &Interp) {
        let registry = interp.state::<Registry>();
        let _withdrawn = match self.entry {
            Some(entry) => registry.entries.borrow_mut().insert(self.name, entry),
            None => registry.entries.borrow_mut().shift_remove(&self.name),
        };
    }
}

/// Makes `packed`, which loads as a function, the global function `name` of every session.
pub fn register_compiled(interp: &Interp, name: &str, packed: Packed) -> Replaced {
    let own = name.to_owned();
    let at_prompt = Value::closure(own.clone(), move |_, _| Err(only_on_workers(&own)));
    interp.state::<Registry>().replace(name, &at_prompt, Ok(Snapshot { package: None, packed }))
}

/// Whether [`register_compiled`] was the last to define `name`.
pub fn is_compiled(interp: &Interp, name: &str) -> bool {
    let entry = interp.state::<Registry>().entries.borrow().get(name).cloned();
    entry.is_some_and(|entry| matches!(entry.snapshot, Ok(Snapshot { package: None, .. })))
}

pub fn is_reserved(name: &str) -> bool {
    RESERVED.iter().any(|prefix| name.starts_with(prefix))
}

fn only_on_workers(name: &str) -> Exception {
    runtime_error(format!("{name} only runs on workers: call it through sess.get_global_func"))
}

fn register(interp: &Interp, name: &str, function: &Value, replace: bool) -> Result<Value> {
    if !function.is_callable() {
        return Err(type_error(format!(
            "only a function can be registered, not {}",
            function.type_name()
        )));
    }
    if !replace && is_reserved(name) {
        return Err(value_error(format!(
            "{name:?} is a name of the runtime's own; pass override=True to take it"
        )));
    }
    if let (Some(worker), Some(evaluator)) = (Worker::current(), Evaluator::of(interp)) {
        worker.define(name, evaluator.object(function));
        return Ok(function.clone());
    }
    // A decorator runs before its function gets its name, which may still mean an older one.
    let own_name =
        if let Value::Function(function) = function { Some(function.name()) } else { None };
    let older = own_name.and_then(|name| Some((interp.globals().get_str(&name)?, name)));
    let older = older.filter(|(older, _)| matches!(older, Value::Function(_)));
    older.iter().for_each(|(_, name)| interp.globals().set_str(name.clone(), function.clone()));
    let inserted = interp.state::<Registry>().insert(interp, name, function);
    older.into_iter().for_each(|(older, name)| interp.globals().set_str(name, older));
    inserted.map(|()| function.clone())
}

fn register_global_func(interp: &Interp, args: Args) -> Result<Value> {
    let [name, function, replace] = args.bind(["func_name", "f?", "override?"])?;
    let replace = replace.or(false)?;
    if let Value::Function(bare) = name.value() {
        return register(interp, &bare.name(), name.value(), replace);
    }
    let name: String = name.get()?;
    match function.some() {
        Some(function) => register(interp, &name, function, replace),
        None => Ok(Value::closure("register_global_func", move |interp, args| {
            register(interp, &name, args.bind(["f"])?[0].value(), replace)
        })),
    }
}

fn get_global_func(interp: &Interp, args: Args) -> Result<Value> {
    let [name, allow_missing] = args.bind(["name", "allow_missing?"])?;
    let name: &str = name.get()?;
    // As in a TVM that was built without it, NVSHMEM's functions are there only if it is.
    if name.starts_with(nvshmem::PREFIX)
        && let Err(missing) = crate::gpu::check_nvshmem(interp)
    {
        let is_allowed = allow_missing.or(false)? && missing.kind != ErrorKind::Interrupted;
        return if is_allowed { Ok(Value::None) } else { Err(raise(missing)) };
    }
    let known = match (Worker::current(), Evaluator::of(interp)) {
        (Some(worker), Some(evaluator)) if worker.function(name).is_ok() => {
            return Ok(evaluator.to_cell(&Local::Function(name.to_owned())));
        }
        (Some(worker), _) => worker.function_names(),
        (None, _) => {
            let native = meshell_exec::vm::builtin_names().chain([COMPILED_CCL.to_owned()]);
            let native = native.chain(nvshmem::function_names());
            interp.state::<Registry>().names().into_iter().chain(native).collect()
        }
    };
    match known.iter().any(|known| known == name) {
        true => Ok(host_function(interp, name)),
        false if allow_missing.or(false)? => Ok(Value::None),
        false => Err(no_such_function(name, known)),
    }
}

pub fn no_such_function(name: &str, known: Vec<String>) -> Exception {
    value_error(format!("there is no global function {name:?}")).suggesting(name, known)
}

/// The cell function that was registered at the prompt as `name`.
pub fn registered_function(interp: &Interp, name: &str) -> Option<Value> {
    interp.state::<Registry>().entries.borrow().get(name).map(|entry| entry.function.clone())
}

/// The global function `name`, as the prompt has it.
pub fn host_function(interp: &Interp, name: &str) -> Value {
    let name = name.to_owned();
    registered_function(interp, &name).unwrap_or_else(|| {
        Value::closure(name.clone(), move |interp, args| match name.as_str() {
            COMPILED_CCL => crate::gpu::compiled_ccl(interp).map(Value::from).map_err(raise),
            nvshmem::UID_FUNCTION => {
                args.bind([])?;
                Ok(Value::object(ShapeObject(crate::gpu::nvshmem_uid(interp).map_err(raise)?)))
            }
            _ if meshell_exec::vm::builtin(&name).is_some() => {
                args.bind_keywords([])?;
                crate::compile::call(interp, &Local::Function(name.clone()), args.positional)
            }
            _ => Err(only_on_workers(&name)),
        })
    })
}
