//! Frames over Noise's transport messages.
//!
//! A frame is a 4-byte header and its bytes, cut into records of at most 64 KiB. A record is a
//! 2-byte length and one Noise message. A frame starts a new record, so its header is
//! authenticated before it is believed.

use std::io::Write;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use snow::StatelessTransportState as Keys;

use crate::{LinkError, Socket};

/// The most bytes in one frame.
pub const MAX_FRAME: usize = 256 << 20;

const TAG: usize = 16;
const MAX_SEALED: usize = u16::MAX as usize;
const MAX_PLAIN: usize = MAX_SEALED - TAG;
/// How much is written or read at a time: few system calls, and still within the CPU's cache.
const BATCH: usize = 4 * (2 + MAX_SEALED);
/// Set in the header of a frame that holds the reason why the sender is leaving.
const REFUSAL: u32 = 1 << 31;

/// The sending half of a link.
pub struct Sender {
    socket: Socket,
    keys: Arc<Keys>,
    nonce: u64,
    /// The start of the next record.
    plain: Vec<u8>,
    /// Records, of which the first `unsent` bytes await a write.
    sealed: Vec<u8>,
    unsent: usize,
}

impl Sender {
    pub(crate) fn new(socket: Socket, keys: Arc<Keys>) -> Self {
        Self { socket, keys, nonce: 0, plain: Vec::new(), sealed: Vec::new(), unsent: 0 }
    }

    pub fn socket(&self) -> Socket {
        self.socket.clone()
    }

    /// Sends one frame. It blocks while the other end is not reading, until [`Socket::close`].
    pub fn send(&mut self, frame: &[u8]) -> Result<(), LinkError> {
        self.queue(&[frame])?;
        self.flush()
    }

    /// Sends `parts`, joined, as one frame, which may wait for [`flush`](Self::flush).
    /// An oversized frame is not sent, and the link stays usable.
    pub fn queue(&mut self, parts: &[&[u8]]) -> Result<(), LinkError> {
        let size = parts.iter().map(|part| part.len()).sum();
        if size > MAX_FRAME {
            return Err(LinkError::Oversized { size });
        }
        self.put(size as u32, parts)
    }

    pub fn flush(&mut self) -> Result<(), LinkError> {
        let unsent = mem::take(&mut self.unsent);
        Ok((&*self.socket).write_all(&self.sealed[..unsent])?)
    }

    /// Makes the other end's next receive fail with `reason`.
    pub fn refuse(&mut self, reason: &str) -> Result<(), LinkError> {
        let reason = &reason.as_bytes()[..reason.len().min(MAX_PLAIN)];
        self.put(REFUSAL | reason.len() as u32, &[reason])?;
        self.flush()
    }

    fn put(&mut self, header: u32, parts: &[&[u8]]) -> Result<(), LinkError> {
        let mut plain = mem::take(&mut self.plain);
        plain.extend_from_slice(&header.to_le_bytes());
        for mut part in parts.iter().copied() {
            while plain.len() + part.len() >= MAX_PLAIN {
                let (head, rest) = part.split_at(MAX_PLAIN - plain.len());
                if plain.is_empty() {
                    self.seal(head)?;
                } else {
                    plain.extend_from_slice(head);
                    self.seal(&plain)?;
                    plain.clear();
                }
                part = rest;
            }
            plain.extend_from_slice(part);
        }
        if !plain.is_empty() {
            self.seal(&plain)?;
            plain.clear();
        }
        self.plain = plain;
        Ok(())
    }

    fn seal(&mut self, plain: &[u8]) -> Result<(), LinkError> {
        let size = plain.len() + TAG;
        if self.unsent + 2 + size > BATCH {
            self.flush()?;
        }
        let end = self.unsent + 2 + size;
        if self.sealed.len() < end {
            self.sealed.resize(end, 0);
        }
        let (length, message) = self.sealed[self.unsent..end].split_at_mut(2);
        length.copy_from_slice(&(size as u16).to_le_bytes());
        self.keys.write_message(self.nonce, plain, message)?;
        self.nonce += 1;
        self.unsent = end;
        Ok(())
    }
}

/// The receiving half of a link. After an error it is of no further use.
pub struct Receiver {
    socket: Socket,
    keys: Arc<Keys>,
    nonce: u64,
    input: Vec<u8>,
    /// The part of `input` that has been read and not yet opened.
    unopened: Range<usize>,
    plain: Vec<u8>,
    /// The header of the frame that is arriving, and its bytes so far.
    arriving: Option<(u32, Vec<u8>)>,
    last_heard: Instant,
}

impl Receiver {
    pub(crate) fn new(socket: Socket, keys: Arc<Keys>) -> Self {
        Self {
            socket,
            keys,
            nonce: 0,
            input: vec![0; BATCH],
            unopened: 0..0,
            plain: vec![0; MAX_SEALED],
            arriving: None,
            last_heard: Instant::now(),
        }
    }

    pub fn socket(&self) -> Socket {
        self.socket.clone()
    }

    /// When bytes were last read, whether or not they completed a frame.
    pub fn last_heard(&self) -> Instant {
        self.last_heard
    }

    /// Waits for the next frame.
    pub fn receive(&mut self) -> Result<Vec<u8>, LinkError> {
        self.receive_by(None)?.ok_or(LinkError::Closed)
    }

    /// The next frame, or `None` if it is not whole within `patience`. What has come of it is
    /// kept for the next call. With no patience it never sleeps.
    pub fn receive_within(&mut self, patience: Duration) -> Result<Option<Vec<u8>>, LinkError> {
        self.receive_by(Instant::now().checked_add(patience))
    }

    pub(crate) fn receive_by(
        &mut self,
        deadline: Option<Instant>,
    ) -> Result<Option<Vec<u8>>, LinkError> {
        loop {
            while let Some(size) = self.open_record()? {
                if let Some(frame) = self.absorb(size)? {
                    return Ok(Some(frame));
                }
            }
            if self.unopened.start > 0 {
                self.input.copy_within(self.unopened.clone(), 0);
                self.unopened = 0..self.unopened.len();
            }
            match self.socket.read_by(&mut self.input[self.unopened.end..], deadline)? {
                0 => return Ok(None),
                count => self.unopened.end += count,
            }
            self.last_heard = Instant::now();
        }
    }

    /// Decrypts the next record into `plain`, if it is whole, and returns its size there.
    fn open_record(&mut self) -> Result<Option<usize>, LinkError> {
        let Some((length, rest)) = self.input[self.unopened.clone()].split_first_chunk() else {
            return Ok(None);
        };
        let Some(message) = rest.get(..usize::from(u16::from_le_bytes(*length))) else {
            return Ok(None);
        };
        let size = self.keys.read_message(self.nonce, message, &mut self.plain)?;
        self.nonce += 1;
        self.unopened.start += 2 + message.len();
        Ok(Some(size))
    }

    /// Adds an opened record to the arriving frame, and returns the frame if that completes it.
    fn absorb(&mut self, size: usize) -> Result<Option<Vec<u8>>, LinkError> {
        let record = &self.plain[..size];
        let (header, mut frame, bytes) = match self.arriving.take() {
            Some((header, frame)) => (header, frame, record),
            None => {
                let (header, bytes) = record.split_first_chunk().ok_or(LinkError::Garbled)?;
                (u32::from_le_bytes(*header), Vec::new(), bytes)
            }
        };
        let size = (header & !REFUSAL) as usize;
        if size > MAX_FRAME {
            return Err(LinkError::Oversized { size });
        }
        if frame.len() + bytes.len() > size {
            return Err(LinkError::Garbled);
        }
        frame.reserve_exact(size - frame.len());
        frame.extend_from_slice(bytes);
        if frame.len() < size {
            self.arriving = Some((header, frame));
            Ok(None)
        } else if header & REFUSAL != 0 {
            Err(LinkError::Refused(String::from_utf8_lossy(&frame).into_owned()))
        } else {
            Ok(Some(frame))
        }
    }
}
