//! One module per command. Each is one call that the command line and Python pass their arguments to.

mod convert;
pub mod edit;
mod formats;
mod info;
pub mod large;

pub use convert::{convert, convert_in_place};
pub use formats::describe_formats;
pub use info::{dtype, info, info_json};
