//! Uses every item of the crate, so that compiling it for another system shows that a program builds there unchanged.

use std::error::Error;
use std::pin::pin;
use std::task::{Context, Waker};

use trace_writer::{
    AsyncScope, Layer, Mode, NoSuchTimer, Region, Scope, Timer, Value, async_function, async_scope,
    attribute, begin_async, counter, end, function, future, mark, scope, section, start,
};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

fn main() -> Result<(), Box<dyn Error>> {
    tracing_subscriber::registry().with(Layer::new()).init();
    macros();
    regions();
    control();
    timers()?;
    let is_ready = pin!(sendable(awaiting())).poll(&mut Context::from_waker(Waker::noop())).is_ready();
    assert!(is_ready);
    Ok(())
}

fn macros() {
    function!();
    scope!("literal");
    scope!(String::from("made"));
    scope!("numbered", 3);
    start!("phase");
    mark!("mark");
    counter!("counter", section!("section", 1 + 1));
    attribute!("attribute", "text");
    end!("phase");
}

fn regions() {
    fn attach(value: impl Value) {
        Region::named("key").attribute(value);
    }
    let region = Region::named("region").numbered(1);
    let _scope: Scope = region.scope();
    region.start();
    region.mark();
    region.counter(0.5);
    attach(1_u8);
    attach(-1_i128);
    attach(0.5_f32);
    attach(true);
    attach(String::from("text"));
    region.end();
}

fn control() {
    trace_writer::thread_name("main");
    if !trace_writer::pause() {
        trace_writer::resume();
    }
    trace_writer::flush();
    println!("off: {}", trace_writer::mode() == Mode::Off);
    println!("recording: {}", trace_writer::is_recording());
    println!("prefix: {}", trace_writer::prefix());
    println!("last time: {}", trace_writer::last_time("section"));
}

fn timers() -> Result<(), NoSuchTimer> {
    for timer in [Timer::wall(0)?, Timer::cpu(0)?] {
        timer.clear();
        timer.start();
        timer.stop();
        println!("{timer:?}: {}", timer.elapsed());
    }
    println!("clocks: {} and {}", trace_writer::wall_time(), trace_writer::cpu_time());
    Ok(())
}

async fn awaiting() {
    async_function!();
    async_scope!("literal");
    async_scope!("numbered", 3);
    let scope: AsyncScope = begin_async!("guarded");
    attribute!(scope, "attribute", 7);
    future!("future", async {}).await;
    Region::named("around").around(async {}).await;
}

fn sendable<F: Future + Send>(future: F) -> F {
    future
}
