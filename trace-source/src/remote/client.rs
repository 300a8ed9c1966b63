//! A run that is open on another machine.

use std::path::Path;
use std::sync::Arc;

use trace_core::read::{Cancel, Pick, Run};

use super::connection::{Connection, Exchange};
use super::protocol::{Command, Reply, RunId};
use crate::failure::Failure;
use crate::local::Timing;
use crate::location::RunLocation;
use crate::query::{Answer, Query};
use crate::request::{AnyAnswer, AnyRequest};

pub struct Remote {
    /// The run's outline: its tracks have no chunks.
    pub run: Arc<Run>,
    /// Whether the run's clocks have yet to be fitted.
    pub is_rough: bool,
    id: RunId,
    connection: Arc<Connection>,
}

/// The failure for a reply of the wrong kind.
pub fn unexpected_reply() -> Failure {
    Failure::refused("the other machine's rtrace gave a reply that does not fit")
}

impl Remote {
    pub fn open(host: &str, location: &RunLocation, timing: Timing) -> Result<Self, Failure> {
        let connection = Arc::new(Connection::to(host, &location.ssh)?);
        let command = Command::Open {
            paths: location.paths.clone(),
            pick: location.pick.clone(),
            may_be_rough: timing.may_be_rough,
            wait_for_files: timing.wait_for_files.is_some(),
        };
        match Self::open_by(connection, &command, timing.wait_for_files) {
            Ok(Some(remote)) => Ok(remote),
            Ok(None) => Err(unexpected_reply()),
            Err(Failure::Refused(text)) => Err(Failure::Refused(format!("{host}: {text}"))),
            Err(failure) => Err(failure),
        }
    }

    /// Opens the newest run at `path` on the same machine, through the same connection.
    pub fn open_other(&self, path: &Path) -> Result<Self, Failure> {
        let command = Command::Open {
            paths: vec![path.into()],
            pick: Pick::Newest,
            may_be_rough: false,
            wait_for_files: false,
        };
        Self::open_by(self.connection.clone(), &command, None)?.ok_or_else(unexpected_reply)
    }

    /// The run as it is now, unless nothing has changed.
    pub fn reopen(&self, cancel: &Cancel) -> Result<Option<Self>, Failure> {
        Self::open_by(self.connection.clone(), &Command::Reopen(self.id), Some(cancel))
    }

    /// Sends a command that opens a run. Gives `None` if the server says that nothing has changed.
    fn open_by(
        connection: Arc<Connection>,
        command: &Command,
        cancel: Option<&Cancel>,
    ) -> Result<Option<Self>, Failure> {
        let Exchange { number, reply } = connection.ask(command, cancel)?;
        match reply {
            Reply::Opened { outline, is_rough } => {
                let run = outline.into_run().map_err(Failure::refused)?;
                Ok(Some(Self { run: Arc::new(run), is_rough, id: number, connection }))
            }
            Reply::Unchanged => Ok(None),
            _ => Err(unexpected_reply()),
        }
    }

    pub fn loss(&self) -> Option<Failure> {
        self.connection.loss()
    }

    pub fn on_loss(&self, wake: Box<dyn FnOnce() + Send>) {
        self.connection.on_loss(wake);
    }

    pub fn answer(&self, query: &Query) -> Result<Answer, Failure> {
        let command = Command::Query(self.id, query.clone());
        match self.connection.ask(&command, None)?.reply {
            Reply::Query(answer) => Ok(answer),
            _ => Err(unexpected_reply()),
        }
    }

    pub fn ask(&self, request: AnyRequest, cancel: &Cancel) -> Result<AnyAnswer, Failure> {
        let command = Command::Analysis(self.id, request);
        match self.connection.ask(&command, Some(cancel))?.reply {
            Reply::Analysis(answer) => Ok(answer),
            _ => Err(unexpected_reply()),
        }
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.connection.tell(self.id, &Command::Close);
    }
}
