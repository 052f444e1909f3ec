//! Every call that only Linux has. The other crates keep to POSIX, so a port starts here.

mod machine;
mod mapping;
mod memory;
pub mod nameless;
mod pipes;
mod process;
mod sockets;

pub use {machine::*, mapping::*, memory::*, pipes::*, process::*, sockets::*};

use std::io;

fn check(status: libc::c_int) -> io::Result<libc::c_int> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}
