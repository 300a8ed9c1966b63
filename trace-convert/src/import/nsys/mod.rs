//! Nsight Systems' SQLite exports. Only tables of events and of names are read, and never the environment.

mod mpi;
mod tables;

use std::collections::BTreeMap;

use rusqlite::{Connection, OpenFlags};
use rustc_hash::FxHashMap;
use trace_core::{Category, Detail, TrackKind, meta};

use super::{Job, tell, tell_unshown};
use crate::Error;
use crate::sink::Sink;
use crate::spans::{BATCH_BYTES, BIAS, Item, Layout, Location, OPEN, Sorter, Texts, Words, kind};
use mpi::Mpi;
use tables::{Row, Tables};

const RUNTIME: &str = "CUPTI_ACTIVITY_KIND_RUNTIME";
const SYSTEM: &str = "OSRT_API";
const NVTX: &str = "NVTX_EVENTS";
/// The tables of device work, each with the columns that follow those that all have.
const WORK: [(&str, &str); 4] = [
    (
        "CUPTI_ACTIVITY_KIND_KERNEL",
        "*demangledName *shortName gridX gridY gridZ blockX blockY blockZ registersPerThread",
    ),
    ("CUPTI_ACTIVITY_KIND_MEMCPY", "copyKind bytes"),
    ("CUPTI_ACTIVITY_KIND_MEMSET", "value bytes"),
    ("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "graphId"),
];
const KERNEL_KEYS: [&str; 7] = ["grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z", "registers"];
const COPIES: [&str; 14] = [
    "", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP", "HtoD", "DtoH",
    "DtoD",
];
/// These have times, and hold no events of the program's.
const NO_EVENTS: [&str; 2] = ["DIAGNOSTIC_EVENT", "MPI_COMMUNICATORS"];

/// A thread's id is in its low 24 bits, and its process's in the next.
fn process_of(global_id: i64) -> i64 {
    global_id >> 24
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    /// With an NVTX domain, since those may cross.
    Thread {
        id: i64,
        domain: i64,
    },
    Stream {
        process: i64,
        device: i64,
        stream: i64,
    },
    /// NVTX ranges that belong to no thread.
    Ranges {
        process: i64,
    },
}

struct Reader {
    items: Sorter,
    texts: Texts,
    /// The details of the next span.
    words: Words,
    places: Vec<Place>,
    numbers: FxHashMap<Place, u32>,
    backwards: u64,
}

impl Reader {
    fn location(&mut self, place: Place) -> u32 {
        *self.numbers.entry(place).or_insert_with(|| {
            self.places.push(place);
            self.places.len() as u32 - 1
        })
    }

    fn thread(&mut self, id: i64, domain: i64) -> u32 {
        self.location(Place::Thread { id, domain })
    }

    fn span(&mut self, location: u32, start: i64, end: Option<i64>, name: &[u8], category: Category) {
        self.backwards += u64::from(end.is_some_and(|end| end < start));
        let (start, name) = (start.clamp(-BIAS, OPEN / 2), self.texts.number(name).0);
        let end = end.map_or(OPEN, |end| end.clamp(start, OPEN / 2));
        self.items.push(
            Item {
                location,
                name,
                start,
                end,
                order: self.items.count,
                category: category as u8,
                ..Item::default()
            },
            &self.words.0,
        );
        self.words.0.clear();
    }

    fn attribute(&mut self, key: &str, value: Option<i64>) {
        let key = self.texts.number(key.as_bytes());
        value.into_iter().for_each(|value| self.words.add(Detail::AttributeInt { key, value }));
    }

    /// `table` is an index in [`WORK`].
    fn work(&mut self, table: usize, row: &Row) -> Option<()> {
        let (start, end, process) = (row.number(0)?, row.number(1)?, process_of(row.number(2).unwrap_or(0)));
        let location = self.location(Place::Stream {
            process,
            device: row.number(3).unwrap_or(0),
            stream: row.number(4).unwrap_or(0),
        });
        row.number(5).into_iter().for_each(|link| self.words.add(Detail::LinkTarget { link: link as u64 }));
        let (name, category) = match table {
            0 => {
                (8..).zip(KERNEL_KEYS).for_each(|(column, key)| self.attribute(key, row.number(column)));
                (row.text(6).or(row.text(7)).unwrap_or(b"kernel").to_vec(), Category::Kernel)
            }
            1 | 2 => {
                self.attribute("bytes", row.number(7));
                let direction = row.number(6).and_then(|kind| COPIES.get(kind as usize)).unwrap_or(&"");
                (
                    if table == 1 {
                        format!("memcpy {direction}").trim_end().into()
                    } else {
                        "memset".into()
                    },
                    Category::Copy,
                )
            }
            _ => (format!("CUDA graph {}", row.number(6).unwrap_or(0)).into(), Category::Kernel),
        };
        self.span(location, start, Some(end), &name, category);
        Some(())
    }

    fn call(&mut self, row: &Row, category: Category) -> Option<()> {
        let (start, location, name) = (row.number(0)?, self.thread(row.number(2)?, 0), row.text(3)?);
        row.number(4).into_iter().for_each(|link| self.words.add(Detail::LinkSource { link: link as u64 }));
        // `cudaMemcpy_v3020` is `cudaMemcpy` in the program's source.
        let version =
            memchr::memmem::rfind(name, b"_v").filter(|&at| name[at + 2..].iter().all(u8::is_ascii_digit));
        let name = &name[..version.filter(|_| category == Category::DeviceApi).unwrap_or(name.len())];
        self.span(location, start, row.number(1), name, category);
        Some(())
    }

    fn range(&mut self, row: &Row, names: &mut BTreeMap<(i64, i64), String>) -> Option<()> {
        let (start, thread, domain) = (row.number(0)?, row.number(2)?, row.number(6).unwrap_or(0));
        let name = row.text(4).filter(|text| !text.is_empty()).or(row.text(5)).unwrap_or_default();
        let location = match row.number(3)? {
            34 | 59 | 70 => self.thread(thread, domain),
            60 | 71 => self.location(Place::Ranges { process: process_of(thread) }),
            75 => {
                return Some(
                    _ = names.insert((process_of(thread), domain), String::from_utf8_lossy(name).into()),
                );
            }
            // The others name categories and threads.
            _ => return Some(()),
        };
        if row.number(3) == Some(34) {
            self.words.add(Detail::Mark { name: self.texts.number(name) });
            let start = start.clamp(-BIAS, OPEN / 2);
            self.items.push(
                Item {
                    location,
                    start,
                    end: i64::MIN,
                    order: self.items.count,
                    kind: kind::POINT,
                    ..Item::default()
                },
                &self.words.0,
            );
            self.words.0.clear();
        } else {
            self.attribute("payload", row.number(7).or(row.number(8)));
            self.span(location, start, row.number(1), name, Category::User);
        }
        Some(())
    }
}

/// What the export calls things.
#[derive(Default)]
struct Names {
    threads: BTreeMap<i64, String>,
    processes: BTreeMap<i64, String>,
    /// By process and number.
    domains: BTreeMap<(i64, i64), String>,
    ranks: BTreeMap<i64, u32>,
    unix_ns: i64,
}

impl Names {
    fn read(tables: &Tables) -> rusqlite::Result<Self> {
        let (mut names, text) =
            (Self::default(), |row: &Row| Some(String::from_utf8_lossy(row.text(1)?).into_owned()));
        tables.each("ThreadNames", "globalTid *nameId", |row| {
            Some(_ = names.threads.insert(row.number(0)?, text(row)?))
        })?;
        tables.each("PROCESSES", "globalPid name", |row| {
            Some(_ = names.processes.insert(process_of(row.number(0)?), text(row)?))
        })?;
        tables.each("MPI_RANKS", "globalTid rank", |row| {
            Some(_ = names.ranks.insert(process_of(row.number(0)?), row.number(1)? as u32))
        })?;
        tables.each("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", |row| {
            row.number(0).map(|ns| names.unix_ns = ns)
        })?;
        Ok(names)
    }

    fn layout(&self, places: &[Place], mpi: &Mpi, first_rank: u32) -> Layout {
        let owner = |place: &Place| match *place {
            Place::Thread { id, .. } => process_of(id),
            Place::Stream { process, .. } | Place::Ranges { process } => process,
        };
        let mut owners = Vec::from_iter(places.iter().map(owner));
        owners.sort_unstable();
        owners.dedup();
        let process = |(index, &process): (u32, &i64)| {
            let communicators = Vec::from_iter(
                mpi.communicators
                    .range((process, i64::MIN)..=(process, i64::MAX))
                    .filter_map(|(_, known)| known.clone()),
            );
            // A launcher or a helper counts with the first rank.
            let rank = self
                .ranks
                .get(&process)
                .or(self.ranks.values().min())
                .copied()
                .unwrap_or(first_rank.saturating_add(index));
            let about = meta::Process {
                rank,
                world_size: communicators.iter().map(|known| known.members.len() as u32).max().unwrap_or(0),
                pid: process as u32 & 0xff_ffff,
                started: BIAS as u64,
                started_unix_ns: self.unix_ns.max(0) as u64,
                // Each report counts from its own start.
                clock: format!("Nsight Systems {}", self.unix_ns),
                command: Vec::from_iter(self.processes.get(&process).cloned()),
                ..Default::default()
            };
            (about, communicators)
        };
        let location = |place: &Place| {
            let (name, kind, device, system_id) = match *place {
                Place::Thread { id, domain } => {
                    let name = self
                        .threads
                        .get(&id)
                        .cloned()
                        .unwrap_or_else(|| format!("thread {}", id & 0xff_ffff));
                    let of_domain = || {
                        self.domains
                            .get(&(process_of(id), domain))
                            .cloned()
                            .unwrap_or_else(|| format!("domain {domain}"))
                    };
                    (
                        if domain == 0 { name } else { format!("{name}: {}", of_domain()) },
                        TrackKind::Thread,
                        0,
                        id & 0xff_ffff,
                    )
                }
                Place::Stream { device, stream, .. } => {
                    (format!("stream {stream}"), TrackKind::Device, device as u32, stream)
                }
                Place::Ranges { .. } => ("NVTX ranges".into(), TrackKind::Async, 0, 0),
            };
            let process = owners.binary_search(&owner(place)).unwrap_or(0);
            Location { process, name, kind, device, system_id: system_id as u64, category: Category::User }
        };
        Layout {
            processes: (0..).zip(&owners).map(process).collect(),
            locations: places.iter().map(location).collect(),
            ..Layout::default()
        }
    }
}

pub fn import(job: &Job, sink: &Sink) -> Result<(), Error> {
    let failed =
        |error: rusqlite::Error| Error::new(job.path, format!("the database cannot be read: {error}"));
    let connection =
        Connection::open_with_flags(job.path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
    let tables = Tables::new(connection, job.progress).map_err(failed)?;
    if !tables.has("StringIds") {
        return Err(Error::new(
            job.path,
            "this SQLite database is no export of Nsight Systems: it has no table StringIds",
        ));
    }
    let (texts, words, places, numbers) = Default::default();
    let mut reader =
        Reader { items: Sorter::new(sink.dir, BATCH_BYTES), texts, words, places, numbers, backwards: 0 };
    let (mut unshown, mut names, mut mpi) =
        (tables.of_events().map_err(failed)?, Names::read(&tables).map_err(failed)?, Mpi::default());
    job.progress.begin(unshown.values().sum());
    let mut read = || {
        let columns = "start end globalTid eventType text *textId domainId int64Value uint64Value";
        let mut refused = tables.each(NVTX, columns, |row| reader.range(row, &mut names.domains))?;
        refused += mpi.read(&tables, &mut reader, &names.ranks)?;
        refused += tables.each(RUNTIME, "start end globalTid *nameId correlationId", |row| {
            reader.call(row, Category::DeviceApi)
        })?;
        refused +=
            tables.each(SYSTEM, "start end globalTid *nameId", |row| reader.call(row, Category::User))?;
        for (index, (table, more)) in WORK.into_iter().enumerate() {
            refused += tables.each(
                table,
                &format!("start end globalPid deviceId streamId correlationId {more}"),
                |row| reader.work(index, row),
            )?;
        }
        Ok(refused)
    };
    let refused = read().map_err(failed)?;
    if reader.items.count == 0 {
        return Err(Error::new(job.path, "this export holds no CUDA, NVTX, MPI or system calls"));
    }
    let layout = names.layout(&reader.places, &mpi, job.first_rank);
    layout.write(reader.items, |_| true, &reader.texts, sink, job.progress).map_err(Error::io(sink.dir))?;

    let shown = [&[RUNTIME, SYSTEM, NVTX][..], &WORK.map(|work| work.0), &mpi::TABLES, &NO_EVENTS].concat();
    unshown.retain(|table, rows| *rows > 0 && !shown.contains(&table.as_str()));
    tell(sink, refused, "rows that lack a time, a thread or a name, and are left out", true);
    tell(sink, reader.backwards, "rows that end before they start, and are given no length", false);
    tell(
        sink,
        mpi.unknown,
        "sends and receives whose peer the export does not give, and which are only spans",
        false,
    );
    tell_unshown(sink, &unshown);
    Ok(())
}
