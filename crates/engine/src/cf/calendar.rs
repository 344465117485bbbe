//! The calendars of CF section 4.4: dates to day numbers and back.

/// A CF calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calendar {
    /// Julian until 1582-10-04, then Gregorian from 1582-10-15.
    Standard,
    ProlepticGregorian,
    Julian,
    NoLeap,
    AllLeap,
    Days360,
}

const REFORM: (i64, i64, i64) = (1582, 10, 15);
const MONTH_STARTS: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];

impl Calendar {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_lowercase().as_str() {
            "standard" | "gregorian" | "" => Self::Standard,
            "proleptic_gregorian" => Self::ProlepticGregorian,
            "julian" => Self::Julian,
            "noleap" | "no_leap" | "365_day" => Self::NoLeap,
            "all_leap" | "366_day" => Self::AllLeap,
            "360_day" => Self::Days360,
            _ => return None,
        })
    }

    /// Whether its dates are today's, so that a timestamp can stand for them.
    pub fn is_real(self) -> bool {
        matches!(self, Self::Standard | Self::ProlepticGregorian)
    }

    fn days_before_year(self, year: i64) -> i64 {
        let leap_years = |every: i64| (year + every - 1).div_euclid(every);
        match self {
            Self::Standard | Self::ProlepticGregorian => 365 * year + leap_years(4) - leap_years(100) + leap_years(400),
            Self::Julian => 365 * year + leap_years(4),
            Self::NoLeap => 365 * year,
            Self::AllLeap => 366 * year,
            Self::Days360 => 360 * year,
        }
    }

    fn days_before_month(self, year: i64, month: i64) -> i64 {
        let length = self.days_before_year(year + 1) - self.days_before_year(year);
        match month {
            _ if self == Self::Days360 => 30 * (month - 1),
            13 => length,
            _ => MONTH_STARTS[month as usize - 1] + i64::from(month > 2 && length == 366),
        }
    }

    /// Days since this calendar's 1970-01-01; `None` for a date that it lacks.
    pub fn day_number(self, year: i64, month: i64, day: i64) -> Option<i64> {
        if self == Self::Standard && (year, month, day) < REFORM {
            // The Julian 1970-01-01 came 13 days after the Gregorian one. This calendar has no year 0.
            return Self::Julian.day_number(year + i64::from(year < 0), month, day).map(|days| days + 13);
        }
        let first = (1..=12).contains(&month).then(|| self.days_before_month(year, month))?;
        let exists = day >= 1 && first + day <= self.days_before_month(year, month + 1);
        exists.then(|| self.days_before_year(year) - self.days_before_year(1970) + first + day - 1)
    }

    /// The year, month and day of a day number. The standard calendar is taken as proleptic.
    pub fn date(self, day_number: i64) -> (i64, i64, i64) {
        let days = day_number + self.days_before_year(1970);
        let mut year = (i128::from(days) * 400).div_euclid(self.days_before_year(400).into()) as i64 + 1;
        while self.days_before_year(year) > days {
            year -= 1;
        }
        let in_year = days - self.days_before_year(year);
        let month = (1..=12).rfind(|&month| self.days_before_month(year, month) <= in_year).unwrap_or(1);
        (year, month, in_year - self.days_before_month(year, month) + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::Calendar::*;

    #[test]
    fn the_reform_skips_ten_days() {
        assert_eq!(Standard.day_number(1582, 10, 4).unwrap() + 1, Standard.day_number(1582, 10, 15).unwrap());
        assert_eq!(Standard.day_number(1, 1, 1).unwrap() + 2, ProlepticGregorian.day_number(1, 1, 1).unwrap());
    }

    #[test]
    fn each_calendar_has_its_own_february() {
        let has = |year, day| {
            [ProlepticGregorian, Julian, NoLeap, AllLeap, Days360].map(|it| it.day_number(year, 2, day).is_some())
        };
        assert_eq!(has(1900, 29), [false, true, false, true, true]);
        assert_eq!(has(2000, 30), [false, false, false, false, true]);
    }

    #[test]
    fn dates_and_day_numbers_agree() {
        for calendar in [ProlepticGregorian, Julian, NoLeap, AllLeap, Days360] {
            for days in (-800_000..200_000).step_by(97) {
                let (year, month, day) = calendar.date(days);
                assert_eq!(calendar.day_number(year, month, day), Some(days));
            }
        }
    }
}
