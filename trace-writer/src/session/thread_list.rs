//! The threads that record, and their tracks.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::buffer::Track;
use crate::output::Output;
use crate::sys::fork::WipedPage;
use crate::sys::lock::lock;

/// The list's lock is never held while a track's is taken.
#[derive(Default)]
pub struct ThreadList(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    tracks: Vec<Arc<Track>>,
    /// The pages of threads that have ended, for new threads to use.
    spare_pages: Vec<WipedPage>,
    /// The names given to threads that have no track yet, by the system's id for each.
    early_names: HashMap<u64, String>,
    /// How many recording threads have not begun to exit.
    running_count: usize,
}

impl ThreadList {
    /// A page of zeros for a new thread's state, unless there is no memory for one.
    pub fn take_page(&self) -> Option<WipedPage> {
        lock(&self.0).spare_pages.pop().or_else(WipedPage::new)
    }

    /// Adds a running thread, and returns any name that it was given before it had a track.
    pub(super) fn add(&self, system_id: u64, track: Arc<Track>) -> Option<String> {
        let mut contents = lock(&self.0);
        contents.tracks.push(track);
        contents.running_count += 1;
        contents.early_names.remove(&system_id)
    }

    /// Notes that a thread has begun to exit. It keeps its track, since its destructors may record.
    pub(super) fn note_exiting(&self) {
        lock(&self.0).running_count -= 1;
    }

    pub(super) fn remove(&self, track: &Arc<Track>, page: WipedPage) {
        let mut contents = lock(&self.0);
        contents.tracks.retain(|other| !Arc::ptr_eq(other, track));
        contents.spare_pages.push(page.cleared());
    }

    /// Whether any thread records, and has not begun to exit.
    pub(super) fn has_running(&self) -> bool {
        lock(&self.0).running_count > 0
    }

    pub(super) fn tracks(&self) -> Vec<Arc<Track>> {
        lock(&self.0).tracks.clone()
    }

    /// Names the track of the thread with this id, now or when it gets one.
    pub fn name_thread(&self, output: &Output, system_id: u64, name: String) {
        match self.tracks().iter().find(|track| track.system_id() == system_id) {
            Some(track) => track.rename(output, name),
            None => {
                lock(&self.0).early_names.insert(system_id, name);
            }
        }
    }
}
