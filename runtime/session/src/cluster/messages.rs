//! What sites say to each other. A frame is one message, then any bytes that it announces.

use crate::shared::mirror::Patch;
use crate::shared::spread::Spread;
use crate::shared::{Address, Board, Post};
use crate::wire::Seq;
use meshell_link::{HANDSHAKE_LIMIT, Link, LinkError, Sender};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::net::SocketAddr;

/// Changes with any message, and with the meaning of any shared word.
const PROTOCOL: u32 = 1;

/// What both ends of a link must have in common. Words are mirrored by their place in memory.
pub fn version() -> String {
    let (release, layout) = (env!("CARGO_PKG_VERSION"), size_of::<Board>() + size_of::<Post>());
    format!("meshell {release} (protocol {PROTOCOL}.{layout})")
}

/// The controller's first words to whoever has proved the secret.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    /// It listens on all of its machine's addresses.
    pub listens_everywhere: bool,
}

/// The answer to a [`Greeting`].
#[derive(Serialize, Deserialize)]
pub enum Purpose {
    Join(Application),
    /// A worker wants to read the controller's files.
    Files,
}

#[derive(Serialize, Deserialize)]
pub struct Application {
    pub index: Option<usize>,
    /// Where other nodes reach this one.
    pub port: u16,
    pub is_in_process: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Admission {
    pub num_workers: usize,
    pub num_groups: usize,
    pub arena_bytes: usize,
    pub spread: Spread,
    pub badge: Badge,
}

/// Names one node of one session. It is a node's first message to another.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Badge {
    pub session: u64,
    pub node: usize,
    /// Counts admissions, and so tells a node from its replacement.
    pub serial: u64,
}

/// Names an errand: whose desk it is on, and which use of that desk it is.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Receipt {
    pub desk: usize,
    pub ticket: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Heartbeat,
    /// Nodes pass this on, so that none takes an interrupted peer for one that has skipped a call.
    CancelledThrough(Seq),
    Board(Patch),
    Post {
        rank: usize,
        life: u64,
        patch: Patch,
    },
    /// Asks for `length` bytes at each address, each for an offset in the window, and an answer.
    Ask {
        receipt: Receipt,
        length: usize,
        parts: Vec<(Address, usize)>,
    },
    /// Bytes for a window follow.
    Data {
        receipt: Receipt,
        offset: usize,
    },
    /// All was sent, and then the words as they were afterwards.
    Answer(Receipt),
    /// Bytes for the arena of a worker in this life follow.
    Write {
        address: Address,
        life: u64,
    },
    Order(Order),
    /// The last message. It has a reason unless the session is over.
    Farewell(Option<String>),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Order {
    /// All nodes. Each connects to those that were admitted before it.
    Roster(Vec<(Badge, SocketAddr)>),
    Spawn {
        rank: usize,
        life: u64,
        finished: Seq,
        commands_read: u64,
        replies_head: u64,
    },
    Kill {
        rank: usize,
        why: String,
    },
    /// That node is out of the session.
    Down {
        node: usize,
        serial: u64,
    },
    /// The only one that a node sends: it has no link to that node.
    Unreachable {
        node: usize,
        serial: u64,
        why: String,
    },
}

pub fn queue(sender: &mut Sender, message: &impl Serialize, bytes: &[u8]) -> Result<(), LinkError> {
    let head = postcard::to_extend(message, Vec::with_capacity(128));
    sender.queue(&[&head.map_err(|_| LinkError::Garbled)?, bytes])
}

/// Sends a message of the introductions.
pub fn say(link: &mut Link, message: &impl Serialize) -> Result<(), LinkError> {
    queue(&mut link.sender, message, &[])?;
    link.sender.flush()
}

/// Waits a moment for a message of the introductions.
pub fn hear<T: DeserializeOwned>(link: &mut Link) -> Result<T, LinkError> {
    let frame = link.receiver.receive_within(HANDSHAKE_LIMIT)?.ok_or(LinkError::Silent)?;
    postcard::from_bytes(&frame).map_err(|_| LinkError::Garbled)
}
