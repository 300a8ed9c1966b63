//! This copy's table of functions, and the choice between it and a host's.

use super::{control, events, queues, stopwatches, texts};
use crate::thread::forwarding::{self, Additions, ExtendedTable, WriterTable};
use crate::thread::skipped_scope;

static OWN: ExtendedTable = ExtendedTable { table: TABLE, additions: ADDITIONS };

const TABLE: WriterTable = WriterTable {
    define: events::define,
    record: events::record,
    thread_name: control::thread_name,
    flush: control::flush,
    set_paused: control::set_paused,
    is_recording: control::is_recording,
    mode: control::mode,
    prefix: control::prefix,
    last_ns: control::last_ns,
    timer: stopwatches::timer,
    name_thread: control::name_thread,
    submit: queues::submit,
    note: queues::note,
    begin_async: queues::begin_async,
    end_async: queues::end_async,
    as_guest: events::as_guest,
    entrance: events::entrance,
    end_skipped_scope: skipped_scope::end_skipped_scope_here,
};

const ADDITIONS: Additions = Additions {
    define_passing_text: texts::define_passing_text,
    rename: texts::rename,
    begin_async_at: queues::begin_async_at,
    attach_to_async: queues::attach_to_async,
    end_async_at: queues::end_async_at,
};

/// This copy's table, for `rtrace_writer_v1` to return.
pub fn exported_table() -> &'static WriterTable {
    forwarding::export(&OWN.table)
}

/// The table of the copy that records, which may be this one.
pub fn recorder() -> &'static WriterTable {
    forwarding::host_from_anywhere().unwrap_or(&OWN.table)
}

/// The additions of the copy that records, unless that is of a release without them.
pub(crate) fn additions() -> Option<&'static Additions> {
    if is_recorder() { Some(&OWN.additions) } else { forwarding::additions_of_host() }
}

/// Whether this copy of the writer is the one that records for the process.
pub fn is_recorder() -> bool {
    forwarding::host_from_anywhere().is_none()
}
