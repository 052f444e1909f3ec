//! The header of NumPy's `.npy` format, versions 1 to 3.

use super::entry::{Entry, Header, Source};
use super::{bad_file, truncated};
use meshell_api::{DType, Error, text};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// Only a structured dtype makes a header longer than a few hundred bytes.
const LONGEST_HEADER: u32 = 1 << 20;

/// The first array of an `.npy` file.
pub(super) fn entry(source: Arc<Source>, mut file: File) -> Result<Entry, Error> {
    let path = &source.path;
    let (header, offset) = read_header(&mut file)
        .map_err(|problem| bad_file(path, format!("is a bad .npy file: {problem}")))?;
    let end = offset.saturating_add(header.nbytes);
    if end > source.length {
        return Err(truncated(path, end, source.length));
    }
    // Saving twice to an open file appends an array. Anything else there means that the header's
    // length, dtype or shape is wrong, and so would the elements be.
    let mut next = [0; MAGIC.len()];
    let is_last = end == source.length || !header.is_loadable();
    if !is_last && (file.read_exact_at(&mut next, end).is_err() || next != MAGIC) {
        let extra = text::count((source.length - end) as usize, "byte");
        return Err(bad_file(
            path,
            format!("is damaged: it has {extra} more than its header says"),
        ));
    }
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Entry { name, header, file: source, offset, member: None, window: None })
}

/// Reads a header, and returns it with its length. An error says what is wrong with it.
pub(super) fn read_header(reader: &mut dyn Read) -> Result<(Header, u64), String> {
    let mut read = |bytes: &mut [u8]| {
        reader.read_exact(bytes).map_err(|_| "its header is cut short".to_owned())
    };
    let mut start = [0; 8];
    read(&mut start)?;
    let length_size = match (start.starts_with(MAGIC), start[6]) {
        (false, _) => return Err("it does not start as an .npy file does".into()),
        (true, 1) => 2,
        (true, 2 | 3) => 4,
        (true, version) => return Err(format!("its format version is {version}, not 1, 2 or 3")),
    };
    let mut length = [0; 4];
    read(&mut length[..length_size])?;
    let length = u32::from_le_bytes(length);
    if length > LONGEST_HEADER {
        return Err(format!("its header claims to be {} long", text::bytes(length.into())));
    }
    let mut dict = vec![0; length as usize];
    read(&mut dict)?;
    let header = parse_dict(&String::from_utf8_lossy(&dict))
        .ok_or("its header does not give a possible dtype, order and shape")?;
    Ok((header, (start.len() + length_size + dict.len()) as u64))
}

fn parse_dict(text: &str) -> Option<Header> {
    let (mut descr, mut order, mut shape) = (None, None, None);
    for item in split_items(text.trim().strip_prefix('{')?.strip_suffix('}')?) {
        let (key, value) = item.split_once(':')?;
        *match unquote(key.trim())? {
            "descr" => &mut descr,
            "fortran_order" => &mut order,
            "shape" => &mut shape,
            _ => return None,
        } = Some(value.trim());
    }
    let extents = split_items(shape?.strip_prefix('(')?.strip_suffix(')')?).into_iter();
    // Python 2 wrote `3L`.
    let shape: Vec<usize> =
        extents.map(|extent| extent.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?;
    let column_major = match order? {
        "True" => true,
        "False" => false,
        _ => return None,
    };
    let descr = descr?;
    let (dtype, size) = match unquote(descr) {
        Some(descr) => parse_descr(descr),
        None => descr.starts_with('[').then(|| ("structured".to_owned(), 0))?,
    };
    let nbytes = shape.iter().try_fold(size, |size, &extent| size.checked_mul(extent as u64))?;
    let big_endian = descr.get(1..2) == Some(">");
    Some(Header { dtype, shape, nbytes, narrowed: false, column_major, big_endian })
}

/// Splits at the commas that are outside all brackets and quotes.
fn split_items(text: &str) -> Vec<&str> {
    let (mut depth, mut quote) = (0i32, None);
    let items = text.split(|c| {
        match (c, quote) {
            (_, Some(open)) if c == open => quote = None,
            ('\'' | '"', None) => quote = Some(c),
            ('(' | '[', None) => depth += 1,
            (')' | ']', None) => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && quote.is_none()
    });
    items.map(str::trim).filter(|item| !item.is_empty()).collect()
}

fn unquote(text: &str) -> Option<&str> {
    ['\'', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

/// The name of a dtype, and the size of an element or 0 if that is unknown.
fn parse_descr(descr: &str) -> (String, u64) {
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let known = match descr {
        // These are how ml_dtypes saves the two. Plain bytes would be `|V2`.
        "<V2" => Some(DType::BFloat16),
        "<f1" => Some(DType::Float8E5M2),
        _ => DType::ALL
            .into_iter()
            .find(|&dtype| descr == dtype.name() || type_code(dtype).as_deref() == Some(code)),
    };
    if let Some(dtype) = known {
        return (dtype.name().to_owned(), dtype.size() as u64);
    }
    let size = code.get(1..).and_then(|digits| digits.parse::<u32>().ok()).map_or(0, u64::from);
    match code.chars().next() {
        Some('O') => ("object".to_owned(), 0),
        Some('c') => (format!("complex{}", size * 8), size),
        Some('U') => (descr.to_owned(), size * 4),
        _ => (descr.to_owned(), size),
    }
}

/// Such as `f4`, for the dtypes that NumPy has by itself.
fn type_code(dtype: DType) -> Option<String> {
    let kind = match dtype {
        DType::Bool => 'b',
        DType::Float16 | DType::Float32 | DType::Float64 => 'f',
        _ if dtype.is_signed_int() => 'i',
        _ if dtype.is_unsigned_int() => 'u',
        _ => return None,
    };
    Some(format!("{kind}{}", dtype.size()))
}

/// The version 1 header of a row-major, little-endian array.
pub(super) fn header_bytes(dtype: DType, shape: &[usize]) -> Vec<u8> {
    let descr = match type_code(dtype) {
        Some(code) => format!("{}{code}", if dtype.size() == 1 { '|' } else { '<' }),
        None if dtype == DType::BFloat16 => "<V2".to_owned(),
        // ml_dtypes saves most float8 types alike, as `<V1`, but reads them by name.
        None => dtype.name().to_owned(),
    };
    let shape = text::shape(shape);
    let dict = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}");
    let prefix = MAGIC.len() + 4;
    let length = (prefix + dict.len() + 1).next_multiple_of(64) - prefix;
    let padded = format!("{dict:width$}\n", width = length - 1);
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), padded.as_bytes()].concat()
}
