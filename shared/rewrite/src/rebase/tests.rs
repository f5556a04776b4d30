//! The expected numbers are from the documentation of Spark's `RebaseDateTime`, and from its tables in Spark 3.5.3.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, Date32Array, Date32Builder, Int32Array, ListArray, MapBuilder, RecordBatch, StructArray,
    TimestampMicrosecondArray, TimestampMicrosecondBuilder, TimestampMillisecondArray,
};
use datafusion::arrow::datatypes::Date32Type;
use headgate_model::{ErrorKind, Result};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::file::metadata::KeyValue;

use super::Rebaser;
use super::values::{WriterZone, rebase_day};

/// 1582-01-01, in the legacy calendar and in the proleptic Gregorian one.
const DAYS: [i32; 2] = [-141_704, -141_714];
/// 1582-01-01 00:00:00.123456 in Los Angeles, in the same two.
const MICROS: [i64; 2] = [-12_243_196_799_876_544, -12_244_061_221_876_544];

/// Writes the columns as Spark's legacy mode marks them, and reads all but the first.
fn read_back(columns: Vec<(&str, ArrayRef)>, zone: Option<&str>) -> Result<Vec<ArrayRef>> {
    let rows = RecordBatch::try_from_iter(columns).unwrap();
    let file = tempfile::tempfile().unwrap();
    let mut writer = ArrowWriter::try_new(file.try_clone().unwrap(), rows.schema(), None).unwrap();
    for (key, value) in [("legacyDateTime", "")].into_iter().chain(zone.map(|zone| ("timeZone", zone))) {
        writer.append_key_value_metadata(KeyValue::new(format!("org.apache.spark.{key}"), value.to_owned()));
    }
    writer.write(&rows).unwrap();
    writer.close().unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    let roots = Vec::from_iter(1..rows.num_columns());
    let rebaser = Rebaser::new(reader.metadata().file_metadata(), &roots);
    let projection = ProjectionMask::roots(reader.parquet_schema(), roots);
    let stored = reader.with_projection(projection).build().unwrap().next().unwrap().unwrap();
    Ok(rebaser.rebase(stored)?.columns().to_vec())
}

fn instants(micros: i64) -> ArrayRef {
    Arc::new(TimestampMicrosecondArray::from(vec![Some(micros), None]).with_timezone("UTC"))
}

#[test]
fn a_date_moves_by_the_days_that_spark_moves_it() {
    // Each is the first day of a shift, which is one more on the day before.
    for (day, shift) in [(-682_945, 1), (-609_895, -1), (-536_845, -2), (-354_220, -6), (-171_595, -10)] {
        assert_eq!([rebase_day(day - 1), rebase_day(day)], [day + shift, day + shift]);
    }
    assert_eq!([-719_164, -141_428, -141_427, 0].map(rebase_day), [-719_162, -141_438, -141_427, 0]);
    assert!(rebase_day(i32::MIN) > i32::MIN);
}

#[test]
fn a_time_moves_by_the_seconds_that_spark_moves_it_in_the_writers_zone() {
    for (zone, second, shift) in [
        ("UTC", -62_135_769_600, 172_800),
        ("UTC", -12_219_292_801, -864_000),
        ("Etc/UTC", -12_219_292_800, 0),
        ("+02:00", -12_219_292_801, -864_000),
        ("GMT+02:00", -12_219_300_000, 0),
        ("America/Los_Angeles", -62_135_740_800, 172_378),
        ("America/Los_Angeles", -12_219_264_001, -864_422),
        ("America/Los_Angeles", -12_219_264_000, -422),
        ("America/Los_Angeles", -2_500_000_000, 0),
        ("Europe/Paris", -2_208_988_801, 3_039),
        ("Asia/Hong_Kong", -30_604_636_800, -517_002),
        ("Asia/Kolkata", -3_500_000_000, -1_400),
        ("Asia/Kolkata", -3_000_000_000, 530),
    ] {
        assert_eq!(WriterZone::named(zone).unwrap().rebase(second), Some(second + shift), "{zone} {second}");
    }
}

#[test]
fn the_disputed_zones_are_those_of_this_release_of_the_time_zone_database() {
    // Another release can change any zone's early offsets, so compare it with Spark's table before accepting it here.
    assert_eq!(chrono_tz::IANA_TZDB_VERSION, "2025b");
}

#[test]
fn dates_and_instants_are_rebased_at_any_depth_and_nothing_else_is() {
    let columns = |day: i32, micros: i64| -> Vec<(&str, ArrayRef)> {
        let dates: ArrayRef = Arc::new(Date32Array::from(vec![Some(day), None]));
        let numbers: ArrayRef = Arc::new(Int32Array::from(vec![DAYS[0]; 2]));
        let list = ListArray::from_iter_primitive::<Date32Type, _, _>([Some([Some(day), None, Some(0)]), None]);
        let mut map =
            MapBuilder::new(None, Date32Builder::new(), TimestampMicrosecondBuilder::new().with_timezone("UTC"));
        map.keys().append_value(day);
        map.values().append_value(micros);
        map.append(true).unwrap();
        map.append(false).unwrap();
        let members: Vec<(_, ArrayRef)> =
            vec![("n", numbers), ("list", Arc::new(list)), ("map", Arc::new(map.finish()))];
        vec![
            ("unread", Arc::clone(&dates)),
            ("local", Arc::new(TimestampMicrosecondArray::from(vec![MICROS[0]; 2]))),
            ("day", dates),
            ("at", instants(micros)),
            ("millis", Arc::new(TimestampMillisecondArray::from(vec![micros / 1000, 1]).with_timezone("UTC"))),
            ("nested", Arc::new(StructArray::try_from(members).unwrap())),
        ]
    };
    let read = read_back(columns(DAYS[0], MICROS[0]), Some("America/Los_Angeles")).unwrap();
    for ((name, expected), found) in columns(DAYS[1], MICROS[1]).into_iter().skip(1).zip(read) {
        assert_eq!(found.to_data(), expected.to_data(), "{name}");
    }
}

#[test]
fn an_early_time_whose_exact_value_is_unknown_is_refused() {
    let read = |micros, zone| read_back(vec![("unread", instants(0)), ("at", instants(micros))], zone);
    for zone in [None, Some("Nowhere/Town"), Some("Asia/Manila")] {
        let error = read(MICROS[0], zone).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Unsupported);
        assert!(error.cause.unwrap().starts_with("in the column at"));
        assert_eq!(read(-2_208_988_800_000_000, zone).unwrap(), [instants(-2_208_988_800_000_000)]);
    }
    assert!(read(i64::MIN, Some("UTC")).is_err());
    // The clocks of Los Angeles showed the minutes after noon twice on 1883-11-18.
    assert!(read(-2_717_639_940_000_000, Some("America/Los_Angeles")).is_err());
}
