//! `BufferedRWPair`.

use imugi_core::{Args, Field, Header, Obj, Result, Type, Value, Vm, class, methods};

use super::base::BufferedBase;
use super::buffered::{BufferedReader, BufferedWriter};

/// Buffers two raw streams, one to read and one to write.
#[class(name = "_io.BufferedRWPair", base = BufferedBase, methods = [METHODS, FORWARDED], subclassable, dict, weakrefs)]
pub struct BufferedPair {
    reader: Field<Option<Value>>,
    writer: Field<Option<Value>>,
}

fn side(vm: &Vm, side: &Field<Option<Value>>) -> Result<Value> {
    side.get().ok_or_else(|| vm.value_error("I/O operation on uninitialized object"))
}

macro_rules! forwarded {
    ($($side:ident: $($method:ident)*;)*) => {
        #[methods(FORWARDED)]
        impl BufferedPair {$($(
            #[method]
            fn $method(&self, vm: &Vm, args: &[Value]) -> Result<Value> {
                vm.call_method(&side(vm, &self.$side)?, imugi_core::name!(stringify!($method)), args)
            }
        )*)*}
    };
}

forwarded! {
    reader: read peek read1 readinto readinto1 readable;
    writer: write flush writable;
}

#[methods(METHODS)]
impl BufferedPair {
    #[method]
    fn __new__(class: &Type, vm: &Vm, _args: Args<'_>) -> Result<Obj<BufferedPair>> {
        vm.alloc_as(class, BufferedPair { head: Header::new(), reader: Field::empty(), writer: Field::empty() })
    }

    #[method(signature = "(reader, writer, buffer_size=131072, /)")]
    fn __init__(&self, vm: &Vm, reader: &Value, writer: &Value, buffer_size: isize) -> Result<()> {
        self.reader.set(Some(BufferedReader::over(vm, reader, buffer_size)?));
        self.writer.set(Some(BufferedWriter::over(vm, writer, buffer_size)?));
        Ok(())
    }

    #[method]
    fn close(&self, vm: &Vm) -> Result<Value> {
        let (reader, writer) = (side(vm, &self.reader)?, side(vm, &self.writer)?);
        super::finally(vm, call!(vm, writer.close()).map(drop), || call!(vm, reader.close()))
    }

    #[method]
    fn isatty(&self, vm: &Vm) -> Result<bool> {
        let (reader, writer) = (side(vm, &self.reader)?, side(vm, &self.writer)?);
        Ok(vm.is_true(&call!(vm, writer.isatty())?)? || vm.is_true(&call!(vm, reader.isatty())?)?)
    }

    #[getter]
    fn closed(&self, vm: &Vm) -> Result<bool> {
        super::is_closed(vm, &side(vm, &self.writer)?)
    }
}
