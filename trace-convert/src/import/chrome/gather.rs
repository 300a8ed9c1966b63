//! Reading a buffer's events on all cores.
//!
//! Where an event starts is only known once all before it is read. So each segment starts at a guess, and counts
//! only if the segment before it ends just there.

use std::path::Path;
use std::sync::Mutex;

use rayon::prelude::*;

use super::flaws::Flaws;
use super::locations::Locations;
use super::metadata::Header;
use super::pairs::{ASYNC_LOCATION, IS_ASYNC};
use super::scan::{Scanned, Scanner};
use super::segment::Segment;
use super::text_cache::TextCache;
use crate::import::spans::{Item, Sorter, Texts};

const SEGMENT_BYTES: usize = 1 << 19;
const SEGMENTS_PER_CORE: usize = 4;
/// Each segment has its own memory, and more would wait for the one thread that reads the file.
const MAX_SEGMENTS: usize = 16;
/// A guess prefers a brace that is followed as the buffer's first event is, for this many bytes.
const OPENING_BYTES: usize = 6;
/// A guess looks at this many braces at most.
const MAX_CANDIDATES: usize = 64;

/// All that has been read from a file.
pub struct Gathered<'a> {
    /// Whole spans, and points.
    pub items: Sorter,
    /// Begins and ends.
    pub halves: Sorter,
    pub locations: Locations,
    pub header: Header,
    pub flaws: Flaws,
    /// `i64::MAX` if there is none.
    pub earliest_nonzero_time: i64,
    /// How many events have been taken in from segments.
    event_count: u64,
    /// The first segment also takes the events that are read one at a time.
    segments: Vec<Segment<'a>>,
}

impl<'a> Gathered<'a> {
    /// Temporary files go in `dir`.
    pub fn new(dir: &Path, texts: &'a Mutex<Texts>) -> Self {
        let segment_count = (SEGMENTS_PER_CORE * rayon::current_num_threads()).min(MAX_SEGMENTS);
        Self {
            items: Sorter::new(dir),
            halves: Sorter::new(dir),
            locations: Locations::default(),
            header: Header::default(),
            flaws: Flaws::default(),
            earliest_nonzero_time: i64::MAX,
            event_count: 0,
            segments: (0..segment_count).map(|_| Segment::new(TextCache::new(texts))).collect(),
        }
    }

    /// How many bytes [`Gathered::read_events`] likes to be given at once.
    pub fn preferred_bytes(&self) -> usize {
        self.segments.len() * SEGMENT_BYTES
    }

    pub fn has_events(&self) -> bool {
        self.event_count + self.segments[0].event_count > 0
    }

    /// Reads the event that starts at the scanner.
    pub fn read_event(&mut self, scanner: &mut Scanner) -> Scanned<()> {
        self.segments[0].read_event(scanner)
    }

    /// Reads events on all cores, until anything else comes, or one that is faulty or cut short, or a guess is wrong.
    pub fn read_events(&mut self, scanner: &mut Scanner, is_event: impl Fn(&Scanner) -> bool + Sync) {
        let bytes = scanner.bytes;
        let edges = guess_edges(bytes, scanner.at, self.segments.len());
        let ends: Vec<usize> = self
            .segments
            .par_iter_mut()
            .zip(edges.par_windows(2))
            .with_max_len(1)
            .map(|(segment, edges)| {
                read_segment(segment, Scanner { bytes, at: edges[0] }, edges[1], &is_event)
            })
            .collect();
        for (index, end) in ends.into_iter().enumerate() {
            let is_guess_right = index == 0 || edges[index] == scanner.at;
            if is_guess_right {
                self.absorb(index);
                scanner.at = end;
            } else {
                self.segments[index].clear();
            }
        }
    }

    /// Takes in the last events that were read one at a time.
    pub fn finish(&mut self) {
        self.absorb(0);
    }

    /// Takes in what a segment holds, and empties it.
    fn absorb(&mut self, index: usize) {
        let segment = &mut self.segments[index];
        let location_numbers = self.locations.absorb(std::mem::take(&mut segment.locations));
        let renumbered = |item: &Item| Item {
            location: location_numbers[item.location as usize],
            order: self.event_count + item.order,
            ..*item
        };
        for item in &segment.items.items {
            self.items.push(renumbered(item), segment.items.words_of(item));
        }
        let mut async_words = Vec::new();
        for half in &segment.halves.items {
            let words = segment.halves.words_of(half);
            let half = renumbered(half);
            if half.kind & IS_ASYNC != 0
                && let [details @ .., key, thread] = words
            {
                async_words.clear();
                async_words.extend([*key, half.location.into(), *thread]);
                async_words.extend_from_slice(details);
                self.halves.push(
                    Item { location: ASYNC_LOCATION, kind: half.kind & !IS_ASYNC, ..half },
                    &async_words,
                );
            } else {
                self.halves.push(half, words);
            }
        }
        self.flaws.absorb(std::mem::take(&mut segment.flaws));
        self.earliest_nonzero_time = self.earliest_nonzero_time.min(segment.earliest_nonzero_time);
        self.event_count += segment.event_count;
        segment.clear();
    }
}

/// Reads the events that start before `limit`, and returns the offset of the first thing that it did not read.
fn read_segment(
    segment: &mut Segment,
    mut scanner: Scanner,
    limit: usize,
    is_event: &impl Fn(&Scanner) -> bool,
) -> usize {
    loop {
        let next = scanner.peek();
        let at = scanner.at;
        match next {
            Ok(b',') => scanner.at += 1,
            Ok(b'{') if at < limit && is_event(&scanner) => {
                if segment.read_event(&mut scanner).is_err() {
                    return at;
                }
            }
            _ => return at,
        }
    }
}

/// The starts of up to `segments` about equal segments of `bytes[start..]`, and then its end.
fn guess_edges(bytes: &[u8], start: usize, segments: usize) -> Vec<usize> {
    let rest = &bytes[start..];
    let mut edges = vec![start, bytes.len()];
    if let Some(first_brace) = memchr::memchr(b'{', rest)
        && let Some(opening) = rest[first_brace..].get(..OPENING_BYTES)
    {
        for index in 1..segments {
            edges.extend(guess_event_start(bytes, start + rest.len() / segments * index, opening));
        }
    }
    edges.sort_unstable();
    edges
}

/// A brace from `from` on that follows a closing one: the first that starts as `opening` does, or else the first.
fn guess_event_start(bytes: &[u8], from: usize, opening: &[u8]) -> Option<usize> {
    let follows_an_object = |&at: &usize| {
        let before = bytes[..at].trim_ascii_end();
        before.strip_suffix(b",").unwrap_or(before).trim_ascii_end().ends_with(b"}")
    };
    let braces = memchr::memchr_iter(b'{', &bytes[from..]).map(|offset| from + offset);
    let mut first = None;
    for at in braces.filter(follows_an_object).take(MAX_CANDIDATES) {
        if bytes[at..].starts_with(opening) {
            return Some(at);
        }
        first.get_or_insert(at);
    }
    first
}
