//! Running code as the library is loaded.

/// Has the loader call `$function`, an `extern "C" fn()`, as it loads the library.
///
/// A lower priority runs earlier. The writer's own constructor has 80, and the one that starts this library 90, which
/// is written `"00090"`. All are below 101, so in a static link they come before the program's own constructors.
/// With no priority, the function runs once the library has started, which is what an adapter wants.
macro_rules! on_load {
    ($function:path) => {
        $crate::runtime::constructor::on_load!($function, priority = "00091");
    };
    ($function:path, priority = $priority:literal) => {
        #[allow(unsafe_code)]
        const _: () = {
            #[used]
            #[unsafe(link_section = concat!(".init_array.", $priority))]
            static CONSTRUCTOR: extern "C" fn() = $function;
        };
    };
}
pub(crate) use on_load;
