//! The default schedule: threads for the loops whose iterations provably share no element that
//! is written. Every other loop runs in order within a thread.

use super::survey::{Linear, Survey, contains, follows_from, mentions};
use super::{Memory, Work, bytes};
use meshell_api::{DType, Result};
use meshell_ir::tir::{AxisKind, Block, Buffer, Expr, ExprKind, Loop, Op, Stmt};
use std::collections::HashMap;

/// The most bytes of one buffer of which each thread gets a copy.
pub const PRIVATE_BYTES: i128 = 16 << 10;

/// Loops that count as one, the last fastest.
pub struct Fused<'a> {
    pub loops: Vec<&'a Loop>,
    pub count: i128,
}

/// `target[indices] = start op term op term ...`, in any order.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub target: &'a Buffer,
    pub indices: &'a [Expr],
    pub start: &'a Expr,
    pub op: Op,
    pub term: &'a Expr,
}

impl<'a> Update<'a> {
    /// What `block` does, if it has this form.
    pub fn of(block: &'a Block) -> Option<Self> {
        let ([Stmt::Store(first, at, start)], [Stmt::Store(target, indices, next)]) =
            (&block.init[..], &block.body[..])
        else {
            return None;
        };
        let ExprKind::Binary(op, [left, right]) = next.kind() else { return None };
        let total = ExprKind::Load(target.clone(), indices.clone());
        let term =
            [(left, right), (right, left)].into_iter().find(|(it, _)| *it.kind() == total)?.1;
        let reads_target = |expr: &Expr| {
            contains(expr, &|part| matches!(part.kind(), ExprKind::Load(from, _) if from == target))
        };
        let is_plain = matches!(op, Op::Add | Op::Mul | Op::Min | Op::Max | Op::And | Op::Or)
            && (first, at) == (target, indices)
            && block.allocations.is_empty()
            && !indices.iter().chain([start, term]).any(reads_target);
        is_plain.then_some(Self { target, indices, start, op: *op, term })
    }
}

/// The value that changes no other when `op` combines them.
pub fn identity(op: Op, dtype: DType) -> Result<Expr> {
    let [least, greatest] = match dtype {
        _ if dtype.is_float() && dtype != DType::Float8E4M3Fn => {
            [Expr::float(f64::NEG_INFINITY, dtype)?, Expr::float(f64::INFINITY, dtype)?]
        }
        _ => Expr::limits(dtype),
    };
    match op {
        Op::Max => Ok(least),
        Op::Min => Ok(greatest),
        _ => Expr::int(matches!(op, Op::Mul | Op::And).into(), dtype),
    }
}

/// An [`Update`] of each of the `outputs` by all the `terms`.
pub struct Reduction<'a> {
    pub outputs: Fused<'a>,
    pub terms: Fused<'a>,
    pub block: &'a Block,
    pub update: Update<'a>,
    /// Whether successive terms are neighbours in memory, and successive outputs' are not.
    pub is_contiguous: bool,
}

/// `own` are the function's buffers that only this stage uses.
pub fn schedule<'a>(
    statements: &'a [Stmt],
    survey: &Survey<'a>,
    own: &[&Buffer],
) -> (Work<'a>, HashMap<Buffer, Memory>) {
    let allocated = survey.blocks.iter().flat_map(|(block, _)| &block.allocations);
    let mut memory: HashMap<Buffer, Memory> = allocated
        .map(|buffer| match survey.capacity(buffer) {
            count if bytes(buffer, count) <= PRIVATE_BYTES => {
                (buffer.clone(), Memory::Local(count))
            }
            count => (buffer.clone(), Memory::Global(count)),
        })
        .collect();
    let (nest, body) = nest(statements);
    for buffer in own.iter().filter(|it| is_temporary_number(it, &nest, body, survey)) {
        memory.insert((*buffer).clone(), Memory::Local(1));
    }
    let mut parallel: Vec<&Loop> = nest.clone();
    parallel.retain(|it| survey.count(it).is_some());
    let mut seen = vec![];
    for write in survey.writes() {
        let is_private = matches!(memory.get(&write.buffer), Some(Memory::Local(_)));
        if !is_private && !seen.contains(&&write.buffer) {
            seen.push(&write.buffer);
            let told = told_by_element(&write.buffer, &nest, survey);
            parallel.retain(|it| told.iter().any(|term| term.as_var() == Some(&it.var)));
        }
    }
    // Neighbouring threads should write neighbouring elements.
    if let Some(last) = survey.writes().next().and_then(|write| write.indices.last()) {
        parallel.sort_by_key(|it| mentions(last, &it.var));
    }
    let mut ordered = nest;
    ordered.retain(|it| parallel.iter().all(|other| other.var != it.var));
    let threads = || fused(&parallel, survey).expect("only loops with a count were kept");
    if let Some(reduction) = reduction(threads(), &ordered, body, survey) {
        return (Work::Reduce(reduction), memory);
    }
    let body = ordered.iter().rfold(body.to_vec(), |body, it| vec![with_body(it, body)]);
    (Work::Map(threads(), body), memory)
}

/// Whether `buffer` has one element, which `body` stores before it reads it.
fn is_temporary_number(buffer: &Buffer, nest: &[&Loop], body: &[Stmt], survey: &Survey) -> bool {
    let body = match body {
        [Stmt::Block(block)] if block.predicate.is_none() && block.init.is_empty() => &block.body,
        _ => body,
    };
    let is_stored = body.iter().find_map(|statement| {
        let part = Survey::of(std::slice::from_ref(statement), &survey.bounds).ok()?;
        let first = part.uses(buffer).next()?;
        Some(first.is_write && matches!(statement, Stmt::Store(..)))
    });
    let first = survey.uses(buffer).next();
    survey.capacity(buffer) == 1
        && is_stored == Some(true)
        && first.is_some_and(|first| first.is_write && first.loops.len() == nest.len())
}

pub fn with_body(it: &Loop, body: Vec<Stmt>) -> Stmt {
    let (var, range, kind) = (it.var.clone(), it.range.clone(), it.kind.clone());
    Stmt::For(Box::new(Loop { var, range, kind, annotations: Default::default(), body }))
}

/// The outer loops that hold nothing but each other, and the body of the last.
pub fn nest(mut statements: &[Stmt]) -> (Vec<&Loop>, &[Stmt]) {
    let mut loops = vec![];
    while let [Stmt::For(it)] = statements {
        loops.push(&**it);
        statements = &it.body;
    }
    (loops, statements)
}

fn fused<'a>(loops: &[&'a Loop], survey: &Survey) -> Option<Fused<'a>> {
    let count = loops.iter().try_fold(1i128, |all, it| Some(all.saturating_mul(survey.count(it)?)));
    Some(Fused { loops: loops.to_vec(), count: count? })
}

/// Functions of the `nest` that are the same in any two iterations which touch one element.
fn told_by_element(buffer: &Buffer, nest: &[&Loop], survey: &Survey) -> Vec<Expr> {
    let mut told: Vec<Expr> = vec![];
    let along =
        |axis: usize| survey.uses(buffer).map(|it| survey.linear(&it.indices[axis])).collect();
    let mut equal: Vec<Vec<Linear>> = (0..buffer.shape().len()).map(along).collect();
    let mut joined = vec![];
    while let Some(mut sums) = equal.pop() {
        // As in a number's digits, a term shows if its step is more than all the rest can span.
        let mut digits = sums[0].terms.clone();
        digits.sort_by_key(|(_, factor)| std::cmp::Reverse(factor.saturating_abs()));
        for digit in digits {
            if !follows_from(&digit.0, nest, survey)
                || !Linear::remove_common(&mut sums, &digit)
                || survey.spread(&sums) >= digit.1.saturating_abs()
            {
                break;
            }
            told.push(digit.0);
        }
        // A quotient and its remainder tell the dividend.
        for term in &told {
            let ExprKind::Binary(Op::FloorDiv, operands) = term.kind() else { continue };
            let remainder = ExprKind::Binary(Op::FloorMod, operands.clone());
            if !joined.contains(term) && told.iter().any(|other| *other.kind() == remainder) {
                joined.push(term.clone());
                equal.push(vec![survey.linear(&operands[0])]);
            }
        }
    }
    told
}

fn reduction<'a>(
    outputs: Fused<'a>,
    ordered: &[&'a Loop],
    body: &'a [Stmt],
    survey: &Survey,
) -> Option<Reduction<'a>> {
    let [Stmt::Block(block)] = body else { return None };
    let update = Update::of(block)?;
    let target = update.target;
    let reduced: Vec<_> = block.axes.iter().filter(|axis| axis.kind == AxisKind::Reduce).collect();
    // So the `init` runs in the first of the ordered iterations, and in no other.
    let starts_once = reduced.len() == ordered.len()
        && ordered.iter().all(|it| {
            let mut axes = reduced.iter();
            axes.any(|axis| {
                axis.value.as_var() == Some(&it.var)
                    && survey.fixed(&axis.domain.min) == survey.fixed(&it.range.min)
            })
        });
    let varies = |expr: &Expr| ordered.iter().any(|it| mentions(&survey.resolved(expr), &it.var));
    let spatial = block.axes.iter().filter(|axis| axis.kind != AxisKind::Reduce);
    let mut steady =
        update.indices.iter().chain([update.start]).chain(spatial.map(|axis| &axis.value));
    let is_plain = block.predicate.is_none() && starts_once && !steady.any(varies);
    let terms = fused(ordered, survey).filter(|terms| is_plain && !terms.loops.is_empty())?;
    let is_last_index = |it: &Loop| {
        let reads = survey.accesses.iter().filter(|access| access.buffer != *target);
        let mut varying = reads.filter(|access| access.indices.iter().any(varies));
        varying.any(|access| access.indices.last().is_some_and(|last| mentions(last, &it.var)))
    };
    let is_contiguous = !outputs.loops.last().is_some_and(|it| is_last_index(it));
    Some(Reduction { outputs, terms, block, update, is_contiguous })
}
