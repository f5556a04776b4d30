//! Moves one early date or time from the legacy calendar to the proleptic Gregorian one. What a calendar and a clock on
//! the writer's wall showed stays the same, and the count from 1970 changes.

use chrono::{DateTime, FixedOffset, Offset, TimeZone};
use chrono_tz::{OffsetComponents, Tz};
use headgate_table::calendar::FIRST_COMMON_DAY;

const DAY: i64 = 86_400;
/// The Julian 1 March of the year 0, in days from 1970.
const JULIAN_START: i64 = -719_470;
/// The middle of January 2022. The legacy calendar gives every time before 1900 its zone's present standard offset, and
/// Spark's tables fix that present at about this time.
const PRESENT: i64 = 1_642_204_800;
/// The zones for which `chrono_tz` does not give the offsets of Spark 3.5.3's table, or which that table lacks. The table
/// is `julian-gregorian-rebase-micros.json` in the jar `spark-sql-api`.
const DISPUTED: &str = "\
    Africa/Blantyre Africa/Bujumbura Africa/Casablanca Africa/El_Aaiun Africa/Gaborone Africa/Harare Africa/Kigali \
    Africa/Lubumbashi Africa/Lusaka Africa/Maputo America/Ciudad_Juarez America/Coyhaique America/Matamoros \
    America/Nipigon America/Rainy_River America/Thunder_Bay America/Yellowknife Antarctica/Vostok Asia/Choibalsan \
    Asia/Manila CET CST6CDT EET EST EST5EDT Europe/Uzhgorod Europe/Zaporozhye HST MET MST MST7MDT PST8PDT ROC WET";

/// A writer's time zone whose offsets before 1900 are known as Spark has them.
#[derive(Clone, Copy, Debug)]
pub struct WriterZone {
    legacy_offset: i64,
    /// The zone's history. A fixed offset has none.
    history: Option<Tz>,
}

impl WriterZone {
    pub fn named(name: &str) -> Option<Self> {
        let fixed = |offset: i32| Self { legacy_offset: offset.into(), history: None };
        // Spark looks the name up in Java's old time zones, which take an offset without `GMT` before it for UTC.
        if name == "Z" || name.starts_with(['+', '-']) {
            return Some(fixed(0));
        }
        if let Some(offset) = name.strip_prefix("GMT").filter(|offset| offset.len() == "+00:00".len()) {
            return offset.parse::<FixedOffset>().ok().map(|offset| fixed(offset.local_minus_utc()));
        }
        let zone: Tz = name.parse().ok().filter(|_| !DISPUTED.split_whitespace().any(|other| other == name))?;
        let present = zone.offset_from_utc_datetime(&DateTime::from_timestamp(PRESENT, 0)?.naive_utc());
        // Where winter time is a step back from the standard, as in Ireland, Java calls winter time the standard.
        let legacy_offset = present.base_utc_offset().num_seconds() + present.dst_offset().num_seconds().min(0);
        Some(Self { legacy_offset, history: Some(zone) })
    }

    /// Rebases a time before 1900, in seconds. There is no result if the zone's clocks skipped or repeated that time.
    pub fn rebase(self, second: i64) -> Option<i64> {
        let legacy = second.checked_add(self.legacy_offset)?;
        let day = rebase_day(i32::try_from(legacy.div_euclid(DAY)).ok()?);
        let wall = i64::from(day) * DAY + legacy.rem_euclid(DAY);
        let Some(zone) = self.history else { return Some(wall - self.legacy_offset) };
        let offset = zone.offset_from_local_datetime(&DateTime::from_timestamp(wall, 0)?.naive_utc()).single()?;
        Some(wall - i64::from(offset.fix().local_minus_utc()))
    }
}

/// Rebases a date. A 29 February that only the Julian calendar has becomes 1 March.
pub fn rebase_day(day: i32) -> i32 {
    if day >= FIRST_COMMON_DAY {
        return day;
    }
    // Years are counted from March, so that a leap day is the last of its year.
    let year = (4 * (i64::from(day) - JULIAN_START) + 3).div_euclid(4 * 365 + 1);
    // The Gregorian calendar starts the year 0 two days later, and leaves out three leap days in 400 years.
    let shift = 2 - year.div_euclid(100) + year.div_euclid(400);
    // The shift is towards 1970 for all but the last centuries, so the sum fits.
    day.saturating_add(shift as i32)
}
