//! Stages with thread bindings of their own.
//!
//! Every thread of a block runs the whole stage, and takes one iteration of each bound loop.
//! As in TVM, barriers are added around the use of shared memory, and a shared or local buffer
//! that is declared with a whole tensor's shape shrinks to the window that is in use at once.

use super::automatic::{PRIVATE_BYTES, nest, with_body};
use super::survey::{Linear, Survey, follows_from, mentions};
use super::{Memory, Work, bytes};
use meshell_ir::tir::{AxisKind, Block, Buffer, Expr, Loop, LoopKind, Stmt};
use std::collections::HashMap;

pub const THREAD_AXES: [&str; 6] =
    ["blockIdx.x", "blockIdx.y", "blockIdx.z", "threadIdx.x", "threadIdx.y", "threadIdx.z"];
/// The place of the first `threadIdx` in [`THREAD_AXES`].
pub const FIRST_THREAD: usize = 3;
const SHARED_BYTES: i128 = 48 << 10;
/// A buffer of this size is not worth shrinking.
const SMALL_BYTES: i128 = 256;

/// The place in [`THREAD_AXES`] of what `it` is bound to.
pub fn axis_of(it: &Loop) -> Option<usize> {
    let LoopKind::Thread(tag) = &it.kind else { return None };
    THREAD_AXES.iter().position(|axis| axis == tag)
}

fn is_thread(it: &Loop) -> bool {
    axis_of(it) >= Some(FIRST_THREAD)
}

/// The stage as written, given the function's buffers that only it uses. An error ends the
/// sentence "it cannot run as written, because".
pub fn schedule(
    statements: &[Stmt],
    survey: &Survey,
    own: &[&Buffer],
) -> Result<(Work<'static>, HashMap<Buffer, Memory>), String> {
    let mut extents = [None; 6];
    let outer = nest(statements).0;
    for it in &survey.loops {
        let Some(axis) = axis_of(it) else { continue };
        let tag = THREAD_AXES[axis];
        let count = survey.count(it).ok_or_else(|| format!("the extent of {tag} varies"))?;
        let mut bound = outer.iter().take_while(|it| matches!(it.kind, LoopKind::Thread(_)));
        if axis < FIRST_THREAD && (extents[axis].is_some() || !bound.any(|o| o.var == it.var)) {
            return Err(format!("{tag} is not bound once, among the outermost loops"));
        }
        extents[axis] = extents[axis].max(Some(count));
    }
    for (block, _) in &survey.blocks {
        let carried =
            block.axes.iter().filter(|it| matches!(it.kind, AxisKind::Reduce | AxisKind::Scan));
        for value in carried.map(|axis| survey.resolved(&axis.value)) {
            if survey.loops.iter().any(|it| axis_of(it).is_some() && mentions(&value, &it.var)) {
                return Err(format!("the block {} reduces along a bound loop", block.name));
            }
        }
    }
    let memory = memory(survey, own)?;
    let fences = Fences { survey, memory: &memory, extents };
    fences.check(statements, [false; 6], true)?;
    let body = fences.insert(statements, false);
    Ok((Work::Bound(extents, body), memory))
}

fn memory(survey: &Survey, own: &[&Buffer]) -> Result<HashMap<Buffer, Memory>, String> {
    let inner = survey.blocks.iter().flat_map(|(block, loops)| {
        block.allocations.iter().map(|buffer| (buffer, loops.iter().any(|it| is_thread(it))))
    });
    let (mut memory, mut shared_bytes) = (HashMap::new(), 0i128);
    for (buffer, is_in_thread) in inner.chain(own.iter().map(|buffer| (*buffer, false))) {
        let is_shared =
            buffer.scope().starts_with("shared") || (buffer.scope() == "global" && !is_in_thread);
        let whole = survey.capacity(buffer);
        let window =
            window(buffer, survey, is_shared).filter(|_| bytes(buffer, whole) > SMALL_BYTES);
        let count = window.as_ref().map_or(whole, |window| window.iter().product());
        if is_shared {
            shared_bytes = shared_bytes.saturating_add(bytes(buffer, count));
        }
        let (used, most, kind) = match is_shared {
            true => (shared_bytes, SHARED_BYTES, "shared"),
            false => (bytes(buffer, count), PRIVATE_BYTES, "local"),
        };
        if used > most {
            let name = buffer.name();
            return Err(format!(
                "with {name} it has {used} bytes of {kind} memory, and {most} fit"
            ));
        }
        let whole = if is_shared { Memory::Shared(count) } else { Memory::Local(count) };
        let windowed = window.map(|extents| Memory::Window { is_shared, extents });
        memory.insert(buffer.clone(), windowed.unwrap_or(whole));
    }
    Ok(memory)
}

/// How many indices along each axis are in use at once, if that is fewer than the buffer has.
fn window(buffer: &Buffer, survey: &Survey, is_shared: bool) -> Option<Vec<i128>> {
    let uses: Vec<_> = survey.uses(buffer).collect();
    let is_index = |it: &Loop| uses.iter().flat_map(|u| &u.indices).any(|i| mentions(i, &it.var));
    let is_common = |it: &&&Loop| uses.iter().all(|u| u.loops.iter().any(|o| o.var == it.var));
    // A loop that is in no index comes back to the same elements, so they must stay.
    let common = uses.first()?.loops.iter().take_while(is_common);
    let mut steady: Vec<&Loop> =
        common.take_while(|it| axis_of(it).is_some() || is_index(it)).copied().collect();
    steady.retain(|it| !(is_shared && is_thread(it)));
    let extents = buffer.shape().iter().enumerate().map(|(axis, extent)| {
        let mut sums: Vec<Linear> =
            uses.iter().map(|it| survey.linear(&it.indices[axis])).collect();
        for term in sums[0].terms.clone() {
            if follows_from(&term.0, &steady, survey) {
                Linear::remove_common(&mut sums, &term);
            }
        }
        Some(survey.spread(&sums).saturating_add(1).min(survey.fixed(extent)?.max(1)))
    });
    let extents: Vec<i128> = extents.collect::<Option<_>>()?;
    let count = extents.iter().try_fold(1i128, |all, extent| all.checked_mul(*extent))?;
    (count < survey.capacity(buffer)).then_some(extents)
}

struct Fences<'a> {
    survey: &'a Survey<'a>,
    memory: &'a HashMap<Buffer, Memory>,
    extents: [Option<i128>; 6],
}

impl Fences<'_> {
    /// Whether `expr` is the same for all the threads of a block.
    fn is_uniform(&self, expr: &Expr) -> bool {
        let mut loops = self.survey.loops.clone();
        loops.retain(|it| !is_thread(it) && self.survey.fixed(&it.range.min).is_some());
        follows_from(&self.survey.resolved(expr), &loops, self.survey)
    }

    /// Whether the threads that reach `statement` all go the same way through it.
    fn keeps_together(&self, statement: &Stmt) -> bool {
        match statement {
            Stmt::For(it) => match axis_of(it) {
                Some(axis) => self.survey.count(it) == self.extents[axis],
                None => self.is_uniform(&it.range.extent),
            },
            Stmt::If(condition, ..) => self.is_uniform(condition),
            Stmt::Block(block) => block.predicate.iter().all(|it| self.is_uniform(it)),
            _ => true,
        }
    }

    /// Fails if threads are to work together where some of them may not come.
    fn check(&self, body: &[Stmt], open: [bool; 6], has_all: bool) -> Result<(), String> {
        for statement in body {
            let (mut open, all_enter) = (open, has_all && self.keeps_together(statement));
            match statement {
                Stmt::For(it) => {
                    if let Some(axis) = axis_of(it) {
                        if open[axis] && !has_all {
                            let tag = THREAD_AXES[axis];
                            return Err(format!("{tag} is bound again where not all threads come"));
                        }
                        open[axis] = true;
                    }
                    self.check(&it.body, open, all_enter)?;
                }
                Stmt::If(_, then, otherwise) => {
                    self.check(then, open, all_enter)?;
                    self.check(otherwise, open, all_enter)?;
                }
                Stmt::Block(block) if block.is_barrier() && !has_all => {
                    return Err("not all threads come to T.tvm_storage_sync".to_owned());
                }
                Stmt::Block(block) => {
                    self.check(&block.init, open, false)?;
                    self.check(&block.body, open, all_enter)?;
                }
                _ => {}
            }
            if has_all && !all_enter && self.exchanges(statement) {
                return Err("threads share memory where not all of them come".to_owned());
            }
        }
        Ok(())
    }

    /// Whether one part of `statement` stores to shared memory that another part uses.
    fn exchanges(&self, statement: &Stmt) -> bool {
        let Ok(part) = Survey::of(std::slice::from_ref(statement), &self.survey.bounds) else {
            return true;
        };
        let has_threads = part.loops.iter().any(|it| is_thread(it));
        let mut shared = part.writes().filter(|it| self.is_shared(&it.buffer));
        shared.any(|write| {
            let mut others = part.uses(&write.buffer).filter(|it| it.indices != write.indices);
            others.next().is_some()
                && (part.writes().count() > 1 || (has_threads && part.loops.len() > 1))
        })
    }

    fn is_shared(&self, buffer: &Buffer) -> bool {
        self.memory.get(buffer).is_some_and(Memory::is_shared)
    }

    /// `body` with a barrier after each part that uses memory through which threads can talk.
    /// Within a thread's loop that is shared memory, and between such loops also global memory.
    fn insert(&self, body: &[Stmt], is_in_thread: bool) -> Vec<Stmt> {
        let is_common = |buffer: &Buffer| match self.memory.get(buffer) {
            Some(memory) => memory.is_shared(),
            None => !is_in_thread && self.survey.writes().any(|it| it.buffer == *buffer),
        };
        let mut fenced = vec![];
        for statement in body {
            let part = Survey::of(std::slice::from_ref(statement), &self.survey.bounds);
            let part = part.unwrap_or_default();
            let (uses, stores) = (
                part.accesses.iter().any(|it| is_common(&it.buffer)),
                part.writes().any(|it| is_common(&it.buffer) && part.uses(&it.buffer).count() > 1),
            );
            let enters = stores && self.keeps_together(statement);
            fenced.push(match statement {
                Stmt::For(it) if enters => {
                    with_body(it, self.insert(&it.body, is_in_thread || is_thread(it)))
                }
                Stmt::If(condition, then, otherwise) if enters => {
                    let [then, otherwise] =
                        [then, otherwise].map(|it| self.insert(it, is_in_thread));
                    Stmt::If(condition.clone(), then, otherwise)
                }
                Stmt::Block(block) if enters => {
                    let body = self.insert(&block.body, is_in_thread);
                    Stmt::Block(Box::new(Block { body, ..(**block).clone() }))
                }
                _ => statement.clone(),
            });
            let is_grid =
                matches!(statement, Stmt::For(it) if axis_of(it).is_some() && !is_thread(it));
            if uses && !is_grid {
                fenced.push(Stmt::Block(Box::new(Block::barrier())));
            }
        }
        fenced
    }
}
