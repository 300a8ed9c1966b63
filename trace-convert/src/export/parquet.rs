//! Parquet tables of spans and of messages.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rustc_hash::FxHashMap;
use trace_core::chunk::Visitor;
use trace_core::polls::Polls;
use trace_core::read::{Process, Run, Track};
use trace_core::{Detail, LocalNs, NameId, Open};

use super::pieces::{all_messages, run_time};

const GROUP_ROWS: usize = 1 << 17;

/// A table of texts, then integers, then truth values.
struct Table<W: Write + Send, const T: usize, const I: usize, const B: usize> {
    writer: SerializedFileWriter<W>,
    texts: [Vec<ByteArray>; T],
    integers: [Vec<i64>; I],
    truths: [Vec<bool>; B],
    outcome: Result<()>,
}

impl<W: Write + Send, const T: usize, const I: usize, const B: usize> Table<W, T, I, B> {
    fn new(out: W, texts: [&str; T], integers: [&str; I], truths: [&str; B]) -> Result<Self> {
        let texts = texts.map(|name| format!("required binary {name} (STRING);"));
        let (integers, truths) = (
            integers.map(|name| format!("required int64 {name};")),
            truths.map(|name| format!("required boolean {name};")),
        );
        let schema = parse_message_type(&format!(
            "message rtrace {{ {}{}{} }}",
            texts.concat(),
            integers.concat(),
            truths.concat()
        ))?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
        Ok(Self {
            writer,
            texts: [const { Vec::new() }; T],
            integers: [const { Vec::new() }; I],
            truths: [const { Vec::new() }; B],
            outcome: Ok(()),
        })
    }

    fn add(&mut self, texts: [&ByteArray; T], integers: [u64; I], truths: [bool; B]) {
        if self.outcome.is_ok() {
            self.texts.iter_mut().zip(texts).for_each(|(column, text)| column.push(text.clone()));
            self.integers.iter_mut().zip(integers).for_each(|(column, value)| column.push(value as i64));
            self.truths.iter_mut().zip(truths).for_each(|(column, value)| column.push(value));
            if self.integers[0].len() == GROUP_ROWS {
                self.outcome = self.write_group();
            }
        }
    }

    fn write_group(&mut self) -> Result<()> {
        let (mut group, mut index) = (self.writer.next_row_group()?, 0);
        while let Some(mut column) = group.next_column()? {
            match index {
                _ if index < T => column.typed::<ByteArrayType>().write_batch(
                    &std::mem::take(&mut self.texts[index]),
                    None,
                    None,
                ),
                _ if index < T + I => column.typed::<Int64Type>().write_batch(
                    &std::mem::take(&mut self.integers[index - T]),
                    None,
                    None,
                ),
                _ => column.typed::<BoolType>().write_batch(
                    &std::mem::take(&mut self.truths[index - T - I]),
                    None,
                    None,
                ),
            }?;
            column.close()?;
            index += 1;
        }
        group.close().map(drop)
    }

    fn finish(mut self) -> io::Result<()> {
        std::mem::replace(&mut self.outcome, Ok(()))?;
        if !self.integers[0].is_empty() {
            self.write_group()?;
        }
        Ok(self.writer.close().map(drop)?)
    }
}

pub fn write_messages(run: &Run, out: impl Write + Send) -> io::Result<()> {
    let mut table =
        Table::new(out, [], ["from_rank", "to_rank", "tag", "bytes", "sent_ns", "received_ns"], [])?;
    for message in all_messages(run) {
        let [(from, sent), (to, received)] = [message.sent, message.received].map(|end| {
            let process = run.track(end.track).0;
            (process.meta.rank.into(), run_time(process, end.time))
        });
        table.add([], [from, to, message.tag as u64, message.bytes, sent, received], []);
    }
    table.finish()
}

pub fn write_spans(run: &Run, out: impl Write + Send) -> io::Result<()> {
    let integers = ["rank", "pid", "track_id", "depth", "start_ns", "duration_ns", "exclusive_ns", "calls"];
    let mut table = Table::new(
        out,
        ["name", "kind", "category", "track", "caller"],
        integers,
        ["finished", "outermost"],
    )?;
    for process in run.processes() {
        // A name may have several ids, and is within itself whichever it has.
        let mut numbers = FxHashMap::default();
        let names = Vec::from_iter(process.names().all().iter().enumerate().map(|(slot, name)| {
            (
                name.text.as_str().into(),
                name.category.label().into(),
                *numbers.entry(&name.text).or_insert(slot),
            )
        }));
        let mut depths = vec![0; names.len()];
        for track in &process.tracks {
            let (kind, title) = (
                ["host", "device", "async"][track.meta.kind as usize].into(),
                track.meta.name.as_str().into(),
            );
            let (open, polls, sites, nothing) = (Vec::new(), Polls::default(), Vec::new(), "".into());
            Spans {
                table: &mut table,
                process,
                track,
                names: &names,
                depths: &mut depths,
                kind,
                title,
                nothing,
                open,
                polls,
                sites,
            }
            .write();
        }
    }
    table.finish()
}

struct Call {
    open: Open,
    site: NameId,
    /// The time of its children.
    within: u64,
}

struct Spans<'a, W: Write + Send> {
    table: &'a mut Table<W, 5, 8, 2>,
    process: &'a Process,
    track: &'a Track,
    /// By slot: the text, the category, and the first slot with that text.
    names: &'a [(ByteArray, ByteArray, usize)],
    /// By that slot, how often the name is open.
    depths: &'a mut [u32],
    kind: ByteArray,
    title: ByteArray,
    nothing: ByteArray,
    open: Vec<Call>,
    polls: Polls,
    sites: Vec<NameId>,
}

impl<W: Write + Send> Spans<'_, W> {
    fn write(mut self) {
        let (track, mut now) = (self.track, 0);
        for (index, chunk) in track.chunks().iter().enumerate() {
            let Some(mut replay) = track.replay(index) else { continue };
            if !self.open.iter().map(|call| &call.open).eq(replay.stack()) {
                (0..self.open.len()).for_each(|_| self.close(now, false));
                replay.stack().iter().for_each(|open| self.enter(open.start, open.name, &[]));
            }
            track.advance(index, &mut replay, LocalNs::MAX, &mut self);
            now = chunk.head.end.get();
        }
        (0..self.open.len()).for_each(|_| self.close(track.horizon(), false));
    }

    fn depth_of(&mut self, name: NameId) -> &mut u32 {
        &mut self.depths[self.names[self.process.names().slot(name)].2]
    }

    fn row(&mut self, call: &Call, depth: usize, [ns, calls]: [u64; 2], finished: bool) {
        let is_outermost = *self.depth_of(call.open.name) == 0;
        let [(name, category, _), (caller, ..)] =
            [call.open.name, call.site].map(|id| &self.names[self.process.names().slot(id)]);
        let texts = [
            name,
            &self.kind,
            category,
            &self.title,
            if call.site == NameId::NONE { &self.nothing } else { caller },
        ];
        let (about, start) = (&self.process.meta, run_time(self.process, call.open.start));
        let integers = [
            about.rank.into(),
            about.pid.into(),
            self.track.meta.id.0.into(),
            depth as u64,
            start,
            ns,
            ns.saturating_sub(call.within),
            calls,
        ];
        self.table.add(texts, integers, [finished, is_outermost]);
    }

    /// A folded polling loop has a row for each place that it polls from, one after the other.
    fn close(&mut self, end: LocalNs, finished: bool) {
        let Some(call) = self.open.pop() else { return };
        let (ns, depth, mut start) = (end.saturating_sub(call.open.start), self.open.len(), call.open.start);
        *self.depth_of(call.open.name) -= 1;
        self.open.last_mut().into_iter().for_each(|parent| parent.within += ns);
        let shares = self.polls.take(call.open.name, if finished { ns } else { 0 });
        if shares.is_empty() || !finished {
            self.row(&call, depth, [ns, finished.into()], finished);
        }
        for (share, site) in shares.into_iter().zip(std::mem::take(&mut self.sites)) {
            self.row(
                &Call { open: Open { name: share.name, start }, site, within: 0 },
                depth,
                [share.total_ns, share.calls],
                true,
            );
            start += share.total_ns;
        }
    }
}

impl<W: Write + Send> Visitor for Spans<'_, W> {
    fn enter(&mut self, start: LocalNs, name: NameId, _: &[Open]) {
        *self.depth_of(name) += 1;
        self.open.push(Call { open: Open { name, start }, site: NameId::NONE, within: 0 });
        self.polls.clear();
        self.sites.clear();
    }

    fn leave(&mut self, time: LocalNs, _: Open, _: &[Open]) {
        self.close(time, true);
    }

    fn detail(&mut self, start: LocalNs, detail: Detail, _: &[Open]) {
        match detail {
            Detail::Interval { name, duration_ns, lane, .. } => {
                self.row(
                    &Call { open: Open { name, start }, site: NameId::NONE, within: 0 },
                    lane as usize,
                    [duration_ns, 1],
                    true,
                );
            }
            Detail::CallSite { name } => self.open.last_mut().into_iter().for_each(|call| call.site = name),
            Detail::Repeat { calls, busy_ns, name, site } => {
                self.polls.add(name, calls, busy_ns);
                self.sites.push(site);
            }
            _ => {}
        }
    }
}
