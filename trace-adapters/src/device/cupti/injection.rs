//! Starting CUPTI when the driver starts, and stopping it at exit.

use std::ffi::{CStr, c_int};
use std::path::PathBuf;

use trace_writer::Mode;
use trace_writer::adapter::options::{Adapter, Switch};
use trace_writer::adapter::{self, ProcessLocal};

use super::api::{ANOTHER_SUBSCRIBER, API_DOMAINS, Cupti, Status};
use super::calls;
use super::collector::Collector;

const CUDA: &Adapter = Adapter::by_key("cuda");

/// Set once the process has tried to start CUPTI.
static HAS_TRIED: ProcessLocal<()> = ProcessLocal::new();

/// Why CUPTI could not be started.
#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("libcupti.so.12 or .13 was not found; name it in {}", adapter::CUPTI_VARIABLE)]
    NotFound,
    #[error("{} lacks {function:?}", library.display())]
    LacksFunction { library: PathBuf, function: &'static CStr },
    #[error("{} gave error {status}; it may not suit this driver", library.display())]
    Refused { library: PathBuf, status: Status },
    #[error("another profiler holds CUPTI")]
    Taken,
    #[error("there is no memory")]
    OutOfMemory,
}

/// What the driver calls as it starts. The result is 1, for success, whether or not CUDA is recorded.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    // In the guest, CUPTI's threads and ours start with every signal blocked.
    adapter::within_guest(|_| {
        let Some(config) = adapter::config() else { return };
        let switch = CUDA.switch(config);
        if config.mode() == Mode::Off || switch == Switch::Off {
            return;
        }
        HAS_TRIED.get_or_init(|| {
            if let Err(error) = start() {
                report(&error, switch);
            }
        });
    });
    1
}

/// Notes a failure in the trace. The user is told too if they asked for CUDA, or can do something about it.
fn report(error: &StartError, switch: Switch) {
    let text = format!("CUDA's kernels, copies and calls are not recorded: {error}");
    adapter::note(&text);
    let is_worth_saying = switch == Switch::On || matches!(error, StartError::Taken);
    if is_worth_saying && adapter::launcher_rank().unwrap_or(0) == 0 {
        adapter::say(&text);
    }
}

fn start() -> Result<(), StartError> {
    let (library, path) = adapter::load_cupti().ok_or(StartError::NotFound)?;
    let cupti = Cupti::bind(library)
        .map_err(|function| StartError::LacksFunction { library: path.clone(), function })?;
    let collector = Collector::create(cupti).ok_or(StartError::OutOfMemory)?;
    subscribe(collector).map_err(|status| match status {
        ANOTHER_SUBSCRIBER => StartError::Taken,
        _ => StartError::Refused { library: path, status },
    })?;
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(at_exit) };
    adapter::spawn(c"rtrace-cupti", || collector.flush_until_exit());
    Ok(())
}

/// Asks CUPTI for the program's calls and the device's work. If either fails, the subscription is given up.
fn subscribe(collector: &Collector) -> Result<(), Status> {
    let cupti = &collector.cupti;
    // SAFETY: the callback asks only to be called by CUPTI.
    let subscriber = unsafe { cupti.subscribe(calls::on_call) }?;
    let enable_all = || {
        collector.enable_activities()?;
        for domain in API_DOMAINS {
            cupti.enable_domain(&subscriber, domain)?;
        }
        Ok(())
    };
    let outcome = enable_all();
    if outcome.is_err() {
        cupti.unsubscribe(subscriber);
    }
    outcome
}

extern "C" fn at_exit() {
    let Some(collector) = Collector::get() else { return };
    if calls::is_in_call() {
        // A signal handler has interrupted CUDA, which may be holding what a flush needs.
        adapter::note(
            "the process exited from inside a CUDA call, so its last kernels and copies may be missing",
        );
    } else {
        collector.finish();
    }
}
