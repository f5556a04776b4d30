//! Where a table lies: a folder in a bucket of some kind of store.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The longest path of a table, in bytes. It leaves room for a log file's name within S3's 1,024 bytes.
const LONGEST_PATH: usize = 900;
/// S3 reserves these endings for the aliases of plain, Object Lambda, Outposts and multi-region access points.
const ACCESS_POINT_ENDINGS: [&str; 4] = ["-s3alias", "--ol-s3", "--op-s3", ".mrap"];

/// The error for a text that cannot be a table's location, with the reason.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location:?} cannot be a table location: {reason}")]
pub struct InvalidLocation {
    location: String,
    reason: &'static str,
}

/// The kind of store that a location is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    /// Amazon S3, or the deployment's S3-compatible store.
    #[default]
    S3,
}

impl Scheme {
    /// Reads the scheme of a URI, in lower case. Hadoop's connectors have names of their own for S3.
    pub fn named(name: &str) -> Option<Self> {
        matches!(name, "s3" | "s3a" | "s3n").then_some(Self::S3)
    }

    /// The URI of an object or a folder in a bucket of this kind.
    pub fn uri(self, bucket: &str, key: &str) -> String {
        match self {
            Self::S3 => format!("s3://{bucket}/{key}"),
        }
    }

    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// A folder in a bucket.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Prefix {
    /// The kind of store. It is left out for S3, so that stored prefixes and the names hashed from them stay as they
    /// are.
    #[serde(default, skip_serializing_if = "Scheme::is_default")]
    scheme: Scheme,
    bucket: String,
    /// The folder's path. It is empty or ends in a slash, so that `orders/` never covers `orders2/`.
    path: String,
}

impl Prefix {
    /// Parses a URI such as `s3://bucket/folder`. The path is literal, as in the AWS CLI: nothing is percent-decoded.
    pub fn parse(location: &str) -> Result<Self, InvalidLocation> {
        let invalid = |reason| InvalidLocation { location: location.to_owned(), reason };
        let (scheme, rest) = location
            .split_once("://")
            .and_then(|(scheme, rest)| Some((Scheme::named(&scheme.to_ascii_lowercase())?, rest)))
            .ok_or_else(|| invalid("it must start with s3:// or s3a://"))?;
        let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
        let path = path.trim_end_matches('/');
        if bucket.starts_with("arn:") || ACCESS_POINT_ENDINGS.iter().any(|ending| bucket.ends_with(ending)) {
            return Err(invalid(
                "that is an access point's alias or ARN, which a bucket's permissions do not cover; give the bucket's own name",
            ));
        }
        let in_bucket_names = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-".contains(c);
        if !(3..=63).contains(&bucket.len()) || !bucket.chars().all(in_bucket_names) {
            return Err(invalid("a bucket's name has 3 to 63 small letters, digits, dots and hyphens"));
        }
        if bucket.ends_with("--x-s3") {
            return Err(invalid("directory buckets do not list a log in order"));
        }
        if path.len() > LONGEST_PATH {
            return Err(invalid("its path is longer than 900 bytes"));
        }
        if path.chars().any(char::is_control) {
            return Err(invalid("its path has a control character"));
        }
        if path.split('/').any(|part| part == "_delta_log") {
            return Err(invalid("give the folder above _delta_log"));
        }
        if !path.is_empty() && path.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return Err(invalid("its path has an empty, . or .. part"));
        }
        let path = if path.is_empty() { String::new() } else { format!("{path}/") };
        Ok(Self { scheme, bucket: bucket.to_owned(), path })
    }

    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// The URI of the object with this key in the same bucket.
    pub fn uri_of(&self, key: &str) -> String {
        self.scheme.uri(&self.bucket, key)
    }

    /// The folder of this name inside this one.
    pub fn join(&self, folder: impl fmt::Display) -> Self {
        Self { path: format!("{}{folder}/", self.path), ..self.clone() }
    }

    /// The whole bucket that this folder is in.
    pub fn bucket_root(&self) -> Self {
        Self { path: String::new(), ..self.clone() }
    }

    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn covers(&self, bucket: &str, key: &str) -> bool {
        self.bucket == bucket && key.starts_with(&self.path)
    }

    /// Whether one of the two lies inside the other.
    pub fn nests_with(&self, other: &Self) -> bool {
        self != other && (self.covers(&other.bucket, &other.path) || other.covers(&self.bucket, &self.path))
    }

    /// The folders above this one, starting with the bucket itself.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        let ends = self.path.match_indices('/').map(|(slash, _)| slash + 1);
        std::iter::once(0)
            .chain(ends)
            .filter(|end| *end < self.path.len())
            .map(|end| Self { path: self.path[..end].to_owned(), ..self.clone() })
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.uri_of(&self.path).trim_end_matches('/'))
    }
}

/// A prefix and the region that its bucket was found in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub prefix: Prefix,
    pub region: String,
}

impl Location {
    /// The folder of this name inside this one.
    pub fn join(&self, folder: impl fmt::Display) -> Self {
        Self { prefix: self.prefix.join(folder), region: self.region.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::Prefix;

    #[test]
    fn spellings_of_one_location_are_equal() {
        for text in ["s3://lake/a b/c", "s3a://lake/a b/c/", "S3://lake/a b/c//"] {
            assert_eq!(Prefix::parse(text).unwrap().to_string(), "s3://lake/a b/c");
        }
    }

    #[test]
    fn refuses_second_names_for_a_folder() {
        for text in ["s3://lake/a/../b", "s3://lake/a//b", "s3://lake/./a", "s3://Lake/a", "gs://lake/a"] {
            assert!(Prefix::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_access_point_is_refused_by_name() {
        let arn = "arn:aws:s3:eu-west-1:111122223333:accesspoint";
        for bucket in ["sales-abc123-s3alias", "sales-abc123--ol-s3", "sales-o0123--op-s3", "abc123.mrap", arn] {
            let error = Prefix::parse(&format!("s3://{bucket}/orders")).unwrap_err();
            assert!(error.to_string().contains("access point's alias"), "{error}");
        }
        assert!(Prefix::parse("s3://my-s3alias-lake/orders-s3alias").is_ok());
    }

    #[test]
    fn a_prefix_in_s3_is_stored_without_its_scheme() {
        let stored = r#"{"bucket":"lake","path":"a/b/"}"#;
        let prefix = Prefix::parse("s3a://lake/a").unwrap().join("b");
        assert_eq!(serde_json::to_string(&prefix).unwrap(), stored);
        assert_eq!(serde_json::from_str::<Prefix>(stored).unwrap(), prefix);
    }

    #[test]
    fn a_sibling_is_not_covered() {
        let orders = Prefix::parse("s3://lake/orders").unwrap();
        assert!(orders.covers("lake", "orders/part.parquet"));
        assert!(!orders.covers("lake", "orders2/part.parquet"));
        assert!(!orders.covers("lake2", "orders/part.parquet"));
    }

    #[test]
    fn ancestors_start_at_the_bucket() {
        let prefix = Prefix::parse("s3://lake/a/b").unwrap();
        let ancestors: Vec<_> = prefix.ancestors().map(|above| above.to_string()).collect();
        assert_eq!(ancestors, ["s3://lake", "s3://lake/a"]);
    }
}
