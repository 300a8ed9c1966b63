//! Noticing that the program is about to use CUPTI itself, as `torch.profiler` does.
//!
//! CUPTI serves one client. A second one's subscription fails, and its buffers silently replace the first one's. So the
//! program's calls that set CUPTI up go through stubs, which make rtrace step aside first.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use trace_writer::adapter::options::Adapter;
use trace_writer::adapter::{self, Config, Guest, Switch};

use super::collector::{self, Claim};
use crate::runtime::constructor::on_load;
use crate::runtime::interpose::{self, Wrapping};
use crate::runtime::objects::Object;
use crate::runtime::scope::Scope;
use crate::runtime::stubs::{Frame, Handler, Stub, make_stub};
use crate::runtime::wrappers::dlsym::{self, Answerer, Interceptor, Lookup};

const CUDA: &Adapter = Adapter::by_key("cuda");

/// The functions with which a client begins, and what each claims.
const CLAIMS: [(&str, Claim); 8] = [
    ("cuptiSubscribe", Claim::Everything),
    ("cuptiSubscribe_v2", Claim::Everything),
    ("cuptiFinalize", Claim::Everything),
    ("cuptiActivityRegisterCallbacks", Claim::Activities),
    ("cuptiActivityRegisterTimestampCallback", Claim::Activities),
    ("cuptiActivitySetAttribute", Claim::Activities),
    ("cuptiActivityEnable", Claim::Activities),
    ("cuptiActivityDisable", Claim::Activities),
];

static WRAPPING: Wrapping =
    Wrapping { prepare, admits: |_| true, wrap: |index, definition| stub_for(index, definition.function) };
static INTERCEPTOR: Interceptor = intercept;

on_load!(add_wrapping);

extern "C" fn add_wrapping() {
    interpose::add(&WRAPPING);
}

fn prepare(_: &Guest, config: &Config, _: &[Object]) -> Vec<&'static str> {
    if CUDA.switch(config) == Switch::Off {
        return Vec::new();
    }
    // SAFETY: the interceptor gives a stub that jumps to the very function that the search would find.
    unsafe { dlsym::set_interceptor(Answerer::Cupti, &INTERCEPTOR) };
    CLAIMS.map(|(name, _)| name).into()
}

/// Answers a search for one of [`CLAIMS`] in a library, which is how JAX and Triton reach CUPTI.
fn intercept(lookup: &Lookup) -> Option<u64> {
    /// The last function that was found for each claim, and its stub. Stubs are few, so each is used again.
    static FOUND: [(AtomicU64, AtomicU64); CLAIMS.len()] =
        [const { (AtomicU64::new(0), AtomicU64::new(0)) }; CLAIMS.len()];
    // What comes next depends on who asks.
    if !lookup.name_starts_with(b"cupti") || lookup.is_in(Scope::NEXT) {
        return None;
    }
    let index = CLAIMS.iter().position(|(name, _)| name.as_bytes() == lookup.name().to_bytes())?;
    let function = lookup.scope().address_of(lookup.name())?;
    let (known_function, stub) = &FOUND[index];
    if known_function.load(Acquire) != function {
        stub.store(stub_for(index, function)?, Relaxed);
        // Pairs with the load above.
        known_function.store(function, Release);
    }
    Some(stub.load(Relaxed))
}

fn stub_for(index: usize, function: u64) -> Option<u64> {
    // SAFETY: the handler looks at no argument, and none of these functions takes a floating-point one.
    unsafe { make_stub(function, Handler::Before(before_claim), index) }
}

extern "C" fn before_claim(_: *mut Frame, stub: &'static Stub) {
    let (_, claim) = CLAIMS[stub.data()];
    adapter::as_guest(|_| collector::step_aside(claim));
}
