//! Ids for messages and fields' texts, of which a program may make any number, in bounded memory.
//!
//! Only recent texts are remembered. Any other is written into the trace again, under a new id.

use std::collections::HashMap;
use std::sync::Mutex;

use trace_core::NameId;

use crate::api::recorder::additions;
use crate::api::region::Region;
use crate::sys::fork::ProcessLocal;
use crate::sys::lock::lock;
use crate::thread::forwarding::Borrowed;

const MAX_RECENT_TEXTS: usize = 2048;
const MAX_RECENT_TEXT_BYTES: usize = 512;

/// A forked child starts with none, since its trace does not have its parent's texts.
static RECENT: ProcessLocal<Mutex<HashMap<Box<str>, NameId>>> = ProcessLocal::new();

/// An id for `text`, to be used at once. If the text is written into the trace, it gets this source location.
pub fn id_of(text: &str, file: &str, line: u32) -> NameId {
    let Some(recent) = RECENT.get_or_init(Mutex::default) else { return NameId::NONE };
    if let Some(&id) = lock(recent).get(text) {
        return id;
    }
    let id = define(text, file, line);
    if id != NameId::NONE && text.len() <= MAX_RECENT_TEXT_BYTES {
        let mut recent = lock(recent);
        if recent.len() == MAX_RECENT_TEXTS {
            recent.clear();
        }
        recent.insert(text.into(), id);
    }
    id
}

fn define(text: &str, file: &str, line: u32) -> NameId {
    let Some(additions) = additions() else { return Region::at(text, file, line).0 };
    let text = Borrowed::new(text.as_bytes());
    NameId((additions.define_passing_text)(text, Borrowed::new(file.as_bytes()), line))
}
