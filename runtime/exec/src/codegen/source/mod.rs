//! The code generator: a TIR function as text in a dialect of C.
//!
//! Expressions, types, blocks and checks are the same in every dialect, and are written with the
//! helpers in `common.h`. A [`Dialect`] adds loops, allocations and the functions around them.
//!
//! The text is made for given values of the sizes and integer parameters. They decide only which
//! checks can be left out, so most values give the same text. No name from the program is in it.

mod cpu;
pub mod cuda;
mod expr;
mod stmt;
mod types;

pub use cpu::Cpu;

use super::bounds::{Bounds, Interval};
use meshell_api::{Error, Result};
use meshell_ir::tir::{Buffer, Expr, Loop, Param, PrimFunc, Var};
use std::collections::{HashMap, HashSet};

/// What differs between the kinds of processor.
pub trait Dialect: Sized {
    /// Writes a loop, given the C values of its start and its extent.
    fn write_loop(writer: &mut Writer<Self>, it: &Loop, min: &str, extent: &str) -> Result<()>;

    /// Declares `name` as the elements of `buffer`, until the enclosing braces close.
    fn allocate(writer: &mut Writer<Self>, buffer: &Buffer, name: &str, shape: &[String]);

    /// Writes `T.tvm_storage_sync`.
    fn barrier(writer: &mut Writer<Self>);

    /// The type that holds the place of any element in its buffer.
    fn offset_type(&self) -> &'static str {
        "i64"
    }

    /// What starts a store to `buffer`, if not all that come to it are to make it.
    fn store_guard(&self, _: &Buffer) -> String {
        String::new()
    }

    /// The product of two floats.
    fn product(&self, a: &str, b: &str) -> String {
        format!("{a} * {b}")
    }
}

/// What `FAIL(number, value, limit)` means.
pub enum Check {
    /// The value is not an index along this axis, whose extent is the limit.
    Index(Buffer, usize),
    /// The divisor in this expression is zero.
    Division(Expr),
    /// The value is the exponent in this power of integers, and is negative.
    Exponent(Expr),
}

/// One function as text.
#[derive(Default)]
pub struct Source {
    /// Its functions take the parameters and then the sizes.
    pub text: String,
    /// The checks that are left, by number.
    pub checks: Vec<Check>,
    /// The buffers that the function asks its caller for, by number.
    pub scratch: Vec<Buffer>,
    /// The buffers that it stores to.
    pub written: HashSet<Buffer>,
    /// Whether it may need the math library.
    pub calls_math: bool,
}

/// Each parameter with its name in the code.
type NamedParams = Vec<(Param, String)>;

/// A writer with the parameters of `function` in scope, and the name of each. It writes for calls
/// in which the variables have the `known` values.
fn begin<D: Dialect>(
    function: &PrimFunc,
    dialect: D,
    known: Bounds,
) -> Result<(Writer<D>, NamedParams)> {
    let mut writer = Writer {
        dialect,
        source: Source::default(),
        bounds: known,
        vars: HashMap::new(),
        buffers: HashMap::new(),
        names: 0,
    };
    let sizes = function.sizes.iter().cloned().map(Param::Scalar);
    let params = function.params.iter().cloned().chain(sizes);
    let params: Vec<_> = params.map(|param| (param, writer.name())).collect();
    for (param, name) in &params {
        if let Param::Scalar(var) = param {
            writer.vars.insert(var.clone(), name.clone());
        }
    }
    for (param, name) in &params {
        if let Param::Buffer(buffer) = param {
            writer.declare(buffer, name)?;
        }
    }
    Ok((writer, params))
}

/// A buffer in scope.
#[derive(Clone)]
struct Array {
    name: String,
    /// The C value of each extent, and the least that it can be.
    shape: Vec<(String, i128)>,
    /// The extents that are stored, if they are fewer. Indices wrap around at them.
    window: Option<Vec<i128>>,
    /// The variable that stands for the only element in use here, if there is one.
    held: Option<String>,
}

/// The state of the generator within one function.
pub struct Writer<D> {
    dialect: D,
    source: Source,
    bounds: Bounds,
    vars: HashMap<Var, String>,
    buffers: HashMap<Buffer, Array>,
    names: usize,
}

impl<D: Dialect> Writer<D> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.source.text.push_str(line.as_ref());
        self.source.text.push('\n');
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    /// Gives `value` a name.
    fn define(&mut self, ty: &str, value: &str) -> String {
        let name = self.name();
        self.line(format!("const {ty} {name} = {value};"));
        name
    }

    fn bind(&mut self, var: &Var, value: String, values: Interval) {
        self.vars.insert(var.clone(), value);
        self.bounds.vars.insert(var.clone(), values);
    }

    /// Brings `buffer` into scope, and returns its extents.
    fn declare(&mut self, buffer: &Buffer, name: &str) -> Result<Vec<String>> {
        let extents = buffer.shape().iter().map(|extent| self.value(extent));
        let extents: Vec<String> = extents.collect::<Result<_>>()?;
        let least = buffer.shape().iter().map(|extent| self.bounds.of(extent).low);
        let shape = extents.iter().cloned().zip(least).collect();
        let array = Array { name: name.to_owned(), shape, window: None, held: None };
        self.buffers.insert(buffer.clone(), array);
        Ok(extents)
    }

    fn fail_if(&mut self, condition: &str, check: Check, value: &str, limit: &str) {
        let number = self.source.checks.len();
        self.source.checks.push(check);
        self.line(format!("if ({condition}) FAIL({number}, {value}, {limit});"));
    }
}

fn undefined(name: &str) -> Error {
    Error::value(format!("{name} is used where it has no value"))
}
