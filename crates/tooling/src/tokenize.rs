//! `_tokenize`. The whole input is read for the first token; an error is raised when its turn comes.

use std::cell::{Cell, OnceCell};

use imugi_core::*;
use imugi_syntax::ErrorKind;
use imugi_syntax::token::{Token, TokenKind};
use imugi_syntax::tokenizer::{Cause, TokenError, Tokenizer, TokenizerOptions};

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_type(vm, TokenIterator::type_object());
    Ok(())
}

#[class(name = "_tokenize.TokenizerIter", methods = [TOKEN_ITERATOR], gc)]
struct TokenIterator {
    readline: Value,
    encoding: Option<Value>,
    extra_tokens: bool,
    index: Cell<usize>,
    #[untraced]
    scan: OnceCell<Scan>,
}

struct Scan {
    /// As they were read, so only the last may lack its line end.
    lines: Vec<Obj<Str>>,
    tokens: Vec<Token>,
    error: Option<Box<TokenError>>,
}

impl Scan {
    fn line(&self, number: i32) -> &Str {
        self.lines.get((number - 1) as usize).map_or(Str::empty(), |line| line)
    }

    /// Makes spans agree with text, and splits `<>`, which only the parser knows.
    fn push(&mut self, source: &str, mut token: Token) {
        let text = &source[token.start as usize..token.end as usize];
        if text == "<>" && token.kind == TokenKind::NotEqual {
            let mut first = Token { kind: TokenKind::Less, ..token };
            first.span.end_col_offset -= 1;
            self.tokens.push(first);
            (token.kind, token.span.col_offset) = (TokenKind::Greater, first.span.end_col_offset);
        } else if matches!(token.kind, TokenKind::FStringMiddle | TokenKind::TStringMiddle) {
            let width = text.rfind('\n').map_or(token.span.col_offset as usize + text.len(), |at| text.len() - at - 1);
            token.span.end_col_offset = width as i32;
        } else if token.kind == TokenKind::Indent && token.span.lineno != token.span.end_lineno {
            token.span.lineno = token.span.end_lineno;
        }
        self.tokens.push(token);
    }

    /// Converts a column from bytes to characters.
    fn column(&self, vm: &Vm, line: i32, bytes: i32) -> Result<usize> {
        let (line, bytes) = (self.line(line), bytes.max(0) as usize);
        if line.is_ascii() {
            return Ok(bytes);
        }
        let text = line.utf8(vm)?;
        Ok(text.char_indices().take_while(|&(index, _)| index < bytes).count() + bytes.saturating_sub(text.len()))
    }

    fn raise(&self, vm: &Vm, TokenError { error, cause }: &TokenError) -> Result<Raised> {
        let class = match error.kind {
            ErrorKind::Indentation => &exc::IndentationError,
            ErrorKind::Tab => &exc::TabError,
            _ => &exc::SyntaxError,
        };
        let line = self.line(error.lineno);
        let text = line.substring(vm, 0..line.len() - usize::from(line.text().ends_with(Text::ascii("\n"))));
        let (message, number, offset) = match cause {
            Cause::UnfinishedStatement => ("unexpected EOF in multi-line statement", self.lines.len() as i32, 0),
            Cause::Layout => (&*error.message, error.lineno, text.len() + 1),
            _ => (&*error.message, error.lineno, self.column(vm, error.lineno, error.offset)?),
        };
        let details =
            [name!("<string>").into(), number.into(), offset.into(), text.into(), Value::none(), Value::none()];
        Ok(vm.raise_call(class.ready(), &[Str::new(vm, message).into(), Tuple::new(vm, details).into()]))
    }
}

impl TokenIterator {
    fn read_chunk(&self, vm: &Vm) -> Result<Obj<Str>> {
        let Some(chunk) = vm.suppress(&exc::StopIteration, vm.call(&self.readline, &[]))? else {
            return Ok(Str::empty().to_obj());
        };
        let chunk = match &self.encoding {
            None => chunk,
            Some(_) if chunk.downcast::<Bytes>().is_none() => {
                return Err(vm.type_error("readline() returned a non-bytes object"));
            }
            Some(encoding) => vm.call_method(&chunk, name!("decode"), &[encoding.clone(), name!("replace").into()])?,
        };
        chunk.into_obj().map_err(|_| vm.type_error("readline() returned a non-string object"))
    }

    fn read(&self, vm: &Vm) -> Result<Scan> {
        let (mut scan, mut source) = (Scan { lines: Vec::new(), tokens: Vec::new(), error: None }, String::new());
        while let Some(chunk) = Some(self.read_chunk(vm)?).filter(|chunk| !chunk.is_empty()) {
            for line in chunk.utf8(vm)?.split_inclusive('\n') {
                scan.lines.push(Str::new(vm, line));
                let line = line.strip_suffix('\n').unwrap_or(line);
                source.extend([line.strip_suffix('\r').unwrap_or(line), "\n"]);
            }
        }
        if source.len() >= i32::MAX as usize {
            return Err(vm.error(&exc::MemoryError, "source code is larger than 2 GiB"));
        }
        let mut tokenizer =
            Tokenizer::new(&source, TokenizerOptions { extra_tokens: self.extra_tokens, type_comments: false });
        while scan.error.is_none() && scan.tokens.last().is_none_or(|token| token.kind != TokenKind::EndMarker) {
            match tokenizer.next_token() {
                Ok(token) => scan.push(&source, token),
                Err(error) => scan.error = Some(error),
            }
        }
        Ok(scan)
    }

    fn describe(&self, vm: &Vm, scan: &Scan, Token { kind, span, .. }: Token) -> Result<Value> {
        let (mut first, mut last) = (span.lineno, span.end_lineno);
        let (start, mut end) = (scan.column(vm, first, span.col_offset)?, scan.column(vm, last, span.end_col_offset)?);
        let mut lines = scan.line(first).to_obj();
        if first != last {
            lines = Str::concat(vm, (first..=last).map(|number| scan.line(number)))?;
        }
        let before_last = lines.len() - scan.line(last).len();
        match kind {
            TokenKind::Newline if !self.extra_tokens => end = start,
            TokenKind::Newline | TokenKind::Nl => end = lines.len().max(start + 1),
            _ => {}
        }
        let stop = (before_last + end).min(lines.len());
        let (mut text, mut columns) = (lines.substring(vm, start.min(stop)..stop), (start as isize, end as isize));
        if !self.extra_tokens && matches!(kind, TokenKind::Indent | TokenKind::Dedent | TokenKind::EndMarker) {
            (text, columns) = (Str::empty().to_obj(), (-1, -1));
            (first, last) = (first.min(scan.lines.len() as i32), last.min(scan.lines.len() as i32));
        }
        let is_operator = self.extra_tokens && (TokenKind::LeftParen..TokenKind::Op).contains(&kind);
        let number = if is_operator { TokenKind::Op } else { kind }.number();
        let (from, to) = ((first, columns.0).into_result(vm)?, (last, columns.1).into_result(vm)?);
        Ok(Tuple::new(vm, [number.into(), text.into(), from, to, lines.into()]).into())
    }
}

#[methods(TOKEN_ITERATOR)]
impl TokenIterator {
    #[method(signature = "(readline, /, *, extra_tokens, encoding='utf-8')")]
    fn __new__(
        _class: &Type,
        vm: &Vm,
        readline: Value,
        extra_tokens: bool,
        encoding: Option<Value>,
    ) -> Obj<TokenIterator> {
        vm.alloc(TokenIterator {
            head: Header::new(),
            readline,
            encoding,
            extra_tokens,
            index: 0.into(),
            scan: OnceCell::new(),
        })
    }

    #[method]
    fn __iter__(&self) -> Value {
        self.into()
    }

    #[method]
    fn __next__(&self, vm: &Vm) -> Result<Option<Value>> {
        let scan = self.scan.get().map_or_else(|| self.read(vm).map(|scan| self.scan.get_or_init(|| scan)), Ok)?;
        match (scan.tokens.get(self.index.replace(self.index.get() + 1)), &scan.error) {
            (Some(&token), _) => self.describe(vm, scan, token).map(Some),
            (None, Some(error)) => Err(scan.raise(vm, error)?),
            (None, None) => Ok(None),
        }
    }
}
