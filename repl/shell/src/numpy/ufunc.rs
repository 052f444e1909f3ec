//! The ufuncs as objects: calls with `out`, `dtype` and `where`, and their methods.

use meshell_tensor::{
    BinaryOp as Binary, UnaryOp as Unary, binary, binary_dtype, binary_into, can_cast_same_kind,
    result_type, unary, unary_into, watching_floats, where_,
};

use super::binding::*;
use super::convert::{to_indices, to_operand};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ufunc {
    Unary(Unary),
    Binary(Binary),
}

const ALIASES: [(&str, &str); 7] = [
    ("abs", "absolute"),
    ("true_divide", "divide"),
    ("mod", "remainder"),
    ("pow", "power"),
    ("bitwise_not", "invert"),
    ("deg2rad", "radians"),
    ("rad2deg", "degrees"),
];

static UFUNC: NativeType = NativeType::new("numpy.ufunc").methods(methods! {
    "reduce" => reduce,
    "accumulate" => accumulate,
    "outer" => outer,
    "at" => at,
});

pub(super) fn add_all(module: &Module) {
    let unary = Unary::ALL.iter().filter(|&&op| op != Unary::Erf).copied().map(Ufunc::Unary);
    for ufunc in unary.chain(Binary::ALL.iter().copied().map(Ufunc::Binary)) {
        let value = Value::object(ufunc);
        let aliases = ALIASES.iter().filter(|(_, name)| *name == ufunc.name());
        aliases.for_each(|(alias, _)| module.set(alias, &value));
        module.set(ufunc.name(), value);
    }
}

impl Ufunc {
    fn name(self) -> &'static str {
        match self {
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
        }
    }

    /// The result, which is `out` if there is one.
    pub fn apply(self, operands: &[Operand], out: Option<&Tensor>) -> Fallible<Tensor> {
        if on_gpu::is_involved(operands, out) {
            return on_gpu::apply(self, operands, out);
        }
        watching_floats(|| self.run(operands, out))
    }

    fn run(self, operands: &[Operand], out: Option<&Tensor>) -> Fallible<Tensor> {
        Ok(match (self, out) {
            (Self::Unary(op), None) => unary(op, &own_tensor(&operands[0])?)?,
            (Self::Binary(op), None) => binary(op, &operands[0], &operands[1])?,
            (Self::Unary(op), Some(out)) => {
                unary_into(op, &own_tensor(&operands[0])?, out).map(|()| out.clone())?
            }
            (Self::Binary(op), Some(out)) => {
                binary_into(op, &operands[0], &operands[1], out).map(|()| out.clone())?
            }
        })
    }

    fn call_with(self, args: Args) -> Fallible {
        let (inputs, [out, dtype, mask]) = match self {
            Self::Unary(_) => {
                let [x, rest @ ..] = args.bind(["/x", "out?", "*dtype?", "*where?"])?;
                (vec![x], rest)
            }
            Self::Binary(_) => {
                let [x1, x2, rest @ ..] =
                    args.bind(["/x1", "/x2", "out?", "*dtype?", "*where?"])?;
                (vec![x1, x2], rest)
            }
        };
        let mut operands = inputs.iter().map(Arg::operand).collect::<Result<Vec<_>>>()?;
        if let Some(dtype) = dtype.opt_dtype()? {
            self.cast_operands(&mut operands, dtype)?;
        }
        let out = match out.value() {
            Value::Tuple(only) if only.len() == 1 => args.arg("out", &only[0]),
            _ => out,
        };
        let mask = mask.opt_array()?;
        let Some(out_value) = out.some() else {
            let Some(mask) = mask else { return computed(self.apply(&operands, None)) };
            // Trouble in the elements that the mask leaves out is not to be reported.
            let result = self.run(&operands, None)?;
            return computed(where_(&mask, &result.into(), &false.into()));
        };
        match mask {
            Some(mask) => self.apply_where(&operands, &mask, out.target()?)?,
            None => drop(self.apply(&operands, Some(out.target()?))?),
        }
        Ok(out_value.clone())
    }

    /// Computes only the chosen elements, so that the others raise no warning.
    fn apply_where(self, operands: &[Operand], mask: &Tensor, out: &Tensor) -> Fallible<()> {
        let chosen = [Index::Array(mask.to_dtype(DType::Bool)?.broadcast_to(out.shape())?)];
        let choose = |operand: &Operand| match operand {
            Operand::Tensor(tensor) => Ok(tensor.broadcast_to(out.shape())?.index(&chosen)?.into()),
            weak => Ok(weak.clone()),
        };
        let operands = operands.iter().map(choose).collect::<Fallible<Vec<_>>>()?;
        Ok(out.assign(&chosen, &self.apply(&operands, Some(&out.index(&chosen)?))?)?)
    }

    fn cast_operands(self, operands: &mut [Operand], dtype: DType) -> Fallible<()> {
        let result = |common| match self {
            Self::Unary(op) => meshell_tensor::unary_dtype(op, common),
            Self::Binary(op) => binary_dtype(op, common),
        };
        if result(dtype) != dtype {
            fail!(type_error, "ufunc '{}' cannot give {dtype}", self.name());
        }
        let is_test = result(DType::Float64) == DType::Bool;
        for operand in operands.iter_mut().filter(|_| !is_test) {
            let own = match operand {
                Operand::Weak(Scalar::Int(_)) if dtype != DType::Bool => dtype,
                _ => operand.dtype(),
            };
            check_same_kind(own, dtype)?;
            *operand = operand.to_tensor(dtype)?.to_dtype(dtype)?.into();
        }
        Ok(())
    }
}

fn own_tensor(operand: &Operand) -> Fallible<Tensor> {
    Ok(operand.to_tensor(operand.dtype())?)
}

pub(super) fn check_same_kind(from: DType, to: DType) -> Fallible<()> {
    if !can_cast_same_kind(from, to) {
        fail!(type_error, "cannot cast from {from} to {to} by the rule 'same_kind'; use .astype()");
    }
    Ok(())
}

/// Writes a result into the `out` of a function that does not broadcast it.
pub(super) fn store(result: &Tensor, out: &Tensor) -> Fallible<()> {
    check_same_kind(result.dtype(), out.dtype())?;
    if result.shape() != out.shape() {
        let [needed, found] = [result, out].map(|tensor| text::shape(tensor.shape()));
        fail!(value_error, "the result has shape {needed}, and the output array {found}");
    }
    Ok(out.copy_from(result)?)
}

/// The value of a function that takes `out`.
pub(super) fn deliver(result: Tensor, out: Arg) -> Fallible {
    match out.some() {
        Some(value) => store(&result, out.target()?).map(|()| value.clone()),
        None => Ok(tensor_or_scalar(result)?),
    }
}

impl Object for Ufunc {
    fn native_type(&self) -> &'static NativeType {
        &UFUNC
    }

    fn get_attr(&self, _: &Interp, name: &str) -> Result<Option<Value>> {
        Ok((name == "__name__").then(|| self.name().into()))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, interp: &Interp, args: Args) -> Result<Value> {
        let args = args.named(self.name());
        if let Some(result) = crate::dtensor::numpy_function(interp, args)? {
            return Ok(result);
        }
        on_gpu::refuse_arguments(interp, args)?;
        compute(interp, || self.call_with(args))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("<ufunc '{}'>", self.name()))
    }
}

fn binary_op(this: Arg) -> Fallible<Binary> {
    match this.get::<&Ufunc>()? {
        Ufunc::Binary(op) => Ok(*op),
        unary => fail!(value_error, "{} takes one argument; this method needs two", unary.name()),
    }
}

fn reduce(_: &Interp, args: Args) -> Fallible {
    let [this, a, axis, dtype, keepdims] =
        args.bind(["/self", "array", "axis?", "dtype?", "*keepdims?"])?;
    let (a, dtype, keepdims) = (a.array()?, dtype.opt_dtype()?, keepdims.or(false)?);
    let a = a.to_dtype(dtype.unwrap_or(a.dtype()))?;
    let axes = if axis.given().is_some() { axis.opt_integers()? } else { Some(vec![0]) };
    let axes = axes.as_deref();
    computed(match binary_op(this)? {
        Binary::Add => a.sum(axes, keepdims, dtype),
        Binary::Multiply => a.prod(axes, keepdims, dtype),
        Binary::Maximum => a.max(axes, keepdims),
        Binary::Minimum => a.min(axes, keepdims),
        Binary::LogicalAnd => a.all(axes, keepdims),
        Binary::LogicalOr => a.any(axes, keepdims),
        op => {
            let (steps, axis) = match axis.axis_or(0)? {
                Some(axis) => (running(op, &a, axis)?, axis),
                None => (running(op, &a.ravel()?, 0)?, 0),
            };
            if steps.shape()[resolve_axis(axis, steps.ndim())?] == 0 {
                fail!(value_error, "cannot reduce an empty axis with {}", op.name());
            }
            let last = steps.take(&Tensor::scalar(DType::Int64, -1)?, Some(axis))?;
            match (keepdims, axes) {
                (false, _) => Ok(last),
                (true, Some(axes)) => last.expand_dims(axes),
                (true, None) => last.reshape(&vec![1; a.ndim()]),
            }
        }
    })
}

fn accumulate(_: &Interp, args: Args) -> Fallible {
    let [this, a, axis] = args.bind(["/self", "array", "axis?"])?;
    let (a, axis) = (a.array()?, axis.or(0)?);
    match binary_op(this)? {
        Binary::Add => array(a.cumsum(Some(axis), None)),
        Binary::Multiply => array(a.cumprod(Some(axis), None)),
        op => array(running(op, &a, axis)),
    }
}

fn running(op: Binary, a: &Tensor, axis: isize) -> Fallible<Tensor> {
    let axis = resolve_axis(axis, a.ndim())?;
    let steps = a.astype(binary_dtype(op, a.dtype()))?;
    for end in 1..a.shape()[axis] {
        meshell_tensor::check_interrupt()?;
        let current = steps.narrow(axis, end..end + 1)?;
        binary_into(op, steps.narrow(axis, end - 1..end)?, &current, &current)?;
    }
    Ok(steps)
}

/// `op` of every pair of elements.
pub(super) fn all_pairs(op: Binary, a: &Tensor, b: &Tensor) -> meshell_api::Result<Tensor> {
    binary(op, a.reshape(&[a.shape(), &vec![1; b.ndim()]].concat())?, b)
}

fn outer(_: &Interp, args: Args) -> Fallible {
    let [this, a, b] = args.bind(["/self", "/A", "/B"])?;
    computed(all_pairs(binary_op(this)?, &a.array()?, &b.array()?))
}

fn at(interp: &Interp, args: Args) -> Fallible {
    let [this, a, indices, b] = args.bind(["/self", "/a", "/indices", "/b"])?;
    let (op, target) = (binary_op(this)?, a.target()?);
    let places = super::selection::numbered(target)?;
    let places = places.index(&to_indices(interp, indices.value())?)?;
    let values = to_operand(interp, b.value())?;
    let values = values.to_tensor(result_type([&target.into(), &values]))?;
    let (flat, values) = (target.copy()?.ravel()?, values.broadcast_to(places.shape())?.ravel()?);
    for (step, place) in places.to_vec::<i64>()?.into_iter().enumerate() {
        interp.check_interrupt()?;
        let element = flat.index(&[Index::Int(place as isize)])?;
        binary_into(op, &element, values.index(&[Index::Int(step as isize)])?, &element)?;
    }
    Ok(target.copy_from(&flat.reshape(target.shape())?)?.into())
}
