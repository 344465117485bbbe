//! Finds the columns: they part where every line, the header too, has a space.

use std::ops::Range;

/// The character positions at which some line has more than a space.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ink(Vec<bool>);

impl Ink {
    pub fn of(line: &str) -> Self {
        let mut ink = Self::default();
        ink.add(0, line);
        ink
    }

    /// Adds text that starts at the position `at`.
    pub fn add(&mut self, at: usize, text: &str) {
        let is_ascii = text.is_ascii();
        let end = at + if is_ascii { text.len() } else { text.chars().count() };
        self.0.resize(self.0.len().max(end), false);
        let marks = self.0[at..].iter_mut();
        if is_ascii {
            marks.zip(text.bytes()).for_each(|(mark, byte)| *mark |= byte != b' ');
        } else {
            marks.zip(text.chars()).for_each(|(mark, character)| *mark |= character != ' ');
        }
    }

    /// Adds another's marks, moved right by `at`.
    pub fn merge(&mut self, at: usize, other: &Self) {
        self.0.resize(self.0.len().max(at + other.0.len()), false);
        self.0[at..].iter_mut().zip(&other.0).for_each(|(mark, other)| *mark |= other);
    }

    /// The length of the longest line.
    pub fn width(&self) -> usize {
        self.0.len()
    }

    fn touches(&self, span: &Range<usize>) -> bool {
        self.0.get(span.start..span.end.min(self.width())).is_some_and(|marks| marks.contains(&true))
    }

    fn stretches(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let stretch = |marks: &[bool]| {
            end += marks.len();
            marks[0].then_some(end - marks.len()..end)
        };
        self.0.chunk_by(bool::eq).filter_map(stretch).collect()
    }
}

/// The position at which each column starts.
///
/// Under a header, a stretch with no name one space after a column is a later word of its text, and one with no
/// data is a later word of its name. A first stretch with no name is a column, as a data frame's index is.
pub(crate) fn starts(header: Option<&Ink>, rows: &Ink) -> Vec<usize> {
    let mut all = rows.clone();
    header.inspect(|header| all.merge(0, header));
    let mut columns: Vec<Range<usize>> = Vec::new();
    for stretch in all.stretches() {
        let continues = |last: &Range<usize>, header: &Ink| {
            let is_part =
                !header.touches(&stretch) || (rows.width() > 0 && !(rows.touches(&stretch) && rows.touches(last)));
            stretch.start == last.end + 1 && is_part
        };
        match columns.last_mut().zip(header) {
            Some((last, header)) if continues(last, header) => last.end = stretch.end,
            _ => columns.push(stretch),
        }
    }
    let mut starts: Vec<usize> = columns.iter().map(|column| column.start).collect();
    starts.iter_mut().take(1).for_each(|first| *first = 0);
    starts
}

/// The columns that a line of dashes under the header shows, as database shells print it.
pub(crate) fn starts_by_ruler(line: &str) -> Option<Vec<usize>> {
    let is_ruler = line.contains("--") && line.bytes().all(|byte| matches!(byte, b'-' | b' '));
    is_ruler.then(|| starts(None, &Ink::of(line)))
}
