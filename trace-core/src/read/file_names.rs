//! What a file's name says, where the writer made the name.
//!
//! Such a name is `PREFIX.TAG.rRANK.PID.rtrace`, or ends in `.times.txt`. If the job was launched inside an
//! `rtrace record` and has a run id of its own, `+TAG` or `+TAG-rRANK` of that recorder follows the PID.

use std::path::Path;

use crate::format::time_table;

/// What the prefix of a sampler's own file ends with.
pub const SAMPLER_PREFIX_END: &str = "+samples";
/// The number of hexadecimal digits in a run's tag.
const TAG_LEN: usize = 8;

/// The fields of a name, numbered backwards from the extension, since the prefix may hold dots.
#[derive(Clone, Copy)]
enum NameField {
    Pid = 0,
    Rank = 1,
    Tag = 2,
    PrefixEnd = 3,
}

fn field(path: &Path, field: NameField) -> Option<&str> {
    let extensions = if is_time_table(path) { 2 } else { 1 };
    let name = path.file_name()?.to_str()?;
    name.rsplit('.').nth(extensions + field as usize)
}

pub(super) fn is_time_table(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(time_table::SUFFIX.as_bytes())
}

pub(super) fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}

/// Whether a file is a sampler's own, whose samples are not yet in their processes' traces.
pub fn is_sampler_file(path: &Path) -> bool {
    field(path, NameField::PrefixEnd).is_some_and(|prefix| prefix.ends_with(SAMPLER_PREFIX_END))
}

/// The run's tag in a file's name.
pub(super) fn tag_in_name(path: &Path) -> Option<&str> {
    let tag = field(path, NameField::Tag)?;
    let is_tag = tag.len() == TAG_LEN && tag.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_tag.then_some(tag)
}

/// The `TAG-rRANK` or `TAG` of the `rtrace record` that a file was written under.
fn recorder_in_name(path: &Path) -> Option<&str> {
    let (_pid, recorder) = field(path, NameField::Pid)?.split_once('+')?;
    Some(recorder)
}

/// Whether a file is of a job that was launched inside the `rtrace record` with this tag.
pub(super) fn is_under_recorder(path: &Path, tag: &str) -> bool {
    tag_of_recorder(path) == Some(tag)
}

/// The tag of the `rtrace record` that a file's job was launched inside, if the job has an id of its own.
pub(super) fn tag_of_recorder(path: &Path) -> Option<&str> {
    recorder_in_name(path)?.split('-').next()
}

/// The rank of the `rtrace record` that is to index this file, when each rank has a `record` of its own.
pub fn rank_of_recorder(path: &Path) -> Option<u32> {
    let rank = match recorder_in_name(path) {
        Some(recorder) => recorder.split('-').nth(1)?,
        None => field(path, NameField::Rank)?,
    };
    rank.strip_prefix('r')?.parse().ok()
}
