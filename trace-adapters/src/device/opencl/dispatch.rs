//! Calls through a `cl_icd_dispatch` table, which is how both layers and drivers are reached.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Any argument or result of the functions that are used here: each is an integer or a pointer.
pub type Word = usize;

/// The indexes of functions in a dispatch table.
pub mod slot {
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
}

/// What the `clGet…Info` functions can be asked.
pub mod query {
    use super::Word;

    pub const QUEUE_DEVICE: Word = 0x1091;
    pub const QUEUE_PROPERTIES: Word = 0x1093;
    pub const QUEUE_PROPERTIES_ARRAY: Word = 0x1098;
    pub const IMAGE_ELEMENT_SIZE: Word = 0x1111;
    pub const KERNEL_NAME: Word = 0x1190;
    pub const EVENT_QUEUE: Word = 0x11d0;
    pub const EVENT_STATUS: Word = 0x11d3;
    pub const PROFILING_QUEUED: Word = 0x1280;
    pub const PROFILING_SUBMITTED: Word = 0x1281;
    pub const PROFILING_START: Word = 0x1282;
    pub const PROFILING_END: Word = 0x1283;
}

pub const SUCCESS: Word = 0;
pub const PROFILING_INFO_NOT_AVAILABLE: Word = -7_isize as Word;
pub const INVALID_VALUE: Word = -30_isize as Word;

/// Whether a function that returns a `cl_int` succeeded. Only the result's low 32 bits are defined.
pub fn succeeded(result: Word) -> bool {
    result as u32 == 0
}

/// A pointer, as an argument.
pub fn address_of<T>(pointer: *mut T) -> Word {
    pointer.expose_provenance()
}

/// Calls the function in slot `$slot` of a [`Dispatch`], with each argument as a [`Word`].
///
/// It is unsafe: the table has that function, and the arguments are valid for it.
macro_rules! call {
    ($dispatch:expr, $slot:expr $(, $argument:expr)*) => {{
        type Function = unsafe extern "C" fn($(call!(@word $argument)),*) -> Word;
        let function = std::mem::transmute::<Word, Function>($dispatch.entry($slot));
        function($($argument),*)
    }};
    (@word $argument:expr) => { Word };
}
pub(crate) use call;

/// A function of the layer, and the slot whose type it has.
pub struct Wrapper {
    pub slot: usize,
    pub function: *const (),
}

/// The address of the table that the layer passes calls on to, or 0 before the layer is set up.
static NEXT_LAYER: AtomicUsize = AtomicUsize::new(0);

/// A dispatch table, which lives as long as the process.
#[derive(Clone, Copy)]
pub struct Dispatch(Word);

impl Dispatch {
    /// The table of the driver that made `object`: every object starts with that table's address.
    ///
    /// # Safety
    /// `object` is a live OpenCL object.
    pub unsafe fn of_object(object: Word) -> Self {
        // SAFETY: the caller promises the object.
        Self(unsafe { *ptr::with_exposed_provenance(object) })
    }

    /// Makes `table` the one that the layer passes calls on to, and says whether it is the first to be offered.
    ///
    /// # Safety
    /// `table` is the address of a dispatch table that lives as long as the process.
    pub unsafe fn set_next_layer(table: Word) -> bool {
        NEXT_LAYER.compare_exchange(0, table, Relaxed, Relaxed).is_ok()
    }

    /// The table that the layer passes calls on to.
    ///
    /// # Safety
    /// [`Dispatch::set_next_layer`] has been called, as it has before any of the layer's wrappers is.
    pub unsafe fn next_layer() -> Self {
        Self(NEXT_LAYER.load(Relaxed))
    }

    /// The address of the function in a slot, or 0.
    ///
    /// # Safety
    /// The table is long enough to have the slot.
    pub unsafe fn entry(self, slot: usize) -> Word {
        // SAFETY: the caller promises the slot.
        unsafe { *ptr::with_exposed_provenance::<Word>(self.0).add(slot) }
    }

    /// The answer of the `clGet…Info` function in `slot` to a query about `object`.
    ///
    /// # Safety
    /// `object` is live and of the kind that the function takes, and `T` is an integer.
    pub unsafe fn info<T: Default>(self, slot: usize, object: Word, query: Word) -> Option<T> {
        let mut value = T::default();
        // SAFETY: the caller promises the object, and the function writes at most that many bytes.
        let result =
            unsafe { call!(self, slot, object, query, size_of::<T>(), address_of(&raw mut value), 0) };
        succeeded(result).then_some(value)
    }
}

/// Where a `clGet…Info` call wants its answer.
#[derive(Clone, Copy)]
pub struct InfoDestination {
    /// The size of `value`, in bytes.
    pub room: Word,
    /// Null, or where the answer is to go.
    pub value: Word,
    /// Null, or where the answer's size is to go.
    pub size_out: Word,
}

impl InfoDestination {
    /// Answers the call with `bytes`, and gives the call's result.
    ///
    /// # Safety
    /// The fields are the arguments of a call that is under way.
    pub unsafe fn answer(self, bytes: &[u8]) -> Word {
        if self.value != 0 {
            if self.room < bytes.len() {
                return INVALID_VALUE;
            }
            let value = ptr::with_exposed_provenance_mut::<u8>(self.value);
            // SAFETY: the caller promises the room.
            unsafe { value.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        if self.size_out != 0 {
            // SAFETY: the caller promises the pointer.
            unsafe { ptr::with_exposed_provenance_mut::<usize>(self.size_out).write(bytes.len()) };
        }
        SUCCESS
    }
}
