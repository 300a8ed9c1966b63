//! An export's MPI calls. One call has a row for each request, and a `Sendrecv` one for each half.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use trace_core::text::mix;
use trace_core::{Detail, meta};

use super::tables::{Row, Tables};
use super::{Reader, process_of};
use crate::import::category_by_name;

pub const TABLES: [&str; 4] =
    ["MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS"];
const COLUMNS: &str =
    "globalTid start end *textId rowid commHandle tag remoteRank size requestHandle rootRank recvSize";

#[derive(Default)]
pub struct Mpi {
    /// By process and handle. One whose members are not known is nothing.
    pub communicators: BTreeMap<(i64, i64), Option<meta::Communicator>>,
    /// By process and communicator, how many collectives it has had.
    collectives: FxHashMap<(i64, u32), u64>,
    /// By process and handle: what a request does, and whether it is persistent.
    requests: FxHashMap<(i64, u64), (Detail, bool)>,
    /// Sends and receives whose peer or communicator the export does not give.
    pub unknown: u64,
}

/// A communicator's members. The list has an entry for each of them, or one for each rank of the world.
fn members(list: Option<&[u8]>, size: usize, is_world: bool) -> Option<Vec<u32>> {
    if is_world {
        return Some((0..size as u32).collect());
    }
    let words = list?.split(|&byte| !byte.is_ascii_digit() && byte != b'-').filter(|word| !word.is_empty());
    let numbers: Vec<i64> =
        words.map(|word| str::from_utf8(word).ok()?.parse().ok()).collect::<Option<_>>()?;
    if numbers.len() == size {
        return numbers.into_iter().map(|rank| rank.try_into().ok()).collect();
    }
    let places: BTreeMap<i64, u32> = numbers.into_iter().zip(0..).filter(|&(place, _)| place >= 0).collect();
    places.keys().copied().eq(0..size as i64).then(|| places.into_values().collect())
}

impl Mpi {
    /// `ranks` has each process's.
    pub fn read(
        &mut self,
        tables: &Tables,
        reader: &mut Reader,
        ranks: &BTreeMap<i64, u32>,
    ) -> rusqlite::Result<u64> {
        let processes: BTreeMap<i64, i64> =
            ranks.iter().map(|(&process, &rank)| (rank.into(), process)).collect();
        tables.each(
            "MPI_COMMUNICATORS",
            "rank commHandle parentHandle size groupRoot groupRootUid members",
            |row| {
                let (process, size) = (
                    *processes.get(&row.number(0)?)?,
                    row.number(3).filter(|size| (1..1 << 24).contains(size))?,
                );
                let is_world = row.number(2).is_none_or(|parent| parent == 0)
                    && row.number(4).unwrap_or(0) == 0
                    && (size > 1 || row.text(6).is_none());
                let key = if is_world {
                    0
                } else {
                    mix(row.number(4).unwrap_or(0) as u64) ^ row.number(5).unwrap_or(0) as u64
                };
                let (id, name) = (self.communicators.len() as u32 + 1, String::new());
                let known = members(row.text(6), size as usize, is_world);
                let definition = known.map(|members| meta::Communicator {
                    id,
                    parent: 0,
                    key,
                    name,
                    members,
                    remote_members: Vec::new(),
                });
                self.communicators.entry((process, row.number(1)?)).or_insert(definition);
                Some(())
            },
        )?;
        let queries = Vec::from_iter(TABLES.iter().filter_map(|table| tables.select(table, COLUMNS)));
        if queries.is_empty() {
            return Ok(0);
        }
        // The call whose rows are being gathered: its thread, start, end and name.
        let mut call: Option<(i64, i64, Option<i64>, Vec<u8>)> = None;
        let finish = |reader: &mut Reader, call: Option<(i64, i64, Option<i64>, Vec<u8>)>| {
            if let Some((thread, start, end, name)) = call {
                let location = reader.thread(thread, 0);
                reader.span(location, start, end, &name, category_by_name(&name));
            }
        };
        let refused = tables.query(&format!("{} ORDER BY 2, 1, 5", queries.join(" UNION ALL ")), |row| {
            let own = (row.number(0)?, row.number(1)?, row.number(2), row.text(3)?.to_vec());
            let is_first = call.as_ref() != Some(&own);
            if is_first {
                finish(reader, call.replace(own));
            }
            self.add_details(reader, row, is_first);
            Some(())
        })?;
        finish(reader, call);
        Ok(refused)
    }

    fn add_details(&mut self, reader: &mut Reader, row: &Row, is_first: bool) -> Option<()> {
        let (process, name) =
            (process_of(row.number(0)?), String::from_utf8_lossy(row.text(3)?).to_ascii_lowercase());
        let (request, bytes) = (row.number(9).unwrap_or(0) as u64, row.number(8).unwrap_or(0).max(0) as u64);
        if name.starts_with("mpi_start") || name.starts_with("mpi_wait") {
            let (detail, is_persistent) = *self.requests.get(&(process, request))?;
            match detail {
                _ if name.starts_with("mpi_start") => reader.words.add(started(detail)),
                Detail::Receive { .. } => reader.words.add_at_end(detail),
                _ => reader.words.add_at_end(Detail::RequestCompleted { request }),
            }
            return (!is_persistent).then(|| _ = self.requests.remove(&(process, request)));
        }
        // With no list of communicators, ranks are taken for the world's.
        let known = row.number(5).and_then(|handle| self.communicators.get(&(process, handle)));
        let communicator = known.map_or(Some(0), |known| known.as_ref().map(|known| known.id));
        let detail = if (name.contains("send") || name.contains("recv")) && !name.contains("probe") {
            let (peer, tag) = (
                row.number(7).and_then(|peer| u32::try_from(peer).ok()),
                row.number(6).filter(|&tag| tag >= 0),
            );
            let Some(((communicator, peer), tag)) = communicator.zip(peer).zip(tag) else {
                self.unknown += 1;
                return None;
            };
            if name.contains("send") && (is_first || !name.contains("recv")) {
                Detail::Send { communicator, peer, tag, bytes, request }
            } else {
                Detail::Receive { communicator, peer, tag, bytes, request }
            }
        } else {
            let communicator = communicator.filter(|&id| id > 0 && !name.contains("probe"))?;
            let sequence = self.collectives.entry((process, communicator)).or_default();
            *sequence += 1;
            let has_root = ["bcast", "gather", "scatter", "reduce"].iter().any(|word| name.contains(word))
                && !name.contains("all")
                && !name.contains("reduce_s");
            let (operation, root) =
                (reader.texts.number(row.text(3)?), row.number(10).filter(|_| has_root).unwrap_or(-1));
            let received_bytes = row.number(11).unwrap_or(0).max(0) as u64;
            Detail::Collective {
                communicator,
                operation,
                root,
                sent_bytes: bytes,
                received_bytes,
                request,
                sequence: *sequence,
            }
        };
        let is_persistent = name.ends_with("_init");
        if !is_persistent {
            reader.words.add(started(detail));
        }
        if request != 0 {
            self.requests.insert((process, request), (detail, is_persistent));
        } else if matches!(detail, Detail::Receive { .. }) {
            reader.words.add_at_end(detail);
        }
        Some(())
    }
}

/// What is recorded when an operation starts.
fn started(detail: Detail) -> Detail {
    let Detail::Receive { communicator, peer, tag, request, .. } = detail else { return detail };
    Detail::ReceivePosted { communicator, peer: peer.into(), tag, request }
}
