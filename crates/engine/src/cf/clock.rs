//! CF time units, such as `hours since 2000-01-01`: counts to instants and back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, StringArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit};
use tabgrid_core::values::{cast_exact, cast_lossy, reinterpret, ticks_of, ticks_per_second, to_text, type_name};
use tabgrid_core::{Error, Result, Variable};

use super::Calendar;

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

/// How numbers stand for times. Both figures are in nanoseconds; the origin counts from the calendar's 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    pub calendar: Calendar,
    unit: i128,
    origin: i128,
}

fn nanoseconds(unit: TimeUnit) -> i128 {
    SECOND / i128::from(ticks_per_second(unit))
}

impl Clock {
    /// The clock of a numeric variable whose `units` and `calendar` describe one.
    pub fn of(variable: &Variable) -> Option<Self> {
        let units = variable
            .text_attribute("units")
            .filter(|_| variable.data_type.is_integer() || variable.data_type.is_floating())?;
        Self::parse(units, Calendar::named(variable.text_attribute("calendar").unwrap_or(""))?)
    }

    pub fn parse(units: &str, calendar: Calendar) -> Option<Self> {
        let units = units.trim().to_lowercase();
        let (unit, origin) = units.split_once(" since ")?;
        let unit = match unit.trim() {
            "nanoseconds" | "nanosecond" | "ns" => 1,
            "microseconds" | "microsecond" | "microsec" | "microsecs" | "us" => 1_000,
            "milliseconds" | "millisecond" | "millisec" | "millisecs" | "msec" | "msecs" | "ms" => 1_000_000,
            "seconds" | "second" | "secs" | "sec" | "s" => SECOND,
            "minutes" | "minute" | "mins" | "min" => 60 * SECOND,
            "hours" | "hour" | "hrs" | "hr" | "h" => 3600 * SECOND,
            "days" | "day" | "d" => DAY,
            "weeks" | "week" => 7 * DAY,
            // In any other calendar a month or a year has no one length.
            "months" | "month" if calendar == Calendar::Days360 => 30 * DAY,
            "common_years" | "common_year" if calendar == Calendar::NoLeap => 365 * DAY,
            _ => return None,
        };
        Some(Self { calendar, unit, origin: parse_instant(origin, calendar)? })
    }

    /// The finest unit that its times need; floats are rounded to it.
    fn tick(self) -> TimeUnit {
        if self.unit % 1000 == 0 && self.origin % 1000 == 0 { TimeUnit::Microsecond } else { TimeUnit::Nanosecond }
    }

    /// The type of [`instants`](Self::instants).
    pub fn instant_type(self) -> DataType {
        DataType::Timestamp(self.tick(), None)
    }

    /// Counts as ticks since the calendar's 1970-01-01. A NaN becomes null.
    pub fn instants(self, counts: &ArrayRef) -> Result<ArrayRef> {
        let tick = nanoseconds(self.tick());
        let (unit, origin) = (self.unit / tick, self.origin / tick);
        let instant = |row: usize, since: Option<i128>| {
            since.and_then(|since| i64::try_from(since.checked_add(origin)?).ok()).ok_or_else(|| {
                Error::refused(format!("the time {} is too far from 1970 to be a date", to_text(counts, row))).help(
                    "leave the variable out with `--drop`, or mend its `_FillValue` or `units` with `tabgrid attr`",
                )
            })
        };
        let ticks: Result<Int64Array> = if counts.data_type().is_floating() {
            let since = |count: f64| {
                let ticks = (count.trunc() as i128)
                    .checked_mul(unit)?
                    .checked_add((count.fract() * unit as f64).round() as i128)?;
                // No float is exactly an hour in days: a count means the whole second that it is the nearest float to.
                let second = SECOND / tick;
                let whole = ticks.checked_add(second / 2)?.div_euclid(second);
                let is_nearest = unit >= second && whole as f64 / (unit / second) as f64 == count;
                Some(if is_nearest { whole * second } else { ticks })
            };
            let wide = cast_lossy(counts, &DataType::Float64)?;
            let each = wide.as_primitive::<Float64Type>().iter().enumerate();
            each.map(|(row, count)| count.filter(|it| !it.is_nan()).map(|count| instant(row, since(count))).transpose())
                .collect()
        } else {
            let wide = cast_exact(counts, &DataType::Int64)?;
            let each = wide.as_primitive::<Int64Type>().iter().enumerate();
            // The lowest count is how NumPy, and so xarray, writes "not a time".
            each.map(|(row, count)| {
                count
                    .filter(|it| *it != i64::MIN)
                    .map(|count| instant(row, i128::from(count).checked_mul(unit)))
                    .transpose()
            })
            .collect()
        };
        reinterpret(&(Arc::new(ticks?) as ArrayRef), &self.instant_type())
    }

    /// [`instants`](Self::instants) as ISO 8601 text in this calendar.
    pub fn texts(self, instants: &ArrayRef) -> Result<ArrayRef> {
        let text = |at: i128| {
            let ((year, month, day), time) = (self.calendar.date(at.div_euclid(DAY) as i64), at.rem_euclid(DAY));
            let (seconds, fraction) = (time / SECOND, format!(".{:09}", time % SECOND));
            let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
            format!(
                "{year:04}-{month:02}-{day:02}T{:02}:{:02}:{:02}{fraction}",
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            )
        };
        Ok(Arc::new(self.nanoseconds_of(instants)?.into_iter().map(|at| at.map(text)).collect::<StringArray>()))
    }

    /// Timestamps, dates or ISO text as nanoseconds since the calendar's 1970-01-01.
    fn nanoseconds_of(self, times: &ArrayRef) -> Result<Vec<Option<i128>>> {
        let tick = match times.data_type() {
            DataType::Timestamp(unit, _) => nanoseconds(*unit),
            DataType::Date32 => DAY,
            DataType::Date64 => nanoseconds(TimeUnit::Millisecond),
            text if text.is_string() => {
                let parse = |text: &str| {
                    parse_instant(&text.to_lowercase(), self.calendar)
                        .ok_or_else(|| Error::refused(format!("`{text}` is not a time of this calendar")))
                };
                return cast_exact(times, &DataType::Utf8)?
                    .as_string::<i32>()
                    .iter()
                    .map(|text| text.map(parse).transpose())
                    .collect();
            }
            other => return Err(Error::refused(format!("{} values are not times", type_name(other)))),
        };
        let ticks = cast_exact(&ticks_of(times)?, &DataType::Int64)?;
        Ok(ticks.as_primitive::<Int64Type>().iter().map(|ticks| ticks.map(|ticks| i128::from(ticks) * tick)).collect())
    }

    /// Timestamps, dates or ISO text as counts of `count_type` that stand for exactly the same times.
    pub fn counts(self, times: &ArrayRef, count_type: &DataType) -> Result<ArrayRef> {
        let wanted = self.nanoseconds_of(times)?;
        let counts = wanted.iter().map(|at| {
            at.map(|at| ((at - self.origin).div_euclid(self.unit), (at - self.origin).rem_euclid(self.unit)))
        });
        let counts: ArrayRef = if count_type.is_floating() {
            Arc::new(
                counts
                    .map(|count| count.map(|(whole, rest)| whole as f64 + rest as f64 / self.unit as f64))
                    .collect::<Float64Array>(),
            )
        } else {
            Arc::new(counts.map(|count| i64::try_from(count?.0).ok()).collect::<Int64Array>())
        };
        let counts = cast_lossy(&counts, count_type)?;
        let back = self.nanoseconds_of(&self.instants(&counts)?)?;
        match wanted.iter().zip(back).position(|(wanted, back)| *wanted != back) {
            None => Ok(counts),
            Some(row) => {
                let time = if self.calendar.is_real() || times.data_type().is_string() {
                    times.clone()
                } else {
                    self.texts(times)?
                };
                Err(Error::refused(format!(
                    "the time {} cannot be counted exactly in these units as {}",
                    to_text(&time, row),
                    type_name(count_type)
                )))
            }
        }
    }
}

/// Reads lower-case text such as `1992-10-8 15:15:42.5 -6:00` or `2000-01-01t00:00z`.
fn parse_instant(text: &str, calendar: Calendar) -> Option<i128> {
    let text = text.trim().trim_end_matches("utc").trim_end_matches("gmt").trim_end_matches('z').trim_end();
    let (date, rest) = text.split_once(['t', ' ', '_']).unwrap_or((text, ""));
    let (sign, digits) = date.strip_prefix('-').map_or((1, date), |digits| (-1, digits));
    let numbers: Vec<i64> =
        digits.split(['-', '/']).map(|number| number.parse::<i32>().ok().map(i64::from)).collect::<Option<_>>()?;
    let (year, month, day) = match numbers[..] {
        [compact] if digits.len() == 8 => (compact / 10_000, compact / 100 % 100, compact % 100),
        [year] => (year, 1, 1),
        [year, month] => (year, month, 1),
        [year, month, day] => (year, month, day),
        _ => return None,
    };
    let (time, zone) = rest.trim().split_at(rest.trim().find(['+', '-', ' ']).unwrap_or(rest.trim().len()));
    let span = |text: &str| -> Option<i128> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let parts = whole.split(':').filter(|part| !part.is_empty()).zip([3600, 60, 1]);
        let seconds: Option<i128> =
            parts.map(|(part, seconds)| Some(i128::from(part.parse::<u16>().ok()?) * seconds)).sum();
        Some(seconds? * SECOND + i128::from(format!("{fraction:0<9}").get(..9)?.parse::<u32>().ok()?))
    };
    let zone = zone.trim().trim_start_matches("utc").trim_start_matches("gmt");
    let east = match zone.trim_start_matches(['+', '-']) {
        compact if compact.len() > 2 && !compact.contains(':') => {
            let (hours, minutes) = compact.split_at_checked(compact.len() - 2)?;
            span(&format!("{hours}:{minutes}"))?
        }
        spaced => span(spaced)?,
    };
    Some(
        i128::from(calendar.day_number(sign * year, month, day)?) * DAY + span(time)?
            - if zone.starts_with('-') { -east } else { east },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(count: f64, units: &str, calendar: &str) -> String {
        let clock = Clock::parse(units, Calendar::named(calendar).unwrap()).unwrap();
        let counts: ArrayRef = Arc::new(Float64Array::from(vec![count]));
        let texts = clock.texts(&clock.instants(&counts).unwrap()).unwrap();
        assert_eq!(&clock.counts(&texts, &DataType::Float64).unwrap(), &counts);
        to_text(&texts, 0)
    }

    #[test]
    fn counts_become_dates_of_their_calendar() {
        assert_eq!(time(0.5, "seconds since 1992-10-8 15:15:42.5 -6:00", ""), "1992-10-08T21:15:43");
        assert_eq!(time(17_067_072.0, "hours since 1-1-1 00:00:0.0", "gregorian"), "1948-01-01T00:00:00");
        assert_eq!(time(59.25, "Days since 2001-01-01T00:00:00Z", "360_day"), "2001-02-30T06:00:00");
        assert_eq!(time(59.0, "days since 2000-01-01", "noleap"), "2000-03-01T00:00:00");
    }

    #[test]
    fn a_time_between_two_counts_is_refused() {
        let clock = Clock::parse("days since 2020-01-01", Calendar::Standard).unwrap();
        let noon: ArrayRef = Arc::new(StringArray::from(vec!["2020-01-02T12:00"]));
        assert!(clock.counts(&noon, &DataType::Int32).unwrap_err().cause().contains("2020-01-02T12:00"));
    }
}
