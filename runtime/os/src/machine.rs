//! What this machine is.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};

/// Such as `Debian GNU/Linux 12 (bookworm), Linux 6.1.0, x86_64`.
pub fn describe_machine() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let (release, kernel) = (read("/etc/os-release"), read("/proc/sys/kernel/osrelease"));
    let name = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let name = name.map(|name| format!("{}, ", name.trim_matches('"'))).unwrap_or_default();
    format!("{name}Linux {}, {}", kernel.trim(), std::env::consts::ARCH)
}

/// The model and the features of an x86-64 processor.
pub fn processor() -> Option<String> {
    let file = File::open("/proc/cpuinfo").ok().filter(|_| cfg!(target_arch = "x86_64"))?;
    let first =
        BufReader::new(file).lines().map_while(io::Result::ok).take_while(|it| !it.is_empty());
    let lasting = first.filter(|line| line.starts_with("model") || line.starts_with("flags"));
    Some(lasting.collect::<String>()).filter(|text| text.contains("flags"))
}

pub fn physical_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let (pages, size) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    (pages.max(1) as usize).saturating_mul(size.max(1) as usize)
}

pub fn host_name() -> String {
    let name = fs::read_to_string("/proc/sys/kernel/hostname");
    name.map_or_else(|_| "localhost".to_owned(), |name| name.trim().to_owned())
}

/// The size of the last cache before memory, if the system tells it.
pub fn last_cache_bytes() -> Option<usize> {
    static BYTES: std::sync::LazyLock<Option<usize>> = std::sync::LazyLock::new(|| {
        let size =
            std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").ok()?;
        size.trim().strip_suffix('K')?.parse::<usize>().ok()?.checked_mul(1 << 10)
    });
    *BYTES
}
