//! Tracy, once a collector has connected. It ends when the collector has taken everything and left.

#[path = "../main_path/timed.rs"]
mod timed;

use std::time::Duration;

use tracy_client::{Client, span_location};

fn wait_until(connected: bool) {
    while Client::is_connected() != connected {
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn main() {
    let client = Client::start();
    wait_until(true);
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    timed::time_pairs(&arguments, || drop(client.clone().span(span_location!("region"), 0)));
    wait_until(false);
}
