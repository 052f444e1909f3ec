//! Calls from a cell into compiled functions, and from those back into cell functions.

use crate::disco::{Evaluator, from_local, plain, registered_function, unboxed};
use crate::errors::raise;
use meshell_api::{Error, ErrorKind};
use meshell_exec::tvm_ffi;
use meshell_exec::vm::{self, Host, Standalone};
use meshell_lang::prelude::*;
use meshell_session::{self as runtime, Fault, Local, Worker};
use std::cell::RefCell;

/// Tuples and lists nested deeper than this stay cell values.
const DEEPEST_TUPLE: usize = 32;

/// Calls `function`, which may be a [`Local::Function`], with cell values.
pub fn call(interp: &Interp, function: &Local, args: &[Value]) -> Result<Value> {
    let args: Vec<Local> = args.iter().map(|arg| to_local(interp, arg)).collect();
    Ok(to_cell(interp, &run(interp, function, &args)?))
}

pub fn run(interp: &Interp, function: &Local, args: &[Local]) -> Result<Local> {
    let host = CellHost { interp, worker: Worker::current(), raised: RefCell::default() };
    let result = host.call(function, args);
    // Compiled code does not warn of overflow, and the next NumPy call must not do it instead.
    meshell_tensor::take_warnings();
    result.map_err(|fault| host.raised.take().unwrap_or_else(|| exception(fault)))
}

pub fn exception(Fault(fault): Fault) -> Exception {
    let kind = ErrorKind::from_exception_name(&fault.exception).unwrap_or(ErrorKind::Runtime);
    let frames: String = fault.traceback.lines().map(|line| format!("\n  {line}")).collect();
    raise(Error::new(kind, fault.message + &frames))
}

struct CellHost<'a> {
    interp: &'a Interp,
    worker: Option<Rc<Worker>>,
    /// What a cell function raised, which the cell gets back as it was.
    raised: RefCell<Option<Exception>>,
}

impl Host for CellHost<'_> {
    fn call(&self, function: &Local, args: &[Local]) -> Result<Local, Fault> {
        if let Some(compiled) = vm::Function::of(function) {
            return compiled.run(self, args);
        }
        if let Some(compiled) = tvm_ffi::Function::of(function) {
            return compiled.run(self, args);
        }
        let in_cell = match (function, &self.worker) {
            (Local::Function(name), None) => registered_function(self.interp, name),
            _ => held(function),
        };
        let Some(function) = in_cell else {
            return self
                .worker()
                .map_or(&Standalone as &dyn Host, |worker| worker)
                .call(function, args);
        };
        let args: Vec<Value> = args.iter().map(|arg| to_cell(self.interp, arg)).collect();
        let result = self.interp.call(&function, &args).map_err(|exception| {
            self.raised.replace(Some(exception));
            Error::runtime("a cell function failed")
        })?;
        Ok(to_local(self.interp, &result))
    }

    fn worker(&self) -> Option<&Worker> {
        self.worker.as_deref()
    }
}

/// As in TVM, a list becomes a tuple.
pub fn to_local(interp: &Interp, value: &Value) -> Local {
    fn within(interp: &Interp, value: &Value, depth: usize) -> Local {
        if let (Value::Tuple(_) | Value::List(_), ..DEEPEST_TUPLE) = (value, depth) {
            let items = value.sequence_items().unwrap_or_default();
            return Local::Tuple(
                items.iter().map(|item| within(interp, item, depth + 1)).collect(),
            );
        }
        let compiled = value.downcast().map(|RuntimeObject(local)| local.clone());
        compiled.or_else(|| plain(&unboxed(value))).unwrap_or_else(|| match Evaluator::of(interp) {
            Some(evaluator) => evaluator.exactly_to_local(value),
            None => Local::Object(Rc::new(Held(value.clone()))),
        })
    }
    within(interp, value, 0)
}

pub fn to_cell(interp: &Interp, local: &Local) -> Value {
    from_local(local, &|object| match Evaluator::of(interp) {
        Some(evaluator) if vm::Function::of(object).is_none() => evaluator.to_cell(object),
        _ => held(object).unwrap_or_else(|| Value::object(RuntimeObject(object.clone()))),
    })
}

/// A value of the prompt, inside a compiled function.
struct Held(Value);

fn held(local: &Local) -> Option<Value> {
    local.downcast().map(|Held(value)| value.clone())
}

impl runtime::Object for Held {
    fn type_name(&self) -> String {
        match self.0 {
            Value::BigInt(_) => "big int".to_owned(),
            _ => self.0.type_name().to_owned(),
        }
    }

    fn describe(&self) -> String {
        self.type_name()
    }
}

/// A compiled function, or an object that one has made, in a cell.
struct RuntimeObject(Local);

impl Object for RuntimeObject {
    fn native_type(&self) -> &'static NativeType {
        static FUNCTION: NativeType = NativeType::new("tvm_ffi.Function");
        static OBJECT: NativeType = NativeType::new("tvm_ffi.Object");
        if self.is_callable() { &FUNCTION } else { &OBJECT }
    }

    fn is_callable(&self) -> bool {
        matches!(self.0, Local::Function(_))
            || vm::Function::of(&self.0).is_some()
            || tvm_ffi::Function::of(&self.0).is_some_and(tvm_ffi::Function::is_callable)
    }

    fn call(&self, interp: &Interp, args: Args) -> Result<Value> {
        call(interp, &self.0, &in_order(&self.0, args)?)
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(match &self.0 {
            Local::Function(name) => format!("<function {name}>"),
            Local::Object(object) if self.is_callable() => {
                format!("<compiled function {}>", object.describe())
            }
            Local::Object(object) => format!("<{}>", object.describe()),
            other => format!("<{}>", other.type_name()),
        })
    }
}

/// The positional arguments, then those given by keyword in the order of the parameters.
pub fn in_order(function: &Local, args: Args) -> Result<Vec<Value>> {
    if args.keywords().len() == 0 {
        return Ok(args.positional.to_vec());
    }
    let Some(function) = vm::Function::of(function) else {
        return Err(type_error("this function takes no keyword arguments"));
    };
    by_parameters(function.name(), &function.parameter_names(), args)
}

/// An argument for each of the `params` of the function `name`, and any further positional ones.
pub fn by_parameters(name: &str, params: &[&str], args: Args) -> Result<Vec<Value>> {
    let mut values = args.positional.to_vec();
    let rest = params.get(values.len()..).unwrap_or_default();
    if let Some((keyword, _)) = args.keywords().find(|(given, _)| !rest.contains(&given.as_str())) {
        let problem = match params.contains(&keyword.as_str()) {
            true => "multiple values for argument",
            false => "an unexpected keyword argument",
        };
        return Err(type_error(format!("{name}() got {problem} '{keyword}'")));
    }
    for param in rest {
        let missing = || type_error(format!("{name}() missing required argument '{param}'"));
        values.push(args.keyword(param).ok_or_else(missing)?.clone());
    }
    Ok(values)
}
