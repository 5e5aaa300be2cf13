//! The introspection of the descriptors in builtin types' dicts.

use imugi_core::native::Role;
use imugi_core::*;

use crate::support::builtin;

/// What a special method is for, when its definition does not say.
fn purpose(special: Special) -> String {
    use Special::*;
    let operator = |form: fn(BinaryOp) -> Special| BinaryOp::ALL.into_iter().find(|&op| form(op) == special);
    let (verb, expression) = match special {
        Pow => ("Return", "pow(self, value, mod)".into()),
        RPow => ("Return", "pow(value, self, mod)".into()),
        DivMod => ("Return", "divmod(self, value)".into()),
        RDivMod => ("Return", "divmod(value, self)".into()),
        _ if let Some(op) = operator(BinaryOp::forward) => ("Return", format!("self{}value", op.symbol())),
        _ if let Some(op) = operator(BinaryOp::reflected) => ("Return", format!("value{}self", op.symbol())),
        _ if let Some(op) = CompareOp::ALL.into_iter().find(|op| op.special() == special) => {
            ("Return", format!("self{}value", op.symbol()))
        }
        _ if let Some(op) = operator(BinaryOp::in_place) => ("Return", format!("self{}=value", op.symbol())),
        Neg => ("Return", "-self".into()),
        Pos => ("Return", "+self".into()),
        Invert => ("Return", "~self".into()),
        GetItem => ("Return", "self[key]".into()),
        SetItem => ("Set", "self[key] to value".into()),
        DelItem => ("Delete", "self[key]".into()),
        Contains => ("Return", "bool(key in self)".into()),
        GetAttribute | GetAttr => ("Return", "getattr(self, name)".into()),
        SetAttr => ("Implement", "setattr(self, name, value)".into()),
        DelAttr => ("Implement", "delattr(self, name)".into()),
        Call => ("Call", "self as a function".into()),
        New => ("Create", "and return a new object".into()),
        Init => ("Initialize", "self".into()),
        Del => ("Finalize", "self".into()),
        Get => ("Read", "this attribute of an instance".into()),
        Set => ("Assign", "this attribute of an instance".into()),
        Delete => ("Delete", "this attribute of an instance".into()),
        Await => ("Return", "the iterator that 'await self' drives".into()),
        Buffer => ("Return", "a view of the object's memory".into()),
        ReleaseBuffer => ("Release", "a view of the object's memory".into()),
        _ => {
            let verb = if matches!(special, Iter | Next | AIter | ANext) { "Implement" } else { "Return" };
            (verb, format!("{}(self)", special.name().to_string().trim_matches('_')))
        }
    };
    format!("{verb} {expression}.")
}

pub fn documentation(native: &Native) -> Option<String> {
    match native.doc {
        "" => Special::from_name(native.name()).map(purpose),
        doc => Some(doc.into()),
    }
}

/// The declared signature, after the receiver's parameter.
pub fn text_signature(native: &Native) -> String {
    let receiver = match native.role {
        Role::StaticMethod => return native.signature.text.into(),
        Role::New => return "($type, *args, **kwargs)".into(),
        Role::Function => "$module",
        Role::ClassMethod => "$type",
        _ => "$self",
    };
    match &native.signature.text[1..] {
        ")" => format!("({receiver}, /)"),
        rest if native.signature.positional_only > 0 => format!("({receiver}, {rest}"),
        rest => format!("({receiver}, /, {rest}"),
    }
}

macro_rules! introspection {
    ($table:ident, $class:ty, $kind:literal, |$this:ident| $name:expr, $doc:expr) => {
        #[methods($table)]
        impl $class {
            #[getter]
            fn __name__(&self) -> String {
                let $this = self;
                $name.to_string()
            }

            #[getter]
            fn __qualname__(&self) -> String {
                let $this = self;
                format!("{}.{}", self.owner.qualified_name(), $name)
            }

            #[getter]
            fn __objclass__(&self) -> Value {
                self.owner.to_value()
            }

            #[getter]
            fn __doc__(&self) -> Option<String> {
                let $this = self;
                $doc
            }

            #[method]
            fn __repr__(&self) -> String {
                let $this = self;
                format!("<{} '{}' of '{}' objects>", $kind, $name, self.owner.full_name())
            }

            #[method]
            fn __reduce__(&self, vm: &Vm) -> Result<(Value, (Value, String))> {
                let $this = self;
                // Looking it up again would bind it.
                if self.class().is(ClassMethodDescriptor::declared_type()) {
                    return Err(vm.type_error("cannot pickle 'classmethod_descriptor' object"));
                }
                Ok((builtin(vm, "getattr")?, (self.owner.to_value(), $name.to_string())))
            }
        }
    };
    ($table:ident, $signature:ident, $class:ty, $kind:literal) => {
        introspection!($table, $class, $kind, |this| this.native.name(), documentation(this.native));

        #[methods($signature)]
        impl $class {
            #[getter]
            fn __text_signature__(&self) -> String {
                text_signature(self.native)
            }
        }
    };
}

introspection!(METHOD, METHOD_SIGNATURE, MethodDescriptor, "method");
introspection!(SLOT, SLOT_SIGNATURE, SlotWrapper, "slot wrapper");
introspection!(CLASS_METHOD, CLASS_METHOD_SIGNATURE, ClassMethodDescriptor, "method");
introspection!(GET_SET, GetSet, "attribute", |this| this.getter.name(), documentation(this.getter));
introspection!(MEMBER, Member, "member", |_this| _this.name, None);
