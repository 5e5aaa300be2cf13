//! A parser's handlers: their attributes, and how events reach them.

use imugi_core::*;
use imugi_support::{call_with, non_none};

use super::object::XmlParser;
use crate::parser::{Argument, Attributes, Event, Options, Sink};
use crate::string;

pub struct Handlers<'a> {
    pub vm: &'a Vm,
    pub owner: &'a XmlParser,
}

impl Handlers<'_> {
    fn handler(&self, event: Event) -> Option<Value> {
        self.owner.handlers[event as usize].get()
    }

    fn name(&self, name: &[u8]) -> Result<Value> {
        let name = Value::from(string(self.vm, name));
        self.owner.intern.as_ref().map_or(Ok(name.clone()), |known| known.set_default(self.vm, &name, &name))
    }

    fn call(&self, event: Event, arguments: &[Value]) -> Result<Value> {
        self.flush()?;
        self.handler(event).map_or(Ok(1.into()), |handler| self.vm.call(&handler, arguments))
    }

    fn deliver(&self, text: Obj<Str>) -> Result<()> {
        self.handler(Event::CharacterData)
            .map_or(Ok(()), |handler| call_with(self.vm, &handler, text.as_value()).map(drop))
    }

    /// Delivers the text that has been held back.
    pub fn flush(&self) -> Result<()> {
        let mut held = self.owner.held_text.borrow_mut();
        if held.is_empty() {
            return Ok(());
        }
        let text = string(self.vm, &held);
        held.clear();
        drop(held);
        self.deliver(text)
    }
}

impl Sink for Handlers<'_> {
    fn wants(&self, event: Event) -> bool {
        self.owner.handlers[event as usize].is_set()
    }

    fn joins_text(&self) -> bool {
        false
    }

    fn start(&self, name: &[u8], attributes: &Attributes) -> Result<()> {
        let (vm, settings) = (self.vm, self.owner.settings.get());
        let pairs = attributes.iter().filter(|attribute| attribute.2 || !settings.skips_defaults);
        let mut pairs = pairs.map(|(name, value, _)| Ok([self.name(name)?, string(vm, value).into()]));
        let attributes = if settings.orders_attributes {
            let list = List::empty(vm);
            pairs.try_for_each(|pair: Result<_>| pair.map(|pair| list.extend_from_slice(&pair))).map(|()| list.into())
        } else {
            let dict = Dict::with_capacity(vm, attributes.len());
            pairs.try_for_each(|pair| pair.and_then(|[name, value]| dict.set(vm, &name, value))).map(|()| dict.into())
        };
        self.call(Event::StartElement, &[self.name(name)?, attributes?]).map(drop)
    }

    fn end(&self, name: &[u8]) -> Result<()> {
        self.call(Event::EndElement, &[self.name(name)?]).map(drop)
    }

    fn text(&self, text: &[u8]) -> Result<()> {
        let fits = || {
            let settings = self.owner.settings.get();
            settings.holds_text && self.owner.held_text.borrow().len() + text.len() <= settings.buffer_size
        };
        if !fits() {
            self.flush()?;
            if !fits() {
                return self.deliver(string(self.vm, text));
            }
        }
        self.owner.held_text.borrow_mut().extend_from_slice(text);
        Ok(())
    }

    fn report(&self, event: Event, arguments: &[Argument<'_>]) -> Result<Value> {
        let arguments = arguments.iter().map(|argument| match argument {
            Argument::Name(Some(name)) => self.name(name),
            Argument::Text(Some(text)) => Ok(string(self.vm, text).into()),
            Argument::Object(object) => Ok(object.clone()),
            _ => Ok(Value::none()),
        });
        self.call(event, &arguments.collect::<Result<Vec<_>>>()?)
    }
}

impl XmlParser {
    fn set_handler(&self, vm: &Vm, event: Event, handler: Option<&Value>) -> Result<()> {
        let handler = handler.ok_or_else(|| vm.runtime_error("Cannot delete attribute"))?;
        match event {
            Event::CharacterData => Handlers { vm, owner: self }.flush()?,
            Event::Default | Event::DefaultExpand => {
                self.parser
                    .options
                    .set(Options { keeps_references: event == Event::Default, ..self.parser.options.get() });
            }
            _ => {}
        }
        self.handlers[event as usize].set(non_none(handler));
        Ok(())
    }
}

macro_rules! handler_attributes {
    ($($event:ident $getter:ident $setter:ident)*) => {
        #[methods(HANDLERS)]
        impl XmlParser {$(
            #[getter]
            #[allow(non_snake_case)]
            fn $getter(&self) -> Option<Value> {
                self.handlers[Event::$event as usize].get()
            }

            #[setter]
            #[allow(non_snake_case)]
            fn $setter(&self, vm: &Vm, handler: Option<&Value>) -> Result<()> {
                self.set_handler(vm, Event::$event, handler)
            }
        )*}
    };
}

handler_attributes! {
    StartElement StartElementHandler set_StartElementHandler
    EndElement EndElementHandler set_EndElementHandler
    CharacterData CharacterDataHandler set_CharacterDataHandler
    ProcessingInstruction ProcessingInstructionHandler set_ProcessingInstructionHandler
    Comment CommentHandler set_CommentHandler
    StartCdataSection StartCdataSectionHandler set_StartCdataSectionHandler
    EndCdataSection EndCdataSectionHandler set_EndCdataSectionHandler
    StartNamespaceDecl StartNamespaceDeclHandler set_StartNamespaceDeclHandler
    EndNamespaceDecl EndNamespaceDeclHandler set_EndNamespaceDeclHandler
    XmlDecl XmlDeclHandler set_XmlDeclHandler
    StartDoctypeDecl StartDoctypeDeclHandler set_StartDoctypeDeclHandler
    EndDoctypeDecl EndDoctypeDeclHandler set_EndDoctypeDeclHandler
    ElementDecl ElementDeclHandler set_ElementDeclHandler
    AttlistDecl AttlistDeclHandler set_AttlistDeclHandler
    EntityDecl EntityDeclHandler set_EntityDeclHandler
    UnparsedEntityDecl UnparsedEntityDeclHandler set_UnparsedEntityDeclHandler
    NotationDecl NotationDeclHandler set_NotationDeclHandler
    NotStandalone NotStandaloneHandler set_NotStandaloneHandler
    ExternalEntityRef ExternalEntityRefHandler set_ExternalEntityRefHandler
    SkippedEntity SkippedEntityHandler set_SkippedEntityHandler
    Default DefaultHandler set_DefaultHandler
    DefaultExpand DefaultHandlerExpand set_DefaultHandlerExpand
}
