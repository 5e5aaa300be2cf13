//! `XMLParser`, which passes the parser's events to a target.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use imugi_core::*;
use imugi_support::{call_with, tuple};

use super::builder::TreeBuilder;
use super::parse_error_class;
use crate::parser::{Argument, Attributes, Code, Event, Options, Parser, Sink, Stop};
use crate::{EXPAT_VERSION, raise_at, string};

const READ_SIZE: usize = 64 << 10;

/// The events that a pull parser can ask for, their names, and the target's methods for them.
const EVENTS: [(Event, &str, &str); 6] = [
    (Event::StartElement, "start", "start"),
    (Event::EndElement, "end", "end"),
    (Event::StartNamespaceDecl, "start-ns", "start_ns"),
    (Event::EndNamespaceDecl, "end-ns", "end_ns"),
    (Event::Comment, "comment", "comment"),
    (Event::ProcessingInstruction, "pi", "pi"),
];

type Slots = Box<[Field<Option<Value>>]>;

fn slots() -> Slots {
    Box::new([const { Field::empty() }; Event::COUNT])
}

#[derive(Default)]
struct Session {
    parser: Parser,
    /// Tags and attributes' names, as the parser gives them and as ElementTree does.
    names: RefCell<HashTable<(Box<[u8]>, Value)>>,
    hasher: RandomState,
}

/// XMLParser(*, target=None, encoding=None) -> a parser that calls a target's methods, by default a TreeBuilder's
#[class(name = "xml.etree.ElementTree.XMLParser", methods = [READER], subclassable, gc)]
pub struct Reader {
    #[untraced]
    session: RefCell<Option<Rc<Session>>>,
    target: Field<Value>,
    entities: Field<Value>,
    /// The target's method for each event.
    methods: Slots,
    /// The name of each event that is queued, and the queue's `append`.
    queued: Slots,
    enqueue: Field<Value>,
}

struct Target<'a> {
    vm: &'a Vm,
    reader: &'a Reader,
    session: &'a Session,
    /// The target, if it needs no calls through Python.
    builder: Option<&'a TreeBuilder>,
}

#[cold]
fn raise(vm: &Vm, parser: &Parser, code: Code, message: &str) -> Raised {
    parse_error_class(vm).map_or(Raised, |class| {
        raise_at(vm, &class, parser, message, |error, line, column| {
            vm.set_attr(error, name!("code"), (code as i32).into())?;
            vm.set_attr(error, name!("position"), tuple!(vm, line, column))
        })
    })
}

impl Target<'_> {
    #[inline]
    fn name(&self, name: &[u8]) -> Value {
        let (mut names, hasher) = (self.session.names.borrow_mut(), &self.session.hasher);
        let entry = names.entry(
            hasher.hash_one(name),
            |entry| imugi_text::bytes::are_equal(&entry.0, name),
            |entry| hasher.hash_one(&*entry.0),
        );
        let make =
            || if name.contains(&b'}') { string(self.vm, &[b"{", name].concat()) } else { string(self.vm, name) };
        entry.or_insert_with(|| (name.into(), make().into())).get().1.clone()
    }

    fn call(&self, event: Event, args: &[Value]) -> Result<Option<Value>> {
        self.reader.methods[event as usize].get().map(|method| self.vm.call(&method, args)).transpose()
    }

    #[inline]
    fn enqueue(&self, event: Event, subject: Value) -> Result<()> {
        let Some(name) = self.reader.queued[event as usize].get() else { return Ok(()) };
        call_with(self.vm, &self.reader.enqueue.get(), &tuple!(self.vm, name, subject)).map(drop)
    }

    /// An entity that the document does not define may be in the parser's `entity` dict.
    fn undefined_entity(&self, name: &Value) -> Result<()> {
        let (vm, entities) = (self.vm, self.reader.entities.get());
        match entities.downcast::<Dict>().map_or(Ok(None), |entities| entities.get(vm, name))? {
            Some(text) => self.call(Event::CharacterData, &[text]).map(drop),
            None => Err(raise(
                vm,
                &self.session.parser,
                Code::UNDEFINED_ENTITY,
                &format!("undefined entity &{};", vm.str(name)?),
            )),
        }
    }

    fn doctype(&self, args: &[Value]) -> Result<()> {
        let (vm, [name, system, public, _]) = (self.vm, args) else { return Ok(()) };
        if self.call(Event::StartDoctypeDecl, &[name.clone(), public.clone(), system.clone()])?.is_none()
            && vm.get_optional_attr(&self.reader.into(), name!("doctype"))?.is_some()
        {
            let message =
                "The doctype() method of XMLParser is ignored.  Define doctype() method on the TreeBuilder target.";
            return vm.warn(&exc::RuntimeWarning, message, 1);
        }
        Ok(())
    }
}

impl Sink for Target<'_> {
    fn wants(&self, event: Event) -> bool {
        let is_queued = || self.reader.queued[event as usize].is_set();
        match (event, self.builder) {
            (Event::StartDoctypeDecl | Event::SkippedEntity | Event::ExternalEntityRef, _) => true,
            (Event::Comment, Some(builder)) => builder.inserts_comments.get() || is_queued(),
            (Event::ProcessingInstruction, Some(builder)) => builder.inserts_instructions.get() || is_queued(),
            _ => self.reader.methods[event as usize].is_set() || is_queued(),
        }
    }

    fn joins_text(&self) -> bool {
        self.builder.is_some()
    }

    fn start(&self, name: &[u8], attributes: &Attributes) -> Result<()> {
        let (vm, tag) = (self.vm, self.name(name));
        let dict = (attributes.len() > 0).then(|| Dict::with_capacity(vm, attributes.len()));
        if let Some(dict) = &dict {
            attributes
                .iter()
                .try_for_each(|(name, value, _)| dict.set(vm, &self.name(name), string(vm, value).into()))?;
        }
        let element = match self.builder {
            Some(builder) => builder.open_element(vm, tag, dict)?,
            None => self
                .call(Event::StartElement, &[tag, dict.unwrap_or_else(|| Dict::new(vm)).into()])?
                .unwrap_or_default(),
        };
        self.enqueue(Event::StartElement, element)
    }

    fn end(&self, name: &[u8]) -> Result<()> {
        let element = match self.builder {
            Some(builder) => builder.close_element(self.vm)?,
            None => self.call(Event::EndElement, &[self.name(name)])?.unwrap_or_default(),
        };
        self.enqueue(Event::EndElement, element)
    }

    fn text(&self, text: &[u8]) -> Result<()> {
        match self.builder {
            Some(builder) => builder.push_text(text),
            None => _ = self.call(Event::CharacterData, &[string(self.vm, text).into()])?,
        }
        Ok(())
    }

    fn report(&self, event: Event, arguments: &[Argument<'_>]) -> Result<Value> {
        let vm = self.vm;
        let convert = |argument: &Argument<'_>| match argument {
            Argument::Name(Some(text)) | Argument::Text(Some(text)) => string(vm, text).into(),
            Argument::Object(object) => object.clone(),
            _ if event == Event::StartDoctypeDecl => Value::none(),
            _ => Str::empty().into(),
        };
        let args: Vec<Value> = arguments.iter().map(convert).collect();
        match (event, arguments) {
            (Event::StartDoctypeDecl, _) => self.doctype(&args)?,
            (Event::SkippedEntity, _) => self.undefined_entity(&args[0])?,
            // External entities are never read. The context ends with the entity's name.
            (Event::ExternalEntityRef, [Argument::Text(Some(context)), ..]) => {
                self.undefined_entity(
                    string(vm, context.rsplit(|&byte| byte == 0x0c).next().unwrap_or_default()).as_value(),
                )?;
            }
            _ => {
                let fallback = || {
                    if event == Event::StartNamespaceDecl { Tuple::from_slice(vm, &args).into() } else { Value::none() }
                };
                self.enqueue(event, self.call(event, &args)?.unwrap_or_else(fallback))?;
            }
        }
        Ok(1.into())
    }
}

impl Reader {
    fn session(&self, vm: &Vm) -> Result<Rc<Session>> {
        self.session.borrow().clone().ok_or_else(|| vm.value_error("XMLParser.__init__() wasn't called"))
    }

    fn parse(&self, vm: &Vm, data: &Value, is_final: bool) -> Result<()> {
        let (session, target) = (self.session(vm)?, self.target.get());
        let target = Target { vm, reader: self, session: &session, builder: target.exact() };
        crate::feed(vm, &session.parser, &target, data, is_final).map_err(|stop| match stop {
            Stop::Malformed(code, _) => raise(vm, &session.parser, code, code.message()),
            _ => Raised,
        })
    }
}

#[methods(READER)]
impl Reader {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<Reader>> {
        let [target, entities, enqueue] = [(); 3].map(|()| Field::new(Value::none()));
        let (session, methods, queued) = (RefCell::default(), slots(), slots());
        vm.alloc_as(class, Reader { head: Header::new(), session, target, entities, methods, queued, enqueue })
    }

    #[method(signature = "(*, target=None, encoding=None)")]
    fn __init__(&self, vm: &Vm, target: Option<Value>, encoding: Option<&str>) -> Result<()> {
        let target = target.unwrap_or_else(|| vm.alloc(TreeBuilder::new(vm)).into());
        let others = [(Event::CharacterData, "data"), (Event::StartDoctypeDecl, "doctype")];
        for (event, method) in EVENTS.into_iter().map(|(event, _, method)| (event, method)).chain(others) {
            self.methods[event as usize].set(vm.get_optional_attr(&target, Str::intern(method))?);
        }
        self.target.set(target);
        self.entities.set(Dict::new(vm).into());
        self.session
            .replace(Some(Rc::new(Session { parser: Parser::new(encoding, Some(Some(b'}'))), ..Session::default() })));
        Ok(())
    }

    /// Parses a piece of the document.
    #[method]
    fn feed(&self, vm: &Vm, data: &Value) -> Result<()> {
        self.parse(vm, data, false)
    }

    /// Parses whatever has been held back.
    #[method]
    fn flush(&self, vm: &Vm) -> Result<()> {
        let options = &self.session(vm)?.parser.options;
        options.set(Options { defers: false, ..options.get() });
        let result = self.parse(vm, Bytes::new(vm, &[]).as_value(), false);
        options.set(Options { defers: true, ..options.get() });
        result
    }

    /// Ends the document, and returns what the target's close() does.
    #[method]
    fn close(&self, vm: &Vm) -> Result<Value> {
        self.parse(vm, Bytes::new(vm, &[]).as_value(), true)?;
        vm.get_optional_attr(&self.target.get(), name!("close"))?
            .map_or(Ok(Value::none()), |close| vm.call(&close, &[]))
    }

    #[method]
    fn _parse_whole(&self, vm: &Vm, file: &Value) -> Result<Value> {
        self.session(vm)?;
        let read = vm.get_attr(file, name!("read"))?;
        loop {
            let data = call_with(vm, &read, &READ_SIZE.into())?;
            if !vm.is_true(&data)? {
                return self.close(vm);
            }
            self.feed(vm, &data)?;
        }
    }

    #[method(signature = "(events_queue, events_to_report=None, /)")]
    fn _setevents(&self, vm: &Vm, queue: &Value, names: Option<Value>) -> Result<()> {
        self.session(vm)?;
        self.enqueue.set(vm.get_attr(queue, name!("append"))?);
        self.queued.clear_references();
        for name in vm.iterate(&names.unwrap_or_else(|| tuple!(vm, name!("end"))))? {
            let name = name?;
            let text = name.downcast::<Str>().ok_or_else(|| vm.value_error("invalid events sequence"))?;
            let known = EVENTS.iter().find(|event| text.is(event.1));
            let known = known.ok_or_else(|| vm.value_error(format!("unknown event '{text}'")))?;
            self.queued[known.0 as usize].set(Some(name));
        }
        Ok(())
    }

    #[getter]
    fn entity(&self) -> Value {
        self.entities.get()
    }

    #[getter]
    fn target(&self) -> Value {
        self.target.get()
    }

    #[getter]
    fn version(&self) -> String {
        let (major, minor, patch) = EXPAT_VERSION;
        format!("Expat {major}.{minor}.{patch}")
    }
}
