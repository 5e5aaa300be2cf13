//! Annotations, which are evaluated on demand (PEP 649) or kept as strings (PEP 563).

use imugi_bytecode::Opcode::*;
use imugi_bytecode::flags;
use imugi_bytecode::operand::{common_constant, function_attribute};
use imugi_syntax::ast::{Arguments, Body, CompareOperator, ExprKind, ExprRef, Span, Stmt};

use super::Generator;
use super::unit::{Child, UnitKind};
use crate::Outcome;
use crate::constants::Value;
use crate::instruction::NOWHERE;
use crate::symbols::{BlockId, Role};
use crate::unparse::unparse;

/// The last member of `annotationlib.Format` that compiled code supports.
const VALUE_WITH_FAKE_GLOBALS: i64 = 2;
const EXECUTED: &str = "__conditional_annotations__";

pub(super) struct DeferredAnnotation<'a> {
    name: &'a str,
    value: ExprRef<'a>,
    span: Span,
    /// The number that its statement adds to a set when it runs, if it might not run.
    condition: Option<i64>,
}

impl<'a> Generator<'a, '_> {
    fn has_future_annotations(&self) -> bool {
        self.table.flags & flags::FUTURE_ANNOTATIONS != 0
    }

    /// The body of a module or class, with its docstring and annotations.
    pub(super) fn namespace_body(&mut self, span: Span, body: Body<'a>) -> Outcome {
        let is_module = self.unit.kind == UnitKind::Module;
        if self.has_future_annotations() && self.block().has_annotations {
            self.emit(span, SetupAnnotations);
        }
        let (docstring, body) = if is_module && self.is_interactive { (None, body) } else { self.take_docstring(body) };
        if let Some((text, span)) = docstring {
            self.load(span, text);
            self.store_variable(NOWHERE, "__doc__");
        }
        self.statements(body)?;
        let annotations = std::mem::take(&mut self.unit.annotations);
        let Some(block) = self.block().annotation_block.filter(|_| !annotations.is_empty()) else { return Ok(()) };
        let body_end = self.unit.code.len();
        self.annotate_function(block, span, |this| {
            this.emit_with(span, BuildMap, 0);
            annotations.iter().try_for_each(|annotation| this.deferred_annotation(span, annotation, is_module))
        })?;
        self.store_variable(span, if is_module { "__annotate__" } else { "__annotate_func__" });
        if is_module {
            // A module can be inspected before it has finished running, so this comes first, after `RESUME`.
            let length = self.unit.code.len() - body_end;
            self.unit.code[1..].rotate_right(length);
        }
        Ok(())
    }

    fn deferred_annotation(&mut self, owner: Span, annotation: &DeferredAnnotation<'a>, in_module: bool) -> Outcome {
        let (span, [skip]) = (annotation.span, self.labels());
        if let Some(number) = annotation.condition {
            self.load(span, Value::Int(number));
            if in_module {
                self.emit_name(span, LoadGlobal, EXECUTED);
            } else {
                let index = self.unit.free_index(EXECUTED);
                self.emit_counted(span, LoadDeref, index);
            }
            self.emit_with(span, ContainsOp, 0);
            self.jump(span, PopJumpIfFalse, skip);
        }
        self.expression(annotation.value)?;
        self.emit_with(span, Copy, 2);
        self.load(span, Value::text(annotation.name));
        self.emit(owner, StoreSubscr);
        self.place(skip);
        Ok(())
    }

    /// Generates a function of one `format` parameter that returns what `value` pushes.
    pub(super) fn evaluator(
        &mut self,
        block: BlockId,
        name: &'a str,
        span: Span,
        value: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome<Child<'a>> {
        self.child(block, UnitKind::Annotations, name, span.lineno, |this| {
            (this.unit.signature.positional_only, this.unit.signature.positional) = (1, 1);
            let [supported] = this.labels();
            this.emit_with(span, LoadFast, 0);
            this.load(span, Value::Int(VALUE_WITH_FAKE_GLOBALS));
            this.compare(span, CompareOperator::Gt);
            this.jump(span, PopJumpIfFalse, supported);
            this.emit_all(span, &[(LoadCommonConstant, common_constant::NOT_IMPLEMENTED_ERROR), (RaiseVarargs, 1)]);
            this.place(supported);
            value(this).map(|()| this.emit(span, ReturnValue))
        })
    }

    fn annotate_function(&mut self, block: BlockId, span: Span, value: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let child = self.evaluator(block, "__annotate__", span, value)?;
        // The parameter had a name that no annotation can mention. Its public name is `format`.
        if let Some(code) = self.pool.code.get_mut(&block) {
            code.localsplusnames[0] = "format".into();
        }
        self.make_function(span, child, 0);
        Ok(())
    }

    /// Pushes the function's `__annotate__` if it needs one, and returns the attribute to set.
    pub(super) fn signature_annotations(
        &mut self,
        function: &Stmt,
        arguments: &Arguments<'a>,
        returns: Option<ExprRef<'a>>,
    ) -> Outcome<u32> {
        let Arguments { posonlyargs, args, vararg, kwonlyargs, kwarg, .. } = *arguments;
        let parameters = args.iter().chain(posonlyargs).chain(vararg).chain(kwonlyargs).chain(kwarg);
        let annotated = parameters.filter_map(|parameter| Some((parameter.arg, parameter.annotation?)));
        let annotations: Vec<_> = annotated.chain(returns.map(|value| ("return", value))).collect();
        if annotations.is_empty() {
            return Ok(0);
        }
        let span = function.span;
        self.annotate_function(self.table.find(Role::Annotations.of(function)), span, |this| {
            for &(name, value) in &annotations {
                this.load(span, Value::text(this.mangle(name)));
                if this.has_future_annotations() {
                    this.load_as_text(value)
                } else {
                    this.unpacked_annotation(span, value)?
                }
            }
            this.emit_counted(span, BuildMap, annotations.len());
            Ok(())
        })?;
        Ok(function_attribute::ANNOTATE)
    }

    /// Evaluates an annotation, where `*Ts` stands for the one item that it unpacks to.
    pub(super) fn unpacked_annotation(&mut self, span: Span, annotation: ExprRef<'a>) -> Outcome {
        let ExprKind::Starred { value, .. } = annotation.kind else { return self.expression(annotation) };
        self.expression(value).map(|()| self.emit_with(span, UnpackSequence, 1))
    }

    fn load_as_text(&mut self, annotation: ExprRef<'a>) {
        self.load(annotation.span, Value::Str(self.pool.arena.alloc_slice_copy(&unparse(annotation))));
    }

    pub(super) fn annotated_assignment(
        &mut self,
        span: Span,
        target: ExprRef<'a>,
        annotation: ExprRef<'a>,
        value: Option<ExprRef<'a>>,
        is_simple: bool,
    ) -> Outcome {
        if let Some(value) = value {
            self.expressions(&[value, target])?;
        }
        match target.kind {
            ExprKind::Name { id, .. } if is_simple && !self.block().is_function_like() => {
                self.record_annotation(span, self.mangle(id), annotation);
                Ok(())
            }
            ExprKind::Attribute { value: owner, .. } if value.is_none() => self.evaluate_and_drop(owner),
            ExprKind::Subscript { value: owner, slice, .. } if value.is_none() => {
                self.evaluate_and_drop(owner).and_then(|()| self.evaluate_key_and_drop(slice))
            }
            _ => Ok(()),
        }
    }

    fn record_annotation(&mut self, span: Span, name: &'a str, value: ExprRef<'a>) {
        if self.has_future_annotations() {
            self.load_as_text(value);
            self.emit_name(span, LoadName, "__annotations__");
            self.load(span, Value::text(name));
            return self.emit(span, StoreSubscr);
        }
        let is_module = self.unit.kind == UnitKind::Module;
        let condition = (is_module || self.unit.in_conditional).then_some(self.unit.conditional_annotations);
        self.unit.annotations.push(DeferredAnnotation { name, value, span, condition });
        let Some(number) = condition else { return };
        self.unit.conditional_annotations += 1;
        if is_module {
            self.emit_name(span, LoadName, EXECUTED);
        } else {
            let index = self.cell_index(EXECUTED);
            self.emit_counted(span, LoadDeref, index);
        }
        self.load(span, Value::Int(number));
        self.emit_all(span, &[(SetAdd, 1), (PopTop, 0)]);
    }

    fn evaluate_and_drop(&mut self, expression: ExprRef<'a>) -> Outcome {
        self.expression(expression).map(|()| self.emit(expression.span, PopTop))
    }

    fn evaluate_key_and_drop(&mut self, key: ExprRef<'a>) -> Outcome {
        match key.kind {
            ExprKind::Slice { lower, upper, step } => {
                [lower, upper, step].iter().flatten().try_for_each(|part| self.evaluate_and_drop(part))
            }
            ExprKind::Tuple { elts, .. } => {
                elts.iter().try_for_each(|item| self.nested(|this| this.evaluate_key_and_drop(item)))
            }
            _ => self.evaluate_and_drop(key),
        }
    }
}
