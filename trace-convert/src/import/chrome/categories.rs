//! What a span's `cat` says. Kineto, which is PyTorch's profiler, and our own export give it a meaning.

use trace_core::Category;

use super::fields::Fields;
use super::locations::Usage;

/// What our own export puts before a category's label.
const OWN_PREFIX: &[u8] = b"rtrace.";

/// What a `cat` says about its span and its location.
pub struct Labelled {
    pub category: Category,
    pub usage: Usage,
    /// Whether the span belongs to a device runtime that has no paradigm of its own here.
    pub is_of_other_runtime: bool,
}

/// `None` if the span's `cat` is none that we know.
#[inline]
pub fn interpret(fields: &Fields) -> Option<Labelled> {
    let labelled = |category, usage| Labelled { category, usage, is_of_other_runtime: false };
    let of_other_runtime = |category, usage| Labelled { category, usage, is_of_other_runtime: true };
    Some(match fields.category.bytes {
        b"kernel" | b"Kernel" => labelled(Category::Kernel, Usage::Stream),
        b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset" => labelled(Category::Copy, Usage::Stream),
        b"gpu_user_annotation" | b"cuda_sync" | b"cuda_profiler_range" => {
            labelled(Category::User, Usage::Stream)
        }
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
