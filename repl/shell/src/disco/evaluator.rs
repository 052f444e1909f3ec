//! A worker's own evaluator, made when the first cell value arrives.

use super::common::{self, STAMPED_FUNCTION};
use super::convert::{DEEPEST_TUPLE, KINDS, from_local, pack, plain, unboxed, unpack};
use super::surroundings::{self, SURROUNDINGS};
use crate::errors::raise;
use crate::numpy::as_tensor;
use meshell_api::Error;
use meshell_lang::prelude::*;
use meshell_lang::{Host, Location, ModuleFiles};
use meshell_session::{self as runtime, Fault, FaultFacts, Local, Parcel, Worker};
use meshell_tensor::Tensor;
use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::rc::Weak;

/// The kind of definition that imports the module named by its bytes. Its parts are `sys.path`.
pub const IMPORT: &str = "import";
/// A traceback keeps this many of its innermost frames.
const FRAMES_SHOWN: usize = 8;
/// Failures follow the tensors in a list or dict as far as this many of its values.
const MOST_VISITED: usize = 4096;

pub fn register(worker: &Worker) {
    let evaluator = Rc::new(LazyCell::new(Evaluator::new));
    for kind in KINDS {
        let evaluator = evaluator.clone();
        worker.register_loader(kind, move |_, parcel| evaluator.load(&parcel));
    }
    let own = evaluator.clone();
    worker.register_loader(STAMPED_FUNCTION, move |_, parcel| own.load_stamped(&parcel));
    type Effect = fn(&Evaluator, &Parcel) -> Result<()>;
    for (kind, effect) in [(IMPORT, Evaluator::import as Effect), (SURROUNDINGS, Evaluator::adopt)]
    {
        let evaluator = evaluator.clone();
        worker.register_loader(kind, move |_, parcel| {
            effect(&evaluator, &parcel).map_err(|error| evaluator.fault(&error))?;
            Ok(Local::None)
        });
    }
}

struct WorkerHost;

/// The controller's files, for a worker on another node.
impl ModuleFiles for WorkerHost {
    fn folder(&self) -> Option<PathBuf> {
        Worker::current()?.files().folder()
    }

    fn is_folder(&self, path: &Path) -> Result<Option<bool>> {
        let ask = |worker: Rc<Worker>| worker.files().fetch_is_folder(path);
        Worker::current().map_or(Ok(None), ask).map_err(raise)
    }

    fn read_start(&self, file: &Path, most: u64) -> Result<Vec<u8>> {
        let worker =
            Worker::current().ok_or_else(|| unsupported("this import outside a worker"))?;
        worker.files().fetch_start(file, most).map_err(raise)
    }
}

impl Host for WorkerHost {
    fn module_files(&self) -> Option<&dyn ModuleFiles> {
        Worker::current()?.files().are_remote().then_some(self)
    }

    fn write(&self, stream: meshell_lang::Stream, text: &str) -> Result<()> {
        let is_error = stream == meshell_lang::Stream::Stderr;
        let stream = if is_error { runtime::Stream::Stderr } else { runtime::Stream::Stdout };
        Worker::current().inspect(|worker| worker.write(stream, text));
        Ok(())
    }

    fn input(&self, _: &str) -> Result<String> {
        Err(unsupported("input() on a worker"))
    }

    /// Stays true until the command ends, so `except` cannot keep a loop going.
    fn interrupted(&self) -> bool {
        Worker::current().is_some_and(|worker| worker.is_interrupted())
    }
}

#[derive(Clone)]
pub struct Evaluator(Rc<Interp>);

impl Evaluator {
    fn new() -> Self {
        let interp = Rc::new(Interp::new(Rc::new(WorkerHost)));
        interp.set_state(Rc::new(Rc::downgrade(&interp)));
        interp.keep_failing_locals(true);
        crate::bindings::install(&interp);
        Self(interp)
    }

    /// The evaluator that `interp` is, if it is a worker's.
    pub fn of(interp: &Interp) -> Option<Self> {
        interp.try_state::<Weak<Interp>>()?.upgrade().map(Self)
    }

    fn load(&self, parcel: &Parcel) -> Result<Local, Fault> {
        // A copy from the controller is the parcel's alone; a register's tensor is not.
        let mut shared = vec![];
        for part in &parcel.parts {
            part.visit_tensors(&mut |tensor| {
                shared.extend((Rc::strong_count(tensor.storage()) > 1).then(|| tensor.clone()))
            });
        }
        let parts: Vec<Value> = parcel.parts.iter().map(|part| self.to_cell(part)).collect();
        let value = unpack(&self.0, &parcel.kind, &parcel.bytes, &parts)
            .map_err(|error| self.fault(&error))?;
        Ok(Local::Object(Rc::new(CellValue { evaluator: self.clone(), value, shared })))
    }

    fn load_stamped(&self, parcel: &Parcel) -> Result<Local, Fault> {
        let Some((function, stamps)) = parcel.parts.split_first() else { return Ok(Local::None) };
        let stamps: Vec<Value> = stamps.iter().map(|stamp| self.to_cell(stamp)).collect();
        common::adopt(&self.0, &self.to_cell(function), &stamps)
            .map_err(|error| self.fault(&error))?;
        Ok(function.clone())
    }

    fn adopt(&self, parcel: &Parcel) -> Result<()> {
        let variables: Vec<Value> = parcel.parts.iter().map(|pair| self.to_cell(pair)).collect();
        surroundings::adopt(&self.0, &parcel.bytes, &variables)
    }

    fn import(&self, parcel: &Parcel) -> Result<()> {
        let folders = Value::list(parcel.parts.iter().map(|folder| self.to_cell(folder)));
        self.0.set_item(
            &self.0.sys_path(),
            &Value::slice(Value::None, Value::None, Value::None),
            folders,
        )?;
        self.0.import(&String::from_utf8_lossy(&parcel.bytes)).map(drop)
    }

    pub fn to_cell(&self, local: &Local) -> Value {
        from_local(local, &|object| {
            cell_value(object).unwrap_or_else(|| Value::object(WorkerValue(object.clone())))
        })
    }

    /// An argument or a result.
    fn to_local(&self, value: &Value, depth: usize) -> Local {
        match value {
            Value::Tuple(items) if depth < DEEPEST_TUPLE => {
                Local::Tuple(items.iter().map(|item| self.to_local(item, depth + 1)).collect())
            }
            _ => self.exactly_to_local(&unboxed(value)),
        }
    }

    pub fn exactly_to_local(&self, value: &Value) -> Local {
        let native = || value.downcast().map(|WorkerValue(local)| local.clone());
        plain(value).or_else(native).unwrap_or_else(|| Local::Object(self.object(value)))
    }

    pub fn object(&self, value: &Value) -> Rc<dyn runtime::Object> {
        Rc::new(CellValue { evaluator: self.clone(), value: value.clone(), shared: vec![] })
    }

    /// The start of the chain of errors that led to `exception`, in one line.
    fn first_error(&self, exception: &Exception) -> Option<String> {
        let earlier = |later: &Exception| later.cause().or_else(|| later.context());
        let first = std::iter::successors(earlier(exception), earlier).take(FRAMES_SHOWN).last()?;
        let message = first.message(&self.0);
        let text = message.lines().next().map(|text| format!(": {text}")).unwrap_or_default();
        Some(format!("{}{text}", first.type_name()))
    }

    fn fault(&self, exception: &Exception) -> Fault {
        let hint = exception.suggestion().map(|name| format!("; did you mean '{name}'?"));
        let locals = exception
            .locals()
            .into_iter()
            .map(|(name, value)| (name.to_string(), self.to_local(&value, 0)));
        Fault(Box::new(FaultFacts {
            exception: exception.type_name().to_owned(),
            message: exception.message(&self.0) + &hint.unwrap_or_default(),
            traceback: traceback(&exception.traceback()),
            handling: self.first_error(exception).unwrap_or_default(),
            locals: locals.collect(),
        }))
    }
}

/// One line a frame. Cells go unnamed, because their numbers differ when a sitting is replayed.
fn traceback(frames: &[Location]) -> String {
    let runs = frames.chunk_by(|a, b| a.span == b.span && Rc::ptr_eq(&a.source, &b.source));
    let describe = |run: &[Location]| {
        let Location { source, function, line, .. } = &run[0];
        let file = if source.name().starts_with('<') {
            String::new()
        } else {
            format!(" of {}", source.name())
        };
        let times = if run.len() > 1 { format!(", {} times", run.len()) } else { String::new() };
        format!("in {function}, line {line}{file}{times}: {}", source.line_text(*line).trim())
    };
    let mut lines: Vec<String> = runs.map(describe).collect();
    if let Some(hidden @ 1..) = lines.len().checked_sub(FRAMES_SHOWN) {
        lines.splice(..hidden, [format!("after {hidden} outer calls")]);
    }
    lines.join("\n")
}

/// A cell value in a worker's register.
struct CellValue {
    evaluator: Evaluator,
    value: Value,
    /// The tensors of the DRefs that it captured.
    shared: Vec<Tensor>,
}

fn cell_value(local: &Local) -> Option<Value> {
    local.downcast::<CellValue>().map(|held| held.value.clone())
}

impl runtime::Object for CellValue {
    fn type_name(&self) -> String {
        match self.value {
            // Native functions take 64-bit integers, and must be able to say why this is none.
            Value::BigInt(_) => "big int".to_owned(),
            _ => self.value.type_name().to_owned(),
        }
    }

    fn describe(&self) -> String {
        match &self.value {
            Value::Function(function) => function.name().to_string(),
            Value::Native(native) => native.name.to_owned(),
            value => {
                self.evaluator.0.repr(value).unwrap_or_else(|_| format!("<{}>", value.type_name()))
            }
        }
    }

    fn call(&self, _: &Worker, args: &[Local]) -> Result<Local, Fault> {
        let evaluator = &self.evaluator;
        let args: Vec<Value> = args.iter().map(|arg| evaluator.to_cell(arg)).collect();
        let result =
            evaluator.0.call(&self.value, &args).map_err(|error| evaluator.fault(&error))?;
        Ok(evaluator.to_local(&result, 0))
    }

    fn get_function(&self, name: &str) -> Result<Local, Fault> {
        let interp = &self.evaluator.0;
        let found = match &self.value {
            Value::Dict(_) => interp.get_item(&self.value, &name.into()),
            module => interp.get_attr(module, name),
        };
        Ok(self.evaluator.to_local(&found.map_err(|error| self.evaluator.fault(&error))?, 0))
    }

    fn items(&self) -> Option<Vec<Local>> {
        let items = self.value.sequence_items()?;
        Some(items.iter().map(|item| self.evaluator.to_local(item, 0)).collect())
    }

    fn pack(&self) -> meshell_api::Result<Parcel> {
        let interp = &self.evaluator.0;
        let packed = pack(interp, &self.value).and_then(|package| {
            let parts =
                package.convert_parts(interp, |part| Ok(self.evaluator.exactly_to_local(part)))?;
            Ok(Parcel { kind: package.kind.to_owned(), bytes: package.bytes, parts })
        });
        packed.map_err(|error| match error.is(&exc::KEYBOARD_INTERRUPT) {
            true => Error::interrupted(),
            false => Error::wrong_type(error.message(interp)),
        })
    }

    fn visit_tensors(&self, visit: &mut dyn FnMut(&Tensor)) {
        self.shared.iter().for_each(&mut *visit);
        if !matches!(self.value, Value::List(_) | Value::Dict(_) | Value::Tuple(_)) {
            return;
        }
        let mut pending = vec![self.value.clone()];
        for _ in 0..MOST_VISITED {
            match pending.pop() {
                Some(Value::Dict(dict)) => pending.extend(dict.values()),
                Some(value) => match as_tensor(&value) {
                    Some(tensor) => visit(tensor),
                    None => pending.extend(value.sequence_items().unwrap_or_default()),
                },
                None => return,
            }
        }
    }
}

/// A worker's native function or object, inside a cell function.
struct WorkerValue(Local);

impl Object for WorkerValue {
    fn native_type(&self) -> &'static NativeType {
        static FUNCTION: NativeType = NativeType::new("tvm_ffi.Function");
        &FUNCTION
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, interp: &Interp, args: Args) -> Result<Value> {
        args.bind_keywords([])?;
        let worker = super::in_worker::worker(interp, args)?;
        let evaluator =
            Evaluator::of(interp).ok_or_else(|| runtime_error("the worker has stopped"))?;
        let function = match &self.0 {
            Local::Function(name) => worker.function(name).map_err(raise)?,
            Local::Object(object) => object.clone(),
            other => {
                return Err(type_error(format!("'{}' object is not callable", other.type_name())));
            }
        };
        // Another cell function is called directly, so that its exceptions keep their class.
        if let Some(function) = cell_value(&Local::Object(function.clone())) {
            return interp.call(&function, args.positional);
        }
        let arguments: Vec<Local> =
            args.positional.iter().map(|arg| evaluator.to_local(arg, 0)).collect();
        let result = function.call(&worker, &arguments).map_err(crate::compile::exception)?;
        Ok(evaluator.to_cell(&result))
    }

    /// A function of a loaded module.
    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        let Local::Object(module) = &self.0 else {
            return Err(type_error("a function cannot be indexed"));
        };
        let function = module.get_function(interp.extract(index)?);
        Ok(crate::compile::to_cell(interp, &function.map_err(crate::compile::exception)?))
    }
}
