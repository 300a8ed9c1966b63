//! Making a pass once. Its result is kept in the user's cache, beside the zoom indexes.
//!
//! A result is filed under all that it depends on: the run's every frame, its clocks, the question, and this very build. So a
//! stale one is never found. A cache that cannot be read or written only costs time.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use trace_core::read::{Cancelled, Run, save_in_cache};
use trace_core::text::stable_hash;

use super::peers::Portable;

/// The file for the answer to `question`, if the run has a cache.
pub fn path_of_answer(run: &Run, question: &impl Serialize) -> Option<PathBuf> {
    let cache = run.pass_cache()?;
    let build = std::env::current_exe().and_then(|path| path.metadata()).ok()?;
    let key = postcard::to_stdvec(&(build.len(), build.modified().ok()?, run.clocks(), question)).ok()?;
    Some(cache.path(stable_hash(&key)))
}

/// The bytes of `value`, and then their checksum.
pub fn sealed(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_stdvec(value).unwrap_or_default();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The value that [`sealed`] was given, unless its bytes are damaged.
pub fn unsealed<T: Portable>(bytes: &[u8]) -> Option<T> {
    let (value, checksum) = bytes.split_last_chunk()?;
    if crc32fast::hash(value).to_le_bytes() == *checksum { postcard::from_bytes(value).ok() } else { None }
}

/// What `work` gives, now or at some earlier time. `question` names the work, and has all its arguments.
pub fn remembered<T: Portable>(
    run: &Run,
    question: &impl Serialize,
    work: impl FnOnce() -> Result<T, Cancelled>,
) -> Result<T, Cancelled> {
    let Some(path) = path_of_answer(run, question) else { return work() };
    if let Some(answer) = std::fs::read(&path).ok().and_then(|bytes| unsealed(&bytes)) {
        return Ok(answer);
    }
    let answer = work()?;
    // The work may have met damage.
    if run.pass_cache().is_some() {
        let _ = save_in_cache(&path, |file| file.write_all(&sealed(&answer)));
    }
    Ok(answer)
}
