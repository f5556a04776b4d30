//! The time of one signature, of the hashing that it cannot do without, and of the SDK's.

use std::hint::black_box;
use std::time::{Duration, Instant};

use aws_sdk_s3::config::{BehaviorVersion, Credentials, Region};
use aws_sdk_s3::presigning::PresigningConfig;
use headgate_storage::{Presigner, Session};
use lambda_http::Error;
use sha2::{Digest, Sha256};
use uuid::Uuid;

const ROUNDS: usize = 21;
const TOKEN_CHARACTERS: usize = 1100;
const REGION: &str = "us-east-1";
const ENDPOINT: &str = "http://127.0.0.1:9000";

#[tokio::main]
async fn main() -> Result<(), Error> {
    let keys = Vec::from_iter(
        (0..5000).map(|_| format!("orders/day=2025-01-01/part-00000-{}.snappy.parquet", Uuid::new_v4())),
    );
    let alphabet = ('A'..='Z').chain('a'..='z').chain('0'..='9').chain(['+', '/']);
    let session = Session {
        access_key_id: "A".repeat(20),
        secret_access_key: "s".repeat(40),
        token: alphabet.cycle().take(TOKEN_CHARACTERS).collect(),
        expires_at: chrono::Utc::now(),
    };
    let presigner = Presigner::new(&session, &format!("{ENDPOINT}/lake"), REGION, session.expires_at, 3600)?;
    let credentials = Credentials::new(
        &session.access_key_id,
        &session.secret_access_key,
        Some(session.token.clone()),
        None,
        "bench",
    );
    let config = aws_sdk_s3::Config::builder().behavior_version(BehaviorVersion::latest()).region(Region::new(REGION));
    let sdk = aws_sdk_s3::Client::from_conf(config.credentials_provider(credentials).endpoint_url(ENDPOINT).build());

    let mut url = String::new();
    presigner.write_url(&keys[0], &mut url);
    let request = canonical_request(&url).ok_or("the URL has no signature")?;
    let (mut ours, mut floor, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let started = Instant::now();
        keys.iter().for_each(|key| presigner.write_url(black_box(key), black_box(&mut url)));
        ours.push(started.elapsed().as_secs_f64() / keys.len() as f64);

        let started = Instant::now();
        for _ in &keys {
            // The request, then the two halves of the HMAC with their constant blocks already absorbed.
            for message in [request.as_bytes(), &[0; 64], &[0; 32]] {
                black_box(Sha256::digest(black_box(message)));
            }
        }
        floor.push(started.elapsed().as_secs_f64() / keys.len() as f64);

        let started = Instant::now();
        for key in &keys[..200] {
            let lifetime = PresigningConfig::expires_in(Duration::from_secs(3600))?;
            black_box(sdk.get_object().bucket("lake").key(key).presigned(lifetime).await?);
        }
        theirs.push(started.elapsed().as_secs_f64() / 200.0);
    }
    let [sign_ns, floor_ns, sdk_ns] = [ours, floor, theirs].map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[ROUNDS / 2] * 1e9
    });
    println!("{}", serde_json::json!({"sign_ns": sign_ns, "floor_ns": floor_ns, "sdk_ns": sdk_ns}));
    Ok(())
}

/// As long as the one that the URL's signature covers.
fn canonical_request(url: &str) -> Option<String> {
    let (path, query) = url.strip_prefix(ENDPOINT)?.split_once('?')?;
    let signed = Vec::from_iter(query.split('&').filter(|pair| !pair.starts_with("X-Amz-Signature=")));
    Some(format!("GET\n{path}\n{}\nhost:127.0.0.1:9000\n\nhost\nUNSIGNED-PAYLOAD", signed.join("&")))
}
