//! The name of the function that a macro is written in.

/// The path of the function in which the function `here` is declared.
///
/// Unlike a closure, such a function has none of the generic arguments around it. So all instances of a generic
/// function have one path, as they have one call site.
pub fn function_around<F: Fn()>(_here: F) -> &'static str {
    let path = std::any::type_name::<F>();
    path.strip_suffix("::here").unwrap_or(path).trim_end_matches("::{{closure}}")
}
