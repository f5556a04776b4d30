//! Separates the names of columns from the other things that the parser also calls identifiers: the fields of structs,
//! the variables of lambdas and the units of time. Afterwards, a visitor can take any other identifier for a column.

use std::convert::Infallible;

use sqlparser::ast::{
    AccessExpr, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, LambdaFunction, OneOrManyWithParens,
    Subscript, Value,
};

use crate::syntax::{LAMBDA_VARIABLE, TAKE_A_UNIT, as_call, rewrite, text};
use crate::walk::Tree;

pub fn separate_names(tree: &mut impl Tree) {
    let mut variables = 0;
    let Ok(()) = rewrite::<Infallible>(tree, |expression| {
        Ok(match expression {
            Expr::CompoundFieldAccess { root, access_chain } => Some(with_subscripts(root, access_chain)),
            Expr::Lambda(lambda) => Some(Expr::Lambda(with_own_names(lambda.clone(), &mut variables))),
            Expr::Function(_) => with_unit(expression),
            Expr::Trim { expr, trim_characters: Some(last), .. } if let [text] = &last[..] => Some(Expr::Trim {
                // In Spark's `trim(a, b)`, the characters come first.
                trim_what: Some(expr.clone()),
                expr: Box::new(text.clone()),
                trim_where: None,
                trim_characters: None,
            }),
            _ => None,
        })
    });
}

/// Turns `a.b[0].c` into the path `a.b` with the subscripts `[0]['c']`, which means the same in Spark.
fn with_subscripts(root: &Expr, chain: &[AccessExpr]) -> Expr {
    let mut root = root.clone();
    let mut access_chain = Vec::new();
    for access in chain {
        match (&mut root, access) {
            (Expr::Identifier(first), AccessExpr::Dot(Expr::Identifier(name))) if access_chain.is_empty() => {
                root = Expr::CompoundIdentifier(vec![first.clone(), name.clone()]);
            }
            (Expr::CompoundIdentifier(path), AccessExpr::Dot(Expr::Identifier(name))) if access_chain.is_empty() => {
                path.push(name.clone());
            }
            (_, AccessExpr::Dot(Expr::Identifier(name))) => {
                access_chain.push(AccessExpr::Subscript(Subscript::Index { index: text(&name.value) }));
            }
            _ => access_chain.push(access.clone()),
        }
    }
    Expr::CompoundFieldAccess { root: Box::new(root), access_chain }
}

/// Renames a lambda's variables, so that none can hide a column that is put into its body later.
fn with_own_names(mut lambda: LambdaFunction, variables: &mut usize) -> LambdaFunction {
    let parameters = match &mut lambda.params {
        OneOrManyWithParens::One(parameter) => std::slice::from_mut(parameter),
        OneOrManyWithParens::Many(parameters) => parameters,
    };
    for parameter in parameters {
        *variables += 1;
        let spelled = parameter.name.value.replace(|own: char| !own.is_ascii_alphanumeric(), "_");
        let new = Ident::new(format!("{LAMBDA_VARIABLE}{variables}_{spelled}"));
        let old = std::mem::replace(&mut parameter.name, new.clone()).value.to_lowercase();
        let Ok(()) = rewrite::<Infallible>(&mut lambda.body, |expression| {
            Ok(match expression {
                Expr::Identifier(name) if name.value.to_lowercase() == old => Some(Expr::Identifier(new.clone())),
                Expr::CompoundIdentifier(path)
                    if let Some((name, fields)) = path.split_first()
                        && name.value.to_lowercase() == old =>
                {
                    Some(Expr::CompoundIdentifier([std::slice::from_ref(&new), fields].concat()))
                }
                _ => None,
            })
        });
    }
    lambda
}

/// Makes a call's unit a placeholder, which prints as it was written.
fn with_unit(call: &Expr) -> Option<Expr> {
    let (name, arguments) = as_call(call)?;
    let [Expr::Identifier(unit), _, _] = arguments[..] else { return None };
    let is_word = unit.value.bytes().all(|own| own.is_ascii_alphabetic());
    let mut call = (is_word && TAKE_A_UNIT.contains(&name.as_str())).then(|| call.clone())?;
    let Expr::Function(function) = &mut call else { return None };
    let FunctionArguments::List(list) = &mut function.args else { return None };
    *list.args.first_mut()? =
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::value(Value::Placeholder(unit.value.clone()))));
    Some(call)
}
