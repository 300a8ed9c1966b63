//! A thread's calls of CUDA and of the C library.

use trace_core::{Category, Detail};

use super::collector::Collector;
use super::tables::{Cells, Tables};
use crate::import::spans::RegionClass;

const CUDA_TABLE: &str = "CUPTI_ACTIVITY_KIND_RUNTIME";
const SYSTEM_TABLE: &str = "OSRT_API";
pub const TABLES: [&str; 2] = [CUDA_TABLE, SYSTEM_TABLE];

/// A row of this `eventClass` is no call: it has the backtrace of the call in another row.
const BACKTRACE_CLASS: i64 = 67;

/// Reads both tables, and returns how many rows were refused.
pub fn read(tables: &Tables, collector: &mut Collector) -> rusqlite::Result<u64> {
    let mut refused =
        tables.read(CUDA_TABLE, "eventClass start end globalTid *nameId correlationId", |cells| {
            if cells.number() == Some(BACKTRACE_CLASS) {
                return Some(());
            }
            let call = Call::read(cells, collector)?;
            if let Some(correlation) = cells.number() {
                collector.details.add(Detail::LinkSource { link: correlation as u64 });
            }
            let class = RegionClass::of(Category::DeviceApi);
            collector.add_span(call.location, call.start, call.end, without_version(call.name), class);
            Some(())
        })?;
    refused += tables.read(SYSTEM_TABLE, "start end globalTid *nameId", |cells| {
        let call = Call::read(cells, collector)?;
        collector.add_span(call.location, call.start, call.end, call.name, RegionClass::POSIX);
        Some(())
    })?;
    Ok(refused)
}

/// The columns that both tables have.
struct Call<'a> {
    start: i64,
    end: Option<i64>,
    location: u32,
    name: &'a [u8],
}

impl<'a> Call<'a> {
    fn read(cells: &mut Cells<'a>, collector: &mut Collector) -> Option<Self> {
        let start = cells.number()?;
        let end = cells.number();
        let location = collector.thread_location(cells.number()?);
        let name = cells.text()?;
        Some(Self { start, end, location, name })
    }
}

/// `cudaMemcpy_v3020` is `cudaMemcpy` in the program's source.
fn without_version(name: &[u8]) -> &[u8] {
    const VERSION_MARK: &[u8] = b"_v";
    match memchr::memmem::rfind(name, VERSION_MARK) {
        Some(at) if name[at + VERSION_MARK.len()..].iter().all(u8::is_ascii_digit) => &name[..at],
        _ => name,
    }
}
