//! The kernel of a reduction, which is one text for all shapes.
//!
//! A block works on several outputs at once, with `lanes` threads for each, whose totals meet in
//! a tree in shared memory. Where there are too few outputs to fill the GPU, the terms are first
//! shared among `gridDim.y` blocks, and a second launch combines their `parts`.

use super::stages::{BLOCK_THREADS, ENOUGH_BLOCKS, MOST_BLOCKS, WARP, grid, rounded_up};
use super::{Cuda, Text};
use crate::codegen::bounds::Interval;
use crate::codegen::schedule::{Reduction, Update, identity};
use crate::codegen::source::Writer;
use crate::codegen::source::types::computed;
use meshell_api::{DType, Result};
use meshell_ir::tir::{AxisKind, Expr, Stmt, Var};
use meshell_tensor::Grid;

/// The fewest terms for each thread that make more threads worth their cost.
const TERMS_PER_THREAD: i128 = 32;

impl Writer<Cuda> {
    pub(super) fn reduce(&mut self, it: &Reduction) -> Result<Text> {
        let Update { target, indices, start, op, term } = it.update;
        let (dtype, (launches, parts)) = (target.dtype(), launches(it));
        let (ty, partial) = (computed(dtype), self.name());
        let held = if ty == "f32" { DType::Float32 } else { dtype };
        self.dialect.temporaries.push((partial.clone(), held, parts));
        let (outputs, terms) = (self.count(&it.outputs)?, self.count(&it.terms)?);
        let (place_type, term_type) = (outputs.ty, terms.ty);
        let (output_count, term_count) = (&outputs.total, &terms.total);
        let [total, other] = ["total", "other"].map(|name| Var::new(name, dtype));
        self.bind(&total, "total".to_owned(), Interval::all(dtype));
        let plus = |term: Expr| Expr::binary(op, total.clone().into(), term);
        let add = |writer: &mut Self, value: &str| -> Result<()> {
            let value = writer.define(ty, value);
            writer.bind(&other, value, Interval::all(dtype));
            writer.accumulate(&plus(other.clone().into())?)
        };
        let identity = self.value(&identity(op, dtype)?)?;
        self.line(format!(
            "__shared__ {ty} tree[{BLOCK_THREADS}];\n\
             const u32 width = (u32)lanes, columns = blockDim.x / width, own = threadIdx.x;\n\
             const u32 lane = along ? own % width : own / columns;\n\
             const u32 column = along ? own / width : own % columns, gap = along ? 1 : columns;\n\
             for ({place_type} first = ({place_type})blockIdx.x * columns; first < {output_count}; \
             first += ({place_type})gridDim.x * columns) {{\n\
             const {place_type} place = first + column;\n\
             {ty} total = {identity};\n\
             if (place < {output_count} && parts) {{\n\
             for (u32 part = lane; part < parts; part += width) {{"
        ));
        add(self, &format!("{partial}[place * parts + part]"))?;
        self.line(format!("}}\n}} else if (place < {output_count}) {{"));
        self.unfuse(&it.outputs, &outputs, "place");
        // Only with its turns counted is the loop unrolled so that several loads are under way.
        self.line(format!(
            "const {term_type} step = gridDim.y * width, start = blockIdx.y * width + lane;\n\
             const {term_type} turns = ({term_count} + (step - 1 - start)) / step;\n\
             #pragma unroll 4\n\
             for ({term_type} turn = 0; turn < turns; turn++) {{\n\
             const {term_type} term = start + turn * step;"
        ));
        self.unfuse(&it.terms, &terms, "term");
        it.block.axes.iter().try_for_each(|axis| self.assign(&axis.var, &axis.value))?;
        self.accumulate(&plus(term.clone())?)?;
        self.line(
            "}\n}\nfor (u32 half = width / 2; half; half /= 2) {\n\
             tree[own] = total;\n__syncthreads();\nif (lane < half) {",
        );
        add(self, "tree[own + half * gap]")?;
        self.line(format!(
            "}}\n__syncthreads();\n}}\nif (lane || place >= {output_count}) continue;\n\
             if (gridDim.y > 1) {{\n{partial}[place * gridDim.y + blockIdx.y] = total;\ncontinue;\n}}"
        ));
        self.unfuse(&it.outputs, &outputs, "place");
        for axis in it.block.axes.iter().filter(|axis| axis.kind != AxisKind::Reduce) {
            self.assign(&axis.var, &axis.value)?;
        }
        let result = Stmt::Store(target.clone(), indices.to_vec(), plus(start.clone())?);
        self.statements(&[result])?;
        self.line("}");
        let numbers = &["lanes", "along", "parts"];
        Ok(Text { body: String::new(), numbers, launches, shares_buffers: false })
    }

    fn accumulate(&mut self, next: &Expr) -> Result<()> {
        let value = self.value(next)?;
        self.line(format!("total = {value};"));
        Ok(())
    }
}

/// The launches, and the number of partial totals between them.
fn launches(it: &Reduction) -> (Vec<(Grid, Vec<i64>)>, i128) {
    let (outputs, terms) = (it.outputs.count, it.terms.count);
    if outputs == 0 || terms == 0 {
        return (vec![], 0);
    }
    let power = |count: i128| (count.clamp(1, BLOCK_THREADS) as u32).next_power_of_two() as i128;
    let launch = |lanes: i128, along: bool, [splits, parts]: [i128; 2]| {
        let columns = (BLOCK_THREADS / lanes).min(power(outputs));
        let blocks = rounded_up(outputs, columns).min(MOST_BLOCKS);
        (grid([blocks, splits], lanes * columns), vec![lanes as i64, along.into(), parts as i64])
    };
    let useful = power(terms / 4);
    let lanes = match it.is_contiguous {
        // With outputs enough, a lower tree for each costs less. A warp's loads stay whole.
        true if outputs >= 4 * ENOUGH_BLOCKS => {
            useful.min(power(terms / TERMS_PER_THREAD).max(WARP))
        }
        true => useful,
        false if outputs >= ENOUGH_BLOCKS * BLOCK_THREADS / 4 => 1,
        false => useful.min(BLOCK_THREADS / power(outputs.min(WARP))),
    };
    let blocks = rounded_up(outputs, BLOCK_THREADS / lanes);
    match (ENOUGH_BLOCKS / blocks).min(terms / (lanes * TERMS_PER_THREAD)) {
        ..=1 => (vec![launch(lanes, it.is_contiguous, [1, 0])], 0),
        parts => {
            let first = launch(lanes, it.is_contiguous, [parts, 0]);
            (vec![first, launch(power(parts / 4), true, [1, parts])], outputs * parts)
        }
    }
}
