//! Records the names that expressions use and bind.

use imugi_syntax::ast::{Comprehension, ExprContext, ExprKind, ExprRef, Keyword, Span};

use super::collect::{Collector, Context};
use super::{BlockKind, Role, usage};
use crate::{Outcome, error};

impl<'a> Collector<'a, '_> {
    pub fn expressions<'e>(&mut self, expressions: impl IntoIterator<Item = &'e ExprRef<'a>>) -> Outcome
    where
        'a: 'e,
    {
        expressions.into_iter().try_for_each(|expression| self.expression(expression))
    }

    pub fn keywords(&mut self, keywords: &[Keyword<'a>]) -> Outcome {
        keywords.iter().try_for_each(|keyword| {
            Self::check_assignable(keyword.arg.unwrap_or_default(), keyword.span)?;
            self.expression(keyword.value)
        })
    }

    pub fn expression(&mut self, expression: ExprRef<'a>) -> Outcome {
        self.nested(|this| this.expression_parts(expression))
    }

    fn expression_parts(&mut self, expression: ExprRef<'a>) -> Outcome {
        use ExprKind::*;
        let span = expression.span;
        match expression.kind {
            Name { id: "__debug__", ctx: ExprContext::Del }
            | Attribute { attr: "__debug__", ctx: ExprContext::Del, .. } => error(span, "cannot delete __debug__"),
            Attribute { attr, ctx: ExprContext::Store, .. } if attr == "__debug__" => {
                Self::check_assignable(attr, span)
            }
            Name { .. } if self.context.in_unevaluated_annotation => Ok(()),
            Name { id, ctx: ExprContext::Load } => {
                self.mention(id, usage::USED, span)?;
                if id == "super" && self.block().is_function_like() {
                    self.mention("__class__", usage::USED, span)?;
                }
                Ok(())
            }
            Name { id, .. } => self.mention(id, usage::LOCAL, span),
            Constant { .. } => Ok(()),
            Attribute { value, .. } | Starred { value, .. } | UnaryOp { operand: value, .. } => self.expression(value),
            BoolOp { values, .. } | JoinedStr { values } | TemplateStr { values } => self.expressions(values),
            Set { elts } | List { elts, .. } | Tuple { elts, .. } => self.expressions(elts),
            BinOp { left, right, .. } | Subscript { value: left, slice: right, .. } => self.expressions(&[left, right]),
            IfExp { test, body, orelse } => self.expressions(&[test, body, orelse]),
            Dict { keys, values } => self.expressions(keys.iter().flatten().chain(values)),
            Compare { left, comparators, .. } => self.expression(left).and_then(|()| self.expressions(comparators)),
            Slice { lower, upper, step } => self.expressions([lower, upper, step].iter().flatten()),
            Call { func, args, keywords } => {
                self.expression(func)?;
                self.expressions(args)?;
                self.keywords(keywords)
            }
            FormattedValue { value, format_spec, .. } | Interpolation { value, format_spec, .. } => {
                self.expression(value).and_then(|()| self.expressions(&format_spec))
            }
            NamedExpr { target, value } => {
                self.forbid_in_annotation("named expression", span)?;
                if self.context.in_iterable {
                    return error(span, "assignment expression cannot be used in a comprehension iterable expression");
                }
                if let (Name { id, .. }, true) = (target.kind, self.block().is_comprehension) {
                    self.bind_outside_comprehension(id, target.span)?;
                }
                self.expressions(&[value, target])
            }
            Lambda { args, body } => {
                self.defaults(args)?;
                let block = self.new_block(Role::Expression.of(expression), BlockKind::Function, "lambda", span)?;
                self.inside(block, |this| this.parameters(args).and_then(|()| this.expression(body)))
            }
            ListComp { elt, generators } => self.comprehension(expression, "listcomp", generators, &[elt]),
            SetComp { elt, generators } => self.comprehension(expression, "setcomp", generators, &[elt]),
            DictComp { key, value, generators } => {
                self.comprehension(expression, "dictcomp", generators, &[value, key])
            }
            GeneratorExp { elt, generators } => self.comprehension(expression, "genexpr", generators, &[elt]),
            Yield { value } => self.yielding(value, span),
            YieldFrom { value } => self.yielding(Some(value), span),
            Await { value } => {
                self.forbid_in_annotation("await expression", span)?;
                let in_function = self.block().is_function_like();
                self.require_async(
                    span,
                    if in_function { "'await' outside async function" } else { "'await' outside function" },
                )?;
                self.expression(value)
            }
        }
    }

    fn yielding(&mut self, value: Option<ExprRef<'a>>, span: Span) -> Outcome {
        self.forbid_in_annotation("yield expression", span)?;
        self.expressions(&value)?;
        let block = self.block();
        block.is_generator = true;
        if block.is_comprehension { error(span, format!("'yield' inside {}", block.description)) } else { Ok(()) }
    }

    fn forbid_in_annotation(&mut self, what: &str, span: Span) -> Outcome {
        let place = match self.block().kind {
            BlockKind::Annotation => "an annotation",
            BlockKind::TypeVariable => self.block().description,
            BlockKind::TypeAlias => "a type alias",
            BlockKind::TypeParameters => "the definition of a generic",
            _ => return Ok(()),
        };
        error(span, format!("{what} cannot be used within {place}"))
    }

    /// `:=` in a comprehension binds in the block that contains the comprehension.
    fn bind_outside_comprehension(&mut self, name: &'a str, span: Span) -> Outcome {
        const ITERATION_VARIABLE: u16 = usage::ITERATION_VARIABLE | usage::LOCAL;
        let mut next = Some(self.current);
        while let Some(id) = next {
            let (block, known) = (&self.table[id], self.usage_of(id, name));
            next = block.parent;
            let place = match block.kind {
                _ if block.is_comprehension && known & ITERATION_VARIABLE == ITERATION_VARIABLE => {
                    return error(
                        span,
                        format!("assignment expression cannot rebind comprehension iteration variable '{name}'"),
                    );
                }
                _ if block.is_comprehension => continue,
                BlockKind::Annotation => continue,
                BlockKind::Function => {
                    self.declare(name, if known & usage::GLOBAL != 0 { usage::GLOBAL } else { usage::NONLOCAL }, span)?;
                    return self.record(id, name, usage::LOCAL, span);
                }
                BlockKind::Module => return self.declare(name, usage::GLOBAL, span),
                BlockKind::Class => "in a class body",
                BlockKind::TypeParameters => "within the definition of a generic",
                BlockKind::TypeAlias => "in a type alias",
                BlockKind::TypeVariable => "in a TypeVar bound",
            };
            return error(span, format!("assignment expression within a comprehension cannot be used {place}"));
        }
        Ok(())
    }

    fn iterable(&mut self, iterable: ExprRef<'a>) -> Outcome {
        self.with_context(Context { in_iterable: true, ..self.context }, |this| this.expression(iterable))
    }

    fn comprehension(
        &mut self,
        expression: ExprRef<'a>,
        name: &'static str,
        clauses: &[Comprehension<'a>],
        results: &[ExprRef<'a>],
    ) -> Outcome {
        let span = expression.span;
        let Some(outermost) = clauses.first() else { return error(span, "comprehension with no generators") };
        self.iterable(outermost.iter)?;
        let id = self.new_block(Role::Expression.of(expression), BlockKind::Function, name, span)?;
        let block = &mut self.table[id];
        (block.is_comprehension, block.description) = (true, expression.description());
        block.is_generator = matches!(expression.kind, ExprKind::GeneratorExp { .. });
        block.is_coroutine = clauses.iter().any(|clause| clause.is_async != 0);
        self.record(id, ".0", usage::PARAMETER, span)?;
        self.inside(id, |this| {
            for (index, clause) in clauses.iter().enumerate() {
                this.with_context(Context { in_iteration_target: true, ..this.context }, |this| {
                    this.expression(clause.target)
                })?;
                if index > 0 {
                    this.iterable(clause.iter)?;
                }
                this.expressions(clause.ifs)?;
            }
            this.expressions(results)
        })?;
        if self.table[id].is_coroutine && !self.table[id].is_generator {
            self.require_async(span, "asynchronous comprehension outside of an asynchronous function")?;
        }
        Ok(())
    }
}
