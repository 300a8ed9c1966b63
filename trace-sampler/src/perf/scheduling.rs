//! Where and when one of the sampler's own threads runs.
#![allow(unsafe_code)]

/// A time slice that is shorter than any of Linux's defaults, and long enough for a watcher to finish in.
const SHORT_SLICE_NS: u64 = 400_000;

/// The kernel's `struct sched_attr`, as first published.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime: u64,
    deadline: u64,
    period: u64,
}

/// Binds the calling thread to one processor, and says whether that worked.
pub fn bind_to(cpu: u32) -> bool {
    let mut mask = vec![0_u64; (cpu / u64::BITS) as usize + 1];
    mask[(cpu / u64::BITS) as usize] = 1 << (cpu % u64::BITS);
    // SAFETY: the pointer and the length are the vector's.
    unsafe { libc::syscall(libc::SYS_sched_setaffinity, 0, size_of_val(&mask[..]), mask.as_ptr()) == 0 }
}

/// Asks for short time slices, so that from Linux 6.12 on the calling thread gets its processor as soon as it wakes.
/// Earlier kernels favour a thread that mostly sleeps without being asked.
pub fn ask_for_prompt_waking() {
    let size = size_of::<Attributes>() as u32;
    let mut attributes = Attributes::default();
    // SAFETY: the pointers are to a local of the stated size.
    unsafe {
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0 {
            attributes.runtime = SHORT_SLICE_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

/// How often the calling thread has left its processor.
pub fn own_switches() -> i64 {
    // SAFETY: zeros are a valid `rusage`, and the pointer is to that local.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    usage.ru_nvcsw + usage.ru_nivcsw
}
