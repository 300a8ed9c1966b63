//! Linker settings for `librtrace`.

fn main() {
    // With one name, a preloaded copy and a linked one are the same library to the loader.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librtrace.so");
    // Its thread and its exit hooks outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
