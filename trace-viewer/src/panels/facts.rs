//! What the details inside a span say of it, as lines for a table.

use trace_analysis::units::{count, duration};
use trace_core::Detail;
use trace_core::meta::Name;
use trace_core::read::Process;
use trace_core::text::brief;

/// `file:line`, or only the file.
pub fn place_of(name: &Name) -> String {
    if name.line > 0 { format!("{}:{}", name.file, name.line) } else { name.file.clone() }
}

/// A peer as users know it: by its world rank. -1 is any.
fn peer_in(process: &Process, communicator: u32, peer: i64) -> String {
    let Ok(peer) = usize::try_from(peer) else { return "any rank".into() };
    let Some(group) = process.communicators.iter().find(|known| known.id == communicator) else {
        return format!("rank {peer}");
    };
    let peers = if group.remote_members.is_empty() { &group.members } else { &group.remote_members };
    match peers.get(peer).filter(|&&rank| rank != u32::MAX) {
        Some(&rank) if rank as usize == peer => format!("rank {rank}"),
        Some(rank) => format!("rank {rank} ({peer} in its communicator)"),
        None => "a process of another job".into(),
    }
}

/// A label and a value for each.
pub fn facts<'a>(process: &'a Process, details: &[Detail]) -> Vec<(&'a str, String)> {
    let names = process.names();
    let message = |communicator, peer: u32, tag, bytes| {
        format!("{}, tag {tag}, {} bytes", peer_in(process, communicator, peer.into()), count(bytes))
    };
    let has_arrived = details.iter().any(|detail| matches!(detail, Detail::Receive { .. }));
    let mut facts: Vec<(&str, String)> = Vec::new();
    for &detail in details {
        let (label, value) = match detail {
            Detail::AttributeInt { key, value } => (names.get(key).text.as_str(), value.to_string()),
            Detail::AttributeFloat { key, value } if names.get(key).text == "GB/s" => {
                ("GB/s", format!("{value:.2}"))
            }
            Detail::AttributeFloat { key, value } => (names.get(key).text.as_str(), value.to_string()),
            Detail::AttributeText { key, value } => {
                (names.get(key).text.as_str(), names.get(value).text.clone())
            }
            Detail::CallSite { name } => {
                let name = names.get(name);
                let place = place_of(name);
                (
                    "Called from",
                    format!("{} ({})", brief(&name.text, 200), place.rsplit('/').next().unwrap_or_default()),
                )
            }
            Detail::Send { communicator, peer, tag, bytes, .. } => {
                ("Sends to", message(communicator, peer, tag, bytes))
            }
            Detail::Receive { communicator, peer, tag, bytes, .. } => {
                ("Receives from", message(communicator, peer, tag, bytes))
            }
            Detail::ReceivePosted { communicator, peer, tag, .. } if !has_arrived => {
                let tag = if tag < 0 { "any tag".into() } else { format!("tag {tag}") };
                ("Expects", format!("{}, {tag}", peer_in(process, communicator, peer)))
            }
            Detail::Collective { communicator, root, sent_bytes, received_bytes, .. } => {
                let group = process.communicators.iter().find(|known| known.id == communicator);
                let size =
                    group.map(|group| format!("{} ranks", group.members.len() + group.remote_members.len()));
                let root = (root >= 0).then(|| format!("root {}", peer_in(process, communicator, root)));
                let bytes = (sent_bytes > 0 || received_bytes > 0)
                    .then(|| format!("gives {} bytes, gets {}", count(sent_bytes), count(received_bytes)));
                ("Collective", [size, root, bytes].into_iter().flatten().collect::<Vec<_>>().join(", "))
            }
            Detail::Repeat { calls, busy_ns, name, .. } => (
                "Polls",
                format!("{} × {}, {} within them", count(calls), names.get(name).text, duration(busy_ns)),
            ),
            _ => continue,
        };
        // `grid_x`, `grid_y` and `grid_z` make one line.
        match (facts.last_mut(), label.strip_suffix("_y").or(label.strip_suffix("_z"))) {
            (Some((last, sizes)), Some(stem))
                if [last.strip_suffix("_x"), Some(*last)].contains(&Some(stem)) =>
            {
                (*last, *sizes) = (stem, format!("{sizes} × {value}"));
            }
            _ => facts.push((label, value)),
        }
    }
    facts
}
