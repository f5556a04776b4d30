//! URLs and credentials for a recipient, both from a session of the read-only signing role.

mod credential_scope;
mod presign;
mod signing_role;
mod url_signer;

pub use credential_scope::CredentialScope;
pub use presign::Presigner;
pub use signing_role::{Session, SigningRole};
pub use url_signer::{UrlBuffer, UrlSigner};
