//! What is often asked of a process, and would each time take a look at all its tracks or communicators.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::track::Track;
use crate::LocalNs;
use crate::model::meta::Communicator;

/// Each answer is worked out when it is first needed. It holds until the process's tracks change.
#[derive(Default)]
pub(super) struct Lookups {
    first_event: OnceLock<Option<LocalNs>>,
    threads: OnceLock<HashMap<u64, usize>>,
    communicators: OnceLock<HashMap<u32, usize>>,
}

impl Lookups {
    pub fn first_event(&self, tracks: &[Track]) -> Option<LocalNs> {
        *self
            .first_event
            .get_or_init(|| tracks.iter().filter_map(Track::extent).map(|(start, _)| start).min())
    }

    /// The last of the threads that have had this id in the system.
    pub fn thread<'a>(&self, tracks: &'a [Track], system_id: u64) -> Option<&'a Track> {
        let indexes = self.threads.get_or_init(|| {
            let threads = tracks.iter().enumerate().filter(|(_, track)| track.is_nested());
            threads.map(|(index, track)| (track.meta.system_id, index)).collect()
        });
        tracks.get(*indexes.get(&system_id)?)
    }

    /// The first of the communicators that have this id.
    pub fn communicator<'a>(&self, communicators: &'a [Communicator], id: u32) -> Option<&'a Communicator> {
        let indexes = self.communicators.get_or_init(|| {
            communicators.iter().enumerate().rev().map(|(index, known)| (known.id, index)).collect()
        });
        communicators.get(*indexes.get(&id)?)
    }
}
