//! The file through which the processes of a job tell each other to keep a stretch.
//!
//! Dates are counted in *periods*. The file is a ring of slots, and a period is kept if its slot has its number. All who want
//! a period write the same bytes to the same place, so the file needs no lock and never grows.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use trace_core::LocalNs;
use trace_core::flight::{Notices, Policy};
use trace_core::text::{HYDRA_RUN, PART_RUN, run_tag};

use crate::sys::stderr::say;
use crate::sys::{files, time};

const SLOTS: u64 = 1024;
const SLOT_LEN: usize = size_of::<u64>();
/// A slow call with its margins lasts at least this many periods.
const PERIODS_PER_STRETCH: u64 = 16;
const SHORTEST_PERIOD_NS: u64 = 10_000_000;

/// The path of the notices of the job that `run` is, or is one host's part of.
pub fn notices_path(directory: &Path, run: &str) -> PathBuf {
    let is_part = run.starts_with(HYDRA_RUN) || run.starts_with(PART_RUN);
    let job = run.rsplit_once('/').filter(|_| is_part).map_or(run, |(job, _)| job);
    directory.join(format!(".rtrace-{}-slow", run_tag(job)))
}

pub struct NoticeFile {
    path: PathBuf,
    period_ns: u64,
    /// The latest periods that this process has collected, and those that it has announced.
    collected: BTreeSet<u64>,
    announced: BTreeSet<u64>,
    has_warned: bool,
}

impl NoticeFile {
    pub fn new(path: PathBuf, policy: Policy) -> Self {
        let stretch_ns = policy.last_ns + policy.highest_limit_ns.unwrap_or(0);
        Self {
            path,
            period_ns: (stretch_ns / PERIODS_PER_STRETCH).max(SHORTEST_PERIOD_NS),
            collected: BTreeSet::new(),
            announced: BTreeSet::new(),
            has_warned: false,
        }
    }

    /// The first period whose slot no later one may need yet.
    fn oldest_period(&self, date_ns: u64) -> u64 {
        (date_ns / self.period_ns).saturating_sub(SLOTS - 2 * PERIODS_PER_STRETCH)
    }

    fn write(&self, periods: &[u64]) -> io::Result<()> {
        files::check_size_limit(SLOTS * SLOT_LEN as u64)?;
        let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        for period in periods {
            file.write_all_at(&period.to_le_bytes(), period % SLOTS * SLOT_LEN as u64)?;
        }
        Ok(())
    }
}

impl Notices for NoticeFile {
    fn announce(&mut self, stretch: Range<LocalNs>) {
        let now = time::sync_with_real_time();
        let period_of = |time: LocalNs| (time + now.reference).saturating_sub(now.local) / self.period_ns;
        let oldest = self.oldest_period(now.reference);
        let wanted = period_of(stretch.start).max(oldest)..=period_of(stretch.end);
        self.announced = self.announced.split_off(&oldest);
        let new = Vec::from_iter(wanted.filter(|&period| self.announced.insert(period)));
        if new.iter().all(|period| self.collected.contains(period)) {
            return;
        }
        if let Err(cause) = self.write(&new)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            say(&format!(
                "cannot write {}: {cause}; other processes will not keep this one's slow calls",
                self.path.display()
            ));
        }
    }

    fn collect(&mut self) -> Vec<Range<LocalNs>> {
        // There is no file until some call has been slow. It is opened each time, since only that refreshes NFS's cache.
        let bytes = std::fs::read(&self.path).unwrap_or_default();
        let now = time::sync_with_real_time();
        let oldest = self.oldest_period(now.reference);
        self.collected = self.collected.split_off(&oldest);
        let start_of = |period: u64| (period * self.period_ns + now.local).saturating_sub(now.reference);
        let mut stretches = Vec::new();
        for &slot in bytes.as_chunks::<SLOT_LEN>().0 {
            let period = u64::from_le_bytes(slot);
            if (oldest..oldest + 2 * SLOTS).contains(&period) && self.collected.insert(period) {
                // Periods overlap a little, lest the date's drift leave a crack between two.
                stretches.push(start_of(period)..start_of(period + 1) + self.period_ns / 16);
            }
        }
        stretches
    }
}
