//! `#[class]`: the header field, the static type and the traversal.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{Error, Expr, Fields, ItemStruct, LitStr, Result, parse_quote};

use crate::definition::documentation;

pub fn expand(options: TokenStream, mut item: ItemStruct) -> Result<TokenStream> {
    let mut name: Option<LitStr> = None;
    let mut settings = Vec::new();
    let mut flags = Vec::new();
    let (mut traced, mut own_trace) = (false, false);
    let mut subclass_flag = quote!(0);
    let mut export = None;
    syn::meta::parser(|option| {
        let key = option.path.require_ident()?.to_string();
        match key.as_str() {
            "name" => name = Some(option.value()?.parse()?),
            "methods" => {
                let tables: Expr = option.value()?.parse()?;
                settings.push(quote!(definitions: || #tables.to_vec()));
            }
            "base" => {
                let base: syn::Type = option.value()?.parse()?;
                settings.push(quote!(base: Some(<#base as ::imugi_core::Object>::declared_type)));
            }
            "flag" => {
                let flag: syn::Ident = option.value()?.parse()?;
                subclass_flag = quote!(::imugi_core::type_flags::#flag);
                flags.push(flag);
            }
            "size" | "item_size" => {
                let (field, size) = (&option.path, option.value()?.parse::<Expr>()?);
                settings.push(quote!(#field: #size));
            }
            "export" => {
                let symbol: syn::LitStr = option.value()?.parse()?;
                export = Some(quote!(#[unsafe(export_name = #symbol)]));
            }
            "own_trace" => (traced, own_trace) = (true, true),
            "gc" => traced = true,
            "dict" | "weakrefs" => {
                traced = true;
                flags.push(format_ident!("MANAGED_{}", key.to_uppercase()));
            }
            "subclassable" | "keyed" | "sequence" | "mapping" | "match_self" | "method_descriptor" => {
                flags.push(format_ident!("{}", key.to_uppercase()));
            }
            _ => return Err(option.error("unknown class option")),
        }
        Ok(())
    })
    .parse2(options)?;
    let name = name.ok_or_else(|| Error::new_spanned(&item.ident, "a class needs a name"))?;
    let Fields::Named(fields) = &mut item.fields else {
        return Err(Error::new_spanned(&item.ident, "a class needs named fields"));
    };

    let mut traced_fields = Vec::new();
    for field in &mut fields.named {
        let count = field.attrs.len();
        field.attrs.retain(|attribute| !attribute.path().is_ident("untraced"));
        if traced && field.attrs.len() == count {
            traced_fields.push(field.ident.clone());
        }
    }
    fields.named.insert(0, parse_quote!(pub head: ::imugi_core::Header));
    if traced {
        flags.push(format_ident!("HAVE_GC"));
    }

    let ident = &item.ident;
    let doc = documentation(&item.attrs);
    let trace = (!own_trace).then(|| {
        quote! {
            impl ::imugi_core::Trace for #ident {
                fn trace(&self, _visitor: &mut ::imugi_core::Visitor<'_>) {
                    #(::imugi_core::Trace::trace(&self.#traced_fields, _visitor);)*
                }
                fn clear_references(&self) {
                    #(::imugi_core::Trace::clear_references(&self.#traced_fields);)*
                }
            }
        }
    });
    Ok(quote! {
        #[repr(C)]
        #item
        #trace
        const _: () = {
            static SPEC: ::imugi_core::TypeSpec = ::imugi_core::TypeSpec {
                name: #name,
                doc: #doc,
                flags: 0 #(| ::imugi_core::type_flags::#flags)*,
                #(#settings,)*
                ..::imugi_core::TypeSpec::of::<#ident>()
            };
            #export
            static TYPE: ::imugi_core::Type = ::imugi_core::Type::builtin(&SPEC);
            unsafe impl ::imugi_core::Object for #ident {
                const TRACED: bool = #traced;
                const SUBCLASS_FLAG: u64 = #subclass_flag;
                #[inline(always)]
                fn declared_type() -> &'static ::imugi_core::Type {
                    &TYPE
                }
            }
        };
    })
}
