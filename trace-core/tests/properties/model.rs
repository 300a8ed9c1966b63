//! What a reader should find in a script's trace, by plain loops that know nothing of chunks.
//! `trace-analysis` tests with this file too.

use trace_core::{Detail, Event, LocalNs, LossCause, MAX_DEPTH, NameId, Span, TrackKind};

use crate::script::{Events, Script};

#[derive(Default)]
pub struct TrackModel {
    /// The repaired events, without the two losses that are counted once a chunk.
    pub events: Events,
    pub reversed: u64,
    pub dropped: u64,
    /// The spans: in the order of their starts on a thread, and as reported elsewhere.
    pub spans: Vec<Span>,
    /// For each span, the index of the span around it.
    pub parents: Vec<Option<usize>>,
}

/// A model of each of the script's tracks.
pub fn model(script: &Script) -> Vec<TrackModel> {
    let track = |(kind, events): &(TrackKind, Events)| match kind {
        TrackKind::Thread => thread(events),
        _ => intervals(events),
    };
    let mut tracks: Vec<TrackModel> = script.tracks.iter().map(track).collect();
    let horizon = tracks.iter().filter_map(TrackModel::extent).map(|(_, last)| last).max().unwrap_or(0);
    for span in tracks.iter_mut().flat_map(|track| &mut track.spans).filter(|span| !span.finished) {
        span.end = horizon;
    }
    tracks
}

/// Whether any nanosecond of `span` is in `from..to`. A span of no length has the nanosecond that it starts.
pub fn touches(span: &Span, from: LocalNs, to: LocalNs) -> bool {
    span.start.max(from) < span.end.max(span.start + 1).min(to)
}

/// The nanoseconds of `span` that are in `from..to`.
pub fn overlap(span: &Span, from: LocalNs, to: LocalNs) -> u64 {
    span.end.min(to).saturating_sub(span.start.max(from))
}

impl TrackModel {
    pub fn extent(&self) -> Option<(LocalNs, LocalNs)> {
        let times = || self.events.iter().map(|&(time, _)| time);
        let ends = self.spans.iter().filter(|span| span.finished).map(|span| span.end);
        times().min().zip(times().chain(ends).max())
    }
}

fn thread(reported: &Events) -> TrackModel {
    let mut track = TrackModel::default();
    let mut stack: Vec<usize> = Vec::new();
    let mut now = 0;
    let mut too_deep = 0;
    for &(time, event) in reported {
        match event {
            Event::Enter(_) if stack.len() == MAX_DEPTH => too_deep += 1,
            Event::Leave(_) if too_deep > 0 => too_deep -= 1,
            _ => {
                track.reversed += u64::from(time < now);
                now = now.max(time);
                apply(&mut track, &mut stack, now, event);
                continue;
            }
        }
        track.dropped += 1;
    }
    track
}

fn apply(track: &mut TrackModel, stack: &mut Vec<usize>, now: LocalNs, event: Event) {
    let loss = |cause, count, name: NameId| (now, Event::Detail(Detail::Loss { cause, count, name }));
    match event {
        Event::Detail(_) => track.events.push((now, event)),
        Event::Enter(name) => {
            track.events.push((now, event));
            track.parents.push(stack.last().copied());
            track.spans.push(Span { depth: stack.len() as u32, start: now, end: now, name, finished: false });
            stack.push(track.spans.len() - 1);
        }
        Event::Leave(name) => {
            let Some(depth) = stack.iter().rposition(|&open| track.spans[open].name == name) else {
                track.events.push(loss(LossCause::StrayLeave, 1, name));
                return;
            };
            let closed = stack.split_off(depth);
            if let [_, outermost, ..] = closed[..] {
                let count = closed.len() as u64 - 1;
                track.events.push(loss(LossCause::MissingLeave, count, track.spans[outermost].name));
            }
            for index in closed.into_iter().rev() {
                let span = &mut track.spans[index];
                span.end = now;
                span.finished = true;
                track.events.push((now, Event::Leave(span.name)));
            }
        }
    }
}

fn intervals(reported: &Events) -> TrackModel {
    let mut track = TrackModel::default();
    for &(start, mut event) in reported {
        if let Event::Detail(Detail::Interval { name, duration_ns, ref mut lane, .. }) = event {
            let end = start + duration_ns;
            let others = track.spans.iter().filter(|other| other.start < end && start < other.end);
            let taken: Vec<u32> = others.map(|other| other.depth).collect();
            *lane = (0..u32::MAX).find(|lane| !taken.contains(lane)).unwrap();
            track.spans.push(Span { depth: *lane, start, end, name, finished: true });
            track.parents.push(None);
        }
        track.events.push((start, event));
    }
    track
}
