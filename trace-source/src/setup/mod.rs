//! All that decides what a timeline shows, as it is remembered and as flags give it.

mod arrangement;
mod error;
mod row_key;
mod view;

pub use arrangement::{Arrangement, Layout, Order};
pub use error::ParseSetupError;
pub use row_key::RowKey;
pub use view::Setup;
