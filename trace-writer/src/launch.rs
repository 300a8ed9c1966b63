//! What is read from the environment once, on first use, and holds for forked children too.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use trace_core::meta;
use trace_core::text::run_tag;

use crate::config::{self, Config, Mode};
use crate::identity::{self, OUTPUT_VARIABLE, QUIET_VARIABLE};
use crate::sys;
use crate::sys::fork::Inherited;
use crate::sys::guest::{Guest, say, variable};
use crate::{gate, producer};

pub struct Launch {
    pub config: Config,
    pub directory: PathBuf,
    /// The `prefix` option, or else the program's name.
    pub prefix: CString,
    pub run: String,
    pid: u32,
    complaints: Vec<String>,
}

static LAUNCH: Inherited<Launch> = Inherited::new();

impl Launch {
    pub fn get(_: &Guest) -> &'static Self {
        static MET: AtomicBool = AtomicBool::new(false);
        let launch = LAUNCH.get_or_init(Self::read);
        if !MET.swap(true, Ordering::Relaxed) {
            sys::fork::in_children(producer::after_fork);
            if identity::launcher_rank().unwrap_or(0) == 0 {
                launch.complaints.iter().for_each(|complaint| say(complaint));
            }
        }
        launch
    }

    pub fn if_read() -> Option<&'static Self> {
        LAUNCH.get()
    }

    /// Threads that race for their first event may each run this.
    fn read() -> Self {
        let (options, mut complaints) = config::inherited_options();
        let (config, more) = Config::new(&options);
        complaints.extend(more);
        if config.paused && LAUNCH.get().is_none() {
            gate::set_paused(true);
        }
        let output =
            variable(OUTPUT_VARIABLE).map_or(".".into(), |dir| PathBuf::from(OsStr::from_bytes(&dir)));
        let directory: PathBuf = output.join(config.split_prefix().0).components().collect();
        // Absolute, since the program may change directory.
        let directory = std::path::absolute(&directory).unwrap_or(directory);
        let prefix = if config.prefix().is_empty() { program_name() } else { config.prefix().into() };
        let prefix = CString::new(prefix).unwrap_or_default();
        Self { config, directory, prefix, run: identity::run_id(), pid: std::process::id(), complaints }
    }

    /// Whether the options let the calling thread record.
    pub fn admits_thread(&self) -> bool {
        let is_main = || sys::thread_id() == u64::from(std::process::id());
        self.config.mode() != Mode::Off && (!self.config.main_thread_only || is_main())
    }

    /// Whether this process is the one of its job that says where the trace is.
    pub fn announces(&self, process: &meta::Process) -> bool {
        process.rank == 0 && process.pid == self.pid && variable(QUIET_VARIABLE).is_none()
    }

    /// `prefix.tag.rank.pid`: a run's files sort together, and a glob picks them out.
    pub fn file_stem(&self, process: &meta::Process) -> String {
        let name = Some(self.config.split_prefix().1.to_owned()).filter(|name| !name.is_empty());
        format!(
            "{}.{}.r{}.{}",
            name.unwrap_or_else(program_name),
            run_tag(&process.run),
            process.rank,
            process.pid
        )
    }
}

/// The program's name, as far as it is safe in a file's.
fn program_name() -> String {
    let process = meta::Process { command: identity::command_line(), ..Default::default() };
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let program: String = process.program().trim_start_matches('-').chars().take(64).map(safe).collect();
    if program.is_empty() { "program".into() } else { program }
}
