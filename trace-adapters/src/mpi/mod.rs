//! MPI, through its profiling interface.
//!
//! Every name in `calls.txt` leads to [`dispatch`]. Fortran's names only note their caller: each
//! library's Fortran bindings end in its C functions, by which time handles and sentinels are C's.

mod arguments;
mod collectives;
mod communicators;
mod completion;
mod job;
mod late;
mod library;
mod pauses;
mod point_to_point;
mod requests;
mod routes;
mod symbols;
mod table;

use std::cell::Cell;

use trace_core::packed::{Form as Packed, Group};
use trace_core::{Detail, NameId};
use trace_writer::adapter::{self, Poll};

use arguments::{Arguments, Frame, MOST_ARGUMENTS};
use library::{Mpi, StatusSpace};
use routes::Route;
use symbols::Form;
use table::{Action, Kind, Role};

/// What a function that no library has returns. It is an error in both families.
const MISSING: u64 = 13;

struct Thread {
    /// The frame of the recorded call that the thread is in, or 0. Calls within it are the library's own.
    inside: Cell<usize>,
    /// The Fortran call that the thread is in, until it reaches C.
    fortran: Cell<Option<&'static Route>>,
}

thread_local! {
    static THREAD: Thread = const { Thread { inside: Cell::new(0), fortran: Cell::new(None) } };
}

/// Runs a closure when it is dropped, which an error handler's exception also does.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0();
    }
}

extern "C-unwind" fn dispatch(frame: Frame, number: u32) -> u64 {
    let Some(route) = Route::of(frame.caller(), number) else { return MISSING };
    let pass_on = || frame.pass_to(route.next, MOST_ARGUMENTS);
    let Some(mpi) = route.mpi else { return pass_on() };
    THREAD.with(
        #[inline(always)]
        |thread| {
            // After a `longjmp` out of a call, the next one is no deeper in the stack.
            let is_nested = frame.position() < thread.inside.get();
            let Form::C { large, .. } = route.form else {
                return if is_nested { pass_on() } else { from_fortran(thread, route, pass_on) };
            };
            let arguments = Arguments { frame, call: &route.call, large, wide: mpi.is.wide };
            let fortran = thread.fortran.take();
            if is_nested || (route.is_internal && fortran.is_none()) {
                if route.call.action == Action::Other(Kind::Free) {
                    communicators::forget(arguments.handle_at(Role::New, 0));
                }
                return pass_on();
            }
            let _outside = Finally(|| thread.inside.set(0));
            thread.inside.set(frame.position());
            let site = fortran.unwrap_or(route).site();
            let name = route.name();
            // Made twice, so that the first is never in memory: the stores would hold up MPI's own.
            let call = || Invocation { mpi, arguments, route, name, site };
            let error = match call().pass_message() {
                Some(error) => error,
                None => call().record(),
            };
            error as u32 as u64
        },
    )
}

#[inline(never)]
fn from_fortran(thread: &Thread, route: &'static Route, pass_on: impl FnOnce() -> u64) -> u64 {
    thread.fortran.set(Some(route));
    // A binding may have nothing to ask of C, as when it is to wait for no requests.
    let _counted = Finally(|| {
        if thread.fortran.take().is_some() {
            let (site, name) = (route.site(), route.name());
            adapter::record_group(|| Group { form: Packed::Enter, name, site, detail: None });
            adapter::region_from_id(name.0.into()).end();
        }
    });
    pass_on()
}

/// Records a detail within a call.
#[inline(never)]
fn record(detail: Detail) {
    adapter::record_group(|| Group {
        form: Packed::Alone,
        name: NameId::NONE,
        site: NameId::NONE,
        detail: Some(detail),
    });
}

/// A call that is being recorded.
struct Invocation {
    mpi: &'static Mpi,
    arguments: Arguments,
    route: &'static Route,
    name: NameId,
    site: NameId,
}

impl Invocation {
    /// Makes the call, and returns its error code.
    #[inline(never)]
    fn record(&self) -> i32 {
        let kind = match self.route.call.action {
            Action::Collective(pattern) => return self.collective(pattern),
            Action::Other(kind) => kind,
        };
        match kind {
            Kind::Span => self.span(|| {}),
            Kind::Init => self.init(),
            Kind::Finalize => self.finalize(),
            Kind::Send => self.send(),
            Kind::Receive => self.receive(),
            Kind::Exchange => self.exchange(),
            Kind::Probe => self.probe(),
            Kind::Matched => self.receive_matched(),
            Kind::Start => self.start(),
            Kind::Wait => self.complete(false),
            Kind::Test => self.complete(true),
            Kind::Poll => self.poll(|| self.arguments.int_at(Role::Flag, 0) != 0),
            Kind::Cancel => self.span(|| requests::cancel(self.arguments.handle_at(Role::Requests, 0))),
            Kind::Forget => self.span(|| requests::forget(self.arguments.handle_at(Role::Requests, 0))),
            Kind::Duplicate | Kind::Derive | Kind::Assemble => self.create(kind),
            Kind::Free => self.span(|| communicators::forget(self.arguments.handle_at(Role::New, 0))),
            Kind::Transfer => self.transfer(),
        }
    }

    #[inline(always)]
    fn enter_with(&self, detail: impl Fn() -> Option<Detail>) {
        let (name, site) = (self.name, self.site);
        adapter::record_group(
            #[inline(always)]
            || Group { form: Packed::Enter, name, site, detail: detail() },
        );
    }

    #[inline(always)]
    fn leave_with(&self, detail: impl Fn() -> Detail) {
        let (name, site) = (self.name, NameId::NONE);
        adapter::record_group(
            #[inline(always)]
            || Group { form: Packed::Leave, name, site, detail: Some(detail()) },
        );
    }

    #[inline(always)]
    fn enter(&self, detail: Option<Detail>) {
        #[inline(never)]
        fn with_any(call: &Invocation, detail: &Detail) {
            call.enter_with(|| Some(*detail));
        }
        match detail {
            Some(detail) => with_any(self, &detail),
            None => self.enter_with(|| None),
        }
    }

    #[inline(always)]
    fn leave(&self) {
        adapter::region_from_id(self.name.0.into()).end();
    }

    /// Calls the library. If an exception comes out of it, `unwound` ends the span.
    #[inline(always)]
    fn call_or(&self, unwound: impl FnMut()) -> i32 {
        let guard = Finally(unwound);
        let error = self.arguments.frame.pass_to(self.route.next, self.route.call.arguments);
        std::mem::forget(guard);
        error as i32
    }

    #[inline(always)]
    fn call(&self) -> i32 {
        let region = adapter::region_from_id(self.name.0.into());
        self.call_or(move || region.end())
    }

    /// A span that holds `first` and then the call.
    #[inline(never)]
    fn span(&self, first: impl FnOnce()) -> i32 {
        self.enter(None);
        first();
        let error = self.call();
        self.leave();
        error
    }

    /// A call that may be one of a polling loop. If it succeeds, `found` says whether the loop is over.
    #[inline(always)]
    fn poll(&self, found: impl FnOnce() -> bool) -> i32 {
        self.poll_or_fail(|error| error != 0 || found())
    }

    #[inline(always)]
    fn poll_or_fail(&self, ended: impl FnOnce(i32) -> bool) -> i32 {
        let mut poll: Option<Poll> =
            (!self.route.is_excluded).then(|| adapter::begin_poll(self.name, self.site));
        let error = self.call_or(|| poll.take().into_iter().for_each(|poll| adapter::end_poll(poll, true)));
        let ended = ended(error);
        poll.into_iter().for_each(|poll| adapter::end_poll(poll, ended));
        error
    }

    /// Has MPI fill in `space`, if the program does not want the status.
    #[inline(always)]
    fn want_status(&self, space: &mut StatusSpace) {
        if self.arguments.word(Role::Status) == self.mpi.is.status_ignore {
            self.arguments.redirect(Role::Status, space.as_mut_ptr());
        }
    }

    /// One-sided, or to a file. A read has the size that it turns out to have.
    #[inline(never)]
    fn transfer(&self) -> i32 {
        let (arguments, mut space) = (self.arguments, StatusSpace::default());
        let attach = |key: &[u8], value| {
            record(Detail::AttributeInt { key: adapter::name_of(adapter::region(key)), value });
        };
        self.want_status(&mut space);
        self.enter(None);
        let is_void = arguments.has(Role::Peer) && arguments.int(Role::Peer) == self.mpi.is.no_peer;
        if arguments.has(Role::Peer) && !is_void {
            attach(b"target", arguments.int(Role::Peer).into());
        }
        let error = self.call();
        if error == 0 && arguments.has(Role::Type) && !is_void {
            let count = if arguments.has(Role::Count) { arguments.count(Role::Count) } else { 1 };
            let most = self.mpi.bytes(count, arguments.handle(Role::Type));
            let read = arguments.has(Role::Status).then(|| self.mpi.status(arguments, Role::Status, 0).bytes);
            attach(b"bytes", read.map_or(most, |read| read.min(most)).min(i64::MAX as u64) as i64);
        }
        self.leave();
        error
    }
}
