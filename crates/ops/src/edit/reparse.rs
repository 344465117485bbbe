//! Text is read as the types of the target that it goes into: `0.1` is then the float32 that the target would
//! print so, and `1.50` stays `1.50` in a column of text.

use arrow::datatypes::DataType;
use tabgrid_core::values::plain_type;
use tabgrid_core::{Context, Group, Registration, Result, Variable};
use tabgrid_engine::{Dataset, Query, cf};

/// Whether the format's values are text, which records no types.
pub(super) fn is_text(format: &Registration) -> bool {
    format.writer.is_some_and(|(_, holds)| !holds.typed && holds.streams)
}

/// Whether the format is told its type by an option, as flat binary is.
pub(super) fn is_told_its_type(format: &Registration) -> bool {
    format.read_options.iter().any(|(key, _)| *key == "dtype")
}

/// The type of the values at `path` in a restored grid, unless they are packed or are times.
pub(super) fn type_in_grid(tree: &Group, path: &str) -> Option<DataType> {
    tree.find_variable(path).filter(|it| cf::Encoding::of(it).is_plain()).map(|it| it.data_type.clone())
}

/// `input`, which `query` opened, opened again where a guessed type would change a value that is `wanted`,
/// by its variable's name, in another type.
pub(super) fn reparsed(
    query: &Query,
    input: &Dataset,
    wanted: &dyn Fn(&str) -> Option<DataType>,
    context: &Context,
) -> Result<Dataset> {
    let of_text = input.format.is_some_and(|format| is_text(format) && !is_told_its_type(format));
    let forced = |variable: &Variable| {
        let (guessed, is_typed_out) = (&variable.data_type, variable.as_typed.is_some());
        let wanted = (is_typed_out || of_text).then(|| wanted(&variable.name)).flatten()?;
        let wanted = match plain_type(&wanted) {
            text if text.is_string() && is_typed_out => DataType::Utf8,
            // An integer is exact, so it is cast, and refused if the float would round it.
            float if float.is_floating() && !guessed.is_integer() => float.clone(),
            decimal if decimal.is_decimal() && is_typed_out => decimal.clone(),
            _ => return None,
        };
        let original =
            query.rename.iter().find(|(_, new)| *new == variable.name).map_or(&variable.name, |(old, _)| old);
        let is_free = !query.types.iter().any(|(name, _)| name == original) && *guessed != DataType::Null;
        (is_free && wanted != *guessed).then(|| (original.clone(), wanted))
    };
    let forced: Vec<_> = input.tree().variables.iter().filter_map(forced).collect();
    if forced.is_empty() {
        return Ok(input.clone());
    }
    Query { types: [&query.types[..], &forced].concat(), ..query.clone() }.open(&context.silent())
}
