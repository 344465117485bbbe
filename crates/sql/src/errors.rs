//! Errors to and from DataFusion.

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use tabgrid_core::Error;

pub(crate) fn theirs(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(crate) fn ours(error: DataFusionError) -> Error {
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |link| link.source());
    if let Some(ours) = chain.filter_map(|link| link.downcast_ref::<Error>()).next() {
        return ours.clone();
    }
    match error.find_root() {
        DataFusionError::SchemaError(cause, _) => match cause.as_ref() {
            SchemaError::FieldNotFound { field, valid_fields } => {
                Error::unknown("column", &field.name, valid_fields.iter().map(|it| it.name.as_str()))
            }
            other => Error::usage(other),
        },
        DataFusionError::ResourcesExhausted(_) => Error::refused("the query needs more memory than it may use")
            .help("raise `--memory`, or use `tabgrid join`, `sort` or `dedup`, which work in any amount"),
        DataFusionError::SQL(cause, _) => Error::usage(format!("the SQL cannot be read: {cause}")),
        DataFusionError::IoError(cause) => Error::from_library(cause),
        other => Error::refused(other.message()),
    }
}
