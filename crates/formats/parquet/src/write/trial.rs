//! Judges from the first values whether a dictionary will pay.

use super::dictionary::Numbers;

/// Values between two looks at a dictionary.
pub const STEP: usize = 4096;
/// The most labels that pay in a row group of the usual size.
const MOST_PAYING: usize = 150_000;
const MOST_LABELS: usize = 1 << 19;

/// Whether `labels` distinct values among `done` of a page's `count` suggest at most `most` in the column.
pub fn suggests_few(labels: usize, done: usize, count: usize, most: usize) -> bool {
    // That many would be expected of values drawn evenly from `most`. Early looks allow for chance.
    let expected = most as f64 * (1.0 - (-(done as f64) / most as f64).exp());
    (labels as f64) < expected + if done < count { 24.0 } else { 0.0 }
}

/// Whether a dictionary of numbers pays on one page.
pub struct Trial {
    /// The labels that it had at the start.
    pub before: usize,
    count: usize,
    most: usize,
}

impl Trial {
    /// For a page of `count` values. The dictionary may have to pay `within` it.
    pub fn new(numbers: &Numbers, count: usize, within: bool) -> Self {
        // A short page, as of a wide table, belongs to a short row group.
        Self { before: numbers.count(), count, most: if within { count } else { MOST_PAYING.min(4 * count) } }
    }

    /// Appends the keys of the page's next values, and says whether the dictionary still pays.
    pub fn goes_on(&self, numbers: &mut Numbers, run: &[i64], keys: &mut Vec<u32>) -> bool {
        numbers.keys_of(run, keys);
        if keys.len() == self.count {
            numbers.end_page(keys);
        }
        let (new, done) = (numbers.count() - self.before, keys.len());
        let pays = match self.before {
            _ if new == 0 => true,
            ..STEP => suggests_few(new, done, self.count, self.most),
            _ => new < STEP.max(done * 7 / 8),
        };
        pays && numbers.count() <= MOST_LABELS
    }

    /// The same for all of them.
    pub fn passes(&self, numbers: &mut Numbers, values: &[i64], keys: &mut Vec<u32>) -> bool {
        values.chunks((values.len() / 4).clamp(STEP / 8, STEP)).all(|run| self.goes_on(numbers, run, keys))
    }
}

#[cfg(test)]
mod tests {
    use super::super::dictionary::Kind;
    use super::*;

    #[test]
    fn a_short_page_opens_a_dictionary_only_if_its_values_repeat() {
        let has_keys = |distinct: i64| {
            let values: Vec<i64> = (0..512).map(|row| (row % distinct) << 40).collect();
            let mut numbers = Numbers::new(&values, Kind::Integer);
            Trial::new(&numbers, values.len(), false).passes(&mut numbers, &values, &mut Vec::new())
        };
        assert_eq!([40, 490].map(has_keys), [true, false]);
    }
}
