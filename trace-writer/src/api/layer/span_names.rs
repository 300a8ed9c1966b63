//! The regions that stand for the spans of one name.
//!
//! At a span's first entry, nothing tells whether it is a function's or a future's. So every entry is recorded on its
//! thread, under the span's name. If the first span of that name is entered again before any has closed, the name is
//! *split*: the entries, earlier ones too, become `name (busy)`, and `name` stands for whole spans from then on.

use std::sync::{Mutex, OnceLock};

use tracing_core::Metadata;

use crate::api::recorder::{additions, is_recorder};
use crate::api::region::Region;
use crate::output::names;
use crate::sys::fork::ProcessLocal;
use crate::sys::id_table::ReferenceTable;
use crate::sys::lock::lock;
use crate::thread::forwarding::Borrowed;
use crate::thread::guest::within_guest;

/// The names, by the address of a call site's metadata. Call sites with equal names share one.
static BY_CALL_SITE: ReferenceTable<SpanName> = ReferenceTable::new();
/// Whoever changes the table holds this lock.
static CHANGING: ProcessLocal<Mutex<()>> = ProcessLocal::new();

pub struct SpanName {
    text: String,
    source: &'static Metadata<'static>,
    /// The region of each entry, on its thread's track.
    pub entry: Region,
    /// The region of whole spans if the name is split. It is unset until the first span shows whether to split.
    whole: OnceLock<Option<Region>>,
}

impl SpanName {
    /// The name of the spans that this call site makes, unless there is no memory for it.
    pub fn of(source: &'static Metadata<'static>) -> Option<&'static Self> {
        let key = std::ptr::from_ref(source).addr() as u64;
        if let Some(name) = BY_CALL_SITE.get(key) {
            return Some(name);
        }
        let text = format!("{}::{}", source.target(), source.name());
        let _changing = lock(CHANGING.get_or_init(Mutex::default)?);
        let name = BY_CALL_SITE.values().find(|name| name.text == text).unwrap_or_else(|| {
            let entry = region_at_source(&text, source);
            Box::leak(Box::new(Self { text, source, entry, whole: OnceLock::new() }))
        });
        BY_CALL_SITE.set(key, name);
        Some(name)
    }

    /// The region of whole spans, if the name has been split.
    pub fn whole(&self) -> Option<Region> {
        *self.whole.get()?
    }

    /// The region for the whole of a span that is being entered again. The name is split now, unless it is too late.
    pub fn whole_of_reentered(&self) -> Region {
        self.whole.get_or_init(|| self.split()).unwrap_or(self.entry)
    }

    /// Notes that a span has closed after one entry, which must keep the name. Returns [`Self::whole`].
    pub fn whole_of_entered_once(&self) -> Option<Region> {
        *self.whole.get_or_init(|| None)
    }

    fn split(&self) -> Option<Region> {
        let Region(entry) = self.entry;
        let busy = format!("{} (busy)", self.text);
        if !(additions()?.rename)(entry.0, Borrowed::new(busy.as_bytes())) {
            return None;
        }
        // A copy of the writer that forwards has a table of names too.
        if !is_recorder() {
            within_guest(|_| names::rename(entry, busy.as_bytes(), |_| ()));
        }
        Some(region_at_source(&self.text, self.source))
    }
}

fn region_at_source(text: &str, source: &Metadata) -> Region {
    Region::at(text, source.file().unwrap_or_default(), source.line().unwrap_or(0))
}
