//! Subscripts with arrays on a device. The host checks the positions and turns them into offsets,
//! and one kernel moves the elements.

use crate::shape::Dims;
use crate::{Accelerator, Grid, MAX_DIMS, Tensor};
use meshell_api::Result;
use std::collections::HashSet;
use std::rc::Rc;

const THREADS: u32 = 256;
const MOST_BLOCKS: usize = 1 << 16;
/// The offset of a position that a later one overwrites.
const SUPERSEDED: i64 = i64::MIN;

const KERNEL: &str = r#"
struct Axis { long long extent, in_view, in_offsets, in_values; };
struct Walk { long long count, rank, size, is_store; Axis axes[64]; };

template <typename T> __device__ void carry(char* view, char* values, long long at, long long i, bool is_store) {
    if (is_store) ((T*)view)[at] = ((T*)values)[i];
    else ((T*)values)[i] = ((T*)view)[at];
}

extern "C" __global__ void meshell_pick(char* view, const long long* offsets, char* values, Walk walk) {
    long long step = (long long)gridDim.x * blockDim.x;
    for (long long n = (long long)blockIdx.x * blockDim.x + threadIdx.x; n < walk.count; n += step) {
        long long rest = n, at = 0, which = 0, i = 0;
        for (int axis = (int)walk.rank - 1; axis >= 0; --axis) {
            long long position = rest % walk.axes[axis].extent;
            rest /= walk.axes[axis].extent;
            at += position * walk.axes[axis].in_view;
            which += position * walk.axes[axis].in_offsets;
            i += position * walk.axes[axis].in_values;
        }
        long long offset = offsets[which];
        if (offset == -9223372036854775807LL - 1) continue;
        if (walk.size == 1) carry<unsigned char>(view, values, at + offset, i, walk.is_store);
        else if (walk.size == 2) carry<unsigned short>(view, values, at + offset, i, walk.is_store);
        else if (walk.size == 4) carry<unsigned int>(view, values, at + offset, i, walk.is_store);
        else carry<unsigned long long>(view, values, at + offset, i, walk.is_store);
    }
}
"#;

/// Copies `view`, shifted by each of `offsets`, into `values`, or if `is_store` the other way. The
/// axes of `offsets` go before axis `at`. `values` has the view's dtype and device, and other memory.
pub(crate) fn pick(
    accelerator: &Rc<dyn Accelerator>,
    (view, at): (&Tensor, usize),
    offsets: &Tensor,
    values: &Tensor,
    is_store: bool,
) -> Result<()> {
    const { assert!(MAX_DIMS == 64, "the kernel has room for this many axes") };
    if values.size() == 0 {
        return Ok(());
    }
    let offsets = if is_store { last_of_each(offsets)? } else { offsets.clone() };
    let offsets = offsets.to_accelerator(accelerator)?;
    let mut in_view = view.strides.clone();
    in_view.insert_many(at, offsets.shape.iter().map(|_| 0));
    let mut in_offsets: Dims<isize> = view.strides.iter().map(|_| 0).collect();
    in_offsets.insert_many(at, offsets.strides.iter().copied());

    let mut walk = [values.size(), values.ndim(), view.dtype.size(), is_store.into()]
        .map(|word| word as i64)
        .to_vec();
    for (axis, &extent) in values.shape.iter().enumerate() {
        let words = [extent as isize, in_view[axis], in_offsets[axis], values.strides[axis]];
        walk.extend(words.map(|word| word as i64));
    }
    walk.resize(4 + 4 * MAX_DIMS, 0);
    let walk: Vec<u8> = walk.into_iter().flat_map(i64::to_ne_bytes).collect();

    let kernel = accelerator.load(KERNEL, &["meshell_pick"])?[0];
    let written = if is_store { view } else { values };
    written.begin_write()?;
    let [view_at, offsets_at, values_at] =
        [view.device_address()?, offsets.device_address()?, values.device_address()?]
            .map(u64::to_ne_bytes);
    let blocks = values.size().div_ceil(THREADS as usize).min(MOST_BLOCKS) as u32;
    let grid = Grid { blocks: [blocks, 1, 1], threads: [THREADS, 1, 1], shared_bytes: 0 };
    // SAFETY: these are the kernel's parameters, and every position was checked against its axis.
    unsafe { accelerator.launch(kernel, grid, &[&view_at, &offsets_at, &values_at, &walk]) }
}

/// `offsets` with only the last of each repeated one, since threads write in no order.
fn last_of_each(offsets: &Tensor) -> Result<Tensor> {
    let mut all = offsets.to_vec::<i64>()?;
    if !all.is_sorted_by(|a, b| a < b) {
        let mut seen = HashSet::new();
        for offset in all.iter_mut().rev() {
            crate::interrupt::pace(1)?;
            if !seen.insert(*offset) {
                *offset = SUPERSEDED;
            }
        }
    }
    Tensor::from_slice(&all, &offsets.shape)
}
