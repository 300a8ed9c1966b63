//! What each event of a Chrome trace becomes.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use trace_core::text::{NumberedName, brief, mix};
use trace_core::{Category, Detail, NameId, Role};

use super::categories::{self, Labelled};
use super::fields::{BadTime, Fields, parse_time};
use super::flaws::Flaws;
use super::locations::{Locations, Usage};
use super::pairs::{BEGIN, END, IS_ASYNC};
use super::scan::{Scanned, Scanner, Shape, Stop, Value};
use super::text_cache::TextCache;
use crate::import::naming::{category_by_name, is_mpi_name, is_of_gloo};
use crate::import::spans::{Batch, Item, NO_END, POINT_END, PackedDetails, RegionClass, kind};

/// The values of `ph` that are shown. The format's older letters for the same things are among them.
mod phase {
    pub const METADATA: u8 = b'M';
    pub const COMPLETE: u8 = b'X';
    pub const BEGIN: u8 = b'B';
    pub const END: u8 = b'E';
    pub const INSTANT: u8 = b'i';
    pub const OLD_INSTANT: u8 = b'I';
    pub const MARK: u8 = b'R';
    pub const COUNTER: u8 = b'C';
    pub const ASYNC_BEGIN: u8 = b'b';
    pub const ASYNC_END: u8 = b'e';
    pub const ASYNC_INSTANT: u8 = b'n';
    pub const OLD_ASYNC_BEGIN: u8 = b'S';
    pub const OLD_ASYNC_END: u8 = b'F';
    pub const OLD_ASYNC_STEP_INTO: u8 = b'T';
    pub const OLD_ASYNC_STEP_PAST: u8 = b'p';
    pub const FLOW_START: u8 = b's';
    pub const FLOW_STEP: u8 = b't';
    pub const FLOW_END: u8 = b'f';

    /// Every one but `METADATA`, the most common first.
    pub const TIMED: [u8; 17] = [
        COMPLETE,
        BEGIN,
        END,
        INSTANT,
        OLD_INSTANT,
        MARK,
        COUNTER,
        ASYNC_BEGIN,
        ASYNC_END,
        ASYNC_INSTANT,
        OLD_ASYNC_BEGIN,
        OLD_ASYNC_END,
        OLD_ASYNC_STEP_INTO,
        OLD_ASYNC_STEP_PAST,
        FLOW_START,
        FLOW_STEP,
        FLOW_END,
    ];
}

/// The events of one stretch of a file, which one thread reads. Their locations and their order count within it.
pub struct Segment<'a> {
    /// Whole spans, and points.
    pub items: Batch,
    /// Begins and ends. An asynchronous one's last two words are the key to its partner, and a hash of its `tid`.
    pub halves: Batch,
    pub locations: Locations,
    pub flaws: Flaws,
    /// `i64::MAX` if there is none.
    pub earliest_nonzero_time: i64,
    pub event_count: u64,
    texts: TextCache<'a>,
    /// The category of each MPI function so far, which is slow to work out.
    mpi_categories: FxHashMap<NameId, Category>,
    /// The details of the event that is being read.
    details: PackedDetails,
}

/// The id of the link or the pair that these keys identify.
fn link_of(parts: [&[u8]; 3]) -> u64 {
    // The top bit keeps the id apart from 0, and from PyTorch's correlations.
    mix(FxBuildHasher.hash_one(parts)) | 1 << 63
}

impl<'a> Segment<'a> {
    pub fn new(texts: TextCache<'a>) -> Self {
        Self {
            items: Batch::default(),
            halves: Batch::default(),
            locations: Locations::default(),
            flaws: Flaws::default(),
            earliest_nonzero_time: i64::MAX,
            event_count: 0,
            texts,
            mpi_categories: FxHashMap::default(),
            details: PackedDetails::default(),
        }
    }

    /// Forgets the events, and keeps the caches.
    pub fn clear(&mut self) {
        self.items.clear();
        self.halves.clear();
        self.locations = Locations::default();
        self.flaws = Flaws::default();
        self.earliest_nonzero_time = i64::MAX;
        self.event_count = 0;
    }

    /// Reads the event that starts at the scanner. If the buffer ends first, nothing of the event is kept.
    #[inline]
    pub fn read_event(&mut self, scanner: &mut Scanner) -> Scanned<()> {
        let start = scanner.at;
        let mut fields = Fields::default();
        self.details.clear();
        scanner.object(|key, scanner| {
            let key = key.text();
            fields.has_keys = true;
            if *key == *b"args" && scanner.peek()? == b'{' {
                let args_start = scanner.at;
                self.read_args(scanner, &mut fields.correlation)?;
                fields.args = Value { bytes: &scanner.bytes[args_start..scanner.at], shape: Shape::Nested };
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
                b"s" => fields.instant_scope = value,
                b"bp" => fields.binding_point = value,
                b"bind_id" => fields.bind_id = value,
                b"flow_in" => fields.flow_in = value.bytes == b"true",
                b"flow_out" => fields.flow_out = value.bytes == b"true",
                b"args" => self.add_odd_args(value),
                _ => {}
            }
            Ok(())
        })?;
        self.event_count += 1;
        self.add_event(&fields).map_err(|cause| Stop::Bad { at: start, cause: cause.to_string().into() })
    }

    /// Reads an object of arguments into attributes.
    #[inline]
    fn read_args(&mut self, scanner: &mut Scanner, correlation: &mut Option<u64>) -> Scanned<()> {
        scanner.object(|key, scanner| {
            let value = scanner.value()?;
            if value.is_absent() {
                return Ok(());
            }
            let integer = if value.shape == Shape::Bare { value.integer() } else { None };
            if key.bytes == b"correlation" {
                *correlation = integer.map(|link| link as u64).or_else(|| value.parse());
            }
            match self.attribute(key, value, integer) {
                Some(attribute) => self.details.add(attribute),
                None => self.flaws.dropped_arguments += 1,
            }
            Ok(())
        })
    }

    /// `integer` is the value, if that is one. Gives `None` if the file has too many texts.
    #[inline(always)]
    fn attribute(&mut self, key: Value, value: Value, integer: Option<i64>) -> Option<Detail> {
        let key = self.texts.value(key)?;
        if let Some(value) = integer {
            return Some(Detail::AttributeInt { key, value });
        }
        // An integer that is too large stays exact as a text.
        if value.shape == Shape::Bare
            && !value.bytes.iter().all(u8::is_ascii_digit)
            && let Some(value) = value.parse()
        {
            return Some(Detail::AttributeFloat { key, value });
        }
        Some(Detail::AttributeText { key, value: self.texts.value(value)? })
    }

    /// Arguments that are no object become one attribute, unless they are empty.
    #[cold]
    fn add_odd_args(&mut self, args: Value) {
        if args.is_absent() || matches!(args.bytes, b"" | b"[]") {
            return;
        }
        match self.texts.value(args) {
            Some(value) => self.details.add(Detail::AttributeText { key: self.texts.name(b"args"), value }),
            None => self.flaws.dropped_arguments += 1,
        }
    }

    #[inline]
    fn add_event(&mut self, fields: &Fields) -> Result<(), Box<BadTime>> {
        const MAX_QUOTED_PHASE_LENGTH: usize = 8;
        match *fields.phase.bytes {
            [phase::METADATA] => {
                self.locations.describe(fields.pid, fields.tid, fields.name.bytes, fields.args)
            }
            [] => self.flaws.no_phase += u64::from(fields.has_keys),
            [phase] if phase::TIMED.contains(&phase) => {
                if !fields.ts.is_absent() {
                    return self.add_timed_event(phase, fields);
                }
                self.flaws.no_time += 1;
            }
            _ => {
                let phase = brief(&String::from_utf8_lossy(fields.phase.bytes), MAX_QUOTED_PHASE_LENGTH);
                self.flaws.unshown.add(format!("phase {phase}"), 1);
            }
        }
        Ok(())
    }

    #[inline]
    fn add_timed_event(&mut self, phase: u8, fields: &Fields) -> Result<(), Box<BadTime>> {
        let start = parse_time("ts", fields.ts)?;
        if start != 0 {
            self.earliest_nonzero_time = self.earliest_nonzero_time.min(start);
        }
        let name = fields.name.text();
        let mut item = Item { start, end: start, order: self.event_count, ..Item::default() };
        if matches!(phase, phase::COMPLETE | phase::BEGIN | phase::END) {
            return self.add_span_event(phase, item, &name, fields);
        }
        item.name = self.texts.name(&name).0;
        match phase {
            phase::INSTANT | phase::OLD_INSTANT | phase::MARK => self.add_instant(item, fields),
            phase::ASYNC_INSTANT | phase::OLD_ASYNC_STEP_INTO | phase::OLD_ASYNC_STEP_PAST => {
                let location = self.locations.shared(fields.pid, b"instants");
                self.items.push(Item { location, ..item }, &self.details.words);
            }
            phase::COUNTER => self.add_counters(item, &name, fields),
            phase::ASYNC_BEGIN | phase::ASYNC_END | phase::OLD_ASYNC_BEGIN | phase::OLD_ASYNC_END => {
                self.add_async_half(phase, item, &name, fields);
            }
            _ => self.add_flow(phase, item, &name, fields),
        }
        Ok(())
    }

    /// Adds a whole span of a thread, or one end of one.
    #[inline(always)]
    fn add_span_event(
        &mut self,
        phase: u8,
        mut item: Item,
        name: &[u8],
        fields: &Fields,
    ) -> Result<(), Box<BadTime>> {
        let name = &*categories::without_address(name, fields);
        let mut numbered = NumberedName::of(name);
        if numbered.numbers().next().is_some() && categories::is_our_own(fields) {
            numbered = NumberedName::whole(name);
        }
        item.name = self.texts.name(&numbered.name).0;
        item.location = self.locations.thread(fields.pid, fields.tid);
        if phase == phase::END {
            self.halves.push(Item { kind: END, ..item }, &self.details.words);
            return Ok(());
        }
        item.class = self.classify(&item, name, fields);
        for (key, value) in numbered.numbers() {
            self.details.add(Detail::AttributeInt { key: self.texts.name(key.as_bytes()), value });
            if item.class == RegionClass::USER && numbered.meaning().role == Role::Step {
                item.class = RegionClass::STEP;
            }
        }
        if phase == phase::COMPLETE {
            self.move_off_thread(&mut item, name, fields);
        }
        if phase == phase::BEGIN {
            self.halves.push(Item { kind: BEGIN, ..item }, &self.details.words);
        } else if fields.dur.is_absent() {
            self.items.push(Item { end: NO_END, ..item }, &self.details.words);
        } else {
            let duration = parse_time("dur", fields.dur)?;
            if duration < 0 {
                self.flaws.negative_lengths += 1;
                self.add_point(item, Detail::Mark { name: NameId(item.name) });
            } else {
                self.items.push(Item { end: item.start + duration, ..item }, &self.details.words);
            }
        }
        Ok(())
    }

    /// Gives a span that is no part of its thread's own work a location for intervals.
    #[inline]
    fn move_off_thread(&mut self, item: &mut Item, name: &[u8], fields: &Fields) {
        if categories::is_capture(fields) {
            item.class = RegionClass::BRACKET;
            item.location = self.locations.capture();
        } else if item.class == RegionClass::USER && is_of_gloo(name) && !categories::is_our_own(fields) {
            item.class = RegionClass::GLOO;
            item.location = self.locations.gloo(fields.pid, fields.tid);
        }
    }

    /// Returns a span's class. Also gives the span its links, and learns from it what its location is used for.
    #[inline]
    fn classify(&mut self, item: &Item, name: &[u8], fields: &Fields) -> RegionClass {
        let name_id = NameId(item.name);
        let Labelled { class, usage, is_of_other_runtime } =
            categories::interpret(fields).unwrap_or_else(|| Labelled {
                class: RegionClass::of(self.category_by_name(name_id, name)),
                usage: Usage::Unknown,
                is_of_other_runtime: false,
            });
        let category = class.category();
        self.locations.note_usage(item.location, usage);
        self.locations.has_other_runtime |= is_of_other_runtime;
        match category {
            Category::Mpi => self.flaws.mpi_calls += 1,
            Category::DeviceApi => {
                self.locations.device_calls.insert(name_id);
            }
            _ => {}
        }
        if let Some(link @ 1..) = fields.correlation {
            if usage == Usage::Stream {
                self.details.add(Detail::LinkTarget { link });
            } else if category == Category::DeviceApi {
                self.details.add(Detail::LinkSource { link });
            }
        }
        if !fields.bind_id.is_absent() {
            let link = link_of([b"", b"", fields.bind_id.bytes]);
            if fields.flow_in {
                self.details.add(Detail::LinkTarget { link });
            }
            if fields.flow_out {
                self.details.add(Detail::LinkSource { link });
            }
        }
        class
    }

    #[inline]
    fn category_by_name(&mut self, id: NameId, name: &[u8]) -> Category {
        if is_mpi_name(name) {
            *self.mpi_categories.entry(id).or_insert_with(|| category_by_name(name))
        } else {
            category_by_name(name)
        }
    }

    fn add_instant(&mut self, mut item: Item, fields: &Fields) {
        if self.details.is_empty() {
            item.location = if categories::is_edge_of_capture(fields) {
                self.locations.capture()
            } else {
                self.locations.thread(fields.pid, fields.tid)
            };
            self.add_point(item, Detail::Mark { name: NameId(item.name) });
            return;
        }
        // A mark has no attributes, so an instant with arguments is an interval of no length.
        item.location = match fields.instant_scope.bytes {
            b"" | b"t" => self.locations.instants(fields.pid, fields.tid),
            _ => self.locations.shared(fields.pid, b"instants"),
        };
        self.items.push(item, &self.details.words);
    }

    /// Each argument of a counter event is a counter of its own.
    fn add_counters(&mut self, mut item: Item, event_name: &[u8], fields: &Fields) {
        if fields.args.is_absent() && !self.details.is_empty() {
            self.flaws.unshown.add("counter whose args are no object", 1);
            return;
        }
        item.location = self.locations.shared(fields.pid, b"counters");
        let mut scanner = Scanner { bytes: fields.args.bytes, at: 0 };
        // These bytes have been read once already, so they are sound or absent.
        let _ = scanner.object(|key, scanner| {
            let value = scanner.value()?;
            let name = self.texts.name(&counter_name(event_name, fields.id.bytes, &key.text()));
            if let Some(value) = value.parse() {
                self.add_point(item, Detail::CounterInt { name, value });
            } else if let Some(value) = value.parse() {
                self.add_point(item, Detail::Counter { name, value });
            } else {
                self.flaws.unshown.add("counter value that is no number", 1);
            }
            Ok(())
        });
    }

    fn add_async_half(&mut self, phase: u8, mut item: Item, name: &[u8], fields: &Fields) {
        let local_id = fields.id2.get("local");
        let id = local_id.or(fields.id2.get("global")).unwrap_or(fields.id);
        // A local id counts only in its process. In the older form, the name is a part of the id.
        let process: &[u8] = if local_id.is_some() { fields.pid.bytes } else { b"" };
        let name: &[u8] =
            if matches!(phase, phase::OLD_ASYNC_BEGIN | phase::OLD_ASYNC_END) { name } else { b"" };
        let namespace = link_of([fields.scope.bytes, process, name]);
        let key = link_of([fields.category.bytes, id.bytes, &namespace.to_le_bytes()]);
        let thread = FxBuildHasher.hash_one(fields.tid.bytes);

        let half = if matches!(phase, phase::ASYNC_BEGIN | phase::OLD_ASYNC_BEGIN) { BEGIN } else { END };
        item.kind = half | IS_ASYNC;
        item.location = self.locations.shared(fields.pid, &fields.category.text());
        self.details.words.extend([key, thread]);
        self.halves.push(item, &self.details.words);
    }

    /// Adds the start, a step or the end of a flow. A step ends one link and starts the next.
    fn add_flow(&mut self, phase: u8, mut item: Item, name: &[u8], fields: &Fields) {
        // PyTorch says the same in `correlation`, also where it writes no flows.
        if matches!(fields.category.bytes, b"ac2g" | b"async_cpu_to_gpu" | b"async_gpu") {
            return;
        }
        let id = fields.id2.get("local").or(fields.id2.get("global")).unwrap_or(fields.id);
        let link = link_of([fields.category.bytes, name, id.bytes]);
        item.location = self.locations.thread(fields.pid, fields.tid);
        if phase == phase::FLOW_END && fields.binding_point.bytes != b"e" {
            let waiting = Item { kind: kind::FOR_NEXT_SPAN, end: NO_END, ..item };
            self.add_lone_detail(waiting, Detail::LinkTarget { link });
            return;
        }
        if phase != phase::FLOW_START {
            self.add_point(item, Detail::LinkTarget { link });
        }
        if phase != phase::FLOW_END {
            self.add_point(item, Detail::LinkSource { link });
        }
    }

    /// Adds a detail at the item's time, after the spans that start then.
    fn add_point(&mut self, item: Item, detail: Detail) {
        self.add_lone_detail(Item { kind: kind::POINT, end: POINT_END, ..item }, detail);
    }

    /// Adds an item that has `detail` in place of the event's arguments.
    fn add_lone_detail(&mut self, item: Item, detail: Detail) {
        self.details.clear();
        self.details.add(detail);
        self.items.push(item, &self.details.words);
    }
}

/// The name of the counter in one argument of an event. The usual key, `value`, adds nothing to it.
fn counter_name(event_name: &[u8], id: &[u8], key: &[u8]) -> Vec<u8> {
    let key = if key == b"value" { b"" } else { key };
    let parts: Vec<&[u8]> = [event_name, id, key].into_iter().filter(|part| !part.is_empty()).collect();
    parts.join(&b' ')
}
