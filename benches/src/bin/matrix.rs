//! Converts between every pair of writable formats and prints what happened. A changed value is a failure.

use tabgrid_conformance::{Outcome, convert_pair};

fn matrix() -> tabgrid::Result<Vec<(&'static str, Vec<Outcome>)>> {
    let names: Vec<&str> =
        tabgrid::formats().iter().filter(|format| format.writer.is_some()).map(|format| format.name).collect();
    let row = |from| {
        names
            .iter()
            .map(|to| convert_pair(from, to).map_err(|error| error.at(format!("{from} to {to}"))))
            .collect::<tabgrid::Result<_>>()
    };
    names.iter().map(|&from| Ok((from, row(from)?))).collect()
}

fn main() -> tabgrid::Result<()> {
    let rows = matrix()?;
    println!("from \\ to  {}", rows.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" "));
    for (from, outcomes) in &rows {
        let mark = |(outcome, (to, _)): (&Outcome, &(&str, _))| {
            format!("{:^1$}", if *outcome == Outcome::Exact { "=" } else { "no" }, to.len())
        };
        println!("{from:10} {}", outcomes.iter().zip(&rows).map(mark).collect::<Vec<_>>().join(" "));
    }
    println!("\n=   every value arrived\nno  refused, with the way out");
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_format_is_linked() {
        let names: Vec<&str> = tabgrid::formats().iter().map(|format| format.name).collect();
        let expected = "arrow avro csv fst fwf hdf4 hdf5 json jsonl netcdf npy npz opendap orc parquet raw rds sqlite text tiff tsv xlsx xml zarr";
        assert_eq!(names.join(" "), expected);
    }

    #[test]
    fn the_core_formats_all_convert_into_each_other() {
        let core = ["arrow", "csv", "hdf5", "netcdf", "npy", "parquet", "tsv", "zarr"];
        let rows = super::matrix().unwrap();
        for (from, outcomes) in rows.iter().filter(|(from, _)| core.contains(from)) {
            for (outcome, (to, _)) in outcomes.iter().zip(&rows).filter(|(_, (to, _))| core.contains(to)) {
                assert_eq!(*outcome, super::Outcome::Exact, "{from} to {to}");
            }
        }
    }
}
