//! Records the names that statements and patterns bind.

use imugi_syntax::Warning;
use imugi_syntax::ast::*;

use super::collect::{Collector, Context};
use super::{BlockKind, Role, usage};
use crate::{Outcome, error};

impl<'a> Collector<'a, '_> {
    pub fn statements(&mut self, body: Body<'a>) -> Outcome {
        body.iter().try_for_each(|statement| self.nested(|this| this.statement(statement)))
    }

    fn conditional(&mut self, body: Body<'a>) -> Outcome {
        self.with_context(Context { in_conditional: true, ..self.context }, |this| this.statements(body))
    }

    fn loop_bodies(&mut self, body: Body<'a>, orelse: Body<'a>) -> Outcome {
        self.with_context(Context { directly_in_finally: false, ..self.context }, |this| this.conditional(body))?;
        self.conditional(orelse)
    }

    fn warn_if_leaving_finally(&mut self, leaves: bool, keyword: &str, span: Span) {
        if leaves {
            self.warnings.push(Warning::new(span, format!("'{keyword}' in a 'finally' block")));
        }
    }

    fn statement(&mut self, statement: &'a Stmt<'a>) -> Outcome {
        use StmtKind::*;
        let span = statement.span;
        match statement.kind {
            AsyncFor { .. } => self.require_async(span, "'async for' outside async function")?,
            AsyncWith { .. } => self.require_async(span, "'async with' outside async function")?,
            Return { .. } => self.warn_if_leaving_finally(self.context.in_finally, "return", span),
            Break => self.warn_if_leaving_finally(self.context.directly_in_finally, "break", span),
            Continue => self.warn_if_leaving_finally(self.context.directly_in_finally, "continue", span),
            _ => {}
        }
        match statement.kind {
            FunctionDef { name, args, body, decorator_list, returns, type_params, .. }
            | AsyncFunctionDef { name, args, body, decorator_list, returns, type_params, .. } => {
                self.mention(name, usage::LOCAL, span)?;
                self.defaults(args)?;
                self.expressions(decorator_list)?;
                self.generic(statement, name, type_params, |this| {
                    this.signature_annotations(statement, args, returns)?;
                    let block = this.new_block(Role::Body.of(statement), BlockKind::Function, name, span)?;
                    this.table[block].is_coroutine = matches!(statement.kind, AsyncFunctionDef { .. });
                    this.inside(block, |this| this.parameters(args).and_then(|()| this.statements(body)))
                })
            }
            ClassDef { name, bases, keywords, body, decorator_list, type_params } => {
                self.mention(name, usage::LOCAL, span)?;
                self.expressions(decorator_list)?;
                self.generic(statement, name, type_params, |this| {
                    this.expressions(bases)?;
                    this.keywords(keywords)?;
                    let block = this.new_block(Role::Body.of(statement), BlockKind::Class, name, span)?;
                    if !type_params.is_empty() {
                        this.record(block, "__type_params__", usage::LOCAL, span)?;
                        this.record(block, ".type_params", usage::USED, span)?;
                    }
                    this.inside(block, |this| this.statements(body))
                })
            }
            TypeAlias { name, type_params, value } => {
                self.expression(name)?;
                let ExprKind::Name { id, .. } = name.kind else {
                    return error(name.span, "TypeAlias with non-Name name");
                };
                self.generic(statement, id, type_params, |this| {
                    let block = this.new_block(Role::Body.of(statement), BlockKind::TypeAlias, id, span)?;
                    this.share_class_scope(block)?;
                    this.inside(block, |this| this.expression(value))
                })
            }
            Return { value } => self.expressions(&value),
            Delete { targets } => self.expressions(targets),
            Assign { targets, value, .. } => self.expressions(targets.iter().chain([&value])),
            AugAssign { target, value, .. } => self.expressions(&[target, value]),
            AnnAssign { target, annotation, value, simple } => {
                self.annotated_target(target, simple != 0, value.is_some(), span)?;
                self.variable_annotation(statement, annotation)?;
                self.expressions(&value)
            }
            For { target, iter, body, orelse, .. } | AsyncFor { target, iter, body, orelse, .. } => {
                self.expressions(&[target, iter])?;
                self.loop_bodies(body, orelse)
            }
            While { test, body, orelse } => self.expression(test).and_then(|()| self.loop_bodies(body, orelse)),
            If { test, body, orelse } => {
                self.expression(test)?;
                self.conditional(body)?;
                self.conditional(orelse)
            }
            With { items, body, .. } | AsyncWith { items, body, .. } => {
                for item in items {
                    self.expressions([&item.context_expr].into_iter().chain(&item.optional_vars))?;
                }
                self.conditional(body)
            }
            Match { subject, cases } => {
                self.expression(subject)?;
                cases.iter().try_for_each(|case| {
                    self.pattern(&case.pattern)?;
                    self.expressions(&case.guard)?;
                    self.conditional(case.body)
                })
            }
            Raise { exc, cause } => self.expressions(exc.iter().chain(&cause)),
            Try { body, handlers, orelse, finalbody } | TryStar { body, handlers, orelse, finalbody } => {
                self.conditional(body)?;
                for handler in handlers {
                    let ExceptHandlerKind::ExceptHandler { r#type, name, body } = handler.kind;
                    self.expressions(&r#type)?;
                    self.capture(name, handler.span)?;
                    self.conditional(body)?;
                }
                self.conditional(orelse)?;
                let context = Context { in_finally: true, directly_in_finally: true, ..self.context };
                self.with_context(context, |this| this.conditional(finalbody))
            }
            Assert { test, msg } => self.expressions([&test].into_iter().chain(&msg)),
            Import { names } => self.aliases(names),
            ImportFrom { module, names, level } => {
                let is_late = |last: Span| (span.lineno, span.col_offset) > (last.lineno, last.col_offset);
                if module == Some("__future__")
                    && level.unwrap_or(0) == 0
                    && self.last_future_import.is_none_or(is_late)
                {
                    return error(span, "from __future__ imports must occur at the beginning of the file");
                }
                self.aliases(names)
            }
            Global { names } => self.declarations(names, usage::GLOBAL, "global", span),
            Nonlocal { names } => self.declarations(names, usage::NONLOCAL, "nonlocal", span),
            Expr { value } => self.expression(value),
            Pass | Break | Continue => Ok(()),
        }
    }

    fn aliases(&mut self, aliases: &[Alias<'a>]) -> Outcome {
        aliases.iter().try_for_each(|alias| match alias.asname.unwrap_or(alias.name) {
            "*" if self.block().kind == BlockKind::Module => Ok(()),
            "*" => error(alias.span, "import * only allowed at module level"),
            name => {
                self.mention(name.split_once('.').map_or(name, |(package, _)| package), usage::IMPORTED, alias.span)
            }
        })
    }

    fn declarations(&mut self, names: &[&'a str], how: u16, keyword: &str, span: Span) -> Outcome {
        names.iter().try_for_each(|name| {
            let message = match self.usage_of(self.current, name) {
                prior if prior & usage::PARAMETER != 0 => format!("name '{name}' is parameter and {keyword}"),
                prior if prior & usage::USED != 0 => format!("name '{name}' is used prior to {keyword} declaration"),
                prior if prior & usage::ANNOTATED != 0 => format!("annotated name '{name}' can't be {keyword}"),
                prior if prior & usage::LOCAL != 0 => {
                    format!("name '{name}' is assigned to before {keyword} declaration")
                }
                _ => return self.declare(name, how, span),
            };
            error(span, message)
        })
    }

    fn annotated_target(&mut self, target: ExprRef<'a>, is_simple: bool, has_value: bool, span: Span) -> Outcome {
        let ExprKind::Name { id, .. } = target.kind else { return self.expression(target) };
        let declared = self.usage_of(self.current, id) & (usage::GLOBAL | usage::NONLOCAL);
        if is_simple && declared != 0 && self.block().kind != BlockKind::Module {
            let keyword = if declared & usage::GLOBAL != 0 { "global" } else { "nonlocal" };
            return error(span, format!("annotated name '{id}' can't be {keyword}"));
        }
        match (is_simple, has_value) {
            (true, _) => self.mention(id, usage::ANNOTATED | usage::LOCAL, target.span),
            (false, true) => self.mention(id, usage::LOCAL, target.span),
            (false, false) => Ok(()),
        }
    }

    fn variable_annotation(&mut self, statement: &Stmt, annotation: ExprRef<'a>) -> Outcome {
        let kind = self.block().kind;
        self.block().has_annotations = true;
        // A module may be inspected when it has only partly run, so all of its annotations are conditional.
        if kind == BlockKind::Module || kind == BlockKind::Class && self.context.in_conditional {
            self.block().has_conditional_annotations = true;
            self.mention("__conditional_annotations__", usage::USED, annotation.span)?;
        }
        let block = match self.block().annotation_block {
            Some(block) => block,
            None => {
                self.new_block(Role::Annotations.of(statement), BlockKind::Annotation, "__annotate__", annotation.span)?
            }
        };
        self.block().annotation_block = Some(block);
        self.share_class_scope(block)?;
        self.inside(block, |this| {
            this.context.in_unevaluated_annotation = kind == BlockKind::Function;
            this.expression(annotation)
        })
    }

    fn signature_annotations(
        &mut self,
        function: &Stmt,
        arguments: &Arguments<'a>,
        returns: Option<ExprRef<'a>>,
    ) -> Outcome {
        let block =
            self.new_block(Role::Annotations.of(function), BlockKind::Annotation, "__annotate__", function.span)?;
        self.share_class_scope(block)?;
        self.inside(block, |this| {
            this.expressions(arguments.all().flat_map(|parameter| &parameter.annotation).chain(&returns))
        })
    }

    /// Visits a definition, inside a block for its type parameters if it has any.
    fn generic(
        &mut self,
        definition: &Stmt<'a>,
        name: &'a str,
        parameters: &'a [TypeParam<'a>],
        visit: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        if parameters.is_empty() {
            return visit(self);
        }
        let span = definition.span;
        let block = self.new_block(Role::TypeParameters.of(definition), BlockKind::TypeParameters, name, span)?;
        self.share_class_scope(block)?;
        match definition.kind {
            StmtKind::ClassDef { .. } => {
                (self.table[block].private, self.table[block].mangles_only) = (Some(name), Some(block));
                self.table[block].type_parameters = parameters.iter().map(TypeParam::name).collect();
                self.record(block, ".type_params", usage::LOCAL | usage::USED, span)?;
                self.record(block, ".generic_base", usage::LOCAL | usage::USED, span)?;
            }
            StmtKind::FunctionDef { args, .. } | StmtKind::AsyncFunctionDef { args, .. } => {
                self.record(block, ".defaults", usage::PARAMETER, span)?;
                if args.kw_defaults.iter().any(Option::is_some) {
                    self.record(block, ".kwdefaults", usage::PARAMETER, span)?;
                }
            }
            _ => {}
        }
        self.inside(block, |this| {
            parameters.iter().try_for_each(|parameter| this.type_parameter(parameter))?;
            visit(this)
        })
    }

    fn type_parameter(&mut self, parameter: &'a TypeParam<'a>) -> Outcome {
        let name = parameter.name();
        if name == "__classdict__" {
            return error(parameter.span, "reserved name '__classdict__' cannot be used for type parameter");
        }
        self.mention(name, usage::TYPE_PARAMETER | usage::LOCAL, parameter.span)?;
        let (bound, default_description) = match parameter.kind {
            TypeParamKind::TypeVar { bound, .. } => (bound, "a TypeVar default"),
            TypeParamKind::ParamSpec { .. } => (None, "a ParamSpec default"),
            TypeParamKind::TypeVarTuple { .. } => (None, "a TypeVarTuple default"),
        };
        let has_constraints = bound.is_some_and(|bound| matches!(bound.kind, ExprKind::Tuple { .. }));
        let bound_description = if has_constraints { "a TypeVar constraint" } else { "a TypeVar bound" };
        for (value, role, description) in
            [(bound, Role::Bound, bound_description), (parameter.default_value(), Role::Default, default_description)]
        {
            let Some(value) = value else { continue };
            let block = self.new_block(role.of(parameter), BlockKind::TypeVariable, name, value.span)?;
            self.table[block].description = description;
            self.share_class_scope(block)?;
            self.inside(block, |this| this.expression(value))?;
        }
        Ok(())
    }

    fn capture(&mut self, name: Option<&'a str>, span: Span) -> Outcome {
        name.map_or(Ok(()), |name| self.mention(name, usage::LOCAL, span))
    }

    fn patterns(&mut self, patterns: impl IntoIterator<Item = &'a Pattern<'a>>) -> Outcome {
        patterns.into_iter().try_for_each(|pattern| self.nested(|this| this.pattern(pattern)))
    }

    fn pattern(&mut self, pattern: &'a Pattern<'a>) -> Outcome {
        use PatternKind::*;
        match pattern.kind {
            MatchValue { value } => self.expression(value),
            MatchSingleton { .. } => Ok(()),
            MatchSequence { patterns } | MatchOr { patterns } => self.patterns(patterns),
            MatchStar { name } => self.capture(name, pattern.span),
            MatchAs { pattern: inner, name } => self.patterns(inner).and_then(|()| self.capture(name, pattern.span)),
            MatchMapping { keys, patterns, rest } => {
                self.expressions(keys)?;
                self.patterns(patterns)?;
                self.capture(rest, pattern.span)
            }
            MatchClass { cls, patterns, kwd_attrs, kwd_patterns } => {
                self.expression(cls)?;
                for (attribute, pattern) in kwd_attrs.iter().zip(kwd_patterns) {
                    Self::check_assignable(attribute, pattern.span)?;
                }
                self.patterns(patterns.iter().chain(kwd_patterns))
            }
        }
    }
}
