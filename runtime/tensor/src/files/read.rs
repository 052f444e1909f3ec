//! Copies a rectangle of a row-major tensor out of a file, front to back.

use super::entry::{Entry, Member};
use super::paths::io_error;
use super::{CHUNK, Progress, bad_file};
use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use meshell_api::{DType, Error, Region, Result};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

/// Skipping fewer bytes than this saves less than the system call costs.
const SMALL_GAP: usize = 512;
/// How much is read at once across small gaps.
const WINDOW: usize = 1 << 16;

/// Fills `into` with `region` of `entry`, whose elements lie in the file as a row-major `shape`.
pub(super) fn region(
    entry: &Entry,
    dtype: DType,
    shape: &[usize],
    region: &Region,
    into: &mut [u8],
    progress: Progress,
) -> Result<()> {
    let file = entry.file.reopen()?;
    if region.is_empty() {
        return Ok(());
    }
    let runs = Runs::new(shape, region, dtype.size());
    let whole = into.len() as u64 == entry.header.nbytes;
    let mut input = Input::new(entry, file, whole)?;
    let (mut window, mut window_start) = (Vec::new(), 0);
    let mut dense_end = 0;
    for (run, offset) in into.chunks_exact_mut(runs.length).zip(runs.offsets()) {
        if offset >= dense_end {
            dense_end = offset + runs.dense_span;
        }
        if runs.dense_span == runs.length || runs.length > WINDOW {
            for (index, chunk) in run.chunks_mut(CHUNK).enumerate() {
                input.read_at(offset + index * CHUNK, chunk, progress)?;
                decode(entry, dtype, chunk);
                progress(chunk.len() as u64)?;
            }
            continue;
        }
        if offset + run.len() > window_start + window.len() {
            // A stream cannot go back, so what the last window held of this run is kept.
            window.drain(..window.len().min(offset - window_start));
            let kept = window.len();
            window.resize(WINDOW.min(dense_end - offset), 0);
            window_start = offset;
            input.read_at(offset + kept, &mut window[kept..], progress)?;
        }
        run.copy_from_slice(&window[offset - window_start..][..run.len()]);
        decode(entry, dtype, run);
        progress(run.len() as u64)?;
    }
    input.finish(progress)
}

/// Brings stored elements into the form that tensors hold.
fn decode(entry: &Entry, dtype: DType, bytes: &mut [u8]) {
    if dtype == DType::Bool {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    } else if entry.header.big_endian != cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
}

/// A region that is not empty, as equally long runs of consecutive bytes.
struct Runs {
    first: usize,
    length: usize,
    /// The count and the stride in bytes of each axis that steps between runs, innermost first.
    steps: Vec<(usize, usize)>,
    /// The bytes covered by each block of runs that only small gaps separate.
    dense_span: usize,
}

impl Runs {
    fn new(shape: &[usize], region: &Region, element_size: usize) -> Self {
        let (mut first, mut length, mut steps) = (0, element_size, Vec::new());
        let mut stride = element_size;
        for (range, extent) in region.0.iter().zip(shape).rev() {
            first += range.start * stride;
            if length == stride {
                length *= range.len();
            } else if range.len() > 1 {
                steps.push((range.len(), stride));
            }
            stride *= extent;
        }
        let mut dense_span = length;
        for &(count, stride) in &steps {
            if stride - dense_span > SMALL_GAP {
                break;
            }
            dense_span += (count - 1) * stride;
        }
        Self { first, length, steps, dense_span }
    }

    /// Where each run starts. It goes on past the last.
    fn offsets(&self) -> impl Iterator<Item = usize> {
        (0..).map(|mut index: usize| {
            self.steps.iter().fold(self.first, |offset, &(count, stride)| {
                let position = index % count;
                index /= count;
                offset + position * stride
            })
        })
    }
}

/// The elements of one entry, read at rising offsets.
struct Input<'a> {
    entry: &'a Entry,
    access: Access,
}

enum Access {
    Direct(File),
    /// A zip member read from its start, which lets its checksum be verified.
    Stream {
        reader: CrcReader<Box<dyn Read>>,
        position: u64,
        crc32: u32,
    },
}

impl<'a> Input<'a> {
    fn new(entry: &'a Entry, mut file: File, whole: bool) -> Result<Self> {
        let access = match entry.member {
            Some(Member { start, stored_size, deflated, crc32 }) if deflated || whole => {
                file.seek(SeekFrom::Start(start)).map_err(|error| failure(entry, &error))?;
                let stored = file.take(stored_size);
                let reader: Box<dyn Read> =
                    if deflated { Box::new(DeflateDecoder::new(stored)) } else { Box::new(stored) };
                Access::Stream { reader: CrcReader::new(reader), position: 0, crc32 }
            }
            _ => Access::Direct(file),
        };
        Ok(Self { entry, access })
    }

    fn read_at(&mut self, offset: usize, into: &mut [u8], progress: Progress) -> Result<()> {
        let entry = self.entry;
        let target = entry.offset + offset as u64;
        let outcome = match &mut self.access {
            Access::Direct(file) => {
                file.read_exact_at(into, target + entry.member.map_or(0, |member| member.start))
            }
            Access::Stream { reader, position, .. } => {
                skip(entry, reader, target - *position, progress)?;
                *position = target + into.len() as u64;
                reader.read_exact(into)
            }
        };
        outcome.map_err(|error| failure(entry, &error))
    }

    fn finish(self, progress: Progress) -> Result<()> {
        let Access::Stream { mut reader, crc32, .. } = self.access else { return Ok(()) };
        skip(self.entry, &mut reader, u64::MAX, progress)?;
        if reader.crc().sum() == crc32 {
            Ok(())
        } else {
            Err(damaged(self.entry, "fails its checksum"))
        }
    }
}

/// Discards `count` bytes, or all that are left.
fn skip(entry: &Entry, reader: &mut dyn Read, mut count: u64, progress: Progress) -> Result<()> {
    while count > 0 {
        let mut piece = reader.take(count.min(CHUNK as u64));
        match io::copy(&mut piece, &mut io::sink()).map_err(|error| failure(entry, &error))? {
            0 => break,
            skipped => count -= skipped,
        }
        progress(0)?;
    }
    Ok(())
}

fn failure(entry: &Entry, error: &io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => io_error("read", entry.path(), error),
        None => damaged(entry, &format!("cannot be read ({error})")),
    }
}

fn damaged(entry: &Entry, problem: &str) -> Error {
    bad_file(entry.path(), format!("is damaged: {:?} {problem}", entry.name))
}
