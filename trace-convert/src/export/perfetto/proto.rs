//! Perfetto's protobuf messages, with only the fields that we write.

/// The field of a `Trace` that repeats its packets. A file is that field again and again.
pub const PACKET_FIELD: u32 = 1;

/// The values of [`Event::kind`].
pub mod event_kind {
    pub const BEGIN: i32 = 1;
    pub const END: i32 = 2;
    pub const INSTANT: i32 = 3;
    pub const COUNTER: i32 = 4;
}

/// The values of [`Packet::flags`].
pub mod packet_flag {
    /// The packet is the first of its sequence, and so no names are interned yet.
    pub const CLEARS_INTERNED: u32 = 1;
    /// The packet uses interned names.
    pub const NEEDS_INTERNED: u32 = 2;
}

/// The [`PerfSample::cpu_mode`] of a sample in user code.
pub const USER_MODE: i32 = 2;

macro_rules! messages {
    ($($name:ident { $($(#[$encoding:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name { $($(#[$encoding])* pub $field: $type,)* }
    )*};
}

messages! {
    Packet {
        #[prost(uint64, optional, tag = "8")] timestamp: Option<u64>,
        #[prost(uint32, tag = "10")] sequence: u32,
        #[prost(message, optional, tag = "11")] event: Option<Event>,
        #[prost(message, optional, tag = "12")] interned: Option<Interned>,
        #[prost(uint32, tag = "13")] flags: u32,
        #[prost(message, optional, tag = "60")] track: Option<TrackDescriptor>,
        #[prost(message, optional, tag = "66")] sample: Option<PerfSample>,
    }
    Interned {
        #[prost(message, repeated, tag = "2")] names: Vec<Name>,
        #[prost(message, repeated, tag = "5")] function_names: Vec<Name>,
        #[prost(message, repeated, tag = "6")] frames: Vec<Frame>,
        #[prost(message, repeated, tag = "7")] callstacks: Vec<Callstack>,
        #[prost(message, repeated, tag = "17")] mapping_paths: Vec<Name>,
        #[prost(message, repeated, tag = "19")] mappings: Vec<Mapping>,
    }
    Mapping {
        #[prost(uint64, tag = "1")] id: u64,
        #[prost(uint64, repeated, packed = "false", tag = "7")] path_ids: Vec<u64>,
    }
    Frame {
        #[prost(uint64, tag = "1")] id: u64,
        #[prost(uint64, tag = "2")] function_name_id: u64,
        #[prost(uint64, tag = "3")] mapping_id: u64,
    }
    Callstack {
        #[prost(uint64, tag = "1")] id: u64,
        #[prost(uint64, repeated, packed = "false", tag = "2")] frame_ids: Vec<u64>,
    }
    PerfSample {
        #[prost(uint32, tag = "2")] pid: u32,
        #[prost(uint32, tag = "3")] tid: u32,
        #[prost(uint64, tag = "4")] callstack_id: u64,
        #[prost(int32, tag = "5")] cpu_mode: i32,
    }
    Name {
        #[prost(uint64, tag = "1")] id: u64,
        #[prost(string, required, tag = "2")] text: String,
    }
    TrackDescriptor {
        #[prost(uint64, tag = "1")] id: u64,
        #[prost(string, tag = "2")] name: String,
        #[prost(message, optional, tag = "3")] process: Option<ProcessDescriptor>,
        #[prost(message, optional, tag = "4")] thread: Option<ThreadDescriptor>,
        #[prost(uint64, tag = "5")] parent: u64,
        #[prost(message, optional, tag = "8")] counter: Option<()>,
    }
    ProcessDescriptor {
        #[prost(int32, tag = "1")] pid: i32,
        #[prost(string, tag = "6")] name: String,
    }
    ThreadDescriptor {
        #[prost(int32, tag = "1")] pid: i32,
        #[prost(int32, tag = "2")] tid: i32,
        #[prost(string, tag = "5")] name: String,
    }
    Event {
        #[prost(message, repeated, tag = "4")] annotations: Vec<Annotation>,
        #[prost(int32, tag = "9")] kind: i32,
        #[prost(uint64, tag = "10")] name_id: u64,
        #[prost(uint64, tag = "11")] track: u64,
        #[prost(int64, optional, tag = "30")] int_value: Option<i64>,
        #[prost(double, optional, tag = "44")] double_value: Option<f64>,
        #[prost(fixed64, repeated, packed = "false", tag = "47")] flows: Vec<u64>,
    }
    Annotation {
        #[prost(int64, optional, tag = "4")] int_value: Option<i64>,
        #[prost(double, optional, tag = "5")] double_value: Option<f64>,
        #[prost(string, optional, tag = "6")] text: Option<String>,
        #[prost(string, required, tag = "10")] name: String,
    }
}
