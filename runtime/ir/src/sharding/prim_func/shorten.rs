//! The copy of a function that computes one worker's piece.

use super::Analysis;
use super::digits::Size;
use crate::tir::{
    Axis, AxisKind, Block, Buffer, Expr, Loop, LoopKind, Op, Param, PrimFunc, Range, Region, Stmt,
    Var,
};
use meshell_api::{Error, Result};
use std::collections::{HashMap, HashSet};

impl Analysis {
    /// `function` with each factor cut into its number of `pieces`. Where pieces may differ in
    /// length, their length is a new symbolic size.
    ///
    /// Also gives the old symbolic sizes that are still needed though no buffer shows them any
    /// more. They have become the last parameters before the outputs.
    pub fn shorten(&self, function: &PrimFunc, pieces: &[usize]) -> Result<(PrimFunc, Vec<Var>)> {
        let mut copier = Copier {
            analysis: self,
            pieces: HashMap::new(),
            buffers: HashMap::new(),
            used: HashSet::new(),
        };
        let mut sizes = function.sizes.clone();
        let mut starts: Vec<&(Buffer, Expr)> = vec![];
        for (factor, (cut, &pieces)) in self.cuts.iter().zip(pieces).enumerate() {
            let Some(cut) = cut.as_ref().filter(|_| pieces > 1) else { continue };
            if Size::of(&cut.grain).is_some_and(|grain| grain.is_multiple_of(pieces)) {
                copier.pieces.insert(factor, Piece::OneOf(pieces));
                continue;
            }
            let stem = cut.grain.as_var().map_or("n", Var::name);
            let size = Var::new(&format!("{stem}_local"), cut.grain.dtype());
            sizes.push(size.clone());
            copier.pieces.insert(factor, Piece::Uneven { grain: cut.grain.clone(), size });
            for start in &cut.starts {
                starts.extend((!starts.contains(&start)).then_some(start));
            }
        }

        let mut local = function.clone();
        for param in &mut local.params {
            if let Param::Buffer(buffer) = param {
                copier.declare(buffer)?;
            }
        }
        copier.statements(&mut local.body)?;
        // `T.init` never runs in an empty loop, but an empty piece must still give the identity.
        if let [Stmt::Block(root)] = &mut local.body[..] {
            for (buffer, value) in starts.into_iter().rev() {
                root.body.insert(0, fill(&copier.buffers[buffer], value)?);
            }
        }

        let shown: Vec<&Var> =
            local.buffers().flat_map(Buffer::shape).filter_map(Expr::as_var).collect();
        let was_shown = |size: &Var| {
            function.buffers().flat_map(Buffer::shape).any(|extent| extent.as_var() == Some(size))
        };
        sizes.retain(|size| copier.used.contains(size));
        let (hidden, sizes): (Vec<Var>, _) =
            sizes.into_iter().partition(|size| was_shown(size) && !shown.contains(&size));
        local.sizes = sizes;
        let buffers =
            local.params.iter().enumerate().filter(|(_, it)| matches!(it, Param::Buffer(_)));
        let first_output = buffers.map(|(place, _)| place).nth(self.rule.inputs.len());
        let place = first_output.unwrap_or(local.params.len());
        local.params.splice(place..place, hidden.iter().cloned().map(Param::Scalar));
        Ok((local, hidden))
    }
}

/// Sets every element of `buffer` to `value`.
fn fill(buffer: &Buffer, value: &Expr) -> Result<Stmt> {
    let mut block = Block { name: format!("{}_init", buffer.name()), ..Block::default() };
    let mut loops = vec![];
    for (axis, extent) in buffer.shape().iter().enumerate() {
        let [counter, var] =
            ["ax", "v_ax"].map(|stem| Var::new(&format!("{stem}{axis}"), extent.dtype()));
        let domain = Range::up_to(extent.clone())?;
        loops.push((counter.clone(), domain.clone()));
        block.axes.push(Axis { var, kind: AxisKind::Spatial, domain, value: counter.into() });
    }
    let indices = block.axes.iter().map(|axis| axis.var.clone().into()).collect();
    block.body.push(Stmt::store(buffer, indices, value.clone())?);
    [block.reads, block.writes] = block.accesses()?;
    Ok(loops.into_iter().rfold(Stmt::Block(Box::new(block)), |inner, (var, range)| {
        let (kind, annotations) = (LoopKind::Serial, Default::default());
        Stmt::For(Box::new(Loop { var, range, kind, annotations, body: vec![inner] }))
    }))
}

/// How long a piece of a factor is.
enum Piece {
    /// One of this many equal ones.
    OneOf(usize),
    /// `size` where the whole is `grain`.
    Uneven { grain: Expr, size: Var },
}

/// Turns a clone of the function into the shortened one, in place.
struct Copier<'a> {
    analysis: &'a Analysis,
    /// For each factor that is cut.
    pieces: HashMap<usize, Piece>,
    buffers: HashMap<Buffer, Buffer>,
    used: HashSet<Var>,
}

impl Copier<'_> {
    fn buffer(&self, old: &Buffer) -> Buffer {
        self.buffers.get(old).unwrap_or(old).clone()
    }

    fn expr(&mut self, expr: &mut Expr) {
        *expr = expr.with_buffers(&|old| self.buffer(old));
        expr.walk(&mut |part| self.used.extend(part.as_var().cloned()));
    }

    fn extent(&mut self, extent: &mut Expr, factor: Option<usize>) -> Result<()> {
        match factor.and_then(|factor| self.pieces.get(&factor)) {
            None => {}
            Some(&Piece::OneOf(count)) => {
                *extent = extent.clone().with(Op::FloorDiv, count as i128)?
            }
            Some(Piece::Uneven { grain, size }) => {
                let ratio =
                    Size::of(extent).zip(Size::of(grain)).and_then(|(all, one)| all.over(&one));
                let ratio = ratio
                    .ok_or_else(|| Error::value(format!("{extent} cannot be cut as {grain} is")))?;
                *extent = ratio.scale(size.clone().into())?.cast(extent.dtype())?;
            }
        }
        self.expr(extent);
        Ok(())
    }

    fn range(&mut self, range: &mut Range, var: &Var) -> Result<()> {
        self.expr(&mut range.min);
        self.extent(&mut range.extent, self.analysis.variables[var])
    }

    fn declare(&mut self, buffer: &mut Buffer) -> Result<()> {
        let mut shape = buffer.shape().to_vec();
        for (extent, &factor) in shape.iter_mut().zip(&self.analysis.axes[buffer]) {
            self.extent(extent, factor)?;
        }
        let short = Buffer::new(buffer.name(), shape, buffer.dtype(), buffer.scope());
        self.buffers.insert(std::mem::replace(buffer, short.clone()), short);
        Ok(())
    }

    fn statements(&mut self, statements: &mut [Stmt]) -> Result<()> {
        for statement in statements {
            match statement {
                Stmt::Store(buffer, indices, value) => {
                    *buffer = self.buffer(buffer);
                    indices.iter_mut().chain([value]).for_each(|expr| self.expr(expr));
                }
                Stmt::Bind(_, value) | Stmt::Evaluate(value) => self.expr(value),
                Stmt::If(condition, then, otherwise) => {
                    self.expr(condition);
                    self.statements(then)?;
                    self.statements(otherwise)?;
                }
                Stmt::For(inner) => {
                    self.range(&mut inner.range, &inner.var)?;
                    self.statements(&mut inner.body)?;
                }
                Stmt::Block(block) => self.block(block)?,
            }
        }
        Ok(())
    }

    fn block(&mut self, block: &mut Block) -> Result<()> {
        for axis in &mut block.axes {
            self.range(&mut axis.domain, &axis.var)?;
            self.expr(&mut axis.value);
        }
        block.predicate.iter_mut().for_each(|predicate| self.expr(predicate));
        block.allocations.iter_mut().try_for_each(|buffer| self.declare(buffer))?;
        for Region { buffer, ranges } in block.reads.iter_mut().chain(&mut block.writes) {
            for (axis, (range, whole)) in ranges.iter_mut().zip(buffer.shape()).enumerate() {
                let spans_axis = Size::of(&range.extent) == Size::of(whole);
                let factor = self.analysis.axes.get(buffer).and_then(|axes| axes[axis]);
                self.expr(&mut range.min);
                self.extent(&mut range.extent, factor.filter(|_| spans_axis))?;
            }
            *buffer = self.buffer(buffer);
        }
        self.statements(&mut block.init)?;
        self.statements(&mut block.body)
    }
}
