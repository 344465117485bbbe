//! What does not fit in memory goes to a [`Shelf`](tabgrid_engine::Shelf), whose file has no name and so
//! cannot be left behind.
//!
//! Rows are either dealt into piles by the hash of their key, so that equal keys meet, or sorted in runs that
//! are then merged. Both keep rows with equal keys in their order.

mod merge;
mod piles;
mod radix;
mod runs;

pub(super) use piles::{Pile, deal, piles_for};
pub(super) use runs::{Order, order_by, sorted};
