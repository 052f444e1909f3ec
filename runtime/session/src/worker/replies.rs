//! What a worker sends back: answers, failures, printed lines and progress.

use super::{Local, POLL, Worker};
use crate::mailbox::Outbox;
use crate::shared::Address;
use crate::shared::arena::Arena;
use crate::wire::{Form, Reply, Stream, Wire};
use meshell_api::{Error, Result};
use meshell_tensor::Tensor;
use std::sync::Arc;
use std::time::{Duration, Instant};

const PROGRESS_EVERY: Duration = Duration::from_millis(50);
/// A line that has no end yet is sent anyway at this length.
const LONGEST_HELD_LINE: usize = 1 << 20;

pub struct Replies {
    outbox: Outbox<Tensor>,
    /// For each stream, what came after its last newline.
    unfinished: [String; 2],
    last_progress: Option<Instant>,
}

impl Replies {
    pub fn new(arena: &Arc<Arena>) -> Self {
        Self { outbox: Outbox::new(arena), unfinished: Default::default(), last_progress: None }
    }

    /// Sends a reply that points into `tensors`, waiting for room if the controller lags.
    pub fn send(&mut self, worker: &Worker, reply: &Reply, tensors: Vec<Tensor>) -> Result<()> {
        let (board, post) = (worker.shared.board(), worker.post());
        let letter = self.outbox.seal(reply)?;
        let has_room = || post.replies.has_room(letter.len(), post.replies_read.get());
        let expendable = matches!(reply, Reply::Output { .. } | Reply::Progress { .. });
        while !has_room() {
            if board.closing.get() != 0 || expendable && worker.is_interrupted() {
                return Err(Error::interrupted());
            }
            board.controller_needed.notify();
            board.peer_moved.sleep(Some(POLL), has_room);
        }
        self.forget_read(worker);
        self.outbox.post(&post.replies, letter, tensors);
        Ok(())
    }

    /// An answer is a command's last reply, and the controller copies from it before it posts
    /// the next command. So its tensors are safe from both calls of this.
    pub fn forget_read(&mut self, worker: &Worker) {
        if self.outbox.holds_anything() {
            self.outbox.forget_through(worker.post().replies_read.get());
        }
    }

    pub fn write(&mut self, worker: &Worker, stream: Stream, text: &str) {
        let held = &mut self.unfinished[stream as usize];
        held.push_str(text);
        let whole = match text.rfind('\n') {
            Some(end) => held.len() - text.len() + end + 1,
            None if held.len() > LONGEST_HELD_LINE => held.len(),
            None => return,
        };
        let text = held.drain(..whole).collect();
        // Text is only lost to an interrupt or to exhausted memory, which are reported themselves.
        let _ = self.send(
            worker,
            &Reply::Output { seq: worker.running.get().seq, stream, text },
            vec![],
        );
    }

    pub fn end_command(&mut self, worker: &Worker) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            if !self.unfinished[stream as usize].is_empty() {
                self.write(worker, stream, "\n");
            }
        }
        self.last_progress = None;
    }

    pub fn progress(&mut self, worker: &Worker, label: &str, done: u64, total: u64) {
        if done >= total || self.last_progress.is_none_or(|last| last.elapsed() >= PROGRESS_EVERY) {
            self.last_progress = Some(Instant::now());
            let (seq, label) = (worker.running.get().seq, label.to_owned());
            let _ = self.send(worker, &Reply::Progress { seq, label, done, total }, vec![]);
        }
    }
}

impl Worker {
    /// `tensor`, or a copy of it, lying densely in memory that the other processes can read.
    pub(crate) fn share(&self, tensor: &Tensor) -> Result<(Tensor, Address)> {
        if let Some(address) = self.shared_address(tensor) {
            return Ok((tensor.clone(), address));
        }
        let copy =
            if tensor.accelerator().is_some() { tensor.to_host()? } else { tensor.copy()? };
        let address = self.shared.address(copy.as_ptr());
        let outside = || Error::runtime("this thread's tensors are not in shared memory");
        Ok((copy, address.ok_or_else(outside)?))
    }

    pub(crate) fn is_shared(&self, tensor: &Tensor) -> bool {
        self.shared_address(tensor).is_some()
    }

    fn shared_address(&self, tensor: &Tensor) -> Option<Address> {
        let is_dense = tensor.accelerator().is_none() && tensor.is_contiguous();
        is_dense.then(|| self.shared.address(tensor.as_ptr()))?
    }

    /// `value` as a message, whose tensors are added to `lent`.
    pub(super) fn encode(&self, value: &Local, lent: &mut Vec<Tensor>) -> Result<Wire> {
        let mut encode_all = |values: &[Local]| -> Result<Vec<Wire>> {
            values.iter().map(|value| self.encode(value, lent)).collect()
        };
        Ok(match value {
            Local::None => Wire::None,
            Local::Bool(value) => Wire::Bool(*value),
            Local::Int(value) => Wire::Int(*value),
            Local::Float(value) => Wire::Float(*value),
            Local::Str(text) => Wire::Str(text.clone()),
            Local::Bytes(bytes) => Wire::Bytes(bytes.clone()),
            Local::Shape(extents) => Wire::Shape(extents.clone()),
            Local::DType(dtype) => Wire::DType(*dtype),
            Local::Device(device) => Wire::Device(*device),
            Local::Function(name) => Wire::Function(name.clone()),
            Local::Tuple(items) => Wire::Tuple(encode_all(items)?),
            Local::Object(object) => {
                let parcel = object.pack()?;
                Wire::Packed {
                    parts: encode_all(&parcel.parts)?,
                    kind: parcel.kind,
                    bytes: parcel.bytes,
                }
            }
            Local::Tensor(tensor) => {
                let (tensor, address) = self.share(tensor)?;
                let form = Form::new(tensor.dtype(), tensor.shape());
                lent.push(tensor);
                Wire::Tensor(form, address)
            }
        })
    }
}
