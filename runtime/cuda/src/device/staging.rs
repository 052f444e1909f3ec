//! Copies to and from the host, through two halves of a pinned buffer. The host fills or empties
//! one while the GPU works on the other, and the driver never blocks as it would on other memory.

use super::stream::{Event, Stream};
use crate::driver::CUdeviceptr;
use meshell_api::Result;
use meshell_tensor::check_interrupt;
use std::cell::Cell;
use std::ptr::{copy_nonoverlapping, null_mut};
use std::rc::Rc;

const HALF_BYTES: usize = 4 << 20;
const ALIGNMENT: usize = 256;

pub(super) struct Staging {
    stream: Rc<Stream>,
    buffer: *mut u8,
    /// The last copy that uses each half.
    last_uses: [Event; 2],
    /// The half in use, and how much of it is taken. Small copies share it, and so need no wait.
    taken: Cell<(usize, usize)>,
}

impl Staging {
    pub fn new(stream: Rc<Stream>) -> Result<Self> {
        let (driver, mut buffer) = (stream.driver(), null_mut());
        let last_uses = [stream.event()?, stream.event()?];
        // SAFETY: it writes one address.
        let status = unsafe { (driver.cuMemHostAlloc)(&mut buffer, 2 * HALF_BYTES, 0) };
        driver.check("cuMemHostAlloc", status)?;
        Ok(Self { stream, buffer: buffer.cast(), last_uses, taken: Cell::new((0, 0)) })
    }

    /// Room that no queued copy uses, and the event to record after a copy that does.
    fn reserve(&self, bytes: usize) -> Result<(*mut u8, &Event)> {
        let (mut half, mut start) = self.taken.get();
        if start + bytes > HALF_BYTES {
            (half, start) = (1 - half, 0);
            check_interrupt()?;
            self.stream.wait_for(&self.last_uses[half])?;
        }
        self.taken.set((half, (start + bytes).next_multiple_of(ALIGNMENT)));
        Ok((self.buffer.wrapping_add(half * HALF_BYTES + start), &self.last_uses[half]))
    }

    /// # Safety
    /// The device has room for `bytes` at `target`.
    pub unsafe fn upload(&self, target: CUdeviceptr, bytes: &[u8]) -> Result<()> {
        let driver = self.stream.driver();
        for (piece, target) in bytes.chunks(HALF_BYTES).zip((target..).step_by(HALF_BYTES)) {
            let (room, last_use) = self.reserve(piece.len())?;
            let stream = self.stream.enter()?;
            // SAFETY: the room is reserved, and the caller vouches for the target.
            driver.check("cuMemcpyHtoDAsync", unsafe {
                copy_nonoverlapping(piece.as_ptr(), room, piece.len());
                (driver.cuMemcpyHtoDAsync_v2)(target, room.cast(), piece.len(), stream)
            })?;
            self.stream.record(last_use)?;
        }
        Ok(())
    }

    /// # Safety
    /// The device has as many bytes at `source`.
    pub unsafe fn download(&self, bytes: &mut [u8], source: CUdeviceptr) -> Result<()> {
        let driver = self.stream.driver();
        let collect = |(piece, room, arrival): (&mut [u8], *mut u8, &Event)| {
            // SAFETY: the copy into the room has run, and the next one uses the other half.
            let read = |()| unsafe { copy_nonoverlapping(room, piece.as_mut_ptr(), piece.len()) };
            self.stream.wait_for(arrival).map(read)
        };
        let mut under_way = None;
        for (piece, source) in bytes.chunks_mut(HALF_BYTES).zip((source..).step_by(HALF_BYTES)) {
            let (room, last_use) = self.reserve(piece.len())?;
            let stream = self.stream.enter()?;
            // SAFETY: the room is reserved, and the caller vouches for the source.
            driver.check("cuMemcpyDtoHAsync", unsafe {
                (driver.cuMemcpyDtoHAsync_v2)(room.cast(), source, piece.len(), stream)
            })?;
            self.stream.record(last_use)?;
            under_way.replace((piece, room, last_use)).map_or(Ok(()), collect)?;
        }
        under_way.map_or(Ok(()), collect)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if self.stream.can_release() {
            // SAFETY: no copy is queued.
            unsafe { (self.stream.driver().cuMemFreeHost)(self.buffer.cast()) };
        }
    }
}
