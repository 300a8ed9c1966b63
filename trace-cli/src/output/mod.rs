//! Writing results and messages. Results go to standard output or a file, and all else to standard error.

mod file;
mod messages;
mod progress;
mod results;

pub use file::{folder_of, save};
pub use messages::{say, say_all, typed_path, warn, warn_of_problems};
pub use progress::{with_import_progress, with_progress};
pub use results::{buffered_stdout, print_csv, print_json, print_large_json, print_page};
