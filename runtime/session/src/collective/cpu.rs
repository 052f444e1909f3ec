//! Collectives of CPU workers: each rank reads what it needs straight from the others' arenas, or
//! has it fetched if they are on another node.
//!
//! Every element is reduced once, in rank order, or by every rank in that same order. So all
//! ranks get the same bits, on every run.

use super::Collective;
use super::meeting::Meeting;
use crate::cluster::most_of_each;
use crate::shared::Address;
use crate::wire::Stream;
use crate::worker::Worker;
use meshell_api::{DType, ReduceOp, Result};
use meshell_tensor::Stores;
use std::ops::Range;

/// Work between two checks for an interrupt.
const BLOCK_BYTES: usize = 1 << 20;
/// Up to this much reading, it is quicker for each rank to reduce everything than to meet again.
const DIRECT_BYTES: usize = 64 << 10;

/// A matched collective, as one rank carries it out.
pub struct Job {
    pub collective: Collective,
    /// This rank's place among the members.
    pub position: usize,
    pub members: usize,
    pub dtype: DType,
    /// The size of one rank's source; for a scatter, of one rank's result.
    pub bytes: usize,
    /// Null if this rank receives nothing.
    pub dst: *mut u8,
}

/// Copies from a peer's arena.
///
/// # Safety
/// `target` is valid for writing `bytes` bytes, and is either the source itself or apart from it.
pub unsafe fn pull(worker: &Worker, source: Address, target: *mut u8, bytes: usize) -> Result<()> {
    // SAFETY: by the caller's promise.
    unsafe { pull_with(Stores::for_size(bytes), worker, source, target, bytes) }
}

/// # Safety
/// As for [`pull`].
unsafe fn pull_with(
    stores: Stores,
    worker: &Worker,
    source: Address,
    target: *mut u8,
    bytes: usize,
) -> Result<()> {
    if bytes > 0 && worker.shared.lies_far(source) {
        // SAFETY: by the caller's promise.
        let target = unsafe { std::slice::from_raw_parts_mut(target, bytes) };
        return worker.courier().read(source, target);
    }
    let source = worker.shared.pointer(source, bytes).as_ptr();
    if source == target {
        return Ok(());
    }
    for start in (0..bytes).step_by(BLOCK_BYTES) {
        worker.check_interrupt()?;
        // SAFETY: both ranges are in bounds. A peer that withdraws may write the source
        // meanwhile, but then the meeting fails and nobody sees what was copied.
        unsafe {
            stores.copy(source.add(start), target.add(start), BLOCK_BYTES.min(bytes - start))
        };
    }
    Ok(())
}

/// Shows the bytes `range` of every member's source, a block at a time, with the block's place in
/// that range. Those on other nodes are fetched side by side.
fn for_each_block(
    worker: &Worker,
    meeting: &Meeting,
    range: Range<usize>,
    mut visit: impl FnMut(&[*const u8], Range<usize>) -> Result<()>,
) -> Result<()> {
    let far = || meeting.records().filter(|&(rank, _)| !worker.is_beside(rank));
    let step = BLOCK_BYTES.min(most_of_each(far().count()));
    for start in range.clone().step_by(step) {
        worker.check_interrupt()?;
        let bytes = step.min(range.end - start);
        let wanted: Vec<Address> = far().map(|(_, record)| record.src + start as u64).collect();
        let fetched =
            if wanted.is_empty() { vec![] } else { worker.courier().read_each(wanted, bytes)? };
        let mut fetched = fetched.into_iter();
        let sources = meeting.records().filter_map(|(rank, record)| match worker.is_beside(rank) {
            true => {
                Some(worker.shared.pointer(record.src + start as u64, bytes).as_ptr().cast_const())
            }
            false => fetched.next(),
        });
        visit(&sources.collect::<Vec<_>>(), start - range.start..start - range.start + bytes)?;
    }
    Ok(())
}

/// Copies the bytes `range` of every member's source to `target`, one after another. So many
/// `writers` do the same.
///
/// # Safety
/// `target` is valid for writing them all, and apart from them.
unsafe fn concatenate(
    worker: &Worker,
    meeting: &Meeting,
    range: Range<usize>,
    target: *mut u8,
    writers: usize,
) -> Result<()> {
    let (length, own) = (range.len(), range.len() * meeting.records().count());
    // Results that would fit in the cache alone push each other out of it.
    let crowds = crate::os::last_cache_bytes().is_some_and(|cache| own * writers > cache);
    let stores = Stores::for_size(if crowds { own * writers } else { own });
    for_each_block(worker, meeting, range, |sources, block| {
        for (index, &source) in sources.iter().enumerate() {
            worker.check_interrupt()?;
            // SAFETY: both ranges are in bounds, with the same proviso as in `pull`.
            unsafe { stores.copy(source, target.add(index * length + block.start), block.len()) };
        }
        Ok(())
    })
}

/// Reduces the bytes `range` of every member's source into `target`.
///
/// # Safety
/// As for [`pull`], and `target` is aligned for `dtype`.
unsafe fn reduce(
    worker: &Worker,
    meeting: &Meeting,
    op: ReduceOp,
    dtype: DType,
    range: Range<usize>,
    target: *mut u8,
) -> Result<()> {
    let stores = Stores::for_size(range.len());
    let mut wrapped = false;
    for_each_block(worker, meeting, range, |sources, block| {
        let count = block.len() / dtype.size();
        // SAFETY: the sources are aligned tensors of this size, with the same proviso as in `pull`.
        wrapped |= unsafe {
            meshell_tensor::reduce_with(stores, op, dtype, sources, target.add(block.start), count)
        }?;
        Ok(())
    })?;
    if wrapped {
        warn_of_wrapping(worker, op, dtype);
    }
    Ok(())
}

pub fn warn_of_wrapping(worker: &Worker, op: ReduceOp, dtype: DType) {
    let warning = format!("RuntimeWarning: the {dtype} {op} across workers wrapped around\n");
    worker.write(Stream::Stderr, &warning);
}

/// The bytes that member `position` reduces. Shares begin on cache lines.
fn share(bytes: usize, position: usize, members: usize) -> Range<usize> {
    let step = bytes.div_ceil(members).next_multiple_of(64);
    (position * step).min(bytes)..((position + 1) * step).min(bytes)
}

/// # Safety
/// `job.dst` is writable, and is either this rank's source or apart from it.
unsafe fn allreduce(worker: &Worker, meeting: &Meeting, job: &Job, op: ReduceOp) -> Result<()> {
    let bytes = job.bytes;
    let is_small = bytes * job.members <= DIRECT_BYTES;
    // A pair moves as many bytes this way as by shares.
    if (is_small || job.members <= 2) && meeting.records().all(|(_, it)| it.src != it.dst) {
        // SAFETY: `dst` holds `bytes` bytes, and is nobody's source.
        unsafe { reduce(worker, meeting, op, job.dtype, 0..bytes, job.dst)? };
        return meeting.finish();
    }
    if is_small {
        // The others may still be reading our source, which `dst` may be.
        let mut scratch = vec![0u64; bytes.div_ceil(8)];
        // SAFETY: `scratch` is large enough and aligned for any dtype.
        unsafe { reduce(worker, meeting, op, job.dtype, 0..bytes, scratch.as_mut_ptr().cast())? };
        meeting.finish()?;
        // SAFETY: `dst` holds `bytes` bytes.
        unsafe { job.dst.copy_from_nonoverlapping(scratch.as_ptr().cast(), bytes) };
        return Ok(());
    }
    let own = share(bytes, job.position, job.members);
    // SAFETY: the share lies in `dst`, and only this rank reads that part of any source.
    unsafe { reduce(worker, meeting, op, job.dtype, own.clone(), job.dst.add(own.start))? };
    meeting.share()?;
    for (position, (_, record)) in meeting.records().enumerate() {
        let theirs = share(bytes, position, job.members);
        let (source, stores) = (record.dst + theirs.start as u64, Stores::for_size(bytes));
        // SAFETY: the share lies in `dst`, and nobody reads our source any more.
        unsafe { pull_with(stores, worker, source, job.dst.add(theirs.start), theirs.len())? };
    }
    meeting.finish()
}

/// Moves the data and finishes the meeting.
///
/// # Safety
/// `job.dst` is writable and sized as planned. It is apart from this rank's source, or, in an
/// allreduce or a broadcast, the same.
pub unsafe fn run(worker: &Worker, meeting: &Meeting, job: &Job) -> Result<()> {
    let Job { bytes, position, members, dst, .. } = *job;
    let part = bytes / members;
    let sources = || meeting.records().map(|(_, record)| record.src);
    let root_source = |root: usize| sources().nth(root).unwrap_or_default();
    // SAFETY: the plan sized `dst` for this collective, and the members agree on `bytes`.
    unsafe {
        let from_each = |offset: usize, length: usize| {
            let writers = match job.collective {
                Collective::Gather { .. } => 1,
                _ => meeting.records().filter(|&(rank, _)| worker.is_beside(rank)).count(),
            };
            concatenate(worker, meeting, offset..offset + length, dst, writers)
        };
        match job.collective {
            Collective::AllReduce(op) => return allreduce(worker, meeting, job, op),
            Collective::ReduceScatter(op) => {
                reduce(worker, meeting, op, job.dtype, position * part..(position + 1) * part, dst)
            }
            Collective::AllGather => from_each(0, bytes),
            Collective::Gather { root } if root == position => from_each(0, bytes),
            Collective::AllToAll => from_each(position * part, part),
            Collective::Broadcast { root } => pull(worker, root_source(root), dst, bytes),
            Collective::Scatter { root } => {
                pull(worker, root_source(root) + (position * bytes) as u64, dst, bytes)
            }
            Collective::Gather { .. } | Collective::Barrier => Ok(()),
        }?;
    }
    meeting.finish()
}
