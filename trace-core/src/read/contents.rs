//! What kinds of event a track has, which tells a program's workers from its other threads.

use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::names::Names;
use crate::codec::Visitor;
use crate::{Category, Detail, LocalNs, NameId, Open, Paradigm};

/// The most telling kind of event on a track. Each kind may come with those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Contents {
    /// No event.
    Nothing,
    /// Waits for work.
    IdleWaits,
    /// Calls on files, and waits for locks.
    SystemCalls,
    /// The program's regions, marks or counters, or a runtime's calls.
    OwnEvents,
}

/// What the start of a track shows.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Survey {
    pub(super) contents: Contents,
    pub(super) is_pool_thread: bool,
}

impl Survey {
    /// Reads `chunks` up to the first of the program's own events. A chunk that cannot be read may hold one.
    pub(super) fn of(chunks: &[Chunk], names: &Names) -> Self {
        let mut survey = Self { contents: Contents::OwnEvents, is_pool_thread: false };
        // A track whose chunks are on another machine has none here.
        if chunks.is_empty() || !(names.has_paradigm(Paradigm::Posix) || names.has_paradigm(Paradigm::OpenMp))
        {
            return survey;
        }
        survey.contents = Contents::IdleWaits;
        let mut surveyor = Surveyor { survey, names };
        for chunk in chunks {
            if chunk.replay().map_or(true, |mut replay| replay.finish(&mut surveyor).is_err()) {
                surveyor.note(Contents::OwnEvents);
            }
            if surveyor.survey.contents == Contents::OwnEvents {
                break;
            }
        }
        surveyor.survey
    }
}

struct Surveyor<'a> {
    survey: Survey,
    names: &'a Names,
}

impl Surveyor<'_> {
    fn note(&mut self, contents: Contents) {
        self.survey.contents = self.survey.contents.max(contents);
    }
}

impl Visitor for Surveyor<'_> {
    fn enter(&mut self, _: LocalNs, name: NameId, _: &[Open]) {
        let name = self.names.get(name);
        self.note(match name.category {
            Category::Idle | Category::Tracer => Contents::IdleWaits,
            _ if name.meaning.is_system_call() => Contents::SystemCalls,
            _ => Contents::OwnEvents,
        });
    }

    fn detail(&mut self, _: LocalNs, detail: Detail, _: &[Open]) {
        match detail {
            Detail::PoolThread {} => self.survey.is_pool_thread = true,
            Detail::FileCalls { .. } => self.note(Contents::SystemCalls),
            Detail::Loss { .. } | Detail::LetGo {} => {}
            _ if detail.annotates() => {}
            _ => self.note(Contents::OwnEvents),
        }
    }
}
