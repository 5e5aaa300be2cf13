//! What comes before and after the root element.

use super::encoding::Encoding;
use super::entities::External;
use super::scan::{self, Reference, Scan};
use super::tokens::{Class, Tokens, token};
use super::{Argument, Code, Event, Kind, Options, ParameterEntities, Phase, Run, Stop};

/// The value of the pseudo-attribute with this name, if it comes next. An error is its position.
fn pseudo_attribute<'a>(text: &'a [u8], at: &mut usize, name: &[u8]) -> Result<Option<&'a [u8]>, usize> {
    let start = scan::space(text, *at);
    if start == *at || !text[start..].starts_with(name) {
        return Ok(None);
    }
    let equals = scan::space(text, start + name.len());
    let open = scan::space(text, scan::expect(text, equals, b'=').map_err(|_| equals)?);
    let quote = *text.get(open).filter(|quote| b"\"'".contains(quote)).ok_or(open)?;
    let length =
        text[open + 1..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(byte)).count();
    *at = scan::expect(text, open + 1 + length, quote).map_err(|_| open + 1 + length)?;
    Ok(Some(&text[open + 1..][..length]))
}

impl Run<'_> {
    /// Reads the XML or text declaration, if there is one, and changes to the encoding that it names.
    pub(super) fn xml_declaration(&mut self, is_final: bool) -> Scan<()> {
        let (parser, start) = (self.parser, self.parser.event.get());
        let data = parser.buffer.borrow();
        let encoding = match &data[start..] {
            rest if !is_final && b"<?xml".starts_with(rest) => return Err(Stop::Partial),
            [b'<', b'?', b'x', b'm', b'l', b' ' | b'\t' | b'\n' | b'\r' | b'?', ..] => {
                let end = scan::instruction(&data, start)?.1;
                self.pseudo_attributes(&data[..end], start).inspect(|_| parser.event.set(end))?
            }
            _ => None,
        };
        drop(data);
        if let Some(encoding) = encoding {
            parser.switch_encoding(encoding);
        }
        parser.phase.set(match parser.kind {
            Kind::Document => Phase::Prolog,
            Kind::Fragment => Phase::Content,
            Kind::Declarations if parser.dtd.literal.borrow().is_some() => Phase::Literal,
            Kind::Declarations => Phase::Subset,
        });
        Ok(())
    }

    fn pseudo_attributes(&self, data: &[u8], start: usize) -> Scan<Option<Encoding>> {
        let (parser, text, mut at) = (self.parser, &data[..data.len() - 2], start + 5);
        let malformed = |at| Stop::Malformed(if parser.is_root() { Code::XML_DECL } else { Code::TEXT_DECL }, at);
        let version = pseudo_attribute(text, &mut at, b"version").map_err(malformed)?;
        if version.is_none() && parser.is_root() {
            return Err(malformed(scan::space(text, at)));
        }
        let name = pseudo_attribute(text, &mut at, b"encoding").map_err(malformed)?;
        let name_at = at - name.map_or(0, |name| name.len() + 1);
        if name.map_or(!parser.is_root(), |name| !name.first().is_some_and(u8::is_ascii_alphabetic)) {
            return Err(malformed(name_at));
        }
        let standalone =
            if parser.is_root() { pseudo_attribute(text, &mut at, b"standalone").map_err(malformed)? } else { None };
        let standalone = match standalone {
            None => -1,
            Some(b"no") => 0,
            Some(b"yes") => 1,
            Some(other) => return Err(malformed(at - other.len() - 1)),
        };
        if scan::space(text, at) < text.len() {
            return Err(malformed(scan::space(text, at)));
        }
        if standalone == 1 {
            parser.dtd.is_standalone.set(true);
            if parser.options.get().parameter_entities == ParameterEntities::UnlessStandalone {
                parser.options.set(Options { parameter_entities: ParameterEntities::Never, ..parser.options.get() });
            }
        }
        let arguments = [Argument::Text(version), Argument::Text(name), Argument::Object(standalone.into())];
        self.report(Event::XmlDecl, &arguments, &data[start..])?;

        let Some(name) = name.filter(|_| parser.imposed_encoding.borrow().is_none()) else { return Ok(None) };
        let (declared, is_wide) =
            (Encoding::named(self.vm, &String::from_utf8_lossy(name), name_at)?, parser.encoding.borrow().is_wide());
        if declared.is_wide() != is_wide {
            return Err(Stop::Malformed(Code::INCORRECT_ENCODING, name_at));
        }
        Ok(matches!(declared, Encoding::SingleByte(_)).then_some(declared))
    }

    /// Parses one thing outside the root element, and returns where it ends.
    pub(super) fn prolog_item(&mut self, data: &[u8], at: usize, is_final: bool) -> Scan {
        let phase = self.parser.phase.get();
        let stray = if phase == Phase::Epilog { Code::JUNK_AFTER_DOC_ELEMENT } else { Code::SYNTAX };
        let allows_sections = self.parser.kind == Kind::Declarations;
        self.mark(at);
        match &data[at..] {
            [b'<'] | [b'<', b'!'] => return Err(Stop::Partial),
            [b'\r'] | [b']'] | [b']', b']'] if !is_final => return Err(Stop::Partial),
            [b'<', b'?', ..] => {
                return self.instruction(data, at, if stray == Code::SYNTAX { Code::MISPLACED_XML_PI } else { stray });
            }
            [b'<', b'!', b'-', ..] => return self.comment(data, at),
            [b'<', b'!', b'[', ..] if allows_sections => return self.conditional_section(data, at, is_final),
            [b'<', b'!', b'[', ..] => return Err(Stop::Malformed(stray, at)),
            [b']', b']', b'>', ..] if self.parser.sections.get() > 0 => {
                self.parser.sections.set(self.parser.sections.get() - 1);
                return self.pass_on(b"]]>").map(|()| at + 3);
            }
            [b'<', b'A'..=b'Z' | b'a'..=b'z' | b'_' | b':' | 0x80.., ..] => {
                if !matches!(phase, Phase::Prolog | Phase::AfterDoctype) {
                    return Err(Stop::Malformed(stray, at));
                }
                self.external_subset(at)?;
                self.parser.phase.set(Phase::Content);
                return Ok(at);
            }
            _ => {}
        }
        let (class, mut end) = token(data, at, is_final)?;
        let tokens = &mut Tokens::new(self.parser, data, at, is_final);
        match (phase, class, &data[at..end]) {
            (_, Class::Space, space) => {
                if !is_final && end == data.len() && space.ends_with(b"\r") {
                    end -= 1;
                }
                return self.pass_on(&data[at..end]).map(|()| end);
            }
            (Phase::Prolog, _, b"<!DOCTYPE") => self.doctype(tokens)?,
            (Phase::Subset, Class::Open, _) => self.declaration(tokens)?,
            (Phase::Subset, Class::ParameterReference, markup) => {
                return self.parameter_entity(markup).map(|()| end).map_err(|stop| stop.moved_to(at));
            }
            (Phase::Subset, _, b"]") if self.parser.is_root() && self.depth == 0 => {
                tokens.expect("]").and_then(|()| tokens.expect(">"))?;
                self.end_doctype(tokens, self.sink.wants(Event::StartDoctypeDecl))?;
            }
            (Phase::Prolog | Phase::AfterDoctype, Class::ParameterReference, _) => {
                return Err(Stop::Malformed(Code::PARAM_ENTITY_REF, at));
            }
            _ => return Err(Stop::Malformed(stray, at)),
        }
        Ok(tokens.at)
    }

    /// Gives a declaration to the default handler, token by token.
    pub(super) fn pass_tokens(&self, tokens: &[super::tokens::Token]) -> Scan<()> {
        tokens.iter().try_for_each(|token| {
            self.mark(token.at);
            self.pass_on(&token.text)
        })
    }

    fn reads_parameter_entities(&self) -> bool {
        self.parser.options.get().parameter_entities != ParameterEntities::Never
    }

    fn doctype(&mut self, tokens: &mut Tokens<'_>) -> Scan<()> {
        let (parser, name) = (self.parser, tokens.next().and_then(|_| tokens.name())?);
        let external = (tokens.peek()?.class == Class::Name).then(|| tokens.external(true)).transpose()?;
        let has_subset = tokens.take("[")?;
        if !has_subset {
            tokens.expect(">")?;
        }
        self.mark(tokens.at - 1);
        if external.is_some() {
            parser.dtd.has_outside_declarations.set(true);
            if !self.reads_parameter_entities() {
                self.warn_if_not_standalone(tokens.at - 1)?;
            }
        }
        let is_reported = self.sink.wants(Event::StartDoctypeDecl);
        if is_reported {
            let identifiers = external.clone().unwrap_or_default();
            let [_, system, public] = identifiers.arguments();
            let has_subset = Argument::Object(i32::from(has_subset).into());
            self.sink.report(Event::StartDoctypeDecl, &[Argument::Name(Some(&name)), system, public, has_subset])?;
        }
        parser.subset.replace(external);
        parser.phase.set(Phase::Subset);
        match has_subset {
            true if is_reported => Ok(()),
            true => self.pass_tokens(&tokens.seen),
            false => self.end_doctype(tokens, is_reported),
        }
    }

    fn end_doctype(&mut self, tokens: &Tokens<'_>, is_reported: bool) -> Scan<()> {
        if !is_reported {
            self.pass_tokens(&tokens.seen[..tokens.seen.len() - 1])?;
        }
        self.mark(tokens.at - 1);
        self.external_subset(tokens.at - 1)?;
        self.parser.phase.set(Phase::AfterDoctype);
        let is_taken = is_reported && !tokens.seen[0].is("]") && !self.sink.wants(Event::EndDoctypeDecl);
        if is_taken { Ok(()) } else { self.report(Event::EndDoctypeDecl, &[], b">") }
    }

    /// Has the external subset read, or the program's own if it offers one.
    fn external_subset(&mut self, at: usize) -> Scan<()> {
        let parser = self.parser;
        let foreign = parser
            .uses_foreign_dtd
            .take()
            .then(|| External { base: parser.base.borrow().clone(), ..External::default() });
        let Some(subset) = parser.subset.take().or(foreign) else { return Ok(()) };
        let had_outside_declarations = parser.dtd.has_outside_declarations.replace(true);
        if !self.reads_parameter_entities() || !self.sink.wants(Event::ExternalEntityRef) {
            return Ok(());
        }
        if self.external_declarations(&subset).map_err(|stop| stop.moved_to(at))? {
            return self.warn_if_not_standalone(at);
        }
        parser.dtd.has_outside_declarations.set(had_outside_declarations);
        Ok(())
    }

    /// A reference between declarations.
    fn parameter_entity(&mut self, markup: &[u8]) -> Scan<()> {
        let (dtd, (Reference::Entity(name), _)) = (&self.parser.dtd, scan::reference(markup, 0)?) else {
            return Ok(());
        };
        dtd.has_outside_declarations.set(true);
        if !self.reads_parameter_entities() {
            dtd.skip_declarations();
            return self.warn_if_not_standalone(0).and_then(|()| self.pass_on(markup));
        }
        let Some(entity) = dtd.parameters.borrow().get(name).cloned() else {
            if dtd.is_standalone.get() && self.parser.is_root() && self.depth == 0 {
                return Err(Stop::Malformed(Code::UNDEFINED_ENTITY, 0));
            }
            dtd.skip_declarations();
            return self.report(
                Event::SkippedEntity,
                &[Argument::Name(Some(name)), Argument::Object(1.into())],
                markup,
            );
        };
        self.within(&entity, |run| {
            let Some(text) = &entity.text else {
                if run.external_declarations(&entity.external)? {
                    return run.warn_if_not_standalone(0);
                }
                dtd.skip_declarations();
                return if run.sink.wants(Event::ExternalEntityRef) { Ok(()) } else { run.pass_on(markup) };
            };
            let mut at = 0;
            while at < text.len() {
                at = run.prolog_item(text, at, true).map_err(|stop| match stop {
                    Stop::Malformed(Code::NO_ELEMENTS, at) => Stop::Malformed(Code::INCOMPLETE_PE, at),
                    _ => stop,
                })?;
            }
            Ok(())
        })
    }

    fn conditional_section(&mut self, data: &[u8], start: usize, is_final: bool) -> Scan {
        let mut tokens = Tokens::new(self.parser, data, start + 3, is_final);
        let is_included = tokens.take("INCLUDE")?;
        if !is_included {
            tokens.expect("IGNORE")?;
        }
        tokens.expect("[")?;
        let (mut at, mut depth) = (tokens.at, 1);
        while !is_included && depth > 0 {
            (at, depth) = match &data[at..] {
                [b'<', b'!', b'[', ..] => (at + 3, depth + 1),
                [b']', b']', b'>', ..] => (at + 3, depth - 1),
                _ => (at + scan::character(data, at)?.len_utf8(), depth),
            };
        }
        self.parser.sections.set(self.parser.sections.get() + depth);
        self.pass_on(&data[start..at]).map(|()| at)
    }
}
