//! Requests for what links one track to another: messages, and launches of device work.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_analysis::{self as analysis, Launch, Listing, Message, Scope};
use trace_core::RunNs;
use trace_core::read::Run;

use super::context::Context;
use crate::failure::Failure;

/// The most rows, and the most columns, in the matrix of traffic.
const MAX_MATRIX_SIDE: usize = 256;

/// Asks for every launch of one process.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launches {
    /// The index of the process in the run.
    pub process: usize,
}

impl Launches {
    pub(super) fn answer(&self, context: &Context) -> Result<Vec<Launch>, Failure> {
        let Some(process) = context.run.processes().get(self.process) else {
            return Err(Failure::refused("there is no such process"));
        };
        let mut launches = analysis::lookup::launches(process)?;
        if process.meta.is_imported() {
            launches.extend(analysis::lookup::flows(process)?);
            launches.sort_by_key(|launch| launch.work.start);
        }
        Ok(launches)
    }
}

/// Asks for messages to draw as arrows, and for those of NCCL's and gloo's collectives.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Messages {
    /// About how many to list at most. If there are more, a fair subset is listed.
    pub most: usize,
    /// The time to list them in. `None` is the whole run.
    pub within: Option<Range<RunNs>>,
}

/// Messages in random order, so that any number from the start are a fair subset.
#[derive(Debug, Serialize, Deserialize)]
pub struct Arrows {
    /// All that is known of each message.
    pub messages: Vec<Message>,
    /// As little of each message as tells whether it is in view.
    pub flights: Vec<Flight>,
    /// The fraction of all messages that are listed.
    pub part: f64,
}

/// Where a message's arrow starts and ends.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Flight {
    /// When the message is sent, and when it arrives.
    pub times: [RunNs; 2],
    /// The indexes of the sending and the receiving process.
    pub processes: [u32; 2],
}

impl Flight {
    fn of(message: &Message, run: &Run) -> Self {
        let Message { sent, received, .. } = message;
        Self {
            times: [sent.time_in(run), received.time_in(run)],
            processes: [sent.track.process as u32, received.track.process as u32],
        }
    }
}

impl Messages {
    pub(super) fn answer(&self, context: &Context) -> Result<Arrows, Failure> {
        let listing = Listing { most: self.most, within: self.within.clone(), seed: 0 };
        let (listed, part) = analysis::comms::message_arrows(context.run, self.most, self.within.clone())?;
        let (mut messages, part_of_collectives) = analysis::comms::collective_arrows(context.run, &listing)?;
        messages.extend(listed);
        messages.sort_unstable_by_key(|message| message.lot);
        let flights = messages.iter().map(|message| Flight::of(message, context.run)).collect();
        Ok(Arrows { messages, flights, part: part.min(part_of_collectives) })
    }
}

/// Asks for the matrix of who sends how much to whom.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Traffic {
    /// The part of the run to count.
    pub scope: Scope,
    /// Whether to find the waits too, which takes as long as `rtrace analyze`.
    pub with_waits: bool,
}

/// The answer to [`Traffic`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Matrices {
    /// The messages.
    pub traffic: analysis::Traffic,
    /// If they were asked for, the waits: a row for each block that is waited for, with a cell for each that waits.
    pub waits: Option<Vec<Vec<u64>>>,
}

impl Traffic {
    pub(super) fn answer(&self, context: &Context) -> Result<Matrices, Failure> {
        let traffic = analysis::comms::traffic(context.run, &self.scope, MAX_MATRIX_SIDE)?;
        let mut waits = None;
        if self.with_waits {
            waits = Some(analysis::causality::waits_by_pair(context.run, &self.scope, MAX_MATRIX_SIDE)?);
        }
        Ok(Matrices { traffic, waits })
    }
}
