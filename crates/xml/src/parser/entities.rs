//! What the document type declares, and the limits on expanding it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::scan::Scan;
use super::{Argument, Code, Event, Run, Stop};

/// Entities refer to one another by recursion in Rust, so there is a limit to how deeply.
const MAX_DEPTH: usize = 10_000;

/// Refuses an amount that is both large and far larger than the input.
pub struct Limit {
    pub threshold: Cell<u64>,
    pub max_factor: Cell<f64>,
}

impl Limit {
    fn new(threshold: u64) -> Limit {
        Limit { threshold: Cell::new(threshold), max_factor: Cell::new(100.0) }
    }

    fn check(&self, amount: u64, input: u64, code: Code) -> Scan<()> {
        if amount >= self.threshold.get() && amount as f64 > input as f64 * self.max_factor.get() {
            return Err(Stop::Malformed(code, 0));
        }
        Ok(())
    }
}

#[derive(Clone, Default)]
pub struct External {
    pub base: Option<Rc<[u8]>>,
    pub system: Option<Vec<u8>>,
    pub public: Option<Vec<u8>>,
}

impl External {
    pub fn arguments(&self) -> [Argument<'_>; 3] {
        [self.base.as_deref(), self.system.as_deref(), self.public.as_deref()].map(Argument::Name)
    }
}

pub struct Entity {
    /// `None` if it is external.
    pub text: Option<Vec<u8>>,
    pub external: External,
    pub notation: Option<Vec<u8>>,
    /// Whether the document's own text declared it, and not a parameter entity's.
    pub is_in_document: bool,
    pub is_open: Cell<bool>,
}

#[derive(Default)]
pub struct AttributeList {
    /// Whether each declared attribute has a type other than CDATA.
    pub is_tokenized: HashMap<Vec<u8>, bool>,
    pub defaults: Vec<(Vec<u8>, Vec<u8>)>,
}

pub type Entities = RefCell<HashMap<Vec<u8>, Rc<Entity>>>;

/// A document's parser shares this with those of its external entities.
pub struct Dtd {
    pub general: Entities,
    pub parameters: Entities,
    /// By element.
    pub attributes: RefCell<HashMap<Vec<u8>, AttributeList>>,
    pub is_standalone: Cell<bool>,
    /// Whether there is an external subset or a reference to a parameter entity.
    pub has_outside_declarations: Cell<bool>,
    /// Whether declarations were skipped, so that later ones cannot be trusted.
    pub is_incomplete: Cell<bool>,
    /// Whether the latest external parameter entity was parsed.
    pub was_read: Cell<bool>,
    /// The text of the external parameter entity that is being read into an entity's value.
    pub literal: RefCell<Option<Vec<u8>>>,
    pub expansion: Limit,
    pub memory: Limit,
    /// Counts of bytes: in the document, from entities, and kept here.
    input: Cell<u64>,
    expanded: Cell<u64>,
    pub stored: Cell<usize>,
}

impl Default for Dtd {
    fn default() -> Dtd {
        Dtd {
            general: RefCell::default(),
            parameters: RefCell::default(),
            attributes: RefCell::default(),
            is_standalone: Cell::new(false),
            has_outside_declarations: Cell::new(false),
            is_incomplete: Cell::new(false),
            was_read: Cell::new(false),
            literal: RefCell::default(),
            expansion: Limit::new(8 << 20),
            memory: Limit::new(64 << 20),
            input: Cell::new(0),
            expanded: Cell::new(0),
            stored: Cell::new(0),
        }
    }
}

impl Dtd {
    pub fn count_input(&self, length: usize, is_document: bool) {
        let count = if is_document { &self.input } else { &self.expanded };
        count.set(count.get() + length as u64);
    }

    pub fn skip_declarations(&self) {
        self.is_incomplete.set(!self.is_standalone.get());
    }

    /// A parsed entity, or `None` if it may have been declared somewhere that was not read.
    pub fn general_entity(&self, name: &[u8]) -> Scan<Option<Rc<Entity>>> {
        let must_be_declared = !self.has_outside_declarations.get() || self.is_standalone.get();
        let code = match self.general.borrow().get(name) {
            None if must_be_declared => Code::UNDEFINED_ENTITY,
            Some(entity) if must_be_declared && !entity.is_in_document => Code::ENTITY_DECLARED_IN_PE,
            Some(entity) if entity.notation.is_some() => Code::BINARY_ENTITY_REF,
            entity => return Ok(entity.cloned()),
        };
        Err(Stop::Malformed(code, 0))
    }

    /// Accounts for one expansion of an entity.
    pub fn open(&self, entity: &Entity) -> Scan<()> {
        if entity.is_open.get() {
            return Err(Stop::Malformed(Code::RECURSIVE_ENTITY_REF, 0));
        }
        self.count_input(entity.text.as_ref().map_or(0, Vec::len), false);
        self.expansion.check(self.input.get() + self.expanded.get(), self.input.get(), Code::AMPLIFICATION_LIMIT_BREACH)
    }
}

impl Run<'_> {
    /// Checks what the parser holds, with `extra` more bytes.
    pub(super) fn check_memory(&self, extra: usize) -> Scan<()> {
        let (dtd, buffer) = (&self.parser.dtd, self.parser.buffer.borrow().capacity());
        dtd.memory.check((buffer + dtd.stored.get() + extra) as u64, dtd.input.get(), Code::NO_MEMORY)
    }

    /// Runs `action` as an expansion of the entity.
    pub(super) fn within(&mut self, entity: &Entity, action: impl FnOnce(&mut Self) -> Scan<()>) -> Scan<()> {
        self.parser.dtd.open(entity)?;
        if self.depth == MAX_DEPTH {
            return Err(self.vm.recursion_error(" while expanding XML entities").into());
        }
        self.vm.check_stack(" while expanding XML entities")?;
        self.vm.poll()?;
        entity.is_open.set(true);
        self.depth += 1;
        let result = action(self);
        self.depth -= 1;
        entity.is_open.set(false);
        result
    }

    /// Asks the program to parse an external entity.
    pub(super) fn external(&self, context: Option<&[u8]>, external: &External) -> Scan<()> {
        let [base, system, public] = external.arguments();
        self.ask(
            Event::ExternalEntityRef,
            &[Argument::Text(context), base, system, public],
            Code::EXTERNAL_ENTITY_HANDLING,
            0,
        )
    }

    /// Asks the program to parse external declarations, and returns whether it did.
    pub(super) fn external_declarations(&self, external: &External) -> Scan<bool> {
        self.parser.dtd.was_read.set(false);
        self.external(None, external)?;
        Ok(self.parser.dtd.was_read.get())
    }

    pub(super) fn warn_if_not_standalone(&self, at: usize) -> Scan<()> {
        if self.parser.dtd.is_standalone.get() {
            Ok(())
        } else {
            self.ask(Event::NotStandalone, &[], Code::NOT_STANDALONE, at)
        }
    }
}
