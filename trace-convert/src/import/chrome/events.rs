//! What each event of a Chrome trace becomes.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use trace_core::text::{brief, mix};
use trace_core::{Category, Detail, NameId};

use super::known::Known;
use super::pairs::{BEGIN, END, IS_ASYNC};
use super::places::{Places, Role};
use super::scan::{Scanned, Scanner, Shape, Stop, Value};
use crate::import::category_by_name;
use crate::spans::{BIAS, Batch, Item, OPEN, Words, kind};

/// Later times do not fit in a trace. It is the year 2110.
pub const LATEST: i64 = trace_core::TIME_LIMIT as i64 - 2 * BIAS;

/// An event's keys. Those that it lacks are absent.
#[derive(Default)]
struct Fields<'a> {
    phase: Value<'a>,
    name: Value<'a>,
    category: Value<'a>,
    ts: Value<'a>,
    dur: Value<'a>,
    pid: Value<'a>,
    tid: Value<'a>,
    id: Value<'a>,
    id2: Value<'a>,
    scope: Value<'a>,
    /// What an instant belongs to: its thread, its process or all.
    reach: Value<'a>,
    binding: Value<'a>,
    bind_id: Value<'a>,
    flow_in: bool,
    flow_out: bool,
    /// Its arguments as they are written. They are in [`Events::words`] too.
    args: Value<'a>,
    correlation: Option<u64>,
    has_keys: bool,
}

/// What was wrong with how many events.
#[derive(Default)]
pub struct Flaws {
    pub no_phase: u64,
    pub no_time: u64,
    pub negative: u64,
    pub mpi_calls: u64,
    /// Arguments whose texts found no room.
    pub left_out: u64,
    pub unshown: BTreeMap<String, u64>,
}

impl Flaws {
    pub fn count_unshown(&mut self, what: &str) {
        *self.unshown.entry(what.into()).or_default() += 1;
    }

    pub fn add(&mut self, more: Self) {
        self.no_phase += more.no_phase;
        self.no_time += more.no_time;
        self.negative += more.negative;
        self.mpi_calls += more.mpi_calls;
        self.left_out += more.left_out;
        more.unshown.into_iter().for_each(|(kind, count)| *self.unshown.entry(kind).or_default() += count);
    }
}

/// The events of one piece of a file. Their locations and their order count within it.
pub struct Events<'a> {
    /// Those that are whole, and begins and ends. An asynchronous one's last words are the key to its partner,
    /// and a hash of its `tid`.
    pub items: Batch,
    pub halves: Batch,
    pub texts: Known<'a>,
    pub places: Places,
    pub flaws: Flaws,
    /// The least time that is not 0.
    pub earliest: i64,
    /// How many there are.
    pub order: u64,
    words: Words,
}

fn link_of(parts: [&[u8]; 3]) -> u64 {
    // The top bit keeps it apart from 0, and from PyTorch's correlations.
    mix(FxBuildHasher.hash_one(parts)) | 1 << 63
}

impl<'a> Events<'a> {
    pub fn new(texts: Known<'a>) -> Self {
        let (items, halves, places, flaws, words) = Default::default();
        Self { items, halves, texts, places, flaws, earliest: i64::MAX, order: 0, words }
    }

    /// Forgets all but the texts.
    pub fn clear(&mut self) {
        self.items.clear();
        self.halves.clear();
        (self.places, self.flaws, self.earliest, self.order) =
            (Places::default(), Flaws::default(), i64::MAX, 0);
    }

    /// Reads the event that starts here. If the buffer ends first, nothing of it is kept.
    #[inline]
    pub fn read(&mut self, scanner: &mut Scanner) -> Scanned<()> {
        let (mut fields, start) = (Fields::default(), scanner.at);
        self.words.0.clear();
        scanner.object(|key, scanner| {
            let key = key.text();
            fields.has_keys = true;
            if *key == *b"args" && scanner.peek()? == b'{' {
                let start = scanner.at;
                self.read_args(scanner, &mut fields.correlation)?;
                fields.args = Value { bytes: &scanner.bytes[start..scanner.at], shape: Shape::Nested };
                return Ok(());
            }
            let value = scanner.value()?;
            match &*key {
                b"ph" => fields.phase = value,
                b"name" => fields.name = value,
                b"cat" => fields.category = value,
                b"ts" => fields.ts = value,
                b"dur" => fields.dur = value,
                b"pid" => fields.pid = value,
                b"tid" => fields.tid = value,
                b"id" => fields.id = value,
                b"id2" => fields.id2 = value,
                b"scope" => fields.scope = value,
                b"s" => fields.reach = value,
                b"bp" => fields.binding = value,
                b"bind_id" => fields.bind_id = value,
                b"flow_in" => fields.flow_in = value.bytes == b"true",
                b"flow_out" => fields.flow_out = value.bytes == b"true",
                b"args" if !value.is_absent() && !matches!(value.bytes, b"" | b"[]") => {
                    self.add_odd_args(value)
                }
                _ => {}
            }
            Ok(())
        })?;
        self.order += 1;
        self.add(&fields).map_err(|cause| Stop::Bad(start, cause.into()))
    }

    #[inline]
    fn read_args(&mut self, scanner: &mut Scanner, correlation: &mut Option<u64>) -> Scanned<()> {
        scanner.object(|key, scanner| {
            let value = scanner.value()?;
            if value.is_absent() {
                return Ok(());
            }
            let whole = if value.shape == Shape::Bare { value.integer() } else { None };
            if key.bytes == b"correlation" {
                *correlation = whole.map(|link| link as u64).or_else(|| value.parse());
            }
            let is_real = || value.shape == Shape::Bare && !value.bytes.iter().all(u8::is_ascii_digit);
            let attribute = self.texts.value(key).and_then(|key| {
                Some(if let Some(value) = whole {
                    Detail::AttributeInt { key, value }
                } else if let Some(value) = is_real().then(|| value.parse()).flatten() {
                    Detail::AttributeFloat { key, value }
                } else {
                    Detail::AttributeText { key, value: self.texts.value(value)? }
                })
            });
            match attribute {
                Some(attribute) => self.words.add(attribute),
                None => self.flaws.left_out += 1,
            }
            Ok(())
        })
    }

    /// Arguments that are no object are one attribute.
    #[cold]
    fn add_odd_args(&mut self, args: Value) {
        match self.texts.value(args) {
            Some(value) => self.words.add(Detail::AttributeText { key: self.texts.name(b"args"), value }),
            None => self.flaws.left_out += 1,
        }
    }

    #[inline]
    fn time(key: &str, value: Value) -> Result<i64, String> {
        value.nanoseconds().filter(|ns| (-BIAS..LATEST).contains(ns)).ok_or_else(|| {
            let fault = if value.parse::<f64>().is_some_and(f64::is_finite) {
                "is out of range for"
            } else {
                "is not a number of"
            };
            format!(
                "this event's {key}, {:?}, {fault} microseconds",
                brief(&String::from_utf8_lossy(value.bytes), 40)
            )
        })
    }

    #[inline]
    fn add(&mut self, fields: &Fields) -> Result<(), String> {
        let phase = if let [phase] = *fields.phase.bytes { phase } else { 0 };
        match phase {
            b'M' => self.places.metadata(fields.pid, fields.tid, fields.name.bytes, fields.args),
            _ if fields.phase.bytes.is_empty() => self.flaws.no_phase += u64::from(fields.has_keys),
            _ if !b"XBEiIRCbenSFTpstf".contains(&phase) => self
                .flaws
                .count_unshown(&format!("phase {}", brief(&String::from_utf8_lossy(fields.phase.bytes), 8))),
            _ if fields.ts.is_absent() => self.flaws.no_time += 1,
            _ => return self.add_timed(phase, fields),
        }
        Ok(())
    }

    #[inline]
    fn add_timed(&mut self, phase: u8, fields: &Fields) -> Result<(), String> {
        let (start, text) = (Self::time("ts", fields.ts)?, fields.name.text());
        self.earliest = if start == 0 { self.earliest } else { self.earliest.min(start) };
        let name = self.texts.name(&text);
        let mut item = Item { name: name.0, start, end: start, order: self.order, ..Item::default() };
        match phase {
            b'X' | b'B' | b'E' => {
                item.location = self.places.thread(fields.pid, fields.tid);
                if phase != b'E' {
                    item.category = self.categorise(item.location, &text, fields) as u8;
                }
                match phase {
                    b'B' => self.halves.push(Item { kind: BEGIN, ..item }, &self.words.0),
                    b'E' => self.halves.push(Item { kind: END, ..item }, &self.words.0),
                    _ if fields.dur.is_absent() => self.items.push(Item { end: OPEN, ..item }, &self.words.0),
                    _ => match Self::time("dur", fields.dur)? {
                        ..0 => {
                            self.flaws.negative += 1;
                            self.point(item, Detail::Mark { name });
                        }
                        ns => self.items.push(Item { end: start + ns, ..item }, &self.words.0),
                    },
                }
            }
            b'i' | b'I' | b'R' if self.words.0.is_empty() => {
                item.location = self.places.thread(fields.pid, fields.tid);
                self.point(item, Detail::Mark { name });
            }
            // A mark has no attributes, so one with arguments is an interval of no length.
            b'i' | b'I' | b'R' | b'n' | b'T' | b'p' => {
                item.location = match (phase, fields.reach.bytes) {
                    (b'i' | b'I' | b'R', b"" | b"t") => self.places.instants(fields.pid, fields.tid),
                    _ => self.places.shared(fields.pid, b"instants"),
                };
                self.items.push(item, &self.words.0);
            }
            b'C' if fields.args.is_absent() && !self.words.0.is_empty() => {
                self.flaws.count_unshown("counter whose args are no object")
            }
            b'C' => self.add_counters(item, &text, fields),
            b'b' | b'e' | b'S' | b'F' => {
                let local = fields.id2.get("local");
                let id = local.or(fields.id2.get("global")).unwrap_or(fields.id);
                let scope = link_of([
                    fields.scope.bytes,
                    local.map_or(b"", |_| fields.pid.bytes),
                    if phase < b'a' { &text } else { b"" },
                ]);
                let key = link_of([fields.category.bytes, id.bytes, &scope.to_le_bytes()]);
                item.location = self.places.shared(fields.pid, &fields.category.text());
                let kind = if matches!(phase, b'b' | b'S') { BEGIN } else { END };
                self.words.0.extend([key, FxBuildHasher.hash_one(fields.tid.bytes)]);
                self.halves.push(Item { kind: kind | IS_ASYNC, ..item }, &self.words.0);
            }
            // PyTorch says the same in `correlation`, also where it writes no flows.
            _ if matches!(fields.category.bytes, b"ac2g" | b"async_cpu_to_gpu" | b"async_gpu") => {}
            _ => {
                let id = fields.id2.get("local").or(fields.id2.get("global")).unwrap_or(fields.id);
                let link = link_of([fields.category.bytes, &text, id.bytes]);
                item.location = self.places.thread(fields.pid, fields.tid);
                if phase == b'f' && fields.binding.bytes != b"e" {
                    self.point(Item { kind: kind::FOR_NEXT, end: OPEN, ..item }, Detail::LinkTarget { link });
                } else if phase != b's' {
                    self.point(item, Detail::LinkTarget { link });
                }
                if phase != b'f' {
                    self.point(item, Detail::LinkSource { link });
                }
            }
        }
        Ok(())
    }

    /// Adds one detail, after the spans that start at its time.
    fn point(&mut self, item: Item, detail: Detail) {
        self.words.0.clear();
        self.words.add(detail);
        let item = if item.kind == kind::FOR_NEXT {
            item
        } else {
            Item { kind: kind::POINT, end: i64::MIN, ..item }
        };
        self.items.push(item, &self.words.0);
    }

    /// Gives a span its category and its links, and learns from it what its location is.
    #[inline]
    fn categorise(&mut self, location: u32, name: &[u8], fields: &Fields) -> Category {
        let (role, category) = match fields.category.bytes {
            b"kernel" | b"Kernel" | b"mtia_ccp_events" => (Role::Stream, Category::Kernel),
            b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset" => (Role::Stream, Category::Copy),
            b"gpu_user_annotation" | b"cuda_sync" | b"cuda_profiler_range" => (Role::Stream, Category::User),
            b"cuda_runtime" | b"cuda_driver" | b"mtia_runtime" | b"xpu_runtime" => {
                (Role::Caller, Category::DeviceApi)
            }
            b"cpu_op" => (Role::Host, Category::User),
            // PyTorch's older names are common words, so its arguments must be there too.
            b"Runtime" if fields.correlation.is_some() => (Role::Caller, Category::DeviceApi),
            b"Operator" if fields.args.get("External id").is_some() => (Role::Host, Category::User),
            // As we write them.
            own => {
                let label = own.strip_prefix(b"rtrace.");
                let known = label.and_then(|label| {
                    Category::ALL.into_iter().find(|known| known.label().as_bytes() == label)
                });
                (Role::Unknown, known.unwrap_or_else(|| category_by_name(name)))
            }
        };
        self.places.note(location, role);
        self.flaws.mpi_calls += u64::from(category == Category::Mpi);
        match (fields.correlation.filter(|&link| link > 0), role) {
            (Some(link), Role::Stream) => self.words.add(Detail::LinkTarget { link }),
            (Some(link), _) if category == Category::DeviceApi => self.words.add(Detail::LinkSource { link }),
            _ => {}
        }
        if !fields.bind_id.is_absent() {
            let link = link_of([b"", b"", fields.bind_id.bytes]);
            let ends = [
                (fields.flow_in, Detail::LinkTarget { link }),
                (fields.flow_out, Detail::LinkSource { link }),
            ];
            ends.into_iter().filter(|end| end.0).for_each(|end| self.words.add(end.1));
        }
        category
    }

    /// Each argument is a counter of its own.
    fn add_counters(&mut self, mut item: Item, name: &[u8], fields: &Fields) {
        item.location = self.places.shared(fields.pid, b"counters");
        let mut scanner = Scanner { bytes: fields.args.bytes, at: 0 };
        // These bytes have been read once already, so they are sound or absent.
        let _ = scanner.object(|key, scanner| {
            let (value, key) = (scanner.value()?, key.text());
            let parts = [name, fields.id.bytes, if *key == *b"value" { b"" } else { &key }];
            let name: NameId = self
                .texts
                .name(&Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(&b' '));
            let whole = value.parse().map(|value| Detail::CounterInt { name, value });
            match whole.or_else(|| Some(Detail::Counter { name, value: value.parse()? })) {
                Some(counter) => self.point(item, counter),
                None => self.flaws.count_unshown("counter value that is no number"),
            }
            Ok(())
        });
    }
}
