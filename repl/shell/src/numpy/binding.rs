//! What every file of bindings shares: one error type for the evaluator and the tensor crate,
//! tables whose entries report arithmetic warnings, and typed arguments.

pub(super) use meshell_api::{DType, text};
pub(super) use meshell_lang::prelude::*;
pub(super) use meshell_tensor::{Index, Operand, Scalar, Tensor, resolve_axis};

pub(super) use super::convert::{as_tensor, tensor_or_scalar, tensor_value, to_tensor};
pub(super) use super::on_gpu;
use super::{convert, dtype, warnings};

/// An exception that `?` can also make from the tensor crate's errors.
pub(super) struct Failure(Exception);

pub(super) type Fallible<T = Value> = std::result::Result<T, Failure>;

impl From<Exception> for Failure {
    fn from(exception: Exception) -> Self {
        Self(exception)
    }
}

impl From<meshell_api::Error> for Failure {
    fn from(error: meshell_api::Error) -> Self {
        Self(crate::errors::raise(error))
    }
}

impl From<Failure> for Exception {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

/// Returns an exception from a [`Fallible`] function: `fail!(value_error, "format", ...)`.
macro_rules! fail {
    ($constructor:ident, $($message:tt)+) => {
        return Err($constructor(format!($($message)+)).into())
    };
}

pub(super) type Body = fn(&Interp, Args) -> Fallible;

/// Runs `work`, then reports the arithmetic warnings that it left.
pub(super) fn compute<T>(interp: &Interp, work: impl FnOnce() -> Fallible<T>) -> Result<T> {
    let result = work();
    let reported = warnings::report(interp);
    let value = result?;
    reported.map(|()| value)
}

pub(super) fn call_function(interp: &Interp, args: Args, body: Body) -> Result<Value> {
    if let Some(result) = crate::dtensor::numpy_function(interp, args)? {
        return Ok(result);
    }
    on_gpu::refuse_arguments(interp, args)?;
    compute(interp, || body(interp, args))
}

pub(super) fn call_method(interp: &Interp, this: &Value, args: Args, body: Body) -> Result<Value> {
    let positional = [std::slice::from_ref(this), args.positional].concat();
    compute(interp, || body(interp, args.with_positional(&positional)))
}

/// A table of functions, from names and [`Body`]s.
macro_rules! functions {
    ($($name:literal => $body:expr),* $(,)?) => {
        &[$(Native::new($name, |interp, args| call_function(interp, args, $body))),*]
    };
}

/// A table of methods, from names and [`Body`]s that take the receiver as their first argument.
macro_rules! methods {
    ($($name:literal => $body:expr),* $(,)?) => {
        &[$(Method::new($name, |interp, this, args| call_method(interp, this, args, $body))),*]
    };
}

pub(super) use {fail, functions, methods};

struct ArrayLike(Tensor);
struct OperandLike(Operand);
struct DTypeLike(DType);
struct Integers(Vec<isize>);

macro_rules! parameter {
    ($($target:ident as $expected:literal => |$interp:pat_param, $value:ident| $body:expr;)*) => {$(
        impl FromValue<'_> for $target {
            fn expected() -> String {
                $expected.into()
            }

            fn from_value($interp: &Interp, $value: &Value) -> Result<Option<Self>> {
                Ok($body.map(Self))
            }
        }
    )*};
}

parameter! {
    ArrayLike as "an array" => |interp, value| {
        (!value.is_none()).then(|| to_tensor(interp, value, None)).transpose()?
    };
    OperandLike as "an array" => |interp, value| {
        (!value.is_none()).then(|| convert::to_operand(interp, value)).transpose()?
    };
    DTypeLike as "a dtype" => |interp, value| Some(dtype::to_dtype(interp, value)?);
    Integers as "an int or a sequence of ints" => |interp, value| convert::integers(interp, value)?;
}

/// The kinds of argument that NumPy's functions take. An `opt_` form gives `None` for an argument
/// that is left out or `None`.
pub(super) trait ArrayArg {
    fn array(&self) -> Result<Tensor>;
    fn opt_array(&self) -> Result<Option<Tensor>>;
    fn arrays(&self) -> Result<Vec<Tensor>>;
    fn operand(&self) -> Result<Operand>;
    /// An existing tensor, to write into.
    fn target(&self) -> Result<&Tensor>;
    fn opt_dtype(&self) -> Result<Option<DType>>;
    fn dtype_or(&self, default: DType) -> Result<DType>;
    fn integers(&self) -> Result<Vec<isize>>;
    fn opt_integers(&self) -> Result<Option<Vec<isize>>>;
    fn shape(&self) -> Result<Vec<usize>>;
    fn opt_shape(&self) -> Result<Option<Vec<usize>>>;
    /// An axis that has a default, and for which `None` stands for the flattened array.
    fn axis_or(&self, default: isize) -> Result<Option<isize>>;
    /// One of some words, of which the first is the default.
    fn choice(&self, words: &[&'static str]) -> Result<&'static str>;
}

impl ArrayArg for Arg<'_> {
    fn array(&self) -> Result<Tensor> {
        Ok(self.get::<ArrayLike>()?.0)
    }

    fn opt_array(&self) -> Result<Option<Tensor>> {
        self.some().map(|_| self.array()).transpose()
    }

    fn arrays(&self) -> Result<Vec<Tensor>> {
        Ok(self.get::<Vec<ArrayLike>>()?.into_iter().map(|array| array.0).collect())
    }

    fn operand(&self) -> Result<Operand> {
        Ok(self.get::<OperandLike>()?.0)
    }

    fn target(&self) -> Result<&Tensor> {
        as_tensor(self.value()).ok_or_else(|| self.mismatch("an array"))
    }

    fn opt_dtype(&self) -> Result<Option<DType>> {
        Ok(self.opt::<DTypeLike>()?.map(|dtype| dtype.0))
    }

    fn dtype_or(&self, default: DType) -> Result<DType> {
        Ok(self.opt_dtype()?.unwrap_or(default))
    }

    fn integers(&self) -> Result<Vec<isize>> {
        Ok(self.get::<Integers>()?.0)
    }

    fn opt_integers(&self) -> Result<Option<Vec<isize>>> {
        self.some().map(|_| self.integers()).transpose()
    }

    fn shape(&self) -> Result<Vec<usize>> {
        convert::extents(&self.integers()?)
    }

    fn opt_shape(&self) -> Result<Option<Vec<usize>>> {
        self.some().map(|_| self.shape()).transpose()
    }

    fn axis_or(&self, default: isize) -> Result<Option<isize>> {
        if self.given().is_some() { self.opt() } else { Ok(Some(default)) }
    }

    fn choice(&self, words: &[&'static str]) -> Result<&'static str> {
        let word = self.or(words[0])?;
        words.iter().copied().find(|known| *known == word).ok_or_else(|| {
            let known = words.join("', '");
            value_error(format!("{}='{word}' is not supported; use one of '{known}'", self.name()))
        })
    }
}

/// A result as an array, even if it has no axes.
pub(super) fn array<E>(result: std::result::Result<Tensor, E>) -> Fallible
where
    Failure: From<E>,
{
    Ok(tensor_value(result?))
}

/// A result as an array, or as a scalar if it has no axes.
pub(super) fn computed<E>(result: std::result::Result<Tensor, E>) -> Fallible
where
    Failure: From<E>,
{
    Ok(tensor_or_scalar(result?)?)
}

pub(super) fn array_tuple(tensors: Vec<Tensor>) -> Value {
    Value::tuple(tensors.into_iter().map(tensor_value))
}

/// Whether some element is not zero.
pub(super) fn any(tensor: &Tensor) -> Fallible<bool> {
    Ok(tensor.any(None, false)?.item()?.is_true())
}

/// The int64 vector whose element `i` is `element(i)`.
pub(super) fn tabulate(count: usize, element: impl Fn(usize) -> i64) -> Fallible<Tensor> {
    const BLOCK: usize = 1 << 16;
    Ok(Tensor::build(&[count], |elements: &mut [i64]| {
        elements.chunks_mut(BLOCK).zip((0..).step_by(BLOCK)).try_for_each(|(block, start)| {
            block.iter_mut().zip(start..).for_each(|(place, index)| *place = element(index));
            meshell_tensor::check_interrupt()
        })
    })?)
}

/// `np.arange(count)`.
pub(super) fn positions(count: usize) -> Fallible<Tensor> {
    tabulate(count, |index| index as i64)
}

/// The tensor if it holds floats, or else a copy in float64.
pub(super) fn as_float(tensor: &Tensor) -> Fallible<Tensor> {
    Ok(if tensor.dtype().is_float() { tensor.clone() } else { tensor.astype(DType::Float64)? })
}

/// A vector shaped to broadcast along one of `ndim` axes.
pub(super) fn along_axis(vector: &Tensor, axis: usize, ndim: usize) -> Fallible<Tensor> {
    let mut shape = vec![1; ndim];
    shape[axis] = vector.size();
    Ok(vector.reshape(&shape)?)
}

/// The array and the axis for an `axis` argument, where `None` stands for the flattened array.
pub(super) fn axis_of(tensor: Tensor, axis: Option<isize>) -> Fallible<(Tensor, usize)> {
    match axis {
        Some(axis) => Ok((tensor.clone(), resolve_axis(axis, tensor.ndim())?)),
        None => Ok((tensor.ravel()?, 0)),
    }
}

/// Whether no element is zero.
pub(super) fn all(tensor: &Tensor) -> Fallible<bool> {
    Ok(tensor.all(None, false)?.item()?.is_true())
}

/// The arrays of `f(*arrays)`.
pub(super) fn positional_arrays(interp: &Interp, args: Args) -> Result<Vec<Tensor>> {
    args.positional.iter().map(|value| to_tensor(interp, value, None)).collect()
}
