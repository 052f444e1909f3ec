//! Two pipes that are read in the order in which they were written.
//!
//! Each holds a single write, so nobody can write to it again until that one is read; and epoll
//! lists descriptors in the order in which they became ready.

use crate::check;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

pub struct Pipes {
    readers: [File; 2],
    epoll: OwnedFd,
    buffer: Vec<u8>,
}

impl Pipes {
    /// Returns the ends to write to as well. Data on `other` also makes [`Pipes::ready`] readable.
    pub fn new(other: BorrowedFd) -> io::Result<(Self, [OwnedFd; 2])> {
        // SAFETY: nothing else owns the new descriptor.
        let epoll =
            unsafe { OwnedFd::from_raw_fd(check(libc::epoll_create1(libc::EPOLL_CLOEXEC))?) };
        let ((out, out_writer), (err, err_writer)) = (pipe()?, pipe()?);
        for (descriptor, index) in [out.as_fd(), err.as_fd(), other].into_iter().zip(0..) {
            let edge = if index < 2 { libc::EPOLLET } else { 0 };
            let mut event = libc::epoll_event { events: (libc::EPOLLIN | edge) as u32, u64: index };
            let (epoll, descriptor) = (epoll.as_raw_fd(), descriptor.as_raw_fd());
            // SAFETY: the pointer is to one event.
            check(unsafe { libc::epoll_ctl(epoll, libc::EPOLL_CTL_ADD, descriptor, &mut event) })?;
        }
        Ok((
            Self { readers: [out, err], epoll, buffer: vec![0; 1 << 16] },
            [out_writer, err_writer],
        ))
    }

    pub fn ready(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }

    /// What is in the pipes now, oldest first, each write with its pipe's label.
    pub fn read<Label: Copy>(&mut self, labels: [Label; 2]) -> Vec<(Label, Vec<u8>)> {
        let mut events = [libc::epoll_event { events: 0, u64: 0 }; 3];
        // SAFETY: there is room for three events.
        let count = unsafe { libc::epoll_wait(self.epoll.as_raw_fd(), events.as_mut_ptr(), 3, 0) };
        let writes = events[..count.max(0) as usize].iter().filter_map(|event| {
            let index = event.u64 as usize;
            let length = self.readers.get_mut(index)?.read(&mut self.buffer).ok()?;
            (length > 0).then(|| (labels[index], self.buffer[..length].to_vec()))
        });
        writes.collect()
    }
}

fn pipe() -> io::Result<(File, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: these take plain numbers.
    unsafe {
        check(libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK))?;
        // Where a sandbox refuses either, the two streams are only nearly in order.
        if libc::fcntl(writer.as_raw_fd(), libc::F_SETPIPE_SZ, 1) > 0 {
            libc::fcntl(writer.as_raw_fd(), libc::F_SETFL, libc::O_DIRECT);
        }
    }
    Ok((OwnedFd::from(reader).into(), writer.into()))
}
