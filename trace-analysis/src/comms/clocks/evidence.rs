//! What a run says about its clocks: moments that are known to have come before others.

use trace_core::TIME_LIMIT;
use trace_core::meta::ClockSync;
use trace_core::read::{Cancelled, Process, Run, job_of};

use super::collectives::{CollectiveCall, DataFlow, collective_calls};
use super::moment::{Moment, Precedence};
use crate::base::readers::Readers;
use crate::comms::groups::{self, GroupCollective, Part};
use crate::comms::messages::{Listing, MessageEnd, read_messages};

/// Past this many messages, or calls of collectives, a subset is used.
const MAX_ITEMS: usize = 1 << 21;

/// Pairs of moments that are on different clocks.
#[derive(Default)]
pub struct Evidence {
    /// From messages, collectives and explicit exchanges of the time.
    pub certain: Vec<Precedence>,
    /// From `MPI_Init`, which waits for all ranks in practice and need not.
    pub likely: Vec<Precedence>,
    /// Moments that were about simultaneous, in either order: the ends of `MPI_Init`.
    pub simultaneous: Vec<Precedence>,
    /// From NCCL's and gloo's collectives. Those of an import may be matched wrongly, so no clock is bent for them.
    pub of_groups: Vec<Precedence>,
    /// The ends of those collectives' parts, which are about simultaneous.
    pub group_ends: Vec<Precedence>,
}

impl Evidence {
    pub fn gather(readers: &Readers) -> Result<Self, Cancelled> {
        let run = readers.run;
        let mut evidence = Self::default();
        let moment_of = |end: MessageEnd| Moment::new(&run.processes()[end.track.process], end.time);
        for message in read_messages(readers, &Listing { most: MAX_ITEMS, ..Listing::default() })?.listed {
            evidence.add_certain(moment_of(message.sent), moment_of(message.received));
        }
        for calls in collective_calls(readers, MAX_ITEMS)?.chunk_by(|a, b| a.operation == b.operation) {
            evidence.add_collective(calls);
        }
        for process in run.processes() {
            evidence.add_clock_syncs(run, process);
        }
        for collective in groups::by_sequence(run)? {
            if collective.needs_everyone() && collective.has_one_operation() {
                evidence.add_group_collective(run, &collective);
            }
        }
        let Self { certain, likely, simultaneous, of_groups, group_ends } = &mut evidence;
        for pairs in [certain, likely, simultaneous, of_groups, group_ends] {
            pairs.retain(|pair| pair.before.clock != pair.after.clock);
        }
        Ok(evidence)
    }

    fn add_certain(&mut self, before: Moment, after: Moment) {
        self.certain.push(Precedence { before, after });
    }

    /// Relates each member of one operation to the first, which is the root if there is one.
    fn add_collective(&mut self, calls: &[CollectiveCall]) {
        let [first, others @ ..] = calls else { return };
        // Of the members on the first's clock, the last to come says the most.
        let entries =
            calls.iter().map(|call| call.entered).filter(|entered| entered.clock == first.entered.clock);
        let last_entry = entries.max_by_key(|entered| entered.time).unwrap_or(first.entered);
        for other in others.iter().filter(|other| other.flow == first.flow) {
            let both_ways = [
                Precedence { before: last_entry, after: other.left },
                Precedence { before: other.entered, after: first.left },
            ];
            match first.flow {
                DataFlow::Init => {
                    self.likely.extend(both_ways);
                    self.simultaneous.push(Precedence { before: first.left, after: other.left });
                }
                DataFlow::Everyone => self.certain.extend(both_ways),
                DataFlow::FromRoot if first.is_root => self.add_certain(first.entered, other.left),
                DataFlow::ToRoot if first.is_root => self.add_certain(other.entered, first.left),
                DataFlow::FromRoot | DataFlow::ToRoot => {}
            }
        }
    }

    /// Relates each part of one collective to a part on the lowest clock.
    fn add_group_collective(&mut self, run: &Run, collective: &GroupCollective) {
        let moments = |part: &Part| {
            let process = &run.processes()[part.track.process];
            [part.span.start, part.span.end].map(|time| Moment::new(process, time))
        };
        let all = collective.parts.iter().map(moments);
        let Some([first_start, first_end]) = all.clone().min_by_key(|[start, _]| start.clock) else { return };
        for [start, end] in all {
            self.of_groups.push(Precedence { before: first_start, after: end });
            self.of_groups.push(Precedence { before: start, after: first_end });
            self.group_ends.push(Precedence { before: first_end, after: end });
        }
    }

    /// Adds the readings that `process` took of another rank's clock.
    fn add_clock_syncs(&mut self, run: &Run, process: &Process) {
        for sync in process.clock_syncs.iter().filter(|sync| sync.reference_rank != ClockSync::REAL_TIME) {
            let is_reference = |other: &&Process| {
                let is_of_same_job = job_of(&other.meta.run) == job_of(&process.meta.run);
                other.meta.rank == sync.reference_rank && is_of_same_job && !other.is_only_watched()
            };
            let Some(reference) = run.processes().iter().find(is_reference) else { continue };
            let earliest = sync.local.saturating_sub(sync.error_ns);
            let latest = sync.local.saturating_add(sync.error_ns);
            if latest.max(sync.reference) < TIME_LIMIT {
                let reading = Moment::new(reference, sync.reference);
                self.add_certain(Moment::new(process, earliest), reading);
                self.add_certain(reading, Moment::new(process, latest));
            }
        }
    }
}
