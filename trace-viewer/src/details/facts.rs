//! A call's waits, and the details that are recorded inside it, in words.

use egui::{Grid, Label, Ui};
use trace_analysis::{Call, Waited};
use trace_core::Detail;
use trace_core::meta::Name;
use trace_core::read::{Process, Run};
use trace_core::text::brief;
use trace_report::units::{count, duration};
use trace_source::{Answer, Query};

use crate::timeline::Timeline;

/// At most this many waits of a call are listed.
const MAX_WAITS: usize = 6;

/// One line about a call.
pub struct Fact<'a> {
    pub label: &'a str,
    pub value: String,
}

impl<'a> Fact<'a> {
    pub fn new(label: &'a str, value: String) -> Self {
        Self { label, value }
    }
}

/// Adds a grid of labels and values.
pub fn facts_grid(ui: &mut Ui, rows: impl FnOnce(&mut Ui)) {
    Grid::new("facts").num_columns(2).spacing([16.0, 1.0]).min_row_height(16.0).show(ui, rows);
}

/// Adds a row of the grid for each fact that has a value.
pub fn facts_ui<'a>(ui: &mut Ui, facts: impl IntoIterator<Item = Fact<'a>>) {
    for Fact { label, value } in facts {
        if value.is_empty() {
            continue;
        }
        let label = ui.weak(brief(label, 40));
        ui.add(Label::new(brief(&value, 1000)).wrap().selectable(true)).labelled_by(label.id);
        ui.end_row();
    }
}

/// A call's length as `format` writes it, with a remark if the call has no end.
pub fn length_of(call: Call, format: fn(u64) -> String) -> String {
    let length = format(call.span.duration());
    if call.span.finished { length } else { format!("unfinished, at least {length}") }
}

/// `file:line`, or only the file.
pub fn source_location_of(name: &Name) -> String {
    if name.line > 0 { format!("{}:{}", name.file, name.line) } else { name.file.clone() }
}

/// The details that are recorded inside a call. There are none until they have been read.
pub fn details_of(timeline: &mut Timeline, call: Call) -> &[Detail] {
    match timeline.caches.queries.ask(&Query::Details(call)) {
        Some(Answer::Details(details)) => details,
        _ => &[],
    }
}

/// A call's waits and then its details, as far as they are known. `run` is the timeline's.
pub fn facts_of<'a>(timeline: &mut Timeline, run: &'a Run, call: Call) -> Vec<Fact<'a>> {
    let waits = timeline.waits_in(call).iter().take(MAX_WAITS);
    let mut facts = Vec::from_iter(waits.map(|wait| Fact::new("Waits", describe_wait(run, wait))));

    let (process, _) = run.track(call.track);
    let details = details_of(timeline, call);
    let has_received = details.iter().any(|detail| matches!(detail, Detail::Receive { .. }));
    for &detail in details {
        // What was received says more than what was expected.
        if has_received && matches!(detail, Detail::ReceivePosted { .. }) {
            continue;
        }
        if let Some(fact) = describe_detail(process, detail) {
            push_joining_axes(&mut facts, fact);
        }
    }
    facts
}

/// Adds a fact. Those of `grid_x`, `grid_y` and `grid_z` become one, such as `grid`: "64 × 2 × 1".
fn push_joining_axes<'a>(facts: &mut Vec<Fact<'a>>, fact: Fact<'a>) {
    let stem = fact.label.strip_suffix("_y").or(fact.label.strip_suffix("_z"));
    if let Some(stem) = stem
        && let Some(last) = facts.last_mut()
        && (last.label == stem || last.label.strip_suffix("_x") == Some(stem))
    {
        last.label = stem;
        last.value += &format!(" × {}", fact.value);
    } else {
        facts.push(fact);
    }
}

fn describe_wait(run: &Run, wait: &Waited) -> String {
    let (process, track) = run.track(wait.awaited);
    let is_within_process = wait.awaited.process == wait.track.process;
    let whom =
        if is_within_process { brief(&track.meta.name, 60) } else { format!("rank {}", process.meta.rank) };
    let kind = wait.kind.label().replace('_', " ");
    format!("{} for {whom} ({kind})", duration(wait.to.abs_diff(wait.from)))
}

/// A detail in words, unless it is of a kind that users need not see.
fn describe_detail(process: &Process, detail: Detail) -> Option<Fact<'_>> {
    let text_of = |id| process.names().get(id).text.as_str();
    let describe_message = |communicator, peer: u32, tag, bytes| {
        format!("{}, tag {tag}, {} bytes", describe_peer(process, communicator, peer.into()), count(bytes))
    };
    Some(match detail {
        Detail::AttributeInt { key, value } => Fact::new(text_of(key), value.to_string()),
        Detail::AttributeFloat { key, value } if text_of(key) == "GB/s" => {
            Fact::new("GB/s", format!("{value:.2}"))
        }
        Detail::AttributeFloat { key, value } => Fact::new(text_of(key), value.to_string()),
        Detail::AttributeText { key, value } => Fact::new(text_of(key), text_of(value).into()),
        Detail::CallSite { name } => Fact::new("Called from", describe_call_site(process.names().get(name))),
        Detail::Send { communicator, peer, tag, bytes, .. } => {
            Fact::new("Sends to", describe_message(communicator, peer, tag, bytes))
        }
        Detail::Receive { communicator, peer, tag, bytes, .. } => {
            Fact::new("Receives from", describe_message(communicator, peer, tag, bytes))
        }
        Detail::ReceivePosted { communicator, peer, tag, .. } => {
            let tag = if tag < 0 { "any tag".into() } else { format!("tag {tag}") };
            Fact::new("Expects", format!("{}, {tag}", describe_peer(process, communicator, peer)))
        }
        Detail::Collective { communicator, root, sent_bytes, received_bytes, .. } => Fact::new(
            "Collective",
            describe_collective(process, communicator, root, sent_bytes, received_bytes),
        ),
        Detail::IntervalCollective {
            communicator,
            operation,
            root,
            sent_bytes,
            received_bytes,
            sequence,
        } => {
            let named = process.communicator(communicator).filter(|known| !known.name.is_empty());
            let group = named.map(|known| format!(" of group {}", known.name)).unwrap_or_default();
            let sizes = describe_collective(process, communicator, root, sent_bytes, received_bytes);
            Fact::new("Collective", format!("{} {sequence}{group}: {sizes}", text_of(operation)))
        }
        Detail::OneSided { communicator, peer, sent_bytes, received_bytes } => {
            let target = describe_peer(process, communicator, peer.into());
            Fact::new(
                "One-sided",
                format!("{target}, gives {} bytes, gets {}", count(sent_bytes), count(received_bytes)),
            )
        }
        Detail::WaitsFor { object, holder: 0 } => Fact::new("Waits for", text_of(object).into()),
        Detail::WaitsFor { object, holder } => {
            Fact::new("Waits for", format!("{} ({})", text_of(object), process.thread_name(holder)))
        }
        Detail::Woken { by } => Fact::new("Woken by", process.thread_name(by)),
        Detail::Suspended {} => {
            Fact::new("Coroutine", "suspended here; the call goes on in a later span".into())
        }
        Detail::Resumed { earlier_ns } => {
            Fact::new("Coroutine", format!("resumed; the call had run for {}", duration(earlier_ns)))
        }
        Detail::Repeat { calls, busy_ns, name, .. } => Fact::new(
            "Polls",
            format!("{} × {}, {} within them", count(calls), text_of(name), duration(busy_ns)),
        ),
        _ => return None,
    })
}

fn describe_call_site(site: &Name) -> String {
    let location = source_location_of(site);
    let without_folders = location.rsplit('/').next().unwrap_or_default();
    format!("{} ({without_folders})", brief(&site.text, 200))
}

/// A negative `root` means that the operation has none.
fn describe_collective(
    process: &Process,
    communicator: u32,
    root: i64,
    sent_bytes: u64,
    received_bytes: u64,
) -> String {
    let mut parts = Vec::new();
    if let Some(known) = process.communicator(communicator).filter(|known| !known.members.is_empty()) {
        parts.push(format!("{} ranks", known.members.len() + known.remote_members.len()));
    }
    if root >= 0 {
        parts.push(format!("root {}", describe_peer(process, communicator, root)));
    }
    if sent_bytes > 0 || received_bytes > 0 {
        parts.push(format!("gives {} bytes, gets {}", count(sent_bytes), count(received_bytes)));
    }
    parts.join(", ")
}

/// A peer as users know it: by its world rank. A negative `peer` is any rank.
fn describe_peer(process: &Process, communicator: u32, peer: i64) -> String {
    /// The world rank of a member that is in another job's world.
    const OUTSIDE_WORLD: u32 = u32::MAX;
    let Ok(peer) = usize::try_from(peer) else { return "any rank".into() };
    let Some(known) = process.communicator(communicator) else { return format!("rank {peer}") };
    match known.peers().get(peer) {
        None | Some(OUTSIDE_WORLD) => "a process of another job".into(),
        Some(rank) if rank as usize == peer => format!("rank {rank}"),
        Some(rank) => format!("rank {rank} ({peer} in its communicator)"),
    }
}
