//! The answer for a range of commits: a streaming window or a change feed.

use std::sync::Arc;

use headgate_model::Result;
use headgate_protocol::capabilities::{Capabilities, Format};
use headgate_table::{Roots, TableConfiguration, TableFeatures, Totals};

use super::files::Files;
use super::types::{Answer, Outline};
use crate::actions::MetadataAction;
use crate::choose::ServedFile;
use crate::versions::WindowStyle;
use crate::window::{Window, WindowPage};

/// Chooses the format for one page of a window, and keeps the metadata actions that the client asked for.
pub fn answer_window(
    window: &Window,
    mut page: WindowPage<ServedFile>,
    roots: &Roots,
    capabilities: &Capabilities,
) -> Result<Answer> {
    let style = window.style;
    let totals = Totals::of(page.batches.iter().flat_map(|batch| &batch.files).map(|(_, file)| &**file), roots);
    let mut features = TableFeatures::default();
    features.note_vectors(totals.files_with_vectors);
    let mut configs: Vec<_> = page.batches.iter().map(|batch| &batch.config).chain([&page.first, &page.last]).collect();
    configs.dedup_by(|one, other| Arc::ptr_eq(one, other));
    configs.into_iter().for_each(|config| features.note_configuration(config));
    let mut format = features.choose_format(capabilities)?;
    // Every page has the first one's format, and a later one may have a vector.
    if page.next.is_some() {
        features.assume_declared_vectors();
        format = features.choose_format(capabilities).unwrap_or(format);
    }

    let announces_protocols = style.historical_protocol && format == Format::Delta;
    for batch in &mut page.batches {
        batch.metadata_actions.retain(|action| match action {
            MetadataAction::Protocol { .. } => announces_protocols,
            MetadataAction::Metadata { .. } => style.historical_metadata,
        });
    }
    let version = window.first.version();
    let commit = window.last.commit.clone();
    Ok(Answer {
        opening: opening(&page, version, style, announces_protocols),
        outline: Outline { version, commit, format, totals, next: page.next },
        files: Files::InMemory(page.batches),
    })
}

/// The protocol and metadata with which a window's response begins. A client that is told of no changes gets the
/// protocol and schema that cover the whole range.
fn opening(
    page: &WindowPage<ServedFile>,
    version: u64,
    style: WindowStyle,
    announces_protocols: bool,
) -> [MetadataAction; 2] {
    let WindowPage { first, last, totals, .. } = page;
    let features = |config: &TableConfiguration| config.protocol.implied_reader_features().len();
    let protocol = if announces_protocols || features(first) > features(last) { first } else { last };
    let metadata = if style.historical_metadata { first } else { last };
    [
        MetadataAction::Protocol { config: Arc::clone(protocol), version: announces_protocols.then_some(version) },
        MetadataAction::Metadata { config: Arc::clone(metadata), totals: *totals, version: Some(version) },
    ]
}
