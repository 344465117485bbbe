//! Where bytes come from and go to: inputs read by range, outputs that appear whole, and edits that are
//! transactions. `docs/journal.md` describes the locks, the staging and the journal.
//!
//! This crate knows no format and no network. URLs are served by whichever [`Scheme`] is linked in.

mod disk;
mod edit;
pub mod faults;
mod location;
mod read;
mod scratch;
mod temp;
mod write;

pub use edit::edited::EditedFile;
pub use edit::lock::Lock;
pub use edit::recover::clean_up;
pub use edit::synced::{Replacements, SyncedFile, replace_file};
pub use edit::transaction::Transaction;
pub use location::{Scheme, Uploader, check_key, display_name, exists, is_url, open};
pub use read::packing::{Packing, packing, unpacked, unpacked_blob};
pub use read::reader::{BlobReader, slice};
pub use read::zip::zip_folder;
pub use temp::{LocalCopy, Spool, TempDir, TempFile};
pub use write::destination::Destination;
pub use write::flat::FlatSink;
pub use write::positioned::PositionedFile;
pub use write::staging::{Staging, already_exists};
pub use write::stream::Stream;
