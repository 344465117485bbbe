//! The suite that every format passes. What a format declares chooses what is asked of it: a capability
//! that it has must work, and one that it lacks must be refused.
//!
//! A format's crate runs it with `#[cfg(test)] tabgrid_conformance::suite!("name");`.
//! Each check panics when it fails.

mod bench;
mod edits;
mod pairs;
mod refusals;
mod round_trips;
mod samples;
mod shown;

pub use edits::{appends_are_transactions, attribute_edits_are_transactions, region_writes_are_transactions};
pub use pairs::{Outcome, convert_pair};
pub use refusals::{cut_files_are_reported, every_type_is_kept_or_refused, what_it_cannot_hold_is_refused};
pub use round_trips::{codecs_and_selections_work, values_come_back};
pub use shown::shown;

/// Defines the conformance tests of the writable format with this name.
#[macro_export]
macro_rules! suite {
    ($format:literal) => {
        $crate::suite!($format as conformance);
    };
    ($format:literal as $module:ident) => {
        mod $module {
            $crate::suite!(@tests $format:
                values_come_back codecs_and_selections_work every_type_is_kept_or_refused
                what_it_cannot_hold_is_refused cut_files_are_reported appends_are_transactions
                region_writes_are_transactions attribute_edits_are_transactions);
        }
    };
    (@tests $format:literal: $($check:ident)*) => {$(
        #[test]
        fn $check() -> $crate::Result<()> {
            $crate::$check($format)
        }
    )*};
}

#[doc(hidden)]
pub use tabgrid_core::Result;
