//! Training jobs as PyTorch's profiler writes them, with every time written down in microseconds.

use serde_json::{Value, json};
use tempfile::TempDir;
use trace_analysis::profiles::{TimeKind, flat_profile};
use trace_analysis::training::Times;
use trace_analysis::{Account, Activity, Analysis, Listing, Scope, Straggler, SymptomKind, WaitKind};
use trace_core::read::Run;

use crate::support::{analyze, open, warnings};

const US: u64 = 1000;
const NCCL_KERNEL: &str = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)";

/// The threads and streams of a rank.
const MAIN: u64 = 100;
const SIDE_THREAD: u64 = 101;
const COMPUTE_STREAM: u64 = 7;
const NCCL_STREAM: u64 = 20;

/// One file.
#[derive(Default)]
pub struct Profile {
    pub header: Value,
    events: Vec<Value>,
    /// What is added to the times that the next events are given.
    pub origin: u64,
    correlation: u64,
}

impl Profile {
    pub fn of_rank(rank: u64, world_size: u64) -> Self {
        let header = json!({"distributedInfo": {"rank": rank, "world_size": world_size}});
        Self { header, origin: 1_700_000_000_000_000, ..Self::default() }
    }

    pub fn span(&mut self, category: &str, name: &str, tid: u64, [start, end]: [u64; 2], args: Value) {
        let pid = if tid < MAIN { 0 } else { MAIN };
        let (ts, dur) = (self.origin + start, end - start);
        self.events.push(json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args}));
    }

    pub fn annotation(&mut self, name: &str, period: [u64; 2]) {
        self.span("user_annotation", name, MAIN, period, json!({}));
    }

    pub fn operator(&mut self, name: &str, period: [u64; 2]) {
        self.span("cpu_op", name, MAIN, period, json!({}));
    }

    fn kernel(
        &mut self,
        name: &str,
        thread: u64,
        launched: u64,
        stream: u64,
        period: [u64; 2],
        mut args: Value,
    ) {
        self.correlation += 1;
        args["correlation"] = self.correlation.into();
        let link = json!({"correlation": self.correlation});
        self.span("cuda_runtime", "cudaLaunchKernel", thread, [launched, launched + 4], link);
        self.span("kernel", name, stream, period, args);
    }

    pub fn text(&self) -> String {
        let mut document = self.header.clone();
        document["traceEvents"] = self.events.clone().into();
        document.to_string()
    }
}

pub fn open_all(files: &[Profile]) -> (Run, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    for (index, file) in files.iter().enumerate() {
        std::fs::write(dir.path().join(format!("{index}.pt.trace.json")), file.text()).unwrap();
    }
    (open(dir.path()), dir)
}

fn in_group(name: &str, ranks: &str) -> Value {
    json!({"Collective name": "allreduce", "In msg nelems": 1_000_000, "Out msg nelems": 1_000_000, "dtype": "Float",
        "Process Group Name": name, "Process Group Ranks": ranks})
}

/// Adds a step of 1,000 µs, whose all-reduce can begin at 310 µs plus `delay`, and ends at 710 µs.
fn add_gpu_step(file: &mut Profile, number: u64, delay: u64, collective: Value) {
    let late = |period: [u64; 2]| period.map(|time| time + delay);
    file.annotation(&format!("ProfilerStep#{number}"), [0, 1000]);
    file.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", [0, 100]);
    if delay > 0 {
        file.annotation("slow_aug", [100, 100 + delay]);
    }
    file.operator("aten::mm", late([100, 105]));
    file.kernel("gemm", MAIN, 100 + delay, COMPUTE_STREAM, late([110, 310]), json!({}));
    file.span(
        "cpu_op",
        "autograd::engine::evaluate_function: MmBackward0",
        SIDE_THREAD,
        late([120, 155]),
        json!({}),
    );
    file.kernel(NCCL_KERNEL, SIDE_THREAD, 130 + delay, NCCL_STREAM, [310 + delay, 710], collective);
    file.kernel("tail", SIDE_THREAD, 150 + delay, COMPUTE_STREAM, late([310, 360]), json!({}));
    file.span("cuda_runtime", "cudaStreamSynchronize", MAIN, [160 + delay, 715], json!({}));
    file.origin += 1000;
}

/// Three steps of two ranks, of which the second is 300 µs late in each.
fn late_gpu_job(clock_lead: u64, collective: Value) -> [Profile; 2] {
    [0, 1].map(|rank| {
        let mut file = Profile::of_rank(rank, 2);
        file.origin += rank * clock_lead;
        for number in 5..8 {
            add_gpu_step(&mut file, number, rank * 300, collective.clone());
        }
        file
    })
}

/// The waits in collectives that each rank causes.
fn caused_us(analysis: &Analysis, ranks: u32) -> Vec<u64> {
    let caused_by = |rank| {
        let charges = analysis.charges.iter().filter(|charge| charge.kind == WaitKind::Collective);
        charges.filter(|charge| charge.cause_rank == rank).map(|charge| charge.lost_ns).sum::<u64>() / US
    };
    (0..ranks).map(caused_by).collect()
}

#[test]
fn a_late_host_is_found_behind_its_devices_collective() {
    let (run, _dir) = open_all(&late_gpu_job(0, in_group("0", "[0, 1]")));
    assert_eq!(warnings(&run), "");
    let analysis = analyze(&run, 0.02);
    assert_eq!(caused_us(&analysis, 2), [0, 900]);
    let finding = analysis.findings.iter().find(|finding| finding.kind == WaitKind::Collective).unwrap();
    assert_eq!((finding.cause_rank, &*finding.region, finding.region_ns), (1, "slow_aug", 900 * US));
    assert_eq!(finding.cause_activity, Some(Activity::Launches));
    // The kernel `tail` hides 50 µs of each wait.
    assert_eq!(finding.gain_ns, 750 * US);
    let in_slow_aug = |critical: &&trace_analysis::Critical| {
        analysis.paths.frames(critical.path).last().unwrap().name == "slow_aug"
    };
    assert_eq!(analysis.critical_path.iter().filter(in_slow_aug).map(|part| part.ns).sum::<u64>(), 900 * US);

    // The devices work from 110 µs to 2,710 µs.
    let accounting = &analysis.accounting;
    assert_eq!((accounting.workers, accounting.elapsed_ns), (2, 2600 * US));
    let accounts = [
        (Account::Useful, 6 * 250),
        (Account::Wait(WaitKind::Collective), 3 * 250),
        (Account::Transfer, 3 * 100 + 3 * 50),
        (Account::DataLoading, 4 * 100),
        (Account::Synchronising, 2 * 290 + 2 * 255),
        (Account::Wait(WaitKind::DeviceStarved), 290 + 2 * 335),
        (Account::Idle, 5 * 10),
    ];
    assert_eq!(accounts.map(|(account, _)| (account, accounting.ns(account) / US)), accounts);
    assert_eq!(accounting.total_ns(), 5200 * US);
    assert!(analysis.symptoms.iter().any(|symptom| symptom.kind == SymptomKind::DataLoading));
}

#[test]
fn the_summary_has_each_ranks_steps_and_each_groups_bandwidth() {
    let (run, _dir) = open_all(&late_gpu_job(0, in_group("0", "[0, 1]")));
    let training = analyze(&run, 0.02).training.unwrap();
    let places: Vec<_> = training.steps.iter().map(|row| (row.step.unwrap(), row.rank)).collect();
    assert_eq!(places, [(5, 0), (5, 1), (6, 0), (6, 1), (7, 0), (7, 1)]);
    let common = Times {
        elapsed_ns: 1000 * US,
        compute_ns: 250 * US,
        overlap_ns: 50 * US,
        data_loading_ns: 100 * US,
        latency_ns: 10 * US,
        ..Times::default()
    };
    let early = Times {
        communication_ns: 400 * US,
        wait_ns: 300 * US,
        exposed_wait_ns: 250 * US,
        synchronising_ns: 290 * US,
        ..common
    };
    let late =
        Times { communication_ns: 100 * US, synchronising_ns: 255 * US, launches_ns: 335 * US, ..common };
    assert_eq!([training.steps[2].times, training.steps[3].times], [early, late]);
    let straggler = |step, ns| Straggler {
        step,
        rank: 1,
        caused_wait_ns: ns,
        all_wait_ns: ns,
        cause: Some(Activity::Launches),
    };
    assert_eq!(training.stragglers[..2], [straggler(None, 900 * US), straggler(Some(5), 300 * US)]);

    let [all_reduce] = &training.collectives[..] else { panic!("{:?}", training.collectives) };
    assert_eq!((&*all_reduce.operation, &*all_reduce.group, all_reduce.group_size), ("all_reduce", "0", 2));
    assert_eq!((all_reduce.calls, all_reduce.bytes, all_reduce.bandwidth), (3, 12_000_000, Some(40e9)));

    let (arrows, _) =
        trace_analysis::comms::collective_arrows(&run, &Listing { most: 9, ..Listing::default() }).unwrap();
    let mut ends: Vec<_> = arrows
        .iter()
        .map(|arrow| [arrow.sent, arrow.received].map(|end| (end.track.process, end.time_in(&run) / 1000)))
        .collect();
    ends.sort_unstable();
    assert_eq!(ends, [0, 1000, 2000].map(|step| [(1, step + 610), (0, step + 710)]));
}

#[test]
fn collectives_align_the_clocks_of_hosts_whose_dates_differ() {
    // The last lead leaves every collective possible, so only its ends tell of it.
    for clock_lead in [5_000_000, 700, 0_u64.wrapping_sub(250)] {
        let mut files = late_gpu_job(0, json!({}));
        for event in &mut files[1].events {
            event["ts"] = event["ts"].as_u64().unwrap().wrapping_add(clock_lead).into();
        }
        let (run, _dir) = open_all(&files);
        let caused = caused_us(&analyze(&run, 0.02), 2);
        assert!(caused[0] == 0 && caused[1].abs_diff(900) <= 3, "{clock_lead}: {caused:?}");
    }
}

#[test]
fn a_rank_waits_only_for_its_own_group() {
    let files = [(0, "[0, 1]"), (100, "[0, 1]"), (300, "[2, 3]"), (50, "[2, 3]")];
    let of_rank = |(rank, (delay, ranks)): (u64, (u64, &str))| {
        let mut file = Profile::of_rank(rank, 4);
        add_gpu_step(&mut file, 1, delay, in_group("1", ranks));
        file
    };
    let (run, _dir) = open_all(&Vec::from_iter((0..).zip(files).map(of_rank)));
    assert_eq!(caused_us(&analyze(&run, 0.02), 4), [0, 100, 250, 0]);
}

#[test]
fn a_collective_from_before_one_ranks_recording_shifts_none_after_it() {
    let mut files = late_gpu_job(0, json!({}));
    files[0].origin -= 3000;
    files[0].span("kernel", NCCL_KERNEL, NCCL_STREAM, [1, 20], json!({"correlation": 999}));
    let (run, _dir) = open_all(&files);
    assert_eq!(caused_us(&analyze(&run, 0.02), 2), [0, 900]);
}

#[test]
fn parts_that_cannot_be_of_one_collective_are_counted_and_cause_no_wait() {
    let mut files = late_gpu_job(2000, in_group("0", "[0, 1]"));
    for file in &mut files {
        file.header["host_name"] = "one clock".into();
    }
    let (run, _dir) = open_all(&files);
    let analysis = analyze(&run, 0.02);
    assert_eq!(caused_us(&analysis, 2), [0, 0]);
    assert_eq!(analysis.training.unwrap().mismatched_collectives, 3);
}

#[test]
fn the_time_between_two_cycles_of_the_profiler_starves_no_device() {
    let mut files = Vec::new();
    for (cycle, rank) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let mut file = Profile::of_rank(rank, 2);
        file.origin += cycle * 50_000;
        file.correlation = cycle * 100;
        add_gpu_step(&mut file, 10 * cycle, rank * 300, in_group("0", "[0, 1]"));
        files.push(file);
    }
    let (run, _dir) = open_all(&files);
    assert_eq!(run.processes().len(), 2);
    let analysis = analyze(&run, 0.0);
    assert_eq!(caused_us(&analysis, 2), [0, 600]);
    assert_eq!((analysis.accounting.skipped_ns, analysis.accounting.elapsed_ns), (49_000 * US, 1600 * US));
    assert_eq!(analysis.accounting.ns(Account::Unexplained), 0);
    let starved = analysis.charges.iter().filter(|charge| charge.kind == WaitKind::DeviceStarved);
    assert_eq!(starved.map(|charge| charge.lost_ns).sum::<u64>(), (290 + 290 + 300) * US);
}

#[test]
fn the_critical_path_goes_through_the_thread_of_the_backward_pass() {
    let mut file = Profile::of_rank(0, 1);
    file.annotation("ProfilerStep#0", [0, 3000]);
    file.operator("aten::mm", [0, 1000]);
    file.annotation("backward", [1000, 2000]);
    file.span("cpu_op", "autograd::engine::evaluate_function: Slow", SIDE_THREAD, [1000, 1900], json!({}));
    file.kernel("gradient", SIDE_THREAD, 1896, COMPUTE_STREAM, [1900, 1950], json!({}));
    file.kernel("update", MAIN, 2000, COMPUTE_STREAM, [2500, 3100], json!({}));
    let analysis = analyze(&crate::support::import(file.text()), 0.02);
    let mut longest = analysis
        .critical_path
        .iter()
        .map(|part| (analysis.paths.frames(part.path).pop().unwrap().name, part.ns / US));
    assert_eq!(longest.next(), Some(("aten::mm".into(), 1000)));
    assert_eq!(longest.next(), Some(("autograd::engine::evaluate_function: Slow".into(), 896)));
    // Nothing in the trace holds `update` up for 500 µs.
    assert_eq!(analysis.accounting.ns(Account::Unexplained), 500 * US);
}

/// One step, in which rank 1 calls gloo 8,000 µs after rank 0. Until its end, rank 0 is in `meanwhile`.
fn late_gloo_job(meanwhile: &str) -> (Run, TempDir) {
    let files = [0, 8000].map(|delay| {
        let mut file = Profile::of_rank(delay / 8000, 2);
        file.header["host_name"] = "here".into();
        file.annotation("ProfilerStep#1", [0, 10_000]);
        file.operator("aten::mm", [0, 1000]);
        if delay > 0 {
            file.annotation("slow_aug", [1000, 9000]);
        }
        file.operator("c10d::allreduce_", [1000 + delay, 1010 + delay]);
        let shapes = json!({"Input Dims": [[10, 25]], "Input type": ["double"]});
        file.span("user_annotation", "gloo:all_reduce", SIDE_THREAD, [1010 + delay, 9510], shapes);
        file.operator(if delay > 0 { "wait" } else { meanwhile }, [1010 + delay, 9520]);
        file
    });
    open_all(&files)
}

#[test]
fn a_profile_counts_the_wait_for_gloo_as_idle() {
    let idle_ns = |meanwhile| {
        let (run, _dir) = late_gloo_job(meanwhile);
        flat_profile(&run, &Scope::default()).unwrap().time.ns(TimeKind::Idle)
    };
    assert_eq!(idle_ns("wait"), (8500 + 500) * US);
    assert_eq!(idle_ns("aten::conv2d"), 500 * US);
}

#[test]
fn a_thread_waits_for_gloo_unless_it_is_in_an_operator() {
    let (run, _dir) = late_gloo_job("wait");
    let waiting = analyze(&run, 0.02);
    let finding = &waiting.findings[0];
    assert_eq!((finding.cause_rank, &*finding.region, finding.gain_ns), (1, "slow_aug", 8000 * US));
    assert_eq!(waiting.accounting.ns(Account::Wait(WaitKind::Collective)), 8000 * US);
    assert_eq!(waiting.accounting.ns(Account::Transfer), 2 * 500 * US);
    assert_eq!(waiting.critical_ns(), 10_000 * US);
    assert_eq!(waiting.critical_path[0].track.process, 1);
    assert_eq!(waiting.training.unwrap().collectives[0].bytes, 2000);

    let (run, _dir) = late_gloo_job("aten::conv2d");
    let computing = analyze(&run, 0.02);
    assert_eq!(computing.accounting.ns(Account::Wait(WaitKind::Collective)), 0);
    assert_eq!(computing.training.unwrap().ranks[0].times.overlap_ns, 8500 * US);
    assert_eq!(computing.findings, []);
}

/// A rank of two on one host, with a step that lasts `length`.
fn gloo_rank(rank: u64, length: u64) -> Profile {
    let mut file = Profile::of_rank(rank, 2);
    file.header["host_name"] = "here".into();
    file.annotation("ProfilerStep#1", [0, length]);
    file
}

#[test]
fn a_moment_in_which_several_buckets_wait_counts_once() {
    let files = [0, 8000].map(|delay| {
        let mut file = gloo_rank(delay / 8000, 9000);
        file.annotation("slow", [0, delay]);
        for bucket in 0..2 {
            let start = delay + 100 * bucket;
            file.operator("c10d::allreduce_", [start, start + 10]);
            file.span(
                "user_annotation",
                "gloo:all_reduce",
                SIDE_THREAD + bucket,
                [start + 10, 8990],
                json!({}),
            );
        }
        file
    });
    let (run, _dir) = open_all(&files);
    let analysis = analyze(&run, 0.02);
    assert_eq!(caused_us(&analysis, 2), [0, 8100]);
    assert_eq!(analysis.training.unwrap().stragglers[0].all_wait_ns, 8100 * US);
}

#[test]
fn work_that_the_waiting_rank_does_meanwhile_is_not_the_cause() {
    // Rank 0 starts its reduce-scatter before `work`, and rank 1 only after `work` and `slow`.
    let files = [0, 8000].map(|called| {
        let mut file = gloo_rank(called / 8000, 9000);
        file.operator("aten::work", if called == 0 { [10, 5010] } else { [0, 5000] });
        if called > 0 {
            file.annotation("slow", [5000, 8000]);
        }
        file.operator("c10d::_reduce_scatter_base_", [called, called + 10]);
        file.span("user_annotation", "gloo:all_reduce", SIDE_THREAD, [called + 10, 8990], json!({}));
        file
    });
    let (run, _dir) = open_all(&files);
    let finding = &analyze(&run, 0.02).findings[0];
    assert_eq!((&*finding.region, finding.hidden_ns, finding.gain_ns), ("slow", 5000 * US, 3000 * US));
    assert_eq!(finding.cause_activity, Some(Activity::HostCode));
}

#[test]
fn communication_with_unknown_partners_is_not_called_transfer() {
    let files = [0, 8000].map(|delay| {
        let mut file = gloo_rank(delay / 8000, 9000);
        file.operator("aten::mm", [0, delay + 10]);
        file.span(
            "user_annotation",
            if delay == 0 { "gloo:recv" } else { "gloo:send" },
            MAIN,
            [delay + 10, 9000],
            json!({}),
        );
        file
    });
    let (run, _dir) = open_all(&files);
    assert_eq!(
        analyze(&run, 0.02).symptoms[0].kind,
        SymptomKind::UnmatchedCommunication { suspect: Some(1) }
    );

    let (lacking, _dir) = open_all(&late_gpu_job(0, in_group("0", "[0, 1]"))[..1]);
    assert!(warnings(&lacking).contains("rank 1"), "{}", warnings(&lacking));
    let analysis = analyze(&lacking, 0.02);
    assert!(
        analysis
            .symptoms
            .iter()
            .any(|symptom| symptom.kind == SymptomKind::UnmatchedCommunication { suspect: None })
    );
    assert_eq!(analysis.training.unwrap().collectives[0].transfer_ns, None);
}

#[test]
fn every_table_has_the_waits_of_a_window_alone() {
    let (run, _dir) = open_all(&late_gpu_job(0, in_group("0", "[0, 1]")));
    let scope = Scope { from: Some(500_000), to: Some(1_400_000), ..Scope::default() };
    let analysis = trace_analysis::causality::analyze(&run, &scope, 0.02).unwrap();
    assert_eq!(caused_us(&analysis, 2), [0, 110 + 90]);
    let training = analysis.training.unwrap();
    let waits = [
        training.ranks[0].times.wait_ns,
        training.stragglers[0].all_wait_ns,
        training.collectives[0].wait_ns,
    ];
    assert_eq!(waits, [200 * US; 3]);
}
