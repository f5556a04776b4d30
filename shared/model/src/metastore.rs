//! The metastores in which a catalog's names can be looked up.

use std::fmt;

use serde::{Deserialize, Serialize};
use url::Url;

const HIVE_PORT: u16 = 9083;

/// A service that knows tables by their names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metastore {
    /// The Glue Data Catalog of the operator's account and region.
    Glue,
    Hive(HiveUri),
}

/// Where a Hive metastore listens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HiveUri {
    host: String,
    port: u16,
}

impl Metastore {
    /// Parses `glue`, or a Hive metastore's URI.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("glue") {
            return Ok(Self::Glue);
        }
        HiveUri::parse(text)
            .map(Self::Hive)
            .map_err(|_| "expected glue, or one URI of the form thrift://host:port".to_owned())
    }

    /// The text that [`Self::parse`] reads.
    pub fn to_text(&self) -> String {
        match self {
            Self::Glue => "glue".to_owned(),
            Self::Hive(uri) => uri.to_string(),
        }
    }
}

impl HiveUri {
    /// Parses `thrift://host:port`, whose port may be left out. The error does not quote the text, which may have a password.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains(',') {
            return Err("this is a list; give one of its URIs".to_owned());
        }
        let is_bare = |url: &Url| {
            let has_more = url.query().is_some() || url.fragment().is_some() || url.authority().contains('@');
            url.scheme() == "thrift" && matches!(url.path(), "" | "/") && !has_more
        };
        let url = Url::parse(text).ok().filter(is_bare);
        let uri = url
            .and_then(|url| Some(Self { host: url.host_str()?.to_lowercase(), port: url.port().unwrap_or(HIVE_PORT) }));
        uri.ok_or_else(|| "this is not a URI of the form thrift://host:port".to_owned())
    }

    /// The host and the port, as a socket takes them.
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }
}

impl fmt::Display for HiveUri {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "thrift://{}", self.address())
    }
}

impl fmt::Display for Metastore {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Glue => out.write_str("Glue"),
            Self::Hive(uri) => write!(out, "the Hive metastore at {uri}"),
        }
    }
}

#[test]
fn a_metastore_is_glue_or_one_bare_uri() {
    let read = |text| Metastore::parse(text).map(|metastore| metastore.to_text()).ok();
    assert_eq!(read(" Glue").unwrap(), "glue");
    assert_eq!(read(" THRIFT://Hive.Internal/ ").unwrap(), "thrift://hive.internal:9083");
    assert_eq!(read("thrift://[::1]:1").unwrap(), "thrift://[::1]:1");
    for text in [
        "",
        "hive",
        "h:9083",
        "http://h",
        "thrift://",
        "thrift://h:99999",
        "thrift://u:p@h",
        "thrift://h/db",
        "thrift://a,thrift://b",
    ] {
        assert_eq!(read(text), None, "{text}");
    }
}
