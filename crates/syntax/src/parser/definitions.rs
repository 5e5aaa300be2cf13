//! Functions, classes, and their parameters and type parameters.

use super::{Parse, Parser};
use crate::ast::{Arg, Arguments, ExprKind, ExprRef, Exprs, Module, StmtKind, TypeParam, TypeParamKind};
use crate::token::TokenKind as T;

impl<'a> Parser<'a> {
    pub(super) fn decorators(&mut self) -> Parse<Exprs<'a>> {
        let mut decorators = self.list();
        while self.eat(T::At) {
            decorators.push(self.named_expression()?);
            self.expect(T::Newline)?;
        }
        Ok(decorators.into_bump_slice())
    }

    pub(super) fn function(&mut self, decorator_list: Exprs<'a>, is_async: bool) -> Parse<StmtKind<'a>> {
        let header = self.advance();
        let (name, type_params) = (self.name()?, self.type_parameters()?);
        if !self.eat(T::LeftParen) {
            return self.raise(self.span(), "expected '('");
        }
        let args = self.parameters(T::RightParen)?;
        self.expect(T::RightParen)?;
        let returns = self.after(T::Arrow, Self::expression)?;
        self.forced_colon()?;
        let mut type_comment = self.type_comment();
        if self.at(T::Newline) && self.kind_ahead(1) == T::TypeComment {
            self.advance();
            if type_comment.is_some() {
                self.position = (self.position + 2).min(self.tokens.len() - 1);
                return self.hint_here("Cannot have two type comments on def");
            }
            type_comment = self.type_comment();
        }
        let body = self.block("function definition", header)?;
        Ok(match is_async {
            true => StmtKind::AsyncFunctionDef { name, args, body, decorator_list, returns, type_comment, type_params },
            false => StmtKind::FunctionDef { name, args, body, decorator_list, returns, type_comment, type_params },
        })
    }

    pub(super) fn class(&mut self, decorator_list: Exprs<'a>) -> Parse<StmtKind<'a>> {
        let header = self.advance();
        let (name, type_params) = (self.name()?, self.type_parameters()?);
        let (bases, keywords) = if self.at(T::LeftParen) { self.arguments(false)? } else { (&[][..], &[][..]) };
        self.colon()?;
        let body = self.block("class definition", header)?;
        Ok(StmtKind::ClassDef { name, bases, keywords, body, decorator_list, type_params })
    }

    /// The parameters of a function, which `end` with a parenthesis, or of a lambda, which `end` with a colon.
    pub(super) fn parameters(&mut self, end: T) -> Parse<&'a Arguments<'a>> {
        let (mut positional, mut defaults) = (self.list(), self.list());
        let (mut kwonlyargs, mut kw_defaults) = (self.list(), self.list());
        let (mut slash, mut vararg, mut kwarg) = (None, None, None);
        let mut has_star = false;
        while !self.at(end) {
            match self.kind() {
                T::Name | T::Star | T::DoubleStar | T::Slash if kwarg.is_some() => {
                    return self.hint_here("arguments cannot follow var-keyword argument");
                }
                T::Slash if has_star => return self.hint_here("/ must be ahead of *"),
                T::Slash if slash.is_some() => return self.hint_here("/ may appear only once"),
                T::Slash if positional.is_empty() && self.kind_ahead(1) == T::Comma => {
                    return self.hint_here("at least one argument must precede /");
                }
                T::Slash if !positional.is_empty() => {
                    slash = Some(positional.len());
                    self.since_version(8, "Positional-only parameters are")?;
                    self.advance();
                    if self.at(T::Star) {
                        return self.hint_here("expected comma between / and *");
                    }
                    self.end_of_parameter(end)?;
                }
                T::Star if has_star => return self.hint_here("* argument may appear only once"),
                T::Star => {
                    has_star = true;
                    vararg = self.star_parameter(end)?;
                }
                T::DoubleStar => {
                    self.advance();
                    kwarg = Some(self.variadic_parameter(end, Self::expression, "var-keyword")?);
                }
                T::LeftParen if !has_star && slash.is_none() && defaults.is_empty() => {
                    let open = self.advance();
                    self.separated(T::Comma, |parser| match parser.at(T::RightParen) {
                        true => Ok(None),
                        false => parser.parameter(end, Self::expression).map(Some),
                    })?;
                    let span = open.to(self.expect(T::RightParen)?);
                    let owner = if end == T::Colon { "Lambda expression" } else { "Function" };
                    return self.hint(span, format!("{owner} parameters cannot be parenthesized"));
                }
                _ => {
                    let mut parameter = self.parameter(end, Self::expression)?;
                    if self.at(T::Equal) && matches!(self.kind_ahead(1), T::RightParen | T::Comma) {
                        return self.hint_here("expected default value expression");
                    }
                    let default = self.after(T::Equal, Self::expression)?;
                    parameter.type_comment = self.end_of_parameter(end)?;
                    if has_star {
                        kwonlyargs.push(parameter);
                        kw_defaults.push(default);
                    } else if default.is_none() && !defaults.is_empty() {
                        return self
                            .hint(parameter.span, "parameter without a default follows parameter with a default");
                    } else {
                        positional.push(parameter);
                        defaults.extend(default);
                    }
                }
            }
        }
        let (posonlyargs, args) = positional.into_bump_slice().split_at(slash.unwrap_or(0));
        let (kwonlyargs, kw_defaults) = (kwonlyargs.into_bump_slice(), kw_defaults.into_bump_slice());
        let defaults = defaults.into_bump_slice();
        Ok(self.arena.alloc(Arguments { posonlyargs, args, vararg, kwonlyargs, kw_defaults, kwarg, defaults }))
    }

    fn parameter(&mut self, end: T, annotation: fn(&mut Self) -> Parse<ExprRef<'a>>) -> Parse<Arg<'a>> {
        let start = self.span();
        let arg = self.name()?;
        let annotation = if end == T::Colon { None } else { self.after(T::Colon, annotation)? };
        Ok(Arg { arg, annotation, type_comment: None, span: self.since(start) })
    }

    /// Consumes the comma after a parameter, and returns the parameter's type comment.
    fn end_of_parameter(&mut self, end: T) -> Parse<Option<&'a str>> {
        let has_comma = self.eat(T::Comma);
        let comment = self.type_comment();
        if has_comma || self.at(end) { Ok(comment) } else { self.mismatch() }
    }

    fn star_parameter(&mut self, end: T) -> Parse<Option<&'a Arg<'a>>> {
        let star = self.advance();
        let has_comma = self.eat(T::Comma);
        if self.at(end) || has_comma && self.at(T::DoubleStar) {
            let span = if end == T::Colon { self.span() } else { star };
            return self.hint(span, "named arguments must follow bare *");
        }
        if has_comma && self.at(T::TypeComment) {
            return self.hint_here("bare * has associated type comment");
        }
        if has_comma {
            Ok(None)
        } else {
            self.variadic_parameter(end, Self::star_expression, "var-positional").map(Some)
        }
    }

    fn variadic_parameter(
        &mut self,
        end: T,
        annotation: fn(&mut Self) -> Parse<ExprRef<'a>>,
        role: &str,
    ) -> Parse<&'a Arg<'a>> {
        let parameter = self.parameter(end, annotation)?;
        if self.at(T::Equal) && !parameter.annotation.is_some_and(|annotation| annotation.is_starred()) {
            return self.hint_here(format!("{role} argument cannot have default value"));
        }
        let type_comment = self.end_of_parameter(end)?;
        Ok(self.arena.alloc(Arg { type_comment, ..parameter }))
    }

    pub(super) fn type_parameters(&mut self) -> Parse<&'a [TypeParam<'a>]> {
        if !self.eat(T::LeftBracket) {
            return Ok(&[]);
        }
        if self.at(T::RightBracket) {
            return self.hint_from(self.span(), "Type parameter list cannot be empty");
        }
        let mut parameters = self.list();
        parameters.push(self.type_parameter()?);
        while self.eat(T::Comma) && !self.at(T::RightBracket) {
            parameters.push(self.type_parameter()?);
        }
        self.expect(T::RightBracket)?;
        self.since_version(12, "Type parameter lists are")?;
        Ok(parameters.into_bump_slice())
    }

    fn type_parameter(&mut self) -> Parse<TypeParam<'a>> {
        let (start, opening) = (self.span(), self.kind());
        let is_variadic = self.eat(T::Star) || self.eat(T::DoubleStar);
        let (name, colon) = (self.name()?, self.span());
        let bound = self.after(T::Colon, Self::expression)?;
        if let Some(bound) = bound.filter(|_| is_variadic) {
            let limit = if matches!(bound.kind, ExprKind::Tuple { .. }) { "constraints" } else { "bound" };
            let owner = if opening == T::Star { "TypeVarTuple" } else { "ParamSpec" };
            return self.hint_from(colon, format!("cannot use {limit} with {owner}"));
        }
        let default_value =
            self.after(T::Equal, if opening == T::Star { Self::star_expression } else { Self::expression })?;
        if default_value.is_some() {
            self.since_version(13, "Type parameter defaults are")?;
        }
        let kind = match opening {
            T::Star => TypeParamKind::TypeVarTuple { name, default_value },
            T::DoubleStar => TypeParamKind::ParamSpec { name, default_value },
            _ => TypeParamKind::TypeVar { name, bound, default_value },
        };
        Ok(TypeParam { kind, span: self.since(start) })
    }

    /// The signature in a function's type comment: `(int, *str) -> None`.
    pub(super) fn function_type(&mut self) -> Parse<Module<'a>> {
        self.expect(T::LeftParen)?;
        let mut previous_stars = 0;
        let argument = |parser: &mut Self| {
            let stars = if parser.eat(T::Star) { 1 } else { 2 * i32::from(parser.eat(T::DoubleStar)) };
            if previous_stars > 0 && stars <= previous_stars {
                return parser.mismatch();
            }
            previous_stars = stars;
            parser.expression()
        };
        let argtypes = if self.at(T::RightParen) { &[] } else { self.separated(T::Comma, argument)? };
        self.expect(T::RightParen)?;
        self.expect(T::Arrow)?;
        Ok(Module::FunctionType { argtypes, returns: self.expression()? })
    }
}
