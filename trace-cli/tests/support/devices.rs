//! Reading device tracks back, and finding NVIDIA's wheels.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Sandbox, count};

/// The folder into which `.ci/run` unpacks the wheels of one CUDA version.
pub fn wheels_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/nvidia").join(name);
    assert!(folder.is_dir(), "{} is missing; .ci/run installs it", folder.display());
    folder
}

/// A piece of work on a device's track or an asynchronous one.
#[derive(Debug)]
pub struct Interval {
    pub name: String,
    pub track: String,
    pub lane: u64,
    pub start: u64,
    pub ns: u64,
    pub attributes: BTreeMap<String, Value>,
    /// The name and the start of the call that launched the work.
    pub launch: Option<(String, u64)>,
}

impl Sandbox {
    /// Every interval of the one process in the working directory, by start.
    pub fn intervals(&self) -> Vec<Interval> {
        let run = self.open();
        let mut track_names = HashMap::<u64, &str>::new();
        for track in &run.processes()[0].tracks {
            track_names.insert(track.meta.id.0.into(), &track.meta.name);
        }
        let mut intervals = Vec::<Interval>::new();
        let mut open_calls = Vec::new();
        let mut launches_by_link = HashMap::new();
        for line in self.dump() {
            let name = || line["name"].as_str().unwrap().to_owned();
            match line["event"].as_str().unwrap() {
                "enter" => open_calls.push((name(), count(&line, "time_ns"))),
                "leave" => {
                    open_calls.pop();
                }
                "link_source" => {
                    launches_by_link.insert(count(&line, "link"), open_calls.last().unwrap().clone());
                }
                "attribute" => {
                    if let Some(interval) = intervals.last_mut() {
                        let key = line["key"].as_str().unwrap();
                        interval.attributes.insert(key.into(), line["value"].clone());
                    }
                }
                "interval" => intervals.push(Interval {
                    name: name(),
                    track: track_names[&count(&line, "track")].into(),
                    lane: count(&line, "lane"),
                    start: count(&line, "time_ns"),
                    ns: count(&line, "duration_ns"),
                    attributes: BTreeMap::new(),
                    launch: launches_by_link.get(&count(&line, "link")).cloned(),
                }),
                _ => {}
            }
        }
        intervals.sort_by_key(|interval| interval.start);
        intervals
    }

    /// The names of the tracks, in order.
    pub fn track_names(&self) -> Vec<String> {
        let info = self.info();
        let tracks = info["tracks"].as_array().unwrap();
        tracks.iter().map(|track| track["name"].as_str().unwrap().into()).collect()
    }
}
