//! Tensors with NumPy's semantics, their CPU kernels, and tensor files.
//!
//! A [`Tensor`] is a strided view of a [`Storage`]. Both belong to one thread, and so do the
//! allocator, the interrupt hook and the arithmetic warnings. Whatever takes long works in
//! blocks and stops with an `Interrupted` error when the hook says so.
//!
//! A storage is in the host's memory or an [`Accelerator`]'s. Views, copies, conversions, printing
//! and statistics work on both; the other kernels refuse a device's tensors.
#![warn(missing_docs)]

mod accelerator;
mod arrange;
mod copy;
mod create;
mod device;
mod device_index;
mod devices;
mod element;
pub mod files;
mod float8;
mod index;
mod interrupt;
mod linalg;
mod memory;
pub mod nn;
mod print;
mod promote;
mod random;
mod reduce;
mod scalar;
mod shape;
mod simd;
mod sort;
mod storage;
mod stores;
mod stream;
mod tensor;
mod ufunc;
mod view;
mod warnings;

pub use accelerator::{Accelerator, DeviceMemory, Grid, KernelId};
pub use arrange::{PadMode, concatenate, stack};
pub use copy::{copy_bytes, copy_bytes_jointly};
pub use devices::{
    accelerator, close_accelerators, device_bytes, device_uses, has_used_devices,
    open_accelerators, set_accelerator_opener,
};
pub use element::Element;
pub use index::{Index, Slice};
pub use interrupt::{check_interrupt, set_thread_interrupt, uninterrupted};
pub use linalg::{Label, Subscripts, dot, einsum, matmul, tensordot};
pub use memory::{
    ALIGNMENT, Allocator, Memory, SystemAllocator, add_promised_bytes_hook, check_free_memory,
    free_memory, new_buffer, set_thread_allocator, shortage,
};
pub use print::{PrintOptions, scalar_repr, scalar_str};
pub use promote::{Operand, can_cast_safely, can_cast_same_kind, promote_types, result_type};
pub use random::{Distribution, RandomTensor, Rng, Seed};
pub use reduce::{Sketch, Summary, check_reducible, fraction, reduce_into, reduce_with};
pub use scalar::{Scalar, int_range};
pub use shape::{MAX_DIMS, broadcast_shapes, byte_size, resolve_axes, resolve_axis};
pub use sort::Unique;
pub use storage::Storage;
pub use stores::Stores;
pub use tensor::{Tensor, set_thread_device};
pub use ufunc::{
    BinaryOp, UnaryOp, binary, binary_dtype, binary_into, clip, isclose, round, unary, unary_dtype,
    unary_into, watching_floats, where_,
};
pub use warnings::{Warning, take_warnings};

#[cfg(test)]
mod tests;
