//! The end that is next to the data.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use trace_core::read::{Cancel, Options, Outline};

use super::{GREETING, Reply, Request, RunId, VERSION, frame, receive, send};
use crate::local::Local;
use crate::{Failure, Progress, lock};

struct Server<W> {
    out: Mutex<W>,
    cache: Option<PathBuf>,
    runs: Mutex<HashMap<RunId, Arc<Local>>>,
    at_work: Mutex<HashMap<u64, Cancel>>,
}

/// Answers the requests in `input` until it ends. Indexes and imports are kept in `cache`.
pub fn serve(
    mut input: impl Read,
    mut out: impl Write + Send + 'static,
    cache: Option<PathBuf>,
) -> io::Result<()> {
    send(&mut out, format!("\n{GREETING}{VERSION}\n").as_bytes())?;
    let server =
        Arc::new(Server { out: Mutex::new(out), cache, runs: Mutex::default(), at_work: Mutex::default() });
    let quick =
        rayon::ThreadPoolBuilder::new().num_threads(Local::width()).build().map_err(io::Error::other)?;
    while let Some((number, request)) = receive(&mut input)? {
        let (worker, cancel) = (server.clone(), Cancel::default());
        match request {
            Request::Cancel => lock(&server.at_work).get(&number).into_iter().for_each(Cancel::set),
            Request::Close => drop(lock(&server.runs).remove(&number)),
            Request::Query(..) => quick.spawn_fifo(move || worker.handle(number, request, &cancel)),
            _ => {
                lock(&server.at_work).insert(number, cancel.clone());
                std::thread::Builder::new().spawn(move || worker.handle(number, request, &cancel))?;
            }
        }
    }
    lock(&server.at_work).values().for_each(Cancel::set);
    Ok(())
}

impl<W: Write> Server<W> {
    fn handle(&self, number: u64, request: Request, cancel: &Cancel) {
        let reply = self.reply(number, request, cancel).unwrap_or_else(Reply::Failed);
        lock(&self.at_work).remove(&number);
        let refusal = |cause: io::Error| frame(number, &Reply::Failed(Failure::Refused(cause.to_string())));
        // If the other end is gone, the input ends too.
        let _ = frame(number, &reply).or_else(refusal).and_then(|frame| send(&mut *lock(&self.out), &frame));
    }

    fn reply(&self, number: u64, request: Request, cancel: &Cancel) -> Result<Reply, Failure> {
        let run = |id| lock(&self.runs).get(&id).cloned().ok_or(Failure::Cancelled);
        let opened = |local: Local| {
            let reply = Reply::Opened { outline: Outline::of(&local.run), is_rough: local.is_rough };
            lock(&self.runs).insert(number, Arc::new(local));
            reply
        };
        Ok(match request {
            Request::Open { paths, pick, hurry, wait } => {
                let options = Options { pick, cache: self.cache.clone() };
                opened(Local::open_in_time(
                    &paths,
                    &options,
                    hurry,
                    wait.then_some(cancel),
                    &Progress::default(),
                )?)
            }
            Request::Reopen(id) => run(id)?.reopen(cancel)?.map_or(Reply::Unchanged, opened),
            Request::Query(id, query) => Reply::Answer(run(id)?.answer(&query)?),
            Request::Study(id, study) => Reply::Outcome(run(id)?.study(&study, cancel)?),
            Request::Cancel | Request::Close => Reply::Unchanged,
        })
    }
}
