//! The TIR function for one call: its operands as parameters, and its stages in order.

use super::stage::Stage;
use crate::relax::{self, Argument, ExprKind, Scalar};
use crate::tir::{Attr, Block, Buffer, Expr, Param, PrimFunc, Stmt, Var};
use crate::{PrimExpr, Shape, TensorType, Type};
use meshell_api::{DType, Error, Result};
use std::collections::HashMap;

/// What an operator's call becomes.
pub(crate) enum Lowered {
    /// The call of a new TIR function.
    Kernel(Box<KernelCall>),
    /// The same, where the last argument is to be the id of the worker that runs it.
    PerWorker(Box<KernelCall>),
    /// Another expression, which may nest. Its operators are lowered in turn.
    Expr(relax::Expr),
    /// Itself.
    Kept,
}

/// A TIR function that computes one operator, and what to call it with.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelCall {
    /// What TVM calls the function, unless that name is taken.
    pub name: String,
    /// It takes `arguments`, then the outputs.
    pub function: PrimFunc,
    /// Operands, then the symbolic sizes that are no whole extent of any buffer.
    pub arguments: Vec<relax::Expr>,
    /// The type of each output.
    pub outputs: Vec<Type>,
}

impl KernelCall {
    /// `R.call_tir` of the module's function `name`.
    pub(super) fn call_tir(
        arguments: Vec<relax::Expr>,
        outputs: Vec<Type>,
        name: &str,
    ) -> Result<relax::Expr> {
        crate::transform::call(
            "call_tir",
            [
                Argument::Expr(relax::Expr::global(name, Type::Any)),
                Argument::Expr(relax::Expr::tuple(arguments)?),
                Argument::Types(outputs),
            ],
        )
    }
}

/// A function under construction, as in TVM's tensor expressions. A tensor is a [`Buffer`].
pub(crate) struct Kernel {
    /// Whether it is for [`super::operator_kernel`], and so need not be TVM's function.
    pub(super) standalone: bool,
    result: Type,
    params: Vec<Param>,
    arguments: Vec<relax::Expr>,
    sizes: Vec<Var>,
    pub(super) stages: Vec<Stage>,
}

impl Kernel {
    /// For a call whose type is `result`.
    pub(super) fn new(result: &Type, standalone: bool) -> Self {
        let result = result.clone();
        Self {
            standalone,
            result,
            params: vec![],
            arguments: vec![],
            sizes: vec![],
            stages: vec![],
        }
    }

    /// A parameter for a tensor operand.
    pub(crate) fn input(&mut self, operand: &relax::Expr) -> Result<Buffer> {
        let (shape, dtype) = self.layout(operand.ty())?;
        let name = match (operand.kind(), u8::try_from(self.params.len())) {
            (ExprKind::Var(var), _) => var.name().to_owned(),
            (_, Ok(place @ ..26)) => char::from(b'A' + place).to_string(),
            _ => format!("tensor_input_{}", self.params.len()),
        };
        let buffer = Buffer::new(&name, shape, dtype, "global");
        self.params.push(Param::Buffer(buffer.clone()));
        self.arguments.push(operand.clone());
        Ok(buffer)
    }

    /// A parameter for each of the first `N` operands.
    pub(crate) fn inputs<const N: usize>(&mut self, call: &relax::Call) -> Result<[Buffer; N]> {
        let inputs = call.operands().take(N).map(|operand| self.input(operand));
        Ok(inputs.collect::<Result<Vec<_>>>()?.try_into().expect("the operator has that many"))
    }

    /// The value of a prim operand.
    pub(crate) fn scalar(&mut self, operand: &relax::Expr) -> Result<Expr> {
        match (operand.kind(), operand.ty()) {
            (ExprKind::Size(size), _) => self.size(size),
            (ExprKind::Var(var), Type::Prim(dtype)) => {
                let param = Var::new(var.name(), *dtype);
                self.params.push(Param::Scalar(param.clone()));
                self.arguments.push(operand.clone());
                Ok(param.into())
            }
            (_, ty) => constant(operand)
                .ok_or_else(|| Error::wrong_type(format!("a number is needed, not {ty}")))?,
        }
    }

    /// A size of the caller, within the function.
    pub(crate) fn size(&mut self, size: &PrimExpr) -> Result<Expr> {
        Expr::from_size(size, &mut |name| {
            self.sizes.iter().find(|size| size.name() == name).cloned().unwrap_or_else(|| {
                let size = Var::new(name, DType::Int64);
                self.sizes.push(size.clone());
                size
            })
        })
    }

    /// The shape and dtype of a tensor type.
    pub(crate) fn layout(&mut self, ty: &Type) -> Result<(Vec<Expr>, DType)> {
        let Some(TensorType { shape: Shape::Known(extents), dtype: Some(dtype), .. }) = ty.tensor()
        else {
            return Err(Error::wrong_type(format!(
                "a TIR function takes tensors with a shape and a dtype, not {ty}"
            )));
        };
        Ok((extents.iter().map(|extent| self.size(extent)).collect::<Result<_>>()?, *dtype))
    }

    /// The type of each output of the call.
    pub(crate) fn output_types(&self) -> Vec<Type> {
        match &self.result {
            Type::Tuple(tuple) => tuple.fields().to_vec(),
            only => vec![only.clone()],
        }
    }

    /// The shape and dtype of the call's one output.
    pub(crate) fn result(&mut self) -> Result<(Vec<Expr>, DType)> {
        self.layout(&self.result.clone())
    }

    /// Ends the function, converting each output to its dtype. Stages that no output needs are dropped.
    pub(crate) fn finish(mut self, name: &str, outputs: &[Buffer]) -> Result<Lowered> {
        let output_types = self.output_types();
        let typed =
            outputs.iter().zip(&output_types).map(|(output, ty)| match self.layout(ty)? {
                (_, dtype) if dtype == output.dtype() => Ok(output.clone()),
                (_, dtype) => self.cast(output, dtype),
            });
        let outputs = &typed.collect::<Result<Vec<_>>>()?;
        let mut order = Vec::new();
        outputs.iter().for_each(|output| self.schedule(output, &mut order));
        let mut root = Block::default();
        let mut stages: Vec<_> = self.stages.into_iter().map(Some).collect();
        let mut uses: HashMap<String, usize> = HashMap::new();
        for mut stage in order.into_iter().filter_map(|place| stages[place].take()) {
            let count = uses.entry(stage.block.name.clone()).or_default();
            if *count > 0 {
                stage.block.name += &format!("_{count}");
            }
            *count += 1;
            root.allocations.extend(stage.results.iter().filter(|r| !outputs.contains(r)).cloned());
            root.body.push(stage.into_loops()?);
        }
        root.name = "root".to_owned();

        let inputs = self.params.iter().filter_map(|param| match param {
            Param::Buffer(buffer) => Some(buffer),
            Param::Scalar(_) => None,
        });
        let extents: Vec<&Expr> = inputs.chain(outputs).flat_map(Buffer::shape).collect();
        let (sizes, passed): (Vec<Var>, Vec<Var>) = (self.sizes.into_iter())
            .partition(|size| extents.iter().any(|extent| extent.as_var() == Some(size)));
        for size in passed {
            self.arguments.push(relax::Expr::size(PrimExpr::var(size.name())));
            self.params.push(Param::Scalar(size));
        }
        self.params.extend(outputs.iter().cloned().map(Param::Buffer));
        let function = PrimFunc {
            global_symbol: None,
            s_tir: true,
            params: self.params,
            sizes,
            attrs: [("tirx.noalias".to_owned(), Attr::Plain(crate::Attr::Bool(true)))].into(),
            body: vec![Stmt::Block(Box::new(root))],
        };
        let (name, arguments) = (name.to_owned(), self.arguments);
        Ok(Lowered::Kernel(Box::new(KernelCall {
            name,
            function,
            arguments,
            outputs: output_types,
        })))
    }

    /// Lists the stage that computes `tensor`, after those that it reads.
    fn schedule(&self, tensor: &Buffer, order: &mut Vec<usize>) {
        let place = self.stages.iter().position(|stage| stage.results.contains(tensor));
        if let Some(place) = place.filter(|place| !order.contains(place)) {
            self.stages[place].sources.iter().for_each(|source| self.schedule(source, order));
            order.push(place);
        }
    }
}

/// The value of a scalar constant, whether a tensor or a prim value.
pub(crate) fn constant(operand: &relax::Expr) -> Option<Result<Expr>> {
    let ExprKind::Constant(value) = operand.kind() else { return None };
    let dtype = match operand.ty() {
        Type::Prim(dtype) => *dtype,
        tensor => tensor.tensor()?.dtype?,
    };
    Some(match *value {
        Scalar::Bool(value) => Expr::int(value.into(), dtype),
        Scalar::Int(value) => Expr::int(value, dtype),
        Scalar::Float(value) => Expr::float(value, dtype),
    })
}
