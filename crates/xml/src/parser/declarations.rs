//! The declarations of elements, attributes, entities and notations.

use std::cell::Cell;
use std::rc::Rc;

use imugi_core::*;
use imugi_support::tuple;

use super::entities::{Entity, External};
use super::scan::{self, Reference, Scan};
use super::tokens::{Class, Token, Tokens};
use super::{Argument, Code, Event, Kind, Run, Stop};
use crate::string;

/// The kinds of node in a content model, as `pyexpat.model` numbers them.
const EMPTY: i32 = 1;
const ANY: i32 = 2;
const MIXED: i32 = 3;
const NAME: i32 = 4;
const CHOICE: i32 = 5;
const SEQUENCE: i32 = 6;

/// A deeper model is valid, but too deep to hand to a program.
const MAX_MODEL_DEPTH: usize = 10_000;

const ATTRIBUTE_TYPES: [&str; 8] = ["CDATA", "ID", "IDREF", "IDREFS", "ENTITY", "ENTITIES", "NMTOKEN", "NMTOKENS"];

fn quantifier(tokens: &mut Tokens<'_>) -> Scan<i32> {
    for (number, symbol) in (1..).zip(["?", "*", "+"]) {
        if tokens.take(symbol)? {
            return Ok(number);
        }
    }
    Ok(0)
}

/// A parenthesised list of alternatives, without its spaces.
fn enumeration(tokens: &mut Tokens<'_>) -> Scan<Vec<u8>> {
    tokens.expect("(")?;
    let mut words = Vec::new();
    while words.is_empty() || tokens.take("|")? {
        let word = tokens.next()?;
        words.push(if matches!(word.class, Class::Name | Class::Word) { word.text } else { word.unexpected()? });
    }
    tokens.expect(")").map(|()| [&b"("[..], &words.join(&b'|'), b")"].concat())
}

impl Run<'_> {
    pub(super) fn declaration(&mut self, tokens: &mut Tokens<'_>) -> Scan<()> {
        let keyword = tokens.next()?;
        let is_reported = match &keyword.text[..] {
            b"<!ELEMENT" => self.element_declaration(tokens)?,
            b"<!ATTLIST" => self.attribute_list(tokens)?,
            b"<!ENTITY" => self.entity_declaration(tokens)?,
            b"<!NOTATION" => {
                let (name, external) = (tokens.name()?, tokens.external(false)?);
                let [base, system, public] = external.arguments();
                tokens.expect(">")?;
                self.offer(Event::NotationDecl, &[Argument::Name(Some(&name)), base, system, public])?
            }
            _ => return keyword.unexpected(),
        };
        if is_reported { Ok(()) } else { self.pass_tokens(&tokens.seen) }
    }

    /// Reports an event if it is wanted, and returns whether it was.
    fn offer(&self, event: Event, arguments: &[Argument<'_>]) -> Scan<bool> {
        Ok(self.sink.wants(event).then(|| self.sink.report(event, arguments)).transpose()?.is_some())
    }

    fn model(&self, kind: i32, quantifier: i32, name: Option<&[u8]>, children: Vec<Value>) -> Value {
        let (vm, name) = (self.vm, name.map_or_else(Value::none, |name| string(self.vm, name).into()));
        if self.sink.wants(Event::ElementDecl) {
            tuple!(vm, kind, quantifier, name, Tuple::new(vm, children))
        } else {
            Value::none()
        }
    }

    fn mixed_model(&self, tokens: &mut Tokens<'_>) -> Scan<Value> {
        let mut names = Vec::new();
        while tokens.take("|")? {
            names.push(self.model(NAME, 0, Some(&tokens.name()?), Vec::new()));
        }
        let close = tokens.peek()?.clone();
        tokens.expect(")")?;
        match quantifier(tokens)? {
            quantifier @ (0 | 2) if quantifier == 2 || names.is_empty() => {
                Ok(self.model(MIXED, quantifier, None, names))
            }
            _ => close.unexpected(),
        }
    }

    /// What follows the first parenthesis of a model with no text.
    fn children_model(&self, tokens: &mut Tokens<'_>) -> Scan<Value> {
        let (mut outer, mut kind, mut children) = (Vec::new(), None, Vec::new());
        loop {
            while tokens.take("(")? {
                outer.push((kind.take(), std::mem::take(&mut children)));
                if outer.len() > MAX_MODEL_DEPTH && self.sink.wants(Event::ElementDecl) {
                    return Err(self.vm.recursion_error(" while reading an XML content model").into());
                }
            }
            let name = tokens.name()?;
            children.push(self.model(NAME, quantifier(tokens)?, Some(&name), Vec::new()));
            while tokens.take(")")? {
                let group = self.model(kind.unwrap_or(SEQUENCE), quantifier(tokens)?, None, children);
                let Some(enclosing) = outer.pop() else { return Ok(group) };
                (kind, children) = enclosing;
                children.push(group);
            }
            let connector = tokens.next()?;
            kind = match (&connector.text[..], kind) {
                (b",", None | Some(SEQUENCE)) => Some(SEQUENCE),
                (b"|", None | Some(CHOICE)) => Some(CHOICE),
                _ => return connector.unexpected(),
            };
        }
    }

    fn element_declaration(&self, tokens: &mut Tokens<'_>) -> Scan<bool> {
        let (name, first) = (tokens.name()?, tokens.next()?);
        let model = match &first.text[..] {
            b"EMPTY" => self.model(EMPTY, 0, None, Vec::new()),
            b"ANY" => self.model(ANY, 0, None, Vec::new()),
            b"(" if tokens.take("#PCDATA")? => self.mixed_model(tokens)?,
            b"(" => self.children_model(tokens)?,
            _ => return first.unexpected(),
        };
        tokens.expect(">")?;
        self.offer(Event::ElementDecl, &[Argument::Name(Some(&name)), Argument::Object(model)])
    }

    fn attribute_list(&mut self, tokens: &mut Tokens<'_>) -> Scan<bool> {
        let (element, mut definitions) = (tokens.name()?, Vec::new());
        while !tokens.take(">")? {
            let name = tokens.name()?;
            let kind = match tokens.peek()? {
                kind if ATTRIBUTE_TYPES.iter().any(|known| kind.is(known)) => tokens.name()?,
                kind if kind.is("NOTATION") => [tokens.name()?, enumeration(tokens)?].concat(),
                _ => enumeration(tokens)?,
            };
            let is_fixed = tokens.take("#FIXED")?;
            let last = tokens.next()?;
            let has_default = is_fixed || !last.is("#IMPLIED") && !last.is("#REQUIRED");
            let is_required = is_fixed || last.is("#REQUIRED");
            definitions.push((
                name,
                kind,
                has_default.then(|| last.content().map(drop).map(|()| last)).transpose()?,
                is_required,
            ));
        }
        let dtd = &self.parser.dtd;
        if dtd.is_incomplete.get() {
            return Ok(false);
        }
        for (name, kind, literal, is_required) in definitions {
            let is_tokenized = kind != b"CDATA";
            let default = literal.map(|literal| self.default_value(&literal, is_tokenized)).transpose()?;
            let mut lists = dtd.attributes.borrow_mut();
            let list = lists.entry(element.clone()).or_default();
            if !list.is_tokenized.contains_key(&name) {
                list.is_tokenized.insert(name.clone(), is_tokenized);
                list.defaults.extend(default.clone().map(|value| (name.clone(), value)));
                dtd.stored.set(dtd.stored.get() + default.as_ref().map_or(0, Vec::len));
            }
            drop(lists);
            let ([element, name], is_required) =
                ([&element, &name].map(|name| Argument::Name(Some(name))), i32::from(is_required));
            let (kind, default) = (Argument::Text(Some(&kind)), Argument::Text(default.as_deref()));
            self.offer(Event::AttlistDecl, &[element, name, kind, default, Argument::Object(is_required.into())])?;
        }
        Ok(self.sink.wants(Event::AttlistDecl))
    }

    fn default_value(&mut self, literal: &Token, is_tokenized: bool) -> Scan<Vec<u8>> {
        let (mut value, text) = (Vec::new(), literal.content()?);
        self.expand_value(text, 0..text.len(), &mut value).map_err(|stop| stop.moved_to(literal.at))?;
        Ok(if is_tokenized { scan::collapse(&value, |byte| byte == b' ') } else { value })
    }

    /// Appends an entity's literal, with characters and parameter entities expanded.
    fn entity_value(&mut self, text: &[u8], out: &mut Vec<u8>) -> Scan<()> {
        let mut at = 0;
        while let Some(length) = memchr::memchr2(b'&', b'%', &text[at..]) {
            let start = at + length;
            out.extend(scan::normalize_lines(&text[at..start]));
            let reference;
            (reference, at) = scan::reference(text, start).map_err(|stop| stop.in_literal(start))?;
            match (reference, &text[start..at]) {
                (Reference::Character(None), _) => return Err(Stop::Malformed(Code::BAD_CHAR_REF, start)),
                (Reference::Character(Some(character)), [_, b'#', ..]) => {
                    out.extend(character.encode_utf8(&mut [0; 4]).bytes())
                }
                (Reference::Entity(name), [b'%', ..]) => {
                    self.parameter_in_value(name, out).map_err(|stop| stop.moved_to(start))?
                }
                (_, markup) => out.extend_from_slice(markup),
            }
        }
        out.extend(scan::normalize_lines(&text[at..]));
        Ok(())
    }

    fn parameter_in_value(&mut self, name: &[u8], out: &mut Vec<u8>) -> Scan<()> {
        if self.parser.kind == Kind::Document && self.depth == 0 {
            return Err(Stop::Malformed(Code::PARAM_ENTITY_REF, 0));
        }
        let dtd = &self.parser.dtd;
        let Some(entity) = dtd.parameters.borrow().get(name).cloned() else {
            dtd.skip_declarations();
            return Ok(());
        };
        self.check_memory(out.len())?;
        self.within(&entity, |run| {
            if let Some(text) = &entity.text {
                return run.entity_value(text, out);
            }
            dtd.literal.replace(Some(Vec::new()));
            let (was_read, text) = (run.external_declarations(&entity.external), dtd.literal.take());
            if !was_read? {
                dtd.skip_declarations();
            }
            run.entity_value(&text.unwrap_or_default(), out)
        })
    }

    pub(super) fn literal_character(&self, data: &[u8], at: usize) -> Scan {
        let end = at + scan::character(data, at)?.len_utf8();
        self.parser.dtd.literal.borrow_mut().get_or_insert_default().extend_from_slice(&data[at..end]);
        Ok(end)
    }

    fn entity_declaration(&mut self, tokens: &mut Tokens<'_>) -> Scan<bool> {
        let (is_parameter, name) = (tokens.take("%")?, tokens.name()?);
        let literal = (tokens.peek()?.class == Class::Literal).then(|| tokens.next()).transpose()?;
        let base = self.parser.base.borrow().clone();
        let external =
            if literal.is_none() { tokens.external(true)? } else { External { base, ..External::default() } };
        let is_unparsed = literal.is_none() && !is_parameter && tokens.take("NDATA")?;
        let notation = is_unparsed.then(|| tokens.name()).transpose()?;
        tokens.expect(">")?;

        let (dtd, mut text) = (&self.parser.dtd, None);
        if let Some(literal) = literal.filter(|_| !dtd.is_incomplete.get()) {
            self.entity_value(literal.content()?, text.insert(Vec::new())).map_err(|stop| match stop {
                Stop::Malformed(code, offset) => Stop::Malformed(code, (literal.at + 1 + offset).min(tokens.at)),
                _ => stop,
            })?;
        }
        let entities = if is_parameter { &dtd.parameters } else { &dtd.general };
        let is_predefined = !is_parameter && matches!(&name[..], b"lt" | b"gt" | b"amp" | b"quot" | b"apos");
        if dtd.is_incomplete.get() || is_predefined || entities.borrow().contains_key(&name) {
            return Ok(false);
        }
        dtd.stored.set(dtd.stored.get() + size_of::<Entity>() + text.as_ref().map_or(0, Vec::len));
        self.check_memory(0).map_err(|stop| stop.moved_to(tokens.at))?;
        let is_in_document = self.parser.is_root() && self.depth == 0;
        let entity = Rc::new(Entity { text, external, notation, is_in_document, is_open: Cell::new(false) });
        entities.borrow_mut().insert(name.clone(), entity.clone());

        let (name, notation) = (Argument::Name(Some(&name)), Argument::Name(entity.notation.as_deref()));
        let [base, system, public] = entity.external.arguments();
        if is_unparsed && self.sink.wants(Event::UnparsedEntityDecl) {
            return self.offer(Event::UnparsedEntityDecl, &[name, base, system, public, notation]);
        }
        let (is_parameter, text) =
            (Argument::Object(i32::from(is_parameter).into()), Argument::Text(entity.text.as_deref()));
        self.offer(Event::EntityDecl, &[name, is_parameter, text, base, system, public, notation])
    }
}
