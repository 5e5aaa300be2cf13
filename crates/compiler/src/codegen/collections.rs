//! Builds and unpacks tuples, lists, sets and dicts.

use imugi_bytecode::Opcode::{self, *};
use imugi_bytecode::operand::intrinsic1;
use imugi_syntax::ast::{ExprKind, ExprRef, Exprs, Span};

use super::Generator;
use crate::instruction::STACK_GUIDELINE;
use crate::{Outcome, error};

/// How many pairs of a dict display are merged into the result at once.
const DICT_CHUNK: usize = STACK_GUIDELINE / 2 + 2;

impl<'a> Generator<'a, '_> {
    /// Builds from `pushed` values already on the stack, then `items`, then the variable `last`.
    pub(super) fn display(
        &mut self,
        span: Span,
        build: Opcode,
        pushed: usize,
        items: Exprs<'a>,
        last: Option<&'a str>,
    ) -> Outcome {
        let total = pushed + items.len() + usize::from(last.is_some());
        let first_added =
            if total > STACK_GUIDELINE { Some(0) } else { items.iter().position(|item| item.is_starred()) };
        let Some(first_added) = first_added else {
            self.expressions(items)?;
            last.into_iter().for_each(|name| self.load_variable(span, name));
            self.emit_counted(span, build, total);
            return Ok(());
        };
        let (start, add, extend) =
            if build == BuildSet { (BuildSet, SetAdd, SetUpdate) } else { (BuildList, ListAppend, ListExtend) };
        self.expressions(&items[..first_added])?;
        self.emit_counted(span, start, pushed + first_added);
        for &item in &items[first_added..] {
            let (value, opcode) =
                if let ExprKind::Starred { value, .. } = item.kind { (value, extend) } else { (item, add) };
            self.expression(value)?;
            self.emit_with(span, opcode, 1);
        }
        if let Some(name) = last {
            self.load_variable(span, name);
            self.emit_with(span, add, 1);
        }
        if build == BuildTuple {
            self.emit_with(span, CallIntrinsic1, intrinsic1::LIST_TO_TUPLE);
        }
        Ok(())
    }

    /// Builds a dict from `count` pairs that `pair` pushes. Many pairs are added one by one, at `piecewise_span`.
    pub(super) fn dict_items(
        &mut self,
        span: Span,
        piecewise_span: Span,
        count: usize,
        pair: impl Fn(&mut Self, usize) -> Outcome,
    ) -> Outcome {
        if 2 * count <= STACK_GUIDELINE {
            (0..count).try_for_each(|index| pair(self, index))?;
            self.emit_counted(span, BuildMap, count);
            return Ok(());
        }
        self.emit_with(piecewise_span, BuildMap, 0);
        (0..count).try_for_each(|index| pair(self, index).map(|()| self.emit_with(piecewise_span, MapAdd, 1)))
    }

    pub(super) fn dict(&mut self, span: Span, keys: &[Option<ExprRef<'a>>], values: Exprs<'a>) -> Outcome {
        if keys.first().is_none_or(Option::is_none) {
            self.emit_with(span, BuildMap, 0);
        }
        let mut start = 0;
        for run in keys.chunk_by(|one, other| one.is_some() && other.is_some()).flat_map(|run| run.chunks(DICT_CHUNK)) {
            let pair = |this: &mut Self, index: usize| {
                run[index].iter().chain([&values[start + index]]).try_for_each(|part| this.expression(part))
            };
            if run[0].is_some() {
                self.dict_items(span, span, run.len(), pair)?
            } else {
                pair(self, 0)?
            }
            if start > 0 || run[0].is_none() {
                self.emit_with(span, DictUpdate, 1);
            }
            start += run.len();
        }
        Ok(())
    }

    /// Unpacks the top of the stack into `count` values, of which the one at `star` is a list.
    pub(super) fn unpack(&mut self, span: Span, count: usize, star: Option<usize>, construct: &str) -> Outcome {
        match star.map(|star| (star, count - star - 1)) {
            None => self.emit_counted(span, UnpackSequence, count),
            Some((before @ ..256, after @ ..0x7f_ffff)) => self.emit_counted(span, UnpackEx, after << 8 | before),
            Some(_) => return error(span, format!("too many expressions in star-unpacking {construct}")),
        }
        Ok(())
    }

    pub(super) fn unpack_into(&mut self, span: Span, targets: Exprs<'a>) -> Outcome {
        let mut stars = (0..targets.len()).filter(|&index| targets[index].is_starred());
        self.unpack(span, targets.len(), stars.next(), "assignment")?;
        if stars.next().is_some() {
            return error(span, "multiple starred expressions in assignment");
        }
        targets.iter().try_for_each(|&target| {
            self.expression(if let ExprKind::Starred { value, .. } = target.kind { value } else { target })
        })
    }
}
