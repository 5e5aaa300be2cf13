//! The constants of one compilation, each stored once so that equal constants have equal ids.

use dashu_int::IBig;
use foldhash::HashMap;
use imugi_bytecode::{CodeUnit, Constant};
use imugi_syntax::ast::Literal;
use imugi_syntax::{Arena, with_stack};

use crate::IndexSet;
use crate::symbols::BlockId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConstantId(u32);

/// Floats are held as bits, so that `0.0` and `-0.0` stay distinct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value<'a> {
    None,
    Ellipsis,
    Bool(bool),
    Int(i64),
    BigInt(&'a [u8]),
    Float(u64),
    Complex(u64, u64),
    Str(&'a [u8]),
    Bytes(&'a [u8]),
    Tuple(&'a [ConstantId]),
    FrozenSet(&'a [ConstantId]),
    Slice([ConstantId; 3]),
    Code(BlockId),
}

impl<'a> Value<'a> {
    pub fn text(text: &'a str) -> Self {
        Value::Str(text.as_bytes())
    }

    pub fn is_true(self) -> bool {
        match self {
            Value::None => false,
            Value::Bool(value) => value,
            Value::Int(value) => value != 0,
            Value::Float(bits) => f64::from_bits(bits) != 0.0,
            Value::Complex(real, imaginary) => f64::from_bits(real) != 0.0 || f64::from_bits(imaginary) != 0.0,
            Value::Str(bytes) | Value::Bytes(bytes) => !bytes.is_empty(),
            Value::Tuple(items) | Value::FrozenSet(items) => !items.is_empty(),
            Value::Ellipsis | Value::BigInt(_) | Value::Slice(_) | Value::Code(_) => true,
        }
    }
}

pub struct Pool<'a> {
    pub arena: &'a Arena,
    values: IndexSet<Value<'a>>,
    /// The first order in which each set of items was written.
    set_orders: HashMap<Vec<ConstantId>, &'a [ConstantId]>,
    /// Finished code objects that their parents have yet to claim.
    pub code: HashMap<BlockId, Box<CodeUnit>>,
}

impl<'a> Pool<'a> {
    pub fn new(arena: &'a Arena) -> Self {
        Self { arena, values: IndexSet::default(), set_orders: HashMap::default(), code: HashMap::default() }
    }

    pub fn intern(&mut self, value: Value<'a>) -> ConstantId {
        ConstantId(self.values.insert_full(value).0 as u32)
    }

    pub fn get(&self, id: ConstantId) -> Value<'a> {
        self.values[id.0 as usize]
    }

    pub fn tuple(&mut self, items: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
        let ids: Vec<_> = items.into_iter().map(|item| self.intern(item)).collect();
        Value::Tuple(self.arena.alloc_slice_copy(&ids))
    }

    pub fn frozenset(&mut self, items: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
        let ids: IndexSet<_> = items.into_iter().map(|item| self.intern(item)).collect();
        let mut sorted = Vec::from_iter(ids.iter().copied());
        sorted.sort_unstable();
        Value::FrozenSet(self.set_orders.entry(sorted).or_insert_with(|| self.arena.alloc_slice_fill_iter(ids)))
    }

    pub fn integer(&self, integer: &IBig) -> Value<'a> {
        i64::try_from(integer)
            .map_or_else(|_| Value::BigInt(self.arena.alloc_slice_copy(&integer.to_le_bytes())), Value::Int)
    }

    pub fn literal(&mut self, literal: Literal<'a>) -> Value<'a> {
        match literal {
            Literal::None => Value::None,
            Literal::Ellipsis => Value::Ellipsis,
            Literal::Bool(value) => Value::Bool(value),
            Literal::Int(value) => Value::Int(value),
            Literal::BigInt(bytes) => self.integer(&IBig::from_le_bytes(bytes)),
            Literal::Float(value) => Value::Float(value.to_bits()),
            Literal::Complex(real, imaginary) => Value::Complex(real.to_bits(), imaginary.to_bits()),
            Literal::Str(text) => Value::Str(text),
            Literal::Bytes(bytes) => Value::Bytes(bytes),
            Literal::Tuple(items) | Literal::FrozenSet(items) => {
                let items: Vec<_> = items.iter().map(|&item| with_stack(|| self.literal(item))).collect();
                if matches!(literal, Literal::Tuple(_)) { self.tuple(items) } else { self.frozenset(items) }
            }
        }
    }

    /// The owned form of a constant. A code object is moved out, since it has only one parent.
    pub fn export(&mut self, id: ConstantId) -> Constant {
        match self.get(id) {
            Value::None => Constant::None,
            Value::Ellipsis => Constant::Ellipsis,
            Value::Bool(value) => Constant::Bool(value),
            Value::Int(value) => value.into(),
            Value::BigInt(bytes) => Constant::Int(IBig::from_le_bytes(bytes)),
            Value::Float(bits) => Constant::Float(f64::from_bits(bits)),
            Value::Complex(real, imaginary) => Constant::Complex(f64::from_bits(real), f64::from_bits(imaginary)),
            Value::Str(text) => Constant::Str(text.to_vec()),
            Value::Bytes(bytes) => Constant::Bytes(bytes.to_vec()),
            Value::Tuple(items) => Constant::Tuple(self.export_all(items)),
            Value::FrozenSet(items) => Constant::FrozenSet(self.export_all(items)),
            Value::Slice(parts) => Constant::Slice(Box::new(parts.map(|part| self.export(part)))),
            Value::Code(block) => Constant::Code(self.code.remove(&block).expect("children are assembled first")),
        }
    }

    fn export_all(&mut self, items: &[ConstantId]) -> Vec<Constant> {
        with_stack(|| items.iter().map(|&item| self.export(item)).collect())
    }
}
