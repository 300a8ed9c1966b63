//! The messages of some time, for a timeline to draw. All are matched once, and then kept on a shelf.

use std::io;
use std::ops::Range;

use trace_core::RunNs;
use trace_core::read::{Cancel, Cancelled, Run, save_in_cache};

use super::matching::{Listing, messages};
use super::message::Message;
use super::stream::for_each_message;
use crate::base::remembered::{path_of_answer, remembered};
use crate::base::shelf::{Shelf, ShelfWriter};
use crate::base::subset::Subset;

/// The messages of a run with more would take too much of the cache.
const MOST_SHELVED: u64 = 1 << 25;

/// About `most` at most of the messages that are sent and received `within` some time, or at any, and what part of those they are.
pub fn message_arrows(
    run: &Run,
    most: usize,
    within: Option<Range<RunNs>>,
) -> Result<(Vec<Message>, f64), Cancelled> {
    let listing = Listing { most, within, seed: 0 };
    let read_afresh = || messages(run, &listing).map(|found| (found.listed, found.part));
    let Some(within) = &listing.within else { return remembered(run, &("arrows", most), read_afresh) };
    let is_within = |message: &Message| {
        [message.sent, message.received].iter().all(|end| within.contains(&end.time_in(run)))
    };
    let Some(found) = shelf_of(run)?.and_then(|shelf| shelf.most_important(within, most, is_within)) else {
        return read_afresh();
    };
    let mut subset = Subset::new(most);
    for message in found {
        subset.offer(message.lot, message);
    }
    let part = subset.kept_part();
    Ok((subset.into_items().into_iter().map(|hashed| hashed.item).collect(), part))
}

/// The shelf of the run's messages, which is made if need be. The lower a message's lot, the more it matters.
fn shelf_of(run: &Run) -> Result<Option<Shelf<Message>>, Cancelled> {
    let Some(path) = path_of_answer(run, &"messages") else { return Ok(None) };
    if let Some(shelf) = Shelf::open(&path) {
        return Ok(Some(shelf));
    }
    let sent = remembered(run, &"sent", || Ok(messages(run, &Listing::default())?.sent))?;
    if sent > MOST_SHELVED {
        return Ok(None);
    }
    let _ = save_in_cache(&path, |file| {
        let mut shelf = ShelfWriter::new(file);
        for_each_message(run, |message| {
            let level = (u64::BITS - message.lot.leading_zeros()) as usize;
            shelf.add(message, level, [message.sent.time_in(run), message.received.time_in(run)])
        })?;
        // A pass that was cancelled, or has met damage, is not whole.
        Cancel::check_here().map_err(io::Error::other)?;
        run.pass_cache().ok_or(io::ErrorKind::InvalidData)?;
        shelf.finish()
    });
    Cancel::check_here()?;
    Ok(Shelf::open(&path))
}
