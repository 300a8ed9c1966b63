//! What a file says about its events: keys beside them, and metadata events among them.

use super::fields::TIMES_IN_RANGE;
use super::scan::Value;
use crate::import::collectives::{ProcessGroup, parse_ranks};

/// The keys beside `traceEvents`.
#[derive(Default)]
pub struct Header {
    pub rank: Option<u32>,
    pub world_size: u32,
    /// The process groups of PyTorch's that the process is in.
    pub groups: Vec<ProcessGroup>,
    /// The time that the events count from.
    pub base_ns: i64,
    pub host: String,
    /// Whether the file gives a time to count from that is no number, or out of range.
    pub has_bad_base: bool,
    /// Whether the file is our export of a run that lacks events.
    pub is_incomplete: bool,
}

impl Header {
    /// The keys that [`Header::set`] takes.
    pub const KEYS: [&[u8]; 5] =
        [b"distributedInfo", b"baseTimeNanoseconds", b"beginningOfTime", b"host_name", b"rtraceComplete"];

    pub fn set(&mut self, key: &[u8], value: Value) {
        match key {
            b"distributedInfo" => {
                self.rank = value.get("rank").and_then(Value::parse);
                self.world_size = value.get("world_size").and_then(Value::parse).unwrap_or(0);
                self.groups = value.get("pg_config").and_then(process_groups).unwrap_or_default();
            }
            _ if value.is_absent() => {}
            b"baseTimeNanoseconds" => {
                let as_float = || value.parse::<f64>().filter(|ns| ns.is_finite()).map(|ns| ns as i64);
                self.set_base(value.parse().or_else(as_float));
            }
            b"beginningOfTime" => self.set_base(value.nanoseconds()),
            b"rtraceComplete" => self.is_incomplete = value.bytes == b"false",
            b"host_name" => self.host = trimmed_text(value),
            _ => {}
        }
    }

    fn set_base(&mut self, ns: Option<i64>) {
        let ns = ns.filter(|ns| TIMES_IN_RANGE.contains(ns));
        self.base_ns = ns.unwrap_or(0);
        self.has_bad_base = ns.is_none();
    }
}

/// The arguments of a `process_name` or `thread_name` event. Only our own export gives more than the name.
#[derive(Default)]
pub struct Description {
    pub name: Option<String>,
    pub rank: Option<u32>,
    /// The operating system's id of the process.
    pub pid: Option<u32>,
    pub host: Option<String>,
    pub is_unfinished: bool,
    /// The device of a stream.
    pub device: Option<u32>,
}

impl Description {
    pub fn of(args: Value) -> Self {
        let text = |key| args.get(key).map(trimmed_text).filter(|text| !text.is_empty());
        let number = |key| args.get(key).and_then(Value::parse);
        Self {
            name: text("name"),
            rank: number("rank"),
            pid: number("pid"),
            host: text("host"),
            is_unfinished: args.get("finished").is_some_and(|value| value.bytes == b"false"),
            device: number("device"),
        }
    }

    /// Whether this describes a process of our own export.
    pub fn is_our_process(&self) -> bool {
        self.rank.is_some() && self.pid.is_some()
    }
}

fn trimmed_text(value: Value) -> String {
    String::from_utf8_lossy(&value.text()).trim().into()
}

fn process_groups(list: Value) -> Option<Vec<ProcessGroup>> {
    let listed: Vec<serde_json::Value> = serde_json::from_slice(list.bytes).ok()?;
    let group_of = |group: &serde_json::Value| ProcessGroup {
        name: group["pg_name"].as_str().unwrap_or_default().into(),
        ranks: parse_ranks(&group["ranks"].to_string()),
    };
    Some(listed.iter().map(group_of).collect())
}
