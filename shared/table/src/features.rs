//! Choosing a format in which the client will read the right rows, or saying why there is none.
//!
//! Parquet format can represent a table while no file has a deletion vector, no column is mapped or widened, and none
//! is a variant. In delta format, the client must list `deletionvectors`, `columnmapping`, `timestampntz`,
//! `typewidening`, `varianttype` or `variantshredding` for the feature of that name. Row tracking, clustering,
//! in-commit timestamps, V2 checkpoints and `vacuumProtocolCheck` need nothing. A feature counts when the schema or the
//! files use it, so vectors that are left after `delta.enableDeletionVectors` is switched off still count.
//!
//! A client that offers both formats usually gets delta format if the table uses one of those six features, or if its
//! protocol declares some of them and the client lists them all. Otherwise it usually gets parquet format.

use std::collections::BTreeSet;

use headgate_model::{ApiError, ErrorKind, Result};
use headgate_protocol::capabilities::{Capabilities, Format};

use crate::configuration::TableConfiguration;
use crate::schema::Kind;
use crate::totals::Totals;

/// The reader features that change what a data file means. The others concern only the log,
/// which the client never sees, and the kernel has refused any that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Feature {
    DeletionVectors,
    ColumnMapping,
    TimestampNtz,
    TypeWidening,
    Variant,
    VariantShredding,
}

impl Feature {
    const ALL: [Self; 6] = [
        Self::DeletionVectors,
        Self::ColumnMapping,
        Self::TimestampNtz,
        Self::TypeWidening,
        Self::Variant,
        Self::VariantShredding,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::DeletionVectors => "deletionVectors",
            Self::ColumnMapping => "columnMapping",
            Self::TimestampNtz => "timestampNtz",
            Self::TypeWidening => "typeWidening",
            Self::Variant => "variantType",
            Self::VariantShredding => "variantShredding",
        }
    }

    fn is_among<'a>(self, mut names: impl Iterator<Item = &'a str>) -> bool {
        names.any(|name| name.strip_suffix("-preview").unwrap_or(name).eq_ignore_ascii_case(self.name()))
    }

    fn fits_parquet_format(self) -> bool {
        self == Self::TimestampNtz
    }
}

/// The reader features that a table declares and uses, which decide the formats that can represent it.
#[derive(Clone, Default)]
pub struct TableFeatures {
    /// The features that are listed in the protocol, so that the next commit may use them.
    declared: BTreeSet<Feature>,
    /// The features that occur in the schema or the files, whatever the table's properties say.
    used: BTreeSet<Feature>,
}

impl TableFeatures {
    pub fn of(config: &TableConfiguration, totals: &Totals) -> Self {
        let mut features = Self::default();
        features.note_configuration(config);
        features.note_vectors(totals.files_with_vectors);
        features
    }

    pub fn full_capabilities() -> Capabilities {
        let reader_features = Feature::ALL.iter().map(|feature| feature.name().to_lowercase()).collect();
        Capabilities { formats: [Format::Delta].into(), reader_features, ..Capabilities::default() }
    }

    pub fn note_configuration(&mut self, config: &TableConfiguration) {
        let listed = config.protocol.implied_reader_features();
        let has = |kind| config.schema.columns.iter().any(|column| column.kind == kind);
        for feature in Feature::ALL {
            let declared = feature.is_among(listed.iter().copied());
            let used = match feature {
                Feature::DeletionVectors => false,
                Feature::ColumnMapping => config.metadata.maps_columns(),
                Feature::TimestampNtz => has(Kind::TimestampNtz),
                Feature::TypeWidening => config.schema.columns.iter().any(|column| column.widened),
                Feature::Variant => has(Kind::Variant),
                Feature::VariantShredding => declared && has(Kind::Variant),
            };
            self.declared.extend(declared.then_some(feature));
            self.used.extend(used.then_some(feature));
        }
    }

    pub fn note_vectors(&mut self, files_with_vectors: u64) {
        self.used.extend((files_with_vectors > 0).then_some(Feature::DeletionVectors));
    }

    /// Whether the protocol lets a commit add a deletion vector.
    pub fn declares_vectors(&self) -> bool {
        self.declared.contains(&Feature::DeletionVectors)
    }

    /// Counts deletion vectors as used if they are declared. This is for a range of commits, whose files are not known yet.
    pub fn assume_declared_vectors(&mut self) {
        self.note_vectors(self.declares_vectors().into());
    }

    /// Whether the client offers this format, and can read the table in it.
    pub fn fits(&self, format: Format, client: &Capabilities) -> bool {
        let only_this = Capabilities { formats: [format].into(), ..client.clone() };
        client.formats.contains(&format) && self.format_for(&only_this).is_ok()
    }

    /// Returns why the client can read the table in no format, or `None` if it can read it.
    pub fn obstacle(&self, client: &Capabilities) -> Option<String> {
        self.format_for(client).err()
    }

    /// Whether the client offers both formats, and both can represent the table.
    pub fn fits_both_formats(&self, client: &Capabilities) -> bool {
        self.fits(Format::Parquet, client) && self.fits(Format::Delta, client)
    }

    /// Chooses the format by the table's features alone. For a snapshot, a client's known faults may then decide for
    /// the other.
    pub fn choose_format(&self, client: &Capabilities) -> Result<Format> {
        self.format_for(client).map_err(|problem| {
            let needed = self.names_of_used(|_| true).join(",").to_lowercase();
            let message = format!(
                "{problem} Read it with a client that sends responseformat=delta;readerfeatures={needed}, such as a \
                 recent Spark connector with the option responseFormat=delta."
            );
            ApiError::new(ErrorKind::Unsupported, message)
        })
    }

    fn format_for(&self, client: &Capabilities) -> std::result::Result<Format, String> {
        let is_read = |feature: &Feature| feature.is_among(client.reader_features.iter().map(String::as_str));
        let beyond_parquet = self.names_of_used(|feature| !feature.fits_parquet_format());
        let beyond_client = self.names_of_used(|feature| !is_read(feature));
        let parquet = client.formats.contains(&Format::Parquet) && beyond_parquet.is_empty();
        let delta = client.formats.contains(&Format::Delta) && beyond_client.is_empty();
        // A client keeps its format from /metadata on, so prefer the one that later commits fit too.
        let is_advanced = !self.used.is_empty() || (!self.declared.is_empty() && self.declared.iter().all(is_read));
        if delta && (is_advanced || !parquet) {
            return Ok(Format::Delta);
        }
        if parquet {
            return Ok(Format::Parquet);
        }
        Err(if client.formats.contains(&Format::Delta) {
            format!(
                "The table uses {}, which this client does not list in readerfeatures.",
                beyond_client.join(" and ")
            )
        } else {
            format!("The table uses {}, which parquet format cannot represent.", beyond_parquet.join(" and "))
        })
    }

    fn names_of_used(&self, keep: impl Fn(&Feature) -> bool) -> Vec<&'static str> {
        self.used.iter().filter(|feature| keep(feature)).map(|feature| feature.name()).collect()
    }
}
