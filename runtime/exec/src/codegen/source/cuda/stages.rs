//! The kernels of stages that do not reduce.

use super::{Cuda, NARROW_COUNT, Text};
use crate::codegen::schedule::{Fused, THREAD_AXES};
use crate::codegen::source::Writer;
use meshell_api::{Error, Result};
use meshell_ir::tir::Stmt;
use meshell_tensor::Grid;

pub const BLOCK_THREADS: i128 = 256;
/// With [`BLOCK_THREADS`], this keeps a grid's stride well within 32 bits.
pub const MOST_BLOCKS: i128 = 1 << 20;
/// Enough blocks to fill any GPU. Beyond them, a thread does better to take several iterations.
pub const ENOUGH_BLOCKS: i128 = 1 << 10;
const ITERATIONS_PER_THREAD: i128 = 4;
pub const WARP: i128 = 32;
/// What CUDA allows along each of [`THREAD_AXES`].
const LIMITS: [i128; 6] = [i32::MAX as i128, 65535, 65535, 1024, 1024, 64];
const MOST_THREADS: i128 = 1024;
/// A thread's number in the grid, once its first factor is cast to a type that holds it.
pub const FIRST_PLACE: &str = "blockIdx.x * blockDim.x + threadIdx.x";

pub fn rounded_up(count: i128, step: i128) -> i128 {
    count.saturating_add(step - 1) / step
}

pub fn grid(blocks: [i128; 2], threads: i128) -> Grid {
    let blocks = [blocks[0] as u32, blocks[1] as u32, 1];
    Grid { blocks, threads: [threads as u32, 1, 1], shared_bytes: 0 }
}

/// The start and the extent of each of some fused loops, and their product, as C values.
pub struct Counted {
    pub ranges: Vec<[String; 2]>,
    pub ty: &'static str,
    pub total: String,
}

impl Writer<Cuda> {
    pub(super) fn count(&mut self, fused: &Fused) -> Result<Counted> {
        let ty = if fused.count < NARROW_COUNT { "u32" } else { "u64" };
        let (mut ranges, mut total) = (vec![], String::from("1"));
        for it in &fused.loops {
            let (min, extent) = (self.value(&it.range.min)?, self.value(&it.range.extent)?);
            let extent = self.define(ty, &extent);
            total += &format!(" * {extent}");
            ranges.push([min, extent]);
        }
        Ok(Counted { ranges, ty, total: self.define(ty, &total) })
    }

    /// Gives the variables of the loops their values in the iteration numbered `place`.
    pub(super) fn unfuse(&mut self, fused: &Fused, counted: &Counted, place: &str) {
        let mut rest = place.to_owned();
        for (depth, (it, [min, extent])) in
            fused.loops.iter().zip(&counted.ranges).enumerate().rev()
        {
            let mut count = rest.clone();
            if depth > 0 {
                rest = self.define(counted.ty, &format!("{count} / {extent}"));
                count = self.define(counted.ty, &format!("{count} - {rest} * {extent}"));
            }
            self.bind_counter(it, min, &format!("(i64){count}"), 0);
        }
    }

    pub(super) fn map(&mut self, fused: &Fused, body: &[Stmt]) -> Result<Text> {
        let counted = self.count(fused)?;
        let Counted { ty, total, .. } = &counted;
        self.line(format!("const {ty} stride = ({ty})gridDim.x * blockDim.x;"));
        let (mut first, packing) = (format!("({ty}){FIRST_PLACE}"), self.packing(fused, body));
        if let Some(packing) = &packing {
            first += &format!(" + {}", self.packs(fused, &counted, packing, body)?);
        }
        self.line(format!("for ({ty} place = {first}; place < {total}; place += stride) {{"));
        self.unfuse(fused, &counted, "place");
        self.statements(body)?;
        self.line("}");
        let threads = (rounded_up(fused.count.min(BLOCK_THREADS), WARP) * WARP).max(WARP);
        let each_one = rounded_up(fused.count, threads);
        let blocks = match packing {
            Some(packing) => rounded_up(each_one, packing.lanes as i128),
            None => each_one.min(ENOUGH_BLOCKS.max(each_one / ITERATIONS_PER_THREAD)),
        };
        let launch = (grid([blocks.min(MOST_BLOCKS), 1], threads), vec![]);
        let launches = if fused.count > 0 { vec![launch] } else { vec![] };
        Ok(Text { body: String::new(), numbers: &[], launches, shares_buffers: false })
    }

    pub(super) fn bound(
        &mut self,
        name: &str,
        extents: [Option<i128>; 6],
        body: &[Stmt],
    ) -> Result<Text> {
        let counts = extents.map(|extent| extent.unwrap_or(1));
        let too_many = |what: &str, count: i128, most: i128| {
            Err(Error::value(format!("{name} asks for {count} {what}, and a GPU allows {most}")))
        };
        if let Some(axis) = (0..counts.len()).find(|&axis| counts[axis] > LIMITS[axis]) {
            return too_many(&format!("along {}", THREAD_AXES[axis]), counts[axis], LIMITS[axis]);
        }
        let [blocks @ .., x, y, z] = counts;
        if x * y * z > MOST_THREADS {
            return too_many("threads in a block", x * y * z, MOST_THREADS);
        }
        self.dialect.extents = extents.map(|extent| extent.map(|count| count.max(1)));
        self.statements(body)?;
        self.dialect.extents = [None; 6];
        let (blocks, threads) = (blocks.map(|it| it as u32), [x, y, z].map(|it| it.max(1) as u32));
        let launch = (Grid { blocks, threads, shared_bytes: 0 }, vec![]);
        let launches = if blocks.contains(&0) { vec![] } else { vec![launch] };
        Ok(Text { body: String::new(), numbers: &[], launches, shares_buffers: true })
    }
}
