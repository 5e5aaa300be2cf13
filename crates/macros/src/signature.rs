//! Parses the Python signatures that builtins declare.

use proc_macro2::TokenStream;
use quote::quote;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    PositionalOnly,
    Either,
    KeywordOnly,
    Rest,
    RestKeywords,
}

pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    pub default: Option<String>,
}

/// Splits at the commas that are outside quotes and brackets.
fn split_parameters(text: &str) -> Vec<&str> {
    let (mut quoted, mut depth) = (false, 0);
    text.split(|character| {
        match character {
            '\'' => quoted = !quoted,
            '(' if !quoted => depth += 1,
            ')' if !quoted => depth -= 1,
            _ => {}
        }
        character == ',' && !quoted && depth == 0
    })
    .map(str::trim)
    .filter(|part| !part.is_empty())
    .collect()
}

pub fn parse(text: &str) -> Option<Vec<Parameter>> {
    let mut parameters: Vec<Parameter> = Vec::new();
    let mut kind = Kind::Either;
    for part in split_parameters(text.strip_prefix('(')?.strip_suffix(')')?) {
        if part == "/" {
            parameters.iter_mut().for_each(|parameter| parameter.kind = Kind::PositionalOnly);
        } else if let Some(name) = part.strip_prefix("**") {
            parameters.push(Parameter { name: name.into(), kind: Kind::RestKeywords, default: None });
        } else if let Some(name) = part.strip_prefix('*') {
            kind = Kind::KeywordOnly;
            if !name.is_empty() {
                parameters.push(Parameter { name: name.into(), kind: Kind::Rest, default: None });
            }
        } else {
            let (name, default) = part.split_once('=').map_or((part, None), |(name, value)| (name, Some(value.into())));
            parameters.push(Parameter { name: name.into(), kind, default });
        }
    }
    Some(parameters)
}

/// An expression for the value of a literal default.
pub fn default_value(literal: &str) -> Option<TokenStream> {
    Some(match literal {
        "None" => quote!(::imugi_core::Value::none()),
        "True" => quote!(::imugi_core::Value::from(true)),
        "False" => quote!(::imugi_core::Value::from(false)),
        // It only ever stands for "past the end", as the largest immediate does without an allocation.
        "sys.maxsize" => quote!(::imugi_core::Value::from(i64::MAX >> 1)),
        "()" => quote!(::imugi_core::Value::from(::imugi_core::Tuple::empty())),
        _ => {
            if let Some(text) = literal.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
                let text = text.replace("\\n", "\n");
                quote!(::imugi_core::Value::from(::imugi_core::name!(#text)))
            } else if let Some(octal) = literal.strip_prefix("0o") {
                let number = i64::from_str_radix(octal, 8).ok()?;
                quote!(::imugi_core::Value::from(#number))
            } else if let Ok(number) = literal.parse::<i64>() {
                quote!(::imugi_core::Value::from(#number))
            } else {
                let number = literal.parse::<f64>().ok()?;
                quote!(::imugi_core::Value::from(#number))
            }
        }
    })
}
