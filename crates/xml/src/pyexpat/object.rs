//! `xmlparser`.

use std::cell::{Cell, RefCell};

use imugi_core::*;
use imugi_scalars::ByteArray;
use imugi_support::call_with;

use super::handlers::{HANDLERS, Handlers};
use super::raise;
use crate::parser::{Code, Event, Limit, Options, ParameterEntities, Parser, Stop};

/// How much `ParseFile` reads at a time.
const READ_SIZE: usize = 16 << 10;

#[derive(Clone, Copy)]
pub struct Settings {
    pub holds_text: bool,
    pub buffer_size: usize,
    pub orders_attributes: bool,
    pub skips_defaults: bool,
}

/// An XML parser, which calls its handlers as it reads.
#[class(name = "pyexpat.xmlparser", methods = [XML_PARSER, HANDLERS], gc)]
pub struct XmlParser {
    #[untraced]
    pub parser: Box<Parser>,
    pub handlers: Box<[Field<Option<Value>>]>,
    pub intern: Option<Obj<Dict>>,
    pub settings: Cell<Settings>,
    #[untraced]
    pub held_text: RefCell<Vec<u8>>,
}

impl XmlParser {
    pub fn new(vm: &Vm, parser: Parser, intern: Option<Obj<Dict>>) -> Obj<XmlParser> {
        let settings = Cell::new(Settings {
            holds_text: false,
            buffer_size: 8192,
            orders_attributes: false,
            skips_defaults: false,
        });
        let (parser, handlers) = (Box::new(parser), Box::new([const { Field::empty() }; Event::COUNT]));
        vm.alloc(XmlParser { head: Header::new(), parser, handlers, intern, settings, held_text: RefCell::default() })
    }

    fn feed(&self, vm: &Vm, data: &Value, is_final: bool) -> Result<()> {
        crate::feed(vm, &self.parser, &Handlers { vm, owner: self }, data, is_final).map_err(|stop| match stop {
            Stop::Malformed(code, _) => raise(vm, &self.parser, code, code.message()),
            _ => Raised,
        })
    }

    fn flush(&self, vm: &Vm) -> Result<()> {
        Handlers { vm, owner: self }.flush()
    }

    fn change(&self, change: impl FnOnce(&mut Settings)) {
        let mut settings = self.settings.get();
        change(&mut settings);
        self.settings.set(settings);
    }

    fn limit(&self, vm: &Vm, index: usize) -> Result<&Limit> {
        let limit = self.parser.is_root().then(|| self.parser.limits()[index]);
        limit.ok_or_else(|| raise(vm, &self.parser, Code::INVALID_ARGUMENT, "parser must be a root parser"))
    }

    fn set_threshold(&self, vm: &Vm, index: usize, threshold: &Value) -> Result<()> {
        if vm.to_clamped_index(threshold)? < 0 {
            return Err(vm.value_error("Cannot convert negative int"));
        }
        let threshold = vm.to_bounded(threshold, 0, u64::MAX.into(), "unsigned long long")? as u64;
        self.limit(vm, index).map(|limit| limit.threshold.set(threshold))
    }

    fn set_max_factor(&self, vm: &Vm, index: usize, factor: f64) -> Result<()> {
        if factor.is_nan() || factor < 1.0 {
            return Err(raise(vm, &self.parser, Code::INVALID_ARGUMENT, "'max_factor' must be at least 1.0"));
        }
        self.limit(vm, index).map(|limit| limit.max_factor.set(factor))
    }
}

fn assigned<'a>(vm: &Vm, value: Option<&'a Value>) -> Result<&'a Value> {
    value.ok_or_else(|| vm.runtime_error("Cannot delete attribute"))
}

fn flag(vm: &Vm, value: Option<&Value>) -> Result<bool> {
    vm.is_true(assigned(vm, value)?)
}

#[methods(XML_PARSER)]
impl XmlParser {
    /// Parses a piece of the document. isfinal must be true for the last.
    #[method(name = "Parse", signature = "(data, isfinal=False, /)")]
    fn parse(&self, vm: &Vm, data: &Value, is_final: bool) -> Result<i32> {
        self.feed(vm, data, is_final)?;
        self.flush(vm).map(|()| 1)
    }

    /// Parses the document in a binary file.
    #[method(name = "ParseFile")]
    fn parse_file(&self, vm: &Vm, file: &Value) -> Result<i32> {
        let read = vm
            .get_optional_attr(file, name!("read"))?
            .ok_or_else(|| vm.type_error("argument must have 'read' attribute"))?;
        loop {
            let data = call_with(vm, &read, &READ_SIZE.into())?;
            if data.downcast::<Bytes>().is_none() && data.downcast::<ByteArray>().is_none() {
                return Err(vm.type_error(format!("read() did not return a bytes object (type={})", data.type_name())));
            }
            if vm.len(&data)? == 0 {
                return self.parse(vm, &data, true);
            }
            self.feed(vm, &data, false)?;
        }
    }

    /// A parser for an external entity, with this one's handlers.
    #[method(name = "ExternalEntityParserCreate")]
    fn child(&self, vm: &Vm, context: &Value, encoding: Option<&str>) -> Result<Obj<XmlParser>> {
        let context = match context.downcast::<Str>() {
            Some(context) => Some(context.utf8(vm)?.as_bytes()),
            None if context.is_none() => None,
            None => return Err(vm.type_error(format!("context must be str or None, not {}", context.type_name()))),
        };
        let child = XmlParser::new(vm, self.parser.child(context, encoding), self.intern.clone());
        child.handlers.iter().zip(&self.handlers).for_each(|(theirs, ours)| theirs.set(ours.get()));
        child.settings.set(self.settings.get());
        Ok(child)
    }

    /// Sets the base that relative system identifiers are reported with.
    #[method(name = "SetBase")]
    fn assign_base(&self, base: &str) {
        self.parser.base.replace(Some(base.as_bytes().into()));
    }

    /// The base that SetBase() gave.
    #[method(name = "GetBase")]
    fn base(&self, vm: &Vm) -> Option<Obj<Str>> {
        self.parser.base.borrow().as_ref().map(|base| crate::string(vm, base))
    }

    /// In a handler, the input from the current event on.
    #[method(name = "GetInputContext")]
    fn input_context(&self) -> Option<Vec<u8>> {
        self.parser.is_running().then(|| self.parser.context())
    }

    /// Chooses when parameter entities and the external subset are read. Returns 0 if it is too late.
    #[method(name = "SetParamEntityParsing")]
    fn choose_parameter_entities(&self, flag: i32) -> i32 {
        let parameter_entities = match flag {
            _ if self.parser.has_begun() => return 0,
            0 => ParameterEntities::Never,
            1 => ParameterEntities::UnlessStandalone,
            _ => ParameterEntities::Always,
        };
        self.parser.options.set(Options { parameter_entities, ..self.parser.options.get() });
        1
    }

    /// Asks ExternalEntityRefHandler for a DTD even if the document names none.
    #[method(name = "UseForeignDTD", signature = "(flag=True, /)")]
    fn use_foreign_dtd(&self, vm: &Vm, flag: bool) -> Result<()> {
        if self.parser.has_begun() {
            let code = Code::CANT_CHANGE_FEATURE_ONCE_PARSING;
            return Err(raise(vm, &self.parser, code, code.message()));
        }
        self.parser.uses_foreign_dtd.set(flag);
        Ok(())
    }

    /// Chooses whether an unfinished token waits for much more input, which keeps parsing time linear.
    #[method(name = "SetReparseDeferralEnabled")]
    fn choose_deferral(&self, defers: bool) {
        self.parser.options.set(Options { defers, ..self.parser.options.get() });
    }

    /// Whether an unfinished token waits for much more input.
    #[method(name = "GetReparseDeferralEnabled")]
    fn defers(&self) -> bool {
        self.parser.options.get().defers
    }

    /// Sets how many bytes entities may expand to before their amplification is limited.
    #[method(name = "SetBillionLaughsAttackProtectionActivationThreshold")]
    fn limit_expansion_from(&self, vm: &Vm, threshold: &Value) -> Result<()> {
        self.set_threshold(vm, 0, threshold)
    }

    /// Sets how many times larger than its input a document may grow by entities.
    #[method(name = "SetBillionLaughsAttackProtectionMaximumAmplification")]
    fn limit_expansion_to(&self, vm: &Vm, max_factor: f64) -> Result<()> {
        self.set_max_factor(vm, 0, max_factor)
    }

    /// Sets how much memory the parser may use before its amplification is limited.
    #[method(name = "SetAllocTrackerActivationThreshold")]
    fn limit_memory_from(&self, vm: &Vm, threshold: &Value) -> Result<()> {
        self.set_threshold(vm, 1, threshold)
    }

    /// Sets how many times larger than its input the parser's memory may grow.
    #[method(name = "SetAllocTrackerMaximumAmplification")]
    fn limit_memory_to(&self, vm: &Vm, max_factor: f64) -> Result<()> {
        self.set_max_factor(vm, 1, max_factor)
    }

    #[getter(name = "ErrorCode")]
    fn error_code(&self) -> i32 {
        self.parser.error.get().unwrap_or(Code::NONE) as i32
    }

    #[getter(name = "CurrentLineNumber")]
    #[getter(name = "ErrorLineNumber")]
    fn line(&self) -> usize {
        self.parser.position().line
    }

    #[getter(name = "CurrentColumnNumber")]
    #[getter(name = "ErrorColumnNumber")]
    fn column(&self) -> usize {
        self.parser.position().column
    }

    #[getter(name = "CurrentByteIndex")]
    #[getter(name = "ErrorByteIndex")]
    fn byte_index(&self) -> isize {
        if self.parser.has_begun() { self.parser.position().byte as isize } else { -1 }
    }

    #[getter]
    fn intern(&self) -> Option<Obj<Dict>> {
        self.intern.clone()
    }

    #[getter]
    fn buffer_used(&self) -> usize {
        self.held_text.borrow().len()
    }

    #[getter]
    fn buffer_text(&self) -> bool {
        self.settings.get().holds_text
    }

    #[setter]
    fn set_buffer_text(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let holds_text = flag(vm, value)?;
        self.change(|settings| settings.holds_text = holds_text);
        if holds_text { Ok(()) } else { self.flush(vm) }
    }

    #[getter]
    fn buffer_size(&self) -> usize {
        self.settings.get().buffer_size
    }

    #[setter]
    fn set_buffer_size(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        let value = Some(assigned(vm, value)?).filter(|value| value.is_int());
        match vm.to_clamped_index(value.ok_or_else(|| vm.type_error("buffer_size must be an integer"))?)? {
            ..=0 => Err(vm.value_error("buffer_size must be greater than zero")),
            0x8000_0000.. => Err(vm.value_error(format!("buffer_size must not be greater than {}", i32::MAX))),
            size if size as usize == self.buffer_size() => Ok(()),
            size => self.flush(vm).map(|()| self.change(|settings| settings.buffer_size = size as usize)),
        }
    }

    #[getter]
    fn ordered_attributes(&self) -> bool {
        self.settings.get().orders_attributes
    }

    #[setter]
    fn set_ordered_attributes(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        flag(vm, value).map(|flag| self.change(|settings| settings.orders_attributes = flag))
    }

    #[getter]
    fn specified_attributes(&self) -> bool {
        self.settings.get().skips_defaults
    }

    #[setter]
    fn set_specified_attributes(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        flag(vm, value).map(|flag| self.change(|settings| settings.skips_defaults = flag))
    }

    #[getter]
    fn namespace_prefixes(&self) -> bool {
        self.parser.options.get().reports_prefixes
    }

    #[setter]
    fn set_namespace_prefixes(&self, vm: &Vm, value: Option<&Value>) -> Result<()> {
        flag(vm, value)
            .map(|reports_prefixes| self.parser.options.set(Options { reports_prefixes, ..self.parser.options.get() }))
    }
}
