//! Elements chosen by position, positions as values, and walks over every element.

use meshell_tensor::{BinaryOp as Binary, binary, stack};

use super::binding::*;
use super::convert::{extents, to_indices, to_positions};
use super::creation::grid;
use super::tensor::{select, spread_integers, stored};
use super::views::only;

pub(super) const METHODS: &[Method] = methods! { "take" => take, "nonzero" => nonzero };

pub(super) static FUNCTIONS: &[Native] = functions! {
    "take" => take,
    "take_along_axis" => |_, args| {
        let [a, indices, axis] = args.bind(["arr", "indices", "axis?"])?;
        let (a, axis) = axis_of(a.array()?, axis.axis_or(-1)?)?;
        array(a.take_along_axis(&indices.array()?, axis as isize))
    },
    "put_along_axis" => |interp, args| {
        let [a, indices, values, axis] = args.bind(["arr", "indices", "values", "axis"])?;
        let (numbered, axis) = axis_of(numbered(a.target()?)?, axis.opt()?)?;
        let places = numbered.take_along_axis(&indices.array()?, axis as isize)?;
        Ok(put(a.target()?, &places, &stored(interp, values.value(), a.target()?)?)?.into())
    },
    "fill_diagonal" => |interp, args| {
        let [a, value] = args.bind(["a", "val"])?;
        let a = a.target()?;
        let count = a.shape().iter().copied().min().filter(|_| a.ndim() > 1);
        let count = count.ok_or_else(|| value_error("the array must have at least 2 axes"))?;
        let diagonal = vec![Index::Array(positions(count)?); a.ndim()];
        Ok(a.assign(&diagonal, &stored(interp, value.value(), a)?)?.into())
    },
    "nonzero" => nonzero,
    "flatnonzero" => |_, args| Ok(tensor_value(only(args)?.ravel()?.nonzero()?.remove(0))),
    "argwhere" => |_, args| array(stack(&only(args)?.nonzero()?, 1)),
    "tril_indices" => |_, args| triangle_indices(args, Tensor::tril),
    "triu_indices" => |_, args| triangle_indices(args, Tensor::triu),
    "unravel_index" => |_, args| {
        let [places, shape] = args.bind(["indices", "shape"])?;
        let indices = unravel_all(&places.array()?, &shape.shape()?)?;
        Ok(Value::tuple(indices.into_iter().map(tensor_or_scalar).collect::<Result<Vec<_>>>()?))
    },
    "ravel_multi_index" => ravel_multi_index,
    "ix_" => |interp, args| {
        args.bind_keywords([])?;
        let vector = |value| {
            let vector = to_positions(interp, value)?;
            Ok(if vector.dtype() == DType::Bool { vector.nonzero()?.remove(0) } else { vector })
        };
        Ok(array_tuple(grid(
            &args.positional.iter().map(vector).collect::<Fallible<Vec<_>>>()?,
            true,
        )?))
    },
    "ndindex" => |interp, args| {
        args.bind_keywords([])?;
        let shape = extents(&spread_integers(interp, args)?)?;
        meshell_tensor::byte_size(DType::UInt8, &shape)?;
        Ok(walk(shape, |index| Ok(Value::tuple(index))))
    },
    "ndenumerate" => |_, args| {
        let a = only(args)?;
        Ok(walk(a.shape().into(), move |index| {
            let element = element(&a, &index)?;
            Ok(Value::tuple([Value::tuple(index), element]))
        }))
    },
    "apply_along_axis" => apply_along_axis,
};

fn take(interp: &Interp, args: Args) -> Fallible {
    let [a, indices, axis] = args.bind(["a", "indices", "axis?"])?;
    computed(a.array()?.take(&to_positions(interp, indices.value())?, axis.opt()?))
}

fn nonzero(_: &Interp, args: Args) -> Fallible {
    Ok(array_tuple(only(args)?.nonzero()?))
}

fn triangle_indices(
    args: Args,
    keep: fn(&Tensor, isize) -> meshell_api::Result<Tensor>,
) -> Fallible {
    let [n, k, m] = args.bind(["n", "k?", "m?"])?;
    let full = Tensor::ones(DType::Bool, &[n.get()?, m.or(n.get()?)?])?;
    Ok(array_tuple(keep(&full, k.or(0)?)?.nonzero()?))
}

/// The row-major position of each element.
pub(super) fn numbered(a: &Tensor) -> Fallible<Tensor> {
    Ok(positions(a.size())?.reshape(a.shape())?)
}

/// Writes at row-major positions.
fn put(target: &Tensor, places: &Tensor, values: &Tensor) -> Fallible<()> {
    let indices: Vec<_> =
        unravel_all(places, target.shape())?.into_iter().map(Index::Array).collect();
    Ok(target.assign(&indices, values)?)
}

/// The index on each axis of a row-major position.
pub fn unravel(mut place: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (at, &extent) in index.iter_mut().zip(shape).rev() {
        (place, *at) = (place / extent, place % extent);
    }
    index
}

/// Integers from 0 to below `count`, as int64.
fn checked(indices: &Tensor, count: usize) -> Fallible<Tensor> {
    if indices.dtype().is_float() {
        fail!(type_error, "indices must be integers, not {}", indices.dtype());
    }
    if any(&binary(Binary::Less, indices, 0)?)?
        || any(&binary(Binary::GreaterEqual, indices, count as i128)?)?
    {
        fail!(value_error, "an index is out of bounds for size {count}");
    }
    Ok(indices.to_dtype(DType::Int64)?)
}

fn unravel_all(places: &Tensor, shape: &[usize]) -> Fallible<Vec<Tensor>> {
    let mut places = checked(places, meshell_tensor::byte_size(DType::UInt8, shape)?)?;
    let mut indices = Vec::new();
    for extent in shape.iter().rev().map(|&extent| extent.max(1) as i128) {
        indices.insert(0, binary(Binary::Remainder, &places, extent)?);
        places = binary(Binary::FloorDivide, places, extent)?;
    }
    Ok(indices)
}

fn ravel_multi_index(_: &Interp, args: Args) -> Fallible {
    let [indices, shape] = args.bind(["multi_index", "dims"])?;
    let (indices, shape) = (indices.arrays()?, shape.shape()?);
    if indices.len() != shape.len() {
        fail!(
            value_error,
            "{} indices do not fit the shape {}",
            indices.len(),
            text::shape(&shape)
        );
    }
    let mut place = Tensor::zeros(DType::Int64, &[])?;
    for (index, &extent) in indices.iter().zip(&shape) {
        let scaled = binary(Binary::Multiply, place, extent as i128)?;
        place = binary(Binary::Add, scaled, checked(index, extent)?)?;
    }
    Ok(tensor_or_scalar(place)?)
}

/// An iterator that gives `item` of each index of `shape`, in row-major order.
fn walk(shape: Vec<usize>, item: impl Fn(Vec<usize>) -> Fallible + 'static) -> Value {
    let mut places = 0..shape.iter().product();
    Value::iterator(&types::ITERATOR, move |_| {
        Ok(places.next().map(|place| item(unravel(place, &shape))).transpose()?)
    })
}

fn element(a: &Tensor, index: &[usize]) -> Fallible {
    select(a, &index.iter().map(|&at| Index::Int(at as isize)).collect::<Vec<_>>())
}

fn apply_along_axis(interp: &Interp, args: Args) -> Fallible {
    let (fixed, extra) = args.positional.split_at(args.positional.len().min(3));
    let fixed = Args::new(interp, fixed, &[]).named("apply_along_axis");
    let [function, axis, a] = fixed.bind(["func1d", "axis", "arr"])?;
    let (a, axis) = axis_of(a.array()?, Some(axis.get()?))?;
    let rows = a.moveaxis(&[axis as isize], &[-1])?;
    let outer = &rows.shape()[..rows.ndim() - 1];
    let apply = |place| {
        let positional = [&[element(&rows, &unravel(place, outer))?], extra].concat();
        let result = interp.call_args(function.value(), args.with_positional(&positional))?;
        interp.check_interrupt()?;
        Ok(to_tensor(interp, &result, None)?)
    };
    let results = (0..outer.iter().product()).map(apply).collect::<Fallible<Vec<_>>>()?;
    let results = stack(&results, 0)?;
    let inner = 0..results.ndim() as isize - 1;
    let moved = |start: usize| inner.clone().map(|at| at + start as isize).collect::<Vec<_>>();
    let results = results.reshape(&[outer, &results.shape()[1..]].concat())?;
    array(results.moveaxis(&moved(outer.len()), &moved(axis)))
}

/// `np.s_`, which gives back its subscript.
pub(super) struct Subscripts;

impl Object for Subscripts {
    fn native_type(&self) -> &'static NativeType {
        static SUBSCRIPTS: NativeType = NativeType::new("numpy.IndexExpression");
        &SUBSCRIPTS
    }

    fn get_item(&self, _: &Interp, subscript: &Value) -> Result<Value> {
        Ok(subscript.clone())
    }
}

/// `a.flat`: the elements in row-major order, to read or write.
pub(super) struct Flat(pub Tensor);

impl Object for Flat {
    fn native_type(&self) -> &'static NativeType {
        static FLAT: NativeType = NativeType::new("numpy.flatiter");
        &FLAT
    }

    fn length(&self, _: &Interp) -> Result<Option<usize>> {
        Ok(Some(self.0.size()))
    }

    fn iter(&self, _: &Interp, _: &Value) -> Result<Option<Value>> {
        let a = self.0.clone();
        Ok(Some(walk(a.shape().into(), move |index| element(&a, &index))))
    }

    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        compute(interp, || computed(self.0.ravel()?.index(&to_indices(interp, index)?)?.copy()))
    }

    fn set_item(&self, interp: &Interp, index: &Value, value: &Value) -> Result<()> {
        compute(interp, || {
            let (indices, values) = (to_indices(interp, index)?, stored(interp, value, &self.0)?);
            match self.0.is_contiguous() {
                true => Ok(self.0.ravel()?.assign(&indices, &values)?),
                false => put(&self.0, &positions(self.0.size())?.index(&indices)?, &values),
            }
        })
    }
}
