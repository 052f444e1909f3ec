//! The stages of a kernel: each defines tensors element by element, and becomes one loop nest.

use super::Kernel;
use crate::tir::{
    Axis, AxisKind, Block, Buffer, Expr, ExprKind, Loop, LoopKind, Op, Range, Stmt, Var,
};
use meshell_api::{DType, Result};

/// Loop names with their extents.
pub(crate) type Space = Vec<(String, Expr)>;

/// Loops over `shape`, named `prefix0`, `prefix1` and so on. TVM's C++ operators use `ax`, and
/// its Python ones `i`.
pub(crate) fn space(prefix: &str, shape: &[Expr]) -> Space {
    shape
        .iter()
        .enumerate()
        .map(|(axis, extent)| (format!("{prefix}{axis}"), extent.clone()))
        .collect()
}

/// An `int64` constant.
pub(crate) fn index(value: i64) -> Expr {
    Expr::int(value.into(), DType::Int64).expect("it fits")
}

/// `tensor[indices]`.
pub(crate) fn at(tensor: &Buffer, indices: &[Expr]) -> Result<Expr> {
    Expr::load(tensor, indices.to_vec())
}

/// A block, and the tensors that it defines and reads.
pub(super) struct Stage {
    pub(super) block: Block,
    pub(super) results: Vec<Buffer>,
    pub(super) sources: Vec<Buffer>,
}

impl Stage {
    /// A stage without a body, and the variable of each axis.
    pub(super) fn new(name: &str, spatial: &Space, reduced: &Space) -> Result<(Self, Vec<Expr>)> {
        let mut block = Block { name: name.to_owned(), ..Block::default() };
        for (kind, space) in [(AxisKind::Spatial, spatial), (AxisKind::Reduce, reduced)] {
            for (name, extent) in space {
                block.axes.push(Axis {
                    var: Var::new(&format!("v_{name}"), DType::Int64),
                    kind,
                    domain: Range::up_to(extent.clone())?,
                    value: Var::new(name, DType::Int64).into(),
                });
            }
        }
        let vars = block.axes.iter().map(|axis| axis.var.clone().into()).collect();
        Ok((Self { block, results: vec![], sources: vec![] }, vars))
    }

    /// A tensor that this stage defines.
    pub(super) fn define(&mut self, name: &str, dtype: DType) -> Buffer {
        let spatial = self.block.axes.iter().filter(|axis| axis.kind != AxisKind::Reduce);
        let shape = spatial.map(|axis| axis.domain.extent.clone()).collect();
        let tensor = Buffer::new(name, shape, dtype, "global");
        self.results.push(tensor.clone());
        tensor
    }

    /// Notes the tensors that `value` reads.
    pub(super) fn depend_on(&mut self, value: &Expr) {
        value.walk(&mut |part| {
            if let ExprKind::Load(source, _) = part.kind() {
                self.sources.push(source.clone());
            }
        });
    }

    pub(super) fn into_loops(self) -> Result<Stmt> {
        let mut block = self.block;
        for axis in &mut block.axes {
            axis.domain.extent = axis.domain.extent.simplified()?;
        }
        [block.reads, block.writes] = block.accesses()?;
        let loops = block
            .axes
            .iter()
            .filter_map(|axis| Some((axis.value.as_var()?.clone(), axis.domain.clone())));
        let loops: Vec<_> = loops.collect();
        if loops.is_empty() {
            // A block without axes would be taken for a root.
            let (var, domain) = (Var::new("vi", DType::Int64), Range::up_to(Expr::literal(1)?)?);
            block.axes.push(Axis { var, kind: AxisKind::Spatial, domain, value: index(0) });
        }
        Ok(loops.into_iter().rfold(Stmt::Block(Box::new(block)), |body, (var, range)| {
            let (kind, annotations) = (LoopKind::Serial, Default::default());
            Stmt::For(Box::new(Loop { var, range, kind, annotations, body: vec![body] }))
        }))
    }
}

impl Kernel {
    /// The tensor whose element at each point of `space` is `element(indices)`.
    pub(crate) fn compute(
        &mut self,
        name: &str,
        space: &Space,
        element: impl FnOnce(&[Expr]) -> Result<Expr>,
    ) -> Result<Buffer> {
        let (mut stage, indices) = Stage::new(name, space, &vec![])?;
        let value = element(&indices)?;
        let tensor = stage.define(name, value.dtype());
        stage.depend_on(&value);
        stage.block.body.push(Stmt::store(&tensor, indices, value)?);
        self.stages.push(stage);
        Ok(tensor)
    }

    /// The tensor whose elements combine `term(indices, reduced indices)` by `op`, which is
    /// `Add`, `Mul`, `Min` or `Max`.
    pub(crate) fn reduce(
        &mut self,
        name: &str,
        op: Op,
        [spatial, reduced]: [&Space; 2],
        term: impl FnOnce(&[Expr], &[Expr]) -> Result<Expr>,
    ) -> Result<Buffer> {
        let (mut stage, vars) = Stage::new(name, spatial, reduced)?;
        let (indices, inner) = vars.split_at(spatial.len());
        let term = self.widened(term(indices, inner)?)?;
        let tensor = stage.define(name, term.dtype());
        stage.depend_on(&term);
        let start = self.identity(op, term.dtype())?;
        let op = match (op, term.dtype()) {
            (Op::Add | Op::Max, DType::Bool) => Op::Or,
            (Op::Mul | Op::Min, DType::Bool) => Op::And,
            _ => op,
        };
        let next = Expr::binary(op, at(&tensor, indices)?, term)?;
        stage.block.init.push(Stmt::store(&tensor, indices.to_vec(), start)?);
        stage.block.body.push(Stmt::store(&tensor, indices.to_vec(), next)?);
        self.stages.push(stage);
        Ok(tensor)
    }

    /// The stage `T_cast`.
    pub(super) fn cast(&mut self, x: &Buffer, dtype: DType) -> Result<Buffer> {
        self.compute("T_cast", &space("ax", x.shape()), |indices| at(x, indices)?.cast(dtype))
    }

    /// `value` in the type that is accumulated in. TVM keeps to the narrow floats.
    pub(super) fn widened(&self, value: Expr) -> Result<Expr> {
        let dtype = if self.standalone { value.dtype().widened() } else { value.dtype() };
        value.cast(dtype)
    }

    /// Where a reduction by `op` starts. TVM's extremes start from finite numbers.
    pub(super) fn identity(&self, op: Op, dtype: DType) -> Result<Expr> {
        let [least, greatest] = Expr::limits(dtype);
        match op {
            Op::Max if self.standalone && dtype.is_float() => Expr::float(f64::NEG_INFINITY, dtype),
            Op::Min if self.standalone && dtype.is_float() => Expr::float(f64::INFINITY, dtype),
            Op::Max => Ok(least),
            Op::Min => Ok(greatest),
            _ => Expr::int((op == Op::Mul).into(), dtype),
        }
    }
}
