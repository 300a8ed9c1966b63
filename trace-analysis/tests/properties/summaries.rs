//! The summary, and the warnings that are made of it.

use fastrand::Rng;
use trace_analysis::Scope;
use trace_analysis::health::summary;
use trace_analysis::profiles::profile;
use trace_core::{Category, Detail, Event, LossCause, NameId, Span, TrackKind, meta};
use trace_report::wording::warnings;

use crate::model::{TrackModel, model};
use crate::script::Script;
use crate::{A, B, communicator, extent, name_of, open, open_files, random_run, threads};

/// What a send and its receive have in common. A communicator is known by its members.
#[derive(PartialEq)]
struct Envelope<'a> {
    members: Option<&'a trace_core::meta::Members>,
    source: u32,
    destination: u32,
    tag: i64,
}

/// A run's figures, by plain loops.
#[derive(Default)]
struct SlowSummary<'a> {
    events: u64,
    unfinished: u64,
    message_bytes: u64,
    /// The length of each stall.
    stalls: Vec<u64>,
    sends: Vec<Envelope<'a>>,
    receives: Vec<Envelope<'a>>,
    /// Each track's rank, kind, name and finished spans.
    tracks: Vec<(u32, TrackKind, String, u64)>,
}

impl<'a> SlowSummary<'a> {
    fn of(scripts: &'a [Script], models: &[Vec<TrackModel>]) -> Self {
        let mut slow = Self::default();
        for (script, tracks) in scripts.iter().zip(models) {
            for (id, (track, (kind, _))) in (1..).zip(tracks.iter().zip(&script.tracks)) {
                slow.add_spans(script, track, *kind, format!("t{id}"));
                for (_, event) in &track.events {
                    if let Event::Detail(detail) = event {
                        slow.add_detail(script, *detail);
                    }
                }
            }
        }
        slow.tracks.sort_by_key(|&(rank, kind, ..)| (rank, kind));
        slow
    }

    fn add_spans(&mut self, script: &Script, track: &TrackModel, kind: TrackKind, name: String) {
        let (stalls, own): (Vec<&Span>, Vec<&Span>) =
            track.spans.iter().partition(|span| name_of(script, span).1 == Category::Tracer);
        let finished = own.iter().filter(|span| span.finished).count() as u64;
        let leaves = if kind == TrackKind::Thread { finished } else { 0 };
        self.tracks.push((script.process.rank, kind, name, finished));
        self.stalls.extend(stalls.iter().map(|span| span.end - span.start));
        self.unfinished += own.len() as u64 - finished;
        self.events += own.len() as u64 + leaves;
    }

    fn add_detail(&mut self, script: &'a Script, detail: Detail) {
        let rank = script.process.rank;
        let address = |id, peer| match script.communicators.iter().find(|known| known.id == id) {
            Some(known) => (Some(&known.members), known.members.get(peer as usize).unwrap()),
            None => (None, peer),
        };
        match detail {
            Detail::Send { communicator, peer, tag, bytes, .. } => {
                let (members, destination) = address(communicator, peer);
                self.sends.push(Envelope { members, source: rank, destination, tag });
                self.message_bytes = self.message_bytes.saturating_add(bytes);
            }
            Detail::Receive { communicator, peer, tag, .. } => {
                let (members, source) = address(communicator, peer);
                self.receives.push(Envelope { members, source, destination: rank, tag });
            }
            Detail::Loss { .. } | Detail::Interval { .. } => return,
            Detail::Mark { name } if script.names[name.0 as usize - 1].1 == Category::Tracer => return,
            _ => {}
        }
        self.events += 1;
    }

    fn unmatched(&self) -> u64 {
        let mut lonely_receives = Vec::from_iter(&self.receives);
        let mut lonely_sends = 0;
        for send in &self.sends {
            if let Some(partner) = lonely_receives.iter().position(|receive| *receive == send) {
                lonely_receives.remove(partner);
            } else {
                lonely_sends += 1;
            }
        }
        lonely_sends + lonely_receives.len() as u64
    }
}

#[test]
fn summaries_equal_the_model() {
    for seed in 0..25 {
        let scripts = random_run(&mut Rng::with_seed(seed));
        let models: Vec<_> = scripts.iter().map(model).collect();
        let slow = SlowSummary::of(&scripts, &models);
        let (first, last) = extent(&models);
        let (run, _dir) = open(&scripts);
        let read = summary(&run).unwrap();
        let figures = [
            ("events", read.events, slow.events),
            ("spans", read.spans, slow.tracks.iter().map(|(.., spans)| spans).sum()),
            ("unfinished", read.unfinished, slow.unfinished),
            ("messages", read.messages, slow.sends.len() as u64),
            ("bytes", read.message_bytes, slow.message_bytes),
            ("unmatched", read.unmatched_messages, slow.unmatched()),
            ("dropped", read.dropped, models.iter().flatten().map(|track| track.dropped).sum()),
            ("stalls", read.stalls, slow.stalls.len() as u64),
            ("stall time", read.stall_ns, slow.stalls.iter().sum()),
            ("duration", read.duration_ns as u64, last - first),
        ];
        for (figure, read, wanted) in figures {
            assert_eq!(read, wanted, "seed {seed}: {figure}");
        }
        assert!(read.complete && read.processes == 3);
        let reversed: u64 = models.iter().flatten().map(|track| track.reversed).sum();
        assert!(
            warnings(&run, &read).iter().any(|text| text.starts_with(&format!("{reversed} time"))),
            "seed {seed}"
        );
        assert!(read.tracks.iter().map(|track| track.index).eq(run.track_indexes()));
        let tracks = read.tracks.into_iter().map(|track| (track.rank, track.kind, track.name, track.spans));
        assert_eq!(tracks.collect::<Vec<_>>(), slow.tracks, "seed {seed}");
    }
}

#[test]
fn messages_match_by_communicator_ranks_and_tag() {
    let send = |communicator, peer, tag| Detail::Send { communicator, peer, tag, bytes: 8, request: 0 };
    let receive = |communicator, peer, tag| Detail::Receive { communicator, peer, tag, bytes: 8, request: 0 };
    let unmatched = |sent, received| {
        let first = [communicator(1, 7, &[1, 0], &[]), communicator(2, 9, &[0], &[2, 1])];
        let second = [
            communicator(3, 7, &[1, 0], &[]),
            communicator(4, 8, &[1, 0], &[]),
            communicator(5, 9, &[2, 1], &[0]),
        ];
        let script = |(rank, communicators, detail): (u32, &[meta::Communicator], Detail)| {
            let mut script = threads(vec![vec![(0, Event::Detail(detail))]]);
            script.process.rank = rank;
            script.communicators = communicators.to_vec();
            script
        };
        let (run, _dir) = open(&[(0, &first[..], sent), (1, &second, received)].map(script));
        summary(&run).unwrap().unmatched_messages
    };
    assert_eq!(unmatched(send(1, 0, 5), receive(3, 1, 5)), 0);
    assert_eq!(unmatched(send(2, 1, 5), receive(5, 0, 5)), 0, "across an intercommunicator");
    assert_eq!(unmatched(send(0, 1, 5), receive(0, 0, 5)), 0, "world ranks with no communicator");
    assert_eq!(unmatched(send(1, 0, 5), receive(3, 1, 6)), 2, "another tag");
    assert_eq!(unmatched(send(1, 0, 5), receive(4, 1, 5)), 2, "another key");
    assert_eq!(unmatched(send(1, 1, 5), receive(3, 1, 5)), 2, "another destination");
    assert_eq!(unmatched(send(1, 9, 5), receive(3, 9, 5)), 2, "peers that are no members");
}

#[test]
fn losses_are_told_with_their_threads() {
    let dropped = Event::Detail(Detail::Loss { cause: LossCause::Dropped, count: 1500, name: NameId::NONE });
    let mut script = threads(vec![
        vec![
            (1, Event::Leave(B)),
            (5, Event::Enter(A)),
            (6, Event::Enter(B)),
            (7, Event::Leave(A)),
            (8, Event::Enter(A)),
        ],
        vec![(9, Event::Leave(A)), (4, dropped)],
    ]);
    script.names[0].0 = "job\n".into();
    script.names[1].0 = "é".repeat(5000);
    let (run, _dir) = open(&[script]);
    let summary = summary(&run).unwrap();
    let first = r#"on thread "t1" of rank 0 (pid 0)"#;
    let second = r#"on thread "t2" of rank 0 (pid 0)"#;
    let job = r#""job\n""#;
    let long = format!("\"{}…\"", "é".repeat(60));
    let wanted = [
        format!("1,500 events were dropped: {second}"),
        format!("1 time ran backwards, and was moved up to the one before it: {second}"),
        format!(
            "2 stray leaves named regions that were not open, and were ignored: {long} {first}, {job} {second}; \
             1 region had a missing leave, and was closed with the region around it: {long} {first}; \
             1 region is unfinished, and counts until its process was last seen: {job} {first}"
        ),
    ];
    assert_eq!(warnings(&run, &summary), wanted);
    assert_eq!((summary.dropped, summary.complete, summary.events), (1500, false, 5));
}

#[test]
fn ten_thousand_threads_make_one_row_and_one_sentence() {
    let task = |turn: u64| {
        vec![(turn * 10, Event::Enter(A)), (turn * 10 + 3, Event::Leave(A)), (turn * 10 + 4, Event::Leave(B))]
    };
    let (run, _dir) = open(&[threads((0..10_000).map(task).collect())]);
    let rows = profile(&run, &Scope::default()).unwrap();
    assert_eq!(rows.iter().map(|row| (row.calls, row.exclusive_ns)).collect::<Vec<_>>(), [(10_000, 30_000)]);
    let [warning] = &warnings(&run, &summary(&run).unwrap())[..] else { panic!("not one warning") };
    assert!(warning.starts_with("10,000 stray") && warning.ends_with("and on 9,997 more"), "{warning}");
}

#[test]
fn a_damaged_chunk_is_found_and_costs_only_its_own_events() {
    let call = |turn: u64| [(turn * 10, Event::Enter(A)), (turn * 10 + 3, Event::Leave(A))];
    let mut file = threads(vec![(0..5).flat_map(call).collect()]).bytes();
    // The last byte of the last chunk, before the end frame.
    let at = file.len() - 33;
    file[at] ^= 1;
    let (run, _dir) = open_files([file]);
    assert_eq!(run.problems(), []);
    let summary = summary(&run).unwrap();
    assert_eq!((summary.spans, summary.complete), (4, false));
    let warnings = warnings(&run, &summary);
    assert!(warnings[0].contains("its checksum is wrong"), "{warnings:?}");
    assert_eq!(profile(&run, &Scope::default()).unwrap()[0].exclusive_ns, 12);
}
