//! Chunks in which a thread meets no other. They are only time by call path, so all cores can sum them up ahead of their turn.
//!
//! A program whose every function is recorded has millions of events between two MPI calls.

use std::collections::VecDeque;

use rayon::prelude::*;
use trace_core::codec::Visitor;
use trace_core::read::Track;
use trace_core::{Detail, LocalNs, NameId, Open};

use crate::base::scope::Window;
use crate::base::trie::{Node, ROOT, Trie};

/// At most so many chunks are summed up ahead.
const MOST_AHEAD: usize = 64;

/// One chunk's time, on paths whose labels are names' ids. The first paths are those of `open_before`.
pub struct QuietChunk {
    pub paths: Trie,
    /// By path, the time in the window during which it was innermost.
    pub ns: Vec<u64>,
    pub open_before: Vec<Open>,
    pub open_after: Vec<Open>,
    /// The paths of `open_after`.
    pub open_paths: Vec<Node>,
    window: Window,
    /// How far the time is in `ns`, as the window clips it.
    now: LocalNs,
    has_telling_detail: bool,
}

impl QuietChunk {
    /// `None` if the chunk is damaged, or has a detail that makes an event or changes a path.
    fn of(track: &Track, chunk: usize, window: Window) -> Option<Self> {
        let mut replay = track.replay(chunk)?;
        let mut quiet = Self {
            paths: Trie::default(),
            ns: vec![0],
            open_before: replay.stack().to_vec(),
            open_after: Vec::new(),
            open_paths: Vec::new(),
            window,
            now: window.clip(track.chunks()[chunk].head.start.get()),
            has_telling_detail: false,
        };
        for open in replay.stack() {
            quiet.push(open.name);
        }
        replay.finish(&mut quiet).ok()?;
        quiet.open_after = replay.stack().to_vec();
        (!quiet.has_telling_detail).then_some(quiet)
    }

    #[inline]
    fn innermost_path(&self) -> Node {
        self.open_paths.last().copied().unwrap_or(ROOT)
    }

    #[inline]
    fn push(&mut self, name: NameId) {
        let path = self.paths.child(self.innermost_path(), name.0);
        if path as usize == self.ns.len() {
            self.ns.push(0);
        }
        self.open_paths.push(path);
    }

    #[inline]
    fn spend(&mut self, until: LocalNs) {
        let until = self.window.clip(until);
        let path = self.innermost_path();
        self.ns[path as usize] += until - std::mem::replace(&mut self.now, until);
    }
}

impl Visitor for QuietChunk {
    #[inline]
    fn enter(&mut self, time: LocalNs, name: NameId, _: &[Open]) {
        self.spend(time);
        self.push(name);
    }

    #[inline]
    fn leave(&mut self, time: LocalNs, _: Open, _: &[Open]) {
        self.spend(time);
        self.open_paths.pop();
    }

    fn detail(&mut self, time: LocalNs, detail: Detail, _: &[Open]) {
        self.spend(time);
        self.has_telling_detail |= detail.is_about_messages()
            || matches!(
                detail,
                Detail::CallSite { .. } | Detail::LinkSource { .. } | Detail::Collective { .. }
            );
    }
}

/// The next chunks of a track, as far as they have been summed up.
#[derive(Default)]
pub struct QuietChunks {
    ahead: VecDeque<Option<QuietChunk>>,
    /// How many chunks in a row have made no event.
    pub streak: usize,
}

impl QuietChunks {
    /// The sum of `chunk`, if it has one. Every chunk must be asked for in turn. The longer a thread has been quiet, the further
    /// this looks ahead.
    pub fn take(&mut self, track: &Track, chunk: usize, window: Window) -> Option<QuietChunk> {
        if self.ahead.is_empty() && self.streak > 0 {
            let end = track.chunks().len().min(chunk + MOST_AHEAD.min(2 * self.streak));
            self.ahead =
                (chunk..end).into_par_iter().map(|next| QuietChunk::of(track, next, window)).collect();
        }
        self.ahead.pop_front().flatten()
    }
}
