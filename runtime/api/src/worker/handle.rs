//! The worker, as a function that runs on it sees it.

use super::abi::{Datum, Host, Kind, Slice};
use super::{Elements, Tensor};
use crate::{Among, Error, ErrorKind, Plain, Result, text};

/// The worker that runs the call. A `&Worker` parameter gets it, and takes no argument.
#[derive(Clone)]
pub struct Worker<'a> {
    pub(super) host: &'a Host,
    /// Those that its collectives run among.
    pub(super) members: Vec<usize>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(host: &'a Host) -> Self {
        let first = host.rank / host.group_size * host.group_size;
        Self { host, members: (first..first + host.group_size).collect() }
    }

    /// This worker's id among all workers.
    pub fn rank(&self) -> usize {
        self.host.rank
    }

    /// How many workers the session has.
    pub fn world_size(&self) -> usize {
        self.host.world_size
    }

    /// How many workers each group has.
    pub fn group_size(&self) -> usize {
        self.host.group_size
    }

    /// This worker, with collectives that run among others than its group. A worker that is in
    /// none of the sets runs them alone.
    pub fn among(&self, among: &Among) -> Self {
        let members = match among {
            Among::Group => return Self::new(self.host),
            Among::World => (0..self.world_size()).collect(),
            Among::Sets(sets) => {
                let own = sets.iter().find(|set| set.contains(&self.rank()));
                own.cloned().unwrap_or_else(|| vec![self.rank()])
            }
        };
        Self { host: self.host, members }
    }

    /// Whether the user has asked the call to stop. Long loops ask often; it is cheap. Once it has
    /// said yes, the call counts as interrupted, whatever the function returns.
    pub fn is_interrupted(&self) -> bool {
        // SAFETY: the host's own context, during its call.
        unsafe { (self.host.is_interrupted)(self.host.context) }
    }

    /// [`is_interrupted`](Self::is_interrupted) as an error.
    pub fn check_interrupt(&self) -> Result<()> {
        if self.is_interrupted() { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// A new tensor of zeros.
    pub fn zeros<T: Plain>(&self, shape: &[usize]) -> Result<Tensor<T>> {
        let (dtype, shape) = (T::DTYPE.code(), Slice::new(shape));
        let mut datum = Datum { dtype, shape, ..Datum::of(Kind::Tensor) };
        // SAFETY: the host's own context, and a shape that outlives the request.
        self.check(unsafe { (self.host.zeros)(self.host.context, &mut datum) })?;
        // SAFETY: the host has made a tensor of this dtype.
        Ok(unsafe { Tensor::new(&datum, self.host.release) })
    }

    /// A new tensor of `shape`, with a copy of `values`.
    pub fn tensor<E: Elements + ?Sized>(
        &self,
        values: &E,
        shape: &[usize],
    ) -> Result<Tensor<E::Element>> {
        let values = values.elements();
        let size = shape.iter().try_fold(1usize, |size, &extent| size.checked_mul(extent));
        if size != Some(values.len()) {
            let (values, shape) = (text::count(values.len(), "value"), text::shape(shape));
            return Err(Error::value(format!("cannot make shape {shape} from {values}")));
        }
        let mut tensor = self.zeros(shape)?;
        tensor.copy_from_slice(values);
        Ok(tensor)
    }

    /// The host's failure, unless its function `succeeded`.
    pub(super) fn check(&self, succeeded: bool) -> Result<()> {
        if succeeded {
            return Ok(());
        }
        // SAFETY: the texts are copied before the host is used again.
        let (exception, message) = unsafe {
            let failure = (self.host.error)(self.host.context);
            (failure.exception.text(), failure.message.text())
        };
        let kind = ErrorKind::from_exception_name(exception).unwrap_or(ErrorKind::Runtime);
        Err(Error::new(kind, message))
    }

    /// Hands over the result, or a part of it.
    pub(super) fn give(&self, datum: Datum) -> Result<()> {
        // SAFETY: the host's own context; callers describe only memory that they hold.
        self.check(unsafe { (self.host.give)(self.host.context, &datum) })
    }
}
