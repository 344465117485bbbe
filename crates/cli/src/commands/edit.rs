//! The commands that change a file in place.

use clap::{Args, Subcommand};
use tabgrid::core::values::parse_type;
use tabgrid::{AppendOptions, Context, NewVariable, Overlap, Owner, Query, Result, Target};

use crate::flags::{OR_STANDARD_OUTPUT, Reading, Writing, inputs_and_output};
use crate::print::{self, counted};

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Add rows or records to a file or a folder of shards, which is created if it is missing
    #[command(after_help = "\
Examples:
  tabgrid append today.csv sensor.parquet --key time
  tabgrid append step-0042.nc run.zarr --dim time --on-overlap skip
  date +%s | tabgrid append - runs.txt --from text")]
    Append {
        /// The inputs, and then the target
        #[arg(required = true, value_name = "IN... TARGET")]
        paths: Vec<String>,
        /// The columns that tell rows apart [default: a named pandas index, or the coordinate]
        #[arg(long, value_name = "A,B", value_delimiter = ',')]
        key: Vec<String>,
        /// The group or table of the target to append to
        #[arg(long, value_name = "GROUP")]
        into: Option<String>,
        /// When a key is already there: error, skip (if the rows are equal) or allow
        #[arg(long, value_name = "WHAT", default_value = "error")]
        on_overlap: Overlap,
        #[command(flatten)]
        reading: Reading,
        #[command(flatten)]
        writing: Writing,
    },
    /// Add variables or groups to an HDF5, NetCDF or Zarr target
    #[command(
        after_help = "Examples:\n  tabgrid add mask.nc run.nc --vars land\n  tabgrid add stations.csv survey.h5 --into meta/stations"
    )]
    Add {
        #[arg(value_name = "IN")]
        input: String,
        target: String,
        /// The group to add to, which is made if it is missing
        #[arg(long, value_name = "GROUP")]
        into: Option<String>,
        #[command(flatten)]
        reading: Reading,
        #[command(flatten)]
        writing: Writing,
    },
    /// Make an empty variable, to be filled by `put` or `append`
    #[command(
        after_help = "Examples:\n  tabgrid create run.nc --vars temp --shape time=0,x=100 --dtype float32 --fill NaN"
    )]
    Create {
        target: String,
        /// The variable's name or path
        #[arg(long, value_name = "NAME")]
        vars: String,
        /// Its dimensions; size 0 is unlimited [default: a scalar]
        #[arg(long, value_name = "time=0,x=100")]
        shape: Option<String>,
        #[arg(long, value_name = "TYPE")]
        dtype: String,
        /// What its cells read as until they are written; it marks them as missing
        #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
        fill: Option<String>,
        #[command(flatten)]
        writing: Writing,
    },
    /// Overwrite one region of a variable; `--group`, `--vars` and `--slice` address the target
    #[command(
        after_help = "Examples:\n  tabgrid put row.npy survey.h5 --vars flags --slice -1,:\n  tabgrid put map.nc run.zarr --vars temp --slice time=12"
    )]
    Put {
        /// The values, which broadcast as in NumPy
        #[arg(value_name = "IN")]
        input: String,
        target: String,
        #[command(flatten)]
        reading: Reading,
        #[command(flatten)]
        writing: Writing,
    },
    /// Read, set or remove attributes
    #[command(subcommand, after_help = ATTR_EXAMPLES)]
    Attr(Attr),
}

const ATTR_EXAMPLES: &str = "\
Examples:
  tabgrid attr get era5.nc units --vars t2m
  tabgrid attr set survey.h5 sources '[\"a.txt\", \"b.txt\"]'
  tabgrid attr set era5.nc scale_factor 0.01 --vars t2m --type float32
  tabgrid attr rm survey.h5 draft";

#[derive(Args)]
pub(crate) struct Whose {
    path: String,
    /// The variable whose attributes are meant [default: the root group]
    #[arg(long, value_name = "NAME")]
    vars: Option<String>,
    /// The group whose attributes are meant, or that the variable is in
    #[arg(long, value_name = "PATH")]
    group: Option<String>,
    /// The file's format, where its bytes and name do not show it
    #[arg(long, value_name = "FORMAT")]
    from: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum Attr {
    /// Print one attribute, or all, as JSON
    #[command(after_help = ATTR_EXAMPLES)]
    Get {
        #[command(flatten)]
        whose: Whose,
        name: Option<String>,
    },
    /// Set an attribute
    #[command(after_help = ATTR_EXAMPLES)]
    Set {
        #[command(flatten)]
        whose: Whose,
        name: String,
        /// JSON, or else text
        #[arg(allow_hyphen_values = true)]
        value: String,
        /// Store it as this type
        #[arg(long = "type", value_name = "TYPE")]
        data_type: Option<String>,
    },
    /// Remove an attribute
    #[command(after_help = ATTR_EXAMPLES)]
    Rm {
        #[command(flatten)]
        whose: Whose,
        name: String,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Append { paths, key, into, on_overlap, reading, writing } => {
                let (inputs, path) = inputs_and_output(&paths, OR_STANDARD_OUTPUT)?;
                let done = tabgrid::append(
                    &reading.query(inputs)?,
                    &writing.target(path)?,
                    &AppendOptions { key, into, on_overlap },
                    context,
                )?;
                let skipped =
                    if done.skipped > 0 { format!("; {} were there already", done.skipped) } else { String::new() };
                context.note(format!(
                    "{} {path}: {}{skipped}",
                    if done.created { "started" } else { "appended to" },
                    counted(done.added, "record")
                ));
            }
            Self::Add { input, target, into, reading, writing } => {
                let added =
                    tabgrid::add(&reading.query(&[input])?, &writing.target(&target)?, into.as_deref(), context)?;
                context.note(format!("added to {target}: {}", counted(added.len() as u64, "variable")));
            }
            Self::Create { target, vars, shape, dtype, fill, writing } => {
                tabgrid::create(
                    &writing.target(&target)?,
                    &NewVariable { path: vars, shape, data_type: parse_type(&dtype)?, fill },
                    context,
                )?;
            }
            Self::Put { input, target, mut reading, writing } => {
                let (names, slice) = (std::mem::take(&mut reading.vars), reading.slice.take());
                let owner =
                    Owner { group: reading.group.take(), variable: (!names.is_empty()).then(|| names.join(",")) };
                let region = tabgrid::put(
                    &reading.query(&[input])?,
                    &writing.target(&target)?,
                    &owner,
                    slice.as_deref(),
                    context,
                )?;
                context.note(format!("wrote {region} of {target}"));
            }
            Self::Attr(command) => command.run(context)?,
        }
        Ok(())
    }
}

impl Attr {
    fn run(self, context: &Context) -> Result<()> {
        let (Self::Get { whose, .. } | Self::Set { whose, .. } | Self::Rm { whose, .. }) = &self;
        let owner = Owner { group: whose.group.clone(), variable: whose.vars.clone() };
        let target = Target { to: whose.from.clone(), ..Target::new(&whose.path) };
        match &self {
            Self::Get { name, .. } => print::json(&tabgrid::attr_get(
                &Query { from: target.to, ..Query::new([target.path]) },
                &owner,
                name.as_deref(),
                context,
            )?),
            Self::Set { name, value, data_type, .. } => {
                let value =
                    tabgrid::parse_attribute(value, data_type.as_deref().map(parse_type).transpose()?.as_ref())?;
                tabgrid::attr_set(&target, &owner, name, &value, context)
            }
            Self::Rm { name, .. } => tabgrid::attr_remove(&target, &owner, name, context),
        }
    }
}
