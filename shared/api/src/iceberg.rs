//! The routes of the Iceberg REST catalog that the catalog alone answers. A share is a warehouse,
//! and a schema a namespace.

use std::sync::Arc;

use headgate_catalog::records::SharedTable;
use headgate_catalog::{Name, Page, PageRequest};
use lambda_http::http::StatusCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::json;

use crate::access::not_found;
use crate::{ApiError, Binding, Call, Endpoint, ErrorKind, Purpose, Reply, Result, Service, ShareAccess, TableAccess};

/// Under the Delta Sharing endpoint.
pub const FOLDER: &str = "iceberg";
const LARGEST_PAGE: usize = 500;
const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
/// Without this list, Java takes it that the catalog has every route, writes included.
const ROUTES: [&str; 8] = [
    "GET /v1/{prefix}/namespaces",
    "GET /v1/{prefix}/namespaces/{namespace}",
    "HEAD /v1/{prefix}/namespaces/{namespace}",
    "GET /v1/{prefix}/namespaces/{namespace}/tables",
    "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}",
    "HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}",
    "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials",
    "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/metrics",
];

pub async fn config(_: &'static Service, call: Arc<Call>) -> Result<Reply> {
    call.caller()?;
    call.parameter("warehouse").ok_or_else(|| ApiError::invalid("Set warehouse to the name of a share."))?;
    let name = call.share()?.share().name.clone();
    // DuckDB escapes the prefix itself, and takes one that has an escape for a single segment.
    let is_duckdb = call.header("user-agent").is_some_and(|agent| agent.starts_with("duckdb"));
    let prefix = format!("shares/{}", if is_duckdb { name.to_string() } else { in_path(&name) });
    Reply::json(&json!({"defaults": {}, "overrides": {"prefix": prefix}, "endpoints": ROUTES}))
}

/// The list of them, or one.
pub async fn namespaces(service: &'static Service, call: Arc<Call>) -> Result<Reply> {
    let access = call.share()?;
    if call.path_parameter("schema").is_some() {
        let schema = schema(service, &access, call.name("schema")).await?;
        return if call.method() == "HEAD" {
            Ok(no_content())
        } else {
            Reply::json(&json!({"namespace": [schema], "properties": {}}))
        };
    }
    if let Some(parent) = call.parameter("parent") {
        schema(service, &access, Name::new(parent).ok()).await?;
        return Reply::json(&json!({"namespaces": []}));
    }
    let (share, catalog) = (access.share(), &service.catalog);
    let read = |page| async move { Ok(catalog.schemas_in(share, &page).await?) };
    let (schemas, next) = pages(service, &call, &access, &"namespaces", read).await?;
    Reply::json(
        &json!({"namespaces": Vec::from_iter(schemas.iter().map(|schema| [&schema.name])), "next-page-token": next}),
    )
}

pub async fn tables(service: &'static Service, call: Arc<Call>) -> Result<Reply> {
    let access = call.share()?;
    let (share, catalog, schema) =
        (access.share(), &service.catalog, &schema(service, &access, call.name("schema")).await?);
    let read = |page| async move { Ok(catalog.tables_in(share, Some(schema), &page).await?) };
    let (tables, next) = pages(service, &call, &access, &("identifiers", schema.folded()), read).await?;
    let offered = tables.iter().filter(|shared| shared.options.iceberg);
    let identifiers = offered.map(|shared| json!({"namespace": [shared.name.schema], "name": shared.name.table}));
    Reply::json(&json!({"identifiers": Vec::from_iter(identifiers), "next-page-token": next}))
}

/// A report is acknowledged and not kept.
pub async fn metrics(_: &'static Service, call: Arc<Call>) -> Result<Reply> {
    shared_table(&call).map(|_| no_content())
}

pub fn shared_table(call: &Call) -> Result<TableAccess> {
    let access = call.table()?;
    if !access.options().iceberg {
        let message = "The table is not shared with Iceberg clients. The provider can add it WITH ICEBERG.";
        return Err(ApiError::new(ErrorKind::NotFound, message));
    }
    Ok(access)
}

/// From the catalog's address.
pub fn table_path(shared: &SharedTable) -> String {
    let [share, schema, table] = [&shared.share, &shared.name.schema, &shared.name.table].map(in_path);
    format!("v1/shares/{share}/namespaces/{schema}/tables/{table}")
}

pub fn no_content() -> Reply {
    Reply::empty().with_status(StatusCode::NO_CONTENT)
}

pub(crate) fn check_method(endpoint: Endpoint, call: &Call) -> Result<()> {
    call.caller()?;
    match (call.method(), endpoint) {
        ("GET" | "HEAD", Endpoint::NotFound | Endpoint::IcebergMetrics) => {
            Err(ApiError::new(ErrorKind::NotFound, "The Iceberg catalog has no such method and path."))
        }
        ("GET" | "HEAD", _) | ("POST", Endpoint::IcebergMetrics) => Ok(()),
        _ => Err(ApiError::new(
            ErrorKind::Forbidden,
            "This catalog is read-only: a shared table is written by its provider alone.",
        )),
    }
}

pub(crate) fn error_reply(endpoint: Endpoint, error: &ApiError, request_id: &str) -> Result<Reply> {
    let kind = match (error.status(), endpoint) {
        (StatusCode::NOT_FOUND, Endpoint::IcebergConfig) => "NoSuchWarehouseException",
        (StatusCode::NOT_FOUND, Endpoint::IcebergNamespaces | Endpoint::IcebergTables) => "NoSuchNamespaceException",
        (StatusCode::NOT_FOUND, Endpoint::NotFound) => "NotFoundException",
        (StatusCode::NOT_FOUND, _) => "NoSuchTableException",
        (StatusCode::UNAUTHORIZED, _) => "NotAuthorizedException",
        (StatusCode::FORBIDDEN, _) => "ForbiddenException",
        (StatusCode::BAD_REQUEST, _) => "BadRequestException",
        (StatusCode::TOO_MANY_REQUESTS, _) => "TooManyRequestsException",
        (StatusCode::FAILED_DEPENDENCY, _) => "ServiceFailureException",
        (StatusCode::INTERNAL_SERVER_ERROR, _) => "InternalServerError",
        _ => "ServiceUnavailableException",
    };
    let message = format!("{} (request id {request_id})", error.message);
    Reply::json(&json!({"error": {"message": message, "type": kind, "code": error.status().as_u16()}}))
}

fn in_path(name: &Name) -> String {
    utf8_percent_encode(name.as_str(), IN_PATH).to_string()
}

async fn schema(service: &Service, access: &ShareAccess, name: Option<Name>) -> Result<Name> {
    match name {
        Some(name) if service.catalog.has_schema(access.share(), &name).await? => Ok(name),
        _ => Err(not_found("the share has no such schema")),
    }
}

/// A client that sends no `pageToken`, not even an empty one, does not page, and so gets every item.
async fn pages<T, F: Future<Output = Result<Page<T>>>>(
    service: &Service,
    call: &Call,
    access: &ShareAccess,
    listed: &impl Serialize,
    read: impl Fn(PageRequest) -> F,
) -> Result<(Vec<T>, Option<String>)> {
    let binding = Binding::new(&(access.caller().recipient().id, access.share().id, listed))?;
    let is_paged = call.has_parameter("pageToken");
    let size = call.page_size("pageSize")?.filter(|_| is_paged).and_then(|size| usize::try_from(size).ok());
    let mut page = PageRequest::first(size.unwrap_or(LARGEST_PAGE).clamp(1, LARGEST_PAGE));
    if let Some(token) = call.parameter("pageToken") {
        page.after = service.sealer().await?.open(Purpose::Listing, &binding, token)?;
    }
    let mut all = Vec::new();
    loop {
        let Page { items, next } = read(page.clone()).await?;
        all.extend(items);
        match next {
            None => return Ok((all, None)),
            Some(_) if is_paged => {
                return Ok((all, Some(service.sealer().await?.seal(Purpose::Listing, &binding, &next)?)));
            }
            Some(_) => page.after = next,
        }
    }
}
