//! Starting CUPTI when the driver starts, and stopping it at exit.

use std::ffi::{CStr, c_int};
use std::path::PathBuf;

use trace_core::meta::Note;
use trace_writer::Mode;
use trace_writer::adapter::options::{Adapter, Switch};
use trace_writer::adapter::{self, Config, LastWords, ProcessLocal};

use super::api::{
    ANOTHER_SUBSCRIBER, API_DOMAINS, Cupti, GRAPH_NODE_CREATED, RESOURCE_DOMAIN, Status, Subscriber,
};
use super::collector::{self, Claim, Collector};
use super::{calls, functions};

/// The ids of CUDA's functions are below this. CUDA 13.0's end at 807.
const CALLBACK_ID_LIMIT: u32 = 2048;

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
    #[error("there is no memory, or no thread can be started")]
    OutOfResources,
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
            if let Err(error) = start(config) {
                report(&error, switch);
            }
        });
    });
    1
}

/// Notes a failure in the trace. The user is told too if they asked for CUDA, or can do something about it.
fn report(error: &StartError, switch: Switch) {
    let text = format!("CUDA's kernels, copies and calls are not recorded: {error}");
    let is_taken = matches!(error, StartError::Taken);
    let flags = if is_taken { Note::LACKS_DEVICE_WORK | Note::INCOMPLETE } else { Note::LACKS_DEVICE_WORK };
    adapter::define(&Note { flags, text: text.clone() });
    let is_worth_saying = switch == Switch::On || is_taken;
    if is_worth_saying && adapter::launcher_rank().unwrap_or(0) == 0 {
        adapter::say(&text);
    }
}

fn start(config: &Config) -> Result<(), StartError> {
    if collector::has_other_client() {
        return Err(StartError::Taken);
    }
    let (library, path) = adapter::load_cupti().ok_or(StartError::NotFound)?;
    let cupti = Cupti::bind(library)
        .map_err(|function| StartError::LacksFunction { library: path.clone(), function })?;
    let collector = Collector::create(cupti).ok_or(StartError::OutOfResources)?;
    let outcome = match subscribe(collector, config) {
        Err(ANOTHER_SUBSCRIBER) => Err(StartError::Taken),
        Err(status) => Err(StartError::Refused { library: path, status }),
        Ok(()) if adapter::spawn(c"rtrace-cupti", || collector.flush_until_exit()) => Ok(()),
        Ok(()) => Err(StartError::OutOfResources),
    };
    if outcome.is_err() {
        collector.unsubscribe();
        collector.stop_collecting();
        return outcome;
    }
    // Another thread may have set CUPTI up meanwhile.
    if collector::has_other_client() {
        collector::step_aside(Claim::Everything);
    }
    static BEFORE_END: fn() = finish;
    adapter::before_process_ends(LastWords::Cuda, &BEFORE_END);
    // An ordinary exit must flush earlier than that, before CUDA's own destructors.
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(at_exit) };
    Ok(())
}

/// Asks CUPTI for the program's calls and the device's work.
fn subscribe(collector: &Collector, config: &Config) -> Result<(), Status> {
    // SAFETY: the callback asks only to be called by CUPTI.
    let subscriber = unsafe { collector.cupti.subscribe(calls::on_call) }?;
    let outcome = collector.start_collecting(config.graph_nodes);
    let outcome = outcome.and_then(|()| enable_callbacks(collector.cupti, &subscriber));
    collector.keep(subscriber);
    outcome
}

fn enable_callbacks(cupti: &Cupti, subscriber: &Subscriber) -> Result<(), Status> {
    for domain in API_DOMAINS {
        cupti.enable_domain(subscriber, domain)?;
        for id in 0..CALLBACK_ID_LIMIT {
            let symbol = cupti.callback_name(domain, id).unwrap_or_default();
            if functions::is_quiet(&symbol.to_string_lossy()) {
                // If CUPTI refuses, the function is recorded like any other.
                let _ = cupti.set_callback(subscriber, domain, id, false);
            }
        }
    }
    cupti.set_callback(subscriber, RESOURCE_DOMAIN, GRAPH_NODE_CREATED, true)
}

extern "C" fn at_exit() {
    finish();
}

fn finish() {
    if let Some(collector) = Collector::get() {
        collector.finish();
    }
}
