//! Regions around `await`.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use trace_writer::{async_function, async_scope, attribute, begin_async, future, section};

use crate::support::{async_spans, in_child, open, stories};

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

async fn sleep_ms(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

async fn short() {
    async_function!();
    sleep_ms(10).await;
}

async fn long<T>(_: T) {
    async_function!();
    sleep_ms(50).await;
}

#[test]
fn tasks_that_share_a_thread_each_get_their_own_time() {
    let dir = in_child(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let tasks = [runtime.spawn(short()), runtime.spawn(long(1_u8))];
        for task in tasks {
            runtime.block_on(task).unwrap();
        }
    });
    let run = open(&dir);
    let spans = async_spans(&run);
    assert_eq!(spans.len(), 2);
    for (name, least_ms) in [("rust_api::futures::short", 10), ("rust_api::futures::long", 50)] {
        let span = spans.iter().find(|span| span.name == name).unwrap();
        assert!(span.duration_ns >= least_ms * 1_000_000, "{span:?}");
    }
    assert_eq!(run.problems(), []);
}

#[test]
fn an_attribute_goes_to_its_own_task_on_any_thread() {
    async fn task(id: u64) {
        let whole = begin_async!("task");
        attribute!(whole, "id", id);
        attribute!(whole, "state", "waiting");
        {
            async_scope!("inner", id);
            sleep_ms(1).await;
        }
        section!("compute", ());
        attribute!(whole, "state", format!("done {id}"));
    }
    let dir = in_child(|| {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build();
        let runtime = runtime.unwrap();
        let tasks = [0, 1, 2, 3].map(|id| runtime.spawn(task(id)));
        for task in tasks {
            runtime.block_on(task).unwrap();
        }
    });
    let run = open(&dir);
    let spans = async_spans(&run);
    assert_eq!(spans.len(), 8);
    for id in 0..4 {
        let whole = spans.iter().find(|span| span.attributes.get("id") == Some(&id.to_string())).unwrap();
        let inner = spans.iter().find(|span| span.name == format!("inner_{id}")).unwrap();
        assert_eq!(whole.attributes["state"], format!("done {id}"));
        assert!(whole.start <= inner.start);
        assert!(inner.start + inner.duration_ns <= whole.start + whole.duration_ns);
    }
    assert_eq!(stories(&run).join(" "), ["+compute -compute"; 4].join(" "));
}

#[test]
fn a_future_lasts_from_its_first_poll_until_it_is_ready_or_dropped() {
    let dir = in_child(|| {
        drop(future!("never polled", async {}));
        let ready = pin!(future!("ready", async { 7 }));
        let mut cancelled = Box::pin(future!(String::from("cancelled"), std::future::pending::<()>()));
        assert!(poll(cancelled.as_mut()).is_pending());
        assert_eq!(poll(ready), Poll::Ready(7));
        drop(cancelled);
    });
    let spans = async_spans(&open(&dir));
    assert_eq!(Vec::from_iter(spans.iter().map(|span| &span.name)), ["ready", "cancelled"]);
    assert!(spans[1].start <= spans[0].start);
}
