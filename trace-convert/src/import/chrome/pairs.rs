//! Joining begins and ends into spans. They may come in any order, so they are sorted first.

use std::io;

use rustc_hash::FxHashMap;

use crate::spans::{Item, OPEN, Sorter, Texts, Words, kind};

pub const BEGIN: u8 = 10;
pub const END: u8 = 11;
/// It is added to either of those.
pub const IS_ASYNC: u8 = 0x80;
/// All asynchronous events are sorted as one location, since one may end in another process. Their first two
/// words are the key that they share with their partner, and their own location.
pub const ASYNC: u32 = u32::MAX;

#[derive(Default)]
pub struct Unpaired {
    pub ends: u64,
    /// Ends that name another region than the one that they close.
    pub renamed: u64,
    pub async_begins: u64,
}

/// An end closes the latest open begin of its thread, or the latest of its key that has its name.
pub fn join(halves: Sorter, spans: &mut Sorter, texts: &Texts) -> io::Result<Unpaired> {
    let (mut open, mut unpaired) = (FxHashMap::<u64, Vec<(Item, Vec<u64>)>>::default(), Unpaired::default());
    let mut take = |item: &Item, words: &[u64]| {
        let is_async = item.location == ASYNC;
        let (key, location, words) = match words {
            [key, location, rest @ ..] if is_async => (*key, *location as u32, rest),
            _ => (item.location.into(), item.location, words),
        };
        let stack = open.entry(key).or_default();
        if item.kind == BEGIN {
            return stack.push((Item { location, kind: kind::SPAN, ..*item }, words.into()));
        }
        let named = stack
            .iter()
            .rev()
            .take(if is_async { 1024 } else { 0 })
            .position(|begin| begin.0.name == item.name);
        match stack.len().checked_sub(1 + named.unwrap_or(0)).map(|index| stack.remove(index)) {
            Some((begin, mut own)) => {
                unpaired.renamed += u64::from(
                    begin.name != item.name && !texts.get(trace_core::NameId(item.name)).is_empty(),
                );
                own.extend(words.iter().take(Words::MOST - own.len()));
                spans.push(Item { end: item.start, ..begin }, &own);
            }
            None => unpaired.ends += 1,
        }
        if is_async && stack.is_empty() {
            open.remove(&key);
        }
    };
    let halves = halves.finish()?;
    halves.locations().into_iter().try_for_each(|location| halves.each(location, &mut take))?;
    for (key, stack) in open {
        // An interval cannot be unfinished, and any length would be a guess.
        unpaired.async_begins += if key > u64::from(ASYNC) { stack.len() as u64 } else { 0 };
        stack.into_iter().for_each(|(begin, words)| spans.push(Item { end: OPEN, ..begin }, &words));
    }
    Ok(unpaired)
}
