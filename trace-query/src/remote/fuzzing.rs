//! Both ends of the protocol, without the pipe and without the guard that hides a panic.

use std::path::Path;

use trace_analysis::{Call, Direction, Scope, View};
use trace_core::read::{Options, Outline, TrackIndex};
use trace_core::zoom::TileKey;

use super::{Reply, Request, frame, receive};
use crate::local::Local;
use crate::{Probe, Progress, Query, Study};

/// A server with one run open.
pub struct Ends(Local);

impl Ends {
    /// Opens the run, which must be sound.
    pub fn open(path: &Path) -> Self {
        let opened =
            Local::open_in_time(&[path.into()], &Options::default(), false, None, &Progress::default());
        Self(opened.expect("the run opens"))
    }

    /// Takes the bytes as a frame, as a request and as a reply. Returns whether any of those made sense.
    pub fn take(&self, bytes: &[u8]) -> bool {
        let is_frame = matches!(receive::<Request>(&mut &*bytes), Ok(Some(_)));
        let is_request = postcard::from_bytes(bytes).is_ok_and(|request| self.reply(request).is_some());
        let is_reply = postcard::from_bytes(bytes).is_ok_and(|reply| match reply {
            Reply::Opened { outline, .. } => {
                outline.into_run().is_ok_and(|run| run.problems().len() < bytes.len())
            }
            _ => true,
        });
        is_frame || is_request || is_reply
    }

    /// Nothing that names a file is carried out.
    fn reply(&self, request: Request) -> Option<Reply> {
        match request {
            Request::Query(_, query) => {
                query.is_valid(&self.0.run).then(|| Reply::Answer(query.answer(&self.0)))
            }
            Request::Study(_, Study::Comparison(_)) => None,
            Request::Study(_, study) => study.outcome(&self.0).ok().map(Reply::Outcome),
            _ => None,
        }
    }

    /// Sound requests and their replies.
    pub fn samples(&self) -> Vec<Vec<u8>> {
        let (track, all, stretch) = (TrackIndex::default(), Scope::default, || 0..50_000);
        let call = Call {
            track,
            span: self.0.run.track(track).1.first_span(0, 0, u64::MAX).expect("it has a span"),
        };
        let (from, to) = (call.span.start, call.span.end);
        let queries = [
            Query::Tile(track, TileKey::ROOT),
            Query::Activity(0, TileKey::ROOT),
            Query::Span(Probe { track, depth: None, sample: from, from, to }),
            Query::Neighbour(call, Direction::Child),
            Query::Details(call),
        ];
        let studies = [
            Study::Summary,
            Study::Series,
            Study::Launches(1),
            Study::Messages(10, Some(stretch())),
            Study::Overlay(10, stretch()),
            Study::Profile(all()),
            Study::Tree(all(), View::BottomUp { levels: 3 }),
            Study::Traffic(all()),
            Study::Findings(all()),
        ];
        let opened = Reply::Opened { outline: Outline::of(&self.0.run), is_rough: false };
        let mut samples = vec![frame(7, &Request::Reopen(1)).ok(), postcard::to_stdvec(&opened).ok()];
        let queries = queries.map(|query| Request::Query(0, query));
        for request in queries.into_iter().chain(studies.map(|study| Request::Study(0, study))) {
            samples.push(postcard::to_stdvec(&request).ok());
            samples.push(self.reply(request).and_then(|reply| postcard::to_stdvec(&reply).ok()));
        }
        samples.into_iter().flatten().collect()
    }
}
