//! What a table format makes of some input, as text that a test can compare.

use std::sync::Arc;

use tabgrid_core::values::{to_json, type_name};
use tabgrid_core::{Bytes, Content, Context, ErrorKind, Input, ReadOptions, Result, Scan, format_named};

/// One line for each column, as in `n: int64 = 1 null`, or else the error. Parts are small, and a guess of types
/// that fails is settled, as the engine does it.
pub fn shown(format: &str, bytes: impl AsRef<[u8]>, options: &[(&str, &str)]) -> String {
    let blob = Arc::new(Bytes::copy_from_slice(bytes.as_ref()));
    let input = Input { name: "input".into(), content: Content::File(blob) };
    let context = Context::with_memory(4 << 20);
    let options = ReadOptions { options: options.iter().copied().collect(), ..ReadOptions::new(&context) };
    let lines = match columns(format, &input, &options) {
        Err(error) if error.kind() == ErrorKind::Provisional => {
            columns(format, &input, &ReadOptions { settle_types: true, ..options })
        }
        lines => lines,
    };
    lines.map_or_else(|error| format!("error: {error}"), |lines| lines.join("\n"))
}

fn columns(format: &str, input: &Input, options: &ReadOptions) -> Result<Vec<String>> {
    let (source, mut lines) = ((format_named(format)?.open)(input, options)?, Vec::new());
    for (path, table) in source.tree().walk().into_iter().filter(|(_, group)| group.by_rows) {
        let parts = source.scan(&path, &Scan::all(&options.context, table))?;
        let batches = parts.map(|part| part?.collect()).collect::<Result<Vec<_>>>()?.concat();
        for (position, variable) in table.variables.iter().enumerate() {
            let name = tabgrid_core::join_path(&path, &variable.name);
            let mut line = format!("{name}: {} =", type_name(&variable.data_type));
            for values in batches.iter().map(|batch| batch.column(position)) {
                line.extend((0..values.len()).map(|row| format!(" {}", to_json(values, row))));
            }
            lines.push(line);
        }
    }
    Ok(lines)
}
