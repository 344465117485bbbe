//! The members of a joined dataset. Their trees and small coordinates stay in memory, but only a few stay open.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use parking_lot::Mutex;
use tabgrid_core::values::array_bytes;
use tabgrid_core::{Context, Error, Group, Options, Region, Result, Source, assemble, pipeline};

use crate::Dataset;
use crate::hive::Keys;

/// Opens the member at a position, with the types that a text file must parse its columns as.
pub(crate) type Opener = Arc<dyn Fn(usize, &[(String, DataType)]) -> Result<Dataset> + Send + Sync>;

pub(crate) struct Member {
    pub name: String,
    pub tree: Arc<Group>,
    pub keys: Keys,
    /// Its format and dialect, if it offers its rows as typed.
    pub records: Option<(&'static str, Options)>,
    pub provisional: bool,
    /// The size of its file, where it is a local one.
    pub file_bytes: Option<u64>,
    types: Vec<(String, DataType)>,
    coordinates: Coordinates,
}

/// Whole variables by path. Joining grids needs them from every member, and would otherwise open each again.
type Coordinates = HashMap<String, ArrayRef>;

const MOST_COORDINATE_BYTES: u64 = 1 << 20;

/// A member's tree, with the values of its coordinates alone.
struct Outline(Arc<Group>, Coordinates);

impl Source for Outline {
    fn tree(&self) -> &Group {
        &self.0
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let values = self.1.get(path).ok_or_else(|| Error::usage("its values are not kept").in_variable(path))?;
        assemble(region, &[(self.0.variable(path)?.region(), values.clone())])
    }
}

/// One that cannot be read is left out, and fails where it is needed.
fn small_coordinates(source: &dyn Source) -> Coordinates {
    if source.tree().walk().iter().any(|(_, group)| group.by_rows) {
        return Coordinates::new();
    }
    let small =
        source.tree().all_variables().into_iter().filter(|(_, it)| {
            it.is_coordinate() && (1..=MOST_COORDINATE_BYTES / it.value_bytes()).contains(&it.cells())
        });
    small.filter_map(|(path, it)| source.read(&path, &it.region()).ok().map(|values| (path, values))).collect()
}

pub(crate) struct Members {
    pub list: Vec<Member>,
    opener: Opener,
    /// The most recently opened last.
    open: Mutex<VecDeque<(usize, Arc<dyn Source>)>>,
    capacity: usize,
}

impl Members {
    /// Opens one member per entry of `keys`, on all cores, to learn their trees.
    pub fn survey(keys: Vec<Keys>, opener: Opener, context: &Context) -> Result<Self> {
        let capacity = crate::resources::open_inputs(context);
        let mut members = Self { list: Vec::new(), opener: opener.clone(), open: Mutex::default(), capacity };
        let open = |(position, keys)| {
            let dataset = opener(position, &[])?;
            let coordinates = small_coordinates(dataset.source.as_ref());
            Ok((position, Member { coordinates, ..describe(&dataset, keys, Vec::new()) }, dataset))
        };
        let mut room = context.memory / 16;
        pipeline::run(
            context,
            keys.into_iter().enumerate().map(Ok),
            open,
            |(position, mut member, dataset): (_, Member, Dataset)| {
                member.coordinates.retain(|path, values| {
                    match members.list.last().and_then(|last| last.coordinates.get(path)) {
                        Some(same) if **same == **values => *values = same.clone(),
                        _ if array_bytes(values) <= room => room -= array_bytes(values),
                        _ => return false,
                    }
                    true
                });
                members.list.push(member);
                if position < capacity {
                    members.open.get_mut().push_front((position, dataset.source));
                }
                Ok(())
            },
        )?;
        Ok(members)
    }

    /// Opens a text member again with some columns parsed as other types.
    pub fn retype(&mut self, position: usize, types: Vec<(String, DataType)>) -> Result<()> {
        let dataset = (self.opener)(position, &types)?;
        self.open.get_mut().retain(|(other, _)| *other != position);
        self.list[position] = describe(&dataset, self.list[position].keys.clone(), types);
        Ok(())
    }

    /// The member, to read only the variable at `path` from.
    pub fn source_of(&self, position: usize, path: &str) -> Result<Arc<dyn Source>> {
        let Member { tree, coordinates, .. } = &self.list[position];
        if coordinates.contains_key(path) {
            return Ok(Arc::new(Outline(tree.clone(), coordinates.clone())));
        }
        self.source(position)
    }

    pub fn source(&self, position: usize) -> Result<Arc<dyn Source>> {
        if let Some((_, source)) = self.open.lock().iter().find(|(other, _)| *other == position) {
            return Ok(source.clone());
        }
        let member = &self.list[position];
        let source = (self.opener)(position, &member.types)?.source;
        let outline = |tree: &Group| {
            tree.variables.iter().map(|it| (it.name.clone(), it.data_type.clone(), it.shape())).collect::<Vec<_>>()
        };
        if outline(source.tree()) != outline(&member.tree) {
            return Err(Error::refused("the file changed while it was being read")
                .in_file(&member.name)
                .help("run the command again"));
        }
        let mut open = self.open.lock();
        open.push_back((position, source.clone()));
        if open.len() > self.capacity {
            open.pop_front();
        }
        Ok(source)
    }
}

fn describe(dataset: &Dataset, keys: Keys, types: Vec<(String, DataType)>) -> Member {
    let records = dataset.format.filter(|_| dataset.source.has_records(""));
    let file = dataset.files.first().and_then(|path| std::fs::metadata(path).ok()).filter(std::fs::Metadata::is_file);
    Member {
        name: dataset.name.clone(),
        tree: Arc::new(dataset.tree().clone()),
        keys,
        records: records.map(|format| (format.name, dataset.flavour.clone())),
        provisional: dataset.provisional,
        file_bytes: file.map(|file| file.len()),
        types,
        coordinates: Coordinates::new(),
    }
}
