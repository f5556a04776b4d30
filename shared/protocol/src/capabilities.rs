//! The `delta-sharing-capabilities` and `fileidhash` headers.

use std::collections::BTreeSet;

use headgate_model::{ApiError, Result};
use serde::{Deserialize, Serialize};

pub const CAPABILITIES_HEADER: &str = "delta-sharing-capabilities";
pub const FILE_ID_HEADER: &str = "fileidhash";
pub const VERSION_HEADER: &str = "delta-table-version";

/// A response format, or the file id scheme that is named after one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Parquet,
    Delta,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Delta => "delta",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Parquet => Self::Delta,
            Self::Delta => Self::Parquet,
        }
    }

    fn from_name(name: &str) -> Option<Self> {
        [Self::Parquet, Self::Delta].into_iter().find(|format| format.name().eq_ignore_ascii_case(name.trim()))
    }

    pub fn from_file_id_header(value: &str) -> Result<Self> {
        Self::from_name(value).ok_or_else(|| {
            ApiError::invalid(format!("The {FILE_ID_HEADER} header must be parquet or delta, not {value:?}."))
        })
    }
}

/// What a client says it can handle.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities {
    pub formats: BTreeSet<Format>,
    /// The Delta reader features that the client supports, in lower case.
    pub reader_features: BTreeSet<String>,
    pub end_stream_action: bool,
    pub async_query: bool,
}

impl Capabilities {
    /// Parses the header's value. Unknown keys are ignored, and a missing header is passed as the empty string.
    pub fn parse(header: &str) -> Result<Self> {
        let mut parsed = Self::default();
        let header = header.to_ascii_lowercase();
        for (key, value) in header.split(';').filter_map(|pair| pair.split_once('=')) {
            let value = value.trim();
            let items = value.split(',').map(str::trim).filter(|item| !item.is_empty());
            match key.trim() {
                "responseformat" => {
                    parsed.formats.extend(items.filter_map(Format::from_name));
                    if parsed.formats.is_empty() && !value.is_empty() {
                        return Err(ApiError::invalid(format!(
                            "responseformat must list parquet or delta, not {value:?}."
                        )));
                    }
                }
                "readerfeatures" => parsed.reader_features.extend(items.map(str::to_owned)),
                "includeendstreamaction" => parsed.end_stream_action = value == "true",
                "asyncquery" => parsed.async_query = value == "true",
                _ => {}
            }
        }
        if parsed.formats.is_empty() {
            parsed.formats.insert(Format::Parquet);
        }
        Ok(parsed)
    }

    /// Returns the response's capabilities header. It names only the chosen format, because the Python client searches
    /// it for "delta".
    pub fn response_header(&self, format: Format) -> String {
        let end_stream = if self.end_stream_action { ";includeendstreamaction=true" } else { "" };
        format!("responseformat={}{end_stream}", format.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_header_means_parquet() {
        assert_eq!(Capabilities::parse("").unwrap().formats, [Format::Parquet].into());
    }

    #[test]
    fn case_spaces_and_unknown_keys_do_not_matter() {
        let header = "ResponseFormat=Delta, parquet; x=y;junk; readerFeatures=deletionVectors; \
                      includeEndStreamAction=TRUE";
        let parsed = Capabilities::parse(header).unwrap();
        assert_eq!(parsed.formats, [Format::Parquet, Format::Delta].into());
        assert_eq!(parsed.reader_features, ["deletionvectors".to_owned()].into());
        assert_eq!(parsed.response_header(Format::Parquet), "responseformat=parquet;includeendstreamaction=true");
    }

    #[test]
    fn only_unknown_formats_are_refused() {
        assert!(Capabilities::parse("responseformat=orc").is_err());
        assert!(Capabilities::parse("responseformat=orc,delta").is_ok());
    }
}
