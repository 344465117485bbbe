//! NetCDF-4. It is read, and its values are written, as HDF5; netcdf-c makes its definitions.

mod define;
mod library;
mod read;
mod user_types;
mod write;

pub(crate) use read::open;
pub(crate) use write::{create, edit};

/// How the name of a dimension scale starts when it is no variable.
pub(crate) const PLACEHOLDER: &str = "This is a netCDF dimension but not a netCDF variable";
/// Stands before the stored name of a variable that has a dimension's name without being its coordinate.
const NOT_A_COORDINATE: &str = "_nc4_non_coord_";

const DIMENSION_ID: &str = "_Netcdf4Dimid";
const DIMENSION_IDS: &str = "_Netcdf4Coordinates";
const CLASSIC_MODEL: &str = "_nc3_strict";

/// The attributes that netcdf-c keeps to itself: it neither lists them nor lets them be set.
const RESERVED: [&str; 17] = [
    "CLASS",
    "DIMENSION_LIST",
    "NAME",
    "REFERENCE_LIST",
    "_ARRAY_DIMENSIONS",
    "_Codecs",
    "_Format",
    "_IsNetcdf4",
    "_NCProperties",
    "_SuperblockVersion",
    "_nczarr_array",
    "_nczarr_attr",
    "_nczarr_group",
    "_nczarr_superblock",
    CLASSIC_MODEL,
    DIMENSION_ID,
    DIMENSION_IDS,
];
