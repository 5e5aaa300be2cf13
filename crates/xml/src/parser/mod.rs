//! A push parser for XML 1.0 with namespaces. It reports events, errors and positions as Expat does.
//!
//! Handlers may ask the parser about itself while it runs, so its state is in cells.

mod content;
mod declarations;
mod encoding;
mod entities;
mod errors;
mod prolog;
mod scan;
mod tags;
mod tokens;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use encoding::Position;
pub use entities::Limit;
pub use errors::{Code, MESSAGES};
use imugi_core::*;
pub use tags::Attributes;

use self::encoding::Encoding;
use self::entities::Dtd;
use self::scan::Scan;
use self::tags::Tree;

/// How much of a large input is copied to the buffer at a time.
const CHUNK: usize = 64 << 10;

/// Why scanning stopped early.
#[derive(Clone, Copy)]
pub enum Stop {
    /// The data ends inside a token.
    Partial,
    PartialCharacter,
    Malformed(Code, usize),
    Raised,
}

impl From<Raised> for Stop {
    fn from(_: Raised) -> Stop {
        Stop::Raised
    }
}

impl Stop {
    /// The error for data that will not go on, whose last token began at `at`.
    fn at_end(self, at: usize) -> Stop {
        match self {
            Stop::Partial => Stop::Malformed(Code::UNCLOSED_TOKEN, at),
            Stop::PartialCharacter => Stop::Malformed(Code::PARTIAL_CHAR, at),
            other => other,
        }
    }

    /// An error in an entity's text is reported at the reference to it.
    fn moved_to(self, at: usize) -> Stop {
        match self.at_end(at) {
            Stop::Malformed(code, _) => Stop::Malformed(code, at),
            other => other,
        }
    }
}

macro_rules! events {
    ($($event:ident)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Event { $($event),* }

        impl Event {
            pub const COUNT: usize = [$(Event::$event),*].len();
        }
    };
}

events! {
    StartElement EndElement CharacterData ProcessingInstruction Comment StartCdataSection EndCdataSection
    StartNamespaceDecl EndNamespaceDecl XmlDecl StartDoctypeDecl EndDoctypeDecl ElementDecl AttlistDecl EntityDecl
    UnparsedEntityDecl NotationDecl NotStandalone ExternalEntityRef SkippedEntity Default DefaultExpand
}

pub enum Argument<'a> {
    /// Text that is likely to recur.
    Name(Option<&'a [u8]>),
    Text(Option<&'a [u8]>),
    Object(Value),
}

/// Takes the events. All text is valid UTF-8.
pub trait Sink {
    fn wants(&self, event: Event) -> bool;
    /// Whether text may come in other pieces than Expat's, which are single lines.
    fn joins_text(&self) -> bool;
    fn start(&self, name: &[u8], attributes: &Attributes) -> Result<()>;
    fn end(&self, name: &[u8]) -> Result<()>;
    fn text(&self, text: &[u8]) -> Result<()>;
    /// Any other event, with the arguments of its handler in `pyexpat`.
    fn report(&self, event: Event, arguments: &[Argument<'_>]) -> Result<Value>;
}

#[derive(Clone, Copy, PartialEq, Default)]
enum Kind {
    #[default]
    Document,
    /// An external entity that content refers to.
    Fragment,
    /// The external subset, or an external parameter entity.
    Declarations,
}

#[derive(Clone, Copy, PartialEq, Default)]
enum Phase {
    /// The encoding is not known yet.
    #[default]
    Start,
    /// An XML declaration may come next.
    Declaration,
    Prolog,
    Subset,
    /// Between the document type and the root.
    AfterDoctype,
    Content,
    Cdata,
    Epilog,
    /// An external parameter entity that is part of another entity's value.
    Literal,
    Finished,
}

#[derive(Clone, Copy, PartialEq, Default)]
pub enum ParameterEntities {
    #[default]
    Never,
    UnlessStandalone,
    Always,
}

/// What a parser passes on to those that it makes for external entities.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// What joins a namespace to a name, if namespaces are on.
    pub separator: Option<Option<u8>>,
    pub reports_prefixes: bool,
    pub parameter_entities: ParameterEntities,
    /// Whether an unfinished token waits until the data has doubled, which keeps the time linear.
    pub defers: bool,
    /// Whether references to internal entities are reported instead of expanded.
    pub keeps_references: bool,
}

#[derive(Default)]
pub struct Parser {
    pub options: Cell<Options>,
    pub base: RefCell<Option<Rc<[u8]>>>,
    pub uses_foreign_dtd: Cell<bool>,
    pub error: Cell<Option<Code>>,
    kind: Kind,
    phase: Cell<Phase>,
    /// An encoding that overrides what the document declares.
    imposed_encoding: RefCell<Option<String>>,
    encoding: RefCell<Encoding>,
    undecoded: RefCell<Vec<u8>>,
    buffer: RefCell<Vec<u8>>,
    /// Where the current event, or else the unparsed data, begins in the buffer.
    event: Cell<usize>,
    /// A place in the buffer at or before the event, and its position.
    located: Cell<(usize, Position)>,
    /// How much data the last attempt had, if it could use none.
    stalled: Cell<usize>,
    is_running: Cell<bool>,
    dtd: Rc<Dtd>,
    /// The external subset, until the document type ends.
    subset: RefCell<Option<entities::External>>,
    /// How many conditional sections are open.
    sections: Cell<usize>,
    tree: RefCell<Tree>,
}

/// One attempt to parse what is in the buffer.
struct Run<'a> {
    vm: &'a Vm,
    parser: &'a Parser,
    sink: &'a dyn Sink,
    tree: &'a mut Tree,
    /// How many internal entities are being expanded.
    depth: usize,
}

impl Parser {
    pub fn new(encoding: Option<&str>, separator: Option<Option<u8>>) -> Parser {
        let options = Cell::new(Options { separator, defers: true, ..Options::default() });
        Parser { options, imposed_encoding: RefCell::new(encoding.map(Into::into)), ..Parser::default() }
    }

    /// A parser for an external entity, given the context that its event had.
    pub fn child(&self, context: Option<&[u8]>, encoding: Option<&str>) -> Parser {
        let kind = if context.is_some() { Kind::Fragment } else { Kind::Declarations };
        let tree = RefCell::new(Tree::with_context(context.unwrap_or_default()));
        Parser { options: self.options.clone(), kind, dtd: self.dtd.clone(), tree, ..Parser::new(encoding, None) }
    }

    pub fn is_root(&self) -> bool {
        self.kind == Kind::Document
    }

    pub fn has_begun(&self) -> bool {
        self.phase.get() != Phase::Start
    }

    pub fn is_running(&self) -> bool {
        self.is_running.get()
    }

    /// The limits on entities' expansion and on memory.
    pub fn limits(&self) -> [&Limit; 2] {
        [&self.dtd.expansion, &self.dtd.memory]
    }

    pub fn assume_utf8(&self) {
        if !self.has_begun() {
            self.imposed_encoding.replace(Some("utf-8".into()));
        }
    }

    /// Where the current event or the error is.
    pub fn position(&self) -> Position {
        let ((from, mut position), buffer) = (self.located.get(), self.buffer.borrow());
        if let Some(text) = buffer.get(from..self.event.get()) {
            position.advance(text, &self.encoding.borrow());
            self.located.set((self.event.get(), position));
        }
        position
    }

    /// The input from the current event on.
    pub fn context(&self) -> Vec<u8> {
        self.buffer.borrow()[self.event.get()..].to_vec()
    }

    pub fn feed(&self, vm: &Vm, sink: &dyn Sink, mut data: &[u8], is_final: bool) -> Result<(), Stop> {
        if self.is_running.get() {
            return Err(vm.runtime_error("cannot call Parse() from within a handler").into());
        }
        if let Some(code) = self.error.get().or((self.phase.get() == Phase::Finished).then_some(Code::FINISHED)) {
            self.error.set(Some(code));
            return Err(Stop::Malformed(code, 0));
        }
        self.is_running.set(true);
        let result = loop {
            // Only a sink that joins text cannot tell where the chunks end.
            let size = if sink.joins_text() { CHUNK.max(2 * self.stalled.get()) } else { usize::MAX };
            let chunk = data.split_off(..size.min(data.len())).unwrap_or_default();
            let result = self.feed_chunk(vm, sink, chunk, is_final && data.is_empty());
            if result.is_err() || data.is_empty() {
                break result;
            }
        };
        self.is_running.set(false);
        match result {
            Ok(()) if is_final => self.phase.set(Phase::Finished),
            Ok(()) => {}
            Err(Stop::Malformed(code, at)) => {
                self.error.set(Some(code));
                self.event.set(at);
            }
            Err(_) => self.error.set(Some(Code::ABORTED)),
        }
        result
    }

    fn append(&self, data: &[u8]) {
        let (mut buffer, mut undecoded, encoding) =
            (self.buffer.borrow_mut(), self.undecoded.borrow_mut(), self.encoding.borrow());
        *undecoded = match undecoded.is_empty() {
            true => encoding.decode(data, &mut buffer).to_vec(),
            false => encoding.decode(&[&undecoded, data].concat(), &mut buffer).to_vec(),
        };
    }

    /// Reads what follows the current event in another encoding. Until now it was taken for UTF-8.
    fn switch_encoding(&self, encoding: Encoding) {
        self.position();
        let rest = self.buffer.borrow_mut().split_off(self.event.get());
        self.encoding.replace(encoding);
        self.append(&rest);
    }

    fn feed_chunk(&self, vm: &Vm, sink: &dyn Sink, data: &[u8], is_final: bool) -> Result<(), Stop> {
        self.located.set((0, self.position()));
        self.buffer.borrow_mut().drain(..self.event.take());
        self.append(data);
        self.dtd.count_input(data.len(), self.is_root());
        let available = self.buffer.borrow().len();
        if self.options.get().defers && !is_final && available < 2 * self.stalled.get() {
            return Ok(());
        }
        let mut run = Run { vm, parser: self, sink, tree: &mut self.tree.borrow_mut(), depth: 0 };
        let result = run.resume(is_final);
        self.stalled.set(if self.event.get() == 0 { available } else { 0 });
        match result {
            Err(Stop::Partial | Stop::PartialCharacter) if !is_final => Ok(()),
            Err(stop) => Err(stop.at_end(self.event.get())),
            Ok(()) if is_final => run.finish().map_or(Ok(()), |code| Err(Stop::Malformed(code, self.event.get()))),
            Ok(()) => Ok(()),
        }
    }
}

impl Run<'_> {
    /// Parses all that it can, and leaves `event` at the rest.
    fn resume(&mut self, is_final: bool) -> Scan<()> {
        let parser = self.parser;
        if parser.phase.get() == Phase::Start {
            self.detect_encoding(is_final)?;
        }
        if parser.phase.get() == Phase::Declaration {
            self.xml_declaration(is_final)?;
        }
        let data = &parser.buffer.borrow()[..];
        let mut at = parser.event.get();
        while at < data.len() {
            at = match parser.phase.get() {
                Phase::Content | Phase::Cdata => self.content(data, at, is_final, 0),
                Phase::Literal => self.literal_character(data, at),
                _ => self.prolog_item(data, at, is_final),
            }?;
            parser.event.set(at);
        }
        Ok(())
    }

    fn detect_encoding(&mut self, is_final: bool) -> Scan<()> {
        let parser = self.parser;
        let (detected, mark) = Encoding::detect(&parser.buffer.borrow(), is_final).ok_or(Stop::Partial)?;
        let imposed = parser.imposed_encoding.borrow().clone();
        let imposed = imposed.map(|name| Encoding::named(self.vm, &name, 0)).transpose()?;
        parser.event.set(mark);
        if let Some(encoding) = detected.or(imposed) {
            parser.switch_encoding(encoding);
        }
        parser.phase.set(Phase::Declaration);
        parser.dtd.was_read.set(parser.dtd.was_read.get() || parser.kind == Kind::Declarations);
        Ok(())
    }

    /// What is wrong with the data ending here.
    fn finish(&self) -> Option<Code> {
        let parser = self.parser;
        match (parser.kind, parser.phase.get()) {
            _ if !parser.undecoded.borrow().is_empty() => Some(Code::UNCLOSED_TOKEN),
            (_, Phase::Cdata) => Some(Code::UNCLOSED_CDATA_SECTION),
            (Kind::Document, phase) => (phase != Phase::Epilog).then_some(Code::NO_ELEMENTS),
            (Kind::Fragment, _) => (self.tree.depth() > 0).then_some(Code::ASYNC_ENTITY),
            (Kind::Declarations, _) => (parser.sections.get() > 0).then_some(Code::INCOMPLETE_PE),
        }
    }

    /// Notes where the next event begins.
    #[inline(always)]
    fn mark(&self, at: usize) {
        if self.depth == 0 {
            self.parser.event.set(at);
        }
    }

    /// Passes markup that no handler took to the default one.
    #[inline]
    fn pass_on(&self, markup: &[u8]) -> Scan<()> {
        let expands = !self.parser.options.get().keeps_references;
        let event = if expands { Event::DefaultExpand } else { Event::Default };
        if self.sink.wants(event) {
            self.sink.report(event, &[Argument::Text(Some(markup))])?;
        }
        Ok(())
    }

    /// Reports an event, or else passes its markup on.
    fn report(&self, event: Event, arguments: &[Argument<'_>], markup: &[u8]) -> Scan<()> {
        if self.sink.wants(event) { Ok(self.sink.report(event, arguments).map(drop)?) } else { self.pass_on(markup) }
    }

    /// Reports an event whose handler returns 0 to refuse the document.
    fn ask(&self, event: Event, arguments: &[Argument<'_>], refusal: Code, at: usize) -> Scan<()> {
        if self.sink.wants(event) && self.vm.to_clamped_index(&self.sink.report(event, arguments)?)? == 0 {
            return Err(Stop::Malformed(refusal, at));
        }
        Ok(())
    }
}
