//! One open file: its errors carry its name, and its row groups are pruned here.

use std::sync::Arc;

use arrow::array::ArrayRef;
use tabgrid_core::pipeline::guard;
use tabgrid_core::{
    Bytes, Error, Group, Input, Parts, ReadOptions, Region, Registration, Result, ResultExt, Scan, Source, Statistics,
    Variable,
};

use super::detect;
use crate::Dataset;

/// A format's own source, exactly as the file has it: tabgrid's own attribute is not yet applied.
pub struct OpenFile {
    name: Arc<str>,
    source: Arc<dyn Source>,
}

impl OpenFile {
    /// The format that an input's bytes or extension show, if any.
    pub fn format_of(input: &Input) -> Result<Option<&'static Registration>> {
        guard(|| detect(input)).in_file(&input.name)
    }

    /// Opens `input`, found at `location`, as `format`, or as the format that it shows.
    pub fn open(
        location: &str,
        input: &Input,
        format: Option<&'static Registration>,
        options: &ReadOptions,
    ) -> Result<Dataset> {
        let open = || {
            let format = format.map_or_else(|| detect(input), |format| Ok(Some(format)))?.ok_or_else(|| {
                Error::damaged("its bytes and its name show no format that tabgrid knows")
                    .help("name the format with `--from`; `tabgrid formats` lists them")
            })?;
            options.options.check(format.name, format.read_options)?;
            let source = (format.open)(input, options)?;
            Ok(Dataset {
                name: input.name.clone(),
                format: Some(format),
                files: vec![location.into()],
                flavour: source.flavour(),
                provisional: source.is_provisional(),
                source: Arc::new(Self { name: input.name.as_str().into(), source }),
            })
        };
        guard(open).in_file(&input.name)
    }
}

impl Source for OpenFile {
    fn tree(&self) -> &Group {
        self.source.tree()
    }

    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let count = self.tree().group(group)?.row_groups.len();
        let wanted = scan
            .predicate
            .as_ref()
            .map(|it| it.may_match(count, &|column| self.statistics(group, column)))
            .transpose()?;
        let (mut parts, name) = (guard(|| self.source.scan(group, scan)).in_file(&self.name)?, self.name.clone());
        let mut skipped_share = 0.0;
        Ok(Box::new(std::iter::from_fn(move || {
            loop {
                let mut part = match guard(|| parts.next().transpose()).in_file(&name).transpose()? {
                    Ok(part) => part,
                    failed => return Some(failed),
                };
                if part.row_group.zip(wanted.as_ref()).is_some_and(|(at, wanted)| wanted.get(at) == Some(&false)) {
                    skipped_share += part.share;
                    continue;
                }
                part.share += std::mem::take(&mut skipped_share);
                let name = name.clone();
                return Some(Ok(part.wrap(move |batches| {
                    let mut batches = batches.in_file(&name)?;
                    Ok(Box::new(std::iter::from_fn(move || {
                        guard(|| batches.next().transpose()).in_file(&name).transpose()
                    })))
                })));
            }
        })))
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        guard(|| self.source.read(path, region)).in_variable(path).in_file(&self.name)
    }

    fn stored_chunk(&self, path: &str, region: &Region, like: &Variable) -> Result<Option<Bytes>> {
        guard(|| self.source.stored_chunk(path, region, like)).in_variable(path).in_file(&self.name)
    }

    fn absent_chunks(&self, path: &str) -> Result<u64> {
        self.source.absent_chunks(path).in_variable(path).in_file(&self.name)
    }

    fn statistics(&self, group: &str, column: usize) -> Result<Option<Statistics>> {
        guard(|| self.source.statistics(group, column)).in_file(&self.name)
    }

    fn has_records(&self, group: &str) -> bool {
        self.source.has_records(group)
    }
}
