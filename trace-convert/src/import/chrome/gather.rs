//! Reading a buffer's events on all cores.
//!
//! Where an event starts is only known once all before it is read. So each piece starts at a guess, and counts
//! only if the piece before it ends just there.

use std::path::Path;
use std::sync::Mutex;

use rayon::prelude::*;

use super::events::{Events, Flaws};
use super::known::Known;
use super::pairs::{ASYNC, IS_ASYNC};
use super::places::Places;
use super::scan::{Scanned, Scanner};
use crate::spans::{BATCH_BYTES, Item, Sorter, Texts};

const PIECE_BYTES: usize = 1 << 19;
/// Each has its own memory, and more would wait for the one thread that reads the file.
const MOST_PIECES: usize = 16;

pub struct Gathered<'a> {
    pub items: Sorter,
    pub halves: Sorter,
    pub places: Places,
    pub flaws: Flaws,
    /// The least time that is not 0.
    pub earliest: i64,
    /// How many events it has taken in.
    order: u64,
    /// The first also takes those that are read one at a time.
    pieces: Vec<Events<'a>>,
}

/// The first brace from `from` on that follows a closing one and is followed as `model` is.
fn guess(bytes: &[u8], from: usize, model: &[u8]) -> Option<usize> {
    let follows_one = |&at: &usize| {
        let before = bytes[..at].trim_ascii_end();
        before.strip_suffix(b",").unwrap_or(before).trim_ascii_end().ends_with(b"}")
    };
    let starts =
        || memchr::memchr_iter(b'{', &bytes[from..]).map(|at| from + at).filter(follows_one).take(64);
    starts().find(|&at| bytes[at..].starts_with(model)).or_else(|| starts().next())
}

impl<'a> Gathered<'a> {
    pub fn new(dir: &Path, texts: &'a Mutex<Texts>) -> Self {
        let count = (4 * rayon::current_num_threads()).min(MOST_PIECES);
        let pieces = (0..count).map(|_| Events::new(Known::new(texts))).collect();
        let ([items, halves], (places, flaws)) =
            ([(); 2].map(|()| Sorter::new(dir, BATCH_BYTES)), Default::default());
        Self { items, halves, places, flaws, earliest: i64::MAX, order: 0, pieces }
    }

    /// How many bytes it likes to be given at once.
    pub fn block(&self) -> usize {
        self.pieces.len() * PIECE_BYTES
    }

    pub fn has_any(&self) -> bool {
        self.order + self.pieces[0].order > 0
    }

    /// Reads the event that starts here.
    pub fn read(&mut self, scanner: &mut Scanner) -> Scanned<()> {
        self.pieces[0].read(scanner)
    }

    /// Reads events until anything else comes, or one that is faulty or cut short, or a guess is wrong.
    pub fn read_many(&mut self, scanner: &mut Scanner, is_event: impl Fn(&Scanner) -> bool + Sync) {
        let (bytes, count) = (scanner.bytes, self.pieces.len());
        let model =
            memchr::memchr(b'{', &bytes[scanner.at..]).and_then(|at| bytes[scanner.at + at..].get(..6));
        let mut edges = vec![scanner.at];
        let even = (1..count).map(|index| scanner.at + (bytes.len() - scanner.at) / count * index);
        edges.extend(even.filter_map(|from| guess(bytes, from, model?)).chain([bytes.len()]));
        edges.sort_unstable();
        let read = |(piece, edges): (&mut Events, &[usize])| {
            let mut scanner = Scanner { bytes, at: edges[0] };
            loop {
                let (next, at) = (scanner.peek(), scanner.at);
                match next {
                    Ok(b',') => scanner.at += 1,
                    Ok(b'{') if at < edges[1] && is_event(&scanner) && piece.read(&mut scanner).is_ok() => {}
                    _ => return at,
                }
            }
        };
        let ends: Vec<usize> =
            self.pieces.par_iter_mut().zip(edges.par_windows(2)).with_max_len(1).map(read).collect();
        for (index, end) in ends.into_iter().enumerate() {
            if index == 0 || edges[index] == scanner.at {
                self.take_in(index);
                scanner.at = end;
            } else {
                self.pieces[index].clear();
            }
        }
    }

    /// Adds what a piece holds, and empties it.
    pub fn take_in(&mut self, piece: usize) {
        let piece = &mut self.pieces[piece];
        let (locations, mut words) = (self.places.absorb(std::mem::take(&mut piece.places)), Vec::new());
        let placed = |item: &Item| Item {
            location: locations[item.location as usize],
            order: self.order + item.order,
            ..*item
        };
        piece.items.items.iter().for_each(|item| self.items.push(placed(item), piece.items.words_of(item)));
        for item in &piece.halves.items {
            match (placed(item), piece.halves.words_of(item)) {
                (item, [own @ .., key, thread]) if item.kind & IS_ASYNC != 0 => {
                    words.splice(.., [*key, item.location.into(), *thread].iter().chain(own).copied());
                    self.halves.push(Item { location: ASYNC, kind: item.kind & !IS_ASYNC, ..item }, &words);
                }
                (item, own) => self.halves.push(item, own),
            }
        }
        self.flaws.add(std::mem::take(&mut piece.flaws));
        (self.earliest, self.order) = (self.earliest.min(piece.earliest), self.order + piece.order);
        piece.clear();
    }
}
