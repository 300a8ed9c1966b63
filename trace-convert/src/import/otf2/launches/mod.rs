//! Which call has launched each kernel and copy of a process.
//!
//! Score-P writes no id that ties the two, so their order must tell. Before a process with streams is imported, `scan`
//! lists its launching calls and its work, and `pairing` joins those that can only belong together.

mod pairing;
mod scan;

use std::collections::VecDeque;
use std::path::Path;

use rustc_hash::FxHashMap;
use trace_core::LocalNs;

use super::definitions::Definitions;
use crate::otf2::location;
use pairing::Pair;

/// One location's launching calls or pieces of work, in the order of its records. Each is a start and a link.
#[derive(Default)]
pub struct Links(VecDeque<(LocalNs, u64)>);

impl Links {
    /// The link of the next call or work, which starts at `time`. 0 is no link.
    pub fn take(&mut self, time: LocalNs) -> u64 {
        self.0.pop_front_if(|(start, _)| *start == time).map_or(0, |(_, link)| link)
    }
}

/// The launches of one process.
#[derive(Default)]
pub struct Launches {
    /// By location.
    links: FxHashMap<u64, Links>,
    /// How many kernels and copies have no link.
    pub unlinked_work: u64,
}

impl Launches {
    /// Reads the events of these locations in `folder`, if any of them is a stream.
    pub fn find(definitions: &Definitions, folder: &Path, locations: &[u64]) -> Self {
        let mut launches = Self::default();
        // Our own archive may be a piece of a run, whose first work has lost its calls.
        if definitions.is_ours {
            return launches;
        }
        let (streams, threads): (Vec<u64>, Vec<u64>) =
            locations.iter().partition(|id| definitions.locations[id].kind == location::STREAM);
        let work = scan::read(definitions, folder, &streams);
        if work.is_empty() {
            return launches;
        }
        let calls = scan::read(definitions, folder, &threads);

        let pairs = pairing::pairs(&calls, &work);
        launches.unlinked_work = (work.len() - pairs.len()) as u64;
        let mut links_of_calls = vec![0; calls.len()];
        let mut links_of_work = vec![0; work.len()];
        for (link, Pair { call, work }) in (1..).zip(pairs) {
            links_of_calls[call] = link;
            links_of_work[work] = link;
        }
        for (entry, link) in calls.iter().zip(links_of_calls).chain(work.iter().zip(links_of_work)) {
            launches.links.entry(entry.location).or_default().0.push_back((entry.start, link));
        }
        launches
    }

    /// Takes a location's links out.
    pub fn take_links(&mut self, location: u64) -> Links {
        self.links.remove(&location).unwrap_or_default()
    }
}
