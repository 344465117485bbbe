//! Regions of an array from the bytes that store it, and back. Everything here works on stored bytes.
//!
//! - [`ChunkGrid`] assembles a region from chunks, and cuts one into chunks.
//! - [`Contiguous`] reads and writes a region of an array that is stored in one piece.
//! - [`Chain`] passes a chunk through [`Filter`]s, and [`codec`] has each codec as a plain call.

mod chain;
pub mod codec;
mod contiguous;
mod fetch;
mod filter;
mod grid;
mod scratch;
mod transpose;

pub use chain::Chain;
pub use contiguous::Contiguous;
pub use filter::Filter;
pub use grid::{ChunkGrid, StoredChunk, chunk_name};
pub use scratch::Scratch;
pub use transpose::transpose;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), cases: 128, ..Config::default() }
}
