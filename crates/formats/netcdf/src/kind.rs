//! The five kinds of NetCDF file, and what the older ones cannot hold.

use tabgrid_core::{Capabilities, Context, Dimension, Error, Group, Kind, Options, Result, Structure, Types};

use crate::classic::Version;

/// The option that chooses the kind. With `netcdf:` before it, a root's detail that records it.
const KEY: &str = "kind";
const DETAIL: &str = "netcdf:kind";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Classic(Version),
    Enhanced,
    /// NetCDF-4's storage, with the classic data model.
    EnhancedAsClassic,
}

const NAMES: [(&str, FileKind); 5] = [
    ("netcdf4", FileKind::Enhanced),
    ("netcdf4-classic", FileKind::EnhancedAsClassic),
    ("classic", FileKind::Classic(Version::Cdf1)),
    ("64bit-offset", FileKind::Classic(Version::Cdf2)),
    ("cdf5", FileKind::Classic(Version::Cdf5)),
];

impl FileKind {
    fn named(name: Option<&str>) -> Result<Self> {
        let Some(name) = name else { return Ok(Self::Enhanced) };
        let found = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, kind)| *kind).ok_or_else(|| Error::unknown("kind of NetCDF", name, NAMES.map(|(name, _)| name)))
    }

    pub fn chosen(options: &Options) -> Result<Self> {
        Self::named(options.get(KEY))
    }

    /// The kind of the file whose tree this is.
    pub fn of(root: &Group) -> Result<Self> {
        Self::named(root.details.get(DETAIL))
    }

    /// Records the kind on `root`, and returns the options that choose it.
    pub fn record(self, root: &mut Group) -> Options {
        let names = NAMES.iter().filter(|(_, kind)| *kind == self);
        names.clone().for_each(|(name, _)| root.details.set(DETAIL, name));
        names.map(|(name, _)| (KEY, *name)).collect()
    }

    pub fn types(self) -> Types {
        match self {
            Self::Enhanced => crate::TYPES,
            Self::Classic(Version::Cdf5) => Types::NUMBERS.and(&[Kind::Char]),
            _ => Types::of(&[Kind::Int8, Kind::Int16, Kind::Int32, Kind::Float32, Kind::Float64, Kind::Char]),
        }
    }

    /// The tree with each dimension unlimited everywhere or nowhere, as this kind allows.
    ///
    /// NetCDF writes a size of zero for "unlimited". The classic model has one such dimension, always the first.
    pub fn fit_dimensions(self, tree: &Group, context: &Context) -> Result<Group> {
        let mut tree = tree.clone();
        tree.declare_dimensions();
        let mut growing: Vec<Dimension> = Vec::new();
        let same = |a: &Dimension, b: &Dimension| (&a.name, a.size) == (&b.name, b.size);
        if self == Self::Enhanced {
            tree.change_dimensions(&mut |dimension| dimension.unlimited |= dimension.extent() == 0);
            return Ok(tree);
        }
        tree.change_dimensions(&mut |dimension| {
            if (dimension.unlimited || dimension.extent() == 0) && !growing.iter().any(|other| same(other, dimension)) {
                growing.push(dimension.clone());
            }
        });
        growing.sort_by_key(|dimension| dimension.extent() != 0);
        let inner = |dimension: &Dimension| {
            tree.variables
                .iter()
                .flat_map(|variable| variable.dimensions.iter().skip(1))
                .any(|used| same(used, dimension))
        };
        let record = growing.iter().find(|dimension| !inner(dimension));
        for other in growing.iter().filter(|dimension| Some(*dimension) != record) {
            let why = "classic NetCDF has one unlimited dimension, which must come first";
            if other.extent() == 0 {
                return Err(Error::refused(format!("the dimension `{}` cannot be empty: {why}", other.name))
                    .help("pass `--out-opt kind=netcdf4`"));
            }
            context.note(format!("the dimension `{}` gets a fixed size: {why}", other.name));
        }
        tree.change_dimensions(&mut |dimension| {
            dimension.unlimited = record.is_some_and(|record| same(record, dimension))
        });
        Ok(tree)
    }
}

pub(crate) fn narrow(holds: Capabilities, options: &Options) -> Result<Capabilities> {
    let kind = FileKind::chosen(options)?;
    let classic =
        Capabilities { structure: Structure::Variables, types: kind.types(), nested_types: Types::of(&[]), ..holds };
    Ok(match kind {
        FileKind::Enhanced => holds,
        FileKind::EnhancedAsClassic => classic,
        FileKind::Classic(_) => Capabilities { chunked: false, codecs: &[], usual_codecs: &[], ..classic },
    })
}
