//! Typed messages over a ring. A long message travels in the sender's arena instead.

use crate::cluster::Courier;
use crate::shared::arena::{Arena, Block};
use crate::shared::ring::Ring;
use crate::shared::{Address, Owner, Shared};
use meshell_api::{Error, Result};
use serde::{Serialize, de::DeserializeOwned};
use std::collections::VecDeque;
use std::sync::Arc;

const LONGEST_INLINE: usize = 4 << 10;
const INLINE: u8 = 0;
const SPILLED: u8 = 1;

/// Encodes messages, and keeps what they point to until it has been read.
pub struct Outbox<Kept> {
    arena: Arc<Arena>,
    /// The ring position after a message, with its spilled bytes and what it refers to.
    unread: VecDeque<(u64, Option<Block>, Vec<Kept>)>,
    /// The last letter's memory, for the next.
    spare: Vec<u8>,
}

/// A message that is ready for the ring.
pub struct Letter {
    frame: Vec<u8>,
    spilled: Option<Block>,
}

impl Letter {
    pub fn len(&self) -> usize {
        self.frame.len()
    }
}

impl<Kept> Outbox<Kept> {
    pub fn new(arena: &Arc<Arena>) -> Self {
        Self { arena: arena.clone(), unread: VecDeque::new(), spare: vec![] }
    }

    pub fn seal(&mut self, message: &impl Serialize) -> Result<Letter> {
        let mut frame = std::mem::take(&mut self.spare);
        frame.clear();
        frame.push(INLINE);
        let frame = postcard::to_extend(message, frame).map_err(garbled)?;
        if frame.len() <= LONGEST_INLINE {
            return Ok(Letter { frame, spilled: None });
        }
        let mut block = self.arena.allocate(frame.len() - 1, false)?;
        block.bytes_mut().copy_from_slice(&frame[1..]);
        let frame =
            postcard::to_extend(&(block.address(), block.len()), vec![SPILLED]).map_err(garbled)?;
        Ok(Letter { frame, spilled: Some(block) })
    }

    /// Posts a letter for which the ring has room.
    pub fn post<const WORDS: usize>(
        &mut self,
        ring: &Ring<WORDS>,
        letter: Letter,
        kept: Vec<Kept>,
    ) {
        let end = ring.push(&letter.frame);
        self.spare = letter.frame;
        if letter.spilled.is_some() || !kept.is_empty() {
            self.unread.push_back((end, letter.spilled, kept));
        }
    }

    /// Keeps more things until every reader is at `position`, the ring's head.
    pub fn keep(&mut self, position: u64, kept: Vec<Kept>) {
        self.unread.push_back((position, None, kept));
    }

    /// Lets go of what every reader has passed.
    pub fn forget_through(&mut self, position: u64) {
        while self.unread.pop_front_if(|(end, ..)| *end <= position).is_some() {}
    }

    pub fn holds_anything(&self) -> bool {
        !self.unread.is_empty()
    }
}

/// Decodes a frame whose reader has not yet published a position past it.
pub fn open<Message: DeserializeOwned>(
    shared: &Shared,
    reader: Owner,
    frame: &[u8],
) -> Result<Message> {
    match frame {
        [SPILLED, place @ ..] => {
            let (address, length): (Address, usize) =
                postcard::from_bytes(place).map_err(garbled)?;
            if shared.lies_far(address) {
                let mut bytes = vec![0; length];
                Courier::new(shared, reader).read(address, &mut bytes)?;
                return postcard::from_bytes(&bytes).map_err(garbled);
            }
            // SAFETY: the sender keeps the block as it is until we publish our position.
            postcard::from_bytes(unsafe { shared.bytes(address, length) })
        }
        _ => postcard::from_bytes(frame.get(1..).unwrap_or_default()),
    }
    .map_err(garbled)
}

pub fn garbled(error: postcard::Error) -> Error {
    Error::runtime(format!("a message between the controller and a worker is garbled: {error}"))
}
