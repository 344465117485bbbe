//! `sql`, `--where` and `--with`, on DataFusion. No other crate depends on it.
//!
//! The meanings differ from DataFusion's own in four ways: names keep their case, integers never wrap,
//! NaN is missing, and a literal takes the type of the float column that it is compared with.

mod errors;
mod expression;
mod functions;
mod grouping;
mod kernels;
mod meanings;
mod naming;
mod numbering;
mod pruning;
mod query;
mod selection;
mod session;
mod table;

pub use query::{open_sql, sql};

tabgrid_core::inventory::submit! {
    tabgrid_engine::Compiler(expression::compile)
}
