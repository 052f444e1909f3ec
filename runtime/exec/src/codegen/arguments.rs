//! Checking the arguments of a call against a function's signature.

use super::bounds::{Bounds, Interval};
use meshell_api::{DType, Device, Error, Result, text};
use meshell_ir::tir::{Buffer, Expr, ExprKind, Op, Param, PrimFunc, Var};
use meshell_session::Local;
use meshell_tensor::{Scalar, Tensor};

/// What a kernel is given for one parameter or size.
pub enum Argument<'a> {
    Tensor(&'a Buffer, &'a Tensor),
    Whole(i64),
    Real(f64),
}

/// Arguments that fit a signature.
pub struct Arguments<'a> {
    /// For the parameters, and then the sizes.
    pub values: Vec<Argument<'a>>,
    /// The value of each size and integer parameter.
    pub known: Bounds,
}

impl<'a> Arguments<'a> {
    pub fn check(name: &str, function: &'a PrimFunc, args: &'a [Local]) -> Result<Self> {
        if args.len() != function.params.len() {
            let names: Vec<&str> = function.params.iter().map(param_name).collect();
            let (wanted, names) = (text::count(names.len(), "argument"), names.join(", "));
            let given = args.len();
            return Err(Error::wrong_type(format!("{name} takes {wanted} ({names}), not {given}")));
        }
        let mut checked = Self { values: vec![], known: Bounds::default() };
        for (param, arg) in function.params.iter().zip(args) {
            let value = match param {
                Param::Buffer(buffer) => tensor(name, buffer, arg)?,
                Param::Scalar(var) => scalar(name, var, arg, &mut checked.known)?,
            };
            checked.values.push(value);
        }
        checked.check_devices(name)?;
        checked.learn_sizes();
        checked.check_shapes(name)?;
        function.check_agreements(name, checked.tensors().map(|(_, tensor)| tensor.shape()))?;
        for size in &function.sizes {
            let value = checked.known.vars.get(size).ok_or_else(|| unknown(name, size))?;
            checked.values.push(Argument::Whole(value.low as i64));
        }
        Ok(checked)
    }

    pub fn tensors(&self) -> impl Iterator<Item = (&'a Buffer, &'a Tensor)> {
        self.values.iter().filter_map(|value| match *value {
            Argument::Tensor(buffer, tensor) => Some((buffer, tensor)),
            _ => None,
        })
    }

    /// The value of each integer parameter and size, which decide the code.
    pub fn sizes(&self, function: &PrimFunc) -> Vec<Option<i128>> {
        let vars = function.scalars().chain(&function.sizes);
        vars.map(|var| self.known.vars.get(var)?.as_point()).collect()
    }

    fn check_devices(&self, name: &str) -> Result<()> {
        let Some((first, there)) = self.tensors().next() else { return Ok(()) };
        self.tensors().find(|(_, it)| !it.is_beside(there)).map_or(Ok(()), |(other, elsewhere)| {
            Err(Error::value(format!(
                "argument {} of {name} is on {}, and {} is on {}; move one with .copyto(device)",
                first.name(),
                there.device(),
                other.name(),
                elsewhere.device()
            )))
        })
    }

    fn learn_sizes(&mut self) {
        let mut axes: Vec<(&Expr, usize)> = (self.tensors())
            .flat_map(|(buffer, tensor)| buffer.shape().iter().zip(tensor.shape().iter().copied()))
            .filter(|(extent, _)| extent.as_int().is_none())
            .collect();
        // A size that stands alone is the one to believe, if the arguments disagree.
        axes.sort_by_key(|(extent, _)| extent.as_var().is_none());
        while let Some((var, value)) =
            axes.iter().find_map(|(extent, given)| solve(extent, *given as i128, &self.known))
        {
            // One that is cut to fit its type is then reported as a wrong shape.
            let all = Interval::all(var.dtype());
            self.known.vars.insert(var.clone(), Interval::point(value.clamp(all.low, all.high)));
        }
    }

    fn check_shapes(&self, name: &str) -> Result<()> {
        for (buffer, tensor) in self.tensors() {
            let wanted = || buffer.shape().iter().map(|extent| self.known.of(extent).as_point());
            if wanted().eq(tensor.shape().iter().map(|given| Some(*given as i128))) {
                continue;
            }
            let mut vars: Vec<Var> = vec![];
            for extent in buffer.shape() {
                extent.walk(&mut |part| {
                    let new = part.as_var().filter(|var| !vars.contains(var));
                    vars.extend(new.cloned());
                });
            }
            let values = vars.iter().map(|var| {
                let value = self.known.vars.get(var).ok_or_else(|| unknown(name, var))?;
                Ok(format!("{} = {}", var.name(), value.low))
            });
            let values = values.collect::<Result<Vec<_>>>()?.join(" and ");
            let values = if vars.is_empty() { values } else { format!(" with {values}") };
            return Err(wrong_shape(name, buffer, &values, tensor));
        }
        Ok(())
    }
}

fn param_name(param: &Param) -> &str {
    match param {
        Param::Buffer(buffer) => buffer.name(),
        Param::Scalar(var) => var.name(),
    }
}

fn tensor<'a>(name: &str, buffer: &'a Buffer, arg: &'a Local) -> Result<Argument<'a>> {
    let role = || format!("argument {} of {name} must be", buffer.name());
    let Local::Tensor(tensor) = arg else {
        return Err(Error::wrong_type(format!("{} a tensor, not {}", role(), arg.type_name())));
    };
    let (wanted, given) = (buffer.dtype(), tensor.dtype());
    if wanted != given {
        return Err(Error::wrong_type(format!("{} {wanted}, not {given}", role())));
    }
    if tensor.accelerator().is_none() && !matches!(tensor.device(), Device::Cpu(_)) {
        return Err(Error::value(format!("{} on a CPU, not on {}", role(), tensor.device())));
    }
    if buffer.shape().len() != tensor.ndim() {
        return Err(wrong_shape(name, buffer, "", tensor));
    }
    Ok(Argument::Tensor(buffer, tensor))
}

fn scalar(name: &str, var: &Var, arg: &Local, known: &mut Bounds) -> Result<Argument<'static>> {
    let dtype = var.dtype();
    let role = || format!("argument {} of {name} must be {dtype}", var.name());
    let value = match arg {
        Local::Bool(value) => Scalar::Bool(*value),
        Local::Int(value) => Scalar::Int((*value).into()),
        Local::Float(value) => Scalar::Float(*value),
        Local::Tensor(tensor) if tensor.ndim() == 0 => tensor.item()?,
        _ => return Err(Error::wrong_type(format!("{}, not {}", role(), arg.type_name()))),
    };
    if dtype.is_float() {
        return Ok(Argument::Real(Tensor::scalar(dtype, value)?.item()?.to_f64()));
    }
    let value = value.to_int().ok_or_else(|| Error::wrong_type(role() + ", not float"))?;
    if !Interval::point(value).fits(dtype) {
        return Err(Error::value(format!("{}, which cannot hold {value}", role())));
    }
    known.vars.insert(var.clone(), Interval::point(value));
    Ok(Argument::Whole(value as i64))
}

/// The one unknown variable in `expr`, and the value that brings `expr` closest to `target`.
fn solve<'e>(expr: &'e Expr, target: i128, known: &Bounds) -> Option<(&'e Var, i128)> {
    let (op, left, right) = match expr.kind() {
        ExprKind::Var(var) if !var.dtype().is_float() && var.dtype() != DType::Bool => {
            return (!known.vars.contains_key(var)).then_some((var, target));
        }
        ExprKind::Cast(operand) => return solve(operand, target, known),
        ExprKind::Binary(op, [left, right]) => (op, left, right),
        _ => return None,
    };
    let (unknown, target) = match (op, known.of(left).as_point(), known.of(right).as_point()) {
        (Op::Add, None, Some(term)) => (left, target - term),
        (Op::Add, Some(term), None) => (right, target - term),
        (Op::Sub, None, Some(term)) => (left, target + term),
        (Op::Sub, Some(term), None) => (right, term - target),
        (Op::Mul, None, Some(factor)) => (left, target.checked_div(factor)?),
        (Op::Mul, Some(factor), None) => (right, target.checked_div(factor)?),
        _ => return None,
    };
    solve(unknown, target, known)
}

fn wrong_shape(name: &str, buffer: &Buffer, values: &str, tensor: &Tensor) -> Error {
    let plain = |extent: &Expr| extent.to_size().map_or(extent.to_string(), |it| it.to_string());
    let wanted = text::shape(&buffer.shape().iter().map(plain).collect::<Vec<_>>());
    Error::value(format!(
        "argument {} of {name} must have shape {wanted}{values}, not {}",
        buffer.name(),
        text::shape(tensor.shape())
    ))
}

fn unknown(name: &str, size: &Var) -> Error {
    Error::value(format!(
        "the shapes of {name}'s arguments do not tell what {} is; make it a parameter, or the \
         whole extent of an axis",
        size.name()
    ))
}
