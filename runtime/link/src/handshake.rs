//! How two ends come to trust each other.
//!
//! ```text
//! caller    MAGIC, Noise message 1
//! listener  MAGIC, a verdict, and if it is WELCOME, Noise message 2
//! caller    a frame with its version
//! listener  a frame with its version
//! ```
//!
//! Anyone who has seen message 1 can send it again, so it proves nothing. The caller's proof is
//! its first frame, whose key depends on the listener's fresh key from message 2.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use snow::{Builder, HandshakeState};

use crate::{LinkError, Receiver, Secret, Sender, Socket};

/// How long a whole handshake may take, however slowly its bytes trickle in.
pub const HANDSHAKE_LIMIT: Duration = Duration::from_secs(5);

const PROTOCOL: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
const MAGIC: &[u8; 8] = b"meshell\x01";
/// The size of either Noise message: a public key and a tag.
const MESSAGE: usize = 48;

const WELCOME: u8 = 0;
const WRONG_SECRET: u8 = 1;

/// A connection whose other end holds the secret and runs this version.
#[non_exhaustive]
pub struct Link {
    pub sender: Sender,
    pub receiver: Receiver,
}

impl Link {
    /// Shakes hands as the end that made the connection.
    pub fn connect(stream: TcpStream, secret: &Secret, version: &str) -> Result<Self, LinkError> {
        let meeting = Meeting::new(stream)?;
        let mut noise = noise(secret)?.build_initiator()?;
        meeting.write(&[&MAGIC[..], &next_message(&mut noise)?])?;
        meeting.read_magic()?;
        match meeting.read()? {
            [WELCOME] => {}
            [WRONG_SECRET] => return Err(LinkError::WrongSecret),
            _ => return Err(LinkError::Garbled),
        }
        let answer = meeting.read::<MESSAGE>()?;
        noise.read_message(&answer, &mut []).map_err(|_| LinkError::WrongSecret)?;

        let mut link = meeting.link(noise)?;
        link.sender.send(version.as_bytes())?;
        let theirs = meeting.read_frame(&mut link)?;
        link.if_same_version(version, &theirs)
    }

    /// Shakes hands as the end that listened. A stranger can keep it waiting for
    /// [`HANDSHAKE_LIMIT`], so give each connection a thread.
    pub fn accept(stream: TcpStream, secret: &Secret, version: &str) -> Result<Self, LinkError> {
        let meeting = Meeting::new(stream)?;
        meeting.read_magic()?;
        let greeting = meeting.read::<MESSAGE>()?;
        let mut noise = noise(secret)?.build_responder()?;
        if noise.read_message(&greeting, &mut []).is_err() {
            // The verdict is a courtesy: the refusal stands whether or not it arrives.
            let _ = meeting.write(&[&MAGIC[..], &[WRONG_SECRET]]);
            return Err(LinkError::WrongSecret);
        }
        meeting.write(&[&MAGIC[..], &[WELCOME], &next_message(&mut noise)?])?;

        let mut link = meeting.link(noise)?;
        let theirs = meeting.read_frame(&mut link)?;
        link.sender.send(version.as_bytes())?;
        link.if_same_version(version, &theirs)
    }

    pub fn split(self) -> (Sender, Receiver) {
        (self.sender, self.receiver)
    }

    pub fn socket(&self) -> Socket {
        self.sender.socket()
    }

    /// Turns the other end away. Its next receive fails with `reason`.
    pub fn refuse(mut self, reason: &str) {
        // If it has gone already, there is nobody to tell.
        let _ = self.sender.refuse(reason);
    }

    fn if_same_version(self, ours: &str, theirs: &[u8]) -> Result<Self, LinkError> {
        if ours.as_bytes() == theirs {
            return Ok(self);
        }
        let theirs = String::from_utf8_lossy(theirs).into_owned();
        Err(LinkError::Version { ours: ours.to_owned(), theirs })
    }
}

fn noise(secret: &Secret) -> Result<Builder<'_>, snow::Error> {
    Builder::new(PROTOCOL.parse()?).prologue(MAGIC)?.psk(0, secret.key())
}

fn next_message(noise: &mut HandshakeState) -> Result<Vec<u8>, snow::Error> {
    let mut message = vec![0; 2 * MESSAGE];
    let size = noise.write_message(&[], &mut message)?;
    message.truncate(size);
    Ok(message)
}

/// A connection that is not yet trusted. Only fixed sizes are read from it, and none late.
struct Meeting {
    socket: Socket,
    deadline: Instant,
}

impl Meeting {
    fn new(stream: TcpStream) -> Result<Self, LinkError> {
        Ok(Self { socket: Socket::new(stream)?, deadline: Instant::now() + HANDSHAKE_LIMIT })
    }

    fn write(&self, parts: &[&[u8]]) -> Result<(), LinkError> {
        Ok((&*self.socket).write_all(&parts.concat())?)
    }

    fn read<const N: usize>(&self) -> Result<[u8; N], LinkError> {
        let (mut bytes, mut filled) = ([0; N], 0);
        while filled < N {
            match self.socket.read_by(&mut bytes[filled..], Some(self.deadline))? {
                0 => return Err(LinkError::Silent),
                count => filled += count,
            }
        }
        Ok(bytes)
    }

    /// Byte by byte, so that a short greeting in another protocol is refused at once.
    fn read_magic(&self) -> Result<(), LinkError> {
        for expected in MAGIC {
            if self.read::<1>()? != [*expected] {
                return Err(LinkError::Garbled);
            }
        }
        Ok(())
    }

    fn link(&self, noise: HandshakeState) -> Result<Link, LinkError> {
        let keys = Arc::new(noise.into_stateless_transport_mode()?);
        Ok(Link {
            sender: Sender::new(self.socket.clone(), keys.clone()),
            receiver: Receiver::new(self.socket.clone(), keys),
        })
    }

    fn read_frame(&self, link: &mut Link) -> Result<Vec<u8>, LinkError> {
        link.receiver.receive_by(Some(self.deadline))?.ok_or(LinkError::Silent)
    }
}
