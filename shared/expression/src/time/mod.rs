//! The calendar, time zones, and the default text of dates, times and intervals.

mod calendar;
pub mod intervals;
pub mod text;
mod zone;

pub use calendar::{
    Date, MICROS_PER_DAY, MICROS_PER_SECOND, add_months, add_months_to_timestamp, day_of, midnight, time_of_day,
    truncate_date, weekday,
};
pub use zone::Zone;
