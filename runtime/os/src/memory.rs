//! Huge pages, and the memory accounts in /proc and /sys.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Asks for huge pages, which make the first touch several times faster. A refusal is harmless.
pub fn advise_huge_pages(start: *mut u8, bytes: usize) {
    // SAFETY: this advice changes no contents, and a bad range is only an error code.
    unsafe {
        libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE);
    }
}

/// What the machine and every enclosing cgroup can still give; `u64::MAX` if none says.
pub fn available_bytes() -> u64 {
    static LIMITED: LazyLock<Vec<Cgroup>> = LazyLock::new(limited_cgroups);
    let machine = kibibytes("/proc/meminfo", "MemAvailable:");
    LIMITED.iter().filter_map(Cgroup::available).chain(machine).min().unwrap_or(u64::MAX)
}

/// The touched part of this process's private memory.
pub fn resident_private_bytes() -> u64 {
    let resident = |key| kibibytes("/proc/self/status", key);
    resident("RssAnon:").or_else(|| resident("VmRSS:")).unwrap_or(0)
}

fn kibibytes(path: &str, key: &str) -> Option<u64> {
    Some(field(&read_to_string(path).ok()?, key)? * 1024)
}

fn field(table: &str, key: &str) -> Option<u64> {
    table.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == key).then(|| words.next()?.parse().ok())?
    })
}

/// The names that one version of cgroups uses.
struct Version {
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The page cache counts as used, but is given up on demand.
    cache: [&'static str; 2],
}

const V1: Version = Version {
    mount: "/sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    cache: ["total_active_file", "total_inactive_file"],
};

const V2: Version = Version {
    mount: "/sys/fs/cgroup",
    limit: "memory.max",
    usage: "memory.current",
    cache: ["active_file", "inactive_file"],
};

struct Cgroup {
    folder: PathBuf,
    version: &'static Version,
}

impl Cgroup {
    fn number(&self, file: &str) -> Option<u64> {
        read_to_string(self.folder.join(file)).ok()?.trim().parse().ok()
    }

    /// Version 1 spells "no limit" as a number near 2^63.
    fn limit(&self) -> Option<u64> {
        self.number(self.version.limit).filter(|&limit| limit < 1 << 62)
    }

    fn available(&self) -> Option<u64> {
        let stat = read_to_string(self.folder.join("memory.stat")).unwrap_or_default();
        let cache = self.version.cache.iter().filter_map(|key| field(&stat, key)).sum();
        let used = self.number(self.version.usage)?.saturating_sub(cache);
        Some(self.limit()?.saturating_sub(used))
    }
}

fn limited_cgroups() -> Vec<Cgroup> {
    let memberships = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let mut found = Vec::new();
    for line in memberships.lines() {
        let mut parts = line.splitn(3, ':').skip(1);
        let (Some(controllers), Some(path)) = (parts.next(), parts.next()) else { continue };
        let version = match controllers {
            "" => &V2,
            _ if controllers.split(',').any(|name| name == "memory") => &V1,
            _ => continue,
        };
        // A container mounts its own group as the root, which is the last of the ancestors.
        let groups = Path::new(path.trim_start_matches('/')).ancestors();
        found
            .extend(groups.map(|at| Cgroup { folder: Path::new(version.mount).join(at), version }));
    }
    found.retain(|group| group.limit().is_some());
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cgroup_has_its_limit_less_what_it_cannot_reclaim() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text| std::fs::write(folder.path().join(name), text).unwrap();
        write("memory.max", "1000\n");
        write("memory.current", "700\n");
        write("memory.stat", "anon 400\ninactive_file 200\nactive_file 100\n");
        let group = Cgroup { folder: folder.path().into(), version: &V2 };
        assert_eq!(group.available(), Some(600));
        write("memory.max", "max\n");
        assert_eq!(group.available(), None);
    }
}
