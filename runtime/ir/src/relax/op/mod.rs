//! Operators. Each is defined once, in [`table`]; parsing, printing and inference all read that.

mod assemble;
mod attention;
mod axes;
mod layout;
mod literal;
mod rules;
mod shards;
mod slice;
mod table;

use super::{Expr, ExprKind, Scalar};
use crate::sharding::Rule;
use crate::{DistType, TensorType, Type, VDevice};
use axes::{AxisRule, Links};
use meshell_api::{DType, Error, Mesh, Placement, Result};
use std::sync::Arc;

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    /// Any expression.
    Operand,
    /// A tuple; a lone value stands for a tuple of one.
    Tuple,
    /// A shape; a list of sizes stands for one.
    Shape,
    /// All the remaining positional arguments.
    Rest,
    Int,
    /// A list of axes; a lone one stands for a list.
    Axes,
    /// A number of sections, or the places to cut at.
    Cuts,
    Float,
    Bool,
    Str,
    DType,
    Mesh,
    Placement,
    VDevice,
    Device,
    /// `ty_args`.
    Types,
    /// `out_ty`: the type of each output.
    Outputs,
}

/// The value of one parameter.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Argument {
    None,
    Expr(Expr),
    Exprs(Vec<Expr>),
    Int(i64),
    Ints(Vec<i64>),
    Float(f64),
    Bool(bool),
    Str(String),
    DType(DType),
    Mesh(Mesh),
    Placement(Placement),
    VDevice(VDevice),
    /// DLPack's number for a kind of device, and an index.
    Device(i64, i64),
    Types(Vec<Type>),
}

/// An operand or an attribute.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    /// Its keyword.
    pub name: &'static str,
    /// What it takes.
    pub kind: Kind,
    /// Makes the argument when none is given. A required parameter has none.
    pub default: Option<fn() -> Argument>,
    /// Whether it prints without its keyword.
    pub(crate) positional: bool,
}

/// How the operands' devices and placements reach the result.
#[derive(Clone, Copy, Debug)]
enum Flow {
    /// The type rule says.
    Stated,
    /// The result is on the operands' device. They cannot be distributed.
    Local,
    /// As `Local`, and shardings follow their axes.
    Along(AxisRule),
}

/// The definition of an operator.
#[derive(Debug)]
pub struct Operator {
    /// Its name after `R.`, such as `nn.softmax`.
    pub name: &'static str,
    /// Its parameters, in Python's order.
    pub params: &'static [Param],
    /// Whether a call is free of side effects.
    pub pure: bool,
    /// Whether a variable that is assigned a call prints without an annotation.
    pub(crate) hides_type: bool,
    /// Rewrites the arguments into the form that prints.
    normalize: Option<fn(&mut Call) -> Result<()>>,
    /// What `LegalizeOps` makes of a call.
    pub(crate) lowering: Option<crate::transform::legalize::Lowering>,
    infer: fn(&Call) -> Result<Type>,
    flow: Flow,
}

impl PartialEq for Operator {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Operator {
    /// Every operator.
    pub fn all() -> &'static [Self] {
        table::OPERATORS
    }

    /// The operator that is written `R.name`.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|operator| operator.name == name)
    }

    /// A call, with its type inferred. Parameters past the end of `arguments` take their defaults.
    pub fn call(&'static self, mut arguments: Vec<Argument>) -> Result<Expr> {
        for param in self.params.iter().skip(arguments.len()) {
            let missing = || Error::wrong_type(format!("R.{} needs {}", self.name, param.name));
            arguments.push(param.default.ok_or_else(missing)?());
        }
        let mut call = Call { operator: self, arguments, elements: None };
        self.normalize.map_or(Ok(()), |normalize| normalize(&mut call))?;
        let ty = call.placed((self.infer)(&call)?)?;
        Expr::new(ExprKind::Call(call), ty)
    }
}

/// An operator with an argument for each of its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    operator: &'static Operator,
    arguments: Vec<Argument>,
    /// Those of an `R.const`.
    elements: Option<Arc<[Scalar]>>,
}

impl Call {
    /// What is called.
    pub fn operator(&self) -> &'static Operator {
        self.operator
    }

    /// Each parameter with its argument.
    pub fn arguments(&self) -> impl Iterator<Item = (&Param, &Argument)> {
        self.operator.params.iter().zip(&self.arguments)
    }

    /// The argument for the parameter `name`, or [`Argument::None`] if there is no such parameter.
    pub fn get(&self, name: &str) -> &Argument {
        self.arguments().find(|(param, _)| param.name == name).map_or(&Argument::None, |(_, v)| v)
    }

    /// The arguments that are expressions.
    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().flat_map(|argument| match argument {
            Argument::Expr(expr) => std::slice::from_ref(expr),
            Argument::Exprs(exprs) => exprs,
            _ => &[],
        })
    }

    pub(super) fn operands_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().flat_map(|argument| match argument {
            Argument::Expr(expr) => std::slice::from_mut(expr),
            Argument::Exprs(exprs) => exprs,
            _ => &mut [],
        })
    }

    /// The type that the call would have on other operands, one for each of its own. Unlike in a
    /// new call, no argument is rewritten: an extent of 0 means 0.
    pub fn type_on(&self, operands: Vec<Expr>) -> Result<Type> {
        let mut call = self.clone();
        call.operands_mut().zip(operands).for_each(|(old, new)| *old = new);
        (self.operator.infer)(&call)
    }

    /// A type error that lists the operands' types.
    pub(crate) fn error(&self, problem: impl std::fmt::Display) -> Error {
        let width = self.operator.params.iter().map(|param| param.name.len());
        let width = width.take(self.operands().count()).max().unwrap_or(0);
        let operands = self.arguments().filter_map(|(param, argument)| match argument {
            Argument::Expr(expr) => Some(format!("\n  {:width$}  {}", param.name, expr.ty())),
            _ => None,
        });
        let operands: String = operands.collect();
        Error::wrong_type(format!("R.{}: {problem}{operands}", self.operator.name))
    }

    fn operand(&self, place: usize) -> &Type {
        self.operands().nth(place).map_or(&Type::Any, Expr::ty)
    }

    pub(crate) fn tensor(&self, place: usize) -> Result<&TensorType> {
        let name = self.operator.params[place].name;
        self.operand(place).tensor().ok_or_else(|| self.error(format!("{name} must be a tensor")))
    }

    pub(crate) fn int(&self, name: &str) -> Option<i64> {
        if let Argument::Int(value) = self.get(name) { Some(*value) } else { None }
    }

    pub(crate) fn dtype(&self, name: &str) -> Option<DType> {
        if let Argument::DType(dtype) = self.get(name) { Some(*dtype) } else { None }
    }

    /// `axis` counted from the first.
    pub(crate) fn axis(&self, axis: i64, ndim: usize) -> Result<usize> {
        let from_first = usize::try_from(if axis < 0 { axis + ndim as i64 } else { axis });
        (from_first.ok().filter(|&axis| axis < ndim))
            .ok_or_else(|| self.error(format!("a {ndim}-D tensor has no axis {axis}")))
    }

    fn distinct_axes(&self, axes: &[i64], ndim: usize) -> Result<Vec<usize>> {
        let mut distinct = Vec::new();
        for &axis in axes {
            match self.axis(axis, ndim)? {
                axis if distinct.contains(&axis) => {
                    return Err(self.error(format!("axis {axis} is named twice")));
                }
                axis => distinct.push(axis),
            }
        }
        Ok(distinct)
    }

    /// The axes that `axis` or `axes` names, if the operator has one and it is not `None`.
    pub(crate) fn axes(&self, ndim: usize) -> Result<Option<Vec<usize>>> {
        match (self.get("axis"), self.get("axes")) {
            (Argument::Int(axis), _) => self.distinct_axes(&[*axis], ndim).map(Some),
            (Argument::Ints(axes), _) | (_, Argument::Ints(axes)) => {
                self.distinct_axes(axes, ndim).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// `result` on the operands' virtual device, or on their mesh.
    fn placed(&self, mut result: Type) -> Result<Type> {
        if matches!(self.operator.flow, Flow::Stated) {
            return Ok(result);
        }
        let inputs = self.tensors();
        let mut devices = inputs.iter().filter_map(|ty| ty.tensor()?.vdevice.as_ref());
        if let (Some(first), Type::Tensor(tensor)) = (devices.next(), &mut result) {
            if devices.any(|device| device != first) {
                return Err(self.error("the operands are on different virtual devices"));
            }
            tensor.vdevice = Some(first.clone());
        }
        let mesh = inputs.iter().find_map(|ty| match ty {
            Type::DTensor(dist) => Some(dist.mesh()),
            _ => None,
        });
        match (mesh, self.operator.flow) {
            (None, _) => Ok(result),
            (Some(mesh), Flow::Along(rule)) => self.distributed(rule, mesh, &result),
            _ => Err(self.error("this operator takes each worker's own tensor, not an R.DTensor")),
        }
    }

    /// `result` where the operator's rule leaves it.
    fn distributed(&self, rule: AxisRule, mesh: &Mesh, result: &Type) -> Result<Type> {
        let inputs = self.tensors().into_iter().map(|input| match input {
            Type::DTensor(dist) if dist.mesh() == mesh => {
                Ok((&dist.tensor().shape, dist.placement()))
            }
            _ => Err(self.error("the operands must be R.DTensors on one mesh")),
        });
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let shapes = result.tensors().into_iter().filter_map(Type::shape);
        let outputs: Vec<_> = shapes.map(|shape| (shape, None)).collect();
        let plan = Links::rule(self, result, rule).plan(mesh, &inputs, &outputs);
        let mut placements = plan.outputs.into_iter();
        result.map_tensors(&mut |tensor| {
            let placement = placements.next().unwrap_or_else(|| Placement::replicated(mesh));
            DistType::new(tensor.clone(), mesh.clone(), placement).map(Type::DTensor)
        })
    }

    /// The types of the tensor operands, with tuples flattened: the inputs of its sharding rule.
    pub fn tensors(&self) -> Vec<&Type> {
        self.operands().flat_map(|operand| operand.ty().tensors()).collect()
    }

    /// How the call can be split between workers. On pieces, a `shape` argument is that of the
    /// result's piece. No axis of a call that states its own types, such as `R.call_tir`, is cut.
    pub fn sharding_rule(&self) -> Rule {
        let rule = if let Flow::Along(rule) = self.operator.flow { rule } else { axes::none };
        Links::rule(self, &(self.operator.infer)(self).unwrap_or(Type::Any), rule)
    }
}
