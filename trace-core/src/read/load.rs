//! Loads one file: its frames, the events left in its rings, and what became of its processes.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::error::Error;
use super::file_names::is_sampler_file;
use super::problem::{DeathCause, Problem, ProblemKind, ProblemLog};
use super::process::{Fate, Process};
use super::process_parts::{ProcessOrigin, ProcessParts};
use super::recover::Recovery;
use super::ring_file::{RingContents, RingFile};
use super::scan::{self, Listing};
use super::source::Source;
use super::time_table;
use super::track::IndexCache;
use crate::format::Definition;
use crate::format::time_table::TimeTable;
use crate::model::meta;
use crate::{MAX_TRACKS, text};

/// A function that says how a process ended, if that was seen from outside the process.
pub type ExitOf<'a> = dyn Fn(&meta::Process) -> Option<meta::Exit> + Sync + 'a;

/// The parts of each process in a file, by the process's number in the file.
type PartsByNumber = BTreeMap<u32, ProcessParts>;

/// A trace with all that its writer left behind.
pub struct LoadedTrace {
    pub processes: Vec<Process>,
    pub rings: RingFile,
    /// The frames made from the rings, which the file does not hold yet.
    pub recovered: Arc<Source>,
    /// Where the file's last whole frame ends.
    pub end: u64,
    /// Whether the file has a whole directory.
    pub is_indexed: bool,
    /// Whether the file has lost its directory, or has bytes that are no frame.
    pub is_damaged: bool,
    /// Whether the file ends before its rings begin.
    pub ends_before_rings: bool,
    pub damage_in_rings: Option<Problem>,
}

impl LoadedTrace {
    /// Loads a trace that is part of no run, in order to check or rewrite it.
    pub fn load_alone(path: &Path) -> Result<Self, Error> {
        Self::load_alone_with_exit(path, &|_| None)
    }

    /// Like [`LoadedTrace::load_alone`]. An exit that `exit_of` knows is added to the recovered frames.
    pub fn load_alone_with_exit(path: &Path, exit_of: &ExitOf) -> Result<Self, Error> {
        FileLoader { path, cache_dir: None, problems: &Arc::default() }.load_trace(exit_of)
    }

    /// Whether the last events of `process` are neither in the file nor in a ring file.
    pub fn lacks_end_of(&self, process: &Process) -> bool {
        let has_no_rings = matches!(self.rings, RingFile::Absent) && !process.has_provisional_samples();
        !process.finished && !self.is_indexed && has_no_rings
    }

    /// What became of a process that has no end frame. `None` means that the process is still running.
    fn fate_of_unfinished(&self, has_note_of_loss: bool) -> Option<Fate> {
        match self.rings {
            RingFile::InUse(_) => None,
            _ if has_note_of_loss && !self.ends_before_rings => Some(Fate::StoppedEarly),
            RingFile::Absent if !self.is_indexed => Some(Fate::Unknown),
            _ => Some(Fate::Died),
        }
    }
}

/// Loads one file of a run.
pub(super) struct FileLoader<'a> {
    pub path: &'a Path,
    /// Where to keep the zoom indexes of a trace that has none.
    pub cache_dir: Option<&'a Path>,
    pub problems: &'a Arc<ProblemLog>,
}

impl FileLoader<'_> {
    /// The processes in the file, which may be a trace or a time table.
    pub fn load_processes(&self) -> Result<Vec<Process>, Error> {
        match time_table::read(self.path)? {
            Some(table) => Ok(vec![self.process_of_time_table(table)]),
            None => Ok(self.load_trace(&|_| None)?.processes),
        }
    }

    fn report(&self, kind: ProblemKind) {
        self.problems.add(Problem::in_file(kind, self.path));
    }

    fn process_of_time_table(&self, table: TimeTable) -> Process {
        let duration_ns = table.duration_ns;
        let mut process = ProcessParts::from_time_table(table).into_process(ProcessOrigin {
            path: self.path,
            number_in_file: 0,
            is_indexed: false,
            index_cache: None,
            problems: self.problems,
        });
        process.table_ns = Some(duration_ns);
        if !process.finished {
            self.problems.add(Problem::new(ProblemKind::UnfinishedTimeTable, process.problem_place()));
        }
        process
    }

    fn load_trace(&self, exit_of: &ExitOf) -> Result<LoadedTrace, Error> {
        let source = Source::file(self.path);
        let header = scan::file_header(self.path, &source)?;
        let file_id = header.file_id.get();
        // The rings are read before the scan, so that a live writer cannot move events from them to a part of the
        // file that the scan has passed.
        let rings = RingFile::find(self.path, file_id);
        let ring_contents = rings.read();
        // For the same reason the file is opened afresh: the flight recorder may have replaced it.
        let source = if matches!(rings, RingFile::InUse(_)) { Source::live_file(self.path) } else { source };

        let listing = scan::list(&source, header.directory.get()).map_err(Error::io(self.path))?;
        let end = listing.end;
        let is_indexed = listing.is_indexed;
        let has_lost_index = header.directory != 0 && !is_indexed;
        if has_lost_index {
            self.report(ProblemKind::OpenedWithoutIndex);
        }
        let is_damaged = has_lost_index || !listing.damaged.is_empty();
        let mut parts = PartsByNumber::new();
        self.sort_frames(listing, &mut parts)?;

        // Only a file that one process wrote has rings, or an exit that somebody saw.
        let first = parts.entry(0).or_default();
        let seen_exit = if is_indexed { None } else { exit_of(&first.meta) };
        let mut recovery = Recovery::default();
        let mut damage_in_rings = None;
        if !first.finished
            && !is_indexed
            && let Some((rings_path, contents)) = ring_contents
            && let Err(cause) = recover_rings(contents, first, seen_exit, &mut recovery)
        {
            let kind = ProblemKind::UnreadableRings { rings: rings_path.into(), cause: cause.to_string() };
            let problem = Problem::in_file(kind, self.path);
            self.problems.add(problem.clone());
            damage_in_rings = Some(problem);
        }
        if let Some(exit) = seen_exit
            && !first.exit.is_some_and(|stored| is_same_outcome(stored, exit))
        {
            exit.append(&mut recovery.frames, 0);
        }
        let recovered = Arc::new(Source::Memory(recovery.frames));
        let recovered_listing = scan::walk(&recovered, 0).map_err(Error::io(self.path))?;
        self.sort_frames(recovered_listing, &mut parts)?;

        let mut trace = LoadedTrace {
            processes: Vec::new(),
            rings,
            recovered,
            end,
            is_indexed,
            is_damaged,
            ends_before_rings: recovery.ends_before_rings,
            damage_in_rings,
        };
        // Writing into a frame's body leaves the checksums as they were.
        let changed_ns = if self.cache_dir.is_some() { source.changed_ns() } else { 0 };
        for (number, parts) in parts {
            // The sampler has not yet said how it samples this process, or that frame is lost.
            if is_sampler_file(self.path) && parts.is_blank() {
                continue;
            }
            let mut process = self.assemble_process(&trace, file_id, number, parts);
            process.fingerprint = text::mix(process.fingerprint ^ changed_ns);
            trace.processes.push(process);
        }
        Ok(trace)
    }

    /// Gives each frame to the process that it belongs to.
    fn sort_frames(&self, listing: Listing, parts: &mut PartsByNumber) -> Result<(), Error> {
        for bytes in listing.damaged {
            self.report(ProblemKind::DamagedBytes { start: bytes.start, end: bytes.end });
        }
        for listed in listing.frames {
            let header = listed.frame.header;
            let offset = listed.frame.offset;
            let kind = match header.kind() {
                Ok(kind) if header.is_known() => kind,
                _ if header.is_required() => {
                    return Err(Error::UnknownFrame { path: self.path.into(), offset });
                }
                _ => continue,
            };
            let process = parts.entry(header.process()).or_default();
            if let Err(cause) = process.add_frame(kind, listed) {
                self.report(ProblemKind::DamagedFrame { offset, cause: cause.to_string() });
            }
            if process.track_count() > MAX_TRACKS {
                return Err(Error::TooManyTracks(self.path.into()));
            }
        }
        Ok(())
    }

    /// Makes the process with this number in `trace`, and reports it if it has no end frame.
    fn assemble_process(
        &self,
        trace: &LoadedTrace,
        file_id: u64,
        number: u32,
        parts: ProcessParts,
    ) -> Process {
        let is_running = matches!(trace.rings, RingFile::InUse(_));
        let index_cache = match self.cache_dir {
            // The index of a trace that is still growing would never be used again.
            Some(dir) if !is_running => {
                Some(IndexCache { dir: dir.into(), process_key: text::mix(file_id) ^ u64::from(number) })
            }
            _ => None,
        };
        let has_note_of_loss = parts.has_note_of_loss();
        let mut process = parts.into_process(ProcessOrigin {
            path: self.path,
            number_in_file: number,
            is_indexed: trace.is_indexed,
            index_cache,
            problems: self.problems,
        });
        // A process in the sampler's own file is judged once it is known whether it has a trace too.
        if !process.finished && !process.has_provisional_samples() {
            process.running = is_running;
            process.fate = trace.fate_of_unfinished(has_note_of_loss);
            self.problems.add(problem_of_unfinished(&process));
        }
        process
    }
}

/// Adds to `recovery` the frames for what the rings of `process` hold.
fn recover_rings(
    contents: io::Result<RingContents>,
    process: &ProcessParts,
    seen_exit: Option<meta::Exit>,
    recovery: &mut Recovery,
) -> io::Result<()> {
    let contents = contents?;
    // A process that has a status and no end frame has called `exec`, at some earlier time.
    let killed_at = match seen_exit {
        Some(exit) if exit.signal != 0 => Some(exit.time),
        _ => None,
    };
    let alive = contents.sign_of_life(&process.meta, killed_at);
    recovery.add_rings(contents, alive, process)
}

fn is_same_outcome(one: meta::Exit, other: meta::Exit) -> bool {
    one.signal == other.signal && one.status == other.status
}

/// The problem of a process that has no end frame.
pub(super) fn problem_of_unfinished(process: &Process) -> Problem {
    let kind = match process.fate {
        None => ProblemKind::StillRunning,
        Some(Fate::StoppedEarly) => ProblemKind::StoppedEarly,
        Some(Fate::Unknown) => ProblemKind::EndUnknown,
        Some(Fate::Died) => ProblemKind::Died(match process.exit {
            Some(exit) if exit.signal != 0 => DeathCause::Signal(exit.signal),
            Some(_) => DeathCause::ExecOrDirectExit,
            None => DeathCause::Unknown,
        }),
    };
    Problem::new(kind, process.problem_place())
}
