//! The options in the `RTRACE` variable. `docs/configuration.md` describes each.

mod filter;
mod lama;

use std::path::{Path, PathBuf};

use trace_core::ring::Slot;

use crate::identity::text_variable;
pub use filter::Filter;

const SLOT: u64 = size_of::<Slot>() as u64;

/// Each option, and how it is written.
const OPTIONS: [(&str, &str); 23] = [
    ("off", "off, with no value"),
    ("trace", "trace, with no value"),
    ("time", "time, with no value"),
    ("both", "both, with no value"),
    ("threads", "threads=all or threads=main"),
    ("prefix", "the start of a file's name, such as prefix=solver"),
    ("include", "names or globs, such as include=solve,MPI_*"),
    ("exclude", "names or globs, such as exclude=tiny_*,std::*"),
    ("depth", "a number of levels from 1, such as depth=8"),
    ("throttle", "throttle, or a count of calls and a mean time, such as throttle=100000,10us"),
    ("paused", "paused, with no value"),
    ("buffer", "a size from 4K to 1G, such as buffer=16M"),
    ("max-size", "a size of 16K or more, such as max-size=2G"),
    ("mpi", "mpi=auto or mpi=off"),
    ("sync-clocks", "sync-clocks, with no value"),
    ("openmp", "openmp=auto or openmp=off"),
    ("libomp", "libomp, or the library's path, such as libomp=/opt/llvm/lib/libomp.so"),
    ("kokkos", "kokkos, kokkos=auto or kokkos=off"),
    ("cuda", "cuda, cuda=auto or cuda=off"),
    ("nvtx", "nvtx=auto or nvtx=off"),
    ("opencl", "opencl=auto or opencl=off"),
    ("clock", "clock=auto or clock=monotonic"),
    ("write", "write=auto, write=mapped or write=plain"),
];

/// What a process keeps of its regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Nothing.
    Off = 0,
    /// Every event, in a trace.
    Trace = 1,
    /// Totals for each thread and region, in a time table.
    Time = 2,
    /// A trace and a time table.
    Both = 3,
}

impl Mode {
    pub(crate) fn from_code(code: u32) -> Self {
        [Self::Off, Self::Trace, Self::Time, Self::Both][code as usize % 4]
    }

    pub(crate) fn has(self, part: Self) -> bool {
        self as u32 & part as u32 != 0
    }
}

/// Whether `rtrace record` follows a runtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Switch {
    /// If the program uses it.
    #[default]
    Auto,
    /// The same, but the user expects it, so it is worth a warning.
    On,
    /// No.
    Off,
}

/// A region is throttled once so many calls in a row have a mean under so many nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Throttle {
    pub calls: u64,
    pub mean_ns: u64,
}

/// The options of one process.
#[derive(Debug, Default)]
pub struct Config {
    off: bool,
    /// The modes that were named.
    modes: u32,
    pub(crate) main_thread_only: bool,
    prefix: PathBuf,
    pub(crate) filter: Filter,
    pub(crate) depth: Option<u32>,
    pub(crate) throttle: Option<Throttle>,
    pub(crate) paused: bool,
    ring_slots: Option<u64>,
    /// The most bytes in the trace.
    pub max_size: Option<u64>,
    /// Whether to record MPI's calls.
    pub mpi: Switch,
    /// Whether ranks compare their clocks, with messages of the tracer's own.
    pub sync_clocks: bool,
    /// Whether to be the OpenMP runtime's tool.
    pub openmp: Switch,
    /// LLVM's OpenMP runtime, to use in place of GCC's. Empty means wherever it is found.
    pub libomp: Option<PathBuf>,
    /// Whether to be Kokkos's tool.
    pub kokkos: Switch,
    /// Whether to collect CUDA's activity.
    pub cuda: Switch,
    /// Whether to take NVTX's ranges.
    pub nvtx: Switch,
    /// Whether to follow OpenCL's queues.
    pub opencl: Switch,
    pub(crate) monotonic_clock: bool,
    /// Whether to map the trace, if the user has decided.
    pub(crate) mapped: Option<bool>,
}

/// The options in `RTRACE`, or else those in `LAMA_TRACE` with a complaint about each that has no
/// equal here.
pub fn inherited_options() -> (Vec<String>, Vec<String>) {
    match (text_variable("RTRACE"), text_variable("LAMA_TRACE")) {
        (None, Some(text)) => lama::translate(&text),
        (text, _) => (split_options(&text.unwrap_or_default()), Vec::new()),
    }
}

impl Config {
    /// The configuration, and a complaint about each option that it leaves out.
    pub fn new(options: &[String]) -> (Self, Vec<String>) {
        let mut config = Self::default();
        let set =
            |option: &String| Some(format!("ignoring \"{option}\" in RTRACE: {}", config.set(option).err()?));
        let complaints = options.iter().filter_map(set).collect();
        (config, complaints)
    }

    /// Applies one option, or says what is wrong with it.
    pub fn set(&mut self, option: &str) -> Result<(), String> {
        let (key, value) = option.split_once('=').unwrap_or((option, ""));
        let key = key.trim().to_ascii_lowercase().replace('_', "-");
        if key.contains([',', ';', ' ']) {
            return Err("options are separated by a colon".into());
        }
        let Some((_, form)) = OPTIONS.iter().find(|(name, _)| *name == key) else {
            return Err(format!(
                "there is no such option; the nearest is \"{}\"",
                nearest(&key, OPTIONS.map(|(name, _)| name))
            ));
        };
        self.set_known(&key, value.trim()).ok_or_else(|| format!("expected {form}"))
    }

    fn set_known(&mut self, key: &str, value: &str) -> Option<()> {
        match (key, value.to_ascii_lowercase().as_str()) {
            ("off", "") => self.off = true,
            ("trace", "") => self.modes |= Mode::Trace as u32,
            ("time", "") => self.modes |= Mode::Time as u32,
            ("both", "") => self.modes |= Mode::Both as u32,
            ("paused", "") => self.paused = true,
            ("throttle", rule) => self.throttle = Some(parse_throttle(rule)?),
            ("cuda", "" | "on") => self.cuda = Switch::On,
            ("kokkos", "" | "on") => self.kokkos = Switch::On,
            ("sync-clocks", "") => self.sync_clocks = true,
            ("libomp", _) => self.libomp = Some(unescape(value).into()),
            ("mpi" | "openmp" | "kokkos" | "cuda" | "nvtx" | "opencl", how @ ("auto" | "off")) => {
                let switch = match key {
                    "mpi" => &mut self.mpi,
                    "openmp" => &mut self.openmp,
                    "kokkos" => &mut self.kokkos,
                    "cuda" => &mut self.cuda,
                    "nvtx" => &mut self.nvtx,
                    _ => &mut self.opencl,
                };
                *switch = if how == "off" { Switch::Off } else { Switch::Auto };
            }
            (_, "") => return None,
            ("threads", threads @ ("all" | "main")) => self.main_thread_only = threads == "main",
            ("prefix", _) => self.prefix = unescape(value).into(),
            ("include", _) => self.filter.include(value)?,
            ("exclude", _) => self.filter.exclude(value)?,
            ("depth", depth) => self.depth = Some(depth.parse().ok().filter(|&depth| depth > 0)?),
            ("buffer", size) => {
                let bytes = parse_size(size).filter(|bytes| (4 << 10..=1 << 30).contains(bytes))?;
                self.ring_slots = Some(1 << (bytes / SLOT).ilog2());
            }
            ("max-size", size) => self.max_size = Some(parse_size(size).filter(|&bytes| bytes >= 16 << 10)?),
            ("clock", clock @ ("auto" | "monotonic")) => self.monotonic_clock = clock == "monotonic",
            ("write", "auto") => self.mapped = None,
            ("write", how @ ("mapped" | "plain")) => self.mapped = Some(how == "mapped"),
            _ => return None,
        }
        Some(())
    }

    /// What the process keeps.
    pub fn mode(&self) -> Mode {
        if self.off { Mode::Off } else { Mode::from_code(self.modes.max(Mode::Trace as u32)) }
    }

    /// The most slots in a thread's ring: a power of two.
    pub(crate) fn ring_slots(&self) -> u64 {
        self.ring_slots.unwrap_or((2 << 20) / SLOT)
    }

    /// The prefix as it was given, or nothing.
    pub(crate) fn prefix(&self) -> &str {
        self.prefix.to_str().unwrap_or_default()
    }

    /// The folder that the prefix names, and the start of a file's name in it. Either may be empty.
    pub fn split_prefix(&self) -> (&Path, &str) {
        let (folder, name) = self.prefix().split_at(self.prefix().rfind('/').map_or(0, |slash| slash + 1));
        (Path::new(folder), name)
    }

    /// Whether each event needs a decision, whatever its name.
    pub(crate) fn sieves(&self) -> bool {
        self.depth.is_some() || self.throttle.is_some()
    }
}

fn nearest<const N: usize>(word: &str, names: [&'static str; N]) -> &'static str {
    let word: String = word.chars().take(32).collect();
    let distance = |name: &&str| {
        (word.len() < 3 || !(name.contains(&word) || word.contains(name)), strsim::osa_distance(&word, name))
    };
    names.into_iter().min_by_key(distance).unwrap_or_default()
}

/// Splits at each single colon. A double one, or one behind a backslash, is part of an option.
pub fn split_options(text: &str) -> Vec<String> {
    let (mut options, mut option) = (Vec::new(), String::new());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => option.extend([c, chars.next().unwrap_or(c)]),
            ':' if chars.next_if_eq(&':').is_some() => option.push_str("::"),
            ':' => options.push(std::mem::take(&mut option)),
            _ => option.push(c),
        }
    }
    options.push(option);
    options.retain(|option| !option.trim().is_empty());
    options
}

/// A value that is to be taken as it is, in the form that an option needs.
pub fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace(':', r"\:")
}

fn unescape(value: &str) -> String {
    let mut chars = value.chars();
    std::iter::from_fn(|| chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c }))
        .collect()
}

/// A number such as `1.5`, times the scale of the unit after it.
fn parse_scaled(text: &str, scale_of: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((number.parse::<f64>().ok()? * scale_of(unit.trim())? as f64).round() as u64)
}

fn parse_size(text: &str) -> Option<u64> {
    parse_scaled(text, |unit| {
        let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
        ["", "k", "m", "g", "t"].iter().position(|&known| known == unit).map(|power| 1 << (10 * power))
    })
}

fn parse_throttle(text: &str) -> Option<Throttle> {
    let (calls, time) = text.split_once(',').unwrap_or((text, "10us"));
    let calls =
        if text.is_empty() { 100_000 } else { calls.trim().parse().ok().filter(|&calls| calls > 0)? };
    let scale_of = |unit: &str| {
        let unit = unit.replace(['\u{b5}', '\u{3bc}'], "u");
        ["ns", "us", "ms", "s"]
            .iter()
            .position(|&known| known == unit)
            .map(|power| 1000_u64.pow(power as u32))
    };
    Some(Throttle { calls, mean_ns: parse_scaled(time.trim(), scale_of)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> (Config, Vec<String>) {
        Config::new(&split_options(text))
    }

    #[test]
    fn keys_are_read_in_any_case_and_names_keep_theirs() {
        let (config, complaints) =
            parse("Clock=Monotonic: write = plain:buffer=100KiB:MAX_SIZE=1.5 gb:Prefix=Out/A\\:b:\r");
        assert_eq!((config.monotonic_clock, config.mapped, config.ring_slots()), (true, Some(false), 4096));
        assert_eq!((config.max_size, config.split_prefix()), (Some(3 << 29), (Path::new("Out/"), "A:b")));
        assert!(complaints.is_empty());
    }

    #[test]
    fn modes_add_up_and_off_wins() {
        let modes = ["", "trace", "time", "both", "time:trace", "off:time"].map(|text| parse(text).0.mode());
        assert_eq!(modes, [Mode::Trace, Mode::Trace, Mode::Time, Mode::Both, Mode::Both, Mode::Off]);
    }

    #[test]
    fn a_throttle_has_defaults() {
        let rule = |text| parse(text).0.throttle.map(|rule| (rule.calls, rule.mean_ns));
        assert_eq!(
            [rule("throttle"), rule("throttle=5"), rule("throttle=5, 0.5µs")],
            [(100_000, 10_000), (5, 10_000), (5, 500)].map(Some)
        );
        assert_eq!([rule("throttle=0"), rule("throttle=5,10"), rule("throttle=,1ms")], [None; 3]);
    }

    #[test]
    fn a_bad_option_is_named_and_the_rest_still_count() {
        let (config, complaints) = parse(r"exlcude=std::*\:a:buffer=1:write=plain:time=0:depth=0");
        assert_eq!((config.mapped, config.ring_slots(), config.mode()), (Some(false), 131_072, Mode::Trace));
        assert_eq!(complaints.len(), 4);
        assert!(complaints[0].contains(r"exlcude=std::*\:a") && complaints[1].contains("4K to 1G"));
    }

    #[test]
    fn an_unknown_option_gets_the_nearest() {
        let cases = [
            ("tiem", "time"),
            ("thread=main", "threads"),
            ("pause", "paused"),
            ("size=1G", "max-size"),
            ("max-depth=3", "depth"),
            ("bufer", "buffer"),
        ];
        for (typed, meant) in cases {
            assert!(parse(typed).1[0].ends_with(&format!("\"{meant}\"")), "{:?}", parse(typed).1);
        }
    }
}
