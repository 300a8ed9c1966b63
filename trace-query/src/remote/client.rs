//! A run that is open on another machine.

use std::sync::Arc;

use trace_core::read::{Cancel, Run};

use super::connection::Connection;
use super::{Reply, Request, RunId};
use crate::{Answer, Failure, Outcome, Place, Query, Study};

pub struct Remote {
    pub run: Arc<Run>,
    pub is_rough: bool,
    id: RunId,
    connection: Arc<Connection>,
}

fn unexpected() -> Failure {
    Failure::Refused("the other machine's rtrace gave a reply that does not fit".into())
}

impl Remote {
    pub fn open(host: &str, place: &Place, hurry: bool, patience: Option<&Cancel>) -> Result<Self, Failure> {
        let connection = Arc::new(Connection::to(host, &place.ssh)?);
        let request = Request::Open {
            paths: place.paths.clone(),
            pick: place.pick.clone(),
            hurry,
            wait: patience.is_some(),
        };
        match Self::opened(connection, &request, patience) {
            Err(Failure::Refused(text)) => Err(Failure::Refused(format!("{host}: {text}"))),
            opened => opened?.ok_or_else(unexpected),
        }
    }

    fn opened(
        connection: Arc<Connection>,
        request: &Request,
        cancel: Option<&Cancel>,
    ) -> Result<Option<Self>, Failure> {
        match connection.ask(request, cancel)? {
            (id, Reply::Opened { outline, is_rough }) => {
                let run = outline.into_run().map_err(|cause| Failure::Refused(cause.to_string()))?;
                Ok(Some(Self { run: Arc::new(run), is_rough, id, connection }))
            }
            (_, Reply::Unchanged) => Ok(None),
            _ => Err(unexpected()),
        }
    }

    pub fn reopen(&self, cancel: &Cancel) -> Result<Option<Self>, Failure> {
        Self::opened(self.connection.clone(), &Request::Reopen(self.id), Some(cancel))
    }

    pub fn loss(&self) -> Option<Failure> {
        self.connection.loss()
    }

    pub fn on_loss(&self, wake: Box<dyn FnOnce() + Send>) {
        self.connection.on_loss(wake);
    }

    pub fn answer(&self, query: &Query) -> Result<Answer, Failure> {
        match self.connection.ask(&Request::Query(self.id, query.clone()), None)?.1 {
            Reply::Answer(answer) => Ok(answer),
            _ => Err(unexpected()),
        }
    }

    pub fn study(&self, study: &Study, cancel: &Cancel) -> Result<Outcome, Failure> {
        match self.connection.ask(&Request::Study(self.id, study.clone()), Some(cancel))?.1 {
            Reply::Outcome(outcome) => Ok(outcome),
            _ => Err(unexpected()),
        }
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.connection.tell(self.id, &Request::Close);
    }
}
