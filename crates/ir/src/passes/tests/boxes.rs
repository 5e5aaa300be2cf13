use insta::assert_snapshot;

use super::*;
use crate::passes::{dead_code, sink_boxes, unbox_params};

fn counting_loop(start: impl FnOnce(&mut Builder, Node) -> Node) -> String {
    let (mut b, [argument]) = Builder::new();
    let initial = start(&mut b, argument);
    let result = b.repeat(initial, &[], |b, count| {
        let operands = [b.int(Op::UnboxInt, &[count]), b.number(1)];
        let next = b.int(Op::Checked(IntOp::Add), &operands);
        b.object(Op::BoxInt, &[next])
    });
    b.after(result, |graph| _ = unbox_params::run(graph))
}

#[test]
fn a_counter_is_unboxed() {
    let checked = |b: &mut Builder, argument| {
        b.int(Op::UnboxInt, &[argument]);
        argument
    };
    assert_snapshot!(counting_loop(checked), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: Int = UnboxInt v1 @0[]
      Jump b1(v2)
    b1(v10: Int):
      v11: <int|leaf> = BoxInt v10
      Boundary @1[Deferred(Int){v10}]
      v5: Int = Load(Word +64 r1) v0
      Branch v5, b2, b3
    b2():
      v6: Int = UnboxInt v11 @1[Deferred(Int){v10}]
      v8: Int = Checked(Add) v6, 1 @1[Deferred(Int){v10}]
      v9: <int|leaf> = BoxInt v8
      Jump b1(v8)
    b3():
      Return v11
    ");
}

#[test]
fn a_counter_that_starts_as_an_unknown_word_is_not_unboxed() {
    assert_snapshot!(counting_loop(|_, argument| argument), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      Jump b1(v1)
    b1(v2: <value>):
      Boundary @1[v2]
      v4: Int = Load(Word +64 r1) v0
      Branch v4, b2, b3
    b2():
      v5: Int = UnboxInt v2 @1[v2]
      v7: Int = Checked(Add) v5, 1 @1[v2]
      v8: <int|leaf> = BoxInt v7
      Jump b1(v8)
    b3():
      Return v2
    ");
}

#[test]
fn a_float_is_boxed_only_where_it_is_used_and_checked_where_an_exit_is_at_hand() {
    let (mut b, [x]) = Builder::new();
    let value = b.add(Op::UnboxFloat, Repr::Float, &[x]);
    let root = b.add(Op::FloatUnary(FloatUnaryOp::Sqrt), Repr::Float, &[value]);
    let (held, used) = (b.object(Op::BoxFloat, &[value]), b.object(Op::BoxFloat, &[root]));
    b.boundary(&[held, used]);
    let result = b.either(|_, truth| if truth { used } else { x });
    let passes = |graph: &mut Graph| {
        dead_code::run(graph);
        sink_boxes::run(graph);
    };
    assert_snapshot!(b.after(result, passes), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: Float = UnboxFloat v1 @0[]
      v3: Float = FloatUnary(Sqrt) v2
      v12: Int = Compare(Equal) v3, v3
      Guard(true) v12 @0[]
      Boundary @1[Deferred(Float){v2}, Deferred(Float){v3}]
      v7: Int = Load(Word +64 r1) v0
      Branch v7, b2, b3
    b2():
      v11: <float|leaf> = BoxFloat v3
      Jump b1(v11)
    b3():
      Jump b1(v1)
    b1(v8: <value>):
      Return v8
    ");
}

#[test]
fn a_float_is_checked_only_on_the_edge_that_boxes_it() {
    let (mut b, [x]) = Builder::new();
    let value = b.add(Op::UnboxFloat, Repr::Float, &[x]);
    let boxed = b.object(Op::BoxFloat, &[value]);
    let result = b.either(|_, truth| if truth { boxed } else { x });
    b.boundary(&[result]);
    assert_snapshot!(b.after(result, sink_boxes::run), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: Float = UnboxFloat v1 @0[]
      v4: Int = Load(Word +64 r1) v0
      Branch v4, b2, b3
    b2():
      v8: Int = Compare(Equal) v2, v2
      Guard(true) v8 @1[Deferred(Float){v2}]
      v10: <float|leaf> = BoxFloat v2
      Jump b1(v10)
    b3():
      Jump b1(v1)
    b1(v5: <value>):
      Boundary @1[v5]
      Return v5
    ");
}

#[test]
fn a_replaced_box_is_read_back_rather_than_copied() {
    let (mut b, [object]) = Builder::new();
    let value = b.unknown();
    let boxed = b.object(Op::BoxInt, &[value]);
    b.effect(Op::Store(field(16)), &[object, boxed]);
    b.boundary(&[]);
    b.effect(Op::Replace(field(16)), &[object, object, boxed]);
    assert_snapshot!(b.after(object, sink_boxes::run), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: Int = Load(Word +64 r1) v0
      v7: <int|leaf> = BoxInt v2
      Store(Word +16 r2) v1, v7
      Boundary @1[]
      v8: <int|leaf> = Load(Word +16 r2) v1
      Replace(Word +16 r2) v1, v1, v8
      Return v1
    ");
}
