//! `pyexpat`: the module and its constants.

mod handlers;
mod object;

use imugi_core::*;
use imugi_support::{ClassSlot, exception_class, text, tuple};

use self::object::XmlParser;
use crate::parser::{Code, MESSAGES, Parser};
use crate::{EXPAT_VERSION, raise_at};

#[derive(Default)]
struct ExpatError(ClassSlot);

fn error_class(vm: &Vm) -> Result<Obj<Type>> {
    exception_class(vm, &vm.state::<ExpatError>().0, "xml.parsers.expat", "ExpatError", &exc::Exception)
}

#[cold]
fn raise(vm: &Vm, parser: &Parser, code: Code, message: &str) -> Raised {
    error_class(vm).map_or(Raised, |class| {
        raise_at(vm, &class, parser, message, |error, line, column| {
            vm.set_attr(error, name!("code"), (code as i32).into())?;
            vm.set_attr(error, name!("offset"), column)?;
            vm.set_attr(error, name!("lineno"), line)
        })
    })
}

fn add_submodule(vm: &Vm, module: &Module, name: &str) -> Result<Obj<Module>> {
    let full_name = Str::new(vm, &format!("pyexpat.{name}"));
    let submodule = Module::new(vm, &full_name);
    vm.modules().set_str(&full_name, submodule.clone().into());
    module.add(vm, name, submodule.clone()).map(|()| submodule)
}

fn add_numbered(vm: &Vm, module: &Module, prefix: &str, first: i32, names: &[&str]) -> Result<()> {
    (first..).zip(names).try_for_each(|(number, name)| module.add(vm, &format!("{prefix}_{name}"), number))
}

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    let (major, minor, patch) = EXPAT_VERSION;
    module.add_functions(vm, functions![create_parser, error_string]);
    module.add(vm, "XMLParserType", XmlParser::type_object())?;
    module.add(vm, "ExpatError", error_class(vm))?;
    module.add(vm, "error", error_class(vm))?;
    module.add(vm, "EXPAT_VERSION", format!("expat_{major}.{minor}.{patch}"))?;
    module.add(vm, "version_info", EXPAT_VERSION)?;
    module.add(vm, "native_encoding", "UTF-8")?;
    let features = [("sizeof(XML_Char)", 1), ("sizeof(XML_LChar)", 1), ("XML_DTD", 0), ("XML_NS", 0), ("XML_GE", 0)];
    let limits = [
        ("XML_BLAP_MAX_AMP", 100),
        ("XML_BLAP_ACT_THRES", 8 << 20),
        ("XML_AT_MAX_AMP", 100),
        ("XML_AT_ACT_THRES", 64 << 20),
    ];
    let features = features.into_iter().chain(limits).map(|(name, value): (_, i32)| tuple!(vm, text(vm, name), value));
    module.add(vm, "features", features.collect::<Vec<_>>())?;
    add_numbered(vm, module, "XML_PARAM_ENTITY_PARSING", 0, &["NEVER", "UNLESS_STANDALONE", "ALWAYS"])?;

    let model = add_submodule(vm, module, "model")?;
    add_numbered(vm, &model, "XML_CTYPE", 1, &["EMPTY", "ANY", "MIXED", "NAME", "CHOICE", "SEQ"])?;
    add_numbered(vm, &model, "XML_CQUANT", 0, &["NONE", "OPT", "REP", "PLUS"])?;

    let (errors, codes, messages) = (add_submodule(vm, module, "errors")?, Dict::new(vm), Dict::new(vm));
    for (code, (name, message)) in (1_i32..).zip(MESSAGES) {
        let message = text(vm, message);
        errors.add(vm, &format!("XML_ERROR_{name}"), &message)?;
        codes.set(vm, &message, code.into())?;
        messages.set(vm, &code.into(), message)?;
    }
    errors.add(vm, "codes", codes)?;
    errors.add(vm, "messages", messages)
}

/// A new parser. With a separator, names are reported after their namespaces.
#[function(name = "ParserCreate", signature = "(encoding=None, namespace_separator=None, intern=<unrepresentable>)")]
fn create_parser(
    vm: &Vm,
    encoding: Option<&str>,
    separator: Option<&Value>,
    intern: Option<Value>,
) -> Result<Obj<XmlParser>> {
    let separator =
        separator.map(|separator| match separator.downcast::<Str>().map(|text| text.utf8(vm)).transpose()? {
            Some(text) if text.len() <= 1 => Ok(text.bytes().next()),
            Some(_) => Err(vm.value_error("namespace_separator must be at most one character, omitted, or None")),
            None => Err(vm.type_error(format!(
                "ParserCreate() argument 'namespace_separator' must be str or None, not {}",
                separator.type_name()
            ))),
        });
    let intern = Some(intern.unwrap_or_else(|| Dict::new(vm).into())).filter(|intern| !intern.is_none());
    let intern = intern.map(Value::into_obj).transpose().map_err(|_| vm.type_error("intern must be a dictionary"))?;
    Ok(XmlParser::new(vm, Parser::new(encoding, separator.transpose()?), intern))
}

/// The message for an error code.
#[function(name = "ErrorString")]
fn error_string(code: i64) -> Option<&'static str> {
    MESSAGES.get((code as usize).wrapping_sub(1)).map(|entry| entry.1)
}
