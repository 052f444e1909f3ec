//! How a TIR function is shared out among a GPU's threads: one kernel for each stage.
//!
//! A plan is made for the sizes of one call. Nearly all sizes give the same kernels, and differ
//! only in how many threads run them.

mod across;
mod automatic;
mod bound;
mod survey;

pub use automatic::{Fused, Reduction, Update, identity};
pub use bound::{FIRST_THREAD, THREAD_AXES, axis_of};
pub use survey::{Survey, follows_from, mentions};

use super::bounds::Bounds;
use meshell_api::{Error, Result};
use meshell_ir::tir::{Buffer, ExternalKernel, PrimFunc, Stmt};
use std::collections::HashMap;

/// Where a buffer that the function allocates is, with the most elements that it has.
#[derive(Clone)]
pub enum Memory {
    Global(i128),
    Shared(i128),
    Local(i128),
    /// Shared or local, where each index wraps around at these extents.
    Window {
        is_shared: bool,
        extents: Vec<i128>,
    },
}

impl Memory {
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Shared(_) | Self::Window { is_shared: true, .. })
    }
}

/// What one stage does.
pub enum Work<'a> {
    /// Gives a variable its value in every later kernel. It launches nothing.
    Bind(&'a Stmt),
    /// A thread for each iteration. With no loops, one thread does everything.
    Map(Fused<'a>, Vec<Stmt>),
    Reduce(Reduction<'a>),
    /// The extent of each of [`THREAD_AXES`] that is bound, and what every thread runs.
    Bound([Option<i128>; 6], Vec<Stmt>),
    External(ExternalKernel),
}

pub struct Stage<'a> {
    pub work: Work<'a>,
    /// Where the buffers are that it allocates, or takes over from the function.
    pub memory: HashMap<Buffer, Memory>,
    /// The function's buffers that come into scope before it.
    pub declared: Vec<&'a Buffer>,
}

/// The stages of `function`, for a call in which its variables have the `known` values.
pub fn plan<'a>(name: &str, function: &'a PrimFunc, known: &Bounds) -> Result<Vec<Stage<'a>>> {
    let (mut parts, mut pending) = (vec![], vec![]);
    split(&function.body, &mut pending, &mut parts);
    let mut known = known.clone();
    let mut surveys = vec![];
    for (statements, _) in &parts {
        surveys.push(Survey::of(statements, &known)?);
        if let [Stmt::Bind(var, value)] = statements {
            known.vars.insert(var.clone(), known.of(&value.clone().cast(var.dtype())?));
        }
    }
    let users = |buffer| surveys.iter().filter(|it| it.uses(buffer).next().is_some()).count();
    let outer = parts.iter().flat_map(|(_, declared)| declared).copied();
    let unshared: Vec<&Buffer> = outer.filter(|it| users(*it) == 1).collect();
    let stages = parts.iter().zip(&surveys).map(|((statements, declared), survey)| {
        let (work, memory) = work(name, statements, survey, &unshared)?;
        Ok(Stage { work, memory, declared: declared.clone() })
    });
    stages.collect()
}

/// Whether `function` has a part that only a GPU can run.
pub fn needs_gpu(function: &PrimFunc) -> bool {
    Survey::of(&function.body, &Bounds::default()).is_ok_and(|survey| {
        survey.blocks.iter().any(|(block, _)| block.is_barrier() || block.external().is_some())
    })
}

fn work<'a>(
    name: &str,
    statements: &'a [Stmt],
    survey: &Survey<'a>,
    unshared: &[&Buffer],
) -> Result<(Work<'a>, HashMap<Buffer, Memory>)> {
    match statements {
        [bind @ Stmt::Bind(_, value)] if !survey::loads(value) => {
            return Ok((Work::Bind(bind), HashMap::new()));
        }
        [Stmt::Block(block)] if let Some(kernel) = block.external() => {
            return Ok((Work::External(kernel), HashMap::new()));
        }
        _ if survey.blocks.iter().any(|(block, _)| block.external().is_some()) => {
            return Err(Error::value(format!(
                "in {name}, T.call_kernel must stand outside every loop and condition, and before \
                 any variable that is read from a buffer"
            )));
        }
        _ => {}
    }
    let mut own = unshared.to_vec();
    own.retain(|buffer| survey.uses(buffer).next().is_some());
    if survey.loops.iter().any(|it| axis_of(it).is_some()) {
        let scoped: Vec<_> = own.iter().copied().filter(|it| it.scope() != "global").collect();
        let written = across::written_out(statements, survey)?;
        match bound::schedule(&written, &Survey::of(&written, &survey.known)?, &scoped) {
            Ok(scheduled) => return Ok(scheduled),
            // Without a barrier, the loops mean what they do when they run in order.
            Err(_) if !survey.blocks.iter().any(|(block, _)| block.is_barrier()) => {}
            Err(why) => {
                return Err(Error::value(format!("{name} cannot run as written, because {why}")));
            }
        }
    }
    Ok(automatic::schedule(statements, survey, &own))
}

/// Lists each stage's statements, with the buffers that are allocated before it.
fn split<'a>(
    statements: &'a [Stmt],
    pending: &mut Vec<&'a Buffer>,
    parts: &mut Vec<(&'a [Stmt], Vec<&'a Buffer>)>,
) {
    for (place, statement) in statements.iter().enumerate() {
        match statement {
            Stmt::Block(block)
                if block.axes.is_empty()
                    && block.predicate.is_none()
                    && block.init.is_empty()
                    && block.external().is_none() =>
            {
                pending.extend(&block.allocations);
                split(&block.body, pending, parts);
            }
            // Only the kernel that reads the value has it, so that kernel does the rest.
            Stmt::Bind(_, value) if survey::loads(value) => {
                return parts.push((&statements[place..], std::mem::take(pending)));
            }
            _ => parts.push((std::slice::from_ref(statement), std::mem::take(pending))),
        }
    }
}

fn bytes(buffer: &Buffer, count: i128) -> i128 {
    count.saturating_mul(buffer.dtype().size() as i128)
}
