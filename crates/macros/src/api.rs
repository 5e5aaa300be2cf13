//! `#[api]`: the symbols by which C calls a function of the C API.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{FnArg, ItemFn, LitStr, Result, ReturnType};

pub fn expand(options: TokenStream, item: &ItemFn) -> Result<TokenStream> {
    let (ident, mut variadic) = (&item.sig.ident, None);
    let mut symbols = vec![ident.to_string()];
    syn::meta::parser(|option| {
        let text = option.value()?.parse::<LitStr>()?.value();
        match option.path.require_ident()?.to_string().as_str() {
            "also" => symbols.extend(text.split_whitespace().map(String::from)),
            "variadic" => variadic = Some(text),
            _ => return Err(option.error("unknown option")),
        }
        Ok(())
    })
    .parse2(options)?;

    let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
    for (index, input) in item.sig.inputs.iter().enumerate() {
        let FnArg::Typed(input) = input else { continue };
        let (pattern, ty, name) = (&input.pat, &input.ty, format_ident!("argument{index}"));
        if quote!(#pattern).to_string() == "vm" {
            arguments.push(quote!(::imugi_core::Vm::current()));
        } else {
            parameters.push(quote!(#name: #ty));
            arguments.push(quote!(#name));
        }
    }
    let result = match &item.sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => quote!(#ty),
    };
    // A function that takes a `va_list` and that C has no name for is only exported with its `...`.
    let is_hidden = variadic.as_ref().is_some_and(|names| names.split_whitespace().any(|name| *ident == name));
    let entries = symbols.iter().enumerate().map(|(index, symbol)| {
        let name = if index == 0 { format_ident!("entry") } else { format_ident!("entry{index}") };
        let export = (!is_hidden).then(|| quote!(#[unsafe(export_name = #symbol)]));
        quote! {
            #export
            pub unsafe extern "C" fn #name(#(#parameters),*) -> <#result as crate::boundary::Outcome>::C {
                crate::boundary::Outcome::into_c(#ident(#(#arguments),*))
            }
        }
    });
    let fixed = parameters.len().saturating_sub(1);
    let trampolines = variadic.iter().flat_map(|names| names.split_whitespace());
    let ItemFn { attrs, sig, block, .. } = item;
    Ok(quote! {
        #[allow(non_snake_case, clippy::too_many_arguments)]
        #(#attrs)*
        pub(crate) #sig #block
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        pub(crate) struct #ident {}
        #[allow(unused_unsafe, clippy::unused_unit)]
        impl #ident { #(#entries)* }
        #(crate::boundary::variadic!(#trampolines, #fixed, #ident::entry);)*
    })
}
