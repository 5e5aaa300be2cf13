use insta::assert_snapshot;

use super::*;
use crate::passes::escape;

fn replaced(graph: &mut Graph) {
    while escape::run(graph) {}
}

#[test]
fn a_field_that_changes_in_a_loop_becomes_a_parameter() {
    let (mut b, [items]) = Builder::new();
    let start = b.number(0);
    let inner = b.allocate(false, &[items, start]);
    let result = b.repeat(items, &[inner], |b, _| {
        let operands = [b.int(Op::Load(field(24)), &[inner]), b.number(1)];
        let next = b.int(Op::Int(IntOp::Add), &operands);
        b.effect(Op::Store(field(24)), &[inner, next]);
        b.object(Op::Load(field(16)), &[inner])
    });
    assert_snapshot!(b.after(result, replaced), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      Jump b1(0)
    b1(v12: Int):
      Boundary @1[v1, Virtual(0){v1, v12}]
      v6: Int = Load(Word +64 r1) v0
      Branch v6, b2, b3
    b2():
      v9: Int = Int(Add) v12, 1
      Jump b1(v9)
    b3():
      Return v1
    ");
}

#[test]
fn nested_objects_go_from_the_outside_in() {
    let (mut b, [x]) = Builder::new();
    let inner = b.allocate(false, &[x]);
    let outer = b.allocate(false, &[x]);
    b.effect(Op::Store(field(24)), &[outer, inner]);
    b.boundary(&[outer]);
    let one = b.word(1);
    b.effect(Op::Replace(field(16)), &[inner, one, x]);
    b.boundary(&[outer, inner]);
    assert_snapshot!(b.after(x, replaced), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      Boundary @1[Virtual(1){v1, Virtual(0){v1}}]
      Boundary @2[Virtual(1){v1, Virtual(0){<1>}}, Virtual(0){<1>}]
      Return v1
    ");
}

fn merge_of_objects(is_value: bool, first_lives_on: bool) -> String {
    let (mut b, [x, y]) = Builder::new();
    let first = b.allocate(is_value, &[x]);
    let merged = b.either(|b, truth| if truth { first } else { b.allocate(is_value, &[y]) });
    b.boundary(&[merged, if first_lives_on { first } else { x }]);
    b.after(x, replaced)
}

#[test]
fn a_parameter_is_split_if_nothing_can_notice() {
    assert_snapshot!(merge_of_objects(false, false), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Take(Word +8 r1) v0
      v4: Int = Load(Word +64 r1) v0
      Branch v4, b2, b3
    b2():
      Jump b1(v1)
    b3():
      Jump b1(v2)
    b1(v8: <value>):
      Boundary @1[Virtual(0){v8}, v1]
      Return v1
    ");
    assert_snapshot!(merge_of_objects(true, true), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Take(Word +8 r1) v0
      v4: Int = Load(Word +64 r1) v0
      Branch v4, b2, b3
    b2():
      Jump b1(v1)
    b3():
      Jump b1(v2)
    b1(v8: <value>):
      Boundary @1[Virtual(0){v8}, Virtual(0){v1}]
      Return v1
    ");
}

#[test]
fn a_parameter_that_may_alias_a_mutable_object_is_not_split() {
    assert_snapshot!(merge_of_objects(false, true), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <value> = Take(Word +8 r1) v0
      v3: <mortal> = New(0) v1
      v4: Int = Load(Word +64 r1) v0
      Branch v4, b2, b3
    b2():
      Jump b1(v3)
    b3():
      v5: <mortal> = New(0) v2
      Jump b1(v5)
    b1(v6: <mortal>):
      Boundary @1[v6, v3]
      Return v1
    ");
}

#[test]
fn an_object_is_allocated_on_the_edge_where_it_meets_another() {
    let (mut b, [x]) = Builder::new();
    let object = b.allocate(false, &[x]);
    let result = b.either(|_, truth| if truth { object } else { x });
    assert_snapshot!(b.after(result, replaced), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v3: Int = Load(Word +64 r1) v0
      Branch v3, b2, b3
    b2():
      v5: <mortal> = New(0) v1
      Jump b1(v5)
    b3():
      Jump b1(v1)
    b1(v4: <value>):
      Return v4
    ");
}

#[test]
fn an_argument_escapes() {
    let (mut b, [x]) = Builder::new();
    let object = b.allocate(true, &[x]);
    b.call(REENTERS, &[object]);
    assert_snapshot!(b.after(x, replaced), @r"
    b0():
      v0: Int = Frame
      v1: <value> = Take(Word +0 r1) v0
      v2: <mortal> = New(0) v1
      Call(Reenters { checked: true }) 1, v2 @0[]
      Return v1
    ");
}
