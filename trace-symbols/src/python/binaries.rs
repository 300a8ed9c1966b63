//! Telling the interpreter, and Python's source files, from other binaries.

/// The id of a trace's binary that stands for a Python source file. Its addresses only number the sampled lines.
pub const SOURCE_ID: &str = "python";

/// Whether a path is that of CPython's executable or library, such as `python3.13` or `libpython3.13.so.1.0`.
pub fn is_interpreter(path: &[u8]) -> bool {
    let file_name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let stem = file_name.strip_prefix(b"lib").unwrap_or(file_name);
    stem.strip_prefix(b"python").is_some_and(|version| version.first().is_none_or(u8::is_ascii_digit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extensions_are_no_interpreters() {
        for path in ["python", "/usr/bin/python3.13t", "/opt/lib/libpython3.12.so.1.0"] {
            assert!(is_interpreter(path.as_bytes()), "{path}");
        }
        for path in ["/lib/python3.12/_json.so", "libtorch_python.so", "python_bindings.so", ""] {
            assert!(!is_interpreter(path.as_bytes()), "{path}");
        }
    }
}
