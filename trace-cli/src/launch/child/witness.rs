//! An idle process beside the program, which gets a signal whenever the program does by being in a group or a job.
//!
//! A signal does not say whether it was sent to one process, to its group, or to every process of a Slurm step.
//! Nobody has a reason to signal the witness alone. So if it got a signal too, then so did the program.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use libc::pid_t;
use trace_writer::adapter::{monotonic_ns, process_state};

use super::inherited;
use super::signals::{self, SignalQueue};

/// SIGSTOP cannot be caught, so the witness looks this often whether `rtrace record` has been stopped.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// How long to wait for a witness that may have been stopped itself.
const PATIENCE: Duration = Duration::from_secs(2);

/// A request of one byte: the witness is to report every signal that it has had, and then [`ALL_REPORTED`].
const REPORT_NOW: u8 = 0;
/// A request of one byte: `rtrace record` is about to stop, and is to be continued when the program is.
const STOPPING_WITH_PROGRAM: u8 = 1;
/// The signal number in the report that ends the answer to [`REPORT_NOW`].
const ALL_REPORTED: c_int = 0;

/// The witness's report of a signal that it got.
#[derive(Clone, Copy)]
pub struct WitnessReport {
    pub signal: c_int,
    /// When the witness took the signal, on the monotonic clock.
    pub time: u64,
}

impl WitnessReport {
    /// Sends the report as two words, in one write.
    fn write_to(self, socket: &mut UnixStream) -> io::Result<()> {
        let words = [(self.signal as u64).to_ne_bytes(), self.time.to_ne_bytes()];
        socket.write_all(words.as_flattened())
    }

    fn read_from(socket: &mut UnixStream) -> io::Result<Self> {
        let mut words = [[0; size_of::<u64>()]; 2];
        socket.read_exact(words.as_flattened_mut())?;
        let [signal, time] = words;
        Ok(Self { signal: u64::from_ne_bytes(signal) as c_int, time: u64::from_ne_bytes(time) })
    }
}

/// The parent's hold on the witness, which ends when this is dropped.
pub struct Witness {
    pub pid: pid_t,
    socket: UnixStream,
}

impl Witness {
    /// Forks a witness for a program whose command has `word_count` words. Every signal must be blocked, or the
    /// witness would not live to report it.
    pub fn start(queue: &SignalQueue, program: pid_t, word_count: usize) -> io::Result<Self> {
        let (parent_socket, socket) = UnixStream::pair()?;
        let record = std::process::id() as pid_t;
        // SAFETY: of what another thread might have been using, the child needs only the allocator, which the C
        // library's `fork` leaves sound.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                // SAFETY: the witness has one thread, reads no arguments, and exits below without returning to the
                // code that owns the other descriptors.
                unsafe {
                    // A `pkill` by the program's arguments finds the witness, and one by rtrace's name does not.
                    inherited::rename_process(c"signal-witness", word_count);
                    inherited::close_all_but(&[queue.descriptor(), socket.as_raw_fd()]);
                }
                let mut witness = WitnessProcess { queue, socket, record, program, were_both_stopped: false };
                let _: io::Result<()> = witness.run();
                // SAFETY: the call takes only a number.
                unsafe { libc::_exit(0) }
            }
            pid => Ok(Self { pid, socket: parent_socket }),
        }
    }

    /// The descriptor that can be read while a report is waiting.
    pub fn descriptor(&self) -> RawFd {
        self.socket.as_raw_fd()
    }

    /// The reports that have arrived. Fails once the witness is gone.
    pub fn waiting_reports(&mut self) -> io::Result<Vec<WitnessReport>> {
        self.read_reports(Duration::ZERO)
    }

    /// The reports of every signal that the witness has had until now. Fails once the witness is gone.
    pub fn all_reports(&mut self) -> io::Result<Vec<WitnessReport>> {
        self.socket.write_all(&[REPORT_NOW])?;
        self.read_reports(PATIENCE)
    }

    /// Reads the reports that have arrived, and waits for more until [`ALL_REPORTED`] or the end of `patience`.
    fn read_reports(&mut self, patience: Duration) -> io::Result<Vec<WitnessReport>> {
        let mut deadline = Instant::now() + patience;
        let mut reports = Vec::new();
        loop {
            let timeout = deadline.saturating_duration_since(Instant::now());
            if signals::wait_for_any([self.descriptor()], timeout).is_empty() {
                return Ok(reports);
            }
            let report = WitnessReport::read_from(&mut self.socket)?;
            if report.signal == ALL_REPORTED {
                deadline = Instant::now();
            } else {
                reports.push(report);
            }
        }
    }

    /// Says that this process is about to stop because the program has, and is to go on when the program does.
    pub fn announce_stop(&mut self) -> io::Result<()> {
        self.socket.write_all(&[STOPPING_WITH_PROGRAM])
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        signals::send(self.pid, libc::SIGKILL);
        // SAFETY: the witness is a child that has not been reaped, and a null status is allowed.
        unsafe { libc::waitpid(self.pid, std::ptr::null_mut(), 0) };
    }
}

fn is_stopped(process: pid_t) -> bool {
    process_state(process as u32) == Some('T')
}

/// The state of the witness itself, in the forked process.
struct WitnessProcess<'a> {
    queue: &'a SignalQueue,
    socket: UnixStream,
    /// The process of `rtrace record`.
    record: pid_t,
    program: pid_t,
    /// Whether `rtrace record` and the program were last seen stopped together.
    were_both_stopped: bool,
}

impl WitnessProcess<'_> {
    /// Reports signals and answers requests, until `rtrace record` is gone.
    fn run(&mut self) -> io::Result<()> {
        let descriptors = [self.queue.descriptor(), self.socket.as_raw_fd()];
        loop {
            let ready = signals::wait_for_any(descriptors, LOOK_EVERY);
            if ready.contains(&self.socket.as_raw_fd()) {
                self.answer_request()?;
            }
            self.report_signals()?;
            if ready.is_empty() {
                self.keep_stops_in_step()?;
            }
        }
    }

    fn answer_request(&mut self) -> io::Result<()> {
        let mut request = [0];
        self.socket.read_exact(&mut request)?;
        if request == [STOPPING_WITH_PROGRAM] {
            self.were_both_stopped = true;
            return Ok(());
        }
        self.report_signals()?;
        self.report(ALL_REPORTED)
    }

    fn report(&mut self, signal: c_int) -> io::Result<()> {
        WitnessReport { signal, time: monotonic_ns() }.write_to(&mut self.socket)
    }

    /// Reports each signal that is waiting, and says whether SIGCONT was among them.
    fn report_signals(&mut self) -> io::Result<bool> {
        let mut was_continued = false;
        while let Some(signal) = self.queue.take() {
            was_continued |= signal.number() == libc::SIGCONT;
            self.report(signal.number())?;
        }
        Ok(was_continued)
    }

    /// Stops the program if `rtrace record` alone was stopped, and continues `rtrace record` if the program alone was
    /// continued.
    fn keep_stops_in_step(&mut self) -> io::Result<()> {
        if !is_stopped(self.record) {
            self.were_both_stopped = false;
        } else if is_stopped(self.program) {
            self.were_both_stopped = true;
        } else if self.were_both_stopped {
            signals::send(self.record, libc::SIGCONT);
        } else {
            signals::send(self.program, libc::SIGSTOP);
            // The whole group may have been continued since `rtrace record` was seen to be stopped.
            if self.report_signals()? {
                signals::send(self.program, libc::SIGCONT);
            }
        }
        Ok(())
    }
}
