//! Cell values as tensors, shapes and subscripts, and back.

use meshell_tensor::{MAX_DIMS, Operand, Slice, byte_size, check_free_memory, promote_types};

use super::binding::*;
use super::scalar::ScalarObject;
use super::tensor::TensorObject;
use crate::errors::raise;

/// The tensor as a cell's array.
pub fn tensor_value(tensor: Tensor) -> Value {
    Value::object(TensorObject(tensor))
}

/// The tensor as a cell's array, or as a NumPy scalar if it has no axes.
pub fn tensor_or_scalar(tensor: Tensor) -> Result<Value> {
    if tensor.ndim() > 0 {
        return Ok(tensor_value(tensor));
    }
    Ok(scalar_value(tensor.dtype(), tensor.item().map_err(raise)?))
}

/// A NumPy scalar. `number` must be a value of `dtype`.
pub fn scalar_value(dtype: DType, number: Scalar) -> Value {
    Value::object(ScalarObject { dtype, number })
}

/// The tensor, if the value is an array.
pub fn as_tensor(value: &Value) -> Option<&Tensor> {
    value.downcast::<TensorObject>().map(|object| &object.0)
}

/// The dtype and the number, if the value is a NumPy scalar.
pub fn as_scalar(value: &Value) -> Option<(DType, Scalar)> {
    value.downcast::<ScalarObject>().map(|scalar| (scalar.dtype, scalar.number))
}

/// The number as a Python `bool`, `int` or `float`.
pub fn number_value(number: Scalar) -> Value {
    match number {
        Scalar::Bool(flag) => flag.into(),
        Scalar::Int(int) => int.into(),
        Scalar::Float(float) => float.into(),
    }
}

/// A Python `bool`, `int` or `float`. An `int` beyond 128 bits is an error unless `as_float`.
fn python_number(interp: &Interp, value: &Value, as_float: bool) -> Result<Option<Scalar>> {
    Ok(Some(match value {
        Value::Bool(flag) => Scalar::Bool(*flag),
        Value::Int(int) => Scalar::Int((*int).into()),
        Value::Float(float) => Scalar::Float(*float),
        Value::BigInt(int) => match i128::try_from(&**int) {
            Ok(int) => Scalar::Int(int),
            Err(_) if as_float => Scalar::Float(interp.float(value)?),
            Err(_) => {
                return Err(overflow_error(
                    "Python int too large for any integer dtype; float() converts it",
                ));
            }
        },
        _ => return Ok(None),
    }))
}

/// `np.asarray(value, dtype)`: an array itself, or a new one from a number, nested sequences or an
/// object with an `__array__` method.
pub fn to_tensor(interp: &Interp, value: &Value, dtype: Option<DType>) -> Result<Tensor> {
    let build = || -> Fallible<Tensor> {
        Ok(match Node::of(interp, value, dtype)? {
            Node::Array(tensor) => tensor.to_dtype(dtype.unwrap_or(tensor.dtype()))?,
            Node::Number(own, number) => Tensor::scalar(dtype.unwrap_or(own), number)?,
            Node::Sequence(items) => Nest::measure(interp, &items, dtype)?.build(&items)?,
        })
    };
    Ok(build()?)
}

/// [`to_tensor`], but a Python number stays weak: it takes the dtype of the arrays beside it.
pub fn to_operand(interp: &Interp, value: &Value) -> Result<Operand> {
    match python_number(interp, value, false)? {
        Some(number) => Ok(Operand::Weak(number)),
        None => to_tensor(interp, value, None).map(Operand::Tensor),
    }
}

/// What a value is to `np.array`.
enum Node {
    Number(DType, Scalar),
    Array(Tensor),
    Sequence(Vec<Value>),
}

impl Node {
    fn of(interp: &Interp, value: &Value, wanted: Option<DType>) -> Fallible<Self> {
        if let Some(number) = python_number(interp, value, wanted.is_some_and(DType::is_float))? {
            return Ok(Self::Number(number.default_dtype(), number));
        }
        if let Some(tensor) = as_tensor(value) {
            return Ok(Self::Array(tensor.clone()));
        }
        if let Some((dtype, number)) = as_scalar(value) {
            return Ok(Self::Number(dtype, number));
        }
        let is_sequence = match value {
            Value::List(_) | Value::Tuple(_) | Value::Range(_) => true,
            Value::Str(_) | Value::Bytes(_) => {
                fail!(value_error, "arrays hold numbers, not text: {}", interp.brief_repr(value))
            }
            _ => match interp.call_special(value, "__array__", &[])? {
                Some(array) => return Ok(Self::Array(array.cast::<TensorObject>()?.0.clone())),
                None if let Value::Instance(_) = value => {
                    let has = |name| interp.try_get_attr(value, name).map(|found| found.is_some());
                    has("__len__")? && has("__getitem__")? && !has("keys")?
                }
                None => matches!(value, Value::Object(object) if object.length(interp)?.is_some()),
            },
        };
        if !is_sequence {
            fail!(type_error, "arrays hold numbers, not objects of type {}", value.type_name());
        }
        Ok(Self::Sequence(interp.collect(value)?))
    }
}

/// Consecutive elements of the array being built.
enum Run {
    Numbers(Vec<Scalar>),
    Array(Tensor),
}

/// Nested sequences on their way to an array.
struct Nest<'a> {
    interp: &'a Interp,
    shape: Vec<usize>,
    wanted: Option<DType>,
    found: Option<DType>,
    runs: Vec<Run>,
}

impl<'a> Nest<'a> {
    /// Takes the shape from the first items, so that an impossible size is refused at once.
    fn measure(interp: &'a Interp, items: &[Value], wanted: Option<DType>) -> Fallible<Self> {
        let (mut shape, mut first) = (vec![items.len()], items.first().cloned());
        let mut element_size = size_of::<Scalar>();
        while let Some(item) = first.take() {
            if shape.len() > MAX_DIMS {
                fail!(value_error, "the sequence contains itself, or is over {MAX_DIMS} deep");
            }
            match Node::of(interp, &item, wanted)? {
                Node::Number(..) => {}
                Node::Array(tensor) => {
                    shape.extend(tensor.shape());
                    element_size = tensor.dtype().size();
                }
                Node::Sequence(inner) => {
                    shape.push(inner.len());
                    first = inner.into_iter().next();
                }
            }
        }
        check_free_memory(byte_size(DType::UInt8, &shape)?.saturating_mul(element_size))?;
        Ok(Self { interp, shape, wanted, found: None, runs: Vec::new() })
    }

    fn gather(&mut self, items: &[Value], depth: usize) -> Fallible<()> {
        for item in items {
            self.interp.check_interrupt()?;
            let rest = &self.shape[depth..];
            let dtype = match Node::of(self.interp, item, self.wanted)? {
                Node::Number(dtype, number) if rest.is_empty() => {
                    match self.runs.last_mut() {
                        Some(Run::Numbers(numbers)) => numbers.push(number),
                        _ => self.runs.push(Run::Numbers(vec![number])),
                    }
                    dtype
                }
                Node::Array(tensor) if tensor.shape() == rest => {
                    on_gpu::refuse("making an array of a sequence", &tensor)?;
                    let dtype = tensor.dtype();
                    self.runs.push(Run::Array(tensor));
                    dtype
                }
                Node::Sequence(inner) if rest.first() == Some(&inner.len()) => {
                    self.gather(&inner, depth + 1)?;
                    continue;
                }
                _ => fail!(
                    value_error,
                    "the sequence has an inhomogeneous shape: its first items make it {}, \
                     which {} does not fit",
                    text::shape(&self.shape),
                    self.interp.brief_repr(item)
                ),
            };
            if self.wanted.is_none() && self.found != Some(dtype) {
                self.found = Some(promote_types(self.found.unwrap_or(dtype), dtype));
            }
        }
        Ok(())
    }

    fn build(mut self, items: &[Value]) -> Fallible<Tensor> {
        self.gather(items, 1)?;
        let dtype = self.wanted.or(self.found).unwrap_or(DType::Float64);
        if let [Run::Numbers(numbers)] = &self.runs[..] {
            return Ok(Tensor::from_scalars(dtype, &self.shape, numbers)?);
        }
        let result = Tensor::empty(dtype, &self.shape)?;
        let (flat, mut start) = (result.ravel()?, 0);
        for run in self.runs {
            let part = match run {
                Run::Numbers(numbers) => Tensor::from_scalars(dtype, &[numbers.len()], &numbers)?,
                Run::Array(tensor) => tensor,
            };
            let end = start + part.size();
            flat.narrow(0, start..end)?.reshape(part.shape())?.copy_from(&part)?;
            start = end;
        }
        Ok(result)
    }
}

/// One integer or a sequence of them; `None` for anything else.
pub(super) fn integers(interp: &Interp, value: &Value) -> Result<Option<Vec<isize>>> {
    match isize::from_value(interp, value)? {
        Some(integer) => Ok(Some(vec![integer])),
        None => Vec::from_value(interp, value),
    }
}

pub(super) fn extents(integers: &[isize]) -> Result<Vec<usize>> {
    let extents = integers.iter().map(|&extent| usize::try_from(extent));
    extents.collect::<Result<_, _>>().map_err(|_| {
        value_error(format!("negative dimensions are not allowed: {}", text::shape(integers)))
    })
}

/// A shape from an integer or a sequence of integers.
pub fn to_shape(interp: &Interp, value: &Value) -> Result<Vec<usize>> {
    extents(&integers(interp, value)?.ok_or_else(|| {
        type_error(format!("a shape is a sequence of ints, not {}", interp.brief_repr(value)))
    })?)
}

/// The items of the subscript in `x[subscript]`.
pub fn to_indices(interp: &Interp, subscript: &Value) -> Result<Vec<Index>> {
    match subscript {
        Value::Tuple(items) => items.iter().map(|item| to_index(interp, item)).collect(),
        Value::Instance(_) if subscript.is_instance_of(&types::TUPLE) => {
            to_indices(interp, &Value::tuple(interp.collect(subscript)?))
        }
        item => Ok(vec![to_index(interp, item)?]),
    }
}

fn to_index(interp: &Interp, item: &Value) -> Result<Index> {
    let invalid = || {
        index_error(format!(
            "only integers, slices (`:`), ellipsis (`...`), None and integer or boolean arrays \
             are valid indices, not {}",
            interp.brief_repr(item)
        ))
    };
    Ok(match item {
        Value::Int(position) => Index::Int(*position as isize),
        Value::None => Index::NewAxis,
        Value::Ellipsis => Index::Ellipsis,
        Value::Slice(slice) => {
            let [start, stop, step] = slice.bounds(interp)?.map(|at| at.map(|at| at as isize));
            Index::Slice(Slice { start, stop, step })
        }
        Value::Bool(_) | Value::List(_) | Value::Tuple(_) | Value::Range(_) => {
            Index::Array(to_positions(interp, item)?)
        }
        _ => match (interp.try_index(item)?, as_tensor(item), as_scalar(item)) {
            (Some(int), ..) => Index::Int(int.as_int().ok_or_else(invalid)? as isize),
            (_, Some(_), _) | (.., Some((DType::Bool, _))) => {
                Index::Array(to_tensor(interp, item, None)?)
            }
            _ => return Err(invalid()),
        },
    })
}

/// Positions in an array. An empty list counts as integers, although `np.array([])` is float.
pub(super) fn to_positions(interp: &Interp, value: &Value) -> Result<Tensor> {
    let positions = to_tensor(interp, value, None)?;
    let is_empty_list = positions.size() == 0 && as_tensor(value).is_none();
    if is_empty_list { positions.astype(DType::Int64).map_err(raise) } else { Ok(positions) }
}

/// What `x[indices]` gives when it selected `tensor`: one element is a scalar, unless the
/// subscript has an ellipsis.
pub fn selected_value(tensor: Tensor, indices: &[Index]) -> Result<Value> {
    match indices.iter().any(|index| matches!(index, Index::Ellipsis)) {
        true => Ok(tensor_value(tensor)),
        false => tensor_or_scalar(tensor),
    }
}
