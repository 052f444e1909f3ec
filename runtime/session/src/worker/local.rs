//! What a worker's registers hold, and what its functions take and return.

use super::Worker;
use meshell_api::{DType, Device, Error, Result};
use meshell_tensor::Tensor;
use std::any::Any;
use std::rc::Rc;

/// A value on one worker.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Local {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    Bytes(Vec<u8>),
    Shape(Vec<i64>),
    DType(DType),
    Device(Device),
    Tensor(Tensor),
    Tuple(Vec<Local>),
    /// The global function of this name.
    Function(String),
    Object(Rc<dyn Object>),
}

/// The worker's side of a [`Packed`](meshell_api::Packed) value.
#[allow(missing_docs)]
pub struct Parcel {
    pub kind: String,
    pub bytes: Vec<u8>,
    pub parts: Vec<Local>,
}

/// A function, module or other value that an upper crate defines.
pub trait Object: Any {
    /// Such as `function` or `dict`.
    fn type_name(&self) -> String;

    /// One line for tables. For a function, its name.
    fn describe(&self) -> String;

    /// Runs a function.
    fn call(&self, _worker: &Worker, _args: &[Local]) -> Result<Local, Fault> {
        Err(not_callable(&self.type_name()).into())
    }

    /// The argument that a call overwrites without reading it, if that is known beforehand.
    fn output(&self) -> Option<usize> {
        None
    }

    /// Looks up a module's function.
    fn get_function(&self, _name: &str) -> Result<Local, Fault> {
        Err(not_a_module(&self.type_name()).into())
    }

    /// The items of a sequence that can stand for a tuple, such as a list.
    fn items(&self) -> Option<Vec<Local>> {
        None
    }

    /// A form in which the controller can rebuild the value.
    fn pack(&self) -> Result<Parcel> {
        Err(Error::wrong_type(format!("a {} cannot leave its worker", self.type_name())))
    }

    /// Shows the tensors that this shares with registers, so that failures follow them.
    fn visit_tensors(&self, _visit: &mut dyn FnMut(&Tensor)) {}
}

pub(super) fn not_callable(type_name: &str) -> Error {
    Error::wrong_type(format!("'{type_name}' object is not callable"))
}

pub(crate) fn not_a_module(type_name: &str) -> Error {
    Error::wrong_type(format!(
        "only a module has functions to look up, and this is a '{type_name}'"
    ))
}

/// Why a function failed.
pub struct Fault(pub Box<FaultFacts>);

/// The contents of a [`Fault`].
#[derive(Default)]
pub struct FaultFacts {
    /// Such as `ValueError`.
    pub exception: String,
    /// Without the exception's name.
    pub message: String,
    /// The frames inside the function, outermost first; empty for native code.
    pub traceback: String,
    /// The error that was being handled when this one came, as `ValueError: why`; often empty.
    pub handling: String,
    /// The variables of the frame that failed.
    pub locals: Vec<(String, Local)>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let (exception, message) = (error.kind.exception_name().to_owned(), error.message.clone());
        Self(Box::new(FaultFacts { exception, message, ..FaultFacts::default() }))
    }
}

impl Local {
    /// The object that this is, if it is a `T`.
    pub fn downcast<T: Object>(&self) -> Option<&T> {
        let Self::Object(object) = self else { return None };
        (object.as_ref() as &dyn Any).downcast_ref()
    }

    /// A `Shape` of these extents.
    pub fn shape(extents: &[usize]) -> Self {
        Self::Shape(extents.iter().map(|&extent| extent as i64).collect())
    }

    /// The name of this value's type, for messages.
    pub fn type_name(&self) -> String {
        match self {
            Self::None => "None",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::Shape(_) => "Shape",
            Self::DType(_) => "dtype",
            Self::Device(_) => "Device",
            Self::Tensor(_) => "Tensor",
            Self::Tuple(_) => "tuple",
            Self::Function(_) => "function",
            Self::Object(object) => return object.type_name(),
        }
        .to_owned()
    }

    /// Shows every tensor in this value.
    pub fn visit_tensors(&self, visit: &mut dyn FnMut(&Tensor)) {
        match self {
            Self::Tensor(tensor) => visit(tensor),
            Self::Tuple(items) => items.iter().for_each(|item| item.visit_tensors(visit)),
            Self::Object(object) => object.visit_tensors(visit),
            _ => {}
        }
    }
}

/// The arguments of a native function. Each getter takes the argument's position and its name,
/// for messages. An argument that was left out counts as `None`.
#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [Local]);

impl<'a> Args<'a> {
    /// The argument, whatever it is.
    pub fn get(self, index: usize) -> &'a Local {
        self.0.get(index).unwrap_or(&Local::None)
    }

    fn wrong<T>(self, index: usize, name: &str, expected: &str) -> Result<T> {
        Err(Error::wrong_type(match self.0.get(index) {
            Some(found) => format!("{name} must be {expected}, not {}", found.type_name()),
            None => format!("argument {} is missing: {name}, {expected}", index + 1),
        }))
    }

    /// A tensor.
    pub fn tensor(self, index: usize, name: &str) -> Result<&'a Tensor> {
        match self.get(index) {
            Local::Tensor(tensor) => Ok(tensor),
            _ => self.wrong(index, name, "a tensor"),
        }
    }

    /// A tensor or `None`.
    pub fn optional_tensor(self, index: usize, name: &str) -> Result<Option<&'a Tensor>> {
        match self.get(index) {
            Local::None => Ok(None),
            _ => self.tensor(index, name).map(Some),
        }
    }

    /// An integer.
    pub fn int(self, index: usize, name: &str) -> Result<i64> {
        match self.get(index) {
            Local::Int(value) => Ok(*value),
            _ => self.wrong(index, name, "an int"),
        }
    }

    /// A bool, which compiled code passes as an integer; `default` for `None`.
    pub fn flag(self, index: usize, name: &str, default: bool) -> Result<bool> {
        match self.get(index) {
            Local::None => Ok(default),
            Local::Bool(value) => Ok(*value),
            Local::Int(value) => Ok(*value != 0),
            _ => self.wrong(index, name, "a bool"),
        }
    }

    /// A string.
    pub fn str(self, index: usize, name: &str) -> Result<&'a str> {
        match self.get(index) {
            Local::Str(text) => Ok(text),
            _ => self.wrong(index, name, "a str"),
        }
    }

    /// A dtype or its name.
    pub fn dtype(self, index: usize, name: &str) -> Result<DType> {
        match self.get(index) {
            Local::DType(dtype) => Ok(*dtype),
            Local::Str(text) => text.parse(),
            _ => self.wrong(index, name, "a dtype"),
        }
    }

    /// A `Shape` or a tuple of integers, none of them negative.
    pub fn sizes(self, index: usize, name: &str) -> Result<Vec<usize>> {
        let values = match self.get(index) {
            Local::Shape(values) => values.clone(),
            Local::Tuple(items) => {
                (0..items.len()).map(|item| Args(items).int(item, name)).collect::<Result<_>>()?
            }
            _ => return self.wrong(index, name, "a Shape"),
        };
        let sizes = values.iter().map(|&value| usize::try_from(value)).collect::<Result<_, _>>();
        sizes.map_err(|_| {
            Error::value(format!(
                "{name} has a negative entry: {}",
                meshell_api::text::shape(&values)
            ))
        })
    }
}
