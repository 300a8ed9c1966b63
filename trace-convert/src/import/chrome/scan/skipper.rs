//! Passing over a value without parsing it.

/// A walk through one text, object or array, which can go on in the next buffer.
#[derive(Default)]
pub struct Skipper {
    depth: usize,
    is_in_text: bool,
    is_after_backslash: bool,
}

impl Skipper {
    /// How many of `bytes` belong to the value, if it ends within them.
    pub fn skip(&mut self, bytes: &[u8]) -> Option<usize> {
        for (index, &byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.is_after_backslash => self.is_after_backslash = false,
                b'\\' => self.is_after_backslash = self.is_in_text,
                b'"' => self.is_in_text = !self.is_in_text,
                b'[' | b'{' if !self.is_in_text => self.depth += 1,
                b']' | b'}' if !self.is_in_text => self.depth = self.depth.saturating_sub(1),
                _ => continue,
            }
            if self.depth == 0 && !self.is_in_text {
                return Some(index + 1);
            }
        }
        None
    }

    pub fn is_in_text(&self) -> bool {
        self.is_in_text
    }
}
