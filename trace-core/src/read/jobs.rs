//! Joins the hosts of a job, where its launcher gives each host another run id.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::text::{HYDRA_RUN, PART_RUN};

/// The hosts of one Hydra job start within this many nanoseconds, by their own dates.
const HYDRA_LAUNCH_NS: u64 = 600_000_000_000;

/// The files that have one run id: a whole job's, or those of one of the job's hosts.
#[derive(Default)]
pub(super) struct JobPart {
    pub id: String,
    /// When the part's first process started, in nanoseconds of Unix time.
    pub started: u64,
    pub ranks: BTreeSet<u32>,
    pub files: Vec<PathBuf>,
}

/// The parts that make one run. There is at least one part, and the first began the run.
pub(super) struct LauncherJob {
    pub parts: Vec<JobPart>,
    ranks: BTreeSet<u32>,
}

impl LauncherJob {
    fn new(part: JobPart) -> Self {
        Self { ranks: part.ranks.clone(), parts: vec![part] }
    }

    /// When the job's first process started, in nanoseconds of Unix time.
    pub fn started(&self) -> u64 {
        self.parts[0].started
    }

    /// Whether the job lacks all of the ranks in `part`.
    fn has_room_for(&self, part: &JobPart) -> bool {
        self.ranks.is_disjoint(&part.ranks)
    }

    fn add(&mut self, part: JobPart) {
        self.ranks.extend(&part.ranks);
        self.parts.push(part);
    }

    /// Takes from an earlier job the parts that this one lacks, and that started nearer to this one.
    fn reclaim_from(&mut self, earlier: &mut Self) {
        let earlier_start = earlier.started();
        for part in earlier.parts.split_off(1) {
            let is_nearer = part.started.abs_diff(self.started()) < part.started.abs_diff(earlier_start);
            if is_nearer && self.has_room_for(&part) {
                earlier.ranks.retain(|rank| !part.ranks.contains(rank));
                self.add(part);
            } else {
                earlier.parts.push(part);
            }
        }
    }
}

/// What the ids of a job's hosts have in common, where its launcher gives each host another.
pub fn job_of(run: &str) -> &str {
    if let Some(rest) = run.strip_prefix(HYDRA_RUN)
        && let Some((job, _host)) = rest.split_once('/')
    {
        return job;
    }
    if let Some(rest) = run.strip_prefix(PART_RUN)
        && let Some((job, _host)) = rest.rsplit_once('/')
    {
        return job;
    }
    run
}

/// Makes runs of the parts. Several jobs may have one name, but a job has no rank twice.
pub(super) fn join(mut parts: Vec<JobPart>) -> Vec<LauncherJob> {
    parts.sort_by_key(|part| part.started);
    let mut by_name: BTreeMap<String, Vec<JobPart>> = BTreeMap::new();
    for part in parts {
        by_name.entry(job_of(&part.id).into()).or_default().push(part);
    }
    let mut jobs = Vec::new();
    for parts in by_name.into_values() {
        if parts[0].id.starts_with(PART_RUN) {
            jobs.extend(join_in_turn(parts));
        } else {
            jobs.extend(join_hydra(parts));
        }
    }
    jobs
}

/// Gives each part to the latest job that has room for it, if that job began shortly before the part.
fn join_hydra(parts: Vec<JobPart>) -> Vec<LauncherJob> {
    let mut jobs: Vec<LauncherJob> = Vec::new();
    for part in parts {
        let is_recent = |job: &LauncherJob| job.started().abs_diff(part.started) < HYDRA_LAUNCH_NS;
        match jobs.iter_mut().rev().find(|job| is_recent(job) && job.has_room_for(&part)) {
            Some(job) => job.add(part),
            None => jobs.push(LauncherJob::new(part)),
        }
    }
    jobs
}

/// Gives each host's nth part to the nth job. That rule holds however far the hosts' dates are apart.
fn join_in_turn(parts: Vec<JobPart>) -> Vec<LauncherJob> {
    let mut jobs: Vec<LauncherJob> = Vec::new();
    for part in parts {
        match jobs.iter_mut().find(|job| job.has_room_for(&part)) {
            Some(job) => job.add(part),
            None => jobs.push(LauncherJob::new(part)),
        }
    }
    // A job that one host never joined has taken that host's part of the next job, and so on.
    let mut unchecked = &mut jobs[..];
    while let Some((job, earlier_jobs)) = unchecked.split_last_mut() {
        for earlier in earlier_jobs.iter_mut().rev() {
            job.reclaim_from(earlier);
        }
        unchecked = earlier_jobs;
    }
    jobs
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Joins parts such as `a1@5`, which is host 1 of job `a` and starts after 5 minutes.
    fn joined(parts: &str) -> Vec<String> {
        let part = |text: &str| {
            let (name, minutes) = text.split_once('@').unwrap();
            JobPart {
                id: crate::text::part_of_job("same/name", name),
                started: minutes.parse::<u64>().unwrap() * 60_000_000_000,
                ranks: [name[1..].parse().unwrap()].into(),
                files: Vec::new(),
            }
        };
        let names = |job: &LauncherJob| {
            let names: BTreeSet<&str> =
                job.parts.iter().filter_map(|part| part.id.rsplit('/').next()).collect();
            Vec::from_iter(names).concat()
        };
        join(parts.split(' ').map(part).collect()).iter().map(names).collect()
    }

    #[test]
    fn jobs_with_one_name_keep_their_own_hosts() {
        assert_eq!(joined("a0@0 a1@1 b1@5 b0@6"), ["a0a1", "b0b1"]);
        // Host 1's date is an hour ahead.
        assert_eq!(joined("a0@0 b0@5 a1@60 b1@65"), ["a0a1", "b0b1"]);
        // Host 1 never joined the first job, or the second.
        assert_eq!(joined("a0@0 b1@5 b0@6 c0@10 c1@11"), ["a0", "b0b1", "c0c1"]);
        assert_eq!(joined("a0@0 a1@1 b0@5 c1@10 c0@11"), ["a0a1", "b0", "c0c1"]);
    }
}
