//! A run that answers questions, wherever it is.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trace_convert::Progress;
use trace_core::RunNs;
use trace_core::read::{Cancel, Options, Run};

use crate::failure::Failure;
use crate::local::{Local, Timing};
use crate::location::RunLocation;
use crate::query::{Answer, Query};
use crate::remote::{Remote, unexpected_reply};
use crate::request::Request;

/// How many queries to have under way to another machine. Each spends most of its time on the network.
const REMOTE_WIDTH: usize = 48;

/// A run as it was when it was opened. Every method blocks, and any number of threads may ask at once.
#[derive(Clone)]
pub struct Source {
    backend: Arc<Backend>,
}

enum Backend {
    Local(Local),
    Remote(Remote),
}

impl Source {
    /// Opens the run at `location`. Indexes and imports that are made on this machine are kept in `cache`.
    pub fn open(
        location: &RunLocation,
        cache: Option<PathBuf>,
        progress: &Progress,
    ) -> Result<Self, Failure> {
        Self::open_with(location, cache, Timing::default(), progress)
    }

    /// Opens as [`Source::open`] does, but a long run opens before its clocks are fitted: see [`Source::is_rough`].
    ///
    /// With `wait_for_files`, this first waits for a job's first file, until that flag is set.
    pub fn open_soon(
        location: &RunLocation,
        cache: Option<PathBuf>,
        wait_for_files: Option<&Cancel>,
        progress: &Progress,
    ) -> Result<Self, Failure> {
        Self::open_with(location, cache, Timing { may_be_rough: true, wait_for_files }, progress)
    }

    fn open_with(
        location: &RunLocation,
        cache: Option<PathBuf>,
        timing: Timing,
        progress: &Progress,
    ) -> Result<Self, Failure> {
        let backend = match &location.host {
            None => {
                let options = Options { pick: location.pick.clone(), cache };
                Backend::Local(Local::open(&location.paths, &options, timing, progress)?)
            }
            Some(host) => Backend::Remote(Remote::open(host, location, timing)?),
        };
        Ok(Self { backend: Arc::new(backend) })
    }

    /// Opens the newest run at `path`, on the machine that holds this run.
    pub fn open_other(&self, path: &Path) -> Result<Self, Failure> {
        let backend = match &*self.backend {
            Backend::Local(local) => Backend::Local(local.open_other(path)?),
            Backend::Remote(remote) => Backend::Remote(remote.open_other(path)?),
        };
        Ok(Self { backend: Arc::new(backend) })
    }

    /// The part of the run between MPI's start-up and its end, if it has those. See [`Setup::opening`](crate::Setup::opening).
    pub fn work_period(&self) -> Result<Option<Range<RunNs>>, Failure> {
        match self.answer(&Query::WorkPeriod)? {
            Answer::WorkPeriod(period) => Ok(period),
            _ => Err(unexpected_reply()),
        }
    }

    /// The run as it is now, with its clocks fitted, unless nothing has changed.
    pub fn reopen(&self, cancel: &Cancel) -> Result<Option<Self>, Failure> {
        let backend = match &*self.backend {
            Backend::Local(local) => local.reopen(cancel)?.map(Backend::Local),
            Backend::Remote(remote) => remote.reopen(cancel)?.map(Backend::Remote),
        };
        Ok(backend.map(|backend| Self { backend: Arc::new(backend) }))
    }

    /// The run's processes, tracks and names. If the run is on another machine, its tracks have no chunks.
    pub fn run(&self) -> &Arc<Run> {
        match &*self.backend {
            Backend::Local(local) => &local.run,
            Backend::Remote(remote) => &remote.run,
        }
    }

    /// Whether the run's hosts are lined up only by their dates so far.
    pub fn is_rough(&self) -> bool {
        match &*self.backend {
            Backend::Local(local) => local.is_rough,
            Backend::Remote(remote) => remote.is_rough,
        }
    }

    /// How many queries it is worth asking at once.
    pub fn width(&self) -> usize {
        match &*self.backend {
            Backend::Local(_) => Local::width(),
            Backend::Remote(_) => REMOTE_WIDTH,
        }
    }

    /// Has `wake` called once if the connection is lost, from any thread.
    pub fn on_loss(&self, wake: impl FnOnce() + Send + 'static) {
        if let Backend::Remote(remote) = &*self.backend {
            remote.on_loss(Box::new(wake));
        }
    }

    /// Why the connection is gone, if it is.
    pub fn loss(&self) -> Option<Failure> {
        match &*self.backend {
            Backend::Local(_) => None,
            Backend::Remote(remote) => remote.loss(),
        }
    }

    /// Answers a query.
    pub fn answer(&self, query: &Query) -> Result<Answer, Failure> {
        match &*self.backend {
            Backend::Local(local) => local.answer(query),
            Backend::Remote(remote) => remote.answer(query),
        }
    }

    /// Runs an analysis at low priority. Setting `cancel` soon ends it with [`Failure::Cancelled`].
    pub fn ask<R: Request>(&self, request: R, cancel: &Cancel) -> Result<R::Answer, Failure> {
        let request = request.into();
        let answer = match &*self.backend {
            Backend::Local(local) => local.ask(&request, cancel)?,
            Backend::Remote(remote) => remote.ask(request, cancel)?,
        };
        // Only another machine can give the answer to a different request.
        R::take_answer(answer).ok_or_else(unexpected_reply)
    }
}
