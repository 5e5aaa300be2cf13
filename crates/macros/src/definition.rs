//! `#[methods]` and `#[function]`: a static definition and a thin shim for each builtin.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{Attribute, Error, FnArg, Ident, ImplItem, ItemFn, ItemImpl, LitStr, Meta, Result, Signature, parse_quote};

use crate::signature::{self, Kind, Parameter};

const ROLES: [(&str, &str); 5] = [
    ("method", "Method"),
    ("class_method", "ClassMethod"),
    ("static_method", "StaticMethod"),
    ("getter", "Getter"),
    ("setter", "Setter"),
];

pub fn documentation(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => syn::parse2::<LitStr>(pair.value.to_token_stream()).ok(),
        _ => None,
    });
    lines.map(|line| line.value().trim().to_owned()).collect::<Vec<_>>().join("\n")
}

fn type_name(ty: &syn::Type) -> String {
    match ty {
        syn::Type::Reference(reference) => type_name(&reference.elem),
        syn::Type::Slice(_) => "[]".into(),
        syn::Type::Path(path) => path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default(),
        _ => String::new(),
    }
}

/// The signature of a function that declares none: its parameters are positional only.
fn implied_signature(inputs: &[(String, String)]) -> String {
    let (mut named, mut rest) = (Vec::new(), Vec::new());
    for (name, ty) in inputs {
        match ty.as_str() {
            "Args" => rest.push("*args, **kwargs".to_owned()),
            "[]" => rest.push(format!("*{name}")),
            "Keywords" => rest.push(format!("**{name}")),
            "Option" => named.push(format!("{name}=<unrepresentable>")),
            _ => named.push(name.clone()),
        }
    }
    if !named.is_empty() {
        named.push("/".into());
    }
    format!("({})", [named, rest].concat().join(", "))
}

/// The expression for the named parameter at `index`, and any statement that must come before it.
fn named_argument(parameter: &Parameter, index: usize, ty: &str) -> Option<(TokenStream, TokenStream)> {
    let convert = quote!(::imugi_core::FromArgument::from_argument(vm, value, NATIVE.signature.parameter(#index))?);
    let Some(default) = &parameter.default else {
        return Some((quote!(), quote!({ let value = unsafe { bound[#index].unwrap_unchecked() }; #convert })));
    };
    if ty == "Option" {
        let given = (default == "None").then(|| quote!(if !value.is_none()));
        return Some((quote!(), quote!(match bound[#index] { Some(value) #given => Some(#convert), _ => None })));
    }
    let (holder, default) = (format_ident!("default_{index}"), signature::default_value(default)?);
    let value = quote!(match bound[#index] { Some(value) => value, None => { #holder = #default; &#holder } });
    Some((quote!(let #holder;), quote!({ let value = #value; #convert })))
}

/// An expression of type `&'static Native`.
fn native(
    role: &str,
    options: TokenStream,
    function: &Signature,
    attributes: &[Attribute],
    path: &TokenStream,
    owner: Option<&syn::Type>,
) -> Result<TokenStream> {
    let mut name = function.ident.unraw().to_string();
    if role == "Setter" {
        name = name.trim_start_matches("set_").into();
    }
    let mut declared = None;
    syn::meta::parser(|option| {
        let text = option.value()?.parse::<LitStr>()?.value();
        match option.path.require_ident()?.to_string().as_str() {
            "name" => name = text,
            "signature" => declared = Some(text),
            _ => return Err(option.error("unknown option")),
        }
        Ok(())
    })
    .parse2(options)?;
    let role = if name == "__new__" { "New" } else { role };

    // The receiver and the thread state are filled in here; the rest are Python's parameters.
    let mut arguments: Vec<Option<TokenStream>> = Vec::new();
    let mut inputs = Vec::new();
    let mut wants_receiver = matches!(role, "Method" | "ClassMethod" | "New" | "Getter" | "Setter");
    for input in &function.inputs {
        let FnArg::Typed(typed) = input else {
            wants_receiver = false;
            arguments.push(Some(quote!(unsafe { receiver.cast::<#owner>() })));
            continue;
        };
        let ty = type_name(&typed.ty);
        arguments.push(if ty == "Vm" {
            Some(quote!(vm))
        } else if std::mem::take(&mut wants_receiver) {
            Some(if ty == "Value" {
                quote!(receiver)
            } else {
                quote!(unsafe { receiver.cast::<::imugi_core::Type>() })
            })
        } else {
            inputs.push((typed.pat.to_token_stream().to_string().trim_start_matches('_').to_owned(), ty));
            None
        });
    }

    let text = declared.unwrap_or_else(|| implied_signature(&inputs));
    let fail = |message: &str| Error::new_spanned(&function.ident, message);
    let parameters = signature::parse(&text).ok_or_else(|| fail("a signature is in parentheses"))?;
    let is_raw = matches!(&inputs[..], [(_, ty)] if ty == "Args");
    if !is_raw && parameters.len() != inputs.len() {
        return Err(fail("the signature and the function have different numbers of parameters"));
    }
    let has = |kind| parameters.iter().any(|parameter| parameter.kind == kind);
    let named: Vec<_> =
        parameters.iter().filter(|each| !matches!(each.kind, Kind::Rest | Kind::RestKeywords)).collect();
    let names = named.iter().map(|parameter| &parameter.name);
    let positional_only = named.iter().filter(|parameter| parameter.kind == Kind::PositionalOnly).count();
    let positional = named.iter().filter(|parameter| parameter.kind != Kind::KeywordOnly).count();
    let required =
        named.iter().enumerate().map(|(index, each)| u32::from(each.default.is_none()) << index).sum::<u32>();
    let (rest, rest_keywords, count) = (has(Kind::Rest), has(Kind::RestKeywords), named.len());

    let mut setup = quote!();
    let mut values = Vec::new();
    if is_raw {
        values.push(quote!(args));
    } else {
        setup = quote!(let bound = NATIVE.signature.bind::<#count, #positional, #required>(vm, receiver, args)?;);
        let mut index = 0;
        for (parameter, (_, ty)) in parameters.iter().zip(&inputs) {
            values.push(match parameter.kind {
                Kind::Rest => quote!(args.positional().get(#positional..).unwrap_or_default()),
                Kind::RestKeywords => quote!(NATIVE.signature.other_keywords(args)),
                _ => {
                    let (before, value) = named_argument(parameter, index, ty)
                        .ok_or_else(|| fail("a default that is not a literal needs an `Option` parameter"))?;
                    setup.extend(before);
                    index += 1;
                    value
                }
            });
        }
    }
    let mut values = values.into_iter();
    let arguments = arguments.into_iter().map(|argument| argument.or_else(|| values.next()));
    let finish = match (name.as_str(), role) {
        ("__next__", "Method") => quote!(::imugi_core::native::next_result(result)),
        _ => quote!(::imugi_core::IntoValue::into_result(result, vm)),
    };
    let (role, doc) = (format_ident!("{role}"), documentation(attributes));
    Ok(quote!({
        static NATIVE: ::imugi_core::Native = ::imugi_core::Native {
            role: ::imugi_core::native::Role::#role,
            function: shim,
            doc: #doc,
            signature: ::imugi_core::native::Signature {
                name: #name,
                text: #text,
                parameters: &[#(#names),*],
                positional_only: #positional_only,
                positional: #positional,
                required: #required,
                rest: #rest,
                rest_keywords: #rest_keywords,
            },
        };
        #[allow(unused, clippy::all)]
        unsafe extern "C" fn shim(
            vm: &::imugi_core::Vm,
            receiver: &::imugi_core::Value,
            values: *const ::imugi_core::Value,
            count: usize,
            names: Option<&::imugi_core::Tuple>,
        ) -> ::imugi_core::Result<::imugi_core::Value> {
            let args = unsafe { ::imugi_core::Args::from_raw(values, count, names) };
            #setup
            let result = #path(#(#arguments),*);
            #finish
        }
        &NATIVE
    }))
}

/// The block becomes a private trait's implementation, so that any crate can give any class methods.
pub fn expand_methods(table: &Ident, mut block: ItemImpl) -> Result<TokenStream> {
    let owner = (*block.self_ty).clone();
    let trait_name = format_ident!("{table}_TRAIT");
    let (mut natives, mut declarations) = (Vec::new(), Vec::new());
    for item in &mut block.items {
        let ImplItem::Fn(function) = item else {
            return Err(Error::new_spanned(item, "only functions belong here"));
        };
        function.vis = syn::Visibility::Inherited;
        let mut declaration = function.sig.clone();
        for input in &mut declaration.inputs {
            if let FnArg::Typed(typed) = input {
                typed.pat = parse_quote!(_);
            }
        }
        declarations.push(declaration);
        let ident = &function.sig.ident;
        let path = quote!(<#owner as #trait_name>::#ident);
        for attribute in std::mem::take(&mut function.attrs) {
            let Some((_, role)) = ROLES.iter().find(|(name, _)| attribute.path().is_ident(name)) else {
                function.attrs.push(attribute);
                continue;
            };
            let options = attribute.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
            natives.push(native(role, options, &function.sig, &function.attrs, &path, Some(&owner))?);
        }
    }
    let items = &block.items;
    Ok(quote! {
        #[allow(non_camel_case_types, non_snake_case, clippy::too_many_arguments, clippy::wrong_self_convention)]
        trait #trait_name { #(#declarations;)* }
        impl #trait_name for #owner { #(#items)* }
        pub static #table: &[&::imugi_core::Native] = &[#(#natives),*];
    })
}

/// The definition lives in a type of the function's name, so that both are imported together.
pub fn expand_function(options: TokenStream, function: &ItemFn) -> Result<TokenStream> {
    let (ident, visibility) = (&function.sig.ident, &function.vis);
    let native = native("Function", options, &function.sig, &function.attrs, &quote!(#ident), None)?;
    Ok(quote! {
        #[allow(clippy::too_many_arguments)]
        #function
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility enum #ident {}
        impl #ident {
            pub const NATIVE: &'static ::imugi_core::Native = #native;
        }
    })
}
