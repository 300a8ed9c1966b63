//! The keys and values that an export attaches to a span.

use std::borrow::Cow;

use trace_core::Detail;
use trace_core::read::Process;

/// The value of an argument or a counter.
#[derive(Clone)]
pub enum Value<'a> {
    Int(i64),
    Float(f64),
    Text(Cow<'a, str>),
}

impl Value<'_> {
    /// A number that no format can hold as an integer is written as its digits.
    fn unsigned(value: u64) -> Self {
        i64::try_from(value).map_or_else(|_| Self::Text(value.to_string().into()), Self::Int)
    }
}

#[derive(Clone)]
pub struct Argument<'a> {
    pub key: Cow<'a, str>,
    pub value: Value<'a>,
}

impl<'a> Argument<'a> {
    pub fn new(key: &'a str, value: Value<'a>) -> Self {
        Self { key: key.into(), value }
    }
}

/// The arguments for a span's part in a collective of NCCL's or gloo's. Any other detail has none.
///
/// One kernel may do several collectives. `number` counts those of the span from 1, and is in the keys from the second on.
pub fn of_group_collective(process: &Process, detail: Detail, number: usize) -> Vec<Argument<'_>> {
    let (Detail::IntervalCollective { communicator, operation, root, sequence, .. }
    | Detail::CollectiveEnqueued { communicator, operation, root, sequence }) = detail
    else {
        return Vec::new();
    };
    let mut arguments = vec![
        Argument::new("collective", Value::Text(process.names().get(operation).text.as_str().into())),
        Argument::new("group", Value::Text(group_title(process, communicator))),
        Argument::new("sequence", Value::unsigned(sequence)),
    ];
    if root >= 0 {
        arguments.push(Argument::new("root", Value::Int(root)));
    }
    if let Detail::IntervalCollective { sent_bytes, received_bytes, .. } = detail {
        arguments.push(Argument::new("sent_bytes", Value::unsigned(sent_bytes)));
        arguments.push(Argument::new("received_bytes", Value::unsigned(received_bytes)));
    }
    if number > 1 {
        for argument in &mut arguments {
            argument.key = format!("{}_{number}", argument.key).into();
        }
    }
    arguments
}

/// A communicator's name. One with no name goes by the key that all its members share.
fn group_title(process: &Process, id: u32) -> Cow<'_, str> {
    match process.communicator(id) {
        Some(known) if known.name.is_empty() => format!("{:#x}", known.key).into(),
        Some(known) => known.name.as_str().into(),
        None => "unknown".into(),
    }
}
