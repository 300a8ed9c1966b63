//! Steps in which each send and each posted receive already says which message it is.
//!
//! That is known only once the receive, and all posted before it, have completed. So they are read ahead.

use std::collections::VecDeque;

use trace_core::read::TrackIndex;

use super::{Atlas, Step, Steps, What};
use crate::messages::{Addresses, End, Numbering, Place};

/// A probe's receive comes within this many steps.
const NEAR: usize = 16;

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

    /// The message that `track` is about to receive, if it is about to receive one.
    pub fn next_receive(&mut self, atlas: &mut Atlas, track: usize) -> Option<Place> {
        (0..NEAR).find_map(|skipped| match *self.peek(atlas, skipped)? {
            Step { track: own, what: What::Detail { detail, place }, .. } if own == track => {
                place.filter(|_| !matches!(detail, trace_core::Detail::Send { .. }))
            }
            _ => None,
        })
    }
}
