//! Seeded properties of the conversions, and known Python results.

use imugi_numeric::format::{self, Context, Locale, Spec, percent::Directive};
use imugi_numeric::int::ByteOrder;
use imugi_numeric::{Complex, IBig, Result, float, hash, int};
use imugi_text::{Text, TextBuilder};

fn formatted(spec: &str, write: impl Fn(&mut TextBuilder, &Spec) -> Result<()>) -> String {
    let mut out = TextBuilder::new();
    match Spec::parse(Text::ascii(spec), "number").and_then(|spec| write(&mut out, &spec)) {
        Ok(()) => out.to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn floats_survive_every_exact_form() {
    let mut random = fastrand::Rng::with_seed(1);
    for value in (0..5000).map(|_| f64::from_bits(random.u64(..))).filter(|value| value.is_finite()) {
        assert_eq!(float::parse(Text::ascii(&float::repr(value))), Ok(value));
        assert_eq!(float::from_hex(Text::ascii(&float::to_hex(value))), Ok(value));
        let (numerator, denominator) = float::as_integer_ratio(value).unwrap();
        assert_eq!(int::true_div(&numerator, &denominator), Ok(value));
        if denominator.is_one() {
            assert_eq!(hash::hash_big(&numerator), hash::hash_f64(value, 0));
            assert!(int::compare_f64(&(numerator + 1), value).unwrap().is_gt());
        }
    }
}

#[test]
fn big_integers_agree_with_machine_integers() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..5000 {
        let value = random.i128(..) >> random.u32(..127);
        let big = IBig::from(value);
        assert_eq!(int::to_f64(&big), Ok(value as f64));
        assert_eq!(int::parse(int::to_radix(&big, 16).as_text(), 0, 0).as_ref(), Ok(&big));
        let mut bytes = [0; 16];
        int::to_bytes(&big, &mut bytes, ByteOrder::Big, true).unwrap();
        assert_eq!(bytes, value.to_be_bytes());
        assert_eq!(int::from_bytes(&bytes, ByteOrder::Big, true), big);
    }
}

#[test]
fn rounding_and_division_follow_python() {
    assert_eq!([2.675, 0.125, 0.375].map(|value| float::round(value, 2).unwrap()), [2.67, 0.12, 0.38]);
    assert_eq!(float::round(250.0, -2), Ok(200.0));
    assert_eq!(float::div_mod(-7.0, 2.0), Ok((-4.0, 1.0)));
    assert_eq!(int::div_mod_i64(7, -2), Some((-4, -1)));
    assert_eq!(int::pow_mod(&38.into(), &(-1).into(), &97.into()), Ok(23.into()));
    assert_eq!(int::shift_left(&IBig::ONE, &(1u64 << 63).into()).unwrap_err().message, "too many digits in integer");
    assert_eq!(float::pow(-8.0, 0.5), Ok(None));
    assert_eq!([1e16, 1e-5, -0.0].map(float::repr), ["1e+16", "1e-05", "-0.0"]);
}

#[test]
fn complex_numbers_keep_their_infinities() {
    let value = Complex::parse(Text::ascii(" (inf+nanj) ")).unwrap();
    assert_eq!((value * Complex::new(1.0, 1.0)).repr(), "(inf+infj)");
    assert_eq!((Complex::new(f64::INFINITY, 1.0) * 2.0).repr(), "(inf+2j)");
    assert_eq!(Complex::new(0.0, 1.0).pow(2.0.into()).unwrap().repr(), "(-1+0j)");
}

#[test]
fn format_specs() {
    let context = Context::new("number");
    let float = |value, spec| formatted(spec, |out, spec| format::format_f64(out, value, spec, &context));
    let int = |value, spec| formatted(spec, |out, spec| format::format_i64(out, value, spec, &context));
    assert_eq!(float(1234.56789, "020,.7,e"), "00,001.234,567,9e+03");
    assert_eq!(float(-0.001, "z.1f"), "0.0");
    assert_eq!(float(123.0, ".3"), "1.23e+02");
    assert_eq!(int(-0xabcde, "*^#14_X"), "**-0XA_BCDE***");
    assert_eq!(int(1, ",x"), "Cannot specify ',' with 'x'.");
    let locale = Locale { thousands_separator: Text::ascii("'"), grouping: &[3, 2], ..Locale::C };
    let indian = Context { locale, ..context };
    assert_eq!(formatted("n", |out, spec| format::format_i64(out, 12345678, spec, &indian)), "1'23'45'678");
}

#[test]
fn percent_directives() {
    let directive = Directive::parse(b"%(a(b))#10.5x!", 1).unwrap();
    assert_eq!((directive.key, directive.end), (Some(Text::ascii("a(b)")), 13));
    let mut out = TextBuilder::new();
    directive.options.write_i64(&mut out, -3, 'x').unwrap();
    assert_eq!(out.to_string(), "  -0x00003");
}
