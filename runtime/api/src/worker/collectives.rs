//! The collectives of a worker function, and transfers between two workers.

use super::abi::{Datum, Exchange, Kind, Operation, Slice};
use super::elements::{lend, lend_mut};
use super::{Elements, ElementsMut, Tensor, Worker};
use crate::{DType, Error, Plain, ReduceOp, Result};
use std::panic::Location;

/// Every worker of the group, or of the set that [`among`](Worker::among) chose, makes the same
/// call, and a root is a position in that set. If a peer fails or makes another call, the result
/// is an error at once. An interrupt ends any of them.
impl Worker<'_> {
    /// Combines the workers' tensors element by element; every worker gets the same bits.
    #[track_caller]
    pub fn allreduce<E: Elements + ?Sized>(
        &self,
        src: &E,
        op: ReduceOp,
    ) -> Result<Tensor<E::Element>> {
        self.fetch(src, Exchange { reduce: op.code(), ..self.request(Operation::AllReduce) })
    }

    /// [`allreduce`](Self::allreduce), with the result written over `values`.
    #[track_caller]
    pub fn allreduce_in_place<E: ElementsMut + ?Sized>(
        &self,
        values: &mut E,
        op: ReduceOp,
    ) -> Result<()> {
        let request = Exchange { reduce: op.code(), ..self.request(Operation::AllReduce) };
        lend_mut(values, |dst| self.run(Exchange { src: dst, dst, ..request }).map(drop))
    }

    /// Joins the workers' tensors along axis 0, in rank order.
    #[track_caller]
    pub fn allgather<E: Elements + ?Sized>(&self, src: &E) -> Result<Tensor<E::Element>> {
        self.fetch(src, self.request(Operation::AllGather))
    }

    /// Combines the workers' tensors and gives rank i the i-th equal part along axis 0.
    #[track_caller]
    pub fn reduce_scatter<E: Elements + ?Sized>(
        &self,
        src: &E,
        op: ReduceOp,
    ) -> Result<Tensor<E::Element>> {
        self.fetch(src, Exchange { reduce: op.code(), ..self.request(Operation::ReduceScatter) })
    }

    /// Sends the i-th equal part along axis 0 to rank i, which joins the parts in rank order.
    #[track_caller]
    pub fn all_to_all<E: Elements + ?Sized>(&self, src: &E) -> Result<Tensor<E::Element>> {
        self.fetch(src, self.request(Operation::AllToAll))
    }

    /// Overwrites `values` with the root's.
    #[track_caller]
    pub fn broadcast<E: ElementsMut + ?Sized>(&self, values: &mut E, root: usize) -> Result<()> {
        let request = Exchange { from: root, ..self.request(Operation::Broadcast) };
        lend_mut(values, |dst| self.run(Exchange { src: dst, dst, ..request }).map(drop))
    }

    /// Gives rank i the i-th equal part of the root's `src`. The others' is not read.
    #[track_caller]
    pub fn scatter<E: Elements + ?Sized>(
        &self,
        src: &E,
        root: usize,
    ) -> Result<Tensor<E::Element>> {
        self.fetch(src, Exchange { from: root, ..self.request(Operation::Scatter) })
    }

    /// Stacks the workers' tensors on the root, in rank order. The others get `None`.
    #[track_caller]
    pub fn gather<E: Elements + ?Sized>(
        &self,
        src: &E,
        root: usize,
    ) -> Result<Option<Tensor<E::Element>>> {
        self.try_fetch(src, Exchange { from: root, ..self.request(Operation::Gather) })
    }

    /// Returns when every worker has come this far.
    #[track_caller]
    pub fn barrier(&self) -> Result<()> {
        self.run(self.request(Operation::Barrier)).map(drop)
    }

    /// Sends to the worker whose id is `to`, and returns when that worker has received it.
    #[track_caller]
    pub fn send<E: Elements + ?Sized>(&self, src: &E, to: usize) -> Result<()> {
        let request = self.request(Operation::Send);
        lend(src, |src| self.run(Exchange { src, to, ..request }).map(drop))
    }

    /// Fills `out` with what the worker whose id is `from` sends.
    #[track_caller]
    pub fn recv<E: ElementsMut + ?Sized>(&self, out: &mut E, from: usize) -> Result<()> {
        let request = self.request(Operation::Recv);
        lend_mut(out, |dst| self.run(Exchange { dst, from, ..request }).map(drop))
    }

    /// Sends `src` and receives a tensor like it at once, so that a ring cannot deadlock.
    #[track_caller]
    pub fn sendrecv<E: Elements + ?Sized>(
        &self,
        src: &E,
        to: usize,
        from: usize,
    ) -> Result<Tensor<E::Element>> {
        self.fetch(src, Exchange { to, from, ..self.request(Operation::SendRecv) })
    }

    #[track_caller]
    fn request(&self, operation: Operation) -> Exchange {
        let (members, line) = (Slice::new(&self.members), Location::caller().line());
        let (src, dst) = (Datum::NONE, Datum::NONE);
        Exchange { operation, reduce: 0, to: 0, from: 0, members, line, src, dst }
    }

    fn run(&self, request: Exchange) -> Result<Datum> {
        let mut result = Datum::NONE;
        // SAFETY: the host's own context, and a request whose tensors the caller has lent.
        self.check(unsafe { (self.host.exchange)(self.host.context, &request, &mut result) })?;
        Ok(result)
    }

    fn try_fetch<E: Elements + ?Sized>(
        &self,
        src: &E,
        request: Exchange,
    ) -> Result<Option<Tensor<E::Element>>> {
        let result = lend(src, |src| self.run(Exchange { src, ..request }))?;
        if result.kind == Kind::None {
            return Ok(None);
        }
        let expected = E::Element::DTYPE;
        if let Some(sent) = DType::from_code(result.dtype).filter(|&sent| sent != expected) {
            // SAFETY: the new tensor is ours, and is not used again.
            unsafe { (self.host.release)(result.owner) };
            return Err(Error::wrong_type(format!("the root sent {sent}, not {expected}")));
        }
        // SAFETY: the host has made a tensor of this dtype.
        Ok(Some(unsafe { Tensor::new(&result, self.host.release) }))
    }

    fn fetch<E: Elements + ?Sized>(
        &self,
        src: &E,
        request: Exchange,
    ) -> Result<Tensor<E::Element>> {
        self.try_fetch(src, request)?.ok_or_else(|| Error::runtime("this worker received nothing"))
    }
}
