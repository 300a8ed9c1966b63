//! Finding the events in a stream of JSON: an array, an object around one, or one event after another.

use std::io::{self, Read};

use super::gather::Gathered;
use super::places::HEADERS;
use super::scan::{Scanned, Scanner, Skip, Stop};
use crate::import::check_tracks;

/// No event is this long. A text that seems to be has lost its closing quote.
const LONGEST: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    /// In an array of events, and whether that is in an object.
    Array(bool),
    /// In an object that is no event, and whether before its first key.
    Object(bool),
}

struct Document<R> {
    text: R,
    /// What is yet to be read is `buffer[at..end]`.
    buffer: Vec<u8>,
    at: usize,
    end: usize,
    /// The lines before the buffer, and the bytes of the last of them.
    passed: (usize, usize),
    is_cut: bool,
}

/// Gives every event to `events`. Returns where the text is cut short, if it is.
pub fn read(text: impl Read, events: &mut Gathered) -> Result<Option<String>, String> {
    let mut document = Document { text, buffer: Vec::new(), at: 0, end: 0, passed: (0, 0), is_cut: false };
    let (mut place, mut skip) = (Place::Top, None::<Skip>);
    loop {
        let mut scanner = Scanner { bytes: &document.buffer[..document.end], at: document.at };
        let mut has_split = false;
        let stop = loop {
            if let Some(walk) = &mut skip {
                let len = walk.over(&scanner.bytes[scanner.at..]);
                scanner.at = len.map_or(scanner.bytes.len(), |len| scanner.at + len);
                document.at = scanner.at;
                if len.is_none() {
                    break Stop::Short;
                }
                skip = None;
            }
            if !matches!(place, Place::Object(_))
                && events.has_any()
                && !std::mem::replace(&mut has_split, true)
            {
                events
                    .read_many(&mut scanner, |scanner| place != Place::Top || is_event(scanner) == Ok(true));
                document.at = scanner.at;
            }
            match step(&mut scanner, place, &mut skip, events) {
                Ok(next) => (place, document.at) = (next, scanner.at),
                Err(stop) => break stop,
            }
        };
        check_tracks(events.places.count())?;
        match stop {
            Stop::Bad(at, cause) => return Err(format!("{}: {cause}", document.place(at))),
            Stop::Short if document.refill(events.block())? => {}
            Stop::Short => {
                let rest = document.buffer[document.at..document.end].trim_ascii();
                // The format lets a bare array go without its bracket. One that lacks a brace has lost no event.
                let is_whole = matches!(rest, b"" | b",")
                    && skip.is_none()
                    && place != Place::Array(true)
                    && !document.is_cut;
                return Ok((!is_whole).then(|| document.place(document.end)));
            }
        }
    }
}

/// Reads one event, bracket or key.
#[inline]
fn step(
    scanner: &mut Scanner,
    place: Place,
    skip: &mut Option<Skip>,
    events: &mut Gathered,
) -> Scanned<Place> {
    if let Place::Object(is_first) = place {
        let Some(key) = scanner.key(is_first)? else { return Ok(Place::Top) };
        match (key.bytes, scanner.peek()?) {
            (b"traceEvents", b'[') => {
                scanner.at += 1;
                return Ok(Place::Array(true));
            }
            (b"traceEvents", _) => return scanner.bad("an array of events"),
            (key, _) if HEADERS.contains(&key) => events.places.header(key, scanner.value()?),
            (_, first @ (b'"' | b'[' | b'{')) => {
                // These hold events of other kinds, unless they are empty.
                let next = Scanner { bytes: scanner.bytes, at: scanner.at + 1 }.peek()?;
                let is_empty = matches!([first, next], [b'"', b'"'] | [_, b']' | b'}']);
                if matches!(key.bytes, b"systemTraceEvents" | b"samples") && !is_empty {
                    events
                        .flaws
                        .count_unshown(&format!("the section {}", String::from_utf8_lossy(key.bytes)));
                }
                *skip = Some(Skip::default());
            }
            _ => _ = scanner.value()?,
        }
        return Ok(Place::Object(false));
    }
    let next = match (scanner.peek()?, place) {
        (b',', _) => place,
        (b'{', Place::Top) if !is_event(scanner)? => Place::Object(true),
        (b'{', _) => return events.read(scanner).map(|()| place),
        (b'[', Place::Top) => Place::Array(false),
        (b']', Place::Array(true)) => Place::Object(false),
        (b']' | b'}', _) => Place::Top,
        _ => return scanner.bad("an event in braces"),
    };
    scanner.at += 1;
    Ok(next)
}

/// Whether the object that starts here has a phase, before any key that only a whole trace has.
fn is_event(at: &Scanner) -> Scanned<bool> {
    let (mut scanner, mut is_first) = (Scanner { bytes: at.bytes, at: at.at + 1 }, true);
    while let Some(key) = scanner.key(std::mem::take(&mut is_first))? {
        match key.bytes {
            b"ph" => return Ok(true),
            b"traceEvents" | b"systemTraceEvents" | b"stackFrames" | b"samples" | b"metadata" => break,
            _ => _ = scanner.value()?,
        }
    }
    Ok(false)
}

impl<R: Read> Document<R> {
    /// The lines and bytes before `buffer[at]`.
    fn before(&self, at: usize) -> (usize, usize) {
        let bytes = &self.buffer[..at];
        let column = memchr::memrchr(b'\n', bytes).map_or(self.passed.1 + at, |last| at - last - 1);
        (self.passed.0 + memchr::memchr_iter(b'\n', bytes).count(), column)
    }

    fn place(&self, at: usize) -> String {
        let (lines, bytes) = self.before(at);
        format!("line {}, column {}", lines + 1, bytes + 1)
    }

    /// Drops what has been read, and says whether there is more.
    fn refill(&mut self, block: usize) -> Result<bool, String> {
        self.passed = self.before(self.at);
        self.buffer.copy_within(self.at..self.end, 0);
        (self.at, self.end) = (0, self.end - self.at);
        if self.end > LONGEST {
            return Err(format!(
                "{}: what starts here does not end within {} MB",
                self.place(0),
                LONGEST >> 20
            ));
        }
        let before = self.end;
        self.buffer.resize(self.buffer.len().max(2 * before + block), 0);
        while self.end < self.buffer.len() && !self.is_cut {
            match self.text.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(len) => self.end += len,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.is_cut = true,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(format!("{}: {error}", self.place(self.end))),
            }
        }
        Ok(self.end > before)
    }
}
