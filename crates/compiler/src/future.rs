//! Reads the `from __future__` imports that open a module.

use imugi_bytecode::flags;
use imugi_syntax::ast::{Module, Span, StmtKind, docstring};

use crate::{Outcome, error};

/// The flags that the imports set, and where the last of them is.
pub fn read(module: &Module) -> Outcome<(u32, Option<Span>)> {
    let (Module::Module { body, .. } | Module::Interactive { body }) = module else { return Ok((0, None)) };
    let (mut features, mut last) = (0, None);
    for statement in &body[usize::from(docstring(body).is_some())..] {
        let StmtKind::ImportFrom { module: Some("__future__"), names, level: None | Some(0) } = statement.kind else {
            break;
        };
        for alias in names {
            features |= match alias.name {
                "annotations" => flags::FUTURE_ANNOTATIONS,
                "barry_as_FLUFL" => flags::FUTURE_BARRY_AS_BDFL,
                "nested_scopes" | "generators" | "division" | "absolute_import" | "with_statement"
                | "print_function" | "unicode_literals" | "generator_stop" => 0,
                "braces" => return error(alias.span, "not a chance"),
                name => return error(alias.span, format!("future feature {name} is not defined")),
            };
        }
        last = Some(statement.span);
    }
    Ok((features, last))
}
