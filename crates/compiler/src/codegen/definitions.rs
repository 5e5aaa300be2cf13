//! Functions, lambdas, classes, type aliases and their type parameters.

use imugi_bytecode::Opcode::*;
use imugi_bytecode::operand::{function_attribute, intrinsic1, intrinsic2};
use imugi_syntax::ast::{
    Arguments, Body, ExprKind, ExprRef, Exprs, Keyword, Span, Stmt, TypeParam, TypeParamKind, docstring,
};

use super::strings::clean_docstring;
use super::unit::{Signature, UnitKind};
use super::unwind::Construct;
use super::{Generator, line_start};
use crate::constants::Value;
use crate::instruction::{NOWHERE, Op};
use crate::symbols::{BlockKey, Role};
use crate::{Outcome, error};

/// What functions, classes and type aliases have in common.
#[derive(Clone, Copy)]
pub(super) struct Definition<'a> {
    statement: &'a Stmt<'a>,
    span: Span,
    name: &'a str,
    first_line: i32,
    type_parameters: &'a [TypeParam<'a>],
}

fn signature(arguments: &Arguments) -> Signature {
    Signature {
        positional_only: arguments.posonlyargs.len(),
        positional: arguments.posonlyargs.len() + arguments.args.len(),
        keyword_only: arguments.kwonlyargs.len(),
        has_varargs: arguments.vararg.is_some(),
        has_varkeywords: arguments.kwarg.is_some(),
    }
}

impl<'a> Generator<'a, '_> {
    /// Applies the decorators to what `define` pushes, and binds the name.
    pub(super) fn decorated(
        &mut self,
        statement: &'a Stmt<'a>,
        name: &'a str,
        decorators: Exprs<'a>,
        type_parameters: &'a [TypeParam<'a>],
        define: impl FnOnce(&mut Self, Definition<'a>) -> Outcome,
    ) -> Outcome {
        let span = statement.span;
        let first_line = decorators.first().map_or(span, |first| first.span).lineno;
        self.expressions(decorators)?;
        define(self, Definition { statement, span, name, first_line, type_parameters })?;
        for decorator in decorators.iter().rev() {
            self.emit_with(decorator.span, Call, 0);
        }
        self.store_variable(span, name);
        Ok(())
    }

    /// Runs `define` in a scope for the type parameters, if there are any, passing it the top `arguments` values.
    fn generic(
        &mut self,
        definition: Definition<'a>,
        arguments: u32,
        define: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let Definition { statement, span, name, first_line, type_parameters } = definition;
        if type_parameters.is_empty() {
            return define(self);
        }
        if arguments == 2 {
            self.emit_with(span, Swap, 2);
        }
        let name = self.pool.arena.alloc_str(&format!("<generic parameters of {name}>"));
        let child = self.child(
            self.table.find(Role::TypeParameters.of(statement)),
            UnitKind::Annotations,
            name,
            first_line,
            |this| {
                this.unit.signature.positional = arguments as usize;
                define(this).map(|()| this.emit(NOWHERE, ReturnValue))
            },
        )?;
        self.make_function(span, child, 0);
        match arguments {
            0 => self.emit_all(span, &[(PushNull, 0), (Call, 0)]),
            _ => self.emit_all(span, &[(Swap, arguments + 1), (Call, arguments - 1)]),
        }
        Ok(())
    }

    /// Binds the type parameters and pushes a tuple of them. Says whether there are any.
    fn type_parameters(&mut self, parameters: &'a [TypeParam<'a>]) -> Outcome<bool> {
        let Some(first) = parameters.first() else { return Ok(false) };
        let mut has_seen_default = false;
        for parameter in parameters {
            let (name, span) = (parameter.name(), parameter.span);
            self.load(span, Value::text(name));
            match parameter.kind {
                TypeParamKind::TypeVar { bound: Some(bound), .. } => {
                    self.lazy_value(Role::Bound.of(parameter), name, bound.span, bound, false)?;
                    let has_constraints = matches!(bound.kind, ExprKind::Tuple { .. });
                    let intrinsic = if has_constraints {
                        intrinsic2::TYPEVAR_WITH_CONSTRAINTS
                    } else {
                        intrinsic2::TYPEVAR_WITH_BOUND
                    };
                    self.emit_with(span, CallIntrinsic2, intrinsic);
                }
                TypeParamKind::TypeVar { .. } => self.emit_with(span, CallIntrinsic1, intrinsic1::TYPEVAR),
                TypeParamKind::ParamSpec { .. } => self.emit_with(span, CallIntrinsic1, intrinsic1::PARAMSPEC),
                TypeParamKind::TypeVarTuple { .. } => self.emit_with(span, CallIntrinsic1, intrinsic1::TYPEVARTUPLE),
            }
            if let Some(default) = parameter.default_value() {
                has_seen_default = true;
                let may_unpack = matches!(parameter.kind, TypeParamKind::TypeVarTuple { .. });
                self.lazy_value(Role::Default.of(parameter), name, default.span, default, may_unpack)?;
                self.emit_with(span, CallIntrinsic2, intrinsic2::SET_TYPEPARAM_DEFAULT);
            } else if has_seen_default {
                return error(span, format!("non-default type parameter '{name}' follows default type parameter"));
            }
            self.emit_with(span, Copy, 1);
            self.store_variable(span, name);
        }
        self.emit_counted(first.span, BuildTuple, parameters.len());
        Ok(true)
    }

    /// Pushes a function that evaluates `value` on demand.
    fn lazy_value(
        &mut self,
        key: BlockKey,
        name: &'a str,
        span: Span,
        value: ExprRef<'a>,
        may_unpack: bool,
    ) -> Outcome {
        let defaults = self.pool.tuple([Value::Int(1)]);
        self.load(span, defaults);
        let child = self.evaluator(self.table.find(key), name, span, |this| match may_unpack {
            true => this.unpacked_annotation(span, value),
            false => this.expression(value),
        })?;
        self.make_function(span, child, function_attribute::DEFAULTS);
        Ok(())
    }

    pub(super) fn type_alias(&mut self, definition: Definition<'a>, value: ExprRef<'a>) -> Outcome {
        let Definition { statement, span, name, .. } = definition;
        self.generic(definition, 0, |this| {
            this.load(span, Value::text(name));
            if !this.type_parameters(definition.type_parameters)? {
                this.load(span, Value::None);
            }
            this.lazy_value(Role::Body.of(statement), name, span, value, false)?;
            this.emit_all(span, &[(BuildTuple, 3), (CallIntrinsic1, intrinsic1::TYPEALIAS)]);
            Ok(())
        })
    }

    /// Pushes the default values, and returns which function attributes they are.
    fn defaults(&mut self, span: Span, arguments: &Arguments<'a>) -> Outcome<u32> {
        let mut attributes = 0;
        if !arguments.defaults.is_empty() {
            self.expressions(arguments.defaults)?;
            self.emit_counted(span, BuildTuple, arguments.defaults.len());
            attributes |= function_attribute::DEFAULTS;
        }
        let mut count = 0;
        for (parameter, default) in arguments.kwonlyargs.iter().zip(arguments.kw_defaults) {
            if let Some(default) = default {
                self.load(span, Value::text(self.mangle(parameter.arg)));
                self.expression(default)?;
                count += 1;
            }
        }
        if count > 0 {
            self.emit_with(span, BuildMap, count);
            attributes |= function_attribute::KWDEFAULTS;
        }
        Ok(attributes)
    }

    /// Splits a body into its cleaned docstring, if that is to be kept, and its other statements.
    pub(super) fn take_docstring(&mut self, body: Body<'a>) -> (Option<(Value<'a>, Span)>, Body<'a>) {
        match docstring(body) {
            Some(_) if self.optimize >= 2 => (None, crate::simplify::without_docstring(body, self.pool.arena)),
            Some((text, span)) => {
                (Some((Value::Str(self.pool.arena.alloc_slice_copy(&clean_docstring(text))), span)), &body[1..])
            }
            None => (None, body),
        }
    }

    pub(super) fn function(
        &mut self,
        definition: Definition<'a>,
        arguments: &'a Arguments<'a>,
        returns: Option<ExprRef<'a>>,
        body: Body<'a>,
    ) -> Outcome {
        let Definition { statement, span, name, first_line, .. } = definition;
        let defaults = self.defaults(span, arguments)?;
        self.generic(definition, defaults.count_ones(), |this| {
            let is_generic = this.type_parameters(definition.type_parameters)?;
            if is_generic {
                (0..defaults.count_ones()).for_each(|parameter| this.emit_with(span, LoadFast, parameter));
            }
            let annotate = this.signature_annotations(statement, arguments, returns)?;
            let block = this.table.find(Role::Body.of(statement));
            let child =
                this.child(block, UnitKind::Function, name, first_line, |this| this.function_body(arguments, body))?;
            this.make_function(span, child, defaults | annotate);
            if is_generic {
                this.emit_all(span, &[(Swap, 2), (CallIntrinsic2, intrinsic2::SET_FUNCTION_TYPE_PARAMS)]);
            }
            Ok(())
        })
    }

    fn function_body(&mut self, arguments: &Arguments, body: Body<'a>) -> Outcome {
        self.unit.signature = signature(arguments);
        let (docstring, body) = self.take_docstring(body);
        if let Some((text, _)) = docstring {
            self.unit.has_docstring = true;
            self.add_constant(text);
        }
        let is_suspendable = self.block().is_generator || self.block().is_coroutine;
        self.unit.constructs.extend(is_suspendable.then_some(Construct::Inert));
        self.statements(body)?;
        self.return_none();
        if is_suspendable {
            self.guard_stop_iteration();
        }
        Ok(())
    }

    pub(super) fn lambda(&mut self, lambda: ExprRef<'a>, arguments: &Arguments<'a>, body: ExprRef<'a>) -> Outcome {
        let defaults = self.defaults(lambda.span, arguments)?;
        let child = self.child(
            self.table.find(Role::Expression.of(lambda)),
            UnitKind::Lambda,
            "<lambda>",
            lambda.span.lineno,
            |this| {
                this.unit.signature = signature(arguments);
                let is_generator = this.block().is_generator;
                this.return_value(if is_generator { NOWHERE } else { body.span }, body)?;
                if !is_generator {
                    // Unreachable, but its `None` stays in `co_consts` when it is the only constant.
                    this.return_none();
                }
                Ok(())
            },
        )?;
        self.make_function(lambda.span, child, defaults);
        Ok(())
    }

    pub(super) fn class(
        &mut self,
        definition: Definition<'a>,
        bases: Exprs<'a>,
        keywords: &'a [Keyword<'a>],
        body: Body<'a>,
    ) -> Outcome {
        let Definition { statement, span, name, first_line, .. } = definition;
        self.generic(definition, 0, |this| {
            let is_generic = this.type_parameters(definition.type_parameters)?;
            if is_generic {
                this.store_variable(span, ".type_params");
            }
            let block = this.table.find(Role::Body.of(statement));
            let child =
                this.child(block, UnitKind::Class, name, first_line, |this| this.class_body(body, is_generic))?;
            this.emit_all(span, &[(LoadBuildClass, 0), (PushNull, 0)]);
            this.make_function(span, child, 0);
            this.load(span, Value::text(name));
            if is_generic {
                this.load_variable(span, ".type_params");
                this.emit_with(span, CallIntrinsic1, intrinsic1::SUBSCRIPT_GENERIC);
                this.store_variable(span, ".generic_base");
            }
            this.call_with(span, 2, bases, is_generic.then_some(".generic_base"), keywords)
        })
    }

    fn class_body(&mut self, body: Body<'a>, is_generic: bool) -> Outcome {
        let span = line_start(self.unit.first_line);
        self.load_variable(span, "__name__");
        self.store_variable(span, "__module__");
        self.load(span, Value::text(self.unit.qualname));
        self.store_variable(span, "__qualname__");
        self.load(span, Value::Int(span.lineno.into()));
        self.store_variable(span, "__firstlineno__");
        if is_generic {
            self.load_variable(span, ".type_params");
            self.store_variable(span, "__type_params__");
        }
        let block = self.block();
        let (has_classdict, has_class) = (block.needs_classdict_cell, block.needs_class_cell);
        for (is_needed, build, cell) in [
            (has_classdict, LoadLocals, "__classdict__"),
            (block.has_conditional_annotations, BuildSet, "__conditional_annotations__"),
        ] {
            if is_needed {
                let index = self.cell_index(cell) as u32;
                self.emit_all(span, &[(build, 0), (StoreDeref, index)]);
            }
        }
        self.namespace_body(span, body)?;
        let mut attributes = std::mem::take(&mut self.unit.static_attributes);
        attributes.sort_unstable();
        self.load_texts(NOWHERE, attributes);
        self.store_variable(NOWHERE, "__static_attributes__");
        if has_classdict {
            let index = self.cell_index("__classdict__");
            self.emit_counted(NOWHERE, Op::LoadClosure, index);
            self.store_variable(NOWHERE, "__classdictcell__");
        }
        if has_class {
            let index = self.cell_index("__class__");
            self.emit_counted(NOWHERE, Op::LoadClosure, index);
            self.emit_with(NOWHERE, Copy, 1);
            self.store_variable(NOWHERE, "__classcell__");
        } else {
            self.load(NOWHERE, Value::None);
        }
        self.emit(NOWHERE, ReturnValue);
        Ok(())
    }
}
