//! Comprehensions, inlined in their block where possible (PEP 709), and generator expressions.

use imugi_bytecode::Opcode::*;
use imugi_syntax::ast::{Comprehension, ExprKind, ExprRef, Span};

use super::Generator;
use super::expressions::Awaited;
use super::unit::UnitKind;
use super::unwind::Construct;
use crate::Outcome;
use crate::instruction::{NOWHERE, Op};
use crate::symbols::{BlockId, Role, Scope, Symbol, usage};

/// What each pass of the innermost loop produces.
#[derive(Clone, Copy)]
pub(super) enum Element<'a> {
    List(ExprRef<'a>),
    Set(ExprRef<'a>),
    Dict(ExprRef<'a>, ExprRef<'a>),
    Yielded(ExprRef<'a>),
}

impl<'a> Generator<'a, '_> {
    pub(super) fn iterator(&mut self, iterable: ExprRef<'a>, is_async: bool) -> Outcome {
        self.expression(iterable).map(|()| self.emit(iterable.span, if is_async { GetAiter } else { GetIter }))
    }

    pub(super) fn comprehension(
        &mut self,
        expression: ExprRef<'a>,
        clauses: &'a [Comprehension<'a>],
        element: Element<'a>,
    ) -> Outcome {
        let (span, block, outermost) = (expression.span, self.table.find(Role::Expression.of(expression)), &clauses[0]);
        let (name, build) = match element {
            Element::List(_) => ("<listcomp>", Some(BuildList)),
            Element::Set(_) => ("<setcomp>", Some(BuildSet)),
            Element::Dict(..) => ("<dictcomp>", Some(BuildMap)),
            Element::Yielded(_) => ("<genexpr>", None),
        };
        if let Some(build) = build.filter(|_| self.table[block].is_inlined) {
            self.iterator(outermost.iter, outermost.is_async != 0)?;
            return self.in_inlined_scope(span, block, |this| {
                this.emit_all(span, &[(build, 0), (Swap, 2)]);
                this.clauses(span, clauses, element, 0)
            });
        }
        let child = self.child(block, UnitKind::Comprehension, name, span.lineno, |this| {
            this.unit.signature.positional = 1;
            build.into_iter().for_each(|build| this.emit(span, build));
            this.emit_with(span, LoadFast, 0);
            this.clauses(span, clauses, element, 0)?;
            if build.is_some() {
                this.emit(span, ReturnValue);
            }
            this.return_none();
            if build.is_none() {
                this.guard_stop_iteration();
            }
            Ok(())
        })?;
        self.make_function(span, child, 0);
        self.iterator(outermost.iter, outermost.is_async != 0)?;
        self.emit_with(span, Call, 0);
        if build.is_some() && self.table[block].is_coroutine {
            self.await_top(span, Awaited::Expression);
        }
        Ok(())
    }

    /// Generates the loops. `iterators` counts those of the enclosing loops; the outermost one is already pushed.
    fn clauses(
        &mut self,
        span: Span,
        clauses: &'a [Comprehension<'a>],
        element: Element<'a>,
        iterators: u32,
    ) -> Outcome {
        let Some((clause, inner)) = clauses.split_first() else { return self.element(element, iterators) };
        let (is_async, [start, send, skip, exhausted]) = (clause.is_async != 0, self.labels());
        let body = |this: &mut Self, iterators| {
            this.expression(clause.target)?;
            clause.ifs.iter().try_for_each(|condition| this.jump_if(condition, false, skip))?;
            this.nested(|this| this.clauses(span, inner, element, iterators)).map(|()| this.place(skip))
        };
        match clause.iter.kind {
            _ if iterators == 0 => {}
            // `for y in [f(x)]` is an idiom for assignment.
            ExprKind::List { elts: [only], .. } | ExprKind::Tuple { elts: [only], .. }
                if !is_async && !only.is_starred() =>
            {
                self.expression(only)?;
                return body(self, iterators);
            }
            _ => self.iterator(clause.iter, is_async)?,
        }
        self.place(start);
        if is_async {
            self.await_next(span, send, exhausted);
            self.within(span, Construct::Inert, |this| body(this, iterators + 1))?;
        } else {
            self.jump(clause.iter.span, ForIter, exhausted);
            body(self, iterators + 1)?;
        }
        let repeat_span = match element {
            Element::Dict(key, value) if inner.is_empty() => key.span.to(value.span),
            Element::List(first) | Element::Set(first) | Element::Dict(first, _) | Element::Yielded(first) => {
                first.span
            }
        };
        self.jump(repeat_span, Op::Jump, start);
        self.place(exhausted);
        if is_async {
            self.jump(span, EndAsyncFor, send)
        } else {
            self.emit_all(NOWHERE, &[(EndFor, 0), (PopIter, 0)])
        }
        Ok(())
    }

    fn element(&mut self, element: Element<'a>, iterators: u32) -> Outcome {
        match element {
            Element::List(item) => self.expression(item).map(|()| self.emit_with(item.span, ListAppend, iterators + 1)),
            Element::Set(item) => self.expression(item).map(|()| self.emit_with(item.span, SetAdd, iterators + 1)),
            Element::Dict(key, value) => {
                self.expressions(&[key, value]).map(|()| self.emit_with(key.span.to(value.span), MapAdd, iterators + 1))
            }
            Element::Yielded(item) => self.expression(item).map(|()| {
                self.yield_top(item.span);
                self.emit(item.span, PopTop);
            }),
        }
    }

    /// Runs `body` with the comprehension's meanings of names in place of the block's.
    fn in_inlined_scope(
        &mut self,
        span: Span,
        comprehension: BlockId,
        body: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let block = self.unit.block;
        let was_inlined = std::mem::replace(&mut self.unit.in_inlined_comprehension, true);
        let hides_class = self.unit.kind == UnitKind::Class && !was_inlined;
        let hidden_before = self.unit.hidden_in_scope.len();
        let symbols: Vec<_> = self.table[comprehension].symbols.iter().map(|(&name, &symbol)| (name, symbol)).collect();
        let (mut shadowed, mut own) = (Vec::new(), Vec::new());
        for (name, symbol) in symbols {
            let outer = self.block().symbol(name);
            let shares_cell = symbol.scope == Scope::Free || (symbol.scope, outer.scope) == (Scope::Cell, Scope::Free);
            if hides_class || symbol.scope != outer.scope && !shares_cell {
                self.table[block].symbols.insert(name, symbol);
                shadowed.push((name, outer));
            }
            let is_own = symbol.has(usage::LOCAL) && !symbol.has(usage::NONLOCAL);
            if (is_own || hides_class) && !self.block().is_function_like() {
                self.unit.hidden.insert(name);
                self.unit.hidden_in_scope.push(name);
            }
            own.extend(is_own.then_some((name, symbol)));
        }
        self.preserving_variables(span, &own, body)?;
        self.table[block].symbols.extend(shadowed);
        self.unit.hidden_in_scope.truncate(hidden_before);
        self.unit.in_inlined_comprehension = was_inlined;
        Ok(())
    }

    /// Keeps the variables' outer values on the stack, under the iterator, and restores them however `body` ends.
    fn preserving_variables(
        &mut self,
        span: Span,
        variables: &[(&'a str, Symbol)],
        body: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        if variables.is_empty() {
            return body(self);
        }
        let mut slots = Vec::new();
        for &(name, symbol) in variables {
            let slot = self.unit.locals.insert_full(name).0;
            slots.push(slot);
            self.emit_counted(span, LoadFastAndClear, slot);
            if symbol.scope == Scope::Cell {
                let is_free = self.block().symbol(name).scope == Scope::Free;
                let index = if is_free { self.unit.free_index(name) } else { self.cell_index(name) };
                self.emit_counted(span, MakeCell, index);
            }
        }
        let restore = |this: &mut Self| {
            this.emit_counted(span, Swap, slots.len() + 1);
            slots.iter().rev().for_each(|&slot| this.emit_counted(span, Op::StoreFastMaybeNull, slot));
        };
        let [handler, end] = self.labels();
        self.emit_counted(span, Swap, slots.len() + 1);
        self.jump(span, Op::SetupFinally, handler);
        body(self)?;
        self.emit(NOWHERE, Op::PopBlock);
        self.skip_to(end);
        self.place(handler);
        self.emit_all(NOWHERE, &[(Swap, 2), (PopTop, 0)]);
        restore(self);
        self.emit_with(NOWHERE, Reraise, 0);
        self.place(end);
        restore(self);
        Ok(())
    }
}
