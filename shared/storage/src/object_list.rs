//! Finding out from one short listing which of a table's files are in storage.

use std::collections::HashSet;
use std::pin::pin;

use futures::TryStreamExt;
use headgate_model::Result;
use headgate_table::{DataFile, Roots};

use crate::data_reader::DataReader;

const MOST_LISTED_OBJECTS: usize = 10_000;

/// All the objects in a table's locations, apart from its log.
pub struct ObjectList<'a> {
    roots: &'a Roots,
    uris: HashSet<String>,
}

impl ObjectList<'_> {
    pub fn count(&self) -> u64 {
        self.uris.len() as u64
    }

    pub fn has(&self, file: &DataFile) -> bool {
        self.roots.resolve(&file.path, &mut Vec::new()).is_some_and(|object| self.uris.contains(&object.uri()))
    }
}

impl<'a> DataReader<'a> {
    /// Lists the table's locations. Returns `None` if they have too many objects for that to be quick.
    pub async fn list_objects(self) -> Result<Option<ObjectList<'a>>> {
        let mut uris = HashSet::new();
        let mut listed = 0;
        for location in self.roots.locations() {
            let log = format!("{}_delta_log/", location.prefix.path());
            let mut objects = pin!(self.storage.bucket(location).list(location.prefix.path()));
            while let Some((key, _)) = objects.try_next().await? {
                listed += 1;
                if listed > MOST_LISTED_OBJECTS {
                    return Ok(None);
                }
                if !key.starts_with(&log) {
                    uris.insert(location.prefix.uri_of(&key));
                }
            }
        }
        Ok(Some(ObjectList { roots: self.roots, uris }))
    }
}
