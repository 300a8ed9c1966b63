//! The regions that adapters define: hooked functions, a runtime's calls, and call sites.

use trace_core::text::name_from_bytes;
use trace_core::{Meaning, NameId};

use crate::api::region::Region;
use crate::output::names::{self, NameRequest, NameUse};
use crate::sys::guest::Guest;
use crate::thread::process::launch;
use crate::thread::{forwarding, naming};

/// The region with this name and meaning.
pub fn region_of(name: &[u8], meaning: Meaning) -> Region {
    region_with(name, meaning, b"", 0)
}

/// The region with this name and meaning, if it has been defined. This takes no lock.
#[inline]
pub fn find_region(name: &[u8], meaning: Meaning) -> Option<Region> {
    names::find(name, meaning).map(Region)
}

/// The region with this name and meaning. If it is new, it gets this source location.
pub fn region_with(name: &[u8], meaning: Meaning, file: &[u8], line: u32) -> Region {
    Region(naming::id_of(&NameRequest { name, file, line, meaning }))
}

/// Whether the filter admits a hooked function, which it knows by its `aliases` too.
pub fn admits_function(guest: &Guest, name: &[u8], aliases: &[&[u8]]) -> bool {
    let mut texts = vec![name_from_bytes(name)];
    texts.extend(aliases.iter().map(|alias| name_from_bytes(alias)));
    let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
    launch(guest).config.filter.admits_any(&texts)
}

/// The region of a hooked function that [`admits_function`]. Its place is `source`, a file and a line, or else `binary`.
pub fn function_region(guest: &Guest, name: &[u8], binary: &[u8], source: Option<(&[u8], u32)>) -> Region {
    let (file, line) = match source {
        // Another copy of the writer can tell a hooked function from an annotation only by its lack of a line.
        Some(source) if forwarding::host(guest).is_none() => source,
        _ => (binary, 0),
    };
    Region(naming::define(guest, &NameRequest::user(name, file, line), NameUse::AdmittedRegion))
}

/// Whether an annotation or a hooked function has this name already.
pub fn has_user_region(name: &[u8]) -> bool {
    names::find(name, Meaning::USER).is_some()
}

/// Renames what [`function_region`] gave, in the events so far as well.
pub fn rename_function(guest: &Guest, region: Region, name: &[u8]) {
    naming::rename(guest, region.0, name);
}

/// The name of a place in a function, from which something is called. `caller` is the call site that has called
/// that function, or [`NameId::NONE`].
pub fn call_site(guest: &Guest, function: &[u8], file: &[u8], line: u32, caller: NameId) -> NameId {
    naming::define(guest, &NameRequest::user(function, file, line), NameUse::CallSite { caller })
}

/// Whether the filter leaves out a region with this name.
pub fn is_excluded(guest: &Guest, name: &[u8]) -> bool {
    !launch(guest).config.filter.admits(&name_from_bytes(name))
}

/// The id that events have for a region.
#[inline]
pub fn name_of(region: Region) -> NameId {
    region.0
}

/// The text of a region's name, if there is such a region.
pub fn text_of(region: Region) -> Option<&'static str> {
    names::get(region.0).map(|name| name.text.as_str())
}

/// A region as a number, for an `IdTable`.
pub fn id_from_region(Region(name): Region) -> u64 {
    name.0.into()
}

/// The region for which [`id_from_region`] gave this number.
#[inline]
pub fn region_from_id(id: u64) -> Region {
    Region(NameId(id as u32))
}
