//! The header of a `.safetensors` file.

use super::entry::{Entry, Header, Source};
use super::paths::io_error;
use super::{Planned, bad_file, truncated};
use meshell_api::{DType, Error, Result, text};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;
/// The header follows its length, a little-endian `u64`.
const PREFIX: u64 = 8;

fn stored_dtype(dtype: DType) -> Dtype {
    match dtype {
        DType::Bool => Dtype::BOOL,
        DType::Int8 => Dtype::I8,
        DType::Int16 => Dtype::I16,
        DType::Int32 => Dtype::I32,
        DType::Int64 => Dtype::I64,
        DType::UInt8 => Dtype::U8,
        DType::UInt16 => Dtype::U16,
        DType::UInt32 => Dtype::U32,
        DType::UInt64 => Dtype::U64,
        DType::Float16 => Dtype::F16,
        DType::BFloat16 => Dtype::BF16,
        DType::Float32 => Dtype::F32,
        DType::Float64 => Dtype::F64,
        DType::Float8E4M3Fn => Dtype::F8_E4M3,
        DType::Float8E5M2 => Dtype::F8_E5M2,
    }
}

/// The file's tensors, and its `__metadata__`.
pub(super) fn list(
    source: &Arc<Source>,
    file: &File,
) -> Result<(Vec<Entry>, BTreeMap<String, String>)> {
    let path = &source.path;
    let read = |bytes: &mut [u8], offset: u64| {
        file.read_exact_at(bytes, offset).map_err(|error| io_error("read", path, &error))
    };
    let require = |needed: u64| {
        if needed <= source.length { Ok(()) } else { Err(truncated(path, needed, source.length)) }
    };
    let mut length = [0; PREFIX as usize];
    require(PREFIX)?;
    read(&mut length, 0)?;
    let length = u64::from_le_bytes(length);
    if length > LONGEST_HEADER {
        let claimed = text::bytes(length);
        return Err(bad_file(
            path,
            format!("is not a safetensors file: its header would be {claimed} long"),
        ));
    }
    let data_start = PREFIX + length;
    require(data_start)?;
    let mut json = vec![0; length as usize];
    read(&mut json, PREFIX)?;
    // This checks that the tensors fill their offsets exactly, with no gap or overlap.
    let (listing, mut unknown) = serde_json::from_slice::<Metadata>(&json)
        .map(|listing| (listing, HashMap::new()))
        .or_else(|error| with_unknown_dtypes(&json).ok_or(error))
        .map_err(|error| bad_file(path, format!("has a bad safetensors header: {error}")))?;
    let end = data_start.saturating_add(listing.data_len() as u64);
    require(end)?;
    if end < source.length {
        let extra = source.length - end;
        return Err(bad_file(path, format!("is damaged: {extra} bytes follow its last tensor")));
    }
    let entries = listing.tensors().into_iter().map(|(name, info)| {
        let known = DType::ALL.into_iter().find(|&dtype| stored_dtype(dtype) == info.dtype);
        let (start, end) = info.data_offsets;
        let Listed { dtype, shape, .. } = unknown.remove(&name).unwrap_or_else(|| Listed {
            dtype: known.map_or_else(|| info.dtype.to_string(), |dtype| dtype.to_string()),
            shape: info.shape.clone(),
            data_offsets: info.data_offsets,
        });
        let header = Header {
            dtype,
            shape,
            nbytes: (end - start) as u64,
            narrowed: false,
            column_major: false,
            big_endian: false,
        };
        let offset = data_start + start as u64;
        Entry { name, header, file: Arc::clone(source), offset, member: None, window: None }
    });
    Ok((entries.collect(), listing.metadata().clone().unwrap_or_default().into_iter().collect()))
}

/// A tensor as a header gives it, whatever its dtype.
#[derive(Deserialize)]
struct Listed {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (usize, usize),
}

/// A header that has dtypes newer than the `safetensors` crate. Their tensors are checked as plain
/// bytes, and returned beside it.
fn with_unknown_dtypes(json: &[u8]) -> Option<(Metadata, HashMap<String, Listed>)> {
    let mut header: Map<String, Value> = serde_json::from_slice(json).ok()?;
    let mut unknown = HashMap::new();
    for (name, info) in &mut header {
        let Ok(listed) = Listed::deserialize(&*info) else { continue };
        // One of our own names would be loaded, with a size that nothing has checked.
        if Dtype::deserialize(&info["dtype"]).is_err() && listed.dtype.parse::<DType>().is_err() {
            let (start, end) = listed.data_offsets;
            let size = end.checked_sub(start)?;
            *info = json!({"dtype": "U8", "shape": [size], "data_offsets": [start, end]});
            unknown.insert(name.clone(), listed);
        }
    }
    Some((serde_json::from_value(header.into()).ok()?, unknown))
}

/// Everything that comes before the elements of `tensors`, which are to follow in this order.
pub(super) fn header_bytes<'a>(
    tensors: impl Iterator<Item = &'a Planned>,
    metadata: &BTreeMap<String, String>,
) -> Result<Vec<u8>> {
    let (mut infos, mut end) = (Vec::new(), 0);
    for Planned { name, dtype, shape } in tensors {
        if name == "__metadata__" {
            return Err(Error::value("safetensors reserves the name \"__metadata__\""));
        }
        let start = end;
        end += shape.iter().product::<usize>() * dtype.size();
        let (dtype, shape) = (stored_dtype(*dtype), shape.clone());
        infos.push((name.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) }));
    }
    let metadata = (!metadata.is_empty()).then(|| HashMap::from_iter(metadata.clone()));
    let listing =
        Metadata::new(metadata, infos).map_err(|error| Error::value(error.to_string()))?;
    let mut json = serde_json::to_vec(&listing).map_err(|error| Error::value(error.to_string()))?;
    json.resize(json.len().next_multiple_of(8), b' ');
    Ok([&(json.len() as u64).to_le_bytes()[..], &json].concat())
}
