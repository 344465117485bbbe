//! Timestamps, stored as seconds since 2015 began in the writer's zone, and nanoseconds without trailing zeros.
//!
//! Before 1970, Java's writer rounds the seconds of a time with whole milliseconds towards zero and keeps the
//! nanoseconds positive. pyarrow's makes the nanoseconds negative.

use arrow::array::timezone::Tz;
use arrow::datatypes::TimeUnit;
use chrono::{DateTime, Offset, TimeZone};
use tabgrid_core::values::{ticks_per_second, unit_name};
use tabgrid_core::{Error, Result};

const EPOCH: i64 = 1_420_070_400;
const BILLION: i64 = 1_000_000_000;
const MILLISECOND: i64 = 1_000_000;

/// The values of the two streams.
pub fn encode(ticks: i64, unit: TimeUnit) -> Result<(i64, i64)> {
    let (mut seconds, mut nanos) = (
        ticks.div_euclid(ticks_per_second(unit)),
        ticks.rem_euclid(ticks_per_second(unit)) * (BILLION / ticks_per_second(unit)),
    );
    if seconds < 0 && nanos >= MILLISECOND {
        seconds += 1;
        // Java's way has no spelling for the last second of 1969.
        nanos -= if seconds == 0 { BILLION } else { 0 };
    }
    let zeros = (2..=8).rev().find(|zeros| nanos != 0 && nanos % 10i64.pow(*zeros) == 0);
    let seconds = seconds.checked_sub(EPOCH).ok_or_else(|| Error::refused("a time is out of ORC's range"))?;
    Ok((seconds, zeros.map_or(nanos << 3, |zeros| (nanos / 10i64.pow(zeros)) << 3 | i64::from(zeros - 1))))
}

pub struct Clock {
    unit: TimeUnit,
    /// Set where times are read as the writer's wall clock showed them, and that was not UTC.
    zone: Option<Tz>,
    epoch: i64,
}

fn offset_at(zone: Option<Tz>, seconds: i64) -> i64 {
    let offset =
        |(zone, time): (Tz, DateTime<_>)| zone.offset_from_utc_datetime(&time.naive_utc()).fix().local_minus_utc();
    zone.and_then(|zone| Some((zone, DateTime::from_timestamp(seconds, 0)?))).map_or(0, offset).into()
}

impl Clock {
    pub fn new(unit: TimeUnit, zone: Option<&str>) -> Result<Self> {
        let parse = |name: &str| {
            name.parse()
                .or_else(|_| name.trim_start_matches("GMT").parse())
                .map_err(|_| Error::refused(format!("the writer's time zone `{name}` is unknown")))
        };
        let zone = zone.filter(|name| !["", "UTC", "GMT", "Etc/UTC"].contains(name)).map(parse).transpose()?;
        Ok(Self { unit, zone, epoch: EPOCH - offset_at(zone, EPOCH) })
    }

    pub fn decode(&self, seconds: i64, stored_nanos: i64) -> Result<i64> {
        let zeros = stored_nanos as u32 % 8;
        let nanos = (stored_nanos >> 3).saturating_mul(if zeros == 0 { 1 } else { 10i64.pow(zeros + 1) });
        let seconds = seconds.saturating_add(self.epoch);
        let seconds = i128::from(seconds) + i128::from(offset_at(self.zone, seconds))
            - i128::from(seconds < 0 && nanos >= MILLISECOND);
        let tick = BILLION / ticks_per_second(self.unit);
        let ticks = i64::try_from(seconds * i128::from(ticks_per_second(self.unit)) + i128::from(nanos / tick));
        ticks.ok().filter(|_| nanos % tick == 0).ok_or_else(|| {
            Error::refused(format!(
                "a time near the year {} cannot be counted in {}",
                1970 + seconds / 31_556_952,
                unit_name(self.unit)
            ))
            .help("choose the other unit with `--in-opt timestamps=us` or `ns`")
        })
    }
}
