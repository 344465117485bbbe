//! The chunks and codecs that each variable is written with.

use tabgrid_core::{Capabilities, Codec, Error, Group, Registration, Result, Structure, Variable, limits, parse_size};

use super::Target;
use crate::grow_block;
use crate::plan::CHUNK_COST;

const DEFAULT_CHUNK_BYTES: u64 = 1 << 20;
/// A variable that will grow gets chunks of at least this size, however small it is now.
const GROWING_CHUNK_BYTES: u64 = 8 << 10;
/// Dimensions that `--chunks` does not name are taken whole, up to this size of chunk.
const LARGEST_IMPLIED_CHUNK_BYTES: u64 = 64 << 20;

/// The value of `--chunks`.
enum Chunks {
    Bytes(u64),
    ByPosition(Vec<u64>),
    ByName(Vec<(String, u64)>),
}

impl Chunks {
    fn parse(text: &str) -> Result<Self> {
        let wrong =
            || Error::usage(format!("`{text}` is not a chunk shape")).help("write `time=1,lat=100`, `1,100` or `8MB`");
        let size = |text: &str| {
            if text.trim() == "-1" {
                Ok(u64::MAX)
            } else {
                text.trim().parse().ok().filter(|size| *size > 0).ok_or_else(wrong)
            }
        };
        if text.contains('=') {
            let named = |item: &str| {
                item.rsplit_once('=').ok_or_else(wrong).and_then(|(name, n)| Ok((name.trim().to_owned(), size(n)?)))
            };
            return text.split(',').map(named).collect::<Result<_>>().map(Self::ByName);
        }
        if text.trim().ends_with(char::is_alphabetic) {
            return parse_size(text).map(Self::Bytes);
        }
        text.split([',', 'x']).map(size).collect::<Result<_>>().map(Self::ByPosition)
    }

    fn check(&self, tree: &Group) -> Result<()> {
        let all = tree.all_variables();
        let names: indexmap::IndexSet<&str> =
            all.iter().flat_map(|(_, it)| &it.dimensions).map(|it| it.name.as_str()).collect();
        match self {
            Self::ByPosition(sizes) if !all.iter().any(|(_, it)| it.dimensions.len() == sizes.len()) => Err(
                Error::usage(format!("`--chunks` has {} sizes, and no variable has that many dimensions", sizes.len())),
            ),
            Self::ByName(sizes) => sizes
                .iter()
                .find(|(name, _)| !names.contains(name.as_str()))
                .map_or(Ok(()), |(name, _)| Err(Error::unknown("dimension", name, names.clone()))),
            _ => Ok(()),
        }
    }

    /// The shape for one variable, if the request speaks of it.
    fn of(&self, variable: &Variable) -> Option<Vec<u64>> {
        let (shape, value_bytes) = (variable.shape(), variable.value_bytes());
        let asked: Vec<Option<u64>> = match self {
            Self::Bytes(bytes) => return Some(grow_block(&vec![1; shape.len()], &shape, bytes / value_bytes)),
            Self::ByPosition(sizes) => {
                (sizes.len() == shape.len()).then(|| sizes.iter().copied().map(Some).collect())?
            }
            Self::ByName(sizes) => variable
                .dimensions
                .iter()
                .map(|it| sizes.iter().find(|(name, _)| *name == it.name).map(|(_, size)| *size))
                .collect(),
        };
        asked.iter().flatten().next()?;
        let clip = |(axis, size): (usize, &Option<u64>)| {
            size.map(|size| {
                if variable.dimensions[axis].unlimited && size != u64::MAX {
                    size
                } else {
                    size.min(shape[axis]).max(1)
                }
            })
        };
        let asked: Vec<Option<u64>> = asked.iter().enumerate().map(clip).collect();
        let free: Vec<u64> =
            asked.iter().zip(&shape).map(|(asked, &size)| if asked.is_some() { 1 } else { size }).collect();
        let fixed = asked.iter().flatten().fold(value_bytes, |bytes, size| bytes.saturating_mul(*size));
        let implied = grow_block(&vec![1; shape.len()], &free, LARGEST_IMPLIED_CHUNK_BYTES / fixed);
        Some(asked.into_iter().zip(implied).map(|(asked, implied)| asked.unwrap_or(implied)).collect())
    }
}

impl Target {
    /// Sets every variable's chunks and codecs for a sink of `format`.
    pub fn lay_out(
        &self,
        tree: &mut Group,
        format: &Registration,
        holds: &Capabilities,
        same_format: bool,
    ) -> Result<()> {
        let lacks = |what: &str| Error::usage(format!("{} has no {what}", format.name));
        if let Some(Some(codec)) = self
            .compression
            .as_ref()
            .filter(|it| it.as_ref().is_some_and(|it| !holds.codecs.contains(&it.name().as_str())))
        {
            return Err(lacks(&format!("{} compression", codec.name())).help(match holds.codecs {
                [] if holds.streams => "end the output's name in `.gz` or `.zst`".into(),
                [] => "drop `--compression`".into(),
                names => format!("choose from: none, {}", names.join(", ")),
            }));
        }
        if !holds.row_groups && (self.row_group_rows.is_some() || !self.row_group_by.is_empty()) {
            return Err(lacks("row groups"));
        }
        let asked = self.chunks.as_deref().map(Chunks::parse).transpose()?;
        if let Some(asked) = &asked {
            if !holds.chunked {
                return Err(lacks("chunks").help(if holds.row_groups {
                    "use `--row-group-rows`"
                } else {
                    "drop `--chunks`"
                }));
            }
            asked.check(tree)?;
        }
        let has_grids = tree.all_variables().iter().any(|(_, variable)| variable.dimensions.len() > 1);
        tree.visit_mut(&mut |_, group| {
            for variable in &mut group.variables {
                variable.layout.codecs = codecs(variable, self, holds, same_format);
                // The chunks of the data would cut a coordinate into crumbs.
                let wanted = asked
                    .as_ref()
                    .filter(|_| !(has_grids && variable.is_coordinate()))
                    .and_then(|asked| asked.of(variable));
                if wanted.is_some() || !same_format {
                    variable.layout.shards = None;
                }
                variable.layout.chunks = wanted
                    .or_else(|| default_chunks(variable, same_format))
                    .filter(|chunks| holds.chunked && !chunks.is_empty());
                let bytes = variable
                    .layout
                    .chunks
                    .iter()
                    .flatten()
                    .fold(variable.value_bytes(), |bytes, size| bytes.saturating_mul(*size));
                limits::check("one chunk", bytes, limits::CHUNK_BYTES)
                    .map_err(|error| error.in_variable(&variable.name).help("choose smaller `--chunks`"))?;
            }
            Ok(())
        })
    }
}

fn codecs(variable: &Variable, target: &Target, holds: &Capabilities, same_format: bool) -> Vec<Codec> {
    let own = &variable.layout;
    let usual = || holds.usual_codecs.first().and_then(|name| Codec::parse_choice(name).ok().flatten());
    let chosen = match (&target.compression, own.compression()) {
        (Some(asked), _) => asked.clone(),
        (None, Some(codec)) if holds.usual_codecs.contains(&codec.name().as_str()) => return own.codecs.clone(),
        (None, None) if same_format && !own.codecs.iter().any(|codec| matches!(codec, Codec::Other(_))) => {
            return own.codecs.clone();
        }
        (None, _) => usual(),
    };
    // Where deflate is the usual codec of a tree of chunks, it usually follows a shuffle.
    let shuffles = holds.structure == Structure::Tree
        && matches!((&chosen, usual()), (Some(Codec::Gzip(_)), Some(Codec::Gzip(_))));
    shuffles.then_some(Codec::Shuffle).into_iter().chain(chosen).collect()
}

fn default_chunks(variable: &Variable, same_format: bool) -> Option<Vec<u64>> {
    let (layout, value_bytes) = (&variable.layout, variable.value_bytes());
    let grows = variable.dimensions.iter().position(|dimension| dimension.unlimited);
    let is_crumb = |chunks: &&Vec<u64>| {
        layout.details.get(CHUNK_COST).is_some() && chunks.iter().product::<u64>() * value_bytes < GROWING_CHUNK_BYTES
    };
    if let Some(chunks) = layout.chunks.as_ref().filter(|chunks| !is_crumb(chunks)) {
        let clip = |(&chunk, dimension): (&u64, &tabgrid_core::Dimension)| {
            if dimension.unlimited || same_format && layout.shards.is_some() {
                chunk
            } else {
                chunk.min(dimension.extent()).max(1)
            }
        };
        return Some(chunks.iter().zip(&variable.dimensions).map(clip).collect());
    }
    if same_format && layout.chunks.is_none() && layout.codecs.is_empty() && grows.is_none() {
        return None;
    }
    let mut chunks =
        grow_block(&vec![1; variable.dimensions.len()], &variable.shape(), DEFAULT_CHUNK_BYTES / value_bytes);
    if let Some(axis) = grows {
        chunks[axis] =
            chunks[axis].max(GROWING_CHUNK_BYTES * chunks[axis] / (chunks.iter().product::<u64>() * value_bytes));
    }
    Some(chunks)
}
