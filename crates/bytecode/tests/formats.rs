//! The codecs agree with each other, and refuse or survive bytes that no compiler wrote.

use imugi_bytecode::*;

/// A seeded generator of numbers below a bound.
fn random(mut state: u64) -> impl FnMut(u32) -> u32 {
    move |bound| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as u32 % bound
    }
}

#[test]
fn locations_round_trip() {
    let mut below = random(1);
    let (mut writer, mut expected, mut line) = (LocationWriter::new(500), Vec::new(), 500);
    for _ in 0..2000 {
        line = (line + below(7) as i32 - 3).max(0);
        let column = below(160) as i32;
        let location = match below(8) {
            0 => Location::NONE,
            1 => Location { line, end_line: line, ..Location::NONE },
            2 => Location { line, end_line: line + below(100) as i32, column, end_column: below(5000) as i32 },
            _ => Location { line, end_line: line, column, end_column: column + below(24) as i32 },
        };
        let units = below(20);
        writer.push(location, units);
        expected.extend((0..units).map(|_| location));
    }
    let table = writer.finish();
    assert_eq!(positions(&table, 500).collect::<Vec<_>>(), expected);
    for range in lines(&table, 500).take(100) {
        assert!(expected[range.start as usize..range.end as usize].iter().all(|unit| unit.known_line() == range.line));
        assert_eq!(line_for(&table, 500, range.start), range.line);
    }
}

#[test]
fn exception_entries_round_trip() {
    let mut below = random(2);
    let entries: Vec<_> = (0..500)
        .map(|index| {
            let start = below(1 << (index % 28));
            ExceptionEntry {
                start,
                end: start + below(9000),
                target: below(1 << 20),
                depth: below(99),
                lasti: index % 2 == 0,
            }
        })
        .collect();
    assert_eq!(exception_entries(&encode_exception_table(&entries)).collect::<Vec<_>>(), entries);
}

#[test]
fn prefixes_and_caches_are_folded_into_instructions() {
    let code = [Opcode::ExtendedArg as u8, 1, Opcode::LoadConst as u8, 2, Opcode::JumpBackward as u8, 4, 0, 0];
    let decoded: Vec<_> = instructions(&code).map(Result::unwrap).collect();
    assert_eq!(decoded[0], Instruction { start: 0, index: 1, opcode: Opcode::LoadConst, arg: 258, next: 2 });
    assert_eq!((decoded.len(), decoded[1].jump_target()), (2, Some(0)));
}

#[test]
fn malformed_code_is_an_error() {
    let reason = |code: &[u8]| instructions(code).find_map(Result::err).map(|error| error.reason);
    assert_eq!(reason(&[Opcode::Nop as u8]), Some("truncated instruction"));
    assert_eq!(reason(&[200, 0]), Some("unknown opcode"));
    assert_eq!(reason(&[Opcode::Call as u8, 0]), Some("truncated inline cache"));
    assert_eq!(reason(&[Opcode::JumpForward as u8, 9]), Some("jump out of range"));
}

#[test]
fn arbitrary_tables_decode_to_bounded_output() {
    let mut below = random(3);
    for _ in 0..2000 {
        let table: Vec<u8> = (0..below(40)).map(|_| below(256) as u8).collect();
        assert!(positions(&table, u32::MAX).count() <= 8 * table.len());
        assert!(exception_entries(&table).count() <= table.len() / 4);
    }
}

#[test]
fn marshal_shares_repeated_strings_and_splits_big_integers() {
    let consts = vec!["spam".into(), Constant::from(-(1 << 31) - 1), "spam".into()];
    let bytes = marshal::write_code(&CodeUnit { consts, ..CodeUnit::default() });
    let expected = b")\x03\xda\x04spaml\xfd\xff\xff\xff\x01\x00\x00\x00\x02\x00r\x00\x00\x00\x00";
    assert_eq!(&bytes[bytes.len() - 14 - expected.len()..][..expected.len()], expected);
}
