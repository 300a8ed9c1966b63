//! Telling which imported files are of one process: copies of each other, or cycles of PyTorch's profiler.

use trace_core::read::Run;
use trace_core::text::stable_hash;
use trace_core::{LocalNs, Paradigm};

/// Who a process is.
#[derive(PartialEq)]
struct Identity {
    pid: u32,
    host: String,
    /// `None` unless the file is of a job with several ranks. Another's rank only says which file it is in.
    rank: Option<u32>,
}

/// What an import holds, in outline.
#[derive(PartialEq)]
pub struct Outline {
    processes: Vec<Identity>,
    /// The time of each track that has events, with their number, sorted.
    tracks: Vec<((LocalNs, LocalNs), u64)>,
    /// The sum of the hashes of all names.
    names_hash: u64,
    is_of_pytorch: bool,
}

impl Outline {
    pub fn of(import: &Run) -> Self {
        let mut outline =
            Self { processes: Vec::new(), tracks: Vec::new(), names_hash: 0, is_of_pytorch: false };
        for process in import.processes() {
            let meta = &process.meta;
            let rank = (meta.world_size > 1).then_some(meta.rank);
            outline.processes.push(Identity { pid: meta.pid, host: meta.host.clone(), rank });
            outline
                .tracks
                .extend(process.tracks.iter().filter_map(|track| Some((track.extent()?, track.records()))));
            for name in process.names().all() {
                outline.names_hash = outline.names_hash.wrapping_add(stable_hash(name.text.as_bytes()));
                outline.is_of_pytorch |= name.meaning.paradigm == Paradigm::PyTorch;
            }
        }
        outline.tracks.sort_unstable();
        outline
    }

    pub fn process_count(&self) -> usize {
        self.processes.len()
    }

    /// When the first event is.
    pub fn start(&self) -> Option<LocalNs> {
        self.tracks.first().map(|&((start, _), _)| start)
    }

    fn end(&self) -> Option<LocalNs> {
        self.tracks.iter().map(|&((_, end), _)| end).max()
    }

    /// Whether this and `other` are what PyTorch recorded of one process at different times.
    pub fn is_other_cycle_than(&self, other: &Self) -> bool {
        let is_same_process = self.processes.len() == 1 && self.processes == other.processes;
        let are_apart = self.end() <= other.start() || other.end() <= self.start();
        self.is_of_pytorch && other.is_of_pytorch && is_same_process && are_apart
    }
}
