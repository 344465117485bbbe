//! Each command: its arguments, one library call, and its result as JSON.

use std::time::Duration;

use arrow::array::RecordBatch;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use serde_json::{Value, json};
use tabgrid::core::parse_size;
use tabgrid::core::values::{parse_type, to_json};
use tabgrid::{
    AdviseOptions, AppendOptions, Context, DedupOptions, Destination, End, Error, Group, How, JoinOptions, Keep,
    NewVariable, Owner, Pairs, PartSize, PlotOptions, Query, Result, SortKey, SplitBy, Target, Tolerance, Written,
};

use crate::flags::Flags;
use crate::handle::Handle;
use crate::numpy::{GivenAttribute, json_object};
use crate::running::{Running, call_back, raised};

type Job = Box<dyn FnOnce(&Context) -> Result<Value> + Send>;

fn job(run: impl FnOnce(&Context) -> Result<Value> + Send + 'static) -> PyResult<Job> {
    Ok(Box::new(run))
}

#[pyfunction]
pub fn run<'py>(command: &str, flags: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyAny>> {
    let (py, mut flags) = (flags.py(), Flags::new(flags)?);
    let prepare = match command {
        "formats" => |_: &mut Flags<'_>| job(|_| Ok(tabgrid::describe_formats())),
        "info" => info,
        "show" => show,
        "stats" => stats,
        "diff" => diff,
        "check" => check,
        "convert" => convert,
        "append" => append,
        "add" => add,
        "create" => create,
        "put" => put,
        "attr_get" => attr_get,
        "attr_set" => attr_set,
        "attr_rm" => attr_rm,
        "dedup" => dedup,
        "sort" => sort,
        "join" => join,
        "split" => split,
        "shrink" => shrink,
        "sql" => sql,
        "advise" => advise,
        "plot" => plot,
        "map_parts" => map_parts,
        "map_pairs" => map_pairs,
        _ => return Err(raised(Error::usage(format!("no command is named `{command}`")))),
    };
    let job = prepare(&mut flags)?;
    json_object(py, &flags.finish()?.run(py, job)?)
}

fn written(it: &Written) -> Value {
    json!({"path": it.path, "format": it.format, "variables": it.variables, "rows": it.rows, "bytes": it.bytes})
}

fn all_written(all: &[Written]) -> Value {
    all.iter().map(written).collect()
}

fn info(flags: &mut Flags<'_>) -> PyResult<Job> {
    let query = flags.query()?;
    job(move |context| tabgrid::info_json(&tabgrid::info(&query, context)?))
}

fn show(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (query, head) = (flags.query()?, End::Head(flags.required("head")?));
    let end = flags.optional("tail")?.map_or(head, End::Tail);
    let describe = |it: tabgrid::Preview| {
        let columns = it.columns.iter().map(|column| (0..column.len()).map(|row| to_json(column, row)).collect());
        json!({"title": it.title, "headings": it.headings, "columns": columns.collect::<Vec<Value>>(), "rows": it.rows})
    };
    job(move |context| Ok(tabgrid::show(&query, end, context)?.into_iter().map(describe).collect()))
}

fn stats(flags: &mut Flags<'_>) -> PyResult<Job> {
    let query = flags.query()?;
    let stats = if flags.or_default("from_metadata")? { tabgrid::stats_from_metadata } else { tabgrid::stats };
    job(move |context| Ok(stats(&query, context)?.iter().map(|(path, it)| (path.clone(), it.to_json())).collect()))
}

fn diff(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (a, other) = (flags.query()?, flags.input("other")?);
    let b = Query { inputs: other.inputs, source: other.source, ..a.clone() };
    let tolerance = Tolerance { absolute: flags.or_default("atol")?, relative: flags.or_default("rtol")? };
    job(move |context| Ok(tabgrid::diff(&a, &b, tolerance, context)?.iter().map(|it| it.to_json()).collect()))
}

fn check(flags: &mut Flags<'_>) -> PyResult<Job> {
    let query = flags.query()?;
    job(move |context| Ok(tabgrid::check(&query, context)?.to_json()))
}

fn convert(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (query, to) = (flags.query()?, flags.destination()?);
    job(move |context| {
        Ok(written(&match to {
            Destination::New(target) => tabgrid::convert(&query, &target, context)?,
            Destination::InPlace(target) => tabgrid::convert_in_place(&query, &target, context)?,
        }))
    })
}

fn append(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (query, target) = (flags.query()?, flags.target()?);
    let options = AppendOptions {
        key: flags.or_default("key")?,
        into: flags.optional("into")?,
        on_overlap: flags.parsed("on_overlap", str::parse)?.unwrap_or_default(),
    };
    job(move |context| {
        let done = tabgrid::append(&query, &target, &options, context)?;
        Ok(json!({"added": done.added, "skipped": done.skipped, "created": done.created}))
    })
}

fn add(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (query, target, into) = (flags.query()?, flags.target()?, flags.optional::<String>("into")?);
    job(move |context| Ok(tabgrid::add(&query, &target, into.as_deref(), context)?.into()))
}

fn create(flags: &mut Flags<'_>) -> PyResult<Job> {
    let target = flags.target()?;
    let new = NewVariable {
        path: flags.required("variable")?,
        shape: flags.optional("shape")?,
        data_type: parse_type(&flags.required::<String>("dtype")?).map_err(raised)?,
        fill: flags.optional("fill")?,
    };
    job(move |context| tabgrid::create(&target, &new, context).map(|()| Value::Null))
}

fn put(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (owner, slice) = (owner(flags)?, flags.optional::<String>("slice")?);
    let (query, target) = (flags.query()?, flags.target()?);
    job(move |context| {
        let region = tabgrid::put(&query, &target, &owner, slice.as_deref(), context)?;
        Ok(region.iter().map(|range| json!([range.start, range.end])).collect())
    })
}

fn owner(flags: &Flags<'_>) -> PyResult<Owner> {
    Ok(Owner { group: flags.optional("group")?, variable: flags.optional("variable")? })
}

fn whose(flags: &Flags<'_>) -> PyResult<(Target, Owner)> {
    let target = Target { to: flags.optional("from_")?, ..Target::new(flags.required::<String>("out")?) };
    Ok((target, owner(flags)?))
}

fn attr_get(flags: &mut Flags<'_>) -> PyResult<Job> {
    let ((target, owner), name) = (whose(flags)?, flags.optional::<String>("name")?);
    let query = Query { from: target.to, ..Query::new([target.path]) };
    job(move |context| tabgrid::attr_get(&query, &owner, name.as_deref(), context))
}

fn attr_set(flags: &mut Flags<'_>) -> PyResult<Job> {
    let ((target, owner), name) = (whose(flags)?, flags.required::<String>("name")?);
    let mut value = flags.required::<GivenAttribute>("value")?.0;
    if let Some(data_type) = flags.parsed("type", parse_type)? {
        value = tabgrid::parse_attribute(&value.to_json().to_string(), Some(&data_type)).map_err(raised)?;
    }
    job(move |context| tabgrid::attr_set(&target, &owner, &name, &value, context).map(|()| Value::Null))
}

fn attr_rm(flags: &mut Flags<'_>) -> PyResult<Job> {
    let ((target, owner), name) = (whose(flags)?, flags.required::<String>("name")?);
    job(move |context| tabgrid::attr_remove(&target, &owner, &name, context).map(|()| Value::Null))
}

fn dedup(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (query, to) = (flags.query()?, flags.destination()?);
    let keep = flags.choice("keep", &[("first", Keep::First), ("last", Keep::Last)])?;
    let options = DedupOptions { by: flags.or_default("by")?, keep };
    job(move |context| {
        let done = tabgrid::dedup(&query, &to, &options, context)?;
        Ok(json!({"written": all_written(&done.written), "kept": done.kept, "dropped": done.dropped}))
    })
}

fn sort(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (query, to) = (flags.query()?, flags.destination()?);
    let by: Vec<SortKey> = flags.required::<Vec<String>>("by")?.iter().map(|key| key.as_str().into()).collect();
    job(move |context| Ok(all_written(&tabgrid::sort(&query, &to, &by, context)?)))
}

fn join(flags: &mut Flags<'_>) -> PyResult<Job> {
    const HOW: [(&str, How); 7] = [
        ("inner", How::Inner),
        ("left", How::Left),
        ("right", How::Right),
        ("full", How::Full),
        ("outer", How::Full),
        ("semi", How::Semi),
        ("anti", How::Anti),
    ];
    let (query, other, target) = (flags.query()?, flags.input("other")?, flags.target()?);
    let plain = JoinOptions::new(&flags.required::<Vec<String>>("on")?, flags.choice("how", &HOW)?);
    let mut options = JoinOptions { suffix: flags.required("suffix")?, ..plain };
    job(move |context| {
        let [left, right] = options.share_flags_with(query, other, context)?;
        let done = tabgrid::join(&left, &right, &target, &options, context)?;
        let [left, right] = [done.left, done.right].map(|it| json!({"matched": it.matched, "unmatched": it.unmatched}));
        Ok(json!({"written": written(&done.written), "left": left, "right": right}))
    })
}

fn split(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (query, target) = (flags.query()?, flags.target()?);
    let by = match (flags.optional("by")?, flags.optional("rows")?, flags.parsed("size", parse_size)?) {
        (Some(columns), None, None) => SplitBy::Columns(columns),
        (None, Some(rows), None) => SplitBy::Rows(rows),
        (None, None, Some(size)) => SplitBy::Size(size),
        _ => return Err(raised(Error::usage("pass one of `by`, `rows` and `size`"))),
    };
    job(move |context| {
        let done = tabgrid::split(&query, &target, &by, context)?;
        Ok(json!({"written": written(&done.written), "shards": done.shards}))
    })
}

fn shrink(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (query, to) = (flags.query()?, flags.optional_destination()?);
    job(move |context| Ok(tabgrid::shrink(&query, to.as_ref(), context)?.to_json()))
}

fn sql(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (text, reading) = (flags.required::<String>("query")?, flags.reading(Query::default())?);
    let target = flags.target()?;
    job(move |context| Ok(written(&tabgrid::sql(&text, &reading, &target, context)?)))
}

fn advise(flags: &mut Flags<'_>) -> PyResult<Job> {
    let seconds = flags.optional("seconds")?.map(Duration::try_from_secs_f64).transpose();
    let time = seconds.map_err(|error| raised(Error::usage(format!("`seconds`: {error}"))))?;
    let options = AdviseOptions {
        access: flags.parsed("access", str::parse)?,
        time: time.unwrap_or(AdviseOptions::default().time),
    };
    let (query, report, overwrite) = (flags.query()?, flags.optional::<String>("out")?, flags.or_default("overwrite")?);
    job(move |context| {
        let advise = || tabgrid::advise(&query, &options, context);
        Ok(report.map_or_else(advise, |path| tabgrid::write_report(&path, overwrite, context, advise))?.to_json())
    })
}

fn plot(flags: &mut Flags<'_>) -> PyResult<Job> {
    const COLUMNS: usize = 80;
    const ROWS: usize = 20;
    let query = flags.query()?;
    let options = PlotOptions {
        kind: flags.parsed("kind", str::parse)?,
        x: flags.optional("x")?,
        out: flags.optional("out")?,
        overwrite: flags.or_default("overwrite")?,
        size: flags.optional("pixels")?.unwrap_or(PlotOptions::default().size),
    };
    job(move |context| {
        let chart = tabgrid::plot(&query, &options, context)?;
        Ok(json!({"kind": chart.kind().name(), "text": chart.to_text(COLUMNS, ROWS, false), "svg": chart.to_svg()?}))
    })
}

/// A Python function from the handles of tables to the handle of a table.
struct Function {
    callable: Py<PyAny>,
    running: Running,
}

impl Function {
    fn take(flags: &Flags<'_>) -> PyResult<(Self, PartSize)> {
        let size = match (flags.optional("rows")?, flags.parsed("size", parse_size)?) {
            (Some(rows), None) => PartSize::Rows(rows),
            (None, Some(size)) => PartSize::Bytes(size),
            _ => return Err(raised(Error::usage("pass one of `rows` and `size`"))),
        };
        Ok((Self { callable: flags.required("function")?, running: Running::default() }, size))
    }

    fn call(&self, parts: &[&RecordBatch]) -> Result<RecordBatch> {
        let result = call_back(|py| {
            let handles = parts.iter().map(|&part| {
                Handle::of_rows(Group::from_schema(part.schema_ref(), None), vec![part.clone()], &self.running)
            });
            Ok(self.callable.bind(py).call1(PyTuple::new(py, handles)?)?.cast_into::<Handle>()?.unbind())
        })?;
        result.get().one_batch()
    }
}

fn map_parts(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (query, to, (function, size)) = (flags.query()?, flags.destination()?, Function::take(flags)?);
    let each = move |part| function.call(&[&part]);
    job(move |context| Ok(all_written(&tabgrid::map_parts(&query, &to, size, each, context)?)))
}

fn map_pairs(flags: &mut Flags<'_>) -> PyResult<Job> {
    let (query, to, (function, size)) = (flags.query()?, flags.destination()?, Function::take(flags)?);
    let pairs = if flags.or_default("ordered")? { Pairs::Ordered } else { Pairs::Unordered };
    let each = move |a: &RecordBatch, b: &RecordBatch| function.call(&[a, b]);
    job(move |context| Ok(all_written(&tabgrid::map_pairs(&query, &to, size, pairs, each, context)?)))
}
