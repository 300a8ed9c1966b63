//! Definitions: the frames that say what the events refer to.
//!
//! Each lives wholly in its frame's head: its fields in order, integers little-endian, texts and
//! lists behind a 32-bit count. Readers ignore bytes past the fields that they know.

use crate::frame::{self, FrameKind};
use crate::{Category, LocalNs, Malformed, NameId, TrackId, TrackKind};

/// A value that has a frame kind of its own.
pub trait Definition: Sized {
    /// Appends this definition's frame to `out`.
    fn append(&self, out: &mut Vec<u8>, process: u32);
    /// Reads a definition from a frame's head.
    fn parse(head: &[u8]) -> Result<Self, Malformed>;
}

trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed>;
}

const SHORT: Malformed = Malformed("a definition ends early");

macro_rules! wire_integers {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
            fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
                let (first, rest) = bytes.split_first_chunk().ok_or(SHORT)?;
                *bytes = rest;
                Ok(Self::from_le_bytes(*first))
            }
        }
    )*};
}
wire_integers!(u32, u64);

macro_rules! wire_as_u32 {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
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
    NameId: |id: NameId| id.0, NameId;
    TrackId: |id: TrackId| id.0, TrackId;
    Category: |category| category as u32, Category::from_code;
    TrackKind: |kind| kind as u32, |code| match code {
        0 => TrackKind::Thread,
        1 => TrackKind::Device,
        _ => TrackKind::Async,
    };
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        out.extend_from_slice(self.as_bytes());
    }
    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        let len = u32::take(bytes)? as usize;
        let text = bytes.split_off(..len).ok_or(SHORT)?;
        Ok(Self::from_utf8_lossy(text).into_owned())
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }
    fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        (0..u32::take(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

macro_rules! definitions {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Definition for $name {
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

definitions! {
    /// Who recorded the events. It is a process's first frame; a later one replaces it.
    #[derive(Default)]
    Process {
        /// The rank that the launcher gave it, else 0.
        rank: u32,
        /// How many ranks the job has, or 0 if that is unknown.
        world_size: u32,
        /// Its process id, which the system may have reused.
        pid: u32,
        /// Its parent's process id.
        parent_pid: u32,
        /// A reading of its clock when recording began.
        started: LocalNs,
        /// The real-time clock at the same moment, in nanoseconds since 1970.
        started_unix_ns: u64,
        /// The same in every process of one run.
        run: String,
        /// The host's name.
        host: String,
        /// The same in processes whose local times share one clock; empty if that is unknown.
        clock: String,
        /// The program and its arguments.
        command: Vec<String>,
    }

    /// A region, mark, counter, attribute key or text.
    Name {
        /// What events call it.
        id: NameId,
        /// The kind of work that it does.
        category: Category,
        /// The source line, or 0.
        line: u32,
        /// What users call it.
        text: String,
        /// The source file, or the binary if the source is unknown, or nothing.
        file: String,
    }

    /// A thread, a stream or a queue. A later definition replaces an earlier one.
    Track {
        /// What chunks call it.
        id: TrackId,
        /// What it shows.
        kind: TrackKind,
        /// The device that a stream belongs to, else 0.
        device: u32,
        /// The system's thread or stream id, which it may have reused.
        system_id: u64,
        /// What users call it.
        name: String,
    }

    /// A group of ranks that exchange messages.
    Communicator {
        /// What events call it.
        id: u32,
        /// The communicator that it was made from, or 0.
        parent: u32,
        /// The same in every member, and different for any other communicator of these members.
        key: u64,
        /// What users call it.
        name: String,
        /// Its members, as world ranks, in its own rank order.
        members: Vec<u32>,
        /// The other side of an intercommunicator, else empty.
        remote_members: Vec<u32>,
    }

    /// One moment, read on this process's clock and on another.
    ClockSync {
        /// The rank whose clock is the other one, or [`ClockSync::REAL_TIME`].
        reference_rank: u32,
        /// This process's reading.
        local: LocalNs,
        /// The other clock's reading.
        reference: u64,
        /// How far apart the two readings may be.
        error_ns: u64,
    }

    /// The calls of one region on one track that have no events. A later one replaces an earlier one.
    #[derive(Copy, Default)]
    Totals {
        /// The track.
        track: TrackId,
        /// The region.
        name: NameId,
        /// Finished calls, at every level of a recursion, throttled ones included.
        calls: u64,
        /// Those of them that were only counted, and are in none of the times.
        throttled: u64,
        /// Calls that never ended.
        unfinished: u64,
        /// The lengths of the finished calls.
        total_ns: u64,
        /// The time during which it was open, counting a recursion once.
        inclusive_ns: u64,
        /// The time during which it was innermost.
        exclusive_ns: u64,
        /// The shortest finished call, or 0.
        min_ns: u64,
        /// The longest finished call, or 0.
        max_ns: u64,
    }

    /// Something that users should know about this process's trace.
    Note {
        /// Bit 0: it means that the trace is incomplete.
        flags: u32,
        /// One sentence.
        text: String,
    }
}

impl Communicator {
    /// The world ranks that its peers and roots stand for.
    pub fn peers(&self) -> &[u32] {
        if self.remote_members.is_empty() { &self.members } else { &self.remote_members }
    }
}

impl Process {
    /// The clock of every process in a piece that was cut from a run.
    pub const PIECE_CLOCK: &str = "cut";

    /// Whether it is in such a piece.
    pub fn is_piece(&self) -> bool {
        self.clock == Self::PIECE_CLOCK
    }

    /// Whether another tool recorded it. Our writer gives every run an id.
    pub fn is_imported(&self) -> bool {
        self.run.is_empty()
    }

    /// The program's name without its directory.
    pub fn program(&self) -> &str {
        self.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
    }
}

impl Totals {
    /// The finished calls that are in its times.
    pub fn timed_calls(&self) -> u64 {
        self.calls.saturating_sub(self.throttled)
    }

    /// Adds the figures of other calls. Sums saturate.
    pub fn add(&mut self, more: &Self) {
        if more.timed_calls() > 0 {
            self.min_ns = if self.timed_calls() > 0 { self.min_ns.min(more.min_ns) } else { more.min_ns };
            self.max_ns = self.max_ns.max(more.max_ns);
        }
        for (sum, more) in [
            (&mut self.calls, more.calls),
            (&mut self.throttled, more.throttled),
            (&mut self.unfinished, more.unfinished),
            (&mut self.total_ns, more.total_ns),
            (&mut self.inclusive_ns, more.inclusive_ns),
            (&mut self.exclusive_ns, more.exclusive_ns),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}

impl ClockSync {
    /// The other clock is the host's real-time clock.
    pub const REAL_TIME: u32 = u32::MAX;
}

impl Note {
    /// The flag of a note that makes the trace incomplete.
    pub const INCOMPLETE: u32 = 1;
    /// The flag of a note on damage in the file that the trace was imported from.
    pub const DAMAGED_SOURCE: u32 = 2;
}
