//! Defining texts that the process does not keep, and renaming regions.

use trace_core::NameId;

use crate::output::names::{self, NameRequest};
use crate::thread::forwarding::Borrowed;
use crate::thread::guest::within_guest;
use crate::thread::naming;
use crate::thread::process::start_session;

/// Writes a text into the trace, and returns its new id, or 0. The id is for a mark or an attribute's value, and
/// means nothing in a forked child.
pub extern "C" fn define_passing_text(text: Borrowed<u8>, file: Borrowed<u8>, line: u32) -> u32 {
    let id = within_guest(|guest| {
        let output = start_session(guest)?.recording.output();
        if !output.is_tracing() {
            return None;
        }
        let definition = names::passing_text(&NameRequest::user(text.items(), file.items(), line))?;
        output.define(&definition);
        Some(definition.id)
    });
    id.flatten().unwrap_or(NameId::NONE).0
}

/// Gives a region a new text, in the events so far as well. Returns false, and does nothing, if the filter leaves the
/// region out or another region has that text.
pub extern "C" fn rename(name: u32, text: Borrowed<u8>) -> bool {
    let id = NameId(name);
    let is_renamed = within_guest(|guest| {
        let Some(session) = start_session(guest) else { return false };
        if names::is_excluded(id, &session.recording.config.filter) {
            return false;
        }
        naming::rename(guest, id, text.items());
        names::bytes_of(id) == Some(text.items())
    });
    is_renamed.unwrap_or(false)
}
