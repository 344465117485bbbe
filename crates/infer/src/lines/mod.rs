//! What the formats made of lines share: reading text in parallel runs, tables of cells, and writing text.
//!
//! [`TextFile`] gives a file's text as UTF-8 and cuts it into [`Run`]s of whole records. A format whose records
//! are rows of cells supplies a [`Splitter`], and [`TextTable`] does the rest. [`TextOutput`] writes and appends.

mod cut;
mod decode;
mod file;
mod grid;
pub mod masks;
mod notes;
mod output;
mod page;
mod parts;
mod run;
mod survey;
mod table;
mod top;

pub use cut::{Cutting, Lines, Records, Runs};
pub use decode::view_of;
pub use file::{TextFile, as_utf8};
pub use grid::{Fault, Grid, Spans, Splitter, unquote};
pub use output::TextOutput;
pub use page::Page;
pub use parts::PartSizes;
pub use run::{Chunk, Run};
pub use table::{DELIMITED, Outline, TextTable};
pub use top::Top;
