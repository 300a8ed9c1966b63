//! Cancelled work is an error, and leaves nothing behind that later work could be misled by.
//!
//! A thread heeds a flag for the rest of its life, so each test cancels a thread of its own.

use trace_core::read::{Cancel, Cancelled, Options, Run};
use trace_core::zoom::TileKey;

use crate::bytes::{self, CHUNK};
use crate::model::model;
use crate::zoom::{check_tile, periodic};
use crate::{Folder, events_of, track_of};

/// Runs `work` on a new thread that heeds the flag that `work` is given.
fn on_heeding_thread<T: Send>(work: impl FnOnce(&Cancel) -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            let cancel = Cancel::default();
            cancel.heed();
            work(&cancel)
        });
        thread.join().unwrap()
    })
}

#[test]
fn work_that_is_cancelled_midway_gives_an_error_and_no_result() {
    let folder = Folder::new();
    let run = folder.open(&periodic(1000, 50, 10).bytes());
    let count_events = || events_of(track_of(&run, 1)).len();
    on_heeding_thread(|cancel| {
        assert_eq!(Cancel::whole_or_cancelled(count_events), Ok(200));
        let interrupted = Cancel::whole_or_cancelled(|| {
            cancel.set();
            count_events()
        });
        assert_eq!(interrupted, Err(Cancelled));
        assert_eq!(
            Cancel::whole_or_cancelled(|| panic!("cancelled work must not start")),
            Err::<(), _>(Cancelled)
        );
    });
    assert_eq!(Cancel::whole_or_cancelled(count_events), Ok(200));
}

#[test]
fn cancelled_work_adds_no_problem() {
    let folder = Folder::new();
    let run = folder.open(&bytes::with_bodies_spoilt(&periodic(1000, 50, 100).bytes(), CHUNK));
    on_heeding_thread(|cancel| {
        cancel.set();
        assert_eq!(events_of(track_of(&run, 1)), []);
    });
    assert_eq!(run.problems(), []);
    events_of(track_of(&run, 1));
    assert_eq!(run.problems().len(), 2);
}

#[test]
fn tiles_and_cached_indexes_of_cancelled_work_are_whole() {
    let script = periodic(1000, 130_000, 32_768);
    let wanted = &model(&script)[0];
    let file = script.bytes();
    let folder = Folder::new();
    let cache = Folder::new();
    let options = Options { cache: Some(cache.path().into()), ..Options::default() };
    let stored = TileKey::covering(20, 0, 1).next().unwrap();
    let made_on_demand = TileKey::covering(4, 0, 1).next().unwrap();

    let run = Run::read_native(&[folder.write("trace.rtrace", &file)], &options).unwrap();
    on_heeding_thread(|cancel| {
        cancel.set();
        check_tile(track_of(&run, 1), made_on_demand, &script, wanted, "cancelled");
        check_tile(track_of(&run, 1), stored, &script, wanted, "cancelled");
        assert_eq!(Cancel::check_here(), Err(Cancelled));
    });
    // No event can be read now, so the tile can only come from the cache.
    let spoilt = folder.write("trace.rtrace", &bytes::with_bodies_spoilt(&file, CHUNK));
    let run = Run::read_native(&[spoilt], &options).unwrap();
    check_tile(track_of(&run, 1), stored, &script, wanted, "from the cache");
}
