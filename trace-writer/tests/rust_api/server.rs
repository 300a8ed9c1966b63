//! A tokio server under load, on loopback.

use std::io::{BufRead, Write};
use std::net::SocketAddr;
use std::ops::Range;
use std::{fs, thread};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tracing::{Instrument, info, info_span};

use crate::layer;
use crate::support::{async_spans, in_child, open, stories};

const CONNECTIONS: usize = 8;
/// The buffers have their full size after so many requests.
const WARM_UP: usize = 5_000;
const REQUESTS: usize = 20_000;

/// A path of 400 bytes that no other request has.
fn path_of(id: usize) -> String {
    format!("/{id:0>399}")
}

async fn serve(listener: TcpListener) {
    loop {
        let (connection, _) = listener.accept().await.unwrap();
        tokio::spawn(converse(connection));
    }
}

/// Takes each line for a request's path, and answers it.
async fn converse(connection: TcpStream) {
    let (reader, mut writer) = connection.into_split();
    let mut lines = BufReader::new(reader).lines();
    while let Some(path) = lines.next_line().await.unwrap() {
        let request = async {
            tokio::task::yield_now().await;
            info!(target: "web", status = 200, "served {path}");
        };
        request.instrument(info_span!(target: "web", "request", path)).await;
        writer.write_all(b"ok\n").await.unwrap();
    }
}

/// Sends the requests with these ids over several connections at once, and waits for their answers.
fn load(server: SocketAddr, ids: Range<usize>) {
    let client = |first: usize| {
        let mut connection = std::io::BufReader::new(std::net::TcpStream::connect(server).unwrap());
        for id in ids.clone().skip(first).step_by(CONNECTIONS) {
            connection.get_mut().write_all((path_of(id) + "\n").as_bytes()).unwrap();
            let mut answer = String::new();
            connection.read_line(&mut answer).unwrap();
            assert_eq!(answer, "ok\n");
        }
    };
    thread::scope(|scope| {
        for first in 0..CONNECTIONS {
            scope.spawn(move || client(first));
        }
    });
}

/// The process's resident memory without mapped files, as the kernel counts it.
fn anonymous_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    value.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn each_request_is_one_span_and_memory_stays_flat() {
    let dir = in_child(|| {
        layer::install();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(4).enable_io().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let server = listener.local_addr().unwrap();
        runtime.spawn(serve(listener));
        load(server, 0..WARM_UP);
        let before = anonymous_kib();
        load(server, WARM_UP..REQUESTS);
        let after = anonymous_kib();
        println!("{before} KiB after {WARM_UP} requests, and {after} KiB after {REQUESTS}");
        // One copy of each later path and message would be 12 MiB.
        assert!(after < before + 4096, "{before} KiB have grown to {after} KiB");
    });
    let run = open(&dir);
    assert_eq!(run.problems(), []);

    let spans = async_spans(&run);
    assert!(spans.iter().all(|span| span.name == "web::request"));
    let mut paths = Vec::from_iter(spans.iter().map(|span| span.attributes["path"].clone()));
    paths.sort();
    assert!(paths.into_iter().eq((0..REQUESTS).map(path_of)));

    let threads = stories(&run).join(" ");
    let messages = threads.split("!INFO web: served ").skip(1);
    let mut served = Vec::from_iter(messages.map(|rest| rest.split_once(" status=200").unwrap().0));
    served.sort();
    assert!(served.into_iter().eq((0..REQUESTS).map(path_of)));
    assert_eq!(threads.matches('+').count(), threads.matches("+web::request (busy)").count());
}
