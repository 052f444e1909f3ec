//! Reductions. NCCL does those in which it agrees with the CPU. For the others it only moves the
//! bytes, and each rank combines its own part with a kernel, which sends no more than a ring does.

use super::communicator::Communicator;
use super::parts;
use cudarc::nccl::sys::{ncclDataType_t, ncclRedOp_t};
use meshell_api::{DType, ReduceOp, Result};
use meshell_session::Members;
use meshell_tensor::{Accelerator, Grid, Tensor};

/// In the order of [`ReduceOp::code`].
const KERNELS: [&str; 5] =
    ["combine_sum", "combine_prod", "combine_min", "combine_max", "combine_avg"];
const THREADS: u32 = 256;
const MOST_BLOCKS: usize = 4096;

/// NCCL has no 16-bit integers, lets a number win over a NaN, sums integers in their own width
/// before it divides, and for an average of floats rounds each term.
fn native(op: ReduceOp, dtype: DType) -> Option<(ncclDataType_t, ncclRedOp_t)> {
    use ncclDataType_t as Type;
    let native_op = match (op, dtype) {
        (ReduceOp::Sum, DType::Bool) => ncclRedOp_t::ncclMax,
        (ReduceOp::Sum, _) | (ReduceOp::Avg, DType::Float32 | DType::Float64) => {
            ncclRedOp_t::ncclSum
        }
        (ReduceOp::Prod, DType::Float16 | DType::BFloat16) | (ReduceOp::Avg, _) => return None,
        (ReduceOp::Prod, _) => ncclRedOp_t::ncclProd,
        _ if dtype.is_float() => return None,
        (ReduceOp::Min, _) => ncclRedOp_t::ncclMin,
        (ReduceOp::Max, _) => ncclRedOp_t::ncclMax,
    };
    let native_dtype = match dtype {
        DType::Int8 => Type::ncclInt8,
        DType::Bool | DType::UInt8 => Type::ncclUint8,
        DType::Int32 => Type::ncclInt32,
        DType::UInt32 => Type::ncclUint32,
        DType::Int64 => Type::ncclInt64,
        DType::UInt64 => Type::ncclUint64,
        DType::Float16 => Type::ncclFloat16,
        DType::BFloat16 => Type::ncclBfloat16,
        DType::Float32 => Type::ncclFloat32,
        DType::Float64 => Type::ncclFloat64,
        _ => return None,
    };
    Some((native_dtype, native_op))
}

/// The dtype in which the kernel reads and writes.
fn working(dtype: DType) -> DType {
    if matches!(dtype, DType::Float16 | DType::BFloat16) { DType::Float32 } else { dtype }
}

/// The CUDA C of the kernels that combine rows of `dtype`.
fn source(dtype: DType) -> String {
    let (element, wide) = match working(dtype) {
        DType::Float32 => ("float", "float"),
        DType::Float64 => ("double", "double"),
        DType::Int8 => ("signed char", "long long"),
        DType::Int16 => ("short", "long long"),
        DType::Int32 => ("int", "long long"),
        DType::Int64 => ("long long", "long long"),
        DType::UInt16 => ("unsigned short", "unsigned long long"),
        DType::UInt32 => ("unsigned int", "unsigned long long"),
        DType::UInt64 => ("unsigned long long", "unsigned long long"),
        _ => ("unsigned char", "unsigned long long"),
    };
    let (is_float, kernels) = (u8::from(dtype.is_float()), include_str!("combine.cu"));
    format!("#define IS_FLOAT {is_float}\ntypedef {element} T;\ntypedef {wide} Wide;\n{kernels}")
}

/// Reduces the flat `rows`, each as long as `out`, in order. An average divides by `members`.
fn combine(
    gpu: &dyn Accelerator,
    op: ReduceOp,
    members: usize,
    rows: &Tensor,
    out: &Tensor,
) -> Result<()> {
    let (count, dtype) = (out.size(), working(out.dtype()));
    if count == 0 {
        return Ok(());
    }
    if dtype != out.dtype() {
        let wide = out.empty_beside(dtype, &[count])?;
        combine(gpu, op, members, &rows.astype(dtype)?, &wide)?;
        return out.copy_from(&wide);
    }
    let kernel = gpu.load(&source(dtype), &KERNELS)?[usize::from(op.code())];
    let blocks = count.div_ceil(THREADS as usize).min(MOST_BLOCKS) as u32;
    let grid = Grid { blocks: [blocks, 1, 1], threads: [THREADS, 1, 1], shared_bytes: 0 };
    let sizes = [count, rows.size() / count, members].map(|size| size as u64);
    let words = [out.device_address_mut()?, rows.device_address()?, sizes[0], sizes[1], sizes[2]];
    let words = words.map(u64::to_ne_bytes);
    // SAFETY: the kernel takes these five words, and stays within the two tensors.
    unsafe { gpu.launch(kernel, grid, &words.each_ref().map(|word| &word[..])) }
}

/// An allreduce if `dst` is as large as `src`, and a reduce-scatter if it is one part of it.
pub fn reduce(
    gpu: &dyn Accelerator,
    link: &Communicator,
    members: &Members,
    op: ReduceOp,
    src: &Tensor,
    dst: &Tensor,
) -> Result<()> {
    let (count, position) = (members.ranks().len(), members.position());
    if let Some(native) = native(op, src.dtype()) {
        link.reduce(members, native, src, dst)?;
        return if op == ReduceOp::Avg { combine(gpu, op, count, dst, dst) } else { Ok(()) };
    }
    let mut results = if src.size() == dst.size() { parts(dst, count)? } else { vec![] };
    let own = if results.is_empty() { dst.ravel()? } else { results.remove(position).1 };
    let rows = src.empty_beside(src.dtype(), &[count * own.size()])?;
    link.exchange(members, &parts(src, count)?, &parts(&rows, count)?)?;
    combine(gpu, op, count, &rows, &own)?;
    if results.is_empty() {
        return Ok(());
    }
    let copies: Vec<_> = results.iter().map(|(peer, _)| (*peer, own.clone())).collect();
    link.exchange(members, &copies, &results)
}
