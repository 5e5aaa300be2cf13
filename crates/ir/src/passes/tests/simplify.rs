use insta::assert_snapshot;

use super::*;
use crate::passes::simplify::{self, Stage};
use crate::passes::{dead_code, thread_jumps, unbox_params};

fn simplified(graph: &mut Graph) {
    simplify::run(graph, Stage::Last);
    dead_code::run(graph);
}

#[test]
fn repeated_checks_and_boxes_cancel() {
    let (mut b, [x]) = Builder::new();
    let operands = [b.int(Op::UnboxInt, &[x]), b.int(Op::UnboxInt, &[x])];
    let sum = b.int(Op::Checked(IntOp::Add), &operands);
    let boxed = b.object(Op::BoxInt, &[sum]);
    b.boundary(&[boxed]);
    let again = b.int(Op::UnboxInt, &[boxed]);
    let square = b.int(Op::Checked(IntOp::Mul), &[again, again]);
    let result = b.object(Op::BoxInt, &[square]);
    assert_snapshot!(b.after(result, simplified), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: Int = UnboxInt v1 @0[]
      v11: Int = Int(Add) v2, v2
      Boundary @1[Deferred(Int){v11}]
      v8: Int = Checked(Mul) v11, v11 @1[Deferred(Int){v11}]
      v9: <int|leaf> = BoxInt v8
      Return v9
    ");
}

#[test]
fn a_masked_index_needs_no_wrapping_or_bounds_check() {
    let (mut b, [x]) = Builder::new();
    let (value, zero, length) = (b.int(Op::UnboxInt, &[x]), b.number(0), b.number(8));
    let index = b.int(Op::Int(IntOp::FloorMod), &[value, length]);
    let is_negative = b.int(Op::Compare(Condition::Less), &[index, zero]);
    let wrapped = b.int(Op::Int(IntOp::Add), &[index, length]);
    let index = b.int(Op::Select, &[is_negative, wrapped, index]);
    let is_inside = b.int(Op::Compare(Condition::Below), &[index, length]);
    b.effect(Op::Guard(true), &[is_inside]);
    let result = b.object(Op::BoxInt, &[index]);
    assert_snapshot!(b.after(result, simplified), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: Int = UnboxInt v1 @0[]
      v13: Int = Int(And) v2, 7
      v15: <int> = TagInt v13
      Return v15
    ");
}

#[test]
fn loads_survive_only_the_loops_that_leave_their_place_alone() {
    let (mut b, [object, other]) = Builder::new();
    let first = b.object(Op::Load(field(16)), &[object]);
    b.object(Op::Load(field(24)), &[object]);
    let result = b.repeat(first, &[], |b, carried| {
        let (invariant, changing) =
            (b.object(Op::Load(field(16)), &[object]), b.object(Op::Load(field(24)), &[object]));
        b.effect(Op::Store(field(24)), &[other, carried]);
        let fresh = b.allocate(false, &[invariant]);
        b.effect(Op::Store(field(16)), &[fresh, changing]);
        fresh
    });
    assert_snapshot!(b.after(result, simplified), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Take(Word +8 r1) v0
      v3: <value> = Load(Word +16 r2) v1
      Jump b1(v3)
    b1(v5: <value>):
      Boundary @1[v5]
      v7: Int = Load(Word +64 r1) v0
      Branch v7, b2, b3
    b2():
      v9: <value> = Load(Word +24 r2) v1
      Store(Word +24 r2) v2, v5
      v11: <mortal> = New(0) v3
      Store(Word +16 r2) v11, v9
      Jump b1(v11)
    b3():
      Return v5
    ");
}

#[test]
fn a_call_forgets_all_but_immutable_memory() {
    let (mut b, [object]) = Builder::new();
    let mut loads = Vec::new();
    for _ in 0..2 {
        loads.extend([field(16), immutable(24)].map(|place| b.object(Op::Load(place), &[object])));
        b.call(REENTERS, &loads);
    }
    assert_snapshot!(b.after(object, simplified), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Load(Word +16 r2) v1
      v3: <value> = Load(Word +24 r0) v1
      Call(Reenters { checked: true }) 1, v2, v3 @0[]
      v6: <value> = Load(Word +16 r2) v1
      Call(Reenters { checked: true }) 1, v2, v3, v6, v3 @0[]
      Return v1
    ");
}

fn branch_on_merged_bool(is_kept: bool) -> String {
    let (mut b, [x, y]) = Builder::new();
    let true_word = b.graph.constant(TRUE, OBJECT);
    let flag = b.either(|b, truth| {
        let is_same = b.int(Op::Compare(Condition::Equal), &[x, y]);
        if truth { true_word } else { b.object(Op::BoxBool, &[is_same]) }
    });
    b.boundary(&[flag]);
    let is_true = b.int(Op::Compare(Condition::Equal), &[flag, true_word]);
    let [taken, other] = b.branch(is_true);
    b.graph.terminate(taken, Terminator::Return(x));
    b.block = other;
    b.boundary(&[if is_kept { flag } else { x }]);
    b.after(y, |graph| {
        unbox_params::run(graph);
        simplified(graph);
        thread_jumps::run(graph);
    })
}

#[test]
fn a_branch_on_a_parameter_is_threaded() {
    assert_snapshot!(branch_on_merged_bool(false), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Take(Word +8 r1) v0
      v4: Int = Load(Word +64 r1) v0
      Branch v4, b2, b3
    b2():
      Jump b4()
    b3():
      v6: Int = Compare(Equal) v1, v2
      Branch v6, b6, b7
    b6():
      Jump b4()
    b4():
      Return v1
    b7():
      Boundary @2[v1]
      Return v2
    ");
}

#[test]
fn a_branch_on_a_parameter_that_lives_on_is_not_threaded() {
    assert_snapshot!(branch_on_merged_bool(true), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Take(Word +8 r1) v0
      v4: Int = Load(Word +64 r1) v0
      Branch v4, b2, b3
    b2():
      Jump b1(1)
    b3():
      v6: Int = Compare(Equal) v1, v2
      Jump b1(v6)
    b1(v12: Int):
      Boundary @1[Deferred(Bool){v12}]
      Branch v12, b4, b5
    b4():
      Return v1
    b5():
      Boundary @2[Deferred(Bool){v12}]
      Return v2
    ");
}

#[test]
fn symbols_are_told_apart_but_never_computed_with() {
    let (mut b, [x]) = Builder::new();
    let [first, second] = [256, 512].map(|value| b.graph.symbol(value, Width::U32, Repr::Int));
    let (shape, limit) = (b.int(Op::Load(field(16)), &[x]), b.number(300));
    for (condition, operands, truth) in [
        (Condition::Equal, [shape, first], true),
        (Condition::Equal, [shape, second], false),
        (Condition::Less, [shape, limit], true),
    ] {
        let test = b.int(Op::Compare(condition), &operands);
        b.effect(Op::Guard(truth), &[test]);
    }
    assert_snapshot!(b.after(x, simplified), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v4: Int = Load(Word +16 r2) v1
      v6: Int = Compare(Equal) v4, $0
      Guard(true) v6 @0[]
      v10: Int = Compare(Less) $0, 300
      Guard(true) v10 @0[]
      Return v1
    ");
}

#[test]
fn a_fingerprint_ignores_only_the_values_of_symbols() {
    let fingerprint = |values: [u64; 2], constant| {
        let (mut b, [_]) = Builder::new();
        let symbols = values.map(|value| b.graph.symbol(value, Width::Size, Repr::Int));
        let (difference, constant) = (b.int(Op::Int(IntOp::Sub), &symbols), b.number(constant));
        b.int(Op::Int(IntOp::Add), &[difference, constant]);
        b.graph.fingerprint()
    };
    assert_eq!(fingerprint([8, 16], 1), fingerprint([40, 24], 1));
    assert_ne!(fingerprint([8, 16], 1), fingerprint([8, 8], 1));
    assert_ne!(fingerprint([8, 16], 1), fingerprint([8, 16], 2));
}
