//! The frames of definitions.
//!
//! Each definition lives wholly in its frame's head: its fields in order, integers little-endian, texts and
//! lists behind a 32-bit count. Readers ignore bytes past the fields that they know.

use super::frame::{self, FrameKind};
use crate::Malformed;
use crate::model::meaning::{Meaning, Paradigm, Role, classify};
use crate::model::samples::SampledCounter;
use crate::model::{Category, NameId, TrackId, TrackKind, files, meta, samples};

const ENDS_EARLY: Malformed = Malformed("a definition ends early");

/// A value that has a frame kind of its own.
pub trait Definition: Sized {
    /// Appends this definition's frame to `out`.
    fn append(&self, out: &mut Vec<u8>, process: u32);
    /// Reads a definition from a frame's head.
    fn parse(head: &[u8]) -> Result<Self, Malformed>;
}

/// Implements [`Definition`] for each struct, whose frame has the listed fields in the listed order.
macro_rules! layouts {
    ($($module:ident::$name:ident { $($field:ident),* })*) => {$(
        impl Definition for $module::$name {
            fn append(&self, out: &mut Vec<u8>, process: u32) {
                let mut head = Vec::new();
                $(self.$field.put(&mut head);)*
                frame::append(out, FrameKind::$name, process, &head, &[]);
            }
            fn parse(mut head: &[u8]) -> Result<Self, Malformed> {
                Ok(Self { $($field: Wire::take(&mut head)?,)* })
            }
        }
    )*};
}

layouts! {
    meta::Process { rank, world_size, pid, parent_pid, started, started_unix_ns, run, host, clock, command }
    meta::Track { id, kind, device, system_id, name }
    meta::Device { id, model, uuid }
    meta::ClockSync { reference_rank, local, reference, error_ns }
    meta::Totals { track, name, calls, throttled, unfinished, total_ns, inclusive_ns, exclusive_ns, min_ns, max_ns }
    meta::Alive { time, period_ns, has_open_regions }
    meta::Exit { time, signal, status }
    meta::Note { flags, text }
    samples::Sampling { period_ns, is_provisional, starts_paused, counters }
    samples::Helpers { processes, running_ns, program }
    files::FileTotals { rank, role, calls, bytes, busy_ns, sequential, path }
}

/// A name's frame may end before its meaning, which is then classified from the text, or before its caller.
impl Definition for meta::Name {
    fn append(&self, out: &mut Vec<u8>, process: u32) {
        let mut head = Vec::new();
        self.id.put(&mut head);
        self.category.put(&mut head);
        self.line.put(&mut head);
        self.text.put(&mut head);
        self.file.put(&mut head);
        head.extend_from_slice(&self.meaning.to_bytes());
        if self.caller != NameId::NONE {
            self.caller.put(&mut head);
        }
        frame::append(out, FrameKind::Name, process, &head, &[]);
    }

    fn parse(mut head: &[u8]) -> Result<Self, Malformed> {
        let id = NameId::take(&mut head)?;
        let category = Category::take(&mut head)?;
        let line = u32::take(&mut head)?;
        let text = String::take(&mut head)?;
        let file = String::take(&mut head)?;
        let (meaning, mut rest) = match head.split_first_chunk() {
            Some((&stored, rest)) => (Meaning::from_bytes(stored), rest),
            None => (classify(&text, category), &[][..]),
        };
        let caller = NameId::take(&mut rest).unwrap_or_default();
        Ok(Self { id, category, line, text, file, meaning, caller })
    }
}

/// The frame of an MPI communicator ends before its paradigm.
impl Definition for meta::Communicator {
    fn append(&self, out: &mut Vec<u8>, process: u32) {
        /// A list is written out unless progressions save so many of its words.
        const LEAST_SAVED_WORDS: usize = 64;
        let lists = [&self.members, &self.remote_members];
        let is_large = lists.iter().all(|list| list.len() <= meta::Members::MAX_LEN)
            && lists.iter().any(|list| list.len() >= 3 * list.progressions().len() + LEAST_SAVED_WORDS);
        let mut head = Vec::new();
        self.id.put(&mut head);
        self.parent.put(&mut head);
        self.key.put(&mut head);
        self.name.put(&mut head);
        for list in lists {
            if is_large {
                Vec::from_iter(list.progressions()).put(&mut head);
            } else {
                list.to_vec().put(&mut head);
            }
        }
        if self.paradigm != Paradigm::Mpi {
            self.paradigm.put(&mut head);
        }
        let kind = if is_large { FrameKind::LargeCommunicator } else { FrameKind::Communicator };
        frame::append(out, kind, process, &head, &[]);
    }

    fn parse(head: &[u8]) -> Result<Self, Malformed> {
        Self::parse_with(head, |bytes| Vec::<u32>::take(bytes).map(meta::Members::from))
    }
}

impl meta::Communicator {
    /// Reads the head of a [`FrameKind::LargeCommunicator`].
    pub fn parse_large(head: &[u8]) -> Result<Self, Malformed> {
        Self::parse_with(head, |bytes| Vec::<meta::Progression>::take(bytes)?.try_into())
    }

    fn parse_with(
        mut head: &[u8],
        take_list: fn(&mut &[u8]) -> Result<meta::Members, Malformed>,
    ) -> Result<Self, Malformed> {
        Ok(Self {
            id: Wire::take(&mut head)?,
            parent: Wire::take(&mut head)?,
            key: Wire::take(&mut head)?,
            name: Wire::take(&mut head)?,
            members: take_list(&mut head)?,
            remote_members: take_list(&mut head)?,
            paradigm: Wire::take(&mut head).unwrap_or(Paradigm::Mpi),
        })
    }
}

/// A sampled thread's frame may end before its processors.
impl Definition for samples::SampledThread {
    fn append(&self, out: &mut Vec<u8>, process: u32) {
        let mut head = Vec::new();
        self.id.put(&mut head);
        self.system_id.put(&mut head);
        self.unsampled_ns.put(&mut head);
        self.name.put(&mut head);
        if !self.allowed_cpus.is_empty() {
            self.allowed_cpus.put(&mut head);
        }
        frame::append(out, FrameKind::SampledThread, process, &head, &[]);
    }

    fn parse(mut head: &[u8]) -> Result<Self, Malformed> {
        Ok(Self {
            id: Wire::take(&mut head)?,
            system_id: Wire::take(&mut head)?,
            unsampled_ns: Wire::take(&mut head)?,
            name: Wire::take(&mut head)?,
            allowed_cpus: Wire::take(&mut head).unwrap_or_default(),
        })
    }
}

/// A type that a definition's field may have.
trait Wire: Sized {
    /// Appends the value's bytes to `out`.
    fn put(&self, out: &mut Vec<u8>);
    /// Reads a value from the start of `bytes`, and moves past it.
    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed>;
}

macro_rules! wire_integers {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
            fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
                let (first, rest) = bytes.split_first_chunk().ok_or(ENDS_EARLY)?;
                *bytes = rest;
                Ok(Self::from_le_bytes(*first))
            }
        }
    )*};
}
wire_integers!(u32, u64);

/// Implements [`Wire`] for types that are stored as a `u32` code.
macro_rules! wire_as_u32 {
    ($($type:ty { to_code: $to:expr, from_code: $from:expr })*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                u32::put(&$to(*self), out);
            }
            fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
                u32::take(bytes).map($from)
            }
        }
    )*};
}
wire_as_u32! {
    bool { to_code: u32::from, from_code: |code| code != 0 }
    NameId { to_code: |id: NameId| id.0, from_code: NameId }
    TrackId { to_code: |id: TrackId| id.0, from_code: TrackId }
    Category { to_code: |category| category as u32, from_code: Category::from_code }
    TrackKind { to_code: |kind| kind as u32, from_code: track_kind_from_code }
    Role { to_code: |role| role as u32, from_code: role_from_code }
    Paradigm { to_code: |paradigm| paradigm as u32, from_code: paradigm_from_code }
}

/// A code from a later version is the program's own.
fn paradigm_from_code(code: u32) -> Paradigm {
    u8::try_from(code).ok().and_then(Paradigm::from_code).unwrap_or(Paradigm::User)
}

/// A code from a later version has no special part.
fn role_from_code(code: u32) -> Role {
    u8::try_from(code).ok().and_then(Role::from_code).unwrap_or(Role::Function)
}

/// A code from a later version counts as asynchronous work.
fn track_kind_from_code(code: u32) -> TrackKind {
    match code {
        0 => TrackKind::Thread,
        1 => TrackKind::Device,
        _ => TrackKind::Async,
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        out.extend_from_slice(self.as_bytes());
    }
    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        let len = u32::take(bytes)? as usize;
        let text = bytes.split_off(..len).ok_or(ENDS_EARLY)?;
        Ok(Self::from_utf8_lossy(text).into_owned())
    }
}

impl Wire for SampledCounter {
    fn put(&self, out: &mut Vec<u8>) {
        self.period.put(out);
        self.name.put(out);
    }
    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        let period = u64::take(bytes)?;
        Ok(Self { name: String::take(bytes)?, period })
    }
}

impl Wire for meta::Progression {
    fn put(&self, out: &mut Vec<u8>) {
        self.first.put(out);
        self.step.put(out);
        self.count.put(out);
    }
    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        Ok(Self { first: Wire::take(bytes)?, step: Wire::take(bytes)?, count: Wire::take(bytes)? })
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        for item in self {
            item.put(out);
        }
    }
    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        let count = u32::take(bytes)?;
        (0..count).map(|_| T::take(bytes)).collect()
    }
}
