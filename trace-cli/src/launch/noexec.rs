//! Whether the loader may run code from a folder. The loader skips a preloaded library that it may not run, so
//! nothing would be recorded.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

/// Fails if `folder` is, or would be made, on a file system that is mounted noexec.
pub fn check_not_noexec(folder: &Path) -> io::Result<()> {
    let Some(existing) = folder.ancestors().find_map(|path| File::open(path).ok()) else {
        return Ok(());
    };
    // SAFETY: zeros are a valid `statvfs`, and stay if the call fails. The descriptor is open.
    let flags = unsafe {
        let mut file_system: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(existing.as_raw_fd(), &mut file_system);
        file_system.f_flag
    };
    if flags & libc::ST_NOEXEC != 0 {
        return Err(io::Error::other("it is mounted noexec"));
    }
    Ok(())
}

/// Fails if the library cannot be mapped as code, which a security module such as SELinux may forbid too.
pub fn check_loadable(library: &Path) -> io::Result<()> {
    let file = File::open(library)?;
    let protection = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: the kernel chooses the address, and the mapping is removed without being read.
    unsafe {
        let mapping = libc::mmap(std::ptr::null_mut(), 1, protection, libc::MAP_PRIVATE, file.as_raw_fd(), 0);
        if mapping == libc::MAP_FAILED {
            return Err(io::Error::other(format!("no code may run from it: {}", io::Error::last_os_error())));
        }
        libc::munmap(mapping, 1);
    }
    Ok(())
}
