//! The waits and the critical path of some time, for a timeline to show. The run is replayed once, onto two shelves.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use trace_core::RunNs;
use trace_core::read::{Cancelled, Run, save_in_cache};

use super::recorder::{Recorder, Waited};
use super::replayed_overlay::{Leg, Overlay, replay_overlay};
use crate::base::remembered::{path_of_answer, remembered};
use crate::base::shelf::{Shelf, ShelfWriter};

/// So many waits, and so many legs, are shelved at most. A view that needs any others takes a replay of its own.
const MOST_SHELVED: usize = 1 << 21;

/// What the shelves lack.
#[derive(Serialize, Deserialize)]
struct Lack {
    /// Shorter waits are missing.
    least_ns: u64,
    /// If the path is cut, where.
    path_end: Option<RunNs>,
}

struct Shelves {
    waits: PathBuf,
    legs: PathBuf,
}

/// The waits of the whole run that touch `within`, and its critical path there. There are at most `most` of each: the
/// longest waits, and the first legs.
pub fn overlay(run: &Run, within: Range<RunNs>, most: usize) -> Result<Overlay, Cancelled> {
    if let Some(shelves) = Shelves::of(run) {
        let lack = remembered(run, &"overlay", || shelves.fill(run))?;
        if let Some(overlay) = shelves.read(&lack, &within, most) {
            return Ok(overlay);
        }
    }
    replay_overlay(run, within, most)
}

impl Shelves {
    fn of(run: &Run) -> Option<Self> {
        Some(Self { waits: path_of_answer(run, &"waits")?, legs: path_of_answer(run, &"legs")? })
    }

    fn fill(&self, run: &Run) -> Result<Lack, Cancelled> {
        let mut whole = replay_overlay(run, 0..RunNs::MAX, MOST_SHELVED)?;
        whole.waits.sort_unstable_by_key(|wait| (wait.from, wait.track));
        // The replay may have met damage.
        if run.pass_cache().is_some() {
            let _ = self.write(&whole);
        }
        Ok(Lack {
            least_ns: whole.least_ns,
            path_end: whole.path.last().filter(|_| whole.is_cut).map(|leg| leg.to),
        })
    }

    /// The longer a wait is, the more it matters.
    fn write(&self, whole: &Overlay) -> io::Result<()> {
        save_in_cache(&self.waits, |file| {
            let mut shelf = ShelfWriter::new(file);
            for &wait in &whole.waits {
                shelf.add(wait, wait.ns().leading_zeros() as usize, [wait.from, wait.to])?;
            }
            shelf.finish()
        })?;
        save_in_cache(&self.legs, |file| {
            let mut shelf = ShelfWriter::new(file);
            for &leg in &whole.path {
                shelf.add(leg, 0, [leg.from, leg.to])?;
            }
            shelf.finish()
        })
    }

    /// `None` if the shelves lack something of the answer.
    fn read(&self, lack: &Lack, within: &Range<RunNs>, most: usize) -> Option<Overlay> {
        let touches = |from: RunNs, to: RunNs| from < within.end && to > within.start;
        let found = Shelf::open(&self.waits)?
            .most_important(within, most, |wait: &Waited| touches(wait.from, wait.to))?;
        if found.len() <= most && lack.least_ns > 0 {
            return None;
        }
        let mut recorder = Recorder::new(within.clone(), most);
        for wait in found {
            recorder.add_wait(wait);
        }
        recorder.waits.sort_unstable_by_key(|wait| (wait.track, wait.from));

        let mut path: Vec<Leg> = Vec::new();
        for block in Shelf::<Leg>::open(&self.legs)?.blocks(0, within) {
            path.extend(block?.into_iter().filter(|leg| touches(leg.from, leg.to)));
            if path.len() > most {
                break;
            }
        }
        let is_cut = path.len() > most;
        if !is_cut && lack.path_end.is_some_and(|end| end < within.end) {
            return None;
        }
        path.truncate(most);
        Some(Overlay { waits: recorder.waits, least_ns: recorder.min_wait_ns, path, is_cut })
    }
}
