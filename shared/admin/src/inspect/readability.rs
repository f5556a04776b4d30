//! The one function that says which files each kind of client gets of a table. It takes the server's own steps.

use headgate_model::Result;
use headgate_model::records::Table;

use super::decision::ClientDecision;
use super::iceberg_clients::decide_for_iceberg;
use super::inspector::Inspector;
use super::sharing_clients::SharingClients;
use super::table_files::{Question, TableFiles};

impl Inspector {
    /// Gives the decision for each client at the table's latest version, with those of Delta Sharing first. It fails
    /// where the table or its policy would fail any request.
    pub async fn decide_files(&self, table: &Table, question: Question<'_>) -> Result<Vec<ClientDecision>> {
        let files = TableFiles::read(&self.storage, table, question).await?;
        let mut sharing = SharingClients::new(&files);
        let mut decisions = Vec::new();
        for client in question.clients.iter().filter(|client| !client.reads_iceberg()) {
            decisions.push(sharing.decide(*client).await?);
        }
        if question.clients.iter().any(|client| client.reads_iceberg()) {
            let both = decide_for_iceberg(&files).await?;
            decisions.extend(both.into_iter().filter(|own| question.clients.contains(&own.client)));
        }
        Ok(decisions)
    }
}
