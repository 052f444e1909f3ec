//! MPI's non-blocking calls on bytes, each polled until it ends or the worker gives it up.

use crate::library::{Handle, Status};
use crate::runtime::Mpi;
use meshell_api::Result;
use meshell_session::Party;
use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};

/// Polls before the first yield.
const SPINS: u32 = 32;
/// MPI moves data only while it is polled, so a wait sleeps only once it is plainly stalled.
const LONGEST_BUSY_WAIT: Duration = Duration::from_secs(1);
const NAP: Duration = Duration::from_millis(1);

/// A call that may still be running, with the counts, displacements and words that it uses.
pub struct Request {
    handle: Handle,
    _layout: Vec<c_int>,
    words: Vec<u64>,
}

impl Request {
    /// What [`Transfer::gather_words`] has gathered, once the call is over.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// Whether the call is over.
    pub fn test(&mut self, mpi: &Mpi) -> Result<bool> {
        let (mut is_over, mut status) = (0, Status::default());
        let _turn = mpi.turn();
        // SAFETY: the request is live or null, and it is our turn.
        let code =
            unsafe { (mpi.library.functions.test)(&mut self.handle, &mut is_over, &mut status) };
        mpi.library.check("MPI_Test", code).map(|()| is_over != 0)
    }
}

/// One piece for each member, `stride` bytes apart.
#[derive(Clone, Copy)]
pub struct Pieces {
    pub first: *mut u8,
    pub stride: usize,
}

/// The calls of one job. Each `length` fits an `int`; a stride need not.
///
/// # Safety
/// The buffers of each call are valid as MPI requires, and stay so if it ends up `abandoned`.
pub struct Transfer<'a> {
    pub mpi: &'a Mpi,
    pub party: &'a Party<'a>,
    pub communicator: Handle,
    pub abandoned: RefCell<Option<Request>>,
}

/// A piece as a count of some datatype, whose extent makes the stride.
struct Shape<'a> {
    mpi: &'a Mpi,
    count: c_int,
    datatype: Handle,
    is_derived: bool,
}

impl Drop for Shape<'_> {
    fn drop(&mut self) {
        if self.is_derived {
            let _turn = self.mpi.turn();
            // SAFETY: the datatype is ours, and MPI keeps it for as long as a call needs it.
            unsafe { (self.mpi.library.functions.type_free)(&mut self.datatype) };
        }
    }
}

impl Transfer<'_> {
    fn byte(&self) -> Handle {
        self.mpi.library.constants.byte
    }

    fn bytes(&self, length: usize) -> Shape<'_> {
        Shape { mpi: self.mpi, count: length as c_int, datatype: self.byte(), is_derived: false }
    }

    fn shape(&self, length: usize, stride: usize) -> Result<Shape<'_>> {
        if length == stride {
            return Ok(self.bytes(length));
        }
        let (library, f) = (&self.mpi.library, &self.mpi.library.functions);
        let [mut dense, mut datatype] = [Handle::default(); 2];
        let _turn = self.mpi.turn();
        // SAFETY: it is our turn, and each datatype is used only after it was made.
        unsafe {
            let code = (f.type_contiguous)(length as c_int, self.byte(), &mut dense);
            library.check("MPI_Type_contiguous", code)?;
            let code = (f.type_create_resized)(dense, 0, stride as isize, &mut datatype);
            (f.type_free)(&mut dense);
            library.check("MPI_Type_create_resized", code)?;
            library.check("MPI_Type_commit", (f.type_commit)(&mut datatype))?;
        }
        Ok(Shape { mpi: self.mpi, count: 1, datatype, is_derived: true })
    }

    fn call(
        &self,
        name: &str,
        layout: Vec<c_int>,
        start: impl FnOnce(&[c_int], *mut Handle) -> c_int,
    ) -> Result<()> {
        let handle = self.start(name, |handle| start(&layout, handle))?;
        let mut request = Request { handle, _layout: layout, words: vec![] };
        let ended = self.wait_unless(&mut request, &|| false).map(drop);
        ended.inspect_err(|_| *self.abandoned.borrow_mut() = Some(request))
    }

    fn start(&self, name: &str, start: impl FnOnce(*mut Handle) -> c_int) -> Result<Handle> {
        let (mut handle, _turn) = (Handle::default(), self.mpi.turn());
        self.mpi.library.check(name, start(&raw mut handle)).map(|()| handle)
    }

    /// Returns whether the call is over.
    pub fn wait_unless(
        &self,
        request: &mut Request,
        is_pointless: &dyn Fn() -> bool,
    ) -> Result<bool> {
        for _ in 0..SPINS {
            if request.test(self.mpi)? {
                return Ok(true);
            }
        }
        let start = Instant::now();
        while !request.test(self.mpi)? {
            if is_pointless() {
                return Ok(false);
            }
            self.party.check()?;
            match start.elapsed() < LONGEST_BUSY_WAIT {
                true => std::thread::yield_now(),
                false => std::thread::sleep(NAP),
            }
        }
        Ok(true)
    }

    /// Starts an allgather of a few words. The request must be kept until it is over.
    pub fn gather_words(&self, own: &[u64]) -> Result<Request> {
        let (iallgather, comm) = (self.mpi.library.functions.iallgather, self.communicator);
        let in_place = self.mpi.library.constants.in_place as *const c_void;
        let mut words = own.repeat(self.party.ranks().len());
        let (length, byte) = (size_of_val(own) as c_int, self.byte());
        // SAFETY: `words` has a piece for each member, and lives as long as the request.
        let handle = self.start("MPI_Iallgather", |request| unsafe {
            iallgather(
                in_place,
                length,
                byte,
                words.as_mut_ptr().cast(),
                length,
                byte,
                comm,
                request,
            )
        })?;
        Ok(Request { handle, _layout: vec![], words })
    }

    pub unsafe fn send(&self, from: *const u8, length: usize, to: usize) -> Result<()> {
        let (isend, comm) = (self.mpi.library.functions.isend, self.communicator);
        // SAFETY: the caller vouches for the buffer.
        self.call("MPI_Isend", vec![], |_, request| unsafe {
            isend(from.cast(), length as c_int, self.byte(), to as c_int, 0, comm, request)
        })
    }

    pub unsafe fn recv(&self, into: *mut u8, length: usize, from: usize) -> Result<()> {
        let (irecv, comm) = (self.mpi.library.functions.irecv, self.communicator);
        // SAFETY: the caller vouches for the buffer.
        self.call("MPI_Irecv", vec![], |_, request| unsafe {
            irecv(into.cast(), length as c_int, self.byte(), from as c_int, 0, comm, request)
        })
    }

    pub unsafe fn broadcast(&self, buffer: *mut u8, length: usize, root: usize) -> Result<()> {
        let (ibcast, comm) = (self.mpi.library.functions.ibcast, self.communicator);
        // SAFETY: the caller vouches for the buffer.
        self.call("MPI_Ibcast", vec![], |_, request| unsafe {
            ibcast(buffer.cast(), length as c_int, self.byte(), root as c_int, comm, request)
        })
    }

    pub unsafe fn scatter(
        &self,
        from: Pieces,
        into: *mut u8,
        length: usize,
        root: usize,
    ) -> Result<()> {
        let (iscatter, comm) = (self.mpi.library.functions.iscatter, self.communicator);
        let (shape, from) = (self.shape(length, from.stride)?, from.first.cast());
        let (length, byte, root) = (length as c_int, self.byte(), root as c_int);
        // SAFETY: the caller vouches for the buffers.
        self.call("MPI_Iscatter", vec![], |_, request| unsafe {
            iscatter(
                from,
                shape.count,
                shape.datatype,
                into.cast(),
                length,
                byte,
                root,
                comm,
                request,
            )
        })
    }

    pub unsafe fn gather(
        &self,
        from: *const u8,
        into: Pieces,
        length: usize,
        root: usize,
    ) -> Result<()> {
        let (igather, comm) = (self.mpi.library.functions.igather, self.communicator);
        let (shape, into) = (self.shape(length, into.stride)?, into.first.cast());
        let (length, byte, root) = (length as c_int, self.byte(), root as c_int);
        // SAFETY: the caller vouches for the buffers.
        self.call("MPI_Igather", vec![], |_, request| unsafe {
            igather(
                from.cast(),
                length,
                byte,
                into,
                shape.count,
                shape.datatype,
                root,
                comm,
                request,
            )
        })
    }

    /// Without `from`, this rank's piece is in its place already.
    pub unsafe fn allgather(
        &self,
        from: Option<*const u8>,
        into: Pieces,
        length: usize,
    ) -> Result<()> {
        let (iallgather, comm) = (self.mpi.library.functions.iallgather, self.communicator);
        let in_place = self.mpi.library.constants.in_place as *const c_void;
        let from = from.map_or(in_place, |from| from.cast());
        let (shape, into) = (self.shape(length, into.stride)?, into.first.cast());
        let (length, byte) = (length as c_int, self.byte());
        // SAFETY: the caller vouches for the buffers.
        self.call("MPI_Iallgather", vec![], |_, request| unsafe {
            iallgather(from, length, byte, into, shape.count, shape.datatype, comm, request)
        })
    }

    /// Both sides have the same stride.
    pub unsafe fn all_to_all(&self, from: Pieces, into: *mut u8, length: usize) -> Result<()> {
        let (ialltoall, comm) = (self.mpi.library.functions.ialltoall, self.communicator);
        let shape = self.shape(length, from.stride)?;
        let (count, datatype) = (shape.count, shape.datatype);
        // SAFETY: the caller vouches for the buffers.
        self.call("MPI_Ialltoall", vec![], |_, request| unsafe {
            ialltoall(
                from.first.cast(),
                count,
                datatype,
                into.cast(),
                count,
                datatype,
                comm,
                request,
            )
        })
    }

    /// An all-to-all into dense pieces, which leaves this rank's own piece where it is.
    pub unsafe fn trade(&self, from: Pieces, into: *mut u8, length: usize) -> Result<()> {
        let (ialltoallv, comm) = (self.mpi.library.functions.ialltoallv, self.communicator);
        let (members, own) = (self.party.ranks().len(), self.party.position());
        // Plain bytes are MPI's quickest path, but their displacements are `int`s.
        let (shape, step) = match c_int::try_from(from.stride * members) {
            Ok(_) => (self.bytes(length), from.stride as c_int),
            Err(_) => (self.shape(length, from.stride)?, 1),
        };
        let counts = |count| (0..members).map(move |member| if member == own { 0 } else { count });
        let places = |step| (0..members as c_int).map(move |member| member * step);
        let length = length as c_int;
        let layout =
            counts(shape.count).chain(places(step)).chain(counts(length)).chain(places(length));
        self.call("MPI_Ialltoallv", layout.collect(), |layout, request| {
            let [sent, sources, received, targets] =
                std::array::from_fn(|row| layout[row * members..].as_ptr());
            let (from, into, byte) = (from.first.cast(), into.cast(), self.byte());
            // SAFETY: the caller vouches for the buffers, and the request keeps the layout.
            unsafe {
                ialltoallv(
                    from,
                    sent,
                    sources,
                    shape.datatype,
                    into,
                    received,
                    targets,
                    byte,
                    comm,
                    request,
                )
            }
        })
    }
}
