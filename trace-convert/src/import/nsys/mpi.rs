//! An export's MPI calls. One call has a row for each request, and a `Sendrecv` has one for each half.

use rustc_hash::FxHashMap;
use trace_core::model::meaning::{Meaning, Role, mpi_call};
use trace_core::{Detail, NameId};

use super::collector::{Collector, process_of};
use super::communicators::Communicators;
use super::tables::{Cells, Tables};
use crate::import::naming::{category_by_name, has_root};
use crate::import::spans::RegionClass;

pub const TABLES: [&str; 4] =
    ["MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS"];
const COLUMNS: &str =
    "globalTid start end *textId rowid commHandle tag remoteRank size requestHandle rootRank recvSize";
/// Sorts by `start`, `globalTid` and `rowid`, which puts the rows of one call together.
const ORDER: &str = "ORDER BY 2, 1, 5";

/// Reads all tables of MPI calls, and returns how many rows were refused.
pub fn read(
    tables: &Tables,
    collector: &mut Collector,
    communicators: &Communicators,
) -> rusqlite::Result<u64> {
    let selects: Vec<String> = TABLES.iter().filter_map(|table| tables.select(table, COLUMNS)).collect();
    if selects.is_empty() {
        return Ok(0);
    }
    let mut reader = MpiReader {
        collector,
        communicators,
        call: None,
        functions: FxHashMap::default(),
        collective_counts: FxHashMap::default(),
        requests: FxHashMap::default(),
    };
    let query = format!("{} {ORDER}", selects.join(" UNION ALL "));
    let refused = tables.read_query(&query, |cells| reader.read_row(cells))?;
    reader.finish_call();
    Ok(refused)
}

/// What the rows of one call have in common.
#[derive(PartialEq)]
struct Call {
    thread: i64,
    start: i64,
    end: Option<i64>,
    name: Vec<u8>,
}

/// The columns that differ among the rows of one call.
struct Arguments {
    communicator_handle: Option<i64>,
    tag: Option<i64>,
    peer: Option<u32>,
    bytes: u64,
    /// 0 for a blocking call.
    request: u64,
    root: Option<i64>,
    received_bytes: u64,
}

impl Arguments {
    fn read(cells: &mut Cells) -> Self {
        Self {
            communicator_handle: cells.number(),
            tag: cells.number().filter(|&tag| tag >= 0),
            peer: cells.number().and_then(|peer| u32::try_from(peer).ok()),
            bytes: cells.number().unwrap_or(0).max(0) as u64,
            request: cells.number().unwrap_or(0) as u64,
            root: cells.number(),
            received_bytes: cells.number().unwrap_or(0).max(0) as u64,
        }
    }
}

/// What an MPI function does. The export has only its name.
#[derive(Clone, Copy)]
struct Function {
    name: NameId,
    class: RegionClass,
    meaning: Meaning,
    /// Whether it is `MPI_Start` or `MPI_Startall`.
    starts_requests: bool,
    /// Whether it makes a persistent request, and starts nothing.
    is_persistent: bool,
    /// Whether, as a collective, it only starts its operation, as `MPI_Ibarrier` does.
    is_nonblocking: bool,
}

impl Function {
    fn new(name: NameId, text: &[u8]) -> Self {
        let lower_case = text.to_ascii_lowercase();
        Self {
            name,
            class: RegionClass::of(category_by_name(text)),
            meaning: mpi_call(&String::from_utf8_lossy(text)),
            starts_requests: lower_case.starts_with(b"mpi_start"),
            is_persistent: lower_case.ends_with(b"_init"),
            is_nonblocking: lower_case.starts_with(b"mpi_i") && !lower_case.starts_with(b"mpi_intercomm"),
        }
    }
}

/// An operation that has a request.
#[derive(Clone, Copy)]
struct PendingOperation {
    operation: Detail,
    is_persistent: bool,
}

struct MpiReader<'a> {
    collector: &'a mut Collector,
    communicators: &'a Communicators,
    /// The call whose rows are being gathered.
    call: Option<(Call, Function)>,
    functions: FxHashMap<NameId, Function>,
    /// How many collectives there have been, by process and communicator.
    collective_counts: FxHashMap<(i64, u32), u64>,
    /// By process and request.
    requests: FxHashMap<(i64, u64), PendingOperation>,
}

impl MpiReader<'_> {
    fn read_row(&mut self, cells: &mut Cells) -> Option<()> {
        let call = Call {
            thread: cells.number()?,
            start: cells.number()?,
            end: cells.number(),
            name: cells.text()?.into(),
        };
        cells.skip(); // `rowid` only sorts.
        let arguments = Arguments::read(cells);
        let process = process_of(call.thread);
        let name = self.collector.texts.intern(&call.name);
        let function = *self.functions.entry(name).or_insert_with(|| Function::new(name, &call.name));
        let is_first_row = self.call.as_ref().is_none_or(|(current, _)| *current != call);
        if is_first_row {
            self.finish_call();
            self.call = Some((call, function));
        }
        self.add_details(process, function, &arguments, is_first_row);
        Some(())
    }

    /// Adds the span of the call whose rows have been gathered.
    fn finish_call(&mut self) {
        if let Some((call, function)) = self.call.take() {
            let location = self.collector.thread_location(call.thread);
            self.collector.add_span(location, call.start, call.end, &call.name, function.class);
        }
    }

    fn add_details(&mut self, process: i64, function: Function, arguments: &Arguments, is_first_row: bool) {
        let role = function.meaning.role;
        if function.starts_requests || matches!(role, Role::WaitAny | Role::WaitAll) {
            self.start_or_complete(process, arguments.request, function.starts_requests);
            return;
        }
        let communicator = self.communicators.id_of(process, arguments.communicator_handle);
        let operation = match role {
            Role::Send | Role::Receive | Role::SendReceive => {
                let is_send = role == Role::Send || (role == Role::SendReceive && is_first_row);
                self.message(communicator, arguments, is_send)
            }
            Role::Probe | Role::PollingProbe => None,
            // With no request, the analyses would take the operation to be over when this call returns.
            Role::Collective if function.is_nonblocking && arguments.request == 0 => None,
            // Any other call on a listed communicator is a collective.
            _ => match communicator {
                Some(id @ 1..) => Some(self.collective(process, id, function, arguments)),
                _ => None,
            },
        };
        let Some(operation) = operation else { return };
        let is_persistent = function.is_persistent;
        if !is_persistent {
            self.collector.details.add(start_of(operation));
        }
        if arguments.request != 0 {
            self.requests.insert((process, arguments.request), PendingOperation { operation, is_persistent });
        } else if matches!(operation, Detail::Receive { .. }) {
            self.collector.details.add_at_end(operation);
        }
    }

    fn start_or_complete(&mut self, process: i64, request: u64, is_start: bool) {
        let Some(&pending) = self.requests.get(&(process, request)) else { return };
        let details = &mut self.collector.details;
        if is_start {
            details.add(start_of(pending.operation));
        } else if matches!(pending.operation, Detail::Receive { .. }) {
            details.add_at_end(pending.operation);
        } else {
            details.add_at_end(Detail::RequestCompleted { request });
        }
        if !pending.is_persistent {
            self.requests.remove(&(process, request));
        }
    }

    /// A send or a receive, if the export gives its whole envelope.
    fn message(&mut self, communicator: Option<u32>, arguments: &Arguments, is_send: bool) -> Option<Detail> {
        let Arguments { peer, tag, bytes, request, .. } = *arguments;
        let (Some(communicator), Some(peer), Some(tag)) = (communicator, peer, tag) else {
            self.collector.unknown_peers += 1;
            return None;
        };
        if is_send {
            Some(Detail::Send { communicator, peer, tag, bytes, request })
        } else {
            Some(Detail::Receive { communicator, peer, tag, bytes, request })
        }
    }

    fn collective(
        &mut self,
        process: i64,
        communicator: u32,
        function: Function,
        arguments: &Arguments,
    ) -> Detail {
        let count = self.collective_counts.entry((process, communicator)).or_default();
        *count += 1;
        let root = if function.meaning.collective.is_some_and(has_root) { arguments.root } else { None };
        Detail::Collective {
            communicator,
            operation: function.name,
            root: root.unwrap_or(-1),
            sent_bytes: arguments.bytes,
            received_bytes: arguments.received_bytes,
            request: arguments.request,
            sequence: *count,
        }
    }
}

/// The detail that is recorded when an operation starts.
fn start_of(operation: Detail) -> Detail {
    match operation {
        Detail::Receive { communicator, peer, tag, request, .. } => {
            Detail::ReceivePosted { communicator, peer: peer.into(), tag, request }
        }
        _ => operation,
    }
}
