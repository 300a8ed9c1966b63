//! Finding the events in a stream of JSON: an array, an object around one, or one event after another.

use std::fmt;
use std::io::{self, Read};

use super::gather::Gathered;
use super::metadata::Header;
use super::scan::{Scanned, Scanner, Skipper, Stop};
use crate::import::input::{TooManyTracks, check_track_count};

/// No event is this long. A text that seems to be has lost its closing quote.
const MAX_EVENT_MB: usize = 64;

/// A position in the text. Both counts start at 0, and are shown from 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct TextPosition {
    line: usize,
    column: usize,
}

impl fmt::Display for TextPosition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "line {}, column {}", self.line + 1, self.column + 1)
    }
}

/// Why a document cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("{position}: {cause}")]
    Malformed { position: TextPosition, cause: Box<str> },
    #[error("{0}: what starts here does not end within {max} MB", max = MAX_EVENT_MB)]
    Endless(TextPosition),
    #[error("{position}: {cause}")]
    Unreadable { position: TextPosition, cause: io::Error },
    #[error(transparent)]
    TooManyTracks(#[from] TooManyTracks),
}

/// Gives every event to `gathered`. Returns where the text is cut short, if it is.
pub fn read(text: impl Read, gathered: &mut Gathered) -> Result<Option<TextPosition>, DocumentError> {
    let mut buffer = Buffer::new(text);
    let mut parser = Parser { within: Within::Nothing, skipper: None };
    loop {
        let stop = parser.read_until_stop(&buffer.bytes[..buffer.end], &mut buffer.at, gathered);
        check_track_count(gathered.locations.count())?;
        if let Stop::Bad { at, cause } = stop {
            return Err(DocumentError::Malformed { position: buffer.position_of(at), cause });
        }
        if !buffer.refill(gathered.preferred_bytes())? {
            break;
        }
    }
    let rest = buffer.bytes[buffer.at..buffer.end].trim_ascii();
    if matches!(rest, b"" | b",") && parser.may_end_here() && !buffer.is_truncated {
        return Ok(None);
    }
    Ok(Some(buffer.position_of(buffer.end)))
}

/// What the parser is in, between two steps.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Nothing,
    /// An array of events that is in no object.
    BareArray,
    /// The array under `traceEvents`.
    EventsArray,
    /// An object that is no event.
    Object {
        is_before_first_key: bool,
    },
}

struct Parser {
    within: Within,
    /// Passes over a value of no interest, which may be longer than the buffer.
    skipper: Option<Skipper>,
}

impl Parser {
    /// The format lets a bare array go without its bracket, and an object that lacks only its brace has lost no event.
    fn may_end_here(&self) -> bool {
        self.skipper.is_none() && self.within != Within::EventsArray
    }

    /// Reads from `bytes[*consumed..]`, and moves `consumed` past each whole step.
    fn read_until_stop(&mut self, bytes: &[u8], consumed: &mut usize, gathered: &mut Gathered) -> Stop {
        let mut scanner = Scanner { bytes, at: *consumed };
        let mut has_used_all_cores = false;
        loop {
            if let Some(skipper) = &mut self.skipper {
                let Some(len) = skipper.skip(&bytes[scanner.at..]) else {
                    *consumed = bytes.len();
                    return Stop::Short;
                };
                scanner.at += len;
                *consumed = scanner.at;
                self.skipper = None;
            }
            let is_among_events = !matches!(self.within, Within::Object { .. }) && gathered.has_events();
            if is_among_events && !has_used_all_cores {
                has_used_all_cores = true;
                let is_in_array = self.within != Within::Nothing;
                gathered.read_events(&mut scanner, |scanner| is_in_array || is_event(scanner) == Ok(true));
                *consumed = scanner.at;
            }
            let step = match self.within {
                Within::Object { is_before_first_key } => {
                    self.read_member(&mut scanner, is_before_first_key, gathered)
                }
                _ => self.read_event_or_bracket(&mut scanner, gathered),
            };
            match step {
                Ok(within) => self.within = within,
                Err(stop) => return stop,
            }
            *consumed = scanner.at;
        }
    }

    #[inline]
    fn read_event_or_bracket(&self, scanner: &mut Scanner, gathered: &mut Gathered) -> Scanned<Within> {
        let within = match (scanner.peek()?, self.within) {
            (b',', within) => within,
            (b'{', Within::Nothing) if !is_event(scanner)? => Within::Object { is_before_first_key: true },
            (b'{', within) => {
                gathered.read_event(scanner)?;
                return Ok(within);
            }
            (b'[', Within::Nothing) => Within::BareArray,
            (b']', Within::EventsArray) => Within::Object { is_before_first_key: false },
            (b']' | b'}', _) => Within::Nothing,
            _ => return scanner.expected("an event in braces"),
        };
        scanner.at += 1;
        Ok(within)
    }

    /// Reads one key of an object that is no event. Its value is read too, unless that may be long.
    fn read_member(
        &mut self,
        scanner: &mut Scanner,
        is_first: bool,
        gathered: &mut Gathered,
    ) -> Scanned<Within> {
        let Some(key) = scanner.key(is_first)? else { return Ok(Within::Nothing) };
        match (key.bytes, scanner.peek()?) {
            (b"traceEvents", b'[') => {
                scanner.at += 1;
                return Ok(Within::EventsArray);
            }
            (b"traceEvents", _) => return scanner.expected("an array of events"),
            (key, _) if Header::KEYS.contains(&key) => gathered.header.set(key, scanner.value()?),
            (key, opening @ (b'"' | b'[' | b'{')) => {
                let after_opening = Scanner { bytes: scanner.bytes, at: scanner.at + 1 }.peek()?;
                let is_empty = matches!((opening, after_opening), (b'"', b'"') | (_, b']' | b'}'));
                let holds_other_events = matches!(key, b"systemTraceEvents" | b"samples");
                if holds_other_events && !is_empty {
                    gathered.flaws.unshown.add(format!("the section {}", String::from_utf8_lossy(key)), 1);
                }
                self.skipper = Some(Skipper::default());
            }
            _ => {
                scanner.value()?;
            }
        }
        Ok(Within::Object { is_before_first_key: false })
    }
}

/// Whether the object that starts at `start` has a phase, before any key that only a whole trace has.
fn is_event(start: &Scanner) -> Scanned<bool> {
    let mut scanner = Scanner { bytes: start.bytes, at: start.at + 1 };
    let mut is_first = true;
    while let Some(key) = scanner.key(is_first)? {
        match key.bytes {
            b"ph" => return Ok(true),
            b"traceEvents" | b"systemTraceEvents" | b"stackFrames" | b"samples" | b"metadata" => break,
            _ => scanner.value()?,
        };
        is_first = false;
    }
    Ok(false)
}

/// A window on the text. What is yet to be parsed is `bytes[at..end]`.
struct Buffer<R> {
    text: R,
    bytes: Vec<u8>,
    at: usize,
    end: usize,
    /// Where `bytes[0]` is in the text.
    start: TextPosition,
    /// Whether the text's compressed stream has ended too early.
    is_truncated: bool,
}

impl<R: Read> Buffer<R> {
    fn new(text: R) -> Self {
        Self { text, bytes: Vec::new(), at: 0, end: 0, start: TextPosition::default(), is_truncated: false }
    }

    fn position_of(&self, offset: usize) -> TextPosition {
        let before = &self.bytes[..offset];
        let column = match memchr::memrchr(b'\n', before) {
            Some(last_newline) => offset - last_newline - 1,
            None => self.start.column + offset,
        };
        TextPosition { line: self.start.line + memchr::memchr_iter(b'\n', before).count(), column }
    }

    /// Drops what has been parsed, and reads at least `wanted` more bytes if there are as many. Returns whether there
    /// were any.
    fn refill(&mut self, wanted: usize) -> Result<bool, DocumentError> {
        self.start = self.position_of(self.at);
        self.bytes.copy_within(self.at..self.end, 0);
        let kept = self.end - self.at;
        self.at = 0;
        self.end = kept;
        if kept > MAX_EVENT_MB << 20 {
            return Err(DocumentError::Endless(self.start));
        }
        // Doubling keeps a long event from being parsed again and again.
        let size = self.bytes.len().max(2 * kept + wanted);
        self.bytes.resize(size, 0);
        while self.end < size && !self.is_truncated {
            match self.text.read(&mut self.bytes[self.end..]) {
                Ok(0) => break,
                Ok(len) => self.end += len,
                Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => self.is_truncated = true,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => {
                    return Err(DocumentError::Unreadable { position: self.position_of(self.end), cause });
                }
            }
        }
        Ok(self.end > kept)
    }
}
