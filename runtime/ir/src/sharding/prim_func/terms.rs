//! What a function computes when one group of its loops and axes is cut.
//!
//! Each iteration of such a loop touches only its own piece of the buffers that have such an axis.
//! Any other buffer holds either the same values on every worker, or one term of a reduction.

use super::survey::{Store, Survey};
use crate::tir::{Buffer, Expr, ExprKind, Op};
use meshell_api::{DType, ReduceOp};
use std::collections::HashMap;

/// How the workers' values of an expression relate to the true one.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Exact,
    Term(ReduceOp),
    Wrong,
}

pub(super) struct Terms<'a> {
    survey: &'a Survey<'a>,
    group: usize,
    /// The buffers that hold a term, and how the terms combine.
    pub reductions: HashMap<&'a Buffer, ReduceOp>,
    /// What `T.init` writes from inside a cut loop, and so fails to write if a piece is empty.
    pub starts: Vec<(Buffer, Expr)>,
}

fn reduction(op: Op) -> Option<ReduceOp> {
    Some(match op {
        Op::Add => ReduceOp::Sum,
        Op::Mul => ReduceOp::Prod,
        Op::Min => ReduceOp::Min,
        Op::Max => ReduceOp::Max,
        _ => return None,
    })
}

fn constant(expr: &Expr) -> Option<f64> {
    match expr.kind() {
        ExprKind::Int(value) => Some(*value as f64),
        ExprKind::Float(value) => Some(*value),
        _ => None,
    }
}

/// Whether every worker may begin its term with `value`.
fn may_repeat(value: &Expr, op: ReduceOp) -> bool {
    match op {
        ReduceOp::Sum => constant(value) == Some(0.0),
        ReduceOp::Prod => constant(value) == Some(1.0),
        _ => true,
    }
}

/// The operation and the operand of `x[i] = x[i] op operand`.
fn accumulation<'a>(store: &Store<'a>) -> Option<(ReduceOp, &'a Expr)> {
    let ExprKind::Binary(op, [left, right]) = store.value.kind() else { return None };
    let is_target = |side: &Expr| matches!(side.kind(), ExprKind::Load(buffer, at) if buffer == store.buffer && at == store.indices);
    match op {
        _ if store.buffer.dtype() == DType::Bool => None,
        Op::Sub if is_target(left) => Some((ReduceOp::Sum, right)),
        _ if is_target(left) => Some((reduction(*op)?, right)),
        _ if is_target(right) => Some((reduction(*op)?, left)),
        _ => None,
    }
}

impl<'a> Terms<'a> {
    /// `None` if some buffer would hold neither its piece, its true value nor a term.
    pub fn of(survey: &'a Survey<'a>, group: usize) -> Option<Self> {
        let mut terms = Self { survey, group, reductions: HashMap::new(), starts: vec![] };
        for store in &survey.stores {
            match terms.cut(&store.place.loops)[..] {
                [_, _, ..] => return None,
                [_] if !terms.is_piece(store.buffer) && store.place.init_of.is_none() => {
                    terms.reductions.insert(store.buffer, accumulation(store)?.0);
                }
                _ => {}
            }
        }
        let mut known = 0;
        while known < terms.reductions.len() {
            known = terms.reductions.len();
            for store in &survey.stores {
                if let Held::Term(op) = terms.held(store.value) {
                    terms.reductions.entry(store.buffer).or_insert(op);
                }
            }
        }
        let is_misused =
            |buffer: &&Buffer| survey.steering.contains(*buffer) || terms.is_piece(buffer);
        let is_sound = !terms.reductions.keys().any(is_misused)
            && survey.stores.iter().all(|store| terms.allows(store));
        is_sound.then_some(terms)
    }

    fn cut(&self, dimensions: &[usize]) -> Vec<usize> {
        dimensions.iter().copied().filter(|&one| self.survey.group(one) == self.group).collect()
    }

    /// Whether the buffer has a cut axis, or lives within one iteration of a cut loop.
    fn is_piece(&self, buffer: &Buffer) -> bool {
        [&self.survey.axes[buffer], &self.survey.allocated_in[buffer]]
            .iter()
            .any(|dimensions| !self.cut(dimensions).is_empty())
    }

    fn allows(&mut self, store: &Store<'a>) -> bool {
        let op = self.reductions.get(store.buffer).copied();
        let held = self.held(store.value);
        let Some(&cut) = self.cut(&store.place.loops).first() else {
            return match (op, held) {
                (Some(op), Held::Exact) => may_repeat(store.value, op),
                (Some(op), _) => held == Held::Term(op),
                (None, _) => held == Held::Exact,
            };
        };
        match (op, store.place.init_of) {
            (None, init_of) => {
                let restarts = init_of.is_some_and(|block| self.survey.reduces(block, cut));
                self.is_piece(store.buffer) && held == Held::Exact && !restarts
            }
            (Some(op), None) => accumulation(store)
                .is_some_and(|(found, operand)| found == op && self.held(operand) == Held::Exact),
            (Some(op), Some(_)) => {
                self.starts.push((store.buffer.clone(), store.value.clone()));
                self.starts_once(store, cut, op)
            }
        }
    }

    /// Whether this `T.init` gives each element a neutral value before any of its operands.
    fn starts_once(&self, init: &Store<'a>, cut: usize, op: ReduceOp) -> bool {
        let (survey, Some(block)) = (self.survey, init.place.init_of) else { return false };
        let mut indexing = vec![];
        for index in init.indices {
            match index.as_var().and_then(|var| survey.variables.get(var)) {
                Some(&dimension) => indexing.push(dimension),
                None if index.as_int().is_some() => {}
                None => return false,
            }
        }
        let is_orderly = |&dimension: &usize| {
            survey.dimensions[dimension].extent.as_ref().is_some_and(|extent| extent.is_one())
                || survey.reduces(block, dimension) != indexing.contains(&dimension)
        };
        let is_harmless = |other: &Store| match other.place.block {
            _ if other.buffer != init.buffer => true,
            Some(own) if std::ptr::eq(own, block) => other.indices == init.indices,
            _ => op == ReduceOp::Sum && self.cut(&other.place.loops).is_empty(),
        };
        survey.is_fixed(init.value)
            && may_repeat(init.value, op)
            && !init.place.conditional
            && survey.reduces(block, cut)
            && survey.allocated_in[init.buffer].is_empty()
            && init.place.loops.iter().skip_while(|&&outer| outer != cut).all(is_orderly)
            && survey.stores.iter().all(is_harmless)
    }

    fn held(&self, expr: &Expr) -> Held {
        use Held::{Exact, Term, Wrong};
        use ReduceOp::{Max, Min, Sum};
        if let ExprKind::Load(buffer, _) = expr.kind() {
            return self.reductions.get(buffer).map_or(Exact, |op| Term(*op));
        }
        let operands = expr.kind().operands();
        let held: Vec<Held> = operands.iter().map(|operand| self.held(operand)).collect();
        let is_float = expr.dtype().is_float();
        match (expr.kind(), &held[..]) {
            _ if held.iter().all(|operand| *operand == Exact) => Exact,
            (ExprKind::Cast(from), &[term]) if is_float && from.dtype().is_float() => term,
            (ExprKind::Binary(op, _), &[left, right]) => match (op, left, right) {
                (_, Term(a), Term(b)) if a == b && reduction(*op) == Some(a) => left,
                (Op::Sub, Term(Sum), Term(Sum)) => left,
                (Op::Mul, Term(Sum), Exact) | (Op::Mul, Exact, Term(Sum)) => Term(Sum),
                (Op::Div, Term(Sum), Exact) if is_float => left,
                (_, Term(by @ (Min | Max)), Exact) | (_, Exact, Term(by @ (Min | Max)))
                    if reduction(*op) == Some(by) =>
                {
                    Term(by)
                }
                _ => Wrong,
            },
            _ => Wrong,
        }
    }
}
