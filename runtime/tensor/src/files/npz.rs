//! The listing of an `.npz` file: a zip archive of `.npy` members.

use super::entry::{Entry, Member, Source};
use super::{bad_file, npy};
use meshell_api::Result;
use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

pub(super) const MAGICS: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];

/// The arrays in the archive, in its order.
pub(super) fn list(source: &Arc<Source>, file: File) -> Result<Vec<Entry>> {
    let path = &source.path;
    let damaged = |error: ZipError| {
        bad_file(path, format!("is cut short or damaged, or is not a plain .npz file ({error})"))
    };
    let mut archive = ZipArchive::new(BufReader::with_capacity(512, file)).map_err(damaged)?;
    let names = archive.file_names().map(|name| name.map(String::from));
    let names = names.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    if names.iter().any(|name| name.ends_with("data.pkl")) {
        return Err(super::checkpoint::pickle_error(path));
    }
    let mut entries = Vec::new();
    for (index, file_name) in names.iter().enumerate() {
        let Some(name) = file_name.strip_suffix(".npy") else { continue };
        // The Finder adds these when it makes an archive.
        if name.starts_with("__MACOSX/") {
            continue;
        }
        let wrong =
            |problem: &str| bad_file(path, format!("has a bad member {file_name:?}: {problem}"));
        let mut contents = archive.by_index(index).map_err(damaged)?;
        let member = Member {
            start: contents.data_start().ok_or_else(|| wrong("it has no data"))?,
            stored_size: contents.compressed_size(),
            deflated: contents.compression() != CompressionMethod::Stored,
            crc32: contents.crc32(),
        };
        let (header, offset) =
            npy::read_header(&mut contents).map_err(|problem| wrong(&problem))?;
        let size = if member.deflated { contents.size() } else { member.stored_size };
        if header.nbytes.saturating_add(offset) > size {
            return Err(wrong("it is shorter than its header says"));
        }
        if header.is_loadable() && header.nbytes + offset < size {
            return Err(wrong("it is longer than its header says"));
        }
        let file = Arc::clone(source);
        entries.push(Entry {
            name: name.to_owned(),
            header,
            file,
            offset,
            member: Some(member),
            window: None,
        });
    }
    if entries.is_empty() && !names.is_empty() {
        return Err(bad_file(path, "is a zip archive with no .npy file in it"));
    }
    Ok(entries)
}
