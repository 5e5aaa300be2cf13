//! Attributes that declare builtin classes, methods and modules. `imugi_core::native` describes their use.

mod api;
mod class;
mod definition;
mod signature;

use proc_macro::TokenStream;
use syn::parse_macro_input;

fn finish(result: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a struct the layout of a builtin type.
#[proc_macro_attribute]
pub fn class(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(class::expand(options.into(), parse_macro_input!(item)))
}

/// `#[methods(TABLE)] impl T { .. }` lists the marked functions in a static named `TABLE`.
#[proc_macro_attribute]
pub fn methods(table: TokenStream, item: TokenStream) -> TokenStream {
    finish(definition::expand_methods(&parse_macro_input!(table), parse_macro_input!(item)))
}

/// Makes a free function callable from Python; `functions![..]` lists it.
#[proc_macro_attribute]
pub fn function(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(definition::expand_function(options.into(), &parse_macro_input!(item)))
}

/// Exports a function of the C API under its own name, and under those in `also`. With `variadic`, its last parameter
/// is a `va_list`, and it is exported under those names with `...` in its place.
#[proc_macro_attribute]
pub fn api(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(api::expand(options.into(), &parse_macro_input!(item)))
}
