//! Calls through a `cl_icd_dispatch` table, which is how both layers and drivers are reached.

/// Any argument or result of the functions that are used here: each is an integer or a pointer.
pub type Word = usize;

pub const CREATE_QUEUE: usize = 9;
pub const RETAIN_QUEUE: usize = 10;
pub const RELEASE_QUEUE: usize = 11;
pub const QUEUE_INFO: usize = 12;
pub const IMAGE_INFO: usize = 21;
pub const KERNEL_INFO: usize = 39;
pub const EVENT_INFO: usize = 42;
pub const RETAIN_EVENT: usize = 43;
pub const RELEASE_EVENT: usize = 44;
pub const PROFILING_INFO: usize = 45;
pub const SET_EVENT_CALLBACK: usize = 81;
pub const ENQUEUE_MARKER: usize = 105;
pub const CREATE_QUEUE_WITH_PROPERTIES: usize = 123;

pub const QUEUE_DEVICE: Word = 0x1091;
pub const QUEUE_PROPERTIES: Word = 0x1093;
pub const QUEUE_PROPERTIES_ARRAY: Word = 0x1098;
pub const IMAGE_ELEMENT_SIZE: Word = 0x1111;
pub const KERNEL_NAME: Word = 0x1190;
pub const EVENT_QUEUE: Word = 0x11d0;
pub const EVENT_STATUS: Word = 0x11d3;
/// The first of queued, submitted, start and end.
pub const PROFILING_QUEUED: Word = 0x1280;
pub const PROFILING_ENABLE: u64 = 2;

/// The address of a dispatch table that lives as long as the process.
#[derive(Clone, Copy)]
pub struct Api(pub usize);

/// Calls entry `$slot` of a table, with each argument as a [`Word`]. It is unsafe.
macro_rules! call {
    ($api:expr, $slot:expr $(, $argument:expr)*) => {
        std::mem::transmute::<Word, unsafe extern "C" fn($(call!(@word $argument)),*) -> Word>($api.entry($slot))($($argument),*)
    };
    (@word $argument:expr) => { Word };
}
pub(crate) use call;

/// Whether a function that returns a `cl_int` succeeded.
pub fn succeeded(result: Word) -> bool {
    result as u32 == 0
}

pub fn address_of<T>(place: *mut T) -> Word {
    place.expose_provenance()
}

/// # Safety
/// For all of these, each handle is a live OpenCL object of the kind that the slot takes.
#[allow(clippy::missing_safety_doc)]
impl Api {
    /// The table of the driver that made `object`: every object starts with its address.
    pub unsafe fn of(object: Word) -> Self {
        // SAFETY: the caller promises the object.
        Self(unsafe { *std::ptr::with_exposed_provenance(object) })
    }

    pub unsafe fn entry(self, slot: usize) -> Word {
        // SAFETY: callers name only slots that the table has.
        unsafe { *std::ptr::with_exposed_provenance::<Word>(self.0).add(slot) }
    }

    /// The answer of one of the `clGet…Info` functions.
    pub unsafe fn info<T: Default>(self, slot: usize, object: Word, name: Word) -> Option<T> {
        let mut value = T::default();
        // SAFETY: the function writes at most that many bytes, and callers ask only for integers.
        succeeded(unsafe { call!(self, slot, object, name, size_of::<T>(), address_of(&raw mut value), 0) })
            .then_some(value)
    }

    pub unsafe fn with_kernel_name<R>(self, kernel: Word, act: impl FnOnce(&[u8]) -> R) -> R {
        let (mut short, mut long, mut len) = ([0_u8; 256], Vec::new(), 0_usize);
        // SAFETY: each call writes at most the length that it is given.
        let name = unsafe {
            call!(self, KERNEL_INFO, kernel, KERNEL_NAME, 0, 0, address_of(&raw mut len));
            long.resize(if len > short.len() { len } else { 0 }, 0);
            let room = if long.is_empty() { &mut short[..] } else { &mut long[..] };
            call!(self, KERNEL_INFO, kernel, KERNEL_NAME, room.len(), address_of(room.as_mut_ptr()), 0);
            room
        };
        act(name
            .split(|&byte| byte == 0)
            .next()
            .filter(|name| !name.is_empty())
            .unwrap_or(b"(unnamed kernel)"))
    }
}
