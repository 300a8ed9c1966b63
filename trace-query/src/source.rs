//! A run that answers questions, wherever it is.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trace_core::read::{Cancel, Options, Run};

use crate::local::Local;
use crate::remote::Remote;
use crate::{Answer, Outcome, Place, Progress, Query, Study};

/// Why there is no answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// It was called off.
    Cancelled,
    /// The run or the question is at fault.
    Refused(String),
    /// The connection to the other machine is gone, or never came about.
    Lost(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cancelled => f.pad("cancelled"),
            Self::Refused(text) | Self::Lost(text) => f.pad(text),
        }
    }
}

impl std::error::Error for Failure {}

/// A run as it was when it was opened. Every method blocks, and any number of threads may ask at once.
#[derive(Clone)]
pub struct Source(Arc<Kind>);

enum Kind {
    Local(Local),
    Remote(Remote),
}

impl Source {
    /// Opens the run at `place`. Indexes and imports that are made on this machine are kept in `cache`.
    pub fn open(place: &Place, cache: Option<PathBuf>, progress: &Progress) -> Result<Self, Failure> {
        Self::open_so(place, cache, false, None, progress)
    }

    /// The same, but a long run on several clocks opens before they are corrected: see [`Source::is_rough`].
    ///
    /// With `patience`, it first waits for a job's first file, until that is called off.
    pub fn open_soon(
        place: &Place,
        cache: Option<PathBuf>,
        patience: Option<&Cancel>,
        progress: &Progress,
    ) -> Result<Self, Failure> {
        Self::open_so(place, cache, true, patience, progress)
    }

    fn open_so(
        place: &Place,
        cache: Option<PathBuf>,
        hurry: bool,
        patience: Option<&Cancel>,
        progress: &Progress,
    ) -> Result<Self, Failure> {
        let options = Options { pick: place.pick.clone(), cache };
        Ok(Self(Arc::new(match &place.host {
            None => Kind::Local(Local::open_in_time(&place.paths, &options, hurry, patience, progress)?),
            Some(host) => Kind::Remote(Remote::open(host, place, hurry, patience)?),
        })))
    }

    /// The run as it is now, with its clocks corrected, unless nothing has changed.
    pub fn reopen(&self, cancel: &Cancel) -> Result<Option<Self>, Failure> {
        let kind = match &*self.0 {
            Kind::Local(local) => local.reopen(cancel)?.map(Kind::Local),
            Kind::Remote(remote) => remote.reopen(cancel)?.map(Kind::Remote),
        };
        Ok(kind.map(|kind| Self(Arc::new(kind))))
    }

    /// Its processes, tracks and names. If it is on another machine, its tracks have no chunks.
    pub fn run(&self) -> &Arc<Run> {
        match &*self.0 {
            Kind::Local(local) => &local.run,
            Kind::Remote(remote) => &remote.run,
        }
    }

    /// Whether its hosts are lined up only by their dates so far.
    pub fn is_rough(&self) -> bool {
        match &*self.0 {
            Kind::Local(local) => local.is_rough,
            Kind::Remote(remote) => remote.is_rough,
        }
    }

    /// How many queries it is worth asking at once.
    pub fn width(&self) -> usize {
        match &*self.0 {
            Kind::Local(_) => Local::width(),
            // Each spends most of its time on the way.
            Kind::Remote(_) => 48,
        }
    }

    /// Has `wake` called once if the connection is lost, from any thread.
    pub fn on_loss(&self, wake: impl FnOnce() + Send + 'static) {
        if let Kind::Remote(remote) = &*self.0 {
            remote.on_loss(Box::new(wake));
        }
    }

    /// Why the connection is gone, if it is.
    pub fn loss(&self) -> Option<Failure> {
        if let Kind::Remote(remote) = &*self.0 { remote.loss() } else { None }
    }

    /// Answers a query.
    pub fn answer(&self, query: &Query) -> Result<Answer, Failure> {
        match &*self.0 {
            Kind::Local(local) => local.answer(query),
            Kind::Remote(remote) => remote.answer(query),
        }
    }

    /// Carries out a study, at low priority.
    pub fn study(&self, study: &Study, cancel: &Cancel) -> Result<Outcome, Failure> {
        match &*self.0 {
            Kind::Local(local) => local.study(study, cancel),
            Kind::Remote(remote) => remote.study(study, cancel),
        }
    }
}
