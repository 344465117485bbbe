//! An axis or colour bar: its range, and round numbers or dates along it.

use tabgrid_engine::cf::Calendar;

const DAY: f64 = 86_400.0;

#[derive(Clone, Debug)]
pub(crate) struct Scale {
    pub label: String,
    /// The values at the left or bottom, and at the right or top. They differ.
    pub ends: (f64, f64),
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Real,
    /// Indices or counts, which have no ticks between whole numbers.
    Whole,
    /// Seconds since this calendar's 1970-01-01.
    Time(Calendar),
}

impl Scale {
    pub fn new(label: String, (low, high): (f64, f64), unit: Unit) -> Self {
        let room = if low == high { (low.abs() * 1e-9).max(0.5) } else { 0.0 };
        Self { label, ends: ((low - room).max(f64::MIN), (high + room).min(f64::MAX)), unit }
    }

    /// With a little room beyond both ends.
    pub fn padded(self) -> Self {
        let ((low, high), room) = (self.ends, self.ends.1 / 25.0 - self.ends.0 / 25.0);
        Self { ends: ((low - room).max(f64::MIN), (high + room).min(f64::MAX)), ..self }
    }

    /// Where `value` lies, from 0 to 1. Halves keep the widest ranges finite.
    pub fn place(&self, value: f64) -> f64 {
        (value / 2.0 - self.ends.0 / 2.0) / (self.ends.1 / 2.0 - self.ends.0 / 2.0)
    }

    /// At most about `most` places with their labels.
    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let (low, high) = (self.ends.0.min(self.ends.1), self.ends.0.max(self.ends.1));
        let least = high / most.max(2) as f64 - low / most.max(2) as f64;
        let ticks = match self.unit {
            // Beyond this, a count of days would overflow the calendar.
            Unit::Time(calendar) if low.abs().max(high.abs()) < 1e16 => times(low, high, least, calendar),
            Unit::Whole => numbers(low, high, round_step(least.max(1.0))),
            _ => numbers(low, high, round_step(least)),
        };
        ticks.into_iter().map(|(value, label)| (self.place(value), label)).collect()
    }
}

/// The least of 1, 2 or 5 times a power of ten that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|step| *step >= least).unwrap_or(10.0 * power)
}

fn multiples(low: f64, high: f64, step: f64) -> impl Iterator<Item = f64> {
    /// Ends the ticks of a range so narrow that adding a step changes nothing.
    const MOST: u32 = 200;
    // Adding zero turns -0 into 0.
    (0..MOST).map(move |n| ((low / step).ceil() + f64::from(n)) * step + 0.0).take_while(move |value| *value <= high)
}

fn numbers(low: f64, high: f64, step: f64) -> Vec<(f64, String)> {
    let (largest, last_digit) = (low.abs().max(high.abs()), (step * 1.01).log10().floor());
    let label = |value: f64| match () {
        () if value == 0.0 && (last_digit >= 0.0 || largest < 1e-3) => "0".into(),
        () if largest < 1e-3 || (largest >= 1e7 && last_digit >= 4.0) => {
            format!("{value:.*e}", ((value.abs() * 1.000_001).log10().floor() - last_digit).max(0.0) as usize)
        }
        () => format!("{value:.*}", (-last_digit).max(0.0) as usize),
    };
    multiples(low, high, step).map(|value| (value, label(value))).collect()
}

/// Each label has as much of the date and time as tells it from the one before.
fn times(low: f64, high: f64, least: f64, calendar: Calendar) -> Vec<(f64, String)> {
    const SECONDS: [f64; 18] = [
        1.0,
        2.0,
        5.0,
        15.0,
        30.0,
        60.0,
        120.0,
        300.0,
        900.0,
        1800.0,
        3600.0,
        10800.0,
        21600.0,
        43200.0,
        DAY,
        2.0 * DAY,
        7.0 * DAY,
        14.0 * DAY,
    ];
    let date = |seconds: f64| calendar.date((seconds / DAY).floor() as i64);
    let step = if least < 0.5 { Some(round_step(least)) } else { SECONDS.into_iter().find(|step| *step >= least) };
    let Some(step) = step else {
        let months = least / (30.0 * DAY);
        let step = [1.0, 2.0, 3.0, 6.0, 12.0].into_iter().find(|step| *step >= months);
        let step = step.unwrap_or_else(|| 12.0 * round_step(months / 12.0));
        let month_of = |seconds| (date(seconds).0 * 12 + date(seconds).1 - 1) as f64;
        let starts = multiples(month_of(low), month_of(high), step).filter_map(|month| {
            let (year, month) = ((month as i64).div_euclid(12), (month as i64).rem_euclid(12) + 1);
            let label = if step < 12.0 { format!("{year:04}-{month:02}") } else { format!("{year:04}") };
            Some((calendar.day_number(year, month, 1)? as f64 * DAY, label))
        });
        return starts.filter(|(seconds, _)| *seconds >= low).collect();
    };
    let mut shown = None;
    let label = |seconds: f64| {
        let ((year, month, day), time) = (date(seconds), seconds.rem_euclid(DAY));
        let (day, is_new) =
            (format!("{year:04}-{month:02}-{day:02}"), shown.replace(date(seconds)) != Some(date(seconds)));
        let mut clock = format!("{:02}:{:02}", (time / 3600.0) as u32, (time / 60.0) as u32 % 60);
        if step < 60.0 {
            let decimals = (-(step * 1.01).log10().floor()).max(0.0) as usize;
            clock += &format!(":{:01$.decimals$}", time % 60.0, if decimals > 0 { decimals + 3 } else { 2 });
        }
        (
            seconds,
            if !is_new {
                clock
            } else if time == 0.0 {
                day
            } else {
                format!("{day} {clock}")
            },
        )
    };
    multiples(low, high, step).map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(ends: (f64, f64), unit: Unit) -> String {
        let ticks = Scale::new(String::new(), ends, unit).ticks(4);
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" | ")
    }

    fn time(calendar: &str) -> Unit {
        Unit::Time(Calendar::named(calendar).unwrap())
    }

    #[test]
    fn numbers_are_round_and_have_the_digits_that_differ() {
        assert_eq!(labels((-0.25, 0.45), Unit::Real), "-0.2 | 0.0 | 0.2 | 0.4");
        assert_eq!(labels((0.0, 1.9e9), Unit::Real), "0 | 5e8 | 1.0e9 | 1.5e9");
        assert_eq!(labels((-0.5, 1.5), Unit::Whole), "0 | 1");
        assert_eq!(labels((f64::MIN, f64::MAX), Unit::Real), "-1e308 | 0 | 1e308");
    }

    #[test]
    fn times_are_told_in_their_own_calendar() {
        assert_eq!(labels((0.0, DAY), time("standard")), "1970-01-01 | 06:00 | 12:00 | 18:00 | 1970-01-02");
        assert_eq!(labels((58.0 * DAY, 60.5 * DAY), time("360_day")), "1970-02-29 | 1970-02-30 | 1970-03-01");
        assert_eq!(labels((DAY, 330.0 * DAY), time("noleap")), "1970-04 | 1970-07 | 1970-10");
        assert_eq!(labels((-9000.0 * DAY, 4000.0 * DAY), time("standard")), "1950 | 1960 | 1970 | 1980");
    }
}
