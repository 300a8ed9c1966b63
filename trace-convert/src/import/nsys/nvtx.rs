//! NVTX ranges and marks.

use std::collections::BTreeMap;

use super::collector::{Collector, DEFAULT_DOMAIN, Site, process_of};
use super::tables::{Cells, Tables};
use crate::import::spans::RegionClass;

pub const TABLE: &str = "NVTX_EVENTS";
const COLUMNS: &str = "start end globalTid eventType text *textId domainId int64Value uint64Value";

/// The values of `eventType`. The others name categories and threads.
mod event_type {
    pub const MARK: i64 = 34;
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

/// Reads the table, which also names the domains. Returns how many rows were refused.
pub fn read(
    tables: &Tables,
    collector: &mut Collector,
    domain_names: &mut BTreeMap<Domain, String>,
) -> rusqlite::Result<u64> {
    tables.read(TABLE, COLUMNS, |cells| read_row(cells, collector, domain_names))
}

fn read_row(
    cells: &mut Cells,
    collector: &mut Collector,
    domain_names: &mut BTreeMap<Domain, String>,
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
    let site = match event_type {
        event_type::MARK | event_type::PUSH_POP_RANGE | event_type::TEXT_PUSH_POP_RANGE => {
            Site::Thread { global_id, domain }
        }
        event_type::START_END_RANGE | event_type::TEXT_START_END_RANGE => Site::ProcessRanges { process },
        event_type::DOMAIN_CREATE => {
            domain_names.insert(Domain { process, number: domain }, String::from_utf8_lossy(name).into());
            return Some(());
        }
        _ => return Some(()),
    };
    let location = collector.location_of(site);
    if event_type == event_type::MARK {
        collector.add_mark(location, start, name);
    } else {
        let signed_payload = cells.number();
        let unsigned_payload = cells.number();
        collector.add_attribute("payload", signed_payload.or(unsigned_payload));
        collector.add_span(location, start, end, name, RegionClass::USER);
    }
    Some(())
}
