//! The registry of codecs and error handlers.

use imugi_scalars::codecs;

use super::call_module;
use super::codecs::{codec, handler};
use crate::prelude::*;

fn run_codec(vm: &Vm, function: &str, object: Ref, encoding: Option<CText>, errors: Option<CText>) -> Result<Value> {
    let [encoding, errors] = [codec(encoding), handler(errors)].map(|name| Str::new(vm, &name).into());
    call_module(vm, "_codecs", function, &[object.value(), encoding, errors])
}

#[api(also = "PyUnicode_AsEncodedObject PyUnicode_AsEncodedUnicode")]
fn PyCodec_Encode(vm: &Vm, object: Ref, encoding: Option<CText>, errors: Option<CText>) -> Result<Value> {
    run_codec(vm, "encode", object, encoding, errors)
}

#[api(also = "PyUnicode_AsDecodedObject PyUnicode_AsDecodedUnicode")]
fn PyCodec_Decode(vm: &Vm, object: Ref, encoding: Option<CText>, errors: Option<CText>) -> Result<Value> {
    run_codec(vm, "decode", object, encoding, errors)
}

#[api]
fn PyCodec_KnownEncoding(vm: &Vm, encoding: CText) -> bool {
    super::quietly(vm, || codecs::lookup(vm, &encoding.lossy())).is_some()
}

#[api]
fn PyCodec_Register(vm: &Vm, search: Ref) -> Result<()> {
    call_module(vm, "_codecs", "register", &[search.owned()]).map(drop)
}

#[api]
fn PyCodec_Unregister(vm: &Vm, search: Ref) -> Result<()> {
    call_module(vm, "_codecs", "unregister", &[search.owned()]).map(drop)
}

#[api]
fn PyCodec_RegisterError(vm: &Vm, name: CText, handler: Ref) -> Result<()> {
    call_module(vm, "_codecs", "register_error", &[name.to_str(vm)?.into(), handler.owned()]).map(drop)
}

#[api]
fn PyCodec_LookupError(vm: &Vm, name: Option<CText>) -> Result<Value> {
    call_module(vm, "_codecs", "lookup_error", &[Str::new(vm, &handler(name)).into()])
}

macro_rules! handlers {
    ($($function:ident $name:literal;)*) => {$(
        #[api]
        fn $function(vm: &Vm, error: Ref) -> Result<Value> {
            call_module(vm, "codecs", $name, &[error.owned()])
        }
    )*};
}

handlers! {
    PyCodec_StrictErrors "strict_errors";
    PyCodec_IgnoreErrors "ignore_errors";
    PyCodec_ReplaceErrors "replace_errors";
    PyCodec_XMLCharRefReplaceErrors "xmlcharrefreplace_errors";
    PyCodec_BackslashReplaceErrors "backslashreplace_errors";
    PyCodec_NameReplaceErrors "namereplace_errors";
}

fn part(vm: &Vm, getter: &str, encoding: CText) -> Result<Value> {
    call_module(vm, "codecs", getter, &[encoding.to_str(vm)?.into()])
}

fn instance(vm: &Vm, getter: &str, encoding: CText, stream: Option<Ref>, errors: Option<CText>) -> Result<Value> {
    let args: Vec<_> = stream.map(Ref::owned).into_iter().chain(errors.map(|errors| errors.to_name().into())).collect();
    vm.call(&part(vm, getter, encoding)?, &args)
}

#[api]
fn PyCodec_Encoder(vm: &Vm, encoding: CText) -> Result<Value> {
    part(vm, "getencoder", encoding)
}

#[api]
fn PyCodec_Decoder(vm: &Vm, encoding: CText) -> Result<Value> {
    part(vm, "getdecoder", encoding)
}

#[api]
fn PyCodec_IncrementalEncoder(vm: &Vm, encoding: CText, errors: Option<CText>) -> Result<Value> {
    instance(vm, "getincrementalencoder", encoding, None, errors)
}

#[api]
fn PyCodec_IncrementalDecoder(vm: &Vm, encoding: CText, errors: Option<CText>) -> Result<Value> {
    instance(vm, "getincrementaldecoder", encoding, None, errors)
}

#[api]
fn PyCodec_StreamReader(vm: &Vm, encoding: CText, stream: Ref, errors: Option<CText>) -> Result<Value> {
    instance(vm, "getreader", encoding, Some(stream), errors)
}

#[api]
fn PyCodec_StreamWriter(vm: &Vm, encoding: CText, stream: Ref, errors: Option<CText>) -> Result<Value> {
    instance(vm, "getwriter", encoding, Some(stream), errors)
}
