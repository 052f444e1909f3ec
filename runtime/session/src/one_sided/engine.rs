//! What a back end for one-sided memory has to offer.

use crate::worker::Worker;
use meshell_api::{DType, Result};
use meshell_tensor::Tensor;

/// Symmetric memory on one kind of device: see [`Worker::set_one_sided`].
///
/// Arguments have been checked. `pe` is a worker that is not lost, and may be this one. The two
/// tensors of a transfer are contiguous, not empty, apart, on one device, and of one dtype and size.
/// A flag is one symmetric element of an integer dtype, so of 1, 2, 4 or 8 bytes.
///
/// Transfers may be queued, but they take effect as if in program order with the worker's other
/// work: a source may be overwritten or dropped right after the call. They get under way without
/// any further call. Waiting is done above this trait by polling [`read_flag`](Self::read_flag),
/// so that it can be interrupted and can find a deadlock.
pub trait OneSided {
    /// A tensor of zeros. All workers have just met, and now make this call with the same
    /// arguments. They meet again before anyone uses the result. A peer may reach the memory for as
    /// long as it holds its own part, even if this worker has dropped the tensor.
    fn allocate(&self, worker: &Worker, dtype: DType, shape: &[usize]) -> Result<Tensor>;

    /// Whether `tensor` is a view of this back end's symmetric memory.
    fn is_symmetric(&self, tensor: &Tensor) -> bool;

    /// Copies `src` to where the symmetric `dst` lies on worker `pe`.
    fn put(&self, worker: &Worker, dst: &Tensor, src: &Tensor, pe: usize) -> Result<()>;

    /// Fills `dst` from where the symmetric `src` lies on worker `pe`.
    fn get(&self, worker: &Worker, dst: &Tensor, src: &Tensor, pe: usize) -> Result<()>;

    /// Sets `flag` on worker `pe` to the low bytes of `bits`, in one piece, once this worker's
    /// earlier puts, gets and other work have taken effect.
    fn signal(&self, worker: &Worker, flag: &Tensor, bits: u64, pe: usize) -> Result<()>;

    /// This worker's `flag`, extended with zeros. Work that is queued afterwards sees the puts
    /// that came before the signal. It sees this worker's own earlier writes to the flag.
    fn read_flag(&self, worker: &Worker, flag: &Tensor) -> Result<u64>;

    /// Waits until all that this worker has queued has arrived. It stops at an interrupt. It is
    /// called after every call and before every collective, so it should cost little when there is
    /// no symmetric memory.
    fn quiet(&self, worker: &Worker) -> Result<()>;
}
