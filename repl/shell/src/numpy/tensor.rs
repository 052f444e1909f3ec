//! The one tensor type of cells: its attributes, its protocols, and the methods that move its
//! elements in and out.

use meshell_lang::limits;

use super::binding::*;
use super::convert::{integers, number_value, selected_value, to_indices};
use super::device::DeviceObject;
use super::dtype::dtype_value;
use super::{
    elementwise, joining, operators, ordering, printing, products, reductions, selection,
    type_info, views,
};

/// An array in a cell.
pub struct TensorObject(pub Tensor);

/// `np.ndarray` and `tvm.runtime.Tensor`.
pub static TENSOR: NativeType = NativeType::new("tvm.runtime.Tensor")
    .base(&READABLE)
    .constructor(|interp, args| call_function(interp, args, super::creation::empty))
    .methods(methods! {
        "fill" => fill,
        "copyfrom" => copyfrom,
        "copyto" => copyto,
        "numpy" => |_, args| {
            let tensor = args.bind(["/self"])?[0].array()?;
            array(if on_gpu::holds(&tensor) { tensor.to_host() } else { tensor.copy() })
        },
        "sort" => ordering::sort_in_place,
    });

/// What arrays have in common with scalars.
static READABLE: NativeType =
    NativeType::new("tvm.runtime.Tensor").getters(GETTERS).method_tables(READING_METHODS);

macro_rules! getters {
    ($($name:literal => |$tensor:ident| $value:expr),* $(,)?) => {
        &[$(Getter::new($name, |interp, this| {
            let get = |$tensor: Tensor| -> Fallible { Ok($value.into()) };
            Ok(get(to_tensor(interp, this, None)?)?)
        })),*]
    };
}

pub(super) const GETTERS: &[Getter] = getters! {
    "shape" => |a| Value::tuple(a.shape().iter().copied()),
    "ndim" => |a| a.ndim(),
    "size" => |a| a.size(),
    "dtype" => |a| dtype_value(a.dtype()),
    "itemsize" => |a| a.dtype().size(),
    "nbytes" => |a| a.nbytes(),
    "strides" => |a| Value::tuple(a.strides().iter().map(|step| step * a.dtype().size() as isize)),
    "device" => |a| Value::object(DeviceObject(a.device())),
    "T" => |a| tensor_or_scalar(a.t())?,
    "mT" => |a| tensor_value(a.swapaxes(-1, -2)?),
    "real" => |a| tensor_or_scalar(a)?,
    "imag" => |a| tensor_or_scalar(a.zeros_beside(a.dtype(), a.shape())?.read_only())?,
    "flags" => |a| views::flags(&a),
    "flat" => |a| Value::object(selection::Flat(a)),
};

pub(super) const READING_METHODS: &[&[Method]] = &[
    methods! {
        "item" => item,
        "tolist" => tolist,
        "tobytes" => tobytes,
    },
    elementwise::METHODS,
    reductions::METHODS,
    type_info::METHODS,
    joining::METHODS,
    ordering::METHODS,
    products::METHODS,
    selection::METHODS,
    views::METHODS,
];

pub(super) fn select(tensor: &Tensor, indices: &[Index]) -> Fallible {
    Ok(selected_value(tensor.index(indices)?, indices)?)
}

/// A value to be stored in `target`. Its Python numbers must fit the target's dtype.
pub(super) fn stored(interp: &Interp, value: &Value, target: &Tensor) -> Result<Tensor> {
    to_tensor(interp, value, as_tensor(value).is_none().then(|| target.dtype()))
}

fn fill(interp: &Interp, args: Args) -> Fallible {
    let [this, value] = args.bind(["/self", "value"])?;
    let value = stored(interp, value.value(), this.target()?)?;
    if value.ndim() > 0 {
        fail!(value_error, "fill() takes one number, not an array {}", text::shape(value.shape()));
    }
    Ok(this.target()?.copy_from(&value)?.into())
}

fn copy_whole(source: &Tensor, target: &Tensor) -> Fallible<()> {
    if source.shape() != target.shape() {
        let [from, to] = [source, target].map(|tensor| text::shape(tensor.shape()));
        fail!(value_error, "cannot copy an array of shape {from} into a tensor of shape {to}");
    }
    Ok(target.copy_from(source)?)
}

fn copyfrom(interp: &Interp, args: Args) -> Fallible {
    let [this, source] = args.bind(["/self", "source_array"])?;
    copy_whole(&stored(interp, source.value(), this.target()?)?, this.target()?)?;
    Ok(this.value().clone())
}

fn copyto(_: &Interp, args: Args) -> Fallible {
    let [this, target] = args.bind(["/self", "target"])?;
    match (as_tensor(target.value()), target.value().downcast()) {
        (Some(tensor), _) => copy_whole(&this.array()?, tensor).map(|()| target.value().clone()),
        (_, Some(DeviceObject(device))) => {
            let source = this.array()?;
            let copy = Tensor::empty_at(*device, source.dtype(), source.shape())?;
            array(copy.copy_from(&source).map(|()| copy))
        }
        _ => Err(target.mismatch("a tensor or a device").into()),
    }
}

fn item(interp: &Interp, args: Args) -> Fallible {
    args.bind_keywords([])?;
    let (this, rest) = args.split_first("self")?;
    let tensor = to_tensor(interp, this, None)?;
    let positions = spread_integers(interp, rest)?;
    let indices: Vec<Index> = positions.iter().copied().map(Index::Int).collect();
    let tensor = if indices.len() == 1 { tensor.ravel()? } else { tensor };
    Ok(number_value(tensor.index(&indices)?.item()?))
}

/// The integers of `f(2, 3)` or of `f((2, 3))`.
pub(super) fn spread_integers(interp: &Interp, args: Args) -> Result<Vec<isize>> {
    let all = match args.positional {
        [only] => only.clone(),
        several => Value::tuple(several),
    };
    integers(interp, &all)?.ok_or_else(|| args.arg("args", &all).mismatch("ints"))
}

fn tolist(interp: &Interp, args: Args) -> Fallible {
    let tensor = args.bind(["/self"])?[0].array()?;
    limits::check_items(tensor.shape().iter().take_while(|&&extent| extent > 0).product())?;
    nested_lists(interp, &tensor.to_host()?)
}

fn nested_lists(interp: &Interp, tensor: &Tensor) -> Fallible {
    interp.check_interrupt()?;
    Ok(match tensor.shape() {
        [] => number_value(tensor.item()?),
        [_] => Value::list(tensor.to_scalars()?.into_iter().map(number_value)),
        [rows, ..] => {
            let row = |row| nested_lists(interp, &tensor.index(&[Index::Int(row)])?);
            (0..*rows as isize).map(row).collect::<Fallible<Vec<_>>>()?.into()
        }
    })
}

fn tobytes(_: &Interp, args: Args) -> Fallible {
    let tensor = args.bind(["/self"])?[0].array()?;
    limits::check_bytes(tensor.nbytes())?;
    Ok(tensor.to_host()?.with_bytes(|bytes| Value::bytes(bytes))?)
}

impl TensorObject {
    /// The element of an array with no axes, as a Python number.
    fn number(&self) -> Fallible {
        if self.0.ndim() > 0 {
            let shape = text::shape(self.0.shape());
            fail!(type_error, "an array of shape {shape} is not a number; index it or use .item()");
        }
        Ok(number_value(self.0.item()?))
    }
}

impl Object for TensorObject {
    fn native_type(&self) -> &'static NativeType {
        &TENSOR
    }

    fn get_attr(&self, _: &Interp, name: &str) -> Result<Option<Value>> {
        match name {
            "base" => Err(attribute_error(
                "meshell's arrays have no 'base'; np.shares_memory(a, b) tells a view from a copy",
            )),
            _ => Ok(None),
        }
    }

    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        if crate::dtensor::has_dtensor(index) {
            return crate::dtensor::get_item(interp, &tensor_value(self.0.clone()), index);
        }
        compute(interp, || select(&self.0, &to_indices(interp, index)?))
    }

    fn set_item(&self, interp: &Interp, index: &Value, value: &Value) -> Result<()> {
        compute(interp, || {
            Ok(self.0.assign(&to_indices(interp, index)?, &stored(interp, value, &self.0)?)?)
        })
    }

    fn del_item(&self, _: &Interp, _: &Value) -> Result<()> {
        Err(value_error("cannot delete array elements; np.delete makes a copy without them"))
    }

    fn length(&self, _: &Interp) -> Result<Option<usize>> {
        let rows = self.0.shape().first().ok_or_else(|| type_error("len() of unsized object"))?;
        Ok(Some(*rows))
    }

    fn iter(&self, _: &Interp, _: &Value) -> Result<Option<Value>> {
        let tensor = self.0.clone();
        let rows =
            tensor.shape().first().ok_or_else(|| type_error("iteration over a 0-d array"))?;
        let mut rows = 0..*rows as isize;
        Ok(Some(Value::iterator(&types::ITERATOR, move |_| {
            Ok(rows.next().map(|row| select(&tensor, &[Index::Int(row)])).transpose()?)
        })))
    }

    fn contains(&self, interp: &Interp, item: &Value) -> Result<Option<bool>> {
        let equal = operators::compare(interp, CompareOp::Eq, &self.0, item)?;
        equal.map(|equal| interp.truth(&interp.call_method(&equal, "any", &[])?)).transpose()
    }

    fn truth(&self, _: &Interp) -> Result<bool> {
        match self.0.size() {
            1 => Ok(self.0.item().map_err(Failure::from)?.is_true()),
            size => Err(value_error(format!(
                "The truth value of an array with {size} elements is ambiguous. \
                 Use a.any(), a.all() or a.size"
            ))),
        }
    }

    fn hash(&self, _: &Interp) -> Result<Option<i64>> {
        Err(type_error("unhashable type: 'numpy.ndarray'"))
    }

    fn binary(
        &self,
        interp: &Interp,
        op: BinaryOp,
        left: &Value,
        right: &Value,
    ) -> Result<Option<Value>> {
        operators::binary(interp, op, left, right)
    }

    fn in_place(&self, interp: &Interp, op: BinaryOp, other: &Value) -> Result<bool> {
        operators::in_place(interp, op, &self.0, other)
    }

    fn unary(&self, interp: &Interp, op: UnaryOp) -> Result<Option<Value>> {
        operators::unary(interp, op, &self.0)
    }

    fn compare(&self, interp: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        operators::compare(interp, op, &self.0, other)
    }

    fn to_index(&self, _: &Interp) -> Result<Option<Value>> {
        let is_integer = self.0.dtype().is_signed_int() || self.0.dtype().is_unsigned_int();
        Ok((is_integer && self.0.ndim() == 0).then(|| self.number()).transpose()?)
    }

    fn to_int(&self, interp: &Interp) -> Result<Option<Value>> {
        interp.try_int(&self.number()?)
    }

    fn to_float(&self, interp: &Interp) -> Result<Option<f64>> {
        interp.try_float(&self.number()?)
    }

    fn repr(&self, interp: &Interp) -> Result<String> {
        printing::repr(interp, &self.0)
    }

    fn str(&self, interp: &Interp) -> Result<String> {
        printing::str(interp, &self.0)
    }

    fn format(&self, interp: &Interp, spec: &str) -> Result<Option<String>> {
        (self.0.ndim() == 0).then(|| interp.format(&self.number()?, spec)).transpose()
    }
}
