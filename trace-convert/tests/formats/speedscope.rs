//! speedscope's files, replayed by that format's rules.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;
use trace_analysis::Scope;
use trace_core::TIME_LIMIT;
use trace_core::read::Run;
use trace_core::samples::Trigger;

use crate::support::{convert, profile, random_run};

fn export(run: &Run) -> Value {
    let output = convert(run, &Scope::default(), "a.speedscope.json");
    serde_json::from_slice(&std::fs::read(&output.path).unwrap()).unwrap()
}

fn profiles<'a>(file: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    file["profiles"].as_array().unwrap().iter().filter(move |profile| profile["type"] == kind)
}

#[test]
fn events_nest_in_order_and_give_each_region_its_exclusive_time() {
    for seed in 0..8 {
        let (run, _dir) = random_run(&mut Rng::with_seed(seed));
        let file = export(&run);
        let mut found = BTreeMap::<&str, u64>::new();
        for profile in profiles(&file, "evented") {
            let mut now = profile["startValue"].as_u64().unwrap();
            let mut stack = Vec::<usize>::new();
            for event in profile["events"].as_array().unwrap() {
                let time = event["at"].as_u64().unwrap();
                let ns = time.checked_sub(now).unwrap();
                if let Some(&innermost) = stack.last() {
                    *found
                        .entry(file["shared"]["frames"][innermost]["name"].as_str().unwrap())
                        .or_default() += ns;
                }
                now = time;
                let frame = event["frame"].as_u64().unwrap() as usize;
                if event["type"] == "O" {
                    stack.push(frame);
                } else {
                    assert_eq!(stack.pop(), Some(frame));
                }
            }
            assert_eq!((stack.len(), Some(now)), (0, profile["endValue"].as_u64()));
        }
        let regions = profile(&run, &Scope::default());
        let mut wanted = BTreeMap::<&str, u64>::new();
        for region in &regions {
            *wanted.entry(&region.name).or_default() += region.exclusive_ns;
        }
        assert_eq!(found, wanted, "seed {seed}");
    }
}

#[test]
fn each_sample_weighs_one_period_on_its_innermost_function() {
    let (run, _, _dir) = crate::samples::random_run(&mut Rng::with_seed(3));
    let file = export(&run);
    let mut found = BTreeMap::<String, u64>::new();
    for profile in profiles(&file, "sampled") {
        for (stack, weight) in
            profile["samples"].as_array().unwrap().iter().zip(profile["weights"].as_array().unwrap())
        {
            let innermost = stack.as_array().unwrap().last().unwrap().as_u64().unwrap() as usize;
            let name = file["shared"]["frames"][innermost]["name"].as_str().unwrap();
            *found.entry(name.into()).or_default() += weight.as_u64().unwrap();
        }
    }
    let mut wanted = BTreeMap::<String, u64>::new();
    for process in run.processes() {
        let stacks = process.samples.as_ref().unwrap().read_stacks();
        for thread in process.tracks.iter().filter_map(|track| track.sampled.as_ref()) {
            for sample in thread.samples(Trigger::CLOCK, 0, TIME_LIMIT) {
                let innermost = stacks.function(stacks.frames(sample.path).last().unwrap().function);
                *wanted.entry(innermost.name.to_string()).or_default() += crate::sample_script::PERIOD_NS;
            }
        }
    }
    assert!(!wanted.is_empty());
    assert_eq!(found, wanted);
}
