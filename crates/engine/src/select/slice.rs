//! The text of `--slice` and `--row-groups`, by Python's index rules.

use std::ops::Range;
use std::sync::Arc;

use tabgrid_core::{Dimension, Error, Result};

/// The parsed entries of a slice: `time=0:10,lat=5` or `-1,:,5`.
#[derive(Clone, Debug)]
pub struct Slice(Vec<(Option<String>, Entry)>);

#[derive(Clone, Copy, Debug)]
enum Entry {
    Index(i64),
    Range { start: Option<i64>, stop: Option<i64>, step: i64 },
    Ellipsis,
}

/// The indices chosen along one dimension.
#[derive(Clone, Debug, PartialEq)]
pub enum Axis {
    /// One index; the dimension goes.
    Point(u64),
    Steps {
        start: u64,
        step: i64,
        count: u64,
    },
    List(Arc<[u64]>),
}

impl Axis {
    pub fn all(size: u64) -> Self {
        Self::Steps { start: 0, step: 1, count: size }
    }

    /// These indices, which rise.
    pub fn of(indices: Vec<u64>) -> Self {
        match indices[..] {
            [first, .., last] if last - first + 1 != indices.len() as u64 => Self::List(indices.into()),
            _ => Self::Steps { start: indices.first().copied().unwrap_or(0), step: 1, count: indices.len() as u64 },
        }
    }

    pub fn count(&self) -> u64 {
        match self {
            Self::Point(_) => 1,
            Self::Steps { count, .. } => *count,
            Self::List(indices) => indices.len() as u64,
        }
    }

    /// The index that the `n`th choice stands for.
    pub fn at(&self, n: u64) -> u64 {
        match self {
            Self::Point(index) => *index,
            Self::Steps { start, step, .. } => start.wrapping_add_signed(step.wrapping_mul(n as i64)),
            Self::List(indices) => indices[n as usize],
        }
    }

    /// Its indices as one range, if they are neighbours in rising order.
    pub fn as_range(&self) -> Option<Range<u64>> {
        match self {
            Self::Point(index) => Some(*index..index + 1),
            Self::Steps { start, step, count } if *step == 1 || *count <= 1 => Some(*start..start + count),
            _ => None,
        }
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        let bound = |text: &str| if text.trim().is_empty() { Some(None) } else { text.trim().parse().ok().map(Some) };
        Some(match text.split(':').collect::<Vec<_>>()[..] {
            [only] if only.trim() == "..." => Self::Ellipsis,
            [index] => Self::Index(bound(index)??),
            [start, stop] => Self::Range { start: bound(start)?, stop: bound(stop)?, step: 1 },
            [start, stop, step] => Self::Range {
                start: bound(start)?,
                stop: bound(stop)?,
                step: Some(bound(step)?.unwrap_or(1)).filter(|step| *step != 0)?,
            },
            _ => return None,
        })
    }

    /// With `grows`, bounds past the end stand as they are.
    fn resolve(self, name: &str, size: u64, grows: bool) -> Result<Axis> {
        let size = i128::from(size);
        let from_end = |index: i64| i128::from(index) + if index < 0 { size } else { 0 };
        let limit = if grows { i128::from(i64::MAX) } else { size };
        match self {
            Self::Ellipsis => Ok(Axis::all(size as u64)),
            Self::Index(index) if (0..limit).contains(&from_end(index)) => Ok(Axis::Point(from_end(index) as u64)),
            Self::Index(index) => {
                Err(Error::usage(format!("the index {index} is outside `{name}`, which has {size} entries")))
            }
            Self::Range { start, stop, step } => {
                let (low, high, first, last) =
                    if step > 0 { (0, limit, 0, size) } else { (-1, size - 1, size - 1, -1) };
                let clamp =
                    |bound: Option<i64>, default| bound.map_or(default, |bound| from_end(bound).clamp(low, high));
                let (start, stop, wide) = (clamp(start, first), clamp(stop, last), i128::from(step));
                let count = ((stop - start + wide - wide.signum()) / wide).max(0);
                Ok(Axis::Steps { start: start.max(0) as u64, step, count: count as u64 })
            }
        }
    }
}

impl Slice {
    pub fn parse(text: &str) -> Result<Self> {
        let entries = text.trim().trim_start_matches('[').trim_end_matches(']').split(',').map(|item| {
            let (name, index) =
                item.rsplit_once('=').map_or((None, item), |(name, index)| (Some(name.trim().to_owned()), index));
            let wrong = || {
                Error::usage(format!("`{item}` is not an index or a range")).help("write 5, -1, 0:10, ::2 or time=0:10")
            };
            Ok((name, Entry::parse(index).ok_or_else(wrong)?))
        });
        entries.collect::<Result<_>>().map(Self)
    }

    /// Whether any entry goes by position rather than by name.
    pub fn has_positions(&self) -> bool {
        self.0.iter().any(|(name, _)| name.is_none())
    }

    /// The names of the dimensions that it names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|(name, _)| name.as_deref())
    }

    /// Whether it can be resolved without knowing the size: no bound counts from the end.
    pub(crate) fn counts_from_start(&self) -> bool {
        self.0.iter().all(|(_, entry)| match *entry {
            Entry::Range { start, stop, step } => step > 0 && start.unwrap_or(0) >= 0 && stop.unwrap_or(0) >= 0,
            Entry::Index(_) => false,
            Entry::Ellipsis => true,
        })
    }

    /// The choice along each of a variable's dimensions. Names that it lacks are ignored.
    /// With `may_grow`, an unlimited dimension may be passed.
    pub fn resolve(&self, dimensions: &[Dimension], may_grow: bool) -> Result<Vec<Axis>> {
        let mut by_position: Vec<Entry> =
            self.0.iter().filter(|(name, _)| name.is_none()).map(|(_, entry)| *entry).collect();
        if let Some(at) = by_position.iter().position(|entry| matches!(entry, Entry::Ellipsis)) {
            let skipped = (dimensions.len() + 1).saturating_sub(by_position.len());
            by_position.splice(at..=at, vec![Entry::Ellipsis; skipped]);
        }
        if by_position.len() > dimensions.len() {
            return Err(Error::usage(format!(
                "the slice has {} entries for {} dimensions",
                by_position.len(),
                dimensions.len()
            )));
        }
        let each = dimensions.iter().enumerate().map(|(axis, dimension)| {
            let named = self.0.iter().find(|(name, _)| name.as_ref() == Some(&dimension.name)).map(|(_, entry)| entry);
            let entry = named.or(by_position.get(axis)).unwrap_or(&Entry::Ellipsis);
            entry.resolve(&dimension.name, dimension.extent(), may_grow && dimension.unlimited)
        });
        each.collect()
    }

    /// Every entry as a choice among the same `size` things.
    pub(crate) fn each(&self, what: &str, size: u64) -> Result<Vec<Axis>> {
        self.0.iter().map(|(_, entry)| entry.resolve(what, size, false)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(text: &str) -> Vec<u64> {
        let axis = Slice::parse(text).unwrap().resolve(&[Dimension::new("x", 5)], false).unwrap().remove(0);
        (0..axis.count()).map(|n| axis.at(n)).collect()
    }

    #[test]
    fn indices_follow_pythons_rules() {
        assert_eq!(chosen("-1"), [4]);
        assert_eq!(chosen("x=1:99:2"), [1, 3]);
        assert_eq!(chosen("::-2"), [4, 2, 0]);
        assert_eq!(chosen("-99:2"), [0, 1]);
        assert_eq!(chosen("3:-99:-1"), [3, 2, 1, 0]);
        assert!(chosen("3:1").is_empty());
    }
}
