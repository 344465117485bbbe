//! The read that matters to the user, and the chunks that suit it.

use std::str::FromStr;

use tabgrid_core::{Error, Group, Region, Result, Variable, split_path};
use tabgrid_engine::cf::Clock;
use tabgrid_engine::grow_block;

/// Large enough to compress well, and small enough that a read wastes little.
const CHUNK_BYTES: u64 = 1 << 20;
/// How many neighbouring rows [`Access::Rows`] reads.
pub(super) const ROWS: u64 = 1000;

/// How the data will mostly be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A run of whole rows, or one index of a grid's first dimension.
    Rows,
    /// A quarter of the columns, or one variable of a grid, in full.
    Columns,
    /// The last two dimensions at one index of the others.
    Maps,
    /// All times at one point.
    Series,
}

impl Access {
    pub const ALL: [Self; 4] = [Self::Rows, Self::Columns, Self::Maps, Self::Series];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rows => "rows",
            Self::Columns => "columns",
            Self::Maps => "maps",
            Self::Series => "series",
        }
    }
}

impl FromStr for Access {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|access| access.name() == text);
        known.ok_or_else(|| Error::unknown("access", text, Self::ALL.map(Self::name)))
    }
}

/// An [`Access`] as it applies to one dataset.
pub(super) struct Probe {
    pub access: Option<Access>,
    /// The largest array and its path; `None` where no variable has two dimensions.
    pub main: Option<(String, Variable)>,
    /// By dimension of that array, whether the read takes all of it rather than one index.
    spans: Vec<bool>,
}

impl Probe {
    pub fn new(tree: &Group, access: Option<Access>) -> Result<Self> {
        let arrays = tree.all_variables().into_iter().rev().filter(|(_, it)| it.dimensions.len() > 1);
        let Some((path, main)) = arrays.max_by_key(|(_, it)| it.cells().saturating_mul(it.value_bytes())) else {
            return match access {
                Some(access @ (Access::Maps | Access::Series)) => {
                    Err(Error::usage(format!("it has no grid to read {} from", access.name()))
                        .help("use `--access rows` or `--access columns`, or make a grid with `--dims`"))
                }
                _ => Ok(Self { access, main: None, spans: Vec::new() }),
            };
        };
        let is_time = |name: &str| {
            let coordinate = tree.coordinate(split_path(&path).0, name).and_then(|path| tree.find_variable(&path));
            coordinate.is_some_and(|it| it.data_type.is_temporal() || Clock::of(it).is_some())
        };
        let (rank, time) = (main.dimensions.len(), main.dimensions.iter().position(|it| is_time(&it.name)));
        let plane: Vec<usize> = (0..rank).rev().filter(|axis| Some(*axis) != time).take(2).collect();
        let spans = |axis: usize| match access {
            None | Some(Access::Columns) => true,
            Some(Access::Rows) => axis > 0,
            Some(Access::Maps) => plane.contains(&axis),
            Some(Access::Series) => axis == time.unwrap_or(0),
        };
        Ok(Self { access, spans: (0..rank).map(spans).collect(), main: Some((path, main.clone())) })
    }

    pub fn description(&self) -> String {
        match (self.access, &self.main) {
            (None, _) => "everything".into(),
            (Some(Access::Rows), None) => format!("{ROWS} rows"),
            (Some(_), None) => "a quarter of the columns".into(),
            (Some(Access::Rows), Some((path, _))) => format!("one row of `{path}`"),
            (Some(Access::Columns), Some((path, _))) => format!("all of `{path}`"),
            (Some(Access::Maps), Some((path, _))) => format!("one map of `{path}`"),
            (Some(Access::Series), Some((path, _))) => format!("one series of `{path}`"),
        }
    }

    /// What is read of the main array, or of a sample of it with this `shape`.
    pub fn region(&self, shape: &[u64]) -> Region {
        shape.iter().zip(&self.spans).map(|(&size, &all)| if all { 0..size } else { size / 2..size / 2 + 1 }).collect()
    }

    /// The cells that the read decodes from an array of this `shape` in these `chunks`.
    pub fn decoded_cells(&self, shape: &[u64], chunks: &[u64]) -> f64 {
        let along =
            |((&size, &chunk), &all): ((&u64, &u64), &bool)| if all { size } else { chunk.min(size) }.max(1) as f64;
        shape.iter().zip(chunks).zip(&self.spans).map(along).product()
    }

    /// Chunks of the main array that lie along the read.
    pub fn chunks(&self) -> Option<Vec<u64>> {
        let (_, main) = self.main.as_ref()?;
        let (shape, cells) = (main.shape(), CHUNK_BYTES / main.value_bytes());
        let spanned: Vec<u64> = shape.iter().zip(&self.spans).map(|(&size, &all)| if all { size } else { 1 }).collect();
        let mut chunks = grow_block(&vec![1; shape.len()], &spanned, cells);
        // Reads of neighbouring points share a chunk best if it is about square across the read.
        let mut across: Vec<usize> = (0..shape.len()).filter(|&axis| !self.spans[axis]).collect();
        across.sort_by_key(|&axis| shape[axis]);
        for (done, &axis) in across.iter().enumerate() {
            let room = (cells / 4) as f64 / chunks.iter().product::<u64>() as f64;
            chunks[axis] = (room.powf(1.0 / (across.len() - done) as f64) as u64).min(shape[axis]).max(1);
        }
        Some(chunks)
    }

    /// The value of `--chunks` that gives the main array this shape.
    pub fn spelled(&self, chunks: &[u64]) -> String {
        let dimensions = self.main.iter().flat_map(|(_, main)| &main.dimensions);
        let has_names = dimensions.clone().all(|it| !it.anonymous && !it.name.contains([',', '=', ' ']));
        let each = dimensions
            .zip(chunks)
            .map(|(it, size)| if has_names { format!("{}={size}", it.name) } else { size.to_string() });
        each.collect::<Vec<_>>().join(",")
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::DataType;
    use tabgrid_core::Dimension;

    use super::*;

    fn chunks_for(access: Access) -> String {
        let dimensions = [("time", 1024), ("lat", 500), ("lon", 1000)].map(|(name, size)| Dimension::new(name, size));
        let tree = Group::of_variables(vec![Variable::new("t", DataType::Float32, dimensions.into())]);
        let probe = Probe::new(&tree, Some(access)).unwrap();
        probe.spelled(&probe.chunks().unwrap())
    }

    #[test]
    fn chunks_lie_along_the_read() {
        assert_eq!(chunks_for(Access::Maps), "time=1,lat=250,lon=1000");
        assert_eq!(chunks_for(Access::Series), "time=1024,lat=8,lon=8");
    }
}
