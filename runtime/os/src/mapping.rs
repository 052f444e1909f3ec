//! Memory that processes share, and waits on a word in it.

use crate::check;
use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// A nameless file in memory, mapped whole. It vanishes with the last process that holds it.
pub struct Mapping {
    file: File,
    base: NonNull<u8>,
    length: usize,
}

// SAFETY: a `Mapping` only hands out a raw pointer; its users synchronise what they do with it.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Sparse and zeroed: only the pages that are touched cost memory.
    pub fn create(length: usize) -> io::Result<Self> {
        // Growing a file past this limit would raise a fatal signal instead of failing.
        if length as u64 > limit(libc::RLIMIT_FSIZE as _) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        // SAFETY: the name is a C string, and nothing else owns the new descriptor.
        let file = unsafe {
            File::from_raw_fd(check(libc::memfd_create(c"meshell".as_ptr(), libc::MFD_CLOEXEC))?)
        };
        file.set_len(length as u64)?;
        Self::open(file)
    }

    /// Maps the file that another process created.
    pub fn open(file: File) -> io::Result<Self> {
        let length = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_NORESERVE;
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let base =
            unsafe { libc::mmap(std::ptr::null_mut(), length, access, flags, file.as_raw_fd(), 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // A core dump would otherwise walk, and so allocate, every page of the sparse file.
        // SAFETY: advice about our own mapping, which changes no data.
        unsafe { libc::madvise(base, length, libc::MADV_DONTDUMP) };
        let base = NonNull::new(base.cast()).ok_or(io::ErrorKind::OutOfMemory)?;
        Ok(Self { file, base, length })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn base(&self) -> NonNull<u8> {
        self.base
    }

    #[allow(clippy::len_without_is_empty, reason = "no empty file can be mapped")]
    pub fn len(&self) -> usize {
        self.length
    }

    /// Gives whole pages back to the system. They read as zeros afterwards.
    pub fn release(&self, offset: usize, length: usize) -> io::Result<()> {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: a call on our own descriptor; the mapping stays valid.
        check(unsafe { libc::fallocate(self.file.as_raw_fd(), mode, offset as _, length as _) })
            .map(drop)
    }

    /// The files of this kind, other than this one, that process `pid` has open.
    pub fn others_of(&self, pid: u32) -> Vec<File> {
        let inode = |file: &File| file.metadata().map(|metadata| metadata.ino()).ok();
        let descriptors =
            std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        let is_ours = |path: &PathBuf| {
            path.read_link().is_ok_and(|target| target == *"/memfd:meshell (deleted)")
        };
        let paths = descriptors.map(|descriptor| descriptor.path()).filter(is_ours);
        let files = paths.filter_map(|path| File::options().read(true).write(true).open(path).ok());
        let mut seen = HashSet::from([inode(&self.file)]);
        files.filter(|file| seen.insert(inode(file))).collect()
    }

    /// Bytes of the file that have been touched.
    pub fn resident(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.blocks() * 512)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whatever points into the mapping also keeps it alive.
        unsafe { libc::munmap(self.base.as_ptr().cast(), self.length) };
    }
}

fn limit(resource: libc::c_int) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is a valid place for the answer.
    unsafe { libc::getrlimit(resource as _, &mut limit) };
    limit.rlim_cur
}

/// Sleeps while `word` holds `expected`, until a wake-up, a signal or the timeout.
pub fn futex_wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(|time| libc::timespec {
        tv_sec: time.as_secs() as _,
        tv_nsec: time.subsec_nanos().into(),
    });
    let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: both pointers are valid for the length of the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, expected, timeout) };
}

pub fn futex_wake_all(word: &AtomicU32) {
    // SAFETY: the pointer is valid for the length of the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}
