//! Where each record of the catalog is stored. docs/storage.md lists these keys, and they never change.

use headgate_model::records::{Export, Function, Grant, Import, Recipient, Share, SharedTable, Table, Token, View};
use headgate_model::{Name, SharedName, TableName, TokenHash};
use uuid::Uuid;

use crate::store::{Collection, DynamoTable, Key, Record};

pub fn shares() -> Collection<Share> {
    Collection::new(DynamoTable::Catalog, "share")
}

pub fn share(name: &Name) -> Key<Share> {
    shares().key(name.folded())
}

pub fn recipients() -> Collection<Recipient> {
    Collection::new(DynamoTable::Catalog, "recipient")
}

pub fn recipient(name: &Name) -> Key<Recipient> {
    recipients().key(name.folded())
}

pub fn tables() -> Collection<Table> {
    Collection::new(DynamoTable::Catalog, "table")
}

pub fn table(name: &TableName) -> Key<Table> {
    tables().key(name.folded())
}

pub fn views() -> Collection<View> {
    Collection::new(DynamoTable::Catalog, "view")
}

pub fn view(name: &TableName) -> Key<View> {
    views().key(name.folded())
}

pub fn functions() -> Collection<Function> {
    Collection::new(DynamoTable::Catalog, "function")
}

pub fn function(name: &TableName) -> Key<Function> {
    functions().key(name.folded())
}

pub fn tables_in_share(share: &Name) -> Collection<SharedTable> {
    Collection::new(DynamoTable::Catalog, format!("shared#{}", share.folded()))
}

pub fn shared_table(share: &Name, name: &SharedName) -> Key<SharedTable> {
    tables_in_share(share).key(name.folded())
}

pub fn grants_to(recipient_id: Uuid) -> Collection<Grant> {
    Collection::new(DynamoTable::Catalog, format!("grant#{recipient_id}"))
}

pub fn grant(recipient_id: Uuid, share: &Name) -> Key<Grant> {
    grants_to(recipient_id).key(share.folded())
}

pub fn exports() -> Collection<Export> {
    Collection::new(DynamoTable::Catalog, "export")
}

pub fn token(hash: &TokenHash) -> Key<Token> {
    Collection::new(DynamoTable::Tokens, format!("token#{}", hash.as_str())).key("token")
}

pub fn import(hash: &TokenHash) -> Key<Import> {
    Collection::new(DynamoTable::Tokens, format!("import#{}", hash.as_str())).key("import")
}

impl Record for Share {
    fn key(&self) -> Key<Self> {
        share(&self.name)
    }
}

impl Record for Recipient {
    fn key(&self) -> Key<Self> {
        recipient(&self.name)
    }
}

impl Record for Table {
    fn key(&self) -> Key<Self> {
        table(&self.name)
    }
}

impl Record for View {
    fn key(&self) -> Key<Self> {
        view(&self.name)
    }
}

impl Record for Function {
    fn key(&self) -> Key<Self> {
        function(&self.name)
    }
}

impl Record for SharedTable {
    fn key(&self) -> Key<Self> {
        shared_table(&self.share, &self.name)
    }
}

impl Record for Grant {
    fn key(&self) -> Key<Self> {
        grant(self.recipient_id, &self.share)
    }
}

impl Record for Export {
    fn key(&self) -> Key<Self> {
        exports().key(format!("{}.{}.{}", self.recipient_id, self.share.folded(), self.name.folded()))
    }
}

impl Record for Token {
    fn key(&self) -> Key<Self> {
        token(&self.hash)
    }
}

impl Record for Import {
    fn key(&self) -> Key<Self> {
        import(&self.hash)
    }
}
