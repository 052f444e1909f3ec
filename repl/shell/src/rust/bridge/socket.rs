//! The Unix socket that cells reach the shell by. Only this user can open its folder, and the
//! kernel is asked who each peer is as well.

use meshell_api::Interrupt;
use meshell_os::is_this_user;
use std::fs::{self, Permissions};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// The longest path that a socket's address can hold.
const LONGEST_PATH: usize = 100;
/// How often a wait in the middle of a message looks for an interrupt.
const TICK: Duration = Duration::from_millis(20);
/// How long a message may go on after an interrupt. To break one off costs the peer its handles.
const GRACE: Duration = Duration::from_millis(200);

pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    /// Where the socket is, if the folder that was asked for has too long a path.
    _shorter: Option<TempDir>,
    accepted: u64,
}

impl Listener {
    pub fn bind(folder: &Path) -> io::Result<Self> {
        let within = |folder: &Path| std::path::absolute(folder.join("socket"));
        let shorter = match within(folder)?.as_os_str().len() > LONGEST_PATH {
            true => Some(private_folder().tempdir_in("/tmp")?),
            false => None,
        };
        let path = within(shorter.as_ref().map_or(folder, TempDir::path))?;
        let _ = fs::remove_file(&path);
        let socket = UnixListener::bind(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, path, _shorter: shorter, accepted: 0 })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The next of this user's peers that is waiting. Anybody else's is turned away.
    pub fn accept(&mut self, interrupt: &Interrupt) -> Option<Peer> {
        let stream = self.socket.incoming().map_while(Result::ok).find(is_this_user)?;
        stream.set_nonblocking(false).ok()?;
        stream.set_read_timeout(Some(TICK)).and(stream.set_write_timeout(Some(TICK))).ok()?;
        let stream = Rc::new(stream);
        let half = || Patient { stream: stream.clone(), interrupt: interrupt.clone(), since: None };
        self.accepted += 1;
        Some(Peer {
            id: self.accepted,
            input: BufReader::new(half()),
            output: BufWriter::new(half()),
        })
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Makes temporary folders that only this user can enter.
pub fn private_folder() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("meshell-").permissions(Permissions::from_mode(0o700));
    builder
}

/// Which of `files` can be read or have ended. A signal cuts the wait short.
pub fn readable(files: &[BorrowedFd], timeout: Duration) -> Vec<bool> {
    let watch =
        |it: &BorrowedFd| libc::pollfd { fd: it.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    let mut watched: Vec<libc::pollfd> = files.iter().map(watch).collect();
    let timeout = timeout.as_millis().try_into().unwrap_or(libc::c_int::MAX);
    // SAFETY: the pointer and the count are those of `watched`.
    unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as libc::nfds_t, timeout) };
    watched.iter().map(|it| it.revents != 0).collect()
}

/// One connection.
pub struct Peer {
    pub id: u64,
    pub input: BufReader<Patient>,
    pub output: BufWriter<Patient>,
}

impl Peer {
    /// Whether it has sent more than has been taken in, which `readable` cannot know.
    pub fn has_unread(&self) -> bool {
        !self.input.buffer().is_empty()
    }

    pub fn close(&self) {
        let _ = self.input.get_ref().stream.shutdown(Shutdown::Both);
    }
}

impl AsFd for Peer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.input.get_ref().stream.as_fd()
    }
}

/// A stream that waits for a slow peer until there is an interrupt, which it leaves raised.
pub struct Patient {
    stream: Rc<UnixStream>,
    interrupt: Interrupt,
    /// Which interrupt it last saw raised, and when that began.
    since: Option<(u64, Instant)>,
}

impl Patient {
    fn retry(
        &mut self,
        mut step: impl FnMut(&UnixStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            if self.interrupt.is_raised() {
                let count = self.interrupt.count();
                self.since.take_if(|(seen, _)| *seen != count);
                if self.since.get_or_insert((count, Instant::now())).1.elapsed() > GRACE {
                    return Err(io::ErrorKind::ConnectionAborted.into());
                }
            }
            match step(&self.stream) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                done => return done,
            }
        }
    }
}

impl Read for Patient {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.retry(|mut stream| stream.read(bytes))
    }
}

impl Write for Patient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // One call lasts for as long as the peer keeps reading.
        self.retry(|mut stream| stream.write(&bytes[..bytes.len().min(8 << 20)]))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
