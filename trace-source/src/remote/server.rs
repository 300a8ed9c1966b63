//! `rtrace serve`: the end that is next to the data.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use trace_convert::Progress;
use trace_core::read::{Cancel, Options, Outline};

use super::protocol::{Command, GREETING, Reply, RunId, VERSION, encode, receive, send};
use crate::failure::Failure;
use crate::local::{Local, Timing};
use crate::lock::lock;

struct Server<W> {
    out: Mutex<W>,
    cache: Option<PathBuf>,
    runs: Mutex<HashMap<RunId, Arc<Local>>>,
    /// The flag of each long command that is under way, by its number.
    cancel_flags: Mutex<HashMap<u64, Cancel>>,
}

/// Answers the commands in `input` until it ends. Indexes and imports are kept in `cache`.
pub fn serve(
    mut input: impl Read,
    mut out: impl Write + Send + 'static,
    cache: Option<PathBuf>,
) -> io::Result<()> {
    send(&mut out, format!("\n{GREETING}{VERSION}\n").as_bytes())?;
    let server = Arc::new(Server {
        out: Mutex::new(out),
        cache,
        runs: Mutex::default(),
        cancel_flags: Mutex::default(),
    });
    let query_pool =
        rayon::ThreadPoolBuilder::new().num_threads(Local::width()).build().map_err(io::Error::other)?;

    while let Some((number, command)) = receive(&mut input)? {
        match command {
            Command::Cancel => {
                if let Some(cancel) = lock(&server.cancel_flags).get(&number) {
                    cancel.set();
                }
            }
            Command::Close => {
                lock(&server.runs).remove(&number);
            }
            Command::Query(..) => {
                let server = server.clone();
                query_pool.spawn_fifo(move || server.handle(number, command, &Cancel::default()));
            }
            Command::Open { .. } | Command::Reopen(_) | Command::Analysis(..) => {
                let cancel = Cancel::default();
                lock(&server.cancel_flags).insert(number, cancel.clone());
                let server = server.clone();
                std::thread::Builder::new().spawn(move || server.handle(number, command, &cancel))?;
            }
        }
    }
    for cancel in lock(&server.cancel_flags).values() {
        cancel.set();
    }
    Ok(())
}

impl<W: Write> Server<W> {
    /// Carries out a command, and sends its reply.
    fn handle(&self, number: u64, command: Command, cancel: &Cancel) {
        let reply = self.carry_out(number, command, cancel).unwrap_or_else(Reply::Failed);
        lock(&self.cancel_flags).remove(&number);
        let frame =
            encode(number, &reply).or_else(|cause| encode(number, &Reply::Failed(Failure::refused(cause))));
        if let Ok(frame) = frame {
            // If the other end is gone, the input ends too.
            let _ = send(&mut *lock(&self.out), &frame);
        }
    }

    fn carry_out(&self, number: u64, command: Command, cancel: &Cancel) -> Result<Reply, Failure> {
        match command {
            Command::Open { paths, pick, may_be_rough, wait_for_files } => {
                let options = Options { pick, cache: self.cache.clone() };
                let timing = Timing { may_be_rough, wait_for_files: wait_for_files.then_some(cancel) };
                let local = Local::open(&paths, &options, timing, &Progress::default())?;
                Ok(self.keep_open(number, local))
            }
            Command::Reopen(id) => match self.run(id)?.reopen(cancel)? {
                Some(local) => Ok(self.keep_open(number, local)),
                None => Ok(Reply::Unchanged),
            },
            Command::Query(id, query) => self.run(id)?.answer(&query).map(Reply::Query),
            Command::Analysis(id, request) => self.run(id)?.ask(&request, cancel).map(Reply::Analysis),
            Command::Cancel | Command::Close => Ok(Reply::Unchanged),
        }
    }

    /// The open run with this id. Closing a run cancels the commands that were still to use it.
    fn run(&self, id: RunId) -> Result<Arc<Local>, Failure> {
        lock(&self.runs).get(&id).cloned().ok_or(Failure::Cancelled)
    }

    fn keep_open(&self, id: RunId, local: Local) -> Reply {
        let reply = Reply::Opened { outline: Outline::of(&local.run), is_rough: local.is_rough };
        lock(&self.runs).insert(id, Arc::new(local));
        reply
    }
}
