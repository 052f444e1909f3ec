//! One walk over a function, which notes how it uses each loop and each axis of a buffer.

use super::digits::{Index, Size, uncast};
use crate::tir::{AxisKind, Block, Buffer, Expr, ExprKind, Op, Param, PrimFunc, Range, Stmt, Var};
use std::collections::{HashMap, HashSet};

/// A loop or an axis of a buffer: something that could be shortened.
pub(super) struct Dimension {
    /// `None` unless it counts up from zero.
    pub extent: Option<Size>,
    /// Whether some use of it depends on where a piece starts, or reaches outside the piece.
    pub pinned: bool,
    /// How many times an index such as `i % 4` repeats along it. Cuts must fall between repeats.
    pub repeats: Vec<Size>,
    linked_to: usize,
}

/// An assignment to an element, and where it stands.
pub(super) struct Store<'a> {
    pub buffer: &'a Buffer,
    pub indices: &'a [Expr],
    pub value: &'a Expr,
    pub place: Place<'a>,
}

/// What encloses a statement.
#[derive(Clone, Default)]
pub(super) struct Place<'a> {
    /// Outermost first.
    pub loops: Vec<usize>,
    pub block: Option<&'a Block>,
    /// The block whose `T.init` it is part of.
    pub init_of: Option<&'a Block>,
    pub conditional: bool,
}

#[derive(Default)]
pub(super) struct Survey<'a> {
    pub dimensions: Vec<Dimension>,
    /// The dimension of each variable of a loop or a block.
    pub variables: HashMap<Var, usize>,
    /// The dimensions of each buffer's axes.
    pub axes: HashMap<Buffer, Vec<usize>>,
    /// The loops around each allocation.
    pub allocated_in: HashMap<Buffer, Vec<usize>>,
    pub stores: Vec<Store<'a>>,
    /// Buffers that are read by an index, a condition, a bound or a named value.
    pub steering: HashSet<Buffer>,
    /// Variables that name a value.
    bound: HashSet<Var>,
    place: Place<'a>,
}

impl<'a> Survey<'a> {
    pub fn of(function: &'a PrimFunc) -> Self {
        let mut survey = Self::default();
        for param in &function.params {
            if let Param::Buffer(buffer) = param {
                survey.declare(buffer);
            }
        }
        survey.statements(&function.body);
        survey
    }

    /// The first of the dimensions that must be cut together with this one.
    pub fn group(&self, mut dimension: usize) -> usize {
        while self.dimensions[dimension].linked_to != dimension {
            dimension = self.dimensions[dimension].linked_to;
        }
        dimension
    }

    fn link(&mut self, left: usize, right: usize) {
        let (left, right) = (self.group(left), self.group(right));
        self.dimensions[left.max(right)].linked_to = left.min(right);
    }

    fn add(&mut self, extent: Option<Size>) -> usize {
        let linked_to = self.dimensions.len();
        self.dimensions.push(Dimension { extent, pinned: false, repeats: vec![], linked_to });
        linked_to
    }

    fn declare(&mut self, buffer: &Buffer) {
        buffer.shape().iter().for_each(|extent| self.steer(extent));
        let axes = buffer.shape().iter().map(|extent| self.add(self.size(extent))).collect();
        self.axes.insert(buffer.clone(), axes);
        self.allocated_in.insert(buffer.clone(), self.place.loops.clone());
    }

    /// Whether `expr` has one value throughout the call.
    pub fn is_fixed(&self, expr: &Expr) -> bool {
        let mut varies = false;
        expr.walk(&mut |part| match part.kind() {
            ExprKind::Var(var) => {
                varies |= self.variables.contains_key(var) || self.bound.contains(var)
            }
            ExprKind::Load(..) => varies = true,
            _ => {}
        });
        !varies
    }

    fn size(&self, expr: &Expr) -> Option<Size> {
        Size::of(expr).filter(|_| self.is_fixed(expr))
    }

    fn extent(&self, range: &Range) -> Option<Size> {
        self.size(&range.extent).filter(|_| range.min.as_int() == Some(0))
    }

    fn count(&mut self, var: &Var, range: &Range) -> usize {
        self.steer(&range.min);
        self.steer(&range.extent);
        let dimension = self.add(self.extent(range));
        self.define(var, dimension);
        dimension
    }

    fn define(&mut self, var: &Var, dimension: usize) {
        if let Some(earlier) = self.variables.insert(var.clone(), dimension) {
            self.link(earlier, dimension);
        }
    }

    fn statements(&mut self, statements: &'a [Stmt]) {
        for statement in statements {
            let outside = self.place.clone();
            match statement {
                Stmt::Store(buffer, indices, value) => {
                    self.access(buffer, indices);
                    self.value(value);
                    self.stores.push(Store { buffer, indices, value, place: outside.clone() });
                }
                Stmt::Bind(var, value) => {
                    self.steer(value);
                    self.bound.insert(var.clone());
                }
                Stmt::If(condition, then, otherwise) => {
                    self.steer(condition);
                    self.place.conditional = true;
                    self.statements(then);
                    self.statements(otherwise);
                }
                Stmt::For(inner) => {
                    let dimension = self.count(&inner.var, &inner.range);
                    self.place.loops.push(dimension);
                    self.statements(&inner.body);
                }
                Stmt::Block(block) => self.block(block),
                Stmt::Evaluate(value) => self.value(value),
            }
            self.place = outside;
        }
    }

    fn block(&mut self, block: &'a Block) {
        for axis in &block.axes {
            let source = uncast(&axis.value).as_var().and_then(|var| self.variables.get(var));
            match source.copied() {
                Some(source) if self.dimensions[source].extent == self.extent(&axis.domain) => {
                    self.define(&axis.var, source)
                }
                // It still relates the axes that it indexes, but has no one loop to shorten.
                _ => {
                    self.steer(&axis.value);
                    let dimension = self.count(&axis.var, &axis.domain);
                    self.dimensions[dimension].pinned = true;
                }
            }
        }
        if let Some(predicate) = &block.predicate {
            self.steer(predicate);
            self.place.conditional = true;
        }
        block.allocations.iter().for_each(|buffer| self.declare(buffer));
        self.place.block = Some(block);
        let outer = self.place.init_of.replace(block);
        self.statements(&block.init);
        self.place.init_of = outer;
        self.statements(&block.body);
    }

    /// Whether `block` reduces along the loop `dimension`.
    pub fn reduces(&self, block: &Block, dimension: usize) -> bool {
        let mut axes = block.axes.iter();
        axes.any(|axis| axis.kind == AxisKind::Reduce && self.variables[&axis.var] == dimension)
    }

    fn steer(&mut self, expr: &Expr) {
        expr.walk(&mut |part| {
            if let ExprKind::Load(buffer, _) = part.kind() {
                self.steering.insert(buffer.clone());
            }
        });
        self.value(expr);
    }

    fn value(&mut self, expr: &Expr) {
        match expr.kind() {
            ExprKind::Var(var) if let Some(&dimension) = self.variables.get(var) => {
                self.dimensions[dimension].pinned = true
            }
            ExprKind::Load(buffer, indices) => self.access(buffer, indices),
            other => other.operands().iter().for_each(|operand| self.value(operand)),
        }
    }

    fn access(&mut self, buffer: &Buffer, indices: &[Expr]) {
        if !self.axes.contains_key(buffer) {
            self.declare(buffer);
        }
        for (axis, expr) in self.axes[buffer].clone().into_iter().zip(indices) {
            let index = self.index(expr).unwrap_or_else(|| {
                self.steer(expr);
                Index::default()
            });
            let leading = self.dimensions[axis].extent.as_ref().and_then(|all| index.leading(all));
            let mut follows_a_loop = false;
            for (at, digit) in index.digits.iter().enumerate() {
                let counter = &mut self.dimensions[digit.variable];
                match digit.period().and_then(|period| counter.extent.as_ref()?.over(&period)) {
                    Some(repeats) if !repeats.is_one() => counter.repeats.push(repeats),
                    Some(_) if leading == Some(at) => {
                        counter.repeats.push(digit.count.clone());
                        self.link(axis, digit.variable);
                        follows_a_loop = true;
                    }
                    _ => counter.pinned = true,
                }
            }
            self.dimensions[axis].pinned |= !follows_a_loop;
        }
    }

    fn index(&self, expr: &Expr) -> Option<Index> {
        match uncast(expr).kind() {
            ExprKind::Int(value) => Some(Index::constant(*value)),
            ExprKind::Var(var) => {
                let dimension = *self.variables.get(var)?;
                Some(Index::variable(dimension, self.dimensions[dimension].extent.clone()?))
            }
            ExprKind::Binary(op, [left, right]) => match op {
                Op::Add => self.index(left)?.plus(self.index(right)?),
                Op::Sub => self.index(left)?.plus(Index::constant(-right.as_int()?)),
                Op::Mul => match self.size(right) {
                    Some(size) => self.index(left)?.times(&size),
                    None => self.index(right)?.times(&self.size(left)?),
                },
                // Digits are never negative, so both kinds of division agree.
                Op::FloorDiv | Op::Div | Op::FloorMod | Op::Mod => {
                    let [quotient, remainder] = self.index(left)?.divided(&self.size(right)?)?;
                    Some(if matches!(op, Op::FloorDiv | Op::Div) { quotient } else { remainder })
                }
                _ => None,
            },
            _ => None,
        }
    }
}
