//! Warns of code that is valid but cannot mean what its author intended.

use imugi_syntax::Warning;
use imugi_syntax::ast::{CompareOperator, ExprKind, ExprRef, Literal, Span};

use super::Generator;

/// The type of an expression's value, where the syntax alone settles it.
fn evident_type(expression: ExprRef) -> Option<&'static str> {
    Some(match expression.kind {
        ExprKind::Tuple { .. } => "tuple",
        ExprKind::List { .. } | ExprKind::ListComp { .. } => "list",
        ExprKind::Dict { .. } | ExprKind::DictComp { .. } => "dict",
        ExprKind::Set { .. } | ExprKind::SetComp { .. } => "set",
        ExprKind::GeneratorExp { .. } => "generator",
        ExprKind::Lambda { .. } => "function",
        ExprKind::TemplateStr { .. } | ExprKind::Interpolation { .. } => "string.templatelib.Template",
        ExprKind::JoinedStr { .. } | ExprKind::FormattedValue { .. } => "str",
        ExprKind::Constant { value, .. } => match value {
            Literal::None => "NoneType",
            Literal::Ellipsis => "ellipsis",
            Literal::Bool(_) => "bool",
            Literal::Int(_) | Literal::BigInt(_) => "int",
            Literal::Float(_) => "float",
            Literal::Complex(..) => "complex",
            Literal::Str(_) => "str",
            Literal::Bytes(_) => "bytes",
            Literal::Tuple(_) => "tuple",
            Literal::FrozenSet(_) => "frozenset",
        },
        _ => return None,
    })
}

/// The type of a literal whose identity is unspecified.
fn type_without_identity(expression: ExprRef) -> Option<&'static str> {
    match expression.kind {
        ExprKind::Constant { value: Literal::None | Literal::Ellipsis | Literal::Bool(_), .. } => None,
        ExprKind::Constant { .. } => evident_type(expression),
        ExprKind::Tuple { elts, .. } if elts.iter().all(|item| matches!(item.kind, ExprKind::Constant { .. })) => {
            Some("tuple")
        }
        _ => None,
    }
}

impl Generator<'_, '_> {
    fn warn_of_missing_comma(&mut self, span: Span, fault: String) {
        self.warnings.push(Warning::new(span, format!("{fault}; perhaps you missed a comma?")));
    }

    pub(super) fn lint_callee(&mut self, callee: ExprRef) {
        if let Some(name) = evident_type(callee).filter(|&name| name != "function") {
            self.warn_of_missing_comma(callee.span, format!("'{name}' object is not callable"));
        }
    }

    pub(super) fn lint_subscript(&mut self, container: ExprRef, key: ExprRef) {
        let fault = match (evident_type(container), evident_type(key)) {
            (None | Some("dict"), _) | (Some("str" | "bytes" | "tuple" | "list"), None | Some("int" | "bool")) => {
                return;
            }
            (Some(name @ ("str" | "bytes" | "tuple" | "list")), Some(key)) => {
                format!("{name} indices must be integers or slices, not {key}")
            }
            (Some(name), _) => format!("'{name}' object is not subscriptable"),
        };
        self.warn_of_missing_comma(container.span, fault);
    }

    pub(super) fn lint_comparison(
        &mut self,
        span: Span,
        first: ExprRef,
        operators: &[CompareOperator],
        operands: &[ExprRef],
    ) {
        let lefts = std::iter::once(first).chain(operands.iter().copied());
        let warning = lefts.zip(operators).zip(operands).find_map(|((left, operator), right)| {
            let (written, meant) = match operator {
                CompareOperator::Is => ("is", "=="),
                CompareOperator::IsNot => ("is not", "!="),
                _ => return None,
            };
            let name = type_without_identity(left).or(type_without_identity(right))?;
            Some(Warning::new(span, format!("\"{written}\" with '{name}' literal. Did you mean \"{meant}\"?")))
        });
        self.warnings.extend(warning);
    }

    pub(super) fn lint_assertion(&mut self, span: Span, test: ExprRef) {
        if let ExprKind::Tuple { elts: [_, ..], .. } | ExprKind::Constant { value: Literal::Tuple([_, ..]), .. } =
            test.kind
        {
            self.warnings.push(Warning::new(span, "assertion is always true, perhaps remove parentheses?"));
        }
    }
}
