//! What lies between tags: text, references, CDATA sections, comments and processing instructions.

use super::encoding::Encoding;
use super::scan::{self, Reference, Scan};
use super::{Argument, Code, Event, Kind, Phase, Run, Stop};

/// Expat reports converted text in pieces of at most this many bytes.
const CONVERTED_PIECE: usize = 1024;

impl Run<'_> {
    /// Parses until the data or the root ends. `floor` elements were open when this entity began.
    pub(super) fn content(&mut self, data: &[u8], mut at: usize, is_final: bool, floor: usize) -> Scan {
        let phase = &self.parser.phase;
        let class = if self.sink.joins_text() { scan::LINES } else { scan::TEXT };
        while let Some(&byte) = data.get(at) {
            self.mark(at);
            let is_markup = phase.get() == Phase::Content;
            at = match byte {
                b'<' if is_markup => {
                    let end = match scan::byte(data, at + 1)? {
                        b'/' => self.end_tag(data, at, floor)?,
                        b'?' => self.instruction(data, at, Code::MISPLACED_XML_PI)?,
                        b'!' if scan::byte(data, at + 2)? == b'[' => {
                            let end = scan::expect_all(data, at + 3, b"CDATA[")?;
                            phase.set(Phase::Cdata);
                            self.report(Event::StartCdataSection, &[], &data[at..end]).map(|()| end)?
                        }
                        b'!' => self.comment(data, at)?,
                        _ => self.start_tag(data, at)?,
                    };
                    if self.tree.depth() == 0 && self.parser.kind == Kind::Document {
                        phase.set(Phase::Epilog);
                        return Ok(end);
                    }
                    end
                }
                b'&' if is_markup => self.reference(data, at)?,
                b']' if data[at..].starts_with(b"]]>") => {
                    if is_markup {
                        return scan::invalid(at + 2);
                    }
                    phase.set(Phase::Content);
                    self.report(Event::EndCdataSection, &[], b"]]>").map(|()| at + 3)?
                }
                b']' if !is_final && b"]]".starts_with(&data[at..]) => return Err(Stop::Partial),
                b'\r' if !is_final && at + 1 == data.len() => return Err(Stop::Partial),
                // An entity's line ends were normalised when it was declared, so this one came from a reference.
                b'\r' if self.depth == 0 => {
                    let end = if data.get(at + 1) == Some(&b'\n') { at + 2 } else { at + 1 };
                    self.text(b"\n", &data[at..end]).map(|()| end)?
                }
                b'\n' if class == scan::TEXT => self.text(b"\n", b"\n").map(|()| at + 1)?,
                _ => self.plain_text(data, at, class, is_markup)?,
            };
        }
        Ok(at)
    }

    #[inline]
    fn plain_text(&self, data: &[u8], start: usize, class: u8, is_markup: bool) -> Scan {
        let mut end = start + scan::character(data, start)?.len_utf8();
        loop {
            end = scan::run(data, end, class);
            end += match data.get(end) {
                Some(b'<' | b'&') if !is_markup => 1,
                Some(b'\r') if self.depth > 0 => 1,
                Some(b']') if !b"]]>".starts_with(&data[end..data.len().min(end + 3)]) => 1,
                Some(0x80..) if let Ok(character) = scan::character(data, end) => character.len_utf8(),
                _ => break,
            };
        }
        let mut rest = &data[start..end];
        while rest.len() > CONVERTED_PIECE && !matches!(*self.parser.encoding.borrow(), Encoding::Utf8) {
            let (piece, after) = rest.split_at((0..=CONVERTED_PIECE).rfind(|&at| rest[at] & 0xc0 != 0x80).unwrap_or(1));
            self.text(piece, piece)?;
            rest = after;
        }
        self.text(rest, rest).map(|()| end)
    }

    #[inline]
    fn text(&self, text: &[u8], markup: &[u8]) -> Scan<()> {
        if self.sink.wants(Event::CharacterData) { Ok(self.sink.text(text)?) } else { self.pass_on(markup) }
    }

    pub(super) fn comment(&self, data: &[u8], start: usize) -> Scan {
        let end = scan::comment(data, scan::expect(data, start + 2, b'-').map(|_| start)?)?;
        let text = scan::normalize_lines(&data[start + 4..end - 3]);
        self.report(Event::Comment, &[Argument::Text(Some(&text))], &data[start..end]).map(|()| end)
    }

    /// `misplaced` is the error for an XML declaration.
    pub(super) fn instruction(&self, data: &[u8], start: usize, misplaced: Code) -> Scan {
        let (target_end, end) = scan::instruction(data, start)?;
        let (target, text) = (&data[start + 2..target_end], &data[scan::space(data, target_end)..end - 2]);
        if target == b"xml" {
            return Err(Stop::Malformed(misplaced, start));
        }
        let text = scan::normalize_lines(text);
        let arguments = [Argument::Name(Some(target)), Argument::Text(Some(&text))];
        self.report(Event::ProcessingInstruction, &arguments, &data[start..end]).map(|()| end)
    }

    fn reference(&mut self, data: &[u8], start: usize) -> Scan {
        let (reference, end) = scan::reference(data, start)?;
        match reference {
            Reference::Character(None) => Err(Stop::Malformed(Code::BAD_CHAR_REF, start)),
            Reference::Character(Some(character)) => {
                self.text(character.encode_utf8(&mut [0; 4]).as_bytes(), &data[start..end])
            }
            Reference::Entity(name) => self.entity(name, &data[start..end]).map_err(|stop| stop.moved_to(start)),
        }
        .map(|()| end)
    }

    fn entity(&mut self, name: &[u8], markup: &[u8]) -> Scan<()> {
        let skip = |run: &Self| {
            run.report(Event::SkippedEntity, &[Argument::Name(Some(name)), Argument::Object(0.into())], markup)
        };
        let Some(entity) = self.parser.dtd.general_entity(name)? else { return skip(self) };
        let Some(text) = &entity.text else {
            if !self.sink.wants(Event::ExternalEntityRef) {
                return self.pass_on(markup);
            }
            let context = self.tree.context(self.parser.options.get().separator.is_some(), name);
            return self.within(&entity, |run| run.external(Some(&context), &entity.external));
        };
        if self.parser.options.get().keeps_references {
            return skip(self);
        }
        self.within(&entity, |run| {
            let floor = run.tree.depth();
            run.content(text, 0, true, floor)?;
            match run.parser.phase.get() {
                Phase::Cdata => Err(Stop::Malformed(Code::UNCLOSED_CDATA_SECTION, 0)),
                _ if run.tree.depth() != floor => Err(Stop::Malformed(Code::ASYNC_ENTITY, 0)),
                _ => Ok(()),
            }
        })
    }
}
