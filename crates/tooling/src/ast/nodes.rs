//! Generates each node's declaration and conversions from the table of nodes.

use imugi_core::{Result, Value};
use imugi_syntax::ast::*;

use super::classes::{Declaration, FieldType};
use super::convert::{Convert, Reader, Writer};
use super::validate::Validate;

macro_rules! declaration {
    ($name:expr, $base:literal, $is_located:literal $(, $field:ident: $type:ty)*) => {
        Declaration {
            name: $name,
            base: $base,
            fields: &[$((stringify!($field), <$type as Convert>::TYPE)),*],
            is_located: $is_located,
        }
    };
}

macro_rules! conversion {
    ($type:ty, $name:literal, |$this:ident, $writer:ident| $write:expr, |$reader:ident, $value:ident| $read:expr) => {
        impl<'a> Convert<'a> for $type {
            const TYPE: FieldType = FieldType::of($name);

            fn write(&self, $writer: &Writer<'_>) -> Result<Value> {
                let $this = self;
                $write
            }

            fn read($reader: Reader<'a>, $value: &Value) -> Result<Self> {
                $read
            }
        }
    };
}

macro_rules! generate {
    (
        plain { $($plain:ident $plain_name:literal { $($member:ident)* })* }
        sums { $($sum:ident $sum_name:literal { $($case:ident { $($a:ident: $a_type:ty),* })* })* }
        located_sums {
            $($node:ident $kind:ident $node_name:literal { $($variant:ident $({ $($b:ident: $b_type:ty),* })?)* })*
        }
        products { $($product:ident $product_name:literal { $($c:ident: $c_type:ty),* })* }
        located_products { $($located:ident $located_name:literal { $($d:ident: $d_type:ty),* })* }
    ) => {
        /// A base comes before its cases.
        pub static DECLARATIONS: &[Declaration] = Table::ALL;

        /// Gives the table's lifetime a scope.
        struct Table<'a>(std::marker::PhantomData<&'a ()>);

        impl<'a> Table<'a> {
            const ALL: &'static [Declaration] = &[
                $(declaration!($plain_name, "", false), $(declaration!(stringify!($member), $plain_name, false),)*)*
                $(
                    declaration!($sum_name, "", false),
                    $(declaration!(stringify!($case), $sum_name, false $(, $a: $a_type)*),)*
                )*
                $(
                    declaration!($node_name, "", true),
                    $(declaration!(stringify!($variant), $node_name, true $($(, $b: $b_type)*)?),)*
                )*
                $(declaration!($product_name, "", false $(, $c: $c_type)*),)*
                $(declaration!($located_name, "", true $(, $d: $d_type)*),)*
            ];
        }

        $(conversion!(
            $plain, $plain_name,
            |this, writer| writer.shared(match this { $($plain::$member => stringify!($member)),* }),
            |reader, value| Ok(match reader.case(value, $plain_name)?.name() {
                $(stringify!($member) => $plain::$member,)*
                _ => unreachable!("a sum has no other cases"),
            })
        );)*

        $(conversion!(
            $sum<'a>, $sum_name,
            |this, writer| match &writer.simplify(*this) {
                $($sum::$case { $($a),* } => writer.node(stringify!($case), &[$($a.write(writer)?),*], None),)*
            },
            |reader, value| {
                let mut fields = reader.case(value, $sum_name)?;
                Ok(match fields.name() {
                    $(stringify!($case) => $sum::$case { $($a: fields.next()?),* },)*
                    _ => unreachable!("a sum has no other cases"),
                })
            }
        );)*

        $(conversion!(
            $node<'a>, $node_name,
            |this, writer| match &writer.simplify(*this).kind {
                $($kind::$variant $({ $($b),* })? => {
                    writer.node(stringify!($variant), &[$($($b.write(writer)?),*)?], Some(this.span))
                })*
            },
            |reader, value| {
                let mut fields = reader.case(value, $node_name)?;
                let span = fields.span()?;
                let kind = match fields.name() {
                    $(stringify!($variant) => $kind::$variant $({ $($b: fields.next()?),* })?,)*
                    _ => unreachable!("a sum has no other cases"),
                };
                $node { kind, span }.validated(reader, fields.name())
            }
        );)*

        $(conversion!(
            $product<'a>, $product_name,
            |this, writer| writer.node($product_name, &[$(this.$c.write(writer)?),*], None),
            |reader, value| {
                let mut fields = reader.fields(value, reader.classes.named($product_name))?;
                $product { $($c: fields.next()?),* }.validated(reader, $product_name)
            }
        );)*

        $(conversion!(
            $located<'a>, $located_name,
            |this, writer| writer.node($located_name, &[$(this.$d.write(writer)?),*], Some(this.span)),
            |reader, value| {
                let mut fields = reader.fields(value, reader.classes.named($located_name))?;
                Ok($located { $($d: fields.next()?,)* span: fields.span()? })
            }
        );)*
    };
}

imugi_syntax::ast_nodes!(generate);
