//! The TCP connection under a link.

use std::io::{self, ErrorKind};
use std::net::{Shutdown, TcpStream};
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Instant;

use crate::LinkError;

/// A handle on a link's connection, to ask for its addresses or to close it from another thread.
#[derive(Clone, Debug)]
pub struct Socket(Arc<TcpStream>);

impl Socket {
    pub(crate) fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(None)?;
        stream.set_nodelay(true)?;
        Ok(Self(Arc::new(stream)))
    }

    /// Ends the link in both directions. A blocked send or receive returns `Closed`.
    pub fn close(&self) {
        // It fails only if the connection has ended already.
        let _ = self.0.shutdown(Shutdown::Both);
    }

    /// Reads at least one byte, or returns 0 if none has come by `deadline`.
    pub(crate) fn read_by(
        &self,
        into: &mut [u8],
        deadline: Option<Instant>,
    ) -> Result<usize, LinkError> {
        let flags = if deadline.is_some() { libc::MSG_DONTWAIT } else { 0 };
        loop {
            // SAFETY: `into` is writable for its length, and `self` keeps the descriptor open.
            let count = unsafe {
                libc::recv(self.as_raw_fd(), into.as_mut_ptr().cast(), into.len(), flags)
            };
            match count {
                0 => return Err(LinkError::Closed),
                1.. => return Ok(count as usize),
                _ => {}
            }
            let error = io::Error::last_os_error();
            match (error.kind(), deadline) {
                (ErrorKind::Interrupted, _) => {}
                (ErrorKind::WouldBlock, Some(deadline)) => {
                    if !self.wait_for_input(deadline) {
                        return Ok(0);
                    }
                }
                _ => return Err(error.into()),
            }
        }
    }

    /// Sleeps until there may be input. False if `deadline` has passed already.
    fn wait_for_input(&self, deadline: Instant) -> bool {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return false;
        }
        let millis = i32::try_from(left.as_micros().div_ceil(1000)).unwrap_or(i32::MAX);
        let mut watched = libc::pollfd { fd: self.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: `watched` is one valid entry. The read that follows reports any failure.
        unsafe { libc::poll(&mut watched, 1, millis) };
        true
    }
}

impl Deref for Socket {
    type Target = TcpStream;

    fn deref(&self) -> &TcpStream {
        &self.0
    }
}
