//! The properties of tokens that must hold for any input. `make fuzz` searches for an input that breaks one.

use headgate_model::Result;
use serde_json::Value;

use crate::activation::ActivationCode;
use crate::authenticate::id_and_secret;
use crate::token_signer::{TokenBinding, TokenKind, TokenSigner};

/// Checks that no text makes a parser panic, and that only an unaltered signed token verifies.
pub fn tokens(text: &str) {
    drop((ActivationCode::parse(text), id_and_secret(text)));
    assert!(only_what_was_signed_verifies(text).is_ok());
}

fn only_what_was_signed_verifies(text: &str) -> Result<()> {
    let token_signer = TokenSigner::new(&"k".repeat(32))?;
    let binding = TokenBinding::new(&"acme")?;
    let verifies =
        |binding: &TokenBinding, token: &str| token_signer.verify::<Value>(TokenKind::Page, binding, token).is_ok();
    assert!(!verifies(&binding, text) && !token_signer.derives(TokenKind::Activation, &binding, text));

    let token = token_signer.sign(TokenKind::Page, &binding, &text)?;
    assert_eq!(token_signer.verify::<String>(TokenKind::Page, &binding, &token)?, text);
    assert!(!verifies(&binding.and(&text)?, &token));
    let (front, back) = token.split_at(text.len() % token.len());
    for altered in [format!("{token}{text}"), format!("{front}{text}{back}"), format!("{front}{text}")] {
        assert_eq!(verifies(&binding, &altered), altered == token);
    }
    Ok(())
}

#[test]
fn the_seeds_and_findings_pass() {
    include_str!("../../../tests/fuzz/seeds/tokens.txt").lines().for_each(tokens);
}
