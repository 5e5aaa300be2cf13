//! Calls, with the special forms for methods, `super()`, and builtins that consume a generator expression.

use foldhash::HashSet;
use imugi_bytecode::Opcode::*;
use imugi_bytecode::operand::{common_constant, intrinsic1};
use imugi_syntax::ast::{Expr, ExprKind, ExprRef, Exprs, Keyword, Span};

use super::names::at_attribute;
use super::{Generator, Label};
use crate::constants::Value;
use crate::instruction::{NOWHERE, Op, STACK_GUIDELINE};
use crate::symbols::{Role, Scope, SymbolTable, usage};
use crate::{Outcome, error};

fn has_unpacking(arguments: Exprs, keywords: &[Keyword]) -> bool {
    arguments.iter().any(|argument| argument.is_starred()) || keywords.iter().any(|keyword| keyword.arg.is_none())
}

fn reject_repeated(keywords: &[Keyword]) -> Outcome {
    let mut seen = HashSet::default();
    match keywords.iter().find(|keyword| keywords.len() > 1 && keyword.arg.is_some_and(|name| !seen.insert(name))) {
        Some(repeat) => error(repeat.span, format!("keyword argument repeated: {}", repeat.arg.unwrap_or_default())),
        None => Ok(()),
    }
}

impl<'a> Generator<'a, '_> {
    pub(super) fn call(
        &mut self,
        span: Span,
        callee: ExprRef<'a>,
        arguments: Exprs<'a>,
        keywords: &'a [Keyword<'a>],
    ) -> Outcome {
        let stack_use = arguments.len() + keywords.len() + usize::from(!keywords.is_empty());
        if let ExprKind::Attribute { value: owner, attr, .. } = callee.kind
            && !self.is_imported(owner)
            && stack_use < STACK_GUIDELINE
            && !has_unpacking(arguments, keywords)
        {
            reject_repeated(keywords)?;
            let at_name = at_attribute(callee.span, callee.span, attr);
            if !self.super_attribute(callee.span, owner, attr, true)? {
                self.expression(owner)?;
                self.emit_name_with(at_name, LoadAttr, attr, 1);
            }
            self.expressions(arguments)?;
            return self.finish_call(at_attribute(span, callee.span, attr), at_name, arguments.len(), keywords);
        }
        let [end] = self.labels();
        self.lint_callee(callee);
        self.expression(callee)?;
        if let (ExprKind::Name { id, .. }, [argument], []) = (callee.kind, arguments, keywords) {
            self.inline_consumer(callee.span, id, argument, end)?;
        }
        self.emit(callee.span, PushNull);
        self.call_with(span, 0, arguments, None, keywords).map(|()| self.place(end))
    }

    /// A module's functions are not methods, so looking them up as such would be wasted.
    fn is_imported(&self, owner: ExprRef) -> bool {
        matches!(owner.kind, ExprKind::Name { id, .. } if self.table[SymbolTable::MODULE].symbol(id).has(usage::IMPORTED))
    }

    fn finish_call(&mut self, span: Span, names_span: Span, positional: usize, keywords: &'a [Keyword<'a>]) -> Outcome {
        keywords.iter().try_for_each(|keyword| self.expression(keyword.value))?;
        if !keywords.is_empty() {
            self.load_texts(names_span, keywords.iter().filter_map(|keyword| keyword.arg));
        }
        self.emit_counted(span, if keywords.is_empty() { Call } else { CallKw }, positional + keywords.len());
        Ok(())
    }

    /// Calls with `pushed` arguments already on the stack, then `arguments`, then the variable `last`.
    pub(super) fn call_with(
        &mut self,
        span: Span,
        pushed: usize,
        arguments: Exprs<'a>,
        last: Option<&'a str>,
        keywords: &'a [Keyword<'a>],
    ) -> Outcome {
        reject_repeated(keywords)?;
        if arguments.len() + 2 * keywords.len() <= STACK_GUIDELINE && !has_unpacking(arguments, keywords) {
            self.expressions(arguments)?;
            last.into_iter().for_each(|name| self.load_variable(span, name));
            return self.finish_call(span, span, pushed + arguments.len() + usize::from(last.is_some()), keywords);
        }
        match arguments {
            [Expr { kind: ExprKind::Starred { value, .. }, .. }] if pushed == 0 => self.expression(value)?,
            _ => self.display(span, BuildTuple, pushed, arguments, last)?,
        }
        if keywords.is_empty() {
            self.emit(span, PushNull);
        }
        for (index, run) in keywords.chunk_by(|one, other| one.arg.is_some() && other.arg.is_some()).enumerate() {
            if run[0].arg.is_some() {
                self.dict_items(span, NOWHERE, run.len(), |this, item| {
                    this.load(span, Value::text(run[item].arg.unwrap_or_default()));
                    this.expression(run[item].value)
                })?;
            } else {
                if index == 0 {
                    self.emit_with(span, BuildMap, 0);
                }
                self.expression(run[0].value)?;
            }
            if index > 0 || run[0].arg.is_none() {
                self.emit_with(span, DictMerge, 1);
            }
        }
        self.emit(span, CallFunctionEx);
        Ok(())
    }

    /// Loads an attribute without making the `super` object, if `owner` is a plain call of `super`.
    pub(super) fn super_attribute(
        &mut self,
        span: Span,
        owner: ExprRef<'a>,
        name: &'a str,
        is_method: bool,
    ) -> Outcome<bool> {
        let ExprKind::Call { func: callee @ Expr { kind: ExprKind::Name { id: "super", .. }, .. }, args, keywords: [] } =
            owner.kind
        else {
            return Ok(false);
        };
        let is_builtin = self.block().symbol("super").scope == Scope::GlobalImplicit
            && self.table[SymbolTable::MODULE].symbol("super").scope == Scope::Unknown;
        let has_implicit_arguments =
            self.unit.signature.positional > 0 && self.block().symbol("__class__").scope == Scope::Free;
        let is_plain =
            if args.is_empty() { has_implicit_arguments } else { args.len() == 2 && !has_unpacking(args, &[]) };
        if !is_builtin || !is_plain || name == "__class__" {
            return Ok(false);
        }
        self.expression(callee)?;
        self.expressions(args)?;
        if args.is_empty() {
            self.load_variable(owner.span, "__class__");
            self.load_variable(owner.span, self.unit.locals[0]);
        }
        self.emit_name_with(span, LoadSuperAttr, name, args.len() as u32 | u32::from(is_method));
        self.emit(at_attribute(span, span, name), Nop);
        Ok(true)
    }

    /// Runs `all`, `any` or `tuple` of a generator expression as a loop, if the name still means the builtin.
    fn inline_consumer(&mut self, span: Span, name: &str, argument: ExprRef<'a>, end: Label) -> Outcome {
        let (builtin, when_exhausted) = match (name, argument.kind) {
            ("all", ExprKind::GeneratorExp { .. }) => (common_constant::ALL, Some(true)),
            ("any", ExprKind::GeneratorExp { .. }) => (common_constant::ANY, Some(false)),
            ("tuple", ExprKind::GeneratorExp { .. }) => (common_constant::TUPLE, None),
            _ => return Ok(()),
        };
        if self.table[self.table.find(Role::Expression.of(argument))].is_coroutine {
            return Ok(());
        }
        let [next, exhausted, rebound] = self.labels();
        self.emit_all(span, &[(Copy, 1), (LoadCommonConstant, builtin), (IsOp, 0)]);
        self.jump(span, PopJumpIfFalse, rebound);
        self.emit(span, PopTop);
        if when_exhausted.is_none() {
            self.emit_with(span, BuildList, 0);
        }
        let warnings = self.warnings.len();
        self.expression(argument)?;
        self.warnings.truncate(warnings);
        self.place(next);
        self.jump(span, ForIter, exhausted);
        if let Some(result) = when_exhausted {
            self.branch(span, result, next);
            self.emit(NOWHERE, PopIter);
            self.load(span, Value::Bool(!result));
            self.jump(span, Op::Jump, end);
        } else {
            self.emit_with(span, ListAppend, 2);
            self.jump(span, Op::Jump, next);
        }
        self.place(exhausted);
        self.emit_all(NOWHERE, &[(EndFor, 0), (PopIter, 0)]);
        match when_exhausted {
            Some(result) => self.load(span, Value::Bool(result)),
            None => self.emit_with(span, CallIntrinsic1, intrinsic1::LIST_TO_TUPLE),
        }
        self.jump(span, Op::Jump, end);
        self.place(rebound);
        Ok(())
    }
}
