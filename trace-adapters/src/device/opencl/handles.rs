//! Queues and events. Making one of these from a raw handle is unsafe, and all that is then done with it is safe.

use std::marker::PhantomData;

use super::clock::DeviceTimes;
use super::dispatch::{Dispatch, Word, address_of, call, query, slot, succeeded};

/// `CL_COMPLETE`. A command that has failed has a negative status.
pub const COMPLETE: i32 = 0;

/// A `cl_command_queue` that stays valid for `'a`, with the table of its driver or layer.
#[derive(Clone, Copy)]
pub struct Queue<'a> {
    dispatch: Dispatch,
    handle: Word,
    stays_valid: PhantomData<&'a ()>,
}

impl Queue<'_> {
    /// # Safety
    /// `handle` is a queue of the driver or layer that `dispatch` leads to, and is valid while the result is used.
    pub unsafe fn new(dispatch: Dispatch, handle: Word) -> Self {
        Self { dispatch, handle, stays_valid: PhantomData }
    }

    pub fn handle(self) -> Word {
        self.handle
    }

    /// The handle of the queue's device.
    pub fn device(self) -> Option<Word> {
        // SAFETY: the queue is valid.
        unsafe { self.dispatch.info(slot::QUEUE_INFO, self.handle, query::QUEUE_DEVICE) }
    }

    /// Enqueues a marker, which completes once all before it has.
    pub fn enqueue_marker(self) -> Option<Event> {
        let mut event = 0;
        // SAFETY: the queue is valid, the wait list is empty, and a new event comes with a reference for us.
        unsafe {
            call!(self.dispatch, slot::ENQUEUE_MARKER, self.handle, 0, 0, address_of(&raw mut event));
            (event != 0).then(|| Event::adopt(self.dispatch, event))
        }
    }
}

/// One reference to a `cl_event`, with the table of its driver or layer.
///
/// Cloning and dropping one call the driver, which may call back at once. So neither is done under a lock.
pub struct Event {
    dispatch: Dispatch,
    handle: Word,
}

impl Event {
    /// Takes over a reference.
    ///
    /// # Safety
    /// `handle` is an event of the driver or layer that `dispatch` leads to, and the caller gives up a reference to it.
    pub unsafe fn adopt(dispatch: Dispatch, handle: Word) -> Self {
        Self { dispatch, handle }
    }

    /// Takes a new reference.
    ///
    /// # Safety
    /// `handle` is a live event of the driver or layer that `dispatch` leads to.
    pub unsafe fn retain(dispatch: Dispatch, handle: Word) -> Self {
        // SAFETY: the caller promises the event.
        unsafe { call!(dispatch, slot::RETAIN_EVENT, handle) };
        Self { dispatch, handle }
    }

    /// The queue of the event's command. A user event has none.
    pub fn queue(&self) -> Option<Queue<'_>> {
        // SAFETY: the event is live, and keeps its queue alive.
        unsafe {
            let handle: Word = self.dispatch.info(slot::EVENT_INFO, self.handle, query::EVENT_QUEUE)?;
            (handle != 0).then(|| Queue::new(self.dispatch, handle))
        }
    }

    /// How far the event's command has come, such as [`COMPLETE`].
    pub fn status(&self) -> Option<i32> {
        // SAFETY: the event is live.
        unsafe { self.dispatch.info(slot::EVENT_INFO, self.handle, query::EVENT_STATUS) }
    }

    /// When the event's command ran, if its queue profiles and the times make sense.
    pub fn device_times(&self) -> Option<DeviceTimes> {
        // SAFETY: the event is live.
        let time = |query| unsafe { self.dispatch.info::<u64>(slot::PROFILING_INFO, self.handle, query) };
        let times = DeviceTimes {
            queued: time(query::PROFILING_QUEUED)?,
            submitted: time(query::PROFILING_SUBMITTED)?,
            start: time(query::PROFILING_START)?,
            end: time(query::PROFILING_END)?,
        };
        (0 < times.start && times.start <= times.end).then_some(times)
    }

    /// Has the driver call `callback` with `data` once the command has ended, and says whether it will.
    pub fn on_completion(
        &self,
        callback: extern "C" fn(event: Word, status: i32, data: Word),
        data: Word,
    ) -> bool {
        let callback = callback as *const () as Word;
        // SAFETY: the event is live, the callback has OpenCL's type, and this library is never unloaded.
        succeeded(unsafe {
            call!(self.dispatch, slot::SET_EVENT_CALLBACK, self.handle, COMPLETE as Word, callback, data)
        })
    }
}

impl Clone for Event {
    fn clone(&self) -> Self {
        // SAFETY: the event is live.
        unsafe { Self::retain(self.dispatch, self.handle) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the reference is ours to give up.
        unsafe { call!(self.dispatch, slot::RELEASE_EVENT, self.handle) };
    }
}
