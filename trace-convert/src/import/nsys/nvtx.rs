//! NVTX ranges and marks.

use std::collections::BTreeMap;

use trace_core::Role;
use trace_core::text::NumberedName;

use super::collector::{Collector, DEFAULT_DOMAIN, Site, process_of};
use super::payloads::Schemas;
use super::tables::{Cells, Tables};
use crate::import::naming::{category_by_name, is_mpi_name};
use crate::import::spans::RegionClass;

pub const TABLE: &str = "NVTX_EVENTS";
const COLUMNS: &str = "start end globalTid eventType text *textId domainId int64Value uint64Value binaryData";

/// The values of `eventType`. The others name categories.
mod event_type {
    pub const MARK: i64 = 34;
    pub const THREAD_NAME: i64 = 39;
    pub const PUSH_POP_RANGE: i64 = 59;
    pub const START_END_RANGE: i64 = 60;
    /// The two kinds of range again, as NVTXT text files give them.
    pub const TEXT_PUSH_POP_RANGE: i64 = 70;
    pub const TEXT_START_END_RANGE: i64 = 71;
    pub const DOMAIN_CREATE: i64 = 75;
}

/// An NVTX domain. Each process numbers its own.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Domain {
    pub process: i64,
    pub number: i64,
}

/// What the table says among its events.
#[derive(Default)]
pub struct NvtxLabels {
    pub domains: BTreeMap<Domain, String>,
    /// By process. An export without MPI's own tables has a rank only in its thread's name.
    pub ranks: BTreeMap<i64, u32>,
}

/// Reads the table, and returns how many rows were refused.
pub fn read(tables: &Tables, collector: &mut Collector, labels: &mut NvtxLabels) -> rusqlite::Result<u64> {
    let schemas = Schemas::read(tables)?;
    tables.read(TABLE, COLUMNS, |cells| read_row(cells, collector, &schemas, labels))
}

fn read_row(
    cells: &mut Cells,
    collector: &mut Collector,
    schemas: &Schemas,
    labels: &mut NvtxLabels,
) -> Option<()> {
    let start = cells.number()?;
    let end = cells.number();
    let global_id = cells.number()?;
    let event_type = cells.number()?;
    let inline_text = cells.text().filter(|text| !text.is_empty());
    let registered_text = cells.text();
    let domain = cells.number().unwrap_or(DEFAULT_DOMAIN);

    let name = inline_text.or(registered_text).unwrap_or_default();
    let process = process_of(global_id);
    // Older versions have MPI's calls as the ranges of a domain of their own.
    let is_mpi_call =
        event_type == event_type::PUSH_POP_RANGE && domain != DEFAULT_DOMAIN && is_mpi_name(name);
    let site = match event_type {
        _ if is_mpi_call => Site::Thread { global_id, domain: DEFAULT_DOMAIN },
        event_type::MARK | event_type::PUSH_POP_RANGE | event_type::TEXT_PUSH_POP_RANGE => {
            Site::Thread { global_id, domain }
        }
        event_type::START_END_RANGE | event_type::TEXT_START_END_RANGE => Site::ProcessRanges { process },
        event_type::DOMAIN_CREATE => {
            labels.domains.insert(Domain { process, number: domain }, String::from_utf8_lossy(name).into());
            return Some(());
        }
        event_type::THREAD_NAME => {
            labels.ranks.extend(rank_in_thread_name(name).map(|rank| (process, rank)));
            return Some(());
        }
        _ => return Some(()),
    };
    let location = collector.location_of(site);
    if event_type == event_type::MARK {
        collector.add_mark(location, start, name);
        return Some(());
    }
    let signed_payload = cells.number();
    let unsigned_payload = cells.number();
    collector.add_attribute("payload", signed_payload.or(unsigned_payload));
    for (key, value) in schemas.fields_of(domain, cells.text().unwrap_or_default()) {
        collector.add_attribute(key, value);
    }
    let numbered = NumberedName::of(name);
    for (key, value) in numbered.numbers() {
        collector.add_attribute(key, Some(value));
    }
    let class = if is_mpi_call {
        collector.mpi_ranges += 1;
        RegionClass::of(category_by_name(name))
    } else if numbered.meaning().role == Role::Step {
        RegionClass::STEP
    } else {
        RegionClass::USER
    };
    collector.add_span(location, start, end, &numbered.name, class);
    Some(())
}

fn rank_in_thread_name(name: &[u8]) -> Option<u32> {
    str::from_utf8(name.strip_prefix(b"MPI Rank ")?).ok()?.parse().ok()
}
