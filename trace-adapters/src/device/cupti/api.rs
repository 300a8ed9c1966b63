//! CUPTI's functions, and the types and numbers of its headers.

use std::ffi::{CStr, c_char, c_void};

use trace_writer::adapter::Library;
use trace_writer::bindings;

use crate::runtime::c_text::CText;

/// `CUptiResult`.
pub type Status = u32;
pub const SUCCESS: Status = 0;
/// `CUPTI_ERROR_MAX_LIMIT_REACHED`: a buffer has no more records.
const END_OF_BUFFER: Status = 12;
/// `CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED`.
pub const ANOTHER_SUBSCRIBER: Status = 39;

/// `CUPTI_CB_DOMAIN_DRIVER_API` and `CUPTI_CB_DOMAIN_RUNTIME_API`.
pub const API_DOMAINS: [u32; 2] = [1, 2];
/// `CUPTI_CB_DOMAIN_RESOURCE`.
pub const RESOURCE_DOMAIN: u32 = 3;
/// `CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED`.
pub const GRAPH_NODE_CREATED: u32 = 13;

/// `CUpti_CallbackData`. Only CUPTI makes one.
#[repr(C)]
pub struct CallbackData<'a> {
    /// 0 before the call, and 1 after it.
    pub is_exit: u32,
    pub function: CText<'a>,
    /// The struct of the call's arguments, or null.
    pub arguments: *const u8,
    /// The call's status, which is there only after the call.
    pub result: *const u32,
    /// The kernel's symbol. In a call that launches no kernel, CUPTI may leave any bits here.
    pub symbol: *const c_char,
    context: usize,
    pub context_id: u32,
    correlation_data: usize,
    pub correlation: u32,
}
const _: () = assert!(std::mem::offset_of!(CallbackData, correlation) == 64);

/// `CUpti_CallbackFunc`. The data is a [`CallbackData`] only in the [`API_DOMAINS`].
pub type OnCall = unsafe extern "C" fn(user_data: *mut c_void, domain: u32, id: u32, data: *const c_void);
/// `CUpti_BuffersCallbackRequestFunc`.
pub type RequestBuffer = extern "C" fn(buffer: &mut *mut u8, size: &mut usize, most_records: &mut usize);
/// `CUpti_BuffersCallbackCompleteFunc`.
pub type CompleteBuffer =
    unsafe extern "C" fn(context: usize, stream: u32, buffer: *mut u8, size: usize, valid_bytes: usize);

bindings! {
    struct Functions {
        subscribe = c"cuptiSubscribe"(&mut usize, OnCall, *mut c_void);
        unsubscribe = c"cuptiUnsubscribe"(usize);
        enable_domain = c"cuptiEnableDomain"(u32, usize, u32);
        enable_callback = c"cuptiEnableCallback"(u32, usize, u32, u32);
        callback_name = c"cuptiGetCallbackName"(u32, u32, &mut *const c_char);
        register_buffers = c"cuptiActivityRegisterCallbacks"(RequestBuffer, CompleteBuffer);
        enable_activity = c"cuptiActivityEnable"(u32);
        disable_activity = c"cuptiActivityDisable"(u32);
        next_record = c"cuptiActivityGetNextRecord"(*mut u8, usize, &mut *const u8);
        dropped_records = c"cuptiActivityGetNumDroppedRecords"(usize, u32, &mut usize);
        flush = c"cuptiActivityFlushAll"(u32);
    }
}

fn check(status: Status) -> Result<(), Status> {
    if status == SUCCESS { Ok(()) } else { Err(status) }
}

/// `CUpti_SubscriberHandle`.
pub struct Subscriber(usize);

/// Which buffers a flush hands over.
#[derive(Clone, Copy)]
pub enum Flush {
    /// Those whose work has all finished.
    Complete = 0,
    /// All of them.
    Forced = 1,
}

/// The loaded CUPTI library.
pub struct Cupti {
    library: Library,
    functions: Functions,
}

impl Cupti {
    /// The error is the name of a function that the library lacks.
    pub fn bind(library: Library) -> Result<Self, &'static CStr> {
        Ok(Self { library, functions: Functions::bind(library)? })
    }

    /// Takes CUPTI's one subscription to callbacks.
    ///
    /// # Safety
    /// `on_call` asks nothing of its caller but that it be CUPTI.
    pub unsafe fn subscribe(&self, on_call: OnCall) -> Result<Subscriber, Status> {
        let mut handle = 0;
        // SAFETY: the caller promises the callback, and this library is never unloaded.
        check(unsafe { (self.functions.subscribe)(&mut handle, on_call, std::ptr::null_mut()) })?;
        Ok(Subscriber(handle))
    }

    pub fn unsubscribe(&self, subscriber: Subscriber) {
        // SAFETY: the handle is from `subscribe`, and is given up.
        unsafe { (self.functions.unsubscribe)(subscriber.0) };
    }

    /// Asks for the callbacks of one domain.
    pub fn enable_domain(&self, subscriber: &Subscriber, domain: u32) -> Result<(), Status> {
        const ENABLE: u32 = 1;
        // SAFETY: the handle is from `subscribe`.
        check(unsafe { (self.functions.enable_domain)(ENABLE, subscriber.0, domain) })
    }

    /// Turns one callback on or off.
    pub fn set_callback(
        &self,
        subscriber: &Subscriber,
        domain: u32,
        id: u32,
        is_on: bool,
    ) -> Result<(), Status> {
        // SAFETY: the handle is from `subscribe`.
        check(unsafe { (self.functions.enable_callback)(is_on.into(), subscriber.0, domain, id) })
    }

    /// The symbol of the function that has this callback, if any has.
    pub fn callback_name(&self, domain: u32, id: u32) -> Option<&'static CStr> {
        let mut name = std::ptr::null();
        // SAFETY: the function only fills in the local.
        check(unsafe { (self.functions.callback_name)(domain, id, &mut name) }).ok()?;
        // SAFETY: a name is a constant of CUPTI's, which is never unloaded.
        if name.is_null() { None } else { Some(unsafe { CStr::from_ptr(name) }) }
    }

    /// Says where CUPTI gets its buffers, and where it hands them back.
    ///
    /// # Safety
    /// `request` gives null, or an unused buffer of the size that it says. `complete` takes such buffers.
    pub unsafe fn register_buffers(
        &self,
        request: RequestBuffer,
        complete: CompleteBuffer,
    ) -> Result<(), Status> {
        // SAFETY: the caller promises the callbacks, and this library is never unloaded.
        check(unsafe { (self.functions.register_buffers)(request, complete) })
    }

    /// Asks for the activity records of one kind.
    pub fn enable_activity(&self, kind: u32) -> Result<(), Status> {
        // SAFETY: the function takes only a number.
        check(unsafe { (self.functions.enable_activity)(kind) })
    }

    pub fn disable_activity(&self, kind: u32) {
        // SAFETY: the function takes only a number.
        unsafe { (self.functions.disable_activity)(kind) };
    }

    /// Has CUPTI stamp its records with this clock. Where it cannot, they come on the real-time clock.
    pub fn use_clock(&self, now: extern "C" fn() -> u64) {
        type Register = unsafe extern "C" fn(extern "C" fn() -> u64) -> Status;
        // SAFETY: the function has this type, and this library is never unloaded.
        unsafe {
            if let Some(register) =
                self.library.function::<Register>(c"cuptiActivityRegisterTimestampCallback")
            {
                register(now);
            }
        }
    }

    /// Has CUPTI hand over its buffers now. It does not wait for the device.
    pub fn flush(&self, which: Flush) {
        // SAFETY: the function takes only a number.
        unsafe { (self.functions.flush)(which as u32) };
    }

    /// Calls `visit` on each record of a buffer, and says whether the last one was whole.
    ///
    /// `visit` gets the record's offset, and the bytes from there to the buffer's end.
    ///
    /// # Safety
    /// The buffer has so many bytes, which are CUPTI's records or zeros, and nothing changes them.
    pub unsafe fn for_each_record(
        &self,
        buffer: *mut u8,
        valid_bytes: usize,
        mut visit: impl FnMut(usize, &[u8]),
    ) -> bool {
        if valid_bytes == 0 {
            return true;
        }
        let mut record = std::ptr::null();
        loop {
            // SAFETY: the caller promises the buffer, and `record` is null or the last one that CUPTI gave.
            let status = unsafe { (self.functions.next_record)(buffer, valid_bytes, &mut record) };
            if status != SUCCESS {
                return status == END_OF_BUFFER;
            }
            let offset = record.addr() - buffer.addr();
            let bytes_left = valid_bytes.saturating_sub(offset);
            // SAFETY: each record lies within the valid bytes.
            visit(offset, unsafe { std::slice::from_raw_parts(record, bytes_left) });
        }
    }

    /// How many records CUPTI has had no room for since it was last asked.
    ///
    /// # Safety
    /// CUPTI has just handed a buffer over with this context and stream.
    pub unsafe fn take_dropped_count(&self, context: usize, stream: u32) -> usize {
        let mut dropped = 0;
        // SAFETY: the caller promises the context.
        unsafe { (self.functions.dropped_records)(context, stream, &mut dropped) };
        dropped
    }
}
