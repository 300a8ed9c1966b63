//! The processors that there are, and this process's limits.
#![allow(unsafe_code)]

use std::fs;

use crate::procfs::cpu_list;

/// The bytes in a page of memory.
pub fn page_bytes() -> usize {
    // SAFETY: the call takes only a number.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The processors that are online.
pub fn online_cpus() -> Vec<u32> {
    let listed = cpu_list(&fs::read_to_string("/sys/devices/system/cpu/online").unwrap_or_default());
    if listed.is_empty() { allowed_cpus() } else { listed }
}

/// The processors that this process may run on now.
pub fn allowed_cpus() -> Vec<u32> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    cpu_list(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or_default())
}

/// Raises this process's limits on descriptors and locked memory as far as it may. Returns the latter, in bytes.
pub fn raise_limits() -> u64 {
    let raise = |resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a local.
        unsafe {
            libc::getrlimit(resource, &mut limit);
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(resource, &limit);
        }
        limit.rlim_cur
    };
    raise(libc::RLIMIT_NOFILE);
    raise(libc::RLIMIT_MEMLOCK)
}
