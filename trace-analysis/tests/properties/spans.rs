//! The span stream: against a model, on gaps that are written down, and as the judge of the tuned visitors.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;

use fastrand::Rng;
use trace_analysis::base::{Ending, SpanBegin, SpanEnd, SpanStream, SpanVisitor};
use trace_analysis::profiles::{callers, profile, tree};
use trace_analysis::{Scope, View};
use trace_core::codec::builder::Builder;
use trace_core::read::{Run, Track};
use trace_core::{Category, Detail, Event, NameId, Span, TrackKind};

use crate::model::model;
use crate::script::Events;
use crate::{open, open_files, random_run};

/// The names of the traces here, whose ids count from 1: four functions, two MPI calls and two call sites.
const NAMES: [&str; 8] = ["a", "b", "c", "d", "MPI_Recv", "MPI_Test", "here", "there"];
const FUNCTIONS: Range<u32> = 1..5;
const MPI_CALLS: Range<u32> = 5..7;
const SITES: Range<u32> = 7..9;

fn text(name: NameId) -> &'static str {
    NAMES[name.0 as usize - 1]
}

#[derive(Clone, Copy, PartialEq)]
enum ChunkFate {
    Kept,
    Missing,
    Unreadable,
}

/// Keeps each write apart. A builder makes one for each chunk.
#[derive(Default)]
struct Writes(Vec<Vec<u8>>);

impl Write for Writes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.push(bytes.to_vec());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The trace of one thread, in which each chunk meets the fate that its index is given.
fn damaged_trace(
    events: &Events,
    chunk_events: usize,
    mut fate_of: impl FnMut(usize) -> ChunkFate,
) -> Vec<u8> {
    let mut builder = Builder::new(Writes::default(), &Default::default()).with_chunk_events(chunk_events);
    for name in NAMES {
        builder.name(name, if name.starts_with("MPI_") { Category::Mpi } else { Category::User });
    }
    let thread = builder.track("main", TrackKind::Thread);
    for &(time, event) in events {
        builder.event(thread, time, event).unwrap();
    }
    let Writes(writes) = builder.finish().unwrap();
    let last = writes.len() - 1;
    let mut file = Vec::new();
    for (index, mut bytes) in writes.into_iter().enumerate() {
        // The first write also has the definitions, and the last one the end frame.
        let end_frame_bytes = if index == last { trace_core::format::frame::FrameHeader::LEN } else { 0 };
        let last_byte_of_chunk = bytes.len() - 1 - end_frame_bytes;
        match fate_of(index) {
            ChunkFate::Kept => {}
            ChunkFate::Missing if index != 0 && index != last => continue,
            ChunkFate::Missing | ChunkFate::Unreadable => bytes[last_byte_of_chunk] ^= 1,
        }
        file.extend(bytes);
    }
    file
}

/// Writes a stream down, and checks that it nests.
#[derive(Default)]
struct Transcript {
    lines: Vec<String>,
    open: Vec<SpanBegin>,
}

impl SpanVisitor for Transcript {
    fn begin(&mut self, span: SpanBegin) {
        assert_eq!(span.depth, self.open.len());
        let verb = if span.is_after_gap { "again" } else { "begin" };
        self.lines.push(format!("{} {verb} {}", span.time, label(span.name, span.site)));
        self.open.push(span);
    }

    fn end(&mut self, span: SpanEnd) {
        let begin = self.open.pop().unwrap();
        assert_eq!(
            (span.name, span.depth, span.start, span.entered),
            (begin.name, begin.depth, begin.time, begin.entered)
        );
        self.lines.push(format!("{} {:?} {}", span.end, span.ending, label(span.name, span.site)));
    }
}

fn label(name: NameId, site: NameId) -> String {
    if site == NameId::NONE { text(name).into() } else { format!("{} from {}", text(name), text(site)) }
}

fn only_track(run: &Run) -> &Track {
    &run.processes()[0].tracks[0]
}

/// The stream of `events` with one event to a chunk, when the chunks `lost` meet `fate`. A call site stays with its enter.
fn transcript(events: &Events, lost: Range<usize>, fate: ChunkFate) -> String {
    let fate_of = |chunk| if lost.contains(&chunk) { fate } else { ChunkFate::Kept };
    let (run, _dir) = open_files([damaged_trace(events, 1, fate_of)]);
    let mut transcript = Transcript::default();
    SpanStream::new(only_track(&run)).read_all(&mut transcript).unwrap();
    assert!(transcript.open.is_empty());
    transcript.lines.join(", ")
}

#[test]
fn a_gap_is_in_no_span_and_only_the_last_chunk_leaves_spans_unfinished() {
    let [a, b, c] = [1, 2, 3].map(NameId);
    let events = vec![
        (0, Event::Enter(a)),
        (10, Event::Enter(b)),
        (20, Event::Leave(b)),
        (30, Event::Enter(c)),
        (40, Event::Leave(c)),
    ];
    assert_eq!(
        transcript(&events, 0..0, ChunkFate::Kept),
        "0 begin a, 10 begin b, 20 Left b, 30 begin c, 40 Left c, 40 Unfinished a"
    );
    // The stack is as deep after this gap as before it, and is another.
    for fate in [ChunkFate::Missing, ChunkFate::Unreadable] {
        assert_eq!(
            transcript(&events, 2..4, fate),
            "0 begin a, 10 begin b, 10 Cut b, 10 Cut a, 30 again a, 30 again c, 40 Left c, 40 Unfinished a"
        );
    }
    assert_eq!(
        transcript(&events, 0..3, ChunkFate::Unreadable),
        "20 again a, 30 begin c, 40 Left c, 40 Unfinished a"
    );
    assert_eq!(
        transcript(&events, 3..5, ChunkFate::Unreadable),
        "0 begin a, 10 begin b, 20 Left b, 20 Cut a"
    );
}

#[test]
fn a_call_site_crosses_a_gap_only_with_its_own_call() {
    let receive = NameId(MPI_CALLS.start);
    let site = Event::Detail(Detail::CallSite { name: NameId(SITES.start) });
    let mark = Event::Detail(Detail::Mark { name: receive });
    let one_call = vec![(0, Event::Enter(receive)), (0, site), (10, mark), (20, Event::Leave(receive))];
    let two_calls = vec![
        (0, Event::Enter(receive)),
        (0, site),
        (5, Event::Leave(receive)),
        (10, Event::Enter(receive)),
        (20, Event::Leave(receive)),
    ];
    for fate in [ChunkFate::Missing, ChunkFate::Unreadable] {
        assert_eq!(
            transcript(&one_call, 1..2, fate),
            "0 begin MPI_Recv, 0 Cut MPI_Recv from here, 10 again MPI_Recv from here, 20 Left MPI_Recv from here"
        );
        assert_eq!(
            transcript(&two_calls, 1..3, fate),
            "0 begin MPI_Recv, 0 Cut MPI_Recv from here, 10 again MPI_Recv, 20 Left MPI_Recv"
        );
    }
}

#[test]
fn without_gaps_the_stream_has_the_spans_of_the_model() {
    struct Spans(Vec<Span>);

    impl SpanVisitor for Spans {
        fn end(&mut self, span: SpanEnd) {
            assert_ne!(span.ending, Ending::Cut);
            self.0.push(span.whole_span());
        }

        fn interval(&mut self, span: Span, _link: u64) {
            self.0.push(span);
        }
    }

    for seed in 0..20 {
        let scripts = random_run(&mut Rng::with_seed(seed));
        let (run, _dir) = open(&scripts);
        for (script, process) in scripts.iter().zip(run.processes()) {
            let models = model(script);
            for track in &process.tracks {
                let mut found = Spans(Vec::new());
                SpanStream::new(track).read_all(&mut found).unwrap();
                let mut wanted = models[track.meta.id.0 as usize - 1].spans.clone();
                found.0.sort();
                wanted.sort();
                assert_eq!(found.0, wanted, "seed {seed}");
            }
        }
    }
}

/// A thread with recursion, coroutines, MPI calls that cross chunks, and polling loops. It may end with calls open.
fn random_thread(rng: &mut Rng) -> Events {
    let mut events = Vec::new();
    let mut stack = Vec::new();
    for _ in 0..400 {
        match rng.u8(..10) {
            0..3 => {
                let function = NameId(rng.u32(FUNCTIONS));
                stack.push(function);
                events.push(Event::Enter(function));
            }
            3..7 if !stack.is_empty() => {
                if rng.u8(..6) == 0 {
                    events.push(Event::Detail(Detail::Suspended {}));
                }
                events.extend(stack.pop().map(Event::Leave));
            }
            _ => events.extend(random_mpi_call(rng)),
        }
    }
    let mut now = 0;
    let mut timed = Vec::new();
    for event in events {
        timed.push((now, event));
        now += rng.u64(..100);
    }
    timed
}

fn random_mpi_call(rng: &mut Rng) -> Vec<Event> {
    let call = NameId(rng.u32(MPI_CALLS));
    let mut events =
        vec![Event::Enter(call), Event::Detail(Detail::CallSite { name: NameId(rng.u32(SITES)) })];
    let is_polling_loop = rng.u8(..4) == 0;
    for _ in 0..rng.usize(..8) {
        let name = NameId(rng.u32(MPI_CALLS));
        let repeat = Detail::Repeat {
            calls: rng.u64(1..50),
            busy_ns: rng.u64(..90),
            name,
            site: NameId(rng.u32(SITES)),
        };
        events.push(Event::Detail(if is_polling_loop { repeat } else { Detail::Mark { name } }));
    }
    events.push(Event::Leave(call));
    events
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Figures {
    calls: u64,
    unfinished: u64,
    inclusive_ns: u64,
    exclusive_ns: u64,
}

impl Figures {
    fn add(&mut self, more: Self) {
        self.calls += more.calls;
        self.unfinished += more.unfinished;
        self.inclusive_ns += more.inclusive_ns;
        self.exclusive_ns += more.exclusive_ns;
    }
}

/// The profiles of a thread, made from its span stream in the plainest way.
#[derive(Default)]
struct StreamProfiles {
    /// Each open span, with the time of its children.
    stack: Vec<(NameId, u64)>,
    by_name: BTreeMap<String, Figures>,
    by_path: BTreeMap<String, Figures>,
    /// By the label of a region and a site: the calls and their time.
    by_site: BTreeMap<String, (u64, u64)>,
    cut_spans: usize,
}

impl StreamProfiles {
    /// Adds `figures` for a call from `site` under the open spans. `call_ns` is the length of the finished calls.
    fn add(&mut self, name: NameId, site: NameId, figures: Figures, call_ns: u64) {
        let around: String = self.stack.iter().map(|(name, _)| format!("{}/", text(*name))).collect();
        self.by_path.entry(around + &label(name, site)).or_default().add(figures);
        let is_recursion = self.stack.iter().any(|(outer, _)| *outer == name);
        let inclusive_ns = if is_recursion { 0 } else { figures.inclusive_ns };
        self.by_name.entry(text(name).into()).or_default().add(Figures { inclusive_ns, ..figures });
        if site != NameId::NONE && figures.calls > 0 {
            let (calls, ns) = self.by_site.entry(label(name, site)).or_default();
            *calls += figures.calls;
            *ns += call_ns;
        }
    }
}

impl SpanVisitor for StreamProfiles {
    fn begin(&mut self, span: SpanBegin) {
        self.stack.push((span.name, 0));
    }

    fn end(&mut self, span: SpanEnd) {
        let (_, children_ns) = self.stack.pop().unwrap();
        let ns = span.end - span.start;
        if let Some((_, parents_children_ns)) = self.stack.last_mut() {
            *parents_children_ns += ns;
        }
        self.cut_spans += usize::from(span.ending == Ending::Cut);
        for share in span.poll_shares(ns) {
            let figures =
                Figures { calls: share.calls, unfinished: 0, inclusive_ns: share.ns, exclusive_ns: share.ns };
            self.add(share.name, share.site, figures, share.ns);
        }
        if !span.is_polling_loop() {
            let figures = Figures {
                calls: span.is_finished_call().into(),
                unfinished: (span.ending == Ending::Unfinished).into(),
                inclusive_ns: ns,
                exclusive_ns: ns - children_ns,
            };
            self.add(span.name, span.site, figures, span.end - span.entered);
        }
    }
}

fn without_zeros(mut figures: BTreeMap<String, Figures>) -> BTreeMap<String, Figures> {
    figures.retain(|_, figures| *figures != Figures::default());
    figures
}

fn flat_profile(run: &Run) -> BTreeMap<String, Figures> {
    let mut by_name = BTreeMap::new();
    for row in profile(run, &Scope::default()).unwrap() {
        let figures = Figures {
            calls: row.calls,
            unfinished: row.unfinished,
            inclusive_ns: row.inclusive_ns,
            exclusive_ns: row.exclusive_ns,
        };
        by_name.insert(row.name, figures);
    }
    without_zeros(by_name)
}

fn call_tree(run: &Run) -> BTreeMap<String, Figures> {
    let mut paths: Vec<String> = Vec::new();
    let mut by_path = BTreeMap::new();
    for node in tree(run, &Scope::default(), View::TopDown).unwrap().nodes {
        let path =
            node.parent.map_or(String::new(), |parent| format!("{}/", paths[parent])) + &node.frame.label();
        let figures = Figures {
            calls: node.calls.sum,
            unfinished: node.unfinished,
            inclusive_ns: node.inclusive_ns.sum,
            exclusive_ns: node.exclusive_ns.sum,
        };
        by_path.insert(path.clone(), figures);
        paths.push(path);
    }
    without_zeros(by_path)
}

fn call_sites(run: &Run) -> BTreeMap<String, (u64, u64)> {
    let rows = callers(run, &Scope::default()).unwrap().into_iter();
    rows.map(|row| (format!("{} from {}", row.region, row.function), (row.calls, row.total_ns))).collect()
}

#[test]
fn the_profile_the_tree_and_the_callers_agree_with_the_stream_across_gaps() {
    let mut cut_spans = 0;
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let events = random_thread(rng);
        let chunk_events = rng.usize(1..12);
        let damage_percent = [0, 3, 30][seed as usize % 3];
        let fate_of = |_| match rng.u8(..100) < damage_percent {
            true if rng.bool() => ChunkFate::Missing,
            true => ChunkFate::Unreadable,
            false => ChunkFate::Kept,
        };
        let (run, _dir) = open_files([damaged_trace(&events, chunk_events, fate_of)]);
        let mut wanted = StreamProfiles::default();
        SpanStream::new(only_track(&run)).read_all(&mut wanted).unwrap();

        assert_eq!(flat_profile(&run), without_zeros(wanted.by_name), "seed {seed}");
        assert_eq!(call_tree(&run), without_zeros(wanted.by_path), "seed {seed}");
        assert_eq!(call_sites(&run), wanted.by_site, "seed {seed}");
        cut_spans += wanted.cut_spans;
    }
    assert!(cut_spans > 5000, "{cut_spans}");
}
