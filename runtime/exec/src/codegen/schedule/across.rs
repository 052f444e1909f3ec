//! Reductions along a loop that is bound to threads. Each thread totals its own terms, and the
//! totals then meet in a tree in shared memory.

use super::automatic::{Update, identity, nest, with_body};
use super::bound::{FIRST_THREAD, THREAD_AXES, axis_of};
use super::survey::{Survey, mentions};
use meshell_api::{DType, Result};
use meshell_ir::tir::{
    Axis, AxisKind, Block, Buffer, Expr, ExprKind, Loop, LoopKind, Op, Range, Stmt, Var,
};

/// `statements`, with each such reduction that has a plain form written out.
pub fn written_out(statements: &[Stmt], survey: &Survey) -> Result<Vec<Stmt>> {
    let each = statements.iter().map(|statement| {
        Ok(match statement {
            _ if let Some(found) = Across::find(statement, survey) => found.write(survey)?,
            Stmt::For(it) => with_body(it, written_out(&it.body, survey)?),
            Stmt::Block(block) => {
                let body = written_out(&block.body, survey)?;
                Stmt::Block(Box::new(Block { body, ..(**block).clone() }))
            }
            other => other.clone(),
        })
    });
    each.collect()
}

struct Across<'a> {
    /// Those that feed the block's reduction axes, and any of one iteration among them.
    loops: Vec<&'a Loop>,
    block: &'a Block,
    update: Update<'a>,
    /// Which of `threadIdx.x`, `y` and `z` is reduced.
    axis: usize,
}

impl<'a> Across<'a> {
    fn find(statement: &'a Stmt, survey: &Survey) -> Option<Self> {
        let (loops, [Stmt::Block(block)]) = nest(std::slice::from_ref(statement)) else {
            return None;
        };
        let feeds = |it: &Loop, is_reduced: bool| {
            let axes =
                block.axes.iter().filter(|axis| (axis.kind == AxisKind::Reduce) == is_reduced);
            axes.map(|axis| survey.resolved(&axis.value)).any(|value| mentions(&value, &it.var))
        };
        let is_here = |it: &Loop| loops.iter().any(|own| own.var == it.var);
        let is_whole = survey.loops.iter().all(|it| {
            survey.count(it) == Some(1)
                || if is_here(it) { feeds(it, true) && !feeds(it, false) } else { !feeds(it, true) }
        });
        let bound: Vec<_> = loops.iter().filter(|it| axis_of(it).is_some()).collect();
        let [threads] = bound[..] else { return None };
        let axis = axis_of(threads)?.checked_sub(FIRST_THREAD)?;
        let update = Update::of(block).filter(|_| is_whole && feeds(threads, true))?;
        Some(Self { loops, block, update, axis })
    }

    fn write(&self, survey: &Survey) -> Result<Stmt> {
        let Update { target, indices, start, op, term } = self.update;
        let (dtype, int) = (target.dtype(), |value| Expr::int(value, DType::Int32));
        let counts = [0, 1, 2].map(|axis| {
            let bound = survey.loops.iter().filter(|it| axis_of(it) == Some(FIRST_THREAD + axis));
            bound.filter_map(|it| survey.count(it)).max()
        });
        let shape = counts.iter().map(|count| int(count.unwrap_or(1))).collect::<Result<_>>()?;
        let (tree, own) = (
            Buffer::new("tree", shape, dtype, "shared"),
            Buffer::new("total", vec![], dtype, "local"),
        );
        let total = Expr::load(&own, vec![])?;
        let keep = |value: Expr| Stmt::store(&own, vec![], value);
        let add = keep(Expr::binary(op, total.clone(), term.clone())?)?;
        let terms =
            Block { init: vec![], body: vec![add], axes: self.axes(true), ..self.block.clone() };
        let mut body = vec![keep(identity(op, dtype)?)?, within(&self.loops, terms)];

        let vars = ["x", "y", "z"].map(|name| Var::new(name, DType::Int32));
        let here =
            (0..3).map(|axis| counts[axis].map_or(int(0), |_| Ok(vars[axis].clone().into())));
        let here: Vec<Expr> = here.collect::<Result<_>>()?;
        let (lane, lanes) = (&here[self.axis], counts[self.axis].unwrap_or(1));
        let at = |lane: Expr| {
            let mut place = here.clone();
            place[self.axis] = lane;
            Expr::load(&tree, place)
        };
        let mut steps = vec![Stmt::store(&tree, here.clone(), total.clone())?];
        let mut left = lanes;
        while left > 1 {
            let half = (left + 1) / 2;
            let sum = Expr::binary(op, at(lane.clone())?, at(lane.clone().with(Op::Add, half)?)?)?;
            let store = Stmt::store(&tree, here.clone(), sum)?;
            steps.push(Stmt::If(lane.clone().with(Op::Lt, left - half)?, vec![store], vec![]));
            left = half;
        }
        steps.push(keep(at(int(0)?)?)?);
        for (axis, (var, count)) in vars.into_iter().zip(counts).enumerate() {
            let Some(count) = count else { continue };
            let kind = LoopKind::Thread(THREAD_AXES[FIRST_THREAD + axis].to_owned());
            let (range, annotations) = (Range::up_to(int(count)?)?, Default::default());
            steps = vec![Stmt::For(Box::new(Loop { var, range, kind, annotations, body: steps }))];
        }
        body.extend(steps);

        let result =
            Stmt::store(target, indices.to_vec(), Expr::binary(op, start.clone(), total)?)?;
        let (single, reduced): (Vec<&Loop>, Vec<&Loop>) =
            self.loops.iter().partition(|it| survey.count(it) == Some(1));
        let predicate =
            self.block.predicate.as_ref().map(|it| without(it, &reduced)).transpose()?;
        let last =
            Block { axes: self.axes(false), predicate, body: vec![result], ..Block::default() };
        body.push(within(&single, last));
        Ok(Stmt::Block(Box::new(Block { allocations: vec![tree, own], body, ..Block::default() })))
    }

    /// The block's spatial axes, and perhaps the others, which then no longer carry anything.
    fn axes(&self, with_reduced: bool) -> Vec<Axis> {
        let axes = self.block.axes.iter().filter(|it| with_reduced || it.kind != AxisKind::Reduce);
        axes.map(|axis| Axis { kind: AxisKind::Opaque, ..axis.clone() }).collect()
    }
}

fn within(loops: &[&Loop], block: Block) -> Stmt {
    loops.iter().rfold(Stmt::Block(Box::new(block)), |body, it| with_body(it, vec![body]))
}

/// `predicate` without the conditions in it that depend on `loops`.
fn without(predicate: &Expr, loops: &[&Loop]) -> Result<Expr> {
    match predicate.kind() {
        ExprKind::Binary(Op::And, [left, right]) => {
            Expr::binary(Op::And, without(left, loops)?, without(right, loops)?)
        }
        _ if loops.iter().any(|it| mentions(predicate, &it.var)) => Ok(Expr::bool(true)),
        _ => Ok(predicate.clone()),
    }
}
