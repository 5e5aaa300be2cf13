//! Programs that `re._compiler` emits, with the results that Python gives for them.

use std::ops::Range;

use imugi_regex::{Anchor, MatchError, Matcher, Program, Request};
use imugi_text::{Text, TextBuilder};

struct Case {
    pattern: &'static str,
    words: &'static [u32],
    subject: &'static str,
    /// The groups of each match that `finditer` yields.
    matches: &'static [&'static [Option<Range<usize>>]],
}

#[rustfmt::skip]
const CASES: &[Case] = &[
    Case {
        pattern: r"(\w+)@(\w+)",
        words: &[14, 4, 0, 3, 4294967295, 17, 0, 24, 9, 1, 4294967295, 13, 4, 8, 14, 0, 1, 17, 1, 16, 64, 17, 2, 24, 9, 1, 4294967295, 13, 4, 8, 14, 0, 1, 17, 3, 1],
        subject: "é€ ab@cd x@",
        matches: &[&[Some(3..8), Some(3..5), Some(6..8)]],
    },
    Case {
        pattern: r"|a",
        words: &[14, 4, 0, 0, 1, 7, 3, 15, 7, 5, 16, 97, 15, 2, 0, 1],
        subject: "aa",
        matches: &[&[Some(0..0)], &[Some(0..1)], &[Some(1..1)], &[Some(1..2)], &[Some(2..2)]],
    },
    Case {
        pattern: r"(a|ab)*c",
        words: &[14, 4, 0, 1, 4294967295, 23, 19, 0, 4294967295, 17, 0, 16, 97, 7, 3, 15, 7, 5, 16, 98, 15, 2, 0, 17, 1, 18, 16, 99, 1],
        subject: "aabc",
        matches: &[&[Some(0..4), Some(1..3)]],
    },
    Case {
        pattern: r"(a*)*b",
        words: &[14, 4, 0, 1, 4294967295, 23, 14, 0, 4294967295, 17, 0, 24, 6, 0, 4294967295, 16, 97, 1, 17, 1, 18, 16, 98, 1],
        subject: "aab",
        matches: &[&[Some(0..3), Some(2..2)]],
    },
    Case {
        pattern: r"(a|b){2,3}?c",
        words: &[14, 4, 0, 3, 4, 23, 13, 2, 3, 17, 0, 13, 5, 22, 97, 98, 0, 17, 1, 19, 16, 99, 1],
        subject: "ababc",
        matches: &[&[Some(1..5), Some(3..4)]],
    },
    Case {
        pattern: r"(?>a+)b|(?:ab)++a",
        words: &[14, 4, 0, 2, 4294967295, 7, 15, 27, 9, 24, 6, 1, 4294967295, 16, 97, 1, 1, 16, 98, 15, 16, 14, 28, 7, 1, 4294967295, 16, 97, 16, 98, 1, 16, 97, 15, 2, 0, 1],
        subject: "ababa",
        matches: &[&[Some(0..2)], &[Some(2..4)]],
    },
    Case {
        pattern: r"(?<!x)(?=.b)a",
        words: &[14, 4, 0, 1, 1, 5, 5, 1, 16, 120, 1, 4, 6, 0, 2, 16, 98, 1, 16, 97, 1],
        subject: "xab ab",
        matches: &[&[Some(4..5)]],
    },
    Case {
        pattern: r"(?i)(k)\1",
        words: &[14, 4, 0, 2, 2, 17, 0, 40, 107, 17, 1, 38, 0, 1],
        subject: "kK",
        matches: &[&[Some(0..2), Some(0..1)]],
    },
    Case {
        pattern: r"(<)?a(?(1)>|$)",
        words: &[14, 4, 0, 1, 3, 23, 9, 0, 1, 17, 0, 16, 60, 17, 1, 18, 16, 97, 12, 0, 6, 16, 62, 15, 3, 6, 5, 1],
        subject: "<a> <a",
        matches: &[&[Some(0..3), Some(0..1)], &[Some(5..6), None]],
    },
    Case {
        pattern: r"(?m)^.*?\b;",
        words: &[14, 4, 0, 1, 4294967295, 6, 1, 26, 5, 0, 4294967295, 2, 1, 6, 10, 16, 59, 1],
        subject: "a;b;\nc;",
        matches: &[&[Some(0..2)], &[Some(5..7)]],
    },
];

#[test]
fn iteration_finds_what_python_finds() {
    let mut matcher = Matcher::new();
    for case in CASES {
        let groups = case.matches[0].len() - 1;
        let program = Program::new(case.words, groups).unwrap();
        let narrow = TextBuilder::from(case.subject);
        let wide: Vec<u32> = narrow.as_text().chars().collect();
        for subject in [narrow.as_text(), Text::Ucs4(&wide)] {
            let mut request = Request::new(subject, Anchor::Search);
            let mut found = Vec::new();
            while matcher.run(&program, request, &mut || true).unwrap() {
                found.push((0..=groups).map(|index| matcher.group(index)).collect::<Vec<_>>());
                request = request.after(matcher.group(0).unwrap());
            }
            assert_eq!(found, case.matches, "{}", case.pattern);
        }
    }
}

fn program(pattern: &str) -> Program {
    Program::new(CASES.iter().find(|case| case.pattern == pattern).unwrap().words, 1).unwrap()
}

#[test]
fn deep_backtracking_needs_no_native_stack() {
    let subject = "ab".repeat(200_000) + "c";
    let mut matcher = Matcher::new();
    let request = Request::new(Text::ascii(&subject), Anchor::Both);
    assert_eq!(matcher.run(&program("(a|ab)*c"), request, &mut || true), Ok(true));
    assert_eq!((matcher.group(1), matcher.last_index()), (Some(399_998..400_000), Some(1)));
}

#[test]
fn polling_interrupts_an_exponential_match() {
    let request = Request::new(Text::Latin1(&[b'a'; 80]), Anchor::Start);
    assert_eq!(Matcher::new().run(&program("(a*)*b"), request, &mut || false), Err(MatchError::Interrupted));
}

#[test]
fn damaged_programs_are_refused_or_match_within_the_subject() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut matcher = Matcher::new();
    for _ in 0..20_000 {
        let case = random.choice(CASES).unwrap();
        let mut words = case.words.to_vec();
        words[random.usize(..case.words.len())] = random.u32(..44);
        let Ok(program) = Program::new(&words, 2) else { continue };
        let subject = TextBuilder::from(case.subject);
        if matcher.run(&program, Request::new(subject.as_text(), Anchor::Search), &mut || false) == Ok(true) {
            assert!((0..3).filter_map(|index| matcher.group(index)).all(|span| span.end <= subject.len()));
        }
    }
}
