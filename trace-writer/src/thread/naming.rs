//! Getting a name's id on a thread of the program. A new name's id comes from whichever copy of the writer records.

use trace_core::{Meaning, NameId};

use super::guest::{as_guest, within_guest};
use super::process::start_session;
use super::{forwarding, system_calls};
use crate::output::names::{self, NameRequest, NameUse};
use crate::sys::guest::Guest;
use crate::sys::memory;

/// The id of a region's name, which is defined now if it is new. It is [`NameId::NONE`] if that cannot be done.
#[inline]
pub fn id_of(request: &NameRequest) -> NameId {
    if let Some(id) = names::find(request.name, request.meaning) {
        return id;
    }
    within_guest(|guest| define(guest, request, NameUse::Region)).unwrap_or_default()
}

/// The id of a name, which goes into the trace if it is new. A process's first name begins its session.
#[cold]
pub fn define(guest: &Guest, request: &NameRequest, name_use: NameUse) -> NameId {
    if memory::is_exhausted() {
        return NameId::NONE;
    }
    if let Some(host) = forwarding::host(guest) {
        return names::find_or_add(request, name_use, || host.id_of(request), |_| ());
    }
    if request.meaning != Meaning::TRACER {
        system_calls::want_writer_thread();
    }
    match start_session(guest) {
        Some(session) => session.recording.define_name(request, name_use),
        None => names::find_or_add(request, name_use, names::next_id, |_| ()),
    }
}

/// Gives the function `id` a new text, in the events so far as well.
///
/// A copy of the writer that forwards cannot, and leaves the name as it is.
pub fn rename(guest: &Guest, id: NameId, text: &[u8]) {
    if forwarding::host(guest).is_some() || memory::is_exhausted() {
        return;
    }
    let session = start_session(guest);
    names::rename(id, text, |definition| {
        if let Some(session) = session {
            session.recording.output().define(definition);
        }
    });
}

/// The id of `name_number`, which has the source location of `name`. If that cannot be defined, it is `name` itself.
#[inline]
pub fn numbered(name: NameId, number: i64) -> NameId {
    names::find_numbered(name, number).or_else(|| define_numbered(name, number)).unwrap_or(name)
}

#[cold]
fn define_numbered(name: NameId, number: i64) -> Option<NameId> {
    let bytes = names::bytes_of(name)?;
    let plain = names::get(name)?;
    as_guest(|guest| {
        let text = [bytes, format!("_{number}").as_bytes()].concat();
        let request = NameRequest {
            name: &text,
            file: plain.file.as_bytes(),
            line: plain.line,
            meaning: plain.meaning,
        };
        let id = define(guest, &request, NameUse::Region);
        names::remember_numbered(name, number, id);
        id
    })
}
