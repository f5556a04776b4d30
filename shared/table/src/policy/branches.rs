//! What folding hides of an expression's type. A `CASE` or an `IF` takes its type from all its results, also from those
//! that a recipient's values rule out, so two policies that fold alike can give different values.

use headgate_model::{Digest, Result};
use headgate_sql::syntax::{as_call, find, fingerprint, rewrite};
use sqlparser::ast::{Expr, Ident};

use super::bind::PolicySubject;
use super::refusal::refusal;

const LABEL: &str = "results of ";

/// A hash of the results of each `CASE` or `IF` that the recipient's values leave anything of. The results count as they
/// are declared, so recipients who see the same get the same hashes, whatever their other properties.
pub fn results_in(declared: &Expr, subject: PolicySubject<'_>) -> Result<Vec<String>> {
    let mut labelled = declared.clone();
    rewrite(&mut labelled, |expression| {
        let Some(results) = results_of(expression) else { return Result::Ok(None) };
        let hash = Digest::of(&Vec::from_iter(results.into_iter().map(fingerprint)))?;
        Ok(Some(Expr::Named { expr: Box::new(expression.clone()), name: Ident::new(format!("{LABEL}{hash}")) }))
    })?;
    subject.bind_known(&mut labelled).map_err(refusal)?;
    let mut hashes = Vec::new();
    find(&labelled, |expression| {
        if let Expr::Named { name, .. } = expression {
            hashes.extend(name.value.strip_prefix(LABEL).map(str::to_owned));
        }
        None::<()>
    });
    Ok(hashes)
}

fn results_of(expression: &Expr) -> Option<Vec<&Expr>> {
    match expression {
        Expr::Case { conditions, else_result, .. } => {
            Some(conditions.iter().map(|when| &when.result).chain(else_result.as_deref()).collect())
        }
        _ => as_call(expression).filter(|(name, _)| name == "if").map(|(_, own)| own.into_iter().skip(1).collect()),
    }
}
