//! The kernel of an operator for one form of call, made once for each thread.

use super::fuse::fused;
use super::{Attributes, Gpu, operation};
use crate::codegen::GpuFunction;
use meshell_api::{DType, Error, Result};
use meshell_ir::relax::{self, Argument, ExprKind};
use meshell_ir::tir::{self, Buffer, Loop, LoopKind, Param, PrimFunc, Range, Stmt};
use meshell_ir::transform::operator_kernel;
use meshell_ir::{PrimExpr, Shape, TensorType, Type};
use meshell_session::Local;
use meshell_tensor::Tensor;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

/// The most kernels that are remembered. Only float attributes can make this many.
const REMEMBERED: usize = 4096;
/// In the place of a size's number, an extent that is always 1.
pub const ONE: u8 = u8::MAX;

/// An operator's name, and words for its attributes and the forms of its operands.
type Key = (&'static str, Vec<u64>);

thread_local! {
    static KERNELS: RefCell<HashMap<Key, Rc<Kernel>>> = RefCell::default();
}

pub enum Operand {
    /// With the number of the size that each extent is. One of the shape `()` on the host is
    /// passed by value.
    Tensor(Tensor, Vec<u8>),
    /// A prim value, held in a host tensor of the shape `()`.
    Number(Tensor),
}

impl Operand {
    /// `tensor` as one of the given `shape`, whose extents are the numbered `sizes`.
    pub fn shaped(tensor: &Tensor, gpu: &Gpu, shape: &[usize], sizes: &[u8]) -> Result<Self> {
        Ok(Self::Tensor(tensor.to_accelerator(gpu)?.reshape(shape)?, sizes.to_vec()))
    }

    fn tensor(&self) -> &Tensor {
        let (Self::Tensor(tensor, _) | Self::Number(tensor)) = self;
        tensor
    }

    fn ty(&self) -> Type {
        let Self::Tensor(tensor, sizes) = self else { return Type::Prim(self.tensor().dtype()) };
        let extent = |size: &u8| match *size {
            ONE => PrimExpr::Int(1),
            size => PrimExpr::var(&format!("n{size}")),
        };
        let shape = Shape::Known(sizes.iter().map(extent).collect());
        Type::Tensor(TensorType::new(shape, Some(tensor.dtype())))
    }
}

struct Kernel {
    function: GpuFunction,
    /// The place among the operands of each argument but the result.
    arguments: Vec<usize>,
    result: DType,
}

/// `R.name` of `operands`, whose result has `shape`.
pub fn run(
    gpu: &Gpu,
    name: &'static str,
    attributes: Attributes,
    operands: &[Operand],
    shape: &[usize],
) -> Result<Tensor> {
    let kernel = remembered(key(name, attributes, operands), || build(name, attributes, operands))?;
    kernel.run(gpu, name, operands, shape)
}

/// The `int64` numbers from 0 up to `count`.
pub fn counting(gpu: &Gpu, count: usize) -> Result<Tensor> {
    let kernel = remembered(("arange", vec![]), || {
        let [size, var] = ["n", "i"].map(|name| tir::Var::new(name, DType::Int64));
        let out = Buffer::new("out", vec![size.clone().into()], DType::Int64, "global");
        let body = vec![Stmt::store(&out, vec![var.clone().into()], var.clone().into())?];
        let (range, annotations) = (Range::up_to(size.clone().into())?, Default::default());
        let each = Loop { var, range, kind: LoopKind::Serial, annotations, body };
        let function = GpuFunction::new(Arc::new(PrimFunc {
            global_symbol: None,
            s_tir: false,
            params: vec![Param::Buffer(out)],
            sizes: vec![size],
            attrs: Default::default(),
            body: vec![Stmt::For(Box::new(each))],
        }));
        Ok(Kernel { function, arguments: vec![], result: DType::Int64 })
    })?;
    kernel.run(gpu, "arange", &[], &[count])
}

impl Kernel {
    fn run(&self, gpu: &Gpu, name: &str, operands: &[Operand], shape: &[usize]) -> Result<Tensor> {
        let result = Tensor::empty_on(gpu, self.result, shape)?;
        let tensors = self.arguments.iter().map(|place| operands[*place].tensor()).chain([&result]);
        let args: Vec<Local> = tensors.cloned().map(Local::Tensor).collect();
        self.function.run(name, gpu, &args).map(|()| result)
    }
}

fn remembered(key: Key, build: impl FnOnce() -> Result<Kernel>) -> Result<Rc<Kernel>> {
    if let Some(kernel) = KERNELS.with_borrow(|kernels| kernels.get(&key).cloned()) {
        return Ok(kernel);
    }
    let kernel = Rc::new(build()?);
    KERNELS.with_borrow_mut(|kernels| {
        if kernels.len() == REMEMBERED {
            kernels.clear();
        }
        kernels.insert(key, kernel.clone());
    });
    Ok(kernel)
}

fn key(name: &'static str, attributes: Attributes, operands: &[Operand]) -> Key {
    let mut words = Vec::with_capacity(16);
    for (_, value) in attributes {
        match value {
            Argument::Int(value) => words.extend([1, *value as u64]),
            Argument::Float(value) => words.extend([2, value.to_bits()]),
            Argument::Bool(value) => words.extend([3, u64::from(*value)]),
            Argument::DType(value) => words.extend([4, *value as u64]),
            Argument::Ints(values) => {
                words.extend([5, values.len() as u64]);
                words.extend(values.iter().map(|value| *value as u64));
            }
            Argument::Str(text) => {
                words.extend([6, text.len() as u64]);
                words.extend(text.bytes().map(u64::from));
            }
            _ => words.push(0),
        }
    }
    for operand in operands {
        let tensor = operand.tensor();
        words.extend([tensor.dtype() as u64, tensor.accelerator().is_some().into()]);
        match operand {
            Operand::Tensor(_, sizes) => {
                words.push(sizes.len() as u64);
                words.extend(sizes.iter().copied().map(u64::from));
            }
            Operand::Number(_) => words.push(u64::MAX),
        }
    }
    (name, words)
}

fn build(name: &str, attributes: Attributes, operands: &[Operand]) -> Result<Kernel> {
    let vars =
        operands.iter().enumerate().map(|(at, it)| relax::Var::new(&format!("x{at}"), it.ty()));
    let vars: Vec<relax::Var> = vars.collect();
    let call =
        operation(name, attributes)?.call(vars.iter().map(|var| Some(var.clone().into())))?;
    let lacking = || Error::runtime(format!("R.{name} has no kernel for a GPU"));
    let kernel = operator_kernel(&call)?.ok_or_else(lacking)?;
    let arguments = kernel.arguments.iter().map(|argument| match argument.kind() {
        ExprKind::Var(var) => vars.iter().position(|it| it == var),
        _ => None,
    });
    let arguments: Vec<usize> = arguments.collect::<Option<_>>().ok_or_else(lacking)?;
    let is_on_host = |place: &usize| operands[*place].tensor().accelerator().is_none();
    let function = fused(&kernel.function, &arguments.iter().map(is_on_host).collect::<Vec<_>>())?;
    let result = function.buffers().last().ok_or_else(lacking)?.dtype();
    Ok(Kernel { function: GpuFunction::new(Arc::new(function)), arguments, result })
}
