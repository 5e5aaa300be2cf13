//! The rules that the parser keeps and a tree built by hand may break. Each node's parts are valid already.

use imugi_syntax::ast::*;

use super::convert::Reader;

pub enum Flaw {
    Value(String),
    Type(&'static str),
}

type Verdict = Result<(), Flaw>;

pub trait Validate: Sized {
    /// `owner` is the node's class's name.
    fn check(&self, _owner: &str, _context: ExprContext) -> Verdict {
        Ok(())
    }

    fn validated(self, reader: Reader<'_>, owner: &str) -> imugi_core::Result<Self> {
        match self.check(owner, reader.context) {
            Ok(()) => Ok(self),
            Err(Flaw::Value(message)) => Err(reader.vm.value_error(message)),
            Err(Flaw::Type(message)) => Err(reader.vm.type_error(message)),
        }
    }
}

fn require(holds: bool, message: impl std::fmt::Display) -> Verdict {
    if holds { Ok(()) } else { Err(Flaw::Value(message.to_string())) }
}

fn filled<T>(items: &[T], field: &str, owner: &str) -> Verdict {
    require(!items.is_empty(), format_args!("empty {field} on {owner}"))
}

fn identifier(name: &str) -> Verdict {
    require(
        !matches!(name, "None" | "True" | "False"),
        format_args!("identifier field can't represent '{name}' constant"),
    )
}

fn capture(name: Option<&str>) -> Verdict {
    require(name != Some("_"), "can't capture name '_' in patterns")?;
    name.map_or(Ok(()), identifier)
}

fn aliases(aliases: &[Alias<'_>], owner: &str) -> Verdict {
    filled(aliases, "names", owner)?;
    aliases.iter().flat_map(|alias| [alias.name].into_iter().chain(alias.asname)).try_for_each(identifier)
}

fn is_name(expression: &Expr<'_>) -> bool {
    matches!(expression.kind, ExprKind::Name { .. })
}

impl Validate for Comprehension<'_> {}
impl Validate for WithItem<'_> {}

impl Validate for Stmt<'_> {
    fn check(&self, owner: &str, _: ExprContext) -> Verdict {
        use StmtKind::*;
        match self.kind {
            FunctionDef { name, body, .. } | AsyncFunctionDef { name, body, .. } | ClassDef { name, body, .. } => {
                identifier(name).and(filled(body, "body", owner))
            }
            For { body, .. } | AsyncFor { body, .. } | While { body, .. } | If { body, .. } => {
                filled(body, "body", owner)
            }
            Delete { targets } | Assign { targets, .. } => filled(targets, "targets", owner),
            AnnAssign { target, simple, .. } if simple != 0 && !is_name(target) => {
                Err(Flaw::Type("AnnAssign with simple non-Name target"))
            }
            AnnAssign { target, .. } | AugAssign { target, .. } => require(
                matches!(target.kind, ExprKind::Name { .. } | ExprKind::Attribute { .. } | ExprKind::Subscript { .. }),
                format_args!("invalid target on {owner}"),
            ),
            TypeAlias { name, .. } if !is_name(name) => Err(Flaw::Type("TypeAlias with non-Name name")),
            With { items, body, .. } | AsyncWith { items, body, .. } => {
                filled(items, "items", owner).and(filled(body, "body", owner))
            }
            Match { cases, .. } => filled(cases, "cases", owner),
            Raise { exc, cause } => require(exc.is_some() || cause.is_none(), "Raise with cause but no exception"),
            Try { body, handlers, orelse, finalbody } | TryStar { body, handlers, orelse, finalbody } => {
                filled(body, "body", owner)?;
                require(
                    handlers.len() + finalbody.len() > 0,
                    format_args!("{owner} has neither except handlers nor finalbody"),
                )?;
                require(
                    !handlers.is_empty() || orelse.is_empty(),
                    format_args!("{owner} has orelse but no except handlers"),
                )
            }
            Import { names } => aliases(names, owner),
            ImportFrom { names, level, .. } => {
                require(level.unwrap_or(0) >= 0, "Negative ImportFrom level").and(aliases(names, owner))
            }
            Global { names } | Nonlocal { names } => filled(names, "names", owner),
            _ => Ok(()),
        }
    }
}

impl Validate for Expr<'_> {
    fn check(&self, _: &str, context: ExprContext) -> Verdict {
        use ExprKind::*;
        match self.kind {
            Attribute { ctx, .. }
            | Subscript { ctx, .. }
            | Starred { ctx, .. }
            | Name { ctx, .. }
            | List { ctx, .. }
            | Tuple { ctx, .. } => require(
                ctx == context,
                format_args!("expression must have {context:?} context but has {ctx:?} instead"),
            ),
            _ => require(
                context == ExprContext::Load,
                format_args!("expression which can't be assigned to in {context:?} context"),
            ),
        }?;
        match self.kind {
            Name { id, .. } => identifier(id),
            BoolOp { values, .. } => require(values.len() >= 2, "BoolOp with less than 2 values"),

            Dict { keys, values } => {
                require(keys.len() == values.len(), "Dict doesn't have the same number of keys as values")
            }
            ListComp { generators, .. }
            | SetComp { generators, .. }
            | DictComp { generators, .. }
            | GeneratorExp { generators, .. } => require(!generators.is_empty(), "comprehension with no generators"),
            Compare { ops, comparators, .. } => {
                require(!comparators.is_empty(), "Compare with no comparators")?;
                require(ops.len() == comparators.len(), "Compare has a different number of comparators and operands")
            }
            FormattedValue { conversion, .. } | Interpolation { conversion, .. } => require(
                matches!(conversion, -1 | 97 | 114 | 115),
                format_args!("Unrecognized conversion character {conversion}"),
            ),
            _ => Ok(()),
        }
    }
}

impl Validate for ExceptHandler<'_> {
    fn check(&self, owner: &str, _: ExprContext) -> Verdict {
        let ExceptHandlerKind::ExceptHandler { name, body, .. } = self.kind;
        name.map_or(Ok(()), identifier).and(filled(body, "body", owner))
    }
}

impl Validate for TypeParam<'_> {
    fn check(&self, _: &str, _: ExprContext) -> Verdict {
        identifier(self.name())
    }
}

impl Validate for Arguments<'_> {
    fn check(&self, _: &str, _: ExprContext) -> Verdict {
        require(
            self.defaults.len() <= self.posonlyargs.len() + self.args.len(),
            "more positional defaults than args on arguments",
        )?;
        require(
            self.kw_defaults.len() == self.kwonlyargs.len(),
            "length of kwonlyargs is not the same as kw_defaults on arguments",
        )
    }
}

impl Validate for MatchCase<'_> {
    fn check(&self, owner: &str, _: ExprContext) -> Verdict {
        without_stars([&self.pattern]).and(filled(self.body, "body", owner))
    }
}

fn without_stars<'a>(patterns: impl IntoIterator<Item = &'a Pattern<'a>>) -> Verdict {
    require(
        !patterns.into_iter().any(|each| matches!(each.kind, PatternKind::MatchStar { .. })),
        "can't use MatchStar here",
    )
}

/// `Some(true)` for an imaginary literal, and `Some(false)` for a real one. Either may be negated.
fn is_imaginary(expression: &Expr<'_>, may_negate: bool) -> Option<bool> {
    match expression.kind {
        ExprKind::Constant { value: Literal::Int(_) | Literal::BigInt(_) | Literal::Float(_), .. } => Some(false),
        ExprKind::Constant { value: Literal::Complex(..), .. } => Some(true),
        ExprKind::UnaryOp { op: UnaryOperator::USub, operand } if may_negate => is_imaginary(operand, false),
        _ => None,
    }
}

fn matchable(value: &Expr<'_>) -> Verdict {
    let is_valid = match value.kind {
        _ if is_imaginary(value, true).is_some() => true,
        ExprKind::Constant { value, .. } => {
            return require(
                matches!(value, Literal::Str(_) | Literal::Bytes(_)),
                "unexpected constant inside of a literal pattern",
            );
        }
        ExprKind::BinOp { left, op: Operator::Add | Operator::Sub, right } => {
            (is_imaginary(left, true), is_imaginary(right, false)) == (Some(false), Some(true))
        }
        kind => matches!(kind, ExprKind::Attribute { .. } | ExprKind::JoinedStr { .. } | ExprKind::TemplateStr { .. }),
    };
    require(is_valid, "patterns may only match literals and attribute lookups")
}

impl Validate for Pattern<'_> {
    fn check(&self, _: &str, _: ExprContext) -> Verdict {
        use PatternKind::*;
        let is_singleton = |value| matches!(value, Literal::None | Literal::Bool(_));
        match self.kind {
            MatchValue { value } => matchable(value),
            MatchSingleton { value } => {
                require(is_singleton(value), "MatchSingleton can only contain None, True and False")
            }
            MatchSequence { .. } => Ok(()),
            MatchMapping { keys, patterns, rest } => {
                require(keys.len() == patterns.len(), "MatchMapping doesn't have the same number of keys as patterns")?;
                let mut keys = keys
                    .iter()
                    .filter(|key| !matches!(key.kind, ExprKind::Constant { value, .. } if is_singleton(value)));
                capture(rest).and(keys.try_for_each(|key| matchable(key))).and(without_stars(patterns))
            }
            MatchClass { mut cls, patterns, kwd_attrs, kwd_patterns } => {
                let complaint = "MatchClass doesn't have the same number of keyword attributes as patterns";
                require(kwd_attrs.len() == kwd_patterns.len(), complaint)?;
                while let ExprKind::Attribute { value, .. } = cls.kind {
                    cls = value;
                }
                require(is_name(cls), "MatchClass cls field can only contain Name or Attribute nodes.")?;
                kwd_attrs
                    .iter()
                    .try_for_each(|name| identifier(name))
                    .and(without_stars(patterns.iter().chain(kwd_patterns)))
            }
            MatchStar { name } => capture(name),
            MatchAs { pattern, name } => {
                require(
                    pattern.is_none() || name.is_some(),
                    "MatchAs must specify a target name if a pattern is given",
                )?;
                capture(name).and(without_stars(pattern))
            }
            MatchOr { patterns } => {
                require(patterns.len() >= 2, "MatchOr requires at least 2 patterns").and(without_stars(patterns))
            }
        }
    }
}
