//! Authenticated, encrypted connections between machines.
//!
//! A [`Link`] exists only once both ends have proved that they hold the same [`Secret`] and run
//! the same version. It then carries frames, which arrive whole, in order and unaltered, or not
//! at all. The cryptography is the Noise protocol `NNpsk0`, from the `snow` crate.

mod error;
mod frames;
mod handshake;
mod secret;
mod socket;

pub use error::LinkError;
pub use frames::{MAX_FRAME, Receiver, Sender};
pub use handshake::{HANDSHAKE_LIMIT, Link};
pub use secret::{Secret, SecretError, TOKEN_VARIABLE};
pub use socket::Socket;
