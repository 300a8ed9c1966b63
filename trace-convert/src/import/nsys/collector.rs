//! Where the readers of all tables put their spans.

use std::path::Path;

use rustc_hash::FxHashMap;
use trace_core::Detail;

use crate::import::spans::{
    Item, NO_END, POINT_END, PackedDetails, RegionClass, Sorter, TIME_BIAS, Texts, kind,
};

/// A global id has a thread's id in this many low bits, and its process's id in as many above them.
const ID_BITS: u32 = 24;
/// Later times are moved here, which keeps them apart from [`NO_END`].
const LATEST_TIME: i64 = NO_END / 2;
/// The NVTX domain of a program that names none. All other calls of a thread share its track.
pub const DEFAULT_DOMAIN: i64 = 0;

/// The part of a thread's or a process's global id that tells the process.
pub fn process_of(global_id: i64) -> i64 {
    global_id >> ID_BITS
}

/// The operating system's id, from a thread's global id or from what [`process_of`] gives.
pub fn system_id_of(id: i64) -> u32 {
    (id & ((1 << ID_BITS) - 1)) as u32
}

/// Where a span is, in the export's terms.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Site {
    /// A thread has a site for each NVTX domain, since the ranges of different domains may cross.
    Thread {
        global_id: i64,
        domain: i64,
    },
    Stream {
        process: i64,
        device: i64,
        stream: i64,
    },
    /// NVTX ranges that belong to no thread.
    ProcessRanges {
        process: i64,
    },
}

impl Site {
    pub fn process(self) -> i64 {
        match self {
            Self::Thread { global_id, .. } => process_of(global_id),
            Self::Stream { process, .. } | Self::ProcessRanges { process } => process,
        }
    }
}

pub struct Collector {
    pub items: Sorter,
    pub texts: Texts,
    /// The details of the next span.
    pub details: PackedDetails,
    /// Indexed by the number of a location.
    pub sites: Vec<Site>,
    locations: FxHashMap<Site, u32>,
    /// How many spans ended before they started.
    pub backward_spans: u64,
    /// How many sends and receives have a peer or a communicator that the export does not give.
    pub unknown_peers: u64,
    /// How many MPI calls come only as NVTX ranges.
    pub mpi_ranges: u64,
}

impl Collector {
    /// A collector whose temporary files go in `dir`.
    pub fn new(dir: &Path) -> Self {
        Self {
            items: Sorter::new(dir),
            texts: Texts::default(),
            details: PackedDetails::default(),
            sites: Vec::new(),
            locations: FxHashMap::default(),
            backward_spans: 0,
            unknown_peers: 0,
            mpi_ranges: 0,
        }
    }

    pub fn location_of(&mut self, site: Site) -> u32 {
        *self.locations.entry(site).or_insert_with(|| {
            self.sites.push(site);
            self.sites.len() as u32 - 1
        })
    }

    /// The location of a thread's calls.
    pub fn thread_location(&mut self, global_id: i64) -> u32 {
        self.location_of(Site::Thread { global_id, domain: DEFAULT_DOMAIN })
    }

    /// Gives the next span an attribute, if it has a value.
    pub fn add_attribute(&mut self, key: &str, value: Option<i64>) {
        if let Some(value) = value {
            let key = self.texts.intern(key.as_bytes());
            self.details.add(Detail::AttributeInt { key, value });
        }
    }

    /// Adds a span with the details that have been given since the last.
    pub fn add_span(&mut self, location: u32, start: i64, end: Option<i64>, name: &[u8], class: RegionClass) {
        if end.is_some_and(|end| end < start) {
            self.backward_spans += 1;
        }
        let start = start.clamp(-TIME_BIAS, LATEST_TIME);
        let end = end.map_or(NO_END, |end| end.clamp(start, LATEST_TIME));
        let name = self.texts.intern_name(name).0;
        self.push(Item { location, name, start, end, kind: kind::SPAN, class, ..Item::default() });
    }

    pub fn add_mark(&mut self, location: u32, time: i64, name: &[u8]) {
        self.details.add(Detail::Mark { name: self.texts.intern_name(name) });
        let start = time.clamp(-TIME_BIAS, LATEST_TIME);
        self.push(Item { location, start, end: POINT_END, kind: kind::POINT, ..Item::default() });
    }

    fn push(&mut self, item: Item) {
        let order = self.items.count();
        self.items.push(Item { order, ..item }, &self.details.words);
        self.details.clear();
    }
}
