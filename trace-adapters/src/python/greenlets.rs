//! Following a thread from one greenlet to another, as under gevent and eventlet.
//!
//! The package `greenlet` tells each thread's one *tracer* of every switch. rtrace's tracer is bound to the program's own,
//! or to `None`, and passes each switch on to that. Wrappers of `settrace` and `gettrace` show the program only its own.
//!
//! To the writer, a thread's main greenlet is the thread's own code, and any other is a coroutine.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use trace_writer::Mode;
use trace_writer::adapter::{self, CopiedCoroutine, PerThread};

use super::c_api::{MethodDef, Owned, PyObject, Python};
use super::wrappers::Wrapper;
use super::{call_stack, forks, imports};

static TRACER: MethodDef = MethodDef::with_tuple(c"rtrace_switch", on_switch);
static SETTRACE: Wrapper = Wrapper::with_tuple(settrace);
static GETTRACE: Wrapper = Wrapper::without_arguments(gettrace);

/// Whether the program has imported the package, and its functions are wrapped.
static IS_IMPORTED: AtomicBool = AtomicBool::new(false);
static THREAD: PerThread<ThreadGreenlets> = PerThread::new();

/// What is known of one thread's greenlets. An address is 0 until the thread is first followed.
#[derive(Clone, Copy, Default)]
struct ThreadGreenlets {
    /// The [`forks::depth`] of the process in which the thread's tracer was set, while it is set.
    followed_in: Option<u32>,
    /// The address of the main greenlet.
    main: usize,
    /// The address of the greenlet whose calls are the open ones.
    running: usize,
}

impl ThreadGreenlets {
    /// Whether this process's writer knows which greenlet runs. A forked child's does not, until its first enter.
    #[inline(always)]
    fn is_followed(&self) -> bool {
        self.followed_in == Some(forks::depth())
    }
}

/// Has the calling thread's switches followed from now on, if the program uses greenlets. This comes before each enter.
#[inline(always)]
pub fn follow_thread(python: Python) {
    if !IS_IMPORTED.load(Relaxed) {
        if imports::have_changed(python) {
            look_for_package(python);
        }
    } else if THREAD.with(|thread| thread.is_followed()) == Some(false) {
        begin_following(python);
    }
}

/// Whether the calling thread is running any greenlet but its main one.
pub fn is_in_greenlet() -> bool {
    THREAD.with(|thread| thread.running != thread.main) == Some(true)
}

#[cold]
fn look_for_package(python: Python) {
    let extension = python.ignoring_errors(|| python.imported_module(c"greenlet._greenlet"));
    if let Some(extension) = extension
        && trace_writer::mode() != Mode::Off
    {
        // The package takes the functions from its extension module only when that is ready. Until then, this is repeated.
        if python.ignoring_errors(|| python.imported_module(c"greenlet")?.attribute(c"settrace")).is_none() {
            return;
        }
        if python.ignoring_errors(|| wrap_tracer_functions(&extension)).is_some() {
            IS_IMPORTED.store(true, Relaxed);
            begin_following(python);
        }
    }
    python.ignoring_errors(|| imports::note_as_seen(python));
}

fn wrap_tracer_functions(extension: &PyObject) -> Option<()> {
    GETTRACE.install(&*extension.attribute(c"gettrace")?)?;
    SETTRACE.install(&*extension.attribute(c"settrace")?)
}

#[cold]
fn begin_following(python: Python) {
    // A failure is not tried again at every event.
    THREAD.with(|thread| thread.followed_in = Some(forks::depth()));
    python.ignoring_errors(|| {
        let extension = python.imported_module(c"greenlet._greenlet")?;
        let current = extension.call_method(c"getcurrent", &[])?;
        let main = root_of(&current)?.address();
        let own_tracer = extension.call_method(c"gettrace", &[])?;
        extension.call_method(c"settrace", &[&own_tracer])?;
        THREAD.with(|thread| {
            thread.main = main;
            // Calls that are open before a thread is first followed began before the import, and so in its main greenlet.
            if thread.running == 0 {
                thread.running = main;
            }
        });
        // The writer's slower way with coroutines is of no use to a thread that stays in its main greenlet.
        if current.address() != main || is_in_greenlet() {
            note_switch(&current, false);
        }
        Some(())
    });
}

/// The main greenlet of the thread of `greenlet`.
fn root_of(greenlet: &PyObject) -> Option<Owned> {
    let none = greenlet.python().none();
    let mut root = greenlet.owned();
    loop {
        let parent = root.attribute(c"parent")?;
        if parent.address() == none.address() {
            return Some(root);
        }
        root = parent;
    }
}

/// Makes the calls of `target` the open ones. A greenlet that `is_new` is only starting.
fn note_switch(target: &PyObject, is_new: bool) {
    let key = target.address();
    let Some(before) = THREAD.with(|thread| *thread) else { return };
    if before.main == 0 {
        return;
    }
    THREAD.with(|thread| thread.running = key);
    if key != before.running {
        call_stack::switch(before.running, key, is_new);
    }
    if before.is_followed() {
        let coroutine = if key == before.main { None } else { Some(CopiedCoroutine { key, is_new }) };
        adapter::switch_to_copied(coroutine);
    }
}

/// rtrace's tracer. It runs in the target of a switch, and its arguments are `(event, (origin, target))`.
extern "C" fn on_switch(own_tracer: &PyObject, arguments: &PyObject) -> Option<Owned> {
    let python = own_tracer.python();
    python.ignoring_errors(|| {
        let target = arguments.tuple_items().nth(1)?.tuple_items().nth(1)?;
        note_switch(target, python.current_frame().is_none());
        Some(())
    });
    if own_tracer.address() == python.none().address() {
        return Some(python.none());
    }
    let result = own_tracer.call(arguments.tuple_items());
    if result.is_none() {
        // The package removes a tracer that raises an exception, so the next enter must set rtrace's again.
        THREAD.with(|thread| thread.followed_in = None);
    }
    result
}

/// The program's own tracer, given the one that the package has.
fn own_tracer_in(tracer: Owned) -> Option<Owned> {
    let python = tracer.python();
    let function: Option<*const c_void> =
        python.ignoring_errors(|| Some((python.PyCFunction_GetFunction)(&tracer)));
    if function == Some(TRACER.function) { tracer.attribute(c"__self__") } else { Some(tracer) }
}

/// # Safety
/// The interpreter calls this in the place of `greenlet.gettrace`.
unsafe extern "C" fn gettrace(module: &PyObject, _: Option<&PyObject>) -> Option<Owned> {
    // SAFETY: the caller promises the module, and the function has no arguments.
    own_tracer_in(unsafe { GETTRACE.call_original(module, None) }?)
}

/// # Safety
/// The interpreter calls this in the place of `greenlet.settrace`.
unsafe extern "C" fn settrace(module: &PyObject, arguments: Option<&PyObject>) -> Option<Owned> {
    let mut arguments = arguments?.owned();
    // The package itself refuses any other number of arguments.
    if arguments.tuple_items().len() == 1 {
        let tracer = TRACER.bound_to(arguments.tuple_items().next()?)?;
        arguments = module.python().tuple([&*tracer].into_iter())?;
    }
    // SAFETY: the caller promises the module, and the arguments are a tuple.
    own_tracer_in(unsafe { SETTRACE.call_original(module, Some(&arguments)) }?)
}
