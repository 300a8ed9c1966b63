//! What each request that is under way stands for.
//!
//! Handles are not unique. Both families give one handle to all requests that are complete at once, and
//! a thread may get a handle that another has freed and not yet told us of. So each has a list.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use rustc_hash::{FxBuildHasher, FxHashMap};
use trace_core::Detail;
use trace_writer::adapter::lock;

use super::library::Status;
use super::point_to_point::Address;
use super::{pauses, record};

/// A persistent collective's starts are told apart by the bits of its sequence from this one on.
const STARTS: u64 = 1 << 40;

static TABLE: Mutex<Requests> = Mutex::new(Requests {
    by_handle: FxHashMap::with_hasher(FxBuildHasher),
    matched: FxHashMap::with_hasher(FxBuildHasher),
    free_ids: Vec::new(),
    last_id: 0,
});
/// How many requests have been added. It changes only under the lock.
static ADDED: AtomicU64 = AtomicU64::new(0);

/// A send, a posted receive or a collective, with its id in the trace, which is 0 if a pause hid it.
#[derive(Clone, Copy)]
pub struct Begun {
    pub detail: Detail,
    pub id: u64,
}

struct Entry {
    /// The value of `ADDED` after it.
    serial: u64,
    /// What a persistent request does at each start.
    plan: Option<Detail>,
    /// Nothing while it is not active, or has no peer.
    begun: Option<Begun>,
    is_persistent: bool,
    is_cancelling: bool,
}

pub struct Requests {
    by_handle: FxHashMap<u64, VecDeque<Entry>>,
    /// The messages that probes have matched, by their handles.
    pub matched: FxHashMap<u64, Begun>,
    /// Ids are used again, since small ones that recur take little space.
    free_ids: Vec<u64>,
    last_id: u64,
}

#[inline]
pub fn table() -> MutexGuard<'static, Requests> {
    lock(&TABLE)
}

/// What to give [`Requests::complete`] for the requests that exist now.
#[inline]
pub fn mark() -> u64 {
    ADDED.load(Relaxed)
}

impl Begun {
    /// What the trace gets at its start.
    #[inline]
    pub fn recorded(self) -> Option<Detail> {
        (self.id != 0).then_some(self.detail)
    }
}

impl Requests {
    /// Gives an operation its id.
    #[inline]
    pub fn begin(&mut self, mut detail: Detail) -> Begun {
        if !pauses::admit() {
            pauses::count(detail);
            return Begun { detail, id: 0 };
        }
        let id = self.free_ids.pop().unwrap_or_else(|| {
            self.last_id += 1;
            self.last_id
        });
        if let Detail::Send { request, .. }
        | Detail::ReceivePosted { request, .. }
        | Detail::Collective { request, .. } = &mut detail
        {
            *request = id;
        }
        Begun { detail, id }
    }

    /// Records how an operation ended, and frees its id.
    #[inline]
    fn end(&mut self, begun: Begun, last: Option<Detail>) {
        if begun.id != 0 {
            last.into_iter().for_each(record);
            self.free_ids.push(begun.id);
        }
    }

    /// Ends an operation that took place. A receive is only counted if its posting was not recorded.
    #[inline]
    pub fn finish(&mut self, begun: Begun, status: Status) {
        let Detail::ReceivePosted { communicator, peer, tag, request } = begun.detail else {
            return self.end(begun, Some(Detail::RequestCompleted { request: begun.id }));
        };
        let receive = Address { communicator, peer, tag }.receive(status, request);
        if begun.id == 0 { pauses::count(receive) } else { self.end(begun, Some(receive)) }
    }

    /// Ends an operation that did not take place.
    pub fn withdraw(&mut self, begun: Begun) {
        self.end(begun, Some(Detail::RequestCancelled { request: begun.id }));
    }

    /// Adds a request that is under way, or else a persistent one with its plan.
    #[inline]
    pub fn add(&mut self, handle: u64, begun: Option<Begun>, plan: Option<Option<Detail>>) {
        let serial = mark() + 1;
        ADDED.store(serial, Relaxed);
        let entry = Entry {
            serial,
            plan: plan.flatten(),
            begun,
            is_persistent: plan.is_some(),
            is_cancelling: false,
        };
        self.by_handle.entry(handle).or_insert_with(|| VecDeque::with_capacity(1)).push_back(entry);
    }

    /// The list of a handle, and the place in it of the request that had the handle at `mark`.
    #[inline]
    fn find(&mut self, handle: u64, mark: u64) -> Option<(&mut VecDeque<Entry>, usize)> {
        let list = self.by_handle.get_mut(&handle)?;
        let newest = list.iter().rposition(|entry| entry.serial <= mark)?;
        let may_share = |entry: &Entry| {
            !entry.is_persistent
                && !matches!(entry.begun, Some(Begun { detail: Detail::ReceivePosted { .. }, .. }))
        };
        // Programs mostly wait in the order of their sends.
        let place = if may_share(&list[newest]) { list.iter().position(may_share)? } else { newest };
        Some((list, place))
    }

    /// Starts a persistent request.
    pub fn start(&mut self, handle: u64) {
        let Some((list, place)) = self.find(handle, u64::MAX) else { return };
        if let Some(Detail::Collective { sequence, .. }) = &mut list[place].plan {
            *sequence = sequence.wrapping_add(STARTS);
        }
        let Some(plan) = list[place].plan else { return };
        let begun = self.begin(plan);
        begun.recorded().into_iter().for_each(record);
        if let Some((list, place)) = self.find(handle, u64::MAX) {
            (list[place].begun, list[place].is_cancelling) = (Some(begun), false);
        }
    }

    /// Records that the request which had this handle at `mark` is complete.
    #[inline]
    pub fn complete(&mut self, handle: u64, mark: u64, status: Status) {
        let Some((list, place)) = self.find(handle, mark) else { return };
        let (begun, is_cancelling) = (list[place].begun.take(), list[place].is_cancelling);
        if !list[place].is_persistent {
            list.remove(place);
        }
        match begun {
            None => {}
            Some(begun) if is_cancelling && status.cancelled => self.withdraw(begun),
            Some(begun) => self.finish(begun, status),
        }
    }
}

/// Notes that the program asks to cancel a request. Only its status will tell whether it was.
pub fn cancel(handle: u64) {
    if let Some((list, place)) = table().find(handle, u64::MAX) {
        list[place].is_cancelling = true;
    }
}

/// Forgets a request that the program frees. A receive that it has asked to cancel is taken to be.
pub fn forget(handle: u64) {
    let mut requests = table();
    let entry = requests.find(handle, u64::MAX).and_then(|(list, place)| list.remove(place));
    match entry {
        Some(Entry {
            begun: Some(begun @ Begun { detail: Detail::ReceivePosted { .. }, .. }),
            is_cancelling: true,
            ..
        }) => {
            requests.withdraw(begun);
        }
        Some(Entry { begun: Some(begun), .. }) => requests.end(begun, None),
        _ => {}
    }
}
