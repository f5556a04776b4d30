//! Identifies the client that sent a request. This is the only place that reads a `User-Agent`.

use serde::{Deserialize, Serialize};

/// A client whose habits or faults Headgate knows. The names are stored in the records of async queries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Client {
    /// The official Python client of Delta Sharing.
    Python,
    /// The Delta Sharing connector for Spark.
    Spark,
    PowerBi,
    PyIceberg,
    DuckDb,
    #[default]
    Unknown,
}

impl Client {
    /// Whether the client is known to read a deletion vector that is inline. Others take every vector for a URL.
    pub fn reads_inline_vectors(self) -> bool {
        matches!(self, Self::Python | Self::Spark)
    }

    /// Whether the client is known to read the times that Spark stores in its own ways: INT96 times far from the present,
    /// and dates in its legacy calendar.
    pub fn reads_spark_times(self) -> bool {
        self == Self::Spark
    }

    /// Whether a `User-Agent` is that of Spark's structured streaming.
    pub fn is_stream(agent: &str) -> bool {
        agent.starts_with("Delta-Sharing-SparkStructuredStreaming")
    }

    pub fn from_user_agent(agent: &str) -> Self {
        let known = [
            ("Delta-Sharing-Python", Self::Python),
            ("Delta-Sharing-Spark", Self::Spark),
            ("Delta-Sharing-PowerBI", Self::PowerBi),
            ("PyIceberg", Self::PyIceberg),
            ("duckdb", Self::DuckDb),
        ];
        known.into_iter().find(|(start, _)| agent.starts_with(start)).map_or(Self::Unknown, |(_, client)| client)
    }
}

#[test]
fn a_client_is_known_by_the_start_of_its_user_agent() {
    for (agent, client) in [
        ("Delta-Sharing-Python/1.4.2 pandas/2.3", Client::Python),
        ("Delta-Sharing-SparkStructuredStreaming/3.3", Client::Spark),
        ("Delta-Sharing-PowerBI/1.0", Client::PowerBi),
        ("PyIceberg/0.12.0", Client::PyIceberg),
        ("duckdb/v1.4.0", Client::DuckDb),
        ("curl/8 Delta-Sharing-Spark", Client::Unknown),
        ("", Client::Unknown),
    ] {
        assert_eq!(Client::from_user_agent(agent), client, "{agent}");
    }
}
