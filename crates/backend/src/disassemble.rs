//! Machine code as text.

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, OpKind};

/// One instruction, in Intel's syntax.
pub struct Disassembled {
    pub offset: usize,
    pub length: usize,
    pub text: String,
    /// The offset that it jumps to.
    pub target: Option<usize>,
    /// The 64-bit constant that it names, in itself or among the code's constants. It may be an address.
    pub constant: Option<u64>,
    /// The offset of that constant, if it is among the code's.
    pub pooled_at: Option<usize>,
}

/// Decodes `code[..length]`. The rest is the constants that follow the instructions.
pub fn disassemble(code: &[u8], length: usize) -> Vec<Disassembled> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    let describe = |instruction: iced_x86::Instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        let has = |kind| instruction.op_kinds().any(|own| own == kind);
        let pooled_at = instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address() as usize);
        let pooled = pooled_at.and_then(|offset| code.get(offset..)?.first_chunk().copied());
        let kinds = [OpKind::Immediate64, OpKind::Immediate32, OpKind::Immediate32to64];
        let immediate = kinds.into_iter().any(has).then(|| instruction.immediate(instruction.op_count() - 1));
        Disassembled {
            offset: instruction.ip() as usize,
            length: instruction.len(),
            text,
            target: has(OpKind::NearBranch64).then(|| instruction.near_branch64() as usize),
            constant: pooled.map(u64::from_le_bytes).or(immediate),
            pooled_at,
        }
    };
    Decoder::new(64, &code[..length], DecoderOptions::NONE).into_iter().map(describe).collect()
}

#[test]
fn instructions_name_their_targets_and_constants() {
    let mut code = vec![0x48, 0x8b, 0x05, 3, 0, 0, 0, 0x74, 0xf7, 0xc3];
    code.extend(0x1234_u64.to_le_bytes());
    let lines: Vec<_> =
        disassemble(&code, 10).into_iter().map(|it| (it.offset, it.text, it.target, it.constant)).collect();
    let expected = [(0, "mov rax, [0xa]", None, Some(0x1234)), (7, "je 0", Some(0), None), (9, "ret", None, None)];
    assert_eq!(lines, expected.map(|(offset, text, target, constant)| (offset, text.to_owned(), target, constant)));
}
