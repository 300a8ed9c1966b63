//! What a span's `cat` says. Kineto, which is PyTorch's profiler, and our own export give it a meaning.

use std::borrow::Cow;

use trace_core::Category;

use super::fields::Fields;
use super::locations::Usage;
use crate::import::spans::RegionClass;

/// What our own export puts before a category's label.
const OWN_PREFIX: &[u8] = b"rtrace.";

const PYTHON_FRAME: &[u8] = b"python_function";

/// What a `cat` says about its span and its location.
pub struct Labelled {
    pub class: RegionClass,
    pub usage: Usage,
    /// Whether the span belongs to a device runtime that has no paradigm of its own here.
    pub is_of_other_runtime: bool,
}

/// `None` if the span's `cat` is none that we know.
#[inline]
pub fn interpret(fields: &Fields) -> Option<Labelled> {
    let classed = |class, usage| Labelled { class, usage, is_of_other_runtime: false };
    let labelled = |category, usage| classed(RegionClass::of(category), usage);
    let of_other_runtime =
        |category, usage| Labelled { is_of_other_runtime: true, ..labelled(category, usage) };
    Some(match fields.category.bytes {
        b"kernel" | b"Kernel" => labelled(Category::Kernel, Usage::Stream),
        b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset" => labelled(Category::Copy, Usage::Stream),
        b"gpu_user_annotation" | b"cuda_sync" | b"cuda_profiler_range" => {
            classed(RegionClass::BRACKET, Usage::Stream)
        }
        PYTHON_FRAME => classed(RegionClass::PYTHON, Usage::Unknown),
        // Kineto gives HIP's calls these categories too.
        b"cuda_runtime" | b"cuda_driver" => labelled(Category::DeviceApi, Usage::DeviceCalls),
        b"mtia_ccp_events" => of_other_runtime(Category::Kernel, Usage::Stream),
        b"mtia_runtime" | b"xpu_runtime" => of_other_runtime(Category::DeviceApi, Usage::DeviceCalls),
        b"cpu_op" => labelled(Category::User, Usage::Operators),
        // PyTorch's older names are common words, so its arguments must be there too.
        b"Runtime" if fields.correlation.is_some() => labelled(Category::DeviceApi, Usage::DeviceCalls),
        b"Operator" if fields.args.get("External id").is_some() => labelled(Category::User, Usage::Operators),
        other => {
            let label = other.strip_prefix(OWN_PREFIX)?;
            let category = Category::ALL.into_iter().find(|category| category.label().as_bytes() == label)?;
            labelled(category, Usage::Unknown)
        }
    })
}

/// Whether a span is the one that PyTorch puts around its whole recording.
#[inline]
pub fn is_capture(fields: &Fields) -> bool {
    fields.category.bytes == b"Trace" && fields.name.bytes.starts_with(b"PyTorch Profiler")
}

/// Whether an event is from our own export, whose names are as they were recorded.
#[inline]
pub fn is_our_own(fields: &Fields) -> bool {
    fields.category.bytes.starts_with(OWN_PREFIX)
}

/// A span's name. That of a Python frame loses its object's address, which differs from call to call and from rank to rank:
/// `<built-in method get of dict object at 0x7f1b>`.
#[inline]
pub fn without_address<'a>(name: &'a [u8], fields: &Fields) -> Cow<'a, [u8]> {
    if fields.category.bytes == PYTHON_FRAME
        && name.ends_with(b">")
        && let Some(at) = memchr::memmem::rfind(name, b" at 0x")
    {
        return [&name[..at], b">"].concat().into();
    }
    name.into()
}

/// Whether an instant is one of the two that PyTorch puts at the ends of its recording, on threads that do not exist.
#[inline]
pub fn is_edge_of_capture(fields: &Fields) -> bool {
    matches!(fields.name.bytes, b"Iteration Start: PyTorch Profiler" | b"Record Window End")
}
