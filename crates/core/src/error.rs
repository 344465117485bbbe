//! The one error type. Each layer adds what it knows on the way up: the place, the path, the way out.

use std::fmt::{self, Display};
use std::io;

use arrow::error::ArrowError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request itself is wrong: an unknown name, option or value.
    Usage,
    /// Going on would lose data or give a wrong result, or a limit is passed.
    Refused,
    /// The input is cut short, corrupt, or not in the format that it claims.
    Damaged,
    /// The operating system or a server failed.
    Io(io::ErrorKind),
    /// A row disagrees with types guessed from a sample: open again with `settle_types`.
    Provisional,
    /// The user asked to stop.
    Interrupted,
}

/// A failure: its cause, where it happened, and what to do about it.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    cause: String,
    path: Option<String>,
    /// Innermost first.
    places: Vec<String>,
    help: Option<String>,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Display) -> Self {
        Self(Box::new(Details { kind, cause: cause.to_string(), path: None, places: Vec::new(), help: None }))
    }

    pub fn usage(cause: impl Display) -> Self {
        Self::new(ErrorKind::Usage, cause)
    }

    pub fn refused(cause: impl Display) -> Self {
        Self::new(ErrorKind::Refused, cause)
    }

    pub fn damaged(cause: impl Display) -> Self {
        Self::new(ErrorKind::Damaged, cause)
    }

    /// "No `what` is named `name`", with the nearest of the `known` names as the way out.
    pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        const LISTED: usize = 30;
        let known: Vec<&str> = known.into_iter().collect();
        let error = Self::usage(format!("no {what} is named `{name}`"));
        match nearest_name(name, known.iter().copied()) {
            Some(nearest) => error.help(format!("did you mean `{nearest}`?")),
            None if known.is_empty() => error.help("there are none"),
            None if known.len() > LISTED => error.help(format!("there are: {}, ...", known[..LISTED].join(", "))),
            None => error.help(format!("there are: {}", known.join(", "))),
        }
    }

    /// Adds a place such as `row 7`, outside those already named.
    #[must_use]
    pub fn at(mut self, place: impl Display) -> Self {
        let place = place.to_string();
        if !self.0.places.contains(&place) {
            self.0.places.push(place);
        }
        self
    }

    #[must_use]
    pub fn in_variable(self, name: &str) -> Self {
        if self.0.places.iter().any(|place| place.starts_with("variable `")) {
            return self;
        }
        self.at(format!("variable `{name}`"))
    }

    /// Names the file, unless an inner layer already did.
    #[must_use]
    pub fn in_file(mut self, path: impl Display) -> Self {
        self.0.path.get_or_insert_with(|| path.to_string());
        self
    }

    /// Gives the way out, replacing any earlier one.
    #[must_use]
    pub fn help(mut self, help: impl Display) -> Self {
        self.0.help = Some(help.to_string());
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    pub fn way_out(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// Recovers an `Error` that travelled inside another library's error; anything else is damage.
    pub fn from_library(error: &(dyn std::error::Error + 'static)) -> Self {
        for link in std::iter::successors(Some(error), |link| link.source()) {
            if let Some(ours) = link.downcast_ref::<Self>() {
                return ours.clone();
            }
            if let Some(io) = link.downcast_ref::<io::Error>() {
                return Self::from_io(io);
            }
        }
        Self::damaged(error)
    }

    fn from_io(error: &io::Error) -> Self {
        if let Some(ours) = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            return ours.clone();
        }
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::damaged(format!("the data is cut short ({error})")),
            kind if error.raw_os_error().is_some() => Self::new(ErrorKind::Io(kind), error),
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput | io::ErrorKind::Other => Self::damaged(error),
            kind => Self::new(ErrorKind::Io(kind), error),
        }
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places: Vec<&str> = self.0.path.iter().chain(self.0.places.iter().rev()).map(String::as_str).collect();
        if !places.is_empty() {
            write!(out, "{}: ", places.join(", "))?;
        }
        out.write_str(&self.0.cause)?;
        self.0.help.as_ref().map_or(Ok(()), |help| write!(out, "\nhelp: {help}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::from_io(&error)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::from_library(&error)
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}

/// Adds context to the error of a result.
pub trait ResultExt<T> {
    fn in_file(self, path: impl Display) -> Result<T>;
    fn in_variable(self, name: &str) -> Result<T>;
}

impl<T, E: Into<Error>> ResultExt<T> for Result<T, E> {
    fn in_file(self, path: impl Display) -> Result<T> {
        self.map_err(|error| error.into().in_file(path))
    }

    fn in_variable(self, name: &str) -> Result<T> {
        self.map_err(|error| error.into().in_variable(name))
    }
}

/// The known name that `name` is most likely a mistyping of.
pub fn nearest_name<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = name.to_lowercase();
    let distances = known.into_iter().map(|other| (strsim::osa_distance(&typed, &other.to_lowercase()), other));
    let (distance, nearest) = distances.min_by_key(|(distance, _)| *distance)?;
    (distance <= typed.chars().count().div_ceil(3) && distance < typed.chars().count()).then_some(nearest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_reads_from_the_file_inwards() {
        let error = Error::refused("3000000000 does not fit int32").at("row 7").in_variable("id").in_file("a.nc");
        assert_eq!(
            error.in_file("outer").help("pass `--lossy`").to_string(),
            "a.nc, variable `id`, row 7: 3000000000 does not fit int32\nhelp: pass `--lossy`"
        );
    }

    #[test]
    fn an_error_survives_a_trip_through_other_libraries() {
        let through_io = io::Error::from(Error::new(ErrorKind::Provisional, "late fraction"));
        assert_eq!(Error::from(ArrowError::from(through_io)).kind(), ErrorKind::Provisional);
    }

    #[test]
    fn a_mistyped_name_gets_the_nearest() {
        assert_eq!(Error::unknown("variable", "tmep", ["time", "temp"]).way_out(), Some("did you mean `temp`?"));
        assert_eq!(Error::unknown("variable", "q", ["x", "y"]).way_out(), Some("there are: x, y"));
    }
}
