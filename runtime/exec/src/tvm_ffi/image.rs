//! Checks a shared library's bytes before the system's loader, which trusts them, maps them.

use elf::ElfBytes;
use elf::abi::{EM_AARCH64, EM_X86_64, ET_DYN};
use elf::endian::AnyEndian;
use meshell_api::{Error, Result};

/// What TVM puts before the name of each function that it exports.
const PREFIX: &str = "__tvm_ffi_";

/// Whether a file that starts with these bytes is machine code.
pub fn is_library(start: &[u8]) -> bool {
    start.starts_with(&elf::abi::ELFMAGIC)
}

/// The kernels that the library `name` exports. Fails unless it is whole and TVM's.
pub fn kernels(name: &str, bytes: &[u8]) -> Result<Vec<String>> {
    let damaged = |why: &dyn std::fmt::Display| {
        Error::value(format!(
            "{name} is truncated or damaged: it has {} bytes, and {why}; export it again",
            bytes.len()
        ))
    };
    let unreadable = |_| damaged(&"its ELF tables are not all there");
    let file = ElfBytes::<AnyEndian>::minimal_parse(bytes).map_err(unreadable)?;
    for segment in file.segments().into_iter().flatten() {
        let end = segment.p_offset.saturating_add(segment.p_filesz);
        if end > bytes.len() as u64 {
            return Err(damaged(&format_args!("a segment ends at byte {end}")));
        }
    }
    let mut exported = vec![];
    if let Some((symbols, names)) = file.dynamic_symbol_table().map_err(unreadable)? {
        for symbol in symbols.iter().filter(|symbol| !symbol.is_undefined()) {
            exported.extend(
                names
                    .get(symbol.st_name as usize)
                    .ok()
                    .and_then(|symbol| symbol.strip_prefix(PREFIX).map(str::to_owned)),
            );
        }
    }
    if file.ehdr.e_type != ET_DYN || exported.is_empty() {
        return Err(Error::value(format!(
            "{name} is machine code, but not a library from export_library of TVM 0.25 or later: \
             it exports no {PREFIX} symbol"
        )));
    }
    let machine = match file.ehdr.e_machine {
        EM_X86_64 => "x86_64",
        EM_AARCH64 => "aarch64",
        _ => std::env::consts::ARCH,
    };
    if machine != std::env::consts::ARCH {
        let ours = std::env::consts::ARCH;
        return Err(Error::value(format!("{name} is for {machine}; compile it for {ours}")));
    }
    exported.retain(|symbol| !symbol.starts_with('_'));
    Ok(exported)
}
