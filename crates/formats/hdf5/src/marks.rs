//! The attributes of the dimension scale convention, and the keys of this format's layout details.

pub(crate) const CLASS: &str = "CLASS";
pub(crate) const SCALE_CLASS: &str = "DIMENSION_SCALE";
pub(crate) const NAME: &str = "NAME";
pub(crate) const DIMENSION_LIST: &str = "DIMENSION_LIST";
pub(crate) const DIMENSION_LABELS: &str = "DIMENSION_LABELS";
pub(crate) const REFERENCE_LIST: &str = "REFERENCE_LIST";

/// The dataset has the null dataspace.
pub(crate) const NULL_SPACE: &str = "hdf5:null_space";
/// Its references may be to regions.
pub(crate) const REGIONS: &str = "hdf5:region_references";
/// Its name as a scale, where that is not the dataset's own.
pub(crate) const SCALE_NAME: &str = "hdf5:scale_name";

/// The label of an axis whose dimension is named after a scale instead.
pub(crate) fn label(dimension: &str) -> String {
    format!("hdf5:label:{dimension}")
}

/// The paths of the scales on an axis, one on each line.
pub(crate) fn scales(dimension: &str) -> String {
    format!("hdf5:scales:{dimension}")
}
