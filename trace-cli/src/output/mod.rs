//! Writing to the terminal. Results go to standard output, and all else to standard error.

mod messages;
mod progress;
mod results;

pub use messages::{say, say_all, typed_path, warn, warn_of_problems};
pub use progress::{with_import_progress, with_progress};
pub use results::{buffered_stdout, print_csv, print_json, print_large_json, print_page};
