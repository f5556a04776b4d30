//! This module tells from a metastore's entry whether it is a Delta table, and where that lies.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};
use headgate_model::Prefix;

const MANIFEST_FOLDER: &str = "/_symlink_format_manifest";
/// Spark gives Hive a location with this ending, where Hive is not to read the table.
const PLACEHOLDER: &str = "-__PLACEHOLDER__";

/// An `Entry` is a table as Glue or Hive records it, reduced to what tells its format and its location.
#[derive(Default)]
pub struct Entry {
    pub name: String,
    /// Such as `EXTERNAL_TABLE` or `VIRTUAL_VIEW`.
    pub table_type: String,
    pub parameters: HashMap<String, String>,
    pub location: String,
    pub input_format: String,
    pub serde_parameters: HashMap<String, String>,
}

impl Entry {
    /// Returns the folder of the Delta table, or else the reason why the entry is none.
    pub fn delta_location(&self) -> Result<Prefix> {
        if self.table_type.ends_with("VIEW") {
            bail!("it is a view; declare its query with CREATE VIEW under another name");
        }
        // Spark's word comes first, since UniForm adds `table_type=ICEBERG` to a Delta table.
        let markers = ["spark.sql.sources.provider", "table_type", "classification"];
        let format = markers.iter().find_map(|key| value_of(&self.parameters, key)).map(str::to_lowercase);
        let location = match format.as_deref() {
            _ if self.is_manifest() => self.above_manifests()?,
            Some("delta") => self.path()?,
            Some(other) => bail!("its format is {other:?}, and not Delta"),
            None => bail!("nothing marks it as a Delta table; if it is one, register its location with CREATE TABLE"),
        };
        // Cutting the placeholder's ending off could give another table's folder.
        if location.is_empty() || is_placeholder(location) {
            bail!("its entry has no location; register it with CREATE TABLE");
        }
        Ok(Prefix::parse(location)?)
    }

    /// Whether the entry is for engines that read a table through its symlink manifests.
    pub fn is_manifest(&self) -> bool {
        self.input_format.ends_with(".SymlinkTextInputFormat")
    }

    /// Whether the entry's plain location is this one, whatever its format.
    pub fn is_at(&self, location: &Prefix) -> bool {
        Prefix::parse(&self.location).is_ok_and(|own| own == *location)
    }

    /// The location that Spark reads. An entry that has two is refused, since an edit may have changed either.
    fn path(&self) -> Result<&str> {
        let Some(path) = value_of(&self.serde_parameters, "path") else { return Ok(&self.location) };
        if let (Ok(own), Ok(plain)) = (Prefix::parse(path), Prefix::parse(&self.location))
            && own != plain
            && !is_placeholder(&self.location)
        {
            bail!("its entry has two locations, {own} and {plain}; register the right one with CREATE TABLE");
        }
        Ok(path)
    }

    fn above_manifests(&self) -> Result<&str> {
        let table = self.location.trim_end_matches('/').strip_suffix(MANIFEST_FOLDER);
        table.ok_or_else(|| anyhow!("its symlink manifests are not in a Delta table's folder"))
    }
}

fn is_placeholder(location: &str) -> bool {
    location.trim_end_matches('/').ends_with(PLACEHOLDER)
}

/// Finds a parameter that is not empty. Writers differ in the letter case of the keys.
fn value_of<'a>(parameters: &'a HashMap<String, String>, key: &str) -> Option<&'a str> {
    let found = parameters
        .get(key)
        .or_else(|| parameters.iter().filter(|(own, _)| own.eq_ignore_ascii_case(key)).min().map(|(_, value)| value));
    found.map(String::as_str).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPARK: (&str, &str) = ("spark.sql.sources.provider", "DELTA");
    const SYMLINK: &str = "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat";

    fn entry(parameters: &[(&str, &str)], location: &str, path: Option<&str>) -> Entry {
        Entry {
            parameters: parameters.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            location: location.into(),
            serde_parameters: path.map(|path| ("Path".to_owned(), path.to_owned())).into_iter().collect(),
            ..Entry::default()
        }
    }

    fn manifest(location: &str) -> Entry {
        Entry { input_format: SYMLINK.into(), ..entry(&[("classification", "parquet")], location, None) }
    }

    #[test]
    fn a_delta_table_is_found_as_each_writer_records_it() {
        let (orders, placeholder) = ("s3a://lake/a b/%41", "s3://lake/other-__PLACEHOLDER__");
        for found in [
            entry(&[SPARK], placeholder, Some(orders)),
            entry(&[SPARK], orders, None),
            entry(&[SPARK], "s3://lake/a b/%41/", Some(orders)),
            entry(&[SPARK, ("table_type", "ICEBERG")], placeholder, Some(orders)),
            entry(&[("table_type", "delta")], orders, Some("")),
            entry(&[("classification", "Delta")], &format!("{orders}/"), None),
            manifest(&format!("{orders}/_symlink_format_manifest/")),
        ] {
            assert_eq!(found.delta_location().unwrap(), Prefix::parse("s3://lake/a b/%41").unwrap());
        }
    }

    #[test]
    fn any_other_entry_gives_the_reason() {
        let orders = "s3://lake/orders";
        for (other, reason) in [
            (entry(&[("table_type", "ICEBERG"), ("classification", "delta")], orders, None), "\"iceberg\""),
            (entry(&[("spark.sql.sources.provider", "parquet")], orders, Some(orders)), "\"parquet\""),
            (entry(&[], orders, None), "nothing marks it"),
            (entry(&[SPARK], "s3://lake/orders-__PLACEHOLDER__/", None), "no location"),
            (entry(&[SPARK], "s3://lake/moved", Some(orders)), "two locations"),
            (entry(&[SPARK], "", None), "no location"),
            (entry(&[SPARK], "dbfs:/orders", None), "s3://"),
            (manifest("s3://lake/manifests"), "not in a Delta table's folder"),
            (Entry { table_type: "VIRTUAL_VIEW".into(), ..entry(&[SPARK], orders, None) }, "a view"),
        ] {
            assert!(other.delta_location().unwrap_err().to_string().contains(reason), "{reason}");
        }
    }
}
