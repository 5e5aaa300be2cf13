//! The introspection of the descriptors in builtin types' dicts.

use imugi_core::native::Role;
use imugi_core::*;

use crate::support::builtin;

pub fn documentation(native: &Native) -> Option<&'static str> {
    Some(native.doc).filter(|doc| !doc.is_empty())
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
            fn __doc__(&self) -> Option<&'static str> {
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
