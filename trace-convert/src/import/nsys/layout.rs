//! An export's processes and tracks, with the names and ranks that it gives them.

use std::collections::BTreeMap;

use trace_core::model::meaning::Paradigm;
use trace_core::{Category, TrackKind, meta};

use super::collector::{DEFAULT_DOMAIN, Site, process_of, system_id_of};
use super::communicators::Communicators;
use super::nvtx::{Domain, NvtxLabels};
use super::tables::Tables;
use crate::import::spans::{Layout, Location, ProcessLayout, TIME_BIAS};

/// What the export says about its threads and processes.
#[derive(Default)]
pub struct Labels {
    /// By global id.
    thread_names: BTreeMap<i64, String>,
    process_names: BTreeMap<i64, String>,
    pub nvtx: NvtxLabels,
    /// By process.
    pub ranks: BTreeMap<i64, u32>,
    /// The date at which the export's times are 0.
    start_unix_ns: i64,
}

impl Labels {
    pub fn read(tables: &Tables) -> rusqlite::Result<Self> {
        let mut labels = Self::default();
        tables.read("ThreadNames", "globalTid *nameId", |cells| {
            let thread = cells.number()?;
            labels.thread_names.insert(thread, String::from_utf8_lossy(cells.text()?).into());
            Some(())
        })?;
        tables.read("PROCESSES", "globalPid name", |cells| {
            let process = process_of(cells.number()?);
            labels.process_names.insert(process, String::from_utf8_lossy(cells.text()?).into());
            Some(())
        })?;
        tables.read("MPI_RANKS", "globalTid rank", |cells| {
            let process = process_of(cells.number()?);
            labels.ranks.insert(process, cells.number()? as u32);
            Some(())
        })?;
        tables.read("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", |cells| {
            labels.start_unix_ns = cells.number()?;
            Some(())
        })?;
        Ok(labels)
    }

    /// `sites` has the site of each location.
    pub fn layout(&self, sites: &[Site], communicators: &Communicators, first_rank: u32) -> Layout {
        let mut process_ids: Vec<i64> = sites.iter().map(|site| site.process()).collect();
        process_ids.sort_unstable();
        process_ids.dedup();
        let mut processes = Vec::new();
        for (index, &process) in (0..).zip(&process_ids) {
            let default_rank = first_rank.saturating_add(index);
            processes.push(self.process(process, communicators.of_process(process), default_rank));
        }
        let mut locations = Vec::new();
        for &site in sites {
            let process = process_ids.binary_search(&site.process()).unwrap_or(0);
            locations.push(self.location(site, process));
        }
        Layout {
            processes,
            locations,
            base_ns: 0,
            device_runtime: Paradigm::Cuda,
            rounding_ns: 0,
            more_details: Default::default(),
        }
    }

    fn process(
        &self,
        process: i64,
        communicators: Vec<meta::Communicator>,
        default_rank: u32,
    ) -> ProcessLayout {
        // A launcher or a helper counts with the first rank.
        let ranks = if self.ranks.is_empty() { &self.nvtx.ranks } else { &self.ranks };
        let rank = ranks.get(&process).or(ranks.values().min());
        let largest_communicator = communicators.iter().map(|communicator| communicator.members.len()).max();
        let about = meta::Process {
            rank: rank.copied().unwrap_or(default_rank),
            world_size: largest_communicator.unwrap_or(0) as u32,
            pid: system_id_of(process),
            started: TIME_BIAS as u64,
            started_unix_ns: self.start_unix_ns.max(0) as u64,
            // Each report counts from its own start.
            clock: format!("Nsight Systems {}", self.start_unix_ns),
            command: self.process_names.get(&process).cloned().into_iter().collect(),
            ..Default::default()
        };
        ProcessLayout { about, communicators, has_ended_cleanly: true }
    }

    fn location(&self, site: Site, process: usize) -> Location {
        let location = |name: String, kind| Location {
            process,
            name,
            kind,
            device: 0,
            system_id: 0,
            category: Category::User,
        };
        match site {
            Site::Thread { global_id, domain } => Location {
                system_id: system_id_of(global_id).into(),
                ..location(self.thread_track_name(global_id, domain), TrackKind::Thread)
            },
            Site::Stream { device, stream, .. } => Location {
                device: device as u32,
                system_id: stream as u64,
                ..location(format!("stream {stream}"), TrackKind::Device)
            },
            Site::ProcessRanges { .. } => location("NVTX ranges".into(), TrackKind::Async),
        }
    }

    fn thread_track_name(&self, global_id: i64, domain: i64) -> String {
        let thread = match self.thread_names.get(&global_id) {
            Some(name) => name.clone(),
            None => format!("thread {}", system_id_of(global_id)),
        };
        if domain == DEFAULT_DOMAIN {
            return thread;
        }
        match self.nvtx.domains.get(&Domain { process: process_of(global_id), number: domain }) {
            Some(name) => format!("{thread}: {name}"),
            None => format!("{thread}: domain {domain}"),
        }
    }
}
