//! R's vectors as Arrow arrays and back, for the formats that store them: fst and RDS.
//!
//! R has no null: it sets aside one value of each type as `NA`. Invariant: a real value is never written as `NA`,
//! and a time is never rounded on its way out, unless the user accepts the loss.

mod decode;
mod encode;
mod factor;
mod frame;
mod text;
mod types;

pub use encode::Encoder;
pub use factor::{Levels, ORDERED, factor};
pub use frame::{ReadColumn, ReadSettings, parts};
pub use text::{Charset, TextBuilder, writable_text};
pub use types::{Class, NA_INTEGER, Storage, TYPES, VectorType};
