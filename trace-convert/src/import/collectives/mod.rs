//! NCCL's kernels and gloo's operations as collectives, in a format that lists whole spans.
//!
//! `survey` finds those spans, and the host's calls that tell what they are. `identify` then gives each its group and its
//! size, and `numbering` its place in the group's sequence. A file that has neither library is not read again.

mod arguments;
mod identify;
mod numbering;
mod survey;

use std::collections::BTreeMap;
use std::io;

use trace_core::model::meaning::{Paradigm, device_kernel};
use trace_core::text::stable_hash;
use trace_core::{Detail, meta};

use super::naming::GLOO_PREFIX;
use super::notes::note_count;
use super::spans::{Layout, Sorted, Texts};
use crate::sink::Sink;
pub use arguments::{COMMUNICATOR_KEY, MESSAGE_BYTES_KEY, ProcessGroup, parse_ranks};
use identify::{Group, Part};
use survey::Survey;

/// The link between a call of PyTorch's and its operation of gloo's has this bit, which no correlation has.
const GLOO_LINK: u64 = 1 << 62;

/// Gives `layout` the file's collectives and their communicators. `groups` are those that the file lists.
pub fn find(
    layout: &mut Layout,
    items: &Sorted,
    texts: &mut Texts,
    groups: &[ProcessGroup],
    sink: &Sink,
) -> io::Result<()> {
    let is_of_library = |text: &str| {
        text.starts_with(GLOO_PREFIX) || device_kernel(Paradigm::Cuda, text).paradigm == Paradigm::Nccl
    };
    if !texts.all().any(is_of_library) {
        return Ok(());
    }
    let surveys = Survey::of_processes(layout, items, texts)?;
    let mut parts_by_group = BTreeMap::<Group, Vec<Part>>::new();
    let mut without_group = 0;
    for (process, survey) in surveys.iter().enumerate() {
        for (group, part) in identify::parts_of(process, survey, groups) {
            if let Some(call) = part.gloo_call {
                let link = GLOO_LINK | call;
                layout.more_details.insert(call, vec![Detail::LinkSource { link }]);
                layout.more_details.entry(part.order).or_default().push(Detail::LinkTarget { link });
            }
            match group {
                Some(group) => parts_by_group.entry(group).or_default().push(part),
                None => without_group += 1,
            }
        }
    }
    for (group, mut parts) in parts_by_group {
        numbering::number(&mut parts);
        add_group(layout, texts, &group, &parts);
    }
    note_count(
        sink,
        without_group,
        "collectives whose group the file does not tell, and whose waits are not found",
    );
    Ok(())
}

/// Gives each member a communicator, and each of `parts` that has a number its detail.
fn add_group(layout: &mut Layout, texts: &mut Texts, group: &Group, parts: &[Part]) {
    for of_member in parts.chunk_by(|a, b| a.member == b.member) {
        let process = &mut layout.processes[of_member[0].member.process];
        let id = process.communicators.iter().map(|known| known.id).max().unwrap_or(0) + 1;
        let all_ranks = || (0..process.about.world_size.min(arguments::MAX_GROUP_SIZE)).collect();
        let members = if group.name.is_empty() { all_ranks() } else { group.ranks.clone() };
        process.communicators.push(meta::Communicator {
            id,
            parent: 0,
            key: stable_hash(format!("{:?} {}", group.library, group.name).as_bytes()),
            name: group.name.clone(),
            members: members.into(),
            remote_members: Default::default(),
            paradigm: group.library,
        });
        for part in of_member {
            let Some(sequence) = part.sequence else { continue };
            let prefix = if group.library == Paradigm::Gloo { GLOO_PREFIX } else { "" };
            let name = format!("{prefix}{}", identify::name_of(part.operation));
            layout.more_details.entry(part.order).or_default().push(Detail::IntervalCollective {
                communicator: id,
                operation: texts.intern(name.as_bytes()),
                root: -1,
                sent_bytes: part.sent_bytes,
                received_bytes: part.received_bytes,
                sequence,
            });
        }
    }
}
