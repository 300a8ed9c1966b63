//! The few functions of CUDA's driver that regions need, behind types for its handles.
//!
//! A handle comes only from the driver itself, or from [`Stream::from_raw`]. A reset of the device frees a context's
//! streams and events, so whoever keeps one asks [`Driver::is_alive`] before using it again.

use std::ptr::null_mut;

use crate::sys::library::{Library, bindings};

/// The driver's library.
pub const LIBRARY: &str = "libcuda.so.1";

const SUCCESS: u32 = 0;
const NOT_READY: u32 = 600;
const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DEFAULT: u32 = 0;
const CAPTURE_STATUS_NONE: u32 = 0;
const CAPTURE_MODE_RELAXED: u32 = 2;
const NS_PER_MS: f64 = 1e6;

/// One of the driver's objects. They may be used from any thread.
type Handle = usize;

bindings! {
    struct Functions {
        is_capturing = c"cuStreamIsCapturing"(Handle, &mut u32);
        exchange_capture_mode = c"cuThreadExchangeStreamCaptureMode"(&mut u32);
        stream_context = c"cuStreamGetCtx"(Handle, &mut Handle);
        stream_id = c"cuStreamGetId"(Handle, &mut u64);
        create_stream = c"cuStreamCreate"(&mut Handle, u32);
        context_id = c"cuCtxGetId"(Handle, &mut u64);
        current_device = c"cuCtxGetDevice"(&mut i32);
        push_context = c"cuCtxPushCurrent_v2"(Handle);
        pop_context = c"cuCtxPopCurrent_v2"(*mut Handle);
        primary_state = c"cuDevicePrimaryCtxGetState"(i32, &mut u32, &mut i32);
        retain_primary = c"cuDevicePrimaryCtxRetain"(&mut Handle, i32);
        release_primary = c"cuDevicePrimaryCtxRelease_v2"(i32);
        create_event = c"cuEventCreate"(&mut Handle, u32);
        destroy_event = c"cuEventDestroy_v2"(Handle);
        record_event = c"cuEventRecord"(Handle, Handle);
        query_event = c"cuEventQuery"(Handle);
        elapsed_ms = c"cuEventElapsedTime"(&mut f32, Handle, Handle);
    }
}

/// A stream: the program's, or an idle one of ours.
pub struct Stream(Handle);

impl Stream {
    /// # Safety
    /// `handle` is a `CUstream` that stays valid for as long as the result is used.
    pub unsafe fn from_raw(handle: usize) -> Self {
        Self(handle)
    }
}

/// A timed event of ours.
pub struct TimedEvent(Handle);

/// The context of a stream, which is valid for as long as that stream is borrowed.
#[derive(Clone, Copy)]
pub struct StreamContext<'a> {
    handle: Handle,
    stream: std::marker::PhantomData<&'a Stream>,
}

/// A primary context, which we retain so that its events outlive the program's use of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PrimaryContext {
    handle: Handle,
    /// A reset of the device keeps the handle, and changes this id.
    id: u64,
    pub device: i32,
}

/// How far the device has got with an event.
pub enum Completion {
    Complete,
    NotReady,
    Failed,
}

/// The driver, as the program has loaded it.
pub struct Driver(Functions);

fn succeeded(status: u32) -> Option<()> {
    (status == SUCCESS).then_some(())
}

/// What a call writes through its pointer, if it succeeds.
fn fetch<T: Default>(call: impl FnOnce(&mut T) -> u32) -> Option<T> {
    let mut value = T::default();
    succeeded(call(&mut value))?;
    Some(value)
}

/// Streams.
impl Driver {
    /// Finds the functions. A driver from before CUDA 12 lacks some.
    pub fn bind(library: Library) -> Option<Self> {
        Functions::bind(library).ok().map(Self)
    }

    /// Whether the stream's work is going into a graph. Gives nothing if the driver does not take the stream.
    pub fn is_capturing(&self, stream: &Stream) -> Option<bool> {
        // SAFETY: the stream is valid, and the pointer is to a local.
        let status = fetch(|status| unsafe { (self.0.is_capturing)(stream.0, status) })?;
        Some(status != CAPTURE_STATUS_NONE)
    }

    pub fn context_of<'a>(&self, stream: &'a Stream) -> Option<StreamContext<'a>> {
        // SAFETY: the stream is valid, and the pointer is to a local.
        let handle = fetch(|handle| unsafe { (self.0.stream_context)(stream.0, handle) })?;
        Some(StreamContext { handle, stream: std::marker::PhantomData })
    }

    pub fn stream_id(&self, stream: &Stream) -> Option<u64> {
        // SAFETY: the stream is valid, and the pointer is to a local.
        fetch(|id| unsafe { (self.0.stream_id)(stream.0, id) })
    }

    /// A new stream in the current context, which never waits for the default stream.
    pub fn create_stream(&self) -> Option<Stream> {
        // SAFETY: the pointer is to a local.
        fetch(|stream| unsafe { (self.0.create_stream)(stream, STREAM_NON_BLOCKING) }).map(Stream)
    }

    /// Runs `act` in the mode in which the calling thread's queries do not spoil a graph that is being captured.
    pub fn with_relaxed_capture<R>(&self, act: impl FnOnce() -> R) -> R {
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a local.
        unsafe { (self.0.exchange_capture_mode)(&mut mode) };
        let result = act();
        // SAFETY: the pointer is to a local.
        unsafe { (self.0.exchange_capture_mode)(&mut mode) };
        result
    }
}

/// Contexts.
impl Driver {
    pub fn context_id(&self, context: StreamContext) -> Option<u64> {
        // SAFETY: the context is that of a valid stream, and the pointer is to a local.
        fetch(|id| unsafe { (self.0.context_id)(context.handle, id) })
    }

    /// Retains the context with this `id` for good, if it is its device's primary one.
    pub fn retain_if_primary(&self, context: StreamContext, id: u64) -> Option<PrimaryContext> {
        let handle = context.handle;
        // SAFETY: the context is that of a valid stream, and the pointers are to locals.
        unsafe {
            let device = self.within_handle(handle, || fetch(|device| (self.0.current_device)(device)))?;
            // Retaining a primary context that is not active would create it.
            let is_active = fetch(|active| (self.0.primary_state)(device, &mut 0, active))? != 0;
            if !is_active {
                return None;
            }
            if fetch(|primary| (self.0.retain_primary)(primary, device))? != handle {
                (self.0.release_primary)(device);
                return None;
            }
            Some(PrimaryContext { handle, id, device })
        }
    }

    /// Whether the context's device has not been reset since it was retained.
    pub fn is_alive(&self, context: PrimaryContext) -> bool {
        // SAFETY: the context is retained, and the pointer is to a local.
        fetch(|id| unsafe { (self.0.context_id)(context.handle, id) }) == Some(context.id)
    }

    /// Runs `act` with `context` as the calling thread's current one.
    pub fn within<R>(&self, context: PrimaryContext, act: impl FnOnce() -> Option<R>) -> Option<R> {
        // SAFETY: the context is retained.
        unsafe { self.within_handle(context.handle, act) }
    }

    /// # Safety
    /// `context` is a valid `CUcontext`.
    unsafe fn within_handle<R>(&self, context: Handle, act: impl FnOnce() -> Option<R>) -> Option<R> {
        // SAFETY: the caller promises the context.
        succeeded(unsafe { (self.0.push_context)(context) })?;
        let result = act();
        // SAFETY: the call takes a null pointer to mean that the popped context is not wanted.
        unsafe { (self.0.pop_context)(null_mut()) };
        result
    }
}

/// Events.
impl Driver {
    /// A new event in the current context.
    pub fn create_event(&self) -> Option<TimedEvent> {
        // SAFETY: the pointer is to a local.
        fetch(|event| unsafe { (self.0.create_event)(event, EVENT_DEFAULT) }).map(TimedEvent)
    }

    /// Has `event` complete when `stream` has done all that it has been given until now.
    pub fn record_event(&self, event: &TimedEvent, stream: &Stream) -> Option<()> {
        // SAFETY: the event is ours, and the stream is valid.
        succeeded(unsafe { (self.0.record_event)(event.0, stream.0) })
    }

    /// A new event, recorded on `stream`.
    pub fn record_new_event(&self, context: PrimaryContext, stream: &Stream) -> Option<TimedEvent> {
        self.within(context, || {
            let event = self.create_event()?;
            self.record_event(&event, stream)?;
            Some(event)
        })
    }

    pub fn query_event(&self, event: &TimedEvent) -> Completion {
        // SAFETY: the event is ours.
        match unsafe { (self.0.query_event)(event.0) } {
            SUCCESS => Completion::Complete,
            NOT_READY => Completion::NotReady,
            _ => Completion::Failed,
        }
    }

    /// The time between two events that are complete.
    pub fn ns_between(&self, earlier: &TimedEvent, later: &TimedEvent) -> Option<u64> {
        // SAFETY: the events are ours, and the pointer is to a local.
        let ms = fetch(|ms| unsafe { (self.0.elapsed_ms)(ms, earlier.0, later.0) })?;
        Some((f64::from(ms) * NS_PER_MS).round() as u64)
    }

    pub fn destroy_event(&self, event: TimedEvent) {
        // SAFETY: the event is ours, and this was its only handle.
        unsafe { (self.0.destroy_event)(event.0) };
    }
}
