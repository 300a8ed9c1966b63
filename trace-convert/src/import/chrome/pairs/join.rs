//! The pass over each location's sorted halves.

use std::io;

use super::asynchronous::AsyncBegins;
use super::halves::{ASYNC_LOCATION, BEGIN, Half, OpenBegins, Output, SEARCH_LIMIT, Unpaired};
use super::thread::ThreadBegins;
use crate::import::spans::{Sorted, Sorter, Texts};

/// Pairs all of `halves`, and adds the spans that they make to `spans`.
pub fn join(halves: Sorter, spans: &mut Sorter, texts: &Texts) -> io::Result<Unpaired> {
    let halves = halves.finish()?;
    let mut output = Output { spans, texts, unpaired: Unpaired::default() };
    for location in halves.locations() {
        if location == ASYNC_LOCATION {
            join_location(AsyncBegins::default(), &halves, location, &mut output)?;
        } else {
            join_location(ThreadBegins::new(&halves, location)?, &halves, location, &mut output)?;
        }
    }
    Ok(output.unpaired)
}

fn join_location(
    mut open: impl OpenBegins,
    halves: &Sorted,
    location: u32,
    output: &mut Output,
) -> io::Result<()> {
    let mut waiting_ends = Vec::<Half>::new();
    halves.visit(location, |item, words| {
        if let Some(first) = waiting_ends.first()
            && (first.item.start < item.start || waiting_ends.len() >= SEARCH_LIMIT)
        {
            close_waiting_ends(&mut open, &mut waiting_ends, output);
        }
        if item.kind == BEGIN {
            open.push(item, words);
        } else if !output.has_name(item) {
            open.close_any(item, words, output);
        } else if !open.close_named(item, words, output) {
            waiting_ends.push(Half::new(*item, words));
        }
    })?;
    close_waiting_ends(&mut open, &mut waiting_ends, output);
    open.finish(output);
    Ok(())
}

/// Closes a begin for each of the ends of one time.
fn close_waiting_ends(open: &mut impl OpenBegins, ends: &mut Vec<Half>, output: &mut Output) {
    // An end that finds its name may uncover another's, so they try until none succeeds.
    loop {
        let count_before = ends.len();
        ends.retain(|end| !open.close_named(&end.item, &end.words, output));
        if ends.len() == count_before {
            break;
        }
    }
    for end in ends.drain(..) {
        open.close_any(&end.item, &end.words, output);
    }
}
