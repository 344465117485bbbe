//! Finishes or undoes an interrupted edit, then reads everything and names what is damaged.

use std::path::Path;

use serde_json::{Value, json};
use tabgrid_core::{Context, Error, ErrorKind, Part, Region, Result, Scan, Source, Variable, join_path, pipeline};
use tabgrid_engine::{Query, drive_parts, list_files, read_block};

/// What `check` found.
#[derive(Clone, Debug, Default)]
pub struct Checked {
    pub files: usize,
    pub variables: usize,
    /// One message per damaged file, chunk or run of rows.
    pub problems: Vec<String>,
    /// By variable, its chunks that were never written. They read as the fill value, and are no damage.
    pub absent_chunks: Vec<(String, u64)>,
}

impl Checked {
    pub fn to_json(&self) -> Value {
        let absent: serde_json::Map<_, _> =
            self.absent_chunks.iter().map(|(path, count)| (path.clone(), json!(count))).collect();
        json!({"ok": self.problems.is_empty(), "files": self.files, "variables": self.variables, "problems": self.problems, "absent_chunks": absent})
    }
}

/// Checks each of the query's files on its own.
pub fn check(query: &Query, context: &Context) -> Result<Checked> {
    for path in query.inputs.iter().map(Path::new).filter(|path| path.exists()) {
        tabgrid_storage::clean_up(path, context)?;
    }
    let is_stream =
        |input: &String| input == "-" || Path::new(input).metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    let files =
        if query.inputs.iter().any(is_stream) { query.inputs.clone() } else { list_files(&query.inputs, context)? };
    let mut checked = Checked { files: files.len(), ..Checked::default() };
    for file in files {
        let one = Query { inputs: vec![file], ..query.clone() }
            .run(context, |dataset| read_everything(dataset.source.as_ref(), context));
        match damage(one)? {
            Ok(one) => {
                checked.variables += one.variables;
                checked.problems.extend(one.problems);
                checked.absent_chunks.extend(one.absent_chunks);
            }
            Err(problem) => checked.problems.push(problem),
        }
    }
    Ok(checked)
}

/// Separates damage, which is a finding, from the failures that end the check.
fn damage<T>(outcome: Result<T>) -> Result<Result<T, String>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(Err(error.to_string())),
        other => other.map(Ok),
    }
}

fn read_everything(source: &dyn Source, context: &Context) -> Result<Checked> {
    let mut checked = Checked::default();
    for (path, group) in source.tree().walk() {
        checked.variables += group.variables.len();
        if group.by_rows {
            let read = |part: Part| {
                let place = part.row_group.map(|number| format!("row group {number}"));
                let outcome = part.decode().and_then(|mut batches| batches.try_for_each(|batch| batch.map(drop)));
                damage(outcome.map_err(|error| place.into_iter().fold(error, Error::at)))
            };
            let drawn =
                drive_parts(context, "checking", source.scan(&path, &Scan::all(context, group))?, read, |outcome| {
                    checked.problems.extend(outcome.err());
                    Ok(())
                });
            checked.problems.extend(damage(drawn)?.err());
            continue;
        }
        for variable in &group.variables {
            let path = join_path(&path, &variable.name);
            checked.problems.extend(read_chunks(source, &path, variable, context)?);
            let absent = damage(source.absent_chunks(&path))?.unwrap_or(0);
            checked.absent_chunks.extend((absent > 0).then_some((path, absent)));
        }
    }
    checked.problems.dedup();
    Ok(checked)
}

fn read_chunks(source: &dyn Source, path: &str, variable: &Variable, context: &Context) -> Result<Vec<String>> {
    let read = |region: &Region| {
        damage(source.read(path, region).map_err(|error| error.at(format!("cells {region}")))).map(Result::err)
    };
    let work = |tile: Region| {
        let problems = match (read(&tile)?, &variable.layout.chunks) {
            (Some(_), Some(chunks)) => {
                tile.tiles(chunks).filter_map(|chunk| read(&chunk).transpose()).collect::<Result<_>>()?
            }
            (problem, _) => Vec::from_iter(problem),
        };
        Ok((tile.cells(), problems))
    };
    let mut found = Vec::new();
    context.pass("checking", Some(variable.cells() * variable.value_bytes()), || {
        pipeline::run(
            context,
            variable.region().tiles(&read_block(variable, context)).map(Ok),
            work,
            |(cells, problems)| {
                context.advance(cells * variable.value_bytes());
                found.extend(problems);
                Ok(())
            },
        )
    })?;
    Ok(found)
}
