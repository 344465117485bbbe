//! The commands for data larger than memory.
