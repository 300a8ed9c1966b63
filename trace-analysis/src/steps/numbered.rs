//! Steps in which each send and each posted receive already says which message it is.
//!
//! That is known only once the receive, and all posted before it, have completed. So they are read ahead.

use std::collections::VecDeque;

use trace_core::Detail;
use trace_core::read::TrackIndex;

use super::{Atlas, Role, Step, Steps, What};
use crate::messages::{Addresses, End, Numbering, Place};

/// A probe's receive comes within this many steps.
const NEAR: usize = 512;

/// Each with the number of its step.
type Places = Vec<(u64, Place)>;

pub struct NumberedSteps<'a> {
    pub steps: Steps<'a>,
    process: usize,
    addresses: &'a Addresses<'a>,
    numbering: Numbering<Places, Places>,
    ahead: VecDeque<Step>,
    /// How many steps came before those.
    taken: u64,
    /// An operation that is open for this many steps is taken as it was posted.
    most_ahead: usize,
}

impl<'a> NumberedSteps<'a> {
    pub fn new(steps: Steps<'a>, process: usize, addresses: &'a Addresses<'a>, most_ahead: usize) -> Self {
        let numbering = Numbering::new(Vec::new(), Vec::new());
        Self { steps, process, addresses, numbering, ahead: VecDeque::new(), taken: 0, most_ahead }
    }

    /// The step that has `skipped` before it.
    pub fn peek(&mut self, atlas: &mut Atlas, skipped: usize) -> Option<&Step> {
        let wanted = self.taken + skipped as u64;
        while self.ahead.len() <= skipped || self.numbering.oldest_open() <= wanted {
            let mark = self.taken + self.ahead.len() as u64;
            let step = (self.ahead.len() <= self.most_ahead.max(skipped)).then(|| self.steps.next(atlas));
            match step.flatten() {
                Some(step) => {
                    let track = TrackIndex { process: self.process, track: step.track };
                    match step.what {
                        What::Detail { detail, .. } => {
                            self.numbering.add(
                                self.addresses,
                                End { track, time: step.time, depth: 0 },
                                detail,
                                mark,
                            );
                        }
                        What::Leave { .. } => self.numbering.end_call(step.track),
                        _ => {}
                    }
                    self.ahead.push_back(step);
                }
                None if self.numbering.oldest_open() <= wanted => self.numbering.give_up_until(wanted),
                None => return None,
            }
            let (sends, receives) = self.numbering.outputs();
            for (mark, found) in sends.drain(..).chain(receives.drain(..)) {
                if let What::Detail { place, .. } = &mut self.ahead[(mark - self.taken) as usize].what {
                    *place = Some(found);
                }
            }
        }
        self.ahead.get(skipped)
    }

    pub fn next(&mut self, atlas: &mut Atlas) -> Option<Step> {
        self.peek(atlas, 0)?;
        self.taken += 1;
        self.ahead.pop_front()
    }

    /// The message that a probe on `track` has just seen: the next that the thread receives, of those that fit
    /// what the probe `posted`. A poll posts nothing, and has seen nothing if another probe follows.
    pub fn probed(&mut self, atlas: &mut Atlas, track: usize, posted: Option<Detail>) -> Option<Place> {
        let addresses = self.addresses;
        let fits = |(envelope, _): &Place| {
            let Some(Detail::ReceivePosted { communicator, peer, tag, .. }) = posted else { return true };
            addresses.fits(*envelope, communicator, peer, tag)
        };
        for skipped in 0..NEAR {
            match self.peek(atlas, skipped).map(|step| (step.track == track, step.what))? {
                (true, What::Enter { call }) if posted.is_none() && atlas.facts(call).role == Role::Probe => {
                    break;
                }
                (true, What::Detail { detail, place: Some(place) })
                    if !matches!(detail, Detail::Send { .. }) && fits(&place) =>
                {
                    return Some(place);
                }
                _ => {}
            }
        }
        None
    }
}
