//! The layer's queues, which profile whether or not the program knows it.

use std::collections::HashMap;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Mutex;

use trace_writer::adapter::{ProcessLocal, lock};

use super::api::{self, Word, address_of, call, succeeded};
use super::layer::{answer, next};
use super::watch;

/// What the program believes of a queue.
struct Asked {
    references: u32,
    profiling: bool,
    /// The list that it was created with, with its terminator.
    properties: Vec<u64>,
}

static QUEUES: ProcessLocal<Mutex<HashMap<Word, Asked>>> = ProcessLocal::new();

fn with_queues<R>(act: impl FnOnce(&mut HashMap<Word, Asked>) -> R) -> Option<R> {
    QUEUES.get_or_init(Mutex::default).map(|queues| act(&mut lock(queues)))
}

fn created(queue: Word, flags: u64, properties: Vec<u64>) -> Word {
    if queue != 0 {
        watch::forget_queue(queue);
        with_queues(|queues| {
            queues.insert(
                queue,
                Asked { references: 1, profiling: flags & api::PROFILING_ENABLE != 0, properties },
            )
        });
    }
    queue
}

// SAFETY, for every function below: the loader calls each with the arguments that the program gave to
// the OpenCL function of its slot, and those are passed on as they are, but for what its name says.

unsafe extern "C" fn create_queue(context: Word, device: Word, flags: u64, error: Word) -> Word {
    // SAFETY: see above.
    created(
        unsafe {
            call!(next(), api::CREATE_QUEUE, context, device, (flags | api::PROFILING_ENABLE) as Word, error)
        },
        flags,
        Vec::new(),
    )
}

unsafe extern "C" fn create_queue_with_properties(
    context: Word,
    device: Word,
    list: *const u64,
    error: Word,
) -> Word {
    let mut asked: Vec<u64> = Vec::new();
    // SAFETY: the list is null, or pairs up to a zero.
    unsafe {
        while !list.is_null() && *list.add(asked.len()) != 0 {
            asked.extend([*list.add(asked.len()), *list.add(asked.len() + 1)]);
        }
    }
    let is_flags = |pair: &&[u64]| pair[0] == api::QUEUE_PROPERTIES as u64;
    let flags = asked.chunks(2).find(is_flags).map_or(0, |pair| pair[1]);
    let mut ours: Vec<u64> = asked.chunks(2).filter(|pair| !is_flags(pair)).flatten().copied().collect();
    ours.extend([api::QUEUE_PROPERTIES as u64, flags | api::PROFILING_ENABLE, 0]);
    asked.extend((!list.is_null()).then_some(0));
    // SAFETY: see above.
    created(
        unsafe {
            call!(
                next(),
                api::CREATE_QUEUE_WITH_PROPERTIES,
                context,
                device,
                address_of(ours.as_mut_ptr()),
                error
            )
        },
        flags,
        asked,
    )
}

unsafe extern "C" fn retain_queue(queue: Word) -> Word {
    with_queues(|queues| queues.get_mut(&queue).map(|asked| asked.references += 1));
    // SAFETY: see above.
    unsafe { call!(next(), api::RETAIN_QUEUE, queue) }
}

unsafe extern "C" fn release_queue(queue: Word) -> Word {
    let release = |queues: &mut HashMap<Word, Asked>| {
        let asked = queues.get_mut(&queue)?;
        asked.references -= 1;
        (asked.references == 0).then(|| queues.remove(&queue))
    };
    if with_queues(release).flatten().is_some() {
        watch::forget_queue(queue);
    }
    // SAFETY: see above.
    unsafe { call!(next(), api::RELEASE_QUEUE, queue) }
}

unsafe extern "C" fn queue_info(queue: Word, name: Word, room: Word, value: Word, len: Word) -> Word {
    let asked =
        with_queues(|queues| queues.get(&queue).map(|asked| (asked.profiling, asked.properties.clone())))
            .flatten();
    // SAFETY: see above. A call that succeeds with the flags has written their eight bytes.
    unsafe {
        match (name as u32 as Word, asked) {
            (api::QUEUE_PROPERTIES_ARRAY, Some((_, list)))
                if succeeded(call!(next(), api::QUEUE_INFO, queue, name, 0, 0, 0)) =>
            {
                answer(
                    &list.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<u8>>(),
                    room,
                    value,
                    len,
                )
            }
            (which, asked) => {
                let result = call!(next(), api::QUEUE_INFO, queue, name, room, value, len);
                if which == api::QUEUE_PROPERTIES
                    && matches!(asked, Some((false, _)))
                    && succeeded(result)
                    && value != 0
                {
                    let flags = with_exposed_provenance_mut::<u64>(value);
                    flags.write_unaligned(flags.read_unaligned() & !api::PROFILING_ENABLE);
                }
                result
            }
        }
    }
}

unsafe extern "C" fn profiling_info(event: Word, name: Word, room: Word, value: Word, len: Word) -> Word {
    const NOT_AVAILABLE: Word = -7_isize as Word;
    // SAFETY: see above.
    unsafe {
        let queue = next().info::<Word>(api::EVENT_INFO, event, api::EVENT_QUEUE);
        match queue.and_then(|queue| with_queues(|queues| Some(queues.get(&queue)?.profiling))?) {
            Some(false) => NOT_AVAILABLE,
            _ => call!(next(), api::PROFILING_INFO, event, name, room, value, len),
        }
    }
}

pub fn wrappers() -> [(usize, *const ()); 6] {
    [
        (api::CREATE_QUEUE, create_queue as *const ()),
        (api::CREATE_QUEUE_WITH_PROPERTIES, create_queue_with_properties as *const ()),
        (api::RETAIN_QUEUE, retain_queue as *const ()),
        (api::RELEASE_QUEUE, release_queue as *const ()),
        (api::PROFILING_INFO, profiling_info as *const ()),
        (api::QUEUE_INFO, queue_info as *const ()),
    ]
}
