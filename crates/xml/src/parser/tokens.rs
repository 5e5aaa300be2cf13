//! The tokens of one markup declaration. It is read whole before any of it is reported.

use std::rc::Rc;

use super::entities::{Entity, External};
use super::scan::{self, Reference, Scan};
use super::{Code, Kind, Parser, Stop};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Space,
    /// `<!` and a keyword.
    Open,
    Name,
    /// The characters of a name, but not starting as one does.
    Word,
    /// `#` and a keyword.
    Pound,
    Literal,
    ParameterReference,
    Punctuation,
}

#[derive(Clone)]
pub struct Token {
    pub class: Class,
    pub text: Vec<u8>,
    /// Where it is, or where the reference that it came from is.
    pub at: usize,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn unexpected<T>(&self) -> Scan<T> {
        let is_reference = self.class == Class::ParameterReference;
        Err(Stop::Malformed(if is_reference { Code::PARAM_ENTITY_REF } else { Code::SYNTAX }, self.at))
    }

    /// A literal's text between its quotes.
    pub fn content(&self) -> Scan<&[u8]> {
        if self.class == Class::Literal { Ok(&self.text[1..self.text.len() - 1]) } else { self.unexpected() }
    }
}

impl Stop {
    /// A reference that is cut short by the end of a literal is simply wrong.
    pub(super) fn in_literal(self, at: usize) -> Stop {
        if let Stop::Partial | Stop::PartialCharacter = self { Stop::Malformed(Code::INVALID_TOKEN, at) } else { self }
    }
}

/// The class and the end of the token at `start`.
pub fn token(data: &[u8], start: usize, is_final: bool) -> Scan<(Class, usize)> {
    let followed_by = |end: usize, others: &[u8]| match data.get(end) {
        None if is_final => Ok(end),
        None => Err(Stop::Partial),
        Some(&next) if scan::is_space(next) || others.contains(&next) => Ok(end),
        Some(_) => scan::invalid(end),
    };
    Ok(match scan::byte(data, start)? {
        first if scan::is_space(first) => (Class::Space, scan::space(data, start)),
        quote @ (b'"' | b'\'') => (Class::Literal, followed_by(scan::until(data, start + 1, &[quote])? + 1, b">%[")?),
        b'<' => (Class::Open, followed_by(scan::name(data, scan::expect(data, start + 1, b'!')?, false)?, b"%")?),
        b'%' if scan::is_space(scan::byte(data, start + 1)?) => (Class::Punctuation, start + 1),
        b'%' => (Class::ParameterReference, scan::reference(data, start)?.1),
        b'#' => (Class::Pound, followed_by(scan::name(data, start + 1, false)?, b")>%|")?),
        b')' => (Class::Punctuation, followed_by(start + 1, b">),|*+?%")?),
        b'(' | b'|' | b',' | b'[' | b']' | b'>' => (Class::Punctuation, start + 1),
        b'*' | b'+' | b'?' if start > 0 && !scan::is_space(data[start - 1]) => (Class::Punctuation, start + 1),
        _ => match scan::name_characters(data, start)? {
            end if end == start => return scan::invalid(start),
            end => (
                if scan::starts_name(data, start)? { Class::Name } else { Class::Word },
                followed_by(end, b">),|[%+*?")?,
            ),
        },
    })
}

pub struct Tokens<'a> {
    parser: &'a Parser,
    data: &'a [u8],
    pub at: usize,
    is_final: bool,
    /// The parameter entities that are being read, and how far.
    entities: Vec<(Rc<Entity>, usize)>,
    peeked: Option<Token>,
    /// Every token so far, spaces too, for the default handler.
    pub seen: Vec<Token>,
}

impl<'a> Tokens<'a> {
    pub fn new(parser: &'a Parser, data: &'a [u8], at: usize, is_final: bool) -> Tokens<'a> {
        Tokens { parser, data, at, is_final, entities: Vec::new(), peeked: None, seen: Vec::new() }
    }

    fn raw(&mut self) -> Scan<Token> {
        while let Some((entity, at)) = self.entities.last_mut() {
            let text = entity.text.as_deref().unwrap_or_default();
            if *at < text.len() {
                let (class, end) = token(text, *at, true).map_err(|stop| stop.moved_to(self.at))?;
                return Ok(Token { class, text: text[std::mem::replace(at, end)..end].to_vec(), at: self.at });
            }
            entity.is_open.set(false);
            self.entities.pop();
        }
        let start = self.at;
        if start == self.data.len() && self.is_final {
            return Err(Stop::Malformed(
                if self.parser.is_root() { Code::NO_ELEMENTS } else { Code::INCOMPLETE_PE },
                start,
            ));
        }
        let (class, end) = token(self.data, start, self.is_final)
            .map_err(|stop| if self.is_final { stop.at_end(start) } else { stop })?;
        self.at = end;
        Ok(Token { class, text: self.data[start..end].to_vec(), at: start })
    }

    /// The next token that is not space. Outside the document itself, parameter entities are expanded.
    pub fn next(&mut self) -> Scan<Token> {
        if let Some(token) = self.peeked.take() {
            return Ok(token);
        }
        loop {
            let token = self.raw()?;
            if token.class == Class::ParameterReference && self.parser.kind == Kind::Declarations {
                self.enter(&token)?;
                continue;
            }
            self.seen.push(token.clone());
            if token.class != Class::Space {
                return Ok(token);
            }
        }
    }

    fn enter(&mut self, token: &Token) -> Scan<()> {
        let (Reference::Entity(name), _) = scan::reference(&token.text, 0)? else { return token.unexpected() };
        let dtd = &self.parser.dtd;
        let Some(entity) = dtd.parameters.borrow().get(name).filter(|entity| entity.text.is_some()).cloned() else {
            dtd.skip_declarations();
            return Ok(());
        };
        dtd.open(&entity).map_err(|stop| stop.moved_to(token.at))?;
        entity.is_open.set(true);
        self.entities.push((entity, 0));
        Ok(())
    }

    pub fn peek(&mut self) -> Scan<&Token> {
        let token = self.next()?;
        Ok(self.peeked.insert(token))
    }

    pub fn take(&mut self, text: &str) -> Scan<bool> {
        Ok(self.peek()?.is(text) && self.peeked.take().is_some())
    }

    pub fn expect(&mut self, text: &str) -> Scan<()> {
        self.next().and_then(|token| if token.is(text) { Ok(()) } else { token.unexpected() })
    }

    pub fn name(&mut self) -> Scan<Vec<u8>> {
        self.next().and_then(|token| if token.class == Class::Name { Ok(token.text) } else { token.unexpected() })
    }

    /// `SYSTEM` or `PUBLIC`, and their literals. Only a notation may lack a system identifier.
    pub fn external(&mut self, needs_system: bool) -> Scan<External> {
        let mut external = External { base: self.parser.base.borrow().clone(), ..External::default() };
        if self.take("PUBLIC")? {
            let token = self.next()?;
            let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b" \r\n-'()+,./:=?;!*#@$_%".contains(byte);
            if let Some(offset) = token.content()?.iter().position(|byte| !is_allowed(byte)) {
                return Err(Stop::Malformed(Code::PUBLICID, token.at + 1 + offset));
            }
            external.public = Some(scan::collapse(token.content()?, scan::is_space));
            if !needs_system && self.peek()?.class != Class::Literal {
                return Ok(external);
            }
        } else {
            self.expect("SYSTEM")?;
        }
        external.system = Some(self.next()?.content()?.to_vec());
        Ok(external)
    }
}

impl Drop for Tokens<'_> {
    fn drop(&mut self) {
        self.entities.iter().for_each(|(entity, _)| entity.is_open.set(false));
    }
}
