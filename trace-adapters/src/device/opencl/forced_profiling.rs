//! The layer's queues, which profile whether or not the program knows it.
//!
//! The loader calls each wrapper with the arguments that the program gave to the OpenCL function that it stands for.

use std::collections::HashMap;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Mutex;

use trace_writer::adapter::{ProcessLocal, lock};

use super::completion;
use super::dispatch::{
    Dispatch, InfoDestination, PROFILING_INFO_NOT_AVAILABLE, Word, Wrapper, address_of, call, query, slot,
    succeeded,
};

/// `CL_QUEUE_PROFILING_ENABLE`, among a queue's flags.
const PROFILING_ENABLE: u64 = 2;
/// The key of a queue's flags in its list of properties.
const FLAGS_KEY: u64 = query::QUEUE_PROPERTIES as u64;

pub const WRAPPERS: [Wrapper; 6] = [
    Wrapper { slot: slot::CREATE_QUEUE, function: create_queue as _ },
    Wrapper { slot: slot::CREATE_QUEUE_WITH_PROPERTIES, function: create_queue_with_properties as _ },
    Wrapper { slot: slot::RETAIN_QUEUE, function: retain_queue as _ },
    Wrapper { slot: slot::RELEASE_QUEUE, function: release_queue as _ },
    Wrapper { slot: slot::PROFILING_INFO, function: profiling_info as _ },
    Wrapper { slot: slot::QUEUE_INFO, function: queue_info as _ },
];

/// What the program believes of a queue.
#[derive(Clone)]
struct ProgramsView {
    references: u32,
    has_profiling: bool,
    /// The list that the program created the queue with, with its terminator. It is empty if there was none.
    properties: Vec<u64>,
}

/// By the queues' handles.
static VIEWS: ProcessLocal<Mutex<HashMap<Word, ProgramsView>>> = ProcessLocal::new();

fn with_views<R>(act: impl FnOnce(&mut HashMap<Word, ProgramsView>) -> R) -> Option<R> {
    let mut views = lock(VIEWS.get_or_init(Mutex::default)?);
    Some(act(&mut views))
}

/// Notes what the program asked of a new queue, which is null if it could not be created.
fn note_new_queue(queue: Word, flags: u64, properties: Vec<u64>) {
    if queue == 0 {
        return;
    }
    completion::forget_queue(queue);
    let view = ProgramsView { references: 1, has_profiling: flags & PROFILING_ENABLE != 0, properties };
    with_views(|views| views.insert(queue, view));
}

/// # Safety
/// The loader calls this as `clCreateCommandQueue`.
unsafe extern "C" fn create_queue(context: Word, device: Word, flags: u64, error_out: Word) -> Word {
    let forced_flags = (flags | PROFILING_ENABLE) as Word;
    // SAFETY: the arguments are the program's, with one more flag.
    let queue = unsafe {
        call!(Dispatch::next_layer(), slot::CREATE_QUEUE, context, device, forced_flags, error_out)
    };
    note_new_queue(queue, flags, Vec::new());
    queue
}

/// A copy of a list of properties, with its terminator.
///
/// # Safety
/// `list` is null, or has pairs of a key and a value up to a key that is 0.
unsafe fn copy_properties(list: *const u64) -> Vec<u64> {
    if list.is_null() {
        return Vec::new();
    }
    let mut len = 0;
    // SAFETY: the caller promises the list, which is read only up to its terminator.
    unsafe {
        while *list.add(len) != 0 {
            len += 2;
        }
        std::slice::from_raw_parts(list, len + 1).to_vec()
    }
}

/// The flags in a list of properties.
fn flags_in(properties: &[u64]) -> u64 {
    let (pairs, _terminator) = properties.as_chunks();
    pairs.iter().find_map(|&[key, value]| (key == FLAGS_KEY).then_some(value)).unwrap_or(0)
}

/// A list of properties that asks for all that `properties` does, and for profiling.
fn with_profiling(properties: &[u64]) -> Vec<u64> {
    let (pairs, _terminator) = properties.as_chunks();
    let mut forced = Vec::new();
    for &[key, value] in pairs {
        if key != FLAGS_KEY {
            forced.extend([key, value]);
        }
    }
    forced.extend([FLAGS_KEY, flags_in(properties) | PROFILING_ENABLE, 0]);
    forced
}

/// # Safety
/// The loader calls this as `clCreateCommandQueueWithProperties`.
unsafe extern "C" fn create_queue_with_properties(
    context: Word,
    device: Word,
    list: *const u64,
    error_out: Word,
) -> Word {
    // SAFETY: the list is the program's.
    let properties = unsafe { copy_properties(list) };
    let mut forced = with_profiling(&properties);
    let forced_list = address_of(forced.as_mut_ptr());
    // SAFETY: the arguments are the program's, but for a list that outlives the call.
    let queue = unsafe {
        call!(
            Dispatch::next_layer(),
            slot::CREATE_QUEUE_WITH_PROPERTIES,
            context,
            device,
            forced_list,
            error_out
        )
    };
    note_new_queue(queue, flags_in(&properties), properties);
    queue
}

/// # Safety
/// The loader calls this as `clRetainCommandQueue`.
unsafe extern "C" fn retain_queue(queue: Word) -> Word {
    with_views(|views| {
        if let Some(view) = views.get_mut(&queue) {
            view.references += 1;
        }
    });
    // SAFETY: the argument is the program's.
    unsafe { call!(Dispatch::next_layer(), slot::RETAIN_QUEUE, queue) }
}

/// # Safety
/// The loader calls this as `clReleaseCommandQueue`.
unsafe extern "C" fn release_queue(queue: Word) -> Word {
    let was_last_reference = with_views(|views| {
        let Some(view) = views.get_mut(&queue) else { return false };
        view.references -= 1;
        if view.references > 0 {
            return false;
        }
        views.remove(&queue);
        true
    });
    if was_last_reference == Some(true) {
        completion::forget_queue(queue);
    }
    // SAFETY: the argument is the program's.
    unsafe { call!(Dispatch::next_layer(), slot::RELEASE_QUEUE, queue) }
}

/// Answers with the properties that the program asked for.
///
/// # Safety
/// The loader calls this as `clGetCommandQueueInfo`.
unsafe extern "C" fn queue_info(queue: Word, wanted: Word, room: Word, value: Word, size_out: Word) -> Word {
    // SAFETY: the loader has set the layer up.
    let next = unsafe { Dispatch::next_layer() };
    // Only the low 32 bits of a `cl_uint` argument are defined.
    let wanted = wanted as u32 as Word;
    let view = with_views(|views| views.get(&queue).cloned()).flatten();
    if wanted == query::QUEUE_PROPERTIES_ARRAY
        && let Some(view) = &view
    {
        // SAFETY: the queue is the program's, and this call asks for no answer.
        let driver_knows_query = succeeded(unsafe { call!(next, slot::QUEUE_INFO, queue, wanted, 0, 0, 0) });
        if driver_knows_query {
            let bytes: Vec<u8> = view.properties.iter().flat_map(|word| word.to_ne_bytes()).collect();
            // SAFETY: the destination is the program's.
            return unsafe { InfoDestination { room, value, size_out }.answer(&bytes) };
        }
    }
    // SAFETY: the arguments are the program's.
    let result = unsafe { call!(next, slot::QUEUE_INFO, queue, wanted, room, value, size_out) };
    let has_given_flags = wanted == query::QUEUE_PROPERTIES && succeeded(result) && value != 0;
    if has_given_flags && view.is_some_and(|view| !view.has_profiling) {
        let flags = with_exposed_provenance_mut::<u64>(value);
        // SAFETY: the driver has just written these eight bytes.
        unsafe { flags.write_unaligned(flags.read_unaligned() & !PROFILING_ENABLE) };
    }
    result
}

/// Refuses the times of a queue that the program has not asked to profile, as the driver would.
///
/// # Safety
/// The loader calls this as `clGetEventProfilingInfo`.
unsafe extern "C" fn profiling_info(
    event: Word,
    wanted: Word,
    room: Word,
    value: Word,
    size_out: Word,
) -> Word {
    // SAFETY: the loader has set the layer up.
    let next = unsafe { Dispatch::next_layer() };
    // SAFETY: the event is the program's.
    let queue = unsafe { next.info::<Word>(slot::EVENT_INFO, event, query::EVENT_QUEUE) };
    if queue.is_some_and(is_profiling_hidden) {
        return PROFILING_INFO_NOT_AVAILABLE;
    }
    // SAFETY: the arguments are the program's.
    unsafe { call!(next, slot::PROFILING_INFO, event, wanted, room, value, size_out) }
}

/// Whether a queue profiles without the program's having asked for that.
fn is_profiling_hidden(queue: Word) -> bool {
    with_views(|views| views.get(&queue).is_some_and(|view| !view.has_profiling)).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::with_profiling;

    #[test]
    fn profiling_is_added_to_whatever_the_program_asks_for() {
        assert_eq!(with_profiling(&[]), [0x1093, 2, 0]);
        assert_eq!(with_profiling(&[0]), [0x1093, 2, 0]);
        assert_eq!(with_profiling(&[0x1093, 1, 0x1094, 512, 0]), [0x1094, 512, 0x1093, 3, 0]);
    }
}
