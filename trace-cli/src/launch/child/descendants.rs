//! Seeing which of the program's descendants are killed, and when: the ranks of an `mpirun`, say.
//!
//! A process records its own exit status, but cannot record the signal that kills it.

use std::collections::HashMap;
use std::fs;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use trace_core::LocalNs;
use trace_core::meta::{self, Exit};
use trace_writer::adapter::{self, monotonic_ns};

use super::signals::wait_for_any;

/// The period of the search for new processes is the program's age divided by this, within the bounds below.
const AGE_PER_PERIOD: u32 = 10;
const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
const LONGEST_PERIOD: Duration = Duration::from_secs(1);
/// A slow search is followed by a pause of this many times its own length, up to [`MAX_PERIODS_PER_PAUSE`].
const PAUSE_PER_SEARCH: u32 = 50;
const MAX_PERIODS_PER_PAUSE: u32 = 10;

/// A process's end, and the earliest time at which it can have begun. Its id may have been another's before that.
struct Lifetime {
    not_before: LocalNs,
    exit: Exit,
}

/// The ends that were seen, by process id.
#[derive(Default)]
pub struct Exits {
    lifetimes: HashMap<u32, Lifetime>,
    /// What traces call this process's clock. A trace on another clock is from another host, whose ids mean other
    /// processes.
    clock: String,
}

impl Exits {
    fn add(&mut self, pid: u32, not_before: LocalNs, time: LocalNs, status: ExitStatus) {
        let exit = Exit {
            time,
            signal: status.signal().unwrap_or(0) as u32,
            status: status.code().unwrap_or(0) as u32,
        };
        self.lifetimes.insert(pid, Lifetime { not_before, exit });
    }

    /// How the process that wrote a trace ended, if that was seen.
    pub fn of(&self, process: &meta::Process) -> Option<Exit> {
        let lifetime = self.lifetimes.get(&process.pid)?;
        let is_on_this_host = process.clock == self.clock;
        let started_in_lifetime = (lifetime.not_before..=lifetime.exit.time).contains(&process.started);
        (is_on_this_host && started_in_lifetime).then_some(lifetime.exit)
    }
}

struct Descendant {
    /// A descriptor that becomes readable once the process has ended.
    pidfd: OwnedFd,
    /// The earliest time at which the process can have begun.
    not_before: LocalNs,
    /// When a signal was first seen to be ending the process.
    dying_since: Option<LocalNs>,
}

/// Finds the program's descendants from time to time, and notes those that are killed.
pub struct DescendantWatch {
    alive: HashMap<u32, Descendant>,
    exits: Exits,
    began: Instant,
    /// `began`, on the traces' clock.
    began_ns: LocalNs,
    last_search: LocalNs,
    next_search: Instant,
}

impl DescendantWatch {
    /// A watch for a program that is about to start.
    pub fn new() -> Self {
        let began = Instant::now();
        let began_ns = monotonic_ns();
        Self {
            alive: HashMap::new(),
            exits: Exits::default(),
            began,
            began_ns,
            last_search: began_ns,
            next_search: began + SHORTEST_PERIOD,
        }
    }

    /// The descriptors that call for a step when they can be read.
    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        self.alive.values().map(|descendant| descendant.pidfd.as_raw_fd())
    }

    /// When the next step is due at the latest.
    pub fn deadline(&self) -> Instant {
        self.next_search
    }

    /// Notes the descendants that have ended, and looks for new ones if that is due.
    pub fn step(&mut self, program: u32) {
        self.collect_ended();
        let now = Instant::now();
        if now < self.next_search {
            return;
        }
        self.search(program);
        let age = now.duration_since(self.began);
        let period = (age / AGE_PER_PERIOD).clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        let pause = (now.elapsed() * PAUSE_PER_SEARCH).clamp(period, period * MAX_PERIODS_PER_PAUSE);
        self.next_search = now + pause;
    }

    /// All the ends that were seen, once the program itself has ended with `status`.
    pub fn finish(mut self, program: u32, status: ExitStatus) -> Exits {
        self.collect_ended();
        self.exits.add(program, self.began_ns, monotonic_ns(), status);
        self.exits.clock = adapter::clock_name();
        self.exits
    }

    /// Adds the descendants that have begun since the last search.
    fn search(&mut self, program: u32) {
        let not_before = std::mem::replace(&mut self.last_search, monotonic_ns());
        let mut parents: Vec<u32> = self.alive.keys().copied().collect();
        parents.push(program);
        while let Some(parent) = parents.pop() {
            for child in children_of(parent) {
                if !self.alive.contains_key(&child)
                    && is_alive(child)
                    && let Some(pidfd) = open_pidfd(child)
                {
                    self.alive.insert(child, Descendant { pidfd, not_before, dying_since: None });
                    parents.push(child);
                }
            }
        }
    }

    /// Forgets the descendants that have ended, and notes those that a signal has ended.
    ///
    /// Deaths whose order was not seen all get one time, so that no reader takes one of them for the first.
    fn collect_ended(&mut self) {
        let readable = wait_for_any(self.descriptors(), Duration::ZERO);
        let now = monotonic_ns();
        let mut was_any_killed = false;
        let ended = self.alive.extract_if(|_, descendant| readable.contains(&descendant.pidfd.as_raw_fd()));
        for (pid, descendant) in ended {
            let status_of_zombie = adapter::wait_status(pid).map(ExitStatus::from_raw);
            if let Some(status) = status_of_zombie.or_else(|| status_of_reaped(&descendant.pidfd))
                && status.signal().is_some()
            {
                self.exits.add(pid, descendant.not_before, descendant.dying_since.unwrap_or(now), status);
                was_any_killed = true;
            }
        }
        if was_any_killed {
            self.note_the_dying(now);
        }
    }

    /// Gives the time `now` to each descendant that a signal is ending.
    ///
    /// A dying process closes its sockets before its end can be seen. Hydra then kills the other ranks, and one
    /// of those may be gone first.
    fn note_the_dying(&mut self, now: LocalNs) {
        for (&pid, descendant) in &mut self.alive {
            let status = adapter::wait_status(pid).map(ExitStatus::from_raw);
            let status = status.or_else(|| status_of_reaped(&descendant.pidfd));
            // A stopped process has the signal that stopped it for its status.
            let is_stopped = matches!(adapter::process_state(pid), Some('T' | 't'));
            if !is_stopped && status.is_some_and(|status| status.signal().is_some()) {
                descendant.dying_since.get_or_insert(now);
            }
        }
    }
}

/// Whether the process exists and is no zombie.
fn is_alive(pid: u32) -> bool {
    adapter::process_state(pid).is_some_and(|state| state != 'Z')
}

/// The children of all of a process's threads.
fn children_of(pid: u32) -> Vec<u32> {
    let Ok(threads) = fs::read_dir(format!("/proc/{pid}/task")) else { return Vec::new() };
    let mut children = Vec::new();
    for thread in threads.flatten() {
        if let Ok(list) = fs::read_to_string(thread.path().join("children")) {
            children.extend(list.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
    }
    children
}

/// A pidfd for the process, which Linux has from 5.3 on.
fn open_pidfd(pid: u32) -> Option<OwnedFd> {
    // SAFETY: the call takes only numbers.
    let descriptor = unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) };
    if descriptor < 0 {
        return None;
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Some(unsafe { OwnedFd::from_raw_fd(descriptor as RawFd) })
}

/// The status of a process whose parent has collected it, which Linux keeps from 6.15 on.
fn status_of_reaped(pidfd: &OwnedFd) -> Option<ExitStatus> {
    /// The first version of `struct pidfd_info`.
    #[derive(Default)]
    #[repr(C)]
    struct Info {
        mask: u64,
        unused: [u32; 13],
        exit_code: i32,
    }
    const PIDFD_GET_INFO: u32 = 0xc040_ff0b;
    const PIDFD_INFO_EXIT: u64 = 1 << 3;
    let mut info = Info { mask: PIDFD_INFO_EXIT, ..Info::default() };
    // SAFETY: the request's number holds the size of `info`, which is all that the kernel writes.
    let result = unsafe { libc::ioctl(pidfd.as_raw_fd(), PIDFD_GET_INFO as _, &mut info) };
    if result != 0 || info.mask & PIDFD_INFO_EXIT == 0 {
        return None;
    }
    Some(ExitStatus::from_raw(info.exit_code))
}
