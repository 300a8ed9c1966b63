//! Chrome's Trace Event format, as strict JSON with one event on each line.

use std::io::{self, Write};

use serde_json::json;
use trace_core::read::{Process, Run, Track, TrackIndex};
use trace_core::{TrackKind, meta};

use super::pieces::{self, Extras, Piece, Value, run_time};

struct Json<W> {
    out: W,
    /// The `pid` and `tid` of what is being written.
    place: (usize, u64),
    is_first: bool,
}

/// Each track has a `tid` for every lane, since the spans of one must nest. They start at these.
fn first_tids(process: &Process) -> Vec<u64> {
    let lanes = |track: &Track| {
        if track.meta.kind == TrackKind::Device { u64::from(track.depth().max(1)) } else { 1 }
    };
    process.tracks.iter().scan(1, |next, track| Some(std::mem::replace(next, *next + lanes(track)))).collect()
}

pub fn write(run: &Run, out: impl Write) -> io::Result<()> {
    let mut json = Json { out, place: (0, 0), is_first: true };
    json.out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let tids = Vec::from_iter(run.processes().iter().map(first_tids));
    for (index, process) in run.processes().iter().enumerate() {
        let meta::Process { rank, pid, host, .. } = &process.meta;
        json.place = (index + 1, 0);
        let name = format!("rank {rank} {}", process.meta.program());
        let name = name.trim_end();
        json.metadata(
            "process_name",
            json!({"name": name, "rank": rank, "pid": pid, "host": host, "finished": process.finished}),
        )?;
        json.metadata("process_sort_index", json!({"sort_index": index}))?;
        process
            .tracks
            .iter()
            .zip(&tids[index])
            .try_for_each(|(track, &tid)| json.track(process, track, tid))?;
    }
    for (id, message) in pieces::all_messages(run).iter().enumerate() {
        for (phase, end) in [(r#""s""#, message.sent), (r#""f","bp":"e""#, message.received)] {
            let TrackIndex { process, track } = end.track;
            json.place = (process + 1, tids[process][track]);
            json.begin(phase, run_time(&run.processes()[process], end.time))?;
            write!(json.out, r#","cat":"message","name":"message","id":{id}}}"#)?;
        }
    }
    json.out.write_all(if super::is_complete(run) { b"\n]}\n" } else { b"\n],\"rtraceComplete\":false}\n" })
}

impl<W: Write> Json<W> {
    fn number(&mut self, key: &str, number: impl itoa::Integer) -> io::Result<()> {
        self.out.write_all(key.as_bytes())?;
        self.out.write_all(itoa::Buffer::new().format(number).as_bytes())
    }

    fn microseconds(&mut self, key: &str, ns: u64) -> io::Result<()> {
        self.number(key, ns / 1000)?;
        self.out.write_all(&[
            b'.',
            b'0' + (ns / 100 % 10) as u8,
            b'0' + (ns / 10 % 10) as u8,
            b'0' + (ns % 10) as u8,
        ])
    }

    fn text(&mut self, before: &str, text: &str) -> io::Result<()> {
        self.out.write_all(before.as_bytes())?;
        Ok(serde_json::to_writer(&mut self.out, text)?)
    }

    /// Starts an event, and leaves its brace open.
    fn begin(&mut self, phase: &str, time: u64) -> io::Result<()> {
        self.out.write_all(&b",\n{\"ph\":"[usize::from(std::mem::take(&mut self.is_first))..])?;
        self.out.write_all(phase.as_bytes())?;
        self.number(r#","pid":"#, self.place.0)?;
        self.number(r#","tid":"#, self.place.1)?;
        self.microseconds(r#","ts":"#, time)
    }

    fn metadata(&mut self, name: &str, args: serde_json::Value) -> io::Result<()> {
        self.begin(r#""M""#, 0)?;
        write!(self.out, r#","name":"{name}","args":{args}}}"#)
    }

    fn region(&mut self, phase: &str, time: u64, name: &meta::Name) -> io::Result<()> {
        self.begin(phase, time)?;
        self.text(r#","name":"#, &name.text)?;
        [r#","cat":"rtrace."#, name.category.label(), "\""]
            .iter()
            .try_for_each(|part| self.out.write_all(part.as_bytes()))
    }

    /// Ends an event with these arguments.
    fn end(&mut self, args: &[(&str, Value)]) -> io::Result<()> {
        for (index, &(key, value)) in args.iter().enumerate() {
            self.text(if index == 0 { r#","args":{"# } else { "," }, key)?;
            match value {
                Value::Int(value) => self.number(":", value),
                Value::Float(value) if value.is_finite() => write!(self.out, ":{}", json!(value)),
                Value::Float(value) => self.text(":", &value.to_string()),
                Value::Text(text) => self.text(":", text),
            }?;
        }
        self.out.write_all(if args.is_empty() { b"}" } else { b"}}" })
    }

    fn flows(&mut self, time: u64, extras: &Extras) -> io::Result<()> {
        for (phase, links) in [(r#""f","bp":"e""#, &extras.caused_by), (r#""s""#, &extras.causes)] {
            for link in links {
                self.begin(phase, time)?;
                write!(self.out, r#","cat":"launch","name":"launch","id":"{}.{link}"}}"#, self.place.0)?;
            }
        }
        Ok(())
    }

    fn track(&mut self, process: &Process, track: &Track, tid: u64) -> io::Result<()> {
        let (about, mut asyncs) = (&track.meta, 0);
        let is_device = about.kind == TrackKind::Device;
        for lane in 0..if is_device { track.depth().max(1) } else { u32::from(track.is_nested()) } {
            self.place.1 = tid + u64::from(lane);
            let device = is_device.then_some(about.device);
            self.metadata("thread_name", json!({"name": about.name, "device": device}))?;
        }
        pieces::each(process, track, |time, piece| {
            self.place.1 = tid;
            let extras = match piece {
                Piece::Begin(name, extras) => self.region(r#""B""#, time, name).map(|()| extras),
                Piece::End(extras) => {
                    self.flows(time, extras)?;
                    return self.begin(r#""E""#, time).and_then(|()| self.end(&extras.args));
                }
                Piece::Interval(name, end, lane, extras) if is_device => {
                    self.place.1 += u64::from(lane);
                    self.region(r#""X""#, time, name)?;
                    self.microseconds(r#","dur":"#, end.saturating_sub(time)).map(|()| extras)
                }
                Piece::Interval(name, end, _, extras) => {
                    asyncs += 1;
                    for (phase, time, args) in [(r#""b""#, time, &extras.args[..]), (r#""e""#, end, &[])] {
                        self.begin(phase, time)?;
                        self.text(r#","name":"#, &name.text)?;
                        self.text(r#","cat":"#, &about.name)?;
                        write!(self.out, r#","id2":{{"local":"{tid}.{asyncs}"}}"#)?;
                        self.end(args)?;
                    }
                    return Ok(());
                }
                Piece::Mark(name) => {
                    return self
                        .begin(r#""i","s":"t""#, time)
                        .and_then(|()| self.text(r#","name":"#, name))
                        .and_then(|()| self.end(&[]));
                }
                Piece::Counter(name, value) => {
                    self.begin(r#""C""#, time)?;
                    return self.text(r#","name":"#, name).and_then(|()| self.end(&[("value", value)]));
                }
            }?;
            self.end(&extras.args)?;
            self.flows(time, extras)
        })
    }
}
