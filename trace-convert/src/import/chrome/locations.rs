//! A number for each `pid` and `tid`, and what the events so far say about each.

use std::collections::BTreeMap;
use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use trace_core::NameId;

use super::metadata::Description;
use super::scan::Value;
use super::text_cache::ShortText;

/// What a location is used for. Where its spans disagree, the greatest wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Unknown,
    /// A thread that calls a device's API.
    DeviceCalls,
    /// A thread that runs PyTorch's operators.
    Operators,
    /// A device's stream.
    Stream,
    /// A queue that belongs to no thread, such as the asynchronous events of one category.
    Shared,
    /// The instants of one thread that have arguments.
    Instants,
    /// The operations of one of gloo's threads.
    Gloo,
}

impl Usage {
    /// The part of the usage that tells a location apart from others with the same ids. The rest is learnt from spans.
    fn fixed_part(self) -> Self {
        if matches!(self, Self::Shared | Self::Instants | Self::Gloo) { self } else { Self::Unknown }
    }
}

/// A `pid` or a `tid`. Numbers sort first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Id {
    Number(i64),
    Text(String),
}

impl Id {
    fn of(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let trimmed = text.trim();
        // A table library writes whole numbers with a point once a column has gaps.
        match trimmed.strip_suffix(".0").unwrap_or(trimmed).parse() {
            Ok(number) => Self::Number(number),
            Err(_) => Self::Text(text.into()),
        }
    }

    pub fn as_u32(&self) -> Option<u32> {
        match *self {
            Self::Number(number) => number.try_into().ok(),
            Self::Text(_) => None,
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => f.write_str(text),
        }
    }
}

/// A location in the file's terms. A shared one has its name for a `tid`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub pid: Id,
    pub tid: Id,
    pub usage: Usage,
}

/// What a metadata event describes: a thread, or with no `tid` a process.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Described {
    pub pid: Id,
    pub tid: Option<Id>,
}

/// The locations of one segment, or of the whole file.
#[derive(Default)]
pub struct Locations {
    /// Indexed by the number of a location.
    pub sites: Vec<Site>,
    pub descriptions: BTreeMap<Described, Description>,
    /// The names of all device calls, which tell the file's device runtime.
    pub device_calls: FxHashSet<NameId>,
    /// Whether some span belongs to a device runtime that has no paradigm of its own here.
    pub has_other_runtime: bool,
    /// The keys have only the fixed part of their usage.
    by_site: BTreeMap<Site, u32>,
    /// A cache of `by_site`, whose keys are the ids as they are written.
    by_spelling: FxHashMap<Vec<u8>, u32>,
    /// A quicker cache, for threads whose ids are short.
    by_short_ids: FxHashMap<(ShortText, ShortText), u32>,
    /// A buffer for a key of `by_spelling`.
    spelling: Vec<u8>,
}

impl Locations {
    /// How many threads, streams and queues have been met.
    pub fn count(&self) -> usize {
        self.sites.len().max(self.descriptions.len())
    }

    /// Takes in a metadata event with this name.
    pub fn describe(&mut self, pid: Value, tid: Value, event_name: &[u8], args: Value) {
        let tid = match event_name {
            b"process_name" => None,
            b"thread_name" => Some(Id::of(&tid.text())),
            _ => return,
        };
        self.descriptions.insert(Described { pid: Id::of(&pid.text()), tid }, Description::of(args));
    }

    /// The location of a thread or a stream.
    #[inline]
    pub fn thread(&mut self, pid: Value, tid: Value) -> u32 {
        let short_ids = ShortText::of(pid.bytes).zip(ShortText::of(tid.bytes));
        if let Some(ids) = &short_ids
            && let Some(&location) = self.by_short_ids.get(ids)
        {
            return location;
        }
        let location = self.number_by_spelling(&pid.text(), &tid.text(), Usage::Unknown);
        if let Some(ids) = short_ids {
            self.by_short_ids.insert(ids, location);
        }
        location
    }

    /// The location with this name that a process's threads share.
    pub fn shared(&mut self, pid: Value, name: &[u8]) -> u32 {
        let name = if name.is_empty() { b"async" } else { name };
        self.number_by_spelling(&pid.text(), name, Usage::Shared)
    }

    /// The location beside a thread that has its instants with arguments.
    pub fn instants(&mut self, pid: Value, tid: Value) -> u32 {
        self.number_by_spelling(&pid.text(), &tid.text(), Usage::Instants)
    }

    /// The location of PyTorch's span around its whole recording, under the `pid` that it gives that span.
    pub fn capture(&mut self) -> u32 {
        self.number_by_spelling(b"Spans", b"PyTorch Profiler", Usage::Shared)
    }

    /// The location beside a thread that has its operations of gloo's.
    pub fn gloo(&mut self, pid: Value, tid: Value) -> u32 {
        self.number_by_spelling(&pid.text(), &tid.text(), Usage::Gloo)
    }

    #[inline]
    pub fn note_usage(&mut self, location: u32, usage: Usage) {
        let site = &mut self.sites[location as usize];
        site.usage = site.usage.max(usage);
    }

    /// Takes in what a later segment has shown. Returns the number here of each of the segment's locations.
    pub fn absorb(&mut self, segment: Self) -> Vec<u32> {
        self.descriptions.extend(segment.descriptions);
        self.device_calls.extend(segment.device_calls);
        self.has_other_runtime |= segment.has_other_runtime;
        let mut numbers = Vec::with_capacity(segment.sites.len());
        for Site { pid, tid, usage } in segment.sites {
            let number = self.number_of(Site { pid, tid, usage: usage.fixed_part() });
            self.note_usage(number, usage);
            numbers.push(number);
        }
        numbers
    }

    fn number_by_spelling(&mut self, pid: &[u8], tid: &[u8], usage: Usage) -> u32 {
        /// UTF-8 never has this byte.
        const SEPARATOR: u8 = 0xff;
        self.spelling.clear();
        self.spelling.extend_from_slice(pid);
        self.spelling.extend_from_slice(&[SEPARATOR, usage as u8]);
        self.spelling.extend_from_slice(tid);
        if let Some(&number) = self.by_spelling.get(&self.spelling) {
            return number;
        }
        let number = self.number_of(Site { pid: Id::of(pid), tid: Id::of(tid), usage });
        self.by_spelling.insert(self.spelling.clone(), number);
        number
    }

    fn number_of(&mut self, site: Site) -> u32 {
        *self.by_site.entry(site).or_insert_with_key(|site| {
            self.sites.push(site.clone());
            self.sites.len() as u32 - 1
        })
    }
}
