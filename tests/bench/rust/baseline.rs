//! A query as the libraries offer it: a kernel scan, the SDK's presigner and `serde_json`, for each request. A
//! request that accepts gzip gets one stream from `flate2`, at the level that Headgate uses. With `scanOnly`, it
//! does the scan alone.

use std::io::Write;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_s3::config::Credentials;
use aws_sdk_s3::presigning::PresigningConfig;
use bytes::Bytes;
use delta_kernel::engine_data::{GetData, MapItem, RowVisitor, TypedGetData};
use delta_kernel::expressions::ColumnName;
use delta_kernel::scan::StatsOptions;
use delta_kernel::schema::{DataType, MapType};
use delta_kernel::{DeltaResult, Engine, Snapshot};
use deltalake::logstore::{StorageConfig, default_logstore};
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use lambda_http::{Error, Request, Response, service_fn};
use md5::{Digest, Md5};
use object_store::aws::AmazonS3Builder;
use serde_json::{Value, json};
use url::Url;

type Chunks = BoxStream<'static, Result<Bytes, Error>>;

const LIFETIME: Duration = Duration::from_secs(3600);
const FILES_PER_CHUNK: usize = 256;

static COLUMNS: LazyLock<([ColumnName; 4], [DataType; 4])> = LazyLock::new(|| {
    let names = ["path", "size", "stats", "fileConstantValues.partitionValues"];
    let values = MapType::new(DataType::STRING, DataType::STRING, true).into();
    (names.map(|name| ColumnName::new(name.split('.'))), [DataType::STRING, DataType::LONG, DataType::STRING, values])
});

#[tokio::main]
async fn main() -> Result<(), Error> {
    let aws = aws_config::load_from_env().await;
    let signer = signer(&aws).await?;
    let signer = &signer;
    lambda_http::run_with_streaming_response(service_fn(move |request: Request| async move {
        let body: Value = serde_json::from_slice(request.body())?;
        let root = Url::parse(&format!("{}/", body["location"].as_str().ok_or("the body has no location")?))?;
        let store = Arc::new(AmazonS3Builder::from_env().with_url(root.as_str()).build()?);
        let engine = default_logstore(store.clone(), store, &root, &StorageConfig::default()).engine(None);
        if body["scanOnly"] == true {
            let counts = tokio::task::spawn_blocking(move || bare_scan(&root, &*engine)).await??;
            let chunks: Chunks = stream::iter([Ok(Bytes::from(counts.to_string()))]).boxed();
            return Ok(Response::builder().body(StreamBody::new(chunks.map_ok(Frame::data).boxed()))?);
        }
        let (location, signer) = (root.clone(), signer.clone());
        let (head, files) = tokio::task::spawn_blocking(move || scan(&location, &*engine)).await??;
        let lines =
            stream::iter(files).chunks(FILES_PER_CHUNK).then(move |files| encode(signer.clone(), root.clone(), files));
        let mut chunks = stream::iter([Ok(head)]).chain(lines).map_ok(Bytes::from).boxed();
        let mut response = Response::builder();
        if request.headers().get("accept-encoding").is_some_and(|codings| codings.as_bytes().starts_with(b"gzip")) {
            chunks = compressed(chunks);
            response = response.header("content-encoding", "gzip");
        }
        Ok::<_, Error>(response.body(StreamBody::new(chunks.map_ok(Frame::data).boxed()))?)
    }))
    .await
}

fn compressed(chunks: Chunks) -> Chunks {
    let encoder = GzEncoder::new(Vec::new(), Compression::new(4));
    let packed = stream::try_unfold((chunks, Some(encoder)), |(mut chunks, encoder)| async move {
        let Some(mut encoder) = encoder else { return Ok::<_, Error>(None) };
        while let Some(chunk) = chunks.try_next().await? {
            encoder.write_all(&chunk)?;
            if !encoder.get_ref().is_empty() {
                return Ok(Some((Bytes::from(std::mem::take(encoder.get_mut())), (chunks, Some(encoder)))));
            }
        }
        Ok(Some((Bytes::from(encoder.finish()?), (chunks, None))))
    });
    packed.boxed()
}

async fn signer(aws: &SdkConfig) -> Result<aws_sdk_s3::Client, Error> {
    let request = aws_sdk_sts::Client::new(aws).assume_role().role_session_name("baseline");
    let reply = request.role_arn(std::env::var("HEADGATE_SIGNING_ROLE_ARN")?).send().await?;
    let issued = reply.credentials.ok_or("STS gave no credentials")?;
    let credentials =
        Credentials::new(issued.access_key_id, issued.secret_access_key, Some(issued.session_token), None, "sts");
    let config = aws_sdk_s3::config::Builder::from(aws).credentials_provider(credentials).force_path_style(true);
    Ok(aws_sdk_s3::Client::from_conf(config.build()))
}

/// Scans the log for its files with their statistics, and keeps only their number.
fn bare_scan(root: &Url, engine: &dyn Engine) -> DeltaResult<usize> {
    let scan = Snapshot::builder_for(root).build(engine)?.scan_builder().without_row_transforms();
    let mut files = 0;
    for batch in scan.with_stats(StatsOptions::json_only()).build()?.scan_metadata(engine)? {
        let batch = batch?.scan_files;
        files += batch.data().len() - batch.selection_vector().iter().filter(|selected| !**selected).count();
    }
    Ok(files)
}

/// The two head lines, and each file without its URL.
fn scan(root: &Url, engine: &dyn Engine) -> DeltaResult<(String, Vec<(String, Value)>)> {
    let snapshot = Snapshot::builder_for(root).build(engine)?;
    let mut metadata = serde_json::to_value(snapshot.table_configuration().metadata())?;
    metadata["format"] = json!({"provider": "parquet"});
    let head = format!("{}\n{}\n", json!({"protocol": {"minReaderVersion": 1}}), json!({"metaData": metadata}));
    let mut rows = Rows { selection: Vec::new(), files: Vec::new() };
    for batch in snapshot.scan_builder().without_row_transforms().build()?.scan_metadata(engine)? {
        let batch = batch?.scan_files;
        rows.selection = batch.selection_vector().to_vec();
        rows.visit_rows_of(batch.data())?;
    }
    Ok((head, rows.files))
}

struct Rows {
    selection: Vec<bool>,
    files: Vec<(String, Value)>,
}

impl RowVisitor for Rows {
    fn selected_column_names_and_types(&self) -> (&'static [ColumnName], &'static [DataType]) {
        (&COLUMNS.0, &COLUMNS.1)
    }

    fn visit<'a>(&mut self, rows: usize, getters: &[&'a dyn GetData<'a>]) -> DeltaResult<()> {
        for row in (0..rows).filter(|row| self.selection.get(*row) != Some(&false)) {
            let Some(path): Option<String> = getters[0].get_opt(row, "path")? else { continue };
            let size: i64 = getters[1].get(row, "size")?;
            let stats: Option<&str> = getters[2].get_opt(row, "stats")?;
            let values: MapItem<'_> = getters[3].get(row, "partitionValues")?;
            self.files.push((path, json!({"partitionValues": values.materialize(), "size": size, "stats": stats})));
        }
        Ok(())
    }
}

async fn encode(signer: aws_sdk_s3::Client, root: Url, files: Vec<(String, Value)>) -> Result<String, Error> {
    let mut lines = String::new();
    for (path, mut file) in files {
        let key = format!("{}{}", &root.path()[1..], percent_encoding::percent_decode_str(&path).decode_utf8()?);
        let request = signer.get_object().bucket(root.host_str().unwrap_or_default()).key(key);
        file["url"] = request.presigned(PresigningConfig::expires_in(LIFETIME)?).await?.uri().into();
        file["id"] = const_hex::encode(Md5::digest(&path)).into();
        file["expirationTimestamp"] = (chrono::Utc::now() + LIFETIME).timestamp_millis().into();
        lines.push_str(&serde_json::to_string(&json!({"file": file}))?);
        lines.push('\n');
    }
    Ok(lines)
}
