//! Start and end tags, with their attributes and namespaces.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::scan::{self, Reference, Scan};
use super::{Argument, Code, Event, Run, Stop};

const XML_NAMESPACE: &[u8] = b"http://www.w3.org/XML/1998/namespace";
const XMLNS_NAMESPACE: &[u8] = b"http://www.w3.org/2000/xmlns/";
/// Separates the parts of the context that an external entity's parser is given.
const CONTEXT_SEPARATOR: u8 = 0x0c;

#[derive(Clone)]
struct Attribute {
    name: Range<usize>,
    value: Range<usize>,
    /// False for a default from the DTD.
    is_specified: bool,
}

/// The attributes of the tag being read.
#[derive(Default)]
pub struct Attributes {
    text: Vec<u8>,
    items: Vec<Attribute>,
}

impl Attributes {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Names and values, and whether the tag itself gave them.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8], bool)> {
        self.items.iter().map(|item| (&self.text[item.name.clone()], &self.text[item.value.clone()], item.is_specified))
    }

    fn store(&mut self, text: &[u8]) -> Range<usize> {
        self.text.extend_from_slice(text);
        self.text.len() - text.len()..self.text.len()
    }

    /// The index of the first attribute that has the name of an earlier one.
    fn find_duplicate(&self) -> Option<usize> {
        let names = || self.iter().map(|attribute| attribute.0);
        if self.len() <= 8 {
            return names().enumerate().position(|(index, name)| names().take(index).any(|earlier| earlier == name));
        }
        let mut seen = HashSet::new();
        names().position(|name| !seen.insert(name))
    }
}

struct Binding {
    prefix: Box<[u8]>,
    /// Empty if this undoes the default namespace.
    uri: Box<[u8]>,
    /// The binding of the same prefix that this one hides.
    hidden: Option<usize>,
}

#[derive(Default)]
struct Namespaces {
    bindings: Vec<Binding>,
    default: Option<usize>,
    prefixed: HashMap<Box<[u8]>, usize>,
}

impl Namespaces {
    fn point(&mut self, prefix: &[u8], binding: Option<usize>) -> Option<usize> {
        match binding {
            _ if prefix.is_empty() => std::mem::replace(&mut self.default, binding),
            Some(index) => self.prefixed.insert(prefix.into(), index),
            None => self.prefixed.remove(prefix),
        }
    }

    fn bind(&mut self, prefix: &[u8], uri: &[u8]) {
        let hidden = self.point(prefix, Some(self.bindings.len()));
        self.bindings.push(Binding { prefix: prefix.into(), uri: uri.into(), hidden });
    }

    #[inline]
    fn uri(&self, prefix: &[u8]) -> Option<&[u8]> {
        let index = match prefix {
            [] => self.default?,
            b"xml" => return Some(XML_NAMESPACE),
            // Documents have few prefixes, so the latest are worth trying first.
            _ => match self.bindings.iter().rev().take(4).position(|binding| *binding.prefix == *prefix) {
                Some(distance) => self.bindings.len() - 1 - distance,
                None => *self.prefixed.get(prefix)?,
            },
        };
        Some(&*self.bindings[index].uri).filter(|uri| !uri.is_empty())
    }
}

struct OpenElement {
    /// Where its name as written, and as reported, begin in `names`. They are the same unless it has a namespace.
    written: Range<usize>,
    reported: usize,
    outer_bindings: usize,
}

/// The open elements.
#[derive(Default)]
pub struct Tree {
    open: Vec<OpenElement>,
    names: Vec<u8>,
    namespaces: Namespaces,
    /// The names and values of the tag being scanned, and whether each value is plain.
    scanned: Vec<(Range<usize>, Range<usize>, bool)>,
    attributes: Attributes,
}

impl Tree {
    pub fn with_context(context: &[u8]) -> Tree {
        let mut tree = Tree::default();
        for part in context.split(|&byte| byte == CONTEXT_SEPARATOR) {
            if let Some(equals) = memchr::memchr(b'=', part) {
                tree.namespaces.bind(&part[..equals], &part[equals + 1..]);
            }
        }
        tree
    }

    /// The namespaces in scope and the entity's name, for `with_context`.
    pub fn context(&self, has_namespaces: bool, entity: &[u8]) -> Vec<u8> {
        let bindings = self.namespaces.bindings.iter().map(|binding| [&*binding.prefix, &binding.uri].join(&b'='));
        let implied = has_namespaces.then(|| [b"xml=", XML_NAMESPACE].concat());
        implied.into_iter().chain(bindings).chain([entity.to_vec()]).collect::<Vec<_>>().join(&CONTEXT_SEPARATOR)
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.open.len()
    }
}

/// Where the value that begins at `at` ends, and whether it has nothing to expand or normalise.
#[inline]
fn scan_value(data: &[u8], mut at: usize, quote: u8) -> Scan<(usize, bool)> {
    let mut is_plain = true;
    loop {
        at = scan::run(data, at, scan::VALUE);
        let byte = scan::byte(data, at)?;
        is_plain &= byte > b'&' || byte == b'"';
        at = match byte {
            _ if byte == quote => return Ok((at, is_plain)),
            b'<' => return scan::invalid(at),
            b'&' => scan::reference(data, at)?.1,
            _ => at + scan::character(data, at)?.len_utf8(),
        };
    }
}

/// A name's prefix, which may be empty, and the rest.
#[inline]
fn split_prefix(name: &[u8]) -> (&[u8], &[u8]) {
    name.iter().position(|&byte| byte == b':').map_or((&[], name), |colon| (&name[..colon], &name[colon + 1..]))
}

fn qualify(out: &mut Vec<u8>, uri: &[u8], separator: Option<u8>, local: &[u8]) {
    out.extend_from_slice(uri);
    out.extend(separator);
    out.extend_from_slice(local);
}

impl Run<'_> {
    /// Where the attributes end.
    #[inline]
    fn scan_attributes(&mut self, data: &[u8], mut at: usize, has_namespaces: bool) -> Scan {
        self.tree.scanned.clear();
        loop {
            let start = scan::space(data, at);
            match scan::byte(data, start)? {
                b'>' | b'/' => return Ok(start),
                _ if start == at => return scan::invalid(at),
                _ => {}
            }
            let name_end = scan::name(data, start, has_namespaces)?;
            let open = scan::space(data, scan::expect(data, scan::space(data, name_end), b'=')?);
            let quote @ (b'"' | b'\'') = scan::byte(data, open)? else { return scan::invalid(open) };
            let (close, is_plain) = scan_value(data, open + 1, quote)?;
            self.tree.scanned.push((start..name_end, open + 1..close, is_plain));
            at = close + 1;
        }
    }

    /// Appends an attribute's value, with references expanded and whitespace as spaces.
    pub(super) fn expand_value(&mut self, data: &[u8], range: Range<usize>, out: &mut Vec<u8>) -> Scan<()> {
        let (data, mut at) = (&data[..range.end], range.start);
        while let Some(&byte) = data.get(at) {
            let mut end = at + 1;
            match byte {
                b'<' => return scan::invalid(at),
                b'\r' if data.get(end) == Some(&b'\n') && self.depth == 0 => {}
                b'\t' | b'\n' | b'\r' => out.push(b' '),
                b'&' => {
                    let reference;
                    (reference, end) = scan::reference(data, at).map_err(|stop| stop.in_literal(at))?;
                    match reference {
                        Reference::Character(None) => return Err(Stop::Malformed(Code::BAD_CHAR_REF, at)),
                        Reference::Character(Some(character)) => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                        Reference::Entity(name) => self.expand_entity(name, out).map_err(|stop| stop.moved_to(at))?,
                    }
                }
                _ => out.push(byte),
            }
            at = end;
        }
        Ok(())
    }

    fn expand_entity(&mut self, name: &[u8], out: &mut Vec<u8>) -> Scan<()> {
        let Some(entity) = self.parser.dtd.general_entity(name)? else { return Ok(()) };
        let text = entity.text.as_ref().ok_or(Stop::Malformed(Code::ATTRIBUTE_EXTERNAL_ENTITY_REF, 0))?;
        self.check_memory(out.len())?;
        self.within(&entity, |run| run.expand_value(text, 0..text.len(), out))
    }

    fn collect_attributes(
        &mut self,
        data: &[u8],
        start: usize,
        element: &[u8],
        attributes: &mut Attributes,
    ) -> Scan<()> {
        let dtd = self.parser.dtd.clone();
        let lists = dtd.attributes.borrow();
        let declared = if lists.is_empty() { None } else { lists.get(element) };
        for index in 0..self.tree.scanned.len() {
            let (name, value, is_plain) = self.tree.scanned[index].clone();
            let (stored_name, first) = (attributes.store(&data[name.clone()]), attributes.text.len());
            if is_plain {
                attributes.store(&data[value]);
            } else {
                self.expand_value(data, value, &mut attributes.text).map_err(|stop| match stop {
                    Stop::Malformed(Code::UNDEFINED_ENTITY, _) => stop.moved_to(start),
                    _ => stop,
                })?;
            }
            if declared.is_some_and(|declared| declared.is_tokenized.get(&data[name]) == Some(&true)) {
                let value = scan::collapse(&attributes.text.split_off(first), |byte| byte == b' ');
                attributes.store(&value);
            }
            attributes.items.push(Attribute {
                name: stored_name,
                value: first..attributes.text.len(),
                is_specified: true,
            });
        }
        if let Some(index) = attributes.find_duplicate() {
            return Err(Stop::Malformed(Code::DUPLICATE_ATTRIBUTE, self.tree.scanned[index].0.start));
        }
        let Some(declared) = declared.filter(|declared| !declared.defaults.is_empty()) else { return Ok(()) };
        let specified: HashSet<_> = self.tree.scanned.iter().map(|scanned| &data[scanned.0.clone()]).collect();
        for (name, value) in declared.defaults.iter().filter(|default| !specified.contains(&default.0[..])) {
            let attribute =
                Attribute { name: attributes.store(name), value: attributes.store(value), is_specified: false };
            attributes.items.push(attribute);
        }
        Ok(())
    }

    fn declare_namespace(&mut self, prefix: &[u8], uri: &[u8], separator: Option<u8>) -> Scan<()> {
        let is_in_uris = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~%!$&'()*+,;=:/?#[]@".contains(&byte);
        let code = match prefix {
            [_, ..] if uri.is_empty() => Code::UNDECLARING_PREFIX,
            b"xmlns" => Code::RESERVED_PREFIX_XMLNS,
            // The program could not tell where the namespace ends.
            _ if separator.is_some_and(|separator| !is_in_uris(separator) && uri.contains(&separator)) => Code::SYNTAX,
            b"xml" if uri != XML_NAMESPACE => Code::RESERVED_PREFIX_XML,
            _ if uri == XMLNS_NAMESPACE || uri == XML_NAMESPACE && prefix != b"xml" => Code::RESERVED_NAMESPACE_URI,
            _ => {
                self.tree.namespaces.bind(prefix, uri);
                let arguments = [prefix, uri].map(|part| Argument::Name(Some(part).filter(|part| !part.is_empty())));
                if self.sink.wants(Event::StartNamespaceDecl) {
                    self.sink.report(Event::StartNamespaceDecl, &arguments)?;
                }
                return Ok(());
            }
        };
        Err(Stop::Malformed(code, 0))
    }

    /// Takes out the declarations of namespaces, and qualifies the other attributes' names.
    fn resolve_attributes(&mut self, attributes: &mut Attributes, separator: Option<u8>) -> Scan<()> {
        let is_declaration = |name: &[u8]| matches!(name.strip_prefix(b"xmlns"), Some([] | [b':', ..]));
        for (name, uri, _) in attributes.iter().filter(|attribute| is_declaration(attribute.0)) {
            self.declare_namespace(name.get(6..).unwrap_or_default(), uri, separator)?;
        }
        attributes.items.retain(|item| !is_declaration(&attributes.text[item.name.clone()]));
        let mut prefixes = Vec::new();
        for (index, item) in attributes.items.iter_mut().enumerate() {
            let prefix = item.name.start..item.name.start + split_prefix(&attributes.text[item.name.clone()]).0.len();
            if !prefix.is_empty() {
                let uri = self.tree.namespaces.uri(&attributes.text[prefix.clone()]);
                let first = attributes.text.len();
                qualify(&mut attributes.text, uri.ok_or(Stop::Malformed(Code::UNBOUND_PREFIX, 0))?, separator, &[]);
                attributes.text.extend_from_within(prefix.end + 1..item.name.end);
                item.name = first..attributes.text.len();
                prefixes.push((index, prefix));
            }
        }
        if prefixes.len() > 1 && attributes.find_duplicate().is_some() {
            return Err(Stop::Malformed(Code::DUPLICATE_ATTRIBUTE, 0));
        }
        for (index, prefix) in prefixes.into_iter().filter(|_| self.parser.options.get().reports_prefixes) {
            let (first, name) = (attributes.text.len(), &mut attributes.items[index].name);
            attributes.text.extend_from_within(name.clone());
            attributes.text.extend(separator);
            attributes.text.extend_from_within(prefix);
            *name = first..attributes.text.len();
        }
        Ok(())
    }

    #[inline]
    fn open_element(&mut self, name: &[u8], outer_bindings: usize) -> Scan<()> {
        let (tree, options) = (&mut *self.tree, self.parser.options.get());
        let written = tree.names.len()..tree.names.len() + name.len();
        tree.names.extend_from_slice(name);
        let mut reported = written.start;
        if let Some(separator) = options.separator {
            let (prefix, local) = split_prefix(name);
            if let Some(uri) = tree.namespaces.uri(prefix) {
                reported = written.end;
                qualify(&mut tree.names, uri, separator, local);
                if options.reports_prefixes && !prefix.is_empty() {
                    qualify(&mut tree.names, &[], separator, prefix);
                }
            } else if !prefix.is_empty() {
                return Err(Stop::Malformed(Code::UNBOUND_PREFIX, 0));
            }
        }
        tree.open.push(OpenElement { written, reported, outer_bindings });
        Ok(())
    }

    #[inline]
    pub(super) fn start_tag(&mut self, data: &[u8], start: usize) -> Scan {
        let separator = self.parser.options.get().separator;
        let name_end = scan::name(data, start + 1, separator.is_some())?;
        let close = self.scan_attributes(data, name_end, separator.is_some())?;
        let is_empty = data[close] == b'/';
        let end = if is_empty { scan::expect(data, close + 1, b'>')? } else { close + 1 };
        let (name, outer_bindings) = (&data[start + 1..name_end], self.tree.namespaces.bindings.len());

        self.tree.attributes.items.clear();
        if !self.tree.scanned.is_empty() || !self.parser.dtd.attributes.borrow().is_empty() {
            let mut attributes = std::mem::take(&mut self.tree.attributes);
            attributes.text.clear();
            self.collect_attributes(data, start, name, &mut attributes)?;
            if let Some(separator) = separator {
                self.resolve_attributes(&mut attributes, separator).map_err(|stop| stop.moved_to(start))?;
            }
            self.tree.attributes = attributes;
        }
        self.open_element(name, outer_bindings).map_err(|stop| stop.moved_to(start))?;

        let (tree, is_wanted) = (&*self.tree, self.sink.wants(Event::StartElement));
        if let Some(element) = tree.open.last().filter(|_| is_wanted) {
            self.sink.start(&tree.names[element.reported..], &tree.attributes)?;
        } else if !is_empty {
            self.pass_on(&data[start..end])?;
        }
        if is_empty {
            self.mark(if is_wanted { end } else { start });
            self.close_element((!is_wanted).then(|| &data[start..end]))?;
        }
        Ok(end)
    }

    #[inline]
    pub(super) fn end_tag(&mut self, data: &[u8], start: usize, floor: usize) -> Scan {
        let open = self.tree.open.last().map_or(&[][..], |element| &self.tree.names[element.written.clone()]);
        let mut end = start + open.len() + 3;
        if self.tree.depth() <= floor || !matches!(data.get(start + 2..end), Some([name @ .., b'>']) if name == open) {
            let name_end = scan::name(data, start + 2, false)?;
            end = scan::expect(data, scan::space(data, name_end), b'>')?;
            if self.tree.depth() <= floor {
                return Err(Stop::Malformed(Code::ASYNC_ENTITY, start));
            } else if data[start + 2..name_end] != *open {
                return Err(Stop::Malformed(Code::TAG_MISMATCH, start + 2));
            }
        }
        self.close_element(Some(&data[start..end])).map(|()| end)
    }

    /// `markup` is what no handler has taken yet.
    #[inline]
    fn close_element(&mut self, markup: Option<&[u8]>) -> Scan<()> {
        let Some(element) = self.tree.open.pop() else { return Ok(()) };
        if self.sink.wants(Event::EndElement) {
            self.sink.end(&self.tree.names[element.reported..])?;
        } else if let Some(markup) = markup {
            self.pass_on(markup)?;
        }
        self.tree.names.truncate(element.written.start);
        let namespaces = &mut self.tree.namespaces;
        while namespaces.bindings.len() > element.outer_bindings
            && let Some(Binding { prefix, hidden, .. }) = namespaces.bindings.pop()
        {
            namespaces.point(&prefix, hidden);
            if self.sink.wants(Event::EndNamespaceDecl) {
                self.sink.report(
                    Event::EndNamespaceDecl,
                    &[Argument::Name(Some(&*prefix).filter(|prefix| !prefix.is_empty()))],
                )?;
            }
        }
        Ok(())
    }
}
