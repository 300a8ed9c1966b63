//! What a span's attributes say about a collective.

use trace_core::text::STEP_KEY;
use trace_core::{Detail, NameId};

use crate::import::spans::{Texts, unpack};

/// The names of two fields in the payloads of NCCL's NVTX ranges.
pub const COMMUNICATOR_KEY: &str = "NCCL communicator ID";
pub const MESSAGE_BYTES_KEY: &str = "Message size [bytes]";

/// A group that claims more members than this is damage.
pub const MAX_GROUP_SIZE: u32 = 1 << 20;

/// One of PyTorch's process groups, as a file's header lists it.
#[derive(Clone)]
pub struct ProcessGroup {
    pub name: String,
    /// The members. A list that is too long for PyTorch's liking is empty.
    pub ranks: Vec<u32>,
}

/// The attributes of one span.
pub struct Arguments<'a> {
    pub words: &'a [u64],
    pub texts: &'a Texts,
}

impl<'a> Arguments<'a> {
    fn details(&self) -> impl Iterator<Item = Detail> {
        unpack(self.words).map(|unpacked| unpacked.detail)
    }

    fn is_key(&self, key: NameId, wanted: &str) -> bool {
        self.texts.get(key) == wanted
    }

    pub fn number(&self, wanted: &str) -> Option<u64> {
        self.details().find_map(|detail| match detail {
            Detail::AttributeInt { key, value } if self.is_key(key, wanted) => Some(value as u64),
            _ => None,
        })
    }

    pub fn text(&self, wanted: &str) -> Option<&'a str> {
        self.details().find_map(|detail| match detail {
            Detail::AttributeText { key, value } if self.is_key(key, wanted) => Some(self.texts.get(value)),
            _ => None,
        })
    }

    pub fn step(&self) -> Option<u64> {
        self.number(STEP_KEY)
    }

    /// The correlation of a call, or of the work that it launched.
    pub fn link(&self) -> Option<u64> {
        self.details().find_map(|detail| match detail {
            Detail::LinkSource { link } | Detail::LinkTarget { link } => Some(link),
            _ => None,
        })
    }

    /// The bytes of so many elements as the attribute `key` counts.
    pub fn bytes_of_elements(&self, key: &str) -> Option<u64> {
        self.number(key)?.checked_mul(element_bytes(self.text("dtype")?)?)
    }

    /// The bytes of an operator's input tensors, which `record_shapes` gives as `[[8,3],[5]]` and `["float","long"]`.
    pub fn input_bytes(&self) -> Option<u64> {
        let shapes: Vec<Vec<u64>> = serde_json::from_str(self.text("Input Dims")?).ok()?;
        let types: Vec<String> = serde_json::from_str(self.text("Input type")?).ok()?;
        let mut sum = 0_u64;
        for (shape, element) in shapes.iter().zip(&types) {
            let bytes =
                shape.iter().try_fold(element_bytes(element)?, |bytes, &len| bytes.checked_mul(len))?;
            sum = sum.checked_add(bytes)?;
        }
        Some(sum)
    }
}

/// The ranks in a list such as `[0, 2, 4]`. There are none if the list is shortened by `...`.
pub fn parse_ranks(list: &str) -> Vec<u32> {
    serde_json::from_str(list).unwrap_or_default()
}

/// The size of a tensor's element, by PyTorch's name for its type or by that of C++.
fn element_bytes(name: &str) -> Option<u64> {
    let name = name.trim_start_matches("c10::").to_ascii_lowercase();
    Some(match name.as_str() {
        "bool" | "byte" | "char" | "signed char" | "unsigned char" => 1,
        _ if name.starts_with("float8") => 1,
        "half" | "bfloat16" | "short" | "short int" => 2,
        "float" | "int" => 4,
        "double" | "long" | "long int" | "complexfloat" | "complex<float>" => 8,
        "complexdouble" | "complex<double>" => 16,
        _ => return None,
    })
}
