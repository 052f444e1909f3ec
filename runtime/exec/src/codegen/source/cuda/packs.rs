//! Loads and stores of 16 bytes, without which an elementwise kernel cannot keep memory busy.
//!
//! A thread takes several neighbouring iterations of the last loop. Whether addresses and extents
//! allow that is found out in the kernel, so the text is the same for all sizes.

use super::Cuda;
use super::stages::{Counted, FIRST_PLACE};
use crate::codegen::schedule::{Fused, Survey, follows_from, mentions};
use crate::codegen::source::Writer;
use crate::codegen::source::types::stored;
use meshell_api::Result;
use meshell_ir::tir::{Buffer, Expr, ExprKind, Loop, Stmt};

const PACK_BYTES: usize = 16;

/// How a body is run for `lanes` iterations of the `last` loop at once.
pub struct Packing<'a> {
    pub lanes: usize,
    last: &'a Loop,
    buffers: Vec<Packed>,
}

/// A buffer of which each iteration uses one element, the next after that of the one before.
struct Packed {
    buffer: Buffer,
    indices: Vec<Expr>,
    is_read: bool,
    is_written: bool,
}

impl Writer<Cuda> {
    /// None unless `body` always stores, and every element that varies with the last loop is packed.
    pub(super) fn packing<'a>(&self, fused: &Fused<'a>, body: &[Stmt]) -> Option<Packing<'a>> {
        let last = *fused.loops.last().filter(|it| *it.range.min.kind() == ExprKind::Int(0))?;
        let survey = Survey::of(body, &self.bounds).ok().filter(|_| is_straight(body))?;
        let mut bounds = self.bounds.clone();
        for it in &fused.loops {
            bounds.vars.insert(it.var.clone(), self.bounds.of_range(&it.range, 0));
        }
        let mut buffers: Vec<Packed> = vec![];
        for access in &survey.accesses {
            let (buffer, indices) = (&access.buffer, &access.indices);
            let varies = |index: &Expr| mentions(index, &last.var);
            if buffers.iter().any(|it| it.buffer == *buffer)
                || !(access.is_write || indices.iter().any(varies))
            {
                continue;
            }
            let (along, outer) = indices.split_last()?;
            // A pack is loaded even where a condition would not have read its elements.
            let is_inside = |(index, (_, least)): (&Expr, &(String, i128))| {
                follows_from(index, &fused.loops, &survey)
                    && bounds.of(index).is_within(0, least - 1)
            };
            let fits = along.as_var() == Some(&last.var)
                && !outer.iter().any(varies)
                && !self.dialect.memory.contains_key(buffer)
                && indices.iter().zip(&self.buffers.get(buffer)?.shape).all(is_inside)
                && survey.uses(buffer).all(|it| it.indices == *indices);
            buffers.push(fits.then(|| Packed {
                buffer: buffer.clone(),
                indices: indices.clone(),
                is_read: survey.uses(buffer).any(|it| !it.is_write),
                is_written: survey.uses(buffer).any(|it| it.is_write),
            })?);
        }
        let widest = buffers.iter().map(|it| it.buffer.dtype().size()).max()?;
        Some(Packing { lanes: PACK_BYTES / widest, last, buffers })
    }

    /// Writes the loop over whole packs, and returns how many iterations that has done.
    pub(super) fn packs(
        &mut self,
        fused: &Fused,
        counted: &Counted,
        packing: &Packing,
        body: &[Stmt],
    ) -> Result<String> {
        let (Counted { ty, total, .. }, Packing { lanes, last, buffers }) = (counted, packing);
        let remainders = self.remainders(counted, packing).join(" | ");
        let packs = self.define(ty, &format!("({remainders}) ? 0 : {total} / {lanes}"));
        self.line(format!("for ({ty} at = ({ty}){FIRST_PLACE}; at < {packs}; at += stride) {{"));
        let place = self.define(ty, &format!("at * {lanes}"));
        self.unfuse(fused, counted, &place);
        let mut stores = vec![];
        for Packed { buffer, indices, is_read, is_written } in buffers {
            let (pack, name) = (format!("Pack<{}, {lanes}>", stored(buffer.dtype())), self.name());
            let in_memory = format!("*({pack} *)&{}", self.element(buffer, indices)?);
            let value = if *is_read { format!(" = {in_memory}") } else { String::new() };
            self.line(format!("{pack} {name}{value};"));
            stores.extend(is_written.then(|| format!("{in_memory} = {name};")));
            self.hold(buffer, Some(format!("{name}.lanes[lane]")));
        }
        self.line(format!("#pragma unroll\nfor (int lane = 0; lane < {lanes}; lane++) {{"));
        self.bind_counter(last, &self.vars[&last.var].clone(), "lane", 0);
        self.statements(body)?;
        self.line(format!("}}\n{}\n}}", stores.join("\n")));
        buffers.iter().for_each(|it| self.hold(&it.buffer, None));
        Ok(format!("{packs} * {lanes}"))
    }

    /// C values that are all zero if every pack is aligned, and lies within one row.
    fn remainders(&self, counted: &Counted, packing: &Packing) -> Vec<String> {
        let (lanes, mut remainders) = (packing.lanes, vec![]);
        if let [_, .., [_, extent]] = &counted.ranges[..] {
            remainders.push(format!("{extent} % {lanes}"));
        }
        for Packed { buffer, .. } in &packing.buffers {
            let array = &self.buffers[buffer];
            remainders.push(format!("(u64){} % {}", array.name, lanes * buffer.dtype().size()));
            if let [_, .., (extent, _)] = &array.shape[..] {
                remainders.push(format!("(u64){extent} % {lanes}"));
            }
        }
        remainders
    }

    fn hold(&mut self, buffer: &Buffer, element: Option<String>) {
        self.buffers.entry(buffer.clone()).and_modify(|array| array.held = element);
    }
}

/// Whether each of the statements in `body` runs once.
fn is_straight(body: &[Stmt]) -> bool {
    body.iter().all(|statement| match statement {
        Stmt::Store(..) | Stmt::Bind(..) => true,
        Stmt::Block(block) => {
            block.predicate.is_none()
                && block.init.is_empty()
                && block.allocations.is_empty()
                && is_straight(&block.body)
        }
        _ => false,
    })
}
