//! What the standard library does not offer for sockets.

use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// Refuses further connections, and wakes a thread that is waiting for one.
pub fn stop_listening(listener: &TcpListener) {
    // SAFETY: a call on a descriptor that `listener` keeps open.
    unsafe { libc::shutdown(listener.as_raw_fd(), libc::SHUT_RDWR) };
}

/// Breaks the connection if the other machine leaves what was sent unacknowledged for this long.
/// While nothing is sent, the system asks it each second.
pub fn limit_unacknowledged(stream: &TcpStream, limit: Duration) {
    for (level, option, value) in [
        (libc::IPPROTO_TCP, libc::TCP_USER_TIMEOUT, limit.as_millis() as libc::c_int),
        (libc::IPPROTO_TCP, libc::TCP_KEEPIDLE, 1),
        (libc::IPPROTO_TCP, libc::TCP_KEEPINTVL, 1),
        (libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1),
    ] {
        let (value, size) = (std::ptr::from_ref(&value).cast(), size_of_val(&value) as _);
        // SAFETY: `value` points to `size` bytes. If this fails, the system's own limit applies.
        unsafe { libc::setsockopt(stream.as_raw_fd(), level, option, value, size) };
    }
}

/// Whether the process at the other end belongs to this user.
pub fn is_this_user(stream: &UnixStream) -> bool {
    let mut peer = libc::ucred { pid: 0, uid: libc::uid_t::MAX, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (socket, answer) = (stream.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `answer` has room for `size` bytes, and `geteuid` takes nothing.
    unsafe {
        libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, answer, &mut size) == 0
            && peer.uid == libc::geteuid()
    }
}
