//! What one recipient is offered under one name: a table, its slice of one, or a view.

use std::sync::Arc;
use std::time::Duration;

use headgate_api::{ApiError, Binding, Call, ErrorKind, Result, TableAccess};
use headgate_catalog::records::{Relation, Table};
use headgate_catalog::{Catalog, Location};
use headgate_protocol::capabilities::Capabilities;
use tokio::time::Instant;

use crate::Tables;
use crate::cache::{Listing, Shelf};
use crate::copies::Ledger;
use crate::digest::Digest;
use crate::iceberg::Site;
use crate::jobs::Meter;
use crate::log::LogFile;
use crate::policy::{BoundView, Layout, Reader, Shape, Slice};
use crate::query::Usage;
use crate::s3::Buckets;
use crate::source::Source;
use crate::table::Roots;

/// Leaves a worker time to finish the part that it has begun.
const WORKER_PATIENCE: Duration = Duration::from_secs(600);

pub struct Offer {
    pub tables: &'static Tables,
    pub access: TableAccess,
    pub content: Content,
    pub ledger: Ledger,
    /// `None` for a Delta Sharing client.
    pub site: Option<Site>,
    /// Where the files that it offers lie.
    pub roots: Roots,
    pub wait: Wait,
}

pub enum Content {
    Table { source: Arc<Source>, slice: Arc<Slice> },
    View(Box<BoundView>),
}

/// How long to wait for the worker, and how far that is.
#[derive(Clone)]
pub struct Wait {
    pub until: Instant,
    pub progress: Meter,
}

impl Wait {
    pub fn at_most(time: Duration) -> Self {
        Self { until: Instant::now() + time, progress: Meter::default() }
    }

    pub fn in_worker() -> Self {
        Self::at_most(WORKER_PATIENCE)
    }

    pub fn is_over(&self) -> bool {
        Instant::now() >= self.until
    }
}

/// The functions are read anew for every request, like the grant.
pub async fn slice_of(catalog: &Catalog, access: &TableAccess, table: &Table) -> Result<Slice> {
    let functions = catalog.functions_named(table.policy.applied().map(|applied| &applied.function).collect()).await?;
    let reader = Reader::Recipient(&access.recipient().settings.properties);
    Slice::resolve(&table.policy, &access.shared().restriction, &functions, reader)
}

impl Content {
    pub async fn resolve(catalog: &Catalog, buckets: &Buckets, access: &TableAccess) -> Result<Self> {
        Ok(match access.relation() {
            Relation::Table(table) => Self::Table {
                source: Arc::new(Source::new(buckets, table)),
                slice: Arc::new(slice_of(catalog, access, table).await?),
            },
            Relation::View(view) => {
                let reader = Reader::Recipient(&access.recipient().settings.properties);
                Self::View(Box::new(BoundView::load(catalog, view, reader).await?))
            }
        })
    }

    pub fn policy(&self) -> Result<Digest> {
        match self {
            Self::Table { slice, .. } => slice.digest(),
            Self::View(view) => view.digest(),
        }
    }
}

fn roots_of(access: &TableAccess, copies: Option<&Location>) -> Roots {
    Roots::new(access.relation().as_table().into_iter().flat_map(Table::locations).chain(copies))
}

impl Offer {
    pub async fn to_caller(tables: &'static Tables, call: &Call) -> Result<Arc<Self>> {
        Self::open(tables, call.table()?, Wait::at_most(tables.limits.patience(call))).await
    }

    pub async fn open(tables: &'static Tables, access: TableAccess, wait: Wait) -> Result<Arc<Self>> {
        let content = Content::resolve(&tables.service.catalog, &tables.buckets, &access).await?;
        let folder = Digest::of(&(access.relation().id(), content.policy()?))?;
        let ledger = Ledger { tables, folder, home: tables.home_of_copies()? };
        let is_whole = matches!(&content, Content::Table { slice, .. } if slice.is_whole());
        let copies = (!is_whole || access.options().compatible_copies).then(|| ledger.location()).transpose()?;
        let roots = roots_of(&access, copies.as_ref());
        Ok(Arc::new(Self { tables, access, content, ledger, site: None, roots, wait }))
    }

    pub async fn open_for_iceberg(tables: &'static Tables, access: TableAccess, wait: Wait) -> Result<Arc<Self>> {
        let content = Content::resolve(&tables.service.catalog, &tables.buckets, &access).await?;
        let site = Site::new(&tables.homes, &access, content.policy()?)?;
        let ledger = Ledger { tables, folder: site.folder, home: tables.home(&site.home) };
        let roots = roots_of(&access, Some(&site.location));
        Ok(Arc::new(Self { tables, access, content, ledger, site: Some(site), roots, wait }))
    }

    pub fn site(&self) -> Result<&Site> {
        self.site.as_ref().ok_or_else(|| ApiError::internal("the table was not opened for Iceberg"))
    }

    /// Ties a token to the recipient, the shared table, its options and the resolved policy.
    pub fn binding(&self) -> Result<Binding> {
        self.access.binding()?.and(&self.ledger.folder)
    }

    pub fn table(&self) -> Result<(&Arc<Source>, &Arc<Slice>)> {
        match &self.content {
            Content::Table { source, slice } => Ok((source, slice)),
            Content::View(_) => Err(ApiError::new(
                ErrorKind::NotShared,
                "It is a view, which has no history, change data feed or streaming.",
            )),
        }
    }

    pub fn shelf(&self) -> Shelf {
        self.tables.snapshots.shelf(self.ledger.folder.uuid())
    }

    /// From the logs' listings, and their schemas where the policy may have a slip. No file list is read.
    pub async fn latest(&self) -> Result<LogFile> {
        match &self.content {
            Content::Table { source, .. } => {
                let latest = self.tables.snapshots.latest_version(source).await?;
                self.content.check_for_slips(&self.tables.buckets, std::slice::from_ref(&latest)).await?;
                Ok(latest)
            }
            Content::View(view) => Ok(self.latest_of_view(view).await?.0),
        }
    }

    /// With the versions of its sources.
    async fn latest_of_view(&self, view: &BoundView) -> Result<(LogFile, Vec<LogFile>)> {
        let tables = self.tables;
        let sources = Vec::from_iter(view.sources.iter().map(|source| Source::new(&tables.buckets, &source.table)));
        let observe = || async {
            let latest = Vec::from_iter(sources.iter().map(|source| tables.snapshots.latest_version(source)));
            let anchors = futures::future::try_join_all(latest).await?;
            self.content.check_for_slips(&tables.buckets, &anchors).await?;
            let state = Digest::of(&(self.ledger.folder, &anchors))?;
            Result::Ok((state.to_string(), (state, anchors)))
        };
        let (version, (state, anchors)) =
            tables.service.catalog.view_version(view.view.id, self.access.recipient().id, observe).await?;
        Ok((LogFile::of_view(version, state), anchors))
    }

    /// `Plain` for a client that cannot read the table's own files, where the provider allows copies for it.
    pub fn least_layout(&self, usage: &Usage, client: &Capabilities) -> Layout {
        let needs_copies = self.access.options().compatible_copies && usage.choose_format(client).is_err();
        if needs_copies { Layout::Plain } else { Layout::Selected }
    }

    /// At `version`, or else as it is now. `held` is the mark of the version that an earlier request saw.
    pub async fn snapshot(
        self: &Arc<Self>,
        version: Option<u64>,
        held: Option<Digest>,
        client: &Capabilities,
    ) -> Result<Arc<Listing>> {
        let (source, slice) = match (&self.content, version.zip(held)) {
            (Content::Table { source, slice }, _) => (source, slice),
            (Content::View(_), Some((version, mark))) => {
                self.content.check_for_slips(&self.tables.buckets, &[]).await?;
                return self.held_view(version, mark).await;
            }
            (Content::View(view), None) => {
                let ((anchor, sources), book) =
                    futures::try_join!(self.latest_of_view(view), self.ledger.open_to_read())?;
                return self.prepared_snapshot(book, anchor, Layout::Plain, sources).await;
            }
        };
        let early_book = async { if slice.is_whole() { Ok(None) } else { self.ledger.open_to_read().await } };
        let (original, mut book) = futures::try_join!(self.tables.snapshots.get(source, version), early_book)?;
        check_same_table(held, &original.anchor)?;
        let least = self.least_layout(&Usage::of(&original), client);
        if slice.is_whole() {
            slice.check_for_slips(&original.header)?;
            if least == Layout::Selected {
                return Ok(self.tables.snapshots.listing(source, original));
            }
            book = self.ledger.open_to_read().await?;
        }
        let layout = Shape::layout(slice, &original.header, least)?;
        self.prepared_snapshot(book, original.anchor.clone(), layout, Vec::new()).await
    }
}

/// The same version of a recreated table is another table, and maybe history that is not shared.
pub fn check_same_table(held: Option<Digest>, anchor: &LogFile) -> Result<()> {
    if held.is_some() && held != Some(anchor.mark()?) {
        return Err(ApiError::invalid("The table was replaced after this query began. Start the query again."));
    }
    Ok(())
}
