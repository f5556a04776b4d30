//! The activation page. It loads nothing from elsewhere, since its address is a secret.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use headgate_model::records::{Activation, Recipient};
use headgate_model::{ApiError, Authentication, ErrorKind};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::reply::Reply;

pub const FILE_NAME: &str = "config.share";

/// The script that disables the button after a click, since a second click would cancel the only download.
const SCRIPT: &str = "document.querySelector('form')?.addEventListener('submit', ({target}) => {\
    target.querySelector('button').disabled = true; document.getElementById('done').hidden = false; });";

const PANDAS: &str = r#"# pip install delta-sharing
import delta_sharing

client = delta_sharing.SharingClient("config.share")
print(client.list_all_tables())

frame = delta_sharing.load_as_pandas(
    "config.share#<share>.<schema>.<table>")"#;

const SPARK: &str = r#"# --packages io.delta:delta-sharing-spark_2.12:3.3.2
frame = (spark.read.format("deltaSharing")
    .load("config.share#<share>.<schema>.<table>"))"#;

pub fn download_page(recipient: &Recipient, activation: &Activation) -> Reply {
    let content = html! {
        h1 { "Data is shared with " span.name { (recipient.name) } }
        p.lead { "Download your profile, then read the tables with the tool that you already use." }
        section.card {
            form method="post" { button { "Download " (FILE_NAME) } }
            p #done.good hidden role="status" { "The download has started, and this link is now used up." }
            ul {
                li { "The file can be downloaded " strong { "once" } ", until " (activation.expires_at.format("%-d %B %Y, %H:%M UTC")) "." }
                li { "Whoever has the file can read the data. Keep it like a password." }
            }
        }
        section.card { h2 { "pandas" } pre { code { (PANDAS) } } }
        section.card { h2 { "Spark" } pre { code { (SPARK) } } }
        section.card {
            h2 { "Power BI" }
            @if recipient.settings.authentication == Authentication::Oauth {
                p { "Power BI's connector takes a bearer token, and this profile holds OAuth credentials. Ask the provider for a token profile." }
            } @else {
                ol {
                    li { "Choose " strong { "Get data" } ", then " strong { "Delta Sharing" } "." }
                    li { "Enter this server URL: " code { (activation.endpoint) } }
                    li { "Paste the " code { "bearerToken" } " from the file." }
                }
            }
        }
        p.lead { "Tables that the provider has opened to Iceberg clients can also be read with these. Take the values in angle brackets from the file." }
        @for (client, snippet) in super::snippets::iceberg(recipient.settings.authentication) {
            section.card { h2 { (client) } pre { code { (snippet) } } }
        }
    };
    page("Download your profile", &content)
}

pub fn error_page(error: &ApiError, request_id: &str) -> Reply {
    let (title, advice) = match error.kind {
        ErrorKind::Unauthenticated | ErrorKind::NotFound => (
            "This link does not work",
            "It was already used, has expired or is incomplete. If you did not download the profile yourself, \
             tell the provider, who can end it and send a new link.",
        ),
        ErrorKind::Forbidden => ("This link does not work from here", error.message.as_str()),
        ErrorKind::Misconfigured => ("Something went wrong", error.message.as_str()),
        _ => ("Something went wrong", "Open the link again in a moment."),
    };
    page(
        title,
        &html! { h1 { (title) } section.card { p { (advice) } p.quiet { "Request id: " code { (request_id) } } } },
    )
}

fn page(title: &str, content: &Markup) -> Reply {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="robots" content="noindex";
                title { (title) }
                style { (PreEscaped(PAGE_STYLE)) }
            }
            body { main.narrow { p.brand { "Delta Sharing" } (content) } script { (PreEscaped(SCRIPT)) } }
        }
    };
    let hash = |source: &str| STANDARD.encode(Sha256::digest(source));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; form-action 'self'; frame-ancestors 'none'",
        hash(PAGE_STYLE),
        hash(SCRIPT)
    );
    Reply::whole("text/html; charset=utf-8", document.into_string().into_bytes())
        .with_header("content-security-policy", &policy)
        .with_header("referrer-policy", "no-referrer")
}

/// The style sheet of every page that Headgate makes.
pub const PAGE_STYLE: &str = include_str!("../page.css");
