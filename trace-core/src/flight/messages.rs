//! The messages of a gap, reduced to what the matching of later ones depends on.
//!
//! Messages are matched by their order, and receives take their places as they are posted. So a gap is counts of messages,
//! with the receives that are still open in their places between them. A process never gives two requests one id.

use std::collections::BTreeMap;

use crate::model::{Detail, TrackId};

/// So many open requests are remembered. A request that the program has freed never ends.
const MOST_REQUESTS: usize = 1 << 16;

/// A communicator, a peer and a tag: the messages that are matched in order with one another.
type Channel = (u32, u32, i64);

#[derive(Clone, Copy, Default)]
struct MessageCounts {
    sends: u64,
    receives: u64,
}

type CountsByChannel = BTreeMap<Channel, MessageCounts>;

/// A receive that was posted in the gap and has not ended.
struct OpenReceive {
    posted: Detail,
    /// The receives that were posted after this one and before the next open one.
    later: CountsByChannel,
}

/// The messages in one track's latest gap.
#[derive(Default)]
struct GapMessages {
    /// The ends of the requests that began outside the gap, by request.
    endings: BTreeMap<u64, Detail>,
    /// All sends, and the receives that were posted before the first open one.
    counts: CountsByChannel,
    /// By request, which is the order of posting.
    open: BTreeMap<u64, OpenReceive>,
}

impl GapMessages {
    /// The counts of the receives that were posted just before `request`.
    fn counts_before(&mut self, request: u64) -> &mut CountsByChannel {
        match self.open.range_mut(..request).next_back() {
            Some((_, receive)) => &mut receive.later,
            None => &mut self.counts,
        }
    }

    fn count_receives(&mut self, request: u64, channel: Channel, receives: u64) {
        self.counts_before(request).entry(channel).or_default().receives += receives;
    }

    /// Ends an open receive, which has taken a message of `channel` unless it was cancelled.
    fn end_receive(&mut self, request: u64, channel: Option<Channel>) {
        let Some(ended) = self.open.remove(&request) else { return };
        for (channel, counts) in ended.later {
            self.count_receives(request, channel, counts.receives);
        }
        if let Some(channel) = channel {
            self.count_receives(request, channel, 1);
        }
    }

    fn details(&self) -> Vec<Detail> {
        let unrecorded = |(&(communicator, peer, tag), &MessageCounts { sends, receives })| {
            Detail::Unrecorded { communicator, peer, tag, sends, receives }
        };
        let mut details = Vec::from_iter(self.endings.values().copied());
        details.extend(self.counts.iter().map(unrecorded));
        for receive in self.open.values() {
            details.push(receive.posted);
            details.extend(receive.later.iter().map(unrecorded));
        }
        details
    }
}

/// What is known of a request.
#[derive(Clone, Copy)]
enum Request {
    /// Its start stays in the trace.
    Shown,
    /// It is a send that this track's gap counts.
    CountedSend(TrackId, Channel),
    /// It is a collective that has been let go.
    Collective,
    /// It is an open receive in this track's latest gap.
    OpenReceive(TrackId),
    /// It has ended on this track. It began on another, whose chunk is still to come.
    Ended(TrackId),
}

/// The messages in the latest gaps of a process's tracks.
#[derive(Default)]
pub struct Messages {
    gaps: BTreeMap<TrackId, GapMessages>,
    requests: BTreeMap<u64, Request>,
    /// How many requests were left when the oldest were last forgotten.
    remembered_count: usize,
}

impl Messages {
    /// Takes a detail of a chunk that stays.
    pub fn keep(&mut self, detail: Detail) {
        match detail {
            Detail::Send { request, .. }
            | Detail::ReceivePosted { request, .. }
            | Detail::Collective { request, .. } => {
                let has_ended = self.requests.remove(&request).is_some();
                if !has_ended {
                    self.remember(request, Request::Shown);
                }
            }
            Detail::Receive { request, .. }
            | Detail::RequestCompleted { request }
            | Detail::RequestCancelled { request } => {
                self.requests.remove(&request);
            }
            _ => {}
        }
    }

    /// Takes a detail of a chunk of `track` that is let go.
    pub fn let_go(&mut self, track: TrackId, detail: Detail) {
        match detail {
            Detail::Send { communicator, peer, tag, request, .. } => {
                let channel = (communicator, peer, tag);
                self.gap(track).counts.entry(channel).or_default().sends += 1;
                self.begin(request, Request::CountedSend(track, channel));
            }
            Detail::ReceivePosted { request: request @ 1.., .. } => {
                self.gap(track).open.insert(request, OpenReceive { posted: detail, later: BTreeMap::new() });
                self.begin(request, Request::OpenReceive(track));
            }
            Detail::Collective { request, .. } => self.begin(request, Request::Collective),
            Detail::Receive { communicator, peer, tag, request: 0, .. } => {
                self.gap(track).count_receives(u64::MAX, (communicator, peer, tag), 1);
            }
            Detail::Receive { communicator, peer, tag, request, .. } => {
                self.end(track, request, Detail::ReceiveLetGo { communicator, peer, tag, request });
            }
            Detail::RequestCompleted { request: request @ 1.. }
            | Detail::RequestCancelled { request: request @ 1.. } => self.end(track, request, detail),
            Detail::Unrecorded { communicator, peer, tag, sends, receives } => {
                let channel = (communicator, peer, tag);
                self.gap(track).counts.entry(channel).or_default().sends += sends;
                self.gap(track).count_receives(u64::MAX, channel, receives);
            }
            _ => {}
        }
    }

    /// The details that stand for the messages in the latest gap of `track`.
    pub fn details_of_gap(&self, track: TrackId) -> Vec<Detail> {
        self.gaps.get(&track).map(GapMessages::details).unwrap_or_default()
    }

    /// Forgets the latest gap of `track`, whose details now stay in the trace.
    pub fn close_gap(&mut self, track: TrackId) {
        for request in self.gaps.remove(&track).unwrap_or_default().open.keys() {
            self.requests.entry(*request).and_modify(|known| *known = Request::Shown);
        }
    }

    fn gap(&mut self, track: TrackId) -> &mut GapMessages {
        self.gaps.entry(track).or_default()
    }

    /// Takes the start of a request that is let go. Its end may have been let go already.
    fn begin(&mut self, request: u64, state: Request) {
        let Some(Request::Ended(ender)) = self.requests.remove(&request) else {
            self.remember(request, state);
            return;
        };
        // An end that stays in the trace counts there.
        let ending = self.gap(ender).endings.remove(&request);
        self.reduce(request, state, ending.unwrap_or(Detail::RequestCompleted { request }));
    }

    /// Takes the end of a request that is let go.
    fn end(&mut self, track: TrackId, request: u64, ending: Detail) {
        match self.requests.remove(&request) {
            Some(Request::Shown) => {
                self.gap(track).endings.insert(request, ending);
            }
            Some(state) => self.reduce(request, state, ending),
            None => {
                self.gap(track).endings.insert(request, ending);
                self.remember(request, Request::Ended(track));
            }
        }
    }

    /// Reduces a request whose start and end are both let go to a count, or to nothing.
    fn reduce(&mut self, request: u64, state: Request, ending: Detail) {
        match (state, ending) {
            (Request::OpenReceive(poster), Detail::ReceiveLetGo { communicator, peer, tag, .. }) => {
                self.gap(poster).end_receive(request, Some((communicator, peer, tag)));
            }
            (Request::OpenReceive(poster), _) => self.gap(poster).end_receive(request, None),
            (Request::CountedSend(sender, channel), Detail::RequestCancelled { .. }) => {
                if let Some(counts) = self.gap(sender).counts.get_mut(&channel) {
                    counts.sends = counts.sends.saturating_sub(1);
                }
            }
            _ => {}
        }
    }

    /// Remembers a request, unless it is a blocking operation.
    fn remember(&mut self, request: u64, state: Request) {
        if request != 0 {
            self.requests.insert(request, state);
        }
        if self.requests.len() > 2 * self.remembered_count.max(MOST_REQUESTS) {
            self.forget_oldest_requests();
        }
    }

    #[cold]
    fn forget_oldest_requests(&mut self) {
        let first_kept = self.requests.keys().nth_back(MOST_REQUESTS).copied().unwrap_or(0);
        self.requests
            .retain(|&request, state| request >= first_kept || matches!(state, Request::OpenReceive(_)));
        self.remembered_count = self.requests.len();
    }
}
