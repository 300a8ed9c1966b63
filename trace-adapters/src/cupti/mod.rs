//! Unmodified CUDA programs. The driver loads this library as its injection, which starts CUPTI.
//!
//! API calls come through CUPTI's callbacks, on the calling thread, so they nest in that thread's other
//! regions. Device work comes later, in activity buffers.
#![allow(unsafe_code)]

mod calls;
mod records;

use std::alloc::{self, Layout};
use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::time::Duration;

use trace_writer::adapter::{self, Library, Place, ProcessLocal, Switch, lock};
use trace_writer::{Mode, bindings};

type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, &calls::CallbackData);
type Request = extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
type Complete = unsafe extern "C" fn(usize, u32, *mut u8, usize, usize);

bindings! {
    struct Cupti {
        subscribe = c"cuptiSubscribe"(&mut usize, Callback, *mut c_void);
        unsubscribe = c"cuptiUnsubscribe"(usize);
        enable_domain = c"cuptiEnableDomain"(u32, usize, u32);
        register_buffers = c"cuptiActivityRegisterCallbacks"(Request, Complete);
        enable = c"cuptiActivityEnable"(u32);
        next_record = c"cuptiActivityGetNextRecord"(*mut u8, usize, &mut *const u8);
        dropped_records = c"cuptiActivityGetNumDroppedRecords"(usize, u32, &mut usize);
        flush = c"cuptiActivityFlushAll"(u32);
    }
}

const END_OF_BUFFER: u32 = 12;
const ANOTHER_SUBSCRIBER: u32 = 39;
const FLUSH_FORCED: u32 = 1;
/// A buffer is withheld while any of its work is unfinished, so a small one loses less to a kill.
const BUFFER: Layout = Layout::new::<[u64; 32 << 10]>();
const FLUSH_EVERY: Duration = Duration::from_millis(250);

struct Collector {
    cupti: Cupti,
    /// Held during a flush. It is set once the process is exiting.
    ended: Mutex<bool>,
    started: u64,
}

static COLLECTOR: ProcessLocal<Collector> = ProcessLocal::new();
static TRIED: ProcessLocal<()> = ProcessLocal::new();

enum Failure {
    Missing(String),
    Taken,
}

#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    // In the guest, CUPTI's threads and ours start with every signal blocked.
    adapter::within_guest(|_| {
        let config =
            adapter::config().filter(|config| config.mode() != Mode::Off && config.cuda != Switch::Off)?;
        TRIED.get_or_init(|| {
            let (cause, loud) = match start() {
                Ok(()) => return,
                Err(Failure::Taken) => ("another profiler holds CUPTI".into(), true),
                Err(Failure::Missing(cause)) => (cause, config.cuda == Switch::On),
            };
            let text = format!("CUDA's kernels, copies and calls are not recorded: {cause}");
            adapter::note(&text);
            if loud && adapter::launcher_rank().unwrap_or(0) == 0 {
                adapter::say(&text);
            }
        })
    });
    1
}

fn start() -> Result<(), Failure> {
    let missing = format!("libcupti.so.12 or .13 was not found; name it in {}", adapter::CUPTI_VARIABLE);
    let (library, path) = adapter::load_cupti().ok_or(Failure::Missing(missing))?;
    let cupti = Cupti::bind(library)
        .map_err(|name| Failure::Missing(format!("{} lacks {name:?}", path.display())))?;
    let check = |status: u32| match status {
        0 => Ok(()),
        ANOTHER_SUBSCRIBER => Err(Failure::Taken),
        _ => Err(Failure::Missing(format!(
            "{} gave error {status}; it may not suit this driver",
            path.display()
        ))),
    };
    let collector = COLLECTOR.get_or_init(|| Collector {
        cupti,
        ended: Mutex::new(false),
        started: adapter::monotonic_ns(),
    });
    let collector = collector.ok_or(Failure::Missing("there is no memory".into()))?;
    let (cupti, mut subscriber) = (&collector.cupti, 0);
    // SAFETY: the callbacks have CUPTI's types, and this library is never unloaded.
    unsafe {
        check((cupti.subscribe)(&mut subscriber, calls::on_call, std::ptr::null_mut()))?;
        use_our_clock(library);
        let enabled = check((cupti.register_buffers)(request_buffer, complete_buffer))
            .and_then(|()| records::KINDS.into_iter().try_for_each(|kind| check((cupti.enable)(kind))))
            .and_then(|()| {
                calls::DOMAINS
                    .into_iter()
                    .try_for_each(|domain| check((cupti.enable_domain)(1, subscriber, domain)))
            });
        enabled.inspect_err(|_| _ = (cupti.unsubscribe)(subscriber))?;
        libc::atexit(at_exit);
    }
    // CUPTI by itself hands over only full buffers, which a killed job would lose.
    adapter::spawn(c"rtrace-cupti", || collector.flush_until_exit());
    Ok(())
}

/// Where this fails, times come on the real-time clock, and [`records::Clocks`] moves them.
fn use_our_clock(library: Library) {
    extern "C" fn now() -> u64 {
        adapter::monotonic_ns()
    }
    type Register = unsafe extern "C" fn(extern "C" fn() -> u64) -> u32;
    // SAFETY: the function has this type.
    unsafe {
        library.function::<Register>(c"cuptiActivityRegisterTimestampCallback").map(|register| register(now))
    };
}

impl Collector {
    fn flush_until_exit(&self) {
        loop {
            std::thread::sleep(FLUSH_EVERY);
            let ended = lock(&self.ended);
            if *ended {
                return;
            }
            // SAFETY: it takes only a number, and does not wait for the device.
            unsafe { (self.cupti.flush)(0) };
        }
    }
}

extern "C" fn at_exit() {
    // A forked child has no collector.
    if let Some(collector) = COLLECTOR.get() {
        // A signal handler has interrupted CUDA, which may be holding what a flush needs.
        if calls::is_in_call() {
            adapter::note(
                "the process exited from inside a CUDA call, so its last kernels and copies may be missing",
            );
            return;
        }
        adapter::within_guest(|_| {
            *lock(&collector.ended) = true;
            // SAFETY: as above.
            unsafe { (collector.cupti.flush)(FLUSH_FORCED) };
        });
    }
}

/// Collects what is complete, before a context takes its records with it.
fn flush() {
    // SAFETY: it takes only a number, and does not wait for the device.
    adapter::within_guest(|_| COLLECTOR.get().map(|collector| unsafe { (collector.cupti.flush)(0) }));
}

extern "C" fn request_buffer(buffer: &mut *mut u8, size: &mut usize, most_records: &mut usize) {
    // SAFETY: the layout is not empty. Given null, CUPTI drops records, and counts them.
    *buffer = unsafe { alloc::alloc(BUFFER) };
    (*size, *most_records) = (if buffer.is_null() { 0 } else { BUFFER.size() }, 0);
}

/// # Safety
/// The buffer is from [`request_buffer`], and holds `valid` bytes of records.
unsafe extern "C" fn complete_buffer(
    context: usize,
    stream: u32,
    buffer: *mut u8,
    _size: usize,
    valid: usize,
) {
    let Some(Collector { cupti, started, .. }) = COLLECTOR.get().filter(|_| !buffer.is_null()) else {
        return;
    };
    adapter::within_guest(|_| {
        let mut decoder = records::Decoder::new(records::Clocks::now(*started));
        let (mut record, mut dropped) = (std::ptr::null(), 0);
        // SAFETY: CUPTI steps through its own records, each of which lies within the valid bytes.
        unsafe {
            let status = loop {
                let status =
                    if valid > 0 { (cupti.next_record)(buffer, valid, &mut record) } else { END_OF_BUFFER };
                if status != 0 {
                    break status;
                }
                decoder.record(std::slice::from_raw_parts(
                    record,
                    valid.saturating_sub(record.addr() - buffer.addr()),
                ));
            };
            (cupti.dropped_records)(context, stream, &mut dropped);
            // Nothing can step past an incomplete record, so that one at least is lost.
            dropped += usize::from(status != END_OF_BUFFER);
            alloc::dealloc(buffer, BUFFER);
        }
        if dropped > 0 {
            Place::device(0, u64::MAX, "records that CUPTI dropped").count_dropped(dropped as u64);
        }
    });
}
