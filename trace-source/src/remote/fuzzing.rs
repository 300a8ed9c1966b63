//! Both ends of the protocol, without the pipe and without the guard that hides a panic.

use std::path::Path;

use trace_analysis::{Call, Direction, Pattern, Ranks, Scope, View};
use trace_convert::Progress;
use trace_core::read::{Options, Outline, TrackIndex};
use trace_core::zoom::TileKey;

use super::protocol::{Command, Reply, encode, receive};
use crate::local::{Local, Timing};
use crate::query::{Band, Probe, Query, Ribbon, StackView, Stretch, Subject};
use crate::request::{self, AnyRequest};

/// A server with one run open, and a client.
pub struct Ends {
    local: Local,
}

impl Ends {
    /// Opens the run at `path`, which must be sound.
    pub fn open(path: &Path) -> Self {
        let opened =
            Local::open(&[path.into()], &Options::default(), Timing::default(), &Progress::default());
        Self { local: opened.expect("the run opens") }
    }

    /// Takes the bytes as a frame, as a command and as a reply. Returns whether any of those made sense.
    pub fn take(&self, bytes: &[u8]) -> bool {
        let is_frame = matches!(receive::<Command>(&mut &*bytes), Ok(Some(_)));
        let is_command = postcard::from_bytes(bytes).is_ok_and(|command| self.reply_to(command).is_some());
        let is_reply = postcard::from_bytes(bytes).is_ok_and(|reply| match reply {
            Reply::Opened { outline, .. } => {
                outline.into_run().is_ok_and(|run| run.problems().len() < bytes.len())
            }
            _ => true,
        });
        is_frame || is_command || is_reply
    }

    /// Carries out a command, unless it names a file.
    fn reply_to(&self, command: Command) -> Option<Reply> {
        match command {
            Command::Query(_, query) => self.local.answer_unguarded(&query).ok().map(Reply::Query),
            Command::Analysis(_, AnyRequest::Compare(_)) => None,
            Command::Analysis(_, request) => self.local.ask_unguarded(&request).ok().map(Reply::Analysis),
            _ => None,
        }
    }

    /// Sound commands and their replies, for a fuzzer to start from.
    pub fn seeds(&self) -> Vec<Vec<u8>> {
        let opened = Reply::Opened { outline: Outline::of(&self.local.run), is_rough: false };
        let mut seeds = Vec::new();
        seeds.extend(encode(7, &Command::Reopen(1)).ok());
        seeds.extend(postcard::to_stdvec(&opened).ok());
        let queries = self.seed_queries().into_iter().map(|query| Command::Query(0, query));
        let analyses = seed_requests().into_iter().map(|request| Command::Analysis(0, request));
        for command in queries.chain(analyses) {
            seeds.extend(postcard::to_stdvec(&command).ok());
            if let Some(reply) = self.reply_to(command) {
                seeds.extend(postcard::to_stdvec(&reply).ok());
            }
        }
        seeds
    }

    fn seed_queries(&self) -> Vec<Query> {
        let track = TrackIndex::default();
        let (_, first_track) = self.local.run.track(track);
        let (first, last) = first_track.lifetime().expect("the track has a span or a sample");
        let level = TileKey::level_for(last - first, 200);
        let key = TileKey::covering(level, first, last + 1).next().expect("a tile covers the track");
        let mut queries = vec![
            Query::Tile(track, TileKey::ROOT),
            Query::Activity(0, TileKey::ROOT),
            Query::Band(Band {
                ribbons: [Ribbon::Track(track), Ribbon::Device(track)].into(),
                per_row: 1,
                level,
                first: 0,
                columns: 32,
            }),
            Query::Samples(track, key, StackView::Compact),
            Query::Samples(track, TileKey::ROOT, StackView::Whole),
            Query::Stretch(Stretch { track, first, last, subject: Subject::Innermost }),
            Query::Stretch(Stretch { track, first, last, subject: Subject::States }),
        ];
        if let Some(span) = first_track.first_span(0, 0, u64::MAX) {
            let call = Call { track, span };
            let probe = Probe { track, depth: None, instant: span.start, from: span.start, to: span.end };
            queries.extend([
                Query::Span(probe),
                Query::DeviceWork(probe),
                Query::WorkPeriod,
                Query::Neighbour(call, Direction::Child),
                Query::Details(call),
            ]);
        }
        queries
    }
}

fn seed_requests() -> Vec<AnyRequest> {
    let within = 0..50_000;
    let pattern = Pattern::Typed("a".into());
    let series = trace_analysis::SeriesId { track: TrackIndex::default(), counter: None };
    vec![
        request::Summary.into(),
        request::Series.into(),
        request::Launches { process: 1 }.into(),
        request::Messages { most: 10, within: Some(within.clone()) }.into(),
        request::Overlay { most: 10, within }.into(),
        request::Profile { scope: Scope::default() }.into(),
        request::Tree { scope: Scope::default(), view: View::BottomUp { levels: 3 } }.into(),
        request::SourceProfile { scope: Scope::default(), function: None }.into(),
        request::StackDepths { view: StackView::Whole }.into(),
        request::SampledMatches { pattern: pattern.clone(), scope: Scope::default() }.into(),
        request::Highlights {
            pattern: pattern.clone(),
            scope: Scope::default(),
            level: 8,
            with_long_matches: true,
        }
        .into(),
        request::NextSampledMatch { pattern, ranks: Ranks::default(), past: (0, None), forward: true }.into(),
        request::Traffic { scope: Scope::default(), with_waits: true }.into(),
        request::Roles { scope: Scope::default() }.into(),
        request::CounterMap { scope: Scope::default(), series: vec![series] }.into(),
        request::Hang.into(),
        request::Files { scope: Scope::default() }.into(),
        request::Locks { scope: Scope::default() }.into(),
        request::Analyze { scope: Scope::default() }.into(),
    ]
}
