//! Why a link was refused or has ended.

use std::io::{self, ErrorKind};

use crate::{HANDSHAKE_LIMIT, MAX_FRAME};

/// Each message reads well at either end, after the other end's name and a colon.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    #[error(
        "wrong secret; give both machines the same MESHELL_TOKEN, \
         or the same ~/.config/meshell/token"
    )]
    WrongSecret,
    #[error("silent: it did not prove the secret within {} s", HANDSHAKE_LIMIT.as_secs())]
    Silent,
    #[error("garbled: what it sent is not meshell's protocol, or was altered on the way")]
    Garbled,
    #[error("oversized frame: {size} bytes, and the limit is {MAX_FRAME}")]
    Oversized { size: usize },
    #[error("another version: it runs {theirs} and this is {ours}; install the same on both")]
    Version { ours: String, theirs: String },
    /// The other end proved the secret, and then gave this reason to go no further.
    #[error("{0}")]
    Refused(String),
    #[error("the connection was closed")]
    Closed,
    #[error("{0}")]
    Io(io::Error),
}

impl From<io::Error> for LinkError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof
            | ErrorKind::BrokenPipe
            | ErrorKind::NotConnected
            | ErrorKind::ConnectionReset
            | ErrorKind::ConnectionAborted => Self::Closed,
            _ => Self::Io(error),
        }
    }
}

impl From<snow::Error> for LinkError {
    fn from(error: snow::Error) -> Self {
        match error {
            snow::Error::Decrypt | snow::Error::Input | snow::Error::Dh => Self::Garbled,
            other => Self::Io(io::Error::other(other.to_string())),
        }
    }
}
