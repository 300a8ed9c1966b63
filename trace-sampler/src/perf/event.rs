//! The system calls on one perf event.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::time::Duration;

use perf_event_open_sys::bindings::{self as abi, perf_event_attr};
use perf_event_open_sys::ioctls;

/// An event on one processor, for a thread and all that descend from it.
pub struct Event(File);

fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

impl Event {
    /// Opens an event for the thread `tid`. The members of a `group` count only when all of them can.
    pub fn open(
        mut attributes: perf_event_attr,
        tid: u32,
        cpu: u32,
        group: Option<&Self>,
    ) -> io::Result<Self> {
        let leader = group.map_or(-1, AsRawFd::as_raw_fd);
        let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attributes are a local of the size that they state.
        let result = unsafe {
            perf_event_open_sys::perf_event_open(&mut attributes, tid as i32, cpu as i32, leader, flags)
        };
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(checked(result)?) }))
    }

    /// Sends this event's records to the ring of `owner`, which must be mapped.
    pub fn write_to_ring_of(&self, owner: &Self) -> io::Result<()> {
        // SAFETY: the call takes only descriptors that are open.
        checked(unsafe { ioctls::SET_OUTPUT(self.as_raw_fd(), owner.as_raw_fd()) }).map(drop)
    }

    /// Starts or stops the event, in all threads that have inherited it too.
    pub fn set_enabled(&self, is_enabled: bool) {
        let request = if is_enabled { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: the call takes only numbers. It cannot fail on an open event.
        unsafe { request(self.as_raw_fd(), 0) };
    }

    /// The id that the event's records have.
    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: the pointer is to a local.
        checked(unsafe { ioctls::ID(self.as_raw_fd(), &mut id) })?;
        Ok(id)
    }

    /// What the event has counted so far, in all of its threads.
    pub fn count(&self) -> u64 {
        self.read_counts()[0]
    }

    /// How many of the event's records have found no room, if it was opened to count that.
    pub fn lost_count(&self) -> u64 {
        self.read_counts()[1]
    }

    fn read_counts(&self) -> [u64; 2] {
        let mut words = [[0; size_of::<u64>()]; 2];
        // The kernel fills as many words as the event has, and the others stay 0.
        let _: io::Result<usize> = (&self.0).read(words.as_flattened_mut());
        words.map(u64::from_ne_bytes)
    }
}

impl AsRawFd for Event {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// Waits until any descriptor can be read or has hung up, for at most `timeout`. Returns the `poll` events of each.
pub fn wait_for_any(descriptors: &[RawFd], timeout: Duration) -> Vec<libc::c_short> {
    let mut polled: Vec<libc::pollfd> =
        descriptors.iter().map(|&fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }).collect();
    let milliseconds = timeout.as_micros().div_ceil(1000) as libc::c_int;
    // SAFETY: the pointer and the length are the vector's. After a failure no descriptor has an event.
    unsafe { libc::poll(polled.as_mut_ptr(), polled.len() as libc::nfds_t, milliseconds) };
    polled.into_iter().map(|polled| polled.revents).collect()
}
