//! Statement lists and simple statements.

use super::{List, Parse, Parser};
use crate::ast::{Alias, Body, ExprContext, ExprKind, ExprRef, Operator, Stmt, StmtKind};
use crate::token::TokenKind as T;

fn augmented_operator(kind: T) -> Option<Operator> {
    Some(match kind {
        T::PlusEqual => Operator::Add,
        T::MinusEqual => Operator::Sub,
        T::StarEqual => Operator::Mult,
        T::AtEqual => Operator::MatMult,
        T::SlashEqual => Operator::Div,
        T::PercentEqual => Operator::Mod,
        T::AmpersandEqual => Operator::BitAnd,
        T::BarEqual => Operator::BitOr,
        T::CaretEqual => Operator::BitXor,
        T::LeftShiftEqual => Operator::LShift,
        T::RightShiftEqual => Operator::RShift,
        T::DoubleStarEqual => Operator::Pow,
        T::DoubleSlashEqual => Operator::FloorDiv,
        _ => return None,
    })
}

fn is_single_target(expression: ExprRef) -> bool {
    matches!(expression.kind, ExprKind::Name { .. } | ExprKind::Attribute { .. } | ExprKind::Subscript { .. })
}

impl<'a> Parser<'a> {
    /// Statements up to, but not including, the token `end`.
    pub(super) fn statements(&mut self, end: T) -> Parse<Body<'a>> {
        let mut body = self.list();
        while !self.at(end) {
            match self.compound_statement()? {
                Some(statement) => body.push(statement),
                None => self.simple_statements(&mut body)?,
            }
        }
        Ok(body.into_bump_slice())
    }

    pub(super) fn interactive_statement(&mut self) -> Parse<Body<'a>> {
        let mut body = self.list();
        if let Some(statement) = self.compound_statement()? {
            self.expect(T::Newline)?;
            body.push(statement);
        } else {
            self.simple_statements(&mut body)?;
        }
        if self.tokens[self.position..]
            .iter()
            .any(|token| !matches!(token.kind, T::Newline | T::Indent | T::Dedent | T::EndMarker))
        {
            self.position -= 1;
            return self
                .raise(self.error_span(self.position), "multiple statements found while compiling a single statement");
        }
        Ok(body.into_bump_slice())
    }

    /// One line of statements separated by semicolons.
    pub(super) fn simple_statements(&mut self, body: &mut List<'a, Stmt<'a>>) -> Parse<()> {
        loop {
            let start = self.span();
            let kind = self.simple_statement()?;
            body.push(Stmt { kind, span: self.since(start) });
            if !self.eat(T::Semicolon) || self.at(T::Newline) {
                return self.expect(T::Newline).map(drop);
            }
        }
    }

    fn simple_statement(&mut self) -> Parse<StmtKind<'a>> {
        let keyword = self.kind();
        if matches!(keyword, T::Pass | T::Break | T::Continue) {
            self.hint_statement_before_if()?;
        }
        let rule: fn(&mut Self) -> Parse<StmtKind<'a>> = match keyword {
            T::Pass => |_| Ok(StmtKind::Pass),
            T::Break => |_| Ok(StmtKind::Break),
            T::Continue => |_| Ok(StmtKind::Continue),
            T::Return => |parser| {
                let value = if parser.at_star_expression() { Some(parser.star_expressions()?) } else { None };
                Ok(StmtKind::Return { value })
            },
            T::Raise => |parser| match parser.at_expression() {
                true => Ok(StmtKind::Raise {
                    exc: Some(parser.expression()?),
                    cause: parser.after(T::From, Self::expression)?,
                }),
                false => Ok(StmtKind::Raise { exc: None, cause: None }),
            },
            T::Assert => |parser| {
                Ok(StmtKind::Assert { test: parser.expression()?, msg: parser.after(T::Comma, Self::expression)? })
            },
            T::Global => |parser| Ok(StmtKind::Global { names: parser.separated(T::Comma, Self::name)? }),
            T::Nonlocal => |parser| Ok(StmtKind::Nonlocal { names: parser.separated(T::Comma, Self::name)? }),
            T::Del => Self::delete,
            T::Import => Self::import,
            T::From => Self::import_from,
            T::Name if self.kind_ahead(1) == T::Name && self.at_soft_keyword("type") => Self::type_alias,
            _ => return self.expression_statement(),
        };
        self.advance();
        rule(self)
    }

    /// Recognises `pass if x else y`, where the current token is `pass` or its like.
    pub(super) fn hint_statement_before_if(&mut self) -> Parse<()> {
        let conditional = |parser: &mut Self| {
            parser.advance();
            parser.after(T::If, Self::disjunction)?;
            parser.expect(T::Else)?;
            parser.simple_statement()
        };
        if self.kind_ahead(1) == T::If && self.probe(conditional)?.is_some() {
            return self.hint_here("expected expression before 'if', but statement is given");
        }
        Ok(())
    }

    fn delete(&mut self) -> Parse<StmtKind<'a>> {
        let first = self.star_expression()?;
        let mut targets = self.list();
        for item in self.further_items(first, Self::star_expression)? {
            targets.push(self.target(item, ExprContext::Del)?);
        }
        Ok(StmtKind::Delete { targets: targets.into_bump_slice() })
    }

    fn type_alias(&mut self) -> Parse<StmtKind<'a>> {
        let name = self.atom()?;
        let (name, type_params) = (self.store_target(name)?, self.type_parameters()?);
        self.expect(T::Equal)?;
        self.since_version(12, "Type statement is")?;
        Ok(StmtKind::TypeAlias { name, type_params, value: self.expression()? })
    }

    fn expression_statement(&mut self) -> Parse<StmtKind<'a>> {
        let first = self.position;
        let value = self.yield_or_star_expressions()?;
        match self.kind() {
            T::Equal => self.assignment(first, value),
            T::Colon => self.annotated_assignment(first, value),
            T::ColonEqual => self.hint_as_items(first).and_then(|()| self.mismatch()),
            kind => {
                let Some(op) = augmented_operator(kind) else { return Ok(StmtKind::Expr { value }) };
                if op == Operator::MatMult {
                    self.since_version(5, "The '@' operator is")?;
                }
                self.advance();
                let (target, value) = (value, self.yield_or_star_expressions()?);
                if !is_single_target(target) {
                    let message =
                        format!("'{}' is an illegal expression for augmented assignment", target.description());
                    return self.hint(target.span, message);
                }
                Ok(StmtKind::AugAssign { target: self.store_target(target)?, op, value })
            }
        }
    }

    fn assignment(&mut self, first: usize, mut value: ExprRef<'a>) -> Parse<StmtKind<'a>> {
        let mut targets = self.list();
        let mut opening = self.tokens[first].kind;
        while self.at(T::Equal) {
            let Ok(target) = self.with_context(value, ExprContext::Store) else {
                self.hint_as_items(first)?;
                if opening == T::Yield {
                    return self.hint(value.span, "assignment to yield expression not possible");
                }
                return self.store_target(value).and_then(|_| self.mismatch());
            };
            targets.push(target);
            self.advance();
            opening = self.kind();
            value = self.yield_or_star_expressions()?;
        }
        Ok(StmtKind::Assign { targets: targets.into_bump_slice(), value, type_comment: self.type_comment() })
    }

    fn annotated_assignment(&mut self, first: usize, target: ExprRef<'a>) -> Parse<StmtKind<'a>> {
        let opening = self.tokens[first];
        if !is_single_target(target) {
            if target.is_starred() || self.probe(|parser| parser.after(T::Colon, Self::expression))?.is_none() {
                return self.mismatch();
            }
            let only_one = format!("only single target (not {}) can be annotated", target.description());
            return match target.kind {
                ExprKind::Tuple { elts: [item, ..], .. } if opening.kind != T::LeftParen => {
                    self.hint(item.span, only_one)
                }
                ExprKind::Tuple { .. } | ExprKind::List { .. } => self.hint(target.span, only_one),
                _ => self.hint(target.span, "illegal target for annotation"),
            };
        }
        let simple = (self.position == first + 1).into();
        self.advance();
        let (target, annotation) = (self.store_target(target)?, self.expression()?);
        self.since_version(6, "Variable annotation syntax is")?;
        Ok(StmtKind::AnnAssign {
            target,
            annotation,
            value: self.after(T::Equal, Self::yield_or_star_expressions)?,
            simple,
        })
    }

    fn dotted_name(&mut self) -> Parse<&'a str> {
        Ok(match self.separated(T::Dot, Self::name)? {
            [name] => name,
            names => self.arena.alloc_str(&names.join(".")),
        })
    }

    fn alias(&mut self, name: fn(&mut Self) -> Parse<&'a str>) -> Parse<Alias<'a>> {
        let start = self.span();
        let name = name(self)?;
        let asname = self.after(T::As, |parser| {
            let is_plain = parser.at(T::Name)
                && matches!(parser.kind_ahead(1), T::Comma | T::RightParen | T::Semicolon | T::Newline);
            if !is_plain && let Some(target) = parser.probe(Self::expression)? {
                return parser.hint(target.span, format!("cannot use {} as import target", target.description()));
            }
            parser.name()
        })?;
        Ok(Alias { name, asname, span: self.since(start) })
    }

    fn reject_missing_names(&mut self) -> Parse<()> {
        if self.at(T::Newline) {
            self.hint_from(self.span(), "Expected one or more names after 'import'")
        } else {
            Ok(())
        }
    }

    fn import(&mut self) -> Parse<StmtKind<'a>> {
        let keyword = self.tokens[self.position - 1].span;
        self.reject_missing_names()?;
        let names = self.separated(T::Comma, |parser| parser.alias(Self::dotted_name))?;
        if self.at(T::From) && self.kind_ahead(1) == T::Name {
            self.after(T::From, Self::dotted_name)?;
            return self.hint_from(keyword, "Did you mean to use 'from ... import ...' instead?");
        }
        Ok(StmtKind::Import { names })
    }

    fn import_from(&mut self) -> Parse<StmtKind<'a>> {
        let mut level = 0;
        while matches!(self.kind(), T::Dot | T::Ellipsis) {
            level += if self.at(T::Dot) { 1 } else { 3 };
            self.advance();
        }
        let module = if level > 0 && self.at(T::Import) { None } else { Some(self.dotted_name()?) };
        self.expect(T::Import)?;
        self.reject_missing_names()?;
        let mut names = self.list();
        if self.at(T::Star) {
            names.push(Alias { name: "*", asname: None, span: self.advance() });
        } else {
            let is_parenthesized = self.eat(T::LeftParen);
            names.push(self.alias(Self::name)?);
            while self.eat(T::Comma) && !(is_parenthesized && self.at(T::RightParen)) {
                if self.at(T::Newline) {
                    return self.hint_here("trailing comma not allowed without surrounding parentheses");
                }
                names.push(self.alias(Self::name)?);
            }
            if is_parenthesized {
                self.expect(T::RightParen)?;
            }
        }
        if level == 0 && module == Some("__future__") {
            self.options.barry_as_bdfl |= names.iter().any(|alias| alias.name == "barry_as_FLUFL");
        }
        Ok(StmtKind::ImportFrom { module, names: names.into_bump_slice(), level: Some(level) })
    }
}
