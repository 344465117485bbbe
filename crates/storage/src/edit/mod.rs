//! Changes to data that exists.

pub mod edited;
pub mod journal;
pub mod lock;
pub mod past;
pub mod plan;
pub mod recover;
pub mod synced;
pub mod target;
pub mod transaction;
