//! Judges from the first values whether a dictionary will pay.

/// Values between two looks at a dictionary.
pub const STEP: usize = 4096;
/// The most labels that pay in a row group of the usual size.
pub const MOST_PAYING: usize = 150_000;

/// Whether `labels` distinct values among `done` of a page's `count` suggest at most `most` in the column.
pub fn suggests_few(labels: usize, done: usize, count: usize, most: usize) -> bool {
    // That many would be expected of values drawn evenly from `most`. Early looks allow for chance.
    let expected = most as f64 * (1.0 - (-(done as f64) / most as f64).exp());
    (labels as f64) < expected + if done < count { 24.0 } else { 0.0 }
}
