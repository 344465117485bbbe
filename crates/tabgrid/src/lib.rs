//! Inspect, select, convert, append, deduplicate and join scientific tables and grids.
//!
//! Each command of the `tabgrid` program is one function here. A [`Query`] says what to read, a [`Target`] what
//! to write, and a [`Context`] what the call may use. Each format is a cargo feature; all are on by default.
//!
//! ```
//! use tabgrid::{Query, Target};
//!
//! # let folder = tabgrid::storage::TempDir::create(&tabgrid::default_context())?;
//! # let path = |name: &str| folder.path().join(name).display().to_string();
//! # std::fs::write(path("tides.csv"), "port,level,gauge\nBrest,4.5,a\nLeith,3.25,b\n")?;
//! let context = tabgrid::default_context();
//! let query = Query { vars: vec!["port".into(), "level".into()], ..Query::new([path("tides.csv")]) };
//! let written = tabgrid::convert(&query, &Target::new(path("tides.parquet")), &context)?;
//! assert_eq!((written.rows, written.variables), (Some(2), 2));
//!
//! let dataset = Query::new([path("tides.parquet")]).open(&context)?;
//! let levels = tabgrid::read_all(dataset.source.as_ref(), "level", &context)?;
//! assert_eq!(tabgrid::core::values::to_text(&levels, 1), "3.25");
//! # Ok::<(), tabgrid::Error>(())
//! ```

mod linked;

/// The data model and the contract that a format implements.
pub use tabgrid_core as core;
pub use tabgrid_core::{
    Attribute, Codec, Context, Dimension, Error, ErrorKind, Group, Options, Result, Variable, arrow, formats,
};
/// Layers, planning and fitting, for building further commands.
pub use tabgrid_engine as engine;
pub use tabgrid_engine::{Dataset, InMemory, Query, Target, Written, default_context, default_memory, read_all};
pub use tabgrid_ops::edit::{
    AppendOptions, Appended, Appender, NewVariable, Overlap, Owner, add, append, attr_get, attr_remove, attr_set,
    create, parse_attribute, put,
};
pub use tabgrid_ops::large::{
    DedupOptions, Deduplicated, Destination, How, JoinOptions, Joined, Keep, Matches, Narrowed, Pairs, PartSize,
    Sharded, Shrunk, SortKey, SplitBy, dedup, join, map_pairs, map_parts, shrink, sort, split,
};
pub use tabgrid_ops::{
    Access, Advice, AdviseOptions, Candidate, Checked, Difference, End, Measures, Preview, Stats, Tolerance, Unfit,
    advise, check, convert, convert_in_place, describe_formats, diff, dtype, info, info_json, seconds_text, show,
    stats, stats_from_metadata,
};
#[cfg(feature = "plot")]
pub use tabgrid_plot::{Chart, PlotKind, PlotOptions, plot, report_html, write_report};
#[cfg(feature = "sql")]
pub use tabgrid_sql::{open_sql, sql};
/// Inputs read by range, staged outputs and transactions, for format crates.
pub use tabgrid_storage as storage;
